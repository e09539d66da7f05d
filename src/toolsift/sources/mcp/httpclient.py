"""The HTTP client under the SDK's transports.

Those report most failures alike. This one sees each exchange first, so it can say what went wrong
and, above all, whether the server can have acted on the request.
"""

import re
import ssl
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import anyio
import httpx2
from mcp.client._message_kind import MESSAGE_KIND_EXTENSION
from mcp.client.oauth import OAuthError
from mcp.client.streamable_http import MCP_SESSION_ID
from mcp.shared._httpx_utils import next_request_within_origin, redirect_location
from mcp.shared._per_request_error import PerRequestError
from mcp.shared.exceptions import SessionNotFoundError

from toolsift import __version__
from toolsift.base.errors import SourceError
from toolsift.base.jsonvalue import JsonObject, as_object, decode
from toolsift.config.sections.server import ServerSettings
from toolsift.protocol import UnreadableReply
from toolsift.protocol.messages import METHOD_NOT_FOUND
from toolsift.sources.mcp import signin
from toolsift.sources.mcp.bodies import EventStream, Leash, read_body
from toolsift.sources.mcp.call import Call
from toolsift.sources.mcp.channel import Dropped, HttpFailure, Unreachable

current_call: ContextVar[Call | None] = ContextVar("current_call", default=None)
"""The SDK sends each request, and reads its reply stream, in the sender's context."""

_NOTICE_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 60
_PASSING = (429, 502, 503, 504)
# Node and uvicorn close an idle connection after five, perhaps just as a write goes out on it.
_IDLE_SECONDS = 4
_NEVER_SENT = (
    httpx2.ConnectError,
    httpx2.ConnectTimeout,
    httpx2.PoolTimeout,
    httpx2.ProxyError,
    httpx2.UnsupportedProtocol,
)
_SESSION_WORDS = re.compile(rb"session|not initialized", re.IGNORECASE)
FORGOTTEN = "it no longer knows our session"


class Failed(PerRequestError):
    """Carries our error through the SDK to the one request that it concerns."""

    def __init__(self, error: SourceError) -> None:
        super().__init__(str(error))
        self.error = error


