"""Probes, metrics, logs and traces."""

import asyncio
import json
import logging
import os
import signal
from functools import partial

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from starlette.requests import Request
from starlette.responses import Response

from tests.server.harness import (
    KEYS,
    Web,
    bearer,
    calling,
    eventually,
    gateway,
    http,
    http_process,
    key_for,
    rpc,
    scripted,
    searching,
    until,
    write_config,
)
from tests.servers import recorded
from tests.servers.serving import Served
from toolsift.base.errors import StoreError
from toolsift.base.masking import Masker
from toolsift.server.access import cache, keys
from toolsift.server.operations import logs, readiness
from toolsift.store import open_store

MISSING = {"command": "no-such-program", "protocol": "legacy"}
TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
TRACEPARENT = f"00-{TRACE}-{PARENT}-01"


async def probe(web, url, route):
    response = await web.get(url.replace("/mcp", route), headers={"host": "pod.test"})
    return response.status_code, response.json().get("because")


async def test_readiness_follows_the_store_and_not_a_failed_server(web, monkeypatch):
    def down(*_):
        raise StoreError("db.internal is down")

    monkeypatch.setattr(readiness, "STORE_PROBE_SECONDS", 0.01)
    monkeypatch.setattr(cache, "RETRY_SECONDS", 0.01)
    async with gateway({"gone": MISSING}, auth=KEYS) as served, http(served) as url:
        ready, ann = partial(probe, web, url, "/readyz"), key_for(served, "ann")
        await eventually(ready, (200, None))
        assert await web.status(url, **ann) == 200
        with monkeypatch.context() as patch:
            for method in ("get", "get_all"):
                patch.setattr(served.toolbox.store, method, down)
            await eventually(ready, (503, ["store"]))
            assert await probe(web, url, "/healthz") == (200, None)
            hello = rpc("initialize", {"protocolVersion": "2025-11-25"})
            refused = await web.post(url, json=hello, headers=ann)
            assert refused.status_code == 503 and "db.internal" not in refused.text
        await eventually(ready, (200, None))


async def test_a_replica_is_not_ready_before_its_first_listings(web):
    servers = {"slow": scripted(start_delay=3600)}
    async with gateway(servers, wait=False) as served, http(served) as url:
        await eventually(partial(probe, web, url, "/readyz"), (503, ["starting"]))
        assert await probe(web, url, "/healthz") == (200, None)


async def test_metrics_count_what_happened_under_labels_that_no_client_chooses(web):
    servers = {"box": scripted(), "gone": MISSING}
    options = {"auth": KEYS, "http": {"max_body_bytes": 1024}}
    async with gateway(servers, **options) as served, http(served) as url:
        ann, scraper = key_for(served, "ann"), key_for(served, "scraper", "metrics")
        for who, status in (({}, 401), (ann, 403), (scraper, 200)):
            assert (
                await web.get(url.replace("/mcp", "/metrics"), headers=who)
            ).status_code == status
        for params in (calling("box__flood", size=100_000), calling("chosen"), searching("echo")):
            await web.tool(url, params, **ann)
        await web.post(url, **web.modern("chosen", {}, **ann))
        await web.post(url, json="x" * 1024, headers=ann)
        async with web.listen(url, **ann):
            found = await web.metrics(url, **scraper)
    expected = {
        ("toolsift_requests_total", "tools/call", "ok"): 2,
        ("toolsift_requests_total", "tools/call", "tool_error"): 1,
        ("toolsift_requests_total", "other", "error"): 1,
        ("toolsift_request_duration_seconds_count", "tools/call"): 3,
        ("toolsift_tool_calls_total", "ok", "box"): 1,
        ("toolsift_tool_calls_total", "unknown_tool", ""): 1,
        ("toolsift_tool_call_duration_seconds_count", "box"): 1,
        ("toolsift_searches_total", "true"): 1,
        ("toolsift_refusals_total", "", "401"): 1,
        ("toolsift_refusals_total", "http.max_body_bytes", "413"): 1,
        ("toolsift_server_up", "box"): 1,
        ("toolsift_server_up", "gone"): 0,
        ("toolsift_streams_open",): 1,
        ("toolsift_requests_in_flight",): 0,
    }
    assert {name: found.get(name) for name in expected} == expected
    assert found["toolsift_tokens_saved_total", "call"] > 1000
    assert "chosen" not in str(found) and "key:ann" not in str(found)


async def test_without_sign_in_metrics_are_kept_from_web_pages(web):
    async with gateway({}) as served, http(served) as url:
        for headers, status in (({}, 200), ({"host": "other.test"}, 421)):
            response = await web.get(url.replace("/mcp", "/metrics"), headers=headers)
            assert response.status_code == status


