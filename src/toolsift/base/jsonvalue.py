"""JSON as plain values: types, compact text and digests."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import orjson

JsonObject: TypeAlias = dict[str, Any]


def encode(value: Any, *, sort_keys: bool = False) -> bytes:
    """Compact UTF-8 JSON."""
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS if sort_keys else None)
    except orjson.JSONEncodeError:
        # Valid JSON that orjson declines: lone surrogates, integers past 64 bits, deep nesting.
        text = json.dumps(value, separators=(",", ":"), sort_keys=sort_keys)
    if "NaN" in text or "Infinity" in text:  # They are not JSON. As in orjson, they become null.
        text = json.dumps(json.loads(text, parse_constant=lambda _: None), separators=(",", ":"))
    return text.encode()


def compact(value: Any) -> str:
    return encode(value).decode()


# orjson reads an integer past 64 bits as a float, which would change an id on its way through.
_DIGITS_TO_ZERO = bytes(48 if 48 <= byte <= 57 else 32 for byte in range(256))
_LONG_NUMBER = b"0" * 19


def decode(data: bytes | str) -> Any:
    """Parse JSON without changing any value. Raises `ValueError`, also for runaway nesting."""
    raw = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    if _LONG_NUMBER not in raw.translate(_DIGITS_TO_ZERO):
        try:
            return orjson.loads(raw)
        except orjson.JSONDecodeError:
            pass  # Perhaps a lone surrogate, which the standard parser keeps.
    try:
        return json.loads(data, parse_constant=_refuse_constant)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


def as_json(value: Any) -> Any:
    """A copy of a program's value, as JSON would give it. Raises `ValueError` with a clause."""

    def plain(part: Any) -> Any:
        if isinstance(part, Mapping):
            return dict(part)
        if isinstance(part, os.PathLike):
            return os.fspath(part)
        if hasattr(part, "model_dump"):
            return part.model_dump(mode="json", by_alias=True, exclude_none=True)
        raise TypeError(f"it has a {type(part).__name__}")

    try:
        return json.loads(json.dumps(value, default=plain))
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(
            f"is not plain data: {error}. Use text, numbers, lists and dicts."
        ) from None


def digest(value: Any) -> str:
    """A SHA-256 in hex that ignores key order."""
    return hashlib.sha256(encode(value, sort_keys=True)).hexdigest()


def as_object(value: Any) -> JsonObject:
    """The value if it is an object, else an empty one: for fields that servers get wrong."""
    return value if isinstance(value, dict) else {}


_CONTAINERS = (dict, list)


def nested_deeper_than(value: Any, limit: int) -> bool:
    level = [value] if isinstance(value, _CONTAINERS) else []
    while level and limit > 0:
        below = []
        for node in level:
            for child in node.values() if isinstance(node, dict) else node:
                if isinstance(child, _CONTAINERS):
                    below.append(child)
        level, limit = below, limit - 1
    return bool(level)


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """A copy in which every string, keys too, has been through `change`."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {map_strings(key, change): map_strings(item, change) for key, item in value.items()}
    return [map_strings(item, change) for item in value] if isinstance(value, list) else value
