"""Where a description is at odds with its tool's name, its annotations or itself."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

from toolsift.authoring.lint.reading.facts import Clause
from toolsift.authoring.lint.reading.subject import Subject
from toolsift.authoring.lint.reading.vocabulary import identifiers, name_words
from toolsift.text.verbs import READS, VERBS_BY_RISK, action_of, first_action, named_actions
from toolsift.text.words import fold

_SURE = 0.8
_UNRELATED = 0.15
"""The cosine of a name and a purpose below which they are of different things."""
_EFFECTS = {"read": "reads", "write": "writes", "destructive": "destroys"}
_BY_ACTION = dict.fromkeys(("create", "update", "send"), "writes") | {"delete": "destroys"}
_BY_ACTION |= dict.fromkeys(READS, "reads")
_DOES = {"reads": "only reads", "writes": "changes something", "destroys": "removes something"}
_AMBIGUOUS = {"run", "exec", "execute", "eval", "evaluate", "reset", "overwrite", "log", "query"}
_CAP = re.compile(
    r"\b(?:up to|at most|maximum of|no more than|limited to|capped at) (\d[\d,]*) (\w+)"
)
_UNBOUNDED = re.compile(r"\b(?:no (?:upper )?(?:limit|cap|maximum)|unlimited|any number of)\b")
_OPPOSITES = [
    (re.compile(one), re.compile(other))
    for one, other in (
        (r"(?:newest|latest|most recent) first", r"(?:oldest|earliest) first"),
        (r"case.sensitive", r"case.insensitive|ignor\w+ case"),
    )
]
_CONDITIONAL = re.compile(
    r"\b(?:if|when|unless|with|without|default|set|or|otherwise|true|false)\b"
)
_DENIAL = re.compile(
    r"\b(?:does not|doesn't|cannot|can't|never|will not|won't) (?:be used to )?([^,;.]{3,80})"
)


@dataclass(frozen=True, slots=True)
class Contradiction:
    against: Literal["name", "annotations", "itself"]
    message: str
    sentences: tuple[str, ...]


def contradictions(subject: Subject) -> list[Contradiction]:
    """At most one of each kind."""
    if not subject.language or not subject.facts.clauses:
        return []
    kinds = (_with_name(subject), _with_annotations(subject), _with_itself(subject))
    return [found for kind in kinds if (found := next(kind, None))]


def effect_of(clause: Clause) -> str | None:
    """What the clause plainly says that the tool does, and not another tool or the caller."""
    own = not clause.heading and clause.role["does"] + clause.role["output"] > 0.6
    changes = clause.effect["writes"] + clause.effect["destroys"]
    effect = max(_DOES, key=clause.effect.__getitem__)
    # A verb that is known to do this bears the classifier out.
    verbs = {_effect_of_verb(word.removesuffix("s")) for word in name_words(clause.text)[:4]}
    sure = 0.5 if effect in verbs else 0.9
    if not own or identifiers(clause.text) or max(changes, clause.effect["reads"]) < sure:
        return None
    return effect


def _effect_of_verb(word: str) -> str | None:
    risks = (risk for risk, verbs in VERBS_BY_RISK.items() if word in verbs.split())
    return next((_EFFECTS[risk] for risk in risks), None) or _BY_ACTION.get(action_of(word) or "")


def named_effect(subject: Subject) -> str | None:
    """By the first verb of its name, unless it has verbs of two kinds, as `get_or_create` has."""
    words = subject.name_words
    nouns = [word for word in words if word.endswith("s")]
    found = [effect for word in words if word not in nouns and (effect := _effect_of_verb(word))]
    leads = found and _effect_of_verb(words[0]) and not {"or", "and"} & {*words}
    plain = (leads or len(set(found)) == 1) and _AMBIGUOUS.isdisjoint(words[:2])
    return found[0] if plain else None


def _with_name(subject: Subject) -> Iterator[Contradiction]:
    facts, named = subject.facts, named_effect(subject)
    opening = facts.clauses[0]
    if opening.sentence != facts.opening:
        return
    said, verb = effect_of(opening), name_words(opening.text)[:2]
    echoes = subject.vocabulary.stems(" ".join(verb[:1])) & subject.vocabulary.stems(subject.name)
    actions = {first_action(verb[:1]), subject.named_action}
    # Closing a ticket may be told as a removal, but creating one may not.
    mild = {named, said} == {"writes", "destroys"} and actions != {"create", "delete"}
    mild = mild and not (subject.named_action in ("create", "update") and said == "destroys")
    agrees = subject.named_action in named_actions(name_words(opening.text))
    if named and said and named != said and not (echoes or mild or agrees):
        message = f"By its name it {_DOES[named]}, but by its description it {_DOES[said]}."
        yield Contradiction("name", message, (opening.sentence,))
    things = subject.vocabulary.wording(" ".join(subject.resource)).specific
    mentioned = {stem[:4] for stem in subject.vocabulary.stems(subject.folded)}
    if named and things and facts.subject and not any(stem[:4] in mentioned for stem in things):
        texts = (" ".join(subject.name_words), opening.text)
        name, purpose = map(subject.classifier.vector, texts if subject.language == "en" else "  ")
        if name is not None and purpose is not None and name @ purpose < _UNRELATED:
            message = f"Its name is about {' '.join(subject.resource)}, and its description is not."
            yield Contradiction("name", message, (opening.sentence,))


def _changing(subject: Subject) -> list[Clause]:
    return [each for each in subject.facts.clauses if effect_of(each) in ("writes", "destroys")]


def _harmless(subject: Subject) -> list[Clause]:
    """Claims that it changes nothing at all, and not just that it leaves one thing alone."""
    return [
        each
        for each in subject.facts.clauses
        if each.effect["harmless"] > _SURE
        and len(subject.vocabulary.wording(each.text).specific) <= 3
        and not _CONDITIONAL.search(fold(each.text))
    ]


def _with_annotations(subject: Subject) -> Iterator[Contradiction]:
    hints = subject.tool.annotations
    for clause in _changing(subject):
        effect = str(effect_of(clause))
        gone = any(each.undo["permanent"] > _SURE for each in subject.facts.clauses)
        if hints.get("readOnlyHint") is True:
            mark = "read-only"
        elif hints.get("destructiveHint") is False and effect == "destroys" and gone:
            mark = "as not destructive"
        else:
            continue
        message = f"It is marked {mark}, but its description says that it {_DOES[effect]}."
        yield Contradiction("annotations", message, (clause.sentence,))
    if hints.get("destructiveHint") is True:
        for clause in _harmless(subject):
            message = "It is marked destructive, but its description says that it changes nothing."
            yield Contradiction("annotations", message, (clause.sentence,))


def _with_itself(subject: Subject) -> Iterator[Contradiction]:
    def clash(message: str, *clauses: Clause) -> Contradiction:
        sentences = tuple(dict.fromkeys(each.sentence for each in clauses))
        return Contradiction("itself", message, sentences)

    clauses = subject.facts.clauses[:12]
    for change in _changing(subject):
        for claim in _harmless(subject):
            yield clash("It says that it changes something, and that it does not.", change, claim)
    plain = [each for each in clauses if not _CONDITIONAL.search(fold(each.text))]
    for gone in (each for each in plain if each.undo["permanent"] > _SURE):
        for back in (each for each in plain if each.undo["reversible"] > _SURE):
            yield clash("It says that the change is for good, and that it is not.", gone, back)
    for one, other in combinations(subject.facts.every_clause[:12], 2):
        if fault := _at_odds(subject, one, other):
            yield clash(fault, one, other)


def _at_odds(subject: Subject, one: Clause, other: Clause) -> str | None:
    first, second = fold(one.text), fold(other.text)
    stems = subject.vocabulary.stems
    if (one.heading, other.heading) == ("use_when", "avoid_when"):
        same = stems(first) == stems(second) and len(stems(first)) > 1
        denied = [bool(re.search(r"\b(?:not|no|n[aã]o)\b|n't", text)) for text in (first, second)]
        return "It recommends and rules out the same case." if same and not any(denied) else None
    if _CONDITIONAL.search(f"{first} {second}"):
        return None
    if (denial := _DENIAL.search(second)) and one.sentence == subject.facts.opening:
        ruled_out = stems(denial[1])
        if len(ruled_out) > 1 and ruled_out <= stems(first) and not _DENIAL.search(first):
            return "It says that it cannot do what it is for."
    caps = [{unit: count for count, unit in _CAP.findall(text)} for text in (first, second)]
    if any(caps[1].get(unit, count) != count for unit, count in caps[0].items()):
        return "It states two different caps."
    for a, b in ((first, second), (second, first)):
        if _UNBOUNDED.search(a) and _CAP.search(b):
            return "It says that there is no cap, and states one."
        if any(this.search(a) and that.search(b) for this, that in _OPPOSITES):
            return "It states one behaviour and its opposite."
    return None
