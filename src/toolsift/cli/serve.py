"""`toolsift serve`."""

from typing import TYPE_CHECKING, Annotated

import typer

from toolsift.cli.common import CatalogOption, ConfigOption, open_toolbox
from toolsift.errors import InputError

if TYPE_CHECKING:
    from toolsift.toolbox import Toolbox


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
) -> None:
    """Run the gateway: one MCP server in front of all of yours."""
    from toolsift.server import process
    from toolsift.server.address import Address

    def make_toolbox() -> "Toolbox":
        from toolsift.config import refuse_loop

        toolbox = open_toolbox(config, catalog, read_only=read_only)
        refuse_loop(toolbox.config)
        return toolbox

    if http is None:
        process.run_stdio(make_toolbox)
        return
    address = Address.parse(http)
    if not address.is_loopback:
        raise InputError(
            f"{address.host} is not a loopback address, and the gateway has no sign-in. "
            f"Use --http 127.0.0.1:{address.port}."
        )
    process.run_http(make_toolbox, address)
