"""A result as one value, for composites and scripts. `docs/scripts.md` states the rule."""

from collections.abc import Sequence
from typing import Any

from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import decode
from toolsift.protocol.result import Result
from toolsift.results.codec import scan_json
from toolsift.results.document import Document
from toolsift.results.python_repr import repr_as_json
from toolsift.results.tables import named_rows
from toolsift.results.values import LISTS, MEGABYTE, plain


def value_of(result: Result) -> Any:
    """What the tool returned, without the wrapping that server libraries put around it."""
    value = result.raw.get("structuredContent")
    if value is None:
        return _from_blocks(result)
    if not isinstance(value, dict) or len(value) != 1:
        return value
    ((key, inner),) = value.items()
    if isinstance(inner, str) and inner == result.text:
        return _parsed(inner)
    # The Python SDK puts whatever is not an object under `result`, and its text shows it bare.
    return inner if key == "result" and _parsed(result.text) != value else value


def _from_blocks(result: Result) -> Any:
    blocks, text = result.content, result.text
    if not text:
        media = [block for block in blocks if block.get("type") != "text"]
        return (media[0] if len(media) == 1 else media) if media else "" if blocks else None
    if (value := _parsed(text, scalars=True)) is not text or len(blocks) == 1:
        return value
    # A list comes from some servers as one block of JSON for each item.
    values = [_parsed(block["text"]) for block in blocks if isinstance(block.get("text"), str)]
    return values if values and all(isinstance(one, dict) for one in values) else text


def _parsed(text: str, *, scalars: bool = False) -> Any:
    try:
        value = _decoded(text)
    except ValueError:
        try:
            value = _decoded(repr_as_json(text) or "")
        except ValueError:
            return text
    wanted = isinstance(value, dict | list) or (scalars and not isinstance(value, str))
    return value if wanted else text


def _decoded(text: str) -> Any:
    """A large text is parsed in pieces, so that the event loop gets its turns."""
    if len(text) < MEGABYTE:
        return decode(text)
    value, end = scan_json(text, len(text) - len(text.lstrip()))
    if text[end:].strip():
        raise ValueError("not JSON")
    return plain(value)


def rows_of(value: Any) -> Sequence[Any]:
    """The items that `read_result` would list. Raises `InputError`."""
    if value is None or value == "":
        return []
    document = Document({}, None)
    data = document.data_in(value, table=True)
    if isinstance(data, LISTS):
        return data if (rows := named_rows(data)) is None else rows
    if isinstance(data, dict):
        focus = document.focus(data)
        if focus.rows is not None:
            return focus.rows
        # In a short reply the rows may take less room than their column names.
        lists = [inner for inner in data.values() if isinstance(inner, LISTS)]
        tables = [rows for inner in lists if (rows := named_rows(inner, data)) is not None]
        if len(tables) == 1:
            return tables[0]
        if isinstance(focus.value, LISTS):
            return focus.value
        if len(lists) == 1:
            return lists[0]
    raise InputError("rows() found no list or table in that value.")
