"""Finds a field in a result, and says what makes a value or a whole result unusable."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from toolsift.base.jsonvalue import JsonObject, compact, decode
from toolsift.protocol.result import Result

_SIMPLE_PATH = re.compile(r"[\w@$ -]+(?:\.[\w@$ -]+|\[\d+\])*")
_LABELLED_LINE = re.compile(r"^[ \t*-]*([A-Za-z][\w -]{0,40}?)\** ?[:=]\**[ \t]*(.*)$", re.M)
_PLACEHOLDERS = ("null", "undefined", "nan", "n/a", "[object object]", "<nil>", "None")
_CUT_MARK = re.compile(
    r"[\[(<][^\[(<\n]{0,40}\b(?:truncated|clipped|omitted|snip|more (?:char\w+|bytes|lines))\b"
    r"[^\])>\n]{0,60}[\])>]\W{0,4}$|(?:\.\.\.|…|--+) ?(?:\w+ )?truncated\b.{0,60}$"
    r"|^\W*(?:output|response|content|result) (?:was |is )?truncated\b.{0,120}$",
    re.I | re.M,
)
_TROUBLE = (
    r"(?:[45]\d\d\b|error\b|bad gateway|not found|forbidden|unauthori[sz]ed|access denied"
    r"|unavailable|gateway time|too many requests|sign[ -]?in|log[ -]?in|just a moment"
    r"|attention required|maintenance|went wrong)"
)
_ERROR_PAGE = re.compile(
    rf"\s*<(?:!doctype|html|head|body|h1|title)(?:.{{0,2000}}?<(?:title|h1|h2|body))?[^>]{{0,200}}>"
    rf"(?:\s|<\w+>)*[^<]{{0,60}}?\b{_TROUBLE}",
    re.I | re.S,
)
_ERROR_TEXT = re.compile(
    r"\s*(?:❌|\[error\]|(?:mcp |api |http )?(?:error|fatal|exception|failed)(?: -?\d+)?[:!]"
    r"|(?-i:[A-Z]\w+(?:Error|Exception)):|traceback \(most recent|error executing tool"
    r"|an (?:\w+ )?error (?:has )?occurred"
    r"|(?:internal server error|(?:access|permission) denied)\W*$"
    r"|(?:http(?:/[\d.]+)? )?[45]\d\d:? (?:bad|not found|internal|forbidden|unauthori|service"
    r"|gateway|too many))",
    re.I,
)


def check_path(path: str) -> str:
    """Raises `ValueError` unless it is a dotted path or a JMESPath expression."""
    try:
        jmespath.compile(_expression(path))
    except (JMESPathError, RecursionError):
        raise ValueError(f"{path!r} is not a path. Write it like `items[0].id`") from None
    return path


def _expression(path: str) -> str:
    path = path.strip().removeprefix("$.")
    if path == "@" or not _SIMPLE_PATH.fullmatch(path):
        return path
    steps = re.findall(r"[^.\[\]]+", path)
    return "@" + "".join(f"[{int(step)}]" if step.isdecimal() else f'."{step}"' for step in steps)


def views(result: Result) -> Iterator[Any]:
    """The forms in which a result holds data, the most structured first."""
    structured = result.raw.get("structuredContent")
    texts = [block["text"] for block in result.content if isinstance(block.get("text"), str)]
    if structured is not None:
        yield structured
        if isinstance(structured, dict) and list(structured) == ["result"]:
            yield structured["result"]  # How the Python SDK wraps what is not an object.
    parsed = []
    for text in texts or [result.text]:
        with suppress(ValueError):
            parsed.append(decode(text))
    yield from parsed
    if len(parsed) > 1:
        yield parsed
    labelled = [] if parsed else _LABELLED_LINE.findall(result.text)
    yield {**{name: value.strip() for name, value in reversed(labelled)}, "text": result.text}


def field(result: Result, path: str) -> Any:
    """The value at the path, or None. `text` is the whole text, and `a: b` lines are fields."""
    for view in views(result):
        if isinstance(view, dict) and path in view:
            return view[path]
        with suppress(JMESPathError, RecursionError, TypeError):
            if (value := jmespath.search(_expression(path), view)) is not None:
                return value
    return None


def field_names(result: Result) -> list[str]:
    """All that `field` can read at the top, but `text` only if there is nothing else."""
    *records, plain = (view for view in views(result) if isinstance(view, dict))
    names = [*(name for view in records for name in view), *(n for n in plain if n != "text")]
    return list(dict.fromkeys(map(str, names))) or ["text"]


def flaw_of_value(value: Any) -> str | None:
    if isinstance(value, dict | list) and not value:
        return "is empty"
    if isinstance(value, dict):
        return _flaw_of_record(value)
    if not isinstance(value, str):
        return None
    text = value.strip()
    if not text:
        return "is empty"
    if text in _PLACEHOLDERS or text.lower() in _PLACEHOLDERS:
        return "is a placeholder"
    if "\n" not in text and text.endswith(("...", "…")):
        return "is cut short"
    return _flaw_of_text(text)


def flaw_of_result(result: Result) -> str | None:
    """What is wrong with a result that its server called a success."""
    if not result.content and result.raw.get("structuredContent") is None:
        return "is empty"
    records = (view for view in views(result) if isinstance(view, dict) and "text" not in view)
    flaws = [_flaw_of_text(result.text), *map(_flaw_of_record, records)]
    if isinstance(result.data, dict):
        flaws.append(_flaw_of_record(result.data))
    return next(filter(None, flaws), None)


def _flaw_of_text(text: str) -> str | None:
    if _ERROR_PAGE.match(text):
        return "is an error page"
    if _ERROR_TEXT.match(text):
        return "is an error inside a success"
    if _CUT_MARK.search(text[-200:]) or _is_cut_json(text):
        return "is cut short"
    return None


def _is_cut_json(text: str) -> bool:
    if not re.match(r'\s*(?:\[\s*)?\{\s*"', text):
        return False
    bare = re.sub(r'"(?:[^"\\]|\\.)*+"?', "", text)
    return bare.count("{") + bare.count("[") > bare.count("}") + bare.count("]")


def _flaw_of_record(record: JsonObject) -> str | None:
    folded = {re.sub("[_-]", "", str(key)).lower(): value for key, value in record.items()}
    for key, value in folded.items():
        if _signals_error(key, value, folded):
            return f"is an error inside a success ({key}: {compact(value)})"
        if key.endswith("truncated") and value is True:
            return f"is cut short ({key}: true)"
    return None


def _signals_error(key: str, value: Any, record: JsonObject) -> bool:
    if key in ("error", "errors", "errormessage", "errorcode", "exception", "iserror"):
        is_count = key == "errors" and isinstance(value, int)
        return (
            bool(value) and not is_count and str(value).lower() not in ("none", "null", "0", "ok")
        )
    if key in ("ok", "success"):
        return value is False
    # A record may describe something that failed, such as a build. A failure explains itself.
    explained = bool(record.keys() & {"message", "detail", "reason"})
    if key in ("status", "statuscode", "httpstatus", "code") and type(value) is int:
        return 400 <= value < 600 and (explained or key != "code")
    if key in ("status", "result") and isinstance(value, str):
        return value.lower() == "error" or (explained and value.lower().startswith("fail"))
    return False
