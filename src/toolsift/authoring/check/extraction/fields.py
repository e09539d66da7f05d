"""What a field's name and value say, as JSON or as a `name: value` line."""

import re
from functools import lru_cache
from typing import Any

from toolsift.authoring.check.extraction.words import is_artifact, is_state, vocabulary
from toolsift.base.jsonvalue import JsonObject
from toolsift.text.words import words

_DEMANDING = re.compile(
    r"\b(?:require[sd]|requirements?|pre ?(?:req|condition)\w*|missing|needs?|needed|must|unmet"
    r"|block(?:ed|ers?|ing)|outstanding|awaiting|waiting (?:for|on)|depends on|remediation"
    r"|(?:next|pending|remaining) (?:\w+ )?(?:step|action|tool|call|approval)s?"
    r"|before (?:you|\w+ing)|to (?:continue|proceed|unblock))\b"
)
_NOT_DEMANDING = vocabulary(
    """optional met satisfied completed resolved done count total balance amount python node dist
    version no not non at date time id cursor values available"""
)
_WANTED = vocabulary("required requires require needs need needed missing awaiting must")
_MET = vocabulary(
    """saved exists present valid approved signed verified configured submitted recorded attached
    uploaded accepted complete completed done satisfied met ok passed ready granted confirmed
    provided resolved linked pass success optional"""
)
_HELD = _MET | {"has", "have", "is"}
_ABSENT = re.compile(
    r"missing|absent|invalid|required|needed|unsaved|unmet|unsatisfied"
    r"|not (?:yet )?(?:(?!required|needed|blocked)\w+ed|found|set|met|done|present|on file)"
)
_UNFIT = vocabulary("expired stale outdated unsigned unapproved unverified incomplete outstanding")
_UNDONE = vocabulary("none no pending todo failed false waiting blocked draft open")
_STUCK = re.compile("blocked|not ready|on hold|action required|precondition|incomplete")
_ABLE = re.compile(r"can .+|(?:is )?ready.*|.*(?:ready|allowed|eligible|(?<!avail)able)")
_NAME_KEYS = """name artifact rel resource requirement item field check step title label tool action
    file path description message detail reason text type kind code key id"""

STATUS_KEYS = vocabulary("status state result outcome code phase stage")
CONTENT_KEYS = vocabulary(
    """body content contents html markdown title subject headline excerpt snippet abstract
    observations comment comments readme source patch diff commit commits log logs lines
    transcript bio caption tags labels name author quote ingredients dependencies scripts
    entities relations properties schema engines paragraphs sections preview config settings
    options preferences exports verification env environment changelog review lyrics answer"""
)
AUTHORED_KEYS = vocabulary("title subject headline author user from sender role sha hash rating")
"""A record with one of these is a stored thing, and its text is somebody's writing."""
SPEAKING_KEYS = vocabulary(
    """error errors warning warnings notice notices hint hints problems violations diagnostics
    checks checklist gates steps actions meta guidance advice alerts notes messages"""
)


@lru_cache(maxsize=4096)
def spelled(key: str) -> str:
    return " ".join(words(key))


@lru_cache(maxsize=4096)
def demands(key: str) -> bool:
    """Whether the field's value is what is wanted, as under `next_step` or `blocked_by`."""
    label = words(key)
    plain = len(label) <= 6 and _NOT_DEMANDING.isdisjoint(label)
    return plain and bool(_DEMANDING.search(spelled(key)))


def name_in(record: JsonObject) -> str | None:
    texts = [
        name for key in _NAME_KEYS.split() if isinstance(name := record.get(key), str) and name
    ]
    return next(filter(is_state, texts), texts[0] if texts else None)


def is_met(record: JsonObject) -> bool:
    return any(
        (key in STATUS_KEYS and isinstance(value, str) and spelled(value) in _MET)
        or (value is True and set(words(key)) <= _HELD)
        or (value is False and key in _WANTED)
        for key, value in record.items()
    )


def is_stuck(record: JsonObject) -> bool:
    """Whether the record says that the work cannot go on."""
    return any(
        (key in STATUS_KEYS and isinstance(value, str) and _STUCK.search(spelled(value)))
        or (value is False and _ABLE.fullmatch(spelled(key)))
        or (value is True and spelled(key) in ("blocked", "is blocked"))
        for key, value in record.items()
    )


def lacking(key: str, value: Any, record: JsonObject, owner: str, *, expected: bool) -> str | None:
    """What a field such as `plan_saved: false` or `plan: missing` says is not in place.

    A bare `saved: false` speaks of the record's `owner`. Unless things are `expected` to be in
    place, as in a checklist, a cache may be `stale` and a task `pending` harmlessly.
    """
    label = words(key)
    own = " ".join(word for word in label if word not in _WANTED | _HELD | STATUS_KEYS)
    name, status = own or owner, spelled(value) if isinstance(value, str) else value
    if not name or own in ("scope", "mode", "type", "level") or (not own and is_met(record)):
        return None
    matters = expected or is_artifact(name)
    if _WANTED.intersection(label):
        stored = not AUTHORED_KEYS.isdisjoint(record) or "name" in record
        supplied = any(
            given and other != key and spelled(other) in (name, f"{name} id", f"{name} saved")
            for other, given in record.items()
        )
        flagged = status in (True, "true", "yes") and label[0] != "next" and not supplied
        return name if flagged and (matters or (own and not stored)) else None
    if not isinstance(status, str):
        told = value is False and _HELD.intersection(label)
        return name if not value and (matters if told else expected and is_artifact(name)) else None
    # `plan: none` may be a price plan, but `impact_plan: none` is not.
    undone = (expected and (not own or is_artifact(name))) or (
        len(label) > 1 and status in ("none", "no") and is_artifact(name)
    )
    unfit = (status in _UNFIT and matters) or (status in _UNDONE and undone)
    return name if unfit or _ABSENT.fullmatch(status) else None
