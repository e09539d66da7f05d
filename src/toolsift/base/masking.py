"""Keeps secrets out of logs, reports and what a model is shown."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from toolsift.base.jsonvalue import compact, map_strings

MASK = "[masked]"
SHORTEST_SECRET = 6
"""A shorter value, such as `true` or a port, would mask ordinary text."""

_SECRET_WORDS = (
    r"(?:passw(?:or)?d|passphrase|secret|token|api[-_ ]?key|(?:access|private|secret)[-_ ]?key"
    r"|authorization|credentials?|cookie)"
)
_SECRET_KEY = re.compile(rf"{_SECRET_WORDS}(?:[-_]?value)?$|^(?:pwd|pass|pin|auth|cvv)$", re.I)
_SECRET_SHAPES = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[^-]*(?:-----END [A-Z ]{0,30}PRIVATE KEY-----)?"
    r"|(?<![\w-])(?:(?:sk|rk)[-_][\w-]{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}"
    r"|xox[a-z]-[\w-]{10,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|(?:hf|npm)_[A-Za-z0-9]{30,}"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"
)
_LABELLED_SECRET = re.compile(
    r"(\b(?:Bearer|Basic) )(?=[\w.~+/=-]*[\d_=-])[\w.~+/=-]{8,}"
    r"|(://[^\s/:@]{0,200}:)[^\s/]{1,500}(?=@)"
    rf"""|({_SECRET_WORDS}\\?["']?(?:=|: ?(?=\\?["']|\S*\d))\\?["']?(?:Bearer |Basic )?)"""
    r"""(?!\[masked)[^\s"'&,;\\]{4,}""",
    re.I,
)


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_KEY.search(name))


class Masker:
    """Masks the given values, and anything that has the shape or the label of a secret."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._fixed = set(secrets)
        self._rotating: dict[str, list[str]] = {}
        self._respell()

    def add(self, *secrets: str) -> None:
        self._fixed.update(secrets)
        self._respell()

    def rotate(self, slot: str, secret: str) -> None:
        """Add a secret that gets replaced, such as an access token. Each slot keeps two."""
        earlier = self._rotating.get(slot, [])
        if secret not in earlier:
            self._rotating[slot] = [*earlier[-1:], secret]
            self._respell()

    def _respell(self) -> None:
        spellings = {
            spelling
            for secret in self._fixed.union(*self._rotating.values())
            if len(secret) >= SHORTEST_SECRET
            for spelling in (
                secret,
                quote(secret, safe="", errors="replace"),
                compact(secret)[1:-1],
            )
        }
        self._spellings = sorted(spellings, key=len, reverse=True)

    def known(self, text: str) -> str:
        """Mask only the given values."""
        for spelling in self._spellings:
            text = text.replace(spelling, MASK)
        return text

    def known_in(self, value: Any) -> Any:
        """Mask only the given values, in JSON. Where there is none, the same object returns."""
        if not self._spellings:
            return value
        text = compact(value)
        if any(spelling in text or compact(spelling)[1:-1] in text for spelling in self._spellings):
            return map_strings(value, self.known)
        return value

    def text(self, text: str) -> str:
        text = _SECRET_SHAPES.sub(MASK, self.known(text))
        return _LABELLED_SECRET.sub(lambda found: (found[1] or found[2] or found[3]) + MASK, text)

    def value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {
                self.known(str(key)): MASK if _is_secret(key, item) else self.value(item)
                for key, item in value.items()
            }
        return [self.value(item) for item in value] if isinstance(value, list | tuple) else value


def _is_secret(key: Any, value: Any) -> bool:
    return not (value is None or isinstance(value, bool)) and is_secret_name(str(key))
