"""`toolsift read`: more of a result that was shortened. Its options are `read_result`'s."""

import asyncio
import base64
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from toolsift.base.caller import LOCAL
from toolsift.base.errors import ConfigError, InputError
from toolsift.base.files import write_file
from toolsift.base.jsonvalue import JsonObject, encode
from toolsift.catalog import Catalog
from toolsift.cli import common
from toolsift.cli.calls import print_result
from toolsift.protocol.result import Result


def command(
    result: Annotated[str, typer.Argument(help="The `result` of a shortened reply.")],
    cursor: Annotated[str | None, typer.Option(help="The next page.")] = None,
    id: Annotated[str | None, typer.Option(help="One whole item.")] = None,
    path: Annotated[str | None, typer.Option(help="A part, such as a.b[0].")] = None,
    find: Annotated[str | None, typer.Option(help="Plain text to look for.")] = None,
    filter: Annotated[
        str | None, typer.Option(help="Such as 'status=paid and amount>100'.")
    ] = None,
    sort: Annotated[str | None, typer.Option(help="A field; -field descends.")] = None,
    count: Annotated[str | None, typer.Option(help="A field to count by.")] = None,
    fields: Annotated[str | None, typer.Option(help="The fields to show, such as a,b.")] = None,
    line: Annotated[int | None, typer.Option(help="Read text from this line.")] = None,
    column: Annotated[int | None, typer.Option(help="And from this column.")] = None,
    limit: Annotated[int | None, typer.Option(help="At most so many items or lines.")] = None,
    context: Annotated[int | None, typer.Option(help="Lines around each match.")] = None,
    plain: Annotated[bool, typer.Option("--plain", help="Text outside the JSON.")] = False,
    whole: Annotated[bool, typer.Option("--whole", help="Print all of it, as it came.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write all of it to this file.")
    ] = None,
    config: common.ConfigOption = None,
    json: common.JsonOption = False,
) -> None:
    """Read more of a stored result, without calling its tool again."""
    from toolsift.config import Config, load_config
    from toolsift.config.load import find_config
    from toolsift.toolbox import Toolbox

    try:
        file = config or find_config()
    except ConfigError:
        file = None  # The default store needs no config.
    settings = load_config(file) if file else Config()
    query = {"cursor": cursor, "id": id, "path": path, "find": find, "filter": filter}
    query |= {"sort": sort, "count": count, "fields": fields, "plain": "true" if plain else None}
    numbers = {"line": line, "column": column, "limit": limit, "context": context}
    given: JsonObject = {k: v for k, v in {**query, **numbers}.items() if v is not None}
    if given and (whole or output):
        raise InputError(f"--whole and --output take all of a result. Leave out --{min(given)}.")

    async def read() -> Result:
        async with Toolbox(settings, catalog=Catalog()) as toolbox:  # No server is started.
            if whole or output:
                return await toolbox.stored(result)
            return await toolbox.read(result, caller=LOCAL, **given)

    reply = asyncio.run(read())
    if reply.is_error or not (output or (whole and not json and not sys.stdout.isatty())):
        raise typer.Exit(print_result(reply, json))
    data = encode(reply.raw) if json else _as_file(reply)
    if output is None:
        sys.stdout.buffer.write(data)
        return
    write_file(output, data)
    if json:
        common.print_json({"path": str(output), "bytes": len(data)})
    else:
        common.say(f"Wrote {len(data):,} bytes to {output}.")


def _as_file(result: Result) -> bytes:
    """Its text, or its one image or file. What is both, or neither, is written as JSON."""
    from toolsift.results.blobs import blob_in

    blobs = [blob for block in result.content if (blob := blob_in(block))]
    if result.text and not blobs:
        return result.text.encode(errors="backslashreplace")
    if len(blobs) == 1 == len(result.content):
        with suppress(ValueError):
            return base64.b64decode(blobs[0].data)
    return encode(result.raw if result.content else result.data)
