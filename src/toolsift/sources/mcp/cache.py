"""A server's last listing in the store, so that a later start need not run the server."""

import logging
import os
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from toolsift.base.errors import StoreError
from toolsift.base.jsonvalue import JsonObject, digest
from toolsift.base.masking import Masker
from toolsift.catalog import Server
from toolsift.config.sections.server import ServerSettings
from toolsift.sources.mcp.handshake import Greeting
from toolsift.sources.mcp.listing import Listing
from toolsift.store.interface import Store

VERSION = 1
STALE_AFTER_SECONDS = 24 * 3600
_KIND = "listing"
_KEEP_SECONDS = 90 * 24 * 3600
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".jar", ".rb", ".php", ".sh", ".dll")

logger = logging.getLogger(__name__)


class ListingCache:
    """Its methods block. A store that fails costs only the cache."""

    def __init__(self, name: str, settings: ServerSettings, store: Store, masker: Masker) -> None:
        self._name = name
        self._settings = settings
        self._store = store
        self._masker = masker

    def load(self) -> tuple[Listing, Server, bool] | None:
        """The listing, its tools, and whether it is stale."""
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
            server = listing.as_server(self._name, self._settings)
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
        paths = [Path(s.cwd or "", word) for word in words]
        return [path.absolute() for path in paths if os.path.isfile(path)]  # noqa: PTH113

    def _edited_since(self, moment: float) -> bool:
        with suppress(OSError):
            return any(moment < path.stat().st_mtime <= time.time() for path in self._files())
        return False
