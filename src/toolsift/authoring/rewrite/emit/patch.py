"""A patch that puts an overlay's words into a Python server's source. Nothing is imported or run.

A place is trusted only if it holds the very text that the server lists now.
"""

import ast
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from toolsift.authoring.lint.sources import MAX_BYTES, source_files
from toolsift.authoring.rewrite.emit.docstring import Docstring, Function
from toolsift.authoring.rewrite.emit.python_file import Edit, PythonFile
from toolsift.authoring.rewrite.emit.wording import (
    Emitted,
    Unplaceable,
    Wording,
    note_on,
    same_text,
)
from toolsift.catalog import Tool
from toolsift.text.series import first_few

_REGISTERS = ("tool", "add_tool", "from_function", "Tool")
_ELSEWHERE = (
    "its description in {} is not the one that the server lists. It is built at run time, or the "
    "server runs other code"
)


@dataclass(frozen=True)
class _Site:
    """Where a tool may be defined: a function, what registers one, or both."""

    file: PythonFile
    function: Function | None = None
    registration: ast.expr | None = None
    """A decorator or a call."""
    function_file: PythonFile | None = None
    """Where the function is in another file than its registration."""

    @property
    def home(self) -> PythonFile:
        return self.function_file or self.file

    @property
    def place(self) -> str:
        node = self.registration or self.function
        return f"{os.path.relpath(self.file.path)}:{node.lineno if node else 1}"

    def argument(self, name: str) -> ast.expr | None:
        return _keyword(self.registration, name)

    @property
    def name(self) -> str | None:
        """None for one that is worked out at run time."""
        given = self.argument("name")
        if not given and isinstance(call := self.registration, ast.Call) and call.args:
            is_decorator = self.function and call in self.function.decorator_list
            given = call.args[0] if is_decorator or _text(call.args[0]) else None
        if given:
            return _text(_constant(self.file, given))
        return self.function.name if self.function else None


def python_patch(all_wordings: Sequence[Wording], roots: Sequence[Path]) -> Emitted:
    """Of two places that fit alike, the one under the earlier root is taken."""
    files, unread = _read(roots, {each.tool.local_name for each in all_wordings})
    sites = [(site, site.name) for site in _sites(list(files))]
    edits: dict[PythonFile, list[Edit]] = {}
    unplaced, owners = {}, dict[ast.AST, str]()
    for wording in all_wordings:
        try:
            site = _site_of(wording.tool, sites, files, unread)
            if site.function and (owner := owners.get(site.function)):
                raise Unplaceable(f"it shares its function with {owner}")
            made = list(_edits(site, wording))
            joined = {file: [*edits.get(file, ())] for file, _ in made}
            for file, edit in made:
                joined[file].append(edit)
            if not all(file.takes(each) for file, each in joined.items()):
                raise Unplaceable(f"the code at {site.place} cannot be edited safely")
            edits |= joined
            owners |= {site.function: wording.tool.name} if site.function else {}
        except Unplaceable as reason:
            unplaced[wording.tool.name] = str(reason)
    # Neither program takes a path that leaves the folder in which it is run.
    base = Path(os.path.commonpath([Path.cwd().resolve(), *(each.path.parent for each in edits)]))
    patch = b"".join(
        file.diff(file.edited(edits[file]), file.path.relative_to(base).as_posix())
        for file in edits
    )
    where = "" if base == Path.cwd().resolve() else f" in {base}"
    return Emitted(patch, unplaced, f"Apply it{where} with `git apply` or `patch -p1`.")


def _read(roots: Sequence[Path], names: set[str]) -> tuple[dict[PythonFile, int], list[str]]:
    """The files that could hold a tool, each with its root's position, and those not readable."""
    found: dict[Path, tuple[int, bytes]] = {}
    for position, root in enumerate(roots):
        for path in (each.resolve() for each in source_files([root]) if each.suffix == ".py"):
            with suppress(OSError):
                if path not in found and path.is_file() and path.stat().st_size <= MAX_BYTES:
                    found[path] = position, path.read_bytes()
    # Parsing is slow, so only files that speak of tools are read, and the modules that they name.
    clues = [name.encode() for name in (*names, "tool", "Tool")]
    likely = {path for path, (_, data) in found.items() if any(map(data.__contains__, clues))}
    named = {word for path in likely for word in re.findall(rb"\w+", found[path][1])}
    files, unread = {}, []
    for path, (position, data) in found.items():
        try:
            if path in likely or os.fsencode(path.stem) in named:
                files[PythonFile(path, data)] = position
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            unread.append(os.path.relpath(path))
    return files, unread


