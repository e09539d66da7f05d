"""Tells languages apart, and glosses Portuguese and Spanish word by word.

A request is a few words among names and quotations, and counts as English until `is_foreign`
finds otherwise. A description is whole sentences, whose words vote in `language_of`.
"""

import re
from collections import Counter
from functools import cache, lru_cache

from toolsift.text import lexicon
from toolsift.text.verbs import VERBS, request_verbs
from toolsift.text.words import LANGUAGES, STOP_WORDS, Language, fold, stem, unaccented

_FILE = "iberian.txt"
# A word by itself: not a part of a name, a path or an address.
_WORD = re.compile(r"(?<![\w./@#-])[^\W\d_]+(?![\w/@]|[.-]\w)")
_QUOTED = re.compile(r"\"[^\"]*\"|“[^”]*”|`[^`]*`|(?<!\w)'[^']*'(?!\w)")
_LAST_LATIN = "\u024f"
_ALSO_IBERIAN = frozenset({"a", "as", "do", "me", "he", "has"})
_NOUN_ENDINGS = (
    *(("s", ""), ("es", ""), ("oes", "ao"), ("ns", "m")),
    *(("is", "l"), ("is", "il"), ("ces", "z")),
)
_ER_AND_IR = "o a e em en ia iam ian ido ida idos idas io ieron iendo i imos"
_VERB_ENDINGS = {
    "ar": "ar a e o am an em en as ei ou ava aba amos aram aron ando ado ada ados adas".split(),  # noqa: SIM905
    "er": f"er eu eram emos endo {_ER_AND_IR}".split(),
    "ir": f"ir iu iram indo {_ER_AND_IR}".split(),
    "car": ["que", "quem", "quei"],
    "gar": ["gue", "guem", "guei"],
    "zar": ["ce"],
    "cer": ["zca"],
}
_PRONOUNS = re.compile(r"(?<=..[aeir])(?:me|nos|se|l[aeo]s?)(?:l[ao]s?)?$")

_SAMPLE = 1500
_CODE = re.compile(r"`[^`]{0,200}`|\"[^\"]{0,80}\"|https?://\S+|(?<!\w)\w{1,40}_\w+")
_TOKEN = re.compile(r"[^\W\d_]+")
_LATIN = re.compile(r"[A-Za-zÀ-ɏḀ-ỿ]")
_OTHER_SCRIPT = re.compile(r"[^\W\d_A-Za-zÀ-ɏḀ-ỿ]")
_DENSE_SCRIPT = re.compile(r"[⺀-鿿가-힯]")
_LETTERS = {"pt": re.compile("[ãõ]|ç[ãõao]"), "es": re.compile("[ñ¿¡]|ión\\b")}
_FOREIGN_LETTER = re.compile(r"[äöëßèìòùîûåæøœĀ-ɏḀ-ỿ]")


@cache
def function_words() -> frozenset[str]:
    return frozenset(" ".join(lexicon.lines("function words", _FILE)).split())


@cache
def _glossary(section: str) -> dict[str, str]:
    entries = lexicon.entries(section, _FILE)
    return {word: meaning for meaning, words in entries for word in words.split()}


@cache
def _also_english() -> frozenset[str]:
    return frozenset(" ".join(lexicon.lines("also English", _FILE)).split())


@lru_cache(maxsize=2000)
def _translation(word: str) -> str | None:
    """Of the word as it stands, else of the noun or the verb that it is a form of."""
    verbs, nouns = _glossary("verbs"), _glossary("nouns")
    singulars = [word[: -len(end)] + lemma for end, lemma in _NOUN_ENDINGS if word.endswith(end)]
    infinitives = [
        verb[: -len(end)] + lemma
        for verb in (word, _PRONOUNS.sub("", word))
        for lemma, ends in _VERB_ENDINGS.items()
        for end in ends
        if verb.endswith(end) and len(verb) > len(end) + 1
    ]
    candidates = (
        _glossary("other words").get(word),
        nouns.get(word),
        verbs.get(word),
        *(nouns.get(noun) for noun in singulars if len(noun) > 2),
        *map(verbs.get, infinitives),
        nouns.get(re.sub("as?$", "o", word)),  # A feminine adjective.
    )
    return next(filter(None, candidates), None)


