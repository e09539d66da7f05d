"""`toolsift run`: runs a script, in the same sandbox and under the same policy as a model's."""

import asyncio
import sys
from pathlib import Path
from typing import Annotated

import typer

from toolsift.base.caller import Caller, agree
from toolsift.base.files import read_text
from toolsift.cli import common
from toolsift.cli.calls import parse, print_result
from toolsift.protocol.result import Result


def command(
    file: Annotated[Path, typer.Argument(help="The script, or - to read it from stdin.")],
    params: Annotated[
        list[str] | None,
        typer.Argument(help="Its `params`: key=value pairs, which are text, or a JSON object."),
    ] = None,
    whole: Annotated[bool, typer.Option("--whole", help="Do not shorten a large result.")] = False,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Refuse each call that is not a read.")
    ] = False,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Agree where policy asks for a confirmation.")
    ] = False,
    *,
    where: common.ToolOptions,
    json: common.JsonOption = False,
) -> None:
    """Run a script that calls tools."""
    script = sys.stdin.read() if str(file) == "-" else read_text(file)
    given, pairs = parse(params or [])
    toolbox = where.toolbox()
    caller = Caller(confirm=agree) if yes else common.terminal_caller()

    async def run() -> Result:
        async with toolbox:
            return await toolbox.run(
                script, params=given | pairs, read_only=read_only, whole=whole, caller=caller
            )

    result = asyncio.run(run())
    code = print_result(result, json)
    if result.handle and not json:
        common.warn(f"This is shortened. `toolsift read {result.handle} --whole` has it all.")
    raise typer.Exit(code)
