"""One tool as the rules see it. Everything is worked out once, when first asked for."""

from functools import cached_property
from itertools import takewhile

from toolsift.authoring.classifier import Classifier
from toolsift.authoring.lint.reading.contradictions import Contradiction, contradictions
from toolsift.authoring.lint.reading.facts import FactFinder, Facts
from toolsift.authoring.lint.reading.parameters import (
    Parameter,
    parameters_in_prose,
    parameters_of,
    relabelled,
)
from toolsift.authoring.lint.reading.vocabulary import Vocabulary, name_words, vocabulary
from toolsift.base.jsonvalue import as_object
from toolsift.catalog import Tool
from toolsift.catalog.card import MAX_PARSED_CHARACTERS, Statement, statements
from toolsift.text.language import language_of
from toolsift.text.verbs import Action, first_action, named_actions
from toolsift.text.words import Language, fold

_NO_DESCRIPTION = {"", "no description", "no description provided", "no description available"}
_NO_DESCRIPTION |= {"description", "todo", "tbd", "n/a", "none", "sem descricao", "sin descripcion"}
_QUALIFIERS = {"by", "in", "from", "for", "to", "with", "on", "por"}
_NOISE = {"an", "the", "all", "api", "tool", "new", "info", "details"}


class Subject:
    def __init__(self, tool: Tool, classifier: Classifier | None = None) -> None:
        self.tool, self.classifier = tool, classifier or Classifier()
        self.name = str(tool.definition.get("name", tool.local_name))
        self.folded = fold(tool.description[:MAX_PARSED_CHARACTERS])
        self.described = self.folded.strip(" .\n\t") not in _NO_DESCRIPTION

    @cached_property
    def statements(self) -> list[Statement]:
        found = statements(self.tool.description) if self.described else []
        return found[:1] + relabelled(found[1:], self.tool.parameters)

    @cached_property
    def language(self) -> Language | None:
        """None for a language that cannot be judged."""
        prose = [text for part, text, _ in self.statements if part != "examples"]
        return language_of(prose[0], " ".join(prose)) if prose else "en"

    @property
    def vocabulary(self) -> Vocabulary:
        return vocabulary(self.language or "en")

    @cached_property
    def name_words(self) -> list[str]:
        return name_words(self.name)

    @cached_property
    def named_action(self) -> Action | None:
        return next(iter(named_actions(self.name_words)), None)

    @cached_property
    def action(self) -> Action | None:
        """What it does, by its name or else by the first words of its description."""
        return self.named_action or first_action(name_words(self.facts.opening)[:3])

    @cached_property
    def resource(self) -> tuple[str, ...]:
        """The words of its name for what it acts on: `order` in `shop_get_order_by_id`."""
        words = list(takewhile(lambda word: word not in _QUALIFIERS, self.name_words))
        verbs = [n for n, word in enumerate(words) if named_actions([word])]
        if verbs:
            words = words[verbs[0] + 1 :] or words[: verbs[0]]
        server = name_words(self.tool.server)
        return tuple(word for word in words if word not in _NOISE and word not in server)

    @property
    def lists_parameters(self) -> bool:
        """Whether the schema says which parameters there are, if only that there are none."""
        schema = as_object(self.tool.definition.get("inputSchema"))
        closed = schema.get("additionalProperties") is False
        return closed or "properties" in schema or bool(self.parameters)

    @cached_property
    def parameters(self) -> list[Parameter]:
        return parameters_of(self.tool.input_schema, self.statements, self.facts.explaining)

    @cached_property
    def prose_parameters(self) -> list[Parameter]:
        return parameters_in_prose(self.statements)

    @cached_property
    def facts(self) -> Facts:
        names = list(self.tool.parameters)
        return FactFinder(self.vocabulary, self.name, names).find(self.statements, self.classifier)

    @cached_property
    def contradictions(self) -> list[Contradiction]:
        return contradictions(self)
