"""Arguments in, errors out."""

from toolsift.toolbox.validation.arguments import coerce_arguments, unwrap_call
from toolsift.toolbox.validation.validator import Validator

__all__ = ["Validator", "coerce_arguments", "unwrap_call"]
