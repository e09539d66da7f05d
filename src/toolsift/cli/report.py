"""`toolsift report`"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolsift.base.files import write_file
from toolsift.catalog import Catalog
from toolsift.catalog.overlay import keyed_for, read_overlays
from toolsift.cli import common
from toolsift.cli.lint import linted, without_secrets

if TYPE_CHECKING:
    from toolsift.authoring.lint.rule import Rule
    from toolsift.authoring.report.page import Page
    from toolsift.catalog.overlay import Rewording
    from toolsift.config import Config

Paths = list[Path] | None


def command(
    *,
    where: common.ToolOptions,
    overlay: Annotated[
        Paths, typer.Option(help="Show before and after. The default is the config's overlays.")
    ] = None,
    evals: Annotated[
        Paths, typer.Option("--eval", help="A file that an eval command saved. Repeatable.")
    ] = None,
    check: Annotated[Paths, typer.Option(help="A report that check saved. Repeatable.")] = None,
    queries: Annotated[
        Path | None, typer.Option(help="Labelled requests, to see which go astray.")
    ] = None,
    ignore: Annotated[list[str] | None, typer.Option(help="Leave out these lint rules.")] = None,
    title: Annotated[str | None, typer.Option(help="The page's heading.")] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to write it.")] = Path(
        "toolsift-report.html"
    ),
    as_json: common.JsonOption = False,
) -> None:
    """Write one HTML page: token costs, scores, confusable tools, rewrites, evals and checks."""
    from toolsift.authoring.check.outcome import read_report
    from toolsift.authoring.lint import choose_rules
    from toolsift.authoring.report.page import Page, render
    from toolsift.authoring.report.page.evals import read_evals
    from toolsift.base.masking import Masker
    from toolsift.config import Config

    rules = choose_rules((), ignore or ())
    with_tools = any((where.given, overlay, queries)) or not (evals or check)
    settings = where.load_config() if with_tools else Config()
    overlays = overlay or settings.overlays
    inputs = [where.catalog, where.config, queries, *overlays, *(evals or ()), *(check or ())]
    common.refuse_overwrite([output], inputs)
    page = Page(
        "Tool report",
        evals=read_evals(evals) if evals else None,
        checks=[read_report(path) for path in check or ()],
    )
    unlisted: list[str] = []
    if with_tools:
        words = read_overlays(overlays) if overlays else None
        tools = where.load_catalog()
        words = words and keyed_for(words, tools, settings.servers)
        unlisted = [] if where.catalog else common.unlisted_servers(tools)
        page = _with_tools(page, tools, unlisted, settings, rules, queries, words)
    write_file(output, render(replace(page, title=title or page.title), Masker(settings.secrets)))
    if as_json:
        common.print_json({"path": str(output), "unlisted": unlisted})
    else:
        common.warn(f"Wrote {output}.")
    raise typer.Exit(3 if unlisted else 0)


def _with_tools(
    page: "Page",
    tools: Catalog,
    unlisted: Sequence[str],
    config: "Config",
    rules: "list[Rule]",
    queries: Path | None,
    overlay: "dict[str, Rewording] | None",
) -> "Page":
    from toolsift.authoring.lint.rules.neighbours import confusable_tools
    from toolsift.authoring.report.page.inventory import inventory_of
    from toolsift.authoring.report.page.neighbours import neighbours_of
    from toolsift.authoring.report.page.rewrites import rewrites_of
    from toolsift.authoring.rewrite.entries import reworded_by, with_reworded

    tools = without_secrets(tools, config)
    inventory = inventory_of(tools, linted(tools, config, rules, queries), unlisted)
    page, after = replace(page, inventory=inventory), None
    if overlay is not None:
        served = with_reworded(tools, reworded_by(overlay, tools))
        after = linted(served, config, rules, queries)
        page = replace(page, rewrites=rewrites_of(inventory, overlay, served, after))
    if confusable_tools in rules:
        page = replace(page, neighbours=neighbours_of(inventory, after))
    return page
