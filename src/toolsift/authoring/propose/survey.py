"""Learns how a server's tools fit together, by calling those that only read."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any, TypeAlias

from toolsift.authoring.propose.links import Link, Linker, labels, name_words, stem_of
from toolsift.authoring.propose.operations import Operation, Record, joined
from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.config.expressions import expression
from toolsift.protocol.result import Result
from toolsift.results.whole import value_of

Read: TypeAlias = Callable[[str, JsonObject], Awaitable[Result]]

_SEARCH_WORDS = frozenset({"query", "q", "search", "term", "text", "keyword", "keywords"})
_TRIES = 5
"""Records on which one link is tested."""
_ROUNDS = 5


def takes_a_search(parameter: str) -> bool:
    return not _SEARCH_WORDS.isdisjoint(name_words(parameter))


@dataclass(frozen=True, slots=True)
class Call:
    tool: str
    arguments: JsonObject


@dataclass(frozen=True, slots=True)
class Lookup:
    """A way from what a person knows of a record, such as its email, to the record."""

    operation: Operation
    field: str
    parameter: str | None
    """None where the tool takes no filter, and its whole list is searched."""

    def matches(self, value: str, wanted: str, *, exactly: bool = False) -> str:
        """The expression for the records of this name. Both arguments are expressions."""
        rows = joined(value, self.operation.path)
        rows = rows if self.operation.many else f"[{rows}]"
        return f"{'where' if exactly else 'named'}({rows}, &{self.field}, {wanted})"


class Survey:
    """Holds one server's operations, and the links and lookups that stood the test.

    Where a tool may not be called, its names and its output schema are believed.
    """

    def __init__(
        self, operations: Sequence[Operation], read: Read, examples: Mapping[str, Sequence[Any]]
    ) -> None:
        self.operations = operations
        self.linker = Linker(operations)
        self.links: list[Link] = []
        self.lookups: dict[str, Lookup] = {}
        self._readers = [each for each in operations if each.reads]
        self._read = read
        self._examples = examples
        self._logged: Sequence[Call] = ()
        self._replies: dict[tuple[Operation, str], tuple[Any, list[Record]]] = {}

    async def run(self, logged: Sequence[Call] = ()) -> None:
        """`logged` holds calls that have worked before, the latest first."""
        self._logged = logged
        for operation in self._readers:
            if not operation.required or {*operation.required} <= self._examples.keys():
                await self._seed(operation)
        for _ in range(_ROUNDS):
            before = self._knowledge()
            await self._follow_links()
            if self._knowledge() == before:
                for operation in self._readers:
                    if not operation.records:
                        await self._seed(operation)
                if self._knowledge() == before:
                    break
        for resource in dict.fromkeys(each.resource for each in self._readers if each.resource):
            if lookup := await self._lookup(resource):
                self.lookups[resource] = lookup

    def _knowledge(self) -> tuple[int, ...]:
        return len(self.linker.learned), *(len(each.fields) for each in self.operations)

    def records_of(self, resource: str) -> list[Record]:
        return [r for each in self.operations if each.resource == resource for r in each.records]

    def values_for(self, name: str, operation: Operation | None = None) -> list[Any]:
        """Real values for a parameter of this name: those given first, then those seen."""
        found = list(self._examples.get(name, ()))
        named = name_words(name)
        resource = self.linker.taken(operation, name) if operation else self.linker.referent(name)
        resource = resource or self.linker.referent("_".join(named[:-1]))
        for each in sorted(self.operations, key=lambda one: one.resource != resource):
            own = each.resource == resource
            for field in each.fields:
                if name_words(field) == named or (own and name_words(field) == named[-1:]):
                    found += each.values(field)
        return list({compact(value): value for value in found}.values())

    async def call(self, operation: Operation, arguments: JsonObject) -> tuple[Any, list[Record]]:
        key = operation, compact(arguments)
        if key not in self._replies and operation.callable:
            result = await self._read(operation.tool.name, arguments)
            value = None if result.is_error else value_of(result)
            self._replies[key] = value, operation.learn(arguments, value)
        return self._replies.get(key, (None, []))

    async def _seed(self, operation: Operation) -> None:
        choices = [list(self._guesses(operation, name))[:_TRIES] for name in operation.required]
        guessed = (dict(zip(operation.required, each, strict=True)) for each in product(*choices))
        logged = (call.arguments for call in self._logged if call.tool == operation.tool.name)
        for arguments in [*islice(guessed, _TRIES), *islice(logged, _TRIES)]:
            _, records = await self.call(operation, arguments)
            if records:
                return

    def _guesses(self, operation: Operation, name: str) -> Iterator[Any]:
        parameter = operation.parameters[name]
        yield from self._examples.get(name, ())
        stated = parameter.schema.get("examples")
        yield from stated if isinstance(stated, list) else ()
        yield from parameter.choices
        if takes_a_search(name):
            own = (each for each in self.operations if each.resource == operation.resource)
            yield from [v for each in own for f in labels(each) for v in each.values(f)][:2]
            yield from ("e", "a", "")
        yield from self.values_for(name, operation)
        if "integer" in parameter.types:
            yield 1

    async def _follow_links(self) -> None:
        self.links = []
        for source, target in product(self._readers, repeat=2):
            for link in list(self.linker.between(source, target)):
                if await self._holds(link):
                    self.links.append(link)
                    if link.kind == "parent":
                        self.linker.learned[tuple(stem_of(link.field))] = target.resource

    async def _holds(self, link: Link) -> bool:
        source, target = link.source, link.target
        records = self.records_of(source.resource)
        if not (source.records and target.callable):
            return bool(target.fields) or not target.callable
        given = {compact(a): a for record in records if (a := link.arguments(record))}
        # A record that the target's rows already name is sure to have some.
        known = target.values(link.parameter)
        ordered = sorted(given.values(), key=lambda each: each[link.parameter] not in known)
        answers = []
        for arguments in ordered[:_TRIES]:
            value, records = await self.call(target, arguments)
            if records and not await self._answers(link, arguments, value, records):
                return False
            answers.append(bool(records))
            target.has_failed |= value is None
        return any(answers)

    async def _answers(
        self, link: Link, arguments: JsonObject, value: Any, records: Sequence[Record]
    ) -> bool:
        """A server may ignore a filter, or take the id for another resource's."""
        target, wanted = link.target, str(arguments[link.parameter])
        if link.kind != "children":
            return any(str(each) == wanted for each in records[0].fields.values())
        stem = stem_of(link.parameter)
        echoes = [field for field in target.fields if stem and stem_of(field) == stem]
        if echoes:
            return all(wanted in (str(r.fields.get(f)) for f in echoes) for r in records)
        if link.parameter in target.required:
            return True
        unfiltered, _ = await self.call(target, {name: arguments[name] for name in link.shared})
        return bool(value != unfiltered)

    async def _lookup(self, resource: str) -> Lookup | None:
        own = [each for each in self._readers if each.resource == resource]
        fields = dict.fromkeys(field for each in own for field in labels(each))
        filtered = [
            Lookup(operation, field, name)
            for field, operation in product(fields, own)
            for name in operation.parameters
            if {*operation.required} <= {name}
            and (name_words(name)[-1:] == name_words(field)[-1:] or takes_a_search(name))
        ]
        whole = [Lookup(o, field, None) for field, o in product(fields, own) if o.many]
        for lookup in [*filtered, *(each for each in whole if not each.operation.required)]:
            names = [value for each in own for value in each.values(lookup.field)]
            if await self._finds(lookup, [name for name in names if isinstance(name, str)]):
                return lookup
        return None

    async def _finds(self, lookup: Lookup, names: Sequence[str]) -> bool:
        if not (names and lookup.operation.callable):
            return lookup.field in lookup.operation.fields and not lookup.operation.records
        matches = expression(lookup.matches("value", "name"))
        counts = []
        for name in list(dict.fromkeys(names))[-3:]:
            arguments = {lookup.parameter: name} if lookup.parameter else {}
            value, records = await self.call(lookup.operation, arguments)
            try:
                counts.append(
                    len(matches.evaluate({"value": value, "name": name})) if records else 0
                )
            except ValueError:  # Its replies differ in shape.
                return False
        return all(counts) and 1 in counts
