"""One HTTP request to /mcp, from a known caller."""

from collections.abc import Callable, Coroutine
from typing import Any

from mcp.server.streamable_http import check_accept_headers
from starlette.requests import Request as HttpRequest
from starlette.types import Receive, Scope, Send

from toolsift.base.caller import Caller
from toolsift.base.errors import ServerError
from toolsift.base.jsonvalue import decode
from toolsift.protocol import messages
from toolsift.server.http.exchange import Exchange, HttpRefusal


class Visit:
    def __init__(
        self,
        scope: Scope,
        receive: Receive,
        send: Send,
        identity: Caller,
        until_lapsed: Callable[[], Coroutine[Any, Any, None]],
    ) -> None:
        self.http = HttpRequest(scope, receive)
        self.receive, self.send = receive, send
        self.fields = [(k.decode("latin-1"), v.decode("latin-1")) for k, v in scope["headers"]]
        self.headers = dict(reversed(self.fields))
        self.identity = identity
        self.until_lapsed = until_lapsed
        """Returns once the caller's credential would no longer let them in."""
        self.takes_json, self.takes_events = (
            check_accept_headers(self.http) if "accept" in self.headers else (True, True)
        )

    def exchange(self) -> Exchange:
        return Exchange(self.receive, self.send, may_stream=self.takes_events)

    async def message(self, limit: int) -> Any:
        declared = self.headers.get("content-length", "")
        if declared.isdecimal() and (len(declared) > 18 or int(declared) > limit):
            raise _too_large(limit)
        body, more = bytearray(), True
        while more:
            event = await self.receive()
            body += event.get("body", b"")
            more = event.get("more_body", False)
            if len(body) > limit:
                raise _too_large(limit)
        try:
            return decode(bytes(body))
        except ValueError:
            error = ServerError(messages.PARSE_ERROR, "The body is not valid JSON")
            raise HttpRefusal(400, error) from None


def _too_large(limit: int) -> HttpRefusal:
    why = f"The request is over {limit} bytes, the limit that http.max_body_bytes sets"
    return HttpRefusal(413, why, limit="http.max_body_bytes")
