"""The training requests with their tools, less any that a measured set could have supplied."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolsift.catalog import Tool, read_catalog
from toolsift.text.words import terms

DATA = Path(__file__).with_name("data")
BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
NEAR_COPY = 0.75
"""The share of their terms that two requests have in common, from which one is a copy."""
SET_ASIDE = 14
"""One server in so many is never trained on, and serves to choose between models."""


@dataclass(frozen=True)
class Example:
    request: str
    tools: tuple[str, ...]
    """The names of the tools that it needs; none, for small talk and general knowledge."""


def set_aside(server: str) -> bool:
    return zlib.crc32(server.encode()) % SET_ASIDE == 0


def read_examples(sets: Path) -> tuple[dict[str, Tool], list[Example]]:
    """`sets` holds mcpzero, whose tool texts are not ours to keep, and the measured sets."""
    tools = {tool.name: tool for tool in read_catalog(sets / "mcpzero" / "catalog.json")}
    examples = []
    for row in _rows(DATA / "mcpzero.jsonl", DATA / "invented.jsonl"):
        name = f"{row['server']}__{row['tool']}"
        if "description" in row:
            definition = {"name": row["tool"], "description": row["description"]}
            tools[name] = Tool.of(row["server"], definition)
        examples += [Example(request, (name,)) for request in row["requests"]]
    for row in _rows(DATA / "several.jsonl", DATA / "no-tool.jsonl"):
        examples.append(Example(row["request"], tuple(map("__".join, row.get("tools", ())))))
    ours = BENCHMARKS / "retrieval_requests.jsonl", BENCHMARKS / "retrieval_fresh/queries.jsonl"
    measured = _rows(*sets.glob("*/queries.jsonl"), *ours)
    examples = _without_copies(examples, [row["query"] for row in measured])
    return {name: tools[name] for example in examples for name in example.tools}, examples


def _rows(*files: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]


def _without_copies(examples: Iterable[Example], queries: Iterable[str]) -> list[Example]:
    holding: dict[str, list[frozenset[str]]] = defaultdict(list)
    for query in {frozenset(terms(query)) for query in queries}:
        for term in query:
            holding[term].append(query)

    def copied(request: str) -> bool:
        own = set(terms(request))
        # A copy lacks few of the terms, so it holds one of the rarest few.
        rarest = sorted(own, key=lambda term: len(holding[term]))[: len(own) // 4 + 1]
        others = (other for term in rarest for other in holding[term])
        return any(len(own & other) >= NEAR_COPY * len(own | other) for other in others)

    return [example for example in examples if not copied(example.request)]
