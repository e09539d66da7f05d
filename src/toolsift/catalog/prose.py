"""Parses a description into a card, from its headings or from the cues in free prose."""

import re

from toolsift.catalog.card import Card

MAX_PARSED_CHARACTERS = 20_000
_SHORT_PURPOSE = 40

# English, Portuguese and Spanish. The first match wins, so negations come first.
_HEADINGS = {
    "avoid_when": r"(?:do not|don'?t|never) use(?: (?:this tool |this |it )?(?:when|for|if))?"
    r"|when not to use(?: this tool| it)?|not (?:recommended )?for|avoid(?: when)?"
    r"|n[aã]o us(?:e|ar)(?: quando)?|quando n[aã]o usar|no us(?:e|ar)(?: cuando)?"
    r"|cu[aá]ndo no usar(?:l[oa])?",
    "use_when": r"use (?:this tool |this |it )?(?:when|for|to|if)(?: you need to| you want to)?"
    r"|when to use(?: this tool| it)?|best for|use ?cases?|usage(?: guidance| guidelines| tips)?"
    r"|guidelines|us[ea]r? (?:quando|cuando)|[uú]sal[oa] cuando|quando usar"
    r"|cu[aá]ndo usar(?:l[oa])?",
    "limitations": r"limitations?|limits?|constraints?|restrictions?|caveats?|warnings?"
    r"|prerequisites?|requirements?|common mistakes|limita[cç][oõ]es|limitaciones"
    r"|restri[cç][oõ]es|restricciones",
    "parameters": r"(?:required |optional |key )?(?:parameters?|params|args|arguments?|inputs?)"
    r"|par[aâá]metros|argumentos",
    "output": r"returns?|output(?: format)?|response(?: format)?|results?|raises|errors?"
    r"|retorna|retorno|sa[ií]da|devuelve|salida",
    "examples": r"(?:usage |prompt )?examples?(?: usage| \d+)?|exemplos?|ejemplos?",
    "purpose": r"purpose|description|summary|overview|objetivo|prop[oó]sito|finalidade"
    r"|descri[cç][aã]o|descripci[oó]n",
    "details": r"notes?|hints?|tips?|important|details|notas?|observa[cç][oõ]es",
}
_ANY_HEADING = "|".join(f"(?P<{part}>{words})" for part, words in _HEADINGS.items())
_HEADING = re.compile(
    rf"[^\w\s]{{0,6}} ?[*_]{{0,2}}(?:{_ANY_HEADING})[*_]{{0,2}} ?(?::[*_]{{0,2}}|>|$) *", re.I
)
_CLOSING_TAG = re.compile(r"</\w+>$")
_DOCSTRING_FIELD = re.compile(
    r"[:@](?:(?P<parameters>param|arg|type)|(?P<output>returns?|raises))\b"
)

_CUES = {
    "avoid_when": r"\b(?:do not|don't|never|should not|shouldn't|must not) (?:be )?(?:use|call)"
    r"|\b(?:use|prefer|call|see) .{1,60} instead\b(?! of)|^not (?:for|intended|suitable|meant)\b"
    r"|^avoid\b|^(?:for|to) [^,]{1,80}, (?:use|call|prefer) (?!this\b|it\b)"
    r"|\bn[aã]o (?:[oa] )?(?:use|utilize)\b|\bno (?:l[oa] )?(?:uses?|utilices?)\b"
    r"|\ben su lugar\b",
    "use_when": r"^(?:only |always )?(?:use|call|prefer) (?:this|it|when|for|to|if|after|before)\b"
    r"|\b(?:useful|ideal|best|perfect|great|helpful|suitable) (?:for|when|if)\b"
    r"|\b(?:should|must) (?:only )?(?:be used|be called|use this|call this)\b"
    r"|^(?:use|utilize|usa|[uú]s[ae]l[oa])(?:-[oa])? (?:esta|quando|cuando|para|se|si)\b"
    r"|\b[uú]til (?:para|quando|cuando)\b",
    "limitations": r"\b(?:does not|doesn't|cannot|can't|will not|won't|not supported|limited to"
    r"|at most|maximum of|no more than|rate.limit\w*|irreversible|only (?:works|supports|returns"
    r"|available))\b|^(?:only|requires?)\b"
    r"|\b(?:n[aã]o (?:retorna|inclui|suporta|pode)|no (?:devuelve|incluye|admite|puede)"
    r"|no m[aá]ximo|como m[aá]ximo|limitad[oa] a)\b|^(?:apenas|somente|s[oó]lo|requer|requiere)\b",
    "output": r"^(?:it |this tool |the tool )?(?:returns?|outputs?|retorna|devuelve|devolve)\b"
    r"|^(?:the )?(?:response|result|output)s? (?:is|are|includes?|contains?)\b",
    "examples": r"^(?:for example|e\.g\.|por exemplo|por ejemplo)",
}
_CUE_PATTERNS = {part: re.compile(cue, re.I) for part, cue in _CUES.items()}
_SENTENCE_END = re.compile(
    r"(?<!e\.g\.)(?<!i\.e\.)(?<!\b\d\.)(?<=[.!?]) +(?=[^a-z ])|(?<=[。！？])"
)
_BULLET = re.compile(r"(?:[-*•]|\d{1,2}[.)]) +")


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(" ".join(text.split())) if sentence]


