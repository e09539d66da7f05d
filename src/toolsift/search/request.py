"""Reads a request as it was typed into the parts that are matched."""

import re
from dataclasses import dataclass
from functools import cache

from toolsift.text import lexicon
from toolsift.text.language import gloss, is_foreign
from toolsift.text.verbs import READING_ACTIONS, possible_actions, request_verbs
from toolsift.text.words import terms

MAX_READ_CHARACTERS = 2000
MAX_CLAUSES = 10
_MAX_IMPLIED = 2

_COURTESY = re.compile(
    r"^(?:\W+|(?:hey|hi|hello|please|por favor|kindly|also|then|and|so|but|now|first(?:ly)?"
    r"|second(?:ly)?|next|finally|lastly|additionally|furthermore|moreover|after that"
    r"|afterwards?|in addition|(?:can|could|would|will) you|help me(?: to)?"
    r"|i(?: also)?(?: would|'d)?(?: also)? (?:want|need|like)(?: you)?(?: to)?)\b)++",
    re.I,
)
_CLOSING = re.compile(r"(?:[\s,.?!]|\b(?:please|thanks|thank you|por favor)\b){1,20}$", re.I)
_QUESTION = re.compile(
    r"(?:what|which|who|how m(?:any|uch)|is|are|was|did|does|has|where|when|why)\b", re.I
)
_SHORTENED = "mr mrs ms dr sr sra st vs inc"
_URL = re.compile(r"https?://(?:www\.)?([^/\s]+)\S*")
_PATH = re.compile(r"(?<![\w/.:-])(?:[~.]?/[\w./-]++|[\w/-]++(?:\.\w++)+)")
_WRITES = re.compile(
    r"\b(?:sav|stor|writ|generat|creat|export|output|mak|put|produc|dump)(?:e|e?d|ing|ten)?\b"
    r".* (?:to|into|as|in|at|under) \W?$",
    re.I,
)
_DIGESTS = re.compile(r"\b(?:read|summar|analy[sz]|extract|compar|translat|based on)", re.I)


@dataclass(frozen=True, slots=True)
class Part:
    """The whole request, or a clause that may be a need of its own."""

    text: str
    terms: tuple[str, ...]
    action: frozenset[str]


@dataclass(frozen=True, slots=True)
class Request:
    text: str
    foreign: bool
    parts: tuple[Part, ...]
    """The whole, then each clause if there are several."""
    implied: tuple[str, ...] = ()
    """Needs that no clause states: a report that goes in `notes.md` has to be written there."""


def read_request(query: str, *, split: bool = True) -> Request:
    if len(query) > MAX_READ_CHARACTERS:
        # What is asked comes before or after whatever was pasted.
        query = f"{query[: MAX_READ_CHARACTERS // 2]}\n{query[-MAX_READ_CHARACTERS // 2 :]}"
    foreign = is_foreign(query)
    text = _plain(re.sub(r"[^\S\n]+", " ", query).strip(), foreign)
    clauses = _clauses(text, foreign) if split else []
    parts = tuple(_part(part, foreign) for part in (text, *clauses))
    return Request(query, foreign, parts, _implied(query))


def _implied(query: str) -> tuple[str, ...]:
    needs = ["fetch url"] if _URL.search(query) and _DIGESTS.search(query) else []
    for sentence in re.split(r"[.?!]\s", _URL.sub("url", query)):
        for path in _PATH.finditer(sentence):
            kind, before = _kind_of_path(path).rstrip("."), sentence[: path.start()][-300:]
            if kind.endswith("file") and _WRITES.search(before):
                needs.append(f"write {kind}")
            elif kind.endswith("file") and _DIGESTS.search(before):
                needs.append(f"read {kind}")
    return tuple(dict.fromkeys(needs))[:_MAX_IMPLIED]


def _part(text: str, foreign: bool) -> Part:
    # How politely a thing is asked must not change what is found.
    text = _COURTESY.sub("", _CLOSING.sub("", text)) or text
    bare = gloss(text) if foreign else text
    # "Who deleted it?" asks to read.
    action = READING_ACTIONS if _QUESTION.match(bare) else possible_actions(terms(bare)[:3])
    # The catalog may be in the request's language too.
    own = [term for term in terms(text) if len(term) > 3] if foreign else []
    return Part(text, tuple(dict.fromkeys(terms(bare) + own)), action)


def _plain(text: str, foreign: bool) -> str:
    """Values become their kinds, since a tool describes a file and never `/tmp/q3.txt`."""
    text = _PATH.sub(_kind_of_path, _URL.sub(r"\1 url", text))
    if foreign:
        return text
    short = _abbreviations()
    return re.sub(
        r"(?<![\w.])(?!Mrs?\b)\w{2,7}\b", lambda word: short.get(word[0].lower(), word[0]), text
    )


def _kind_of_path(found: re.Match[str]) -> str:
    path = found[0].rstrip(".")
    _, dot, ending = path.rpartition("/")[2].rpartition(".")
    kind = _file_kinds().get(ending.lower()) if dot else None
    if kind is None and not path.startswith(("/", "~", ".")):
        return found[0]
    return (f"{kind or ''} file".strip() if dot else "directory") + found[0][len(path) :]


def _clauses(text: str, foreign: bool) -> list[str]:
    pieces = (_COURTESY.sub("", piece).strip() for piece in _boundary(foreign).split(text))
    clauses = list(dict.fromkeys(piece for piece in pieces if _is_clause(piece)))
    if len(clauses) > MAX_CLAUSES:
        clauses = clauses[: MAX_CLAUSES // 2] + clauses[-MAX_CLAUSES // 2 :]
    return clauses if len(clauses) > 1 else []


def _is_clause(piece: str) -> bool:
    found = terms(piece)
    return len(found) > 1 or (len(found) == 1 and " " in piece)


@cache
def _boundary(foreign: bool) -> re.Pattern[str]:
    # No capital is asked of the next word: many people type none.
    shortened = "".join(rf"(?<!\b{word}\.)" for word in (*_SHORTENED.split(), r"\w\.\w"))
    sentence = rf"(?<=[.?!]){shortened}['\"]? |[;\n。；？]"
    if foreign:
        joint = r",? (?:[ey] )?(?:depois|luego|después|también|também) | [ey] (?=\w+ \w)"
    else:
        opening = rf"(?:{'|'.join(sorted(request_verbs()))}) |can you|could you|what|how"
        joint = (
            r",? (?:and then|and also|then|as well as|along with|after that|additionally|also,) "
            rf"|(?:, (?:and )?| and )(?=(?:please |finally,? |also )?(?:{opening}))"
        )
    return re.compile(f"{sentence}|{joint}", re.I)


@cache
def _abbreviations() -> dict[str, str]:
    return dict(lexicon.entries("abbreviations"))


@cache
def _file_kinds() -> dict[str, str]:
    return {end: kind for kind, ends in lexicon.entries("file kinds") for end in ends.split()}
