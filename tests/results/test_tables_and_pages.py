"""Tables as servers send them, media inside JSON, and what reading costs."""

import base64
import datetime
import inspect
import json
import random
import typing
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.results.kit import TOOL, Desk, count_tokens, json_result, log, orders, text_result
from toolsift.config.sections.toolbox import ResultSettings
from toolsift.results.python_repr import repr_as_json
from toolsift.results.service import ResultService
from toolsift.results.tables import named_rows
from toolsift.store import open_store

NAMES = ["id", "state", "count(*)"]
ROWS = [[n, ("late", "paid", "paid")[n % 3], n % 7] for n in range(1500)]
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
TABLES = {
    "columns": json_result({"columns": NAMES, "types": ["a", "b", "c"], "rows": ROWS}),
    "fields": json_result({"fields": [{"name": name} for name in NAMES], "data": ROWS}),
    "header": json_result({"range": "A1:C1501", "values": [NAMES, *ROWS]}),
    "repr": text_result(repr([{**one, "on": datetime.date(2026, 1, 2)} for one in RECORDS])),
    "csv": text_result("\n".join(",".join(map(str, row)) for row in [NAMES, *ROWS])),
}


@pytest.mark.parametrize("form", TABLES)
async def test_a_table_is_records_with_named_columns(form):
    desk = Desk()
    assert (await desk.shape(TABLES[form]))["total"] == 1500
    late = await desk.read(filter="state=late and count(*)>5", fields="count(*)")
    assert late["total"] == late["showing"] == 72 and str(late["items"][0]["id"]) == "6"
    assert (await desk.read(id="4"))["item"]["state"] == "paid"
    assert (await desk.read(find="late", limit=1))["total"] == 500
    [_, summed] = (await desk.read(count="state", fields="count(*)"))["items"]
    assert summed == {
        "value": "late",
        "count": 500,
        "sum": {"count(*)": sum(r[2] for r in ROWS[::3])},
    }
    assert (await desk.read(count="state,count(*)"))["total"] == 14


async def test_rows_are_still_reached_by_path_and_as_a_whole():
    desk = Desk()
    await desk.shape(TABLES["columns"])
    assert (await desk.read(path="rows[3][1]"))["value"] == "late"
    assert (await desk.read(path="rows", filter="state=late"))["total"] == 500
    assert (await desk.read(filter="value=late"))["total"] == 500


def test_a_row_of_data_is_not_taken_for_a_header():
    assert named_rows([["ann", "paris"], ["bob", "rome"], ["cy", "oslo"]]) is None
    assert named_rows([[str(cell) for cell in row] for row in ROWS]) is None
    assert named_rows([[1, 2]], {"columns": ["id", "id"]}) == [{"id": 1, "id_2": 2}]


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text()
VALUES = st.recursive(SCALARS, lambda v: st.lists(v) | st.dictionaries(st.text(), v), max_leaves=8)


@given(st.lists(st.dictionaries(st.text(), VALUES), min_size=1, max_size=3))
def test_a_repr_reads_as_the_value_that_was_printed(value):
    assert json.loads(repr_as_json(repr(value))) == value


def test_nothing_in_a_repr_is_evaluated():
    row = (Decimal("3.50"), datetime.datetime(2026, 1, 2, 3, 4), Decimal("0.12345678901234567891"))
    read = [3.5, "2026-01-02T03:04:00", "0.12345678901234567891"]
    assert json.loads(repr_as_json(repr([row]))) == [read]
    assert json.loads(repr_as_json("[{'a': print('x')}]")) == [{"a": "print('x')"}]
    assert repr_as_json("[{'a': x + 1}]") is None


