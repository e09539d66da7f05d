"""Turns a request, with what came before it, into search queries."""

import re
from collections.abc import Sequence

from toolsift.agent.chat import Message, Prompt, closed_object, parse_object

MAX_QUERIES = 4

_MAX_QUERY_CHARACTERS = 1000
_EARLIER_REQUESTS = 2
_BETWEEN_PARTS = re.compile(r"(?<=[.!?;]) +|,? and then |, (?:and|then) ", re.I)
_SCHEMA = closed_object(queries={"type": "array", "items": {"type": "string"}})
_SYSTEM = (
    "You write searches over a catalog of tools. For each thing that the latest request needs "
    'done, write a few English words of action and object, such as "list open invoices". Leave '
    "out names, dates and numbers. Earlier requests say what a follow-up is about. "
    'Reply {"queries": [...]}, with an empty list if no tool could help.'
)


def intent_prompt(requests: Sequence[str], max_tokens: int, *, constrained: bool) -> Prompt:
    """Some servers refuse a schema, and a capable model does not need one."""
    *earlier, latest = map(shortened, requests[-1 - _EARLIER_REQUESTS :])
    lines = [*(f"Earlier request: {request}" for request in earlier), f"Latest request: {latest}"]
    schema = _SCHEMA if constrained else None
    return Prompt(_SYSTEM, (Message("user", "\n".join(lines)),), (), schema, max_tokens)


def read_intent(reply: str) -> list[str]:
    written = (parse_object(reply[reply.rfind("{") : reply.rfind("}") + 1]) or {}).get("queries")
    listed = written if isinstance(written, list) else [written]
    queries = [query for query in listed if isinstance(query, str) and query.strip()]
    return list(dict.fromkeys(map(shortened, queries)))[:MAX_QUERIES]


def plain_queries(requests: Sequence[str]) -> list[str]:
    """The request itself and, as it may be a follow-up, the same after those before it."""
    queries = [requests[-1], " ".join(requests[-1 - _EARLIER_REQUESTS :])]
    return list(dict.fromkeys(map(shortened, queries)))


def parts_of(request: str) -> list[str]:
    """Its sentences and clauses, values and all, if it has a few."""
    parts = [part for part in _BETWEEN_PARTS.split(shortened(request)) if len(part.split()) > 1]
    return parts if 1 < len(parts) <= MAX_QUERIES else []


def shortened(text: str) -> str:
    """Around a pasted document, the request stands at the start or at the end."""
    half = _MAX_QUERY_CHARACTERS // 2
    return text if len(text) <= _MAX_QUERY_CHARACTERS else f"{text[: half - 1]} {text[-half:]}"
