"""Tools that mirror an API's endpoints, where outcome tools would serve better."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from toolsift.authoring.lint.reading.parameters import Parameter
from toolsift.authoring.lint.reading.subject import Subject
from toolsift.authoring.lint.rule import Context, Definition, Problem, example, listed
from toolsift.text.verbs import READS, named_actions

_CRUD = ("list", "search", "get", "create", "update", "delete")
_ROUTE = re.compile(r"\b(?:GET|POST|PUT|PATCH|DELETE) /\S*")
_KEYS = ("id", "key", "slug", "number", "name")


@Definition(
    "T401",
    "note",
    [
        example("list_orders", "GET /orders", customer_id=""),
        example("get_order", "GET /orders/{id}", order_id=""),
        example("update_order", "PATCH /orders/{id}", order_id="", status=""),
        example("delete_order", "DELETE /orders/{id}", order_id=""),
    ],
    [
        example("track_order", "Tell where a customer's latest order is.", email=""),
        example("cancel_order", "Cancel an order and refund it.", order_id=""),
    ],
).on_catalog
def mirrors_rest_endpoints(context: Context) -> Iterator[Problem]:
    """A server's tools mirror REST endpoints, one for each operation.

    One request then takes several turns, and each turn's whole result passes through the model.
    The rule looks for four of list, get, create, update and delete on one resource, for routes in
    descriptions, and for three reads in a row of which each needs the id from the one before.

    `toolsift propose` writes such tools from the live server, and tries those that only read.
    """
    for server in context.catalog.servers.values():
        subjects = [context.subjects[t.name] for t in server.tools if t.name in context.subjects]
        taken: set[Subject] = set()
        for group in _resources(subjects):
            taken.update(group)
            message = f"{len(group)} tools mirror the endpoints of one resource, {_noun(group[0])}."
            yield _problem(message, group)
        chain = _chain(subjects)
        if chain and not taken.intersection(chain):
            message = "One answer takes three reads, each for the id that the next one needs."
            yield _problem(message, chain)
        routed = [each for each in subjects if _ROUTE.search(each.tool.description[:2000])]
        if len(routed) >= 3 and not taken.intersection(routed):
            yield _problem(f"{len(routed)} tools each wrap one HTTP route.", routed)


def _noun(subject: Subject) -> str:
    name = "_".join(subject.resource)
    return re.sub(r"ies$", "y", name) if name.endswith("ies") else re.sub(r"(?<![su])s$", "", name)


def _resources(subjects: Sequence[Subject]) -> Iterator[list[Subject]]:
    groups: dict[tuple[str, str], list[Subject]] = defaultdict(list)
    for subject in subjects:
        relates = {"to", "from"}.intersection(subject.name_words)
        if subject.named_action in _CRUD and subject.resource and not relates:
            first = subject.name_words[0]
            product = "" if subject.resource[0] == first or _is_verb(subject) else first
            groups[product, _noun(subject)].append(subject)
    for group in groups.values():
        if len({(each.named_action, _is_many(each)) for each in group}) >= 4:
            yield group


def _is_verb(subject: Subject) -> bool:
    return bool(named_actions(subject.name_words[:1]))


def _is_many(subject: Subject) -> bool:
    plural = "_".join(subject.resource) != _noun(subject)
    return subject.action in ("list", "search") or (subject.action == "get" and plural)


def _link(source: Subject, target: Subject) -> Parameter | None:
    """The required parameter of `target` that identifies what `source` returns."""
    noun = _noun(source).split("_")[-1]
    for each in target.parameters:
        words = each.words
        keyed = each.required and words and words[-1] in _KEYS
        if keyed and (noun in words[:-1] or (len(words) == 1 and _noun(target) == _noun(source))):
            return each
    return None


def _chain(subjects: Sequence[Subject]) -> list[Subject]:
    reads = [each for each in subjects if each.named_action in READS and each.resource][:100]

    def leads(source: Subject, target: Subject) -> bool:
        link = _link(source, target)
        if not link or link.words[-1] != "id" or link.words[:-1] != _noun(source).split("_"):
            return False
        return _noun(source) != _noun(target) and not _link(source, source)

    onward = {source: [target for target in reads if leads(source, target)] for source in reads}
    for first, seconds in onward.items():
        for second in seconds:
            for third in onward[second]:
                if third is not first and not _link(first, third):
                    return [first, second, third]
    return []


def _problem(message: str, group: Sequence[Subject]) -> Problem:
    return Problem(
        message,
        "Offer one tool for each outcome that people ask for. `toolsift propose` writes some.",
        listed([each.name for each in group]),
        tools=tuple(each.tool.name for each in group),
        minor=any(each.facts.stated for each in group) or len(group[0].facts.subject) > 1,
    )
