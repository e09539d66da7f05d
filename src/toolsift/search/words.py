"""The one tokeniser, for tools and for queries."""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_RUN = re.compile(rf"[{_CJK}]+|[^\W_{_CJK}]+")
_IS_CJK = re.compile(rf"[{_CJK}]")
# getURLs stays get + URLs; HTTPServer is HTTP + Server.
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z](?!s\b|s[A-Z])[a-z])")
_ACCENTS = re.compile("[\u0300-\u036f]")

STOP_WORDS = frozenset(
    """a about also am an and any are as at be been being but by can could d did do does for from
    had has have he her here him his how i if in into is it its just ll m may me might must my of
    on or our please re s she should so some such t than that the their them then there these they
    this those to us ve was we were what when where whether which while who whom why will with
    would you your""".split()  # noqa: SIM905
)

_stemmers = threading.local()


def spaced(identifier: str) -> str:
    """An identifier as a person would say it: `getUser_byID` is `get user by id`."""
    return " ".join(_RUN.findall(_HUMP.sub(" ", identifier))).lower()


def fold(text: str) -> str:
    """Without accents, and with full-width letters as plain ones."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))


def terms(text: str) -> list[str]:
    """What is matched: stems of words and of an identifier's parts, and pairs of CJK signs."""
    return [term for run in _RUN.findall(fold(text)) for term in _terms_of(run)]


@lru_cache(maxsize=20_000)
def _terms_of(run: str) -> tuple[str, ...]:
    if _IS_CJK.match(run):
        return tuple(run[start : start + 2] for start in range(max(1, len(run) - 1)))
    parts = _HUMP.sub(" ", run).casefold().split()
    # GitHub must also meet github.
    whole = [run.casefold()] if len(parts) == 2 else []
    return tuple(stem(word) for word in parts + whole if word not in STOP_WORDS)


def stem(word: str) -> str:
    # A stemmer has state, so each thread has its own.
    if not hasattr(_stemmers, "english"):
        _stemmers.english = Stemmer.Stemmer("english", 0)
    return str(_stemmers.english.stemWord(word))
