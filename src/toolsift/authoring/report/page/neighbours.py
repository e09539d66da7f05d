"""Confusable tools as groups, and as a ring with a chord for each pair."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from toolsift.authoring.lint import Astray, Pair, Report
from toolsift.authoring.report.page.inventory import Inventory, ToolRow

MOST_CHORDS = 400
MOST_NAMED_TOOLS = 40
_RADIUS = 150
_LONGEST_LABEL = 24
_LABEL_ROOM = 0.075
"""The angle that one line of text takes on the ring."""


@dataclass(frozen=True, slots=True)
class Group:
    tools: Sequence[ToolRow]
    pairs: Sequence[Pair]
    told_apart: bool
    """Whether an overlay leaves none of its pairs."""

    @property
    def across(self) -> bool:
        return len({row.server_number for row in self.tools}) > 1

    @property
    def astray(self) -> list[Astray]:
        return [each for pair in self.pairs for each in pair.astray]


@dataclass(frozen=True, slots=True)
class Chord:
    path: str
    group: int
    pair: Pair
    across: bool


@dataclass(frozen=True, slots=True)
class Label:
    text: str
    transform: str
    anchor: str


@dataclass(frozen=True, slots=True)
class Ring:
    arcs: Sequence[tuple[str, str]]
    """Each server's path and name."""
    dots: Sequence[tuple[float, float]]
    labels: Sequence[Label]
    chords: Sequence[Chord]


@dataclass(frozen=True, slots=True)
class Neighbours:
    groups: Sequence[Group]
    pairs: int
    ring: Ring


def neighbours_of(inventory: Inventory, after: Report | None = None) -> Neighbours:
    pairs, rows = inventory.report.pairs, inventory.tools
    left = {frozenset(pair.tools) for pair in (after.pairs if after else pairs)}
    groups = [
        Group(
            [rows[name] for name in dict.fromkeys(name for pair in joined for name in pair.tools)],
            joined,
            left.isdisjoint(frozenset(pair.tools) for pair in joined),
        )
        for joined in _connected(pairs)
    ]
    numbers = {row.tool.name: n for n, group in enumerate(groups) for row in group.tools}
    return Neighbours(groups, len(pairs), _ring(pairs[:MOST_CHORDS], rows, numbers))


def _connected(pairs: Sequence[Pair]) -> list[list[Pair]]:
    """In the order of each group's likeliest pair."""
    members: dict[str, list[str]] = {}
    for pair in pairs:
        small, large = sorted((members.setdefault(name, [name]) for name in pair.tools), key=len)
        if small is not large:
            large += small
            members |= dict.fromkeys(small, large)
    groups: dict[str, list[Pair]] = {}
    for pair in pairs:
        groups.setdefault(members[pair.tools[0]][0], []).append(pair)
    return list(groups.values())


def _ring(pairs: Sequence[Pair], rows: Mapping[str, ToolRow], groups: Mapping[str, int]) -> Ring:
    drawn = sorted(
        {name for pair in pairs for name in pair.tools},
        key=lambda name: (rows[name].server_number, groups[name], name),
    )
    servers = [(key, list(own)) for key, own in groupby(drawn, lambda n: rows[n].tool.server)]
    step = math.tau / max(1, len(drawn) + 0.6 * len(servers))
    angles: dict[str, float] = {}
    arcs, middles = [], []
    for position, (server, names) in enumerate(servers):
        start = (len(angles) + 0.6 * position + 0.3) * step
        angles |= {name: start + (n + 0.5) * step for n, name in enumerate(names)}
        arcs.append((_arc(start, start + len(names) * step), server))
        middles.append((server, start + len(names) * step / 2))
    if len(drawn) > MOST_NAMED_TOOLS:
        texts = middles
    else:
        texts = [(rows[name].tool.local_name, angles[name]) for name in drawn]
    chords = [
        Chord(
            _chord(*(angles[name] for name in pair.tools)),
            groups[pair.tools[0]],
            pair,
            len({rows[name].server_number for name in pair.tools}) > 1,
        )
        for pair in pairs
    ]
    dots = [_point(angle, _RADIUS) for angle in angles.values()]
    return Ring(arcs, dots, list(_labels(texts)), chords)


def _point(angle: float, radius: float) -> tuple[float, float]:
    """Clockwise from the top."""
    return round(radius * math.sin(angle), 1), round(-radius * math.cos(angle), 1)


def _arc(start: float, end: float) -> str:
    radius = _RADIUS + 11
    (x, y), (to_x, to_y) = _point(start, radius), _point(end, radius)
    return f"M{x} {y}A{radius} {radius} 0 {int(end - start > math.pi)} 1 {to_x} {to_y}"


def _chord(one: float, other: float) -> str:
    """Near tools get a shallow loop, and far ones a line through the middle."""
    apart = math.acos(math.cos(one - other)) / math.pi
    depth = _RADIUS * 0.72 * (1 - apart) ** 2
    ends = ((one, _RADIUS), (one, depth), (other, depth), (other, _RADIUS))
    points = ["{} {}".format(*_point(*end)) for end in ends]
    return "M{}C{} {} {}".format(*points)


def _labels(texts: Sequence[tuple[str, float]]) -> Iterator[Label]:
    """Upright on both sides. One that would lie over the last is left out."""
    last = -1.0
    for text, angle in texts:
        if angle - last < _LABEL_ROOM:
            continue
        last, left = angle, angle > math.pi
        short = text if len(text) <= _LONGEST_LABEL else f"{text[:9]}…{text[-14:]}"
        turn = f"rotate({math.degrees(angle) - 90:.1f}) translate({_RADIUS + 22})"
        yield Label(short, turn + " rotate(180)" * left, "end" if left else "start")
