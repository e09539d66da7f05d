"""A quick token estimate that errs high, for budgets.

A tokenizer's vocabulary takes megabytes and time to load, and each model has its
own. So this counts what starts a token, in a few passes over the bytes. The weights are fitted to
stay just above o200k_base; `benchmarks/tokens.py` shows how closely.
"""

import math
import re
import string
from bisect import bisect_right
from collections import Counter
from functools import lru_cache


def _marking(members: str) -> bytes:
    """A table for `bytes.translate` that turns the members into 1, and the rest into 0."""
    return bytes(ord("1" if chr(byte) in members else "0") for byte in range(256))


_LETTERS = _marking(string.ascii_letters)
_CAPITALS = _marking(string.ascii_uppercase)
_VOWELS = _marking("aeiouyAEIOUY")
_RARE_LETTERS = _marking("jkqvwxzJKQVWXZ")
_DIGITS = _marking(string.digits)
_MARKS = _marking(string.punctuation)
_JSON_MARKS = _marking('",:{}[]')
_BACKSLASHES = _marking("\\")
_SPACES = _marking(" \t")
_TABS = _marking("\t")
_BREAKS = _marking("\r\n")
_NOT_CONTROLS = bytes([9, 10, 13, *range(32, 127), *range(128, 256)])
_REPEAT = re.compile(rb"([!-/:-~])\1\1\1\1\1\1\1++")
_REPEATS_PER_TOKEN = {
    **dict.fromkeys(b"bcdehikmrsvyBCEILMOY\"$'(),\\|", 4),
    **dict.fromkeys(b"afloxAFX!:;<>?@^", 8),
    **dict.fromkeys(b"#%*+-./=_~", 16),
}
_ASCII = bytes(range(128))

# Tokens for each character, from each code point up to the next.
_SCRIPTS = (
    (0x80, 1.6),  # accented Latin: it also stands for the rarer words around it
    (0x250, 2.0),
    (0x370, 0.5),  # Greek, Cyrillic, Armenian, Hebrew, Arabic
    (0x700, 2.0),
    (0x900, 0.7),  # Indic, Thai
    (0xE80, 3.0),
    (0x1E00, 0.8),  # Vietnamese
    (0x1F00, 3.0),
    (0x2010, 1.3),  # dashes and quotes
    (0x2028, 2.4),  # symbols
    (0x2500, 1.2),  # boxes and bars
    (0x2590, 2.4),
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
_RULES = "─━═"


def estimate_tokens(text: str) -> int:
    if not text:
        return 0
    data = text.encode(errors="surrogatepass")
    size = len(data)
    tokens = 0.0 if text.isascii() else _beyond_ascii(data)
    if _has_repeats(data):
        data, repeated = _without_repeats(data)
        tokens += repeated
    tokens += sum(weight * places.bit_count() for weight, places in _token_starts(data))
    tokens += len(data.translate(None, _NOT_CONTROLS))
    # Digits go three to a token.
    digits = (data + b" ").translate(_DIGITS).replace(b"111", b"3")
    tokens += digits.count(b"3") + digits.count(b"10")
    return max(1, min(size, math.ceil(tokens)))


def _token_starts(data: bytes) -> tuple[tuple[float, int], ...]:
    """Kinds of places, each with the tokens that one adds.

    A set of places is an integer with a bit for each byte, so `a >> 1 & b` is each b after an a.
    """

    def places(table: bytes) -> int:
        return int(data.translate(table), 2)

    letter, capital, rare = places(_LETTERS), places(_CAPITALS), places(_RARE_LETTERS)
    mark, json_mark, backslash = places(_MARKS), places(_JSON_MARKS), places(_BACKSLASHES)
    digit, space, line_break = places(_DIGITS), places(_SPACES), places(_BREAKS)
    small, consonant = letter ^ capital, letter ^ places(_VOWELS)
    other_mark = mark ^ json_mark ^ backslash
    joined = (letter | digit | line_break) >> 2 & mark >> 1 & letter
    indented = _runs(space, 2) >> 1 & ~space
    return (
        (1.04, letter & ~(letter >> 1)),
        (0.54, small >> 1 & capital),
        (0.1, _runs(capital, 2)),
        (0.35, capital >> 2 & small >> 1 & capital),
        (0.36, mark >> 1 & capital),
        (0.13, letter >> 1 & digit),
        # Long words and clusters of consonants are seldom in the vocabulary.
        (0.1, _runs(letter, 12)),
        (1.78, _runs(consonant, 4)),
        (0.42, consonant >> 1 & rare),
        (0.61, rare >> 1 & consonant),
        # A run of JSON's own marks is mostly one token, and a lone mark joins the next word.
        (0.89, mark & ~(mark >> 1)),
        (-0.56, joined),
        (0.25, joined & json_mark >> 1),
        (0.06, json_mark),
        (0.13, backslash),
        (0.65, _runs(backslash, 3)),
        (0.5, _runs(other_mark, 2)),
        (0.16, _runs(mark, 4)),
        (0.28, _runs(mark, 6)),
        (0.1, _runs(mark, 9)),
        (0.39, digit >> 1 & mark),
        (0.8, space >> 2 & mark >> 1 & space),
        # A space joins a word, but not a number.
        (1.0, space >> 1 & digit),
        (1.02, line_break & ~((mark | line_break) >> 1)),
        (0.1, mark >> 1 & line_break),
        (0.51, _runs(line_break, 2)),
        (0.69, indented),
        (0.85, indented & mark),
        (0.6, places(_TABS) >> 1 & mark),
        (0.02, _runs(space, 16)),
    )


def _runs(places: int, length: int) -> int:
    """The places that end `length` in a row."""
    for _ in range(length - 1):
        places &= places >> 1
    return places


def _has_repeats(data: bytes) -> bool:
    """Far quicker than the pattern. It looks at every fourth byte, so it may miss a short run."""
    sample = data[::4].replace(b" ", b"")
    number = int.from_bytes(sample)
    return b"\0\0\0" in (number ^ number >> 8).to_bytes(len(sample))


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
    if character in _RULES:
        return 0.4  # They come in long runs.
    if "\u4e00" <= character < "\ud800":
        for codec, first, last in _COMMON_ROWS:
            if first <= character.encode(codec, "replace")[0] <= last:
                return _COMMON_TOKENS
    return _SCRIPTS[bisect_right(_SCRIPT_STARTS, ord(character)) - 1][1]
