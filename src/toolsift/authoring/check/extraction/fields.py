"""What a field's name and value say, as JSON or as a `name: value` line."""

import re
from functools import lru_cache
from typing import Any

from toolsift.authoring.check.extraction.words import either, is_artifact, vocabulary
from toolsift.base.jsonvalue import JsonObject
from toolsift.text.words import words

_DEMAND = either(
    r"""requires required requirements? prerequisites? prereqs? pre_?conditions? missing needs?
    needed blocked blockers? blocking block_reason holds hold_reason unmet unsatisfied outstanding
    awaiting must
    waiting_(?:for|on) depends_on gated_(?:by|on) remediation do_next up_next follow_?ups?
    next_(?:\w+_)?(?:steps?|actions?|tools?|calls?|operations?|commands?) what_s_next
    (?:pending|remaining)_(?:steps?|actions?|approvals?) steps?_(?:left|remaining)
    before_(?:you_\w+|\w+ing|publish) to_(?:continue|proceed|unblock) what_to_do_next"""
)
_DEMANDING = re.compile(rf"(?:\w+ ){{0,2}}?{_DEMAND}(?: \w+){{0,3}}")
_NOT_DEMANDING = re.compile(
    r"\b(?:optional|met|satisfied|completed?|resolved|done|count|total|balance|amount|python|node|dist|version|no"
    r"|not|non|at|date|time|id|sha|hash|cursor|values|possible|available)\b"
)
_WANTED = vocabulary("""required requires require needs need needed missing awaiting must""")
_HELD = vocabulary(
    """has have is saved exists present valid approved signed verified configured submitted
    recorded attached uploaded accepted complete completed done satisfied met ok passed ready
    found granted confirmed provided created stored fulfilled resolved set filed linked"""
)
_ABSENT = re.compile(
    r"missing|absent|required|needed|unsaved|unmet|unsatisfied|not (?:yet )?"
    r"(?:(?!required|needed|blocked)\w+ed|found|set|met|done|present|valid|on file)"
)
_UNFIT = """invalid expired stale outdated unsigned unset unapproved unverified incomplete
    outstanding"""
_UNDONE = "none no pending todo failed fail false waiting blocked draft open"
_MET = _HELD - {"has", "have", "is"} | {"pass", "success", "true", "yes", "optional", "active"}
_STUCK = re.compile("blocked|not ready|on hold|action required|precondition|incomplete")
_NOTHING = re.compile(
    r"|none|null|nil|n a|no|nothing|false|true|yes|done|ok|0|(?:all|none|nothing) .*"
    r"|no (?:further|more|action).*"
)

STATUS_KEYS = frozenset(("status", "state", "result", "outcome", "code", "phase", "stage"))
NAME_KEYS = (
    *(
        "name",
        "artifact",
        "rel",
        "resource",
        "requirement",
        "prerequisite",
        "what",
        "item",
        "field",
    ),
    *("check", "step", "title", "label", "tool", "action", "file", "path", "description"),
    *("message", "detail", "reason", "text", "type", "kind", "code", "key", "id"),
)
CONTENT_KEYS = vocabulary(
    """body content contents html markdown title subject headline excerpt snippet abstract
    observations comment comments readme source patch diff commit commits log logs lines
    transcript bio caption tags labels name author quote ingredients dependencies scripts
    entities relations properties schema engines paragraphs sections preview config settings
    options preferences exports verification env environment changelog"""
)
AUTHORED_KEYS = vocabulary("""title subject headline author user from sender role sha hash""")
"""Beside one of these, a summary or a message is somebody's writing."""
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
    label = spelled(key)
    return bool(_DEMANDING.fullmatch(label)) and not _NOT_DEMANDING.search(label)


def says_nothing(value: str) -> bool:
    return bool(_NOTHING.fullmatch(spelled(value)) or re.match(r"https?://|[\d\W]+$", value))


def is_unmet(value: Any, name: str = "", *, expected: bool = False) -> bool:
    """Whether a status reports a lack. A cache may be `stale`, and a task `pending`, harmlessly."""
    if not isinstance(value, str):
        return expected and (value is None or value is False)
    status = spelled(value)
    unfit = status in _UNFIT.split() and (expected or status == "invalid" or is_artifact(name))
    return bool(_ABSENT.fullmatch(status)) or unfit or (expected and status in _UNDONE.split())


def is_met(record: JsonObject) -> bool:
    for key, value in record.items():
        label = spelled(key)
        if label in STATUS_KEYS and isinstance(value, str) and spelled(value) in _MET:
            return True
        if value is True and (label == "optional" or set(label.split()) <= _HELD):
            return True
        if value is False and label in ("required", "blocking", "needed"):
            return True
    return False


def reports_lack(record: JsonObject, name: str, *, expected: bool) -> bool:
    """Whether the record says that the thing it describes is not in place."""
    for key, value in record.items():
        label = set(words(key)) or {""}
        if label <= STATUS_KEYS and value and is_unmet(value, name, expected=expected):
            return True
        flag = (label <= _HELD and value is False) or (label <= _WANTED and value is True)
        if flag and (expected or is_artifact(name)):
            return True
    return False


def is_stuck(record: JsonObject) -> bool:
    """Whether the record says that the work cannot go on."""
    return any(_says_stuck(spelled(key), value) for key, value in record.items())


def _says_stuck(label: str, value: Any) -> bool:
    if isinstance(value, str):
        return label in STATUS_KEYS and bool(_STUCK.search(spelled(value)))
    if value is False:
        return bool(
            re.fullmatch(
                r"can .+|(?:is )?ready.*|.*(?:ready|allowed|eligible|(?<!avail)able)", label
            )
        )
    return value is True and label in ("blocked", "is blocked")


def flagged(key: str, value: Any, record: JsonObject, *, expected: bool) -> str | None:
    """The thing that a field such as `plan_saved: false` or `plan: missing` says is lacking."""
    label = words(key)
    name = " ".join(word for word in label if word not in _WANTED | _HELD | STATUS_KEYS)
    if not name or name in ("scope", "mode", "type", "level", "presence", "use"):
        return None  # There, "required" is one of a setting's values.
    if _WANTED.intersection(label):
        if label[0] == "next":
            return None  # Paging, as in `next_page_needed`.
        wanted = value is True or (isinstance(value, str) and spelled(value) in ("true", "yes"))
        return name if wanted and not _supplied(name, record) else None
    if value is None or value is False:
        told = value is False and _HELD.intersection(label)
        return name if (told and expected) or ((told or expected) and is_artifact(name)) else None
    # `plan: none` may be a price plan, but `impact_plan: none` is not.
    specific = is_artifact(name) and (expected or (len(label) > 1 and value in ("none", "no")))
    return name if is_unmet(value, name, expected=specific) else None


def _supplied(name: str, record: JsonObject) -> bool:
    for key, value in record.items():
        label = words(key)
        if value and not _WANTED.intersection(label) and not is_unmet(value, expected=True):
            rest = " ".join(word for word in label if word not in _HELD | STATUS_KEYS | {"id"})
            if rest == name or (value is True and key[:5] == name[:5]):
                return not isinstance(value, dict) or is_met(value)
    return False
