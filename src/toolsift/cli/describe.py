"""`toolsift describe`: all that a model is told before it calls a tool."""

import asyncio
from typing import TYPE_CHECKING, Annotated

import typer

from toolsift.base.jsonvalue import JsonObject
from toolsift.cli import common
from toolsift.cli.calls import warn_of_failures

if TYPE_CHECKING:
    from toolsift.toolbox import Toolbox


def command(
    names: Annotated[list[str], typer.Argument(help="Full tool names, as a search gives them.")],
    *,
    where: common.ToolOptions,
    json: common.JsonOption = False,
) -> None:
    """Show tools in full: guidelines, limitations, parameters and examples."""
    toolbox = where.toolbox()
    tools, errors = asyncio.run(_describe(toolbox, names))
    if json:
        common.print_json({"tools": tools, "errors": errors})
    else:
        if tools:
            common.say("\n\n".join(tool["text"] for tool in tools))
        for error in errors:
            common.warn(error["message"])
    failures = {error["failure"] for error in errors}
    raise typer.Exit(2 if "unknown_tool" in failures else int(bool(errors)))


async def _describe(
    toolbox: "Toolbox", names: list[str]
) -> tuple[list[JsonObject], list[JsonObject]]:
    tools, errors = [], []
    async with toolbox:
        if not all(map(toolbox.catalog.get, names)):
            with common.progress("Listing the servers' tools"):
                await toolbox.ready(index=False)
            warn_of_failures(toolbox)
        for name in dict.fromkeys(name.strip() for name in names):
            result, tool = await toolbox.describe([name]), toolbox.tools().get(name)
            if result.is_error or tool is None:
                errors.append({"name": name, "failure": result.failure, "message": result.text})
            else:
                own = {"name": tool.name, "risk": toolbox.risk(tool), "text": result.text}
                tools.append(tool.definition | own)
    return tools, errors