def _sites(files: Sequence[PythonFile]) -> Iterator[_Site]:
    functions: dict[str, list[_Site]] = defaultdict(list)
    calls: list[tuple[PythonFile, ast.Call]] = []
    for file in files:
        for node in ast.walk(file.tree):
            if isinstance(node, Function):
                functions[node.name].append(_Site(file, node))
                decorators = [each for each in node.decorator_list if _registers(each)]
                yield from (_Site(file, node, each) for each in decorators or [None])  # type: ignore[list-item]
            elif isinstance(node, ast.Call):
                calls.append((file, node))
    for file, call in calls:
        # In `mcp.tool(name="x")(function)` the inner call has the arguments.
        registration = call.func if isinstance(call.func, ast.Call) else call
        if not _registers(registration):
            continue
        given = next(iter(call.args), _keyword(call, "fn"))
        named = functions.get(_last_name(given), []) if given else []
        for site in [each for each in named if each.file is file] or named:
            yield replace(site, file=file, registration=registration, function_file=site.file)
        if not named and _last_name(call.func) == "Tool":
            yield _Site(file, None, call)


def _site_of(
    tool: Tool,
    sites: Sequence[tuple[_Site, str | None]],
    positions: dict[PythonFile, int],
    unread: Sequence[str],
) -> _Site:
    ranked: dict[tuple[bool, bool, int], list[_Site]] = defaultdict(list)
    namesakes = [site for site, name in sites if name == tool.local_name]
    for site, name in sites:
        # A mounted server's tools get a prefix, and a name may be worked out at run time.
        could_be = tool.local_name.endswith(f"_{name}") if name else tool.description
        is_namesake = name == tool.local_name
        if (is_namesake or (could_be and site.registration)) and _describes(site, tool):
            ranked[not site.registration, not is_namesake, positions[site.file]].append(site)
    if not ranked and namesakes:
        raise Unplaceable(_ELSEWHERE.format(namesakes[0].place))
    if not ranked:
        python = "Python {}.{}".format(*sys.version_info)
        skipped = f". {python} cannot read {first_few(unread, 3)}" if unread else ""
        raise Unplaceable(f"no Python file defines it. Name its folder with --source{skipped}")
    if len(best := ranked[min(ranked)]) > 1:
        places = first_few([each.place for each in best], 3)
        raise Unplaceable(f"it could be any of {places}. Name its file with --source")
    return best[0]


def _describes(site: _Site, tool: Tool) -> bool:
    if given := site.argument("description"):
        stated = _text(_constant(site.file, given))
        return stated is not None and same_text(stated, tool.description)
    if site.function is None:
        return not tool.description
    return Docstring(site.home, site.function).served_lines(tool.description) is not None


def _edits(site: _Site, wording: Wording) -> Iterator[tuple[PythonFile, Edit]]:
    tool, new, file = wording.tool, wording.description, site.file
    docstring = Docstring(site.home, site.function) if site.function else None
    given = site.argument("description")
    served = {name: note_on(tool, name) for name in tool.parameters}
    # Where the whole docstring is the description, an `Args:` section in it is only prose.
    reads_sections = bool(given) or not (
        site.function and same_text(ast.get_docstring(site.function) or "", tool.description)
    )
    if new and given:
        yield file, _reworded(file, given, new)
    elif new and not (docstring and docstring.reword(tool.description, new)):
        if site.registration is None:
            raise Unplaceable(f"its text needs a `description=`, and {site.place} has no `tool()`")
        yield file, _with_argument(file, site.registration, "description", new)
    for name, note in wording.notes.items():
        if site.function is None or docstring is None:
            yield file, _note_in_schema(site, name, note)
            continue
        home, (argument, default) = site.home, _parameter(site, site.function, name)
        edits = _note_in_field(home, argument, default, served[name], note)
        if not edits and reads_sections and docstring.set_note(name, note, served, not given):
            served[name] = note
            continue
        yield from ((home, edit) for edit in edits or _new_field(home, argument, default, note))
    if docstring:
        yield from ((site.home, edit) for edit in docstring.edits())


def _parameter(site: _Site, function: Function, name: str) -> tuple[ast.arg, ast.expr | None]:
    """It and its default."""
    args = function.args
    positional = [*args.posonlyargs, *args.args]
    defaults = [*[None] * (len(positional) - len(args.defaults)), *args.defaults, *args.kw_defaults]
    for argument, default in zip([*positional, *args.kwonlyargs], defaults, strict=True):
        aliases = [_text(_keyword(each, "alias")) for each in _fields(argument, default)]
        if name in (argument.arg, *aliases):
            return argument, default
    raise Unplaceable(f"the function at {site.place} has no parameter `{name}`")


