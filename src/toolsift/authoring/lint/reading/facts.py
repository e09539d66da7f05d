"""The facts in a description: statements that say something new and particular to the tool.

A heading or the classifier says which component a statement is. It earns that component by words
that the description has not used yet, so filler and repeats earn nothing however long they run.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from toolsift.authoring.classifier import Chances, Classifier, word_features
from toolsift.authoring.lint.reading.vocabulary import Vocabulary, identifiers, name_words
from toolsift.catalog.card import Statement
from toolsift.catalog.cues import cued_part
from toolsift.text.verbs import action_of

MAX_STATEMENTS = 80
_HEADINGS = {
    "use_when": "Use when: ",
    "avoid_when": "Do not use when: ",
    "limitations": "Limitations: ",
    "output": "Returns: ",
}
_PARTS = {
    "does": "details",
    "output": "output",
    "use": "use_when",
    "avoid": "avoid_when",
    "limit": "limitations",
    "parameter": "parameters",
}
_CLAUSE = re.compile(
    r"; | [-–—]{1,2} |,? (?:but|though|mas|pero) |,? (?:and|e|y) (?=returns? |retorna |dev[ou])"
    r"|, (?:and )?(?=it )|, (?=\w+ful (?:for|when) )"
)
_NAMES_RESULT = re.compile(r"\b(?:including|returning|with (?:its|their)|into an?)\b")
_CAP = re.compile(r"\b(?:at most|no more than|maximum of|no m[aá]ximo|como m[aá]ximo) \d")
_QUOTE = re.compile(r"(?<!\w)['`]\w[^'`]{0,40}['`]")
_LABEL = re.compile(r":$|^[1-5]\d\d: ")
"""A heading, or an entry in a list of status codes."""
_LONG_LIST = re.compile(r"((?:, [^,]{1,40}){3})(?:, [^,]{1,40})+")
_LIKELY, _POSSIBLE = 0.35, 0.15


@dataclass(frozen=True, slots=True)
class Clause:
    sentence: str
    """The whole of it, to be quoted."""
    text: str
    heading: str | None
    role: Chances
    effect: Chances
    undo: Chances


@dataclass(frozen=True, slots=True)
class Fact:
    text: str
    weight: float
    """About the number of particular things that it says."""
    names_tool: bool = False


@dataclass(slots=True)
class Facts:
    opening: str = ""
    subject: frozenset[str] = frozenset()
    """The particular words of the opening statement."""
    clauses: list[Clause] = field(default_factory=list)
    """Those that say something, the opening first."""
    every_clause: list[Clause] = field(default_factory=list)
    stated: dict[str, list[Fact]] = field(default_factory=lambda: defaultdict(list))
    """By part of the card; `details` holds what is said of the tool's behaviour."""
    hinted: set[str] = field(default_factory=set)
    """The parts that are touched on under another, or by restating the purpose."""
    vacuous: dict[str, str] = field(default_factory=dict)
    """For each part, a statement that claims it and says nothing."""
    filler: dict[str, float] = field(default_factory=dict)
    """The sentences that say nothing of this tool, each with how sure that is."""
    topics: set[str] = field(default_factory=set)
    """The different words of the statements that bear on the tool."""
    example_words: int = 0

    def weight(self, *parts: str) -> float:
        return sum(fact.weight for part in parts for fact in self.stated.get(part, ()))


def sentence_features(text: str, vocabulary: Vocabulary) -> list[str]:
    heading = next((each for each in _HEADINGS.values() if text.startswith(each)), "")
    wording = vocabulary.wording(text.removeprefix(heading))
    counts = {"specific": len(wording.specific), "praise": wording.praise}
    counts |= {"limiting": len(wording.limiting), "quantity": len(wording.quantities)}
    action = next(filter(None, map(action_of, name_words(text)[:2])), None)
    return [
        *word_features(text),
        *(f"{kind}>{n}" for kind, count in counts.items() for n in range(min(count, 6))),
        *(f"cue={cued_part(text)}", f"action={action}"),
    ]


