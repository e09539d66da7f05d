"""What `read_result` is asked, and cursors, which carry the whole question with them."""

import base64
import zlib
from dataclasses import dataclass, fields, replace
from typing import Any

from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject, compact, decode, encode
from toolsift.text.clip import truncate

_MAX_ARGUMENT = 500
_MAX_CURSOR = 8000
_NUMBERS = ("line", "column", "limit", "context")
_MANNERS = ("limit", "context", "plain")
"""They say how to show an answer, so one that comes with a cursor does not start again."""
_MAX_CONTEXT = 500


@dataclass(frozen=True, slots=True)
class Query:
    id: str | None = None
    path: str | None = None
    find: str | None = None
    filter: str | None = None
    sort: str | None = None
    count: str | None = None
    fields: str | None = None
    line: int | None = None
    column: int | None = None
    limit: int | None = None
    context: int | None = None
    plain: bool | None = None
    """Text comes in a block of its own, which spares the escapes of JSON."""
    offset: int | None = None
    """Where a cursor goes on from: an item, a match or a character."""

    @property
    def asked(self) -> JsonObject:
        return {name: value for name in _NAMES if (value := getattr(self, name)) is not None}

    @property
    def needs_list(self) -> bool:
        return any((self.filter, self.sort, self.count, self.fields))


_NAMES = tuple(field.name for field in fields(Query) if field.name != "offset")


def parse_query(arguments: JsonObject) -> tuple[str, Query]:
    """The result's handle and the question. Raises `InputError`."""
    # Models that must fill in every parameter send null or "" for those that they do not want.
    given = {name: value for name, value in arguments.items() if value not in (None, "", [], {})}
    handle, cursor = given.pop("result", None), given.pop("cursor", None)
    if not isinstance(handle, str):
        raise InputError("`result` is required: the value of `result` in the shortened reply.")
    if unknown := [truncate(name, 30) for name in given if name not in _NAMES]:
        raise InputError(
            f"read_result has no `{unknown[0]}`. It takes result, cursor, {', '.join(_NAMES)}. "
            "For sums, give `count` the field to group by and `fields` those to add up."
        )
    query = Query(**{name: _checked(name, value) for name, value in given.items()})
    if cursor is None:
        return handle.strip(), query
    resumed = _read_cursor(handle.strip(), cursor)
    resumed = replace(resumed, **{k: v for k, v in query.asked.items() if k in _MANNERS})
    # A new question sent with the last reply's cursor starts from its own beginning.
    return handle.strip(), resumed if query.asked.items() <= resumed.asked.items() else query


def _checked(name: str, value: Any) -> Any:
    if name in _NUMBERS:
        return _number(name, value)
    if name == "plain":
        return str(value).lower() in ("true", "1") or None
    if name == "fields" and isinstance(value, list) and all(isinstance(v, str) for v in value):
        value = ",".join(value)
    elif name == "filter" and isinstance(value, dict):
        value = " and ".join(_equality(*pair) for pair in value.items())
    elif name in ("id", "find") and type(value) in (int, float):
        value = str(value)
    if not isinstance(value, str):
        raise InputError(f"`{name}` must be a string.")
    if len(value) > _MAX_ARGUMENT:
        raise InputError(f"`{name}` may have at most {_MAX_ARGUMENT} characters.")
    return value


def _number(name: str, value: Any) -> int | None:
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    if not (text.removeprefix("-").isdecimal() and len(text) < 19):
        raise InputError(f"`{name}` must be a whole number.")
    if name in _MANNERS and int(text) < 0:
        raise InputError(f"`{name}` cannot be negative.")
    return min(int(text), _MAX_CONTEXT) if name == "context" else int(text) or None


def _equality(field: str, value: Any) -> str:
    if isinstance(value, dict | list):
        raise InputError("`filter` must be a string such as: status=paid and amount>100")
    text = value if isinstance(value, str) else compact(value)
    return f"{field}=`{text}`"


def make_cursor(handle: str, query: Query, offset: int) -> str:
    question = base64.urlsafe_b64encode(encode(query.asked)).rstrip(b"=") if query.asked else b""
    body = f"{offset}.{question.decode()}".rstrip(".")
    return f"{_check(handle, body)}.{body}"


def _check(handle: str, body: str) -> str:
    """Tells a mistyped cursor, or another result's. It guards nothing: the handle does."""
    return f"c{zlib.crc32(f'{handle}{body}'.encode(errors='replace')) % 10**6}"


def _read_cursor(handle: str, cursor: Any) -> Query:
    check, _, body = str(cursor).strip()[:_MAX_CURSOR].partition(".")
    offset, _, question = body.partition(".")
    try:
        if check == _check(handle, body) and offset.isdecimal():
            asked = decode(base64.urlsafe_b64decode(question + "==")) if question else {}
            query = Query(**{name: _checked(name, value) for name, value in asked.items()})
            return replace(query, offset=int(offset))
    except (ValueError, TypeError, AttributeError):
        pass
    raise InputError(
        "That is not a cursor of this result. Copy `cursor` from the last reply, or leave it out "
        "to start again. A cursor under `upstream` is for the original tool."
    )
