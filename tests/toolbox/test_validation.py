import json
import socket

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.strategies import json_objects, schemas
from toolsift.base.errors import Refusal
from toolsift.toolbox.validation import Validator, coerce_arguments, unwrap_call


def taking(**properties):
    return {"type": "object", "properties": properties}


def test_every_wrong_field_is_named_with_what_was_expected():
    line = {**taking(sku={"type": "string"}), "required": ["sku"]}
    schema = taking(
        state={"enum": ["open", "paid"]},
        limit={"anyOf": [{"type": "integer", "maximum": 50}, {"type": "null"}]},
        note={"anyOf": [{"type": "string"}, {"type": "null"}]},
        lines={"type": "array", "items": {"$ref": "#/$defs/line"}},
    ) | {"required": ["id"], "$defs": {"line": line}}
    arguments = {"state": "shut", "limit": 51, "note": 3, "lines": [{"sku": "a"}, {}]}
    assert sorted(Validator(schema).problems(arguments)) == [
        "id: required, but missing",
        "limit: 51 is greater than the maximum of 50",
        "lines[1].sku: required, but missing",
        "note: expected string or null, got 3",
        'state: expected one of "open", "paid", got "shut"',
    ]


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize(
    ("draft", "inner", "good", "bad"),
    [
        ("http://json-schema.org/draft-04/schema#", {"minimum": 1, "exclusiveMinimum": True}, 2, 1),
        ("http://json-schema.org/draft-06/schema#", {"exclusiveMinimum": 1}, 2, 1),
        ("http://json-schema.org/draft-07/schema#", {"items": [{"type": "string"}]}, ["a"], [1]),
        (
            "https://json-schema.org/draft/2019-09/schema",
            {"dependentRequired": {"a": ["b"]}},
            {},
            {"a": 1},
        ),
        ("https://json-schema.org/draft/2020-12/schema", {"prefixItems": [{"const": 1}]}, [1], [2]),
    ],
)
def test_each_draft_is_read_declared_or_not(draft, inner, good, bad, declared):
    validator = Validator(taking(x=inner) | ({"$schema": draft} if declared else {}))
    assert validator.problems({"x": good}) == []
    assert validator.problems({"x": bad}) != []


def test_nothing_is_fetched(tmp_path):
    (tmp_path / "s.json").write_text('{"type": "string"}')
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/s.json"
        file = (tmp_path / "s.json").as_uri()
        schema = taking(a={"$ref": url}, b={"$ref": file}, c={"type": "integer"}) | {"$schema": url}
        problems = Validator(schema).problems({"a": 1, "b": 1, "c": "x"})
        assert problems == ['c: expected integer, got "x"']
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_recursive_schema_is_followed_all_the_way_down():
    schema = taking(
        name={"type": "string"}, child={"$ref": "#"}, twin={"$ref": "#/properties/name"}
    )
    problems = Validator(schema).problems({"child": {"child": {"twin": 1}}})
    assert problems == ["child.child.twin: expected string, got 1"]


def test_a_schema_built_to_take_for_ever_is_checked_in_outline():
    chain = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)}
    bomb = taking(a={"$ref": "#/$defs/d0"}, b={"type": "string"}) | {"$defs": chain | {"d60": {}}}
    assert Validator(bomb).problems({"a": 1, "b": 1}) == ["b: expected string, got 1"]
    forked = {"anyOf": [taking(a={"$ref": "#"}) | {"required": [name]} for name in "xyz"]}
    deep = json.loads('{"a":' * 60 + "1" + "}" * 60)
    assert Validator(forked).problems(deep) == []
    assert Validator(forked).problems({"a": 1}) != []
    assert Validator({"$ref": "#", "required": ["a"]}).problems({}) == ["a: required, but missing"]
    assert Validator(taking(a={"pattern": "^(?=a)(a+)+$"})).problems({"a": "a" * 80 + "!"}) != []


@pytest.mark.parametrize(
    ("schema", "closed"),
    [
        (taking(a={}), True),
        (taking(), True),
        (taking(a={}) | {"additionalProperties": True}, True),
        ({"allOf": [taking(a={})]}, True),
        ({"type": "object"}, False),
        (taking(a={}) | {"additionalProperties": {"type": "integer"}}, False),
    ],
)
def test_a_write_takes_no_unknown_argument_unless_it_is_a_map(schema, closed):
    assert bool(Validator(schema, strict=True).problems({"zzz": 1})) == closed
    assert Validator(schema).problems({"zzz": 1}) == []


def test_a_read_refuses_only_an_unknown_argument_that_is_a_slip():
    validator = Validator({"properties": {"status": {}, "reason": {}}})
    assert validator.problems({"stauts": "paid"}) == [
        "stauts: not a parameter of this tool; did you mean status?"
    ]
    assert validator.problems({"amount": 1}) == validator.problems({"status": 1, "stauts": 1}) == []


@given(schemas, json_objects)
def test_the_verdict_agrees_with_the_reference_validator(schema, value):
    expected = jsonschema.Draft202012Validator(schema).is_valid(value)
    assert (Validator(schema).problems(value) == []) == expected


@given(json_objects, json_objects, st.booleans())
def test_no_schema_crashes_validation(schema, value, strict):
    assert all(isinstance(p, str) for p in Validator(schema, strict=strict).problems(value))


@given(json_objects)
def test_arguments_sent_as_text_arrive_unchanged(arguments):
    assert coerce_arguments(json.dumps(arguments)) == arguments
    assert coerce_arguments(json.dumps(json.dumps(arguments))) == arguments


@pytest.mark.parametrize("value", ['{"a": ', "[1]", [1], 5, "words", '{"a":' * 5000, False])
def test_other_shapes_are_refused_and_never_become_empty(value):
    with pytest.raises(Refusal, match="Nothing was sent"):
        coerce_arguments(value)


@pytest.mark.parametrize(
    "params",
    [
        {"name": "s__t", "arguments": {"a": 1}},
        {"name": "s__t", "arguments": '{"a": 1}'},
        {"name": "s__t", "arguments": '{"name": "s__t", "arguments": {"a": 1}}'},
        {"arguments": {"name": "s__t", "arguments": '{"a": 1}'}},
        {"arguments": {"name": "s__t", "a": 1}},
    ],
)
def test_a_misshapen_call_is_repaired(params):
    assert unwrap_call(coerce_arguments(params)) == ("s__t", {"a": 1})


def test_a_tools_own_name_parameter_is_kept_and_a_stray_one_is_not_dropped():
    assert unwrap_call({"name": "s__t", "arguments": {"name": "Ana"}}) == ("s__t", {"name": "Ana"})
    with pytest.raises(Refusal, match="a must go inside"):
        unwrap_call({"name": "s__t", "a": 1})
