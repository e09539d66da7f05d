"""The four verbs, the pipeline behind them, and the tools that a model is given."""

from toolsift.toolbox.toolbox import Toolbox

__all__ = ["Toolbox"]
