"""Lint's groups of tools that read alike, each tool's nearest others, and search's misses."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from toolsift.authoring.lint import Astray, Pair, Report
from toolsift.authoring.lint.nearest import nearest_tools
from toolsift.authoring.lint.neighbours import names_the_other
from toolsift.authoring.lint.reading.subject import Subject
from toolsift.authoring.lint.reading.vocabulary import WORD
from toolsift.authoring.lint.rules.neighbours import confusable_tools, grouped
from toolsift.authoring.report.page.inventory import Inventory, ToolRow
from toolsift.authoring.report.page.rewrites import Rewrites
from toolsift.authoring.report.page.ring import Ring, ring_of
from toolsift.text.words import terms

if TYPE_CHECKING:
    from toolsift.search.offline import Index

NEAREST = 4
_SHARED_WORDS = 4

Verdict = Literal["alike", "astray", "worse", "unmeasured", "unproven", "apart"]


@dataclass(frozen=True, slots=True)
class Group:
    tools: Sequence[ToolRow]
    pairs: Sequence[Pair]
    reported: bool
    """Whether lint shows it as a finding."""
    verdict: Verdict | None
    """What the overlay made of it, if it rewords any of these tools."""

    @property
    def across(self) -> bool:
        return len({row.tool.server for row in self.tools}) > 1

    @property
    def astray(self) -> list[Astray]:
        return [each for pair in self.pairs for each in pair.astray]


@dataclass(frozen=True, slots=True)
class Near:
    """Another tool, and why it is near."""

    name: str
    pair: Pair | None
    namesake: bool
    named: bool
    """Whether either description names the other tool."""
    shared: Sequence[str]
    """The words of both names and purposes."""


@dataclass(frozen=True, slots=True)
class Neighbours:
    groups: Sequence[Group]
    pairs: int
    pairs_after: int | None
    ring: Ring
    nearest: Mapping[str, Sequence[Near]]
    """Tools that have a rival or a namesake come first."""
    misses: Sequence[Astray]
    """Labelled requests that find another tool first, though the two do not read alike."""
    misses_by_tool: Mapping[str, Sequence[Astray]]


def neighbours_of(inventory: Inventory, index: "Index", rewrites: Rewrites | None) -> Neighbours:
    report, rows = inventory.report, inventory.tools
    alike = _alike(report)
    reported = {each.tools for each in report.findings if each.code == confusable_tools.code}
    left = {frozenset(p.tools): p.reason for p in rewrites.after.report.pairs} if rewrites else {}
    groups = [
        Group(
            [rows[name] for name in names],
            pairs,
            tuple(names) in reported,
            _verdict(names, pairs, left, rewrites) if rewrites else None,
        )
        for names, pairs in grouped(alike)
    ]
    misses = [each for pair in report.pairs if pair.reason == "requests" for each in pair.astray]
    misses_by_tool = defaultdict(list)
    for miss in misses:
        misses_by_tool[miss.meant].append(miss)
        misses_by_tool[miss.got].append(miss)
    return Neighbours(
        groups,
        len(alike),
        len(_alike(rewrites.after.report)) if rewrites else None,
        ring_of([group.pairs for group in groups], rows),
        _nearest(index, alike),
        misses,
        misses_by_tool,
    )


def _alike(report: Report) -> list[Pair]:
    return [pair for pair in report.pairs if pair.reason != "requests"]


def _verdict(
    names: Sequence[str],
    pairs: Sequence[Pair],
    left: Mapping[frozenset[str], str],
    rewrites: Rewrites,
) -> Verdict | None:
    """Other words prove nothing. Tools are told apart once a request gains, and none loses."""
    if rewrites.served.isdisjoint(names):
        return None
    effects = [rewrites.effects[name] for name in names if name in rewrites.effects]
    if any(effect.harms for effect in effects):
        return "worse"
    if reasons := {left.get(frozenset(pair.tools)) for pair in pairs} - {None}:
        return "astray" if reasons == {"requests"} else "alike"
    if all(effect.verdict == "untested" for effect in effects):
        return "unmeasured"
    gained = any(move.after == 1 for effect in effects for move in effect.better)
    denied = any(run.selection and run.selection.difference.value < 0 for run in rewrites.runs)
    return "apart" if gained and not denied else "unproven"


def _nearest(index: "Index", alike: Sequence[Pair]) -> dict[str, list[Near]]:
    subjects = {tool.name: Subject(tool) for tool in index.catalog}
    words = {name: _words(subject) for name, subject in subjects.items()}
    pairs = {frozenset(pair.tools): pair for pair in alike}

    def near(name: str, other: str) -> Near:
        one, two = subjects[name], subjects[other]
        return Near(
            other,
            pairs.get(frozenset((name, other))),
            one.name_words == two.name_words and one.tool.server != two.tool.server,
            names_the_other(one, two) or names_the_other(two, one),
            [word for stem, word in words[name].items() if stem in words[other]][:_SHARED_WORDS],
        )

    found = {
        name: [near(name, other) for other in others]
        for name, others in nearest_tools(index, alike, NEAREST).items()
    }

    def urgency(name: str) -> tuple[bool, bool]:
        return not any(n.pair for n in found[name]), not any(n.namesake for n in found[name])

    return {name: found[name] for name in sorted(found, key=urgency)}


def _words(subject: Subject) -> dict[str, str]:
    """By stem, as search matches them, and those of the name first."""
    found: dict[str, str] = {}
    purpose = WORD.findall(subject.tool.card.purpose[:300].lower())
    telling = (w for w in purpose if subject.vocabulary.classify(w)[1] in ("specific", "object"))
    for word in (*subject.name_words, *telling):
        for stem in terms(word):
            found.setdefault(stem, word)
    return found
