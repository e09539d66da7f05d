"""The definitions of untrusted servers that were accepted, stored in format version 1.

A definition is accepted when it is first seen. A later change holds the tool until a person
approves it. The record outlives the tool, so dropping it and listing it anew changes nothing.
"""

import difflib
import json
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from toolsift.base.errors import StoreError
from toolsift.base.jsonvalue import JsonObject, digest
from toolsift.base.masking import Masker
from toolsift.catalog import Server, Tool
from toolsift.catalog.hidden import reveal_hidden
from toolsift.config.sections.server import ServerSettings
from toolsift.store.interface import Store

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
_KIND = "approval"


@dataclass(frozen=True, slots=True)
class Held:
    tool: Tool
    approved: JsonObject | None
    """The definition that was accepted. None while the store cannot say."""

    def difference(self, masker: Masker) -> str:
        """A unified diff, with secrets masked and hidden characters spelled out."""
        before, after = (
            reveal_hidden(json.dumps(definition, indent=2, sort_keys=True, ensure_ascii=False))
            for definition in (self.approved or {}, self.tool.original)
        )
        lines = difflib.unified_diff(
            before.split("\n"), after.split("\n"), "approved", "now", lineterm=""
        )
        return masker.known("\n".join(lines))


class Approvals:
    """Remembers the fingerprints that it has seen accepted, to spare the store. It blocks."""

    def __init__(self, store: Store, servers: Mapping[str, ServerSettings]) -> None:
        self._store = store
        self._settings = servers
        self._accepted: dict[str, str] = {}
        self._warned = False

    def review(self, servers: Iterable[Server]) -> dict[str, Held]:
        """The tools to hold, by their full name before any renaming."""
        held: dict[str, Held] = {}
        for server in servers:
            doubtful = [tool for tool in server.tools if not self._is_accepted(tool)]
            try:
                changed = self._changed(server.name, doubtful) if doubtful else []
            except StoreError as error:
                if not self._warned:
                    logger.warning("The tools of %r are held for now: %s", server.name, error)
                self._warned = True
                changed = [Held(tool, None) for tool in doubtful]
            held |= {entry.tool.origin: entry for entry in changed}
        return held

    def approve(self, tool: Tool) -> None:
        self._store.put(_KIND, self._key(tool), _record(tool))

    def _is_accepted(self, tool: Tool) -> bool:
        return self._accepted.get(tool.origin) == tool.fingerprint

    def _changed(self, server: str, tools: list[Tool]) -> list[Held]:
        records = self._store.get_all(_KIND, self._prefix(server))
        changed = []
        for tool in tools:
            key = self._key(tool)
            record = records.get(key)
            if record is None:
                first = self._store.add(_KIND, key, _record(tool))
                record = _record(tool) if first else self._store.get(_KIND, key) or {}
            if record.get("fingerprint") == tool.fingerprint:
                self._accepted[tool.origin] = tool.fingerprint
            else:
                self._accepted.pop(tool.origin, None)
                changed.append(Held(tool, record.get("definition")))
        return changed

    def _prefix(self, server: str) -> str:
        """Two configs may give one name to different servers. A rotated key is no new server."""
        settings = self._settings[server]
        place = (settings.url or "").split("?")[0].rpartition("@")[2] or settings.command
        return f"{digest([server, place])[:16]}/"

    def _key(self, tool: Tool) -> str:
        return self._prefix(tool.server) + digest(tool.local_name)[:32]


def _record(tool: Tool) -> JsonObject:
    return {"version": FORMAT_VERSION, "fingerprint": tool.fingerprint, "definition": tool.original}
