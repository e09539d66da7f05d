"""A host's file, edited so that every other byte stays."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolsift.base.errors import InputError
from toolsift.base.files import lossless_encoding
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.config import jsonc, toml
from toolsift.config.document import MAX_CONFIG_BYTES, Document, parse_document
from toolsift.hosts.record import Grant


@dataclass(frozen=True, slots=True)
class Addition:
    keys: tuple[str, ...]
    value: Any
    source: str = ""


class HostFile:
    """The bytes as they were read, with their text and its encoding, to write back alike."""

    def __init__(self, path: Path, content: bytes | None = None) -> None:
        self.path = path
        self.content = read_bytes(path) if content is None else content
        self._encoding = lossless_encoding(self.content)
        try:
            self._text = self.content.decode(self._encoding)
        except UnicodeDecodeError:
            raise InputError(f"{path} is not text. Save it as UTF-8.") from None
        self.document: Document = parse_document(path, self._text)
        if self.document.syntax == "yaml" and self.document.data:
            raise InputError(f"{path} is neither JSON nor TOML. Repair it in its host first.")
        self._editor = toml if self.document.syntax == "toml" else jsonc

    def value_at(self, keys: Sequence[str]) -> Any:
        value: Any = self.document.data
        for key in keys:
            value = as_object(value).get(key)
        return value

    def copy_of(self, keys: tuple[str, ...]) -> Addition:
        return Addition(keys, self.value_at(keys), self._editor.source_of(self._text, keys))

    def has(self, grant: Grant) -> bool:
        items = self.value_at(grant.keys)
        return isinstance(items, list) and grant.value in items

    def edited(
        self,
        additions: Sequence[Addition] = (),
        removals: Sequence[tuple[str, ...]] = (),
        *,
        granted: Sequence[Grant] = (),
        revoked: Sequence[Grant] = (),
    ) -> bytes:
        """The new content. It is parsed and compared with what was meant before it is returned."""
        text, meant = self._text, dict(self.document.data)
        if granted and self._editor is jsonc and jsonc.root_of(text) == len(text):
            text += "{}\n"
        try:
            # Adding first lets a new entry copy the layout of those that go.
            for new in additions:
                text = self._editor.remove(text, new.keys)
                text = self._editor.add(text, new.keys, new.value, new.source)
                _holder(meant, new.keys)[new.keys[-1]] = new.value
            for keys in removals:
                text = self._editor.remove(text, keys)
                _holder(meant, keys).pop(keys[-1], None)
            for grant in granted:
                text = self._editor.add_item(text, grant.keys, grant.value)
                holder, key = _holder(meant, grant.keys), grant.keys[-1]
                holder[key] = [*holder.get(key, ()), grant.value]
            for grant in filter(self.has, revoked):
                holder, key = _holder(meant, grant.keys), grant.keys[-1]
                at = holder[key].index(grant.value)
                text = self._editor.remove_item(text, grant.keys, at)
                holder[key] = holder[key][:at] + holder[key][at + 1 :]
            if _filled(parse_document(self.path, text).data) == _filled(meant):
                return text.encode(self._encoding)
        except (InputError, ValueError, TypeError):
            pass
        raise InputError(
            f"{self.path} is laid out in a way that toolsift cannot edit safely, so it is "
            "unchanged. Give each server a table or an object of its own."
        )


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_CONFIG_BYTES:,} bytes. Shorten it.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _holder(data: JsonObject, keys: Sequence[str]) -> JsonObject:
    """The mapping that holds the last key, copied on the way so that it may be changed."""
    for key in keys[:-1]:
        data[key] = dict(as_object(data.get(key)))
        data = data[key]
    return data


def _filled(data: JsonObject) -> JsonObject:
    """In TOML a table goes with its last member."""
    return {key: value for key, value in data.items() if value not in ({}, [])}
