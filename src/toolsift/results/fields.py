"""Which fields of a list's records name them, and which say the most."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from toolsift.results.lazy import LISTS
from toolsift.results.paths import clip
from toolsift.results.size import is_light, size_text, weight

_SHOWN_FIELDS = 4
_MAX_KEYS = 300
_ID_NAMES = ("id", "key", "number", "sha", "uuid", "guid", "uid", "hash", "sku", "slug", "ts")
_LAST_ID_NAMES = ("path", "name", "uri", "url", "email", "code")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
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
    words = _words(name.rpartition(".")[2])
    if not words or (name.count(".") and not name.startswith(("node.", "metadata."))):
        return None
    if len(words) == 1 and words[0] in _ID_NAMES:
        return (0 if words[0] == "id" else 1, _ID_NAMES.index(words[0]))
    if words[-1] in _ID_NAMES[:7]:
        return (2, list(columns).index(name))
    if len(words) == 1 and words[0] in _LAST_ID_NAMES:
        return (3, _LAST_ID_NAMES.index(words[0]))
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
            scores[name] -= siblings + 2 * (_words(name)[-1:] == _words(best)[-1:])
    return [name for name in columns if name in chosen]


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _score(name: str, values: list[Any], records: int) -> float:
    filled = [value for value in values if value is not None and value not in ("", [], {})]
    if not filled:
        return -9
    worths = [_WORTH[word] for word in _words(name.rpartition(".")[2]) if word in _WORTH]
    score = min(worths, default=0) if min(worths, default=0) < 0 else max(worths, default=0)
    score += 3 * (len(filled) / records - 1) - 1.5 * name.count(".")
    if isinstance(filled[0], (dict, *LISTS)):
        return score - 2.5
    texts = [clip(str(value), 300) for value in filled if not isinstance(value, (dict, *LISTS))]
    length = sum(map(len, texts)) / len(texts)
    constant = len(texts) > 3 and len({*texts}) == 1
    return score - 2 * constant - (length > 80) - (length > 250) - texts[0].startswith("http")


def brief(value: Any, limit: int) -> Any:
    """The value if it is about that short, else its start or what it is."""
    if isinstance(value, str):
        return clip(value, limit)
    if is_light(value, limit, 8):
        return value
    kind = "object with {:,} keys" if isinstance(value, dict) else "list of {:,}"
    return f"<{kind.format(len(value))}, about {size_text(weight(value))}>"
