"""Walks a payload, text or JSON, and keeps track of whose words each part is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from toolsift.authoring.check.extraction import fields, layout
from toolsift.authoring.check.extraction.mention import Context, Mention, Voice
from toolsift.authoring.check.extraction.sentences import STEP_VERBS, about, in_sentence
from toolsift.authoring.check.extraction.words import is_artifact, is_state, stems
from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.text.words import words

_MAX_DEPTH = 40
_WRAPPERS = ("result", "text", "content", "output", "data", "response")
_CHECKLISTS = ("checks", "checklist", "gates", "gate", "gating", "steps", "readiness")
_CODE = re.compile(r"[A-Za-z]+(?:[_.:-][A-Za-z]+)+|[A-Z]?[a-z]+(?:[A-Z][a-z]+)+")
_EXPLAINING = re.compile(r"\b(?:reasons?|because|why|cause)\b")
_GUESSING = re.compile(r"\b(?:could|might|may|possible|optional|tips?|examples?)\b", re.I)
_PACKAGE = re.compile(r"[@\w./-]+ ?(?:[<>=~^!]=?|@) ?[\d*]")


@dataclass(frozen=True, slots=True)
class Place:
    context: Context
    voice: Voice
    topic: str = ""
    """The tool that replied. A text that opens with its words is its reply, in any layout."""
    path: str = ""
    key: str = ""
    depth: int = 0

    def at(self, key: str, voice: Voice) -> "Place":
        path = f"{self.path}.{key}" if self.path else key
        return replace(self, voice=voice, path=path, key=key, depth=self.depth + 1)

    def item(self, position: int, voice: Voice) -> "Place":
        return replace(self, voice=voice, path=f"{self.path}[{position}]", depth=self.depth + 1)

    def said(self, mentions: list[Mention], quote: str) -> list[Mention]:
        return [replace(mention, quote=quote, where=self.path) for mention in mentions]


def walk(value: Any, place: Place) -> Iterator[Mention]:
    if place.voice is Voice.CONTENT or place.depth > _MAX_DEPTH:
        return
    if isinstance(value, dict):
        yield from _record(value, place)
    elif isinstance(value, list):
        speaking = fields.SPEAKING_KEYS.intersection(words(place.key))
        alone = len(value) == 1 and not place.path
        voice = place.voice if speaking or alone else max(place.voice, Voice.RECORD)
        for position, item in enumerate(value):
            yield from walk(item, place.item(position, voice))
    elif isinstance(value, str):
        yield from _text(value, place)


def _record(record: JsonObject, place: Place) -> Iterator[Mention]:
    if "properties" in record and record.get("type") == "object":
        return  # A JSON Schema, whose `required` is about some other document.
    if lack := _lack(record, place):
        yield from lack
        return
    stuck = fields.is_stuck(record)
    for key, value in record.items():
        if type(value) in (int, float):
            continue
        if len(record) == 1 and key in _WRAPPERS and not place.path:
            yield from walk(value, replace(place, depth=place.depth + 1))
        else:
            yield from _field(key, value, record, place, stuck)


def _lack(record: JsonObject, place: Place) -> list[Mention]:
    """For `plan: {status: missing}`, `{name: plan, passed: false}` and a field's error."""
    if not place.path or fields.is_met(record):
        return []
    field = record.get("field") or record.get("loc") or record.get("path")
    complaint = compact([record.get(key) for key in ("message", "msg", "code", "error")])
    if field and place.voice < Voice.RECORD and re.search("required|missing", complaint, re.I):
        name = str(field[-1] if isinstance(field, list) else field)
        return place.said(about(name, name, place.context), compact(record))
    listed = fields.spelled(place.key) in _CHECKLISTS
    own = _name_in(record)
    name = own if own and (place.path.endswith("]") or not is_state(place.key)) else place.key
    if place.voice is Voice.RECORD:
        lacking = is_artifact(name) and fields.is_unmet(record.get("status"))
    else:
        lacking = fields.reports_lack(record, name, expected=listed)
    if not lacking or fields.spelled(name) in (*fields.STATUS_KEYS, *_CHECKLISTS, "validation"):
        return []
    return place.said(about(name, name, place.context), compact(record))


