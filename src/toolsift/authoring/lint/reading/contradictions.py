"""Where a description is at odds with its tool's name, its annotations or itself."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations, product
from typing import TYPE_CHECKING, Literal

from toolsift.authoring.lint.reading.facts import CAP, Clause
from toolsift.authoring.lint.reading.vocabulary import identifiers, name_words
from toolsift.text.lexicon import entries
from toolsift.text.verbs import READS, VERBS_BY_RISK, action_of, first_action, named_actions
from toolsift.text.words import fold, stem

if TYPE_CHECKING:
    from toolsift.authoring.lint.reading.subject import Subject

_EFFECTS = {"read": "reads", "write": "writes", "destructive": "destroys"}
_BY_ACTION = dict.fromkeys(("create", "update", "send"), "writes") | {"delete": "destroys"}
_BY_ACTION |= dict.fromkeys(READS, "reads")
_DOES = {"reads": "only reads", "writes": "changes something", "destroys": "removes something"}
_AMBIGUOUS = {"run", "exec", "execute", "eval", "evaluate", "reset", "overwrite", "log", "query"}
_OPPOSITE_CLAIMS = [
    (re.compile(one), re.compile(other))
    for one, other in (
        (
            r"(?:newest|latest|recent) (?:first|to )|descending",
            r"(?:oldest|earliest) (?:first|to )|ascending",
        ),
        (r"case.sensitive", r"case.insensitive|ignor\w+ case"),
        (r"in celsius", r"in fahrenheit"),
        (r"in (?:us )?dollars", r"in (?:euros|pounds)"),
        (r"in (?:kilomet|km)", r"in miles"),
        (r"\b(?:no (?:upper )?(?:limit|cap|maximum)|unlimited|any number of)\b", CAP.pattern),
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


def contradictions(subject: "Subject") -> list[Contradiction]:
    """At most one of each kind."""
    clauses = subject.facts.clauses if subject.language else []
    changing = [each for each in clauses if _effect(each) in ("writes", "destroys")]
    # Claims that it changes nothing at all, and not just that it leaves one thing alone.
    harmless = [
        each
        for each in clauses
        if "harmless" in each.reading.sure
        and len(subject.vocabulary.wording(each.text).specific) <= 3
        and not re.search(r"\b(?:if|when|unless|until|with|without|true)\b", fold(each.text))
    ]
    kinds = (
        _with_name(subject),
        _with_annotations(subject, changing, harmless),
        _with_itself(subject, changing, harmless),
    )
    return [found for kind in kinds if clauses and (found := next(kind, None))]


def _effect(clause: Clause) -> str | None:
    """What the clause plainly says that the tool does, and not another tool or the caller."""
    chance = clause.reading.chance
    if clause.heading or chance["does"] + chance["output"] < 0.6 or identifiers(clause.text):
        return None
    effect = max(_DOES, key=chance.__getitem__)
    # A verb that is known to do this bears the classifier out.
    verbs = {_effect_of_verb(word.removesuffix("s")) for word in name_words(clause.text)[:4]}
    changes = chance["writes"] + chance["destroys"]
    borne_out = effect in verbs and max(changes, chance["reads"]) > 0.5
    return effect if borne_out or effect in clause.reading.likely or changes > 0.9 else None


@cache
def _effect_of_verb(word: str) -> str | None:
    risks = (risk for risk, verbs in VERBS_BY_RISK.items() if word in verbs.split())
    return next((_EFFECTS[risk] for risk in risks), None) or _BY_ACTION.get(action_of(word) or "")


def named_effect(words: list[str]) -> str | None:
    """By the first verb of a name, unless it has verbs of two kinds, as `get_or_create` has."""
    found = [effect for w in words if not w.endswith("s") and (effect := _effect_of_verb(w))]
    leads = found and _effect_of_verb(words[0]) and not {"or", "and"} & {*words}
    plain = (leads or len(set(found)) == 1) and _AMBIGUOUS.isdisjoint(words[:2])
    return found[0] if plain and words[1:2] not in (["in"], ["out"]) else None


@cache
def _opposite_verbs() -> frozenset[frozenset[str]]:
    sides = ((one.split(), other.split()) for one, other in entries("opposites"))
    return frozenset(frozenset(map(stem, pair)) for each in sides for pair in product(*each))


def _verb(words: list[str]) -> str:
    """In "turn off", the second word is the one that tells."""
    return (
        words[1]
        if words[1:2] in (["on"], ["off"]) and words[0][:4] in ("turn", "swit")
        else words[0]
    )


def _undoes(verb: str, said: list[str]) -> bool:
    if {verb, f"{verb}s"} & {*said[:4]}:
        return False  # "Unlocks or locks".
    pair = frozenset((stem(verb), stem(_verb(said))))
    bare = {stem(re.sub("^(?:un|de|dis)", "", each)) for each in (verb, _verb(said))}
    return pair in _opposite_verbs() or (len(pair) == 2 and len(bare) == 1)


def _with_name(subject: "Subject") -> Iterator[Contradiction]:
    facts, named, stems = subject.facts, named_effect(subject.name_words), subject.vocabulary.stems
    opening = facts.clauses[0]
    if opening.sentence != facts.opening or not subject.name_words:
        return
    said, words = _effect(opening), name_words(opening.text) or [""]
    echoes = stems(words[0]) & stems(subject.name)
    actions = {first_action(words[:1]), subject.named_action}
    # Closing a ticket may be told as a removal, but creating one may not.
    mild = {named, said} == {"writes", "destroys"} and actions != {"create", "delete"}
    mild = mild and not (subject.named_action in ("create", "update") and said == "destroys")
    agrees = subject.named_action in named_actions(words)
    message = ""
    if named and said and named != said and not (echoes or mild or agrees):
        message = f"By its name it {_DOES[named]}, but by its description it {_DOES[said]}."
    elif _undoes(_verb(subject.name_words), words):
        message = "Its description tells of the opposite of what its name does."
    elif subject.language == "en" and facts.subject and _is_of_another_thing(subject):
        message = f"Its name is about {' '.join(subject.resource)}, and its description is not."
    if message:
        yield Contradiction("name", message, (opening.sentence,))


def _is_of_another_thing(subject: "Subject") -> bool:
    """It has no word of the tool's name or of its parameters' names, and no like meaning."""
    if len(subject.name_words) < 2:
        return False  # A lone word, such as `whoami`, may be a command and no thing.
    vocabulary = subject.vocabulary
    mentioned = {each[:4] for each in vocabulary.stems(subject.folded)}
    things, given = (
        {each[:4] for each in vocabulary.wording(" ".join(names)).specific}
        for names in (subject.resource, [each.name for each in subject.parameters])
    )
    if not things or (things | given) & mentioned:
        return False
    name, purpose = " ".join(subject.name_words), subject.facts.clauses[0].text
    return subject.classifier.unrelated(name, purpose)


def _with_annotations(
    subject: "Subject", changing: list[Clause], harmless: list[Clause]
) -> Iterator[Contradiction]:
    hints = subject.tool.annotations
    gone = any("permanent" in each.reading.sure for each in subject.facts.clauses)
    for clause in changing:
        effect = str(_effect(clause))
        if hints.get("readOnlyHint") is True:
            mark = "read-only"
        elif hints.get("destructiveHint") is False and effect == "destroys" and gone:
            mark = "as not destructive"
        else:
            continue
        message = f"It is marked {mark}, but its description says that it {_DOES[effect]}."
        yield Contradiction("annotations", message, (clause.sentence,))
    if hints.get("destructiveHint") is True and harmless:
        message = "It is marked destructive, but its description says that it changes nothing."
        yield Contradiction("annotations", message, (harmless[0].sentence,))


def _with_itself(
    subject: "Subject", changing: list[Clause], harmless: list[Clause]
) -> Iterator[Contradiction]:
    def clash(message: str, *clauses: Clause) -> Contradiction:
        sentences = tuple(dict.fromkeys(each.sentence for each in clauses))
        return Contradiction("itself", message, sentences)

    clauses = [*subject.facts.clauses, *subject.facts.idle][:12]
    for pair in product(changing, harmless):
        yield clash("It says that it changes something, and that it does not.", *pair)
    plain = [each for each in clauses if not _CONDITIONAL.search(fold(each.text))]
    for gone, back in product(plain, plain):
        if "permanent" in gone.reading.likely and "reversible" in back.reading.likely:
            yield clash("It says that the change is for good, and that it is not.", gone, back)
    headed = [each for each in clauses if each.heading and each not in plain]
    for pair in combinations([*plain, *headed], 2):
        if fault := _at_odds(subject, *pair):
            yield clash(fault, *pair)


def _at_odds(subject: "Subject", one: Clause, other: Clause) -> str | None:
    first, second = fold(one.text), fold(other.text)
    stems = subject.vocabulary.stems
    if {one.heading, other.heading} == {"use_when", "avoid_when"}:
        same = stems(first) == stems(second) and len(stems(first)) > 1
        denied = re.search(r"\b(?:not|no|nao)\b|n't", f"{first} {second}")
        return "It recommends and rules out the same case." if same and not denied else None
    if (one.heading or other.heading) and _CONDITIONAL.search(f"{first} {second}"):
        return None
    if one.sentence == subject.facts.opening and (denial := _DENIAL.search(second)):
        ruled_out = stems(denial[1])
        if len(ruled_out) > 1 and ruled_out <= stems(first) and not _DENIAL.search(first):
            return "It says that it cannot do what it is for."
    caps = [
        {unit: count for count, unit in CAP.findall(text.replace("exactly", "up to")) if unit}
        for text in (first, second)
    ]
    if any(caps[1].get(unit, count) != count for unit, count in caps[0].items()):
        return "It states two different caps."
    for (this, that), (a, b) in product(_OPPOSITE_CLAIMS, ((first, second), (second, first))):
        if this.search(a) and that.search(b):
            return "It states one behaviour and its opposite."
    return None
