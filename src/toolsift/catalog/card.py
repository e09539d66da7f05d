"""A description, sorted into the parts that each stage of disclosure shows.

It is parsed from its headings, or from the cues in free prose.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

from toolsift.catalog.cues import LABELS, TOPICS, cue, cued_part
from toolsift.text.sentences import sentences
from toolsift.text.words import fold


@dataclass(frozen=True, slots=True)
class Card:
    """Each part is plain text, empty where the description has none."""

    purpose: str = ""
    """What the tool does: the opening sentence or two."""
    details: str = ""
    """The rest of the prose that belongs to no other part."""
    use_when: str = ""
    avoid_when: str = ""
    limitations: str = ""
    parameters: str = ""
    output: str = ""
    examples: str = ""


MAX_PARSED_CHARACTERS = 20_000
_SHORT_PURPOSE = 40
_LEAD = 30
_PROSE = ("purpose", "details")

_BEFORE_CAPITAL = re.compile(
    r"[.!?;:)] (?=[*A-ZÚ])|[a-z] (?=(?:Args|Returns|Limitations|Use when|Do not use when):)"
)
_BULLET = re.compile(r"(?:[-*•]|\d{1,2}[.)]) ")
_RULE = re.compile(r"[-=_*~]{3,}")
_ENTRY = re.compile(r"[`'\"*]{0,2}[\w.\[\]-]{1,64}[`'\"*]{0,2}(?: ?\([^)]{1,60}\))?: ")
_TAG = re.compile(r"<(/?)([A-Za-z_ -]{1,30})>")
_DOCSTRING_FIELD = re.compile(
    r"[:@](?:(?P<parameters>param|arg|type)|(?P<output>returns?|rtype))\b"
)
_TITLE = re.compile(
    r"#{1,6} (?P<marked>.{1,80})$"
    r"|(?:[^\w\s*]{1,3} ?)?\*\*(?P<bold>[^*]{1,70})(?::\*\*|\*\*:|\*\*$)"
    r"|(?:[^\w\s]{1,3} ?)?(?P<alone>[A-ZÀ-Ú][^.:,]{1,45}):$"
    r"|(?P<inline>[A-ZÀ-Ú]\w{1,20}(?: \w{1,20})?): "
)
_OPEN_ENDED = re.compile(
    r"(?:[,(/&-]|\b(?:the|an?|of|to|in|on|for|with|from|by|and|or|as|at|is|are|using|use|via"
    r"|de|d[oa]|del|e[mn]?|y|o|el|la|com|con|para|por|que|um|una?))$"
)
_USE_TO = re.compile(r"(?:use|call|usa|utili[zc][ea]) (?:\w{1,12} ){0,2}(?:to|para) ")
_PLAIN_OPENER = re.compile(
    r"(?:only|use|call|do not|don't|never|not|avoid|it (?:does not|doesn't|cannot|can't|only)"
    r"|does not|cannot|requires|nao|no|apenas|somente|so|solo|us[ea]l?[oa]?|utili[zc][ea]l?[oa]?"
    r"|for example|if|when|se|si)\b|\S{1,64}(?:\(|_\w{1,40}(?::| is ))|[{\[] ?\""
)
# In lower case and before a note, these name a parameter more often than a section.
_PARAMETER_NAMES = {"limit", "description", "summary", "input", "output", "note", "notes", "limite"}


class Statement(NamedTuple):
    """A sentence, a list item or a block of code."""

    part: str
    """The field of `Card` that it belongs to."""
    text: str
    headed: bool
    """Whether a heading put it there, and not its own wording."""


def parse_card(description: str) -> Card:
    """Sort the text into parts. Only markup and labels such as `Use when:` are left out."""
    found = statements(description)
    if found and not any(statement.part == "purpose" for statement in found):
        # Stage one shows the purpose alone, so the nearest thing to one stands in.
        plain = (n for n, each in enumerate(found) if each.part == "details" or not each.headed)
        if (first := next(plain, None)) is not None:
            found[first] = found[first]._replace(part="purpose")
    parts: dict[str, list[str]] = {field.name: [] for field in fields(Card)}
    for statement in found:
        parts[statement.part].append(statement.text)
    if rest := description[MAX_PARSED_CHARACTERS:].strip():
        parts["details"].append(rest)
    return Card(**{part: " ".join(texts) for part, texts in parts.items()})


def statements(description: str) -> list[Statement]:
    """The first `MAX_PARSED_CHARACTERS`, in order, each with its part."""
    return list(_statements(description[:MAX_PARSED_CHARACTERS]))


@lru_cache(maxsize=4096)
def _statements(description: str) -> tuple[Statement, ...]:
    """Cached, as search and lint both parse each description, and servers list theirs again."""
    found: list[Statement] = []
    purpose: list[str] = []
    for passage in _passages(description):
        text = " ".join(passage.lines)
        if passage.verbatim:
            found.append(Statement(passage.part, text, True))
            continue
        for position, sentence in enumerate(sentences(text)):
            if passage.part in _PROSE:
                part = _prose_part(sentence, passage.part, purpose, found[-1] if found else None)
            else:
                part = _section_part(sentence, passage.part, position)
            if part == "purpose":
                sentence = sentence.removeprefix("1. ").removeprefix("- ")
                purpose.append(sentence)
            found.append(Statement(part, sentence, part == passage.part and part not in _PROSE))
    return tuple(found)


def _prose_part(sentence: str, section: str, purpose: list[str], last: Statement | None) -> str:
    cued = cued_part(sentence)
    if not purpose:
        opens = section == "purpose" and (last is None or last.headed or cued == "output")
        if not cued or (opens and _reads_as_purpose(fold(sentence))):
            return "purpose"
    follows = last is not None and last.part == "purpose"
    terse = follows and len(purpose) == 1 and len(purpose[0]) < _SHORT_PURPOSE
    return cued or ("purpose" if terse and not _BULLET.match(sentence) else "details")


def _reads_as_purpose(folded: str) -> bool:
    """An opening sentence is the purpose even with a cue in it: "Returns the time." """
    guides = any(cue(part).search(folded, 0, _LEAD) for part in ("use_when", "avoid_when"))
    return bool(_USE_TO.match(folded)) or not (guides or _PLAIN_OPENER.match(folded))


def _section_part(sentence: str, section: str, position: int) -> str:
    """A heading's part, unless the sentence plainly turns to guidance of its own."""
    if section == "use_when" or (position and section in ("output", "parameters")):
        folded = fold(sentence[bullet.end() :] if (bullet := _BULLET.match(sentence)) else sentence)
        if cue("avoid_when").match(folded):
            return "avoid_when"
        if section == "output" and cue("use_when").match(folded):
            return "use_when"
    return section


