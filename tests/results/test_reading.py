import json

import pytest

from tests.results.kit import Desk, json_result, log, orders, text_result

ORDERS = orders(1240)


@pytest.fixture(scope="module")
async def shop():
    desk = Desk()
    refunds = [{"id": f"ref_{n}", "order": f"ord_{n}", "why": "came broken"} for n in range(300)]
    desk.first = await desk.shape(json_result({"orders": ORDERS, "refunds": refunds}))
    return desk


def ids(page):
    return [item["id"] for item in page["items"]]


async def test_an_item_comes_whole_and_stamped(shop):
    reply = await shop.read(id="ord_700")
    stamp = {key: shop.first[key] for key in ("result", "source", "collected")}
    assert reply == {**stamp, "id": "ord_700", "item": ORDERS[700]}


@pytest.mark.parametrize(
    ("query", "value"),
    [
        ({"id": "ord_7", "path": "lines[1].sku"}, "SKU-7-1"),
        ({"id": "#7", "path": "customer.name"}, "Customer 7"),
        ({"path": "orders[-1].id"}, "ord_1239"),
        ({"path": "$.orders.7.note"}, None),
        ({"path": "/orders/7/lines"}, ORDERS[7]["lines"]),
        ({"path": '["orders"][7].id'}, "ord_7"),
        ({"path": "items[7].id"}, "ord_7"),
    ],
)
async def test_paths(shop, query, value):
    assert (await shop.read(**query))["value"] == value


async def test_a_second_list_can_be_used_like_the_first(shop):
    assert shop.first["upstream"]["refunds"].startswith("<list of 300")
    assert (await shop.read(path="refunds"))["total"] == 300
    assert (await shop.read(path="refunds", id="ref_250"))["item"]["order"] == "ord_250"
    (match,) = (await shop.read(find="ref_250"))["elsewhere"]
    assert (match["path"], match["in"]["order"]) == ("refunds[250].id", "ord_250")


@pytest.mark.parametrize(
    ("text", "test"),
    [
        ("status=PAID and amount>900", lambda o: o["status"] == "paid" and o["amount"] > 900),
        ("[?amount <= `7.5` || id == 'ord_9']", lambda o: o["amount"] <= 7.5 or o["id"] == "ord_9"),
        ("customer.name = Customer 7", lambda o: o["customer"]["id"] == "cus_7"),
        ("lines.sku~-77-", lambda o: o["id"] == "ord_77"),
        ("created_at>=2026-03-28 and note=null", lambda o: "-28T" in o["created_at"]),
        ("status!=paid and id contains _12", lambda o: o["status"] != "paid" and "_12" in o["id"]),
        ({"amount": 14.5}, lambda o: o["amount"] == 14.5),
    ],
)
async def test_filters(shop, text, test):
    page = await shop.read(filter=text)
    wanted = [order["id"] for order in ORDERS if test(order)]
    assert page["total"] == len(wanted) > 0
    assert [item["id"] for item in await shop.all_items(page)] == wanted


async def test_a_sort_holds_across_pages(shop):
    items = await shop.all_items(await shop.read(sort="-amount", filter="amount<80"))
    wanted = sorted((o for o in ORDERS if o["amount"] < 80), key=lambda o: -o["amount"])
    assert [item["id"] for item in items] == [order["id"] for order in wanted]


async def test_items_without_the_field_sort_last():
    desk = Desk(max_tokens=400)
    values = [None, "10", 9, "b", 2.5] + [None] * 200
    await desk.shape(json_result([{"id": n, "v": value} for n, value in enumerate(values)]))
    assert ids(await desk.read(sort="v"))[:5] == [4, 2, 1, 3, 0]
    assert ids(await desk.read(sort="v desc"))[:5] == [3, 1, 2, 4, 0]


async def test_counts(shop):
    page = await shop.read(count="status", filter="status!=open")
    assert page["items"] == [{"value": "paid", "count": 414}, {"value": "refunded", "count": 413}]
    assert len(await shop.all_items(await shop.read(count="amount"))) == 1000


async def test_chosen_fields(shop):
    page = await shop.read(fields="url,lines.sku")
    skus = ["SKU-0-0", "SKU-0-1"]
    assert page["items"][0] == {"id": "ord_0", "url": ORDERS[0]["url"], "lines.sku": skus}


