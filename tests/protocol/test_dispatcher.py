import asyncio
import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolsift import protocol
from toolsift.base.errors import ServerError
from toolsift.protocol import pipes
from toolsift.protocol.lines import LineSplitter, Overlong


class Recorder:
    """A sink that keeps each write."""

    def __init__(self):
        self.writes, self.closed, self.backlog = [], False, 0

    def write(self, data):
        self.writes.append(data)

    def is_closing(self):
        return self.closed

    def get_write_buffer_size(self):
        return self.backlog

    def close(self):
        self.closed = True

    @property
    def messages(self):
        return [json.loads(line) for line in b"".join(self.writes).splitlines()]


async def handle(incoming, method, params):
    if method == "hang":
        await asyncio.Event().wait()
    if method == "refuse":
        raise ServerError(-32050, "No.", {"why": 1})
    if method == "break":
        raise RuntimeError("a secret")
    return params


def recorded(**options):
    junk, notices, sink = [], [], Recorder()
    dispatcher = protocol.Dispatcher(
        handle, lambda *notice: notices.append(notice), on_junk=junk.append, **options
    )
    dispatcher.attach(sink)
    return dispatcher, sink, junk, notices


def line(**message):
    return json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"


async def turns():
    for _ in range(10):
        await asyncio.sleep(0)


async def sent(dispatcher, *arguments, **options):
    task = asyncio.create_task(dispatcher.request(*arguments, **options))
    await turns()
    return task


@pytest.fixture(params=["polled", "threads, as on Windows"])
def pair(request, monkeypatch):
    if request.param != "polled":
        monkeypatch.setattr(pipes, "_can_poll", lambda fd: False)

    @asynccontextmanager
    async def connected():
        ends = [protocol.Dispatcher(handle, print) for _ in range(2)]
        there, back = os.pipe(), os.pipe()
        links = (
            protocol.connect(ends[0], back[0], there[1]),
            protocol.connect(ends[1], there[0], back[1]),
        )
        yield ends[0], links[1]
        for link in links:
            link.close()

    return connected


async def test_large_and_many_requests_cross_real_pipes(pair):
    async with pair() as (near, _):
        bodies = [{"n": n, "text": "é" * (300_000 if n % 20 == 0 else 1)} for n in range(100)]
        assert await asyncio.gather(*(near.request("echo", body) for body in bodies)) == bodies


async def test_a_request_knows_whether_the_peer_could_have_seen_it(pair):
    async with pair() as (near, far_pipes):
        waiting = await sent(near, "hang")
        far_pipes.close()
        with pytest.raises(protocol.ConnectionClosed) as during:
            await waiting
        with pytest.raises(protocol.ConnectionClosed) as after:
            await near.request("echo")
    assert (during.value.written, after.value.written) == (True, False)


async def test_a_request_that_a_broken_pipe_refuses_was_not_written():
    dispatcher = protocol.Dispatcher(handle, print)
    silent, broken = os.pipe(), os.pipe()
    link = protocol.connect(dispatcher, silent[0], broken[1])
    os.close(broken[0])
    with pytest.raises(protocol.ConnectionClosed) as failed:
        await dispatcher.request("echo")
    assert not failed.value.written
    link.close()
    os.close(silent[1])


async def test_the_replies_of_one_turn_go_out_in_one_write():
    dispatcher, sink, _, _ = recorded()
    dispatcher.feed(b"".join(line(id=n, method="echo") for n in range(30)))
    await turns()
    assert (len(sink.writes), len(sink.messages)) == (1, 30)


async def test_only_a_server_error_shows_its_text():
    dispatcher, sink, _, _ = recorded()
    dispatcher.feed(line(id=1, method="refuse") + line(id="b", method="break"))
    await turns()
    assert [(m["id"], m["error"]) for m in sink.messages] == [
        (1, {"code": -32050, "message": "No.", "data": {"why": 1}}),
        ("b", {"code": -32603, "message": "Internal error"}),
    ]


async def test_a_cancelled_request_is_never_answered():
    dispatcher, sink, _, _ = recorded()
    dispatcher.feed(line(id=1, method="hang") + line(id=2, method="echo"))
    dispatcher.feed(line(method="notifications/cancelled", params={"requestId": "1"}))
    await dispatcher.finish(30)
    await turns()
    assert [message["id"] for message in sink.messages] == [2]


async def test_the_peer_hears_of_a_request_that_was_given_up():
    dispatcher, sink, _, _ = recorded()
    (await sent(dispatcher, "hang")).cancel()
    (await sent(dispatcher, "initialize", cancellable=False)).cancel()
    with pytest.raises(protocol.RequestTimeout):
        await dispatcher.request("hang", timeout=0.001)
    await turns()
    cancelled = [m["params"] for m in sink.messages if m["method"] == "notifications/cancelled"]
    assert cancelled == [{"requestId": 1}, {"requestId": 3}]


async def test_progress_comes_in_order_before_the_result():
    dispatcher, sink, _, notices = recorded()
    seen = []
    task = await sent(dispatcher, "work", {"_meta": {"a": 1}}, on_progress=seen.append)
    assert sink.messages[0]["params"]["_meta"] == {"a": 1, "progressToken": 1}
    steps = [{"progressToken": 1, "progress": n} for n in range(3)]
    reports = b"".join(line(method="notifications/progress", params=step) for step in steps)
    dispatcher.feed(reports + line(id="1", result={}))
    assert (await task, seen, notices) == ({}, steps, [])


