"""`toolsift search`: the tools that a model would be shown for a request."""

import asyncio
from typing import TYPE_CHECKING, Annotated

import typer

from toolsift.base.errors import SourceError
from toolsift.base.jsonvalue import JsonObject
from toolsift.cli import common
from toolsift.cli.calls import failed_servers, warn_of_failures

if TYPE_CHECKING:
    from toolsift.search.hits import Hit, Hits
    from toolsift.toolbox import Toolbox


def command(
    query: Annotated[list[str], typer.Argument(help="What you need, in a few words.")],
    also: Annotated[list[str] | None, typer.Option(help="A further need. May be repeated.")] = None,
    server: Annotated[str | None, typer.Option(help="Only this server's tools.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="The most hits.")] = 5,
    reply: Annotated[
        bool, typer.Option("--reply", help="Print the text that a model gets.")
    ] = False,
    *,
    where: common.ToolOptions,
    json: common.JsonOption = False,
) -> None:
    """Find the tools that fit a request."""
    from toolsift.toolbox.discovery import checked_queries

    queries = [" ".join(query), *(also or ())]
    checked_queries(queries[0], queries[1:], limit)  # Before any server is started.
    toolbox = where.toolbox()
    found = asyncio.run(_search(toolbox, queries, server, limit))
    if json:
        common.print_json(found)
    elif reply:
        common.say(found["reply"])
    else:
        _print_hits(found, queries)


async def _search(
    toolbox: "Toolbox", queries: list[str], server: str | None, limit: int
) -> JsonObject:
    async with toolbox:
        with common.progress("Listing and indexing the tools"):
            await toolbox.ready()
        warn_of_failures(toolbox)
        if failed_servers(toolbox) and not toolbox.catalog:
            raise SourceError("No server could be listed. `toolsift doctor` shows more.")
        if not toolbox.catalog:
            common.warn("There are no tools to search. `toolsift doctor` says why.")
        hits: Hits = await toolbox.search(queries[0], also=queries[1:], server=server, limit=limit)
        return {
            "hits": [_hit_json(hit, toolbox) for hit in hits],
            "further": [hit.name for hit in hits.further],
            "fits": hits.fits,
            "unmet": list(hits.unmet),
            "reply": toolbox.present(hits),
        }


def _hit_json(hit: "Hit", toolbox: "Toolbox") -> JsonObject:
    from toolsift.search.disclosure import summary

    return {
        "name": hit.name,
        "confidence": round(hit.confidence, 4),
        "query": hit.need,
        "risk": toolbox.risk(hit.tool),
        "purpose": summary(hit.tool, toolbox.config.disclosure),
    }


def _print_hits(found: JsonObject, queries: list[str]) -> None:
    for position in found["unmet"] or ([] if found["fits"] else [0]):
        common.say(
            f"No tool fits {queries[position]!r}.{' These are nearest.' * bool(found['hits'])}"
        )
    rows = [(h["name"], f"{h['confidence']:.0%}", h["risk"], h["purpose"]) for h in found["hits"]]
    if rows:
        common.print_table(("Tool", "Confidence", "Risk", "Purpose"), rows, right=(1,))
