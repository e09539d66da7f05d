"""Where in a file each tool is defined, for the formats that annotate lines."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from toolsift.authoring.lint import Finding
from toolsift.base.jsonvalue import decode
from toolsift.catalog import Catalog

_NAME = re.compile(r'"name"\s{0,9}:\s{0,9}("(?:[^"\\\n]|\\.){0,500}")', re.I)


@dataclass(frozen=True, slots=True)
class Places:
    path: Path | None = None
    lines: Mapping[str, int] = field(default_factory=dict)

    @property
    def file(self) -> str | None:
        """Relative to the working folder where it can be, as code hosts expect."""
        if self.path is None:
            return None
        path, here = self.path.absolute(), Path.cwd()
        return (path.relative_to(here) if path.is_relative_to(here) else path).as_posix()

    def line_of(self, finding: Finding) -> int:
        return self.lines.get(finding.tools[0], 1) if finding.tools else 1


def places_in_snapshot(path: Path, text: str, catalog: Catalog) -> Places:
    names: dict[str, list[tuple[int, int]]] = defaultdict(list)
    line, counted = 1, 0
    for found in _NAME.finditer(text):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        with suppress(ValueError):
            names[decode(found[1])].append((found.start(), line))
    lines, position = {}, 0
    # Tools stand in the catalog's order, which tells apart those of one name.
    for tool in catalog:
        mentions = names[tool.local_name]
        if (index := bisect_left(mentions, (position, 0))) < len(mentions):
            start, lines[tool.name] = mentions[index]
            position = start + 1
    return Places(path, lines)


def places_in_config(path: Path, text: str, catalog: Catalog) -> Places:
    """Each tool stands at its server's entry."""
    lines: dict[str, int] = {}
    for server in catalog.servers.values():
        entry = re.search(rf"(?<![\w-]){re.escape(server.name)}[\"']? ?[:\]]", text)
        line = text.count("\n", 0, entry.start()) + 1 if entry else 1
        lines |= {tool.name: line for tool in server.tools}
    return Places(path, lines)
