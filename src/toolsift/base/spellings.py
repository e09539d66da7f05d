"""Finds one secret in text, however a server spelled it: escaped, percent-encoded or in base64.

A value that could be an ordinary word, such as a development password `postgres`, is found only
where it stands as a credential.
"""

import base64
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

_LONGEST_WORDS = 15
_LONGEST_NUMBER = 9
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+")
_WORDS = re.compile(r"[^\W\d_]+(?:[-_. ][^\W\d_]+)?")
_UNSPEAKABLE = re.compile(r"[b-df-hj-np-tv-xz]{6}", re.I)
_SAYS_SECRET = re.compile(r"secret|passw(?:or)?d|token|apikey", re.I)

_QUOTE = r"""(?:\\*["'`]|&quot;|%22)"""
_LABEL = (
    r"(?:passw(?:or)?d|passphrase|secret|token|credentials?|authorization"
    r"|(?:api|access|private|secret|master)[-_ ]?key|(?<![a-z])(?:pass|pwd?|pin)|(?-i:[A-Z]_KEY))"
)
# Compiled on first use, which most starts never reach.
_BEFORE_A_CREDENTIAL = (
    rf"(?i)(?:{_LABEL}{_QUOTE}?\]?\s*(?::=|=>|[:=>]|%3[AD]|\sis|(?:\s|\\n|,)+{_QUOTE}?value{_QUOTE}?:)"
    rf"\s*{_QUOTE}?(?:(?:bearer|basic|token) )?"
    rf"|--[\w-]*{_LABEL}(?: +|{_QUOTE}, *){_QUOTE}?"
    rf"|(?:password|identified by) {_QUOTE}|bearer |(?:-u|--user) {_QUOTE}?[\w.-]+:)\Z"
)
_URL_USER = re.compile(r":(?:\\*/){2}[^\s/:@]*:\Z")
_GOES_ON = re.compile(r"[\w(\[]|[-./:]\w")
_CONTEXT = 100

_SHORT_ESCAPES = {"\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f"}
_ENTITIES = {"&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos"}
_ESCAPED_ASCII = re.compile(r"(?:\\u00|\\x|%)(?:3\d|[46][1-9a-fA-F]|[57][\daA])")
_LONGEST_SPELLING = 32
"""Of one character."""

_LINE_BREAK = re.compile(r"\\*\r?\n|\\+[rn]|\\")
_BASE64_GAP = r"(?:\r?\n|\\{1,2}r\\{1,2}n|\\{1,2}n|\\)?"
_BASE64_SIGN = "[A-Za-z0-9+/_-]"


class Span(NamedTuple):
    start: int
    end: int
    replacement: str


class Haystack:
    """A text, with what every secret needs to know of it."""

    __slots__ = ("escapes_letters", "text", "unwrapped")

    def __init__(self, text: str) -> None:
        self.text = text
        # Base64 comes wrapped in lines, and perhaps inside JSON.
        unwrapped = text.replace("\\n", "").replace("\\r", "").replace("\\", "")
        self.unwrapped = unwrapped.replace("\n", "").replace("\r", "")
        may_escape = "%" in text or "\\u00" in text or "\\x" in text
        self.escapes_letters = may_escape and _ESCAPED_ASCII.search(text) is not None


def could_be_a_word(value: str) -> bool:
    """Whether ordinary text may hold it by chance: one or two words, a number, or `test123`."""
    if value.isdecimal():
        return len(value) <= _LONGEST_NUMBER
    if len(value) < 8 and value.isalnum():
        return True
    if len(value) > _LONGEST_WORDS or not _WORDS.fullmatch(value):
        return False
    words = _WORD.findall(value)
    # `secrets` and `secretary` are words; `supersecret` and `dev-token` are meant as secrets.
    said = _SAYS_SECRET.search(value)
    is_meant = said is not None and (said.start() > 0 or len(value) - said.end() > 4)
    return len(words) <= 2 and not is_meant and not any(map(_UNSPEAKABLE.search, words))


