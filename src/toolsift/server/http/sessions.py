"""Legacy sessions. The id is sealed and holds the handshake, so any replica can take one up."""

import asyncio
import secrets
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from toolsift.base.caller import Caller
from toolsift.base.jsonvalue import JsonObject, digest
from toolsift.protocol import messages
from toolsift.protocol.messages import RequestId
from toolsift.protocol.revisions import Client
from toolsift.server.gateway import Gateway
from toolsift.server.host import ANSWER_SECONDS
from toolsift.server.http.exchange import McpResponse
from toolsift.server.notices import Listener

SESSION_SECONDS = 30 * 24 * 3600.0
MAX_HELD_SESSIONS = 10_000


class LegacySession:
    """A legacy client's part on this replica: its streams, running requests and open questions."""

    def __init__(self, name: str, client: Client, identity: Caller) -> None:
        self.name = name
        self.listener = Listener(client, replace(identity, session=name), self._announce)
        self.streams: list[McpResponse] = []
        """The open GET streams."""
        self.running: dict[RequestId, asyncio.Task[Any]] = {}
        self.questions: dict[RequestId, asyncio.Future[JsonObject]] = {}
        self.ended = asyncio.Event()

    def _announce(self, method: str, params: JsonObject | None) -> None:
        if self.streams:
            self.streams[-1].notify(method, params)


class LegacySessions:
    """Holds the sessions in use. One that it has let go is rebuilt from its id."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._sealer = gateway.sealer
        self._held: OrderedDict[str, LegacySession] = OrderedDict()

    async def start(self, client: Client, identity: Caller) -> str:
        claims: JsonObject = {
            "name": secrets.token_hex(16),
            "user": digest(identity.user),
            "version": client.version,
            "capabilities": client.capabilities,
            "reply_tokens": client.reply_tokens,
        }
        token = await self._sealer.seal("session", claims, SESSION_SECONDS)
        self._hold(token, LegacySession(claims["name"], client, identity))
        return token

    async def find(self, token: str, identity: Caller) -> LegacySession | None:
        session = self._held.get(token) or await self._take_up(token, identity)
        if session is None or session.listener.identity.user != identity.user:
            return None
        session.listener.identity = replace(identity, session=session.name)
        self._held.move_to_end(token)
        return session

    async def end(self, token: str) -> None:
        session = self._let_go(token)
        for task in session.running.values():
            task.cancel()
        for source in self._gateway.passthrough.sources.values():
            source.end_session(session.name)
        await self._sealer.spend(session.name, SESSION_SECONDS)

    async def ask(
        self,
        session: LegacySession,
        response: McpResponse,
        method: str,
        params: Mapping[str, Any] | None,
    ) -> JsonObject:
        """Put a request on the stream of a call. Its reply may be posted to any replica."""
        if not response.open:
            raise messages.ConnectionClosed(written=False)
        name = f"toolsift-{secrets.token_hex(8)}"
        here = session.questions[name] = asyncio.get_running_loop().create_future()
        elsewhere = asyncio.create_task(self._sealer.collect(f"answer:{session.name}:{name}"))
        hung_up = asyncio.create_task(response.gone.wait())
        response.emit(messages.request(name, method, params))
        ends: list[asyncio.Future[Any]] = [here, elsewhere, hung_up]
        try:
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            response.notify("notifications/cancelled", {"requestId": name})
            raise
        finally:
            del session.questions[name]
            elsewhere.cancel()
            hung_up.cancel()
        if not here.done() and not elsewhere.done():
            raise messages.ConnectionClosed(written=True)
        outcome = messages.outcome_of((here if here.done() else elsewhere).result())
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def answered(self, session: LegacySession, reply: JsonObject) -> None:
        name = reply["id"]
        if not isinstance(name, str) or not name.startswith("toolsift-") or len(name) > 64:
            return
        if (question := session.questions.get(name)) is None:
            await self._sealer.post(f"answer:{session.name}:{name}", reply, ANSWER_SECONDS)
        elif not question.done():
            question.set_result(reply)

    async def _take_up(self, token: str, identity: Caller) -> LegacySession | None:
        claims = await self._sealer.unseal("session", token)
        if claims is None or claims["user"] != digest(identity.user):
            return None
        if await self._sealer.is_spent(claims["name"]):
            return None
        if token not in self._held:
            client = Client(
                claims["version"], claims["capabilities"], None, claims.get("reply_tokens")
            )
            self._hold(token, LegacySession(claims["name"], client, identity))
        return self._held[token]

    def _hold(self, token: str, session: LegacySession) -> None:
        if len(self._held) >= MAX_HELD_SESSIONS:
            idle = (
                key for key, held in self._held.items() if not held.streams and not held.running
            )
            self._let_go(next(idle, next(iter(self._held))))
        self._held[token] = session
        self._gateway.notices.add(session.listener)

    def _let_go(self, token: str) -> LegacySession:
        session = self._held.pop(token)
        self._gateway.notices.remove(session.listener)
        session.ended.set()
        return session


class SessionChannel:
    def __init__(
        self, sessions: LegacySessions, session: LegacySession, response: McpResponse
    ) -> None:
        self._sessions = sessions
        self._session = session
        self._response = response

    def notify(self, method: str, params: Mapping[str, Any] | None = None) -> None:
        self._response.notify(method, params)

    async def request(self, method: str, params: Mapping[str, Any] | None = None) -> JsonObject:
        return await self._sessions.ask(self._session, self._response, method, params)
