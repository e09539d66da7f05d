"""`toolsift report`"""

import asyncio
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolsift.base.errors import InputError
from toolsift.base.files import write_file
from toolsift.catalog import Catalog
from toolsift.catalog.overlay import keyed_for, read_overlays
from toolsift.cli import common
from toolsift.cli.lint import Names, linted, located, project_choices, without_secrets

if TYPE_CHECKING:
    from toolsift.authoring.lint import Report
    from toolsift.authoring.lint.rule import Rule
    from toolsift.authoring.report.page import Page
    from toolsift.authoring.report.page.evals import Ablation, Evals
    from toolsift.catalog.overlay import Rewording
    from toolsift.config import Config
    from toolsift.config.sections.lint import LintSettings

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
        Path | None,
        typer.Option(help="Labelled requests, to see which go astray and to measure the overlay."),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Show all that every lint rule finds.")
    ] = False,
    select: Annotated[
        Names, typer.Option(help="Only these lint rules, in full: codes, prefixes or names.")
    ] = None,
    ignore: Annotated[Names, typer.Option(help="Leave out these lint rules.")] = None,
    title: Annotated[str | None, typer.Option(help="The page's heading.")] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to write it.")] = Path(
        "toolsift-report.html"
    ),
    as_json: common.JsonOption = False,
) -> None:
    """Write one HTML page: findings, neighbours, rewrites, evals, checks, tokens and scores."""
    from toolsift.authoring.check.outcome import read_report
    from toolsift.authoring.lint import choose_rules
    from toolsift.authoring.report.page import Page, render
    from toolsift.authoring.report.page.evals import read_evals
    from toolsift.base.masking import Masker
    from toolsift.config import Config

    rules = choose_rules(select or (), ignore or ())
    with_tools = any((where.given, overlay, queries)) or not (evals or check)
    settings = where.load_config() if with_tools else Config()
    overlays = overlay or settings.overlays
    inputs = [where.catalog, where.config, queries, *overlays, *(evals or ()), *(check or ())]
    common.refuse_overwrite([output], inputs)
    page = Page(
        "Tool report",
        evals=read_evals(evals) if evals else None,
        checks=[read_report(path) for path in check or ()],
        strict=strict,
    )
    unlisted: list[str] = []
    if with_tools:
        linter = _Linter(settings, rules, *project_choices(settings, strict, select), queries)
        words = read_overlays(overlays) if overlays else None
        tools = where.load_catalog()
        words = words and keyed_for(words, tools, settings.servers)
        unlisted = [] if where.catalog else common.unlisted_servers(tools)
        page = _with_tools(page, tools, unlisted, linter, words)
    write_file(output, render(replace(page, title=title or page.title), Masker(settings.secrets)))
    if as_json:
        common.print_json({"path": str(output), "unlisted": unlisted})
    else:
        common.warn(f"Wrote {output}.")
    raise typer.Exit(3 if unlisted else 0)


@dataclass(frozen=True)
class _Linter:
    """Lints as `toolsift lint` does with the same flags."""

    config: "Config"
    rules: "list[Rule]"
    chosen: "LintSettings"
    roots: list[Path]
    queries: Path | None

    def run(self, tools: Catalog) -> "tuple[Report, Report]":
        """All that it finds, and what it shows."""
        from toolsift.authoring.lint.selection import selected

        found = linted(tools, self.config, self.rules, self.queries)
        return found, located(selected(found, tools, self.chosen), tools, self.config, self.roots)


def _with_tools(
    page: "Page",
    listed: Catalog,
    unlisted: Sequence[str],
    linter: _Linter,
    overlay: "dict[str, Rewording] | None",
) -> "Page":
    from toolsift.authoring.lint.rules.neighbours import confusable_tools
    from toolsift.authoring.report.page.inventory import inventory_of
    from toolsift.authoring.report.page.neighbours import neighbours_of
    from toolsift.authoring.report.page.rewrites import rewrites_of
    from toolsift.authoring.rewrite.entries import reworded_by, with_reworded
    from toolsift.search.offline import build_index
    from toolsift.store import open_store

    config = linter.config
    tools = without_secrets(listed, config)
    _, shown = linter.run(tools)
    inventory = inventory_of(tools, shown, unlisted, _other_names(tools, config, page.evals))
    page = replace(page, inventory=inventory)
    if overlay is not None:
        evals, runs = _measured(page.evals, listed, overlay, config, linter.queries)
        served = with_reworded(tools, reworded_by(overlay, tools))
        found, shown = linter.run(served)
        rewrites = rewrites_of(inventory, inventory_of(served, shown), overlay, found, runs)
        page = replace(page, rewrites=rewrites, evals=evals)
    if confusable_tools in linter.rules and len(tools) > 1:
        with closing(open_store(config.store)) as store:
            index = build_index(tools, config.search, store)
            page = replace(page, neighbours=neighbours_of(inventory, index, page.rewrites))
    return page


def _other_names(tools: Catalog, config: "Config", evals: "Evals | None") -> dict[str, str]:
    """A run names a tool as the config renames it, or under its server's name of that day."""
    from toolsift.base.masking import Masker
    from toolsift.catalog.references import resolve
    from toolsift.toolbox.arrange import Arranger

    overrides = config.model_copy(update={"overlays": (), "composites": {}})
    shown = Arranger(overrides, Masker()).arrange(tools.servers.values())
    renamed = {t.name: t.origin for t in shown if t.name != t.origin and tools.get(t.origin)}
    saved = resolve(evals.tool_names if evals else (), tools, other_servers=config.servers)
    return {name: tool.name for name, tool in saved.items()} | renamed


def _measured(
    evals: "Evals | None",
    tools: Catalog,
    overlay: "dict[str, Rewording]",
    config: "Config",
    queries: Path | None,
) -> "tuple[Evals | None, list[Ablation]]":
    """The ablations of this overlay. If none was given, one is run on `queries`."""
    from toolsift.authoring.evaluate.queries import read_queries
    from toolsift.authoring.report.page.evals import Ablation, Evals
    from toolsift.authoring.rewrite.ablation import ablate
    from toolsift.authoring.rewrite.entries import reworded_by
    from toolsift.authoring.rewrite.evaluator import Evaluator
    from toolsift.store import open_store

    reworded, given = reworded_by(overlay, tools), evals or Evals()
    runs = [run for _, run in given.ablations if run.measured(tools, reworded)]
    if runs or not (queries and reworded):
        return evals, runs

    async def measure() -> Ablation:
        with closing(open_store(config.store)) as store, common.progress("Measuring the overlay"):
            evaluator = await Evaluator.open(tools, config, store)
            return Ablation(**await ablate(evaluator, overlay, read_queries(queries), mixes=[]))

    try:
        run = asyncio.run(measure())
    except InputError as error:
        common.warn(f"The overlay is not measured. {error}")
        return evals, []
    return replace(given, ablations=[(queries.name, run), *given.ablations]), [run]
