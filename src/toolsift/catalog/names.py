"""Full tool names, and the short aliases that hosts and providers accept."""

import hashlib
import re

SEPARATOR = "__"
HOST_NAME_LIMIT = 49
"""Hosts allow 64 characters and add `mcp__toolsift__`."""

_PORTABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")
_HASH_LENGTH = 8


def full_name(server: str, tool: str) -> str:
    return f"{server}{SEPARATOR}{tool}"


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
