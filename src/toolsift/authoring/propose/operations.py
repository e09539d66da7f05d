"""A tool as an operation on records: what it is about, what it takes, and what it has returned."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, takewhile
from typing import Any

from toolsift.authoring.lint.reading.parameters import Parameter, flatten, parameters_of
from toolsift.base.jsonvalue import JsonObject, as_object, compact
from toolsift.catalog import Tool
from toolsift.config.expressions import expression
from toolsift.text.verbs import VERBS_BY_RISK, Action, named_actions
from toolsift.text.words import words

KEYS = ("id", "uuid", "key", "number", "slug", "code", "ref")
"""The words that end the name of an identifier."""
PAGING = frozenset({"page", "cursor", "offset", "limit", "after", "skip", "start", "token"})

_QUALIFIERS = {"by", "in", "from", "for", "to", "with", "on", "of"}
_NOISE = {"all", "api", "info", "details", "detail", "one", "single", "v", "by"}
_ENVELOPE = PAGING | {"total", "count", "more", "next", "ok", "success", "status", "object", "size"}
_IRREGULAR = {"people": "person", "children": "child", "series": "series", "movies": "movie"}
_MAX_RECORDS = 200
_MAX_FIELDS = 100


def singular(word: str) -> str:
    if word.endswith("ies") and word not in _IRREGULAR:
        return word[:-3] + "y"
    return _IRREGULAR.get(word) or re.sub(r"(?:(?<=ss|ch|sh|us)|(?<=x))es$|(?<![sui])s$", "", word)


def plural(word: str) -> str:
    if re.search(r"[^aeiou]y$", word):
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s")


def quoted(key: str) -> str:
    """A key as JMESPath writes it."""
    return key if re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) else compact(key)


def joined(*paths: str) -> str:
    return ".".join(filter(None, paths))


def has_content(value: Any) -> bool:
    """Whether it holds more than an empty page, or an error told as a value."""
    if isinstance(value, dict):
        if value.get("error") or value.get("errors"):
            return False
        return any(has_content(value[key]) for key in value if not _is_envelope(key, value[key]))
    if isinstance(value, list):
        return any(map(has_content, value))
    return value is not None and value != ""


def _is_envelope(key: str, value: Any) -> bool:
    named = set(words(key))
    about_pages = bool(named & {"meta", "pagination", "paging", "page", "links"})
    return about_pages or (not isinstance(value, dict | list) and bool(named & _ENVELOPE))


@dataclass(frozen=True, slots=True)
class Record:
    fields: JsonObject
    """Its plain values, by their JMESPath."""
    arguments: JsonObject
    """Of the call that gave it."""


@dataclass(eq=False)
class Operation:
    """Holds what a survey has learned of one tool. Until it has run, its output schema speaks."""

    tool: Tool
    callable: bool
    """Whether it surely only reads, so that a survey may call it."""
    reads: bool
    """Whether it reads, if only by its name."""
    path: str = ""
    """Where its records are in its value."""
    many: bool = False
    fields: dict[str, None] = field(default_factory=dict)
    keys: set[str] = field(default_factory=set)
    """Of its records, those that hold lists too."""
    records: list[Record] = field(default_factory=list)
    has_failed: bool = False

    def __post_init__(self) -> None:
        schema = as_object(self.tool.definition.get("outputSchema"))
        value = _blank(schema, schema)
        if isinstance(value, dict) and list(value) == ["result"]:
            value = value["result"]
        self.many = self.named_many
        if has_shape := _locate(value, self.named_many):
            self.path, self.many = has_shape
            self.fields = {name: None for row in self.rows(value) for name in _fields(row)}
            self.keys = {key for row in self.rows(value) for key in row}

    @cached_property
    def action(self) -> Action | None:
        return next(iter(named_actions(words(self.tool.local_name))), None)

    @cached_property
    def noun(self) -> list[str]:
        """What it acts on: `order lines` in `shop_list_order_lines_by_id`."""
        named = list(takewhile(lambda word: word not in _QUALIFIERS, words(self.tool.local_name)))
        known = " ".join(VERBS_BY_RISK.values()).split()
        verbs = [at for at, word in enumerate(named) if named_actions([word])]
        verbs = verbs or [at for at, word in enumerate(named[:1]) if word in known]
        named = [word if word not in _NOISE and word.isalpha() else "" for word in named]
        after, before = (named[verbs[0] + 1 :], named[: verbs[0]]) if verbs else (named, [])
        return list(filter(None, after)) or list(filter(None, before))

    @cached_property
    def resource(self) -> str:
        return singular(self.noun[-1]) if self.noun else ""

    @property
    def named_many(self) -> bool:
        """`get_issues` gives a list, and `issues_get` does not."""
        leads = named_actions(words(self.tool.local_name)[-1:]) == ["get"]
        is_plural = self.noun[-1:] != [self.resource] and not leads
        return self.action in ("list", "search") or is_plural

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        return {each.name: each for each in parameters_of(self.tool.input_schema, [])}

    @cached_property
    def required(self) -> list[str]:
        return [name for name, each in self.parameters.items() if each.required]

    @property
    def is_paged(self) -> bool:
        return any(PAGING.intersection(words(name)) for name in self.parameters)

    def learn(self, arguments: JsonObject, value: Any) -> list[Record]:
        """Take in one reply, and give its records."""
        if not has_content(value) or not (place := _locate(value, self.named_many)):
            return []
        if not self.records:
            (self.path, self.many), self.fields, self.keys = place, {}, set()
        rows = self.rows(value)[:_MAX_RECORDS]
        found = [Record(_fields(row), arguments) for row in rows]
        self.keys.update(*rows)
        self.records += found
        self.fields |= {name: None for record in found for name in record.fields}
        return found

    def rows(self, value: Any) -> list[JsonObject]:
        found = expression(joined("value", self.path)).evaluate({"value": value})
        rows = found if isinstance(found, list) else [found]
        return [row for row in rows if isinstance(row, dict)]

    def values(self, name: str) -> list[Any]:
        found = (record.fields.get(name) for record in self.records)
        return list(dict.fromkeys(value for value in found if value not in (None, "")))


def _locate(value: Any, named_many: bool, depth: int = 0) -> tuple[str, bool] | None:
    """The path of the records, and whether they are a list."""
    if isinstance(value, list):
        return ("", True) if value and isinstance(value[0], dict) else None
    if not isinstance(value, dict) or not value:
        return None
    inner = {key: each for key, each in value.items() if not _is_envelope(key, each)}
    plain = [key for key, each in inner.items() if not isinstance(each, dict | list)]
    lists = [key for key, each in inner.items() if isinstance(each, list) and _locate(each, True)]
    if lists and "id" not in value and (named_many or not plain):
        key = max(lists, key=lambda name: len(value[name]))
        is_connection = isinstance(value[key][0].get("node"), dict)
        return f"{quoted(key)}{'[].node' * is_connection}", True
    if len(inner) == 1 and not plain and depth < 3:
        ((key, each),) = inner.items()
        below = _locate(each, named_many, depth + 1)
        return below and (joined(quoted(key), below[0]), below[1])
    return ("", False) if plain else None


def _fields(row: JsonObject) -> JsonObject:
    def walk(value: JsonObject, path: Sequence[str]) -> Iterator[tuple[str, Any]]:
        for key, inner in value.items():
            if isinstance(inner, dict) and len(path) < 3:
                yield from walk(inner, [*path, quoted(key)])
            elif not isinstance(inner, dict | list):
                yield joined(*path, quoted(key)), inner

    return dict(islice(walk(row, []), _MAX_FIELDS))


def _blank(schema: JsonObject, root: JsonObject, depth: int = 0) -> Any:
    """A value of the schema's shape, with null for each plain value."""
    schema = flatten(schema, root)
    if depth < 5 and "items" in schema:
        return [_blank(as_object(schema["items"]), root, depth + 1)]
    properties = as_object(schema.get("properties")) if depth < 5 else {}
    members = islice(properties.items(), _MAX_FIELDS >> depth)
    return {name: _blank(as_object(each), root, depth + 1) for name, each in members} or None
