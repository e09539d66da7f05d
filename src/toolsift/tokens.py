"""A quick token estimate that errs high, for budgets.

A tokenizer's vocabulary takes megabytes and a third of a second to load, and each model has its
own. So this counts what starts a token, in a few passes over the bytes. The weights are fitted to
stay just above o200k_base; `benchmarks/tokens.py` shows how closely.
"""

import math
import re
import string
from bisect import bisect_right
from collections import Counter
from functools import lru_cache


def _classes(members: dict[str, str]) -> bytes:
    """A table for `bytes.translate` that turns each member into its class, and the rest into ?."""
    table = bytearray(b"?" * 256)
    for name, characters in members.items():
        for byte in characters.encode():
            table[byte] = ord(name)
    return bytes(table)


_LOWER, _UPPER, _MARKS = string.ascii_lowercase, string.ascii_uppercase, string.punctuation
_CONTROLS = "".join(map(chr, [*range(9), 11, 12, *range(14, 32), 127]))
_BASIC = {"0": string.digits, ".": _MARKS, " ": " \t", "n": "\r\n"}

# For each way to see the text, the tokens that each occurrence of a pattern adds.
_PATTERNS: tuple[tuple[bytes, dict[bytes, float]], ...] = (
    (
        _classes({"a": _LOWER, "A": _UPPER, "^": _CONTROLS, **_BASIC}),
        {b"AA": 0.2, b".A": 1.06, b" 0": 2.2, b"0.": 0.5, b"n": 1.02, b".n": -1.02, b"^": 1}
        | {b"  .": 2.03, b"  a": 0.5, b"  A": 0.5, b"  0": 0.5, b" " * 16: 0.3},
    ),
    (
        # A lone mark joins the word after it; a very long word is seldom in the vocabulary.
        _classes({"a": _LOWER + _UPPER, **_BASIC}),
        {b"a.a": -0.73, b"0.a": -0.73, b"n.a": -0.73, b"0a": 0.1, b"a" * 12: 1.5, b"a" * 20: 1.85},
    ),
    (
        # Words, and the clusters of consonants that mark random letters.
        _classes({"c": _LOWER + _UPPER, "v": "aeiouyAEIOUY"}),
        {b"?c": 1.02, b"?v": 1.02, b"cccc": 2.82},
    ),
    (
        _classes({"c": "bcdfghlmnprstBCDFGHLMNPRST", "r": "jkqvwxzJKQVWXZ"}),
        {b"rr": 3, b"cr": 0.25},
    ),
    (
        # Runs of JSON's own marks are single tokens; other runs are not.
        _classes({".": _MARKS, "j": '",:{}[]', "b": "\\"}),
        {b"?.": 0.85, b"?j": 0.85, b"?b": 0.85, b"j": 0.06, b"b": 0.22, b"..": 1.46, b".j": 1.15}
        | {b"j" * 8: 3.5},
    ),
)
_DIGITS = _classes({"0": string.digits})
_REPEATABLE = _classes({"x": _LOWER + _UPPER + _MARKS})
_REPEAT = re.compile(rb"([!-/:-~])\1\1\1\1\1\1\1++")
_REPEATS_PER_TOKEN = {
    **dict.fromkeys(b"bcdehikmrsvyBCEILMOY\"$'(),\\|", 4),
    **dict.fromkeys(b"afloxAFX!:;<>?@^", 8),
    **dict.fromkeys(b"#%*+-./=_~", 16),
}
_ASCII = bytes(range(128))

# Tokens for each character, from each code point up to the next.
_SCRIPTS = (
    (0x80, 1.3),  # accented Latin: it also stands for the rarer words around it
    (0x250, 2.0),
    (0x370, 0.55),  # Greek, Cyrillic, Armenian, Hebrew, Arabic
    (0x700, 2.0),
    (0x900, 0.7),  # Indic, Thai
    (0xE80, 3.0),
    (0x1E00, 1.0),  # Vietnamese
    (0x1F00, 3.0),
    (0x2010, 1.3),  # dashes and quotes
    (0x2028, 2.4),  # symbols
    (0x2800, 3.0),
    (0x3000, 1.0),  # kana
    (0x3100, 3.0),
    (0x4E00, 2.4),  # Han, unless common
    (0xA000, 3.0),
    (0xAC00, 2.7),  # Hangul, unless common
    (0xD800, 3.0),
    (0xFF00, 1.5),
    (0x10000, 4.0),
    (0x1F300, 3.0),  # emoji
    (0x1FB00, 4.0),
)
_SCRIPT_STARTS = [start for start, _ in _SCRIPTS]
# National standards list their everyday characters first: the first bytes of those rows.
_COMMON_ROWS = (("gb2312", 0xB0, 0xD7), ("euc_jp", 0xB0, 0xCF), ("euc_kr", 0xB0, 0xC8))
_COMMON_TOKENS = 1.1


def estimate_tokens(text: str) -> int:
    if not text:
        return 0
    data = text.encode(errors="surrogatepass")
    size = len(data)
    tokens = 0.0 if text.isascii() else _beyond_ascii(data)
    if b"x" * 8 in data.translate(_REPEATABLE):
        data, repeated = _without_repeats(data)
        tokens += repeated
    data = b"\n" + data + b" "
    for table, weights in _PATTERNS:
        seen = data.translate(table)
        tokens += sum(seen.count(pattern) * weight for pattern, weight in weights.items())
    # Digits go three to a token.
    digits = data.translate(_DIGITS).replace(b"000", b"3")
    tokens += digits.count(b"3") + digits.count(b"0?")
    return max(1, min(size, math.ceil(tokens)))


def _without_repeats(data: bytes) -> tuple[bytes, float]:
    tokens = 0.0

    def collapse(run: re.Match[bytes]) -> bytes:
        nonlocal tokens
        tokens += 1 + 1.05 * len(run[0]) / _REPEATS_PER_TOKEN.get(run[1][0], 2)
        return run[1]

    return _REPEAT.sub(collapse, data), tokens


def _beyond_ascii(data: bytes) -> float:
    counts = Counter(data.translate(None, _ASCII).decode(errors="surrogatepass"))
    return sum(_character_tokens(character) * count for character, count in counts.items())


@lru_cache(maxsize=8192)
def _character_tokens(character: str) -> float:
    if "\u4e00" <= character < "\ud800":
        for codec, first, last in _COMMON_ROWS:
            if first <= character.encode(codec, "replace")[0] <= last:
                return _COMMON_TOKENS
    return _SCRIPTS[bisect_right(_SCRIPT_STARTS, ord(character)) - 1][1]
