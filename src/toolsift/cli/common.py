"""What the commands share: options, ways to reach tools, and safe output."""

import asyncio
import json
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlsplit

import typer

from toolsift.base.caller import Caller, Confirmation
from toolsift.base.errors import ConfigError, InputError, SourceError
from toolsift.catalog import Catalog, Tool, read_catalog
from toolsift.catalog.hidden import strip_hidden
from toolsift.catalog.names import (
    SEPARATOR,
    UNNAMED_SERVER,
    full_name,
    nearest_names,
    server_name_from,
)

if TYPE_CHECKING:
    from rich.console import Console

    from toolsift.config import Config
    from toolsift.store.interface import Store
    from toolsift.toolbox import Toolbox

_STDERR_LINES = 5

ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", "-c", help="toolsift.yaml, or any host's own config file."),
]
CatalogOption = Annotated[
    Path | None, typer.Option("--catalog", help="A snapshot, in place of live servers.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]


@dataclass(frozen=True, kw_only=True)
class ServerOptions:
    """The flags that say which live servers a command works on."""

    config: ConfigOption = None
    command: Annotated[
        str | None, typer.Option("--command", help="The command line of one stdio server.")
    ] = None
    url: Annotated[str | None, typer.Option("--url", help="The URL of one server.")] = None
    server_name: Annotated[
        str | None, typer.Option("--name", help="That server's name, in place of its own.")
    ] = None

    @property
    def given(self) -> int:
        return sum(bool(getattr(self, f.name)) for f in fields(self) if f.name != "server_name")

    def __post_init__(self) -> None:
        name = self.server_name
        if name is not None and not (self.command or self.url):
            raise InputError("--name names the server of --command or --url. Give one of them.")
        if name is not None and (SEPARATOR in name or not re.fullmatch(r"[\w.-]+", name)):
            raise InputError("--name takes letters, digits, `-`, `.` and single underscores.")

    def load_config(self) -> "Config":
        from toolsift.config import load_config

        if not self.command and not self.url:
            return load_config(self.config)
        return self.named_config(self.server_name or self._own_name)

    def named_config(self, name: str = "") -> "Config":
        """For --command or --url. With no name it gets a stand-in, which its tools always keep."""
        from toolsift.config import Config

        if self.given > 1:
            raise InputError("Give just one of --config, --catalog, --command and --url.")
        entry: dict[str, Any]
        if self.url:
            if not self.url.lower().startswith(("http://", "https://")):
                raise InputError("--url must start with http:// or https://.")
            stand_in = (urlsplit(self.url).hostname or UNNAMED_SERVER).replace(".", "-")
            entry = {"url": self.url}
        else:
            try:
                program, *args = shlex.split(self.command or "", posix=os.name != "nt")
            except ValueError as error:
                raise InputError(f"--command cannot be read: {error}. Check its quotes.") from None
            stand_in, entry = UNNAMED_SERVER, {"command": program, "args": args}
        config = Config.model_validate({"mcpServers": {name or stand_in: entry}})
        return config.model_copy(update={"former_name": stand_in})

    @cached_property
    def _own_name(self) -> str:
        """Empty if it cannot be reached: the command then says why. Ask outside an event loop."""
        from toolsift.toolbox import Toolbox

        async def ask(toolbox: "Toolbox") -> str:
            async with toolbox:
                (source,) = toolbox.sources.values()
                await source.refresh()
                return server_name_from(getattr(source, "server_info", {}).get("name"))

        with progress("Asking the server its name"):
            return asyncio.run(ask(Toolbox(self.named_config())))


@dataclass(frozen=True, kw_only=True)
class ToolOptions(ServerOptions):
    """The same, or a snapshot. Given both, a config governs the snapshot's tools."""

    catalog: CatalogOption = None

    def load_config(self) -> "Config":
        from toolsift.config import Config

        if self.catalog and self.given == 1:
            return Config().model_copy(update={"former_name": UNNAMED_SERVER})
        return super().load_config()

    def toolbox(self, *, read_only: bool = False, config: "Config | None" = None) -> "Toolbox":
        """A toolbox to enter with `async with`."""
        from toolsift.toolbox import Toolbox

        saved = read_catalog(self.catalog) if self.catalog else None
        return Toolbox(config or self.load_config(), catalog=saved, read_only=read_only)

    def load_catalog(self, *, shown: bool = False) -> Catalog:
        """The tools as their servers list them now, or with `shown` as the gateway shows them."""
        if self.catalog and not (shown or self.command or self.url):
            return read_catalog(self.catalog)
        return asyncio.run(list_tools(self.toolbox(), shown))


def refuse_overwrite(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """No output may replace an input or another output. A device or a pipe may be shared."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken and (path.is_file() or not path.exists()):
            raise InputError(f"The report would overwrite {path}. Choose another path.")
        taken.add(path.resolve())


def matching_tools(tools: Catalog, patterns: list[str]) -> Catalog:
    """The tools that `--tool` picks: all, with no pattern. One that matches none is an error."""
    from toolsift.catalog.patterns import matches_tool

    def current(pattern: str) -> str:
        old, _, rest = pattern.partition(SEPARATOR)
        renamed = rest and len(tools.servers) == 1 and old == UNNAMED_SERVER
        return full_name(next(iter(tools.servers)), rest) if renamed else pattern

    patterns = list(map(current, patterns))
    for pattern in patterns:
        if not any(matches_tool(tool, [pattern]) for tool in tools):
            near = ", ".join(nearest_names(pattern, (tool.name for tool in tools)))
            raise InputError(
                f"No tool matches {pattern!r}. Try {near or 'a pattern such as shop__*'}."
            )
    return tools.only(tool for tool in tools if matches_tool(tool, patterns)) if patterns else tools


def unlisted_servers(live: Catalog) -> list[str]:
    return [name for name, server in live.servers.items() if not (server.tools or server.listed_at)]


async def list_tools(toolbox: "Toolbox", shown: bool) -> Catalog:
    async with toolbox:
        await refresh(toolbox)
        if shown and (config := toolbox.config).overlays:
            from toolsift.catalog.overlay import read_overlays, unmatched_entries

            overlay = read_overlays(config.overlays)
            for warning in unmatched_entries(overlay, toolbox.catalog, config.servers):
                warn(warning)
        return toolbox.tools() if shown else Catalog(s.server for s in toolbox.sources.values())


def declared_composites(toolbox: "Toolbox") -> list[Tool] | None:
    """As they were declared. None where there is no config that could have some."""
    found = [replace(tool, definition=tool.original) for tool in toolbox.catalog if tool.steps]
    return found if found or toolbox.config.path else None


async def refresh(toolbox: "Toolbox") -> None:
    """List every server afresh, and name those that fail. It is an error if all do."""
    sources = toolbox.sources
    with progress(f"Listing the tools of {len(sources)} server(s)"):
        await asyncio.gather(*(source.refresh() for source in sources.values()))
        await toolbox.ready(index=False)
    failed = [n for n, s in sources.items() if s.status.failed]
    for name in failed:
        status = sources[name].status
        last_words = [f"| {line}" for line in status.stderr.splitlines()[-_STDERR_LINES:]]
        warn("\n".join([f"{name}: {status.reason}", *last_words]))
    if failed and len(failed) == len(sources):
        raise SourceError("No server could be listed.")


def store_for(config: Path | None) -> "Store":
    """The store that the config names. With no config anywhere, the local one."""
    from toolsift.config import load_config
    from toolsift.config.load import find_config
    from toolsift.store import open_store

    try:
        path = config or find_config()
    except ConfigError:
        return open_store()
    return open_store(load_config(path).store)


def terminal_caller() -> Caller:
    """The person at the terminal. Piped input is nobody: it cannot confirm a call."""
    return Caller(confirm=_confirm) if sys.stdin and sys.stdin.isatty() else Caller()


_one_question = asyncio.Lock()


async def _confirm(confirmation: Confirmation) -> bool:
    async with _one_question:
        return await asyncio.to_thread(ask_yes, confirmation.message)


def ask_yes(question: str) -> bool:
    print(f"{strip_hidden(question)}\n[y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def say(text: str = "", *, flush: bool = False) -> None:
    """Print text that may come from a server: terminal escapes are dropped."""
    print(strip_hidden(text).replace("\r", ""), flush=flush)


def warn(text: str) -> None:
    print(f"toolsift: {strip_hidden(text)}", file=sys.stderr)


def console(*, stderr: bool = False) -> "Console":
    """A console that reads no markup. Style with `rich.text.Text`, after `strip_hidden`."""
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else 160
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


def print_table(
    headings: Sequence[str], rows: Sequence[Sequence[object]], *, right: Sequence[int] = ()
) -> None:
    """`right` holds the positions of the columns to align right."""
    from rich.table import Table

    table = Table(box=None, pad_edge=False, header_style="bold")
    for position, heading in enumerate(headings):
        table.add_column(heading, justify="right" if position in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(strip_hidden(str(cell)) for cell in row))
    console().print(table)


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Shows long work on a terminal's stderr. Yields the function that counts one step."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich import progress as bars

    counted = (bars.BarColumn(), bars.MofNCompleteColumn()) if total else ()
    text = bars.TextColumn("{task.description}", markup=False)
    columns = (bars.SpinnerColumn(), text, *counted, bars.TimeElapsedColumn())
    with bars.Progress(
        *columns, console=console(stderr=True), transient=True, redirect_stdout=False
    ) as display:
        task = display.add_task(label, total=total)
        yield lambda: display.advance(task)
