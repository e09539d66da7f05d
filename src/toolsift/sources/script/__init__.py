"""Scripts: short Python that calls tools and reads stored results, run in a sandbox."""

from toolsift.sources.script.source import SCRIPT, ScriptSource

__all__ = ["SCRIPT", "ScriptSource"]
