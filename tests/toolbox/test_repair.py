"""Arguments are forgiven as servers forgive them, and results are fit to hand on."""

import base64
import copy
import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp_types import CallToolResult

from tests.server.harness import ERAS, gateway, raw, scripted, sdk, text_of
from tests.strategies import json_objects, json_values, schemas
from toolsift.base.errors import ServerError
from toolsift.protocol.repair import repaired_result
from toolsift.toolbox.validation import ArgumentValidator

INTEGER, TEXT, NULL = {"type": "integer"}, {"type": "string"}, {"type": "null"}


def taking(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def checked(inner, value):
    schema = taking(x=inner) | {"$defs": {"point": taking("x", x=INTEGER, label=TEXT)}}
    return ArgumentValidator(schema).checked({"x": value})


@pytest.mark.parametrize(
    ("inner", "sent", "meant"),
    [
        (INTEGER, "5", 5),
        (INTEGER, " -5.0 ", -5),
        (INTEGER, "12345678901234567890123", 12345678901234567890123),
        ({"type": "number"}, "1.5e3", 1500.0),
        ({"type": "boolean"}, "False", False),
        ({"type": "boolean"}, 1, True),
        ({"enum": [1, 2]}, "2", 2),
        ({"type": "integer", "enum": [1, 2]}, "2", 2),
        ({"anyOf": [INTEGER, NULL]}, "5", 5),
        ({"anyOf": [INTEGER, NULL]}, "null", None),
        ({"type": "array", "items": INTEGER}, '["1", 2]', [1, 2]),
        ({"$ref": "#/$defs/point"}, '{"x": "1", "label": null}', {"x": 1}),
        ({"anyOf": [{"$ref": "#/$defs/point"}, NULL]}, {"x": "1", "label": None}, {"x": 1}),
        (taking("size", size=TEXT | {"default": "css"}), {}, {"size": "css"}),
        (taking(**{"0": INTEGER, "a/b": INTEGER}), {"0": "1", "a/b": None}, {"0": 1}),
        (
            {"oneOf": [taking(kind={"const": k}, n={"type": k}) for k in ("boolean", "integer")]},
            {"kind": "integer", "n": "1"},
            {"kind": "integer", "n": 1},
        ),
    ],
)
def test_what_servers_forgive_is_repaired(inner, sent, meant):
    arguments, problems = checked(inner, sent)
    assert (json.dumps(arguments), problems) == (json.dumps({"x": meant}), [])


@pytest.mark.parametrize(
    ("inner", "value"),
    [
        (TEXT, "[1]"),
        ({"type": ["integer", "string"]}, "5"),
        ({"anyOf": [TEXT, NULL]}, None),
        ({"anyOf": [TEXT, NULL]}, "null"),
        ({"type": "string", "enum": ["a"], "nullable": True}, None),
        ({"allOf": [{"$ref": "#/$defs/point"}], "nullable": True}, None),
        ({"type": "string", "x-nullable": True}, None),
        ({"type": "number", "multipleOf": 0.01}, 19.99),
        ({"type": "file"}, "a"),
        ({"type": "integer", "enum": ["1", "2"]}, 1),
        ({"oneOf": [INTEGER, {"type": "number"}]}, 1),
        (taking("id", id=TEXT | {"readOnly": True}), {}),
        (taking("id", id=TEXT | {"default": None}), {}),
        ({"allOf": [taking(**{n: {}}) | {"additionalProperties": False} for n in "ab"]}, {"a": 1}),
    ],
)
def test_what_the_generator_meant_to_allow_passes_unchanged(inner, value):
    assert checked(inner, value) == ({"x": value}, [])


@pytest.mark.parametrize(
    ("inner", "value", "problem"),
    [
        (INTEGER, "five", 'x: expected integer, got "five"'),
        (INTEGER, "1.5", 'x: expected integer, got "1.5"'),
        ({"type": "number"}, "1e999", 'x: expected number, got "1e999"'),
        ({"type": "boolean"}, 2, "x: expected boolean, got 2"),
        ({"type": "array"}, '{"a": 1}', "x: expected array"),
        (INTEGER | {"maximum": 3}, "5", "x: 5 is greater than the maximum of 3"),
        (taking("id", id=TEXT), {"id": None}, "x.id: expected string, got null"),
        ({"type": "array", "items": TEXT}, [None], "x[0]: expected string, got null"),
        ({"additionalProperties": TEXT}, {"a": None}, "x.a: expected string, got null"),
        ({"type": "INT", "required": True, "title": None}, "a", "x: expected integer"),
        ({"minimum": 1, "exclusiveMinimum": True, "nullable": True}, 1, "x: 1 is less than or"),
        ({"type": "array"}, "[" * 100 + "]" * 100, "arguments: nested more than 64"),
    ],
)
def test_the_rest_is_refused(inner, value, problem):
    (found,) = checked(inner, value)[1]
    assert found.startswith(problem)


_sloppy = st.recursive(
    st.sampled_from([None, 1, True, "1", "true", "null", "[1]", '["1"]', '{"a": "1"}', "a"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=5,
)


@given(schemas, st.dictionaries(st.sampled_from("abc"), _sloppy))
def test_a_valid_value_never_changes_and_what_passes_is_valid(schema, given_arguments):
    before = json.dumps(given_arguments)
    arguments, problems = ArgumentValidator(schema).checked(given_arguments)
    assert json.dumps(given_arguments) == before
    assert jsonschema.Draft202012Validator(schema).is_valid(arguments) == (problems == [])
    for name, value in given_arguments.items():
        if jsonschema.Draft202012Validator(schema["properties"].get(name, {})).is_valid(value):
            assert json.dumps(arguments[name]) == json.dumps(value)


@given(json_objects, json_objects)
def test_no_schema_crashes_the_repair(schema, arguments):
    assert isinstance(ArgumentValidator(schema).checked(arguments)[0], dict)


async def test_policy_and_the_server_see_the_repaired_arguments():
    mode = {"enum": ["soft", "hard"], "default": "hard"}
    schema = taking("mode", limit=INTEGER, force={"type": "boolean"}, after=TEXT, mode=mode)
    servers = {"s": scripted(tools=[{"name": "wipe", "inputSchema": schema}])}
    rules = [{"arguments": {"force": {"glob": [True]}}, "action": "deny"}]
    async with gateway(servers, policy={"rules": rules}) as served:
        sent = await served.toolbox.call("s__wipe", {"limit": "5", "force": "no", "after": None})
        assert sent.data == {"limit": 5, "force": False, "mode": "hard"}
        assert (await served.toolbox.call("s__wipe", {"force": "yes"})).failure == "denied"
        refused = await served.toolbox.call("s__wipe", {"limit": "five"})
        assert 'mode?: "soft"|"hard" = "hard"' in refused.text


def text(words):
    return {"type": "text", "text": words}


JPEG = base64.b64encode(b"\xff\xd8\xff\xe0" + bytes(range(240, 256))).decode()
PHOTO = {"type": "image", "data": JPEG, "mimeType": "image/jpeg"}
SVG = {"uri": "toolsift://image", "mimeType": "image/svg+xml", "blob": "PHN2Zy8+"}
MALFORMED = [
    ({"content": ["a", 1, None]}, [text("a"), text("1")]),
    ({"content": "a"}, [text("a")]),
    ({"content": {"text": "a"}}, [text("a")]),
    ({"toolResult": {"content": [text("a")]}}, [text("a")]),
    ({"toolResult": {"id": 1}, "content": []}, [text('{"id":1}')]),
    ({"rows": [1]}, [text('{"rows":[1]}')]),
    ({"content": [text({"id": 1})]}, [text('{"id":1}')]),
    ({"content": [{"type": "json", "json": 1}]}, [text('{"type":"json","json":1}')]),
    ({"content": [text("a") | {"annotations": None, "_meta": None}], "_meta": None}, [text("a")]),
    ({"content": [text("a") | {"annotations": {"priority": 5}}]}, [text("a")]),
    ({"content": [text("cut \ud83d")]}, [text("cut \ufffd")]),
    ({"content": [text(""), PHOTO | {"mimeType": "image/png"}]}, [PHOTO]),
    ({"content": [{"type": "image", "data": f"data:image/jpeg;base64,{JPEG}"}]}, [PHOTO]),
    ({"content": [PHOTO | {"data": JPEG.replace("/", "_").rstrip("=") + "\n"}]}, [PHOTO]),
    ({"content": [PHOTO | {"data": ""}]}, [text("s sent an empty image block.")]),
    (
        {"content": [PHOTO | {"data": "a.png"}]},
        [text("s sent an image block whose data is not base64: a.png")],
    ),
    (
        {"content": [{"type": "image", "data": SVG["blob"], "mime_type": SVG["mimeType"]}]},
        [{"type": "resource", "resource": SVG}],
    ),
    (
        {"content": [{"type": "resource_link", "uri": "a://b", "size": None}]},
        [{"type": "resource_link", "uri": "a://b", "name": "a://b"}],
    ),
]


@pytest.mark.parametrize("era", ERAS)
async def test_the_official_client_takes_each_malformed_result(era):
    async with gateway({"s": scripted()}, mode="direct") as served, sdk(served, era) as client:
        for sent, content in MALFORMED:
            if "\\ud83d" in json.dumps(sent):  # The client cannot send half an emoji.
                assert (await served.toolbox.call("s__reply", {"result": sent})).content == content
            else:
                result = await client.call_tool("s__reply", {"result": sent})
                blocks = result.model_dump(mode="json", by_alias=True, exclude_none=True)["content"]
                assert (blocks, result.is_error) == (content, False)


@pytest.mark.parametrize(
    "result",
    [
        {"content": [], "isError": "true"},
        {"content": [], "isError": 1},
        {"content": [], "is_error": True},
        {"error": "no such order"},
        {"toolResult": {"content": [], "isError": True}},
    ],
)
def test_a_failure_in_another_spelling_is_still_a_failure(result):
    assert repaired_result(result, "s")["isError"] is True


_blocks = st.fixed_dictionaries(
    {"type": st.sampled_from(["text", "image", "audio", "resource", "resource_link", "other"])},
    optional={
        **dict.fromkeys(["text", "data", "mimeType", "uri", "name", "annotations"], json_values),
        "resource": st.dictionaries(st.sampled_from(["uri", "text", "blob"]), json_values),
    },
)
_results = st.fixed_dictionaries(
    {},
    optional={
        "content": st.lists(_blocks | json_values, max_size=3) | json_values,
        **dict.fromkeys(["isError", "_meta", "toolResult", "other"], json_values),
    },
)


@given(_results)
def test_any_result_becomes_valid_and_a_repaired_one_is_left_alone(result):
    before = copy.deepcopy(result)
    repaired = repaired_result(result, "s")
    CallToolResult.model_validate_json(json.dumps(repaired), strict=True)
    assert result == before
    assert repaired_result(repaired, "s") == repaired


async def test_an_errors_data_is_shown():
    error = {"code": -32602, "message": "Invalid params", "data": {"reason": "no such branch"}}
    async with gateway({"s": scripted()}) as served, raw(served) as client:
        assert "no such branch" in text_of(await client.call("s__reply", {"error": error}))


async def test_a_modern_client_is_given_the_page_to_open_and_never_the_legacy_code():
    page = {"mode": "url", "url": "https://example.com/connect", "elicitationId": "1"}
    error = {"code": -32042, "message": "Connect first", "data": {"elicitations": [page]}}
    servers = {"s": scripted(extras=True, fail={"prompts/get": error})}
    async with gateway(servers) as served, raw(served, "modern") as client:
        assert page["url"] in text_of(await client.call("s__reply", {"error": error}))
        with pytest.raises(ServerError, match=page["url"]) as raised:
            await client.request("prompts/get", {"name": "s__greet"})
        assert (raised.value.code, raised.value.data) == (-32603, error["data"])
