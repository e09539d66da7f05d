"""Tools that mirror an API's endpoints, and the outcome tool that could stand in for them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from toolsift.authoring.lint.reading.parameters import Parameter
from toolsift.authoring.lint.reading.subject import Subject
from toolsift.authoring.lint.rule import Context, Definition, Problem, example, listed
from toolsift.base.jsonvalue import JsonObject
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

    Each finding has a `skeleton`: a composite for `toolsift.yaml` that loads as it is. Its paths
    into each result are guesses, so check them against a real reply.
    """
    for server in context.catalog.servers.values():
        subjects = [context.subjects[t.name] for t in server.tools if t.name in context.subjects]
        taken: set[Subject] = set()
        for group in _resources(subjects):
            taken.update(group)
            message = f"{len(group)} tools mirror the endpoints of one resource, {_noun(group[0])}."
            yield _problem(message, group, _steps(group))
        chain = _chain(subjects)
        if chain and not taken.intersection(chain):
            message = "One answer takes three reads, each for the id that the next one needs."
            yield _problem(message, chain, chain)
        routed = [each for each in subjects if _ROUTE.search(each.tool.description[:2000])]
        if len(routed) >= 3 and not taken.intersection(routed):
            yield _problem(f"{len(routed)} tools each wrap one HTTP route.", routed, _steps(routed))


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


def _steps(group: Sequence[Subject]) -> list[Subject]:
    """The two tools that a request most often needs together. Never a delete."""
    reads = [each for each in group if each.action in READS]
    for many in filter(_is_many, reads):
        for one in reads:
            if not _is_many(one) and _link(many, one):
                return [many, one]
    writes = [each for each in group if each.action == "update"]
    return [*writes[:1], *reads[:1]] or list(group[:1])


def _problem(message: str, group: Sequence[Subject], steps: Sequence[Subject]) -> Problem:
    import yaml

    last = steps[-1]
    outcome = "details" if steps[0].action in READS else "update_and_confirm"
    name = re.sub(
        r"[^\w-]", "_", f"{last.tool.server}__{_noun(last) or 'item'}_{outcome}", flags=re.A
    )
    config = {"composites": {name: _composite(steps)}}
    return Problem(
        message,
        f"Offer one tool for each outcome that people ask for, such as {name}, which runs "
        f"{' then '.join(step.name for step in steps)}. The skeleton is a start.",
        listed([each.name for each in group]),
        tools=tuple(each.tool.name for each in group),
        minor=any(each.facts.stated for each in group) or len(group[0].facts.subject) > 1,
        skeleton=yaml.safe_dump(config, sort_keys=False, width=100, default_flow_style=None),
    )


def _composite(subjects: Sequence[Subject]) -> JsonObject:
    parameters: JsonObject = {}
    steps: JsonObject = {}
    before: tuple[Subject, str] | None = None
    for number, subject in enumerate(subjects, 1):
        step: JsonObject = {"tool": subject.tool.name, "arguments": {}}
        link = _link(before[0], subject) if before and before[0].action in READS else None
        for each in subject.parameters:
            if each.required and each is not link:
                key = re.sub(r"\W|^(?=\d)|^$", "_", each.name, flags=re.A)
                known = each.types & {"string", "integer", "number", "boolean", "array", "object"}
                parameters[key] = {"type": min(known, default="string")}
                step["arguments"][each.name] = f"{{{{ params.{key} }}}}"
        if before and link:
            source, rows = before
            if _is_many(source):
                looped = "for_each" in steps[rows]
                step |= {
                    "for_each": f"{rows}[].items[]" if looped else f"{rows}.items",
                    "max_items": 5,
                }
            step["arguments"][link.name] = (
                f"{{{{ {'item' if _is_many(source) else rows}.{link.words[-1]} }}}}"
            )
        elif before:
            step["after"] = [before[1]]
        label = re.sub(
            r"\W", "_", f"{subject.action or 'step'}_{'_'.join(subject.resource)}", flags=re.A
        )
        label = f"{label}_{number}" if label in steps else label
        steps[label] = step
        before = subject, label
    return {
        "description": "Say what outcome this gives, and when to use it.",
        "parameters": parameters,
        "steps": steps,
    }
