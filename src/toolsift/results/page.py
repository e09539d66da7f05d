"""Fitting a reply to the budget: the stamp, as much of the body as fits, and the asides."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, TypeAlias

from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.results.budget import Budget
from toolsift.results.document import Beside
from toolsift.results.paths import Steps, brief, path_text
from toolsift.results.query import Query, make_cursor
from toolsift.results.values import is_small, size_text
from toolsift.text.clip import truncate

Body: TypeAlias = Callable[[int], JsonObject]
"""The body of a reply that shows so many items, matches or characters."""

_MAX_UPSTREAM = 24
_PAGING = re.compile(
    r"cursor|next|page|token|more|total|offset|truncated|incomplete|continuation|marker", re.I
)
_GOES_ON = re.compile(r"next|has_?more|continuation|truncated|incomplete|cursor", re.I)


@dataclass(frozen=True, slots=True)
class Aside:
    """Something said beside the body if there is room. An essential one comes before the body."""

    key: str
    value: Any
    under: str | None = None
    essential: bool = False


@dataclass(frozen=True, slots=True)
class Page:
    handle: str | None
    """None if the result could not be stored."""
    source: str
    collected: str
    size: int
    budget: Budget
    query: Query = field(default_factory=Query)
    first: bool = False
    """It stands in for the tool's own reply."""
    is_error: bool = False
    scripts: bool = False
    """Its reader can send a script."""

    def cursor(self, offset: int, end: int, query: Query | None = None) -> str | None:
        if self.handle is None or offset >= end:
            return None
        return make_cursor(self.handle, query or self.query, offset)

    def notice(self, means: str, whole: str = "{}") -> list[Aside]:
        """Who cut the result, how large it is, and how to get the rest.

        `whole` is what a script makes of the result to get what this page shows.
        """
        size = size_text(self.size)
        if not self.first:
            return []
        if self.handle:
            wordings = [
                f"toolsift cut this {size} result. read_result has the rest: {means}.",
                f"toolsift cut {size}; use read_result.",
            ]
            if self.scripts:
                value = whole.format(f"await result('{self.handle}')")
                wordings.insert(
                    0,
                    f"{wordings[0]} To compute on it or pass it to a tool, send a script: {value}",
                )
        else:
            wordings = [
                f"The call ran. toolsift cut its {size} result and could not store the rest, so "
                "there is no more to read. Ask the tool for less; do not repeat a write.",
                f"The call ran. toolsift cut {size} and could not store it.",
            ]
        return [Aside("note", wording, essential=True) for wording in wordings]

    def reply(self, body: JsonObject) -> JsonObject:
        named = {"result": self.handle} if self.handle else {}
        envelope = {**named, **body, "source": self.source, "collected": self.collected}
        apart = [envelope.pop("text")] if self.query.plain and envelope.get("text") else []
        texts = (compact(envelope), *apart)
        reply: JsonObject = {"content": [{"type": "text", "text": text} for text in texts]}
        return {**reply, "isError": True} if self.is_error else reply

    def fits(self, body: JsonObject) -> bool:
        return is_small(body, self.budget.characters) and self.budget.holds(self.reply(body))

    def fill(
        self, bodies: Sequence[Body], *, enough: int, most: int, asides: Sequence[Aside] = ()
    ) -> JsonObject:
        """The fullest reply that fits. Each of `bodies` is terser than the one before.

        Asides that are not essential are left out sooner than show fewer than `enough`.
        """
        least, enough = min(1, most), min(enough, most)
        if not self.fits(bodies[-1](least)):
            if self.query.offset is not None and self.budget.margin > 1:
                # A cursor that was offered must work, though its page names larger numbers.
                brimful = replace(self, budget=replace(self.budget, margin=1))
                return brimful.fill(bodies, enough=least, most=least)
            raise InputError("No answer to that fits the budget. Ask with shorter arguments.")
        said: JsonObject = {}
        for aside in (aside for aside in asides if aside.essential):
            said = self._with(said, aside, bodies[-1](least))
        choices = [(body, enough) for body in bodies[:2]] + [(body, least) for body in bodies]
        body, count = next(one for one in choices if self.fits({**one[0](one[1]), **said}))
        floor = body(count)
        for aside in (aside for aside in asides if not aside.essential):
            said = self._with(said, aside, floor)
        # The last page needs no cursor, so it may fit where a shorter one does not.
        if self.fits({**body(most), **said}):
            count = most
        while count < most:
            middle = (count + most + 1) // 2
            if self.fits({**body(middle), **said}):
                count = middle
            else:
                most = middle - 1
        return self.reply({**body(count), **said})

    def _with(self, said: JsonObject, aside: Aside, body: JsonObject) -> JsonObject:
        """Of several asides with one key, the first that fits is kept."""
        group = said.get(aside.under, {}) if aside.under else said
        if aside.key in group:
            return said
        group = {**group, aside.key: aside.value}
        trial = {**said, aside.under: group} if aside.under else group
        return trial if self.fits({**body, **trial}) else said


def upstream_asides(beside: Beside, held: int | None, *, paging_only: bool) -> list[Aside]:
    """What the server sent around the data, each under its path. Its own paging comes first."""
    entries = [entry for steps, value in beside for entry in _spread(steps, value)]
    paging = [entry for entry in entries if _is_paging(*entry)][:_MAX_UPSTREAM]
    asides = [Aside(path_text(steps), value, "upstream", True) for steps, value in paging]
    if held is not None and any(_says_more(*entry, held) for entry in paging):
        warning = "total counts what the tool returned. It may have more: see upstream."
        asides.append(Aside("partial", warning, essential=True))
    if paging_only:
        return asides
    others = [entry for entry in entries if not _is_paging(*entry)]
    for steps, value in others[:_MAX_UPSTREAM]:
        key = truncate(path_text(steps), 120)
        asides += [Aside(key, brief(value, limit), "upstream") for limit in (300, 40)]
    if len(others) > _MAX_UPSTREAM:
        asides.append(Aside("…", f"{len(others) - _MAX_UPSTREAM} more; use find", "upstream"))
    return asides


def _spread(steps: Steps, value: Any, depth: int = 2) -> Iterator[tuple[Steps, Any]]:
    if isinstance(value, dict) and depth and len(value) <= 12 and not is_small(value, 300, 8):
        for key, inner in value.items():
            yield from _spread((*steps, key), inner, depth - 1)
    else:
        yield steps, value


def _leaves(steps: Steps, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, inner in islice(value.items(), 20):
            yield from _leaves((key,), inner)
    else:
        yield str(steps[-1]), value


def _is_paging(steps: Steps, value: Any) -> bool:
    if not is_small(value, 2000, 3) or isinstance(value, list):
        return False
    return any(_PAGING.search(name) for name, _ in _leaves(steps, value)) or (
        isinstance(value, str) and len(value) < 300 and bool(_GOES_ON.search(value))
    )


def _says_more(steps: Steps, value: Any, held: int) -> bool:
    leaves = list(_leaves(steps, value))
    if any(inner is False and re.search("has_?(next|more)", name, re.I) for name, inner in leaves):
        return False
    return any(
        (inner and _GOES_ON.search(name) and "prev" not in name.lower())
        or (type(inner) is int and inner > held and re.fullmatch("total(_?count)?", name, re.I))
        for name, inner in leaves
    )
