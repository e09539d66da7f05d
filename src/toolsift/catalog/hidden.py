"""Characters that a model reads and a person cannot see."""

import re
from typing import Any

from toolsift.base.jsonvalue import compact, map_strings

_JOINERS = "\u200c\u200d\ufe0e\ufe0f"
_INVISIBLE = (
    "\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f"
    "\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0"
    "\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
_HIDDEN = re.compile(f"\x1b\\[[0-?]*[ -/]*[@-~]|[{_INVISIBLE}]+?(?=\x1b|[^{_INVISIBLE}]|\\Z)")


def _is_spelling(found: re.Match[str]) -> bool:
    """Emoji and some scripts are spelled with a joiner after a character."""
    joined = found[0] == "\ufe0f\u200d" or (len(found[0]) == 1 and found[0] in _JOINERS)
    return joined and found.start() > 0 and found.string[found.start() - 1] >= "\u0600"


def find_hidden(text: str) -> list[str]:
    """Each run of hidden characters, and each terminal escape."""
    return [found[0] for found in _HIDDEN.finditer(text) if not _is_spelling(found)]


def strip_hidden(text: str) -> str:
    return _HIDDEN.sub(lambda found: found[0] if _is_spelling(found) else "", text)


def reveal_hidden(text: str) -> str:
    """The text with its hidden characters written as escapes, for a person to review."""
    return _HIDDEN.sub(
        lambda found: found[0] if _is_spelling(found) else ascii(found[0])[1:-1], text
    )


def strip_hidden_in(value: Any) -> Any:
    """JSON without hidden characters. Where there is none, the same object returns."""
    text = compact(value)
    doubtful = any(sign in text for sign in ("\\u", "\\b", "\\f", "\x7f"))
    if not doubtful and (text.isascii() or not _HIDDEN.search(text)):
        return value
    stripped = map_strings(value, strip_hidden)
    return value if stripped == value else stripped
