"""A first workflow file, from what a live server showed."""

from typing import Any

import yaml

from toolsift.authoring.check import payload
from toolsift.authoring.check.gates import Observation
from toolsift.authoring.check.outcome import Outcome
from toolsift.base.jsonvalue import as_object
from toolsift.catalog import Tool
from toolsift.catalog.hidden import strip_hidden
from toolsift.catalog.schema import with_branches
from toolsift.text.words import words

_MOST_NEEDS = 12
_PAGING = frozenset({"next", "prev", "previous", "cursor", "page", "more"})
"""Such a field is null on some page, and gate 4 would then fail."""


def draft(outcome: Outcome) -> str:
    """Nothing is confirmed for the author: guesses are left as comments."""
    seen = outcome.seen
    lines = [
        f"# Drafted from the tools listed at {seen.time}. Edit it to match the real workflow.",
        f"server: {_flow(seen.server.name)}",
        *("", "# Gate 1. Keep the tools that the workflow uses.", "needs:", *_needs(seen)),
        *("", "# Gate 2. A tool that declares itself read-only.", _invoke(seen)),
        *("", "# Gate 3. Put in the id of a resource that you know exists.", _identify(seen)),
        *("", "# Gate 4. Keep the fields that the next step needs.", _read(seen)),
        *("", "# Gate 5. Give each `owner: human`, or the `tool:` that brings it about."),
        "prerequisites:",
        *_prerequisites(outcome),
    ]
    return outcome.masker.known("\n".join(lines)) + "\n"


def _flow(value: Any) -> str:
    """One line of YAML, whatever the text holds."""
    style = '"' if not str(value).isascii() or "\\" in repr(value) else None
    text = yaml.safe_dump(
        [value], default_flow_style=True, default_style=style, sort_keys=False, width=10**9
    )
    return text.strip()[1:-1]


def _required(tool: Tool) -> list[str]:
    required = tool.input_schema.get("required")
    return [name for name in tool.parameters if isinstance(required, list) and name in required]


def _needs(seen: Observation) -> list[str]:
    usable = [tool for name, tool in seen.tools.items() if name not in seen.barred]
    chosen = [t for t in usable if t.steps or t.local_name not in seen.readers] or usable
    lines = [f"  - {_flow({'tool': t.local_name, 'arguments': _required(t)})}" for t in chosen]
    return lines[:_MOST_NEEDS] + [f"  #{line[1:]}" for line in lines[_MOST_NEEDS:]]


def _readers(seen: Observation) -> list[Tool]:
    return [tool for tool in seen.server.tools if tool.annotations.get("readOnlyHint") is True]


def _invoke(seen: Observation) -> str:
    if tool := seen.probe_call("invoke").tool:
        return f"invoke: {_flow({'tool': tool, 'arguments': {}})}"
    example = min(_readers(seen), key=lambda tool: len(_required(tool)), default=None)
    return f"# invoke: {_flow(_template(example, 'VALUE'))}"


def _identify(seen: Observation) -> str:
    def fit(tool: Tool) -> tuple[bool, bool, int]:
        by_id = any("id" in words(name) for name in _required(tool))
        return not by_id, "get" not in words(tool.local_name), len(_required(tool))

    example = min(filter(_required, _readers(seen)), key=fit, default=None)
    path = _id_field(example) if example else None
    line = _flow({**_template(example, "ID"), "path": path or "FIELD", "equals": "ID"})
    return f"# identify: {line}" + "\n# FIELD is where its result repeats the id." * (not path)


def _id_field(tool: Tool) -> str | None:
    """Only an output schema can tell, as this tool has not been called."""
    schema = as_object(tool.definition.get("outputSchema"))
    fields = {
        n for part in with_branches(schema, schema) for n in as_object(part.get("properties"))
    }
    by_id = any("id" in words(name) for name in _required(tool))
    return next((name for name in (*_required(tool), *["id"] * by_id) if name in fields), None)


def _template(tool: Tool | None, blank: str) -> dict[str, Any]:
    if tool is None:
        return {"tool": "TOOL", "arguments": {}}
    return {"tool": tool.local_name, "arguments": dict.fromkeys(_required(tool), blank)}


def _read(seen: Observation) -> str:
    result = seen.probe_call("invoke").result
    if result is None or result.is_error:
        return "# read: {invoke: [FIELD], identify: [FIELD]}"
    values = {name: payload.field(result, name) for name in payload.field_names(result)}
    usable = [
        name
        for name, value in values.items()
        if name.isidentifier() and value is not None and not payload.flaw_of_value(value)
        if _PAGING.isdisjoint(words(name))
    ]
    ids = [name for name in usable if "id" in words(name)]
    return f"read: {_flow({'invoke': (ids or usable)[:3]})}"


def _prerequisites(outcome: Outcome) -> list[str]:
    lines = []
    for entry in outcome.gates[-1].prerequisites:
        if not entry["reachable"]:
            notes = [f"{said['where']}: {said['quote']}" for said in entry["stated"]]
            notes += [f"perhaps tool: {name}" for name in entry["suggestions"]]
            lines += [f"  # {_comment(note)}" for note in notes]
            lines.append(f"  - {_flow({'name': entry['name']})}")
    return lines or ["  # - {name: editor approval, owner: human}"]


def _comment(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(strip_hidden(text).split())))
