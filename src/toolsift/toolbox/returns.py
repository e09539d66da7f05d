"""What each tool returns, for a model that writes a script before it has seen a result.

It comes from the tool's output schema, or else from what the tool has returned to this user. A
stored shape holds field names and types, never values.
"""

import asyncio
import logging
import time
from collections import Counter, OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field

from toolsift.base.errors import StoreError
from toolsift.base.jsonvalue import JsonObject, as_object, digest
from toolsift.base.tasks import BackgroundTasks
from toolsift.catalog import Tool
from toolsift.protocol.result import Result
from toolsift.results.values import MEGABYTE, is_small
from toolsift.search.signature import returns_outline
from toolsift.store.interface import Store

logger = logging.getLogger(__name__)

KIND = "shape"
FORMAT_VERSION = 1
_LOOKS = 3
"""Results of each tool that one process looks at, for each user."""
_KEEP_SECONDS = 90 * 86_400
_MAX_USERS = 256


@dataclass
class _Known:
    shapes: dict[str, JsonObject] | None = None
    """The stored documents, by key. None until they have been read."""
    looks: Counter[str] = field(default_factory=Counter)


class Returns:
    """Holds the shapes of the latest users, and learns more of them in the background."""

    def __init__(self, store: Store, *, learn: bool) -> None:
        self._store = store
        self._learn = learn
        self._users: OrderedDict[str, _Known] = OrderedDict()
        self._tasks = BackgroundTasks()
        self._learning = asyncio.Lock()

    async def load(self, user: str) -> None:
        known = self._known(user)
        if known.shapes is None and self._learn:
            try:
                known.shapes = await asyncio.to_thread(self._store.get_all, KIND, _prefix(user))
            except StoreError:
                known.shapes = {}

    def shown_to(self, user: str) -> Callable[[Tool], str]:
        """Gives each tool's outline, or nothing. It knows what `load` has read."""
        shapes = (known.shapes if (known := self._users.get(user)) else None) or {}
        return lambda tool: returns_outline(tool, _shape(shapes.get(_key(user, tool)), tool))

    def observe(self, user: str, tool: Tool, arguments: JsonObject, result: Result) -> None:
        looks = self._known(user).looks
        if self._learn and looks[tool.name] < _LOOKS:
            looks[tool.name] += 1
            self._tasks.start(self._take_in(user, tool, arguments, result))

    async def aclose(self) -> None:
        await self._tasks.wait()

    async def _take_in(self, user: str, tool: Tool, arguments: JsonObject, result: Result) -> None:
        key = _key(user, tool)
        async with self._learning:
            try:
                learned = await asyncio.to_thread(self._merge, key, tool, arguments, result)
            except StoreError as error:
                logger.debug("The shape of a result was not stored: %s", error)
                return
        if learned and (shapes := self._known(user).shapes) is not None:
            shapes[key] = learned

    def _merge(self, key: str, tool: Tool, given: JsonObject, result: Result) -> JsonObject | None:
        from toolsift.results.shapes import common_shape, shape_of
        from toolsift.results.whole import value_of

        if not is_small(result.raw, 4 * MEGABYTE):
            return None
        lists = (one if isinstance(one, list) else [one] for one in given.values())
        words = {word for one in lists for word in one[:1000] if isinstance(word, str)}
        shape = shape_of(value_of(result), words)
        if (earlier := _shape(self._store.get(KIND, key), tool)) is not None:
            shape = common_shape(earlier, shape)
        learned = {"version": FORMAT_VERSION, "definition": tool.fingerprint, "shape": shape}
        self._store.put(KIND, key, learned, time.time() + _KEEP_SECONDS)
        return learned

    def _known(self, user: str) -> _Known:
        known = self._users[user] = self._users.pop(user) if user in self._users else _Known()
        if len(self._users) > _MAX_USERS:
            self._users.popitem(last=False)
        return known


def forget_shapes(store: Store, user: str | None) -> None:
    for key in store.get_all(KIND, "" if user is None else _prefix(user)):
        store.delete(KIND, key)


def _prefix(user: str) -> str:
    return f"{digest(user)[:32]}:"


def _key(user: str, tool: Tool) -> str:
    return _prefix(user) + digest(tool.origin)[:32]


def _shape(stored: JsonObject | None, tool: Tool) -> JsonObject | None:
    """None for one of another version, or of a tool that has changed since."""
    about = as_object(stored)
    current = (about.get("version"), about.get("definition")) == (FORMAT_VERSION, tool.fingerprint)
    return as_object(about.get("shape")) if current else None
