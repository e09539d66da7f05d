"""Which values of a config are secrets."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from toolsift.text.words import split_camel_case

MIN_LENGTH = 4
"""Masking a shorter value would garble ordinary text."""

_SECRET_NAME = re.compile(
    r"(?:key|token|secret|password|passwd|passphrase|credentials?)(?![a-z])"
    r"|(?<![a-z])(?:pass|pw|pat|auth|authorization|bearer|cookie|sig|signature|jwt|keys|secrets)"
    r"(?![a-z])|_pwd"
)
_ABOUT_A_SECRET = re.compile(
    r"[-_](?:file|path|dir|sock|url|uri|endpoint|host|name|type|mode|method|limit|env|var)$"
    r"|(?:project|space|issue|team|partition|sort|primary|public|cache|routing)[-_]?keys?$"
)
_ISSUED_TOKEN = re.compile(
    r"(?<![\w-])(?:sk[-_]|rk_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|ntn_|AKIA|AIza|eyJ)"
    r"[\w.-]{12,}"
)
_HARMLESS_VALUE = re.compile(
    r"true|false|none|null|auto|[0-9]{1,5}|(?:~|\.{0,2})(?:/[\w. -]+)+\.\w+", re.IGNORECASE
)
_HARMLESS_HEADER = re.compile(r"accept.*|content-type|user-agent|.*version", re.IGNORECASE)
# Such as `customer-support` or `us-east-1`.
_LABEL_VALUE = re.compile(r"(?=.{,24}$)(?:(?:[A-Z]?[a-z]{1,14}|[A-Z]{1,14}|\d{1,4})(?:[-_. /]|$))+")
_URL_USER = re.compile(r"://([^\s/:@]*)(?::([^\s/]*))?@")
_PAIR = re.compile(r"(?<![\w.-])([\w.-]++)(?:=|:(?!//) ?)((?:(?i:bearer|basic) )?[^\s&;#\"'?]+)")


def is_secret(name: str, value: str) -> bool:
    words = split_camel_case(name, "_").lower()
    named = _SECRET_NAME.search(words) and not _ABOUT_A_SECRET.search(words)
    return bool(named) and not _HARMLESS_VALUE.fullmatch(value)


def secrets_in(value: Any, name: str = "") -> set[str]:
    """The secrets in a part of the config, by their keys and by their looks."""
    return {secret for secret in _walk(value, name) if len(secret) >= MIN_LENGTH}


def _walk(value: Any, name: str) -> Iterator[str]:
    if isinstance(value, str):
        yield from _in_text(value)
        if is_secret(name, value):
            yield from _with_and_without_scheme(value)
    elif isinstance(value, Mapping):
        for key, inner in value.items():
            if name == "headers" and isinstance(inner, str):
                yield from _in_header(str(key), inner)
            yield from _walk(inner, str(key))
    elif isinstance(value, Sequence):
        for before, item in zip(["", *map(str, value)], value, strict=False):
            is_flag_value = before.startswith("-") and not str(item).startswith("-")
            yield from _walk(item, before if is_flag_value and "=" not in before else name)


def _in_header(name: str, value: str) -> Iterator[str]:
    """Any header may be a credential, unless its name or its value shows that it is not."""
    is_label = _LABEL_VALUE.fullmatch(value) and not _SECRET_NAME.search(value.lower())
    if not (is_label or _HARMLESS_HEADER.fullmatch(name) or _HARMLESS_VALUE.fullmatch(value)):
        yield from _with_and_without_scheme(value)


def _with_and_without_scheme(value: str) -> Iterator[str]:
    if value.strip().lower() not in ("bearer", "basic"):
        yield value
    if credentials := re.fullmatch(r"(?:bearer|basic|token) +(\S+)", value, re.IGNORECASE):
        yield credentials[1]


def _in_text(text: str) -> Iterator[str]:
    yield from _ISSUED_TOKEN.findall(text)
    for user, password in _URL_USER.findall(text):
        # A long user name with no password is a token.
        secret = password or (user if len(user) >= 16 else "")
        yield from (secret, unquote(secret))
    for name, value in _PAIR.findall(text):
        if is_secret(name, value):
            yield from (*_with_and_without_scheme(value), unquote(value))
