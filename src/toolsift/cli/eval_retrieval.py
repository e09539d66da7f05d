"""`toolsift eval retrieval`"""

import json
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolsift.authoring.evaluate.queries import (
    Query,
    read_queries,
    stand_in_note,
    with_catalog_names,
)
from toolsift.authoring.evaluate.retrieval import (
    DEPTH,
    METRICS,
    SHOWN,
    Ranking,
    comparison,
    misses_of,
    rank_all,
    read_run,
    report,
)
from toolsift.base.errors import InputError
from toolsift.base.files import write_file
from toolsift.base.jsonvalue import JsonObject
from toolsift.catalog import Catalog
from toolsift.cli.common import (
    JsonOption,
    ToolOptions,
    print_json,
    print_table,
    progress,
    say,
    warn,
)

if TYPE_CHECKING:
    from toolsift.config import Config

_HEADLINES = ("hit@1", "hit@3", "hit@5", "recall@5", "recall@10", "all-needed@5", "mrr", "ndcg@5")


def command(
    queries: Annotated[Path, typer.Option(help="Labelled queries: JSON lines or CSV.")],
    *,
    where: ToolOptions,
    split: Annotated[str | None, typer.Option(help="Only the queries of this split.")] = None,
    compare: Annotated[
        Path | None, typer.Option(help="An earlier run, to test this one against.")
    ] = None,
    fail_under: Annotated[
        list[str] | None,
        typer.Option(help="Exit 1 below this: 0.8 for recall@5, or hit@1=0.6. Repeatable."),
    ] = None,
    misses: Annotated[int, typer.Option(min=0, help="How many misses of each kind to print.")] = 10,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Save the run.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Measure how often search finds the tools that labelled queries need."""
    from toolsift.search.disclosure import listing_tokens

    floors = dict(map(_floor, fail_under or ()))
    earlier = read_run(compare) if compare else None
    labelled = read_queries(queries, split)
    tools = where.load_catalog(shown=True)
    labelled = with_catalog_names(labelled, tools)
    rankings = _rank(labelled, tools, where.load_config())
    run = report(rankings, tools=len(tools), listing_tokens=listing_tokens(tools))
    if earlier is not None:
        run["comparison"] = comparison(earlier, rankings, tools)
    if output:
        write_file(output, json.dumps(run, indent=2) + "\n")
    if as_json:
        print_json(run)
    else:
        _show(run)
        _show_misses(rankings, misses)
    failed = [metric for metric, floor in floors.items() if run["metrics"][metric] < floor]
    for metric in failed:
        warn(f"{metric} is {run['metrics'][metric]:.3f}, under {floors[metric]:g}.")
    raise typer.Exit(1 if failed else 0)


def _floor(text: str) -> tuple[str, float]:
    metric, _, number = text.lower().replace(" ", "").rpartition("=")
    try:
        floor = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
    except ValueError:
        floor = -1
    if metric not in ("", *METRICS) or not 0 <= floor <= 1:
        raise InputError(
            f"--fail-under {text!r} cannot be read. Give a number from 0 to 1, or METRIC=NUMBER "
            f"with one of {', '.join(METRICS)}."
        )
    return metric or "recall@5", floor


def _rank(queries: list[Query], tools: Catalog, config: "Config") -> list[Ranking]:
    """Ranks as the gateway does, but with nothing learned from use, so that runs repeat."""
    from toolsift.authoring.evaluate.retrieval import reply_tokens
    from toolsift.search.hits import Hits
    from toolsift.search.offline import build_index
    from toolsift.store import open_store

    cost = reply_tokens(tools, config)
    with closing(open_store(config.store)) as store:
        with progress(f"Indexing {len(tools):,} tools"):
            index = build_index(tools, config.search, store)
        with progress("Searching", len(queries)) as advance:

            def costed(hits: Hits) -> int:
                advance()
                return cost(hits)

            return rank_all(queries, lambda text: index.search([text], limit=DEPTH), costed)


def _show(run: JsonObject) -> None:
    say(f"{len(run['queries']):,} queries ({run['labelled']:,} labelled), {run['tools']:,} tools\n")
    compared = run.get("comparison")
    rows = []
    for metric in _HEADLINES:
        low, high = run["intervals"][metric]
        rows.append([metric, f"{run['metrics'][metric]:.3f}", f"{low:.3f} to {high:.3f}"])
        if compared:
            test = compared["metrics"][metric]
            change = f"{test['difference']['value']:+.3f}"
            rows[-1] += [change, test["better"], test["worse"], f"{test['p_value']:.3f}"]
    extra = ["change", "better", "worse", "p"] if compared else []
    print_table(["metric", "value", "95% interval", *extra], rows, right=[1, 3, 4, 5, 6])
    say()
    if counts := run.get("stand_ins"):
        say(stand_in_note(counts))
    for key, label in (("no_tool", "have no tool"), ("with_tool", "have one")):
        if rate := run["refusals"][key]:
            say(f'"Nothing fits" for {rate["value"]:.1%} of the queries that {label}.')
    tokens, latency = run["tokens"], run["latency_ms"]
    say(f"A reply costs about {tokens['reply']:,.0f} tokens; listing all, {tokens['listing']:,}.")
    say(f"A search takes {latency['p50']:.1f} ms (95th percentile: {latency['p95']:.1f} ms).")
    if compared and (worse := compared["regressions"]):
        say(f"Worse in recall@{SHOWN}: {', '.join(f'query {each}' for each in worse)}")


def _show_misses(rankings: list[Ranking], most: int) -> None:
    """On a small server nearly all is in the top five, and hit@1 is what there is to mend."""
    missed = [miss for each in rankings for miss in misses_of(each)]
    beaten = [r for r in rankings if r.query.relevant and not r.score("hit@1") and not misses_of(r)]
    for title, found in (
        (f"Missed in the top {SHOWN}", missed),
        (f"In the top {SHOWN}, but not first", [m for r in beaten for m in misses_of(r, top=1)]),
    ):
        if shown := found[:most]:
            more = f"; --misses prints more than these {most:,}" if len(found) > most else ""
            say(f"\n{title} ({len(found):,}{more}):")
        for miss in shown:
            place = f"rank {miss['rank']}" if miss["rank"] else f"not in the top {DEPTH}"
            say(f"  {miss['id']}: {miss['query'][:140]}")
            say(f"    needed {' or '.join(miss['needed'])} ({place}); {miss['won']} won")
