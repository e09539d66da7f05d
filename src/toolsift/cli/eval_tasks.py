"""`toolsift eval tasks`"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from toolsift.catalog import Catalog, read_catalog
from toolsift.cli import common
from toolsift.cli.model_options import LoopOptions
from toolsift.cli.run_report import RunOptions, run_cases


def command(
    loop: LoopOptions,
    tasks: Annotated[Path, typer.Argument(help="The tasks, with their checks.")],
    config: common.ConfigOption = None,
    distractors: Annotated[
        Path | None, typer.Option(help="A catalog of tools to offer beside the live ones.")
    ] = None,
    *,
    how: RunOptions,
) -> None:
    """Run whole tasks on live servers, and check the answer and the final state. Writes do run."""
    from toolsift.authoring.evaluate.tasks import evaluate_tasks, identities, read_tasks

    cases, stated = read_tasks(tasks), common.ServerOptions(config=config).load_config()
    others = read_catalog(distractors) if distractors else Catalog()
    journal = how.journal("tasks", loop, stated, others)
    evaluate = partial(evaluate_tasks, stated, cases, distractors=others, journal=journal)
    run_cases(evaluate, "tasks", identities(cases), loop, how)
