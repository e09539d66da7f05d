"""A list of records: which field names one, which say the most, and selecting some."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice, product
from math import prod
from typing import Any, TypeAlias

from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject
from toolsift.config.sections.toolbox import ToolResultSettings
from toolsift.results.filters import Finder, as_number, parse_filter, scalar_text
from toolsift.results.paths import MISSING, brief, child, field_value, members_of, some_names
from toolsift.results.values import LISTS, estimate_size, yielding_gil
from toolsift.text.clip import truncate
from toolsift.text.words import lowered, words

_SAMPLE_START, _SAMPLE_SPREAD = 30, 10
_MAX_FIELDS = 30
_FIELD = re.compile(r"(?:\([^()]*\)|[^,])+")
_MAX_GROUPS_AN_ITEM = 1000


class Records:
    """The items of a list or map. Their id and fields are chosen once, from a sample."""

    def __init__(self, value: Any, settings: ToolResultSettings) -> None:
        """A map is listed as records that hold their key."""
        self.is_map = isinstance(value, dict)
        self.items: Sequence[Any] = (
            [_keyed(*pair) for pair in yielding_gil(value.items())] if self.is_map else value
        )
        self.settings = settings
        self.by_position = False
        """Set for a list inside an item, where `id` is taken by the item."""

    @cached_property
    def sample(self) -> list[Any]:
        size = len(self.items)
        spread = range(_SAMPLE_START, size, size // _SAMPLE_SPREAD + 1)
        return [self.items[n] for n in yielding_gil([*range(min(size, _SAMPLE_START)), *spread])]

    @cached_property
    def _columns(self) -> dict[str, list[Any]]:
        return columns_of(self.sample)

    @cached_property
    def id_field(self) -> str | None:
        if self.by_position:
            return None
        if self.settings.id and self._is_sampled(self.settings.id):
            return self.settings.id
        return "key" if self.is_map else choose_id(self._columns, len(self.sample))

    @cached_property
    def fields(self) -> Sequence[str]:
        if self.settings.fields and any(map(self._is_sampled, self.settings.fields)):
            return self.settings.fields
        return choose_fields(self._columns, len(self.sample), self.id_field)

    def _is_sampled(self, name: str) -> bool:
        return any(field_value(item, name) is not MISSING for item in self.sample)

    def fields_left_out(self, shown: Sequence[str], page: list[Any]) -> list[str]:
        records = (item for item in [*page, *self.sample] if isinstance(item, dict))
        names = dict.fromkeys(name for record in records for name in yielding_gil(record))
        return [name for name in names if name not in shown and name != self.id_field]

    def require(self, name: str) -> None:
        if self.items and all(
            field_value(item, name) is MISSING for item in yielding_gil(self.items)
        ):
            known = some_names(self._columns) or "value"
            raise InputError(f"No item has a field `{truncate(name, 60)}`. They have: {known}.")

    def named(self, text: str) -> list[str]:
        """The fields in a list with commas. Raises `InputError` for one that no item has."""
        whole = text.strip()
        names = [whole] if self._is_sampled(whole) and whole else _FIELD.findall(text)
        names = [name.strip() for name in names if name.strip()][:_MAX_FIELDS]
        for name in names:
            self.require(name)
        return names

    def label(self, position: int, item: Any, *, by_position: bool = False) -> JsonObject:
        """What to pass as `id` to get this item."""
        if self.id_field and not by_position and is_id(value := field_value(item, self.id_field)):
            return {self.id_field: value}
        return {"#" if isinstance(item, dict) and "id" in item else "id": f"#{position}"}

    def row(self, position: int, item: Any, fields: Sequence[str], limit: int) -> Any:
        if not isinstance(item, dict):
            short = brief(item, max(limit, 20))
            return item if short is item else {**self.label(position, item), "value": short}
        values = ((name, field_value(item, name)) for name in fields)
        shown = {name: brief(value, limit) for name, value in values if value is not MISSING}
        label = self.label(position, item)
        return {**label, **shown, **label}

    def positions_of(self, wanted: str) -> list[int]:
        """`#3` is always a position. A bare number is one only where the items have no ids."""
        names = [name for name in dict.fromkeys((self.id_field, "id")) if name]
        names = [name for name in names if self._is_sampled(name)]
        if (wanted.startswith("#") or not names) and child(self.items, wanted) is not MISSING:
            return [int(wanted.removeprefix("#")) % len(self.items)]
        for name in names:
            candidates = Finder(wanted).candidates(self.items)
            values = ((position, field_value(item, name)) for position, item in candidates)
            if found := [n for n, value in values if is_id(value) and str(value) == wanted]:
                return found
        return []

    def select(self, filter_text: str | None, finder: Finder | None) -> Iterator[tuple[int, Any]]:
        alternatives = parse_filter(filter_text) if filter_text else [[]]
        for name in dict.fromkeys(one.field for group in alternatives for one in group):
            self.require(name)
        small = estimate_size(self.items) < 20_000 * len(self.items)
        numbered = finder.candidates(self.items) if finder else enumerate(yielding_gil(self.items))
        for position, item in numbered:
            if filter_text and not any(all(c.holds(item) for c in one) for one in alternatives):
                continue
            if finder is None or finder.is_in(item, small=small):
                yield position, item


def _keyed(key: str, value: Any) -> JsonObject:
    if isinstance(value, dict) and "key" not in value and len(value) <= 1000:
        return {"key": key, **value}
    return {"key": key, "value": value}


def parse_sort(text: str) -> tuple[str, bool]:
    """The field, and whether it descends."""
    name = text.strip()
    for suffix in (" desc", ":desc", " asc", ":asc"):
        if name.lower().endswith(suffix):
            return name[: -len(suffix)].strip(), suffix.endswith("desc")
    return name.removeprefix("-").removeprefix("+"), name.startswith("-")


def first_sorted(selected: Iterator[tuple[int, Any]], sort: str, count: int) -> list[int]:
    """The first positions in that order. Items without the field come last either way."""
    name, descending = parse_sort(sort)

    def key(position: int, item: Any) -> tuple[Any, ...]:
        value = field_value(item, name)
        number = len(value) if isinstance(value, LISTS) else as_number(value)
        absent = value is MISSING or value is None or value == ""
        order = (1, lowered(scalar_text(value)[:200])) if number is None else (0, number)
        return (absent != descending, order, -position if descending else position)

    # A heap, because sorting a million keys would be one long call under the GIL.
    pick = heapq.nlargest if descending else heapq.nsmallest
    return [abs(found[2]) for found in pick(count, (key(*pair) for pair in selected))]


Group: TypeAlias = tuple[tuple[bool, Any], ...]
"""A value for each field that is counted by. The flag keeps true apart from 1."""


def tally(
    selected: Iterator[tuple[int, Any]], names: list[str], summed: list[str]
) -> tuple[Counter[Group], dict[Group, dict[str, float]]]:
    """How many items are in each group, and the sums of their numbers."""
    counts: Counter[Group] = Counter()
    sums: dict[Group, dict[str, float]] = defaultdict(lambda: defaultdict(int))
    for _, item in selected:
        values = (members_of(field_value(item, name)) or (None,) for name in names)
        choices = [dict.fromkeys((type(v) is bool, _countable(v)) for v in one) for one in values]
        if prod(map(len, choices)) > max(_MAX_GROUPS_AN_ITEM, *map(len, choices)):
            raise InputError("Those fields hold lists with too many pairings. Count by one.")
        for group in product(*choices):
            counts[group] += 1
            for name in summed:
                for number in map(as_number, members_of(field_value(item, name))):
                    if number is not None:
                        sums[group][name] += number
    return counts, sums


def _countable(value: Any) -> Any:
    if isinstance(value, (dict, *LISTS)):
        return "<object; count by one of its fields>" if isinstance(value, dict) else "<list>"
    return value


_SHOWN_FIELDS = 4
_MAX_KEYS = 300
_ID_NAMES = ("id", "key", "number", "sha", "uuid", "guid", "uid", "hash", "sku", "slug", "ts")
_LAST_ID_NAMES = ("path", "name", "uri", "url", "email", "code")
_WORTH = {
    **dict.fromkeys(("title", "name", "subject", "summary", "headline", "filename"), 4.0),
    **dict.fromkeys(("status", "state", "level", "severity", "message", "msg"), 3.5),
    **dict.fromkeys(("amount", "total", "price", "type", "kind", "priority", "value"), 2.5),
    **dict.fromkeys(("label", "login", "username", "email", "path", "text", "score"), 2.0),
    **dict.fromkeys(("created", "date", "time", "timestamp", "author", "size", "category"), 1.5),
    **dict.fromkeys(("description", "updated", "count", "owner", "customer", "user"), 1.0),
    **dict.fromkeys(("id", "url", "href", "link", "hash", "uuid", "version", "cursor"), -1.0),
    **dict.fromkeys(
        ("etag", "avatar", "checksum", "token", "secret", "password", "typename"), -4.0
    ),
}


def columns_of(sample: list[Any]) -> dict[str, list[Any]]:
    """The values seen under each dotted name."""
    columns = defaultdict(list)
    for record in sample:
        if isinstance(record, dict):
            for name, value in islice(_flat(record, "", 2), _MAX_KEYS):
                columns[name].append(value)
    return columns


def _flat(record: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and depth and 0 < len(value) <= 100 and "." not in key:
            yield from _flat(value, f"{prefix}{key}.", depth - 1)
        elif len(key) <= 80 and not (prefix and re.search(r"[.\[\]]", key)):
            yield prefix + key, value


def is_id(value: Any) -> bool:
    return type(value) is int or (isinstance(value, str) and 0 < len(value) <= 200)


def choose_id(columns: dict[str, list[Any]], records: int) -> str | None:
    ranked = sorted((rank, name) for name in columns if (rank := _id_rank(name, columns)))
    for _, name in ranked:
        values = [value for value in columns[name] if is_id(value)]
        if len(values) >= 0.9 * records and len({*map(str, values)}) == len(values):
            return name
    return None


def _id_rank(name: str, columns: dict[str, list[Any]]) -> tuple[int, int] | None:
    parts = words(name.rpartition(".")[2])
    if not parts or (name.count(".") and not name.startswith(("node.", "metadata."))):
        return None
    if len(parts) == 1 and parts[0] in _ID_NAMES:
        return (0 if parts[0] == "id" else 1, _ID_NAMES.index(parts[0]))
    if parts[-1] in _ID_NAMES[:7]:
        return (2, list(columns).index(name))
    if len(parts) == 1 and parts[0] in _LAST_ID_NAMES:
        return (3, _LAST_ID_NAMES.index(parts[0]))
    return None


def choose_fields(columns: dict[str, list[Any]], records: int, id_field: str | None) -> list[str]:
    scores = {
        name: _score(name, values, records) - min(1, position / 30)
        for position, (name, values) in enumerate(columns.items())
        if name != id_field
    }
    chosen: set[str] = set()
    while scores and len(chosen) < _SHOWN_FIELDS:
        best = max(scores, key=scores.__getitem__)
        if scores.pop(best) < -1.5 and len(chosen) >= 3:
            break
        chosen.add(best)
        # A second date, or a second field of one nested object, adds little.
        for name in scores:
            siblings = "." in best and name.rpartition(".")[0] == best.rpartition(".")[0]
            scores[name] -= siblings + 2 * (words(name)[-1:] == words(best)[-1:])
    return [name for name in columns if name in chosen]


def _score(name: str, values: list[Any], records: int) -> float:
    filled = [value for value in values if value is not None and value not in ("", [], {})]
    if not filled:
        return -9
    worths = [_WORTH[word] for word in words(name.rpartition(".")[2]) if word in _WORTH]
    score = min(worths, default=0) if min(worths, default=0) < 0 else max(worths, default=0)
    score += 3 * (len(filled) / records - 1) - 1.5 * name.count(".")
    if isinstance(filled[0], (dict, *LISTS)):
        return score - 2.5
    texts = [truncate(str(value), 300) for value in filled if not isinstance(value, (dict, *LISTS))]
    length = sum(map(len, texts)) / len(texts)
    constant = len(texts) > 3 and len({*texts}) == 1
    return score - 2 * constant - (length > 80) - (length > 250) - texts[0].startswith("http")
