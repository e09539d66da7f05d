"""Shortens text: prose for a reader, or data that must stay as it came."""


def truncate(text: str, limit: int) -> str:
    """The first `limit` characters unchanged, and a mark if there were more."""
    return text if len(text) <= limit else text[:limit] + "…"


def clip(text: str, limit: int) -> str:
    """One line of at most `limit` characters, cut at a sentence or a word where it can be.

    A server's text never keeps its line breaks, so it cannot pose as another hit.
    """
    line = " ".join(text[: limit * 8].split())
    if len(line) <= limit and len(text) <= limit * 8:
        return line
    head = line[: limit - 1]
    if (sentence := head.rfind(". ")) > limit // 2:
        return head[: sentence + 1]
    word = head.rfind(" ")
    return (head[:word] if word > limit // 2 else head).rstrip(",;: ") + "…"
