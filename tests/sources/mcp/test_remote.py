import asyncio
import datetime
import gzip
import ipaddress
import json
import re
import sys

import httpx2
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from tests.servers import FOLDER
from tests.sources.mcp.front import ROUTES, Front
from tests.sources.mcp.support import Client, call, context, definition, names, until
from toolsift.base.caller import LOCAL
from toolsift.base.errors import OutcomeUnknown, ServerError, SourceError
from toolsift.sources.mcp import http, transport
from toolsift.sources.mcp.httpclient import EventReader, mended

every_route = pytest.mark.parametrize("route", ROUTES)


@pytest.fixture
def front():
    with Front() as front:
        yield front


def on_method(method, response):
    return lambda _, message: response(message) if message.get("method") == method else None


async def check_everything(source):
    client = Client("elicitation", log_level="info")
    assert await call(source, "echo", text="héllo") == "héllo"
    assert await call(source, "choose", client.caller) == "teal"
    assert await call(source, "wait", client.caller, seconds=0, steps=3) == "waited"
    await call(source, "log", client.caller, text="noted")
    assert (client.progress, client.logs) == ([1, 2, 3], ["noted"])
    read = await source.request("resources/read", {"uri": "note://1"}, context(LOCAL))
    assert (list(read), read["contents"][0]["text"]) == (["contents"], "a note")
    await call(source, "add_tool", name="fresh")
    await until(lambda: "fresh" in names(source))


@every_route
async def test_the_sdks_server_over_http(connect, front, route):
    source = await connect(front.entry(route))
    assert source.server.revision == ("2026-07-28" if route == "modern" else "2025-11-25")
    if route == "legacy":  # Its notices need their own stream.
        await until(lambda: any(request.method == "GET" for request, _ in front.requests))
    await check_everything(source)


async def test_the_sdks_server_over_stdio(connect):
    source = await connect({"command": sys.executable, "args": [str(FOLDER / "sdk_server.py")]})
    assert source.server.revision == "2026-07-28"
    await check_everything(source)


async def test_sse_is_found_unaided_and_remembered(connect, front):
    entry = {"url": f"{front.origin}/sse"}
    await (await connect(entry)).aclose()
    front.requests.clear()
    assert await call(await connect(entry), "echo", text="a") == "a"
    assert front.requests[0][0].method == "GET"


@pytest.mark.parametrize("status", [400, 404, 405, 500])
async def test_any_refusal_of_the_probe_means_the_legacy_era(connect, front, status):
    front.interfere = on_method("server/discover", lambda _: Response("no", status))
    assert (await connect(front.entry())).server.revision == "2025-11-25"


async def test_headers(connect, front):
    source = await connect(front.entry(), headers={"X-Key": "from-a-file\n"})
    seen = await call(source, "headers", region="São\r\nX: 1")
    assert (seen["x-key"], seen["mcp-name"]) == ("from-a-file", "headers")
    assert seen["mcp-param-region"] == "=?base64?U8Ojbw0KWDogMQ==?="


async def test_a_tool_with_an_invalid_header_annotation_is_left_out(connect, front):
    schema = {"properties": {"a": {"type": "string", "x-mcp-header": "no spaces"}}}
    tools = [definition("good"), definition("bad", inputSchema=schema)]
    front.interfere = on_method(
        "tools/list",
        lambda m: JSONResponse({"jsonrpc": "2.0", "id": m["id"], "result": {"tools": tools}}),
    )
    source = await connect(front.entry())
    assert names(source) == ["good"]
    assert source.server.skipped[0].startswith("bad is left out")


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (Response(status_code=404), "HTTP 404 Not Found. Check its `url`"),
        (Response(status_code=403), "Check the credentials"),
        (Response(status_code=429, headers={"retry-after": "7"}), "Try again in 7 s"),
        (Response("upstream is down", 502), "HTTP 502 Bad Gateway (upstream is down)"),
        (HTMLResponse("<h1>Welcome</h1>"), "which is not MCP"),
        (JSONResponse({"hello": 1}), "not valid JSON-RPC"),
        (RedirectResponse("/elsewhere?key=hush", 302), "/elsewhere. If that is the server"),
    ],
)
async def test_a_wrong_endpoint_says_why(connect, front, caplog, response, reason):
    front.interfere = lambda *_: response
    with caplog.at_level("INFO"):
        status = (await connect({"url": f"{front.origin}/mcp?key=hush"})).status
    assert status.state == "failed"
    assert reason in status.reason
    ours = [record for record in caplog.records if not record.name.startswith("uvicorn")]
    assert "hush" not in status.reason + "".join(record.getMessage() for record in ours)
    assert not any(record.exc_info for record in ours)


