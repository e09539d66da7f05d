"""A host's rules about its servers, read from every scope. One module a host."""

from collections.abc import Callable
from dataclasses import replace

from toolsift.hosts.locations import Location
from toolsift.hosts.rules import claude, codex, editors, gemini, opencode, qwen
from toolsift.hosts.rules.model import HostRules

_READERS: dict[str, Callable[[Location], HostRules]] = {
    "claude-code": claude.read,
    "codex": codex.read,
    "gemini": gemini.read,
    "opencode": opencode.read,
    "qwen": qwen.read,
}


def rules_of(location: Location) -> HostRules:
    """Those that can bear on this location's servers. Raises `InputError`."""
    host = _READERS.get(location.dialect.name, editors.read)(location)
    if location.path.name == ".mcp.json":  # Qwen Code reads this file too, under its own rules.
        guards = (one for one in qwen.read(location).rules if one.effect != "allow")
        host.rules += [replace(one, effect="other") for one in guards if not one.is_general]
    return host
