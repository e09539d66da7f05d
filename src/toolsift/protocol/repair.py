"""Makes a tool's result one that a strict client, and a model's API behind it, will take.

A sound result is returned as the same object. Nothing that a server said is dropped: what fits no
content block becomes text.
"""

import binascii
import re
from datetime import datetime
from typing import Any

import orjson

from toolsift.base.errors import ServerError
from toolsift.base.jsonvalue import JsonObject, as_object, compact, map_strings
from toolsift.protocol.revisions import URL_ELICITATION_REQUIRED, as_resource

_RESULT_KEYS = frozenset({"content", "structuredContent", "isError", "_meta", "resultType"})
_SNAKE_CASE = {
    "is_error": "isError",
    "structured_content": "structuredContent",
    "mime_type": "mimeType",
}
_IMAGE_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}
"""The formats that models' APIs take. They refuse another, and a type that belies the bytes."""
_DATA_URL = re.compile(r"data:([^;,]*)[^,]{0,200};base64,")
_SURROGATE = re.compile("[\ud800-\udfff]")
_OPTIONAL_FIELDS = {
    "_meta": dict,
    "title": str,
    "description": str,
    "mimeType": str,
    "size": int,
    "icons": list,
}


def repaired_result(result: JsonObject, server: str) -> JsonObject:
    fixed = _camel_cased(_unwrapped(result))
    if not isinstance(fixed.get("_meta", {}), dict):
        del fixed["_meta"]
    if not isinstance(flag := fixed.get("isError", False), bool):
        fixed["isError"] = bool(flag) and str(flag).lower() != "false"
    if (content := fixed.get("content")) is None:
        content = _content_of(fixed)
    listed = content if isinstance(content, list) else [content]
    blocks = [_block(block, server) for block in listed if block is not None]
    # An API refuses an empty text block. Where it is all there is, hosts put a word in its place.
    fixed["content"] = [b for b in blocks if b["type"] != "text" or b["text"]] or blocks[:1]
    fixed = _without_lone_surrogates(fixed)
    return result if fixed == result and isinstance(flag, bool) else fixed


def without_foreign_images(result: JsonObject) -> JsonObject:
    """For a host, which hands any image to its model. One in another format becomes a resource."""

    def is_foreign(block: JsonObject) -> bool:
        return block["type"] == "image" and block["mimeType"] not in _IMAGE_SIGNATURES

    if not any(map(is_foreign, blocks := result["content"])):
        return result
    return result | {"content": [as_resource(b) if is_foreign(b) else b for b in blocks]}


def explained(error: ServerError, message: str) -> str:
    """A JSON-RPC error for a model to read. Its reason is often in its `data` alone."""
    lines = [f"error {error.code}: {message}"]
    if error.data not in (None, "", {}, []):
        lines.append(_text(error.data)["text"])
    if error.code == URL_ELICITATION_REQUIRED:
        lines.append("Ask the user to open the address above. Call again when they are done.")
    return "\n".join(lines)


def _unwrapped(result: JsonObject) -> JsonObject:
    """Before 2024-11-05 a result was any value under `toolResult`."""
    if "toolResult" not in result or result.get("content"):
        return result
    inner = result["toolResult"]
    outer = {key: value for key, value in result.items() if key != "toolResult"}
    is_result = isinstance(as_object(inner).get("content"), list)
    return outer | (inner if is_result else {"content": [_text(inner)]})


def _camel_cased(fields: JsonObject) -> JsonObject:
    """A copy. A Python server that dumps its models without aliases writes snake case."""
    renamed = dict(fields)
    for key in fields.keys() & _SNAKE_CASE.keys():
        renamed.setdefault(_SNAKE_CASE[key], renamed.pop(key))
    return renamed


def _content_of(result: JsonObject) -> list[JsonObject]:
    """For a result with no content, which would else pass for an empty success."""
    if result.get("structuredContent") is not None:
        return [_text(result["structuredContent"])]
    said = {key: value for key, value in result.items() if key not in _RESULT_KEYS}
    if said.get("error"):
        result.setdefault("isError", True)
    return [_text(said)] if said else []


