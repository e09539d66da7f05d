import asyncio
import json
import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest

from tests.results.kit import Desk, json_result, log, orders, text_result
from toolsift.results import service
from toolsift.store import open_store

ORDERS = orders(200)
RAW = json_result(ORDERS)


async def test_another_gateway_goes_on_from_a_cursor():
    first = Desk(tools={"shop__list_orders": {"fields": ["currency"]}})
    envelope = await first.shape(RAW)
    first.store.close()
    second = Desk()
    second.handle = first.handle
    page = await second.read(cursor=envelope["cursor"])
    assert page["items"][0] == {"id": "ord_5", "currency": "EUR"}
    assert page["collected"] == envelope["collected"]


@pytest.mark.parametrize("raw", [RAW, text_result(log(30_000))], ids=["stored", "held in memory"])
async def test_a_result_belongs_to_its_user_and_expires(raw, monkeypatch):
    desk = Desk(keep_hours=0.01)
    await desk.shape(raw)
    assert "There is no result" in await desk.refusal(user="another")
    later = time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)
    assert "call shop__list_orders again" in await desk.refusal()


async def test_the_oldest_gives_way_to_the_cap():
    desk = Desk(max_stored_mb=0.02)
    handles = [(await desk.shape(RAW))["result"] for _ in range(5)]
    assert len(set(handles)) == 5
    assert (await desk.read())["total"] == 200
    assert "call shop__list_orders again" in await desk.refusal(result=handles[0])


@pytest.mark.parametrize(
    ("change", "words"),
    [(lambda body: body.replace(b" 1\n", b" 2\n", 1), "newer"), (lambda b: b[:99], "damaged")],
)
async def test_a_body_that_cannot_be_read_is_refused(change, words):
    desk = Desk()
    kept = desk.store.get_result((await desk.shape(RAW))["result"], "")
    desk.handle = "r" + "a" * 16
    changed = replace(kept, handle=desk.handle, body=change(kept.body))
    desk.store.put_result(changed, max_total_bytes=10**9)
    assert words in await desk.refusal()


def broken_store(monkeypatch, tmp_path: Path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TOOLSIFT_HOME", str(tmp_path / "file" / "home"))
    return open_store()


@pytest.mark.parametrize("cause", ["store", "cap"])
async def test_what_cannot_be_stored_offers_no_handle(cause, monkeypatch, tmp_path):
    broken = cause == "store"
    desk = Desk(broken_store(monkeypatch, tmp_path)) if broken else Desk(max_stored_mb=0.001)
    result = desk.checked(await desk.bound(RAW))
    envelope = json.loads(result.text)
    assert (result.handle, envelope["cursor"], result.is_error) == (None, None, False)
    assert "result" not in envelope
    assert (envelope["total"], envelope["showing"]) == (200, 5)
    assert "The call ran" in envelope["note"]


def nested(depth):
    value = {}
    for _ in range(depth):
        value = {"child": value}
    return value


@pytest.mark.parametrize(
    ("raw", "words"),
    [
        (text_result("x" * 200_000), "over the limit of 100 KB"),
        ({"structuredContent": {"orders": orders(2000)}}, "over the limit of 100 KB"),
        ({"structuredContent": nested(5000)}, "nested more than 200"),
    ],
    ids=["text", "structured", "deep"],
)
async def test_past_a_limit(raw, words):
    result = await Desk(max_result_mb=0.1).bound(raw)
    assert (result.is_error, result.handle) == (True, None)
    assert words in result.text
    assert "shop__list_orders ran" in result.text


async def test_other_results_pass_while_a_huge_one_is_shaped(monkeypatch):
    desk, others_done, pack = Desk(), threading.Event(), service.pack
    huge = text_result(log(30_000))

    def slow_pack(raw, limit):
        assert raw is not huge or others_done.wait(60)
        return pack(raw, limit)

    monkeypatch.setattr(service, "pack", slow_pack)
    waiting = [asyncio.create_task(desk.bound(huge)) for _ in range(6)]
    await desk.shape(RAW)
    assert (await desk.read(id="ord_3"))["item"] == ORDERS[3]
    others_done.set()
    assert all(result.handle for result in await asyncio.gather(*waiting))
