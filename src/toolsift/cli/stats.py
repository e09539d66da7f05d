"""`toolsift stats`"""

import time
from contextlib import closing
from typing import Annotated

import typer

from toolsift.base.caller import names_of
from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.cli.common import ConfigOption, JsonOption, print_json, print_table, say, store_for
from toolsift.toolbox.audit import summarize

_TOOLS_SHOWN = 15


def command(
    config: ConfigOption = None,
    days: Annotated[float, typer.Option(min=0, help="How far to look back.")] = 30,
    user: Annotated[str | None, typer.Option(help="Only this user's records.")] = None,
    log: Annotated[bool, typer.Option("--log", help="Print the records, one a line.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Sum up the audit log: searches, calls, decisions, time and tokens saved."""
    with closing(store_for(config)) as store:
        stored = store.audit(since=time.time() - days * 86400)
        names = None if user is None else names_of(user)
        records = (record for record in stored if names is None or record.get("user") in names)
        if as_json:
            print_json({"records": list(records)} if log else summarize(records))
        elif log:
            for record in records:
                say(compact(record))
        else:
            _show(summarize(records), days)


def _show(summary: JsonObject, days: float) -> None:
    say(
        f"Last {days:g} days: {summary['searches']:,} searches, {summary['calls']:,} calls, "
        f"{summary['reads']:,} reads of stored results."
    )
    if not summary["searches"] and not summary["calls"]:
        return
    saved = summary["tokens_saved"]
    say(
        f"Tokens saved (estimated): {saved['search']:,} by searching in place of listing, "
        f"{saved['results']:,} by bounding results."
    )
    for title in ("decisions", "outcomes"):
        if counts := summary[title]:
            say(f"{title.capitalize()}: " + ", ".join(f"{n:,} {k}" for k, n in counts.items()))
    if tools := summary["tools"][:_TOOLS_SHOWN]:
        say()
        rows = [[t["name"], t["calls"], t["failed"], t["median_ms"] or ""] for t in tools]
        print_table(["tool", "calls", "failed", "median ms"], rows, right=[1, 2, 3])
    if unmet := summary["unmet_searches"]:
        say()
        print_table(["search that nothing fitted", "times"], [list(u.values()) for u in unmet])
