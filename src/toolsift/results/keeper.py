"""Bounds each result, keeps the large ones, and answers questions about them."""

import asyncio
import logging
import re
import secrets
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from toolsift.base.errors import Failure, InputError, StoreError
from toolsift.base.jsonvalue import JsonObject
from toolsift.catalog import Tool
from toolsift.config.sections.toolbox import ResultSettings, ToolResultSettings
from toolsift.protocol.result import Result
from toolsift.results.blobs import blob_in, parse_link
from toolsift.results.budget import Budget
from toolsift.results.document import Document
from toolsift.results.page import Page
from toolsift.results.paths import child, clip
from toolsift.results.query import Query, parse_query
from toolsift.results.reader import Reader
from toolsift.results.recent import KEEP_SECONDS, Kept, Recent
from toolsift.results.shape import said_once, shape
from toolsift.results.size import MEGABYTE, is_light
from toolsift.results.stored import PastLimit, pack, unpack
from toolsift.store.interface import Store, StoredResult

_log = logging.getLogger(__name__)

_INLINE_CHARACTERS = 20_000
_HANDLE = re.compile(r"r[a-z2-7]{16}")

T = TypeVar("T")


class ResultKeeper:
    def __init__(self, settings: ResultSettings, store: Store) -> None:
        self._settings = settings
        self._store = store
        self._budget = Budget.of(settings)
        self._recent = Recent()
        # Huge results take turns: side by side they would only share the GIL, and add up in memory.
        # They have a thread of their own so that ordinary ones never queue behind them.
        self._huge = ThreadPoolExecutor(1, "toolsift-huge-results")
        self._ordinary = ThreadPoolExecutor(4, "toolsift-results")

    async def bound(self, raw: JsonObject, *, tool: Tool, user: str) -> Result:
        """The result itself if it fits the budget, else what stands in for it."""
        if is_light(raw, _INLINE_CHARACTERS) and self._budget.admits_light(raw):
            return Result(raw)
        passed, huge = await self._run(False, self._try_passing, raw)
        return Result(passed) if passed else await self._run(huge, self._keep, raw, tool, user)

    async def read(self, arguments: JsonObject, *, user: str) -> Result:
        try:
            handle, query = parse_query(arguments)
            kept = await self._open(handle, user)
            reply = await self._run(kept.page.size > MEGABYTE, _answer, kept, query)
        except InputError as error:
            return self._error(str(error), "invalid_arguments")
        except StoreError as error:
            _log.warning("A stored result could not be read: %s", error)
            return self._error("toolsift's store cannot be read now. Try again.", "unavailable")
        return Result(reply, handle)

    async def blob(self, uri: str, *, user: str) -> JsonObject | None:
        """The `resources/read` result for a link that `bound` made. None for any other URI."""
        if (link := parse_link(uri)) is None:
            return None
        try:
            kept = await self._open(link[0], user)
        except InputError:
            return None
        if (blob := blob_in(child(kept.document.blocks, link[1]))) is None:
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
                loop.call_later(KEEP_SECONDS + 1, self._huge.submit, self._recent.sweep)

    def _try_passing(self, raw: JsonObject) -> tuple[JsonObject | None, bool]:
        """What to pass on if nothing need be stored, and whether the result is huge."""
        if self._budget.admits(raw):
            return raw, False
        if not is_light(raw, MEGABYTE // 2):
            return None, True
        return said_once(raw, self._budget), False

    def _keep(self, raw: JsonObject, tool: Tool, user: str) -> Result:
        try:
            body, size = pack(raw, int(self._settings.max_result_mb * MEGABYTE))
        except PastLimit as limit:
            return self._error(
                f"The call to {clip(tool.name, 80)} ran, but toolsift did not keep its result, "
                f"which is {limit}. Ask the tool for less; do not repeat a write.",
                "unavailable",
            )
        settings = self._settings_for(tool)
        about = {
            "source": tool.name if len(tool.name) <= 100 else tool.alias,
            "collected": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            "size": size,
            "view": settings.model_dump(mode="json", exclude_none=True),
        }
        expires = time.time() + self._settings.keep_hours * 3600
        stored = StoredResult(_new_handle(), user, about, body, expires)
        handle = stored.handle if self._put(stored) else None
        kept = Kept(Document(raw, handle), settings, self._page(handle, about), expires)
        page = replace(kept.page, first=True, is_error=raw.get("isError") is True)
        try:
            return Result(shape(kept.document, settings, page), handle)
        except InputError:
            # The budget is too small even for the stamp and one item.
            where = f"Use read_result with result={handle}." if handle else "It is not stored."
            said = Result.of_text(f"The call ran. toolsift left out its result. {where}").raw
            return Result({**said, "isError": page.is_error}, handle)
        finally:
            self._remember(user, kept)

    def _put(self, stored: StoredResult) -> bool:
        cap = int(self._settings.max_stored_mb * MEGABYTE)
        try:
            if len(stored.body or b"") > cap:
                raise StoreError("it alone is larger than results.max_stored_mb")
            self._store.put_result(stored, max_total_bytes=cap)
        except StoreError as error:
            _log.warning("A result of %s could not be stored: %s", stored.about["source"], error)
            return False
        return True

    def _remember(self, user: str, kept: Kept) -> None:
        if kept.page.handle and kept.page.size > MEGABYTE:
            self._recent.put((kept.page.handle, user), kept)

    async def _open(self, handle: str, user: str) -> Kept:
        if kept := self._recent.get((handle, user)):
            return kept
        stored = None
        if _HANDLE.fullmatch(handle):
            stored = await self._run(False, self._store.get_result, handle, user)
        if stored is None:
            raise InputError(
                f"There is no result {clip(handle, 24)}. Copy `result` from the shortened reply. "
                "If that is old, the result has expired: call its tool again."
            )
        return await self._run(stored.about.get("size", 0) > MEGABYTE, self._load, stored)

    def _load(self, stored: StoredResult) -> Kept:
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
        page = self._page(stored.handle, about)
        kept = Kept(Document(raw, stored.handle), settings, page, stored.expires)
        self._remember(stored.user, kept)
        return kept

    def _page(self, handle: str | None, about: JsonObject) -> Page:
        return Page(handle, about["source"], about["collected"], about["size"], self._budget)

    def _settings_for(self, tool: Tool) -> ToolResultSettings:
        tools, names = self._settings.tools, (tool.name, tool.origin, tool.alias)
        exact = (tools[name] for name in names if name in tools)
        like = (one for key, one in tools.items() if any(fnmatchcase(name, key) for name in names))
        return next(exact, None) or next(like, None) or ToolResultSettings.model_construct()

    def _error(self, message: str, failure: Failure) -> Result:
        while not self._budget.holds((error := Result.of_error(message, failure)).raw):
            message = clip(message, len(message) * 3 // 4)
        return error


def _new_handle() -> str:
    """80 random bits: it is all that stands between one local caller and another's result."""
    return "r" + "".join(secrets.choice("abcdefghijklmnopqrstuvwxyz234567") for _ in range(16))


def _answer(kept: Kept, query: Query) -> JsonObject:
    try:
        return Reader(kept.document, kept.settings, replace(kept.page, query=query)).answer()
    except (RecursionError, PastLimit):
        raise InputError("That is nested too deeply to go through. Read it with line=1.") from None
