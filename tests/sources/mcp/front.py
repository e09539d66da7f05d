"""The SDK's server over HTTP, behind a front that can be told to fail."""

import json

from starlette.applications import Starlette
from starlette.requests import Request

from tests.servers import sdk_server
from tests.servers.serving import Served

ROUTES = {
    "modern": ("/mcp", {}),
    "legacy": ("/mcp", {"protocol": "legacy"}),
    "sse": ("/sse", {"transport": "sse"}),
}


class Front(Served):
    def __init__(self, server_options=lambda origin: {}, http_options=None, **uvicorn_options):
        super().__init__(self._build, **uvicorn_options)
        self._server_options = server_options
        self._http_options = http_options or {}
        self.events, self.requests = [], []
        self.interfere = lambda request, message: None
        """May return an ASGI app, such as a response, to answer in the server's place."""

    def entry(self, route="modern"):
        path, settings = ROUTES[route]
        return {"url": self.origin + path, **settings}

    def sent(self, method):
        return [message for _, message in self.requests if message.get("method") == method]

    def _build(self, origin):
        self.server = sdk_server.build(self.events, **self._server_options(origin))
        streamable = self.server.streamable_http_app(**self._http_options)
        self._apps: dict[bool, Starlette] = {False: streamable, True: self.server.sse_app()}
        return self._serve

    async def _serve(self, scope, receive, send):
        if scope["type"] != "http":
            return await self._apps[False](scope, receive, send)
        request = Request(scope, receive)
        body = await request.body()
        message = json.loads(body or "{}")
        self.requests.append((request, message))
        unread = [{"type": "http.request", "body": body}]

        async def replay():
            return unread.pop() if unread else await receive()

        sse = scope["path"].startswith(("/sse", "/messages"))
        app = self.interfere(request, message) or self._apps[sse]
        return await app(scope, replay, send)
