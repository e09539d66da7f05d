"""Tells English, Portuguese and Spanish apart, and from the languages that cannot be judged."""

import re
from collections import Counter
from functools import cache

from toolsift.authoring.lint.reading.actions import VERBS
from toolsift.authoring.lint.reading.words import LANGUAGES, Language, lexicon
from toolsift.catalog.cues import fold

_SAMPLE = 1500
_CODE = re.compile(r"`[^`]{0,200}`|\"[^\"]{0,80}\"|https?://\S+|(?<!\w)\w{1,40}_\w+")
_TOKEN = re.compile(r"[^\W\d_]+")
_LATIN = re.compile(r"[A-Za-zÀ-ɏḀ-ỿ]")
_OTHER_SCRIPT = re.compile(r"[^\W\d_A-Za-zÀ-ɏḀ-ỿ]")
_DENSE_SCRIPT = re.compile(r"[⺀-鿿가-힯]")
_LETTERS = {"pt": re.compile("[ãõ]|ç[ãõao]"), "es": re.compile("[ñ¿¡]|ión\\b")}
_FOREIGN_LETTER = re.compile(r"[äöëßèìòùîûåæøœĀ-ɏḀ-ỿ]")


def language_of(opening: str, whole: str) -> Language | None:
    """The opening sentence decides where it can, so that nothing appended changes the answer."""
    if _mostly_another_script(whole[:_SAMPLE]):
        return None
    for text, margin in ((opening, 1.5), (whole, 0.1)):
        (best, most), (_, second) = _votes(text[:_SAMPLE]).most_common(2)
        if most - second >= margin:
            return next((language for language in LANGUAGES if language == best), None)
    votes = _votes(whole[:_SAMPLE])
    if not any(votes.values()) and len(set(_TOKEN.findall(opening))) > 7:
        return None
    return max(LANGUAGES, key=lambda language: votes[language])


def _mostly_another_script(text: str) -> bool:
    if text.isascii():
        return False
    # One Chinese, Japanese or Korean character says as much as three Latin letters.
    other = len(_OTHER_SCRIPT.findall(text)) + 2 * len(_DENSE_SCRIPT.findall(text))
    return other > 0.5 * len(_LATIN.findall(text))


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
    for language, kinds in lexicon().items():
        verbs = [verb for forms in VERBS.values() for verb in forms.get(language, "").split()]
        for word in (*verbs, *(word for words in kinds.values() for word in words)):
            for form in (word, f"{word}s") if len(word) > 3 else (word,):
                speakers.setdefault(form, set()).add(language)
    return {word: dict.fromkeys(found, 1 / len(found)) for word, found in speakers.items()}
