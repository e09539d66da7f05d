"""Lets a toolbox and the one that replaces it share each server whose entry has not changed."""

from collections.abc import Callable
from functools import partial
from weakref import WeakKeyDictionary

from toolsift.base.masking import Masker
from toolsift.config.chain import CHAIN
from toolsift.config.sections.server import ServerSettings
from toolsift.sources.source import Source


class SourcePool:
    """A source runs from when its first roster joins it until its last one leaves."""

    def __init__(self) -> None:
        self.masker = Masker()
        """One for all, as a source adds its tokens to the masker that it was made with."""
        self._users: dict[int, list[Callable[[], None]]] = {}
        """By the `id` of their source, which need not be hashable."""
        self._entries: WeakKeyDictionary[Source, tuple[str, ServerSettings]] = WeakKeyDictionary()

    def server(self, name: str, entry: ServerSettings, make: Callable[[], Source]) -> Source:
        """The running source for this entry, or else a new one."""
        # A child is told the config's real path, which changes when a link to it is swapped.
        entry = entry.model_copy(update={"env": {**entry.env, CHAIN: ""}})
        for source, known in self._entries.items():
            if known == (name, entry) and id(source) in self._users:
                return source
        made = make()
        self._entries[made] = name, entry
        return made

    async def join(self, source: Source, on_change: Callable[[], None]) -> None:
        users = self._users.setdefault(id(source), [])
        users.append(on_change)
        if len(users) == 1:
            await source.start(partial(_tell, users))

    async def leave(self, source: Source, on_change: Callable[[], None]) -> None:
        users = self._users.get(id(source), [])
        if on_change in users:
            users.remove(on_change)
        if not users:
            self._users.pop(id(source), None)
            await source.aclose()


def _tell(users: list[Callable[[], None]]) -> None:
    for on_change in users:
        on_change()
