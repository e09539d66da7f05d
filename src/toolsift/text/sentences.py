"""Splits prose into sentences, past abbreviations and list numbers."""

import re

_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!\bex\.)(?<!\bej\.)(?<!\bvs\.)(?<!\.\.)(?<!^\d\.)(?<!^\d\d\.)"
    r"(?: (?=[^a-z])|(?<=[\w)]{3}\.)(?<!etc\.)(?<!incl\.)(?<!prox\.)(?<!max\.)(?<!min\.) )"
    r"|(?<= [iI][dDtT]\.) |(?<=[。！？])|(?<=\w\w[.!?]['\"”’]) (?=[A-Z][a-z])"
)
_MAY_END = re.compile(r"[.!?]['\"]? ")


def sentences(text: str) -> list[str]:
    line = " ".join(text.split())
    whole = line.isascii() and not _MAY_END.search(line)
    pieces = [line] if whole else _SENTENCE_END.split(line)
    return [sentence for piece in pieces if (sentence := piece.strip())]
