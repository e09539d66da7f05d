"""Full tool names, the aliases that hosts accept, and the names nearest to a mistaken one."""

import hashlib
import re
from collections.abc import Iterable

from toolsift.text.words import spaced

SEPARATOR = "__"
UNNAMED_SERVER = "server"
"""For a server given by --command that states no name. In release 0.1, for every such server."""
COMPOSITES = "composites"
"""The server of a composite whose name has none."""
HOST_NAME_LIMIT = 49
"""Hosts allow 64 characters and add `mcp__toolsift__`."""

_PORTABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")
_HASH_LENGTH = 8
_LIBRARY_DEFAULT = re.compile(r"fastmcp(-[0-9a-f]{4})?|mcp-?server|mcp")


def full_name(server: str, tool: str) -> str:
    return f"{server}{SEPARATOR}{tool}"


def server_name_from(stated: object) -> str:
    """A server's own name as a prefix for its tools. Empty if only its library gave it one."""
    words = (
        re.findall(r"[a-z0-9]+(?:_[a-z0-9]+)*", stated.lower()) if isinstance(stated, str) else []
    )
    name = "-".join(words)[:HOST_NAME_LIMIT].rstrip("-_")
    return "" if _LIBRARY_DEFAULT.fullmatch(name) else name


def alias_of(name: str) -> str:
    """The name itself if every host and provider takes it, else a stable stand-in."""
    if len(name) <= HOST_NAME_LIMIT and _PORTABLE.fullmatch(name):
        return name
    mark = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:_HASH_LENGTH]
    room = HOST_NAME_LIMIT - _HASH_LENGTH - 1
    server, separator, tool = re.sub(r"[^A-Za-z0-9_-]", "_", name).partition(SEPARATOR)
    if not _PORTABLE.match(server):
        server = f"_{server}"
    # The tool's own name tells a model the most, so the server's gives way first.
    server = server[: max(10, room - len(separator) - len(tool))]
    return f"{f'{server}{separator}{tool}'[:room]}_{mark}"


_LONGEST_COMPARED = 200


def nearest_names(
    wanted: str, names: Iterable[str], limit: int = 3, *, least: float = 50
) -> list[str]:
    """Compares with the whole name and with the part after the server, which models drop."""
    from rapidfuzz import fuzz

    whole = spaced(wanted[:_LONGEST_COMPARED])
    tail = spaced(wanted[:_LONGEST_COMPARED].rpartition(SEPARATOR)[2])

    def likeness(name: str) -> float:
        local = spaced(name.partition(SEPARATOR)[2] or name)
        by_tail = max(fuzz.ratio(tail, local), fuzz.token_sort_ratio(tail, local))
        by_whole = fuzz.ratio(whole, spaced(name))
        return 0.8 * max(by_tail, by_whole) + 0.2 * min(by_tail, by_whole)

    scored = sorted(((likeness(name), name) for name in names), key=lambda pair: -pair[0])
    return [name for score, name in scored[:limit] if score >= least]
