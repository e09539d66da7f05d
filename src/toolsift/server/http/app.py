"""The ASGI app at /mcp."""

import asyncio
from typing import Any

from mcp.server.streamable_http import check_accept_headers
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from mcp.shared import inbound
from mcp_types.jsonrpc import HEADER_MISMATCH
from starlette.requests import Request as HttpRequest
from starlette.types import Receive, Scope, Send

from toolsift.caller import LOCAL, Caller
from toolsift.config.sections.http import HttpSettings
from toolsift.errors import ServerError, StoreError
from toolsift.jsonvalue import JsonObject, as_object, decode
from toolsift.server import protocol
from toolsift.server.gateway import Gateway
from toolsift.server.host import Request
from toolsift.server.http.exchange import Exchange, HttpRefusal, Reply, respond
from toolsift.server.http.sessions import Session, SessionChannel, Sessions
from toolsift.wire import messages

PATH = "/mcp"
CALLER = "toolsift.caller"
"""The key in the ASGI scope under which a sign-in layer puts the `Caller`."""

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_SESSION_HEADER = "mcp-session-id"
# A handler's own use of the generic codes is a reply like any other.
_GENERIC_CODES = (messages.PARSE_ERROR, messages.INVALID_REQUEST, messages.INVALID_PARAMS)
_MODERN_STATUSES = {
    code: status
    for code, status in inbound.ERROR_CODE_HTTP_STATUS.items()
    if code not in _GENERIC_CODES
}


