"""The facts in a description: statements that say something new and particular to the tool.

A cue or a heading only says which component a statement claims to be. It earns that component
by its words, so filler, repeats and vacuous headings earn nothing however long they run.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from toolsift.catalog.cues import asserted, cue, fold
from toolsift.catalog.prose import Statement
from toolsift.lint.reading.actions import action_of
from toolsift.lint.reading.words import Vocabulary, Wording, identifiers, name_words

_CLAUSE = re.compile(r"; | [-–—]{1,2} |, (?=(?:but|and it|though|mas|pero|porém) )")
# Text added to an opening line that has no full stop.
_RUN_ON = re.compile(
    r"(?<=\w) (?=(?:This|It|The|An?|Please|Use|Our|We|You|In|Note|Lorem|Est[ae]|El|La|Ela|É|Es)"
    r" [a-z])"
)
_RETURNS = re.compile(
    r"\b(?:and|then|e|y) (?:returns?|retorna|devolve|devuelve)\b|\breturning\b|, returns\b"
)
_HAS_IT = re.compile(r"\b(?:have|has|knows?|known|unknown|tem|tiver|tien|teng|sab|soub|conhe|cono)")
_EXCLUDES = re.compile(
    r"\b(?:not|no|never|only|without|except|nao|nunca|apenas|somente|so|solo|sem|sin)\b|n't"
)
_CAP = re.compile(r"\b(?:up to|at most|max\w{0,4}|first|last|ate|hasta|ultim[oa]s) (?:\w{1,3} )?\d")
_LONG_LIST = re.compile(r"((?:, [^,]{1,40}){3})(?:, [^,]{1,40})+")
_SUITS = re.compile(r"\b(?:perfect|great|ideal|best|handy|helpful) (?:for|when|if|para|[qc]uando) ")
_CONFINED = re.compile(r"\b(?:only (?:\w{1,12} )?|must be )(?:within|inside|under)\b|\bdentro d")
_CLAIMS = ("avoid_when", "use_when", "limitations", "output")
_ENOUGH = 0.5
_ENOUGH_ALONE = 1.5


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
    stated: dict[str, list[Fact]] = field(default_factory=lambda: defaultdict(list))
    """By part of the card; `details` holds what is said of the tool's behaviour."""
    hinted: set[str] = field(default_factory=set)
    """The parts that are touched on under another, or by restating the purpose."""
    vacuous: dict[str, str] = field(default_factory=dict)
    """For each part, a statement that claims it and says nothing."""
    filler: list[str] = field(default_factory=list)
    topics: set[str] = field(default_factory=set)
    """The different words of the statements that bear on the tool."""
    example_words: int = 0

    def weight(self, *parts: str) -> float:
        return sum(fact.weight for part in parts for fact in self.stated.get(part, ()))


