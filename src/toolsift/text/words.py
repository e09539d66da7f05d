"""Splitting, folding and stemming. Every reader of names and prose gets the same words."""

import re
import threading
import unicodedata
from functools import cache, lru_cache
from typing import Literal

Language = Literal["en", "pt", "es"]
LANGUAGES: dict[Language, str] = {"en": "english", "pt": "portuguese", "es": "spanish"}

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_RUN = rf"[{_CJK}]+|[^\W_{_CJK}]+"
_IS_CJK = rf"[{_CJK}]"
_compiled = cache(re.compile)
"""A pattern with those ranges takes 7 ms to compile, and a start needs none."""
# getURLs stays get + URLs; HTTPServer is HTTP + Server.
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z](?!s(?![a-z]))[a-z])")
_WORD = rf"[{_CJK}]+|[^\W\d_{_CJK}]+|\d+"
_FOLDING = str.maketrans(
    "ABCDEFGHIJKLMNOPQRSTUVWXYZáàâãéêíóôõúüçñÁÀÂÃÉÊÍÓÔÕÚÜÇÑ’",
    "abcdefghijklmnopqrstuvwxyzaaaaeeiooouucnaaaaeeiooouucn'",
)
_ACCENTS = re.compile("[\u0300-\u036f]")

STOP_WORDS = frozenset(
    """a about also am an and any are as at be been being but by can could d did do does for from
    had has have he her here him his how i if in into is it its just ll m may me might must my of
    on or our please re s she should so some such t than that the their them then there these they
    this those to us ve was we were what when where whether which while who whom why will with
    would you your""".split()  # noqa: SIM905
)

_stemmers = threading.local()


def split_camel_case(text: str, separator: str = " ") -> str:
    """`getURLs` is `get URLs`. Nothing else is changed."""
    return _HUMP.sub(separator, text)


def words(text: str) -> list[str]:
    """Lower-case words and numbers, split at camelCase and at any sign."""
    return [word.lower() for word in _compiled(_WORD).findall(split_camel_case(text))]


def spaced(identifier: str) -> str:
    """An identifier as a person would say it: `getUser_byID` is `get user by id`."""
    return " ".join(_compiled(_RUN).findall(split_camel_case(identifier))).lower()


def fold(text: str) -> str:
    """Lower case without Portuguese and Spanish accents. Each character keeps its position."""
    return text.lower() if text.isascii() else text.translate(_FOLDING)


def lowered(text: str) -> str:
    """Lower case in any script, with its accents. Each character keeps its position."""
    return text.lower() if text.isascii() else text.replace("İ", "I").lower().replace("ς", "σ")


def unaccented(text: str) -> str:
    """Without accents, and with full-width letters as plain ones."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))


def terms(text: str) -> list[str]:
    """What is matched: stems of words and of an identifier's parts, and pairs of CJK signs."""
    return [term for run in _compiled(_RUN).findall(unaccented(text)) for term in _terms_of(run)]


@lru_cache(maxsize=20_000)
def _terms_of(run: str) -> tuple[str, ...]:
    if _compiled(_IS_CJK).match(run):
        return tuple(run[start : start + 2] for start in range(max(1, len(run) - 1)))
    parts = split_camel_case(run).casefold().split()
    # GitHub must also meet github.
    whole = [run.casefold()] if len(parts) == 2 else []
    return tuple(stem(word) for word in parts + whole if word not in STOP_WORDS)


def stem(word: str, language: Language = "en") -> str:
    # A stemmer has state, so each thread has its own.
    if not hasattr(_stemmers, language):
        import Stemmer

        setattr(_stemmers, language, Stemmer.Stemmer(LANGUAGES[language], 0))
    return str(getattr(_stemmers, language).stemWord(word))
