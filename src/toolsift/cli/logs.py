"""`toolsift logs`"""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.catalog.names import SEPARATOR
from toolsift.catalog.patterns import matches
from toolsift.cli.common import ConfigOption, JsonOption, print_json, say, store_for, warn
from toolsift.server.shared import control
from toolsift.store.interface import Store
from toolsift.text.clip import clip

_POLL_SECONDS = 0.5
_LATE_SECONDS = 30
"""A record is stored a moment after its time, so each look goes this far back."""


@dataclass(frozen=True, kw_only=True)
class Filters:
    tool: Annotated[str | None, typer.Option(help="Only this tool, or a pattern.")] = None
    window: Annotated[str | None, typer.Option(help="Only this window, by its id.")] = None
    failed: Annotated[bool, typer.Option("--failed", help="Only refusals and errors.")] = False

    def keep(self, server: str | None, record: JsonObject) -> bool:
        tools = [str(record["tool"])] if "tool" in record else record.get("hits", [])
        servers = [record.get("server"), *(name.partition(SEPARATOR)[0] for name in tools)]
        return (
            (not server or server in servers)
            and (not self.tool or any(matches(name, [self.tool]) for name in tools))
            and (not self.window or record.get("window") == self.window)
            and (not self.failed or record.get("outcome", "ok") != "ok")
        )


def command(
    server: Annotated[str | None, typer.Argument(help="Only this server.")] = None,
    stderr: Annotated[
        bool, typer.Option("--stderr", help="What servers wrote there, in place of calls.")
    ] = False,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until Ctrl-C.")] = False,
    lines: Annotated[int, typer.Option("--lines", "-n", min=0, help="How many to show.")] = 50,
    days: Annotated[float, typer.Option(min=0, help="How far to look back.")] = 7,
    *,
    filters: Filters,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the latest searches, calls and refusals, or the servers' stderr."""
    if follow and as_json:
        raise InputError("--json prints one value, so it cannot follow. Leave one of them out.")
    if stderr and (filters.tool or filters.failed):
        raise InputError("--tool and --failed pick calls. Leave them out with --stderr.")
    with closing(store_for(config)) as store, suppress(KeyboardInterrupt):
        looks = (
            _stderr(config, server, filters.window)
            if stderr
            else _records(store, time.time() - days * 86400, partial(filters.keep, server))
        )
        latest = deque(next(looks), lines)
        if as_json:
            print_json({"records": list(latest)})
            return
        if not latest and not follow:
            where = "in the shared gateway's open windows" if stderr else "in the audit log"
            warn(f"Nothing matches {where}.")
        while True:
            for record in latest:
                say(_line(record), flush=True)
            if not follow:
                return
            time.sleep(_POLL_SECONDS)
            latest = deque(next(looks))


def _records(
    store: Store, since: float, keep: Callable[[JsonObject], bool]
) -> Iterator[Iterator[JsonObject]]:
    """For each look, the records that are new."""
    seen: set[str] = set()

    def look(start: float, recent: float) -> Iterator[JsonObject]:
        nonlocal seen
        before, seen = seen, set()
        for record in store.audit(since=start):
            if record["time"] >= recent:
                seen.add(record["id"])
            if record["id"] not in before and keep(record):
                yield record

    while True:
        start, since = since, max(since, time.time() - _LATE_SECONDS)
        yield look(start, since)


def _stderr(
    config: Path | None, server: str | None, only: str | None
) -> Iterator[Iterator[JsonObject]]:
    """For each look, the lines that are new. The gateway keeps only the end of each stderr."""
    known: dict[tuple[str, str], list[str]] = {}

    def look() -> Iterator[JsonObject]:
        for _, window in control.windows(config):
            for each in window["servers"]:
                if server in (None, each["name"]) and only in (None, window["id"]):
                    key, now = (window["id"], each["name"]), each["stderr"].splitlines()
                    for text in new_lines(known.get(key, []), now):
                        yield {"event": "stderr", "window": key[0], "server": key[1], "text": text}
                    known[key] = now

    while True:
        yield look()


def new_lines(before: list[str], now: list[str]) -> list[str]:
    """What follows the longest overlap. The first line of `now` may have lost its start."""
    for size in range(min(len(before), len(now)), 0, -1):
        if before[-size].endswith(now[0]) and before[len(before) - size + 1 :] == now[1:size]:
            return now[size:]
    return now


def _line(record: JsonObject) -> str:
    event, window = record["event"], record.get("window") or record.get("user") or "-"
    if event == "stderr":
        return f"{window}  {record['server']} | {record['text']}"
    if event == "search":
        found = ", ".join(record["hits"][:3]) if record.get("fits") else "nothing fits"
        what = f"{compact(record['queries'])} -> {found}"
    else:
        arguments = clip(compact(record["arguments"]), 160) if record.get("arguments") else ""
        subject = record.get("tool") or record.get("name")
        outcome = record.get("outcome") or record.get("answer") or "ok"
        what = " ".join(str(part) for part in (subject, arguments, "->", outcome) if part)
    took = f" ({record['ms']:,.0f} ms)" if "ms" in record else ""
    detail = f": {clip(str(record['detail']), 200)}" if record.get("detail") else ""
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(record["time"]))
    # A line break in a model's text must not pass for another record.
    return f"{when}  {window:8}  {event:7} " + " ".join(f"{what}{took}{detail}".split())
