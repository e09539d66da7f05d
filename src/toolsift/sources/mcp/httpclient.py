"""One server's HTTP client: its headers, token and redirects, and what each failure means.

Above all, a failure says whether the server can have acted on the request.
"""

import codecs
import logging
import re
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar

import anyio
import httpx2
from mcp.client.oauth import OAuthError

from toolsift import __version__
from toolsift.base.errors import SourceError
from toolsift.base.jsonvalue import JsonObject, as_object, decode
from toolsift.config.sections.server import ServerSettings
from toolsift.protocol import UnreadableReply
from toolsift.protocol.lines import Large, LineSplitter, Overlong
from toolsift.protocol.messages import METHOD_NOT_FOUND
from toolsift.sources.mcp import signin, transport
from toolsift.sources.mcp.transport import Dropped, HttpFailure, Unreachable, too_long

SESSION_ID = "mcp-session-id"
EVENT_STREAM = "text/event-stream"
FORGOTTEN = "it no longer knows our session"
BROKE = "the connection broke before its reply"

_BRIEF_SECONDS = 10
# Node and uvicorn close an idle connection after five, perhaps just as a write goes out on it.
_IDLE_SECONDS = 4
_NEVER_SENT = (
    httpx2.ConnectError,
    httpx2.ConnectTimeout,
    httpx2.PoolTimeout,
    httpx2.ProxyError,
    httpx2.UnsupportedProtocol,
)
_WANTED = "toolsift.wanted"
_SESSION_WORDS = re.compile(rb"session|not initialized", re.IGNORECASE)
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_ESCAPES = re.compile(
    rb"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE
)

logger = logging.getLogger(__name__)

# It logs each URL, and one may hold a key.
_sending = ContextVar("sending", default=False)
logging.getLogger("httpx2").addFilter(lambda _: not _sending.get())


class HttpClient:
    """Holds the pool of sockets, and the token last seen, so that each new one is masked."""

    def __init__(
        self, name: str, settings: ServerSettings, on_token: Callable[[str], object]
    ) -> None:
        """Blocks, to load certificates and to open the keyring."""
        self._name = name
        self._settings = settings
        self._on_token = on_token
        self._token = ""
        try:
            self._url = httpx2.URL(settings.url or "")
            self._http = httpx2.AsyncClient(
                headers=_headers(settings),
                auth=signin.auth_for(name, settings),
                # A call has its own deadline, and a stream may rightly be silent for days.
                timeout=httpx2.Timeout(settings.startup_timeout, read=None),
                limits=httpx2.Limits(
                    max_connections=None,
                    max_keepalive_connections=64,
                    keepalive_expiry=_IDLE_SECONDS,
                ),
                event_hooks={"request": [self._before_sending]},
            )
        except httpx2.InvalidURL:
            raise Unreachable("its `url` is not a valid URL. Correct it") from None

    @asynccontextmanager
    async def open(
        self,
        method: str,
        url: str,
        headers: dict[str, str],
        body: bytes | None = None,
        wanted: Callable[[], bool] = lambda: True,
        *,
        brief: bool = False,
    ) -> AsyncIterator[httpx2.Response]:
        """The response, unread. Whatever fails, here or while it is read, is a `SourceError`."""
        response = None
        mark = _sending.set(True)
        try:
            request = self._http.build_request(
                method,
                url,
                headers=headers,
                content=body,
                timeout=_BRIEF_SECONDS if brief else self._http.timeout,
                extensions={_WANTED: wanted},
            )
            response = await self._http.send(request, stream=True)
            for _ in range(self._http.max_redirects):
                if (redirect := _redirect_within_origin(response)) is None:
                    break
                await read_body(response)
                response = await self._http.send(redirect, stream=True)
            yield response
        except SourceError:
            raise
        except OAuthError as error:
            raise signin.explain(self._name, self._settings, error) from None
        except (httpx2.RequestError, OSError) as error:
            raise _network_failure(self._url, error) from None
        except Exception as error:
            logger.debug("An exchange with %s failed", self._name, exc_info=error)
            raise Dropped(f"HTTP failed with {type(error).__name__}", written=True) from None
        finally:
            _sending.reset(mark)
            if response is not None:
                with anyio.CancelScope(shield=True):
                    await response.aclose()

    async def _before_sending(self, request: httpx2.Request) -> None:
        if (wanted := request.extensions.get(_WANTED)) is None:
            return  # It goes to the issuer of tokens.
        if not wanted():
            raise Dropped("the request was given up while it waited for a token", written=False)
        token = request.headers.get("authorization", "").partition(" ")[2]
        if token != self._token:
            self._token = token
            self._on_token(token)

    def on_origin(self, address: str) -> str:
        """An address that the server named, in full. Credentials must not follow it elsewhere."""
        url = self._url.join(address)
        if _origin(url) != _origin(self._url):
            raise Unreachable("it names an endpoint on another host. Check its `url`")
        return str(url)

    def check(self, response: httpx2.Response, body: bytes, *, sse: bool) -> None:
        """Raise for an error status, unless the body is the server's JSON-RPC error."""
        if response.is_success:
            return
        status, request, media = response.status_code, response.request, media_type(response)
        if (refusal := signin.refusal(self._name, self._settings, response)) is not None:
            raise refusal
        reply = _rpc_error(body) if media == "application/json" else {}
        if request.method == "POST" and (sse or SESSION_ID in request.headers):
            # The specification says 404. Many servers say 400, as the TypeScript examples do.
            if status == 404 and not (
                reply.get("id") and reply["error"]["code"] == METHOD_NOT_FOUND
            ):
                raise Dropped(FORGOTTEN, written=False)
            if status == 400 and not reply.get("id") and _SESSION_WORDS.search(body):
                raise Dropped(FORGOTTEN, written=False)
        if sse or not reply:
            raise HttpFailure(status, _status_text(response, body, media))

    async def aclose(self) -> None:
        await self._http.aclose()


