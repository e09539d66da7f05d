"""How much one reply may hold."""

from dataclasses import dataclass, replace
from typing import Any

from toolsift.base.jsonvalue import JsonObject, as_object, compact, encode
from toolsift.base.tokens import estimate_tokens
from toolsift.config.sections.toolbox import ResultSettings
from toolsift.results.blobs import blob_in
from toolsift.results.values import MEGABYTE, is_small

# Past these, some host cuts a reply itself. They grow only for a budget that has left hosts behind.
_HOST_TOKENS, _HOST_CHARACTERS, _HOST_LINES = 10_000, 40_000, 2000
# The largest page. Most hosts move a reply of over 50,000 characters, or bytes, to a file.
_CEILING, _CHARACTERS_PER_TOKEN, _HOST_BYTES = 16_000, 3.55, 49_900
# Providers charge an image by its pixels, up to about this, whatever its bytes.
_MAX_MEDIA_TOKENS = 1600
_MEDIA_BYTES_PER_TOKEN = 64


@dataclass(frozen=True, slots=True)
class Budget:
    tokens: int
    characters: int
    lines: int
    wire_bytes: int
    media_bytes: int
    margin: float = 1.08
    """Pages are filled, so without it any text that the estimate misjudges would spill over."""
    ceiling: int = 0
    """The tokens that it may grow to for a text. Nothing, if the operator wrote the budget."""

    @classmethod
    def of(cls, settings: ResultSettings, for_tool: int | None = None) -> "Budget":
        tokens = for_tool or settings.max_tokens
        written = for_tool or "max_tokens" in settings.model_fields_set
        scale = 1 if tokens <= _HOST_TOKENS else tokens / 4000
        characters, lines = int(_HOST_CHARACTERS * scale), int(_HOST_LINES * scale)
        wire_bytes = settings.max_bytes or 8 * characters
        media_bytes, ceiling = int(settings.max_media_mb * MEGABYTE), 0 if written else _CEILING
        return cls(tokens, characters, lines, wire_bytes, media_bytes, ceiling=ceiling)

    def within(self, reply_tokens: int | None) -> "Budget":
        """For a reader who takes no more than this in one reply."""
        return replace(self, ceiling=min(self.ceiling, reply_tokens)) if reply_tokens else self

    def stretched(self) -> "Budget":
        """For a text a little over: a second call would cost more than the rest of it."""
        return replace(self, tokens=max(self.tokens, min(self.ceiling, self.tokens * 3 // 2)))

    def grown(self) -> "Budget":
        """For a reader who keeps going."""
        if self.ceiling <= self.tokens:
            return self
        characters = min(_HOST_BYTES, int(self.ceiling * _CHARACTERS_PER_TOKEN))
        wire_bytes = min(self.wire_bytes, _HOST_BYTES)
        return replace(self, tokens=self.ceiling, characters=characters, wire_bytes=wire_bytes)

    def for_preview(self) -> "Budget":
        """A first look is paid for whether or not it helps, so it takes less than a page."""
        return replace(self, tokens=min(self.tokens, max(1000, self.tokens // 3)))

    def admits_small(self, raw: JsonObject) -> bool:
        """`admits`, quicker, for a result that `is_small` has found small."""
        # A token takes a byte at least, and a line break two.
        certain = min(self.tokens, 2 * self.lines - 2, self.wire_bytes, self.media_bytes)
        return len(encode(raw)) <= certain or self.admits(raw)

    def admits(self, raw: JsonObject) -> bool:
        """Whether a server's result fits: its texts as a model reads them, the rest as JSON."""
        visible, media_tokens = self._without_media(raw)
        if media_tokens > self.tokens or not is_small(visible, self.characters + 100):
            return False
        if len(encode(visible)) > self.wire_bytes:
            return False
        text = _as_read(visible)
        return (
            len(text) <= self.characters
            and text.count("\n") + (not text.endswith("\n")) <= self.lines
            and estimate_tokens(text) + media_tokens <= self.tokens
        )

    def holds(self, reply: JsonObject) -> bool:
        """Whether a reply of toolsift's own fits, even if a host shows it escaped, as JSON."""
        visible, media_tokens = self._without_media(reply)
        if not is_small(visible, self.characters):
            return False
        wire = encode(visible)
        text = wire.decode()
        return (
            len(wire) <= self.wire_bytes
            and len(text) <= self.characters
            and estimate_tokens(text) * self.margin + media_tokens <= self.tokens
        )

    def _without_media(self, raw: JsonObject) -> tuple[JsonObject, int]:
        content = raw.get("content")
        if not isinstance(content, list) or len(content) > self.characters:
            return raw, 0
        blocks, tokens = [], 0
        for block in content:
            blob = blob_in(block)
            if blob and blob.is_media and blob.size <= self.media_bytes:
                tokens += min(_MAX_MEDIA_TOKENS, 85 + blob.size // _MEDIA_BYTES_PER_TOKEN)
                block = _without(block, "data", "blob")
            blocks.append(block)
        return {**raw, "content": blocks}, tokens


def _without(block: JsonObject, key: str, resource_key: str) -> JsonObject:
    rest = {name: value for name, value in block.items() if name not in (key, "type")}
    if isinstance(resource := rest.get("resource"), dict):
        rest["resource"] = {name: value for name, value in resource.items() if name != resource_key}
    return rest


def text_in(block: Any) -> str | None:
    block = as_object(block)
    text = as_object(block.get("resource")).get("text", block.get("text"))
    return text if isinstance(text, str) else None


def _as_read(raw: JsonObject) -> str:
    content = raw.get("content")
    if not isinstance(content, list):
        return compact(raw)
    rest = {key: value for key, value in raw.items() if key not in ("content", "isError")}
    texts, others = [], [rest]
    for block in content:
        if (text := text_in(block)) is None:
            others.append(block)
        else:
            texts.append(text)
            both = "text" in block and "text" in as_object(block.get("resource"))
            others.append(block if both else _without(block, "text", "text"))
    return "".join(compact(other) for other in others if other) + "\n".join(texts)
