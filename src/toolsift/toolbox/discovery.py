"""Checks requests to search and describe, and writes the parts of a reply that need the view."""

from collections.abc import Callable, Collection, Mapping, Sequence

from toolsift.base.caller import Caller
from toolsift.base.errors import InputError, Refusal
from toolsift.base.masking import Masker
from toolsift.base.tokens import estimate_tokens
from toolsift.catalog import Catalog, Tool
from toolsift.config import Config
from toolsift.protocol.result import Result
from toolsift.search.disclosure import call_tool_for, invocation_lines, listing_pages
from toolsift.search.hits import Hits
from toolsift.sources.source import Source
from toolsift.text.clip import clip
from toolsift.toolbox.instructions import TOOL_TOKENS, ShownInstructions, instructions_for, quoted
from toolsift.toolbox.view import View

MAX_QUERIES = 10
MAX_QUERY_CHARACTERS = 20_000
MAX_HITS = 1000
MAX_NAMES = 50
_MAX_NOTICES = 3
_LAST_PAGE = "There are no more. describe_tools gives any tool's arguments."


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
    wanted = catalog.current_name(wanted)
    return server_among(wanted, [n for n in catalog.servers if _may_know(n, catalog, view, caller)])


def server_among(wanted: str, names: Collection[str]) -> str:
    found = wanted if wanted in names else {n.lower(): n for n in names}.get(str(wanted).lower())
    if found is None:
        raise InputError(
            f"There is no server {clip(str(wanted), 80)!r}. "
            f"Leave `server` out, or use one of: {clip(', '.join(names), 600)}."
        )
    return found


def _may_know(server: str, visible: Catalog, view: View, caller: Caller) -> bool:
    return bool(visible.servers[server].tools) or not view.policy.denies_server(server, caller)


def notices(
    view: View, sources: Mapping[str, Source], caller: Caller, *, only: str | None = None
) -> list[str]:
    """A line for each server whose tools are missing from the search."""
    lines = []
    for name, source in sources.items():
        if (
            only not in (None, name)
            or source.server.tools
            or view.policy.denies_server(name, caller)
        ):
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


def list_tools(server: str, page: int, view: View, caller: Caller, config: Config) -> str:
    """One page of all that the caller may use of a server, so that absence can be proved."""
    tools = view.visible(caller).catalog.servers[server].tools
    if not tools:
        return f"{server} has no tools that you can use."
    before = 0
    for number, lines in enumerate(listing_pages(tools, config.disclosure), 1):
        if number == page:
            last = before + len(lines)
            ending = f"For more, repeat with page={page + 1}." if last < len(tools) else _LAST_PAGE
            heading = f"{server}, tools {before + 1} to {last} of {len(tools)}:"
            return "\n".join([heading, *lines, ending])
        before += len(lines)
    raise InputError(f"`page` must be from 1 to {number}.")


def script_hint(hits: Hits, view: View) -> list[str]:
    """Several needs in one search often feed each other."""
    best = {hit.need: hit.tool for hit in reversed(list(hits)) if hit.need not in hits.unmet}
    if len(best) < 2:
        return []
    reads = all(view.policy.risk(tool) == "read" for tool in best.values())
    call_tool = call_tool_for("read" if reads else "write")
    return [f"To pass one tool's output to another, or to loop, send {call_tool} one `script`."]


def checked_names(names: Sequence[str] | str) -> list[str]:
    listed = [names] if isinstance(names, str) else names
    if (
        not isinstance(listed, Sequence)
        or not listed
        or not all(isinstance(n, str) for n in listed)
    ):
        raise InputError("`names` must be a list of full tool names, as a search gives them.")
    if len(listed) > MAX_NAMES:
        raise InputError(f"At most {MAX_NAMES} tools can be described at once. Ask for fewer.")
    return list(dict.fromkeys(name.strip() for name in listed))


def describe_tools(
    names: list[str],
    view: View,
    caller: Caller,
    config: Config,
    masker: Masker,
    shown: ShownInstructions | None,
    returns_of: Callable[[Tool], str],
) -> Result:
    """As many whole tools as the result budget holds. It is an error only if none was found."""
    blocks: list[str] = []
    described, postponed, refusals = [], [], []
    visible = view.visible(caller).catalog
    budget = config.results.max_tokens - estimate_tokens(" ".join(names)) - 30
    for name in names:
        if (server := visible.servers.get(name)) and server.tools and not visible.get(name):
            blocks.append(quoted(server, masker) or f"The server {name} has no instructions.")
            budget -= estimate_tokens(blocks[-1])
            continue
        try:
            tool = view.catalog.get(name)
            if tool and view.policy.decide(tool, caller).action == "deny":
                raise view.unknown(name, caller)
            tool = view.find(name, caller)
        except Refusal as refusal:
            refusals.append(refusal)
            continue
        heading = f"{tool.name} ({call_tool_for(view.policy.risk(tool))})"
        returns = [f"Its value: {shape}"] if (shape := returns_of(tool)) else []
        *prose, schema = invocation_lines(tool, config.disclosure)
        block = "\n".join([heading, *prose, *returns, schema])
        cost = estimate_tokens(block)
        if blocks and cost > budget:
            postponed.append(name)
        else:
            blocks.append(block)
            described.append(tool)
            budget -= cost
    if not blocks:
        return Result.of_error("\n".join(map(str, refusals)), refusals[0].failure)
    servers = (server for server in visible.servers_of(described) if server.name not in names)
    if notes := instructions_for(servers, masker, min(budget - 50, TOOL_TOKENS), shown):
        blocks.append(notes)
    if postponed:
        blocks.append(f"No room was left for {', '.join(postponed)}. Ask for them again.")
    return Result.of_text("\n\n".join([*blocks, *map(str, refusals)]))
