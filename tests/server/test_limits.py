"""Limits on rate, calls in flight, streams and size."""

import asyncio
from functools import partial
from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client, MCPError

from tests.server.harness import (
    KEYS,
    calling,
    eventually,
    gateway,
    http,
    key_for,
    rpc,
    scripted,
    until,
)
from tests.servers import recorded
from toolsift.config.sections.http import LimitSettings
from toolsift.server.access.limits import Limiter, OverLimit
from toolsift.server.http.listen import MAX_HEAD_BYTES


def limiter_of(clock, *, signed_in=True, **settings):
    limiter = Limiter(lambda: clock[0])
    limiter.configure(LimitSettings.model_validate(settings), signed_in=signed_in)
    return limiter


def wait_for(limiter, user="ann"):
    """0 if one request is let in."""
    try:
        limiter.admit(user, 1, 0)
    except OverLimit as over:
        return over.retry_after
    limiter.release(user, 1, 0)
    return 0


@given(st.integers(1, 200), st.lists(st.floats(0, 30), max_size=10))
def test_a_minutes_requests_may_come_at_once_and_the_wait_that_is_named_is_enough(rate, pauses):
    clock = [0.0]
    limiter = limiter_of(clock, user={"requests_per_minute": rate})
    assert [wait_for(limiter) for _ in range(rate)] == [0] * rate
    admitted = 0
    for pause in pauses:
        clock[0] += pause
        while not (wait := wait_for(limiter)):
            admitted += 1
        clock[0] += wait
        assert wait_for(limiter) == 0
        admitted += 1
    assert admitted <= clock[0] * rate / 60 + 0.01


def test_without_sign_in_only_the_limits_that_the_config_sets_hold_a_user():
    unset = limiter_of([0], signed_in=False)
    assert not any(wait_for(unset) for _ in range(2000))
    strict = limiter_of([0], signed_in=False, user={"requests_per_minute": 1})
    assert [wait_for(strict), wait_for(strict)] == [0, 60]


def test_idle_users_are_forgotten_and_busy_ones_are_not():
    clock = [0.0]
    limiter = limiter_of(clock, user={"calls": 1})
    limiter.admit("ann", 1, 0)
    for number in range(5000):
        clock[0] += 1
        assert wait_for(limiter, f"user{number}") == 0
    assert len(limiter._users) <= 1024 and wait_for(limiter) == 1


async def test_a_user_over_the_rate_is_told_when_to_return_and_others_go_on(web):
    limits = {"user": {"requests_per_minute": 3}}
    async with gateway({}, auth=KEYS, limits=limits) as served, http(served) as url:
        session = await web.initialize(url, version="2025-03-26", **key_for(served, "ann"))
        batch = [rpc("ping", id=number) for number in range(3)]
        assert (await web.post(url, json=batch, headers=session)).status_code == 429
        assert (await web.post(url, json=batch[:2], headers=session)).status_code == 200
        refused = await web.post(url, json=rpc("ping", id=7), headers=session)
        assert (refused.status_code, refused.json()["id"]) == (429, 7)
        assert 0 < int(refused.headers["retry-after"]) <= 20
        assert "limits.user.requests_per_minute" in refused.json()["error"]["message"]
        stray = {"jsonrpc": "2.0", "id": "toolsift-0", "result": {}}
        assert (await web.post(url, json=stray, headers=session)).status_code == 429
        assert await web.status(url, **key_for(served, "ann")) == 429
        assert await web.status(url, **key_for(served, "bob")) == 200


async def test_calls_in_flight_are_bounded_and_a_cancel_gets_through_to_free_one(web, tmp_path):
    record = tmp_path / "record"
    options = {"auth": KEYS, "limits": {"user": {"calls": 1}, "total": {"calls": 2}}}
    async with gateway({"box": scripted(record=record)}, **options) as served, http(served) as url:
        ann, bob, cat = (key_for(served, user) for user in ("ann", "bob", "cat"))
        hang, session = calling("box__hang"), await web.initialize(url, **ann)
        anns = asyncio.create_task(web.post(url, json=rpc("tools/call", hang), headers=session))
        bobs = asyncio.create_task(web.tool(url, hang, **bob))
        await until(lambda: len(recorded(record, "tools/call")) == 2)
        for who, limit in ((ann, "limits.user.calls"), (cat, "limits.total.calls")):
            refused = await web.post(url, **web.modern("tools/call", hang, **who))
            assert (refused.status_code, refused.json()["error"]["data"]["limit"]) == (429, limit)
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
        await web.post(url, json=cancel, headers=session)
        await anns
        bobs.cancel()
        for who in (ann, bob):
            await eventually(partial(web.status, url, **who), 200)
    assert len(recorded(record, "tools/call")) == 2


async def test_streams_have_a_limit_of_their_own(web):
    async def another():
        async with web.listen(url) as response:
            return response.status_code

    limits = {"user": {"calls": 1, "streams": 1}}
    async with gateway({}, limits=limits) as served, http(served) as url:
        async with web.stream("GET", url, headers=await web.initialize(url)):
            assert (await another(), await web.status(url)) == (429, 200)
        await eventually(another, 200)


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_official_client_shows_the_refusal(mode):
    async with (
        gateway({}, limits={"user": {"requests_per_minute": 4}}) as served,
        http(served) as url,
        Client(url, mode=mode) as client,
    ):
        with pytest.raises(MCPError, match="4 requests a minute"):
            for _ in range(10):
                await client.call_tool(**calling("none"))


@pytest.mark.parametrize(
    ("head", "status"),
    [
        ("x-long: " + "x" * MAX_HEAD_BYTES, b"400"),
        ("content-length: 99999999\r\n\r\n", b"401"),
        ("content-length: 99999999\r\nauthorization: {authorization}\r\n\r\n", b"413"),
    ],
    ids=["endless headers", "no key", "a large body"],
)
async def test_a_refusal_does_not_wait_for_the_rest_of_the_request(head, status):
    async with gateway({}, auth=KEYS) as served, http(served) as url:
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        start = "POST /mcp HTTP/1.1\r\nhost: a\r\ncontent-type: application/json\r\n"
        writer.write((start + head.format(**key_for(served, "ann"))).encode())
        assert (await reader.readline()).split()[1] == status
        writer.close()
