"""A step's result as expressions see it."""

from typing import Any

from toolsift.base.jsonvalue import decode
from toolsift.protocol.result import Result


def step_value(result: Result) -> Any:
    """What the tool returned, without the wrapping that server libraries put around it."""
    value = result.data
    if result.raw.get("structuredContent") is None:
        return _block_by_block(result) if isinstance(value, str) else value
    if not isinstance(value, dict) or len(value) != 1:
        return value
    ((key, inner),) = value.items()
    if isinstance(inner, str) and inner == result.text:
        return _parsed(inner)
    # The Python SDK puts whatever is not an object under `result`, and its text shows it bare.
    return inner if key == "result" and _parsed(result.text) != value else value


def _block_by_block(result: Result) -> Any:
    """A list comes from some servers as one block of JSON for each item."""
    values = [_parsed(block["text"]) for block in result.content if "text" in block]
    if not result.content:
        return None
    return values if values and all(isinstance(v, dict) for v in values) else result.text


def _parsed(text: Any) -> Any:
    try:
        value = decode(text) if isinstance(text, str) else text
    except ValueError:
        return text
    return value if isinstance(value, dict | list) else text
