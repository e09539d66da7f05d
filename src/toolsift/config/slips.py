"""Slips that leave a file valid, and would switch a guard off or change a path without a word."""

import re
from collections.abc import Iterator
from typing import Any

from toolsift.base.errors import InputError
from toolsift.base.files import fold_key, parse_json, parse_yaml
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.config.document import BACKSLASH_CURE, SINGLE_BACKSLASHES, Document, Fault, Keys, dig
from toolsift.config.keys import dotted, emptied, settable
from toolsift.config.sections.policy import PolicySettings

_DEEPEST_POLICY = 5
_TOOL_FILTERS = ("includetools", "excludetools", "enabledtools", "disabledtools")
_NEED_A_VALUE = ("includetools", "enabledtools", "tools", "trust", "disabled", "enabled")
_MAY_BE_DAMAGED = re.compile(r"(?:[\w-]+=)?(?:[A-Za-z]:|\.\.?\w|%\w+%)|.*[^ -~]")


def check_file(document: Document, sections: JsonObject, *, is_own: bool) -> None:
    """Raises `Fault`. `sections` are toolsift's; unless `is_own`, the rest is a host's."""
    for key, value in document.data.items():
        if key in sections:
            _check_backslashes(document, value, (key,))
        elif is_own and fold_key(key) in _TOOL_FILTERS:
            raise Fault((key,), f"`{key}` belongs inside a server's entry. Move it there.")
        else:
            _check_for_policy(value, (str(key),))
    if document.syntax == "json" and (is_own or sections):
        _check_repeats(document, sections, is_own)


def check_entry(document: Document, entry: Any, keys: Keys, *, is_own: bool) -> None:
    """Raises `Fault`, for one server."""
    _check_backslashes(document, entry, keys)
    for key, value in as_object(entry).items() if is_own else ():
        place = (*keys, str(key))
        if value is None and fold_key(key) in _NEED_A_VALUE:
            raise emptied(place)
        if fold_key(key) == "tools" and isinstance(value, str):
            raise Fault(place, f"`{dotted(place)}` should be a list of tool names.")
        if value and fold_key(key) in settable(PolicySettings):
            raise _misplaced(place)


def _check_for_policy(value: Any, keys: Keys) -> None:
    name = str(keys[-1])
    if name.startswith(("x-", "_")) or name in ("env", "headers"):
        return
    if fold_key(name) in ("policy", "policies", "rules") and _is_policy(value):
        raise _misplaced(keys)
    if len(keys) < _DEEPEST_POLICY:
        for key, inner in as_object(value).items():
            if isinstance(inner, dict | list):
                _check_for_policy(inner, (*keys, str(key)))


def _is_policy(value: Any) -> bool:
    if isinstance(value, list):
        return any(fold_key(dig(one, "action")) in ("allow", "deny", "confirm") for one in value)
    return any(fold_key(key) in settable(PolicySettings) for key in as_object(value))


def _misplaced(keys: Keys) -> Fault:
    return Fault(
        keys,
        f"`{dotted(keys)}` has no effect here. Policy goes under `policy` at the top of the "
        "file, where a rule can name its `server`.",
    )


def _check_repeats(document: Document, sections: JsonObject, is_own: bool) -> None:
    """JSON keeps the last of two equal keys. YAML and TOML refuse them as they are parsed."""
    from toolsift.config.jsonc import container_at, root_of

    text = document.text
    waiting: list[tuple[Keys, int]] = [((), root_of(text))]
    while waiting:
        keys, opening = waiting.pop()
        if text[opening : opening + 1] not in ("{", "["):
            continue
        seen: dict[str | int, str] = {}
        for member in container_at(text, opening).members:
            top = str(keys[0] if keys else member.key)
            is_entry = len(keys) < 3 and fold_key(top) in ("mcpservers", "servers")
            if (top in sections or (is_own and is_entry)) and member.key not in ("//", "comment"):
                place, source = (*keys, member.key), text[member.value : member.end]
                if seen.setdefault(member.key, source) != source:
                    raise Fault(
                        place, f"the key {member.key!r} is repeated. Merge the two entries."
                    )
                waiting.append((place, member.value))


def _check_backslashes(document: Document, value: Any, keys: Keys) -> None:
    """In double quotes, `C:\\tools\\node.exe` holds a tab and a line break."""
    suspects = {text: place for place, text in _texts(value, keys) if _MAY_BE_DAMAGED.match(text)}
    parse = parse_yaml if document.syntax == "yaml" else parse_json
    for found in SINGLE_BACKSLASHES.finditer(document.text) if suspects else ():
        try:
            place = suspects.get(parse(found[0], "a path"))
        except InputError:
            continue
        if place:
            raise Fault(place, f"`{dotted(place)}` is {BACKSLASH_CURE}.")


def _texts(value: Any, keys: Keys) -> Iterator[tuple[Keys, str]]:
    if isinstance(value, str):
        yield keys, value
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _texts(inner, (*keys, str(key)))
    elif isinstance(value, list):
        for position, inner in enumerate(value):
            yield from _texts(inner, (*keys, position))
