"""How a text is laid out: its lines, labels and embedded JSON, and whether it is a document."""

import json
import re
from collections.abc import Iterator
from typing import Any

MAX_LINE = 2000
MAX_SENTENCE = 400

_MAX_JSON_TRIES = 200
_LONGEST_REPLY, _LONGEST_WITH_HEADINGS = 2000, 300
_BULLET = re.compile(r"\s*(?:[-*+•>]|\d+[.)])\s+")
_FILE = re.compile(
    r"^(?:commit:? '?[0-9a-f]{7,}|diff --git |#!/|(?:from \S+ )?import \S+$|def \w+\(|<!doctype"
    r"|[0-9a-f]{7,40} \w.*\n[0-9a-f]{7,40} \w|subject: |copyright |\[(?:file|dir)\] "
    r"|#+ (?:install|usage|licen[sc]e|contributing|getting started|changelog))"
    r"|\b(?:pip|npm|brew|apt|cargo) install\b",
    re.I | re.M,
)
_DOCUMENT = re.compile(r"^(?:#{1,6} \S|```|={3,}$|-{3,}$)", re.M)
_SETTLED = re.compile(r"^\W*\[x\]|[✓✔✅☑]|[:(—-] ?(?:done|ok|met|passed|optional|yes)\W*$", re.I)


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


def is_file(text: str) -> bool:
    return bool(_FILE.search(text))


def is_document(text: str) -> bool:
    return len(text) > (_LONGEST_WITH_HEADINGS if _DOCUMENT.search(text) else _LONGEST_REPLY)


def lines(text: str) -> Iterator[tuple[str, str]]:
    """Each line, rejoined where it was wrapped, with the heading that it stands under."""
    text = re.sub(r"(?<=[a-z,])\r?\n(?=[a-z]+[ .,][^:\n]*$)", " ", text, flags=re.M)
    text = re.sub(r"</?(?:b|i|em|strong|code)>", "", text)
    text = re.sub(r"<(\w{2,})>([^<>]+)</\1>", r"\n\1: \2\n", text)
    # Pydantic puts a field's name on one line, and "Field required" on the next.
    text = re.sub(r"^(\S+)\n +Field required.*", r"\1 Field required", text, flags=re.M)
    heading, count = "", 0
    for raw in text.splitlines():
        if not (line := raw.strip()):
            continue
        if line.startswith("#") or (line.rstrip("*").endswith(":") and len(line) < 80):
            heading, count = sentences(plain(line))[-1] if plain(line) else "", 0
            if len(line.split()) >= 5:
                yield line, ""
            continue
        if count and not (_BULLET.match(raw) or raw[0].isspace()):
            heading = ""
        count += 1
        yield from (
            (part, heading) for part in ([line] if len(line) <= MAX_LINE else sentences(line))
        )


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
