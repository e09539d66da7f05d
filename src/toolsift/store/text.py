"""Any Python string as text that both databases keep: neither takes NUL or a lone surrogate."""

import hashlib
import re

# PostgreSQL refuses an index entry past 2,704 bytes, and an entry may hold two names.
_INDEXED_CHARACTERS = 200
_UNSAFE = re.compile("[\\\\\0\ud800-\udfff\U0010ffff]")
_ESCAPED = re.compile(r"\\([0-9a-f]{6})")


def escape(text: str) -> str:
    return _UNSAFE.sub(lambda found: f"\\{ord(found[0]):06x}", text)


def unescape(text: str) -> str:
    return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), text)


def indexable(text: str) -> str:
    """A stand-in that is short enough to index, and that starts as the text does."""
    safe = escape(text)
    if len(safe) <= _INDEXED_CHARACTERS:
        return safe
    return safe[:_INDEXED_CHARACTERS] + hashlib.sha256(safe.encode()).hexdigest()


def prefix_range(prefix: str) -> tuple[str, str]:
    """Bounds around the stand-in of every text with this prefix."""
    start = escape(prefix)[:_INDEXED_CHARACTERS]
    return start, start + "\U0010ffff"
