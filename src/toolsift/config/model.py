"""The whole configuration."""

from pathlib import Path
from typing import Literal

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


class Config(Section):
    servers: dict[str, ServerSettings] = Field(default={}, alias="mcpServers")
    mode: Literal["search", "direct"] = "search"
    pin: tuple[str, ...] = ()
    policy: PolicySettings = Field(default_factory=PolicySettings)
    results: ResultSettings = Field(default_factory=ResultSettings)
    search: SearchSettings = Field(default_factory=SearchSettings)
    disclosure: DisclosureSettings = Field(default_factory=DisclosureSettings)
    tools: dict[str, ToolOverride] = Field(default={})
    composites: Composites = Field(default={})
    """Once loaded, those of `composite_files` too."""
    composite_files: tuple[Path, ...] = ()
    scripts: ScriptSettings = Field(default_factory=ScriptSettings)
    overlays: tuple[Path, ...] = ()
    lint: LintSettings = Field(default_factory=LintSettings)
    store: StoreSettings = Field(default_factory=StoreSettings)
    audit: AuditSettings = Field(default_factory=AuditSettings)
    http: HttpSettings = Field(default_factory=HttpSettings)
    auth: AuthSettings = Field(default_factory=AuthSettings)
    limits: LimitSettings = Field(default_factory=LimitSettings)

    path: Path | None = Field(default=None, exclude=True)
    """The file that this was read from."""
    former_name: str = Field(default="", exclude=True)
    """What release 0.1 called the one server of a command line that has no config."""
    secrets: frozenset[str] = Field(default=frozenset(), exclude=True, repr=False)
    """Values from env files, headers and variables, to be masked wherever text is kept or shown."""
