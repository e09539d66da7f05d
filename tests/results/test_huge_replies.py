"""A reply of over a megabyte is read off the event loop, and means what a small one would."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.server.harness import scripted, toolbox_of
from toolsift.base.masking import SIGNED_MASK
from toolsift.protocol import lines
from toolsift.results import wire
from toolsift.results.values import LazyList, plain

TOKEN = "tk_9fQ2xLm8Zr4VbN7w"
ROWS = [{"id": n, "name": f"Zoë 😀 {n}", "big": 2**70, "tags": ["a", "b"]} for n in range(15_000)]


def read(data, size):
    return wire.read_large_reply([data[at : at + size] for at in range(0, len(data), size)])


@given(
    st.recursive(st.text() | st.integers(), lambda v: st.lists(v) | st.dictionaries(st.text(), v)),
    st.integers(1, 40),
    st.booleans(),
)
def test_a_reply_is_the_same_however_its_bytes_were_cut(value, size, escaped):
    message = {"id": 1, "result": {"content": [], "structuredContent": {"v": value}, "x": value}}
    assert plain(read(json.dumps(message, ensure_ascii=escaped).encode(), size)) == message


def test_long_lists_stay_text_and_broken_characters_are_mended():
    result = {"content": [{"text": "\ud83d \\ud83d 😀 @"}], "structuredContent": {"rows": ROWS}}
    data = json.dumps({"result": result}).encode().replace(b"@", b"\xff")
    got = read(data, 65_536)["result"]
    assert got["content"] == [{"text": "\ufffd \\ud83d 😀 \ufffd"}]
    assert isinstance(got["structuredContent"]["rows"], LazyList)


@pytest.mark.parametrize(
    ("line", "reply_to"),
    [
        (b'{"jsonrpc":"2.0","id":7,"result":{"a":"%s","id":3}}', 7),
        (b'{"result":{"id":3,"a":"%s"},"jsonrpc":"2.0","id":"x"}', "x"),
        (b'{"params":{"result":"%s"},"method":"ask","id":7}', None),
    ],
)
def test_only_a_result_is_handed_to_a_request(line, reply_to):
    [large] = _split(line % (b"x" * 2**20) + b"\n")
    assert large.reply_to == reply_to


def _split(data):
    splitter = lines.LineSplitter(2**22)
    return splitter.feed(data[:5]) + splitter.feed(data[5:-4]) + splitter.feed(data[-4:])


async def test_a_huge_result_is_masked_stored_and_whole_for_a_program():
    rows = [*ROWS, {"id": "last", "name": TOKEN}]
    structured = {"content": [], "structuredContent": {"rows": rows}}
    blocks = {"content": [{"type": "text", "text": f"line {n}"} for n in range(40_000)]}
    async with toolbox_of({"a": scripted()}, secrets=[TOKEN]) as toolbox:
        page = await toolbox.call("a__reply", {"result": structured})
        last = await toolbox.read(page.handle, id="last")
        whole = await toolbox.call("a__reply", {"result": structured}, whole=True)
        lines_page = await toolbox.call("a__reply", {"result": blocks})
        all_blocks = await toolbox.call("a__reply", {"result": blocks}, whole=True)
    assert page.data["total"] == len(rows) and SIGNED_MASK in last.text
    assert whole.data == {"rows": [*ROWS, {"id": "last", "name": SIGNED_MASK}]}
    assert lines_page.data["total"] == 40_000 and all_blocks.raw == blocks


async def test_a_budget_that_is_large_enough_lets_it_pass():
    result = {"content": [], "structuredContent": {"rows": ROWS}}
    async with toolbox_of({"a": scripted()}, results={"max_tokens": 5_000_000}) as toolbox:
        assert (await toolbox.call("a__reply", {"result": result})).raw == result
