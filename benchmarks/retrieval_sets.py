"""The labelled sets, as the retrieval benchmarks read them."""

import argparse
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from toolsift.authoring.evaluate.queries import Query, read_queries
from toolsift.catalog import Catalog, read_catalog
from toolsift.store.interface import Store
from toolsift.store.sql import SqlStore
from toolsift.store.sqlite import Sqlite

NAMES = ("real", "livemcpbench", "livemcpbench-steps", "metatool", "metatool-multi", "sealtools")
MORE_REQUESTS = Path(__file__).with_name("retrieval_requests.jsonl")
"""Model-written and model-labelled, for the catalog of `real`, which has no `test` split."""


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
    return sets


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
