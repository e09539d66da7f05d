"""Labelled queries for an author to edit: read from the audit log, and added to their file."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from toolsift.authoring.evaluate.queries import read_queries
from toolsift.base.errors import InputError
from toolsift.base.files import read_text, write_file
from toolsift.base.jsonvalue import JsonObject, digest
from toolsift.catalog import Catalog
from toolsift.catalog.references import resolve
from toolsift.search.learning import REMEMBERED_SECONDS


def row(query: str, relevant: Sequence[str], origin: str) -> JsonObject:
    """Its id and split follow from its words, so a query never moves between dev and test."""
    mark = digest(_wording(query))[:10]
    split = "test" if int(mark, 16) % 2 else "dev"
    labelled = {"id": f"q{mark}", "query": " ".join(query.split()), "relevant": list(relevant)}
    return {**labelled, "split": split, "origin": origin}


@dataclass(slots=True)
class _Search:
    """A search's record, and the tools that were called next, in order."""

    record: JsonObject
    called: list[str] = field(default_factory=list)
    followed: bool = False
    """Whether any call came after it, even one that failed."""


def from_log(records: Iterable[JsonObject], catalog: Catalog) -> list[JsonObject]:
    """Each search of these tools, labelled with what its user then called with success."""
    searches = _searches(records)
    names = (name for each in searches for name in (*each.called, *each.record["hits"]))
    tools = resolve(names, catalog)
    rows = []
    for search in searches:
        queries, hits = search.record["queries"], search.record["hits"]
        query = "; ".join(queries)
        if used := search.called[: len(queries)]:
            if all(name in tools for name in used):
                origin = "log" if set(used) <= set(hits) else "log:missed"
                rows.append(row(query, [tools[name].name for name in used], origin))
        elif not (search.followed or search.record["fits"]) and all(n in tools for n in hits):
            rows.append(row(query, [], "log:unmet"))
    # Of two rows with the same words the first is kept, so those with a tool go first.
    return sorted(rows, key=lambda each: not each["relevant"])


def _searches(records: Iterable[JsonObject]) -> list[_Search]:
    by_caller: dict[tuple[object, object], list[_Search]] = defaultdict(list)
    for record in records:
        own = by_caller[record.get("user"), record.get("window")]
        if record.get("event") == "search":
            own.append(_Search(record))
        elif record.get("event") == "call" and "composite" not in record:
            recent = [s for s in own[-4:] if record["time"] - s.record["time"] < REMEMBERED_SECONDS]
            offered = [each for each in recent if record["tool"] in each.record["hits"]]
            for search in (offered or recent)[-1:]:
                search.followed = True
                if record["outcome"] == "ok" and record["tool"] not in search.called:
                    search.called.append(record["tool"])
    # The log keeps an overlong search as one cut string.
    return [s for own in by_caller.values() for s in own if isinstance(s.record["queries"], list)]


def text_to_add_to(path: Path) -> str:
    """What the file holds. Only JSON lines can be added to."""
    text = read_text(path).rstrip() if path.is_file() else ""
    lines = [line.strip() for line in text.split("\n")]
    rows = [line for line in lines if line and not line.startswith(("#", "//"))]
    if path.suffix.lower() in (".csv", ".tsv") or not all(r[0] + r[-1] == "{}" for r in rows):
        raise InputError(f"Queries are written as JSON lines, which {path} is not. Name another.")
    if text:
        read_queries(path)
    return text


def unseen(rows: Iterable[JsonObject], path: Path | None) -> list[JsonObject]:
    """Each wording once. A row that the file holds stays the author's, however it was edited."""
    held = read_queries(path) if path and text_to_add_to(path) else []
    ids, wordings = {query.id for query in held}, {_wording(query.query) for query in held}
    fresh: dict[str, JsonObject] = {}
    for each in rows:
        if each["query"] and each["id"] not in ids and _wording(each["query"]) not in wordings:
            fresh.setdefault(each["id"], each)
    return list(fresh.values())


def add_to(path: Path, rows: Sequence[JsonObject]) -> None:
    lines = [text_to_add_to(path), *(json.dumps(each, ensure_ascii=False) for each in rows)]
    write_file(path, ("\n".join(filter(None, lines)) + "\n").encode(errors="backslashreplace"))


def _wording(query: str) -> str:
    return " ".join(query.casefold().split())
