"""`toolsift list`: every tool that a model may use, with its purpose."""

import asyncio
from typing import TYPE_CHECKING, Annotated

import typer

from toolsift.base.errors import SourceError
from toolsift.base.jsonvalue import JsonObject
from toolsift.cli import common
from toolsift.cli.calls import failed_servers, warn_of_failures

if TYPE_CHECKING:
    from toolsift.toolbox import Toolbox


def command(
    name: Annotated[
        str | None, typer.Argument(metavar="[SERVER]", help="Only this server's tools.")
    ] = None,
    server: Annotated[str | None, typer.Option(help="The same, as `search` spells it.")] = None,
    *,
    where: common.ToolOptions,
    json: common.JsonOption = False,
) -> None:
    """List the tools, with their purposes."""
    toolbox = where.toolbox()
    tools = asyncio.run(_tools(toolbox, name or server))
    if json:
        common.print_json({"tools": tools})
    elif tools:
        rows = [(tool["name"], tool["risk"], tool["purpose"]) for tool in tools]
        common.print_table(("Tool", "Risk", "Purpose"), rows)
    else:
        common.say("There are no tools. `toolsift doctor` says why.")


async def _tools(toolbox: "Toolbox", wanted: str | None) -> list[JsonObject]:
    from toolsift.search.disclosure import summary
    from toolsift.toolbox.discovery import server_among

    async with toolbox:
        with common.progress("Listing the tools"):
            await toolbox.ready(index=False)
        warn_of_failures(toolbox)
        visible = toolbox.tools()
        tools = visible.servers[server_among(wanted, visible.servers)].tools if wanted else visible
        if failed_servers(toolbox) and not tools:
            raise SourceError("No tool could be listed. `toolsift doctor` shows more.")
        return [
            {
                "name": tool.name,
                "server": tool.server,
                "risk": toolbox.risk(tool),
                "purpose": summary(tool, toolbox.config.disclosure),
            }
            for tool in tools
        ]
