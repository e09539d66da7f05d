"""`toolsift diff`."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolsift.base.errors import InputError, SourceError
from toolsift.catalog import Catalog, read_catalog
from toolsift.catalog.hidden import reveal_hidden
from toolsift.cli import common
from toolsift.cli.common import JsonOption
from toolsift.text.clip import truncate

if TYPE_CHECKING:
    from toolsift.toolbox import Toolbox

_LONGEST = 2000


def command(
    old: Annotated[Path, typer.Argument(help="A snapshot.")],
    new: Annotated[
        Path | None, typer.Argument(help="A later snapshot. Without one, the live servers.")
    ] = None,
    *,
    where: common.ServerOptions,
    as_json: JsonOption = False,
) -> None:
    """Sort the changes to a catalog into breaking, risk-changing and harmless."""
    from toolsift.authoring.check.diff import KINDS, compare
    from toolsift.base.masking import Masker

    if new and where.given:
        raise InputError("Compare with a second snapshot or with live servers, not with both.")
    before, masker = read_catalog(old), Masker()
    if new:
        after = read_catalog(new)
    else:
        toolbox = common.ToolOptions(**vars(where)).toolbox()
        after, masker = asyncio.run(_live(toolbox)), toolbox.masker
    changes = compare(before, after)
    sorted_out = {
        kind: [
            {"name": each.name, "change": truncate(masker.text(each.change), _LONGEST)}
            for each in changes
            if each.kind == kind
        ]
        for kind in KINDS
    }
    if as_json:
        common.print_json({"version": 1, **sorted_out})
    elif not changes:
        common.say("No changes.")
    for kind, entries in sorted_out.items():
        if entries and not as_json:
            common.say(f"{kind.replace('_', '-').capitalize()} ({len(entries)})")
            for entry in entries:
                common.say(
                    "  " + " ".join(reveal_hidden("{name}: {change}".format(**entry)).split())
                )
    raise typer.Exit(1 if sorted_out["breaking"] or sorted_out["risk_changing"] else 0)


async def _live(toolbox: "Toolbox") -> Catalog:
    async with toolbox:
        await common.refresh(toolbox)
        # Its cached list would hide every change, and no list would show every tool as gone.
        if down := [name for name, one in toolbox.sources.items() if one.status.state != "ready"]:
            raise SourceError(f"{', '.join(down)} could not be listed, so nothing was compared.")
        servers = (source.server for source in toolbox.sources.values())
        return Catalog(servers, common.declared_composites(toolbox))