@dataclass(slots=True)
class _Passage:
    part: str
    lines: list[str]
    verbatim: bool = False


@dataclass(slots=True)
class _Section:
    part: str
    indent: int = 0
    enclosing: bool = False
    """A Markdown heading or a tag: blank lines do not end it."""
    listed: bool = False
    """Its heading is a list item, as the next one will be."""
    has_text: bool = False

    def ends_at(self, indent: int, line: str, after_blank: bool) -> bool:
        if self.enclosing or not self.has_text or not after_blank:
            return False
        return self.part in _PROSE or (indent <= self.indent and not _BULLET.match(line))


def _passages(description: str) -> list[_Passage]:
    """Paragraphs and list items, each with the part whose heading stands over it."""
    passages: list[_Passage] = []
    section, after_blank, joinable = _Section("purpose"), False, False
    for indent, line, code in _lines(description):
        if not line:
            after_blank, joinable = True, False
            continue
        if code:
            part = section.part if section.part in ("output", "parameters") else "examples"
            passages.append(_Passage(part, [line], verbatim=True))
            section.has_text, joinable = True, False
            continue
        opened, title, line = _split_heading(line, indent, section)
        if opened:
            section, joinable = opened, False
        elif section.ends_at(indent, line, after_blank):
            section = _Section("details")
        after_blank = False
        if title:
            passages.append(_Passage(section.part, [title], verbatim=True))
        if not line:
            continue
        if joinable and _continues(passages[-1].lines[-1], line):
            passages[-1].lines.append(line)
        else:
            passages.append(_Passage(section.part, [line]))
        section.has_text = joinable = True
    return passages


