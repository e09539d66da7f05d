"""`toolsift eval selection`"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from toolsift.authoring.evaluate.queries import read_queries, sampled
from toolsift.cli import common
from toolsift.cli.model_options import LoopOptions
from toolsift.cli.run_report import RunOptions, run_cases


def command(
    loop: LoopOptions,
    queries: Annotated[Path, typer.Option(help="Labelled queries: JSON lines or CSV.")],
    catalog: common.CatalogOption = None,
    config: common.ConfigOption = None,
    split: Annotated[str | None, typer.Option(help="Only the queries of this split.")] = None,
    sample: Annotated[int | None, typer.Option(min=1, help="A seeded sample of them.")] = None,
    *,
    how: RunOptions,
) -> None:
    """Measure whether a model picks the right tool and arguments, or rightly none. No tool runs."""
    from toolsift.authoring.evaluate.selection import evaluate_selection, identities

    cases = sampled(read_queries(queries, split), sample)
    where = common.ToolOptions(config=config, catalog=catalog)
    stated, tools = where.load_config(), where.load_catalog()
    journal = how.journal("selection", loop, stated, tools)
    evaluate = partial(evaluate_selection, tools, cases, config=stated, journal=journal)
    run_cases(evaluate, "selection", identities(cases, tools), loop, how)