def _field(key: str, value: Any, record: JsonObject, place: Place, stuck: bool) -> list[Mention]:
    label = fields.spelled(key)
    here = place.at(key, _voice_under(label, record, place))
    quote = f"{key}: {value if isinstance(value, str) else compact(value)}" if _flat(value) else ""
    expected = stuck or fields.spelled(place.key) in _CHECKLISTS
    name = _flat(value) and fields.flagged(key, value, record, expected=expected)
    if name and (place.voice < Voice.RECORD or (stuck and is_artifact(name))):
        return here.said(about(name, name, place.context), quote)
    if _is_demand(key, value) or (stuck and _EXPLAINING.search(label)):
        found = list(_wanted(value, place.at(key, place.voice)))
        # Jobs, packages and vacancies have these too.
        loose = label in ("needs", "requirements", "depends on")
        return [one for one in found if not loose or _is_specific(one.name, place)]
    if isinstance(value, str) and _CODE.fullmatch(value):
        is_status = fields.STATUS_KEYS.union(("error", "reason", "type")).intersection(words(key))
        found = in_sentence(fields.spelled(value), here.voice, place.context) if is_status else []
        return here.said(found, quote)
    return list(walk(value, here))


def _is_specific(name: str, place: Place) -> bool:
    return is_state(name) or "_" in name or (not place.path and name.count(" ") == 1)


def _flat(value: Any) -> bool:
    return not isinstance(value, dict | list)


def _is_demand(key: str, value: Any) -> bool:
    if fields.spelled(key) not in ("next", "then", "todo", "to do", "pending", "action"):
        return fields.demands(key)
    # These also hold a page's cursor, a count, or the next record.
    if isinstance(value, dict):
        return any(name in value for name in ("tool", "action", "step", "call", "rel"))
    texts = value if isinstance(value, list) else [value]
    return any(
        isinstance(text, str) and re.search(r"[a-z][ _][a-z]", text) and _is_step(text)
        for text in texts
    )


def _is_step(text: str) -> bool:
    return is_state(text) or words(text)[0] in STEP_VERBS


def _voice_under(label: str, record: JsonObject, place: Place) -> Voice:
    explains = label in ("message", "detail", "details", "description") and fields.is_stuck(record)
    if (label in ("error", "errors") or explains) and place.voice < Voice.RECORD:
        return Voice.DEMAND
    if fields.SPEAKING_KEYS.intersection(words(place.key)) or place.voice is Voice.DEMAND:
        return place.voice
    if label in fields.CONTENT_KEYS:
        return Voice.CONTENT
    if label not in ("text", "description", "summary", "message"):
        return place.voice
    if str(record.get("severity")).lower() in ("blocker", "blocking", "fatal"):
        return Voice.REPLY
    if label == "message" and place.voice is Voice.REPLY and "author" not in record:
        return Voice.REPLY
    if fields.AUTHORED_KEYS.intersection(record):
        return Voice.CONTENT
    if label == "message" and not {"level", "timestamp", "time", "date"}.intersection(record):
        return Voice.REPLY  # An entry that nobody wrote, and that is not of a log.
    return place.voice if label == "summary" else Voice.RECORD


def _wanted(value: Any, place: Place) -> Iterator[Mention]:
    """The value of a field such as `next_step`, where no wording is needed to make a demand."""
    if place.depth > _MAX_DEPTH:
        return
    if isinstance(value, list):
        for position, item in enumerate(value):
            yield from _wanted(item, place.item(position, place.voice))
    elif isinstance(value, dict):
        yield from _wanted_record(value, place)
    elif isinstance(value, str):
        yield from place.said(_wanted_text(value, place), f"{place.key}: {value}")


