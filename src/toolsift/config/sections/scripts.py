"""Settings of scripts: whether a model may send one, and what one may use up."""

from pydantic import Field

from toolsift.config.sections import Section


class ScriptSettings(Section):
    enabled: bool = True
    """Whether callers may send scripts. A composite's script runs either way."""
    max_seconds: float = Field(default=120, gt=0, le=86_400)
    """By the wall clock, less the time that a person takes to confirm a call."""
    max_compute_seconds: float = Field(default=10, gt=0, le=86_400)
    """The part of that spent in the script's own code."""
    max_memory_mb: int = Field(default=256, ge=8, le=65_536)
    max_calls: int = Field(default=500, ge=1, le=100_000)
    """Of tools and of stored results together."""
    max_calls_at_once: int = Field(default=8, ge=1, le=1000)
    max_running: int = Field(default=8, ge=1, le=1000)
    """Scripts at once. One signed-in user may have half of them."""
