"""A model is told the shape of what a tool returns, and never another user's or a value."""

import json

import pytest

from tests.scripts.kit import opened
from toolsift.base.caller import Caller
from toolsift.catalog import Tool
from toolsift.results.shapes import shape_of
from toolsift.search.signature import returns_outline
from toolsift.toolbox.returns import KIND, forget_shapes

ANN, BOB = Caller("key:ann"), Caller("key:bob")
SHAPE = "{orders: {id: string, status: string, amount: number}[], next: null}"


async def test_a_shape_is_learned_for_one_user_and_lasts():
    async with opened() as (toolbox, _):
        await toolbox.call("s__orders", caller=ANN)
        await toolbox.run(
            '[await call("s__read", path=p) for p in ("a.json", "t.csv")]', caller=ANN
        )
    async with opened() as (toolbox, _):
        hits = await toolbox.search("list orders", also=["write a file"], caller=ANN)
        reply = toolbox.present(hits, caller=ANN)
        assert f"  returns: {SHAPE}" in reply and "one `script`" in reply
        assert SHAPE in (await toolbox.describe("s__orders", caller=ANN)).text
        assert "Its value" not in (await toolbox.describe("s__orders", caller=BOB)).text
        assert "Its value" not in (await toolbox.describe("s__read", caller=ANN)).text
        stored = toolbox.store.get_all(KIND)
        assert {one["version"] for one in stored.values()} == {1}
        assert "ord_" not in json.dumps(stored) and "paid" not in json.dumps(stored)
        forget_shapes(toolbox.store, ANN.user)
        assert toolbox.store.get_all(KIND) == {}


@pytest.mark.parametrize(
    "value",
    [
        {"alice": {"id": 1}, "bob": {"id": 2}},
        {"alice": 3, "bob": 4.5, "carol": None},
        {"alice": [1]},
        {"total": 2, "alice@example.com": 1, "ord_17": "x", "2026-01-02": 3, "/home/alice": 4},
        [{"id": 1, "alice": True}, {"id": 2, "bob": True}],
        {"status": "ok", "data": {"alice": "x", "bob": "y"}},
        {"status": "ok", "asked": 1},
    ],
)
def test_keys_that_may_be_data_are_left_out(value):
    shape = json.dumps(shape_of(value, {"asked"}))
    assert [word for word in ("alice", "bob", "ord_", "2026", "asked") if word in shape] == []


@pytest.mark.parametrize(
    ("fields", "seen", "shown"),
    [
        ({"n": {"type": "integer"}}, None, "{n: integer}"),
        ({"result": {"items": {"properties": {"id": {"type": "string"}}}}}, None, "{id: string}[]"),
        ({"content": {"type": "string"}}, None, ""),
        ({"result": {"type": "string"}}, {"id": 1}, "{id: number}"),
    ],
)
def test_a_declared_shape_is_the_value_that_a_script_gets(fields, seen, shown):
    tool = Tool.of("s", {"name": "t", "outputSchema": {"type": "object", "properties": fields}})
    assert returns_outline(tool, seen and shape_of(seen)) == shown
