"""Outcome tools: one call that runs several tools and gives one answer."""

from toolsift.sources.composite.run import RunStep, run_composite
from toolsift.sources.composite.tools import composite_tools, replaced_patterns

__all__ = ["RunStep", "composite_tools", "replaced_patterns", "run_composite"]