async def test_a_header_that_cannot_be_sent_is_named_but_not_shown(connect, front):
    reason = (await connect(front.entry(), headers={"X-Key": "hush\nmore"})).status.reason
    assert "'X-Key'" in reason
    assert "hush" not in reason


async def test_a_redirect_within_the_origin_is_followed(connect, front):
    assert await call(await connect({"url": f"{front.origin}/mcp/"}), "echo", text="a") == "a"


@every_route
async def test_a_restarted_server_gets_a_new_session_and_each_write_once(connect, front, route):
    source = await connect(front.entry(route))
    await asyncio.to_thread(lambda: (front.stop(), front.start()))
    writes = [call(source, "wait", seconds=0) for _ in range(5)]
    assert await asyncio.gather(*writes) == ["waited"] * 5
    assert front.events == ["wait"] * 5


async def test_a_lost_session_that_is_answered_with_400(connect, front):
    source = await connect(front.entry("legacy"))
    old = front.requests[-1][0].headers["mcp-session-id"]
    error = {"code": -32000, "message": "Bad Request: No valid session ID provided"}
    refusal = JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, 400)
    front.interfere = lambda r, _: refusal if r.headers.get("mcp-session-id") == old else None
    assert await call(source, "wait", seconds=0) == "waited"


@every_route
async def test_a_server_that_was_long_away_works_at_the_next_call(connect, front, route):
    source = await connect(front.entry(route))
    await asyncio.to_thread(front.stop)
    for _ in range(8):
        with pytest.raises(SourceError, match="connection refused") as caught:
            await call(source, "wait", seconds=0)
        assert not isinstance(caught.value, OutcomeUnknown)
    await asyncio.to_thread(front.start)
    assert await call(source, "wait", seconds=0) == "waited"


@every_route
async def test_a_write_whose_reply_is_lost_is_not_sent_again(connect, front, route):
    source = await connect(front.entry(route))
    writing = asyncio.create_task(call(source, "wait"))
    await until(lambda: front.events)
    front.cut_connections()
    with pytest.raises(OutcomeUnknown):
        await writing
    assert await call(source, "echo", text="a") == "a"
    assert front.events.count("wait") == 1


@every_route
@pytest.mark.parametrize(("status", "kind"), [(504, OutcomeUnknown), (429, SourceError)])
async def test_an_http_error_fails_one_call(connect, front, route, status, kind):
    source = await connect(front.entry(route))
    front.interfere = on_method("tools/call", lambda _: Response(status_code=status))
    with pytest.raises(SourceError, match=f"HTTP {status}") as caught:
        await call(source, "wait")
    assert (type(caught.value), len(front.sent("tools/call"))) == (kind, 1)
    front.interfere = lambda *_: None
    assert await call(source, "echo", text="a") == "a"


@every_route
async def test_a_timeout_cancels_the_work_upstream(connect, front, route):
    source = await connect(front.entry(route), timeout=1)
    with pytest.raises(OutcomeUnknown, match="no reply"):
        await call(source, "wait")
    await until(lambda: "cancelled" in front.events)


