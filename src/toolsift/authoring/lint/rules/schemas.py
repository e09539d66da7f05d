"""Definitions that a client or a provider will not take."""

from collections.abc import Iterator
from typing import Any

from toolsift.authoring.lint.findings import ToolReport
from toolsift.authoring.lint.reading.subject import Subject
from toolsift.authoring.lint.rule import Context, Definition, Problem, example, listed, quoted
from toolsift.base.jsonvalue import JsonObject, as_object, compact
from toolsift.catalog.providers import RULES as PROVIDERS
from toolsift.catalog.providers import arrays_without_items, refused_parameters
from toolsift.catalog.schema import follow, with_branches

_GOOD = example("get_order", "Get an order.", id="")
_MAPS = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_VALUES = ("default", "const", "enum", "examples", "example")


def _with_schema(**keywords: Any) -> JsonObject:
    return _GOOD | {"inputSchema": _GOOD["inputSchema"] | keywords}


def _schemas(subject: Subject) -> Iterator[tuple[str, JsonObject]]:
    for key in ("inputSchema", "outputSchema"):
        if isinstance(schema := subject.tool.definition.get(key), dict):
            yield key, schema


def _subschemas(root: JsonObject) -> Iterator[JsonObject]:
    """Every schema inside one, and no data: a default may well hold a key named `$ref`."""
    waiting: list[Any] = [root]
    while waiting:
        node = waiting.pop()
        if isinstance(node, list):
            waiting.extend(node)
        elif isinstance(node, dict):
            yield node
            for key, value in node.items():
                if key not in _VALUES and isinstance(value, dict | list):
                    waiting.extend(as_object(value).values() if key in _MAPS else [value])


@Definition(
    "S501", "error", [example("get_order", "Get an order.", id={"type": "str"})], [_GOOD]
).on_tool
def invalid_schema(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """A schema is not valid JSON Schema, or the input is not an object.

    Some clients drop the tool, and some drop every tool of its server.
    """
    stated = subject.tool.definition.get("inputSchema")
    if as_object(stated).get("type") != "object":
        yield Problem(
            'The protocol requires an inputSchema with `"type": "object"` at its top.',
            'For a tool with no parameters, give `{"type": "object", "properties": {}}`.',
            f"inputSchema: {'absent' if stated is None else compact(stated)[:160]}",
            "root",
        )
    for key, schema in _schemas(subject):
        if fault := _metaschema_fault(schema):
            yield Problem(
                f"Its {key} is not valid JSON Schema.",
                "Correct the keyword at the place shown.",
                fault,
                key,
            )


def _metaschema_fault(schema: JsonObject) -> str | None:
    import jsonschema_rs

    # An unknown dialect would be fetched, and nothing here may reach the network.
    dialect = schema.get("$schema")
    if not isinstance(dialect, str) or "//json-schema.org/draft" not in dialect:
        schema = {key: value for key, value in schema.items() if key != "$schema"}
    try:
        jsonschema_rs.meta.validate(schema)
    except jsonschema_rs.ValidationError as error:
        return f"at /{'/'.join(map(str, error.instance_path))}: {error.message[:200]}"
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        return str(error)[:200]
    return None


@Definition(
    "S502",
    "error",
    [_with_schema(properties={"id": {"$ref": "#/$defs/Id"}})],
    [
        _with_schema(
            properties={"id": {"$ref": "#/$defs/Id"}}, **{"$defs": {"Id": {"type": "string"}}}
        )
    ],
).on_tool
def dangling_ref(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """A `$ref` points to nothing inside its schema.

    The model cannot know the argument's shape, and a client that resolves references may lose every
    tool of the server. A reference to another document counts: clients do not fetch them.
    """
    for key, schema in _schemas(subject):
        stated = {node["$ref"] for node in _subschemas(schema) if isinstance(node.get("$ref"), str)}
        if lost := [ref for ref in sorted(stated)[:500] if follow(ref, schema) is None]:
            yield Problem(
                f"Its {key} has a $ref to {listed(lost)}, which is not there.",
                "Put the definition under `$defs` in the same schema, or write it in place.",
                f'"$ref": {quoted(lost[0])}',
                key,
            )


@Definition(
    "S503",
    "error",
    [_with_schema(oneOf=[{"required": ["id"]}]) | {"name": "orders.get"}],
    [_GOOD],
).on_tool
def rejected_by_provider(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """OpenAI, Anthropic or Gemini rejects the tool's name, a parameter's name or its schema.

    The provider refuses the whole request, so one such tool disables all the others. The rules are
    those for ordinary requests, not for strict mode.
    """
    schema = subject.tool.input_schema
    providers = PROVIDERS.values()
    if names := [each.title for each in providers if not each.tool_name.fullmatch(subject.name)]:
        yield Problem(
            f"Its name is rejected by {listed(names)}.",
            "Use at most 64 letters, digits, _ and -, and start with a letter.",
            quoted(subject.name),
            "name",
        )
    refused = {each.title: bad for each in providers if (bad := refused_parameters(schema, each))}
    if refused:
        bad = sorted({name for names in refused.values() for name in names})
        yield Problem(
            f"The parameter name {listed(bad)} is rejected by {listed(list(refused))}.",
            "Use at most 64 letters, digits and _, and start with a letter.",
            listed(bad),
            "parameters",
        )
    refusers = [each for each in providers if schema.keys() & each.refused_at_root]
    if keywords := [key for key in schema if any(key in one.refused_at_root for one in refusers)]:
        yield Problem(
            f"{listed(keywords)} at the top of an input schema is rejected by "
            f"{listed([each.title for each in refusers])}.",
            "List every property in one object, and say in the description which go together.",
            f"{keywords[0]}: {compact(schema[keywords[0]])[:160]}",
            refusers[-1].title,
        )
    if arrays := list(dict.fromkeys(name for name, _ in arrays_without_items(schema))):
        strict = [each.title for each in providers if each.arrays_need_items]
        yield Problem(
            f"An array without `items` is rejected by {listed(strict)}.",
            'Say what the array holds, such as `"items": {"type": "string"}`.',
            listed(arrays),
            "items",
        )


@Definition("S504", "warning", [_with_schema(required=["order_id"])], [_GOOD]).on_tool
def required_but_undeclared(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """`required` names a parameter that `properties` does not have.

    The model must send an argument of which it knows neither the type nor the meaning.
    """
    schema = subject.tool.input_schema
    required = schema.get("required")
    if not isinstance(required, list) or "patternProperties" in schema:
        return
    branches = with_branches(schema, schema)
    declared = {name for branch in branches for name in as_object(branch.get("properties"))}
    if missing := [name for name in required if isinstance(name, str) and name not in declared]:
        yield Problem(
            f"{listed(missing)} is required, but is not among the properties.",
            "Declare it under `properties`, or take it out of `required`.",
            f"required: {compact(required)[:160]}",
        )


@Definition("S505", "error", [_GOOD, _GOOD], [_GOOD]).on_catalog
def unusable_entry(context: Context) -> Iterator[Problem]:
    """An entry of the server's list has no name, repeats a name or is nested too deeply.

    toolsift leaves that entry out. Other clients may refuse the whole list.
    """
    for server in context.catalog.servers.values():
        for reason in server.skipped:
            yield Problem(
                f"An entry of {server.name} cannot be used.",
                "Give each tool a name of its own, and a schema of ordinary depth.",
                reason,
                f"{server.name}: {reason}",
                tuple(t.name for t in server.tools if reason.startswith(f"{t.local_name} is ")),
            )
