"""A Python list or dict as `repr` prints it, rewritten token by token as JSON.

Servers that call `str` on their rows send this. Nothing in it is evaluated.
"""

import ast
import datetime
import re
from decimal import Decimal

from toolsift.base.jsonvalue import compact
from toolsift.results.values import yield_gil

_STRING = r"""'(?:[^'\\\n]++|\\.)*+'|"(?:[^"\\\n]++|\\.)*+\""""
_NUMBER = r"-?\d++(?:\.\d++)?(?:[eE][-+]?\d++)?"
_TOKEN = re.compile(
    rf"""(?P<closing>,?\s*+[\])}}])
    |(?P<same>[\s:,\[{{]++|{_NUMBER})
    |(?P<string>{_STRING})
    |(?P<word>None|True|False|\()
    |Decimal\('(?P<decimal>{_NUMBER})'\)
    |UUID\((?P<uuid>{_STRING})\)
    |datetime\.(?P<kind>datetime|date|time)\((?P<parts>\d{{1,6}}(?:,\ \d{{1,6}}){{1,6}})
        (?P<utc>,\ tzinfo=datetime\.timezone\.utc)?\)
    |(?P<other>b(?:{_STRING})|nan|-?inf
        |[A-Za-z_][\w.]*+\((?:{_STRING}|[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\))""",
    re.VERBOSE,
)
_WORDS = {"None": "null", "True": "true", "False": "false", "(": "["}
_START = re.compile(r"\s*+(?:\[\s*+[{(\[']|\{\s*+')")


def repr_as_json(text: str) -> str | None:
    """None if the text is anything else. What comes back may still not be JSON."""
    if not _START.match(text):
        return None
    pieces: list[str] = []
    at = 0
    while at < len(text):
        if not len(pieces) & 255:
            yield_gil()
        if (token := _TOKEN.match(text, at)) is None:
            return None
        try:
            pieces.append(_as_json(token))
        except (ValueError, TypeError, SyntaxError, ArithmeticError):
            return None
        at = token.end()
    return "".join(pieces)


def _as_json(token: re.Match[str]) -> str:
    match token.lastgroup:
        case "same":
            return token[0]
        case "closing":
            return "}" if token[0][-1] == "}" else "]"
        case "word":
            return _WORDS[token[0]]
        case "string" | "uuid":
            quoted = token[token.lastgroup]
            return compact(ast.literal_eval(quoted) if "\\" in quoted else quoted[1:-1])
        case "decimal":
            digits = token["decimal"]
            exact = digits.lstrip("-").isdigit() or Decimal(repr(float(digits))) == Decimal(digits)
            return digits if exact else compact(digits)
        case "other":
            return compact(token[0])
    moment = getattr(datetime, token["kind"])(*map(int, token["parts"].split(",")))
    return compact(moment.isoformat() + ("Z" if token["utc"] else ""))
