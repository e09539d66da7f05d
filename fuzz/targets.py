"""Each target takes bytes, and raises if a parser crashes or breaks its promise."""

import asyncio
import json
import posixpath
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from toolsift.base.errors import InputError
from toolsift.base.files import parse_json
from toolsift.base.jsonvalue import compact, decode
from toolsift.base.masking import Masker
from toolsift.config import jsonc
from toolsift.config.document import Fault, parse_document
from toolsift.config.slips import check_file
from toolsift.protocol.dispatcher import Dispatcher
from toolsift.protocol.lines import LineSplitter
from toolsift.results import codec
from toolsift.results.filters import parse_filter
from toolsift.results.formats import find_data
from toolsift.results.values import plain
from toolsift.results.wire import read_large_reply
from toolsift.toolbox.policy.matching import maybe_globbed, surely_globbed

TARGETS = {}
_LOOP = asyncio.new_event_loop()


def target(*seeds):
    def register(run):
        TARGETS[run.__name__] = run, seeds
        return run

    return register


def _cut(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


@target(
    '{"jsonrpc":"2.0","id":1,"result":{"content":[{"text":"é\\ud83d\\ude00"}]}}\n',
    'log {"jsonrpc":"2.0","id":"a","method":"ping","params":{"n":NaN}}\r\n',
    '[{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}]\n',
    '{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1}}\n',
    '{"error":{"code":-1,"message":"no","data":[]},"jsonrpc":"2.0","id":1}\n',
)
def framing(data):
    """Lines do not depend on how bytes arrive, no line crashes a dispatcher, and all of its
    own output is JSON.
    """
    parts, splitter = _cut(data, 1 + len(data) % 7), LineSplitter(400)
    assert [line for part in parts for line in splitter.feed(part)] == LineSplitter(400).feed(data)
    with suppress(ValueError):
        compact(plain(read_large_reply(list(parts))))
    for answer_junk in (False, True):
        _LOOP.run_until_complete(_dispatch(data, answer_junk))


class _Sink:
    def write(self, data):
        assert all(isinstance(json.loads(line), dict | list) for line in data.splitlines())

    def is_closing(self):
        return False

    def get_write_buffer_size(self):
        return 0

    def close(self):
        pass


async def _dispatch(data, answer_junk):
    async def echo(incoming, method, params):
        return {"params": params}

    wire = Dispatcher(echo, lambda *_: None, answer_junk=answer_junk, max_line_bytes=400)
    wire.attach(_Sink())
    asked = asyncio.ensure_future(wire.request("tools/call", on_progress=lambda _: None))
    await asyncio.sleep(0)
    wire.feed(data)
    await wire.finish(1)
    wire.feed_eof()
    [outcome] = await asyncio.gather(asked, return_exceptions=True)
    assert isinstance(outcome, dict) or type(outcome).__module__.startswith("toolsift"), outcome


@target(
    '{\n  // servers\n  "mcpServers": {"a": {"args": ["x",], /* c */ "b": 1},},\n}\n',
    "{mcpServers: {'a': {url: 'http://x/*y*/'}}, \"policy\": {\"rules\": [{}]}}",
    '{"a": "\\"}", "a": [1, {"b": null}], "c": "C:\\\\x"}',
)
def jsonc_edits(data):
    """Adding or removing a member of JSON with comments changes no other value."""
    text = data.decode(errors="replace")
    try:
        before = parse_json(text, "a file")
    except InputError:
        return
    if not isinstance(before, dict) or text.lstrip().startswith("`"):
        return
    with suppress(Fault, InputError):
        document = parse_document(Path("a.json"), text)
        check_file(document, document.data, is_own=True)
    added = jsonc.add(text, ["added here", "it"], {"n": 1})
    assert repr(parse_json(added, "added")) == repr({**before, "added here": {"it": {"n": 1}}})
    for key in before:
        rest = {name: value for name, value in before.items() if name != key}
        assert repr(parse_json(jsonc.remove(text, [key]), "removed")) == repr(rest)


@target(
    'Found:\n[{"id": 1, "a": [1.5e3, "x\\n"]}, {"id": 2, "a": null}]\n',
    '{"id": 1}\n{"id": 2}\n{"id": 3}\n',
    "[{'id': 1, 'total': Decimal('3.50'), 'day': datetime.date(2026, 1, 2), 'n': (None, b'x')}]",
    'id,name\n1,"a, b"\n2,c\n3,d\n4,e\n5,f\n',
    "| id | name |\n|---|:-:|\n| 1 | a \\| b |\n| 2 | c |\n",
)
def formats(data):
    """Any text is data or plain text, and JSON read in small windows is the same JSON."""
    text = data.decode(errors="replace")
    for table in (False, True):
        if found := find_data(text, table=table):
            compact(plain(found.value))
    try:
        wanted = decode(text)
    except ValueError:
        return
    window, codec.BATCH_CHARACTERS = codec.BATCH_CHARACTERS, 48
    try:
        with suppress(ValueError):  # A number or a run of spaces may be wider than this window.
            assert _listed(codec.scan_json(text.strip())[0]) == wanted
    finally:
        codec.BATCH_CHARACTERS = window


def _listed(value):
    if isinstance(value, dict):
        return {key: _listed(inner) for key, inner in value.items()}
    return (
        value if isinstance(value, str) or not hasattr(value, "__len__") else [*map(_listed, value)]
    )


_RECORDS = [{"a": 1, "b": {"c": ["x", None, 2.5]}, "d": "Ä", "e": 10**400}, {"a": "1e99"}, [], None]


@target("a=1 and b.c~x or d!='Ä'", '[?a >= `1` && "b" contains x]', "b.c[0]<2.5e1 || e>1")
def filters(data):
    """A filter is refused with a message, or can be tried on any record."""
    with suppress(InputError):
        for conditions in parse_filter(data.decode(errors="replace")):
            for condition in conditions:
                assert all(condition.holds(record) in (True, False) for record in _RECORDS)


@target("/r/srv/a%2fb/../b", "/r/srv/x://../../private/k", "../r\\private/%2e/k", "/r/srv/100%.txt")
def policy_paths(data):
    """No path passes a rule that some server would resolve against it."""
    path = data.decode(errors="replace")
    is_allowed = surely_globbed(path, ["/r/srv/*"])
    is_denied = maybe_globbed(path, ["/r/private/*"], may_be_path=True)
    for read in (path, unquote(path), path.replace("\\", "/"), unquote(path).replace("\\", "/")):
        for base in ("/r", "/r/private"):
            resolved = "/" + posixpath.normpath(posixpath.join(base, read)).lstrip("/")
            assert not is_allowed or f"{resolved}/".startswith("/r/srv/"), resolved
            assert is_denied or not resolved.startswith("/r/private/"), resolved


_SECRET = "s3/crét&K9+x"
_MASKER = Masker([_SECRET, "postgres"])


@target(f"a {_SECRET} b", "password=postgres s3%2Fcr%C3%A9t%26K9%2Bx", "eHMzL2Nyw6l0Jks5K3g=")
def masking(data):
    """A secret never stays, and JSON in a text stays JSON."""
    text = data.decode(errors="replace")
    assert _SECRET not in _MASKER.known(text)
    assert _SECRET not in json.loads(_MASKER.known(json.dumps(text + _SECRET + text)))
