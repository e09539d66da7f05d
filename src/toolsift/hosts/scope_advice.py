"""What `doctor` says of each server's `scope` and `idle_stop`. It changes neither."""

from collections.abc import Iterator

from toolsift.catalog import Catalog, Server
from toolsift.config import Config
from toolsift.config.sections.server import ServerSettings
from toolsift.text.words import split_camel_case

_STATE_WORDS = frozenset(
    "browser navigate session connect disconnect login transaction terminal tab cursor".split()  # noqa: SIM905
)
_MANY_PROCESSES = 5


def scope_advice(config: Config, catalog: Catalog) -> Iterator[str]:
    light = []
    for name, entry in config.servers.items():
        if (server := catalog.servers.get(name)) is None:
            continue
        yield from _about_team(name, entry, config) if config.auth.enabled else ()
        if sign := _sign_of_state(server):
            yield from _about_state(f"{name} seems to keep state (it has {sign})", entry, config)
        elif entry.command and not (entry.scope or entry.idle_stop) and _only_reads(server):
            light.append(name)
    if light and sum(bool(entry.command) for entry in config.servers.values()) >= _MANY_PROCESSES:
        yield (
            f"These servers only read: {', '.join(light)}. If one keeps nothing between calls, "
            "`idle_stop: 600` frees its memory. If it needs no project's folder either, "
            "`scope: shared` runs one copy for all your windows."
        )


def _about_team(name: str, entry: ServerSettings, config: Config) -> Iterator[str]:
    if entry.user_variables and not config.auth.credentials_key:
        yield f"Users cannot give {name} their own values until `auth.credentials_key` is set."
    if entry.scope in ("session", "user") and entry.command and not entry.idle_stop:
        yield f"{name} runs a process for each {entry.scope}. `idle_stop` ends the unused ones."


def _about_state(finding: str, entry: ServerSettings, config: Config) -> Iterator[str]:
    if config.auth.enabled and entry.scope in (None, "shared"):
        yield f"{finding}, which all users share. `scope: user` gives each their own."
    elif not config.auth.enabled and entry.scope in ("user", "shared"):
        yield f"{finding}, which all your windows share. Remove `scope` to give each its own."
    if entry.idle_stop:
        yield f"{finding}, which `idle_stop` ends after {entry.idle_stop:g} s without a call."


def _sign_of_state(server: Server) -> str | None:
    for tool in server.tools:
        words = split_camel_case(tool.local_name, "_").lower().replace("-", "_").split("_")
        if _STATE_WORDS.intersection(words):
            return tool.local_name
    return None


def _only_reads(server: Server) -> bool:
    return bool(server.tools) and all(t.annotations.get("readOnlyHint") for t in server.tools)
