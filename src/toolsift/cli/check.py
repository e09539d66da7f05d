"""`toolsift check`."""

import asyncio
import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolsift.base.caller import LOCAL
from toolsift.base.errors import InputError, SourceError
from toolsift.base.files import write_file
from toolsift.base.jsonvalue import JsonObject
from toolsift.cli import common
from toolsift.cli.common import JsonOption

if TYPE_CHECKING:
    from toolsift.authoring.check.live import Route
    from toolsift.authoring.check.outcome import Outcome
    from toolsift.authoring.check.workflow import Workflow
    from toolsift.config import Config
    from toolsift.toolbox import Toolbox


def command(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[WORKFLOW]", help="The workflow file. With --init, where to put it."
        ),
    ] = None,
    *,
    where: common.ServerOptions,
    server: Annotated[
        str | None, typer.Option(help="The server to check, in place of the workflow's.")
    ] = None,
    init: Annotated[
        bool, typer.Option("--init", help="Draft a workflow file from the live server.")
    ] = False,
    gateway: Annotated[
        bool, typer.Option("--gateway", help="Go through the gateway's five tools.")
    ] = False,
    rerun: Annotated[
        Path | None,
        typer.Option(metavar="REPORT", help="Run gates 4 and 5 again on a saved JSON report."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save the JSON report here.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(help="Save JUnit XML here.")] = None,
    html: Annotated[Path | None, typer.Option(help="Save an HTML page here.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Test that an integration works, in five gates that write nothing."""
    from toolsift.authoring.check.outcome import read_report, rejudge
    from toolsift.authoring.check.workflow import Workflow, read_workflow

    if rerun and (init or gateway or where.command or where.url):
        raise InputError("--rerun reaches no server. Drop --init, --gateway, --command and --url.")
    if server and (where.command or where.url) and server in where.named_config().servers:
        server = None  # The stand-in name of the only server.
    if init:
        settings = where.load_config()
        return _init(settings, Workflow(server=server), file or output, as_json)
    common.refuse_overwrite([output, junit, html], inputs=[file])
    common.refuse_overwrite([junit, html], inputs=[rerun])  # A rerun may replace its own report.
    workflow = read_workflow(file) if file else Workflow()
    if server or where.command or where.url:
        workflow = workflow.model_copy(update={"server": server})
    if rerun:
        outcome = rejudge(read_report(rerun), workflow if file else None)
    else:
        settings = where.load_config()
        outcome = _live(settings, workflow, gateway=gateway, explore=not file, recorded=True)
    _report(outcome, output, junit, html, as_json)
    if not (file or rerun or as_json):
        common.say("For the rest, draft a workflow file: toolsift check --init workflow.yaml")
    raise typer.Exit(outcome.exit_code)


def _live(
    config: "Config", workflow: "Workflow", *, gateway: bool, explore: bool, recorded: bool
) -> "Outcome":
    from toolsift.authoring.check import live
    from toolsift.toolbox import Toolbox

    # In direct mode the gateway has no five tools.
    config = live.narrowed(config, workflow).model_copy(update={"mode": "search"})

    async def run() -> "Outcome":
        async with Toolbox(config) as toolbox:
            route = _through_gateway(toolbox) if gateway else None
            outcome = await live.run_check(toolbox, workflow, route=route, explore=explore)
            if recorded:
                await live.record(toolbox, outcome)
            return outcome

    with common.progress("Checking"):
        return asyncio.run(run())


def _through_gateway(toolbox: "Toolbox") -> "Route":
    from toolsift.authoring.check.live import ThroughGateway
    from toolsift.server.tools import Tools

    return ThroughGateway(toolbox, partial(Tools(toolbox).call, caller=LOCAL))


def _init(config: "Config", workflow: "Workflow", path: Path | None, as_json: bool) -> None:
    from toolsift.authoring.check.draft import draft

    if path and path.exists():
        raise InputError(f"{path} exists, and was left as it is. Choose another path.")
    outcome = _live(config, workflow, gateway=False, explore=True, recorded=False)
    if outcome.seen.unreachable:
        raise SourceError(outcome.gates[0].evidence[0])
    text = draft(outcome)
    if path:
        write_file(path, text)
    if as_json:
        common.print_json({"workflow": text, "path": path and str(path)})
    else:
        common.say(f"Wrote {path}. Edit it, then run `toolsift check` on it." if path else text)


def _report(
    outcome: "Outcome", output: Path | None, junit: Path | None, html: Path | None, as_json: bool
) -> None:
    from toolsift.authoring.check.outcome import as_json as report_of
    from toolsift.authoring.report import check as check_report

    report = report_of(outcome) if as_json or output else {}
    try:
        _save(outcome, report, output, junit, html)  # First, as a closed pipe ends the printing.
    finally:
        if as_json:
            common.print_json(report)
        else:
            console = common.console()
            for text, style in check_report.styled_lines(outcome):
                console.print(text, style=style or None, soft_wrap=True)


def _save(
    outcome: "Outcome",
    report: JsonObject,
    output: Path | None,
    junit: Path | None,
    html: Path | None,
) -> None:
    from toolsift.authoring.report import check as check_report

    if output:
        write_file(output, json.dumps(report, indent=2) + "\n")
    if junit:
        write_file(junit, check_report.as_junit(outcome))
    if html:
        from toolsift.authoring.report.page import Page, render

        page = Page(f"Check of {outcome.seen.server.name}", checks=[outcome])
        write_file(html, render(page, outcome.masker))
