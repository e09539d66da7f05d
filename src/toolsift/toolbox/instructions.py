"""Servers' own instructions, as a model is shown them: quoted, within a budget, and not again.

They are a server's untrusted text. Each line is quoted, so none can pass for a hit or a notice.
"""

import time
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

from toolsift.base.jsonvalue import JsonObject
from toolsift.base.masking import Masker
from toolsift.base.tokens import estimate_tokens
from toolsift.catalog import Server
from toolsift.catalog.hidden import strip_hidden
from toolsift.text.clip import truncate

SEARCH_TOKENS = 600
"""For all servers in a search reply, most of which will not be called."""
TOOL_TOKENS = 1500
"""Where the model has chosen its tools, or is given them outright."""
REMEMBERED_SECONDS = 1800
"""A host keeps one connection for many conversations, and does not say when one ends."""

_LEAST_TOKENS = 60
_LONGEST = 100_000

ShownInstructions: TypeAlias = dict[str, tuple[str, float]]
"""What one connection or conversation has been shown of each server's, and when."""


def quoted(server: Server, masker: Masker, tokens: int | None = None) -> str:
    """With a heading. Empty if the server has none."""
    whole = _quoted_lines(server, masker)
    text = whole if tokens is None else _head(whole, tokens)
    return text and f"Instructions from the server {server.name}:\n{text}{'…' * (text != whole)}"


def with_instructions(definition: JsonObject, server: Server | None, masker: Masker) -> JsonObject:
    """A tool's definition that carries them, for where no reply comes before the first call."""
    if server is None or not (notes := quoted(server, masker, TOOL_TOKENS)):
        return definition
    return {**definition, "description": f"{definition.get('description', '')}\n\n{notes}".lstrip()}


def instructions_for(
    servers: Iterable[Server], masker: Masker, tokens: int, shown: ShownInstructions | None
) -> str:
    """The part of a reply that names these servers' tools. The first has first claim."""
    blocks, elsewhere = [], []
    for server in servers:
        if not (whole := _quoted_lines(server, masker)):
            continue
        text = _head(whole, tokens)
        too_little = text != whole and tokens < _LEAST_TOKENS
        seen, when = (shown or {}).get(server.name, ("", 0.0))
        if too_little or (seen.startswith(text) and time.time() - when < REMEMBERED_SECONDS):
            elsewhere.append(server.name)
            continue
        blocks.append(quoted(server, masker, tokens))
        tokens -= estimate_tokens(blocks[-1])
        if shown is not None:
            shown[server.name] = text, time.time()
        if text != whole:
            elsewhere.append(server.name)
    if elsewhere:
        names = truncate(", ".join(elsewhere), 200)
        blocks.append(f"If you lack a server's instructions, describe_tools its name: {names}.")
    return "\n".join(blocks)


def _quoted_lines(server: Server, masker: Masker) -> str:
    if not server.instructions:
        return ""
    return _quote(masker.known(_visible(server.instructions))[:_LONGEST])


@lru_cache(maxsize=256)
def _visible(text: str) -> str:
    return "\n".join(map(strip_hidden, text[: 2 * _LONGEST].splitlines()))


@lru_cache(maxsize=256)
def _quote(text: str) -> str:
    return "\n".join(f"> {line.rstrip()}" for line in text.split("\n") if line.strip())


@lru_cache(maxsize=256)
def _head(text: str, tokens: int) -> str:
    """As much as the budget holds, cut at a line where one ends near enough."""
    head = text[: max(tokens, 0) * 8]
    while head and (cost := estimate_tokens(head)) > tokens:
        head = head[: len(head) * tokens // cost]
    line_end = head.rfind("\n")
    return head[:line_end] if head != text and line_end > len(head) * 0.8 else head
