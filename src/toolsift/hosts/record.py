"""What `init` has done, kept so that it can be undone. Format version 1; it holds no secrets."""

import hashlib
import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from toolsift.base.errors import InputError
from toolsift.base.files import home, parse_json, read_text, write_file
from toolsift.base.jsonvalue import as_object
from toolsift.hosts.locations import Scope

FORMAT_VERSION = 1


class Change(BaseModel):
    path: Path
    backup: Path | None
    """The content before, unless the file is new."""
    digest: str
    """Of the content after."""


class Grant(BaseModel):
    """An allow rule for the gateway: an item for a list in one of the host's files."""

    path: Path | None
    """None makes it a field of the gateway's entry instead."""
    keys: tuple[str, ...]
    value: Any


class Step(BaseModel):
    """One run's work on one list of servers."""

    host: str
    scope: Scope
    file: Change
    config: Change
    moved: list[tuple[str, ...]]
    gateway: tuple[str, ...]
    added_gateway: bool
    grants: list[Grant] = []
    """Those that this step added to lists."""
    rule_files: list[Change] = []
    """The files beside `file` that hold them."""


def fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_steps() -> list[Step]:
    path = _record_file()
    if not path.exists():
        return []
    record = as_object(parse_json(read_text(path), str(path)))
    version = record.get("version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path} is of version {version}, and this release reads version {FORMAT_VERSION}. "
            "Upgrade toolsift."
        )
    try:
        return [Step.model_validate(step) for step in record["steps"]]
    except (KeyError, TypeError, ValidationError):
        raise InputError(
            f"{path} is damaged. Copy the hosts' files back from {backups_folder()}, and delete it."
        ) from None


def write_steps(steps: list[Step]) -> None:
    if not steps:
        _record_file().unlink(missing_ok=True)
        return
    record = {"version": FORMAT_VERSION, "steps": [step.model_dump(mode="json") for step in steps]}
    write_file(_record_file(), json.dumps(record, indent=2) + "\n", private=True)


def backups_folder() -> Path:
    return home().absolute() / "backups"


def _record_file() -> Path:
    return home() / "init.json"
