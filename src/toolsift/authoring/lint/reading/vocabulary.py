"""Sorts a text's words into those that state something and those that only fill space."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache, partial

from toolsift.text import words
from toolsift.text.lexicon import word_kinds
from toolsift.text.words import Language, fold, split_camel_case

WORD = re.compile(r"[^\W\d_]{2,40}")
_IDENTIFIER = re.compile(r"\b[A-Za-z][a-z0-9]{0,30}(?:_[A-Za-z0-9]|[A-Z][a-z])\w{0,60}")
_QUANTITY = re.compile(
    r"(?<![\w/.#])(?!100 ?%|24/7|(?:19|20)\d\d |\d\. )\d[\d,.]{0,12}(?<![,.]) ?[a-z%]{1,12}"
    r"|\b(?:to|most|max|maximum|of|than|first|last|over|ate|hasta|maximo|de) \d{1,9}\b(?!%|/)"
)
_DIGIT = re.compile(r"\d")
# Stems of "we" and "our": a sentence about the vendor is not about the tool.
_OURSELVES = {"we", "our", "noss", "nuestr"}
_ADVERB = ("ly", "mente")


def name_words(name: str) -> list[str]:
    """`getHTTPStatus`, `get-http-status` and `get_http_status` give the same words."""
    return WORD.findall(fold(split_camel_case(name) if not name[1:].islower() else name))


@lru_cache(maxsize=1024)
def identifiers(text: str) -> frozenset[str]:
    plain = "_" not in text and text[1:].islower()
    return frozenset(() if plain else _IDENTIFIER.findall(text))


@dataclass(frozen=True, slots=True)
class Wording:
    specific: frozenset[str]
    """The stems that could not be said of just any tool."""
    limiting: frozenset[str]
    objects: frozenset[str]
    quantities: frozenset[str]
    praise: int


class Vocabulary:
    """One language's words by kind, with caches: a catalog repeats its words many times."""

    def __init__(self, language: Language) -> None:
        self._stem = partial(words.stem, language=language)
        # Descriptions in any language borrow English words.
        tables = [word_kinds()["en"], word_kinds()[language]]
        self._function = {word for table in tables for word in table["function"]}
        self._kinds: dict[str, str] = {}
        self._exact: dict[str, str] = {}
        self._shortest: dict[str, int] = {}
        for table in tables:
            for kind in ("praise", "generic", "object", "empty", "limiting"):
                self._exact |= dict.fromkeys(table[kind], kind)
                # "Dependable" and "productive" have the stems of "depend" and "product".
                if table is tables[-1] and (language, kind) != ("en", "praise"):
                    self._kinds |= dict.fromkeys(map(self._stem, table[kind]), kind)
        if language == "en":
            # "Active" and "import" are not forms of "activity" and "important".
            for word in sorted(self._exact, key=len, reverse=True):
                self._shortest[self._stem(word)] = len(word)
        self.classify = lru_cache(maxsize=65_536)(self._classify)
        self.kinds_in = lru_cache(maxsize=4096)(self._kinds_in)
        self.stems = lru_cache(maxsize=4096)(self._stems)
        self.wording = lru_cache(maxsize=4096)(self._wording)

    def _classify(self, word: str) -> tuple[str, str]:
        """The word's stem and its kind."""
        if word in self._function:
            return word, "function"
        stem = self._stem(word)
        kind = self._exact.get(word)
        if not kind and len(word) >= self._shortest.get(stem, 0):
            kind = self._kinds.get(stem)
        if kind in (None, "generic") and self._is_praise(word):
            kind = "praise"
        if not kind and word.endswith(_ADVERB) and len(word) > 6:
            kind = self._kinds.get(self._stem(word.removesuffix("mente")), "generic")
        return stem, kind or "specific"

    def _is_praise(self, word: str) -> bool:
        roots = (word.removesuffix(end) for end in ("s", "ly", "ness", "d", "ed", "ing", "mente"))
        return any(self._exact.get(root) == "praise" for root in (*roots, f"{word[:-1]}e"))

    def _kinds_in(self, text: str) -> frozenset[tuple[str, str]]:
        return frozenset(map(self.classify, name_words(text.replace("ead-only", "eadonly"))))

    def _stems(self, text: str) -> frozenset[str]:
        """Every stem but those of grammar and of empty words."""
        return frozenset(
            stem for stem, kind in self.kinds_in(text) if kind not in ("function", "empty")
        )

    def _wording(self, text: str, own: frozenset[str] = frozenset()) -> Wording:
        """`own` holds the stems of the tool's own names, which are never generic for it."""
        found: dict[str, set[str]] = {"specific": set(), "limiting": set(), "object": set()}
        praise = 0
        for stem, kind in self.kinds_in(text):
            if stem in own and kind in ("generic", "object", "praise"):
                found["specific"].add(stem)
            elif kind in found:
                found[kind].add(stem)
            else:
                praise += (kind == "praise") * (3 if stem in _OURSELVES else 1)
        return Wording(
            frozenset(found["specific"] | found["limiting"]),
            frozenset(found["limiting"]),
            frozenset(found["object"]),
            frozenset(_QUANTITY.findall(fold(text)) if _DIGIT.search(text) else ()),
            praise,
        )


@cache
def vocabulary(language: Language) -> Vocabulary:
    return Vocabulary(language)
