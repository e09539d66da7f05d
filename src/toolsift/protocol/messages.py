"""JSON-RPC messages as dicts, their error codes, and the ways in which a request can fail."""

import logging
from collections.abc import Mapping
from typing import Any, TypeAlias, TypeGuard

from toolsift.base.errors import ServerError, SourceError
from toolsift.base.jsonvalue import JsonObject, as_object

RequestId: TypeAlias = int | str

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
CONNECTION_CLOSED = -32000
REQUEST_TIMEOUT = -32001

logger = logging.getLogger(__name__)


class ConnectionClosed(SourceError):
    """The peer went away. Unless `written`, it never saw the request."""

    def __init__(self, *, written: bool) -> None:
        super().__init__("the connection closed")
        self.written = written


class RequestTimeout(SourceError):
    """No reply came in time. The peer may have acted."""


class UnreadableReply(SourceError):
    """A reply came, but it was too long or was not JSON. The peer has acted."""


def is_id(value: object) -> TypeGuard[RequestId]:
    return type(value) is int or type(value) is str


def id_key(request_id: RequestId) -> RequestId:
    """Some peers echo the id 7 as "7"."""
    if type(request_id) is str and request_id.isdecimal() and len(request_id) < 20:
        return int(request_id)
    return request_id


def notification(method: str, params: Mapping[str, Any] | None = None) -> JsonObject:
    if params is None:
        return {"jsonrpc": "2.0", "method": method}
    return {"jsonrpc": "2.0", "method": method, "params": params}


def request(request_id: RequestId, method: str, params: Mapping[str, Any] | None) -> JsonObject:
    if not params:
        return {"jsonrpc": "2.0", "id": request_id, "method": method}
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


def success(request_id: RequestId, result: JsonObject) -> JsonObject:
    return {"jsonrpc": "2.0", "id": request_id, "result": result}


def failure(request_id: RequestId | None, error: Exception) -> JsonObject:
    """The reply for what a handler raised. Only a `ServerError` shows its text to the peer."""
    if not isinstance(error, ServerError):
        logger.error("A request failed unexpectedly", exc_info=error)
        error = ServerError(INTERNAL_ERROR, "Internal error")
    body: JsonObject = {"code": error.code, "message": str(error)}
    if error.data is not None:
        body["data"] = error.data
    return {"jsonrpc": "2.0", "id": request_id, "error": body}


def outcome_of(reply: JsonObject) -> JsonObject | SourceError:
    """A reply's result, or the error to raise in its place."""
    if (error := reply.get("error")) is not None:
        fields = as_object(error)
        code = fields.get("code")
        message = str(fields.get("message", error))
        return ServerError(
            code if type(code) is int else INTERNAL_ERROR, message, fields.get("data")
        )
    result = reply.get("result")
    if isinstance(result, dict):
        return result
    return UnreadableReply("the reply's result is not a JSON object")


def flaw_of(message: object) -> str | None:
    """Why this is no JSON-RPC request, notification or reply; none if it is one."""
    if not isinstance(message, dict):
        return "a message must be a JSON object"
    if "method" not in message:
        is_reply = "id" in message and ("result" in message or "error" in message)
        return None if is_reply else "a message needs a method, a result or an error"
    if message.get("jsonrpc") != "2.0":
        return 'a message needs "jsonrpc": "2.0"'
    if not isinstance(message["method"], str):
        return "the method must be a string"
    if "id" in message and not is_id(message["id"]):
        return "the id must be a string or an integer"
    if not isinstance(message.get("params"), dict | None):
        return "the params must be an object"
    return None
