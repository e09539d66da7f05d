"""Paths into JSON, such as `orders[3].lines` or `["odd key"]`, and fields of a record."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any, TypeAlias

from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import compact, decode
from toolsift.results.values import LISTS, estimate_size, is_small, size_text
from toolsift.text.clip import truncate

Steps: TypeAlias = tuple[str | int, ...]

RAW = "@raw"
"""Starts a path at the MCP result as it came, rather than at the data in it."""
MISSING: Any = object()

_STRING = r'"(?:\\.|[^"\\])*+"'
_STEP = re.compile(rf"\[#?(-?\d{{1,18}})\]|\[({_STRING})\]|\['([^']*+)'\]|\.?([^.\[\]]++)")
_PLAIN_KEY = re.compile(r'[^.\[\]"\s$/@][^.\[\]"]*(?<!\s)')


def parse_path(path: str) -> Steps:
    if path.startswith("/"):
        return tuple(key.replace("~1", "/").replace("~0", "~") for key in path[1:].split("/"))
    rest = re.sub(r"^\$(?=$|[.\[])|^\.$|\[\*?\]$", "", path)
    steps: list[str | int] = []
    at = 0
    while at < len(rest):
        if not (step := _STEP.match(rest, at)):
            raise InputError(
                f"Cannot read the path {truncate(path, 80)}. Write keys and positions, as in "
                'orders[3].lines or ["odd key"]; to select items, use filter.'
            )
        position, quoted, single, plain = step.groups()
        try:
            steps.append(
                int(position) if position else decode(quoted) if quoted else plain or single
            )
        except ValueError:
            raise InputError(f"{truncate(quoted, 80)} in the path is not a JSON string.") from None
        at = step.end()
    return tuple(steps)


def path_text(steps: Steps) -> str:
    parts = (
        f".{step}" if step == RAW or _is_plain(step) else f"[{compact(step)}]" for step in steps
    )
    return "".join(parts).removeprefix(".")


def _is_plain(step: str | int) -> bool:
    return isinstance(step, str) and len(step) < 200 and _PLAIN_KEY.fullmatch(step) is not None


def child(node: Any, step: str | int) -> Any:
    if isinstance(node, dict):
        return node.get(str(step), MISSING)
    if isinstance(node, LISTS) and re.fullmatch(r"#?-?[0-9]{1,18}", str(step)):
        position = int(str(step).removeprefix("#"))
        if -len(node) <= position < len(node):
            return node[position]
    return MISSING


def field_value(record: Any, name: str) -> Any:
    """A field by its dotted name. Through a list, it is the list of each member's."""
    if not isinstance(record, dict):
        return record if name == "value" else MISSING
    if name in record:
        return record[name]
    node: Any = record
    for key in name.replace("[]", "").replace("[", ".").replace("]", "").split("."):
        if isinstance(node, LISTS) and not key.isdigit():
            members = (found for member in node for found in members_of(child(member, key)))
            node = list(members) or MISSING
        else:
            node = child(node, key)
        if node is MISSING:
            break
    return node


def members_of(value: Any) -> Iterable[Any]:
    return () if value is MISSING else value if isinstance(value, LISTS) else (value,)


def some_names(names: Iterable[str]) -> str:
    shown = [truncate(name, 40) for name in islice(names, 31)]
    return ", ".join(shown[:30]) + (", …" if len(shown) > 30 else "")


def brief(value: Any, limit: int) -> Any:
    """The value if it is about that short, else its start or what it is."""
    if isinstance(value, str):
        return truncate(value, limit)
    if is_small(value, limit, 8):
        return value
    kind = "object with {:,} keys" if isinstance(value, dict) else "list of {:,}"
    return f"<{kind.format(len(value))}, about {size_text(estimate_size(value))}>"
