"""What becomes of calls when a gateway on HTTP is told to stop."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import httpx2
import pytest

from tests.server.harness import (
    Web,
    calling,
    events,
    gateway,
    hosted,
    http,
    rpc,
    scripted,
    text_of,
    until,
)
from tests.servers import recorded
from toolsift.server.http import listen


@asynccontextmanager
async def stoppable(servers, **settings):
    async with gateway(servers, replicated=True, http=settings) as served, hosted(served) as both:
        yield both


async def test_during_the_delay_only_readiness_changes(web):
    async with stoppable({}, drain_delay=3600) as (app, serving):
        assert await web.status(app.url) == 200
        serving.cancel()
        ready = await web.get(app.url.replace("/mcp", "/readyz"))
        assert (ready.status_code, "draining" in ready.json()["because"]) == (503, True)
        async with Web() as newcomer:
            assert await newcomer.status(app.url) == 200
        serving.cancel()


async def test_open_connections_get_a_last_reply_streams_end_and_new_ones_are_refused(
    web, monkeypatch
):
    monkeypatch.setattr(listen, "LINGER_SECONDS", 3600)
    async with stoppable({}) as (app, serving), Web() as listener, Web() as newcomer:
        assert await web.status(app.url) == 200
        async with listener.listen(app.url) as stream:
            serving.cancel()
            assert "result" in [message async for message in events(stream)][-1]
        with pytest.raises(httpx2.ConnectError):
            await newcomer.status(app.url)
        while "connection" not in (last := await web.post(app.url, json=rpc("ping"))).headers:
            pass
        assert last.headers["connection"] == "close"
        serving.cancel()


async def test_a_connection_that_waits_in_the_kernel_is_served(web, monkeypatch):
    async def refuse_connections(server, listening, refuse=listen._Server.refuse_connections):
        late.connect(("127.0.0.1", urlsplit(app.url).port))
        late.sendall(b"GET /healthz HTTP/1.1\r\nhost: a\r\n\r\n")
        await refuse(server, listening)

    monkeypatch.setattr(listen, "LINGER_SECONDS", 3600)
    monkeypatch.setattr(listen._Server, "refuse_connections", refuse_connections)
    with socket.socket() as late:
        async with stoppable({}) as (app, serving):
            assert await web.status(app.url) == 200
            serving.cancel()
            await until(lambda: app.readiness.draining and late.getsockname()[1])
            assert (await asyncio.to_thread(late.recv, 12)) == b"HTTP/1.1 200"
            serving.cancel()


@pytest.mark.parametrize("second_signal", [False, True])
async def test_a_call_that_outlasts_the_drain_is_told_that_its_outcome_is_unknown(
    web, second_signal, tmp_path
):
    record = tmp_path / "record"
    timeout = 3600 if second_signal else 0
    async with stoppable({"box": scripted(record=record)}, drain_timeout=timeout) as (
        app,
        serving,
    ):
        hang, session = calling("box__hang_write"), await web.initialize(app.url)
        calls = asyncio.gather(
            web.post(app.url, **web.modern("tools/call", hang)),
            web.post(app.url, json=rpc("tools/call", hang), headers=session),
        )
        await until(lambda: len(recorded(record, "tools/call")) == 2)
        serving.cancel()
        if second_signal:
            await until(lambda: app.readiness.draining)
            serving.cancel()
        for response in await calls:
            assert "outcome is unknown" in response.json()["error"]["message"]
    outcomes = [record["outcome"] for record in app.gateway.toolbox.store.audit()]
    assert outcomes == ["cancelled"] * 2


async def test_a_call_that_awaits_an_answer_can_get_it_through_another_replica(web):
    servers, asking = {"box": scripted()}, calling("box__ask")

    async def post(url, params):
        request = web.modern("tools/call", params, {"elicitation": {}})
        return (await web.post(url, **request)).json()["result"]

    async with gateway(servers, replicated=True) as other, http(other) as other_url:  # noqa: SIM117
        async with stoppable(servers) as (app, serving):
            asked = await post(app.url, asking)
            serving.cancel()
            assert not (await asyncio.wait([serving], timeout=0.5))[0]
            answers = dict.fromkeys(asked["inputRequests"], answer := {"action": "decline"})
            retry = {**asking, "inputResponses": answers, "requestState": asked["requestState"]}
            assert json.loads(text_of(await post(other_url, retry))) == answer