class HttpClient(httpx2.AsyncClient):
    def __init__(
        self,
        name: str,
        settings: ServerSettings,
        transport: str,
        *,
        on_gap: Callable[[], None],
        on_session_lost: Callable[[], None],
        on_token: Callable[[str], None],
    ) -> None:
        """Blocks, to load certificates and to open the keyring."""
        super().__init__(
            headers=_headers(settings),
            auth=signin.auth_for(name, settings),
            # A call has its own deadline, and a stream may rightly be silent for days.
            timeout=httpx2.Timeout(settings.startup_timeout, read=None),
            limits=httpx2.Limits(
                max_connections=None, max_keepalive_connections=64, keepalive_expiry=_IDLE_SECONDS
            ),
        )
        self._name = name
        self._settings = settings
        self._sse = transport == "sse"
        self._on_gap = on_gap
        self._on_session_lost = on_session_lost
        self._on_token = on_token
        self._token = ""
        self._had_notice_stream = False

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        kind = request.extensions.get(MESSAGE_KIND_EXTENSION)
        if request.method != "GET" and kind != "request":
            # The SDK sends these one by one, so a stuck one would hold up every call.
            request.extensions["timeout"] = httpx2.Timeout(_NOTICE_SECONDS).as_dict()
        if kind == "request" or self._sse:
            return await self._exchange(request, options)
        if request.method == "GET" and current_call.get() is None:
            return await self._open_notice_stream(request, options)
        return await super().send(request, **options)

    async def _open_notice_stream(self, request: httpx2.Request, options: Any) -> httpx2.Response:
        """The SDK gives this stream up at its second failure, so it is shown none that may pass."""
        pause = 0.0
        while True:
            with suppress(httpx2.TransportError):
                response = await super().send(request, **options)
                if response.status_code not in _PASSING:
                    break
                await response.aclose()
            pause = min(max(pause * 2, 1), _LONGEST_PAUSE_SECONDS)
            await anyio.sleep(pause)
        if not response.is_success:
            if self._had_notice_stream and response.status_code in (400, 404):
                self._on_session_lost()
            return response
        self._had_notice_stream = True
        if pause:
            self._on_gap()
        return _rebuilt(response, stream=EventStream(response, Leash(None), endless=True))

    async def _exchange(self, request: httpx2.Request, options: Any) -> httpx2.Response:
        leash = Leash(current_call.get())
        try:
            with leash.held():
                return await self._checked(await super().send(request, **options), leash)
        except SourceError as error:
            raise Failed(error) from None
        except SessionNotFoundError:
            raise Failed(Dropped(FORGOTTEN, written=False)) from None
        except OAuthError as error:
            raise Failed(signin.explain(self._name, error)) from None
        except (httpx2.RequestError, OSError) as error:
            raise Failed(_network_failure(request.url, error)) from None

    async def _checked(self, response: httpx2.Response, leash: Leash) -> httpx2.Response:
        token = response.request.headers.get("authorization", "").partition(" ")[2]
        if token != self._token:
            self._token = token
            self._on_token(token)
        content_type = response.headers.get("content-type", "").lower()
        if response.is_success and content_type.startswith("text/event-stream"):
            return _rebuilt(response, stream=EventStream(response, leash))
        if next_request_within_origin(response) is not None:
            return response
        body = await read_body(response)
        if not response.is_success:
            self._raise_unless_rpc_error(response, body, content_type)
        elif not self._sse and not content_type.startswith("application/json"):
            raise UnreadableReply(
                f"it answered with {content_type[:60] or 'no content'}, which is not MCP. "
                "Check its `url`"
            )
        return _rebuilt(response, content=body)

    def _raise_unless_rpc_error(
        self, response: httpx2.Response, body: bytes, content_type: str
    ) -> None:
        status, request = response.status_code, response.request
        if (refusal := signin.refusal(self._name, self._settings, response)) is not None:
            raise refusal
        reply = _rpc_error(body) if content_type.startswith("application/json") else {}
        if request.method == "POST" and (self._sse or MCP_SESSION_ID in request.headers):
            # The specification says 404. Many servers say 400, as the TypeScript examples do.
            if status == 404 and not (
                reply.get("id") and reply["error"]["code"] == METHOD_NOT_FOUND
            ):
                raise Dropped(FORGOTTEN, written=False)
            if status == 400 and not reply.get("id") and _SESSION_WORDS.search(body):
                raise Dropped(FORGOTTEN, written=False)
        if self._sse or not reply:
            raise HttpFailure(status, _status_text(response, body, content_type))


def _headers(settings: ServerSettings) -> httpx2.Headers:
    headers = httpx2.Headers({"user-agent": f"toolsift/{__version__}"})
    for name, value in settings.headers.items():
        # A token that was read from a file ends in a newline.
        if not re.fullmatch(r"[!#-'*+.^-`|~\w-]+:[ -~\t]*", f"{name}:{value.strip()}", re.ASCII):
            raise Unreachable(f"its header {name!r} has a character that HTTP forbids. Remove that")
        headers[name] = value.strip()
    return headers


def _rebuilt(response: httpx2.Response, **body: Any) -> httpx2.Response:
    kept = {k: v for k, v in response.headers.items() if k in ("content-type", MCP_SESSION_ID)}
    return httpx2.Response(response.status_code, headers=kept, request=response.request, **body)


def _rpc_error(body: bytes) -> JsonObject:
    with suppress(ValueError):
        match decode(body):
            case {"jsonrpc": "2.0", "id": _, "error": {"code": int(), "message": str()}} as reply:
                return as_object(reply)
    return {}


def _status_text(response: httpx2.Response, body: bytes, content_type: str) -> str:
    status = response.status_code
    if (location := redirect_location(response)) is not None:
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
        return Dropped("the connection broke before its reply", written=True)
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
