"""Mistyped keys. rapidfuzz is slow to import, so a file with no near miss never loads it."""

from collections.abc import Collection, Iterable

from toolsift.base.files import fold_key


def is_typo(key: str, known: Iterable[str]) -> bool:
    """Whether the key is one edit from a known one, or two from a long one."""
    typed = fold_key(key)
    return any(
        _within(typed, name, 2 if len(name) >= 9 else 1) or typed == f"{name[:-1]}ies"
        for name in map(fold_key, known)
    )


def _within(one: str, other: str, edits: int) -> bool:
    """An edit drops, adds or changes a letter, or swaps two."""
    least = max(abs(len(one) - len(other)), len({*one} - {*other}), len({*other} - {*one}))
    if least > edits:
        return False
    from rapidfuzz.distance import OSA

    return OSA.distance(one, other, score_cutoff=edits) <= edits


def suggest_key(key: object, known: Collection[str]) -> str:
    """A sentence that names the nearest known key, or all of them if none is near."""
    from rapidfuzz import fuzz, process

    by_name = {name: fold_key(name) for name in known}
    nearest = process.extractOne(fold_key(key), by_name, scorer=fuzz.ratio, score_cutoff=70)
    return f"Did you mean `{nearest[2]}`?" if nearest else f"Use: {', '.join(known)}."
