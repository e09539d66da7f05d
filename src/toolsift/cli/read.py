"""`toolsift read`: more of a result that was shortened. Its options are `read_result`'s."""

import asyncio
from typing import Annotated

import typer

from toolsift.base.caller import LOCAL
from toolsift.base.errors import ConfigError
from toolsift.base.jsonvalue import JsonObject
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
    query |= {"sort": sort, "count": count, "fields": fields}
    given: JsonObject = {
        k: v for k, v in {**query, "line": line, "column": column}.items() if v is not None
    }

    async def read() -> Result:
        async with Toolbox(settings, catalog=Catalog()) as toolbox:  # No server is started.
            return await toolbox.read(result, caller=LOCAL, **given)

    raise typer.Exit(print_result(asyncio.run(read()), json))
