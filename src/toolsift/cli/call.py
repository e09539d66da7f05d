"""`toolsift call`: runs one tool, through the same policy and validation as a model's call."""

import asyncio
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from toolsift.caller import Caller, Confirmation
from toolsift.catalog import Tool
from toolsift.catalog.names import SEPARATOR
from toolsift.catalog.schema import with_branches
from toolsift.cli import common
from toolsift.cli.live import print_result
from toolsift.errors import InputError
from toolsift.files import encoding_of, parse_json
from toolsift.jsonvalue import JsonObject, decode
from toolsift.result import Result

if TYPE_CHECKING:
    from toolsift.toolbox import Toolbox

MAX_STDIN_BYTES = 64 * 2**20


def command(
    name: Annotated[str, typer.Argument(help="The tool's full name.")],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(help="key=value pairs, a JSON object, or - to read one from stdin."),
    ] = None,
    whole: Annotated[bool, typer.Option("--whole", help="Do not shorten a large result.")] = False,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Refuse a tool that is not a read.")
    ] = False,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Agree where policy asks for a confirmation.")
    ] = False,
    config: common.ConfigOption = None,
    catalog: common.CatalogOption = None,
    command: common.CommandOption = None,
    url: common.UrlOption = None,
    json: common.JsonOption = False,
) -> None:
    """Call a tool."""
    given, pairs = _parse(arguments or [])
    toolbox = common.open_toolbox(config, catalog, command=command, url=url)
    caller = Caller(confirm=_agree) if yes else common.terminal_caller()

    async def run() -> Result:
        async with toolbox:
            with common.progress(f"Looking for {name}"):
                tool = await _find(toolbox, name)
            typed = given | {key: _typed(text, key, tool) for key, text in pairs.items()}
            return await toolbox.call(name, typed, read_only=read_only, whole=whole, caller=caller)

    result = asyncio.run(run())
    code = print_result(result, json)
    if result.handle and not json:
        common.warn(
            f"This is shortened. See more with `toolsift read {result.handle}`, or --whole."
        )
    if result.failure == "unconfirmed" and caller.confirm is None:
        common.warn("There is no terminal to ask at. Add --yes to agree.")
    raise typer.Exit(code)


async def _agree(confirmation: Confirmation) -> bool:
    return True


def _parse(words: list[str]) -> tuple[JsonObject, dict[str, str]]:
    """The arguments given as JSON, and those whose type the tool's schema must settle."""
    given: JsonObject = {}
    pairs: dict[str, str] = {}
    for word in words:
        key, equals, text = word.partition("=")
        if word == "-" or word.lstrip().startswith(("{", "[")):
            value = parse_json(_stdin() if word == "-" else word, "The arguments")
            if not isinstance(value, dict):
                raise InputError('The arguments must be one JSON object, such as {"id": 7}.')
            given |= value
        elif not equals or not key:
            raise InputError(
                f"{word[:80]!r} is not an argument. Write key=value, or a JSON object."
            )
        elif key in pairs:
            raise InputError(f'{key} is given twice. For a list, write {key}=\'["a", "b"]\'.')
        else:
            pairs[key] = text
    return given, pairs


def _stdin() -> str:
    data = sys.stdin.buffer.read(MAX_STDIN_BYTES + 1)
    if len(data) > MAX_STDIN_BYTES:
        raise InputError(f"The arguments are over the limit of {MAX_STDIN_BYTES:,} bytes.")
    try:
        return data.decode(encoding_of(data))
    except UnicodeDecodeError:
        raise InputError("Standard input is not text. Send JSON as UTF-8.") from None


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


def _typed(text: str, key: str, tool: Tool | None) -> Any:
    """`id=007` stays text where the tool takes text; elsewhere it is read as JSON if it can be."""
    schemas = with_branches(tool.parameters.get(key, {}), tool.input_schema) if tool else []
    stated = [schema.get("type") for schema in schemas]
    kinds = [kind for one in stated for kind in (one if isinstance(one, list) else [one])]
    if "string" in kinds:
        return text
    try:
        value = decode(text)
    except ValueError:
        value = text
    return [value] if "array" in kinds and not isinstance(value, list | None) else value
