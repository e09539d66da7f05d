"""Walks a payload, text or JSON, and keeps track of whose words each part is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from toolsift.authoring.check.extraction import fields, layout
from toolsift.authoring.check.extraction.mention import Context, Mention, Voice
from toolsift.authoring.check.extraction.sentences import STEP_VERBS, about, in_sentence, is_quoted
from toolsift.authoring.check.extraction.words import is_artifact, is_state, stems
from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.text.verbs import READING_VERBS
from toolsift.text.words import words

_MAX_DEPTH = 40
_WRAPPERS = ("result", "text", "content", "output", "data", "response")
_CHECKLISTS = ("checks", "checklist", "gates", "gate", "gating", "steps", "readiness")
_CODE = re.compile(r"[A-Za-z]+(?:[_.:-][A-Za-z]+)+|[A-Z]?[a-z]+(?:[A-Z][a-z]+)+")
_CODE_KEYS = fields.STATUS_KEYS | {"error", "reason", "type"}
_NO_STEP = re.compile(
    r"(?:none|null|n/a|no|nothing|false|true|yes|all)\b|https?://|[\d\W]*$"
    r"|[@\w./-]+ ?(?:[<>=~^!]=?|@) ?[\d*]|.*(?:\b(?:python|node|java|npm|pip|install)|\d\.\d)",
    re.I,
)
"""What a field such as `requires` holds when it asks for nothing, or for software."""


@dataclass(frozen=True, slots=True)
class Place:
    context: Context
    voice: Voice
    topic: str = ""
    """The tool that replied. A text that opens with its words is its reply, in any layout."""
    path: str = ""
    key: str = ""
    depth: int = 0
    wanted: bool = False
    """Under a field such as `next_step`, where no wording is needed to make a demand."""

    def at(self, key: str, voice: Voice) -> "Place":
        path = f"{self.path}.{key}" if self.path else key
        return replace(self, voice=voice, path=path, key=key, depth=self.depth + 1)

    def said(self, mentions: list[Mention], quote: str) -> list[Mention]:
        return [replace(mention, quote=quote, where=self.path) for mention in mentions]


def walk(value: Any, place: Place) -> Iterator[Mention]:
    if place.voice is Voice.CONTENT or place.depth > _MAX_DEPTH:
        return
    deeper = replace(place, depth=place.depth + 1)
    if isinstance(value, list):
        speaking = place.wanted or fields.SPEAKING_KEYS.intersection(words(place.key))
        alone = len(value) == 1 and not place.path
        voice = place.voice if speaking or alone else max(place.voice, Voice.RECORD)
        for position, item in enumerate(value):
            yield from walk(item, replace(deeper, voice=voice, path=f"{place.path}[{position}]"))
    elif isinstance(value, dict):
        wraps = len(value) == 1 and not place.path and (key := next(iter(value))) in _WRAPPERS
        yield from walk(value[key], deeper) if wraps else _record(value, place)
    elif isinstance(value, str) and place.wanted:
        yield from place.said(_wanted(value, place), f"{place.key}: {value}")
    elif isinstance(value, str) and not value.isalnum():
        yield from _text(value, deeper)


def _record(record: JsonObject, place: Place) -> list[Mention]:
    if "properties" in record and record.get("type") == "object":
        return []  # A JSON Schema, whose `required` is about some other document.
    # Under `requires`, "saved" is the state that is wanted, and not the state that it is in.
    if place.wanted and fields.is_met({k: v for k, v in record.items() if k != "state"}):
        return []
    if place.wanted and (name := fields.name_in(record)):
        found = _wanted(name, place)
        if isinstance(tool := record.get("tool"), str):
            found = [replace(one, tool=tool, is_call=name == tool) for one in found]
        return place.said(found, compact(record))
    field = record.get("field") or record.get("loc")
    complaint = [record.get(key) for key in ("message", "msg", "code", "error")]
    if field and place.voice < Voice.RECORD and re.search("(?i)required|missing", str(complaint)):
        name = str(field[-1] if isinstance(field, list) else field)
        return place.said(about(name, name, place.context), compact(record))
    stuck = fields.is_stuck(record)
    return [
        mention
        for key, value in record.items()
        if type(value) not in (int, float)
        for mention in _field(key, value, record, place, stuck)
    ]


def _field(key: str, value: Any, record: JsonObject, place: Place, stuck: bool) -> list[Mention]:
    label, listed = fields.spelled(key), fields.spelled(place.key) in _CHECKLISTS
    here = place.at(key, place.voice if place.wanted else _voice_under(label, record, place, stuck))
    if not isinstance(value, dict | list):
        quote = f"{key}: {value if isinstance(value, str) else compact(value)}"
        in_list = listed or place.path.endswith("]")
        owner = (in_list or not is_state(place.key)) and fields.name_in(record)
        owner = (owner or place.key * (not in_list)) if place.path else ""
        expected = listed or place.wanted or (stuck and label not in fields.STATUS_KEYS)
        name = fields.lacking(key, value, record, owner, expected=expected)
        if place.wanted and (value is False or (is_artifact(key) and value)):
            name = key
        if name and (place.voice < Voice.RECORD or (stuck and is_artifact(name))):
            return here.said(about(name, name, place.context), quote)
    if _is_demand(key, value) or (stuck and label in ("reason", "reasons", "because", "cause")):
        found = walk(value, replace(here, voice=place.voice, wanted=True))
        # Jobs, packages and vacancies have these too.
        loose = label in ("needs", "requirements", "depends on") and (
            place.path or record.keys() & fields.AUTHORED_KEYS
        )
        return [one for one in found if not loose or is_state(one.name) or "_" in one.name]
    if isinstance(value, str) and _CODE_KEYS.intersection(words(key)) and _CODE.fullmatch(value):
        stated = in_sentence(fields.spelled(value), here.voice, place.context)
        return here.said(stated, f"{key}: {value}")
    return list(walk(value, here))


def _is_demand(key: str, value: Any) -> bool:
    if fields.spelled(key) not in ("next", "then", "todo", "to do", "pending", "action"):
        return fields.demands(key)
    # These also hold a page's cursor, a count, or the next record.
    if isinstance(value, dict):
        return any(name in value for name in ("tool", "action", "step", "call", "rel"))
    steps = (
        each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)
    )
    return any(
        re.search("[a-z][ _][a-z]", step) and (is_state(step) or words(step)[0] in STEP_VERBS)
        for step in steps
    )


def _voice_under(label: str, record: JsonObject, place: Place, stuck: bool) -> Voice:
    failed = (
        stuck or bool(record.get("error")) or False in (record.get("ok"), record.get("success"))
    )
    explains = failed and label in ("message", "detail", "details", "description", "reason", "hint")
    if (label in ("error", "errors") or explains) and place.voice < Voice.RECORD:
        return Voice.DEMAND
    if fields.SPEAKING_KEYS.intersection(words(place.key)) or place.voice is Voice.DEMAND:
        return place.voice
    if label in fields.CONTENT_KEYS:
        return Voice.CONTENT
    if label not in ("text", "description", "summary", "message", "note"):
        return place.voice
    if fields.AUTHORED_KEYS.intersection(record):
        return Voice.CONTENT
    if label == "message" and not {"level", "timestamp", "time", "date"}.intersection(record):
        return Voice.REPLY  # An entry that nobody wrote, and that is not of a log.
    return place.voice if label in ("summary", "note") else Voice.RECORD


def _wanted(text: str, place: Place) -> list[Mention]:
    text = layout.plain(text[: layout.MAX_LINE])
    parts = layout.sentences(fields.spelled(text) if text.isupper() else text)
    found = [one for part in parts for one in in_sentence(part, Voice.DEMAND, place.context)]
    if not found and not _NO_STEP.match(text) and not layout.is_settled(text):
        found = about(parts[0], parts[0], place.context)
    if place.voice < Voice.RECORD:
        return found
    bears = place.context.bears_on_workflow(f"{place.key} {text}")
    return [one for one in found if is_artifact(one.name) or (bears and is_state(one.name))]


def _text(text: str, place: Place) -> Iterator[Mention]:
    prose, values = layout.split_json(text)
    if place.voice is Voice.REPLY and place.topic:
        place = replace(place, voice=_voice_of(prose, place))
    if place.voice is Voice.CONTENT:
        return
    for value in values:
        yield from walk(value, place)
    for line, heading in layout.lines(prose):
        if layout.is_settled(line) or re.search(r"(?i)\b(?:could|might|may|optional)\b", heading):
            continue
        if layout.is_open_item(line) or fields.demands(heading):
            bears = place.voice < Voice.RECORD or place.context.bears_on_workflow(
                f"{heading} {line}"
            )
            yield from place.said(_wanted(line, place) if bears else [], line)
        else:
            for sentence in layout.sentences(layout.plain(line)):
                yield from place.said(_statement(sentence, place), line)


def _voice_of(text: str, place: Place) -> Voice:
    """Whether a text is the server's reply, or a document that it passes on."""
    if layout.is_file(text):
        return Voice.CONTENT
    own = stems(f"{place.topic} result status next warning") - stems(READING_VERBS)
    if own & stems(text.strip().partition("\n")[0][:200]):
        return Voice.REPLY
    if not place.path and is_quoted(text, place.context):
        return Voice.CONTENT
    return Voice.RECORD if layout.is_document(text) else Voice.REPLY


def _statement(sentence: str, place: Place) -> list[Mention]:
    if place.voice is Voice.RECORD and not place.context.bears_on_workflow(sentence):
        return []
    if " " in sentence and (found := in_sentence(sentence, place.voice, place.context)):
        return found
    speaking = place.voice is Voice.DEMAND or fields.SPEAKING_KEYS.intersection(words(place.key))
    if speaking and _CODE.fullmatch(sentence):
        return in_sentence(fields.spelled(sentence), place.voice, place.context)
    return _record(layout.pairs(sentence), replace(place, topic=""))
