"""`toolsift eval tasks`"""

import asyncio
from contextlib import aclosing
from pathlib import Path
from typing import Annotated

import typer

from toolsift.authoring.evaluate.runs import Outcome, read_outcomes
from toolsift.catalog import Catalog, read_catalog
from toolsift.cli import common, run_report
from toolsift.cli.model_options import LoopOptions


def command(
    loop: LoopOptions,
    tasks: Annotated[Path, typer.Argument(help="The tasks, with their checks.")],
    config: common.ConfigOption = None,
    distractors: Annotated[
        Path | None, typer.Option(help="A catalog of tools to offer beside the live ones.")
    ] = None,
    output: run_report.OutputOption = None,
    compare: run_report.CompareOption = None,
    fail_under: run_report.FailUnderOption = 0,
    as_json: common.JsonOption = False,
) -> None:
    """Run whole tasks on live servers, and check the answer and the final state. Writes do run."""
    from toolsift.authoring.evaluate.tasks import evaluate_tasks, read_tasks

    settings, model = loop.settings, loop.open_model()
    earlier = read_outcomes(compare) if compare else None
    cases, stated = read_tasks(tasks), common.ServerOptions(config=config).load_config()
    others = read_catalog(distractors) if distractors else Catalog()
    journal = run_report.open_journal(output, "tasks", loop, stated, others)

    async def run() -> list[Outcome]:
        async with aclosing(model):
            with common.progress("Running tasks", len(cases)) as advance:
                return await evaluate_tasks(
                    stated,
                    cases,
                    model,
                    distractors=others,
                    journal=journal,
                    on_outcome=lambda _: advance(),
                    **settings,
                )

    run_report.finish(asyncio.run(run()), earlier, fail_under, as_json)
