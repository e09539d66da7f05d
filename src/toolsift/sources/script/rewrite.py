"""From a script as a model wrote it to code that the sandbox runs.

Only what has one possible meaning is changed. Edits are made in place and add no line, so an
error's line number is the script's own.
"""

import ast
import re
import textwrap
import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from toolsift.sources.script.prelude import ABSENT_MODULES, ALWAYS, STAND_INS, UNIMPORTED

_FENCE = re.compile(r"\s*```[\w ]*\n(.*?)\n?[ \t]*```\s*", re.DOTALL)
# Python 3.11 cannot parse an f-string that uses its own quote inside braces. The sandbox can.
_F_STRING = re.compile(
    rb"""\b[rR]?[fF][rR]?(["'])(?!\1\1)"""
    rb"""(?:(?!\1)[^\\{\n]|\\.|\{\{|\{(?:[^{}\n]|\{[^{}\n]*+\})*+\})*+\1"""
)
_TOOL_NAME = re.compile(r"[A-Za-z0-9]\w*__\w+")
_OURS = {
    **dict.fromkeys(("call", "call_tool", "call_read_tool", "call_write_tool"), "_call"),
    **dict.fromkeys(("result", "read_result"), "_result"),
    "rows": "_rows",
    "as_text": "_as_text",
}
_IMPLIED = {"gather": "asyncio.gather", "StringIO": "io.StringIO"}
_MAX_DEPTH = 100
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


@dataclass(frozen=True, slots=True)
class Program:
    written: str
    """The script without a fence or a common indent."""
    prelude: str
    code: str
    defers: bool = True
    """It may make a call and never await it."""

    def names_on(self, line: int) -> list[str]:
        text = re.sub(r"""(?<!f)("[^"]*"|'[^']*')""", "", self.line(line))
        return list(dict.fromkeys(re.findall(r"(?<![\w.])[A-Za-z]\w*\b(?!\()", text)))

    def line(self, number: int) -> str:
        return "".join(self.written.split("\n")[number - 1 : number]).strip()


def prepare(script: str) -> Program:
    written = script.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if fenced := _FENCE.fullmatch(written):
        written = fenced[1]
    if written.lstrip("\n").startswith((" ", "\t")):
        written = textwrap.dedent(written)
    source = written.encode(errors="replace")
    blanked = _F_STRING.sub(lambda found: b'"%s"' % (b" " * (len(found[0]) - 2)), source)
    for form in (source, _F_STRING.sub(_requoted, source), blanked):
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(form)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
        if _depth(tree) <= _MAX_DEPTH:
            rewriter = _Rewriter(source, tree)
            return Program(written, rewriter.prelude(), rewriter.code(), rewriter.defers)
    return Program(written, ALWAYS, source.decode())  # The sandbox says what is wrong with it.


def _depth(tree: ast.AST) -> int:
    level, depth = [tree], 0
    while level := [child for node in level for child in ast.iter_child_nodes(node)]:
        depth += 1
    return depth


def _requoted(found: re.Match[bytes]) -> bytes:
    quote, opened = found[1], found.end(1) - found.start()
    inside = found[0][opened:-1].replace(quote, b"'" if quote == b'"' else b'"')
    return found[0][:opened] + inside + quote


