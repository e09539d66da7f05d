"""The first exchange with a server, in either era, and the probe that finds out which."""

import asyncio
from dataclasses import dataclass

from toolsift.base.errors import ServerError, SourceError
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.protocol import ConnectionClosed, UnreadableReply
from toolsift.protocol.revisions import (
    CAPABILITIES_KEY,
    CLIENT_INFO_KEY,
    LEGACY_VERSIONS,
    MODERN_VERSIONS,
    SERVER_INFO,
    SERVER_INFO_KEY,
    UNSUPPORTED_VERSION,
    VERSION_KEY,
)
from toolsift.sources.mcp.transport import HttpFailure, Transport

PROBE_SECONDS = 2.0


class WrongRevision(SourceError):
    pass


@dataclass(frozen=True, slots=True)
class Greeting:
    """What a server says of itself."""

    revision: str
    capabilities: JsonObject
    server_info: JsonObject
    instructions: str

    @classmethod
    def of(cls, revision: str, reply: JsonObject) -> "Greeting":
        info = as_object(reply.get("_meta")).get(SERVER_INFO_KEY) or reply.get("serverInfo")
        instructions = reply.get("instructions")
        return cls(
            revision,
            as_object(reply.get("capabilities")),
            as_object(info),
            instructions if isinstance(instructions, str) else "",
        )


def envelope(capabilities: JsonObject) -> JsonObject:
    """The `_meta` of a modern request."""
    return {
        VERSION_KEY: MODERN_VERSIONS[-1],
        CLIENT_INFO_KEY: SERVER_INFO,
        CAPABILITIES_KEY: capabilities,
    }


async def initialize(transport: Transport, capabilities: JsonObject) -> Greeting:
    offer = {
        "protocolVersion": LEGACY_VERSIONS[-1],
        "capabilities": capabilities,
        "clientInfo": SERVER_INFO,
    }
    reply = await transport.request("initialize", offer)
    revision = reply.get("protocolVersion")
    if revision not in LEGACY_VERSIONS:
        raise _unknown(revision)
    transport.revision = revision
    await transport.notify("notifications/initialized")
    return Greeting.of(revision, reply)


async def send_probe(transport: Transport) -> JsonObject:
    return await transport.request("server/discover", {"_meta": envelope({})})


def adopt(transport: Transport, discovered: JsonObject) -> Greeting:
    revisions = discovered.get("supportedVersions")
    if not _names_ours(revisions):
        raise _unknown(revisions)
    transport.revision = MODERN_VERSIONS[-1]
    return Greeting.of(MODERN_VERSIONS[-1], discovered)


async def negotiate(transport: Transport, capabilities: JsonObject, patience: float) -> Greeting:
    """Probe with `server/discover`. Silence, or any answer that is not modern, means legacy."""
    seconds = min(PROBE_SECONDS, patience / 4)
    probe = asyncio.create_task(_probe(transport))
    try:
        await asyncio.wait([probe], timeout=seconds)
        if probe.done() and _names_ours(probe.result().get("supportedVersions")):
            return adopt(transport, probe.result())
        opening = asyncio.create_task(initialize(transport, capabilities))
        try:
            while not (await asyncio.wait([opening], timeout=seconds))[0]:
                # Some legacy servers complain of the probe on stderr, and then never read again.
                if not probe.done() and "server/discover" in transport.stderr:
                    raise ConnectionClosed(written=True)
            return opening.result()
        except ServerError as error:
            # A modern server that was slow to start has by now answered the probe, or soon will.
            if probe.done() and not probe.exception() and "supportedVersions" in probe.result():
                return adopt(transport, probe.result())
            if _names_ours(_supported(error)):
                return adopt(transport, await send_probe(transport))
            raise
        finally:
            opening.cancel()
    finally:
        if not probe.cancel():
            probe.exception()  # Marks it as seen.


async def _probe(transport: Transport) -> JsonObject:
    """The answer, or an empty one for a refusal. Raises if no revision is shared."""
    for _ in range(2):
        try:
            return await send_probe(transport)
        except (HttpFailure, UnreadableReply):
            break
        except ServerError as error:
            if _names_ours(supported := _supported(error)):
                continue
            if supported is not None and not any(r in LEGACY_VERSIONS for r in supported):
                raise
            break
    return {}


def _supported(error: ServerError) -> list[object] | None:
    supported = as_object(error.data).get("supported")
    return supported if error.code == UNSUPPORTED_VERSION and isinstance(supported, list) else None


def _names_ours(revisions: object) -> bool:
    return isinstance(revisions, list) and MODERN_VERSIONS[-1] in revisions


def _unknown(revision: object) -> WrongRevision:
    return WrongRevision(
        f"it speaks protocol revision {revision!r:.80}, and toolsift speaks "
        f"{LEGACY_VERSIONS[0]} to {MODERN_VERSIONS[-1]}. Update toolsift or the server"
    )
