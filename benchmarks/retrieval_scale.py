"""Latency, build time and memory as the catalog grows, and a plot of accuracy against its size.

scripts/run --bench python benchmarks/retrieval_scale.py DATA [--sizes 1000 10000 100000]
scripts/run --bench python benchmarks/retrieval_scale.py DATA --plot FILE

A large catalog is the sets' distinct tools, copied under new servers' names. A copy's vector
comes from the cache, so a build is a warm one; the cost of a cold one is measured on a sample.
Every search runs in a process of its own. Times are CPU time, which other work disturbs least.
"""

import itertools
import multiprocessing
import random
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median

import psutil
import retrieval_peers as peers
from retrieval_sets import LabelledSet, arguments, print_header, print_row, read_sets, store_at

from toolsift.authoring.evaluate.retrieval import mean_score
from toolsift.catalog import Catalog, Server
from toolsift.config.sections.toolbox import SearchSettings
from toolsift.search.models.choice import chosen, load_embedder
from toolsift.search.models.files import ENGLISH

SEARCHES = ("FastMCP", "stemmed BM25", "dense only", "toolsift")
PLOTTED_SIZES = (125, 250, 500, 1000, 2000, 4500)
COLD_SAMPLE = 200


def grown(sets: list[LabelledSet], size: int) -> Catalog:
    catalogs = {labelled.family: labelled.catalog for labelled in sets}
    servers = [server for catalog in catalogs.values() for server in catalog.servers.values()]
    random.Random(0).shuffle(servers)
    copies: list[Server] = []
    for place, server in enumerate(itertools.cycle(servers)):
        if size <= 0:
            break
        definitions = [tool.definition for tool in server.tools[:size]]
        # Signs are not embedded, so a copy that is named with them has its original's vectors.
        mark = f"{place:b}".replace("0", "-").replace("1", ".")
        copies.append(replace(server, name=server.name + mark).with_definitions(definitions))
        size -= len(definitions)
    return Catalog(copies)


def milliseconds(search: Callable[[str], object], query: str) -> float:
    started = time.process_time()
    search(query)
    return (time.process_time() - started) * 1000


def measure(name: str, data: Path, cache: Path, size: int) -> tuple[object, ...]:
    sets, store = read_sets(data, "dev"), store_at(cache)
    catalog = grown(sets, size)
    build = {
        "FastMCP": peers.fastmcp,
        "stemmed BM25": lambda tools: peers.by_score(tools, peers.bm25_scorer(tools)),
        "dense only": lambda tools: peers.by_score(tools, peers.dense_scorer(tools, store)),
        "toolsift": lambda tools: peers.toolsift(tools, store),
    }[name]
    build(catalog.only(catalog.tools[:5]))("imports and models are not counted")
    process, started = psutil.Process(), time.process_time()
    before = process.memory_info().rss
    search = build(catalog)
    seconds, grew = time.process_time() - started, process.memory_info().rss - before

    embedder = load_embedder(ENGLISH, chosen(SearchSettings()), lambda: None)
    cells: list[object] = [f"{seconds:.2f}", round(grew / 1e6)]
    for labelled in sets[:2]:
        queries = [q.query for q in labelled.queries if q.extra.get("kind") != "pt-es"]
        queries = random.Random(0).sample(
            queries, 5 if (name, size > 10_000) == ("FastMCP", True) else 30
        )
        times = [
            (milliseconds(search, q), milliseconds(lambda q: embedder.embed([q], query=False), q))
            for q in queries
        ]
        took, embedding = map(median, zip(*times, strict=True))
        cells += [f"{took:.1f}", f"{took / embedding:.2f}"]
    return tuple(cells)


def cold_cost(data: Path) -> None:
    print_header("cold build", "tools", "CPU ms a tool")
    for labelled in read_sets(data, "dev")[::5]:
        sample = labelled.catalog.only(random.Random(0).sample(labelled.catalog.tools, COLD_SAMPLE))
        started = time.process_time()
        peers.toolsift(sample, None)
        each = (time.process_time() - started) * 1000 / COLD_SAMPLE
        print_row(labelled.name, COLD_SAMPLE, round(each))


def plot(data: Path, cache: Path, output: Path) -> None:
    """The needed tools, then the rest of their own catalog, then the tools of `sealtools`."""
    from matplotlib import pyplot

    sets, store = {labelled.name: labelled for labelled in read_sets(data, "test")}, store_at(cache)
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "0"})
    figure, panels = pyplot.subplots(1, 2, figsize=(9, 3.4), sharey=True, layout="constrained")
    for panel, labelled in zip(panels, (sets["real"], sets["livemcpbench-steps"]), strict=True):
        needed = {name for query in labelled.queries for need in query.relevant for name in need}
        own, others = list(labelled.catalog), list(sets["sealtools"].catalog)
        random.Random(0).shuffle(own)
        tools = sorted(own, key=lambda tool: tool.name not in needed) + others
        lines: dict[str, list[float]] = {}
        print_header(labelled.name, *SEARCHES)
        for size in PLOTTED_SIZES:
            catalog = labelled.catalog.only(tools[:size])
            searches = {**peers.peers(catalog, store), "toolsift": peers.toolsift(catalog, store)}
            queries = [q for q in labelled.queries if q.extra.get("kind") != "pt-es"]
            for name, search in searches.items():
                lines.setdefault(name, []).append(
                    mean_score(peers.run(search, queries), "recall@5")
                )
            print_row(size, *(line[-1] for line in lines.values()))
        for name, line in lines.items():
            panel.plot(PLOTTED_SIZES, line, marker="o", label=name)
        panel.set(xscale="log", xlabel="tools", title=labelled.name)
        panel.set_xticks(PLOTTED_SIZES, list(map(str, PLOTTED_SIZES)))
        panel.minorticks_off()
    panels[0].set_ylabel("recall@5")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(output, metadata={"Date": None})


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sizes", type=int, nargs="*", default=[1000, 10_000, 100_000])
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    if options.plot:
        plot(options.data, options.cache, options.plot)
        return
    timings = ("short query, ms", "× embedding", "long query, ms", "× embedding")
    print_header("search", "tools", "build, s", "memory, MB", *timings)
    for size, name in itertools.product(options.sizes, SEARCHES):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            cells = pool.apply(measure, (name, options.data, options.cache, size))
        print_row(name, f"{size:,}", *cells)
    cold_cost(options.data)


if __name__ == "__main__":
    main()
