"""Everything that a server lists: how it is fetched, and how it is kept for a later start."""

import asyncio
import logging
import os
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from toolsift.base.errors import ServerError, SourceError, StoreError
from toolsift.base.jsonvalue import JsonObject, as_object, digest, encode, nested_deeper_than
from toolsift.base.masking import Masker
from toolsift.base.window import current_window
from toolsift.catalog import Server
from toolsift.catalog.catalog import MAX_DEFINITION_NESTING
from toolsift.catalog.patterns import matches, matches_own_name
from toolsift.config.sections.server import ServerSettings
from toolsift.protocol.messages import METHOD_NOT_FOUND
from toolsift.sources.mcp.connection import Connection
from toolsift.sources.mcp.handshake import Greeting
from toolsift.sources.mcp.transport import import_http
from toolsift.store.interface import Store

METHODS = {
    "tools": "tools/list",
    "prompts": "prompts/list",
    "resources": "resources/list",
    "resourceTemplates": "resources/templates/list",
}
MAX_PAGES = 5000
MAX_ENTRIES = 100_000
MAX_LIST_BYTES = 128 * 2**20
_EXTRAS_SECONDS = 5
_KEYS = {"prompts": "name", "resources": "uri", "resourceTemplates": "uriTemplate"}


@dataclass(frozen=True, slots=True)
class Listing:
    greeting: Greeting
    transport: str
    entries: dict[str, list[Any]] = field(default_factory=dict)
    """By kind, as they came."""
    notes: tuple[str, ...] = ()
    """What was left out of the tools, and why."""
    time: float = field(default=0, compare=False)
    ttl: float = field(default=0, compare=False)
    """Seconds for which a modern server calls its tools fresh."""

    def as_server(self, name: str, settings: ServerSettings) -> Server:
        stated = self.greeting.server_info.get("description")
        server = Server(
            name,
            description=settings.description or (stated if isinstance(stated, str) else ""),
            instructions=self.greeting.instructions,
            revision=self.greeting.revision,
            listed_at=datetime.fromtimestamp(self.time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        ).with_definitions(self.entries.get("tools", ()))
        tools = tuple(tool for tool in server.tools if _is_wanted(tool.local_name, settings))
        return replace(server, tools=tools, skipped=server.skipped + self.notes)


def _is_wanted(name: str, settings: ServerSettings) -> bool:
    included = settings.include_tools is None or matches(name, settings.include_tools)
    return included and not matches_own_name(name, settings.exclude_tools)


async def fetch(
    connection: Connection, kinds: Collection[str], before: Listing | None, patience: float
) -> Listing:
    """List these kinds afresh. Only a failure of the tools' list is an error."""
    listing = replace(
        before or Listing(connection.greeting, ""),
        greeting=connection.greeting,
        transport=connection.transport.kind,
    )
    entries = dict(listing.entries)
    if "tools" in kinds:
        pages = await _tools(connection)
        entries["tools"] = pages.entries
        listing = replace(listing, notes=tuple(pages.notes), time=time.time(), ttl=pages.ttl)
    extras = [kind for kind in kinds if kind != "tools"]
    seconds = min(_EXTRAS_SECONDS, patience / 4)
    fetched = await asyncio.gather(*(_extra(connection, kind, seconds) for kind in extras))
    entries |= {kind: new for kind, new in zip(extras, fetched, strict=True) if new is not None}
    return replace(listing, entries=entries)


@dataclass
class _Pages:
    entries: list[Any] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    ttl: float = 0

    async def read(self, connection: Connection, kind: str) -> None:
        cursors: set[bytes] = set()
        first = page = await connection.send(METHODS[kind])
        size = 0
        for number in range(1, MAX_PAGES + 1):
            taken = len(self.entries)
            await self._take(page, kind)
            if (cursor := page.get("nextCursor")) is None:
                return
            if encode(cursor) in cursors:
                self.notes.append(f"page {number} of its list repeats a cursor; reading stopped")
                return
            cursors.add(encode(cursor))
            size += len(encode(self.entries[taken:]))
            if len(self.entries) >= MAX_ENTRIES or size > MAX_LIST_BYTES:
                break
            # An empty cursor is a valid one, but many servers mean "no more" by it: asked for that
            # page, they refuse or start again.
            try:
                page = await connection.send(METHODS[kind], {"cursor": cursor})
            except ServerError:
                if cursor == "":
                    return
                raise
            if cursor == "" and page.get(kind) == first.get(kind):
                return
        self.notes.append(f"its list was cut after {len(self.entries):,} entries")

    async def _take(self, page: JsonObject, kind: str) -> None:
        entries = page.get(kind) or []
        if not isinstance(entries, list):
            raise SourceError(f"its reply to {METHODS[kind]} holds no list")
        # Comparing or saving such an entry would overflow the stack.
        deep = await asyncio.to_thread(_too_deep, entries)
        self.entries += [entry for position, entry in enumerate(entries) if position not in deep]
        self.notes += [
            f"{as_object(entries[position]).get('name', 'an entry')} is nested more than "
            f"{MAX_DEFINITION_NESTING} levels deep"
            for position in sorted(deep)
        ]
        if isinstance(ttl := page.get("ttlMs"), int | float) and 0 < ttl < 2**53:
            self.ttl = min(self.ttl or ttl / 1000, ttl / 1000)


def _too_deep(entries: list[Any]) -> set[int]:
    limit = MAX_DEFINITION_NESTING
    return {position for position, entry in enumerate(entries) if nested_deeper_than(entry, limit)}


async def _tools(connection: Connection) -> _Pages:
    pages = _Pages()
    try:
        await pages.read(connection, "tools")
    except ServerError as error:
        # Some servers have tools without declaring them, so every server is asked.
        if "tools" in connection.greeting.capabilities and error.code != METHOD_NOT_FOUND:
            raise
    if connection.modern and connection.transport.kind == "http":
        http = await import_http()
        pages.entries, dropped = http.sendable_tools(pages.entries)
        pages.notes += dropped
    return pages


async def _extra(connection: Connection, kind: str, seconds: float) -> list[JsonObject] | None:
    """Prompts, resources or templates: as many as come in time, or none for "as before"."""
    if ("prompts" if kind == "prompts" else "resources") not in connection.greeting.capabilities:
        return []
    pages = _Pages()
    try:
        async with asyncio.timeout(seconds):
            await pages.read(connection, kind)
    except (SourceError, TimeoutError):
        if not pages.entries:
            return None
    key = _KEYS[kind]
    named = [entry for entry in pages.entries if isinstance(as_object(entry).get(key), str)]
    return list({entry[key]: entry for entry in named}.values())


VERSION = 1
STALE_AFTER_SECONDS = 24 * 3600
_KIND = "listing"
_KEEP_SECONDS = 90 * 24 * 3600
_MAX_COPIES = 100
_copies: dict[tuple[object, ...], tuple[Listing, Server]] = {}
_copying = threading.Lock()
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".jar", ".rb", ".php", ".sh", ".dll")

