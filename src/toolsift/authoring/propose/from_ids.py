"""Outcome tools that join a server's resources by their ids."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from toolsift.authoring.propose.links import Link, labels, name_words, role_of, stem_of
from toolsift.authoring.propose.operations import PAGING, Operation, Record, joined, plural
from toolsift.authoring.propose.proposal import Draft, Proposal, record_of
from toolsift.authoring.propose.survey import Lookup, Survey, takes_a_search
from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.text.words import spaced, words
from toolsift.toolbox.policy import suggest_risk

_MOST_JOINS = 6
_MOST_CALLS = 200
_READ_IN_FULL = 3


def from_ids(survey: Survey) -> Iterator[Proposal]:
    joins = _Joins(survey)
    for resource in dict.fromkeys(each.resource for each in survey.operations if each.resource):
        yield from joins.overviews(resource)
    for lookup in survey.lookups.values():
        yield from joins.owned_lists(lookup)
    for link in survey.links:
        yield from joins.search_and_read(link)
    for operation in survey.operations:
        if not operation.reads and suggest_risk(operation.tool) != "destructive":
            yield from joins.write_by_name(operation)


@dataclass(frozen=True, slots=True)
class _Start:
    """The record from which the joins go out."""

    operation: Operation
    record: str
    given: dict[str, str]
    """The expression for each argument that fetched it."""
    examples: list[JsonObject]
    known_by: str

    def arguments(self, link: Link) -> dict[str, str]:
        shared = {name: self.given[name] for name in link.shared}
        return {**shared, link.parameter: joined(self.record, link.field)}


class _Joins:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._server = survey.operations[0].tool.server

    def _links(self, source: Operation, kind: str) -> list[Link]:
        """One for each role and resource, by the tool that takes the source's own key."""
        found: dict[tuple[str, str], Link] = {}
        own = (link for link in self._survey.links if link.source is source and link.kind == kind)
        for link in sorted(own, key=lambda each: each.target.action == "search"):
            found.setdefault((link.role, link.target.resource), link)
        return list(found.values())

    def overviews(self, resource: str) -> Iterator[Proposal]:
        """One record with what it refers to and what it owns: by its name, or else by its id."""
        lookup = self._survey.lookups.get(resource)
        own = [each for each in self._survey.operations if each.reads and each.resource == resource]
        getters = [
            each
            for each in own
            if each.fields and each.required and not each.many
            if self._survey.linker.taken(each, each.required[-1]) == resource
        ]
        # A title names an article well, and a ticket badly.
        by_title = lookup and name_words(lookup.field)[-1] == "title"
        if getters and (by_title or not lookup):
            start = self._by_id(draft := Draft(), getters[0])
            yield from self._overview(draft, start, None, least=2 if by_title else 1)
        if lookup:
            start = self._by_name(draft := Draft(), lookup, resource)
            yield from self._overview(draft, start, lookup, least=2 if by_title else 1)

    def _overview(
        self, draft: Draft, start: _Start, lookup: Lookup | None, least: int
    ) -> Iterator[Proposal]:
        noun = start.operation.resource
        draft.returns[noun] = start.record
        if len(parts := self._join(draft, start)) >= least:
            description = (
                f"Get {_a(noun)} by {start.known_by}, together with its {_and(parts)}. "
                f"Use it for the whole picture of one {noun}.{_caveat(lookup)}"
            )
            name = f"{noun}_{'overview' if lookup else 'details'}"
            replaces = [] if lookup else self._covered(draft, start)
            yield draft.proposal(self._server, name, description, "ids", start.examples, replaces)

    def _by_id(self, draft: Draft, getter: Operation) -> _Start:
        given = {
            name: draft.passed(getter.parameters[name], f"The {spaced(name)}.")
            for name in getter.required
        }
        key = self._survey.linker.key(getter, getter.required[-1], getter) or min(getter.fields)
        step = draft.step(
            getter.resource,
            getter,
            given,
            # Some servers tell of a missing record in a result that is no error.
            require=joined("result", getter.path, key),
            otherwise=f"No such {getter.resource} was found: {{{{ result }}}}",
        )
        columns = {name: path.removeprefix("params.") for name, path in given.items()}
        seen = [
            r.arguments | {getter.required[-1]: r.fields.get(key)} for r in self._richest(getter)
        ]
        seen = [each for each in seen if None not in map(each.get, given)]
        seen += [record.arguments for record in getter.records]
        examples = [{columns[name]: each.get(name) for name in given} for each in seen]
        known_by = _and([spaced(name).removeprefix(f"{getter.resource} ") for name in given])
        return _Start(getter, record_of(step, getter), given, _distinct(examples), known_by)

    def _by_name(self, draft: Draft, lookup: Lookup, role: str) -> _Start:
        record = draft.look_up(lookup, role)
        (name,) = draft.parameters
        seen = [record.fields.get(lookup.field) for record in self._richest(lookup.operation)]
        examples = [{name: value} for value in seen if isinstance(value, str)]
        return _Start(lookup.operation, record, {}, _distinct(examples), name)

    def _richest(self, operation: Operation) -> list[Record]:
        """Its records, in an order that soon comes to a good example for each link."""

        links = [link for link in self._survey.links if link.source is operation]
        answered = {link: {compact(r.arguments) for r in link.target.records} for link in links}
        records = self._survey.records_of(operation.resource)

        def fills(link: Link, record: Record) -> bool:
            return compact(link.arguments(record)) in answered[link]

        good = [[r for r in records if fills(link, r)][:2] for link in links]
        firsts = [record for rank in zip_longest(*good) for record in rank if record]
        return firsts + records

    def _join(self, draft: Draft, start: _Start) -> list[str]:
        """Adds the steps, and gives the words for what they fetch."""
        parts = []
        source = start.operation
        for link in self._links(source, "same")[:1]:
            if link.target.keys - source.keys and not link.shared:
                step = draft.step("full", link.target, start.arguments(link))
                draft.returns[source.resource] = record = record_of(step, link.target)
                start, source = _Start(link.target, record, {}, [], ""), link.target
        parents = [
            each for each in self._links(source, "parent") if {*each.shared} <= {*start.given}
        ]
        children = [e for e in self._links(source, "children") if {*e.shared} <= {*start.given}]
        reached = {source.resource, *(link.target.resource for link in parents)}
        for link in parents[:_MOST_JOINS]:
            arguments = start.arguments(link)
            # A reference to what has been deleted must not cost the record itself.
            key = arguments[link.parameter]
            step = draft.step(link.role, link.target, arguments, when=key, optional=True)
            draft.returns[step] = record = record_of(step, link.target)
            is_passive = link.role.endswith(("_by", "_to"))
            role = spaced(link.role)
            parts.append(f"{link.target.resource} ({role})" if is_passive else role)
            for onward in self._links(link.target, "parent"):
                if onward.target.resource not in reached and not onward.shared:
                    reached.add(onward.target.resource)
                    key = joined(record, onward.field)
                    name = f"{link.role}_{onward.role}"
                    further = draft.step(
                        name, onward.target, {onward.parameter: key}, when=key, optional=True
                    )
                    draft.returns[further] = record_of(further, onward.target)
                    parts.append(f"{spaced(link.role)}'s {spaced(onward.role)}")
        for link in children[:_MOST_JOINS]:
            target, name = link.target, _list_name(link)
            may_lack = target.has_failed and not target.many
            step = draft.step(name, target, start.arguments(link), optional=may_lack)
            draft.returns[step] = record_of(step, target)
            is_own = link.role == source.resource
            parts.append(" ".join(_noun(link)) + ("" if is_own else f" as {spaced(link.role)}"))
            self._name_the_rows(draft, step, link)
        return parts

    def _name_the_rows(self, draft: Draft, step: str, link: Link) -> None:
        """Rows with no name of their own, such as an order's lines, mean little as bare ids."""
        rows = link.target
        if not rows.many or labels(rows) or self._links(rows, "same"):
            return
        for onward in self._links(rows, "parent"):
            target, known_by = onward.target, labels(onward.target)[-1:]
            key = self._survey.linker.key(target, onward.parameter, target)
            if target.resource != link.source.resource and known_by and key and not onward.shared:
                kept = {
                    name_words(f)[-1]: joined("result", target.path, f) for f in [key, *known_by]
                }
                name = draft.step(
                    plural(onward.role),
                    target,
                    {onward.parameter: "item"},
                    for_each=f"unique({joined(step, rows.path)}[].{onward.field})",
                    max_items=_MOST_CALLS,
                    keep=kept,
                    optional=True,
                )
                draft.returns[name] = name

    def _covered(self, draft: Draft, start: _Start) -> list[str]:
        """The tools that it can stand in for: it takes all that they take, and returns it all."""
        called = [step["tool"] for step in draft.steps.values()]
        owned = [
            link.target
            for link in self._links(start.operation, "children")
            if link.target.tool.name in called
        ]
        return [
            each.tool.name
            for each in (start.operation, *owned)
            if each.parameters.keys() == start.given.keys()
        ]

    def owned_lists(self, lookup: Lookup) -> Iterator[Proposal]:
        """A list with its filters, for an owner who is known by name."""
        direct = [each for each in self._links(lookup.operation, "children") if not each.shared]
        for link in direct:
            filters = self._filters(Draft(), link)
            if link.target.many and any(PAGING.isdisjoint(words(name)) for name in filters):
                yield self._owned_list(lookup, link)
        reached = {lookup.operation.resource, *(link.target.resource for link in direct)}
        # The comments on a user's assigned tickets are not that user's comments.
        owned = [link for link in direct if link.role == lookup.operation.resource]
        for link in owned:
            for onward in self._links(link.target, "children") if labels(link.target) else ():
                if onward.target.resource not in reached and not onward.shared:
                    reached.add(onward.target.resource)
                    yield self._through(lookup, link, onward)

    def _owned_list(self, lookup: Lookup, link: Link) -> Proposal:
        draft = Draft()
        start = self._by_name(draft, lookup, link.role)
        filters = self._filters(draft, link)
        arguments = start.arguments(link) | filters
        step = draft.step("_".join(_noun(link)), link.target, arguments)
        draft.returns |= {link.role: start.record, step: step}
        who, things = spaced(link.role), " ".join(_noun(link))
        description = (
            f"List the {things} of one {who}, found by {start.known_by}. "
            f"Use it when you know the {who}'s {start.known_by} and not the id.{_caveat(lookup)}"
        )
        name = f"{link.role}_{step}"
        return draft.proposal(self._server, name, description, "ids", start.examples)

    def _through(self, lookup: Lookup, link: Link, onward: Link) -> Proposal:
        draft, owner = Draft(), lookup.operation.resource
        start = self._by_name(draft, lookup, owner)
        rows = draft.step(_list_name(link), link.target, start.arguments(link))
        each, things = link.target.resource, "_".join(_noun(onward))
        listed = joined(rows, link.target.path)
        step = draft.step(
            things,
            onward.target,
            {onward.parameter: joined("item", onward.field), **self._filters(draft, onward)},
            for_each=listed if link.target.many else f"[{listed}]",
            max_items=_MOST_CALLS,
            keep={onward.role: joined("item", labels(link.target)[0]), things: "result"},
        )
        draft.returns |= {owner: start.record, step: step}
        first_page = f" It covers the first page of {plural(each)}." * link.target.is_paged
        description = (
            f"List the {spaced(things)} of every {each} of one {owner}, found by {start.known_by}. "
            f"Use it for {_a(owner)}'s {spaced(things)} as a whole.{_caveat(lookup)}{first_page}"
        )
        return draft.proposal(self._server, f"{owner}_{step}", description, "ids", start.examples)

    def _filters(self, draft: Draft, link: Link) -> dict[str, str]:
        return {
            name: draft.passed(parameter)
            for name, parameter in link.target.parameters.items()
            if name != link.parameter and stem_of(name) == name_words(name)
            if not self._survey.linker.referent(name)
        }

    def search_and_read(self, link: Link) -> Iterator[Proposal]:
        """Only where a hit lacks something that the whole record has."""
        search, getter = link.source, link.target
        asked = list(filter(takes_a_search, search.parameters))
        adds = getter.keys - search.keys
        if link.kind != "same" or not (search.many and asked and adds) or link.shared:
            return
        draft, things = Draft(), plural(search.resource)
        given = {
            name: draft.passed(search.parameters[name], "What to search for." * (name in asked))
            for name in dict.fromkeys([asked[0], *search.required])
        }
        draft.parameters[given[asked[0]].removeprefix("params.")].pop("required", None)
        rows = joined(draft.step("found", search, given), search.path)
        step = draft.step(
            things,
            getter,
            {link.parameter: joined("item", link.field)},
            for_each=f"{rows} | [:{_READ_IN_FULL}]",
            keep=getter.path and joined("result", getter.path),
        )
        draft.returns |= {step: step, "other_matches": f"{rows} | [{_READ_IN_FULL}:]"}
        description = (
            f"Search {things} and read the first {_READ_IN_FULL} matches in full. Use it to answer "
            f"from what {_a(search.resource)} says. Other matches are only listed."
        )
        examples = [
            {path.removeprefix("params."): record.arguments[n] for n, path in given.items()}
            for record in reversed(search.records)
            if given.keys() <= record.arguments.keys()
        ]
        name = f"search_and_read_{things}"
        yield draft.proposal(self._server, name, description, "ids", _distinct(examples))

    def write_by_name(self, write: Operation) -> Iterator[Proposal]:
        """A write that takes names in place of the ids of other resources."""
        draft = Draft()
        arguments: dict[str, str] = {}
        for name in write.required:
            resource = self._survey.linker.referent(name)
            lookup = self._survey.lookups.get(resource or "")
            key = lookup and self._survey.linker.key(lookup.operation, name, write)
            if lookup and key and key != lookup.field and resource != write.resource:
                role = role_of(name, key, lookup.operation)
                arguments[name] = joined(draft.look_up(lookup, role, for_write=True), key)
        if not arguments:
            return
        known_by = [spaced(name) for name in draft.parameters]
        for name, parameter in write.parameters.items():
            arguments[name] = arguments.get(name) or draft.passed(parameter)
        draft.returns[write.resource or "result"] = draft.step("done", write, arguments)
        action = spaced(write.tool.local_name).capitalize()
        description = (
            f"{action}, given the {_and(known_by)} in place of an id. "
            "It changes nothing unless there is exactly one match."
        )
        label = known_by[0].split()[-1]
        yield draft.proposal(
            self._server, f"{write.tool.local_name}_by_{label}", description, "ids"
        )


def _noun(link: Link) -> list[str]:
    """The target's words, without its owner's: `lines` for an order's `list_order_lines`."""
    target, owner = link.target, link.source.resource
    *first, last = target.noun or [target.tool.local_name]
    return [*(word for word in first if not word.startswith(owner[:3])), last]


def _list_name(link: Link) -> str:
    role = [] if link.role == link.source.resource else ["as", link.role]
    return "_".join([*_noun(link), *role])


def _caveat(lookup: Lookup | None) -> str:
    if lookup is None or lookup.parameter or not lookup.operation.is_paged:
        return ""
    return f" It looks only in the first page of {plural(lookup.operation.resource)}."


def _distinct(examples: Sequence[JsonObject]) -> list[JsonObject]:
    return list({compact(each): each for each in examples}.values())


def _a(noun: str) -> str:
    return f"{'an' if noun[:1] in 'aeio' else 'a'} {noun}"


def _and(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))