class FactFinder:
    def __init__(self, vocabulary: Vocabulary, name: str, parameters: Sequence[str]) -> None:
        self._vocabulary = vocabulary
        self._name = name
        self._named = vocabulary.stems(name)
        self._parameters = set(parameters)
        self._own = self._named | vocabulary.stems(" ".join(parameters))
        self._said: dict[str, set[str]] = defaultdict(set)
        self._facts = Facts()
        self._topic = self._own
        self._subject_objects: frozenset[str] = frozenset()
        self._actions = set(map(action_of, name_words(name)))
        self._padded = False

    def find(self, statements: Sequence[Statement]) -> Facts:
        facts = self._facts
        examples = [statement.text for statement in statements if statement.part == "examples"]
        facts.example_words = len(self._vocabulary.stems(" ".join(examples))) + len(set(examples))
        rest = self._take_opening([each for each in statements if each.part != "examples"])
        worded = [(each, self._vocabulary.wording(each.text, self._own)) for each in rest]
        idle = [each for each, wording in worded if self._is_filler(each, wording)]
        facts.filler = [statement.text for statement in idle]
        # Beside filler, a statement with no tie to the tool loses the benefit of the doubt.
        self._padded = len(idle) >= 2 and 3 * len(idle) >= len(rest)
        for statement, wording in dict(worded).items():
            if not (self._padded or wording.praise > 1) and self._is_tied(statement.text, wording):
                facts.topics |= self._vocabulary.stems(statement.text)
            for part, text in self._claims(statement):
                whole = text == statement.text
                weighed = wording if whole else self._vocabulary.wording(text, self._own)
                self._weigh(part, text, weighed, statement.headed)
        return facts

    def _take_opening(self, statements: list[Statement]) -> list[Statement]:
        first = next((each for each in statements if each.part == "purpose"), None)
        if first is None:
            return statements
        opening, *run_on = _RUN_ON.split(first.text, maxsplit=1)
        opening, *clauses = _CLAUSE.split(opening, maxsplit=1)
        wording = self._vocabulary.wording(opening, self._own)
        rest = [each for each in statements if each != first]
        if self._only_reports_output(opening, wording, first, statements):
            return [first._replace(part="output"), *rest]
        self._facts.opening = opening
        if wording.praise < max(2, len(wording.specific)):
            self._facts.subject = wording.specific
            self._facts.topics |= self._vocabulary.stems(_LONG_LIST.sub(r"\1", opening))
            self._subject_objects = wording.objects
        self._topic |= self._facts.subject
        self._actions |= set(map(action_of, name_words(opening)))
        folded = fold(opening)
        if returns := _RETURNS.search(folded):
            rest.insert(0, Statement("output", opening[returns.start() :], False))
        for part in ("use_when", "limitations"):
            if cue(part).search(asserted(folded, part)):
                self._facts.hinted.add(part)
        return [*(Statement("details", text, False) for text in (*clauses, *run_on)), *rest]

    def _only_reports_output(
        self, opening: str, wording: Wording, first: Statement, statements: list[Statement]
    ) -> bool:
        """ "Returns the time" is a purpose for `get_time`. "Returns up to 5, sorted" is none."""
        if len(statements) == 1 or not cue("output").match(fold(opening)):
            return False
        named = self._vocabulary.wording(self._name).specific
        return bool(named) and not named & wording.specific

    def _is_filler(self, statement: Statement, wording: Wording) -> bool:
        if statement.part == "parameters" or statement.text.endswith(":"):
            return False
        if len(wording.specific) + len(wording.quantities) <= wording.praise:
            return True
        plain = statement.part in ("details", "purpose") and not statement.text.startswith("-")
        return plain and not self._is_tied(statement.text, wording)

    def _is_tied(self, text: str, wording: Wording) -> bool:
        """Whether it shares a word with the tool's names or purpose, or holds a hard fact."""
        return bool(
            wording.specific & self._topic
            or wording.limiting
            or wording.quantities
            or self._other_names(text)
        )

    def _other_names(self, text: str) -> set[str]:
        return {name for name in identifiers(text) if name != self._name} - self._parameters

    def _claims(self, statement: Statement) -> Iterator[tuple[str, str]]:
        """The parts that a statement claims. One sentence of free prose may claim several."""
        part, text, headed = statement
        if part == "output" and self._is_limit(text):
            yield "limitations", text
        if headed:
            self._note_hints(part, fold(text))
            yield part, text
            return
        clauses = _CLAUSE.split(text)
        for clause in clauses:
            folded = fold(clause).removeprefix("but ").removeprefix("and ")
            found = (each for each in _CLAIMS if cue(each).search(asserted(folded, each)))
            settled = len(clauses) == 1 and part in _CLAIMS
            claim = (
                part
                if settled or (clause == clauses[0] and part == "output")
                else next(found, part)
            )
            yield "details" if claim == "purpose" else claim, clause

    def _is_limit(self, output: str) -> bool:
        """Whether a statement about the result is there to say what the result lacks."""
        folded = fold(output)
        if _CAP.search(folded):
            self._facts.hinted.add("limitations")
            if self._facts.stated.get("output") or (len(folded.split()) <= 8 and "," not in folded):
                return "up to" not in folded or bool(self._facts.stated.get("output"))
        return bool(re.search(r"\b(?:only|apenas|somente|solo|never|but not)\b", folded[:60]))

    def _note_hints(self, part: str, folded: str) -> None:
        if part in ("parameters", "output") and _CAP.search(folded):
            self._facts.hinted.add("limitations")
        if part == "limitations" and cue("avoid_when").search(folded):
            self._facts.hinted.add("avoid_when")

    def _weigh(self, part: str, text: str, wording: Wording, headed: bool) -> None:
        said = self._said[part]
        if part == "use_when" and wording.praise and _SUITS.search(fold(text)):
            wording = replace(wording, praise=wording.praise - 1)
        names = self._other_names(text)
        known = self._facts.subject | self._named
        fresh = (wording.specific - known | wording.quantities | names) - said
        if not (self._padded or wording.praise) and self._is_tied(text, wording):
            fresh |= (
                wording.objects - self._subject_objects | self._other_actions(part, text)
            ) - said
        bound = not fresh and self._sets_a_bound(part, text, wording)
        if bound:
            fresh = (wording.specific & known) - said
        weight = len(fresh) - wording.praise - wording.generic / 4
        hard = bound or bool(wording.limiting or wording.quantities or names)
        if hard and not wording.praise:
            weight = max(weight, min(len(fresh), 1))
        if weight >= self._needed(part, text, wording, headed, hard):
            said |= fresh
            self._facts.stated[part].append(Fact(text, min(weight, 8), bool(names)))
        elif not text.endswith(":"):
            self._facts.vacuous.setdefault(part, text)
            if wording.specific & known and not wording.praise and part == "use_when":
                self._facts.hinted.add(part)

    def _other_actions(self, part: str, text: str) -> set[str]:
        """Common verbs are news where they are ruled out: "not to update an order"."""
        if part not in ("avoid_when", "limitations"):
            return set()
        return {action for action in map(action_of, name_words(text)) if action} - {
            "get",
            "run",
            *filter(None, self._actions),
        }

    def _sets_a_bound(self, part: str, text: str, wording: Wording) -> bool:
        """ "You have the id" and "public ones only" are news, though the purpose has each word."""
        if not wording.limiting:
            return part == "limitations" and bool(_CONFINED.search(fold(text)))
        pattern = _EXCLUDES if part == "limitations" else _HAS_IT
        return part != "details" and bool(pattern.search(fold(text)))

    def _needed(self, part: str, text: str, wording: Wording, headed: bool, hard: bool) -> float:
        if hard and not wording.praise:
            return _ENOUGH
        if self._is_tied(text, wording):
            return _ENOUGH_ALONE if self._padded or wording.praise or part == "details" else _ENOUGH
        if self._padded or part == "details":
            return float("inf")
        return 0.75 if headed and not wording.praise else _ENOUGH_ALONE
