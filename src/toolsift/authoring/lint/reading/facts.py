"""The facts in a description: statements that say something new and particular to the tool.

A cue or a heading only says which component a statement claims to be. It earns that component
by its words, so filler, repeats and vacuous headings earn nothing however long they run.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from toolsift.authoring.lint.reading.claims import CAP, claims, implied_part, split_opening
from toolsift.authoring.lint.reading.vocabulary import Vocabulary, Wording, identifiers, name_words
from toolsift.catalog.card import Statement
from toolsift.catalog.cues import asserted, cue
from toolsift.text.verbs import action_of, first_action
from toolsift.text.words import fold

_HAS_IT = re.compile(r"\b(?:have|has|knows?|known|unknown|tem|tiver|tien|teng|sab|soub|conhe|cono)")
_EXCLUDES = re.compile(
    r"\b(?:not|no|never|only|without|except|nao|nunca|apenas|somente|so|solo|sem|sin)\b|n't"
)
_CONFINED = re.compile(
    r"\b(?:only (?:\w{1,12} )?|must be )(?:within|inside|under)\b|\bdentro d"
    r"|\bonly (?:available|supported|applies|works) (?:for|in|on|to|with)\b"
    r"|(?:\bnot|n't) (?:included|returned|shown|covered|listed|searched)\b|\bmay not\b"
)
_LONG_LIST = re.compile(r"((?:, [^,]{1,40}){3})(?:, [^,]{1,40})+")
_SUITS = re.compile(
    r"\b(?:perfect|great|ideal|best|handy|helpful|melhor|mejor) (?:for|when|if|para|[qc]uando"
    r"|before|after|during|while|once"
    r"|match|used)|\bat best\b|\b(?:easier|faster) (?:to \w{1,20} )?than\b"
)
_ABOUT_A_TOOL = re.compile(
    r"^(?:[-*•] |\d\. )?(?:but |only )?(?:do|does|don't|doesn't|cannot|can't|will|won't|never|not"
    r"|no|nao|nunca|avoid|evit|requ|exige|needs|max|limit|works|must|sem|sin|for|to|if|para|s[ei]"
    r"|best|ideal|good|great|useful|util|handy|perfect|suit|serve|sirve|conviene|deve|debe|return"
    r"|retorna|dev[ou])|(?<=\w) only\b"
    r"|\b(?:it|its|this|tool|you|ela|esta|results?|resulta|us[ea]|utili|cover|includ|inclu[iy]|support"
    r"|suport|soport|return|retorn|devuel|shown?|appear|aparec|exclu|omit|ignor|skip|left out|index"
    r"|search|availab|disponi|accept|aceit|acept|admit|allow|reject|work|funcion|cobre|cubre|visib"
    r"|list|kept|stored|fetch|count|truncat|delay|expir|updated|refresh|f(?:o|ue)ra"
    r"|drop|lost|need|refus|cut|cort)"
)
_LEANS = re.compile(r"\d|\b(?:each|its|their|them|they|it|cada|seus?|suas?|sus?)\b")
_CONVERTS = re.compile(r"(?:conver|convier|transla|tradu|turn)\w{0,4} .{3,80} (?:into|e[mn]) \w")
# A condition may be news though every word of it is common.
_STATE = re.compile(
    r"\b(?:when|if|once|unless|[qc]uando|s[ei])\b[^,;]{0,80}\b(too \w|already|not yet|exists?\b"
    r"|explicit|expres+amente|demasiado|ja |ya )"
)
_CASES = ("When ", "If ", "By default")
_ENOUGH = 0.5
_ENOUGH_UNTIED = 0.75
_ENOUGH_IN_DOUBT = 1.5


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
        self._own_names = {name, *parameters}
        self._named = vocabulary.stems(name)
        self._named_things = vocabulary.wording(name).specific
        self._own = self._named | vocabulary.stems(" ".join(parameters))
        self._topic = self._own
        self._known = self._named
        self._actions = set(map(action_of, name_words(name)))
        self._said: dict[str, set[str]] = defaultdict(set)
        self._wordings: dict[str, Wording] = {}
        self._facts = Facts()
        self._padded = self._untied = self._bare = self._earnest = False

    def find(self, statements: Sequence[Statement]) -> Facts:
        facts = self._facts
        examples = {statement.text for statement in statements if statement.part == "examples"}
        facts.example_words = len(self._vocabulary.stems(" ".join(examples))) + len(examples)
        prose = self._take_opening([each for each in statements if each.part != "examples"])
        distinct = list(dict.fromkeys(prose))
        facts.filler = [statement.text for statement in distinct if self._is_filler(statement)]
        if len(prose) == len(distinct) and self._are_asides(facts.filler, prose):
            facts.filler = []
        # Amid filler, a statement with no tie to the tool loses the benefit of the doubt.
        idle = len(facts.filler) + len(prose) - len(distinct)
        self._padded = idle >= 2 and 3 * idle >= len(prose)
        # So does one in a description that has nothing else but the words of the tool's name.
        self._untied = not any(self._is_tied(text, self._wording(text)) for _, text, _ in distinct)
        self._bare = self._untied and facts.subject <= self._named
        # One that is particular throughout is taken at its word.
        self._earnest = not facts.filler and (len(facts.subject) >= 3 or not self._untied)
        for statement in distinct:
            self._note_hints(statement)
            names_tool = bool(self._other_names(statement.text))
            has_output = bool(facts.stated.get("output"))
            for claim in claims(statement, names_tool=names_tool, has_output=has_output):
                self._weigh(claim)
        return facts

    def _wording(self, text: str) -> Wording:
        if text not in self._wordings:
            self._wordings[text] = self._vocabulary.wording(text, self._own)
        return self._wordings[text]

    def _take_opening(self, statements: list[Statement]) -> list[Statement]:
        first = next((each for each in statements if each.part == "purpose"), None)
        if first is None:
            return statements
        others = [each for each in statements if each.text != first.text]
        opening, rest = split_opening(first.text, self._vocabulary)
        wording, folded, words = self._wording(opening), fold(opening), name_words(opening)
        echoes_name = not self._named_things or bool(self._named & wording.specific)
        stands_alone = len(wording.specific) >= 3 and not _LEANS.search(folded)
        # "Returns the time" is a purpose for get_time. "Returns up to 5, sorted" is none.
        if others and cue("output").match(folded) and not (echoes_name or stands_alone):
            return [first._replace(part="output"), *others]
        instructs = self._own_names.intersection(opening.split()[:3]) or self._other_names(opening)
        acts = first_action(words[:3]) or self._named & wording.specific
        implied = implied_part(folded)
        guides = implied == "use_when" and others and not first_action(words[:1])
        if guides or (first != statements[0] and (instructs or implied or not acts)):
            return [first._replace(part="details"), *others]
        facts = self._facts
        facts.opening = opening
        verbs = {self._vocabulary.classify(word)[0] for word in words[:1] if action_of(word)}
        things = (wording.specific | wording.objects) - verbs
        if wording.praise < max(2, len(things)):
            facts.subject = things
            facts.topics |= self._vocabulary.stems(_LONG_LIST.sub(r"\1", opening))
        self._topic |= wording.specific & facts.subject
        # What follows "and returns" is news for the output, though it stands in the opening.
        result = next((each.text for each in rest if each.part == "output"), "")
        self._known |= facts.subject & self._vocabulary.stems(opening.replace(result, ""))
        self._actions |= set(map(action_of, words))
        if cue("limitations").search(asserted(folded, "limitations")):
            facts.hinted.add("limitations")
        if (cue("output").match(folded) and len(facts.subject) >= 4) or _CONVERTS.match(folded):
            facts.hinted.add("output")
        return [*rest, *others]

    def _is_filler(self, statement: Statement) -> bool:
        part, text, _ = statement
        if part == "parameters" or text.endswith(":"):
            return False
        wording = self._wording(text)
        praise = self._praise(text, wording)
        if len(wording.specific) + len(wording.objects) + len(wording.quantities) <= praise:
            return True
        if self._is_tied(text, wording) or text.startswith("-"):
            return False
        return praise > 0 or (part in ("details", "purpose") and not implied_part(fold(text)))

    def _are_asides(self, idle: list[str], prose: list[Statement]) -> bool:
        """A plain sentence or two in a particular description are more likely unread than idle."""
        whole = len(self._facts.opening) + sum(len(each.text) for each in prose)
        few = len(idle) <= 2 and 2 * sum(map(len, idle)) < whole and len(prose) <= 6
        sells = any(self._praise(text, self._wording(text)) for text in idle)
        return few and not sells and len(self._facts.subject) >= 4

    def _praise(self, text: str, wording: Wording) -> int:
        """In "ideal for news", the praise is only the cue."""
        is_cue = wording.praise and _SUITS.search(fold(text))
        return wording.praise - bool(is_cue)

    def _is_tied(self, text: str, wording: Wording) -> bool:
        """Whether it shares a word with the tool's names or purpose, or holds a hard fact."""
        shares = wording.specific & self._topic
        return bool(shares or wording.limiting or wording.quantities or self._other_names(text))

    def _other_names(self, text: str) -> frozenset[str]:
        return identifiers(text) - self._own_names

    def _note_hints(self, statement: Statement) -> None:
        part, text, _ = statement
        facts, wording = self._facts, self._wording(text)
        if not (self._padded or wording.praise > 1) and self._is_tied(text, wording):
            facts.topics |= self._vocabulary.stems(text)
        if part == "details" and text.startswith(_CASES) and not (self._padded or wording.praise):
            facts.hinted |= {part} if self._own_names.intersection(text.split()) else set()
        if part in ("parameters", "output") and CAP.search(fold(text)):
            facts.hinted.add("limitations")
        if part == "limitations" and cue("avoid_when").search(fold(text)):
            facts.hinted.add("avoid_when")

    def _weigh(self, claim: Statement) -> None:
        part, text, _ = claim
        wording, names = self._wording(text), self._other_names(text)
        praise = self._praise(text, wording)
        tied = self._is_tied(text, wording)
        fresh = (wording.specific - self._known) | wording.quantities | names
        backed = tied or part == "output" or (claim.headed and bool(fresh))
        if backed and not (self._padded or praise):
            fresh |= (wording.objects - self._known) | self._other_actions(part, text)
        bound = not self._padded and self._sets_a_bound(part, text, wording)
        if part != "details" and not (self._padded or self._bare):
            states = set(_STATE.findall(fold(text)))
            fresh, bound = fresh | states, bound or bool(states)
        fresh = (fresh or (wording.specific if bound else fresh)) - self._said[part]
        trusted = (tied or self._earnest) and not self._padded
        weight = len(fresh) - praise - wording.generic / (8 if trusted else 4)
        hard = not praise and bool(bound or wording.limiting or wording.quantities or names)
        if part == "details" and not (names or self._bears_on_topic(wording)):
            needed = float("inf")
        elif hard:
            weight, needed = max(weight, min(len(fresh), 1)), _ENOUGH
        else:
            needed = self._needed(claim, tied, praise)
        if weight >= needed:
            self._said[part] |= fresh
            self._facts.stated[part].append(Fact(text, min(weight, 8), bool(names)))
        elif not text.endswith(":"):
            self._facts.vacuous.setdefault(part, text)
            if part == "use_when" and wording.specific & self._known and not praise:
                self._facts.hinted.add(part)

    def _bears_on_topic(self, wording: Wording) -> bool:
        """One word in common may be chance in a long sentence, but is a tie in a short one."""
        shared = len(wording.specific & self._topic)
        if len(wording.specific) > 15 and shared < 3:
            return False
        terse = bool(wording.quantities or wording.limiting) and len(wording.specific) <= 3
        return terse or (4 if self._padded else 10) * shared >= max(1, len(wording.specific))

    def _needed(self, claim: Statement, tied: bool, praise: int) -> float:
        """The weight that makes a fact of a claim with no number, name or hard term in it."""
        doubted = self._padded or praise or claim.part == "details"
        if self._padded and not (claim.headed or _ABOUT_A_TOOL.search(fold(claim.text))):
            return float("inf")
        if tied:
            return _ENOUGH_IN_DOUBT if doubted else _ENOUGH
        if doubted or (self._wording(claim.text).praise and not (self._earnest or claim.headed)):
            return float("inf")
        if claim.headed:
            return _ENOUGH_IN_DOUBT if self._bare else _ENOUGH_UNTIED
        vague = self._facts.opening and not self._facts.subject
        if (self._untied and self._facts.filler) or vague:
            return float("inf")
        if not (self._earnest or _ABOUT_A_TOOL.search(fold(claim.text))):
            return float("inf")
        return _ENOUGH_IN_DOUBT if self._bare else _ENOUGH_UNTIED

    def _other_actions(self, part: str, text: str) -> set[str]:
        """Common verbs are news where they are ruled out: "not to update an order"."""
        if part not in ("avoid_when", "limitations"):
            return set()
        actions = set(map(action_of, name_words(text))) - self._actions
        return {action for action in actions if action and action not in ("get", "run")}

    def _sets_a_bound(self, part: str, text: str, wording: Wording) -> bool:
        """Having the id, or public ones only, is news though the purpose has each word."""
        if not wording.limiting:
            return part == "limitations" and bool(_CONFINED.search(fold(text)))
        pattern = _EXCLUDES if part == "limitations" else _HAS_IT
        return part != "details" and bool(pattern.search(fold(text)))