def _metadata(argument: ast.arg) -> list[ast.expr]:
    """What follows the type in `Annotated[...]`."""
    match argument.annotation:
        case ast.Subscript(value, ast.Tuple(parts)) if _last_name(value) == "Annotated":
            return parts[1:]
    return []


def _fields(argument: ast.arg, default: ast.expr | None) -> list[ast.Call]:
    """The one that counts most first."""
    calls = (each for each in (default, *_metadata(argument)[::-1]) if isinstance(each, ast.Call))
    return [each for each in calls if _last_name(each.func) == "Field"]


def _note_in_field(
    file: PythonFile, argument: ast.arg, default: ast.expr | None, old: str, new: str
) -> list[Edit]:
    for call in _fields(argument, default):
        if given := _keyword(call, "description"):
            if _text(_constant(file, given)) is None:
                raise Unplaceable(f"the note on `{argument.arg}` is built at run time")
            return [_reworded(file, given, new)]
    texts = [each for each in _metadata(argument) if old and _text(each) == old]
    return [_reworded(file, each, new) for each in texts[:1]]


def _new_field(
    file: PythonFile, argument: ast.arg, default: ast.expr | None, note: str
) -> list[Edit]:
    """Every version of both frameworks reads a `Field`."""
    if calls := _fields(argument, default):
        return [_with_argument(file, calls[0], "description", note)]
    if argument.annotation is None:
        raise Unplaceable(f"`{argument.arg}` has no type for its note to go with. Give it one")
    field, imports = file.imported("Field")
    field = f", {field}(description={file.literal(note)})"
    if metadata := _metadata(argument):
        return [*imports, Edit(at := file.end(metadata[-1]), at, field)]
    annotated, more = file.imported("Annotated")
    annotation = f"{annotated}[{file.source(argument.annotation)}{field}]"
    return [*imports, *more, file.replacing(argument.annotation, annotation)]


def _note_in_schema(site: _Site, name: str, note: str) -> Edit:
    """For the SDK's low-level `Tool(...)`, whose schema is written out."""
    file, schema = site.file, site.argument("inputSchema") or site.argument("input_schema")
    entry = _item(_item(schema, "properties"), name)
    if not isinstance(entry, ast.Dict) or not entry.values:
        raise Unplaceable(f"the schema of `{name}` is not written out at {site.place}")
    if (given := _item(entry, "description")) is None:
        at = file.end(entry.values[-1])
        return Edit(at, at, f', "description": {file.literal(note)}')
    if _text(_constant(file, given)) is None:
        raise Unplaceable(f"the note on `{name}` is built at run time")
    return _reworded(file, given, note)


def _reworded(file: PythonFile, given: ast.expr, text: str) -> Edit:
    """A constant that nothing else uses is changed where it is set."""
    if isinstance(given, ast.Name) and len(file.names[given.id]) == 2:
        given = _constant(file, given) or given
    return file.replacing(given, file.literal(text))


def _with_argument(file: PythonFile, call: ast.expr, name: str, text: str) -> Edit:
    argument, end = f"{name}={file.literal(text)}", file.end(call)
    if not isinstance(call, ast.Call):
        return Edit(end, end, f"({argument})")
    if any(each.arg is None for each in call.keywords):
        raise Unplaceable(f"line {call.lineno} passes `**`, which may hold a `{name}` already")
    if not (call.args or call.keywords):
        return Edit(end - 1, end - 1, argument)
    # The last argument may end in brackets of its own, which `ast` does not count as part of it.
    last = max(map(file.end, call.keywords or call.args))
    between = re.sub("#.*", lambda comment: " " * len(comment[0]), file.text[last : end - 1])
    at = last + between.rfind(")") + 1
    return Edit(at, at, f", {argument}")


def _constant(file: PythonFile, node: ast.expr) -> ast.expr | None:
    """What a name is set to, if that happens just once, at the top of the file."""
    if not isinstance(node, ast.Name):
        return node
    stores = [each for each in file.names[node.id] if isinstance(each.ctx, ast.Store)]
    for statement in file.tree.body:
        match statement:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, value) if [
                target
            ] == stores:
                return value
    return None


def _registers(node: ast.expr) -> bool:
    return _last_name(node.func if isinstance(node, ast.Call) else node) in _REGISTERS


def _last_name(node: ast.expr) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _keyword(call: ast.expr | None, name: str) -> ast.expr | None:
    keywords = call.keywords if isinstance(call, ast.Call) else []
    return next((each.value for each in keywords if each.arg == name), None)


def _item(node: ast.expr | None, key: str) -> ast.expr | None:
    items = zip(node.keys, node.values, strict=True) if isinstance(node, ast.Dict) else ()
    return next((value for each, value in items if _text(each) == key), None)


def _text(node: ast.expr | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
