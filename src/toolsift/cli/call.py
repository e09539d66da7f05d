"""`toolsift call`: runs one tool, through the same policy and validation as a model's call."""

import asyncio
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from toolsift.base.caller import Caller, agree
from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.catalog import Tool
from toolsift.catalog.names import SEPARATOR
from toolsift.cli import common
from toolsift.cli.calls import Words, parse, print_result, typed
from toolsift.protocol.result import Result
from toolsift.text.clip import clip

if TYPE_CHECKING:
    from toolsift.toolbox import Toolbox

_TRACED_CHARACTERS = 1000


def command(
    name: Annotated[str, typer.Argument(help="The tool's full name.")],
    arguments: Words = None,
    whole: Annotated[bool, typer.Option("--whole", help="Do not shorten a large result.")] = False,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Refuse a tool that is not a read.")
    ] = False,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Agree where policy asks for a confirmation.")
    ] = False,
    trace: Annotated[
        bool, typer.Option("--trace", help="Show each step of a composite: arguments and value.")
    ] = False,
    shared: Annotated[
        bool,
        typer.Option(
            "--shared", help="Use the shared gateway, where servers keep their state between calls."
        ),
    ] = False,
    *,
    where: common.ToolOptions,
    json: common.JsonOption = False,
) -> None:
    """Call a tool."""
    given, pairs = parse(arguments or [])
    if shared and trace:
        raise InputError("--trace runs the composite here. Leave out --shared.")
    caller = Caller(confirm=agree) if yes else common.terminal_caller()
    steps: list[JsonObject] = []

    async def run(toolbox: "Toolbox") -> Result:
        async with toolbox:
            with common.progress(f"Looking for {name}"):
                tool = await _find(toolbox, name)
            sent = given | typed(pairs, tool)
            traced = replace(caller, on_step=lambda step: steps.append(toolbox.masker.value(step)))
            who = traced if trace else caller
            return await toolbox.call(name, sent, read_only=read_only, whole=whole, caller=who)

    if shared:
        flags = {"read_only": read_only, "whole": whole, "yes": yes}
        result = _call_shared(where, name, given, pairs, flags)
    else:
        result = asyncio.run(run(where.toolbox()))
    if trace and json:
        result = replace(result, raw=result.raw | {"trace": steps})
    elif trace:
        _show_steps(steps, whole)
    code = print_result(result, json)
    if result.handle and not json:
        common.warn(
            f"This is shortened. See more with `toolsift read {result.handle}`, or --whole."
        )
    if result.failure == "not_read":
        common.warn("At the terminal, leave out --read-only.")
    if result.failure == "unconfirmed" and caller.confirm is None:
        common.warn("There is no terminal to ask at. Add --yes to agree.")
    raise typer.Exit(code)


def _show_steps(steps: list[JsonObject], whole: bool) -> None:
    for step in steps:
        lines = [f"step `{step['step']}` of {step['composite']}: {step['tool']}"]
        lines[0] += ", skipped" if "skipped" in step else ""
        for key in ("arguments", "result", "value", "error"):
            if key in step:
                text = compact(step[key])
                lines.append(f"  {key}: {text if whole else clip(text, _TRACED_CHARACTERS)}")
        common.warn("\n".join(lines))
    if not steps:
        common.warn("No step ran. --trace shows the `steps` of a composite.")


def _call_shared(
    where: common.ToolOptions,
    name: str,
    given: JsonObject,
    pairs: dict[str, str],
    flags: dict[str, bool],
) -> Result:
    from toolsift.config.load import find_config
    from toolsift.server.shared import control

    if where.given > bool(where.config):
        raise InputError("--shared takes a config. Put the server in one with `toolsift add`.")
    socket, window = control.open_terminal(where.config or find_config())
    if pairs:
        schema = control.ask_window(socket, window, "schema", name=name)["schema"]
        given = given | typed(pairs, Tool.of("", {"name": name, "inputSchema": schema or {}}))
    reply = control.ask_window(socket, window, "call", name=name, arguments=given, **flags)
    return Result(reply["raw"], handle=reply["handle"], failure=reply["failure"])


async def _find(toolbox: "Toolbox", name: str) -> Tool | None:
    """Waits only for the server that the name points to, where it points to one."""
    if tool := toolbox.catalog.get(name):
        return tool
    if source := toolbox.sources.get(name.partition(SEPARATOR)[0]):
        await source.settled()
        if tool := next((tool for tool in source.server.tools if tool.name == name), None):
            return tool
    await toolbox.ready(index=False)
    return toolbox.catalog.get(name)