class _Visit:
    """One HTTP request."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.http = HttpRequest(scope, receive)
        self.receive, self.send = receive, send
        self.fields = [(k.decode("latin-1"), v.decode("latin-1")) for k, v in scope["headers"]]
        self.headers = dict(reversed(self.fields))
        self.identity: Caller = scope.get(CALLER, LOCAL)
        self.takes_json, self.takes_events = (
            check_accept_headers(self.http) if "accept" in self.headers else (True, True)
        )

    def exchange(self) -> Exchange:
        return Exchange(self.receive, self.send, may_stream=self.takes_events)

    async def message(self, limit: int) -> Any:
        too_large = f"The request is over {limit} bytes, the limit that http.max_body_bytes sets"
        declared = self.headers.get("content-length", "")
        if declared.isdecimal() and (len(declared) > 18 or int(declared) > limit):
            raise HttpRefusal(413, too_large)
        body, more = bytearray(), True
        while more:
            event = await self.receive()
            body += event.get("body", b"")
            more = event.get("more_body", False)
            if len(body) > limit:
                raise HttpRefusal(413, too_large)
        try:
            return decode(bytes(body))
        except ValueError:
            error = ServerError(messages.PARSE_ERROR, "The body is not valid JSON")
            raise HttpRefusal(400, error) from None


class McpApp:
    """Both eras on one path. `hosts` are names of this machine, allowed beside loopback's."""

    def __init__(self, gateway: Gateway, hosts: tuple[str, ...] = ()) -> None:
        self.gateway = gateway
        self._sessions = Sessions(gateway)
        self._own_hosts = [form for host in (*_LOOPBACK, *hosts) for form in (host, f"{host}:*")]
        self._guard: tuple[HttpSettings, TransportSecurityMiddleware] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        visit = _Visit(scope, receive, send)
        is_post = scope["method"] == "POST"
        if (refusal := await self._security().validate_request(visit.http, is_post)) is not None:
            await refusal(scope, receive, send)
            return
        try:
            if scope["path"].removesuffix("/") != scope.get("root_path", "") + PATH:
                raise HttpRefusal(404, f"MCP is served at {PATH}")
            await (self._post(visit) if is_post else self._get_or_delete(visit))
        except StoreError as error:
            await respond(send, 503, HttpRefusal(503, str(error)).reply)
        except HttpRefusal as refused:
            await respond(send, refused.status, refused.reply, refused.headers)

    def _security(self) -> TransportSecurityMiddleware:
        settings = self.gateway.toolbox.config.http
        if self._guard is None or self._guard[0] is not settings:
            origins = [f"{scheme}://{h}" for scheme in ("http", "https") for h in self._own_hosts]
            rules = TransportSecuritySettings(
                allowed_hosts=[*self._own_hosts, *settings.allowed_hosts],
                allowed_origins=[*origins, *settings.allowed_origins],
            )
            self._guard = settings, TransportSecurityMiddleware(rules)
        return self._guard[1]

    async def _post(self, visit: _Visit) -> None:
        if not visit.takes_json:
            raise HttpRefusal(406, "Accept must allow application/json and text/event-stream")
        message = await visit.message(self.gateway.toolbox.config.http.max_body_bytes)
        for part in message if isinstance(message, list) and message else [message]:
            if (flaw := messages.flaw_of(part)) is not None:
                raise HttpRefusal(400, flaw, as_object(part).get("id"))
        single = as_object(message)
        if _names_modern(visit) or (
            protocol.has_envelope(single.get("params") or {}) and single["method"] != "initialize"
        ):
            await self._post_modern(visit, single)
        elif single.get("method") == "initialize" and "id" in single:
            await self._initialize(visit, single)
        else:
            await self._post_in_session(visit, await self._session(visit), message)

    async def _post_modern(self, visit: _Visit, message: JsonObject) -> None:
        if "method" not in message:
            raise HttpRefusal(400, "The body must be one request or notification")
        if "id" not in message:
            version = visit.headers.get(inbound.MCP_PROTOCOL_VERSION_HEADER, "")
            _refuse_if(inbound.unsupported_protocol_version_rejection(version), None)
            await respond(visit.send, 202)
            return
        self._check_headers(visit, message)
        method, params = message["method"], message["params"]
        if method == "subscriptions/listen" and not visit.takes_events:
            raise HttpRefusal(406, "Accept must allow text/event-stream", message["id"])
        try:
            client = protocol.client_of_envelope(params)
        except ServerError as error:
            raise HttpRefusal(400, error, message["id"]) from None
        exchange = visit.exchange()
        request = Request(message["id"], method, params, client, exchange, visit.identity)
        work = self._reply(request, None)
        await exchange.serve(work, statuses=_MODERN_STATUSES, hanging_up_cancels=True)

    def _check_headers(self, visit: _Visit, message: JsonObject) -> None:
        request_id = message["id"]
        if twice := inbound.find_duplicated_routing_header(visit.fields):
            error = ServerError(HEADER_MISMATCH, f"{twice} header appears more than once")
            raise HttpRefusal(400, error, request_id)
        _refuse_if(inbound.classify_inbound_request(message, headers=visit.headers), request_id)
        name = message["params"].get("name")
        if message["method"] != "tools/call" or not isinstance(name, str):
            return
        if (tool := self.gateway.tools.listed_tool(name, visit.identity)) is not None:
            arguments = as_object(message["params"].get("arguments"))
            schema, headers = tool.input_schema, visit.http.headers
            _refuse_if(inbound.validate_mcp_param_headers(schema, arguments, headers), request_id)

    async def _initialize(self, visit: _Visit, message: JsonObject) -> None:
        try:
            client = protocol.client_of_handshake(message.get("params") or {})
        except ServerError as error:
            raise HttpRefusal(400, error, message["id"]) from None
        token = await self._sessions.start(client, visit.identity)
        reply = messages.success(message["id"], self.gateway.welcome(client))
        await respond(visit.send, 200, reply, [(_SESSION_HEADER.encode(), token.encode())])

    async def _session(self, visit: _Visit) -> Session:
        if (token := visit.headers.get(_SESSION_HEADER)) is None:
            raise HttpRefusal(
                400, "Send initialize first, then its Mcp-Session-Id with each request"
            )
        if (session := await self._sessions.find(token, visit.identity)) is None:
            raise HttpRefusal(404, "Session not found: send initialize again")
        return session

    async def _post_in_session(self, visit: _Visit, session: Session, message: Any) -> None:
        requests = []
        for part in message if isinstance(message, list) else [message]:
            if "method" not in part:
                await self._sessions.answered(session, part)
            elif "id" in part:
                requests.append(part)
            elif part["method"] == "notifications/cancelled":
                target = as_object(part.get("params")).get("requestId")
                if messages.is_id(target) and (task := session.running.get(target)):
                    task.cancel()
        if not requests:
            await respond(visit.send, 202)
            return
        exchange = visit.exchange()
        channel = SessionChannel(self._sessions, session, exchange)
        client, identity = session.listener.client, visit.identity
        answers = (
            self._reply_in_session(
                Request(
                    part["id"], part["method"], part.get("params") or {}, client, channel, identity
                ),
                session,
            )
            for part in requests
        )

        async def batch() -> Reply:
            replies = await asyncio.gather(*answers, return_exceptions=True)
            return [reply for reply in replies if isinstance(reply, dict)] or None

        work = batch() if isinstance(message, list) else next(answers)
        await exchange.serve(work, statuses={}, hanging_up_cancels=False)

    async def _reply_in_session(self, request: Request, session: Session) -> JsonObject:
        if (task := asyncio.current_task()) is not None:
            session.running[request.id] = task
        try:
            return await self._reply(request, session)
        finally:
            session.running.pop(request.id, None)

    async def _reply(self, request: Request, session: Session | None) -> JsonObject:
        try:
            result = await self.gateway.answer(request, session.listener if session else None)
        except Exception as error:
            return messages.failure(request.id, error)
        return messages.success(request.id, result)

    async def _get_or_delete(self, visit: _Visit) -> None:
        verb = visit.http.method
        if verb not in ("GET", "DELETE") or _names_modern(visit):
            allowed = b"POST" if _names_modern(visit) else b"GET, POST, DELETE"
            raise HttpRefusal(405, "Method not allowed", headers=[(b"allow", allowed)])
        if verb == "GET" and _SESSION_HEADER not in visit.headers:
            why = "This is an MCP endpoint for Streamable HTTP: POST to it"
            raise HttpRefusal(405, why, headers=[(b"allow", b"POST")])
        session = await self._session(visit)
        if verb == "DELETE":
            await self._sessions.end(visit.headers[_SESSION_HEADER])
            await respond(visit.send, 200)
            return
        if not visit.takes_events:
            raise HttpRefusal(406, "Accept must allow text/event-stream")
        exchange = visit.exchange()
        await exchange.serve(self._stream(session, exchange), statuses={}, hanging_up_cancels=True)

    async def _stream(self, session: Session, exchange: Exchange) -> None:
        """Carry the session's notices until it or the gateway ends."""
        session.streams.append(exchange)
        exchange.ping()
        ends = [
            asyncio.create_task(session.ended.wait()),
            asyncio.create_task(self.gateway.until_ending()),
        ]
        try:
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        finally:
            session.streams.remove(exchange)
            for end in ends:
                end.cancel()


def _names_modern(visit: _Visit) -> bool:
    """An unknown revision goes the newer way too, which answers with the known ones."""
    version = visit.headers.get(inbound.MCP_PROTOCOL_VERSION_HEADER)
    return version is not None and version not in protocol.HANDSHAKE_VERSIONS


def _refuse_if(verdict: object, request_id: object) -> None:
    if isinstance(verdict, inbound.InboundLadderRejection):
        error = ServerError(verdict.code, verdict.message, verdict.data)
        raise HttpRefusal(inbound.ERROR_CODE_HTTP_STATUS[verdict.code], error, request_id)
