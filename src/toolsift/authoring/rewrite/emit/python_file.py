"""A Python file that is edited as text, so that all but the edited lines stay byte for byte."""

import ast
import difflib
import io
import keyword
import re
import sys
import tokenize
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_WIDTHS = range(88, 121)
_MOST_BRACKETS_OPENED = 6
_HOMES = {"Annotated": ("typing", "typing_extensions"), "Field": ("pydantic", "pydantic.fields")}
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\t": "\\t"}


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def parsed(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # Such as an unknown escape in a string.
        return ast.parse(text)


class PythonFile:
    """Holds the file as it was read, and the string literals that were made for it."""

    def __init__(self, path: Path, data: bytes) -> None:
        self.path, self.data = path, data
        self.encoding = tokenize.detect_encoding(io.BytesIO(self.data).readline)[0]
        self.text = self.data.decode(self.encoding)
        self.tree = parsed(self.text)
        self._lines = _LINE.findall(self.text)
        self._starts = [0, *accumulate(map(len, self._lines))]
        self._literals: set[str] = set()
        self.newline = next(iter(re.findall(r"\r\n|\r|\n", self.text)), "\n")
        self.step = next(iter(re.findall(r"(?m):\r?\n+([ \t]+)\S", self.text)), "    ")
        """One level of indentation."""
        lengths = [len(line.rstrip()) for line in self._lines]
        self.width = max([_WIDTHS.start, *(each for each in lengths if each in _WIDTHS)])

    def start(self, node: ast.expr | ast.stmt | ast.keyword | ast.alias) -> int:
        return self._offset(node.lineno, node.col_offset)

    def end(self, node: ast.expr | ast.stmt | ast.keyword | ast.alias) -> int:
        return self._offset(node.end_lineno or 0, node.end_col_offset or 0)

    def _offset(self, row: int, column: int) -> int:
        """`ast` counts columns in bytes of UTF-8."""
        return self._starts[row - 1] + len(self._lines[row - 1].encode()[:column].decode())

    def source(self, node: ast.expr) -> str:
        return self.text[self.start(node) : self.end(node)]

    def before(self, node: ast.stmt) -> str:
        """What stands on its line before it."""
        return self.text[self._starts[node.lineno - 1] : self.start(node)]

    def line_start(self, row: int) -> int:
        return self._starts[row - 1]

    def replacing(self, node: ast.expr, text: str) -> Edit:
        return Edit(self.start(node), self.end(node), text)

    def escaped(self, text: str) -> str:
        """For inside any string literal, once its quotes are dealt with."""
        said = "".join(_ESCAPES.get(c) or (c if c.isprintable() else ascii(c)[1:-1]) for c in text)
        encoding = self.encoding.removesuffix("-sig")
        return said.encode(encoding, "backslashreplace").decode(encoding)

    def literal(self, text: str) -> str:
        """On one line. If that line is too long, `edited` breaks it."""
        self._literals.add(literal := self._quoted(text))
        return literal

    def _quoted(self, text: str) -> str:
        quote = "'" if self._prefers_single_quotes else '"'
        return quote + self.escaped(text).replace(quote, f"\\{quote}") + quote

    @cached_property
    def _prefers_single_quotes(self) -> bool:
        return self.text.count("'") > self.text.replace('"""', "").count('"')

    def imported(self, name: str) -> tuple[str, list[Edit]]:
        """How this file can write `Annotated` or `Field`, and the import that it lacks for that."""
        homes, body = _HOMES[name], self.tree.body
        head = list(takewhile(lambda node: not isinstance(node, _DEFINITIONS), body))
        imports = [node for node in head if isinstance(node, ast.Import | ast.ImportFrom)]
        from_home = [n for n in imports if isinstance(n, ast.ImportFrom) and n.module in homes]
        for alias in (alias for node in from_home for alias in node.names if alias.name == name):
            return alias.asname or name, []
        for alias in (a for node in imports if isinstance(node, ast.Import) for a in node.names):
            if alias.name == homes[0]:
                return f"{alias.asname or alias.name}.{name}", []
        if name in self._bound:
            return f"{homes[0]}.{name}", [self._new_import(homes[0], f"import {homes[0]}")]
        for node in from_home:
            if node.module == homes[0] and node.lineno == node.end_lineno:
                later = [alias for alias in node.names if alias.name > name]
                at = self.start(later[0]) if later else self.end(node.names[-1])
                if node.names[0].name != "*":
                    return name, [Edit(at, at, f"{name}, " if later else f", {name}")]
        return name, [self._new_import(homes[0], f"from {homes[0]} import {name}")]

    @cached_property
    def names(self) -> Mapping[str, list[ast.Name]]:
        """Each place where a variable is set or read."""
        found = defaultdict(list)
        for node in (each for each in ast.walk(self.tree) if isinstance(each, ast.Name)):
            found[node.id].append(node)
        return found

    @cached_property
    def _bound(self) -> set[str]:
        fields = ("id", "name", "asname", "arg")
        return {str(getattr(node, key, "")) for node in ast.walk(self.tree) for key in fields}

    def _new_import(self, module: str, statement: str) -> Edit:
        """Among the imports that open the file, where a sorter would most likely put it."""
        body = self.tree.body[ast.get_docstring(self.tree) is not None :]
        imports = list(takewhile(lambda node: isinstance(node, ast.Import | ast.ImportFrom), body))

        def order(name: str) -> tuple[bool, bool, str]:
            return name != "__future__", name.split(".")[0] not in sys.stdlib_module_names, name

        earlier = [node for node in imports if order(_module_of(node)) <= order(module)]
        if earlier:
            row, neighbour = (earlier[-1].end_lineno or 0) + 1, _module_of(earlier[-1])
        else:
            row, neighbour = first_row(body[0]), _module_of(body[0])
        gap = self.newline * (order(neighbour)[:2] != order(module)[:2])
        line = statement + self.newline
        return Edit(at := self.line_start(row), at, gap + line if earlier else line + gap)

    def takes(self, edits: Iterable[Edit]) -> bool:
        """Whether they stay clear of each other, and leave it valid Python."""
        try:
            parsed(_applied(self.text, edits))
        except (SyntaxError, ValueError):
            return False
        return True

    def edited(self, edits: Iterable[Edit]) -> str:
        plain = text = _applied(self.text, edits)
        meaning = ast.dump(parsed(plain))
        with suppress(SyntaxError, tokenize.TokenError):
            for _ in range(_MOST_BRACKETS_OPENED):
                if not (breaks := set(self._line_breaks(text))):
                    break
                text = _applied(text, breaks)
            if ast.dump(parsed(text)) == meaning:
                return text
        return plain

    def _line_breaks(self, text: str) -> Iterator[Edit]:
        """For each new literal on too long a line: open its outermost bracket, or else split it."""
        lines = _LINE.findall(text)
        tokens = _tokens(lines)
        for at, around in _enclosed(tokens):
            token = tokens[at]
            line = lines[token.row - 1]
            if token.text not in self._literals or len(line.rstrip()) <= self.width:
                continue
            if crowded := [each for each in around if each.crowds(token.row, tokens)]:
                indent = _indent(lines[tokens[crowded[0].marks[0]].row - 1])
                yield from self._opened(crowded[0], tokens, indent)
                continue
            alone = bool(around) and tokens[at - 1].row != token.row
            indent = _indent(line) + self.step * (not alone)
            pieces = self._pieces(ast.literal_eval(token.text), self.width - len(indent) - 3)
            split = (self.newline + indent).join(pieces)
            if len(pieces) > 1 or not alone:
                closed = f"({self.newline}{indent}{split}{self.newline}{_indent(line)})"
                yield Edit(token.start, token.end, split if alone else closed)

    def _opened(self, bracket: "_Bracket", tokens: "list[_Token]", indent: str) -> Iterator[Edit]:
        """One element a line. A comment stays on the line where it is."""
        first, *commas, last = bracket.marks
        for mark in (first, *commas):
            one, other = tokens[mark : mark + 2]
            if mark + 1 != last and other.text[0] != "#":
                yield Edit(one.end, other.start, self.newline + indent + self.step)
        caller, one = tokens[first - 1].text, tokens[last - 1]
        is_call = tokens[first].text == "(" and caller.isidentifier()
        takes_comma = commas or (is_call and not keyword.iskeyword(caller))
        if one.text[0] != "#":
            comma = "," * bool(takes_comma and one.text != ",")
            yield Edit(one.end, tokens[last].start, comma + self.newline + indent)

    def _pieces(self, text: str, width: int) -> list[str]:
        part = rf".{{0,{max(width, 30)}}}"
        pieces = re.findall(rf"{part}(?:\n|\Z)|{part} |[^ \n]+[ \n]?", text)
        return [self._quoted(piece) for piece in pieces if piece]

    def diff(self, text: str, name: str) -> bytes:
        """In the file's own bytes, as `git apply` and `patch` compare them."""
        sides = (io.BytesIO(each).readlines() for each in (self.data, text.encode(self.encoding)))
        # A tab ends a name that holds spaces.
        names = (f"{side}/{name}{chr(9) * (' ' in name)}".encode() for side in "ab")
        return b"".join(
            line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
            for line in difflib.diff_bytes(difflib.unified_diff, *sides, *names)  # type: ignore[arg-type]
        )


def first_row(statement: ast.stmt) -> int:
    return min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))