def pieces(statements: Sequence[Statement]) -> list[tuple[Statement, str]]:
    """What the classifier reads: each clause of the prose, behind its heading if it has one."""
    prose = [
        each
        for each in dict.fromkeys(statements)
        if each.part not in ("examples", "parameters") and not _LABEL.search(each.text)
    ]
    found = []
    for each in (prose or [one for one in statements if one.part == "purpose"])[:MAX_STATEMENTS]:
        text = each.text.lstrip("-*• ")
        if each.headed:
            found.append((each, _HEADINGS[each.part] + text))
        else:
            clauses = _CLAUSE.split(text, maxsplit=3)
            whole = any(" " not in clause for clause in clauses)
            found += [(each, clause) for clause in ([text] if whole else clauses)]
    return found


class FactFinder:
    """Reads one description. It holds the words that are the tool's own, and those said so far."""

    def __init__(self, vocabulary: Vocabulary, name: str, parameters: Sequence[str]) -> None:
        self._vocabulary = vocabulary
        self._own_names = {name, *parameters}
        self._known = vocabulary.stems(name)
        self._topic = self._own = self._known | vocabulary.stems(" ".join(parameters))
        self._said: dict[str, set[str]] = defaultdict(set)
        self._facts = Facts()

    def find(self, statements: Sequence[Statement], classifier: Classifier) -> Facts:
        facts, clauses = self._facts, self._facts.every_clause
        examples = {text for part, text, _ in statements if part == "examples"}
        facts.example_words = len(self._vocabulary.stems(" ".join(examples))) + len(examples)
        for statement, text in pieces(statements):
            features = sentence_features(text, self._vocabulary)
            chances = (classifier.chances(h, features, text) for h in ("role", "effect", "undo"))
            heading = statement.part if statement.headed else None
            said = statement.text if heading else text
            clauses.append(Clause(statement.text, said, heading, *chances))
        rest = self._take_opening(clauses)
        prose = [text for part, text, _ in statements if part in ("purpose", "details")]
        prose = [text for text in prose if text.endswith(".")]
        padded = self._is_padded(rest, repeats=len(prose) - len(set(prose)))
        for clause in rest:
            if (self._is_tied(clause) or not padded) and clause.role["empty"] < 0.75:
                facts.topics |= self._vocabulary.stems(clause.text)
            if self._is_idle(clause, padded=padded):
                facts.filler[clause.sentence] = clause.role["empty"]
                facts.vacuous.setdefault(clause.heading or "details", clause.sentence)
            else:
                facts.clauses.append(clause)
                self._weigh(clause)
        for clause in facts.clauses:
            facts.filler.pop(clause.sentence, None)
        for part, text, _ in statements[:MAX_STATEMENTS]:
            if part == "parameters" and not (padded and " " not in text.partition(": ")[2]):
                self._state(part, text)
        return facts

    def _take_opening(self, clauses: list[Clause]) -> list[Clause]:
        """Notes the purpose, and returns the other clauses."""
        first = next((each for each in clauses if not each.heading), None)
        if first is None:
            return clauses
        facts, others = self._facts, [each for each in clauses if each is not first]
        wording = self._vocabulary.wording(first.text, self._own)
        things = wording.specific | wording.objects
        # "Returns the time" is a purpose for get_time. "Not for funds" is none.
        tells = (
            first.role["does"]
            + first.role["empty"]
            + first.role["output"] * bool(things & self._known or len(things) > 3)
        )
        acts = self._vocabulary.stems(first.text.partition(" ")[0]) & self._known
        if (others or first.role["limit"] > 0.7) and tells < _POSSIBLE and not acts:
            return clauses
        facts.opening = first.sentence
        facts.topics |= self._vocabulary.stems(_LONG_LIST.sub(r"\1", first.text))
        sells = wording.praise >= max(2, len(things))
        particular = self._vocabulary.wording(first.text).specific
        news = particular - self._known
        sure = (
            0.95 if len(news) > 3 or (news and news != particular) else 0.7 if particular else 0.5
        )
        if sells or first.role["empty"] > sure:
            facts.filler[first.sentence] = first.role["empty"]
            return others
        verbs = [word for word in name_words(first.text)[:1] if action_of(word)]
        facts.subject = things - self._vocabulary.stems(" ".join(verbs))
        facts.clauses.append(first)
        facts.hinted |= self._parts(first, _LIKELY) - {"details", "output"}
        returns = first.role["output"] > _LIKELY and len(things) > 2
        if len(first.text) < 120 and (returns or _NAMES_RESULT.search(first.text)):
            facts.hinted.add("output")
        self._topic |= wording.specific & facts.subject
        self._known |= facts.subject
        return others

    def _is_padded(self, clauses: list[Clause], repeats: int) -> bool:
        """Amid filler, a statement with no tie to the tool loses the benefit of the doubt."""
        idle = repeats + sum(self._is_idle(each, padded=False) for each in clauses)
        tied = sum(map(self._is_tied, clauses))
        bare = self._facts.subject <= self._own
        if not tied or (4 * tied < len(clauses) and bare):
            return idle > (not bare and len(clauses) < 3)
        return idle > 1 and 3 * idle >= len(clauses)

    def _is_tied(self, clause: Clause) -> bool:
        """Whether it shares a word with the tool's names or purpose, or holds a hard fact."""
        wording = self._vocabulary.wording(clause.text, self._own)
        hard = wording.limiting or wording.quantities or identifiers(clause.text) - self._own_names
        goes_on = clause.sentence == self._facts.opening and self._facts.subject
        return bool(hard or goes_on or _QUOTE.search(clause.text) or wording.specific & self._topic)

    def _is_idle(self, clause: Clause, *, padded: bool) -> bool:
        empty, tied = clause.role["empty"], self._is_tied(clause)
        if padded:
            return not tied or empty > _LIKELY
        if tied or clause.heading:
            return empty > (0.75 if tied else 0.6)
        sells = self._vocabulary.wording(clause.text, self._own).praise
        return empty > (0.25 if sells else 0.4)

    def _parts(self, clause: Clause, least: float) -> set[str]:
        meant = sum(clause.role[role] for role in _PARTS)
        return {part for role, part in _PARTS.items() if clause.role[role] >= least * meant}

    def _weigh(self, clause: Clause) -> None:
        facts = self._facts
        likeliest = _PARTS[max(_PARTS, key=clause.role.__getitem__)]
        parts = {clause.heading} if clause.heading else {likeliest, *self._parts(clause, _LIKELY)}
        # "Cannot be undone" and "read-only" are news, though each of their words is common.
        firm = clause.undo["none"] < 0.5 or clause.effect["harmless"] > 0.5
        firm = firm or clause.role["use"] + clause.role["avoid"] > 0.8
        if not clause.heading and clause.role["limit"] < 0.5:
            parts = parts - {"limitations"} or {"details"}
        parts |= {"limitations"} if _CAP.search(clause.text) else set()
        # Any sentence can pass for behaviour, so this alone must bear on the tool.
        for part in sorted(parts if self._is_tied(clause) else parts - {"details"}):
            if not self._state(part, clause.text, firm=firm):
                facts.vacuous.setdefault(part, clause.sentence)
                facts.hinted |= {part} - {"details", "output"}
        facts.hinted |= self._parts(clause, _POSSIBLE) - parts - {"details", "output"}

    def _state(self, part: str, text: str, *, firm: bool = False) -> bool:
        """Counts the text towards a part, if it adds to it."""
        wording = self._vocabulary.wording(text, self._own)
        names = identifiers(text) - self._own_names
        fresh = {*(wording.specific | wording.objects) - self._known, *wording.quantities, *names}
        fresh.update(_QUOTE.findall(text))
        if part != "details" and not fresh and (firm or part == "limitations"):
            fresh = set(self._vocabulary.stems(text) - self._known)
            fresh = fresh or ({text.lower()} if part == "limitations" else fresh)
        self._facts.topics |= self._vocabulary.stems(text)
        if fresh := fresh - self._said[part]:
            self._said[part] |= fresh
            self._facts.stated[part].append(Fact(text, min(len(fresh), 8), bool(names)))
        return bool(fresh)
