"""Whether a value surely matches a glob or a regex, and whether it may."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

from toolsift.toolbox.policy.readings import (
    is_absolute,
    known_end,
    likely_readings,
    possible_readings,
)
from toolsift.toolbox.timelimit import backtracking_search

_LONGEST_PATH = 4096
_FOLDER_REGEX = re.compile(r"(?:\^|\\A)\\?/[^/\s]+/")
# Syntax that Rust's engine takes too, but in another sense than Python's.
_READ_OTHERWISE = re.compile(r"\\[<>]|\[[^\]]*\[|&&|--|~~|[*+?}]\+|\(\?[a-z]*x|\{\d*,?\s")
_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x", re.ASCII: "a"}


def surely_globbed(text: str, globs: Sequence[str]) -> bool:
    def fits(reading: str, glob: str) -> bool:
        if re.match(r"[A-Za-z]:[/\\]|\\\\", glob):
            return fnmatchcase(reading.replace("\\", "/"), glob.replace("\\", "/"))
        return fnmatchcase(reading, glob)

    readings = likely_readings(text)
    return readings is not None and all(any(fits(r, glob) for glob in globs) for r in readings)


def maybe_globbed(text: str, globs: Sequence[str], *, may_be_path: bool) -> bool:
    if (readings := possible_readings(text)) is None:
        return True
    folded = set(map(_folded, readings))
    paths = [path for path in folded if may_be_path and len(path) <= _LONGEST_PATH]
    for glob in globs:
        anchored = _is_anchored(text, glob) or text[:2] == glob[:2] == "~/"
        starts = [path for path in paths if is_absolute(path) or not anchored]
        for form in set(map(_folded, _forms_of(glob))):
            if any(fnmatchcase(reading, form) for reading in folded):
                return True
            if any(_may_lead_to(path, form) for path in starts):
                return True
    return False


def _is_anchored(path: str, glob: str) -> bool:
    """`C:/a` is relative on Linux, and `/a` on Windows. The glob tells which the server runs on."""
    same_kind = path.startswith("/") == glob.startswith("/")
    return is_absolute(path) and (same_kind or not is_absolute(glob))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())


def _forms_of(glob: str) -> Iterator[str]:
    yield from (glob, slashed := glob.replace("\\", "/"))
    if slashed.startswith("~/"):
        yield os.path.expanduser(slashed)  # noqa: PTH111


def _may_lead_to(path: str, glob: str) -> bool:
    """Where a relative path starts is known only to the server, so it may start anywhere."""
    end = path if is_absolute(path) else known_end(path)
    # Moving or listing a folder reaches what is in it.
    names = [end, end + "/"] if glob.endswith("/*") else [end]
    if glob.startswith("*"):
        return any(fnmatchcase(name, glob) for name in names)
    if not is_absolute(glob):
        elsewhere = end != "/" + path
        glob = ("*/" if elsewhere else "/") + glob.removeprefix("./")
        return any(fnmatchcase(name, glob) for name in names)
    if _is_anchored(path, glob):
        return any(fnmatchcase(name, glob) for name in names)
    end = known_end(path)
    ends = [glob[slash.start() :] for slash in re.finditer("/", glob)]
    return (end == "/" and len(ends) > 1) or any(fnmatchcase(end, one) for one in ends)


def surely_found(text: str, regex: re.Pattern[str]) -> bool:
    source = _source(regex)
    # `^(?!.*drop)` must not let `DROP` through.
    sources = [source, f"(?i){source}"] if re.search(r"\(\?<?!", source) else [source]
    readings = likely_readings(text)
    return readings is not None and all(_search(s, r) for s in sources for r in readings)


def maybe_found(text: str, regex: re.Pattern[str], *, may_be_path: bool) -> bool:
    if (readings := possible_readings(text)) is None:
        return True
    if may_be_path and not text.startswith("/"):
        if _FOLDER_REGEX.match(regex.pattern):
            return True
        if re.match(r"\(?(?:\?:)?\\?/", regex.pattern) and len(text) <= _LONGEST_PATH:
            readings |= set(map(known_end, readings))
    sources = _source(regex), f"(?i){_source(regex)}"
    return any(_search(source, one) is not False for source in sources for one in readings)


def _source(regex: re.Pattern[str]) -> str:
    flags = "".join(letter for flag, letter in _FLAGS.items() if regex.flags & flag)
    return f"(?{flags}){regex.pattern}" if flags else regex.pattern


def _search(pattern: str, text: str) -> bool | None:
    """None if that is not known within the time limit."""
    if (linear := _linear(pattern)) is None:
        try:
            return backtracking_search(pattern, text)
        except ValueError:
            return None
    text = text if text.isascii() else text.encode(errors="replace").decode()
    # Python's `$` also matches before a last line break.
    return linear(text) or (text.endswith("\n") and "$" in pattern and linear(text[:-1]))


@lru_cache(maxsize=1024)
def _linear(pattern: str) -> Callable[[str], bool] | None:
    """Rust's `regex`, which pydantic brings. It has no look-arounds and no backreferences."""
    if _READ_OTHERWISE.search(pattern):
        return None
    try:
        schema = core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")
        return SchemaValidator(schema).isinstance_python
    except (SchemaError, UnicodeError):
        return None