def _module_of(node: ast.stmt) -> str:
    """`~` sorts last: for a relative import, and for what is no import."""
    if isinstance(node, ast.ImportFrom):
        return "~" if node.level else node.module or ""
    return node.names[0].name if isinstance(node, ast.Import) else "~"


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _applied(text: str, edits: Iterable[Edit]) -> str:
    # Of two new imports at one place, the standard library's comes first.
    ordered = sorted(set(edits), key=lambda edit: (*edit[:2], "typing" not in edit.text, edit.text))
    parts, at = [], 0
    for edit in ordered:
        if edit.start < at:
            raise SyntaxError("two edits overlap")
        parts += [text[at : edit.start], edit.text]
        at = edit.end
    return "".join([*parts, text[at:]])


class _Token(NamedTuple):
    text: str
    row: int
    start: int
    end: int
    is_operator: bool


def _tokens(lines: Sequence[str]) -> list[_Token]:
    starts = [0, *accumulate(map(len, lines))]
    read = (line.rstrip("\r\n") + "\n" for line in lines)
    return [
        _Token(
            each.string,
            each.start[0],
            starts[each.start[0] - 1] + each.start[1],
            starts[each.end[0] - 1] + each.end[1],
            each.type == tokenize.OP,
        )
        for each in tokenize.generate_tokens(lambda: next(read, ""))
        if each.string.strip()
    ]


@dataclass
class _Bracket:
    marks: list[int] = field(default_factory=list)
    """Among the tokens: where it opens, its own commas, and where it closes."""

    def crowds(self, row: int, tokens: Sequence[_Token]) -> bool:
        """Whether one of its elements starts on that row, behind something else."""
        return any(
            tokens[mark].row == tokens[mark + 1].row == row and tokens[mark + 1].text[0] != "#"
            for mark, following in pairwise(self.marks)
            if mark + 1 != following
        )


def _enclosed(tokens: Sequence[_Token]) -> list[tuple[int, list[_Bracket]]]:
    """Each string, with the brackets around it from the outermost in."""
    found, around = [], list[_Bracket]()
    for at, token in enumerate(tokens):
        if not token.is_operator:
            found += [(at, around)] * (token.text[0] in "'\"")
        elif token.text in "([{":
            around = [*around, _Bracket([at])]
        elif token.text in (",", ")", "]", "}") and around:
            around[-1].marks.append(at)
            around = around if token.text == "," else around[:-1]
    return found
