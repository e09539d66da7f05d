"""Who may use the page: a browser that was given a link, on the page's own address."""

import secrets
import time

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LINK_SECONDS = 600
MAX_BODY_BYTES = 100_000
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


class Access:
    """Holds the page's secret, in memory alone, and the links that have not been used.

    A link has a code that gets the secret once. So a link that is later seen in a terminal, a
    process list or a browser's history opens nothing. The secret is no cookie, as a browser
    would send that to every other port of this machine.
    """

    def __init__(self, port: int) -> None:
        self.host = f"127.0.0.1:{port}"
        self._secret = secrets.token_urlsafe(32)
        self._codes: dict[str, float] = {}

    def link(self) -> str:
        code = secrets.token_urlsafe(24)
        self._codes[code] = time.monotonic() + LINK_SECONDS
        return f"http://{self.host}/#code={code}"

    def redeem(self, code: str) -> str | None:
        return self._secret if self._codes.pop(code, 0) > time.monotonic() else None

    def refusal(self, method: str, path: str, headers: Headers) -> tuple[int, str] | None:
        own = f"http://{self.host}"
        if headers.getlist("host") != [self.host]:
            return 403, f"Open this page at {own}."
        if headers.get("origin", own if method in ("GET", "HEAD") else None) != own:
            return 403, "Only the page itself may ask this."
        size = headers.get("content-length", "0")
        if "transfer-encoding" in headers or not size.isdecimal() or int(size) > MAX_BODY_BYTES:
            return 413, f"A request states its length, of at most {MAX_BODY_BYTES:,} bytes."
        given = headers.get("authorization", "").encode()
        if path.startswith("/api/") and not secrets.compare_digest(
            given, f"Bearer {self._secret}".encode()
        ):
            return 401, "Run `toolsift ui`, and open its link."
        return None


def guarded(app: ASGIApp, access: Access) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = access.refusal(scope["method"], scope["path"], Headers(scope=scope))
        answer = JSONResponse({"error": refusal[1]}, refusal[0]) if refusal else app
        await answer(scope, receive, with_headers)

    return guard
