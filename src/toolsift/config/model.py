"""The whole configuration."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from toolsift.config.sections import Section
from toolsift.config.sections.composites import Composites
from toolsift.config.sections.http import AuthSettings, HttpSettings, LimitSettings
from toolsift.config.sections.lint import LintSettings
from toolsift.config.sections.policy import PolicySettings
from toolsift.config.sections.scripts import ScriptSettings
from toolsift.config.sections.server import ServerSettings
from toolsift.config.sections.toolbox import (
    AuditSettings,
    DisclosureSettings,
    ResultSettings,
    SearchSettings,
    StoreSettings,
    ToolOverride,
)


def _defaults() -> Any:
    """Filled in by the validator of `Config`. Calling a section's class would build one more."""
    return Field(default_factory=dict, validate_default=True)


class Config(Section):
    servers: dict[str, ServerSettings] = Field(default={}, alias="mcpServers")
    mode: Literal["search", "direct"] = "search"
    pin: tuple[str, ...] = ()
    policy: PolicySettings = _defaults()
    results: ResultSettings = _defaults()
    search: SearchSettings = _defaults()
    disclosure: DisclosureSettings = _defaults()
    tools: dict[str, ToolOverride] = Field(default={})
    composites: Composites = Field(default={})
    """Once loaded, those of `composite_files` too."""
    composite_files: tuple[Path, ...] = ()
    scripts: ScriptSettings = _defaults()
    overlays: tuple[Path, ...] = ()
    lint: LintSettings = _defaults()
    store: StoreSettings = _defaults()
    audit: AuditSettings = _defaults()
    http: HttpSettings = _defaults()
    auth: AuthSettings = _defaults()
    limits: LimitSettings = _defaults()

    path: Path | None = Field(default=None, exclude=True)
    """The file that this was read from."""
    former_name: str = Field(default="", exclude=True)
    """What release 0.1 called the one server of a command line that has no config."""
    secrets: frozenset[str] = Field(default=frozenset(), exclude=True, repr=False)
    """Values from env files, headers and variables, to be masked wherever text is kept or shown."""