def _wanted_record(record: JsonObject, place: Place) -> Iterator[Mention]:
    # Under `requires`, "saved" is the state that is wanted, and not the state that it is in.
    wants = fields.spelled(place.key) in ("requires", "depends on", "needs")
    if fields.is_met({key: one for key, one in record.items() if not (wants and key == "state")}):
        return
    if name := _name_in(record):
        found = _wanted_text(name, place)
        if isinstance(tool := record.get("tool"), str):
            found = [replace(one, tool=tool, is_call=name == tool) for one in found]
        yield from place.said(found, compact(record))
        return
    for key, value in record.items():
        lacking = isinstance(value, dict) and fields.reports_lack(value, key, expected=True)
        wanted = (wants and is_artifact(key) and isinstance(value, str)) or (
            value is True and (wants or "missing" in place.key.lower())
        )
        if lacking or wanted or fields.is_unmet(value, expected=True):
            yield from place.said(_wanted_text(key, place), f"{key}: {compact(value)}")
        elif not (isinstance(value, str) and fields.is_met({"status": value})):
            yield from _wanted(value, place.at(key, place.voice))


def _name_in(record: JsonObject) -> str | None:
    names = (record.get(key) for key in fields.NAME_KEYS)
    texts = [name for name in names if isinstance(name, str) and name.strip()]
    return next((text for text in texts if is_state(text)), texts[0] if texts else None)


def _wanted_text(text: str, place: Place) -> list[Mention]:
    text = layout.plain(text[: layout.MAX_LINE])
    parts = layout.sentences(fields.spelled(text) if text.isupper() else text)
    found = [one for part in parts for one in in_sentence(part, Voice.DEMAND, place.context)]
    if not found and parts and not fields.says_nothing(text) and not layout.is_settled(text):
        found = [] if _PACKAGE.match(text) else about(parts[0], parts[0], place.context)
    if place.voice < Voice.RECORD:
        return [one for one in found if not layout.is_software(one.name)]
    bears = place.context.bears_on_workflow(f"{place.key} {text}")
    return [one for one in found if is_artifact(one.name) or (bears and is_state(one.name))]


def _text(text: str, place: Place) -> Iterator[Mention]:
    if text.isalnum():
        return
    prose, values = layout.split_json(text)
    voice = place.voice
    if voice is Voice.REPLY and place.topic:
        voice = layout.voice_of(prose, stems(place.topic))
    here = replace(place, voice=voice, depth=place.depth + 1)
    if voice is Voice.CONTENT:
        return
    for value in values:
        yield from walk(value, here)
    for line, heading in layout.lines(prose):
        yield from here.said(_line(line, heading, here), line)


def _line(line: str, heading: str, place: Place) -> list[Mention]:
    text = layout.plain(line)
    if layout.is_settled(line) or _GUESSING.search(heading):
        return []
    if layout.is_open_item(line) or fields.demands(heading):
        found = _wanted_text(text, place)
        bears = place.context.bears_on_workflow(f"{heading} {text}")
        return found if bears or place.voice < Voice.RECORD else []
    return [one for sentence in layout.sentences(text) for one in _statement(sentence, place)]


def _statement(sentence: str, place: Place) -> list[Mention]:
    if place.voice is Voice.RECORD and not place.context.bears_on_workflow(sentence):
        return []
    if " " in sentence and (found := in_sentence(sentence, place.voice, place.context)):
        return found
    found, pairs = [], layout.pairs(sentence)
    stuck = fields.is_stuck(pairs)
    for key, value in pairs.items():
        found += _field(key, value, pairs, place, stuck)
    speaking = place.voice is Voice.DEMAND or fields.SPEAKING_KEYS.intersection(words(place.key))
    if speaking and _CODE.fullmatch(sentence):
        found += in_sentence(fields.spelled(sentence), place.voice, place.context)
    return found