def _continues(previous: str, line: str) -> bool:
    """Whether a line break only wraps a sentence."""
    if _BULLET.match(line) or _ENTRY.match(line):
        return False
    return not line[0].isupper() or bool(_OPEN_ENDED.search(previous[-12:]))


def _lines(description: str) -> Iterator[tuple[int, str, bool]]:
    """Each line's indent, its text and whether it is code. A label in mid-line starts a new one."""
    block: list[str] = []
    for raw in description.splitlines():
        line = " ".join(raw.split())
        if block or line.startswith("```"):
            block.append(line)
            if line.count("```") > (len(block) == 1):
                yield 0, " ".join(filter(None, block)), True
                block = []
        elif not _RULE.fullmatch(line):
            indent = len(raw) - len(raw.lstrip())
            yield from ((indent, piece, False) for piece in _split_at_labels(line))
    if block:
        yield 0, " ".join(filter(None, block)), True


def _split_at_labels(line: str) -> list[str]:
    if ":" not in line:
        return [line]
    folded = fold(line)
    starts, taken = [0], 0
    for gap in _BEFORE_CAPITAL.finditer(line):
        label = _label().match(folded, gap.end()) if gap.end() >= taken else None
        if label and ":" in label[0] and not _BULLET.fullmatch(line, 0, gap.end()):
            starts.append(gap.end())
            taken = label.end()
    return [line[start:end].strip() for start, end in pairwise([*starts, len(line)])]


def _split_heading(line: str, indent: int, section: _Section) -> tuple[_Section | None, str, str]:
    """The section that a line opens, the title to keep, and the rest of the line."""
    folded = fold(line)
    if field := _DOCSTRING_FIELD.match(folded):
        return _Section(str(field.lastgroup), indent), "", line[field.end() :].lstrip(": ")
    if tag := _TAG.match(line):
        return _open_tag(tag, indent, line[tag.end() :].strip())
    marked = line.startswith("#")
    if (label := _label().match(folded)) and not _is_entry(line, label, indent, section):
        opened = _Section(str(label.lastgroup), indent, marked, bool(_BULLET.match(line)))
        return opened, "", line[label.end() :]
    title = None if _BULLET.match(line) else _TITLE.match(line)
    if not title or (section.has_text and section.part not in _PROSE and indent > section.indent):
        return None, "", line
    words = title[str(title.lastgroup)].strip("*: ")
    topic = _topic(words)
    if not topic and (title["inline"] or (title["alone"] and section.part in _PROSE)):
        return None, "", line
    if title["alone"] and section.part == "purpose" and not section.has_text and " " in words:
        return None, "", line  # "Returns these fields:" may be all the purpose there is.
    return _Section(topic or "details", indent, marked), f"{words}:", line[title.end() :].strip()


def _open_tag(tag: re.Match[str], indent: int, rest: str) -> tuple[_Section, str, str]:
    if tag[1]:
        return _Section("details", indent), "", rest
    name = tag[2].replace("_", " ")
    label = _label().match(fold(name))
    part = str(label.lastgroup) if label else _topic(name) or "details"
    inner = rest.removesuffix(f"</{tag[2]}>")
    return _Section(part, indent, enclosing=inner == rest), "" if label else f"{name}:", inner


def _is_entry(line: str, label: re.Match[str], indent: int, section: _Section) -> bool:
    """Whether `limit: the page size` is a note in a list, and not a heading."""
    if label.end() == len(line):
        return False
    if _BULLET.match(line):
        return section.part not in _PROSE and not (section.listed and indent <= section.indent)
    nested = section.part in ("parameters", "output") and indent > section.indent
    return line[0].islower() and (nested or label[0].strip(": ") in _PARAMETER_NAMES)


def _topic(title: str) -> str | None:
    folded = fold(title)
    return next((part for part, words in TOPICS.items() if re.search(words, folded)), None)


@cache
def _label() -> re.Pattern[str]:
    labels = "|".join(f"(?P<{part}>{words})" for part, words in LABELS.items())
    return re.compile(rf"[^\w\s]{{0,6}} ?[*_]{{0,2}}(?:{labels})[*_]{{0,2}} ?(?::[*_]{{0,2}}|$) ?")
