"""What `eval selection` and `eval tasks` share: their flags, and how a run is shown."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolsift.authoring.evaluate.queries import stand_in_note
from toolsift.authoring.evaluate.runs import Journal, Outcome, comparable, compare, summarize
from toolsift.base.jsonvalue import JsonObject, digest
from toolsift.catalog import Catalog, snapshot_of
from toolsift.cli.common import JsonOption, print_json, print_table, progress, say, warn
from toolsift.cli.model_options import LoopOptions

if TYPE_CHECKING:
    from toolsift.config import Config

_LABELS = {"tool": "right tool", "arguments": "right arguments", "abstention": "right abstention"}
_FAILURES_SHOWN = 20


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="Keep each outcome here. The same command then resumes."
        ),
    ] = None
    compare: Annotated[
        Path | None,
        typer.Option("--compare", help="An earlier --output, to test this run against."),
    ] = None
    fail_under: Annotated[
        float, typer.Option("--fail-under", min=0, max=1, help="Exit 1 below this success rate.")
    ] = 0
    as_json: JsonOption = False

    def journal(
        self, kind: str, loop: LoopOptions, config: "Config", catalog: Catalog
    ) -> Journal | None:
        from toolsift.sources.composite import composite_tool

        if self.output is None:
            return None
        shaping = config.model_dump(
            mode="json", include={"policy", "disclosure", "tools", "overlays", "results", "search"}
        )
        declared = [composite_tool(*each) for each in config.composites.items()]
        if composites := declared or catalog.composites:
            shaping["composites"] = snapshot_of(Catalog([], composites))
        setup = {"kind": kind, "catalog": catalog.fingerprint, **loop.setup}
        return Journal(
            self.output, {**setup, "config": digest([list(config.servers), shaping])[:16]}
        )


def run_cases(
    evaluate: Callable[..., Awaitable[list[Outcome]]],
    kind: str,
    identities: dict[str, set[str]],
    loop: LoopOptions,
    how: RunOptions,
) -> None:
    """Give `evaluate` the model and the loop's settings, and show how the cases went."""
    settings, model, floor = loop.settings, loop.open_model(), how.fail_under
    earlier = comparable(how.compare, kind, identities) if how.compare else None

    async def measure() -> list[Outcome]:
        async with aclosing(model):
            with progress("Asking the model", len(identities)) as advance:
                return await evaluate(model, on_outcome=lambda _: advance(), **settings)

    outcomes = asyncio.run(measure())
    run = summarize(outcomes)
    if earlier is not None:
        run["comparison"] = compare(earlier, outcomes)
    if how.as_json:
        print_json({**run, "cases": [outcome.as_json() for outcome in outcomes]})
    else:
        _show(run, [outcome for outcome in outcomes if not outcome.ok])
    if (rate := run["success"]["value"]) < floor:
        warn(f"Success is {rate:.3f}, under {floor:g}.")
        raise typer.Exit(1)


def _show(run: JsonObject, failed: Sequence[Outcome]) -> None:
    rates = {"success": run["success"], **{_LABELS[k]: r for k, r in run["kinds"].items()}}
    rows = [
        [
            name,
            f"{r['passed']}/{r['of']}",
            f"{r['value']:.1%}",
            f"{r['low']:.1%} to {r['high']:.1%}",
        ]
        for name, r in rates.items()
    ]
    print_table(["measure", "passed", "rate", "95% interval"], rows, right=[1, 2])
    say(
        f"\nA case takes {run['steps']:.1f} steps, {run['prompt_tokens']:,.0f} prompt tokens and "
        f"{run['output_tokens']:,.0f} output tokens on average."
    )
    if counts := run.get("stand_ins"):
        say(stand_in_note(counts))
    if test := run.get("comparison"):
        say(
            f"Against the earlier run, on {test['cases']} cases: "
            f"{test['difference']['value'] * 100:+.1f} points, {len(test['fixed'])} fixed, "
            f"{len(test['regressions'])} broken (McNemar's p = {test['p_value']:.3f})."
        )
        if others := run["success"]["of"] - test["cases"]:
            say(f"{others} case(s) are new or edited since, and are not compared.")
        if test["regressions"]:
            say(f"Regressions: {', '.join(test['regressions'])}")
    if failed:
        levels = (f"{count} at {level}" for level, count in run["failures"].items() if count)
        say(f"\nFailures: {', '.join(levels)}.")
        rows = [[o.id, str(o.failed_at), o.detail] for o in failed[:_FAILURES_SHOWN]]
        print_table(["case", "level", "what happened"], rows)
    if len(failed) > _FAILURES_SHOWN:
        say(f"--json lists the other {len(failed) - _FAILURES_SHOWN}.")
