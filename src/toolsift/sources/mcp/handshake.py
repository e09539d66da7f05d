"""The first exchange with a server, in either era."""

from dataclasses import dataclass

from toolsift import __version__
from toolsift.base.errors import SourceError
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.sources.mcp.channel import Channel

LEGACY_REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
MODERN_REVISION = "2026-07-28"

META = "io.modelcontextprotocol/"
_CLIENT = {"name": "toolsift", "version": __version__}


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
        info = as_object(reply.get("_meta")).get(f"{META}serverInfo") or reply.get("serverInfo")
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
        f"{META}protocolVersion": MODERN_REVISION,
        f"{META}clientInfo": _CLIENT,
        f"{META}clientCapabilities": capabilities,
    }


async def initialize(channel: Channel, capabilities: JsonObject) -> Greeting:
    offer = {
        "protocolVersion": LEGACY_REVISIONS[-1],
        "capabilities": capabilities,
        "clientInfo": _CLIENT,
    }
    reply = await channel.request("initialize", offer)
    revision = reply.get("protocolVersion")
    if revision not in LEGACY_REVISIONS:
        raise _unknown(revision)
    channel.revision = revision
    await channel.notify("notifications/initialized")
    return Greeting.of(revision, reply)


async def send_probe(channel: Channel) -> JsonObject:
    return await channel.request("server/discover", {"_meta": envelope({})})


def adopt(channel: Channel, discovered: JsonObject) -> Greeting:
    revisions = discovered.get("supportedVersions")
    if not isinstance(revisions, list) or MODERN_REVISION not in revisions:
        raise _unknown(revisions)
    channel.revision = MODERN_REVISION
    return Greeting.of(MODERN_REVISION, discovered)


def _unknown(revision: object) -> WrongRevision:
    return WrongRevision(
        f"it speaks protocol revision {revision!r:.80}, and toolsift speaks "
        f"{LEGACY_REVISIONS[0]} to {MODERN_REVISION}. Update toolsift or the server"
    )
