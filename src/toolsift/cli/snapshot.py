"""`toolsift snapshot`: saves the servers' tools, for work that needs no live server."""

import asyncio
import json as standard_json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolsift.base.errors import InputError
from toolsift.base.files import write_file
from toolsift.catalog import Catalog
from toolsift.catalog.snapshot import snapshot_of
from toolsift.cli import common
from toolsift.cli.calls import failed_servers

if TYPE_CHECKING:
    from toolsift.toolbox import Toolbox


def command(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to write; else stdout.")
    ] = None,
    *,
    where: common.ToolOptions,
    json: common.JsonOption = False,
) -> None:
    """Save every server's tools as a catalog file."""
    toolbox = where.toolbox()
    if output and output.resolve() == toolbox.config.path:
        raise InputError(f"{output} is the config itself. Give -o another file.")
    listed, failed = asyncio.run(_list(toolbox))
    snapshot = toolbox.masker.known_in(snapshot_of(listed))
    if output is None or str(output) == "-":
        common.print_json(snapshot)
    else:
        text = standard_json.dumps(snapshot, indent=2, ensure_ascii=False) + "\n"
        write_file(output, text.encode(errors="backslashreplace"))
        counts = {"servers": len(listed.servers), "tools": len(listed)}
        counts |= {"composites": len(listed.composites)} if listed.composites else {}
        if json:
            common.print_json({"file": str(output), **counts, "failed": failed})
        else:
            more = f", and {len(listed.composites)} composite(s)," if listed.composites else ""
            saved = f"{counts['tools']} tool(s) of {counts['servers']} server(s){more}"
            common.say(f"Saved {saved} in {output}")
    skipped = [f"{s.name}: {reason}" for s in listed.servers.values() for reason in s.skipped]
    for reason in skipped:
        common.warn(reason)
    raise typer.Exit(1 if failed else 3 if skipped else 0)


async def _list(toolbox: "Toolbox") -> tuple[Catalog, list[str]]:
    """A server that failed is left out, so that an old listing cannot pass for a new one."""
    async with toolbox:
        await common.refresh(toolbox)
        failed = failed_servers(toolbox)
        servers = (source.server for name, source in toolbox.sources.items() if name not in failed)
        return Catalog(servers, common.declared_composites(toolbox)), failed
