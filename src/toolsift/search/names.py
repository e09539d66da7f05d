"""Finds the tools that a query names outright, or all but a typo."""

import re
from collections import defaultdict

from rapidfuzz import process
from rapidfuzz.distance import OSA

from toolsift.search.documents import Change, shown_name
from toolsift.text.words import unaccented

_TOKEN = re.compile(r"`[^`\s]+`|\w(?:[\w./:-]*\w)?")
_IDENTIFIER = re.compile(r"[^\W_][_./:-]+[^\W_]|[a-z][A-Z]|^`")
_CODE_LIKE = re.compile(r"_|^[a-z]+[A-Z]|^`")
_HOST_PREFIX = re.compile(r"^`?mcp__[^\W_]+__")
_FILLERS = frozenset({"and", "or", "tool", "tools", "select"})
_LONGEST_NAME = 200
_MAX_CORRECTED = 8


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", unaccented(name)).casefold()


def _may_be_a_name(token: str) -> bool:
    return bool(_CODE_LIKE.search(token)) and token.count("/") < 2


class Names:
    def __init__(self, change: Change, earlier: "Names | None") -> None:
        self._tools = tools = change.tools
        moved, rows = change.moved.tolist(), defaultdict(list)
        for key, old_rows in earlier._rows.items() if earlier else ():
            if kept := [moved[row] for row in old_rows if moved[row] >= 0]:
                rows[key] = kept
        for row in change.fresh.tolist():
            tool = tools[row]
            names = {tool.name, tool.origin, tool.alias, tool.local_name, shown_name(tool)}
            for key in set(map(_key, names)) - {""}:
                rows[key].append(row)
        self._rows: dict[str, list[int]] = dict(rows)
        self._keys = list(rows)
        self._servers = set(map(_key, {tool.server for tool in tools}))

    def mentioned(self, query: str) -> list[list[int]]:
        """For each name in the query, the rows of the tools that bear it."""
        if _key(query) in self._rows:
            return [self._closest_spelled(query.strip(), self._rows[_key(query)])]
        tokens = [
            token for token in dict.fromkeys(_TOKEN.findall(query)) if len(token) < _LONGEST_NAME
        ]
        keys = [_key(token) for token in tokens]
        servers = self._servers.intersection(keys)
        # A plain word such as "search" is a name only in a list of nothing but names.
        listed = all(key in self._rows or key in servers or key in _FILLERS for key in keys)
        listed = listed and ("," in query or any(map(_IDENTIFIER.search, tokens)))
        mentions, corrections = [], 0
        for token, key in zip(tokens, keys, strict=True):
            rows = []
            if _IDENTIFIER.search(token) or (listed and key not in servers):
                rows = self._bearing(token, key, listed)
            lone = len(tokens) == 1
            if not rows and key not in servers and (lone or _may_be_a_name(token)):
                corrections += 1
                rows = self._corrected(key) if corrections <= _MAX_CORRECTED else []
            if rows:
                local = [row for row in rows if _key(self._tools[row].server) in servers]
                mentions.append(self._closest_spelled(token.strip("`"), local or rows))
        return mentions

    def _bearing(self, token: str, key: str, listed: bool) -> list[int]:
        rows = self._rows.get(key) or self._rows.get(_key(_HOST_PREFIX.sub("", token)), [])
        if listed or _CODE_LIKE.search(token):
            return rows
        # "YouTube" and "follow-up" are also just words, unless a tool is spelled that very way.
        return [row for row in rows if self._is_spelled(token, row) or "/" in token or "." in token]

    def _is_spelled(self, token: str, row: int) -> bool:
        tool = self._tools[row]
        return token in (tool.name, tool.local_name, tool.alias, tool.origin, shown_name(tool))

    def _closest_spelled(self, token: str, rows: list[int]) -> list[int]:
        """`get_user` and `getUser` share a key, and each is found by its own spelling."""
        return [row for row in rows if self._is_spelled(token, row)] or rows

    def _corrected(self, key: str) -> list[int]:
        slips = 0 if len(key) < 6 else 1 if len(key) < 14 else 2
        near = process.extract(key, self._keys, scorer=OSA.distance, score_cutoff=slips)
        return [row for other, edits, _ in near if edits == near[0][1] for row in self._rows[other]]
