"""`toolsift eval selection`"""

import asyncio
from contextlib import aclosing
from pathlib import Path
from typing import Annotated

import typer

from toolsift.authoring.evaluate.queries import read_queries, sampled
from toolsift.authoring.evaluate.runs import Outcome, read_outcomes
from toolsift.cli import common, run_report
from toolsift.cli.model_options import LoopOptions


def command(
    loop: LoopOptions,
    queries: Annotated[Path, typer.Option(help="Labelled queries: JSON lines or CSV.")],
    catalog: common.CatalogOption = None,
    config: common.ConfigOption = None,
    split: Annotated[str | None, typer.Option(help="Only the queries of this split.")] = None,
    sample: Annotated[int | None, typer.Option(min=1, help="A seeded sample of them.")] = None,
    output: run_report.OutputOption = None,
    compare: run_report.CompareOption = None,
    fail_under: run_report.FailUnderOption = 0,
    as_json: common.JsonOption = False,
) -> None:
    """Measure whether a model picks the right tool and arguments, or rightly none. No tool runs."""
    from toolsift.authoring.evaluate.selection import evaluate_selection

    settings, model = loop.settings, loop.open_model()
    earlier = read_outcomes(compare) if compare else None
    cases = sampled(read_queries(queries, split), sample)
    where = common.ToolOptions(config=config, catalog=catalog)
    stated, tools = where.load_config(), where.load_catalog()
    journal = run_report.open_journal(output, "selection", loop, stated, tools)

    async def run() -> list[Outcome]:
        async with aclosing(model):
            with common.progress("Asking the model", len(cases)) as advance:
                return await evaluate_selection(
                    tools,
                    cases,
                    model,
                    config=stated,
                    journal=journal,
                    on_outcome=lambda _: advance(),
                    **settings,
                )

    run_report.finish(asyncio.run(run()), earlier, fail_under, as_json)
