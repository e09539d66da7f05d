"""The facts in a description: statements that say something new and particular to the tool.

A heading or the classifier says which component a statement is. It earns that component by words
that the description has not used yet, so filler and repeats earn nothing however long they run.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from toolsift.authoring.classifier import Classifier, Reading, word_features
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
_NAMES_RESULT = re.compile(r"\b(?:including|returning|with (?:its|their)|into an?|and returns?)\b")
CAP = re.compile(
    r"\b(?:at most|no more than|maximum of|limited to|capped at|up to|[cn]o(?:mo)? m[aá]ximo)"
    r" (\d[\d,]*) ?(\w*)"
)
_QUOTE = re.compile(r"(?<!\w)['`]\w[^'`]{0,40}['`]")
_LABEL = re.compile(r":$|^[1-5]\d\d: ")
"""A heading, or an entry in a list of status codes."""
_LONG_LIST = re.compile(r"((?:, [^,]{1,40}){3})(?:, [^,]{1,40})+")
_LIKELY, _POSSIBLE = 0.35, 0.15
_SHORT_SENTENCE = 120


@dataclass(frozen=True, slots=True)
class Clause:
    sentence: str
    """The whole of it, to be quoted."""
    text: str
    heading: str | None
    reading: Reading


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
    idle: list[Clause] = field(default_factory=list)
    """Those that say something, the opening first; and those that say nothing of this tool."""
    stated: dict[str, list[Fact]] = field(default_factory=lambda: defaultdict(list))
    """By part of the card; `details` holds what is said of the tool's behaviour."""
    hinted: set[str] = field(default_factory=set)
    """The parts that are touched on under another, or by restating the purpose."""
    vacuous: dict[str, str] = field(default_factory=dict)
    """For each part, a statement that claims it and says nothing."""
    topics: set[str] = field(default_factory=set)
    """The different words of the statements that bear on the tool."""
    example_words: int = 0

    @property
    def explaining(self) -> set[str]:
        """The sentences that may be about parameters."""
        later = (each for each in self.clauses if each.sentence != self.opening)
        return {each.sentence for each in later if "parameters" in _parts(each, _POSSIBLE)}

    @property
    def filler(self) -> dict[str, Reading]:
        """The sentences of which every clause is idle."""
        telling = {each.sentence for each in self.clauses}
        return {each.sentence: each.reading for each in self.idle if each.sentence not in telling}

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


