"""Selection accuracy and prompt tokens of the three strategies, at three catalog sizes.

    python benchmarks/selection.py DATA --model smollm2 --base-url http://127.0.0.1:8080/v1

DATA holds the sets `metatool` and `mcpzero`. Replies are kept in --replies, so an interrupted
run resumes and an identical prompt is answered once.
"""

import argparse
import asyncio
import random
import sys
from contextlib import AsyncExitStack, aclosing
from itertools import chain
from pathlib import Path

from toolsift.agent.chat import Usage
from toolsift.agent.loop import Agent
from toolsift.agent.models import chat_model
from toolsift.agent.recorded import RecordedModel
from toolsift.authoring.evaluate.queries import read_queries
from toolsift.authoring.evaluate.runs import Outcome, compare, summarize
from toolsift.authoring.evaluate.selection import isolated, select
from toolsift.catalog import Catalog, read_catalog
from toolsift.config import Config
from toolsift.toolbox import Toolbox

SEED = 0
QUERIES = 60
SIZES = (1000, 199, 64)
STRATEGIES = ("all", "retrieve", "staged")
SETTINGS = {"constrained": True, "k": 3, "context_tokens": 8192, "max_seconds": 7200}
REPLY_TOKENS = 64


def sample_queries(data):
    queries = read_queries(data / "metatool/queries.jsonl", "test")
    single = [query for query in queries if [len(need) for need in query.relevant] == [1]]
    return random.Random(SEED).sample(single, QUERIES)


def nested_catalogs(data, queries):
    """Each holds every labelled tool, then the rest of the set, then other servers' tools."""
    own = read_catalog(data / "metatool/catalog.json")
    others = read_catalog(data / "mcpzero/catalog.json")
    labelled = {name for query in queries for name in query.relevant[0]}
    draw = random.Random(SEED)
    pool = sorted(draw.sample(own.tools, len(own)), key=lambda tool: tool.name not in labelled)
    pool += draw.sample(others.tools, len(others))
    servers = Catalog([*own.servers.values(), *others.servers.values()])
    catalogs = {}
    for size in SIZES:
        chosen = {tool.name for tool in pool[:size]}
        catalogs[size] = servers.only(tool for tool in servers if tool.name in chosen)
    return catalogs


def batches(cells, queries):
    """A server caches the last prompt's prefix, so prompts that share one are sent in a row."""
    whole = [cell for cell in cells if cell[1] == "all"]
    searched = sorted((cell for cell in cells if cell[1] != "all"), key=lambda cell: cell[1])
    yield from ([(cell, query) for query in queries] for cell in whole)
    yield from ([(cell, query) for cell in searched] for query in queries)


class CertainMiss(Exception):
    """The reply is constrained to a list of names that lacks the right one, or names no tool."""


class OnlyIfItCouldBeRight:
    def __init__(self, model, query):
        self.name, self.rules = model.name, model.rules
        self._model, self._right = model, query.relevant[0]
        self.reply = None

    async def complete(self, prompt, on_text=None):
        names = prompt.schema["properties"]["tool"]["enum"] if prompt.schema else ()
        if self._right.isdisjoint(names):
            raise CertainMiss
        self.reply = await self._model.complete(prompt, on_text)
        return self.reply


async def attempt(toolbox, model, strategy, query, skip_certain_misses):
    if skip_certain_misses:
        model = OnlyIfItCouldBeRight(model, query)
    agent = Agent(toolbox, model, strategy=strategy, reply_tokens=REPLY_TOKENS, **SETTINGS)
    try:
        return await select(agent, query)
    except CertainMiss:
        if model.reply:
            usage = model.reply.usage
            return Outcome(str(query.id), "selection", "chose no tool", 1, usage, {"shown": 0})
        return Outcome(str(query.id), "discovery", "not asked", 0, Usage(), {"shown": 0})


async def run(options):
    queries = sample_queries(options.data)
    catalogs = nested_catalogs(options.data, queries)
    served = chat_model(options.model, base_url=options.base_url, timeout=7200, temperature=0)
    async with AsyncExitStack() as stack:
        model = await stack.enter_async_context(aclosing(RecordedModel(served, options.replies)))
        toolboxes = {}
        for size in options.sizes:
            toolbox = Toolbox(isolated(Config()), catalog=catalogs[size])
            toolboxes[size] = await stack.enter_async_context(toolbox)
            await toolbox.ready(index=options.strategies != ["all"])
        outcomes = {(size, strategy): [] for size in toolboxes for strategy in options.strategies}
        waiting = batches(list(outcomes), queries)

        async def work():
            for (size, strategy), query in chain.from_iterable(waiting):
                skip = options.skip_certain_misses
                outcome = await attempt(toolboxes[size], model, strategy, query, skip)
                outcomes[size, strategy].append(outcome)
                print(size, strategy, outcome.as_json(), file=sys.stderr, flush=True)

        await asyncio.gather(*(work() for _ in range(options.jobs)))
    return outcomes


def report(outcomes):
    print("| tools | strategy | shown | right | accuracy (95% interval) | prompt tokens ", end="")
    print("| not shown | shown, not chosen | McNemar's p against `all` |")
    print("|--:|---|--:|--:|---|--:|--:|--:|--:|")
    for (size, strategy), cell in sorted(outcomes.items()):
        summary, asked = summarize(cell), [outcome for outcome in cell if outcome.steps]
        right, failures = summary["success"], summary["failures"]
        baseline = outcomes.get((size, "all")) if strategy != "all" else None
        print(
            f"| {size:,} | `{strategy}` | {max(outcome.facts['shown'] for outcome in cell)} "
            f"| {right['passed']}/{right['of']} "
            f"| {right['value']:.1%} ({right['low']:.0%} to {right['high']:.0%}) "
            f"| {summarize(asked)['prompt_tokens']:,.0f} | {failures['discovery']} "
            f"| {failures['selection']} "
            f"| {format(compare(baseline, cell)['p_value'], '.2g') if baseline else ''} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url")
    parser.add_argument("--replies", type=Path, default=Path(".cache/selection-replies"))
    parser.add_argument("--sizes", type=int, nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--strategies", nargs="+", choices=STRATEGIES, default=STRATEGIES)
    parser.add_argument("--jobs", type=int, default=1, help="as many as the server has slots")
    parser.add_argument(
        "--skip-certain-misses",
        action="store_true",
        help="count a miss without asking the model where the right tool is not among its choices",
    )
    report(asyncio.run(run(parser.parse_args())))


if __name__ == "__main__":
    main()
