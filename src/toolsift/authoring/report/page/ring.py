"""A ring of tools by server, with a chord for each pair that reads alike."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from toolsift.authoring.lint import Pair
from toolsift.authoring.report.page.inventory import ToolRow

MOST_CHORDS = 400
MOST_NAMED_TOOLS = 40
_RADIUS = 140
_LONGEST_LABEL = 19
_LABEL_ROOM = 0.09
"""The angle that one line of text takes on the ring."""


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


def ring_of(groups: Sequence[Sequence[Pair]], rows: Mapping[str, ToolRow]) -> Ring:
    pairs = [(number, pair) for number, group in enumerate(groups) for pair in group][:MOST_CHORDS]
    drawn = sorted(
        dict.fromkeys(name for _, pair in pairs for name in pair.tools),
        key=lambda name: rows[name].tool.server,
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
    by_tool = len(servers) == 1 and len(drawn) <= MOST_NAMED_TOOLS
    texts = [(rows[name].tool.local_name, angles[name]) for name in drawn] if by_tool else middles
    chords = [
        Chord(
            _chord(*(angles[name] for name in pair.tools)),
            number,
            pair,
            len({rows[name].tool.server for name in pair.tools}) > 1,
        )
        for number, pair in pairs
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
        short = text if len(text) <= _LONGEST_LABEL else f"{text[:7]}…{text[-11:]}"
        turn = f"rotate({math.degrees(angle) - 90:.1f}) translate({_RADIUS + 22})"
        yield Label(short, turn + " rotate(180)" * left, "end" if left else "start")