def is_foreign(text: str) -> bool:
    """Whether more of it is in another language than in English. What it quotes may be in any."""
    words = _WORD.findall(_QUOTED.sub(" ", text[:1000]))
    foreign, english = float("¿" in text[:2]), 0.0
    for position, word in enumerate(words):
        plain = unaccented(word).lower()
        if max(word) > _LAST_LATIN and not plain.isascii():
            foreign += max(1, len(word) / 4)
        elif position and word[0].isupper():
            continue  # A name, such as São Paulo.
        elif plain in STOP_WORDS:
            english += plain not in _ALSO_IBERIAN
        elif plain in request_verbs() or stem(plain) in lexicon.synonyms():
            english += 0.75
        elif (meaning := _translation(plain)) or plain in function_words():
            shared = plain in _also_english() or stem(meaning or "") == stem(plain)
            foreign += 0.3 if shared else 1
        elif not word.isascii():
            foreign += 0.5
    return foreign >= 1 and foreign > english


def in_other_script(text: str) -> bool:
    """Whether it is mostly not in Latin letters."""
    if text.isascii():
        return False
    # One Chinese, Japanese or Korean character says as much as three Latin letters.
    other = len(_OTHER_SCRIPT.findall(text)) + 2 * len(_DENSE_SCRIPT.findall(text))
    return other > 0.5 * len(_LATIN.findall(text))


def gloss(text: str) -> str:
    """Known words in English, without articles and the like: for matching and not for reading."""

    def english(found: re.Match[str]) -> str:
        plain = unaccented(found[0]).lower()
        if plain in function_words():
            return _glossary("other words").get(plain, "")
        return _translation(plain) or found[0]

    return " ".join(_WORD.sub(english, text).split())


def language_of(opening: str, whole: str) -> Language | None:
    """A description's language, or None if it is none of the three.

    The opening sentence decides where it can, so that nothing appended changes the answer.
    """
    if in_other_script(whole[:_SAMPLE]):
        return None
    for text, margin in ((opening, 1.5), (whole, 0.1)):
        (best, most), (_, second) = _votes(text[:_SAMPLE]).most_common(2)
        if most - second >= margin:
            return next((language for language in LANGUAGES if language == best), None)
    votes = _votes(whole[:_SAMPLE])
    if not any(votes.values()) and len(set(_TOKEN.findall(opening))) > 7:
        return None
    return max(LANGUAGES, key=lambda language: votes[language])


def _votes(text: str) -> Counter[str]:
    text = _CODE.sub(" ", text)
    votes: dict[str, float] = dict.fromkeys((*LANGUAGES, "other"), 0)
    words = set(_TOKEN.findall(fold(text)))
    for word in words:
        for language, weight in _speakers().get(word, {}).items():
            votes[language] += weight
    if words & {"lorem", "ipsum"}:
        votes["other"] = 0  # Placeholder text is filler, not a language.
    if not text.isascii():
        votes["other"] += min(4, len(_FOREIGN_LETTER.findall(text)))
        for language, letters in _LETTERS.items():
            votes[language] += 2 * bool(letters.search(text))
    return Counter(votes)


@cache
def _speakers() -> dict[str, dict[str, float]]:
    """Each known word's vote. Of a word that languages share, each gets a share."""
    speakers: dict[str, set[str]] = {}
    for language, kinds in lexicon.word_kinds().items():
        verbs = [verb for forms in VERBS.values() for verb in forms.get(language, "").split()]
        for word in (*verbs, *(word for words in kinds.values() for word in words)):
            for form in (word, f"{word}s") if len(word) > 3 else (word,):
                speakers.setdefault(form, set()).add(language)
    return {word: dict.fromkeys(found, 1 / len(found)) for word, found in speakers.items()}
