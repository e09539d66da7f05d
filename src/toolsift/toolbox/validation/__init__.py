"""Arguments in; repaired arguments, or their faults, out."""

from toolsift.toolbox.validation.arguments import coerce_arguments, unwrap_call
from toolsift.toolbox.validation.repair import ArgumentValidator
from toolsift.toolbox.validation.validator import Validator

__all__ = ["ArgumentValidator", "Validator", "coerce_arguments", "unwrap_call"]
