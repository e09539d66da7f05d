"""Arguments in, errors out."""

from toolsift.validation.arguments import coerce_arguments, unwrap_call
from toolsift.validation.validator import Validator

__all__ = ["Validator", "coerce_arguments", "unwrap_call"]
