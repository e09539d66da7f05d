"""`toolsift eval ablation`"""

import asyncio
import json
from contextlib import AsyncExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from toolsift.authoring.evaluate.queries import read_queries, sampled
from toolsift.base.errors import InputError
from toolsift.base.files import write_file
from toolsift.base.jsonvalue import JsonObject
from toolsift.catalog.overlay import keyed_for, read_overlays, unmatched_entries
from toolsift.cli import common
from toolsift.cli.model_options import LoopOptions

_REGRESSIONS_SHOWN = 10
_TESTED = ["fixed", "broken", "p"]


def command(
    loop: LoopOptions,
    queries: Annotated[Path, typer.Option(help="Labelled queries: JSON lines or CSV.")],
    catalog: common.CatalogOption = None,
    config: common.ConfigOption = None,
    overlay: Annotated[
        Path | None, typer.Option(help="The rewrite to measure. By default the config's overlays.")
    ] = None,
    split: Annotated[str | None, typer.Option(help="Only the queries of this split.")] = None,
    sample: Annotated[int | None, typer.Option(min=1, help="A seeded sample of them.")] = None,
    mix: Annotated[
        list[str] | None,
        typer.Option(help="Only this mix, such as purpose+guidelines. Repeatable."),
    ] = None,
    replies: Annotated[
        Path | None, typer.Option(help="Keep the model's replies in this folder, to resume.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Save the run.")] = None,
    as_json: common.JsonOption = False,
) -> None:
    """Compare the original descriptions, each mix of components and the full rewrite."""
    from toolsift.authoring.rewrite.ablation import ablate, parse_mix
    from toolsift.authoring.rewrite.evaluator import Evaluator, open_judge
    from toolsift.store import open_store

    mixes = [parse_mix(text) for text in mix] if mix else None
    cases = sampled(read_queries(queries, split), sample)
    where = common.ToolOptions(config=config, catalog=catalog)
    stated = where.load_config()
    if not overlay and not stated.overlays:
        raise InputError("There is no rewrite to measure. Run `toolsift rewrite`; give --overlay.")
    if not loop.model and (replies or loop.base_url):
        raise InputError("--replies and --base-url are for a model. Name one with --model.")
    entries = read_overlays([overlay] if overlay else stated.overlays)
    tools = where.load_catalog()
    entries = keyed_for(entries, tools, stated.servers)
    for warning in unmatched_entries(entries, tools, stated.servers):
        common.warn(warning)

    async def measure() -> JsonObject:
        async with AsyncExitStack() as stack:
            evaluator = await Evaluator.open(
                tools, stated, stack.enter_context(closing(open_store(stated.store)))
            )
            judge = None
            if loop.model:
                opened = open_judge(loop.open_model(), loop.settings, replies)
                judge = await stack.enter_async_context(opened)
            with common.progress("Measuring each variant"):
                return await ablate(evaluator, entries, cases, mixes=mixes, judge=judge)

    run = asyncio.run(measure())
    try:
        if output:  # First, as a closed pipe ends the printing.
            write_file(output, json.dumps(run, indent=2) + "\n")
    finally:
        if stale := ", ".join(run["stale"]):
            common.warn(f"Stale, so not measured: {stale}. Run `toolsift rewrite`.")
        if as_json:
            common.print_json(run)
        else:
            _show(run)
    raise typer.Exit(3 if run["stale"] else 0)


def _show(run: JsonObject) -> None:
    common.say(
        f"{run['queries']:,} queries, {run['tools']:,} tools, {run['rewritten']:,} rewritten"
    )
    if run["seen"]:
        common.say(f"{len(run['seen']):,} more are left out, being the rewrite's example requests.")
    common.say("\nSearch. Fixed, broken and McNemar's p are for hit@1, against the original.")
    metrics = ("hit@1", "hit@5", "mrr")
    rows = [
        [
            variant["name"],
            *(f"{variant['retrieval']['metrics'][metric]:.3f}" for metric in metrics),
            f"{variant['tokens']:,}",
            f"{variant['retrieval']['reply_tokens']:,.0f}",
            *_tested(variant["retrieval"]["comparison"]),
        ]
        for variant in run["variants"]
    ]
    headings = ["variant", *metrics, "listing tokens", "reply tokens", *_TESTED]
    common.print_table(headings, rows, right=range(1, len(headings)))
    _show_regressions(run["changes"])
    if run["model"]:
        _show_selection(run)
    else:
        common.say("\nAdd --model to measure selection, and to learn what each stage should show.")


def _tested(test: JsonObject | None) -> list[object]:
    if test is None:
        return [""] * len(_TESTED)
    p = f"{test['p_value']:.3f}" if test["p_value"] >= 0.001 else "<0.001"
    return [len(test["fixed"]), len(test["regressions"]), p]


def _show_regressions(changes: list[JsonObject]) -> None:
    worse = [c for c in changes if c["before"] and (not c["after"] or c["after"] > c["before"])]
    if worse:
        common.say(f"\nWith the full rewrite, the right tool ranks lower for {len(worse):,}:")
    for change in worse[:_REGRESSIONS_SHOWN]:
        now = change["after"] or "past 10"
        common.say(f"  {change['id']}: {change['query'][:140]}")
        common.say(
            f"    {' or '.join(change['needed'])} from {change['before']} to {now}; "
            f"{change['won']} won"
        )


def _show_selection(run: JsonObject) -> None:
    stages = run["stages"]
    named = [(variant["name"], variant["selection"]) for variant in run["variants"]]
    named += [("full, staged as below", stages["selection"])] if stages else []
    rows = [
        [
            name,
            f"{each['success']['value']:.3f}",
            f"{each['steps']:.1f}",
            f"{each['prompt_tokens']:,.0f}",
            *_tested(each["comparison"]),
        ]
        for name, each in named
    ]
    common.say(f"\nSelection by {run['model']}. Steps and tokens are means for one query.")
    headings = ["variant", "success", "steps", "prompt tokens", *_TESTED]
    common.print_table(headings, rows, right=range(1, len(headings)))
    if broken := run["variants"][-1]["selection"]["comparison"]["regressions"]:
        common.say(f"Broken by the full rewrite: {', '.join(broken)}")
    if stages:
        common.say(f"\nOf the most successful mixes, {stages['from']} costs least. As config:\n")
        common.say("disclosure:")
        for stage, components in stages["disclosure"].items():
            common.say(f"  {stage}: [{', '.join(components)}]")