async def test_a_page_that_the_config_names_can_read_replies_and_challenges(web):
    settings = {"allowed_origins": ["https://app.test:*"]}
    async with gateway({}, auth=KEYS, http=settings) as served, http(served) as url:
        asking = {"access-control-request-method": "POST"}
        asking["access-control-request-headers"] = "authorization, mcp-method"
        for origin, allowed in (("https://app.test:8443", True), ("https://app.test.x:1", False)):
            preflight = await web.options(url, headers={"origin": origin, **asking})
            assert (preflight.status_code == 200) == allowed
            response = await web.post(url, json={}, headers={"origin": origin})
            assert response.status_code == (401 if allowed else 403)
            assert ("access-control-allow-origin" in response.headers) == allowed


@pytest.fixture
def collector(monkeypatch):
    """The bodies that an OTLP receiver has been sent."""

    async def receive_spans(scope, receive, send):
        bodies.append(await Request(scope, receive).body())
        await Response()(scope, receive, send)

    bodies = []
    with Served(lambda _: receive_spans, lifespan="off") as receiver:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.origin)
        yield bodies


def spans_in(bodies):
    return {
        span.name: span
        for request in map(ExportTraceServiceRequest.FromString, bodies)
        for resource in request.resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    }


async def test_a_trace_runs_from_the_client_to_the_server_and_holds_no_content(
    web, collector, tmp_path
):
    record = tmp_path / "record"
    async with gateway({"box": scripted(record=record)}) as served, http(served) as url:
        session = await web.initialize(url)
        meta = {"_meta": {"traceparent": TRACEPARENT, "baggage": "a=private"}}
        call = rpc("tools/call", calling("box__echo", text="private") | meta)
        await web.post(url, json=call, headers=session)
        await web.tool(url, searching("private"), traceparent=TRACEPARENT)
        failing = calling("box__reply", error={"code": 1, "message": "private"})
        await web.tool(url, failing, traceparent="junk")
    spans = spans_in(collector)
    request, step = spans["tools/call box__echo"], spans["execute_tool box__echo"]
    assert (request.trace_id.hex(), request.parent_span_id.hex()) == (TRACE, PARENT)
    assert step.parent_span_id == request.span_id
    assert spans["search"].parent_span_id == spans["tools/call search_tools"].span_id
    assert spans["search"].trace_id.hex() == TRACE
    failed = spans["tools/call box__reply"]
    assert failed.status.code == failed.status.STATUS_CODE_ERROR and not failed.parent_span_id
    passed_on = recorded(record, "tools/call")[0]["params"]["_meta"]
    assert passed_on["traceparent"] == f"00-{TRACE}-{request.span_id.hex()}-01"
    assert "baggage" not in passed_on and b"private" not in b"".join(collector)


@pytest.mark.parametrize("form", [logs._Text, logs._Json])
def test_no_secret_reaches_the_log_even_in_a_traceback(form):
    key = f"{keys.PREFIX}{'0' * 12}-{'A' * 43}"
    fault = ValueError, ValueError(f"hunter22 {key}"), None
    record = logging.LogRecord("x", logging.ERROR, "", 0, "a\n%s \x1b[2J", ("hunter22",), fault)
    line = form(Masker(["hunter22"])).format(record)
    assert "ValueError" in line
    assert not any(hidden in line for hidden in ("hunter22", "AAAA", "\x1b"))


async def test_a_process_logs_json_reloads_on_sighup_and_drains_on_sigterm(tmp_path, collector):
    record, token = tmp_path / "record", tmp_path / "token"
    token.write_text("the-first-secret")
    box = {**scripted(record=record), "env": {"TOKEN": "${file:token}"}}
    config = write_config(tmp_path, {"box": box}, auth=KEYS)
    store = open_store()
    secret, _ = keys.create_key(store, "ann")
    store.close()
    log, ann = tmp_path / "serve.log", bearer(secret)
    with http_process(tmp_path, "-c", config, "--log-format", "json") as (url, process):
        async with Web() as web:
            assert await web.status(url, **bearer(secret[:-1])) == 401
            await web.tool(
                url, calling("box__echo", text="private"), traceparent=TRACEPARENT, **ann
            )
            token.write_text("the-second-secret")
            os.kill(process.pid, signal.SIGHUP)
            await until(lambda: "reloaded the config" in log.read_text())
            sleeping = asyncio.create_task(web.tool(url, calling("box__sleep", seconds=1.5), **ann))
            await until(lambda: len(recorded(record, "tools/call")) == 2)
            process.terminate()
            assert not (await sleeping).get("isError")
        assert await asyncio.to_thread(process.wait) == 0
    assert len(recorded(record, "start")) == 2
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    refused, echoed, _ = (line for line in lines if line["logger"] == "toolsift.requests")
    assert (refused["status"], refused["level"]) == (401, "info")
    facts = [echoed[name] for name in ("user", "tool", "outcome", "trace_id")]
    assert facts == ["key:ann", "box__echo", "ok", TRACE]
    assert not any(word in log.read_text() for word in (secret[-40:-1], "private", "-secret"))
    assert "tools/call box__sleep" in spans_in(collector)
