"""The workflow file: what an integration must be able to do. Tool names are the server's own."""

import re
from pathlib import Path
from typing import Any, Self

from pydantic import AliasChoices, Field, field_validator, model_validator

from toolsift.authoring.check.payload import check_path
from toolsift.base.errors import InputError
from toolsift.base.files import is_version, parse_yaml, read_text
from toolsift.base.jsonvalue import JsonObject
from toolsift.config.document import Document, Fault, dig
from toolsift.config.keys import validate
from toolsift.config.sections import Section

FORMAT_VERSION = 1
MAX_BYTES = 2**20


def _from_text(key: str, value: Any) -> Any:
    return {key: value} if isinstance(value, str) else value


class Need(Section):
    tool: str = Field(min_length=1)
    arguments: tuple[str, ...] | JsonObject | None = None
    """Their names, or their names with example values."""

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        if isinstance(value, dict) and isinstance(value.get("arguments"), str):
            return {**value, "arguments": re.findall(r"[^,\s]+", value["arguments"])}
        return _from_text("tool", value)


class Probe(Section):
    tool: str = Field(min_length=1)
    arguments: JsonObject = Field(default={})

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        return _from_text("tool", value)


class Lookup(Probe):
    path: str = "id"
    pattern: re.Pattern[str] | None = None
    """Picks the id out of the text at `path`: its first group, or else all that it matches."""
    equals: Any

    @field_validator("path")
    @classmethod
    def _is_a_path(cls, path: str) -> str:
        return check_path(path)

    @field_validator("equals")
    @classmethod
    def _names_something(cls, value: Any) -> Any:
        if value in (None, ""):
            raise ValueError("should be the id that the lookup must return")
        return value


class Reads(Section):
    invoke: tuple[str, ...] = ()
    identify: tuple[str, ...] = ()

    @field_validator("invoke", "identify")
    @classmethod
    def _are_paths(cls, paths: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(check_path, paths))


class Prerequisite(Section):
    name: str = Field(min_length=1)
    owner: str | None = Field(default=None, min_length=1)
    """`human`, or the name of a person or a team."""
    tool: str | None = Field(default=None, min_length=1)
    ignore: str | None = Field(default=None, min_length=1)
    """Why this workflow does not need what the server asks for."""
    requires: tuple["Prerequisite", ...] = Field(
        default=(), validation_alias=AliasChoices("requires", "needs", "prerequisites")
    )

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        return _from_text("name", value)

    @field_validator("owner")
    @classmethod
    def _is_a_person(cls, owner: str | None) -> str | None:
        nobody = "nobody none unknown tbd todo ? tool agent assistant model ai system server false"
        if owner and owner.strip().lower() in nobody.split():
            raise ValueError("should be `human` or a person's name. For a tool, write `tool:`")
        return owner

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if sum(map(bool, (self.owner, self.tool, self.ignore))) > 1:
            raise ValueError("should have just one of `owner`, `tool` and `ignore`")
        return self

    @property
    def has_way(self) -> bool:
        return bool(self.owner or self.tool or self.ignore)


class Workflow(Section):
    version: int = FORMAT_VERSION
    server: str | None = None
    needs: tuple[Need, ...] = ()
    invoke: Probe | None = None
    identify: Lookup | None = None
    read: Reads = Field(default_factory=Reads)
    prerequisites: tuple[Prerequisite, ...] = ()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for step in ("invoke", "identify"):
            if getattr(self.read, step) and not getattr(self, step):
                raise ValueError(f"`read.{step}` has no payload to read. Add `{step}`")
        provided = [one.name.lower() for one in self.all_prerequisites() if one.has_way]
        if len(set(provided)) < len(provided):
            twice = max(provided, key=provided.count)
            raise ValueError(f"the prerequisite {twice!r} is defined twice. Keep one")
        return self

    def all_prerequisites(self) -> list[Prerequisite]:
        found = list(self.prerequisites)
        for prerequisite in found:
            found.extend(prerequisite.requires)
        return found

    def as_json(self) -> JsonObject:
        return self.model_dump(mode="json", exclude_defaults=True)


def read_workflow(path: str | Path) -> Workflow:
    path = Path(path)
    text = read_text(path, max_bytes=MAX_BYTES)
    data = parse_yaml(text, str(path))
    if not isinstance(data, dict) or dig(data, "mcpServers") is not None:
        raise InputError(
            f"{path} is not a workflow file, which has keys such as `server` and `needs`. "
            "`toolsift check --init` drafts one. A config file goes with --config."
        )
    version = dig(data, "version")
    if version is not None and not is_version(version, FORMAT_VERSION):
        raise InputError(
            f"{path} is a workflow of version {version}, and this release reads version "
            f"{FORMAT_VERSION}. Upgrade toolsift."
        )
    document = Document(path, text, "yaml", data)
    try:
        return validate(Workflow, data, document)
    except Fault as fault:
        raise InputError(document.explain(fault).replace("the config: ", "")) from None
