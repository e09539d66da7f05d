"""The tools that a person has chosen to allow always, stored in format version 1.

An allowance stands in for a yes. It belongs to one config, and ends when the tool's definition or
its server's command or address changes. These functions block.
"""

import time

from toolsift.base.jsonvalue import JsonObject, digest
from toolsift.catalog import Tool
from toolsift.config import Config
from toolsift.store.interface import Store

FORMAT_VERSION = 1
_KIND = "allowance"


def subject_of(tool: Tool, config: Config) -> str:
    """A digest of what a yes to this tool is about."""
    entry = config.servers.get(tool.server)
    place = [entry.command, entry.args, entry.url] if entry else None
    return digest([tool.origin, tool.fingerprint, tool.steps, tool.fixed_arguments, place])


def allow(store: Store, config: Config, name: str, subject: str) -> None:
    record = {"version": FORMAT_VERSION, "tool": name, "subject": subject, "time": time.time()}
    store.put(_KIND, _key(config, name), record)


def is_allowed(store: Store, config: Config, name: str, subject: str) -> bool:
    record = store.get(_KIND, _key(config, name)) or {}
    return record.get("version") == FORMAT_VERSION and record.get("subject") == subject


def listed(store: Store, config: Config) -> list[JsonObject]:
    records = store.get_all(_KIND, _prefix(config)).values()
    known = [record for record in records if record.get("version") == FORMAT_VERSION]
    return [{"tool": record["tool"], "time": record["time"]} for record in known]


def revoke(store: Store, config: Config, name: str) -> bool:
    return store.delete(_KIND, _key(config, name))


def _prefix(config: Config) -> str:
    return f"{digest(ascii(str(config.path)))[:16]}/"


def _key(config: Config, name: str) -> str:
    return _prefix(config) + digest(name)[:32]
