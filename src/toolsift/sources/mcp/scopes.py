"""Who shares a connection to a server, and the one list of tools that their connections make."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from toolsift.base.caller import Caller
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.base.masking import Masker
from toolsift.catalog import Server, Tool
from toolsift.config.sections.server import ServerSettings
from toolsift.sources.mcp.listing import Listing
from toolsift.sources.mcp.supervisor import Supervisor

COMMON = ""
"""The scope of all who have none of their own."""
SCOPE_KEY = "toolsift/scope"
"""Added to a notice that concerns one scope alone."""


def scope_of(settings: ServerSettings, caller: Caller) -> str:
    """Callers with the same scope share a connection. A modern client has no session."""
    if settings.scope == "session" and caller.session:
        return session_scope(caller.session)
    if settings.scope in ("session", "user") and caller.user:
        return f"user {caller.user}"
    return COMMON


def session_scope(session: str) -> str:
    return f"session {session}"


@dataclass(slots=True)
class Scoped:
    """One scope's connection, with the credentials that it was made with and what it listed."""

    supervisor: Supervisor
    masker: Masker
    record: JsonObject | None = None
    listed: tuple[Listing, Server] | None = None
    tools: dict[str, Tool] = field(default_factory=dict)
    watchers: dict[str, set[str]] = field(default_factory=dict)
    """The windows that watch each resource."""


def only_tools(listing: Listing) -> Listing:
    return replace(listing, entries={"tools": listing.entries.get("tools", [])})


def merged(listed: Iterable[tuple[Listing, Server]]) -> tuple[list[object], tuple[Tool, ...]]:
    """Every tool that any of them has, as entries and as tools. The last definition wins."""
    entries: dict[str, object] = {}
    tools: dict[str, Tool] = {}
    for listing, server in listed:
        entries |= {str(as_object(e).get("name")): e for e in listing.entries.get("tools", ())}
        tools |= {tool.local_name: tool for tool in server.tools}
    return list(entries.values()), tuple(tools.values())
