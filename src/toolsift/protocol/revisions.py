"""What differs between protocol revisions, for both sides, as pure functions.

A legacy revision opens with `initialize` and keeps a session. A modern one has no session: each
request names its revision and capabilities in `_meta`, its envelope.

The SDK takes a second to import, so the few rules that the first answers need are restated here.
Tests hold each of them to the SDK's own.
"""

import re
from dataclasses import dataclass
from typing import Any

from toolsift import __version__
from toolsift.base.errors import ServerError
from toolsift.base.jsonvalue import JsonObject, as_object, compact
from toolsift.protocol.messages import INTERNAL_ERROR, INVALID_PARAMS

LEGACY_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
MODERN_VERSIONS = ("2026-07-28",)

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
CLIENT_INFO_KEY = "io.modelcontextprotocol/clientInfo"
LOG_LEVEL_KEY = "io.modelcontextprotocol/logLevel"
SERVER_INFO_KEY = "io.modelcontextprotocol/serverInfo"
SUBSCRIPTION_KEY = "io.modelcontextprotocol/subscriptionId"
RELATED_TASK_KEY = "io.modelcontextprotocol/related-task"
TASKS_EXTENSION = "io.modelcontextprotocol/tasks"
APPS_EXTENSION = "io.modelcontextprotocol/ui"
APPS = {APPS_EXTENSION: {"mimeTypes": ["text/html;profile=mcp-app"]}}
"""The `extensions` of a client that shows MCP Apps. HTML is the one kind of view there is."""

RESOURCE_NOT_FOUND = -32002
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_VERSION = -32022
URL_ELICITATION_REQUIRED = -32042

LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
CACHEABLE = frozenset(
    {
        "server/discover",
        "tools/list",
        "prompts/list",
        "resources/list",
        "resources/templates/list",
        "resources/read",
    }
)

SERVER_INFO = {"name": "toolsift", "version": __version__}
# Declared whatever the upstreams offer: the first answer cannot wait for them.
CAPABILITIES = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"subscribe": True, "listChanged": True},
    "completions": {},
    "logging": {},
}

QUESTIONS = {
    "elicitation/create": "elicitation",
    "sampling/createMessage": "sampling",
    "roots/list": "roots",
}
"""What a server may ask a client, and the client capability that each needs."""
_FEATURES = {
    "elicitation": ("form", "url"),
    "sampling": ("context", "tools"),
    "roots": ("listChanged",),
}
_OF_THIS_HOP = re.compile(r"progressToken$|[^./]+\.(modelcontextprotocol|mcp)(\.[^/]*)?/")
_BLOCK_SINCE = {"audio": "2025-03-26", "resource_link": "2025-06-18"}


@dataclass(slots=True)
class Client:
    """What a client has declared: once if it is legacy, with each request if it is modern."""

    version: str
    capabilities: JsonObject
    log_level: str | None = None
    reply_tokens: int | None = None
    """Past about this many tokens it cuts a result, if it is one that is known to."""

    @property
    def modern(self) -> bool:
        return self.version in MODERN_VERSIONS

    @property
    def shows_apps(self) -> bool:
        return "extensions" in self.capabilities

    def supports(self, method: str, params: JsonObject) -> bool:
        """Whether it has declared that it takes this request."""
        declared = self.capabilities.get(QUESTIONS.get(method, ""))
        if declared is None:
            return False
        if method == "elicitation/create":
            return params.get("mode", "form") in tuple(declared or ("form",))
        if method == "sampling/createMessage" and ("tools" in params or "toolChoice" in params):
            return "tools" in declared
        return True

    def wants_log(self, level: object) -> bool:
        if self.log_level is None:
            return not self.modern and level in LOG_LEVELS
        return level in LOG_LEVELS[LOG_LEVELS.index(self.log_level) :]


def relayed_capabilities(declared: object) -> JsonObject:
    """The part of a client's capabilities that can go through a gateway. Its size is bounded."""
    relayed: JsonObject = {
        name: {
            feature: {} if isinstance(stated[feature], dict) else stated[feature] is True
            for feature in features
            if stated.get(feature) is not None
        }
        for name, features in _FEATURES.items()
        if isinstance(stated := as_object(declared).get(name), dict)
    }
    if APPS_EXTENSION in as_object(as_object(declared).get("extensions")):
        relayed["extensions"] = APPS
    return relayed


def relayed_meta(params: JsonObject) -> JsonObject:
    """The entries of a request's `_meta` that are not this hop's: trace context, a host's own."""
    meta = as_object(params.get("_meta"))
    return {key: value for key, value in meta.items() if not _OF_THIS_HOP.match(key)}


