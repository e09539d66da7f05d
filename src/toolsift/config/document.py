"""A parsed config file that can say on which line a value stands."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

from toolsift.base.errors import ConfigError, InputError
from toolsift.base.files import MAX_NESTING, fold_key, parse_json, parse_yaml, read_text, unfenced
from toolsift.base.jsonvalue import JsonObject, nested_deeper_than

MAX_CONFIG_BYTES = 64 * 2**20
"""Generous, because Claude Code keeps its history beside its servers."""

Keys: TypeAlias = tuple[str | int, ...]
Syntax: TypeAlias = Literal["json", "yaml", "toml"]

SINGLE_BACKSLASHES = re.compile(
    r"""
    "(?:[\w-]+=)?(?:[A-Za-z]:|\.\.?|~|%\w+%|\$\{\w+\})(?=\\)  # How a Windows path starts.
    (?:[^"\\\n]|\\\\|\\u[0-9a-fA-F]{4})*+ \\[^\\"/\n] [^"\n]*+"
    """,
    re.VERBOSE,
)
BACKSLASH_CURE = "a Windows path with single backslashes: double each one, or write / in its place"

_PASTED: dict[str | re.Pattern[str], str] = {
    SINGLE_BACKSLASHES: BACKSLASH_CURE,
    "\u00a0": "a no-break space: type a plain one",
    "[\u201c\u201d]": "curly quotes: type straight ones",
}
_ONLY_COMMENTS = re.compile(r"(?:\s++|//[^\n]*+|/\*(?:[^*]|\*(?!/))*+\*/)*+")


def key_in(mapping: Any, name: str) -> str | None:
    """The key under which a mapping holds `name`, in whichever spelling."""
    if not isinstance(mapping, dict):
        return None
    if name in mapping:
        return name
    wanted = fold_key(name)
    return next((key for key in mapping if fold_key(key) == wanted), None)


def dig(value: Any, *names: str) -> Any:
    for name in names:
        key = key_in(value, name)
        if key is None:
            return None
        value = value[key]
    return value


class Fault(Exception):
    """Something wrong at one place in a file."""

    def __init__(self, keys: Keys, message: str) -> None:
        super().__init__(message)
        self.keys = keys


@dataclass(frozen=True)
class Document:
    path: Path
    text: str
    syntax: Syntax
    data: JsonObject

    def explain(self, fault: Fault) -> str:
        line = self.text.count("\n", 0, self._find(fault.keys)[0]) + 1
        return f"{self.path}, line {line}: {fault}"

    def text_of(self, value: str | float | bool, keys: Keys) -> str:
        """A scalar as it was typed: the argument `3.10` must not become `3.1`."""
        if isinstance(value, float | bool) and (typed := self._find(keys)[1]):
            return typed
        return str(value).lower() if isinstance(value, bool) else str(value)

    def is_blank(self, keys: Keys) -> bool:
        """Whether a null stands for nothing typed, and not for the word `null`."""
        return self.syntax == "yaml" and not self._find(keys)[1]

    def _find(self, keys: Keys) -> tuple[int, str]:
        """The offset of the deepest key that is found, and the value's text if all are."""
        finders = {"json": _find_in_json, "yaml": _find_in_yaml, "toml": _find_in_toml}
        return finders[self.syntax](self.text, keys)


def read_document(path: Path) -> Document:
    text = ""
    try:
        text = read_text(path, max_bytes=MAX_CONFIG_BYTES)
        return parse_document(path, text)
    except InputError as error:
        raise ConfigError(f"{error}{_pasting_hint(text)}") from None


def _pasting_hint(text: str) -> str:
    """What a copy from a web page leaves behind is hard to see."""
    for pattern, hint in _PASTED.items():
        if found := re.search(pattern, text):
            line = text.count("\n", 0, found.start()) + 1
            return f" Line {line} has {hint}."
    return ""


def parse_document(path: Path, text: str) -> Document:
    text = unfenced(re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")))
    syntax = _syntax_of(path, text)
    if syntax == "toml":
        data = _parse_toml(text, path)
    elif _ONLY_COMMENTS.fullmatch(text):
        data = None
    else:
        data = (parse_json if syntax == "json" else parse_yaml)(text, str(path))
    if not isinstance(data, dict | None):
        raise ConfigError(
            f"{path}, line 1: a config is a mapping of keys to values. "
            "Start it with `mcpServers:`, and put each server under its name."
        )
    return Document(path, text, syntax, data or {})


def _syntax_of(path: Path, text: str) -> Syntax:
    if path.suffix.lower() == ".toml":
        return "toml"
    if re.match(r'\s*(\{\s*["}/]|//|/\*)', text):
        return "json"
    if path.suffix.lower() in (".json", ".jsonc", ".json5") and re.match(r"\s*(\{|$)", text):
        return "json"
    return "toml" if re.search(r"^\[mcp_servers[.\]]", text, re.MULTILINE) else "yaml"


def _parse_toml(text: str, path: Path) -> JsonObject:
    import tomllib

    try:
        data = tomllib.loads(text)
        if not nested_deeper_than(data, MAX_NESTING):
            return data
    except tomllib.TOMLDecodeError as error:
        cause, _, place = str(error).partition(" (at ")
        found = re.match(r"line (\d+)", place)
        line = found[1] if found else text.count("\n") + 1
        raise ConfigError(
            f"{path}, line {line}: this is not valid TOML ({cause}). "
            "Look for a missing quote or bracket, or a repeated key."
        ) from None
    except RecursionError:
        pass
    raise ConfigError(f"{path} is nested more than {MAX_NESTING} levels deep. Flatten it.")


def _pick(children: dict[Any, Any], key: str | int) -> Any:
    return children.get(key) if isinstance(key, int) else dig(children, key)


def _find_in_json(text: str, keys: Keys) -> tuple[int, str]:
    from toolsift.config.jsonc import container_at, root_of

    place = value = end = root_of(text)
    for key in keys:
        members = container_at(text, value).members if text[value : value + 1] in ("{", "[") else ()
        member = _pick({member.key: member for member in members}, key)
        if member is None:
            return place, ""
        place, value, end = member.start, member.value, member.end
    return place, text[value:end]


def _find_in_yaml(text: str, keys: Keys) -> tuple[int, str]:
    import yaml

    try:
        node = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError:
        return _find_in_json(text, keys)
    place = 0
    for key in keys:
        children: dict[Any, Any] = {}
        if isinstance(node, yaml.MappingNode):
            children = {str(pair[0].value): pair for pair in node.value}
        elif isinstance(node, yaml.SequenceNode):
            children = {position: (item, item) for position, item in enumerate(node.value)}
        if (pair := _pick(children, key)) is None:
            return place, ""
        place, node = pair[0].start_mark.index, pair[1]
    return place, node.value if isinstance(node, yaml.ScalarNode) else ""


def _find_in_toml(text: str, keys: Keys) -> tuple[int, str]:
    from toolsift.config.toml import statements

    def shared_depth(path: tuple[str, ...]) -> int:
        same = [fold_key(one) == fold_key(other) for one, other in zip(path, keys, strict=False)]
        return [*same, False].index(False)

    best = max(statements(text), key=lambda found: shared_depth(found.path), default=None)
    return best.start if best else 0, ""
