"""What a call returns."""

from dataclasses import dataclass, replace
from typing import Any

from toolsift.base.errors import Failure, ServerError
from toolsift.base.jsonvalue import JsonObject, as_object, decode

MASKED_KEY = "toolsift/masked"
"""In the `_meta` of a result that had secrets. It is `true` where the last block says so."""
_NOTE = {"toolsift/note": True}


@dataclass(frozen=True, slots=True)
class Result:
    """An MCP tool result. `raw` is the wire's object, unknown fields included."""

    raw: JsonObject
    handle: str | None = None
    """The name under which the whole result is stored, if this one is shaped."""
    failure: Failure | None = None
    """Set when the error is toolsift's own word, not the tool's."""
    cause: ServerError | None = None
    """The server's JSON-RPC error, if the call ended in one."""
    server: str = ""
    """The server that answered, if one did."""

    @classmethod
    def of_text(cls, text: str, *, handle: str | None = None) -> "Result":
        return cls({"content": [{"type": "text", "text": text}]}, handle)

    @classmethod
    def of_error(cls, message: str, failure: Failure | None = None) -> "Result":
        raw = {"content": [{"type": "text", "text": message}], "isError": True}
        return cls(raw, failure=failure)

    def with_note(self, note: str) -> "Result":
        """A block of toolsift's own after the answer. It is part of `text`, and not of `data`."""
        blocks = self.content
        block = {"type": "text", "text": note, "_meta": dict(_NOTE)}
        blocks.insert(len(blocks) - self._has_mask_notice, block)
        return replace(self, raw={**self.raw, "content": blocks})

    @property
    def _has_mask_notice(self) -> bool:
        return as_object(self.raw.get("_meta")).get(MASKED_KEY) is True

    @property
    def is_error(self) -> bool:
        return self.raw.get("isError") is True

    @property
    def content(self) -> list[JsonObject]:
        blocks = self.raw.get("content")
        return [as_object(block) for block in blocks] if isinstance(blocks, list) else []

    @property
    def text(self) -> str:
        """The text blocks and embedded text resources, a line apart."""
        blocks = self.content[:-1] if self._has_mask_notice else self.content
        texts = (as_object(block.get("resource", block)).get("text") for block in blocks)
        return "\n".join(text for text in texts if isinstance(text, str))

    @property
    def data(self) -> Any:
        """The structured content, else the text as JSON where it parses, else the text."""
        if self.raw.get("structuredContent") is not None:
            return self.raw["structuredContent"]
        blocks = [block for block in self.content if block.get("_meta") != _NOTE]
        text = Result({**self.raw, "content": blocks}).text
        try:
            return decode(text)
        except ValueError:
            return text
