"""How a text is laid out: its lines, labels and embedded JSON, and whether it is a document."""

import json
import re
from collections.abc import Iterator
from typing import Any

from toolsift.authoring.check.extraction.mention import Voice
from toolsift.authoring.check.extraction.words import stems
from toolsift.text.verbs import READING_VERBS

MAX_LINE = 2000
MAX_SENTENCE = 400

_MAX_JSON_TRIES = 200
_LONGEST_REPLY, _LONGEST_WITH_HEADINGS = 2000, 300
_BULLET = re.compile(r"\s*(?:[-*+•>]|\d+[.)])\s+")
_QUOTED = re.compile(
    r"^(?:commit:? '?[0-9a-f]{7,}|diff --git |@@ -\d|#!/|(?:from \S+ )?import \S+$|def \w+\("
    r"|#include|[0-9a-f]{7,40} \w.*\n[0-9a-f]{7,40} \w|subject: |<!doctype|copyright "
    r"|\[(?:file|dir)\] |(?:the )?mit licen[sc]e|\Afix (?!the )\w"
    r"|(?-i:feat|chore|refactor|fix(?=\())(?:\(\w+\))?: )",
    re.I | re.M,
)
_DOCUMENT = re.compile(r"^(?:#{1,6} \S|```|={3,}$|-{3,}$)", re.M)
_MANUAL = re.compile(
    r"^[#*\d. ]{0,9}(?:installation|install|usage|licen[sc]e|contributing|getting started"
    r"|quick ?start"
    r"|changelog|readme|features)[*: ]{0,4}$|\b(?:pip|npm|brew|apt|cargo) install\b",
    re.I | re.M,
)
_SETTLED = re.compile(
    r"^\W*\[x\]|[✓✔✅☑]|^(?:you(?:'re| are) )?(?:ready|all set|good to go)\b[^.]*\.?$"
    r"|[:(—-] ?(?:done|ok|met|satisfied|completed?|saved|passed|approved|optional|yes)\)?\.?$"
    r"|^[^.]*\bnot (?:required|needed)[^.]*\.?$",
    re.I,
)
_SOFTWARE = re.compile(r"\b(?:python|node|java|npm|pip|install\w*)\b|\d\.\d", re.I)


def split_json(text: str) -> tuple[str, list[Any]]:
    """The prose, and the JSON objects and arrays that stood in it."""
    prose, values, position = [], [], 0
    opening = re.compile(r'\{\s*"|\[\s*[{"]')
    scan = 0
    for _ in range(_MAX_JSON_TRIES):
        if not (match := opening.search(text, scan)):
            break
        scan = match.end()
        labelled = text[max(0, match.start() - 3) : match.start()].rstrip().endswith((":", "="))
        if labelled and match[0][0] == "[" and match[0][-1] == '"':
            continue  # A list of names belongs with its label.
        try:
            value, scan = json.JSONDecoder().raw_decode(text, match.start())
        except (ValueError, RecursionError):
            continue
        prose.append(text[position : match.start()])
        values.append(value)
        position = scan
    return re.sub(r"```json\s*```", "", "\n".join([*prose, text[position:]])), values


def voice_of(text: str, topic: frozenset[str]) -> Voice:
    """Whether a text is the server's reply, or a document that it passes on."""
    if _QUOTED.search(text) or _MANUAL.search(text):
        return Voice.CONTENT
    opening = stems(text.strip().partition("\n")[0][:200])
    if opening & (topic - stems(READING_VERBS) | stems("result status next warning")):
        return Voice.REPLY
    longest = _LONGEST_WITH_HEADINGS if _DOCUMENT.search(text) else _LONGEST_REPLY
    return Voice.RECORD if len(text) > longest else Voice.REPLY


def lines(text: str) -> Iterator[tuple[str, str]]:
    """Each line, rejoined where it was wrapped, with the heading that it stands under."""
    text = re.sub(r"(?<=[a-z,])\r?\n(?=[a-z]+[ .,][^:\n]*$)", " ", text, flags=re.M)
    text = re.sub(r"<(\w+)>([^<>]+)</\1>", _tag_as_line, text)
    # Pydantic puts a field's name on one line, and "Field required" on the next.
    text = re.sub(r"^(\S+)\n +Field required.*", r"\1 Field required", text, flags=re.M)
    heading, count = "", 0
    for raw in text.splitlines():
        if not (line := raw.strip()):
            continue
        if line.startswith("#") or (line.rstrip("*").endswith(":") and len(line) < 80):
            heading, count = sentences(plain(line))[-1] if plain(line) else "", 0
            if len(line.split()) < 5:
                continue
            yield line, ""
            continue
        if count and not (_BULLET.match(raw) or raw[0].isspace()):
            heading = ""
        count += 1
        yield from (
            (part, heading) for part in ([line] if len(line) <= MAX_LINE else sentences(line))
        )


def _tag_as_line(tag: re.Match[str]) -> str:
    if tag[1] in ("b", "i", "em", "strong", "code"):
        return tag[2]
    return f"\n{tag[2]}\n" if tag[1] in ("p", "li", "div", "span") else f"\n{tag[1]}: {tag[2]}\n"


def plain(line: str) -> str:
    """The line without its markup."""
    line = re.sub(r"\*\*|</?\w{1,8}>", "", line.replace("’", "'"))
    line = re.sub(r"^(?:\d+[.)] |[^\w`'\"./]+)+", "", line)
    line = re.sub(r"^(\w+)\] ", r"\1: ", line)
    return " ".join(
        re.sub(r"\s(?:->|=>|→|\|)\s", ": ", " ".join(line.split()).rstrip("| ")).split()
    )


def sentences(text: str) -> list[str]:
    parts = re.split(r"(?<=[.!?;])\s+", re.sub(r" (?:—|–|--?) |—", ": ", text))
    return [part.rstrip(";")[:MAX_SENTENCE] for part in parts if part]


def pairs(sentence: str) -> dict[str, Any]:
    """The fields of `name: value`, or of `a=1 b=2`."""
    found = re.findall(r"([\w.-]+)=(\"[^\"]*\"|[^\s,]+)", sentence)
    if not found and (match := re.fullmatch(r"([^:=]{1,60}?) ?[:=] ?(.+?)\.?", sentence)):
        found = [(match[1], match[2])]
    flags = {"true": True, "false": False}
    return {key: flags.get(value.lower(), value.strip('"[]')) for key, value in found}


def is_settled(line: str) -> bool:
    return bool(_SETTLED.search(line)) and not re.search(r"\b(?:but|must|missing)\b", line)


def is_open_item(line: str) -> bool:
    return bool(re.match(r"(?:[-*] )?(?:\[ \]|[✗✘❌☐])", line))


def is_software(name: str) -> bool:
    return bool(_SOFTWARE.search(name))
