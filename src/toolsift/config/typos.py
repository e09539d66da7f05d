"""Tells a slip of the finger from a key that belongs to somebody else."""

from collections.abc import Iterable

from toolsift.base.files import fold_key


def is_typo(key: str, known: Iterable[str]) -> bool:
    """Whether the key is one slip from a known one, or two from a long one."""
    typed = fold_key(key)
    return any(
        _within(typed, name, 2 if len(name) >= 9 else 1) or typed == f"{name[:-1]}ies"
        for name in map(fold_key, known)
    )


def _within(one: str, other: str, slips: int) -> bool:
    """A slip drops, adds or changes a letter, or swaps two."""
    if abs(len(one) - len(other)) > slips:
        return False
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    if not one or not other:
        return len(one + other) <= slips
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[1::-1]:
        rests.append((one[2:], other[2:]))
    return slips > 0 and any(_within(*rest, slips - 1) for rest in rests)