def has_envelope(params: JsonObject) -> bool:
    return VERSION_KEY in as_object(params.get("_meta"))


def client_of_handshake(params: JsonObject) -> Client:
    offered = params.get("protocolVersion")
    if not isinstance(offered, str):
        raise ServerError(INVALID_PARAMS, "initialize needs a protocolVersion")
    version = offered if offered in LEGACY_VERSIONS else LEGACY_VERSIONS[-1]
    return Client(
        version,
        relayed_capabilities(params.get("capabilities")),
        None,
        _reply_tokens(params.get("clientInfo")),
    )


def client_of_envelope(params: JsonObject) -> Client:
    meta = as_object(params.get("_meta"))
    if missing := [key for key in (VERSION_KEY, CAPABILITIES_KEY) if key not in meta]:
        raise ServerError(INVALID_PARAMS, f"params._meta lacks {' and '.join(missing)}")
    version, declared, level = meta[VERSION_KEY], meta[CAPABILITIES_KEY], meta.get(LOG_LEVEL_KEY)
    if not isinstance(version, str):
        raise ServerError(INVALID_PARAMS, f"{VERSION_KEY} must be a string")
    if version not in MODERN_VERSIONS:
        data = {"supported": list(MODERN_VERSIONS), "requested": version}
        raise ServerError(UNSUPPORTED_VERSION, "Unsupported protocol version", data)
    if not isinstance(declared, dict):
        raise ServerError(INVALID_PARAMS, f"{CAPABILITIES_KEY} must be an object")
    capabilities = relayed_capabilities(declared) if declared else {}
    return Client(
        version,
        capabilities,
        None if level is None else log_level(level),
        _reply_tokens(meta.get(CLIENT_INFO_KEY)),
    )


def _reply_tokens(info: object) -> int | None:
    """Codex cuts at 10,000 tokens, Gemini CLI at 40,000 characters and Qwen Code at 25,000."""
    name = str(as_object(info).get("name"))[:100].lower()
    known = (("codex", 10_000), ("gemini", 11_000), ("qwen", 7000))
    return next((tokens for word, tokens in known if word in name), None)


def log_level(level: object) -> str:
    if level not in LOG_LEVELS:
        raise ServerError(INVALID_PARAMS, f"The log level is one of {', '.join(LOG_LEVELS)}")
    return str(level)


def text_param(params: JsonObject, name: str) -> str:
    value = params.get(name)
    if not isinstance(value, str):
        raise ServerError(INVALID_PARAMS, f"The parameter {name} must be a string")
    return value


def modern_error(error: ServerError) -> ServerError:
    """The modern era forbids one code. Its `data`, which holds the page to open, is kept."""
    if error.code != URL_ELICITATION_REQUIRED:
        return error
    message = f"{error}. Open this, then try again: {compact(error.data)}"
    return ServerError(INTERNAL_ERROR, message, error.data)


def modern_result(method: str, result: JsonObject) -> JsonObject:
    """The result with the fields that the modern era asks of each."""
    meta = {**as_object(result.get("_meta")), SERVER_INFO_KEY: SERVER_INFO}
    stamped = {"resultType": "complete", **result, "_meta": meta}
    if method in CACHEABLE and stamped["resultType"] == "complete":
        # Policy can show each user something else.
        return {"ttlMs": 0, **stamped, "cacheScope": "private"}
    return stamped


def tool_result(result: JsonObject, version: str) -> JsonObject:
    """A tool's result in a form that this revision allows, with nothing lost."""
    if version in MODERN_VERSIONS:
        return result
    content = result["content"]
    if not isinstance(structured := result.get("structuredContent", {}), dict):
        result = {**result, "structuredContent": {"result": structured}}
        if structured is None:
            del result["structuredContent"]
    if version < LEGACY_VERSIONS[-2]:
        result = {**result, "content": [content_block(block, version) for block in content]}
    return result


def content_block(block: Any, version: str) -> Any:
    """The block, or the nearest thing to it in a revision from before its type."""
    kind = str(as_object(block).get("type"))
    if version >= _BLOCK_SINCE.get(kind, ""):
        return block
    if kind == "resource_link":
        return _text(compact(block))
    return as_resource(block)


def as_resource(media: JsonObject) -> JsonObject:
    """An image or a sound as an embedded resource."""
    held = {"mimeType": media.get("mimeType"), "blob": media.get("data")}
    return {"type": "resource", "resource": {"uri": f"toolsift://{media['type']}", **held}}


def _text(text: str) -> JsonObject:
    return {"type": "text", "text": text}