def parse_card(description: str) -> Card:
    parts: dict[str, list[str]] = {part: [] for part in _HEADINGS}
    for part, passage in _passages(description[:MAX_PARSED_CHARACTERS]):
        if part in ("purpose", "details"):
            _sort_prose(passage, parts)
        else:
            parts[part].append(passage)
    if rest := description[MAX_PARSED_CHARACTERS:].strip():
        parts["details"].append(rest)
    return Card(**{part: " ".join(passages) for part, passages in parts.items()})


def _sort_prose(passage: str, parts: dict[str, list[str]]) -> None:
    for sentence in sentences(passage):
        cued = next((part for part, cue in _CUE_PATTERNS.items() if cue.search(sentence)), None)
        purpose = parts["purpose"]
        terse = len(purpose) == 1 and len(purpose[0]) < _SHORT_PURPOSE and not parts["details"]
        # The opening sentence is the purpose however it is worded: "Returns the time."
        opens = not purpose and cued != "avoid_when"
        parts["purpose" if opens or (terse and not cued) else cued or "details"].append(sentence)


def _passages(description: str) -> list[tuple[str, str]]:
    """Paragraphs and list items, each with the part whose heading stands over it."""
    passages: list[tuple[str, str]] = []
    part, fenced, continues, has_text = "purpose", False, False, False
    for line in _lines(description):
        if line.startswith("```"):
            fenced = fenced != (line.count("```") == 1)
        if fenced or line.startswith("```"):
            passages.append(("examples", line))
            continues = False
            continue
        if not line or _CLOSING_TAG.match(line):
            # A blank line ends a section, unless the section has yet to begin.
            part, continues = "details" if has_text else part, False
            continue
        heading, line = _split_heading(line)
        if heading:
            part, continues, has_text = heading, False, False
        if not line:
            continue
        if continues and not _BULLET.match(line):
            passages[-1] = (part, f"{passages[-1][1]} {line}")
        else:
            passages.append((part, line))
        continues = has_text = True
    return passages


def _lines(description: str) -> list[str]:
    """Lines, with a break before each heading that follows a sentence on the same line."""
    lines = []
    for line in description.splitlines():
        pieces = [""]
        for sentence in sentences(line):
            heading = _HEADING.match(sentence)
            if pieces[-1] and heading and ":" in heading[0]:
                pieces.append(sentence)
            else:
                pieces[-1] = f"{pieces[-1]} {sentence}".lstrip()
        lines.extend(pieces)
    return lines


def _split_heading(line: str) -> tuple[str | None, str]:
    if field := _DOCSTRING_FIELD.match(line):
        return field.lastgroup, line[field.end() :].lstrip(": ")
    # "- limit: the page size" is a parameter's note, not a heading.
    heading = None if _BULLET.match(line) else _HEADING.match(line)
    if heading and not (line[0].islower() and heading.end() < len(line) and _is_name(heading[0])):
        return heading.lastgroup, line[heading.end() :]
    return ("details", line.lstrip("# ")) if line.startswith("#") else (None, line)


def _is_name(heading: str) -> bool:
    """Whether a lower-case `word:` is more likely a parameter than a heading."""
    word = heading.strip(": ")
    return word in {"limit", "description", "summary", "input", "output", "note", "notes"}