@pytest.mark.parametrize(
    ("before", "reported"),
    [
        (b"Listening...\r\n\n", ["Listening..."]),
        (b"Loading 100%", ["Loading 100%"]),
        (b'{"id": 1, "level": "info"}\n', ['{"id": 1, "level": "info"}']),
        (b"\xff\xfe\n[1]\n", ["��", "[1]"]),
        (b"[" * 100_000 + b"\n", ["[" * 2000]),
    ],
    ids=["a line", "no newline", "a JSON log", "not UTF-8", "nesting"],
)
async def test_junk_costs_no_reply(before, reported):
    dispatcher, _, junk, _ = recorded()
    task = await sent(dispatcher, "work")
    dispatcher.feed(before + line(id=1, result={"ok": True}))
    assert (await task, junk) == ({"ok": True}, reported)


@pytest.mark.parametrize(
    "reply",
    [
        b'{"jsonrpc":"2.0","id":1,"result":{"id":2,"text":"%b"}}' % (b"x" * 5000),
        b'{"result":{"id":2,"text":"%b"},"jsonrpc":"2.0","id":1}' % (b"x" * 5000),
        b'{"jsonrpc":"2.0","id":1,"result":{"value":oops}}',
        b'{"jsonrpc":"2.0","id":1,"result":[]}',
    ],
    ids=["long, id first", "long, id last", "not JSON", "no object"],
)
async def test_an_unusable_reply_fails_its_own_request_at_once(reply):
    dispatcher, _, _, _ = recorded(max_line_bytes=1000)
    first, second = await sent(dispatcher, "work"), await sent(dispatcher, "work")
    for start in range(0, len(reply), 700):
        dispatcher.feed(reply[start : start + 700])
    dispatcher.feed(b"\n" + line(id=2, result={}))
    with pytest.raises(protocol.UnreadableReply):
        await first
    assert await second == {}


async def test_nan_is_null_in_a_reply_but_refused_in_a_request_to_a_server():
    client, _, _, _ = recorded()
    task = await sent(client, "work")
    client.feed(line(id=1, result={"maximum": float("inf")}))
    assert await task == {"maximum": None}
    server, sink, _, _ = recorded(answer_junk=True)
    server.feed(line(id=1, method="echo", params={"amount": float("nan")}))
    await turns()
    assert [(m["id"], m["error"]["code"]) for m in sink.messages] == [(1, -32700)]


async def test_a_flood_of_short_lines_loses_none(pair):
    async with pair() as (near, _):
        bodies = [{"n": n} for n in range(3000)]
        assert await asyncio.gather(*(near.request("e", body) for body in bodies)) == bodies


async def test_a_server_answers_what_it_cannot_read():
    dispatcher, sink, _, _ = recorded(answer_junk=True, max_line_bytes=1000)
    dispatcher.feed(b"hello\n[]\n" + line(id=1, method=3) + line(id=2, method="a", params=[]))
    dispatcher.feed(line(id=3, method="echo", params={"text": "x" * 2000}))
    await turns()
    assert [(m["id"], m["error"]["code"]) for m in sink.messages] == [
        (None, -32700),
        *((request_id, -32600) for request_id in (None, 1, 2, 3)),
    ]


async def test_a_batch_gets_one_list_in_reply():
    dispatcher, sink, _, notices = recorded()
    parts = line(id=1, method="echo"), line(method="note"), line(id=2, method="refuse")
    dispatcher.feed(b"[%b]\n" % b",".join(part.strip() for part in parts))
    await turns()
    assert [[reply["id"] for reply in message] for message in sink.messages] == [[1, 2]]
    assert notices == [("note", {})]


async def test_notices_for_a_peer_that_does_not_read_are_dropped():
    dispatcher, sink, _, _ = recorded()
    sink.backlog = 2**30
    dispatcher.notify("note")
    dispatcher.feed(line(id=1, method="echo"))
    await turns()
    assert [message.get("id") for message in sink.messages] == [1]


@given(st.lists(st.binary(max_size=40).filter(lambda part: b"\n" not in part)), st.integers(1, 50))
def test_lines_do_not_depend_on_how_the_bytes_arrive(lines, size):
    stream, splitter = b"".join(part + b"\n" for part in lines), LineSplitter(20)
    chunks = (stream[start : start + size] for start in range(0, len(stream), size))
    found = [part for chunk in chunks for part in splitter.feed(chunk)]
    assert found == [part if len(part) <= 20 else Overlong(part) for part in lines]


@given(st.lists(st.binary(max_size=60) | st.recursive(
    st.none() | st.integers() | st.sampled_from(["2.0", "echo", "notifications/cancelled"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(
        st.sampled_from(["jsonrpc", "id", "method", "params", "result", "error"]), inner
    ),
    max_leaves=8,
).map(lambda value: json.dumps(value).encode())))  # fmt: skip
def test_no_input_stops_the_dispatcher(noise):
    async def run():
        dispatcher, sink, _, _ = recorded(answer_junk=True)
        dispatcher.feed(b"\n".join([*noise, line(id="last", method="echo")]))
        await turns()
        assert {"jsonrpc": "2.0", "id": "last", "result": {}} in sink.messages

    asyncio.run(run())


def test_claimed_stdout_carries_nothing_else():
    program = (
        "import os, subprocess, sys; from toolsift.protocol import claim_stdio\n"
        "reading, writing = claim_stdio()\n"
        "print('python'); os.write(1, b'native '); sys.__stdout__.write('original ')\n"
        "subprocess.run(['sh', '-c', 'cat; echo child'])\n"
        "os.write(writing, os.read(reading, 100))\n"
        "assert not [name for name in sys.modules if name.startswith('mcp')]"
    )
    done = subprocess.run([sys.executable, "-c", program], input=b"wire", capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"wire")
    assert sorted(done.stderr.split()) == [b"child", b"native", b"original", b"python"]
