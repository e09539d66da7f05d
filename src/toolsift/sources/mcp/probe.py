"""Finds a server's era with the SDK's negotiation, on replies that stay as they came."""

import asyncio
from typing import cast

from mcp.client._probe import negotiate_auto
from mcp.client.session import ClientSession
from mcp.shared.exceptions import MCPError

from toolsift.base.errors import ServerError
from toolsift.base.jsonvalue import JsonObject
from toolsift.protocol import ConnectionClosed, UnreadableReply
from toolsift.protocol.messages import METHOD_NOT_FOUND
from toolsift.sources.mcp import handshake
from toolsift.sources.mcp.channel import Channel, HttpFailure
from toolsift.sources.mcp.handshake import Greeting

PROBE_SECONDS = 2.0


async def negotiate(channel: Channel, capabilities: JsonObject, patience: float) -> Greeting:
    session = _Session(channel, capabilities, min(PROBE_SECONDS, patience / 4))
    try:
        await negotiate_auto(cast(ClientSession, session))
    except MCPError as error:
        # A modern server that was slow to start has by now answered the probe.
        if (discovered := session.late_answer()) is not None:
            return handshake.adopt(channel, discovered)
        raise ServerError(error.code, error.message, error.data) from None
    finally:
        session.close()
    return session.greeting


class _Session:
    """The three methods of `ClientSession` that negotiation uses."""

    greeting: Greeting

    def __init__(self, channel: Channel, capabilities: JsonObject, deadline: float) -> None:
        self._channel = channel
        self._capabilities = capabilities
        self._deadline = deadline
        self._probes: list[asyncio.Task[JsonObject]] = []

    async def send_discover(self, version: str) -> JsonObject:
        probe = asyncio.create_task(handshake.send_probe(self._channel))
        # Only a server that has shown itself to be modern is probed again, so that one may be slow.
        deadline = None if self._probes else self._deadline
        self._probes.append(probe)
        await asyncio.wait([probe], timeout=deadline)
        if not probe.done():
            raise MCPError(METHOD_NOT_FOUND, "no answer to server/discover")
        try:
            return dict(probe.result())
        except ServerError as error:
            raise MCPError(error.code, str(error), error.data) from None
        except (HttpFailure, UnreadableReply) as error:
            raise MCPError(METHOD_NOT_FOUND, str(error)) from None

    async def initialize(self) -> None:
        opening = asyncio.create_task(handshake.initialize(self._channel, self._capabilities))
        try:
            while not (await asyncio.wait([opening], timeout=self._deadline))[0]:
                # Some legacy servers complain of the probe on stderr, and then never read again.
                if not self._probes[0].done() and "server/discover" in self._channel.stderr:
                    raise ConnectionClosed(written=True)
            self.greeting = opening.result()
        except ServerError as error:
            raise MCPError(error.code, str(error), error.data) from None
        finally:
            opening.cancel()

    def adopt(self, result: object) -> None:
        self.greeting = handshake.adopt(self._channel, self._probes[-1].result())

    def late_answer(self) -> JsonObject | None:
        probe = self._probes[-1]
        answered = probe.done() and not probe.exception()
        return probe.result() if answered and "supportedVersions" in probe.result() else None

    def close(self) -> None:
        for probe in self._probes:
            if not probe.cancel():
                probe.exception()  # Marks it as seen.