@pytest.mark.parametrize("starts_its_reply", [False, True])
async def test_an_abandoned_request_does_not_keep_its_socket(connect, front, starts_its_reply):
    closed = []

    async def never(scope, receive, send):
        if starts_its_reply:
            stream = [(b"content-type", b"text/event-stream")]
            await send({"type": "http.response.start", "status": 200, "headers": stream})
        while (await receive())["type"] != "http.disconnect":
            pass
        closed.append(True)

    source = await connect(front.entry("legacy"))
    front.interfere = on_method("tools/call", lambda _: never)
    waiting = asyncio.create_task(call(source, "echo"))
    await until(lambda: front.sent("tools/call"))
    waiting.cancel()
    await until(lambda: closed)
    front.interfere = lambda *_: None
    assert await call(source, "echo", text="a") == "a"
    assert len(front.sent("initialize")) == 1


@pytest.mark.parametrize("route", ["modern", "legacy"])
async def test_a_large_reply_passes_and_an_oversized_one_fails_alone(
    connect, front, monkeypatch, route
):
    monkeypatch.setattr(transport, "MAX_MESSAGE_BYTES", 3 * 2**20)
    source = await connect(front.entry(route))
    with pytest.raises(SourceError, match="over 3 MiB"):
        await call(source, "echo", text="x", times=2**21)
    assert len(await call(source, "echo", text="x", times=2**20)) == 2**20


async def test_arguments_that_cannot_be_encoded_fail_alone(connect, front):
    source = await connect(front.entry())
    with pytest.raises(ServerError, match="surrogate"):
        await call(source, "echo", text="\ud83d")
    assert await call(source, "echo", text="a", times=1, unused=2**70) == "a"


async def test_a_legacy_http_server_asks_each_user_their_own_question(connect, front):
    source = await connect(front.entry("legacy"))
    clients = {user: Client("elicitation", user=user, log_level="info") for user in ("al", "bo")}
    for client in clients.values():
        client.may_answer.clear()
    calls = asyncio.gather(*(call(source, "choose", c.caller, who=u) for u, c in clients.items()))
    await until(lambda: all(client.questions for client in clients.values()))
    for user, client in clients.items():
        await call(source, "log", client.caller, text=user)
    for client in clients.values():
        client.may_answer.set()
    await calls
    for user, client in clients.items():
        assert [question["message"] for question in client.questions] == [f"Which colour, {user}?"]
        assert client.logs == [user]


async def test_closing_ends_the_session(connect, front):
    await (await connect(front.entry("legacy"))).aclose()
    assert "DELETE" in [request.method for request, _ in front.requests]
    await until(lambda: not front.connections)


async def test_a_certificate_must_be_trusted(connect, tmp_path, monkeypatch):
    pem = tmp_path / "server.pem"
    pem.write_bytes(self_signed())
    with Front(ssl_certfile=pem) as front:
        source = await connect(front.entry())
        assert "is not trusted" in source.status.reason
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        assert await call(source, "echo", text="a") == "a"


def self_signed():
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    day = datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return private + builder.add_extension(address, False).sign(key, hashes.SHA256()).public_bytes(
        pem
    )


@pytest.mark.parametrize("media", ["application/json", "text/event-stream"])
async def test_a_broken_character_costs_only_itself(connect, front, media):
    def reply(message):
        result = {"content": [{"type": "text", "text": "cut \ud83d, bad ?"}]}
        body = json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}).encode()
        body = (b"data: %s\n\n" if "stream" in media else b"%s") % body.replace(b"?", b"\xff")
        return Response(gzip.compress(body), media_type=media, headers={"content-encoding": "gzip"})

    source = await connect(front.entry())
    front.interfere = on_method("tools/call", reply)
    assert await call(source, "echo") == "cut \ufffd, bad \ufffd"


@given(st.lists(st.sampled_from(["\\", "u", "d83d", "\ud83d", "\ude00", "😀", "é", '"'])))
def test_mending_changes_only_lone_surrogates(parts):
    sent = json.dumps("".join(parts))
    assert json.loads(mended(sent.encode())) == re.sub(
        "[\ud800-\udfff]", "\ufffd", json.loads(sent)
    )


