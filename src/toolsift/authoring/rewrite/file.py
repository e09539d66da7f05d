"""Writes an overlay as YAML that is easy to edit, and keeps the comments that people add."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

import yaml

from toolsift.base.errors import InputError
from toolsift.base.files import fold_key, read_text, unfenced, write_file
from toolsift.base.plainyaml import plainly_spaced
from toolsift.catalog import Catalog
from toolsift.catalog.overlay import (
    FORMAT_VERSION,
    MAX_OVERLAY_BYTES,
    SECTIONS,
    Rewording,
    current_names,
    parse_overlay,
)

Place = tuple[str, ...]
Change = Callable[[Rewording | None], Rewording | None]

_TOP: Place = ("version",)
_END: Place = ()
_HEADER = [
    "# Served in place of each tool's description, once listed under `overlays:` in the config.",
    "# In a field, nothing from TODO: or UNVERIFIED: onwards is served. Replace each question with",
    "# its answer. Check each unverified claim, then delete the marker or the claim.",
    "# `toolsift rewrite` keeps what you change.",
]
_PLAIN = re.compile(r"(?!(?:true|false|null)$)[a-z_][\w.,?'/ -]{0,200}(?<! )", re.I | re.A)
_NOT_IN_A_BLOCK = re.compile(
    "[^\t\n\x20-\x7e\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd\U00010000-\U0010ffff]"
)
_LONGEST_SIMPLE_KEY = 1000


class OverlayFile:
    """Holds an overlay's entries, and its comments, so that writing it again loses none."""

    def __init__(self, path: Path) -> None:
        """An empty overlay where there is no file yet. Any other kind of file is refused."""
        self.path = path
        self.entries: dict[str, Rewording] = {}
        self._comments: Mapping[Place, list[str]] = {_TOP: _HEADER}
        """By the key that each stands above or beside."""
        self._known = ""
        self._names_of: Callable[[Mapping[str, Rewording]], Mapping[str, str]] = lambda _: {}
        self._keys: dict[str, str] = {}
        """How the file spells each name of `entries`."""
        self._read()

    def match(self, catalog: Catalog, other_servers: Collection[str]) -> None:
        """From now on `entries` go by this catalog's names. The file keeps its own spelling."""
        self._names_of = lambda written: current_names(written, catalog, other_servers)
        self._known = ""
        self._read()

    def update(self, changes: Mapping[str, Change]) -> None:
        """Each change meets the entry as it is on disk now: its author may have saved meanwhile."""
        self._read()
        before = dict(self.entries)
        for name, change in changes.items():
            if entry := change(self.entries.get(name)):
                self.entries[name] = entry
        if self.entries != before or not self._known:
            self._known = self.text()
            write_file(self.path, self._known)

    def _read(self) -> None:
        path = self.path
        text = unfenced(read_text(path, max_bytes=MAX_OVERLAY_BYTES)) if path.is_file() else ""
        if path.suffix.lower().startswith(".json") or re.match(r"\s*(\{|//|/\*)", text):
            raise InputError(f"`toolsift rewrite` writes YAML, and {path} is JSON. Name another.")
        if not text.strip():
            self._known = ""
        elif text != self._known:
            written, self._comments = parse_overlay(text, str(path)), _comments(text)
            names = self._names_of(written)
            self._keys = {names.get(key, key): key for key in written}
            self.entries = {name: written[key] for name, key in self._keys.items()}
            self._known = text

    def text(self) -> str:
        waiting = dict(self._comments)
        lines = []
        for place, line in self._lines():
            indent = line[: len(line) - len(line.lstrip(" "))]
            lines += [""] * (len(place) == 2)
            lines += [*(indent + comment for comment in waiting.pop(place, ())), line]
        return "\n".join([*lines, *(line for rest in waiting.values() for line in rest)]) + "\n"

    def _lines(self) -> Iterator[tuple[Place, str]]:
        yield _TOP, f"version: {FORMAT_VERSION}"
        yield ("tools",), "tools:"
        for current, entry in self.entries.items():
            name = self._keys.get(current, current)
            yield ("tools", name), _key(name, 1)
            for place, line in _entry_lines(entry):
                yield ("tools", name, fold_key(place[0]), *place[1:]), line


def _entry_lines(entry: Rewording) -> Iterator[tuple[Place, str]]:
    def line(key: str, value: str) -> tuple[Place, str]:
        return (key,), f"{_key(key, 2)} {value}" if value else _key(key, 2)

    def remarks(*keys: str) -> Iterator[tuple[Place, str]]:
        for key in (key for key in keys if key in entry.remarks):
            text = entry.remarks[key]
            yield line(key, _block(text, 3) if "\n" in text else _inline(text))

    yield line("fingerprint", _quoted(entry.fingerprint))
    if not entry.enabled:
        yield line("enabled", "false")
    yield from remarks("rejected", "neighbours")
    for key in ("description", *SECTIONS):
        if key in entry.texts:
            yield line(key, _block(entry.texts[key], 3))
    if entry.parameters:
        yield line("parameters", "")
    for name, note in entry.parameters.items():
        yield ("parameters", name), f"{_key(name, 3)} {_block(note, 4)}"
    for key, items in (("tags", entry.tags), ("requests", entry.requests)):
        if items:
            yield (key,), "\n".join([_key(key, 2), *(f"      - {_inline(i)}" for i in items)])
    yield from remarks("left_out", "drafted_by", "checksums")


def _key(name: str, depth: int) -> str:
    indent, text = "  " * depth, _inline(name)
    return f"{indent}{text}:" if len(text) < _LONGEST_SIMPLE_KEY else f"{indent}? {text}\n{indent}:"


def _inline(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else _quoted(text)


def _quoted(text: str) -> str:
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=2**31).strip("\n")


def _block(text: str, depth: int) -> str:
    """In a block, whoever edits it can type colons and quotes freely."""
    if not text or text != text.strip() or _NOT_IN_A_BLOCK.search(text):
        return _quoted(text)
    return "\n".join(["|-", *(line and "  " * depth + line for line in text.split("\n"))])


def _comments(text: str) -> dict[Place, list[str]]:
    """A `#` that lies in no scalar starts a comment."""
    lines = re.split("[\n\x85\u2028\u2029]", text)
    free_from = [0] * (len(lines) + 1)
    keys: dict[int, Place] = {}
    root = yaml.compose(plainly_spaced(text), yaml.SafeLoader)
    waiting: list[tuple[Place, yaml.Node]] = [((), root)] if root else []
    while waiting:
        place, node = waiting.pop()
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                name = fold_key(key.value) if len(place) in (0, 2) else str(key.value)
                keys.setdefault(key.start_mark.line, (*place, name))
                waiting += [(place, key), ((*place, name), value)]
        elif isinstance(node, yaml.SequenceNode):
            waiting += [(place, item) for item in node.value]
        else:
            start, end = node.start_mark, node.end_mark
            has_header = getattr(node, "style", None) in ("|", ">")
            for number in range(start.line + has_header, end.line):
                free_from[number] = len(lines[number])
            free_from[end.line] = max(free_from[end.line], end.column)
    found: dict[Place, list[str]] = defaultdict(list)
    pending: list[str] = []
    for number, line in enumerate(lines):
        if (at := line.find("#", free_from[number])) >= 0:
            pending.append(line[at:])
        if pending and number in keys:
            found[keys[number]] += pending
            pending = []
    return {**found, _END: pending}