class Secret:
    """Holds the parts of a value that no escaping changes, so that most text needs no pattern.

    The patterns are slow to compile, and are made only once such parts have been seen.
    """

    def __init__(self, value: str) -> None:
        self.value = value
        self.is_word = could_be_a_word(value)
        self.reach = _LONGEST_SPELLING * len(value) + _CONTEXT
        """How much text around a place decides whether the secret stands there."""
        self._bytes = value.encode(errors="replace")
        runs = sorted(set(re.findall(r"[A-Za-z0-9]+", value)), key=len, reverse=True)
        self._longest_run, *self._runs = runs[:4] or [""]
        self._base64_runs = [] if self.is_word else [self._base64_run(at) for at in range(3)]

    def may_be_in(self, haystack: Haystack) -> bool:
        if haystack.escapes_letters or self._has_runs(haystack.text):
            return True
        return any(map(haystack.unwrapped.__contains__, self._base64_runs))

    def spans(self, haystack: Haystack, mask: str) -> Iterator[Span]:
        text = haystack.text
        if haystack.escapes_letters or self._has_runs(text):
            pattern = self._all_escaped if haystack.escapes_letters else self._signs_escaped
            for found in pattern.finditer(text):
                if not self.is_word or _is_credential(text, found):
                    yield Span(*found.span(), mask)
        for offset, run in enumerate(self._base64_runs):
            if run in haystack.unwrapped:
                yield from self._base64_spans(text, offset, mask)

    def _has_runs(self, text: str) -> bool:
        return self._longest_run in text and all(map(text.__contains__, self._runs))

    @cached_property
    def _signs_escaped(self) -> re.Pattern[str]:
        parts = (c if c.isascii() and c.isalnum() else _spellings(c) for c in self.value)
        return re.compile("".join(parts))

    @cached_property
    def _all_escaped(self) -> re.Pattern[str]:
        return re.compile("".join(map(_spellings, self.value)))

    def _base64_core(self, offset: int) -> str:
        """The signs that the value alone decides, when `offset` bytes of a group come before it."""
        encoded = base64.b64encode(bytes(offset) + self._bytes).decode()
        return encoded[offset + bool(offset) : (offset + len(self._bytes)) * 8 // 6]

    def _base64_run(self, offset: int) -> str:
        return max(re.split("[+/]", self._base64_core(offset)), key=len)

    def _base64_spans(self, text: str, offset: int, mask: str) -> Iterator[Span]:
        """Only the groups that hold the value are encoded anew, so the rest still decodes."""
        core = [{"+": "[-+]", "/": "[/_]"}.get(sign, sign) for sign in self._base64_core(offset)]
        signs = [_BASE64_SIGN] * (offset + bool(offset)) + core
        rest = f"(?:{_BASE64_GAP}(?:{_BASE64_SIGN}|=)){{0,{-len(signs) % 4}}}"
        for found in re.finditer(_BASE64_GAP.join(signs) + rest, text):
            encoded = _LINE_BREAK.sub("", found[0]).partition("=")[0]
            data = base64.urlsafe_b64decode(f"{encoded}==") if len(encoded) % 4 != 1 else b""
            if self._bytes in data:
                padded = mask + " " * ((len(self._bytes) - len(mask)) % 3)
                masked = base64.b64encode(data.replace(self._bytes, padded.encode()))
                yield Span(*found.span(), masked.decode())


def _spellings(character: str) -> str:
    """As JSON, Python, a URL or HTML writes it, also inside further JSON."""
    code = ord(character)
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    octets = character.encode(errors="replace").hex(" ").split()
    escaped = [
        "".join(rf"\\{{1,8}}u{unit}" for unit in units),
        "".join(rf"\\{{1,8}}x{octet}" for octet in octets),
        rf"\\{{1,8}}x{code:02x}",
        "".join(f"%(?:25)?{octet}" for octet in octets),
        f"&#0*{code};|&#x0*{code:x};",
    ]
    if character in _ENTITIES:
        escaped.append(f"&{_ENTITIES[character]};")
    if character in _SHORT_ESCAPES:
        escaped.append(rf"\\{{1,8}}{_SHORT_ESCAPES[character]}")
    if character == " ":
        escaped.append(r"\+")
    plain = re.escape(character)
    if character == "\\":
        plain = r"\\{8}|\\{4}|\\{1,2}"
    elif not character.isalnum():
        plain = rf"\\{{0,7}}{plain}"
    return f"(?:(?i:{'|'.join(dict.fromkeys(escaped))})|{plain})"


def _is_credential(text: str, found: re.Match[str]) -> bool:
    start, end = found.span()
    before = text[max(0, start - _CONTEXT) : start]
    if before[-1:].isalpha() or _GOES_ON.match(text, end):
        return False
    if text.startswith("@", end) and _URL_USER.search(before):
        return True
    # In `connect(password=password)` it is a variable.
    if re.search(rf"(?<![\w-]){re.escape(found[0])}\s*[:=]\s*\Z", before):
        return False
    return re.search(_BEFORE_A_CREDENTIAL, before) is not None


def is_credential_label(name: str) -> bool:
    """Whether a value under this key of an object stands as a credential."""
    return re.search(_BEFORE_A_CREDENTIAL, f"{name[-_CONTEXT:]}=") is not None
