"""Which field of one tool's records may be another tool's argument, judged by their names."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from toolsift.authoring.propose.operations import KEYS, Operation, Record, singular
from toolsift.base.jsonvalue import JsonObject
from toolsift.text.words import words

_STAFF = ("agent", "employee", "staff", "teammate", "admin")
_PUBLIC = ("customer", "contact", "client", "patron", "guest", "patient", "student")
_PEOPLE = (*_STAFF, *_PUBLIC, "user", "person", "member")
_ROLES = {
    **dict.fromkeys(("assignee", "assigned", "owner", "manager", "lead", "reviewer"), _PUBLIC),
    **dict.fromkeys(("requester", "requestor", "submitter", "buyer", "borrower"), _STAFF),
    **dict.fromkeys(("author", "creator", "reporter", "sender", "recipient", "by"), ()),
}
"""Words for a person's part in a record, each with the kinds of people that it does not mean."""
_ID = re.compile(r"[A-Za-z]{1,12}[-_](?=\w*\d)\w+|[0-9a-f]{8}[-0-9a-f]{16,28}")
_LABELS = ("email", "username", "login", "handle", "name", "full_name", "display_name", "title")
_WRAPPERS = {"attributes", "properties", "fields", "relationships", "data"}


@dataclass(frozen=True, slots=True)
class Link:
    source: Operation
    target: Operation
    kind: Literal["same", "parent", "children"]
    """The target gives the source's record in full, one that it refers to, or those it owns."""
    parameter: str
    field: str
    shared: tuple[str, ...] = ()
    """What else the target requires, and the source was given too, such as a repository."""

    def arguments(self, record: Record) -> JsonObject | None:
        shared = {name: record.arguments.get(name) for name in self.shared}
        found = {**shared, self.parameter: record.fields.get(self.field)}
        return None if any(value in (None, "") for value in found.values()) else found

    @property
    def role(self) -> str:
        """What the linked record is to the one that refers to it: `requester`."""
        name = self.field if self.kind == "parent" else self.parameter
        other = self.target if self.kind == "parent" else self.source
        return role_of(name, self.parameter if self.kind == "parent" else self.field, other)


def role_of(name: str, key: str, other: Operation) -> str:
    """What `name` calls the other resource, whose own word for that value is `key`."""
    stem = stem_of(name)
    is_plain = name_words(name) == name_words(key) or _abbreviates(stem, other.resource)
    return "_".join(stem) if stem and not is_plain else other.resource


@lru_cache(maxsize=20_000)
def name_words(name: str) -> list[str]:
    found = [word for word in words(name) if word not in _WRAPPERS]
    return found[:-1] if found[-2:] == ["email", "address"] else found


def stem_of(name: str) -> list[str]:
    """`requester` for `requester_id`, and nothing for `id`."""
    found = name_words(name)
    return found[:-1] if found and found[-1] in KEYS else found


def _abbreviates(stem: Sequence[str], resource: str) -> bool:
    return len(stem) == 1 and len(stem[0]) >= 3 and resource.startswith(singular(stem[0]))


class Linker:
    """Holds a server's resources, and what each unclear name has been seen to refer to."""

    def __init__(self, operations: Sequence[Operation]) -> None:
        self._operations = operations
        self._resources = list(dict.fromkeys(o.resource for o in operations if o.resource))
        self.learned: dict[tuple[str, ...], str] = {}

    def referent(self, name: str) -> str | None:
        """The resource that a field or a parameter of this name identifies."""
        if not (stem := stem_of(name)):
            return None
        if (noun := singular(stem[-1])) in self._resources:
            return noun
        if known := self.learned.get(tuple(stem)):
            return known
        found = [each for each in self._resources if _abbreviates([noun], each)]
        if role := next((word for word in stem if word in _ROLES), None):
            found = [each for each in self._resources if each in _PEOPLE]
            found = [each for each in found if each not in _ROLES[role]] or found
            found = [each for each in found if each != "user" and _ROLES[role]] or found
            found = ["user"] if {*found} == {"user", "member"} else found
            found = found if stem[-1] in (role, "to") else []
        return found[0] if len(found) == 1 else None

    def taken(self, operation: Operation, parameter: str) -> str | None:
        """The resource that this parameter identifies."""
        if referent := self.referent(parameter):
            return referent
        if parameter not in operation.required:
            return None
        if not stem_of(parameter) and len(operation.noun) > 1:
            return self.referent(operation.noun[0]) or operation.resource
        is_own = not operation.named_many and operation.required[-1] == parameter
        return operation.resource if is_own else None

    def between(self, source: Operation, target: Operation) -> Iterator[Link]:
        """Each link that the names allow. A survey then tests it."""
        for name in target.parameters:
            shared = tuple(other for other in target.required if other != name)
            resource = self.taken(target, name)
            if not resource or not {*shared} <= {*source.required}:
                continue
            is_getter = resource == target.resource and not target.many
            if is_getter and name not in target.required and target.required:
                continue
            if resource == source.resource and (key := self.key(source, name, target)):
                if is_getter and source is not target:
                    yield Link(source, target, "same", name, key, shared)
                elif resource != target.resource:
                    yield Link(source, target, "children", name, key, shared)
            if is_getter:
                for field in self._references(source, target, name):
                    yield Link(source, target, "parent", name, field, shared)

    def key(self, source: Operation, parameter: str, target: Operation) -> str | None:
        """The field of the source's own records that this parameter takes."""
        named = name_words(parameter)
        own = [
            field
            for field in source.fields
            if not stem_of(field) or stem_of(field) == [source.resource]
        ]
        for wanted in (named, named[-1:], [source.resource, *named[-1:]]):
            if same := [field for field in source.fields if name_words(field) == wanted]:
                return same[0]
        seen = {*target.values(parameter)}
        shared = [field for field in source.fields if seen & {*source.values(field)}]
        if shared and any(isinstance(value, str) for value in seen):
            return max(shared, key=lambda field: len(seen & {*source.values(field)}))
        return min(own, key=lambda field: "id" not in name_words(field), default=None)

    def _references(self, source: Operation, getter: Operation, parameter: str) -> Iterator[str]:
        """The source's fields that may identify what the getter gives."""
        is_own = source.resource == getter.resource
        for field in source.fields:
            stem, referent = stem_of(field), self.referent(field)
            same_name = name_words(field) == name_words(parameter)
            if not stem or stem == [source.resource] or (same_name and is_own):
                continue
            by_name = same_name and not referent and parameter not in _LABELS
            if referent == getter.resource or by_name or self._holds_keys(source, field, getter):
                yield field

    def _holds_keys(self, source: Operation, field: str, getter: Operation) -> bool:
        """Only ids such as `usr_7` can tell: every resource has a number 1."""
        values = source.values(field)
        if not (getter.callable and values) or not all(map(is_telling, values)):
            return False
        owners = [each for each in self._operations if each.resource == getter.resource]
        keys = {v for o in owners for f in o.fields if not stem_of(f) for v in o.values(f)}
        if keys:
            return not keys.isdisjoint(values)
        return tuple(stem_of(field)) not in self.learned and all(map(_ID.fullmatch, values))


def is_telling(value: object) -> bool:
    return isinstance(value, str) and not value.isdecimal()


def labels(operation: Operation) -> list[str]:
    """The fields by which a person knows its records, the surest first."""
    found = []
    for label in map(words, _LABELS):
        spellings = (label, [operation.resource, *label])
        found += [field for field in operation.fields if name_words(field) in spellings]
    return found
