"""`toolsift lint`"""

import asyncio
import json
import sys
from contextlib import AsyncExitStack, aclosing, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from toolsift.base.errors import InputError
from toolsift.base.files import read_text, write_file
from toolsift.catalog import Catalog
from toolsift.cli import common
from toolsift.cli.model_options import BaseUrlOption, open_model

if TYPE_CHECKING:
    from toolsift.authoring.lint import Report
    from toolsift.authoring.lint.rule import Rule
    from toolsift.authoring.lint.run import Verdicts
    from toolsift.authoring.report.lint_ci import Places
    from toolsift.config import Config
    from toolsift.config.sections.lint import LintSettings

Format = Literal["text", "json", "sarif", "github"]
Names = list[str] | None
_FORMS: dict[str, Format] = {".json": "json", ".sarif": "sarif"}


def command(
    *,
    where: common.ToolOptions,
    shown: Annotated[
        bool,
        typer.Option("--shown", help="Lint tools as the gateway shows them, overlays and all."),
    ] = False,
    overlay: Annotated[
        list[Path] | None, typer.Option(help="Lint tools as this overlay rewords them. Repeatable.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Report all that every rule finds, and the scores.")
    ] = False,
    source: Annotated[
        list[Path] | None, typer.Option(help="A file or folder in which the tools are defined.")
    ] = None,
    select: Annotated[
        Names, typer.Option(help="Only these rules, in full: codes, prefixes or names.")
    ] = None,
    ignore: Annotated[Names, typer.Option(help="Not these rules.")] = None,
    tool: Annotated[
        Names, typer.Option(help="Report only on tools that match this pattern.")
    ] = None,
    queries: Annotated[
        Path | None, typer.Option(help="Labelled requests, to see which go astray.")
    ] = None,
    judge: Annotated[Names, typer.Option(help="A model to add to the jury. Repeatable.")] = None,
    base_url: BaseUrlOption = None,
    baseline: Annotated[
        Path | None, typer.Option(help="Leave out these known findings, and exit 1 on a new one.")
    ] = None,
    write_baseline: Annotated[
        Path | None, typer.Option(help="Accept every present finding into this file.")
    ] = None,
    fail_under: Annotated[
        float | None, typer.Option(help="Exit 1 if the mean score, from 1 to 5, is lower.")
    ] = None,
    fail_on: Annotated[
        Literal["error", "warning", "note"] | None,
        typer.Option(case_sensitive=False, help="Exit 1 on a finding this grave, or graver."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Print every finding.")] = False,
    form: Annotated[
        Format | None,
        typer.Option("--format", case_sensitive=False, help="By default text, or what -o ends in."),
    ] = None,
    as_json: common.JsonOption = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write to a file.")] = None,
    list_rules: Annotated[bool, typer.Option("--rules", help="List the rules.")] = False,
    explain: Annotated[str | None, typer.Option(help="Print a rule's page.")] = None,
) -> None:
    """Show why a tool is not picked: scores, confusable neighbours and design faults."""
    from toolsift.authoring.lint import choose_rules
    from toolsift.authoring.lint.findings import baseline_text, read_baseline
    from toolsift.authoring.lint.selection import selected

    rules = choose_rules([explain] if explain else select or (), ignore or ())
    if explain or list_rules:
        _describe(rules, pages=bool(explain), as_json=as_json)
        return
    if fail_under is not None and not 0 <= fail_under <= 5:
        raise InputError("--fail-under is a mean score from 1 to 5, such as 3.")
    if as_json and form not in (None, "text", "json"):
        raise InputError(f"Give either --json or --format {form}.")
    if baseline:
        read_baseline(baseline)  # A bad file is refused before any server starts.
    if write_baseline and write_baseline.is_file() and write_baseline.stat().st_size:
        read_baseline(write_baseline)  # Never overwrite a newer format, or some other file.

    settings = where.load_config()
    chosen, roots = project_choices(settings, strict, select, source)

    tools = where.load_catalog(shown=shown)
    accepted = read_baseline(baseline, tools) if baseline else frozenset()
    tools = _reworded(tools, overlay) if overlay else tools
    tools = without_secrets(tools, settings)
    wanted = common.matching_tools(tools, tool or [])
    verdicts = asyncio.run(_judge(wanted, judge, base_url)) if judge else {}
    report = _only(linted(tools, settings, rules, queries, verdicts), wanted if tool else None)
    matched = any(finding.fingerprint in accepted for finding in report.findings)
    if write_baseline:
        write_file(write_baseline, baseline_text(report))
        accepted = frozenset(finding.fingerprint for finding in report.findings)
    report = located(selected(report, tools, chosen, accepted), tools, settings, roots)
    if accepted and report.findings and not (matched or tool or select):
        common.warn(f"Nothing in {baseline} matches. Do its tools have the same server names?")

    form = (
        "json" if as_json else form or _FORMS.get(output.suffix.lower() if output else "", "text")
    )
    places = _places(where.catalog, where.config, tools) if form in ("sarif", "github") else None
    _write(report, rules, form, places, output, everything or bool(tool), strict)
    if failure := _failure(report, fail_under, fail_on or ("note" if baseline else None)):
        common.warn(failure)
        raise typer.Exit(1)
    unlisted = not where.catalog and common.unlisted_servers(tools)
    unheard = judge and any(len(verdicts.get(t.name, ())) < len(set(judge)) for t in wanted)
    unscored = fail_under and len(report.judged) < max(1, len(report.tools))
    if unscored:
        common.warn(f"--fail-under could weigh only {len(report.judged)} of {len(wanted)} tools.")
    raise typer.Exit(3 if unlisted or unheard or unscored else 0)


def project_choices(
    settings: "Config", strict: bool, select: Names, source: list[Path] | None = None
) -> "tuple[LintSettings, list[Path]]":
    """The project's lint settings under the flags, and where its tools are defined."""
    from toolsift.config.load import project_lint

    project = settings if settings.path else project_lint()
    folder = project.path.parent if project.path else Path()
    roots = [*(source or ()), *(folder / path for path in project.lint.sources)]
    if absent := next((root for root in roots if not root.exists()), None):
        raise InputError(f"There is no {absent}. Name a file or folder that defines the tools.")
    chosen = project.lint
    if strict or select:
        # A rule that is asked for by name outranks the project's word on it.
        ignored = () if select else chosen.ignore
        chosen = chosen.model_copy(update={"strict": ("all",), "ignore": ignored})
    return chosen, roots


def _describe(rules: "list[Rule]", *, pages: bool, as_json: bool) -> None:
    from toolsift.authoring.report.rule_pages import rule_page

    headings = ("code", "rule", "severity", "finds")
    rows = sorted((rule.code, rule.name, rule.severity, rule.summary) for rule in rules)
    if as_json:
        common.print_json([dict(zip(headings, row, strict=True)) for row in rows])
    elif pages:
        common.say("\n".join(map(rule_page, rules)))
    else:
        common.print_table(headings, rows)


async def _judge(tools: Catalog, names: list[str], base_url: str | None) -> "Verdicts":
    from toolsift.authoring.lint.judges import ask_judges

    async with AsyncExitStack() as stack:
        judges = [
            await stack.enter_async_context(aclosing(open_model(name, base_url)))
            for name in dict.fromkeys(names)
        ]
        with common.progress("Asking the jury", len(tools) * len(judges)) as step:
            return await ask_judges(tools.tools, judges, step)


def without_secrets(tools: Catalog, config: "Config") -> Catalog:
    """A server may echo its own key. Masked first, as a key cut in two would escape the mask."""
    from toolsift.base.masking import Masker

    masker = Masker(config.secrets)
    return Catalog(
        replace(
            server,
            description=masker.known(server.description),
            instructions=masker.known(server.instructions),
            tools=tuple(replace(t, definition=masker.known_in(t.definition)) for t in server.tools),
        )
        for server in tools.servers.values()
    )


def linted(
    tools: Catalog,
    config: "Config",
    rules: "list[Rule]",
    queries: Path | None,
    verdicts: "Verdicts | None" = None,
) -> "Report":
    from toolsift.authoring.classifier import Classifier
    from toolsift.authoring.evaluate.queries import read_queries, with_catalog_names
    from toolsift.authoring.lint import lint
    from toolsift.authoring.lint.rules.neighbours import confusable_tools
    from toolsift.search.offline import build_index
    from toolsift.store import open_store

    labelled = with_catalog_names(read_queries(queries), tools) if queries else []
    with (
        closing(open_store(config.store)) as store,
        common.progress(f"Reading {len(tools):,} tools"),
    ):
        compare = confusable_tools in rules and len(tools) > 1
        return lint(
            tools,
            rules=rules,
            index=(lambda some: build_index(some, config.search, store)) if compare else None,
            queries=labelled,
            verdicts=verdicts,
            classifier=Classifier(config.search, store),
        )


def _reworded(tools: Catalog, paths: list[Path]) -> Catalog:
    from toolsift.authoring.rewrite.entries import reworded_by, with_reworded
    from toolsift.catalog.overlay import keyed_for, read_overlays

    entries = keyed_for(read_overlays(paths), tools)
    reworded = reworded_by(entries, tools)
    if unserved := len(entries) - len(reworded):
        common.warn(
            f"{unserved} of the overlay's {len(entries)} entries do not apply to these tools. "
            "`toolsift rewrite --check` says why."
        )
    return with_reworded(tools, reworded)


def located(report: "Report", tools: Catalog, config: "Config", roots: list[Path]) -> "Report":
    from toolsift.authoring.lint.sources import defined_at, files_of
    from toolsift.authoring.report.lint_ci import shown_path

    places = defined_at(tools, roots)
    for name, server in config.servers.items():
        places |= defined_at((tool for tool in tools if tool.server == name), files_of(server))
    findings = (
        replace(each, file=shown_path(place[0]), line=place[1])
        if each.tools and (place := places.get(each.tools[0]))
        else each
        for each in report.findings
    )
    return replace(report, findings=tuple(findings))


def _only(report: "Report", wanted: Catalog | None) -> "Report":
    if wanted is None:
        return report
    names = {tool.name for tool in wanted}
    return replace(
        report,
        tools=tuple(each for each in report.tools if each.name in names),
        findings=tuple(each for each in report.findings if names.intersection(each.tools)),
        pairs=tuple(each for each in report.pairs if names.intersection(each.tools)),
    )


def _places(catalog: Path | None, config: Path | None, tools: Catalog) -> "Places":
    from toolsift.authoring.report.lint_ci import Places, places_in_config, places_in_snapshot

    if catalog and catalog.is_file():
        return places_in_snapshot(catalog, read_text(catalog), tools)
    if config and config.is_file():
        return places_in_config(config, read_text(config), tools)
    return Places()


def _write(
    report: "Report",
    rules: "list[Rule]",
    form: Format,
    places: "Places | None",
    output: Path | None,
    everything: bool,
    strict: bool,
) -> None:
    from toolsift.authoring.report.lint import json_lines, lint_json, lint_lines
    from toolsift.authoring.report.lint_ci import lint_github, lint_sarif

    lines = lint_lines(report, everything=everything, scores=everything or strict)
    if places and form == "github":
        text = lint_github(report, places)
    elif places:
        text = json.dumps(lint_sarif(report, rules, places), indent=2) + "\n"
    elif form == "json":
        text = json_lines(lint_json(report))
    elif output or not sys.stdout.isatty():
        text = "".join(f"{line}\n" for line, _ in lines)
    else:
        console = common.console()
        for line, style in lines:
            console.print(line, style=style, soft_wrap=True)
        return
    if output:
        write_file(output, text.encode(errors="backslashreplace"))
    else:
        sys.stdout.write(text)


def _failure(report: "Report", fail_under: float | None, fail_on: str | None) -> str | None:
    from toolsift.authoring.lint.findings import SEVERITIES

    if fail_under is not None and report.score is not None and report.score < fail_under:
        return f"The mean score, {report.score:.2f}, is under {fail_under:g}."
    graver = SEVERITIES[: SEVERITIES.index(fail_on) + 1] if fail_on else ()
    if count := sum(finding.severity in graver for finding in report.findings):
        return f"{count:,} finding(s) of severity {fail_on} or graver."
    return None
