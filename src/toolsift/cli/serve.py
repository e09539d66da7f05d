"""`toolsift serve`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from toolsift.base.errors import InputError
from toolsift.catalog import read_catalog
from toolsift.cli.common import CatalogOption, ConfigOption, ToolOptions

if TYPE_CHECKING:
    from toolsift.config import Config


def command(
    config: ConfigOption = None,
    catalog: CatalogOption = None,
    http: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Serve Streamable HTTP at /mcp, in place of stdio."),
    ] = None,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Refuse every tool that is not a read.")
    ] = False,
    log_format: Annotated[
        Literal["text", "json"],
        typer.Option(help="With --http. The JSON log also has a line for each request."),
    ] = "text",
    shared: Annotated[
        bool,
        typer.Option("--shared", help="Use the one background gateway of all your windows."),
    ] = False,
) -> None:
    """Run the gateway: one MCP server in front of all of yours."""
    from toolsift.server import process

    if http is None:
        if log_format != "text":
            raise InputError("--log-format is for a gateway on HTTP. Add --http, or leave it out.")
        files = [str(path) if path else None for path in (config, catalog)]
        if shared:
            from toolsift.server.shared.relay import Options, relay

            relay(Options(files[0], files[1], read_only))
        process.run_stdio(files[0], files[1], read_only=read_only)
        return
    if shared:
        raise InputError("--shared is for a host on stdio. Leave out either it or --http.")

    def read_config() -> "Config":
        from toolsift.config import refuse_loop

        settings = ToolOptions(config=config, catalog=catalog).load_config()
        refuse_loop(settings)
        return settings

    saved = read_catalog(catalog) if catalog else None
    from toolsift.config.load import find_config
    from toolsift.server.address import Address
    from toolsift.server.http.service import Setup, serve

    address = Address.parse(http)
    if not (config or catalog):
        config = find_config()
    watched = config.expanduser() if config else None
    process.run(serve(Setup(address, read_config, watched, saved, read_only, log_format)))
