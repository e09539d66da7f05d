"""Finds the line of source that defines each tool, by its name. Nothing is imported or run."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from toolsift.base.errors import InputError
from toolsift.base.files import read_text
from toolsift.catalog import Tool
from toolsift.config.sections.server import ServerSettings

Place = tuple[Path, int]

MAX_FILES, MAX_BYTES = 5000, 1_000_000
_CODE = {".py", ".js", ".mjs", ".cjs", ".ts", ".tsx", ".go", ".rs", ".java", ".kt", ".cs", ".rb"}
_SPECS = {".yaml", ".yml", ".json"}
_NOT_OURS = re.compile(r"[._].*|node_modules|venv|site-packages|dist|build|target|tests?")
_NAME = r"([\w.-]{1,128})"
# The surest first: a name that is given to a tool, a function's, and any string.
_DEFINITIONS = [
    re.compile(pattern)
    for pattern in (
        rf"""(?:[tT]ool\(\s*(?:name\s*=\s*)?["'`]|operationId"?:\s*["']?){_NAME}""",
        rf"""\b[nN]ame"?\s*[:=]\s*["'`]{_NAME}["'`]""",
        rf"\b(?:def|function|func|fn) {_NAME}\s*[(<]",
        rf"""= ["']{_NAME}["']""",
    )
]


def files_of(server: ServerSettings) -> list[Path]:
    """The scripts that its command names, and the module after `-m`."""
    folder, args = Path(server.cwd or "."), [server.command or "", *server.args]
    named = [folder / arg.partition(".py:")[0] for arg in args if Path(arg).suffix in _CODE]
    named += [folder / f"{arg.partition('.py:')[0]}.py" for arg in args if ".py:" in arg]
    for module in args[args.index("-m") + 1 :][:1] if "-m" in args else ():
        paths = (base / module.replace(".", "/") for base in (folder, folder / "src"))
        named += [each for path in paths for each in (path, Path(f"{path}.py"))]
    return [path for path in named if os.path.exists(path)]  # noqa: PTH110


def defined_at(tools: Iterable[Tool], roots: Iterable[Path]) -> dict[str, Place]:
    """By tool. One that is not found is left out."""
    tools = list(tools)
    wanted = {tool.local_name for tool in tools}
    best: dict[str, tuple[int, Place]] = {}
    for path in source_files(roots):
        with suppress(OSError, InputError):
            text = read_text(path) if path.is_file() and path.stat().st_size <= MAX_BYTES else ""
            for rank, pattern in enumerate(_DEFINITIONS):
                for found in pattern.finditer(text):
                    if (name := found[1]) in wanted and (name not in best or rank < best[name][0]):
                        best[name] = rank, (path, text.count("\n", 0, found.start(1)) + 1)
    return {tool.name: best[tool.local_name][1] for tool in tools if tool.local_name in best}


def source_files(roots: Iterable[Path]) -> Iterator[Path]:
    return islice(_files(roots), MAX_FILES)


def _files(roots: Iterable[Path]) -> Iterator[Path]:
    for root in roots:
        if root.is_file():
            yield root
        for folder, folders, names in os.walk(root):
            folders[:] = sorted(name for name in folders if not _NOT_OURS.fullmatch(name))
            for path in (Path(folder, name) for name in sorted(names)):
                if path.suffix in _CODE or (path.suffix in _SPECS and "openapi" in path.name):
                    yield path
