"""Checks a search request, and says what a reply could not cover."""

from collections.abc import Mapping, Sequence

from toolsift.base.caller import Caller
from toolsift.base.errors import InputError
from toolsift.catalog import Catalog
from toolsift.sources.source import Source
from toolsift.text.clip import clip
from toolsift.toolbox.view import View

MAX_QUERIES = 10
MAX_QUERY_CHARACTERS = 20_000
MAX_HITS = 1000
_MAX_NOTICES = 3


def checked_queries(query: str, also: Sequence[str] | str | None, limit: int) -> list[str]:
    more = [also] if isinstance(also, str) else also or []
    if not isinstance(query, str) or not query.strip():
        raise InputError("`query` is empty. Give a few words for the action and its object.")
    if not isinstance(more, Sequence) or not all(isinstance(text, str) for text in more):
        raise InputError("`also` must be a list of queries, one for each further need.")
    queries = [query, *(text for text in more if text.strip())]
    if len(queries) > MAX_QUERIES:
        raise InputError(f"A search takes at most {MAX_QUERIES} queries. Search twice.")
    if max(map(len, queries)) > MAX_QUERY_CHARACTERS:
        raise InputError(f"A query is over {MAX_QUERY_CHARACTERS:,} characters. Use a few words.")
    if not 1 <= limit <= MAX_HITS:
        raise InputError(f"`limit` must be from 1 to {MAX_HITS}.")
    return queries


def checked_server(wanted: str, view: View, caller: Caller) -> str:
    catalog = view.visible(caller).catalog
    names = [name for name in catalog.servers if _may_know(name, catalog, view, caller)]
    found = wanted if wanted in names else {n.lower(): n for n in names}.get(str(wanted).lower())
    if found is None:
        raise InputError(
            f"There is no server {clip(str(wanted), 80)!r}. "
            f"Leave `server` out, or use one of: {clip(', '.join(names), 600)}."
        )
    return found


def _may_know(server: str, visible: Catalog, view: View, caller: Caller) -> bool:
    return bool(visible.servers[server].tools) or not view.policy.denies_server(server, caller)


def notices(view: View, sources: Mapping[str, Source], caller: Caller) -> list[str]:
    """A line for each server whose tools are missing from the search."""
    lines = []
    for name, source in sources.items():
        if source.server.tools or view.policy.denies_server(name, caller):
            continue
        status = source.status
        if status.state == "starting":
            lines.append(f"{name} is still starting; search again for its tools.")
        elif status.reason and status.state != "offline":
            lines.append(f"{name} is unavailable: {clip(status.reason, 200)}")
    if len(lines) > _MAX_NOTICES:
        lines[_MAX_NOTICES:] = [f"{len(lines) - _MAX_NOTICES} more: see `toolsift doctor`."]
    if view.held:
        lines.append("Some changed tools are held until the user runs `toolsift approve`.")
    return lines