class _Rewriter:
    """Holds what the script binds and imports, and the edits, as spans of its bytes."""

    def __init__(self, source: bytes, tree: ast.Module) -> None:
        self._source = source
        self._starts = [0, *(found.end() for found in re.finditer(b"\n", source))]
        self._edits: list[tuple[int, int, str]] = []
        self.defers = False
        self._words = Counter(re.findall(r"\w+", source.decode()))
        self._stand_ins: dict[str, str] = {}
        nodes = list(ast.walk(tree))
        self._parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
        self._imported = dict(pair for node in nodes for pair in _imports(node))
        self._defined = {name: node for node in nodes for name in _function_names(node)}
        self._bound = {*self._imported, *self._defined, *(n for x in nodes for n in _variables(x))}
        self._read_as_data = {
            node.id
            for node, parent in self._parents.items()
            if isinstance(node, ast.Name)
            and isinstance(node.ctx, ast.Load)
            and isinstance(parent, ast.Subscript | ast.Attribute | ast.For | ast.comprehension)
        }
        self._keeps_calls = any(map(self._awaits_later, nodes))
        if tree.body and isinstance(last := tree.body[-1], ast.Expr) and not self._exits(last):
            self._wrap(last.value, "_shown((", "))")
        for node in nodes:
            self._visit(node)

    def prelude(self) -> str:
        implied = [
            line for name, line in UNIMPORTED.items() if name in self._words.keys() - self._bound
        ]
        shims = [STAND_INS[dotted].replace("NAME", n) for dotted, n in self._stand_ins.items()]
        return "\n".join([ALWAYS, *implied, *shims])

    def code(self) -> str:
        pieces, at = [], 0
        for start, end, text in sorted(self._edits, key=lambda edit: edit[:2]):
            if start >= at:
                breaks = "\\\n" * self._source.count(b"\n", start, end)
                pieces += [self._source[at:start].decode(), text, breaks]
                at = end
        return "".join(pieces) + self._source[at:].decode()

    def _visit(self, node: ast.AST) -> None:
        if self._is_misplaced(node):
            return
        match node:
            case ast.Call():
                self._call(node)
            case ast.Name(ctx=ast.Load()) | ast.Attribute(ctx=ast.Load()):
                if (dotted := self._dotted(node)) in STAND_INS:
                    self._replace(node, self._stand_in(dotted))
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case ast.keyword(arg="key"):
                self._as_function(node.value)
            case ast.stmt():
                self._statement(node)

    def _statement(self, node: ast.stmt) -> None:
        at_top = self._function_around(node) is None
        match node:
            case ast.AsyncWith(items=[ast.withitem(context_expr=lock, optional_vars=None)]):
                self._edits.append((start := self._span(node)[0], start + len("async "), ""))
                self._wrap(lock, "await ", ".held()")
            case ast.Expr() if at_top and self._exits(node):
                self._replace(node, "return")
            case ast.Delete(targets=[ast.Name(id=name)]):
                self._replace(node, f"{name} = None")
            case ast.Delete(targets=[ast.Subscript(slice=ast.Slice()) as part]):
                self._replace(node, f"{ast.unparse(part)} = []")
            case ast.Delete(targets=[ast.Subscript(value=holder, slice=key)]):
                self._replace(node, f"_ = {ast.unparse(holder)}.pop({ast.unparse(key)})")
            case ast.Return(value=ast.expr() as value) if at_top:
                self._wrap(value, " _shown((", "))")

    def _exits(self, node: ast.Expr) -> bool:
        match node.value:
            case ast.Call(func=function, args=[] | [ast.Constant(value=0)]):
                return self._dotted(function) in ("exit", "quit", "sys.exit")
        return False

    def _as_function(self, node: ast.expr) -> None:
        """In the sandbox, a method of one of its own types can only be called where it stands."""
        match node:
            case ast.Attribute(value=ast.Name(id="str"), attr=method):
                self._replace(node, f"(lambda _one: _one.{method}())")
            case ast.Attribute(attr="get" | "count" | "index" | "search" | "match" | "format"):
                self._wrap(node, "(lambda *_all: ", "(*_all))")

    def _is_misplaced(self, node: ast.AST) -> bool:
        """Before Python 3.12, the place given for a node inside an f-string may be wrong."""
        if not isinstance(node, ast.Call | ast.keyword | ast.Name | ast.Attribute):
            return False
        if not any(isinstance(above, ast.JoinedStr) for above in self._above(node)):
            return False
        part = node.value if isinstance(node, ast.keyword) else getattr(node, "func", node)
        with suppress(IndexError):
            return self._source[slice(*self._span(part))] != ast.unparse(part).encode()
        return True

    def _call(self, node: ast.Call) -> None:
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        parent, ours = self._parents[node], self._ours(name)
        if name in ("map", "filter") and node.args:
            self._as_function(node.args[0])
        if ours in ("_rows", "_as_text"):
            self._replace(node.func, ours)
            if isinstance(parent, ast.Await):
                self._edits.append((self._span(parent)[0], self._span(parent)[0] + 5, ""))
        elif ours:
            function = ours + "_now" * self._lacks_await(node)
            self.defers |= function == ours and not isinstance(parent, ast.Await)
            if name not in _OURS:
                function = f"(lambda *a, **k: {function}({name!r}, *a, **k))"
            self._replace(node.func, function)
        elif self._is_awaitable(node) and self._lacks_await(node) and self._may_await(node):
            self._wrap(node, "(await ", ")")

    def _may_await(self, node: ast.AST) -> bool:
        return not isinstance(self._function_around(node), ast.FunctionDef | ast.Lambda)

    def _ours(self, name: str) -> str | None:
        """A script may well name a variable `result` or `rows`, and still call ours."""
        if name in self._defined or name in self._imported:
            return None
        is_tool = name not in self._bound and _TOOL_NAME.fullmatch(name)
        return "_call" if is_tool else _OURS.get(name)

    def _is_awaitable(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.Call):
            return False
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        return (
            self._ours(name) is not None
            or isinstance(self._defined.get(name), ast.AsyncFunctionDef)
            or self._dotted(node.func) in ("asyncio.gather", "asyncio.sleep")
        )

    def _awaits_later(self, node: ast.AST) -> bool:
        """Whether this awaits a call that was made elsewhere, and kept."""
        if isinstance(node, ast.Await):
            return not self._is_awaitable(node.value)
        if not isinstance(node, ast.Call) or self._dotted(node.func) == "asyncio.sleep":
            return False
        return self._is_of_asyncio(node) and not all(map(self._is_awaitable, node.args))

    def _is_of_asyncio(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and self._dotted(node.func).startswith("asyncio.")

    def _lacks_await(self, node: ast.Call) -> bool:
        parent = self._parents[node]
        if isinstance(parent, ast.Await) or self._is_of_asyncio(parent):
            return False
        if isinstance(parent, ast.Expr | ast.Subscript | ast.Attribute | ast.For):
            return True
        if isinstance(parent, ast.Assign) and isinstance(name := parent.targets[0], ast.Name):
            return not self._keeps_calls or name.id in self._read_as_data
        return not self._keeps_calls

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        """What has a stand-in is bound to it. What is never used need not be there."""
        kept, bound = [], []
        for alias, (name, dotted) in zip(node.names, _imports(node), strict=True):
            if dotted in STAND_INS:
                bound.append(f"{name} = {self._stand_in(dotted)}")
            elif dotted not in ABSENT_MODULES and self._words[name.partition(".")[0]] != 1:
                kept.append(alias)
        if len(kept) < len(node.names):
            start = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
            rest = f"{start}import {', '.join(map(ast.unparse, kept))}" if kept else "pass"
            self._replace(node, "; ".join([rest, *bound]))

    def _dotted(self, node: ast.AST) -> str:
        """The full name of a builtin or of a module's member."""
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name | ast.Attribute):
            return f"{self._dotted(node.value)}.{node.attr}"
        if not isinstance(node, ast.Name):
            return ""
        free = "" if node.id in self._bound else _IMPLIED.get(node.id, node.id)
        return self._imported.get(node.id, free)

    def _stand_in(self, dotted: str) -> str:
        return self._stand_ins.setdefault(dotted, "_our_" + dotted.replace(".", "_"))

    def _above(self, node: ast.AST) -> list[ast.AST]:
        above = []
        while node in self._parents:
            above.append(node := self._parents[node])
        return above

    def _function_around(self, node: ast.AST) -> ast.AST | None:
        return next((one for one in self._above(node) if isinstance(one, _FUNCTIONS)), None)

    def _span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        end = self._starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)
        return self._starts[node.lineno - 1] + node.col_offset, end

    def _replace(self, node: ast.expr | ast.stmt, text: str) -> None:
        self._edits.append((*self._span(node), text))

    def _wrap(self, node: ast.expr, before: str, after: str) -> None:
        """An outer node is wrapped first, so its closing goes after any that come later."""
        start, end = self._span(node)
        self._edits.append((start, start, before))
        self._edits.insert(0, (end, end, after))


def _imports(node: ast.AST) -> list[tuple[str, str]]:
    """The names that a statement imports, each with what it stands for."""
    if not isinstance(node, ast.Import | ast.ImportFrom):
        return []
    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
    return [(alias.asname or alias.name, prefix + alias.name) for alias in node.names]


def _function_names(node: ast.AST) -> list[str]:
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.Assign(targets=[ast.Name(id=name)], value=ast.Lambda()):
            return [name]
    return []


def _variables(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
            return [name]
    return []
