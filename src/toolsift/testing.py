"""`toolsift check` as a pytest assertion."""

import asyncio
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from toolsift.authoring.check import live
from toolsift.authoring.check.outcome import Outcome, as_json
from toolsift.authoring.check.workflow import Workflow, read_workflow
from toolsift.authoring.report.check import as_text
from toolsift.base.jsonvalue import JsonObject
from toolsift.config import Config, load_config
from toolsift.toolbox import Toolbox

__all__ = ["assert_check", "check"]


def check(
    workflow: str | Path | Mapping[str, Any], config: str | Path | Config | None = None
) -> JsonObject:
    """The JSON report of a live check. It does not count for `policy.require_check`."""
    return as_json(_run(workflow, config))


def assert_check(
    workflow: str | Path | Mapping[str, Any],
    config: str | Path | Config | None = None,
    *,
    may_skip: Collection[int] = (),
) -> JsonObject:
    """Fail the test, with the whole report, unless each gate passes or is skipped by consent."""
    __tracebackhide__ = True
    outcome = _run(workflow, config)
    for verdict in outcome.gates:
        if verdict.status == "fail" or (verdict.status == "skip" and verdict.gate not in may_skip):
            what = "failed" if verdict.status == "fail" else "was skipped"
            raise AssertionError(
                f"Gate {verdict.gate} ({verdict.name}) {what}.\n\n{as_text(outcome)}"
            )
    return as_json(outcome)


def _run(source: str | Path | Mapping[str, Any], config: str | Path | Config | None) -> Outcome:
    is_file = isinstance(source, str | Path)
    workflow = read_workflow(str(source)) if is_file else Workflow.model_validate(source)
    settings = live.narrowed(
        config if isinstance(config, Config) else load_config(config), workflow
    )

    async def run() -> Outcome:
        async with Toolbox(settings) as toolbox:
            return await live.run_check(toolbox, workflow)

    # A thread of its own, as an async test already has a running loop.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, run()).result()
