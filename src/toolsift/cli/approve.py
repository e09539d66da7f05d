"""`toolsift approve`"""

import asyncio
import difflib
import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject
from toolsift.catalog.hidden import reveal_hidden
from toolsift.catalog.patterns import matches, matches_tool
from toolsift.cli.common import (
    ConfigOption,
    JsonOption,
    ToolOptions,
    ask_yes,
    print_json,
    refresh,
    say,
)

if TYPE_CHECKING:
    from toolsift.toolbox import Toolbox
    from toolsift.toolbox.approvals import Held


def command(
    names: Annotated[
        list[str] | None, typer.Argument(help="Tools, patterns or servers. Default: all held.")
    ] = None,
    config: ConfigOption = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Approve without asking.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show how an untrusted server changed its tools, and release the ones you accept.

    Exits 1 while a tool stays held.
    """
    reviews = asyncio.run(_review(ToolOptions(config=config).toolbox(), names or [], yes, as_json))
    waiting = sum(not review["approved"] for review in reviews)
    if as_json:
        print_json({"tools": reviews})
    elif not reviews:
        say("No tool is held.")
    else:
        cure = " To approve without a terminal, add --yes." if waiting else ""
        say(f"{len(reviews) - waiting} approved, {waiting} still held.{cure}")
    raise typer.Exit(1 if waiting else 0)


async def _review(toolbox: "Toolbox", names: list[str], yes: bool, quiet: bool) -> list[JsonObject]:
    reviews = []
    async with toolbox:
        await refresh(toolbox)
        for name in names:
            if not any(
                matches_tool(t, [name]) or matches(t.server, [name]) for t in toolbox.catalog
            ):
                raise InputError(f"No tool or server is named {name!r}. Leave it out to see all.")
        for held in list(toolbox.held.values()):
            tool = held.tool
            if names and not matches_tool(tool, names) and not matches(tool.server, names):
                continue
            difference = toolbox.masker.known(_difference(held))
            if not quiet:
                say(f"{reveal_hidden(tool.origin)}\n{difference}\n")
            ask = not yes and not quiet and sys.stdin.isatty()
            approved = yes or (ask and await asyncio.to_thread(ask_yes, "Approve this change?"))
            if approved:
                await toolbox.approve(tool)
            reviews.append({"name": tool.origin, "approved": approved, "diff": difference})
    return reviews


def _difference(held: "Held") -> str:
    before, after = (
        reveal_hidden(json.dumps(definition, indent=2, sort_keys=True, ensure_ascii=False))
        for definition in (held.approved or {}, held.tool.original)
    )
    lines = difflib.unified_diff(
        before.split("\n"), after.split("\n"), "approved", "now", lineterm=""
    )
    return "\n".join(lines)
