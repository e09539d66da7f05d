"""Adds, removes and switches a config's servers, so that every other byte of the file stays."""

import copy
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from toolsift.base.errors import InputError
from toolsift.base.files import lossless_encoding, write_file
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.config import dialects, jsonc, toml, yamltext
from toolsift.config.document import Fault, key_in, parse_document, read_document
from toolsift.config.entries import is_off
from toolsift.config.load import config_of
from toolsift.config.variables import map_text

Keys = tuple[str, ...]

_GONE = object()
_SECTIONS = {"codex": "mcp_servers", "vscode": "servers", "zed": "context_servers"}
_SECTIONS["opencode"] = "mcp"


class ConfigFile:
    """Holds the text as edited so far, and its encoding. Nothing is written before `save`.

    Each edit is parsed and compared with what was meant. Every method raises `InputError`.
    """

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.path = path = path.expanduser()
        self._read = b""
        if path.exists() or not create:
            read_document(path)  # For its limits and its errors.
            self._read = path.read_bytes()
        self._encoding = lossless_encoding(self._read)
        self._text = self._read.decode(self._encoding)
        self._document = parse_document(path, self._text)
        self._dialect = dialects.dialect_of(self._document)

    def add(self, name: str, entry: JsonObject) -> None:
        """`entry` is in toolsift's own form."""
        if not re.fullmatch(r"\w[\w.-]{0,63}", name, re.ASCII) or "__" in name:
            raise InputError(
                f"{name[:80]!r} cannot name a server. Use up to 64 letters, digits, - and single _."
            )
        if name in self._entries():
            raise InputError(f"{self.path} has a server {name!r}. Remove it, or use another name.")
        sections = dialects.server_sections(self._document, self._dialect)
        usual = "mcp_servers" if self._document.syntax == "toml" else "mcpServers"
        general = [section for section in sections if section[:1] != ("projects",)]
        section = general[-1] if general else (_SECTIONS.get(self._dialect.name, usual),)
        self._change((*section, name), self._in_dialect(entry))

    def remove(self, name: str) -> None:
        self._change(self._find(name)[0], _GONE)

    def switch(self, name: str, *, on: bool) -> None:
        keys, entry = self._find(name)
        stated = {word: key for word in ("enabled", "disabled") if (key := key_in(entry, word))}
        if is_off(entry) == on:
            own = "enabled" if self._dialect in (dialects.CODEX, dialects.OPENCODE) else "disabled"
            for word, key in (stated or {own: own}).items():
                value = on == (word == "enabled")
                if on and self._is_as_added((*keys, key), not value):
                    self._change((*keys, key), _GONE)
                else:
                    self._change((*keys, key), value)
        if on and (server := self._servers().get(name)) and server.disabled:
            why = server.problem or "The host's own settings keep it off. Switch it on there."
            raise InputError(f"{name} cannot be switched on. {why}")

    def set_list(self, key: str, items: list[str]) -> None:
        """Give the file a top-level key that it lacks."""
        if key_in(self._document.data, key) or self._document.syntax == "toml":
            raise InputError(f"Add {', '.join(items)} to `{key}` in {self.path}.")
        self._change((key,), items)

    def save(self) -> None:
        self._servers()
        if (self.path.read_bytes() if self.path.exists() else b"") != self._read:
            raise InputError(f"{self.path} has changed meanwhile. Try again.")
        try:
            content = self._text.encode(self._encoding)
        except UnicodeEncodeError:
            raise InputError(f"{self.path} cannot hold that text. Save it as UTF-8.") from None
        if content != self._read:
            write_file(self.path, content, private=not self.path.exists())

    def problem_of(self, name: str) -> str | None:
        """Why this server cannot start, such as an unset variable."""
        problem: str | None = self._servers()[name].problem
        return problem

    def _servers(self) -> JsonObject:
        try:
            return dict(config_of(parse_document(self.path, self._text)).servers)
        except Fault as fault:
            raise InputError(f"Nothing was changed. {self._document.explain(fault)}") from None

    def _entries(self) -> dict[str, tuple[Keys, Any]]:
        try:
            return {
                name: ((*section, name), entry)
                for section in dialects.server_sections(self._document, self._dialect)
                for name, entry in dialects.entries_in(self._document, section).items()
            }
        except Fault as fault:
            raise InputError(self._document.explain(fault)) from None

    def _find(self, name: str) -> tuple[Keys, Any]:
        if name not in (entries := self._entries()):
            known = f"It has: {', '.join(entries)}." if entries else "It has none."
            raise InputError(f"{self.path} has no server {name!r}. {known}")
        return entries[name]

    def _in_dialect(self, entry: JsonObject) -> JsonObject:
        """The host may read this file too."""
        dialect, entry = self._dialect, dict(entry)
        if dialect is dialects.OWN:
            return entry
        if map_text(entry, dialect.variables) != entry:
            raise InputError(
                f"{dialect.title} spells variables in its own way. Add this entry to {self.path} "
                "by hand, or to a toolsift.yaml."
            )
        if "timeout" in entry:
            entry["timeout"] = round(entry["timeout"] / dialect.timeout_unit)
        transport = entry.pop("transport", "http" if "url" in entry else None)
        renamed = {}
        if dialect is dialects.OPENCODE:
            entry["type"], renamed = "remote" if transport else "local", {"env": "environment"}
            if not transport:
                entry["command"] = [entry["command"], *entry.pop("args", [])]
        elif dialect is dialects.CODEX and transport != "sse":
            renamed = {"headers": "http_headers", "timeout": "tool_timeout_sec"}
        elif dialect in (dialects.GEMINI, dialects.QWEN) and transport == "http":
            renamed = {"url": "httpUrl"}
        elif transport:
            entry["type"] = transport
        return {renamed.get(key, key): value for key, value in entry.items()}

    def _is_as_added(self, keys: Keys, value: bool) -> bool:
        """Whether nothing of the user's, such as a comment, would go with this key."""
        try:
            return self._added(self._removed(self._text, keys), keys, value) == self._text
        except (ValueError, LookupError, yaml.YAMLError):
            return False

    def _change(self, keys: Keys, value: Any) -> None:
        meant = holder = _unshared(self._document.data)
        for key in keys[:-1]:
            holder[key] = as_object(holder.get(key))
            holder = holder[key]
        try:
            if value is _GONE:
                text = self._removed(self._text, keys)
                del holder[keys[-1]]
            else:
                edit = self._replaced if keys[-1] in holder else self._added
                text, holder[keys[-1]] = edit(self._text, keys, value), value
            document = parse_document(self.path, text)
            if _filled(document.data) == _filled(meant):
                self._text, self._document = text, document
                return
        except (InputError, ValueError, LookupError, yaml.YAMLError):
            pass
        raise InputError(
            f"{self.path} is laid out in a way that toolsift cannot edit safely, so it is "
            f"unchanged. Edit `{'.'.join(keys)}` by hand."
        )

    def _added(self, text: str, keys: Keys, value: Any) -> str:
        if self._document.syntax == "yaml":
            return yamltext.add(text, keys, value)
        if self._document.syntax == "json":
            return jsonc.add(text + "{}\n" * (jsonc.root_of(text) == len(text)), keys, value)
        if isinstance(value, dict):
            return toml.add(text, keys, value)
        end = {found.path: found.end for found in toml.statements(text) if found.is_header}[
            keys[:-1]
        ]
        newline = "\r\n" if "\r\n" in text else "\n"
        return f"{text[:end]}{keys[-1]} = {json.dumps(value)}{newline}{text[end:]}"

    def _removed(self, text: str, keys: Keys) -> str:
        editors = {"yaml": yamltext.remove, "json": jsonc.remove, "toml": toml.remove}
        return editors[self._document.syntax](text, keys)

    def _replaced(self, text: str, keys: Sequence[str], value: bool) -> str:
        spans = {"yaml": yamltext.span_of, "json": jsonc.span_of, "toml": toml.span_of}
        start, end = spans[self._document.syntax](text, keys)
        return text[:start] + json.dumps(value) + text[end:]


def _unshared(value: Any) -> Any:
    """A copy in which what YAML's aliases share stands apart, so that a side effect shows."""
    if isinstance(value, dict):
        return {key: _unshared(inner) for key, inner in value.items()}
    return copy.copy(value)


def _filled(data: JsonObject) -> JsonObject:
    return {key: value for key, value in data.items() if value != {}}
