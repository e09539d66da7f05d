import csv
import io
import json
import re

import pytest

from tests.results.kit import Desk, count_tokens, image, json_result, log, orders, text_result
from toolsift.base.jsonvalue import compact
from toolsift.toolbox.model_tools import TOOLS

ORDERS = orders(400)
FLAT = [{key: str(order[key]) for key in ("id", "status", "amount", "url")} for order in ORDERS]


def separated(delimiter, ending="\n"):
    out = io.StringIO()
    writer = csv.DictWriter(out, FLAT[0], delimiter=delimiter, lineterminator=ending)
    writer.writeheader()
    writer.writerows(FLAT)
    return out.getvalue()


def markdown():
    rows = [FLAT[0], ["---"] * 4, *(row.values() for row in FLAT)]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


LISTS = {
    "text": json_result(ORDERS),
    "structured alone": {"content": [], "structuredContent": {"orders": ORDERS}},
    "structured and text": json_result({"orders": ORDERS}, structuredContent={"orders": ORDERS}),
    "structured and a summary": text_result("400 orders", structuredContent={"orders": ORDERS}),
    "a block each": text_result(*map(json.dumps, ORDERS), structuredContent={"result": ORDERS}),
    "wrappers": json_result({"data": {"shop": {"orders": ORDERS, "errors": []}}, "ok": True}),
    "json in a string": json_result({"status": 200, "body": json.dumps(ORDERS)}),
    "after words": text_result(f"Found 400 orders:\n```json\n{json.dumps(ORDERS)}\n```"),
    "json lines": text_result("".join(json.dumps(order) + "\r\n" for order in ORDERS)),
    "bom": text_result("\ufeff" + json.dumps(ORDERS)),
    "nan": json_result({"mean": float("nan"), "orders": ORDERS}),
    "csv": text_result(separated(",")),
    "csv from a spreadsheet": text_result("\ufeff" + separated(";", "\r\n")),
    "tsv": text_result(separated("\t")),
    "markdown": text_result(f"# Orders\n\n{markdown()}\nThat is all.\n"),
    "resource": {"content": [{"type": "resource", "resource": {"uri": "x:", "text": markdown()}}]},
}


@pytest.mark.parametrize("form", LISTS)
async def test_a_list_is_found_however_it_comes(form):
    desk = Desk()
    envelope = await desk.shape(LISTS[form])
    assert (envelope["total"], envelope["showing"]) == (400, 5)
    assert [item["id"] for item in envelope["items"]] == [f"ord_{n}" for n in range(5)]
    assert (await desk.read(id="ord_217"))["item"] in (ORDERS[217], FLAT[217])
    assert (await desk.read(filter="amount>990"))["total"] == 2


async def test_the_envelope():
    result = await Desk().bound(LISTS["structured and text"])
    assert list(result.raw) == ["content"]
    (block,) = result.content
    envelope = json.loads(block["text"])
    assert list(envelope["items"][1]) == ["id", "status", "amount", "created_at", "customer.name"]
    assert envelope["more_fields"] == ["etag", "url", "currency", "customer", "lines", "note"]
    assert envelope["source"] == "shop__list_orders"
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", envelope["collected"])
    assert "upstream" not in envelope
    assert count_tokens(block["text"]) < 400


@pytest.mark.parametrize(
    "raw",
    [
        text_result("ok", _meta={"a": 1}, unknown=[1]),
        json_result(ORDERS[:18]),
        text_result("The parcel left the warehouse on Monday, and came two days later. " * 240),
        text_result("x" * 20_000),
        text_result("包裹在星期一离开仓库，两天后到达。" * 170),
        {"content": [image(300_000), {"type": "text", "text": "a chart"}]},
        {"content": "not a list"},
        {},
    ],
    ids=range(8),
)
async def test_a_result_within_the_budget_passes_unchanged(raw):
    result = await Desk().bound(raw)
    assert result.raw is raw
    assert result.handle is None


async def test_structured_content_is_not_paid_for_twice():
    raw = json_result({"orders": ORDERS[:18]})
    assert (await Desk().bound({**raw, "structuredContent": {"orders": ORDERS[:18]}})).raw == raw


async def test_structured_content_that_says_something_else_is_kept():
    desk = Desk()
    await desk.shape(json_result(ORDERS[:18], structuredContent={"orders": ORDERS[18:36]}))
    assert (await desk.read(id="ord_20"))["item"] == ORDERS[20]
    page = await desk.read(path="@raw.content[0].text", line=1)
    assert json.loads(await desk.all_text(page)) == ORDERS[:18]


@pytest.mark.parametrize(
    "raw",
    [
        text_result("ok", _meta={"trace": log(900)}),
        text_result("ok", extension=ORDERS),
        text_result(*["a short block"] * 3000),
        text_result("\n" * 2500),
        text_result(" " * 45_000),
        text_result("\ud83d lone " * 9000),
        text_result("[" * 50_000),
        text_result("[" * 900 + json.dumps(ORDERS) + "]" * 900),
        json_result([json.loads("[" * 600 + "]" * 600)] * 3),
        json_result({"k" * 50_000: 1}),
        json_result([{"id": "i" * 30_000}] * 3),
        json_result([{f"field_{n}": n for n in range(4000)}] * 3),
        json_result([1, None, "a", [2], {"id": 1}, {}] * 900),
        {"content": [{"type": "resource_link", "uri": f"x:{n}", "name": "n"} for n in range(999)]},
        {"content": [{"type": "text", "text": 7}, None, log(900)]},
        {"content": log(900)},
        {"content": [image(200_000)] * 60},
    ],
    ids=range(17),
)
@pytest.mark.parametrize("limits", [{}, {"max_tokens": 200}, {"max_bytes": 1000}], ids=str)
async def test_the_budget_covers_the_whole_reply(raw, limits):
    desk = Desk(**limits)
    envelope = await desk.shape(raw)
    assert envelope["showing"] <= 2000
    for query in ({"cursor": envelope["cursor"]}, {"id": "#0"}, {"find": "a"}, {"path": "@raw"}):
        await desk.ask(**query)