@pytest.mark.parametrize("prefix", ["", "data:image/png;base64,"])
async def test_an_image_inside_json_is_an_image(prefix):
    data = base64.b64encode(b"\x89PNG\r\n\x1a\n" + random.Random(1).randbytes(60_000)).decode()
    raw = json_result({"title": "Home", "shot": prefix + data})
    desk = Desk()
    shown = desk.checked(await desk.bound(raw))
    assert shown.content[1] == {"type": "image", "data": data, "mimeType": "image/png"}
    assert shown.data["title"] == "Home" and shown.handle in shown.data["shot"]
    assert (await desk.service.whole(shown.handle, user="")).content == raw["content"]

    desk = Desk(max_media_mb=0.01)
    link = (await desk.bound(raw)).content[1]["uri"]
    assert (await desk.service.blob(link, user=""))["contents"][0]["blob"] == data


async def test_limit_and_context_ask_for_less():
    desk, lines = Desk(), log(5000).splitlines(keepends=True)
    first = await desk.shape(text_result("".join(lines)))
    assert (await desk.read(line=1177, limit=14))["text"] == "".join(lines[1176:1190])
    following = await desk.read(cursor=first["cursor"], limit=1)
    assert following["text"] == lines[first["showing"]]
    assert (await desk.read(find="job 77 ", context=0))["text"] == f"78:{lines[77].strip()}"
    assert (await desk.read(find="job 77 ", context=20))["text"].count("\n") == 40
    many = await desk.read(find="job 12")
    assert (many["total"], many["text"].count("\n"), many["cursor"]) == (111, 110, None)
    assert "negative" in await desk.refusal(limit=-1)
    await desk.shape(json_result(orders(900)))
    assert (await desk.read(sort="-amount", limit=3))["showing"] == 3


def document(tokens):
    text = inspect.getsource(typing) * 3
    return text[: len(text) * tokens // count_tokens(text)]


async def read_through(text, settings=None, room=None, **manner):
    service = ResultService(ResultSettings(**settings or {}), open_store())
    replies = [await service.bound(text_result(text), tool=TOOL, user="", room=room)]
    read = ""
    while True:
        first, *apart = (block["text"] for block in replies[-1].content)
        envelope = json.loads(first)
        read += envelope.get("text", "") + "".join(apart)
        if not envelope["cursor"]:
            assert read == text
            return [reply.text for reply in replies]
        asked = {"result": envelope["result"], "cursor": envelope["cursor"], **manner}
        replies.append(await service.read(asked, user="", room=room))


async def test_a_long_document_is_read_in_few_calls_at_little_over_its_own_cost():
    text = document(30_000)
    assert len(await read_through(text)) <= 4
    replies = await read_through(text, plain=True)
    assert len(replies) <= 4 and max(map(len, replies)) < 50_000
    assert sum(map(count_tokens, replies)) <= 1.05 * count_tokens(text)


async def test_pages_of_an_endless_text_grow():
    sizes = [len(reply) for reply in await read_through(log(20_000))]
    assert sizes[0] < sizes[1] < sizes[2] < sizes[4] < 50_000


@pytest.mark.parametrize(
    ("settings", "room", "tokens", "size"),
    [
        ({"max_tokens": 4000}, None, 4000, 40_000),
        ({"tools": {"shop__*": {"max_tokens": 1000}}}, None, 1000, 40_000),
        ({"max_bytes": 9500}, None, 4000, 9500),
        ({}, 10_000, 10_000, 40_000),
    ],
)
async def test_no_page_grows_past_the_operators_cap_or_the_hosts(settings, room, tokens, size):
    replies = await read_through(document(20_000), settings, room, plain=True, limit=9999)
    assert max(map(count_tokens, replies)) <= tokens
    assert max(len(reply.encode()) for reply in replies) <= size


async def test_a_text_a_little_over_passes_whole_unless_the_budget_was_written():
    async def passes(raw, **settings):
        service = ResultService(ResultSettings(**settings), open_store())
        return (await service.bound(raw, tool=TOOL, user="")).raw == raw

    assert await passes(text_result(document(4400)))
    assert not await passes(text_result(document(4400)), max_tokens=4000)
    assert not await passes(text_result(document(7000)))
    own = {TOOL.name: {"max_tokens": 40_000}}
    assert await passes(text_result(document(30_000)), max_tokens=4000, tools=own)
