"""The ways in which a server may read an argument: `/tmp/../etc` is also `/etc`."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterator
from urllib.parse import unquote

MAX_READINGS = 200

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_DRIVE = re.compile(r"[A-Za-z]:[/\\]")
_DOTS = re.compile(r"(?:^|/)\.\.?(?:/|$)")
_UNKNOWN_START = re.compile(r"(?:[~$%][^/]*(?:/|$)|[A-Za-z]:)?")
_FILE_PREFIX = re.compile(r"\A(?:file:(?://[^/]*)?|//[?.](?=/))(?:/(?=[A-Za-z]:))?", re.I)
# Windows ignores dots and spaces at the end of a name, and the name of the main stream.
_IGNORED_BY_WINDOWS = re.compile(r"(?<=[^/. ])[. ]++(?=/|$)|::\$DATA$", re.I)


def likely_readings(text: str) -> set[str] | None:
    """A value is allowed only if all of these are. None if there are too many to judge."""
    return _closure(text, _decoded)


def possible_readings(text: str) -> set[str] | None:
    """Those, and other names for the same file. A value is restricted if any of these is."""
    return _closure(text, lambda one: (*_decoded(one), *_aliases(one)))


def is_absolute(path: str) -> bool:
    return path.startswith("/") or _DRIVE.match(path) is not None


def known_end(path: str) -> str:
    """What a relative path ends in, whichever folder it starts from: `/b` for `../a/../b`."""
    start = _UNKNOWN_START.match(path)
    return posixpath.normpath("/" + path[start.end() if start else 0 :].lstrip("/"))


def _closure(text: str, step: Callable[[str], tuple[str, ...] | Iterator[str]]) -> set[str] | None:
    """A server may take the steps in any order, and a proxy before it may have taken some."""
    found, waiting = {text}, [text]
    while waiting:
        fresh = set(step(waiting.pop())) - found
        found |= fresh
        waiting += fresh
        if len(found) > MAX_READINGS:
            return None
    return found


def _decoded(text: str) -> Iterator[str]:
    yield from (text.strip(), unquote(text), text.partition("\0")[0])
    slashed = re.sub(r"(?<=/\.\.) +(?=/|$)", "", text.replace("\\", "/"))
    if slashed != text and _DOTS.search(slashed):
        yield slashed
    if scheme := _SCHEME.match(text):
        yield scheme[0] + _resolved(text[scheme.end() :])
    elif text.startswith("/") or _DOTS.search(text):
        yield _resolved(text)


def _resolved(path: str) -> str:
    if "/" not in path:
        return path
    normal = posixpath.normpath(re.sub("^/+", "/", path))
    return normal + "/" if path.endswith("/") and normal != "/" else normal


def _aliases(text: str) -> Iterator[str]:
    yield from (text.replace("\\", "/"), text.strip("\"'"), unicodedata.normalize("NFC", text))
    yield from (_FILE_PREFIX.sub("", text), _resolved(text).rstrip("/") or text)
    if "/" in text:
        yield _IGNORED_BY_WINDOWS.sub("", text)
    if text.partition("/")[0] == "~":
        yield os.path.expanduser("~") + text[1:]  # noqa: PTH111
