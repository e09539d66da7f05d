from pydantic import Field

from toolsift.config.sections.base import Section


class Allowance(Section):
    """What one replica takes. None is no limit."""

    requests_per_minute: int | None = Field(default=None, ge=1)
    calls: int | None = Field(default=2048, ge=1)
    """Requests in flight."""
    streams: int | None = Field(default=10_000, ge=1)
    """Open streams of notices."""


class UserAllowance(Allowance):
    """Without sign-in all clients are one user, who is held only to what the config sets."""

    requests_per_minute: int | None = Field(default=1200, ge=1)
    calls: int | None = Field(default=64, ge=1)
    streams: int | None = Field(default=64, ge=1)


class LimitSettings(Section):
    user: UserAllowance = Field(default_factory=UserAllowance)
    total: Allowance = Field(default_factory=Allowance)
