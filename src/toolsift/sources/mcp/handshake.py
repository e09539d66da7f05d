"""The first exchange with a server, in either era."""

from dataclasses import dataclass

from toolsift.base.errors import SourceError
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.protocol.revisions import (
    CAPABILITIES_KEY,
    CLIENT_INFO_KEY,
    LEGACY_VERSIONS,
    MODERN_VERSIONS,
    SERVER_INFO,
    SERVER_INFO_KEY,
    VERSION_KEY,
)
from toolsift.sources.mcp.channel import Channel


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


async def initialize(channel: Channel, capabilities: JsonObject) -> Greeting:
    offer = {
        "protocolVersion": LEGACY_VERSIONS[-1],
        "capabilities": capabilities,
        "clientInfo": SERVER_INFO,
    }
    reply = await channel.request("initialize", offer)
    revision = reply.get("protocolVersion")
    if revision not in LEGACY_VERSIONS:
        raise _unknown(revision)
    channel.revision = revision
    await channel.notify("notifications/initialized")
    return Greeting.of(revision, reply)


async def send_probe(channel: Channel) -> JsonObject:
    return await channel.request("server/discover", {"_meta": envelope({})})


def adopt(channel: Channel, discovered: JsonObject) -> Greeting:
    revisions = discovered.get("supportedVersions")
    if not isinstance(revisions, list) or MODERN_VERSIONS[-1] not in revisions:
        raise _unknown(revisions)
    channel.revision = MODERN_VERSIONS[-1]
    return Greeting.of(MODERN_VERSIONS[-1], discovered)


def _unknown(revision: object) -> WrongRevision:
    return WrongRevision(
        f"it speaks protocol revision {revision!r:.80}, and toolsift speaks "
        f"{LEGACY_VERSIONS[0]} to {MODERN_VERSIONS[-1]}. Update toolsift or the server"
    )
