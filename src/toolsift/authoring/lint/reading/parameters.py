"""Each parameter, with all that the schema and the prose say about it."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeGuard

from toolsift.authoring.lint.reading.vocabulary import name_words
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.catalog.card import Statement
from toolsift.catalog.schema import follow
from toolsift.text.words import fold

MAX_NOTE = 2000
_TOKEN = re.compile(r"[\w$-]{1,64}")
_ENTRY = re.compile(
    r"(?:^|(?<=[ ,;]))[`'\"*]{0,2}([a-z_][\w-]{0,40})[`'\"*]{0,2}(?: ?\([^()]{1,40}\))?(?::| -) "
)
_NAMED = re.compile(
    r"\b(?:parameter|argument|parametro) [`'\"]?(\w{1,40})|[`'\"]([a-z]\w{1,40})[`'\"] "
    r"(?:param|arg)|^(?:- )?[`'\"]?([a-z]\w{0,40})[`'\"]? (?:is|must|e|es) "
)
_LEAD = re.compile(r"(?:[-*] )?[`'\"*]{0,2}([a-z_]\w{0,63})[`'\"*]{0,2}[ :,]")
_NOT_NAMES = {"ctx", "default", "example", "note", "format", "of", "is", "to", "http", "https"}
_INTRODUCES = re.compile(r"[`'\"*]{0,2}(?: ?\(|:| ?[-–—=] | (?:param|arg|(?:is|must)\b))")


@dataclass(frozen=True)
class Parameter:
    name: str
    schema: JsonObject
    """With any `$ref` followed, and the branches of a union merged."""
    required: bool
    note: str
    """What the description says about it."""

    @cached_property
    def words(self) -> list[str]:
        return name_words(self.name)

    @property
    def description(self) -> str:
        text = self.schema.get("description")
        return text[:MAX_NOTE] if isinstance(text, str) else ""

    @cached_property
    def said(self) -> str:
        return f"{self.description} {self.note}".strip()

    @cached_property
    def types(self) -> frozenset[str]:
        return frozenset(_types(self.schema))

    @property
    def choices(self) -> list[Any]:
        """Its fixed values, or those of its items."""
        for schema in (self.schema, as_object(self.schema.get("items"))):
            if isinstance(schema.get("enum"), list):
                return list(schema["enum"])
            if "const" in schema:
                return [schema["const"]]
        return []


def parameters_of(
    schema: JsonObject, statements: Sequence[Statement], explaining: Collection[str] = ()
) -> list[Parameter]:
    """`explaining` holds the sentences that the classifier takes to be about parameters."""
    root = flatten(schema, schema)
    properties = as_object(root.get("properties"))
    required = root.get("required")
    needed = {name for name in required if isinstance(name, str)} if _is_list(required) else set()
    notes = _notes(set(properties), statements, explaining) if properties else {}
    return [
        Parameter(name, flatten(as_object(each), schema), name in needed, notes.get(name, ""))
        for name, each in properties.items()
    ]


def parameters_in_prose(statements: Sequence[Statement]) -> list[Parameter]:
    """For a tool whose schema is not known: those that the description sets out to explain."""
    names: dict[str, None] = {}
    for statement in statements:
        if statement.part == "parameters":
            names |= dict.fromkeys(_ENTRY.findall(statement.text))
        if statement.part != "examples":
            names |= dict.fromkeys("".join(found) for found in _NAMED.findall(statement.text))
    notes = _notes(set(names) - _NOT_NAMES, statements, ())
    return [Parameter(name, {}, False, note) for name, note in notes.items()]


def relabelled(statements: list[Statement], names: Collection[str]) -> list[Statement]:
    """A sentence whose subject is a parameter is about that parameter, whatever else it cues."""

    def is_note(statement: Statement) -> bool:
        lead = _LEAD.match(statement.text)
        return not statement.headed and lead is not None and lead[1] in names

    return [each._replace(part="parameters") if is_note(each) else each for each in statements]


def _notes(
    names: set[str], statements: Sequence[Statement], explaining: Collection[str]
) -> dict[str, str]:
    """For each name, the text from where it is introduced to where the next one is."""
    spellings = {fold(name): name for name in names}
    notes: dict[str, str] = {}
    current = None
    for part, text, _ in statements:
        if part == "examples":
            continue
        mentions = list(_mentions(spellings, text, part, explains=text in explaining))
        if part != "parameters":
            current = None
        elif current and not (mentions and mentions[0][1] < 6) and not _ENTRY.search(text[:50]):
            notes[current] += f" {text[: mentions[0][1] if mentions else None]}"
        for index, (name, start) in enumerate(mentions):
            later = (begin for other, begin in mentions[index + 1 : index + 9] if other != name)
            end = next((begin for begin in later if begin > start + len(name) + 12), len(text))
            begin = start if index or part == "parameters" else 0
            notes[name] = f"{notes.get(name, '')[:MAX_NOTE]} {text[begin:end][:MAX_NOTE]}"
            current = name if part == "parameters" else None
    return {name: note.strip()[:MAX_NOTE] for name, note in notes.items()}


def _mentions(
    spellings: dict[str, str], text: str, part: str, explains: bool
) -> Iterator[tuple[str, int]]:
    """Where a name stands for its parameter: "status" in plain prose is only a word."""
    folded = fold(text)
    entries = part == "parameters" and bool(_ENTRY.search(text[:70]))
    for token in _TOKEN.finditer(folded):
        if not (name := spellings.get(token[0])):
            continue
        marked = folded.endswith(("`", "'", '"', "parameter "), 0, token.start())
        plain = name.isalpha() and name.islower()
        named = marked or not plain or part == "parameters" or explains
        if _INTRODUCES.match(folded, token.end()) if entries else named:
            yield name, token.start()


def flatten(schema: JsonObject, root: JsonObject, depth: int = 0) -> JsonObject:
    """One schema with the keywords of those that it refers to or is a union of."""
    if depth > 3 or schema.keys().isdisjoint(("$ref", "anyOf", "oneOf", "allOf")):
        return schema
    parts = [follow(schema["$ref"], root)] if isinstance(schema.get("$ref"), str) else []
    for keyword in ("anyOf", "oneOf", "allOf"):
        parts += schema[keyword][:8] if _is_list(schema.get(keyword)) else []
    flat = [flatten(as_object(part), root, depth + 1) for part in reversed(parts)]
    merged = {key: value for part in (*flat, schema) for key, value in part.items()}
    if constants := [part["const"] for part in reversed(flat) if "const" in part]:
        merged.setdefault("enum", constants)
    return merged | {"type": sorted({kind for part in (*flat, schema) for kind in _types(part)})}


def _types(schema: JsonObject) -> list[str]:
    stated = schema.get("type")
    kinds = stated if isinstance(stated, list) else [stated]
    return [kind for kind in kinds if isinstance(kind, str) and kind != "null"]


def _is_list(value: Any) -> TypeGuard[list[Any]]:
    return isinstance(value, list)
