"""A stored result as a reader sees it: the data in it, and what stands beside that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.results.blobs import blob_in, link_to
from toolsift.results.budget import text_in
from toolsift.results.codec import json_text
from toolsift.results.formats import Data, find_data
from toolsift.results.media import with_media_lifted
from toolsift.results.paths import MISSING, RAW, Steps, child, path_text, some_names
from toolsift.results.tables import named_rows
from toolsift.results.values import LISTS, estimate_size, yielding_gil
from toolsift.text.clip import truncate

_MAX_WRAPPERS = 24
_MAX_WRAPPER_KEYS = 200
_MAX_BESIDE = 40
_PROTOCOL_FIELDS = ("content", "structuredContent", "isError", "resultType")

Beside = list[tuple[Steps, Any]]


@dataclass(frozen=True, slots=True)
class Focus:
    """The list, text or map that makes a value large."""

    steps: Steps
    value: Any
    beside: Beside
    """The rest of the wrappers around it."""
    rows: Sequence[Any] | None = None
    """The list as records, if it is a table of arrays."""


class Document:
    """A result with its data picked out as `root`. It remembers what it parsed and serialized."""

    def __init__(
        self, raw: JsonObject, handle: str | None, *, tables: bool = True, media: bool = False
    ) -> None:
        """`tables` and `media` are off where a stored result was first shown without them."""
        self._tables = tables
        self.original = raw
        self.raw = raw = with_media_lifted(raw, handle) if media else raw
        self.has_media = raw is not self.original
        """Media that came inside its JSON stands in blocks of its own."""
        content = raw.get("content")
        self.blocks: Any = content if isinstance(content, LISTS) else []
        self.text: str | None = None
        """The text that `root` was read from, if it was."""
        self.beside: Beside = []
        self.blocks_beside: list[int] = []
        self.repeats_itself = False
        """Its structured content only says again what its blocks say."""
        self._handle = handle
        # By identity, with the key's object held so that its id stays its own.
        self._parsed: dict[int, tuple[str, Data | None]] = {}
        self._serialized: tuple[Any, str] = (MISSING, "")
        self.root = self._choose_root()

    def data_in(self, value: Any, *, table: bool = False) -> Any:
        """What a string holds, if it holds data. Anything else comes back as it is."""
        if not isinstance(value, str):
            return value
        data = find_data(value, table=True) if table else self._data(value)
        return data.value if data else value

    def without_repeat(self) -> JsonObject:
        repeat = "structuredContent" if self.repeats_itself else None
        return {key: value for key, value in self.raw.items() if key != repeat}

    def as_json(self, value: Any) -> str:
        known, text = self._serialized
        if known is not value:
            text = json_text(value)
            self._serialized = (value, text)
        return text

    def follow(self, node: Any, steps: Steps) -> Any:
        """Raises `InputError`, naming what is there instead."""
        for taken, step in enumerate(steps):
            parent = self.data_in(node)
            if (node := child(parent, step)) is MISSING:
                where = truncate(path_text(steps[:taken]), 80) or "the top"
                raise InputError(
                    f"There is no {truncate(str(step), 60)} at {where}: {_offer(parent)}."
                )
        return node

    def focus(
        self, node: Any, start: Steps = (), wanted: Steps | None = None, holder: Any = None
    ) -> Focus:
        """Go through wrappers: along `wanted`, or else toward whatever takes the room.

        `holder` is the object that `node` stands in.
        """
        steps = start
        beside: Beside = []
        for taken in range(_MAX_WRAPPERS if wanted is None else len(wanted)):
            node = self._opened(node, steps, beside)
            step = _bulk(node) if wanted is None else wanted[taken]
            if step is None:
                break
            if isinstance(node, dict):
                others = islice(node.items(), _MAX_WRAPPER_KEYS)
                beside += [((*steps, key), value) for key, value in others if key != step]
            steps, node, holder = (*steps, step), child(node, step), node
        value = self._opened(node, steps, beside)
        return Focus(steps, value, beside, named_rows(value, holder) if self._tables else None)

    def _opened(self, node: Any, steps: Steps, beside: Beside) -> Any:
        data = self._data(node) if isinstance(node, str) else None
        if data and data.around:
            beside.append(((*steps, "(text)"), data.around))
        return data.value if data else node

    def _data(self, text: str) -> Data | None:
        if len(text) < 2000:
            return find_data(text, tables=self._tables)
        if id(text) not in self._parsed:
            self._parsed[id(text)] = (text, find_data(text, tables=self._tables))
        return self._parsed[id(text)][1]

    def _choose_root(self) -> Any:
        blocks = list(yielding_gil(self.blocks))
        texts = {n: text for n, block in enumerate(blocks) if (text := text_in(block)) is not None}
        others = [self._listed(n, block) for n, block in enumerate(blocks) if n not in texts]
        structured = self.raw.get("structuredContent")
        extra = {key: value for key, value in self.raw.items() if key not in _PROTOCOL_FIELDS}
        text_size = sum(map(len, texts.values()))
        used: set[int] = set()
        root: Any = self.raw
        if (
            estimate_size(others) > max(text_size, 1000)
            and estimate_size(others) > estimate_size(structured) / 4
        ):
            root, used = (
                [self._listed(*block) for block in enumerate(blocks)],
                {*range(len(blocks))},
            )
        elif texts:
            root, used = self._from_texts(blocks, texts)
        self.repeats_itself = structured is not None and self._repeats(structured, root, blocks)
        if structured is not None and not self.repeats_itself:
            # Data can be filtered and sorted, so it wins over a text that says much the same.
            if root is self.raw or estimate_size(structured) * 4 > text_size + estimate_size(
                others
            ):
                root, used, self.text = structured, set(), None
            else:
                self.beside.append(((RAW, "structuredContent"), structured))
        if root is not self.raw:
            self.beside += self._unused(blocks, used)
            self.beside += [((RAW, key), value) for key, value in extra.items()]
        return root

    def _from_texts(self, blocks: list[Any], texts: dict[int, str]) -> tuple[Any, set[int]]:
        largest = max(texts, key=lambda number: len(texts[number]))
        if len(texts[largest]) >= 0.8 * sum(map(len, texts.values())):
            self.text = texts[largest]
            return self.text, {largest}
        if sum("resource" in blocks[number] for number in texts) > 1:
            return [blocks[n].get("resource", blocks[n]) for n in texts], {*texts}
        self.text = "\n".join(texts.values())
        # Server libraries send a list as one block for each item, perhaps after a line of words.
        braced = {n: text for n, text in texts.items() if text.startswith("{")}
        if len(braced) >= max(2, len(texts) - 2):
            return [self.data_in(text) for text in yielding_gil(braced.values())], {*braced}
        return self.text, {*texts}

    def _repeats(self, structured: Any, root: Any, blocks: list[Any]) -> bool:
        forms = [structured]
        if isinstance(structured, dict) and len(structured) == 1:
            forms += structured.values()
        texts = [text_in(block) for block in blocks]
        if any(_same(form, said) for form in forms for said in (root, blocks, texts)):
            return True
        return any(_same(form, self.data_in(root)) for form in forms)

    def _listed(self, number: int, block: Any) -> Any:
        if (blob := blob_in(block)) is None:
            return block
        return link_to(blob, self._handle, number) if self._handle else {"omitted": blob.label}

    def _unused(self, blocks: list[Any], used: set[int]) -> Iterator[tuple[Steps, Any]]:
        numbers = (number for number in range(len(blocks)) if number not in used)
        self.blocks_beside = list(islice(numbers, _MAX_BESIDE))
        for number in self.blocks_beside:
            block, steps = blocks[number], (RAW, "content", number)
            if blob := blob_in(block):
                yield steps, f"<{blob.label}>"
            elif isinstance(as_object(block).get("text"), str):
                yield (*steps, "text"), block["text"]
            else:
                yield steps, block
        if len(used) == 1 and (resource := as_object(blocks[min(used)]).get("resource")):
            yield (RAW, "content", min(used), "resource", "uri"), as_object(resource).get("uri")


def _bulk(node: Any) -> str | int | None:
    """The member of a wrapper that takes its room. None if this is the data itself."""
    if isinstance(node, LISTS):
        return 0 if len(node) == 1 and isinstance(node[0], LISTS) else None
    if not isinstance(node, dict) or not 0 < len(node) <= _MAX_WRAPPER_KEYS:
        return None
    sizes = {key: estimate_size(value) for key, value in node.items()}
    key: str = max(sizes, key=sizes.__getitem__)
    share = sizes[key] / sum(sizes.values())
    if isinstance(node[key], LISTS):
        return key if share >= 0.25 else None
    return key if share > 0.6 and isinstance(node[key], dict | str) else None


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, LISTS) and isinstance(other, LISTS):
        pairs = yielding_gil(zip(one, other, strict=True))
        return len(one) == len(other) and all(a == b or _same(a, b) for a, b in pairs)
    if isinstance(one, dict) and isinstance(other, dict):
        return len(one) == len(other) and all(
            key in other and _same(value, other[key]) for key, value in yielding_gil(one.items())
        )
    return bool(one == other)


def _offer(node: Any) -> str:
    if isinstance(node, dict):
        return f"it has {some_names(node) or 'no keys'}"
    if isinstance(node, LISTS):
        return f"it is a list of {len(node):,}, so give a position such as [0], or use id"
    return "it is text; use find or line" if isinstance(node, str) else "it has no parts"
