"""MCP at /mcp: both eras on one path, within each caller's limits."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from mcp.shared import inbound

from toolsift.base.errors import ServerError
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.protocol import messages, revisions
from toolsift.protocol.revisions import HEADER_MISMATCH
from toolsift.server.access.limits import InnerCalls, Limiter, OverLimit
from toolsift.server.gateway import Gateway
from toolsift.server.host import Request
from toolsift.server.http.exchange import HttpRefusal, McpRequest, McpResponse, Reply, respond
from toolsift.server.http.sessions import LegacySession, LegacySessions, SessionChannel
from toolsift.server.multi_round_trip import STOPPED
from toolsift.server.operations.telemetry import Telemetry

PATH = "/mcp"
OVER_LIMIT = 429
"""Also the JSON-RPC code, as the range below -32000 belongs to the protocol."""

_LISTEN = "subscriptions/listen"
_SESSION_HEADER = "mcp-session-id"
# A handler's own use of the generic codes is a reply like any other.
_GENERIC_CODES = (messages.PARSE_ERROR, messages.INVALID_REQUEST, messages.INVALID_PARAMS)
_MODERN_STATUSES = {
    code: status
    for code, status in inbound.ERROR_CODE_HTTP_STATUS.items()
    if code not in _GENERIC_CODES
}


class McpEndpoint:
    """Serves /mcp. It holds the legacy sessions, and the tasks that a drain may have to cancel."""

    def __init__(self, gateway: Gateway, limiter: Limiter, telemetry: Telemetry) -> None:
        self.gateway = gateway
        self._limiter = limiter
        self._telemetry = telemetry
        self._sessions = LegacySessions(gateway)
        self._answering: set[asyncio.Task[Any] | None] = set()
        self._abandoned = False

    async def serve(self, incoming: McpRequest) -> None:
        """Raises `HttpRefusal` or `StoreError`, before any of the response has gone out."""
        message = await self._read(incoming) if incoming.http.method == "POST" else None
        user, (calls, streams) = incoming.identity.user, _places(incoming, message)
        self._admit(user, calls, streams, as_object(message).get("id"))
        incoming.identity = replace(incoming.identity, admit=InnerCalls(self._limiter, user).admit)
        try:
            await (
                self._get_or_delete(incoming) if message is None else self._post(incoming, message)
            )
        finally:
            self._limiter.release(user, calls, streams)

    @contextmanager
    def counted(self, user: str) -> Iterator[None]:
        """Hold a request that is not MCP to the user's limits. Raises `HttpRefusal`."""
        self._admit(user, 1, 0)
        try:
            yield
        finally:
            self._limiter.release(user, 1, 0)

    def abandon(self) -> int:
        """Answer each request in flight with an error, and say how many there were."""
        self._abandoned = True
        return sum(task.cancel() for task in self._answering if task)

    def _admit(self, user: str, calls: int, streams: int, request_id: object = None) -> None:
        try:
            self._limiter.admit(user, calls, streams)
        except OverLimit as over:
            facts = {"limit": over.setting, "retryAfter": over.retry_after}
            error = ServerError(OVER_LIMIT, str(over), facts)
            wait = [(b"retry-after", b"%d" % over.retry_after)]
            raise HttpRefusal(OVER_LIMIT, error, request_id, wait, over.setting) from None

    async def _read(self, incoming: McpRequest) -> Any:
        if not incoming.takes_json:
            raise HttpRefusal(406, "Accept must allow application/json and text/event-stream")
        message = await incoming.message(self.gateway.toolbox.config.http.max_body_bytes)
        for part in message if isinstance(message, list) and message else [message]:
            if (flaw := messages.flaw_of(part)) is not None:
                raise HttpRefusal(400, flaw, as_object(part).get("id"))
        return message

    async def _post(self, incoming: McpRequest, message: Any) -> None:
        single = as_object(message)
        if _names_modern(incoming) or (
            revisions.has_envelope(single.get("params") or {}) and single["method"] != "initialize"
        ):
            await self._post_modern(incoming, single)
        elif single.get("method") == "initialize" and "id" in single:
            await self._initialize(incoming, single)
        else:
            await self._post_in_session(incoming, await self._session(incoming), message)

    async def _post_modern(self, incoming: McpRequest, message: JsonObject) -> None:
        if "method" not in message:
            raise HttpRefusal(400, "The body must be one request or notification")
        if "id" not in message:
            version = incoming.headers.get(inbound.MCP_PROTOCOL_VERSION_HEADER, "")
            _refuse_if(inbound.unsupported_protocol_version_rejection(version), None)
            await respond(incoming.send, 202)
            return
        self._check_headers(incoming, message)
        method, params = message["method"], message["params"]
        if method == _LISTEN and not incoming.takes_events:
            raise HttpRefusal(406, "Accept must allow text/event-stream", message["id"])
        try:
            client = revisions.client_of_envelope(params)
        except ServerError as error:
            raise HttpRefusal(400, error, message["id"]) from None
        response = incoming.response()
        request = Request(message["id"], method, params, client, response, incoming.identity)
        work = self._reply(incoming, request, None)
        if method == _LISTEN:
            await response.serve_stream(work, incoming.until_lapsed(), _MODERN_STATUSES)
        else:
            await response.serve(work, statuses=_MODERN_STATUSES, hanging_up_cancels=True)

    def _check_headers(self, incoming: McpRequest, message: JsonObject) -> None:
        request_id = message["id"]
        if twice := inbound.find_duplicated_routing_header(incoming.fields):
            error = ServerError(HEADER_MISMATCH, f"{twice} header appears more than once")
            raise HttpRefusal(400, error, request_id)
        _refuse_if(inbound.classify_inbound_request(message, headers=incoming.headers), request_id)
        name = message["params"].get("name")
        if message["method"] != "tools/call" or not isinstance(name, str):
            return
        if (tool := self.gateway.tools.listed_tool(name, incoming.identity)) is not None:
            arguments = as_object(message["params"].get("arguments"))
            schema, headers = tool.input_schema, incoming.http.headers
            _refuse_if(inbound.validate_mcp_param_headers(schema, arguments, headers), request_id)

    async def _initialize(self, incoming: McpRequest, message: JsonObject) -> None:
        started = time.perf_counter()
        try:
            client = revisions.client_of_handshake(message.get("params") or {})
        except ServerError as error:
            raise HttpRefusal(400, error, message["id"]) from None
        token = await self._sessions.start(client, incoming.identity)
        welcome = await self.gateway.welcome(client, incoming.identity)
        reply = messages.success(message["id"], welcome)
        self._telemetry.welcomed(incoming.identity, time.perf_counter() - started)
        await respond(incoming.send, 200, reply, [(_SESSION_HEADER.encode(), token.encode())])

    async def _session(self, incoming: McpRequest) -> LegacySession:
        if (token := incoming.headers.get(_SESSION_HEADER)) is None:
            raise HttpRefusal(
                400, "Send initialize first, then its Mcp-LegacySession-Id with each request"
            )
        if (session := await self._sessions.find(token, incoming.identity)) is None:
            raise HttpRefusal(404, "LegacySession not found: send initialize again")
        return session

    async def _post_in_session(
        self, incoming: McpRequest, session: LegacySession, message: Any
    ) -> None:
        requests = []
        for part in message if isinstance(message, list) else [message]:
            if "method" not in part:
                await self._take_answer(incoming, session, part)
            elif "id" in part:
                requests.append(part)
            elif part["method"] == "notifications/cancelled":
                target = as_object(part.get("params")).get("requestId")
                if messages.is_id(target) and (task := session.running.get(target)):
                    task.cancel()
        if not requests:
            await respond(incoming.send, 202)
            return
        response = incoming.response()
        channel = SessionChannel(self._sessions, session, response)
        client, identity = session.listener.client, replace(incoming.identity, session=session.name)
        answers = (
            self._reply_in_session(
                incoming,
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
        await response.serve(work, statuses={}, hanging_up_cancels=False)

    async def _take_answer(
        self, incoming: McpRequest, session: LegacySession, reply: JsonObject
    ) -> None:
        """One for another replica is written to the store, so it counts as a request."""
        user = incoming.identity.user
        calls = int(not (messages.is_id(reply["id"]) and reply["id"] in session.questions))
        self._admit(user, calls, 0)
        try:
            await self._sessions.answered(session, reply)
        finally:
            self._limiter.release(user, calls, 0)

    async def _reply_in_session(
        self, incoming: McpRequest, request: Request, session: LegacySession
    ) -> JsonObject:
        if (task := asyncio.current_task()) is not None:
            session.running[request.id] = task
        try:
            return await self._reply(incoming, request, session)
        finally:
            session.running.pop(request.id, None)

    async def _reply(
        self, incoming: McpRequest, request: Request, session: LegacySession | None
    ) -> JsonObject:
        self._answering.add(task := asyncio.current_task())
        try:
            listener = session.listener if session else None
            result = await self._telemetry.answer(request, listener, incoming.headers)
        except Exception as error:
            return messages.failure(request.id, error)
        except asyncio.CancelledError:
            if not self._abandoned:
                raise
            return messages.failure(request.id, ServerError(messages.INTERNAL_ERROR, STOPPED))
        finally:
            self._answering.discard(task)
        return messages.success(request.id, result)

    async def _get_or_delete(self, incoming: McpRequest) -> None:
        verb = incoming.http.method
        if verb not in ("GET", "DELETE") or _names_modern(incoming):
            allowed = b"POST" if _names_modern(incoming) else b"GET, POST, DELETE"
            raise HttpRefusal(405, "Method not allowed", headers=[(b"allow", allowed)])
        if verb == "GET" and _SESSION_HEADER not in incoming.headers:
            why = "This is an MCP endpoint for Streamable HTTP: POST to it"
            raise HttpRefusal(405, why, headers=[(b"allow", b"POST")])
        session = await self._session(incoming)
        if verb == "DELETE":
            await self._sessions.end(incoming.headers[_SESSION_HEADER])
            await respond(incoming.send, 200)
            return
        if not incoming.takes_events:
            raise HttpRefusal(406, "Accept must allow text/event-stream")
        response = incoming.response()
        await response.serve_stream(self._stream(session, response), incoming.until_lapsed(), {})

    async def _stream(self, session: LegacySession, response: McpResponse) -> None:
        """Carry the session's notices until it or the gateway ends."""
        session.streams.append(response)
        response.ping()
        ends = [
            asyncio.create_task(session.ended.wait()),
            asyncio.create_task(self.gateway.until_ending()),
        ]
        try:
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        finally:
            session.streams.remove(response)
            for end in ends:
                end.cancel()


def _places(incoming: McpRequest, message: Any) -> tuple[int, int]:
    """How many calls and streams this is. What only ends or answers a call is never held up."""
    if message is None:
        return 0, int(incoming.http.method == "GET")
    if isinstance(message, list):
        return sum("method" in part and "id" in part for part in message), 0
    if message.get("method") == _LISTEN:
        return 0, 1
    return int("method" in message and "id" in message), 0


def _names_modern(incoming: McpRequest) -> bool:
    """An unknown revision goes the modern way too, which answers with the known ones."""
    version = incoming.headers.get(inbound.MCP_PROTOCOL_VERSION_HEADER)
    return version is not None and version not in revisions.LEGACY_VERSIONS


def _refuse_if(verdict: object, request_id: object) -> None:
    if isinstance(verdict, inbound.InboundLadderRejection):
        error = ServerError(verdict.code, verdict.message, verdict.data)
        raise HttpRefusal(inbound.ERROR_CODE_HTTP_STATUS[verdict.code], error, request_id)
