"""Bounds each result, stores the large ones, and answers queries about them."""

import asyncio
import logging
import re
import secrets
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from toolsift.base.errors import Failure, InputError, StoreError
from toolsift.base.jsonvalue import JsonObject
from toolsift.base.window import current_window
from toolsift.catalog import Tool
from toolsift.catalog.patterns import best_match
from toolsift.config.sections.toolbox import ResultSettings, ToolResultSettings
from toolsift.protocol.result import Result
from toolsift.results.backlog import Backlog
from toolsift.results.blobs import blob_in, parse_link
from toolsift.results.budget import Budget
from toolsift.results.codec import PastLimit, pack, unpack
from toolsift.results.paths import child
from toolsift.results.query import Query, parse_query
from toolsift.results.values import BATCH_CHARACTERS, MEGABYTE, estimate_size, is_small, plain
from toolsift.store.interface import Store, StoredResult
from toolsift.text.clip import truncate

# What parses and pages is imported in the threads that do it, as no start needs it.
if TYPE_CHECKING:
    from toolsift.results.document import Document
    from toolsift.results.page import Page

_CACHE_SECONDS = 120
_CACHE_BYTES = 150_000_000

_Key = tuple[str, str]
"""A handle and its user."""


@dataclass(frozen=True, slots=True)
class _Parsed:
    document: "Document"
    settings: ToolResultSettings
    page: "Page"
    expires: float


class _ParsedCache:
    """The large results last read, since more reads usually follow and parsing is most of each.

    Entries are held oldest first, each with the time at which it goes. Worker threads share them.
    """

    def __init__(self) -> None:
        self._entries: OrderedDict[_Key, tuple[float, _Parsed]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: _Key) -> _Parsed | None:
        until, parsed = self._entries.get(key, (0, None))
        return parsed if until > time.time() else None

    def put(self, key: _Key, parsed: _Parsed) -> None:
        with self._lock:
            self._entries.pop(key, None)
            self._entries[key] = (min(parsed.expires, time.time() + _CACHE_SECONDS), parsed)
        self.sweep()

    def sweep(self) -> None:
        with self._lock:
            size = 0
            for key, (until, parsed) in reversed(list(self._entries.items())):
                if until <= time.time() or (size and size + parsed.page.size > _CACHE_BYTES):
                    del self._entries[key]
                else:
                    size += parsed.page.size


_log = logging.getLogger(__name__)

_INLINE_CHARACTERS = 20_000
_HANDLE = re.compile(r"r[a-z2-7]{16}")

T = TypeVar("T")


