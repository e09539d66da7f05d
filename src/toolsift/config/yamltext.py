"""YAML: edits that leave all other text as it is. The text is known to parse."""

import re
from collections.abc import Sequence
from typing import Any

import yaml

_LINE_REST = re.compile(r"[^\r\n]*")
_WHOLE_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)?")


def add(text: str, keys: Sequence[str], value: Any) -> str:
    """Append a key that its mapping lacks, laid out like its neighbours."""
    path = _path(text, keys[:-1])
    for key in reversed(keys[len(path) :]):
        value = {key: value}
    holder: Any = path[-1][1] if path else yaml.compose(text, yaml.SafeLoader)
    is_filled = isinstance(holder, yaml.MappingNode) and holder.value
    parent = path[-1][2] if path else None
    if is_filled and not holder.flow_style:
        end = _end_before(text, holder.end_mark.index)
        return _with_lines(text, end, holder.value[0][0].start_mark.column, value)
    if is_filled or (parent and parent.flow_style):
        end = _end_before(text, holder.end_mark.index - 1)
        member: str = yaml.dump(value, Dumper=_Dumper, default_flow_style=True, **_DUMP).strip()[
            1:-1
        ]
        return text[:end] + {"{": "", ",": " "}.get(text[end - 1], ", ") + member + text[end:]
    if not path:
        return _with_lines(text, len(text.rstrip()), 0, value)
    # Its value is empty: nothing, `null` or `{}`.
    start = len(text[: holder.start_mark.index].rstrip(" "))
    text = text[:start] + text[holder.end_mark.index :]
    return _with_lines(text, start, path[-1][0].start_mark.column + 2, value)


def remove(text: str, keys: Sequence[str]) -> str:
    """Comments above and below the key stay."""
    path = _path(text, keys)
    key, _, holder = path[-1]
    starts = [name.start_mark.index for name, _ in holder.value]
    start = key.start_mark.index
    later = [other for other in starts if other > start]
    if holder.flow_style:
        end = _end_before(text, later[0] if later else holder.end_mark.index - 1)
        if text[end - 1] == ",":
            return text[:start] + text[end:].lstrip(" ")
        comma = _end_before(text, start)
        before = text[: comma - 1] + text[comma:start] if text[comma - 1] == "," else text[:start]
        return before.rstrip(" ") + text[end:]
    end = _after(_WHOLE_LINE, text, _end_before(text, later[0] if later else holder.end_mark.index))
    before = text[: start - key.start_mark.column]
    if not text[:end].endswith(("\r", "\n")):
        before = before.removesuffix("\n").removesuffix("\r")
    text = before + text[end:]
    if len(starts) == 1 and len(path) > 1:
        colon = text.index(":", path[-2][0].end_mark.index) + 1
        return f"{text[:colon]} {{}}{text[colon:]}"
    return text


def span_of(text: str, keys: Sequence[str]) -> tuple[int, int]:
    """Where a scalar value stands."""
    value = _path(text, keys)[-1][1]
    return value.start_mark.index, value.end_mark.index


_DUMP: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 10**6}


class UnaliasedDumper(yaml.SafeDumper):
    """Writes a repeated value out again, where PyYAML would write `*id001`."""

    def ignore_aliases(self, data: object) -> bool:
        return True


class _Dumper(yaml.SafeDumper):
    """Mappings as lines, and each list and text on one line."""


_Dumper.add_representer(
    list, lambda dumper, items: dumper.represent_sequence("tag:yaml.org,2002:seq", items, True)
)
_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, None if text.isprintable() else '"'
    ),
)


def _path(text: str, keys: Sequence[str]) -> list[tuple[Any, Any, Any]]:
    """The nodes of each key, its value and their mapping, as far as the keys are there."""
    path, holder = [], yaml.compose(text, yaml.SafeLoader)
    for key in keys:
        pairs = holder.value if isinstance(holder, yaml.MappingNode) else ()
        if (pair := next((pair for pair in pairs if pair[0].value == key), None)) is None:
            break
        path.append((pair[0], pair[1], holder))
        holder = pair[1]
    return path


def _end_before(text: str, limit: int) -> int:
    """The end of the last token before this offset. A node's own end lies after any comments."""
    spans = ((t.start_mark.index, t.end_mark.index) for t in yaml.scan(text, yaml.SafeLoader))
    return len(text[: max(end for start, end in spans if start < min(end, limit))].rstrip())


def _after(pattern: re.Pattern[str], text: str, offset: int) -> int:
    found = pattern.match(text, offset)
    return found.end() if found else offset


def _with_lines(text: str, after: int, indent: int, value: Any) -> str:
    newline = found[0] if (found := re.search(r"\r\n|\r|\n", text)) else "\n"
    lines = yaml.dump(value, Dumper=_Dumper, default_flow_style=False, **_DUMP).split("\n")[:-1]
    block = "".join(newline + " " * indent + line for line in lines)
    if not text.strip("\ufeff \r\n"):
        return text + block.lstrip() + newline
    place = _after(_LINE_REST, text, after)
    return text[:place] + block + text[place:]
