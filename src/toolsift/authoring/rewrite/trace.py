"""Decides whether a drafted sentence says only what the definition does.

It compares words, so it errs towards doubt: a true paraphrase is held back for the author to
confirm, which costs less than an invented limit would.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from toolsift.authoring.lint.reading.actions import action_of
from toolsift.authoring.lint.reading.words import Vocabulary, name_words
from toolsift.authoring.rewrite.brief import Brief
from toolsift.base.jsonvalue import JsonObject, as_object, compact
from toolsift.catalog import Tool
from toolsift.catalog.cues import asserted, cue, fold
from toolsift.catalog.prose import sentences
from toolsift.catalog.schema import nodes, without_unused_definitions

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_NUMBER_WORDS = """two three four five six seven eight nine ten eleven twelve fifteen twenty thirty
forty fifty sixty ninety hundred thousand million dozen dois duas tres quatro cinco seis sete oito
nove dez vinte cem mil cuatro siete ocho nueve diez veinte cien"""
_COUNTS = frozenset(_NUMBER_WORDS.split())
# Quoted words, identifiers, capitals (UTC, YYYY), and a proper name in mid-sentence.
_LITERAL = re.compile(
    r"`([^`]{1,80})`|\"([^\"]{1,80})\"|(?<!\w)'([^']{1,80})'(?!\w)"
    r"|\b([A-Za-z][\w-]{0,60}(?:_\w{1,60}|[A-Z]\w{0,60})|\w{1,30}://\S{1,200})"
    r"|(?<=[a-z,] )([A-Z][a-z]{2,30})\b"
)
_NEGATION = re.compile(r"\b(?:not|no|never|cannot|without|nao|nunca|sem|sin|exclu\w+)\b|n't")
_ONLY = re.compile(r"\b(?:only|apenas|somente|solo|solamente)\b")
_KEYWORD_WORDS = {
    "maximum": "at most, up to, limit, cap",
    "maxItems": "maximum, at most, up to, limit, items",
    "maxLength": "maximum, at most, up to, limit, characters",
    "minimum": "at least",
    "minItems": "minimum, at least, items",
    "minLength": "minimum, at least, characters",
    "enum": "only one of, allowed, accepted, supported values",
}
_HINT_WORDS = {
    "readOnlyHint": "Read-only: it does not change, modify or write anything.",
    "destructiveHint": "Destructive.",
    "idempotentHint": "Idempotent: safe to repeat.",
}
_SHARE = {"use_when": 0.5, "do_not_use_when": 0.5, "purpose": 0.8}
"""How many of a sentence's particular words must be the definition's. Elsewhere, all."""
_ASKING = "user wants want need needs ask asks know known already instead"


@dataclass(frozen=True, slots=True)
class _Source:
    folded: str
    stems: frozenset[str]
    numbers: frozenset[str]


class Tracer:
    def __init__(self, brief: Brief) -> None:
        tool = brief.tool
        self._vocabulary: Vocabulary = brief.subject.vocabulary
        self._identity = f"{tool.name} {tool.title} {' '.join(tool.parameters)}"
        self._parameters = {
            each.name: f"{each.name} {_schema_words(each.schema)} {each.note} "
            + ("required" if each.required else "optional")
            for each in brief.subject.parameters
        }
        hints = [words for key, words in _HINT_WORDS.items() if tool.annotations.get(key) is True]
        schemas = (
            without_unused_definitions(tool.input_schema),
            tool.definition.get("outputSchema"),
        )
        self._claims = [*sentences(tool.description), *self._parameters.values(), *hints]
        self._whole = [
            self._identity,
            *self._claims,
            *(_schema_words(as_object(s)) for s in schemas),
        ]
        self._choices = [
            [fold(str(choice)) for choice in node["enum"]]
            for node in nodes(tool.input_schema)
            if isinstance(node.get("enum"), list)
        ]
        self._purpose = tool.card.purpose
        self._neighbours = [_outline(other) for other in brief.neighbours]

    def supports(self, section: str, sentence: str) -> bool:
        guides = section in ("use_when", "do_not_use_when")
        known = [*self._whole, _ASKING] if guides else self._whole
        if section == "do_not_use_when":
            known = [*known, *self._neighbours]
        covered = self._covered(sentence, self._source(known), _SHARE.get(section, 1.0))
        if not covered or self._narrows(sentence):
            return False
        folded = fold(sentence)
        limits = section == "limitations" or _numbers(folded)
        if limits or (not guides and cue("limitations").search(asserted(folded, "limitations"))):
            return any(self._restates(sentence, claim) for claim in self._claims)
        return True

    def supports_note(self, parameter: str, sentence: str) -> bool:
        """A value or a limit must be this parameter's own, and not another's."""
        own = self._parameters[parameter]
        context = self._source([own, self._identity, self._purpose])
        numbers = _numbers(fold(sentence)) <= _numbers(fold(own))
        denies = _NEGATION.search(fold(sentence)) and not _NEGATION.search(fold(own))
        sound = numbers and not denies and not self._narrows(sentence)
        return sound and self._covered(sentence, context, 1.0)

    def _narrows(self, sentence: str) -> bool:
        """Whether it allows only some of the values that the schema does."""
        said = fold(sentence)
        named = ([_holds(said, choice) for choice in choices] for choices in self._choices)
        return bool(_ONLY.search(said)) and any(any(each) and not all(each) for each in named)

    def _restates(self, sentence: str, claim: str) -> bool:
        """A limit must be stated in one place: words gathered from all over make new ones."""
        said, source = fold(sentence), fold(claim)
        if bool(_NEGATION.search(said)) != bool(_NEGATION.search(source)):
            return False
        if _ONLY.search(said) and not _ONLY.search(source):
            return False
        particular = self._particular(sentence)
        shares = not particular or particular & self._vocabulary.stems(claim)
        context = self._source([claim, self._identity])
        return bool(shares) and self._covered(sentence, context, 1.0)

    def _covered(self, sentence: str, source: _Source, share: float) -> bool:
        literals = (fold("".join(found)) for found in _LITERAL.findall(sentence))
        if not all(_holds(source.folded, literal) for literal in literals):
            return False
        words = self._particular(sentence)
        enough = len(words & source.stems) >= share * len(words)
        return enough and _numbers(fold(sentence)) <= source.numbers

    def _particular(self, text: str) -> frozenset[str]:
        kinds = (self._vocabulary.classify(w) for w in name_words(text) if not action_of(w))
        return frozenset(stem for stem, kind in kinds if kind in ("specific", "object", "limiting"))

    def _source(self, texts: Iterable[str]) -> _Source:
        text = " ".join(texts)
        stems = frozenset(self._vocabulary.classify(word)[0] for word in name_words(text))
        return _Source(fold(text), stems, _numbers(fold(text)))


def _holds(folded: str, literal: str) -> bool:
    return bool(re.search(rf"(?<![a-z0-9]){re.escape(literal)}s?(?![a-z0-9])", folded))


def _numbers(folded: str) -> frozenset[str]:
    digits = (re.sub(r",(?=\d{3})|\.0+$", "", number) for number in _NUMBER.findall(folded))
    return frozenset(digits) | _COUNTS.intersection(re.findall(r"[a-z]+", folded))


def _schema_words(schema: JsonObject) -> str:
    """The schema, and the words in which a person would say its keywords."""
    spoken = {words for node in nodes(schema) for k, words in _KEYWORD_WORDS.items() if k in node}
    body = {key: value for key, value in schema.items() if key != "$schema"}
    return " ".join([compact(body).replace("\\n", " ").replace(",", ", "), *sorted(spoken)])


def _outline(tool: Tool) -> str:
    return f"{tool.name} {tool.card.purpose} {tool.card.use_when} {' '.join(tool.parameters)}"