class ResultService:
    """The one way into this package for the toolbox.

    Results live in the store, so that any replica can answer for them. This holds only a cache of
    the large ones, and the threads that keep parsing and paging off the event loop.
    """

    def __init__(self, settings: ResultSettings, store: Store) -> None:
        self._settings = settings
        self._backlog = Backlog(store, int(settings.max_stored_mb * MEGABYTE))
        self._budget = Budget.of(settings)
        self._has_budgets = any(one.max_tokens for one in settings.tools.values())
        self._cache = _ParsedCache()
        self._window = current_window()
        # Huge results take turns: side by side they would only share the GIL, and add up in memory.
        # They have a thread of their own so that ordinary ones never queue behind them.
        self._huge = ThreadPoolExecutor(1, "toolsift-huge-results")
        self._ordinary = ThreadPoolExecutor(4, "toolsift-results")

    async def bound(
        self,
        raw: JsonObject,
        *,
        tool: Tool,
        user: str,
        scripts: bool = False,
        room: int | None = None,
    ) -> Result:
        """The result itself if it fits the budget, else what stands in for it.

        `scripts` says that its reader can send one, and `room` how many tokens it takes at most.
        """
        budget = self._budget_for(self._settings_for(tool) if self._has_budgets else None)
        if is_small(raw, _INLINE_CHARACTERS) and budget.admits_small(raw):
            return Result(raw)
        passed, huge = await self._run(False, _try_passing, raw, budget.within(room))
        return (
            Result(passed)
            if passed
            else await self._run(huge, self._store_and_shape, raw, tool, user, scripts)
        )

    async def read(self, arguments: JsonObject, *, user: str, room: int | None = None) -> Result:
        try:
            handle, query = parse_query(arguments)
            parsed = await self._open(handle, user)
            reply = await self._run(parsed.page.size > MEGABYTE, _answer, parsed, query, room)
        except InputError as error:
            return self._error(str(error), "invalid_arguments")
        except StoreError as error:
            _log.warning("A stored result could not be read: %s", error)
            return self._error("toolsift's store cannot be read now. Try again.", "unavailable")
        return Result(reply, handle)

    async def whole(self, handle: str, *, user: str) -> Result:
        """A stored result as it came. One that was an error is given as its text."""
        try:
            parsed = await self._open(handle, user)
        except (InputError, StoreError) as error:
            return self._error(str(error), "invalid_arguments")
        raw = await self._run(parsed.page.size > MEGABYTE, plain, parsed.document.original)
        return Result({**raw, "isError": False})

    async def blob(self, uri: str, *, user: str) -> JsonObject | None:
        """The `resources/read` result for a link that `bound` made. None for any other URI."""
        if (link := parse_link(uri)) is None:
            return None
        try:
            parsed = await self._open(link[0], user)
        except InputError:
            return None
        if (blob := blob_in(child(parsed.document.blocks, link[1]))) is None:
            return None
        return {"contents": [{"uri": uri, "mimeType": blob.mime_type, "blob": blob.data}]}

    async def _run(self, huge: bool, work: Callable[..., T], *arguments: Any) -> T:
        loop = asyncio.get_running_loop()
        try:
            return await loop.run_in_executor(
                self._huge if huge else self._ordinary, work, *arguments
            )
        finally:
            if huge:
                loop.call_later(_CACHE_SECONDS + 1, self._huge.submit, self._cache.sweep)

    def _store_and_shape(self, raw: JsonObject, tool: Tool, user: str, scripts: bool) -> Result:
        from toolsift.results.document import Document
        from toolsift.results.reader import shape

        try:
            body, size = pack(raw, int(self._settings.max_result_mb * MEGABYTE))
        except PastLimit as limit:
            return self._error(
                f"The call to {truncate(tool.name, 80)} ran, but toolsift did not keep its result, "
                f"which is {limit}. Ask the tool for less; do not repeat a write.",
                "unavailable",
            )
        settings = self._settings_for(tool)
        about = {
            "source": tool.name if len(tool.name) <= 100 else tool.alias,
            "collected": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            "size": size,
            "tables": True,
            "view": settings.model_dump(mode="json", exclude_none=True),
        }
        if self._window:
            about["window"] = self._window.owner
        expires = time.time() + self._settings.keep_hours * 3600
        name = _new_handle()
        document = Document(raw, name, media=True)
        about["media"] = document.has_media
        handle = name if self._put(StoredResult(name, user, about, body, expires)) else None
        document = document if handle else Document(raw, None, media=True)
        parsed = _Parsed(document, settings, self._page(handle, about, settings), expires)
        page = replace(
            parsed.page, first=True, is_error=raw.get("isError") is True, scripts=scripts
        )
        if parsed.document.repeats_itself:
            page = replace(page, size=size // 2)
        try:
            return Result(shape(parsed.document, settings, page), handle)
        except InputError:
            # The budget is too small even for the stamp and one item.
            where = f"Use read_result with result={handle}." if handle else "It is not stored."
            said = Result.of_text(f"The call ran. toolsift left out its result. {where}").raw
            return Result({**said, "isError": page.is_error}, handle)
        finally:
            self._remember(user, parsed)

    def _put(self, stored: StoredResult) -> bool:
        cap = int(self._settings.max_stored_mb * MEGABYTE)
        try:
            if len(stored.body or b"") > cap:
                raise StoreError("it alone is larger than results.max_stored_mb")
            self._backlog.put(stored)
        except StoreError as error:
            _log.warning("A result of %s could not be stored: %s", stored.about["source"], error)
            return False
        return True

    def _remember(self, user: str, parsed: _Parsed) -> None:
        if parsed.page.handle and parsed.page.size > MEGABYTE:
            self._cache.put((parsed.page.handle, user), parsed)

    async def _open(self, handle: str, user: str) -> _Parsed:
        if parsed := self._cache.get((handle, user)):
            return parsed
        stored = None
        if _HANDLE.fullmatch(handle):
            stored = await self._run(False, self._backlog.get, handle, user)
        window = self._window
        if stored is None or (window and not window.may_read(stored.about.get("window"))):
            raise InputError(
                f"There is no result {truncate(handle, 24)}. Copy `result` from the shortened "
                "reply. If that is old, the result has expired: call its tool again."
            )
        return await self._run(stored.about.get("size", 0) > MEGABYTE, self._load, stored)

    def _load(self, stored: StoredResult) -> _Parsed:
        from toolsift.results.document import Document

        about = stored.about
        try:
            if stored.body is None or stored.expires <= time.time():
                raise ValueError("expired, or gave way to newer results")
            raw = unpack(stored.body)
        except ValueError as state:
            raise InputError(
                f"Result {stored.handle} of {about.get('collected')} is {state}. To get it again, "
                f"call {about.get('source')} again, unless that would repeat a write."
            ) from None
        settings = ToolResultSettings.model_construct(**about["view"])
        page = self._page(stored.handle, about, settings)
        tables, media = about.get("tables", False), about.get("media", False)
        document = Document(raw, stored.handle, tables=tables, media=media)
        parsed = _Parsed(document, settings, page, stored.expires)
        self._remember(stored.user, parsed)
        return parsed

    def _page(self, handle: str | None, about: JsonObject, settings: ToolResultSettings) -> "Page":
        from toolsift.results.page import Page

        budget = self._budget_for(settings)
        return Page(handle, about["source"], about["collected"], about["size"], budget)

    def _budget_for(self, settings: ToolResultSettings | None) -> Budget:
        own = settings.max_tokens if settings else None
        return Budget.of(self._settings, own) if own else self._budget

    def _settings_for(self, tool: Tool) -> ToolResultSettings:
        tools = self._settings.tools
        key = best_match(tool, tools)
        return ToolResultSettings.model_construct() if key is None else tools[key]

    def _error(self, message: str, failure: Failure) -> Result:
        while not self._budget.holds((error := Result.of_error(message, failure)).raw):
            message = truncate(message, len(message) * 3 // 4)
        return error


def _new_handle() -> str:
    """80 random bits: it is all that stands between one local caller and another's result."""
    return "r" + "".join(secrets.choice("abcdefghijklmnopqrstuvwxyz234567") for _ in range(16))


def _try_passing(raw: JsonObject, budget: Budget) -> tuple[JsonObject | None, bool]:
    """What to pass on if nothing need be stored, and whether the result is huge."""
    from toolsift.results.reader import nearly_fitting

    if budget.characters > BATCH_CHARACTERS and estimate_size(raw) < 2 * budget.characters:
        raw = plain(raw)
    if budget.admits(raw):
        return raw, False
    if not is_small(raw, MEGABYTE // 2):
        return None, True
    return nearly_fitting(raw, budget), False


def _answer(parsed: _Parsed, query: Query, room: int | None) -> JsonObject:
    from toolsift.results.reader import Reader

    page = replace(parsed.page, query=query, budget=parsed.page.budget.within(room))
    try:
        return Reader(parsed.document, parsed.settings, page).answer()
    except (RecursionError, PastLimit):
        raise InputError("That is nested too deeply to go through. Read it with line=1.") from None