class EventReader:
    """Reads server-sent events, and holds where to go on from, and when, after a break."""

    def __init__(self) -> None:
        self.last_id = ""
        self.retry_seconds = 1.0

    def headers(self) -> dict[str, str]:
        resume = {"last-event-id": self.last_id} if self.last_id else {}
        return {"accept": EVENT_STREAM, "cache-control": "no-store", **resume}

    async def read(self, response: httpx2.Response) -> AsyncIterator[tuple[str, list[bytes]]]:
        """The kind of each event that has data, and that data in parts. A break is an ordinary end.

        httpx's own reader joins and copies an event as text: for 60 MB, seconds and a gigabyte.
        """
        splitter, after_cr, size = LineSplitter(transport.MAX_MESSAGE_BYTES), False, 0
        fields: dict[bytes, str] = {}
        data: list[bytes] = []
        with suppress(httpx2.TransportError):
            async for chunk in response.aiter_bytes():
                text = chunk.removeprefix(b"\n" * after_cr).replace(b"\r\n", b"\n")
                after_cr, size = chunk.endswith(b"\r"), size + len(chunk)
                for line in splitter.feed(text.replace(b"\r", b"\n")):
                    name, value = _field(line)
                    if name == b"data":
                        data += (b"\n", *value)
                    elif name in (b"event", b"id", b"retry"):
                        fields[name] = b"".join(value).decode(errors="replace")
                    elif not line:
                        self._note_place(fields.get(b"id", ""), fields.get(b"retry", ""))
                        if any(data := data[1:]):
                            yield fields.get(b"event") or "message", data
                        fields, data, size = {}, [], 0
                if size > transport.MAX_MESSAGE_BYTES:
                    raise UnreadableReply(too_long())

    def _note_place(self, event_id: str, retry: str) -> None:
        if event_id and "\0" not in event_id:
            self.last_id = event_id
        if re.fullmatch("[0-9]{1,15}", retry):
            self.retry_seconds = int(retry) / 1000


def _field(line: bytes | Large | Overlong) -> tuple[bytes, list[bytes]]:
    """The name on a line of an event stream, and the parts of its value."""
    if isinstance(line, Overlong):
        raise UnreadableReply(too_long())
    parts = line.parts if isinstance(line, Large) else [line]
    # The name may have come a byte at a time.
    name, _, start = b"".join(parts[:10]).removeprefix(codecs.BOM_UTF8).partition(b":")
    value = [start.removeprefix(b" "), *parts[10:]]
    parts.clear()  # Whoever reads the value frees each part as they go.
    return name, value


