"""The labelled sets, as the retrieval benchmarks read them."""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from toolsift.authoring.evaluate.queries import Query, read_queries
from toolsift.catalog import Catalog, Server, read_catalog
from toolsift.store.interface import Store
from toolsift.store.sql import SqlStore
from toolsift.store.sqlite import Sqlite

sys.path.append(str(Path(__file__).parents[1] / "training"))
from examples import read_examples, set_aside

NAMES = ("real", "livemcpbench", "livemcpbench-steps", "metatool", "metatool-multi", "sealtools")
MORE_REQUESTS = Path(__file__).with_name("retrieval_requests.jsonl")
"""Model-written and model-labelled, for the catalog of `real`, which has no `test` split."""
FRESH_REQUESTS = Path(__file__).with_name("retrieval_fresh") / "queries.jsonl"


@dataclass(frozen=True)
class LabelledSet:
    name: str
    catalog: Catalog
    queries: list[Query]

    @property
    def family(self) -> str:
        """Sets that share a catalog are left out together."""
        return self.name.partition("-")[0]


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder with one folder for each set")
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path(tempfile.gettempdir()) / "toolsift-benchmark.db",
        help="where the tools' embeddings are kept between runs",
    )
    return parser


def read_sets(data: Path, split: str) -> list[LabelledSet]:
    """A set that lacks the split gives all of its queries."""
    sets = []
    files = [(name, name, data / name / "queries.jsonl") for name in NAMES]
    for name, folder, file in [*files, ("real-more", "real", MORE_REQUESTS)]:
        queries = read_queries(file)
        chosen = [query for query in queries if query.split == split] or queries
        sets.append(LabelledSet(name, read_catalog(data / folder / "catalog.json"), chosen))
    return sets + ([set_aside_servers(data)] if split == "dev" else [])


def fresh_set(catalog: Path) -> LabelledSet:
    """Opened once, after the ranker was final. Nothing may be fitted or chosen on it."""
    return LabelledSet("fresh", read_catalog(catalog), read_queries(FRESH_REQUESTS))


def set_aside_servers(data: Path) -> LabelledSet:
    """The training requests of the servers that the model was not trained on.

    A third of those servers are left out of the catalog, so that no tool fits their requests.
    """
    tools, examples = read_examples(data)
    servers = sorted({tool.server for tool in tools.values() if set_aside(tool.server)})
    present = {name: [t for t in tools.values() if t.server == name] for name in servers}
    absent = {tool.name for name in servers[::3] for tool in present.pop(name)}
    queries = [
        Query(str(number), e.request, () if e.tools[0] in absent else (frozenset(e.tools),))
        for number, e in enumerate(examples)
        if len(e.tools) == 1 and set_aside(tools[e.tools[0]].server)
    ]
    catalog = Catalog(Server(name, tools=tuple(held)) for name, held in present.items())
    served = [query for query in queries if query.relevant]
    return LabelledSet(
        "set aside", catalog, served[::2] + [q for q in queries if not q.relevant][::4]
    )


@cache
def store_at(path: Path) -> Store:
    return SqlStore(Sqlite(path, timeout=60))


def print_row(*cells: object) -> None:
    shown = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(shown)} |", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print(f"|---|{'--:|' * (len(cells) - 1)}")
