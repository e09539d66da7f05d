"""Which of lint's rules a project wants, for all its tools and for some."""

from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from toolsift.config.sections import NamePattern, Section


class LintRules(Section):
    """A rule is named by its code, the start of one or its name."""

    strict: tuple[str, ...] = ()
    """The rules that report all they find. `true` means every rule."""
    ignore: tuple[str, ...] = ()

    @field_validator("strict", "ignore", mode="before")
    @classmethod
    def _as_list(cls, value: Any) -> Any:
        if isinstance(value, bool):
            return ["all"] if value else []
        return [value] if isinstance(value, str) else value


class LintSettings(LintRules):
    tools: dict[NamePattern, LintRules] = Field(default={})
    sources: tuple[Path, ...] = ()
    """The files and folders in which the tools are defined."""
