"""Several things named in one sentence."""

from collections.abc import Sequence


def first_few(items: Sequence[object], limit: int) -> str:
    """Such as `a, b and 3 more`."""
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(str, items[:limit])) + more