def _parts(clause: Clause, least: float) -> set[str]:
    chance = clause.reading.chance
    return {part for role, part in _PARTS.items() if chance[role] >= least * (1 - chance["empty"])}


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
        facts, clauses = self._facts, []
        examples = {text for part, text, _ in statements if part == "examples"}
        facts.example_words = len(self._vocabulary.stems(" ".join(examples))) + len(examples)
        for (part, sentence, headed), text in pieces(statements):
            reading = classifier.read(
                "description", sentence_features(text, self._vocabulary), text
            )
            heading = part if headed else None
            clauses.append(Clause(sentence, sentence if headed else text, heading, reading))
        rest = self._take_opening(clauses)
        prose = [text for part, text, _ in statements if part in ("purpose", "details")]
        prose = [text for text in prose if text.endswith(".")]
        padded = self._is_padded(rest, repeats=len(prose) - len(set(prose)))
        for clause in rest:
            if (self._ties(clause) or not padded) and "empty" not in clause.reading.sure:
                facts.topics |= self._vocabulary.stems(clause.text)
            if self._is_idle(clause, padded=padded):
                facts.idle.append(clause)
                facts.vacuous.setdefault(clause.heading or "details", clause.sentence)
            else:
                facts.clauses.append(clause)
                self._weigh(clause)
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
        chance, wording = first.reading.chance, self._vocabulary.wording(first.text, self._own)
        things = wording.specific | wording.objects
        # "Returns the time" is a purpose for get_time. "Not for funds" is none.
        returns = chance["output"] * bool(things & self._known or len(things) > 3)
        acts = self._vocabulary.stems(first.text.partition(" ")[0]) & self._known
        tells = acts or chance["does"] + chance["empty"] + returns >= _POSSIBLE
        if not tells and (others or "limit" in first.reading.likely):
            return clauses
        facts.opening = first.sentence
        facts.topics |= self._vocabulary.stems(_LONG_LIST.sub(r"\1", first.text))
        particular = self._vocabulary.wording(first.text).specific
        on_topic = len(particular) > 4 or (particular & self._own and particular - self._known)
        empty = "empty" in (first.reading.sure if particular & self._own else first.reading.likely)
        if wording.praise >= max(2, len(things)) or (chance["empty"] > 0.95 if on_topic else empty):
            facts.idle.append(first)
            return others
        verbs = [word for word in name_words(first.text)[:1] if action_of(word)]
        facts.subject = things - self._vocabulary.stems(" ".join(verbs))
        facts.clauses.append(first)
        facts.hinted |= _parts(first, _LIKELY) - {"details", "output"}
        result = _NAMES_RESULT.search(first.sentence[: len(first.text) + len(", and returns")])
        if len(first.text) < _SHORT_SENTENCE and (result or (returns > 0.5 and len(things) > 2)):
            facts.hinted.add("output")
        self._topic |= wording.specific & facts.subject
        self._known |= facts.subject
        return others

    def _is_padded(self, clauses: list[Clause], repeats: int) -> bool:
        """Amid filler, a statement with no firm tie to the tool loses the benefit of the doubt."""
        idle = repeats + sum(self._is_idle(each, padded=False) for each in clauses)
        tied = sum(bool(self._ties(each)) for each in clauses)
        bare = self._facts.subject <= self._own
        if not tied or (4 * tied < len(clauses) and bare):
            return idle > (not bare and len(clauses) < 3)
        return idle > 1 and 3 * idle >= len(clauses)

    def _ties(self, clause: Clause) -> int:
        """The words that it shares with the tool's names and purpose. A hard fact counts as two."""
        wording = self._vocabulary.wording(clause.text, self._own)
        hard = wording.limiting or wording.quantities or identifiers(clause.text) - self._own_names
        goes_on = clause.sentence == self._facts.opening and self._facts.subject
        shared = len(wording.specific & self._topic) + bool(goes_on)
        return shared + 2 * bool(hard or _QUOTE.search(clause.text))

    def _is_idle(self, clause: Clause, *, padded: bool) -> bool:
        reading, ties = clause.reading, self._ties(clause)
        if padded:
            return ties < 2 or reading.chance["empty"] > _LIKELY
        if ties or clause.heading:
            return "empty" in (reading.likely if clause.heading else reading.sure)
        return reading.chance["empty"] > _LIKELY

    def _weigh(self, clause: Clause) -> None:
        facts, chance = self._facts, clause.reading.chance
        likeliest = _PARTS[max(_PARTS, key=chance.__getitem__)]
        parts = {clause.heading} if clause.heading else {likeliest, *_parts(clause, _LIKELY)}
        # "Cannot be undone" and "read-only" are news, though each of their words is common.
        firm = bool(clause.reading.likely & {"permanent", "reversible", "harmless", "use", "avoid"})
        if not clause.heading and chance["limit"] < 0.5:
            parts = parts - {"limitations"} or {"details"}
        parts |= {"limitations"} if CAP.search(clause.text.replace("up to", "")) else set()
        # Any sentence can pass for behaviour, so this alone must bear on the tool.
        for part in sorted(parts if self._ties(clause) else parts - {"details"}):
            if not self._state(part, clause.text, firm=firm):
                facts.vacuous.setdefault(part, clause.sentence)
                facts.hinted |= {part} - {"details", "output"}
        facts.hinted |= _parts(clause, _POSSIBLE) - parts - {"details", "output"}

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