def _block(given: Any, server: str) -> JsonObject:
    if not isinstance(given, dict):
        return _text(given)
    if len(given) == 2 and given.get("type") == "text" and isinstance(given.get("text"), str):
        return given
    block = _with_sound_fields(given)
    kind = block.get("type", "text" if block.keys() == {"text"} else None)
    if kind == "text" and ("text" in block or len(block) == 1):
        return block | _text("" if block.get("text") is None else block["text"])
    if kind in ("image", "audio") and isinstance(block.get("data"), str):
        return _media(block, server)
    if kind == "resource_link" and isinstance(block.get("uri"), str):
        return block if isinstance(block.get("name"), str) else block | {"name": block["uri"]}
    if kind == "resource" and (resource := _resource(as_object(block.get("resource")))):
        return block | {"resource": resource}
    return _text(given)


def _with_sound_fields(given: JsonObject) -> JsonObject:
    """A client refuses the whole result for one optional field that is null or malformed."""
    return {
        key: value
        for key, value in _camel_cased(given).items()
        if isinstance(value, _OPTIONAL_FIELDS.get(key, object))
        and (key != "annotations" or _are_annotations(value))
    }


def _are_annotations(value: Any) -> bool:
    try:
        if "lastModified" in value and not datetime.fromisoformat(value["lastModified"]).tzinfo:
            return False
        roles = value.get("audience", [])
        known = isinstance(roles, list) and set(roles) <= {"user", "assistant"}
        return known and 0 <= value.get("priority", 0) <= 1
    except (AttributeError, TypeError, ValueError):
        return False


def _media(block: JsonObject, server: str) -> JsonObject:
    kind, data, stated = block["type"], block["data"], block.get("mimeType")
    if url := _DATA_URL.match(data):
        data, stated = data[url.end() :], stated or url[1]
    if not data:
        return _text(f"{server} sent an empty {kind} block.")
    if (data := _base64(data)) is None:
        return _text(f"{server} sent an {kind} block whose data is not base64: {block['data']}")
    head = binascii.a2b_base64(data[:16])
    found = (name for name, signature in _IMAGE_SIGNATURES.items() if signature.match(head))
    mime_type = next(found, stated) if kind == "image" else stated
    return block | {"data": data, "mimeType": mime_type or "application/octet-stream"}


def _resource(given: JsonObject) -> JsonObject | None:
    resource = _with_sound_fields(given)
    if not isinstance(resource.get("uri"), str):
        resource["uri"] = "toolsift://resource"
    text, blob = resource.pop("text", None), resource.pop("blob", None)
    if text is not None:
        resource["text"] = _text(text)["text"]
    if isinstance(blob, str) and (blob := _base64(blob)) is not None:
        resource["blob"] = blob
    return resource if resource.keys() & {"text", "blob"} else None


def _base64(data: str) -> str | None:
    """In the standard alphabet, padded and on one line; None if it is not base64 at all."""
    if _is_base64(data):
        return data
    plain = "".join(data.split()).replace("-", "+").replace("_", "/").rstrip("=")
    plain += "=" * (-len(plain) % 4)
    return plain if _is_base64(plain) else None


def _is_base64(data: str) -> bool:
    try:
        binascii.a2b_base64(data, strict_mode=True)
    except ValueError:
        return False
    return len(data) % 4 == 0


def _without_lone_surrogates(result: JsonObject) -> JsonObject:
    """Half an emoji, left where a JavaScript server cut a string, is not valid UTF-8."""
    # Plain ASCII text needs no look, and may be huge.
    doubtful = [b for b in result["content"] if len(b) > 2 or not b.get("text", "\x80").isascii()]
    try:
        orjson.dumps({**result, "content": doubtful})
    except orjson.JSONEncodeError as error:
        if "surrogates" in str(error):
            return as_object(map_strings(result, lambda text: _SURROGATE.sub("\ufffd", text)))
    return result


def _text(value: Any) -> JsonObject:
    return {"type": "text", "text": value if isinstance(value, str) else compact(value)}
