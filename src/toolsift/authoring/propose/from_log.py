"""Outcome tools for the calls that the audit log shows in a row, again and again.

The log holds arguments and no results. So the reads are made once more, to see where in one's
result the next one's argument stands.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from toolsift.authoring.propose.links import is_telling, labels, name_words
from toolsift.authoring.propose.operations import Operation, joined
from toolsift.authoring.propose.proposal import Draft, Proposal
from toolsift.authoring.propose.survey import Call, Lookup, Survey
from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.catalog import Catalog
from toolsift.catalog.references import resolve
from toolsift.text.words import spaced

LEAST_TIMES = 3
_PAUSE_SECONDS = 120
_LONGEST = 4
_REPLAYS = 4
_MOST_SEQUENCES = 10


def runs_in(records: Iterable[JsonObject], catalog: Catalog) -> list[list[Call]]:
    """Each stretch of one caller's successful calls to these tools, with no long pause."""
    calls = [
        record
        for record in records
        if record.get("event") == "call" and record.get("outcome") == "ok"
        if "composite" not in record and isinstance(record.get("arguments"), dict)
    ]
    tools = resolve((record["tool"] for record in calls), catalog)
    runs: list[list[Call]] = []
    latest: dict[tuple[object, object], tuple[float, list[Call]]] = {}
    for record in calls:
        caller = record.get("user"), record.get("window")
        ended, run = latest.pop(caller, (0, []))
        if tool := tools.get(record["tool"]):
            if not run or record["time"] - ended > _PAUSE_SECONDS:
                runs.append(run := [])
            run.append(Call(tool.name, record["arguments"]))
            latest[caller] = record["time"], run
    return runs


async def from_log(runs: Sequence[Sequence[Call]], surveys: Mapping[str, Survey]) -> list[Proposal]:
    operations = {o.tool.name: o for survey in surveys.values() for o in survey.operations}
    found: list[Proposal] = []
    taken: list[list[str]] = []
    for tools, seen in _sequences(runs)[: 5 * _MOST_SEQUENCES]:
        # Part of a longer one, or the same round of calls begun at another point.
        if len(found) < _MOST_SEQUENCES and not any({*tools} <= {*other} for other in taken):
            sequence = _Sequence([operations[name] for name in tools], seen, surveys)
            if proposal := await sequence.proposal():
                found.append(proposal)
                taken.append(list(tools))
    return found


def _sequences(runs: Sequence[Sequence[Call]]) -> list[tuple[tuple[str, ...], list[list[Call]]]]:
    """The longest first. A tool that is called several times in a row counts once."""
    seen: dict[tuple[str, ...], list[list[Call]]] = defaultdict(list)
    for run in runs:
        calls = [[*same][-1] for _, same in groupby(run, lambda call: call.tool)]
        for start in range(len(calls)):
            for end in range(start + 2, min(start + _LONGEST, len(calls)) + 1):
                tools = tuple(call.tool for call in calls[start:end])
                if len({*tools}) == len(tools):
                    seen[tools].append(calls[start:end])
    frequent = [each for each in seen.items() if len(each[1]) >= LEAST_TIMES]
    return sorted(frequent, key=lambda each: (-len(each[0]), -len(each[1])))


