"""Tells English from other languages, and glosses Portuguese and Spanish word by word."""

import re
from functools import cache

from toolsift.search import lexicon
from toolsift.search.words import STOP_WORDS, fold, stem

_FILE = "iberian.txt"
# A word by itself: not a part of a name, a path or an address.
_WORD = re.compile(r"(?<![\w./@#-])[^\W\d_]+(?![\w/@]|[.-]\w)")
_QUOTED = re.compile(r"\"[^\"]*\"|“[^”]*”|`[^`]*`|(?<!\w)'[^']*'(?!\w)")
_LAST_LATIN = "\u024f"
_ALSO_IBERIAN = frozenset({"a", "as", "do", "me", "he", "has"})
_ALSO_ENGLISH = frozenset(
    """actual ache agenda anime banco base canal compare complete consulte converse edit enlace
    execute explore extra fallo faca grave informe insert lea lee lugar mande move note pare pasta
    persona programme remove resume revise rode rota some tire aba cambio ver os la en de el al y e
    o un con es se da dos mi em los las del su na sim ate hay pro""".split()  # noqa: SIM905
)


@cache
def function_words() -> frozenset[str]:
    return frozenset(" ".join(lexicon.lines("function words", _FILE)).split())


@cache
def _glossary() -> dict[str, str]:
    english: dict[str, str] = {}
    for section, forms in (("verbs", _verb_forms), ("nouns", _noun_forms)):
        for meaning, words in lexicon.entries(section, _FILE):
            english |= {form: meaning for word in words.split() for form in forms(word)}
    return english


def _verb_forms(verb: str) -> list[str]:
    """The infinitive, and the forms that give an order."""
    if not verb.endswith(("ar", "er", "ir")) or len(verb) < 4:
        return [verb]
    root = verb[:-2]
    before_e = re.sub("g$", "gu", re.sub("c$", "qu", root)) if verb.endswith("ar") else root
    return [verb, f"{root}a", f"{before_e}e", f"{root}ame"]


def _noun_forms(noun: str) -> list[str]:
    irregular = re.sub("ao$", "oes", re.sub("m$", "ns", re.sub("l$", "is", noun)))
    return [noun, f"{noun}s" if noun[-1] in "aeiou" else f"{noun}es", irregular]


def is_foreign(text: str) -> bool:
    """Whether more of it is in another language than in English. What it quotes may be in any."""
    words = _WORD.findall(_QUOTED.sub(" ", text[:1000]))
    foreign = english = 0.0
    for position, word in enumerate(words):
        plain = fold(word).lower()
        if max(word) > _LAST_LATIN and not plain.isascii():
            foreign += max(1, len(word) / 4)
        elif position and word[0].isupper():
            continue  # A name, such as São Paulo.
        elif plain in STOP_WORDS:
            english += plain not in _ALSO_IBERIAN
        elif plain in lexicon.verbs() or stem(plain) in lexicon.synonyms():
            english += 0.75
        elif plain in function_words() or plain in _glossary():
            foreign += 0.5 if plain in _ALSO_ENGLISH else 1
        elif not word.isascii():
            foreign += 0.5
    return foreign >= 1 and foreign > english


def gloss(text: str) -> str:
    """Known words in English and function words left out, for matching and not for reading."""

    def english(found: re.Match[str]) -> str:
        plain = fold(found[0]).lower()
        return "" if plain in function_words() else _glossary().get(plain, found[0])

    return " ".join(_WORD.sub(english, text).split())