logger = logging.getLogger(__name__)


class ListingCache:
    """Its methods block. A store that fails costs only the cache."""

    def __init__(self, name: str, settings: ServerSettings, store: Store, masker: Masker) -> None:
        self._name = name
        self._settings = settings
        self._store = store
        self._masker = masker
        self._in_window = current_window() is not None
        self._folder = window.cwd if (window := current_window()) else Path()

    def load(self) -> tuple[Listing, Server, bool] | None:
        """The listing, its tools, and whether it is stale."""
        if self._settings.instance is not None:
            return None  # Nothing tells whether its code has changed, and it starts at once.
        try:
            saved = self._store.get(_KIND, self._key())
            if saved is None or saved["version"] != VERSION:
                return None
            listing = Listing(
                Greeting(**saved["greeting"]),
                saved["transport"],
                {kind: list(entries) for kind, entries in saved["entries"].items()},
                tuple(saved["notes"]),
                float(saved["time"]),
            )
            old = time.time() - listing.time > STALE_AFTER_SECONDS
            listing, server = self._one_copy_of(listing)
            return listing, server, old or self._edited_since(listing.time)
        except (
            StoreError,
            KeyError,
            TypeError,
            ValueError,
            AttributeError,
            OverflowError,
        ) as error:
            logger.warning("The cached tools of %s could not be read: %s", self._name, error)
            return None

    def _one_copy_of(self, listing: Listing) -> tuple[Listing, Server]:
        """Windows with the same server hold the same tools, which are then checked only once."""
        s = self._settings
        if not self._in_window:
            return listing, listing.as_server(self._name, s)
        key = self._key(), s.description, s.include_tools, s.exclude_tools
        with _copying:
            known = _copies.pop(key, None)
            if known is None or (known[0].time, known[0]) != (listing.time, listing):
                known = listing, listing.as_server(self._name, s)
            _copies[key] = known
            if len(_copies) > _MAX_COPIES:
                del _copies[next(iter(_copies))]
        return known

    def save(self, listing: Listing) -> None:
        saved: JsonObject = {
            "version": VERSION,
            "time": listing.time,
            "transport": listing.transport,
            "greeting": asdict(listing.greeting),
            "entries": listing.entries,
            "notes": listing.notes,
        }
        if self._masker.known_in(saved) is not saved:
            logger.info("The listing of %s holds a secret, so it is not cached.", self._name)
            return
        try:
            key = self._key()
            version = (self._store.get(_KIND, key) or {}).get("version")
            if not (isinstance(version, int) and version > VERSION):
                self._store.put(_KIND, key, saved, time.time() + _KEEP_SECONDS)
        except StoreError as error:
            logger.warning("The tools of %s could not be cached: %s", self._name, error)

    def _key(self) -> str:
        """Changes with whatever may change the list. Only the digest is stored."""
        s = self._settings
        # `python server.py` is another server in another folder; `npx some-package` is not.
        files = [str(path) for path in self._files()]
        oauth = s.oauth and [s.oauth.client_id, s.oauth.scopes]
        env = {name: value for name, value in s.env.items() if name != "TOOLSIFT_CHAIN"}
        local = [s.command, s.args, env, str(s.cwd), files]
        return f"{self._name}/{digest([local, s.url, s.headers, s.transport, s.protocol, oauth])}"

    def _files(self) -> list[Path]:
        """The programs and scripts that the command line names."""
        s = self._settings
        words = [s.command or "", *(arg for arg in s.args if arg.endswith(_SCRIPTS))]
        paths = [Path(s.cwd or self._folder, word) for word in words]
        return [path.absolute() for path in paths if os.path.isfile(path)]  # noqa: PTH113

    def _edited_since(self, moment: float) -> bool:
        with suppress(OSError):
            return any(moment < path.stat().st_mtime <= time.time() for path in self._files())
        return False
