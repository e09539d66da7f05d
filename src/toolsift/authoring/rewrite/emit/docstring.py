"""A function's docstring: the part that is served, and the notes that a framework reads from it.

Which parts those are differs by framework and version, so it is told from what the server lists.
"""

import ast
import re
import textwrap
from collections.abc import Iterator, Mapping
from itertools import takewhile

from toolsift.authoring.rewrite.emit.python_file import Edit, PythonFile, first_row
from toolsift.authoring.rewrite.emit.wording import Unplaceable, same_text

Function = ast.FunctionDef | ast.AsyncFunctionDef

# The start of a section in Google's, Sphinx's or NumPy's style, or of a code block.
_SECTION = re.compile(r"(?m)^\w[\w -]*:.*\n+[ \t]+\S|^[ \t]*(?::|-+[ \t]*$|```)")
_ENTRIES = {
    "{name}: ": r"{name}(?: ?\(.*?\))? ?:(?: +|$)",
    ":param {name}: ": r":param (?:.+ )?{name}:(?: +|$)",
    "{name}\n": r"{name}(?: ?:.*)?$",
}
"""How a new note opens in each style, and how one that is there does."""


class Docstring:
    """Holds its lines, without their common indentation, as they are changed."""

    def __init__(self, file: PythonFile, function: Function) -> None:
        self._file, self._function = file, function
        first = function.body[0]
        has_one = ast.get_docstring(function) is not None and isinstance(first, ast.Expr)
        self._node = first.value if has_one and isinstance(first, ast.Expr) else None
        self._value = ast.get_docstring(function, clean=False) or ""
        opening, _, rest = self._value.partition("\n")
        text = f"{opening.strip()}\n{textwrap.dedent(rest)}"
        self._lines = text.strip("\n").rstrip().split("\n")
        self._as_read = list(self._lines)
        lead = file.before(first)
        self._indent = None if lead.strip() else lead
        self._width = max(file.width - len(lead.expandtabs(4)) - 3, 40)

    def served_lines(self, description: str) -> int | None:
        """How many of its first lines the description is. None if it comes from elsewhere."""
        lines = self._lines
        for count in range(len(lines) + 1):
            if same_text(" ".join(lines[:count]), description):
                rest = "\n".join(lines[count:]).strip("\n")
                starts_section = _SECTION.match(rest) or re.match(r".+\n-+\n|\w+:\n", rest)
                return count if not rest or starts_section else None
        return None

    def reword(self, old: str, new: str) -> bool:
        """False where a framework could take part of the new text for a section, and drop it."""
        lines = [each for line in new.split("\n") for each in _wrapped(line, self._width) or [""]]
        if _SECTION.search("\n".join(lines)) or self._indent is None:
            return False
        rest = self._lines[self.served_lines(old) :]
        gap = [""] * bool(rest and rest[0].strip())
        self._lines = lines + (gap + rest if any(rest) else [])
        return True

    def set_note(self, name: str, new: str, served: Mapping[str, str], is_read: bool) -> bool:
        """Replaces the entry that the server lists, or adds one to a section that it reads."""
        entries = {each: list(self._entries(each, note)) for each, note in served.items() if note}
        known = [entry for found in entries.values() for entry in found]
        if own := entries.get(name):
            start, end, opening, _ = own[0]
        elif known and is_read and not served[name] and not any(self._entries(name, None)):
            _, start, opening, style = max(known)
            end, indent = start, opening[: len(opening) - len(opening.lstrip())]
            opening = indent + style.format(name=name)
        else:
            return False
        heading, newline, lead = opening.rpartition("\n")
        deeper = re.match(r"\s*", opening)[0] + "    "  # type: ignore[index]
        lines = _wrapped(new, self._width, deeper if newline else lead, deeper)
        if any(re.match(r"\s*(?::|-+$|```)", line) for line in lines[not newline :]):
            return False
        self._lines[start:end] = [heading] * bool(newline) + lines
        return True

    def _entries(self, name: str, note: str | None) -> Iterator[tuple[int, int, str, str]]:
        """Each entry that says this note, or anything: its lines, its opening and its style."""
        for start, line in enumerate(self._lines):
            for style, pattern in _ENTRIES.items():
                if found := re.match(rf"(\s*){pattern.format(name=re.escape(name))}", line):
                    more = list(_deeper(self._lines[start + 1 :], found[1]))
                    if note is None or same_text(" ".join([line[found.end() :], *more]), note):
                        below = style.endswith("\n") or (more and not line[found.end() :])
                        yield start, start + 1 + len(more), found[0] + "\n" * bool(below), style

    def edits(self) -> list[Edit]:
        if self._lines == self._as_read:
            return []
        file, indent = self._file, self._indent
        if indent is None:
            raise Unplaceable("its body is on the line of its `def`. Give it a line of its own")
        old = file.source(self._node) if self._node else ""
        quote = "'''" if old.endswith("'''") else '"""'
        text = "\n".join(self._lines)
        is_raw = old[:1] in ("r", "R") and quote not in text and not text.endswith(("\\", quote[0]))
        is_raw &= all(file.escaped(c) == c for c in set(text) - set("\\\n"))
        lines = self._lines if is_raw else [_within(quote, file.escaped(x)) for x in self._lines]
        first, *rest = [""] * self._value.startswith("\n") + lines
        rest = [line and indent + line for line in rest]
        closing = [indent] * bool(rest)
        literal = old[:is_raw] + quote + file.newline.join([first, *rest, *closing]) + quote
        if self._node:
            return [file.replacing(self._node, literal)]
        at = file.line_start(first_row(self._function.body[0]))
        return [Edit(at, at, indent + literal + file.newline)]


def _deeper(lines: list[str], indent: str) -> list[str]:
    found = list(takewhile(lambda line: not line or re.match(rf"{indent}\s", line), lines))
    while found and not found[-1]:
        found.pop()
    return found


def _wrapped(text: str, width: int, first: str = "", rest: str = "") -> list[str]:
    wrapper = textwrap.TextWrapper(width, first, rest, break_long_words=False)
    wrapper.break_on_hyphens = False
    return wrapper.wrap(text)


def _within(quote: str, line: str) -> str:
    """No run of quotes may close the string, nor one at the end join the closing run."""
    mark = quote[0]
    return re.sub(f"{mark}(?={mark}{mark}|{mark}?$)", rf"\\{mark}", line)