async def test_find_in_a_list_says_where(shop):
    (item,) = (await shop.read(find="sku-612-1"))["items"]
    assert (item["id"], item["matches"][0]["path"]) == ("ord_612", "lines[1].sku")


async def test_a_new_question_outweighs_an_old_cursor(shop):
    assert (await shop.read(cursor=shop.first["cursor"], id="ord_1"))["item"] == ORDERS[1]
    page = await shop.read(filter="status=paid", id="", line=0, sort=None, limit=20)
    assert ids(await shop.read(filter="status=paid", cursor=page["cursor"]))[0] == "ord_60"


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ({"id": "ord_x"}, "No item has the id ord_x"),
        ({"path": "order"}, "it has orders, refunds"),
        ({"path": "orders[?a"}, "Cannot read the path"),
        ({"filter": "state=paid"}, "They have: etag, id, url, status"),
        ({"filter": "[@,@]|" * 60 + "@"}, "Cannot read the filter"),
        ({"filter": "id=1 or " * 20 + "id=1"}, "at most 12"),
        ({"find": "(a+)+$" * 100}, "at most 500"),
        ({"sort": ["id"]}, "must be a string"),
        ({"line": "top"}, "whole number"),
        ({"line": 10**9}, "There is no line"),
        ({"cursor": "c1.5"}, "not a cursor of this result"),
        ({"verbose": True}, "has no `verbose`"),
        ({"result": "r\0" * 9000}, "There is no result"),
        ({"result": None}, "`result` is required"),
    ],
    ids=range(14),
)
async def test_a_bad_question_gets_the_cure(shop, query, words):
    assert words in await shop.refusal(**query)


async def test_a_cursor_belongs_to_its_result(shop):
    other = Desk()
    await other.shape(json_result(ORDERS[:200]))
    assert "not a cursor" in await other.refusal(cursor=shop.first["cursor"])


async def test_ids_that_are_odd():
    desk = Desk()
    records = [{"id": 2**70 + n, "name": "some name"} for n in range(900)]
    await desk.shape(json_result([*records, {"id": 2**70, "name": "again"}, {"name": "none"}]))
    assert (await desk.read(id=2**70 + 5))["item"] == records[5]
    assert (await desk.read(id=str(2**70)))["same_id"] == ["#900"]
    assert ids(await desk.read(filter="name=none")) == ["#901"]


async def test_an_item_over_the_budget_is_paged():
    desk = Desk()
    item = {"id": "a", "title": "Big", "body": log(2000), "orders": ORDERS[:90]}
    await desk.shape(json_result([item, {"id": "b"}]))
    page = await desk.read(id="a")
    assert (page["item"]["title"], page["more_fields"]) == ("Big", ["body", "orders"])
    assert json.loads(await desk.all_text(page)) == item
    assert await desk.all_text(await desk.read(id="a", path="body")) == item["body"]
    assert (await desk.read(id="a", path="orders", filter="status=open"))["total"] == 30
    (match,) = (await desk.read(id="a", find="SKU-45-1"))["items"]
    assert (await desk.read(id="a", path=match["path"]))["value"] == "SKU-45-1"


async def test_find_in_text_gives_numbered_lines_with_context():
    desk = Desk()
    lines = log(30_000).splitlines()
    await desk.shape(text_result("\n".join(lines)))
    found = (await desk.read(find="JOB 20000 "))["text"].splitlines()
    assert found[4:7] == [f"20000-{lines[19999]}", f"20001:{lines[20000]}", f"20002-{lines[20001]}"]
    assert (await desk.read(line=20001))["text"].startswith(lines[20000])
    assert (await desk.read(line=-2))["text"] == "\n".join(lines[-2:])
    pages = await desk.pages(await desk.read(find="00 done"))
    assert sum(page["showing"] for page in pages) == pages[0]["total"] == 299
    assert (await desk.read(find="job .* done"))["total"] == 0


async def test_find_in_one_huge_line():
    desk = Desk()
    text = "İstanbul " * 28_444 + "the code is 4417 " + "word " * 50_000
    assert (await desk.shape(text_result(text)))["total"] == 1
    line, column, piece = (await desk.read(find="The Code"))["text"].split(":")
    assert "the code is 4417" in piece
    assert (await desk.read(line=line, column=column))["text"].startswith(piece.strip("…"))
