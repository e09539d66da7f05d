"""Keeps secrets out of logs, reports and what a model is shown."""

import re
from collections.abc import Iterable, Iterator
from operator import is_
from typing import Any

from toolsift.base.jsonvalue import compact
from toolsift.base.spellings import Haystack, Secret, Span, is_credential_label

MASK = "[masked]"
SIGNED_MASK = f"{MASK}-by-toolsift"
"""For data that a model may write back: anyone can tell it from a file's own `[masked]`."""
SHORTEST_SECRET = 6
"""A shorter value, such as `true` or a port, would mask ordinary text."""

_WINDOW = 250_000
"""Long text is searched in windows, as one search holds the GIL until it ends."""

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

    def __init__(self, secrets: Iterable[str] = (), *, parent: "Masker | None" = None) -> None:
        """It masks all that its parent does, which learns nothing from it."""
        self._parent = parent
        self._fixed = set(secrets)
        self._rotating: dict[str, list[str]] = {}
        self._own: list[Secret] = []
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
        known = {secret.value: secret for secret in self._own}
        values = self._fixed.union(*self._rotating.values())
        self._own = [known.get(v) or Secret(v) for v in values if len(v) >= SHORTEST_SECRET]

    @property
    def _secrets(self) -> list[Secret]:
        return self._own + self._parent._secrets if self._parent else self._own

    @property
    def knows_secrets(self) -> bool:
        return bool(self._own or (self._parent and self._parent.knows_secrets))

    def known(self, text: str, mask: str = MASK) -> str:
        """Mask only the given values. Where there is none, the same object returns."""
        return _masked_text(text, self._secrets, mask)

    def may_be_in(self, json_text: str) -> bool:
        haystack = Haystack(json_text)
        return any(secret.may_be_in(haystack) for secret in self._secrets)

    def known_in(self, value: Any, mask: str = MASK) -> Any:
        """`known`, for JSON."""
        if not self._secrets:
            return value
        haystack = Haystack(compact(value))
        likely = [secret for secret in self._secrets if secret.may_be_in(haystack)]
        return _masked_json(value, likely, mask) if likely else value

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


def _masked_text(text: str, secrets: list[Secret], mask: str) -> str:
    if len(text) < SHORTEST_SECRET or not secrets:
        return text
    pieces: list[str] = []
    done = 0
    for start, end, replacement in _spans(text, secrets, mask):
        if start >= done:
            pieces += (text[done:start], replacement)
        done = max(done, end)  # Secrets that overlap get one mask.
    return "".join([*pieces, text[done:]]) if pieces else text


def _spans(text: str, secrets: list[Secret], mask: str) -> Iterator[Span]:
    reach = max(secret.reach for secret in secrets) if len(text) > _WINDOW else 0
    for first in range(0, len(text), _WINDOW):
        base = max(0, first - reach)
        haystack = Haystack(text[base : first + _WINDOW + reach])
        found = [span for secret in secrets for span in secret.spans(haystack, mask)]
        for start, end, replacement in sorted(found, key=lambda span: (span.start, -span.end)):
            if first <= base + start < first + _WINDOW:
                yield Span(base + start, base + end, replacement)


def _masked_json(value: Any, secrets: list[Secret], mask: str, key: Any = "") -> Any:
    if isinstance(value, str):
        if any(value == secret.value for secret in secrets) and is_credential_label(str(key)):
            return mask
        return _masked_text(value, secrets, mask)
    if isinstance(value, dict):
        members = {
            _masked_json(name, secrets, mask): _masked_json(item, secrets, mask, name)
            for name, item in value.items()
        }
        same = members.keys() == value.keys() and all(map(is_, members.values(), value.values()))
        return value if same else members
    if isinstance(value, list | tuple):
        items = [_masked_json(item, secrets, mask) for item in value]
        return value if all(map(is_, items, value)) else items
    return value


def _is_secret(key: Any, value: Any) -> bool:
    return not (value is None or isinstance(value, bool)) and is_secret_name(str(key))