def notice_streams(front):
    return sum(request.method == "GET" for request, _ in front.requests)


async def test_the_stream_of_notices_outlives_breaks_and_outages(connect, front):
    source = await connect(front.entry("legacy"))
    await until(lambda: notice_streams(front) == 1)
    await call(source, "echo")
    front.interfere = lambda *_: Response(status_code=503)
    front.cut_connections()
    await until(lambda: notice_streams(front) == 2)
    front.server.add_tool(lambda: "new", name="missed")
    front.interfere = lambda *_: None
    await until(lambda: "missed" in names(source))
    assert len(front.sent("initialize")) == 1


async def test_a_restart_is_noticed_without_a_call(connect, front):
    source = await connect(front.entry("legacy"))
    await until(lambda: notice_streams(front))
    await call(source, "echo")
    await asyncio.to_thread(lambda: (front.stop(), front.start()))
    await until(lambda: source.status.reason == "It no longer knows our session.")


async def test_a_reply_stream_that_ends_early_is_resumed(connect, front):
    def interfere(request, message):
        if message.get("method") == "tools/call":
            return Response("id: 7\nretry: 1\ndata:\n\n", media_type="text/event-stream")
        if request.headers.get("last-event-id") == "7":
            result = {"content": [{"type": "text", "text": "late"}]}
            reply = {"jsonrpc": "2.0", "id": front.sent("tools/call")[0]["id"], "result": result}
            return Response(f"data: {json.dumps(reply)}\n\n", media_type="text/event-stream")
        return None

    source = await connect(front.entry("legacy"))
    front.interfere = interfere
    assert await call(source, "wait") == "late"
    assert len(front.sent("tools/call")) == 1


LINES = ["", "", "data: é1", "data:2", "data", "event: x", "id: 7", "retry: 20", ": hi", "other"]


@given(
    st.lists(st.tuples(st.sampled_from(LINES), st.sampled_from(["\n", "\r\n", "\r"]))),
    st.integers(1, 30),
)
def test_events_are_read_as_httpx_reads_them_however_the_bytes_are_cut(lines, step):
    # A comment ends it, as httpx takes a last CR for two line ends.
    body = "".join(map("".join, lines)).encode() + b":"

    def response(*chunks):
        async def stream():
            for chunk in chunks:
                yield chunk

        headers, request = {"content-type": "text/event-stream"}, httpx2.Request("GET", "http://a")
        return httpx2.Response(200, headers=headers, content=stream(), request=request)

    async def check():
        theirs = [event async for event in httpx2.EventSource(response(body))]
        reader, cut = EventReader(), (body[at : at + step] for at in range(0, len(body), step))
        ours = [(kind, b"".join(data).decode()) async for kind, data in reader.read(response(*cut))]
        assert ours == [(event.event, event.data) for event in theirs if event.data]
        assert reader.last_id == (theirs[-1].id if theirs else "")
        assert reader.retry_seconds == (0.02 if any(event.retry for event in theirs) else 1)

    asyncio.run(check())


@pytest.mark.parametrize("media", ["application/json", "text/event-stream"])
async def test_a_huge_reply_is_mended_without_being_joined_on_the_loop(
    connect, front, media, monkeypatch
):
    def reply(message):
        result = {"content": [{"type": "text", "text": "é" * 500_000 + "\ud83d"}]}
        body = json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}).encode()
        return Response(
            (b"data: %s\r\n\r\n" if "stream" in media else b"%s") % body, media_type=media
        )

    source = await connect(front.entry())
    front.interfere = on_method("tools/call", reply)
    joined = []
    monkeypatch.setattr(http, "mended", lambda data: joined.append(len(data)) or mended(data))
    assert await call(source, "echo") == "é" * 500_000 + "\ufffd"
    assert max(joined, default=0) < 10_000