async def test_an_error_stays_an_error_and_shows_its_end():
    raw = text_result(log(2000) + "ValueError: no such order\n", isError=True)
    result = await Desk().bound(raw)
    assert result.is_error
    assert "ValueError: no such order" in json.loads(result.text)["ends_with"]


@pytest.mark.parametrize(
    "text",
    [log(3000), "Well, so it goes\n" * 3000, "".join(f"row {n},ok\n" for n in range(3000))],
    ids=["log", "prose", "no header"],
)
async def test_commas_do_not_make_a_table(text):
    envelope = await Desk().shape(text_result(text))
    assert envelope["total"] == 3000
    assert text.startswith(envelope["text"])
    assert envelope["showing"] == envelope["text"].count("\n")


async def test_a_text_inside_json_is_paged_as_text():
    desk = Desk()
    envelope = await desk.shape(json_result({"name": "app.log", "content": log(3000)}))
    assert (envelope["total"], envelope["upstream"]) == (3000, {"name": "app.log"})
    assert "job 1499 done" in (await desk.read(line=1500))["text"].splitlines()[0]


async def test_a_map_is_listed_by_key():
    desk = Desk()
    envelope = await desk.shape(json_result({order["url"]: order for order in ORDERS}))
    assert (envelope["total"], envelope["id_field"]) == (400, "key")
    assert (await desk.read(id=ORDERS[9]["url"]))["item"]["lines"] == ORDERS[9]["lines"]


@pytest.mark.parametrize(
    ("paging", "partial"),
    [
        ({"next_cursor": "eyJwYWdlIjoyfQ" * 30}, True),
        ({"pageInfo": {"hasNextPage": True, "endCursor": "abc"}}, True),
        ({"pageInfo": {"hasNextPage": False, "endCursor": "abc"}}, False),
        ({"total": 9000}, True),
        ({"total": 400, "next": None}, False),
    ],
)
async def test_the_servers_own_paging_stays_visible(paging, partial):
    desk = Desk()
    noise = {f"facet_{n}": "word " * 50 for n in range(60)}
    envelope = await desk.shape(json_result({**noise, "orders": ORDERS, **paging}))
    for page in (envelope, await desk.read(cursor=envelope["cursor"])):
        assert page["total"] == 400
        assert paging.items() <= page["upstream"].items()
        assert ("partial" in page) == partial


@pytest.mark.parametrize(
    ("sizes", "showing"),
    [
        ({"list_orders": 2}, 2),
        ({"SHOP__list_orders": 2}, 2),
        ({"list_*": 2, "*": 3}, 2),
        ({"*": 3, "shop__list_orders": 2}, 2),
        ({"*": 3, "LIST_ORDERS": 2}, 2),
        ({"list_orders": 3, "shop__list_orders": 2}, 2),
        ({"other__list_orders": 2, "orders": 2}, 5),
    ],
)
async def test_config_names_a_tool_as_policy_does_and_a_name_wins(sizes, showing):
    desk = Desk(tools={key: {"max_items": size} for key, size in sizes.items()})
    assert (await desk.shape(json_result(ORDERS)))["showing"] == showing


async def test_config_fixes_the_view():
    view = {"items": "few", "id": "url", "fields": ["currency", "customer.id"], "max_items": 2}
    desk = Desk(tools={"shop__list_*": view})
    envelope = await desk.shape(json_result({"many": ORDERS, "few": ORDERS[:9]}))
    assert envelope["total"] == 9
    assert envelope["items"][1] == {
        "url": ORDERS[1]["url"],
        "currency": "EUR",
        "customer.id": "cus_1",
    }
    assert [page["showing"] for page in await desk.pages(envelope)] == [2, 2, 2, 2, 1]
    assert (await desk.shape(json_result({"renamed": ORDERS})))["total"] == 400


@pytest.mark.parametrize(
    "block",
    [
        image(1_500_000),
        {"type": "resource", "resource": {"uri": "x:", "blob": image(40_000)["data"]}},
    ],
    ids=["image", "file"],
)
async def test_a_large_blob_becomes_a_link_that_resolves(block):
    desk = Desk()
    kept = [{"type": "text", "text": "Here it is"}, image(500)]
    result = desk.checked(await desk.bound({"content": [*kept, block]}))
    *rest, link = result.content
    assert (rest, link["type"]) == (kept, "resource_link")
    (contents,) = (await Desk().service.blob(link["uri"], user=""))["contents"]
    assert contents["blob"] == block.get("data") or contents["blob"] == block["resource"]["blob"]
    assert await desk.service.blob(link["uri"], user="another") is None
    assert await desk.service.blob("file:///etc/hosts", user="") is None


def test_the_definition_is_small():
    assert count_tokens(compact(TOOLS["read_result"].definition())) <= 230
