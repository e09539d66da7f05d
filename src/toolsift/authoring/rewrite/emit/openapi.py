"""An OpenAPI Overlay (version 1.0.0) that puts an overlay's words into an API's document."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import deepcopy
from operator import itemgetter
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from toolsift.authoring.rewrite.emit.wording import Emitted, Unplaceable, Wording
from toolsift.base.errors import InputError
from toolsift.base.files import parse_yaml, read_text
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.catalog.schema import follow
from toolsift.config.yamltext import UnaliasedDumper

Route = tuple[str | int, ...]
"""Keys and indexes from an operation to something in it, through any `$ref` on the way."""

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
_LONGEST_NAME = 56
_MAX_DOCUMENT_BYTES = 64 * 2**20
_MOST_REFERENCES = 20


class _Operation:
    """Holds one operation, and the route to the object that describes each of its inputs."""

    def __init__(self, document: JsonObject, path: str, method: str) -> None:
        self.document, self.path, self.method = document, path, method
        self.item = document["paths"][path]
        self.stated = self.item[method]
        shared = [self._resolved(each) for each in _listed(self.item.get("parameters"))]
        own = _listed(self.stated.get("parameters"))
        overridden = {_identity(self._resolved(each)) for each in own}
        self.inherited = [each for each in shared if _identity(each) not in overridden]
        self.whole = {**self.stated, "parameters": own + self.inherited}
        self.inputs = dict(self._inputs())
        self.names = list(self._names())

    def _names(self) -> Iterator[str]:
        """What generators name its tool after, the surest first. FastMCP stops at `__`."""
        stated = str(self.stated.get("operationId") or "")
        yield from (stated, _slug(stated), _slug(stated.split("__")[0]))
        yield _slug(str(self.stated.get("summary") or "")) if not stated else ""
        yield _slug(f"{self.method.upper()}_{self.path}")

    def _inputs(self) -> Iterator[tuple[str, Route]]:
        for index, each in enumerate(map(self._resolved, self.whole["parameters"])):
            # A description in the schema is shown in place of the parameter's own.
            inner = ("schema",) * ("description" in self._resolved(each.get("schema")))
            for name in (each.get("name"), f"{each.get('name')}__{each.get('in')}"):
                yield str(name), ("parameters", index, *inner)
        content = as_object(self._resolved(self.stated.get("requestBody")).get("content"))
        for media in list(content)[:1]:
            route = ("requestBody", "content", media, "schema")
            schema = self._resolved(as_object(content[media]).get("schema"))
            fields = list(self._fields(schema, route, _MOST_REFERENCES))
            title = re.sub(r"\W", "_", str(schema.get("title", "body")).lower(), flags=re.A)
            yield from fields or [("body", route), (title, route)] * bool(schema)

    def _fields(self, schema: JsonObject, route: Route, depth: int) -> Iterator[tuple[str, Route]]:
        for index, part in enumerate(_listed(schema.get("allOf")) if depth else ()):
            yield from self._fields(self._resolved(part), (*route, "allOf", index), depth // 2)
        for name in as_object(schema.get("properties")):
            yield name, (*route, "properties", name)

    def _resolved(self, node: Any) -> JsonObject:
        """Empty for a reference that leaves the document, or leads nowhere."""
        for _ in range(_MOST_REFERENCES):
            if not isinstance(reference := as_object(node).get("$ref"), str):
                return as_object(node)
            node = follow(reference, self.document)
        return {}

    def at(self, route: Route) -> JsonObject:
        node: Any = self.whole
        for step in route:
            node = node[step] if isinstance(step, int) else self._resolved(node)[step]
        return self._resolved(node)

    def own_copy(self, route: Route) -> JsonObject:
        """The same, after all that it shares on the way there is copied into the operation."""
        if route[0] == "parameters" and self.inherited:
            self.whole["parameters"][-len(self.inherited) :] = deepcopy(self.inherited)
            self.stated["parameters"], self.inherited = self.whole["parameters"], []
        node: Any = self.stated
        for step in route:
            if "$ref" in as_object(child := node[step]):
                beside = {key: value for key, value in child.items() if key != "$ref"}
                node[step] = deepcopy(self._resolved(child)) | beside
            node = node[step]
        return as_object(node)


def openapi_overlay(all_wordings: Sequence[Wording], source: Path, folder: Path) -> Emitted:
    """`folder` is where the Overlay will be, from which it points to `source`."""
    before = parse_yaml(read_text(source, max_bytes=_MAX_DOCUMENT_BYTES), str(source))
    if not str(as_object(before).get("openapi", "")).startswith("3"):
        raise InputError(f"{source} is not an OpenAPI 3 document. Name one with --source.")
    document = json.loads(json.dumps(before))  # A copy in which YAML's aliases share nothing.
    operations = [
        _Operation(document, path, method)
        for path, item in as_object(document.get("paths")).items()
        for method in _METHODS
        if isinstance(as_object(item).get(method), dict)
    ]
    notes: dict[_Operation, dict[Route, str]] = {}
    unplaced = {}
    for wording in all_wordings:
        try:
            operation = _operation_of(wording, operations)
            if operation in notes:
                raise Unplaceable("another tool has the same operation")
            notes[operation] = dict(_notes(wording, operation))
            operation.stated |= {"description": wording.description} if wording.description else {}
        except Unplaceable as reason:
            unplaced[wording.tool.name] = str(reason)
    _write_notes(operations, notes)
    if not (actions := list(_actions(json.loads(json.dumps(before)), document, "$"))):
        return Emitted(b"", unplaced)
    title = as_object(document.get("info")).get("title") or source.name
    overlay = {
        "overlay": "1.0.0",
        "info": {"title": f"Tool descriptions for {title}", "version": "1.0.0"},
        "extends": quote(Path(os.path.relpath(source, folder)).as_posix()),
        "actions": actions,
    }
    text = yaml.dump(overlay, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
    return Emitted(text.encode(), unplaced, "Apply it with any tool for OpenAPI Overlays.")


def _operation_of(wording: Wording, operations: Sequence[_Operation]) -> _Operation:
    """By its name, or else, for a tool that was renamed, by the text that it is listed with."""
    tool = wording.tool
    by_name = ([o for o in operations if o.names[rank] == tool.local_name] for rank in range(5))
    texts = {
        each: each.stated.get("description") or each.stated.get("summary") for each in operations
    }
    by_text = [each for each in operations if texts[each] == tool.description]
    for found in filter(None, (*by_name, by_text)):
        if len(found := [each for each in found if each in by_text] or found) == 1:
            return found[0]
        raise Unplaceable(f"{len(found)} operations fit it. Give each its own `operationId`")
    raise Unplaceable("no operation has its name or its description")


def _notes(wording: Wording, operation: _Operation) -> Iterator[tuple[Route, str]]:
    for name, note in wording.notes.items():
        route = operation.inputs.get(name)
        if route is None or not operation.at(route):
            raise Unplaceable(f"its operation does not itself define `{name}`")
        # FastMCP adds these words again where two inputs have one name.
        yield route, re.sub(r" ?\(\w+ parameter\)", "", note) if "__" in name else note


def _write_notes(
    operations: Sequence[_Operation], notes: dict[_Operation, dict[Route, str]]
) -> None:
    """A shared component takes a note only if every operation that has it as an input agrees."""
    wanted: dict[int, set[str | None]] = defaultdict(set)
    for each in operations:
        for route in set(each.inputs.values()):
            wanted[id(each.at(route))].add(notes.get(each, {}).get(route))
    changes = [
        (len(wanted[id(each.at(route))]) > 1, each, route, note)
        for each in notes
        for route, note in notes[each].items()
    ]
    # Copies come last, so that they hold the notes that were agreed on.
    for is_disputed, each, route, note in sorted(changes, key=itemgetter(0)):
        (each.own_copy(route) if is_disputed else each.at(route))["description"] = note


def _actions(before: JsonObject, after: JsonObject, target: str) -> Iterator[JsonObject]:
    """An update merges objects and appends to arrays, so what is replaced is removed first."""
    update, inner = {}, list[JsonObject]()
    for key, new in after.items():
        if (old := before.get(key)) == new:
            continue
        place = f"{target}[{_quoted(key)}]"
        if _is_merged(old, new):
            inner += _actions(as_object(old), new, place)
        elif isinstance(old, list) and _are_merged(old, new):
            names = [as_object(each).get("name") for each in old]
            for index, name in enumerate(names):
                by_name = isinstance(name, str) and names.count(name) == 1
                item = f"[?(@.name=={_quoted(name)})]" if by_name else f"[{index}]"  # type: ignore[arg-type]
                inner += _actions(as_object(old[index]), as_object(new[index]), place + item)
        else:
            if isinstance(old, dict | list):
                yield {"target": place, "remove": True}
            update[key] = new
    yield from [{"target": target, "update": update}] * bool(update) + inner


def _is_merged(old: Any, new: Any) -> bool:
    return isinstance(old, dict) and isinstance(new, dict) and old.keys() <= new.keys()


def _are_merged(old: list[Any], new: list[Any]) -> bool:
    return len(old) == len(new) and all(map(_is_merged, old, new))


def _quoted(text: str) -> str:
    """As RFC 9535 writes a string in single quotes."""
    inner = json.dumps(text, ensure_ascii=False)[1:-1].replace('\\"', '"').replace("'", "\\'")
    return f"'{inner}'"


def _slug(text: str) -> str:
    words = re.sub(r"\W", "", re.sub(r"[\s.-]+", "_", text), flags=re.A)
    return re.sub("_+", "_", words).strip("_")[:_LONGEST_NAME]


def _identity(parameter: JsonObject) -> str:
    return f"{parameter.get('in')} {parameter.get('name')}"


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


class _Dumper(UnaliasedDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Quoted unless it starts with a letter, as YAML 1.2 has numbers that PyYAML does not."""
        style = None if re.match("[A-Za-z$]", data) and data.isprintable() else '"'
        is_block = "\n" in data and data.replace("\n", "").isprintable()
        return self.represent_scalar("tag:yaml.org,2002:str", data, "|" if is_block else style)


_Dumper.add_representer(str, _Dumper.represent_str)