class _Sequence:
    """Holds some times that these tools were called in a row, and the draft made from them."""

    def __init__(
        self,
        operations: Sequence[Operation],
        seen: Sequence[Sequence[Call]],
        surveys: Mapping[str, Survey],
    ) -> None:
        self._operations = operations
        self._times = len(seen)
        distinct = {compact([call.arguments for call in calls]): calls for calls in seen}
        self._seen = [*distinct.values()][-_REPLAYS:]
        self._surveys = surveys
        self._draft = Draft()
        self._steps: list[str] = []
        self._given: list[dict[str, str]] = []
        self._examples: list[JsonObject] = [{} for _ in self._seen]

    async def proposal(self) -> Proposal | None:
        """None unless each call takes something from one before it."""
        for position, operation in enumerate(self._operations):
            if not await self._add(position, operation):
                return None
        first, *_, last = self._operations
        actions = [spaced(each.tool.local_name) for each in self._operations]
        known = [spaced(n) for n, one in self._draft.parameters.items() if "required" not in one]
        description = f"{', then '.join(actions).capitalize()}, in one call."
        description += f" Use it when you know the {', '.join(known)}." * bool(known)
        name = f"{first.tool.local_name}_and_{last.tool.local_name}"
        proposal = self._draft.proposal(first.tool.server, name, description, "log", self._examples)
        proposal.times = self._times
        return proposal

    async def _add(self, position: int, operation: Operation) -> bool:
        arguments: dict[str, str] = {}
        is_linked = not position
        for name, parameter in operation.parameters.items():
            values = [calls[position].arguments.get(name) for calls in self._seen]
            if None not in values and (source := await self._source(position, name, values)):
                arguments[name], is_linked = source, True
            elif parameter.required or any(value is not None for value in values):
                arguments[name] = self._draft.passed(parameter)
                for example, value in zip(self._examples, values, strict=True):
                    key = arguments[name].removeprefix("params.")
                    example |= {} if value is None else {key: value}
        # The order matters as soon as one of two calls may write.
        pairs = zip(self._steps, self._operations, strict=False)
        after = [step for step, earlier in pairs if not (operation.reads and earlier.reads)]
        step = self._draft.step(operation.tool.local_name, operation, arguments, after=after)
        self._draft.returns[step] = step
        self._steps.append(step)
        self._given.append(arguments)
        return is_linked

    async def _source(self, position: int, name: str, values: list[Any]) -> str | None:
        """The expression that gave this argument each time."""
        target = self._operations[position]
        resource = self._surveys[target.tool.server].linker.taken(target, name)
        # Small numbers and repeated values are equal by chance, so their names must agree too.
        telling = len({*map(compact, values)}) > 1 and all(map(is_telling, values))
        for earlier in range(position):
            for other, given in self._given[earlier].items():
                same = [calls[earlier].arguments.get(other) for calls in self._seen] == values
                if same and (telling or (other == name and (resource or name in target.required))):
                    return given
        for earlier in reversed(range(position)):
            source = self._operations[earlier]
            survey = self._surveys[source.tool.server]
            replies = [await survey.call(source, calls[earlier].arguments) for calls in self._seen]
            own = survey.linker.key(source, name, target) if resource == source.resource else None
            for field in source.fields:
                refers = resource and survey.linker.referent(field) == resource
                named = field == own or refers or name_words(field) == name_words(name) != ["id"]
                found = all(
                    any(str(record.fields.get(field)) == str(value) for record in records)
                    for (_, records), value in zip(replies, values, strict=True)
                )
                if (found and (named or telling)) or (named and not source.callable):
                    counts = [len(records) for _, records in replies]
                    return self._reading(earlier, field, counts)
        return None

    def _reading(self, earlier: int, field: str, counts: list[int]) -> str | None:
        """The expression for this field of an earlier step, which now requires one match."""
        source, step = self._operations[earlier], self._steps[earlier]
        settings, noun = self._draft.steps[step], source.resource or "record"
        lookup = next(self._lookups(earlier), None) if source.many else None
        if source.many and not lookup and max(counts) > 1:
            return None  # Someone chose a row, and the log does not tell how.

        def rows(value: str) -> str:
            if not lookup:
                return joined(value, source.path)
            writes = not all(each.reads for each in self._operations)
            return lookup[0].matches(value, lookup[1], exactly=writes)

        test = f"length({rows('result')}) == `1`" if source.many else joined(rows("result"), field)
        if test not in (tests := settings.get("require", "")):
            settings["require"] = f"{tests} && {test}" if tests else test
        settings["otherwise"] = f"No single {noun} matches. It gave {{{{ result }}}}"
        return f"({rows(step)})[0].{field}" if source.many else joined(rows(step), field)

    def _lookups(self, position: int) -> Iterator[tuple[Lookup, str]]:
        """Ways to the row that bears the name which the call was given, and that argument."""
        source = self._operations[position]
        for name, given in self._given[position].items():
            asked = [calls[position].arguments.get(name) for calls in self._seen]
            for field in labels(source):
                known = [f" {value} ".casefold() for value in source.values(field)]
                if all(any(f" {each} ".casefold() in one for one in known) for each in asked):
                    yield Lookup(source, field, name), given
