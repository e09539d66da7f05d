"""The code that runs in the sandbox before a script: its functions, and what the sandbox lacks.

Values cross to and from the host as JSON text, which the worker parses in its own time.
"""

ALWAYS = """
import json as _json
params = _json.loads(_params)
ToolError = RuntimeError
_unawaited = [0]

def _plain(value):
    kind = type(value).__name__
    if kind in ("date", "datetime", "time"):
        return value.isoformat()
    if kind == "Decimal":
        return float(value)
    if kind.endswith("Path"):
        return str(value)
    if kind == "coroutine":
        raise TypeError("this value is a call that was not awaited")
    if kind == "bytes":
        raise TypeError("bytes cannot be sent: decode them, or use base64")
    return list(value)

def _dumps(value):
    return _json.dumps(value, default=_plain, ensure_ascii=False, separators=(",", ":"))

def _shown(value):
    if value is None or isinstance(value, str):
        return value
    try:
        return _dumps(value)
    except (TypeError, ValueError):
        return repr(value)

async def _awaited(kind, sent):
    _unawaited[0] -= 1
    return _json.loads(await _ask(kind, sent))

def _later(kind, *given, **named):
    _unawaited[0] += 1
    return _awaited(kind, _dumps([given, named]))

def _at_once(kind, *given, **named):
    return _json.loads(_ask_now(kind, _dumps([given, named])))

def call(*given, **named):
    return _later("call", *given, **named)

def result(*given, **named):
    return _later("result", *given, **named)

def rows(value):
    return _at_once("rows", value)

def as_text(value):
    return value if isinstance(value, str) else _at_once("as_text", value)

_call, _result, _rows, _as_text = call, result, rows, as_text

def _call_now(*given, **named):
    return _at_once("call", *given, **named)

def _result_now(*given, **named):
    return _at_once("result", *given, **named)
"""

SAMPLE = """
def _sample(value, depth=5):
    if isinstance(value, dict):
        pairs = list(value.items())[:40] if depth else []
        return {str(key): _sample(inner, depth - 1) for key, inner in pairs}
    if isinstance(value, (list, tuple, set)):
        return [_sample(inner, depth - 1) for inner in list(value)[:3]] if depth else []
    return value[:400] if isinstance(value, str) else value
"""

UNIMPORTED = {
    **{
        module: f"import {module}"
        for module in (
            *("asyncio", "base64", "collections", "csv", "datetime", "functools", "hashlib"),
            *("itertools", "json", "math", "os", "random", "re", "statistics", "sys", "time"),
        )
    },
    "Counter": "from collections import Counter",
    "defaultdict": "from collections import defaultdict",
    "true": "true = True",
    "false": "false = False",
    "null": "null = None",
}
"""Names that a script may use without having bound them."""

ABSENT_MODULES = (
    "ast",
    "heapq",
    "io",
    "operator",
    "pprint",
    "__future__",
    "html",
    "textwrap",
    "urllib",
    "urllib.parse",
)

LENT = (
    "html.escape",
    "html.unescape",
    "textwrap.dedent",
    "urllib.parse.quote",
    "urllib.parse.quote_plus",
    "urllib.parse.unquote",
)
"""Functions from text to text that the host runs. Each takes time in step with its input."""

# The sandbox compiles a pattern anew at each use, which takes milliseconds. Python keeps them.
_COMPILED = """
import re as _re
NAME_patterns = {}
def NAME_compiled(pattern, flags):
    if not isinstance(pattern, str):
        return pattern
    if (pattern, flags) not in NAME_patterns:
        if len(NAME_patterns) > 50:
            NAME_patterns.clear()
        NAME_patterns[(pattern, flags)] = _re.compile(pattern, flags)
    return NAME_patterns[(pattern, flags)]"""

STAND_INS = {
    **{
        name: f"NAME = lambda *given, **named: _at_once({name!r}, *given, **named)" for name in LENT
    },
    "asyncio.Semaphore": """
class NAME:
    def __init__(self, size=1):
        self.number = _semaphore_now(size)
    async def held(self):
        await _acquire(self.number)
        return self
    def __enter__(self):
        return self
    def __exit__(self, *error):
        _release_now(self.number)
""",
    "next": """
def NAME(items, *default):
    # The sandbox makes a list of a generator expression.
    return next(iter(items) if isinstance(items, list) else items, *default)
""",
    "asyncio.gather": """
import asyncio as _asyncio
async def _caught(one):
    try:
        return await one
    except Exception as error:
        return error
def NAME(*calls, return_exceptions=False):
    return _asyncio.gather(*[_caught(one) if return_exceptions else one for one in calls])
""",
    "asyncio.sleep": "NAME = lambda seconds: _sleep(seconds)",
    "time.sleep": "NAME = lambda seconds: _sleep_now(seconds)",
    "json.loads": """
def NAME(text, **options):
    return text if isinstance(text, (dict, list)) else _json.loads(text, **options)
""",
    "ast.literal_eval": """
def NAME(text):
    if isinstance(text, (dict, list)):
        return text
    return _at_once("literal", text)
""",
    **{
        f"re.{name}": f"""{_COMPILED}
def NAME(pattern, string, flags=0):
    return NAME_compiled(pattern, flags).{name}(string)
"""
        for name in ("findall", "finditer", "fullmatch", "match", "search")
    },
    "re.split": f"""{_COMPILED}
def NAME(pattern, string, maxsplit=0, flags=0):
    return NAME_compiled(pattern, flags).split(string, maxsplit)
""",
    "re.sub": f"""{_COMPILED}
def NAME(pattern, new, text, count=0, flags=0):
    if isinstance(new, str):
        return NAME_compiled(pattern, flags).sub(new, text, count)
    pieces, at = [], 0
    for match in list(NAME_compiled(pattern, flags).finditer(text))[: count or None]:
        pieces += [text[at : match.start()], new(match)]
        at = match.end()
    return "".join(pieces) + text[at:]
""",
    "io.StringIO": """
class NAME:
    def __init__(self, text="", newline=None):
        self.pieces, self.at = [_as_text(text)], 0
    def write(self, text):
        self.pieces.append(text)
        return len(text)
    def getvalue(self):
        return "".join(self.pieces)
    def seek(self, at):
        self.at = at
    def read(self):
        text = self.getvalue()
        rest, self.at = text[self.at :], len(text)
        return rest
    def __iter__(self):
        lines = self.read().split("\\n")
        return iter([line + "\\n" for line in lines[:-1]] + ([lines[-1]] if lines[-1] else []))
""",
    "operator.itemgetter": """
def NAME(*keys):
    return lambda item: item[keys[0]] if len(keys) == 1 else tuple([item[key] for key in keys])
""",
    "heapq.nlargest": """
def NAME(count, items, key=None):
    return sorted(items, key=key, reverse=True)[:count]
""",
    "heapq.nsmallest": """
def NAME(count, items, key=None):
    return sorted(items, key=key)[:count]
""",
    "pprint.pprint": """
def NAME(value, **options):
    print(value)
""",
    "collections.OrderedDict": "NAME = dict",
    "__future__.annotations": "NAME = None",
}
"""What models write and the sandbox lacks, in part or whole. `NAME` is what it is called there."""