async def read_parts(response: httpx2.Response) -> list[bytes]:
    parts, size = [], 0
    async for chunk in response.aiter_bytes():
        parts.append(chunk)
        if (size := size + len(chunk)) > transport.MAX_MESSAGE_BYTES:
            raise UnreadableReply(too_long())
    return parts


async def read_body(response: httpx2.Response) -> bytes:
    return mended(b"".join(await read_parts(response)))


def mended(data: bytes) -> bytes:
    """JSON in which broken characters are U+FFFD.

    JavaScript that cuts a string inside an emoji leaves half of it, and for that, or for one byte
    that is not UTF-8, a strict host would refuse a whole list or result.
    """
    if _SURROGATE.search(data):
        data = _ESCAPES.sub(lambda found: rb"\ufffd" if found[1] else found[0], data)
    return data if data.isascii() else data.decode(errors="replace").encode()


def media_type(response: httpx2.Response) -> str:
    return str(response.headers.get("content-type", "")).partition(";")[0].strip().lower()


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _redirect_within_origin(response: httpx2.Response) -> httpx2.Request | None:
    """Only one that keeps the method, the credentials and the origin, or moves that to HTTPS."""
    sent, redirect = response.request, response.next_request
    if redirect is None or redirect.method != sent.method:
        return None
    if redirect.url.userinfo not in (b"", sent.url.userinfo):
        return None
    old, new = _origin(sent.url), _origin(redirect.url)
    upgrade = (old, new) == (("http", sent.url.host, None), ("https", sent.url.host, None))
    return redirect if old == new or upgrade else None


def _headers(settings: ServerSettings) -> httpx2.Headers:
    headers = httpx2.Headers({"user-agent": f"toolsift/{__version__}"})
    for name, value in settings.headers.items():
        # A token that was read from a file ends in a newline.
        if not re.fullmatch(r"[!#-'*+.^-`|~\w-]+:[ -~\t]*", f"{name}:{value.strip()}", re.ASCII):
            raise Unreachable(f"its header {name!r} has a character that HTTP forbids. Remove that")
        headers[name] = value.strip()
    return headers


def _rpc_error(body: bytes) -> JsonObject:
    with suppress(ValueError):
        match decode(body):
            case {"jsonrpc": "2.0", "id": _, "error": {"code": int(), "message": str()}} as reply:
                return as_object(reply)
    return {}


def _status_text(response: httpx2.Response, body: bytes, content_type: str) -> str:
    status = response.status_code
    if (redirect := response.next_request) is not None:
        location = redirect.url.copy_with(userinfo=b"", query=None, fragment=None)
        return f"it redirects to {location}. If that is the server, make it the `url`"
    text = f"it answered HTTP {status} {httpx2.codes.get_reason_phrase(status)}".rstrip()
    said = " ".join(body[:1000].decode(errors="replace").split())
    if said and len(said) <= 300 and "html" not in content_type and said not in text:
        text += f" ({said})"
    if status in (401, 403):
        return f"{text}. Check the credentials in its entry"
    if status in (404, 405):
        return f"{text}. Check its `url`"
    if (wait := response.headers.get("retry-after", "")).isdecimal():
        return f"{text}. Try again in {wait[:8]} s"
    return text


def _network_failure(url: httpx2.URL, error: Exception) -> SourceError:
    """The path and query of a URL may hold a key, so only its host is named."""
    if not isinstance(error, _NEVER_SENT):
        return Dropped(BROKE, written=True)
    cause: BaseException = error
    while deeper := cause.__cause__ or cause.__context__:
        if isinstance(cause, ssl.SSLError):
            break
        cause = deeper
    host = url.netloc.decode()
    if isinstance(cause, ssl.SSLCertVerificationError):
        return Unreachable(
            f"the certificate of {host} is not trusted ({cause.verify_message}). "
            "For a private authority, set SSL_CERT_FILE"
        )
    if isinstance(error, httpx2.TimeoutException):
        why = "no answer"
    elif isinstance(cause, ConnectionRefusedError):
        why = "connection refused"
    else:
        why = getattr(cause, "strerror", None) or str(error) or type(error).__name__
    return Unreachable(f"{host} cannot be reached ({why}). Check that it runs, and its `url`")
