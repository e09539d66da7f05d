"""Faults in the shape of a tool, which no wording can mend."""

import re
from collections.abc import Iterator

from toolsift.authoring.lint.findings import ToolReport
from toolsift.authoring.lint.reading.subject import Subject
from toolsift.authoring.lint.reading.vocabulary import name_words
from toolsift.authoring.lint.rule import Definition, Problem, example, listed, quoted
from toolsift.authoring.lint.rules.parameters import choices_in_prose
from toolsift.base.jsonvalue import JsonObject, as_object, compact
from toolsift.base.tokens import estimate_tokens
from toolsift.catalog.schema import nodes, without_unused_definitions
from toolsift.text.verbs import READS, Action, named_actions
from toolsift.text.words import fold

MAX_TOKENS = 1200
_FAR_OVER = 1500
_SELECTORS = {"action", "operation", "op", "method", "mode", "command", "acao", "accion"}
_BOUND = re.compile(
    r"\b(?:limit|limite|max|maximum|count|page|pagina|pagination|size|top|first|last|head|tail"
    r"|cursor|offset|take|num|results|rows|depth|after|next|continuation|marker|cantidad)\b"
)
_STATED_BOUND = re.compile(
    r"\b(?:up to|at most|max\w{0,4}(?: of| de)?|first|last|latest|top|ate|hasta|limited to) \d"
    r"|\b\d{1,5} (?:most|newest|latest|results|items)|pagina|truncat|capped"
)
# Sets that a deployment fixes, and that stay small.
_SMALL_SETS = re.compile(
    r"\b(?:type|field|kind|status|statuse|categorie|language|region|currencie|tab|page|extension"
    r"|allowed|supported|available|transition|schema|propertie|option|model|template|organization"
    r"|tool|role|prioritie|setting|config)s?\b"
)
_VERBOSE = re.compile(
    r"verbose|verbosity|detailed|full|(?:include|show|with|full|return) (?:all|details?|everything"
    r"|output|response)|detalhado|detallado"
)
_IDENTIFYING = re.compile(
    r"\b(?:id|ids|pid|uid|uuid|guid|key|keys|slug|number|no|path|paths|uri|url|arn|sha|ref|handle|sku"
    r"|index|code|codigo|numero|email|login|username|file|filename|ts"
    r"|identifier|branch|target)\b"
)
_NAMES = {"name", "names", "nome", "nombre"}
_PHRASES = {"query", "search", "match", "keyword", "keywords", *_NAMES}
_ENDING = {"close", "clear", "kill", "reset", "uninstall"}
_RISK_HINTS = ("readOnlyHint", "destructiveHint")
_PEOPLE = {"customer", "contact", "client", "person", "employee", "order", "cliente", "patient"}
_WRITES = {"create", "update", "delete", "send"}


def _annotated(tool: JsonObject, **hints: bool) -> JsonObject:
    return tool | {"annotations": hints}


def _actions(text: str) -> list[Action]:
    return named_actions(name_words(text))


@Definition(
    "T402",
    "warning",
    [example("orders", "Manage orders.", action={"enum": ["get", "list", "delete"]})],
    [example("get_order", "Get an order.", id=""), example("delete_order", "Delete one.", id="")],
).on_tool
def reads_and_destroys(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """One tool both reads and destroys.

    Hosts approve by tool name. Whoever allows the harmless read once and for all has allowed the
    delete too, and no annotation can be true of both.
    """
    offers = [(subject.name, subject.name_words)] if {"or", "and"} & {*subject.name_words} else []
    if subject.tool.annotations.get("readOnlyHint") is not True or subject.action not in READS:
        for each in subject.parameters:
            if _SELECTORS.intersection(each.words[-1:]):
                values = each.choices or choices_in_prose(each)
                offers.append((each.name, [str(value) for value in values[:100]]))
    if re.match(r"\w+(?:,| or| and| ou| o| y| e)\b|\w+, ", opening := fold(subject.facts.opening)):
        offers.append(
            ("description", re.findall(r"(?:^|, (?:or |and )?| or | and )(\w+)", opening))
        )
    for place, values in offers:
        kinds = {value: _actions(value) or _actions(value.removesuffix("s")) for value in values}
        reads = [value for value, found in kinds.items() if READS.intersection(found[:1])]
        destroys = [
            value for value, found in kinds.items() if "delete" in found[:1] or value in _ENDING
        ]
        if reads and destroys:
            yield Problem(
                f"It both reads ({listed(reads)}) and destroys ({listed(destroys)}).",
                "Split it into a tool with readOnlyHint and a tool with destructiveHint.",
                f"{place}: {listed(values, 12)}",
            )
            return


@Definition(
    "T403",
    "note",
    [example("list_orders", "List all orders.")],
    [example("list_orders", "List orders.", limit={"type": "integer", "default": 20})],
    strict=True,
).on_tool
def unbounded_list(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """A list or a search has no limit.

    It works in a demo and floods the context on a real account. A parameter that bounds or pages
    the result counts, as does a cap stated in the description. Sets that stay small by nature,
    such as types or regions, are passed over.
    """
    resource = " ".join(subject.resource)
    everything = re.match(r"\w+ (?:a list of )?all ", fold(subject.facts.opening))
    many = resource.endswith("s") and (
        (subject.action == "search" and "query" not in subject.name_words) or everything
    )
    if not (subject.named_action == "list" or (many and subject.action in READS)):
        return
    if not subject.language or not subject.lists_parameters or _SMALL_SETS.search(resource):
        return
    names = {
        key
        for node in nodes(subject.tool.input_schema)
        for key in as_object(node.get("properties"))
    }
    words = " ".join(word for name in names for word in name_words(name))
    if not (names & {"n", "k"} or _BOUND.search(words) or _STATED_BOUND.search(subject.folded)):
        yield Problem(
            "It returns a list, and neither a parameter nor the description bounds it.",
            "Add `limit` with a small default and a `cursor`, or state the cap that it has.",
            f"{quoted(subject.facts.opening)}; parameters: {listed(sorted(names)) or 'none'}",
        )


@Definition(
    "T404",
    "note",
    [example("get_order", "Get an order.", verbose={"type": "boolean", "default": False})],
    [example("get_order", "Get an order.", fields={"type": "array", "items": {"enum": ["lines"]}})],
    strict=True,
).on_tool
def verbose_flag(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """A flag switches between a short result and everything.

    A model that wants one more field sets it and gets them all. Let it name what it needs.
    """
    for each in subject.parameters:
        name = " ".join(each.words)
        if _VERBOSE.fullmatch(name) and (each.types == {"boolean"} or name == "verbose"):
            yield Problem(
                f"`{each.name}` is an all-or-nothing switch on the size of the result.",
                "Return a summary with ids, and offer `fields` or a second tool for the details.",
                f"{each.name}: {quoted(each.said or compact(each.schema))}",
                each.name,
            )


@Definition(
    "T405",
    "warning",
    [example("cancel_order", "Cancel the order that best matches.", query="What was ordered")],
    [example("cancel_order", "Cancel one order.", order_id="From find_orders")],
).on_tool
def write_without_id(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """An update or a delete does not require the id of its target.

    The server then picks the target: the current one, the first match, or all of them. The person
    who approves the call cannot see which. A path, a key or a resource's unique name counts.

    By default it is reported where the target is a search phrase or a name, or its id is optional.
    """
    changes = subject.named_action == "delete" or {
        "update",
        "edit",
        "modify",
        "atualizar",
        "actualizar",
        "refund",
    } & {*subject.name_words}
    if not changes or not subject.lists_parameters or subject.named_action in (*READS, "create"):
        return
    if not subject.parameters and subject.name.endswith("s") and subject.action != "delete":
        return  # A refresh.
    if {"config", "settings", "preferences", "cache", "my"} & {*subject.name_words}:
        return  # There is only one of these.
    required = [each for each in subject.parameters if each.required]
    own = [each for each in subject.parameters if each.words[:1] == [*subject.resource[-1:]]]
    if sum(each.words[-1] in ("id", "url", "key") for each in own if each.words) > 1:
        return  # One of several ways to name the target, so none is required.
    nested = [
        key
        for each in required
        for node in nodes(each.schema)
        for key in as_object(node.get("properties"))
    ]
    words = [
        word for name in (*(each.name for each in required), *nested) for word in name_words(name)
    ]
    by_name = _NAMES.intersection(words) and not _PEOPLE.intersection(subject.resource)
    itself = {word.rstrip("s") for word in subject.resource} & {word.rstrip("s") for word in words}
    if by_name or _IDENTIFYING.search(" ".join(words)) or (itself and not _NAMES & {*words}):
        return
    yield Problem(
        "It changes or deletes something, but no required parameter identifies what.",
        "Require the target's id, and let a read tool do the finding.",
        f"required: {listed([each.name for each in required]) or 'nothing'}",
        minor=not (_PHRASES.intersection(words) or any(each.words[-1:] == ["id"] for each in own)),
    )


_GET = example("get_order", "Get an order.", id="")
_DELETE = example("delete_order", "Delete an order.", id="")


@Definition("T406", "note", [_GET], [_annotated(_GET, readOnlyHint=True)], strict=True).on_tool
def missing_annotations(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """Neither `readOnlyHint` nor `destructiveHint` is set.

    The protocol's default is a destructive write, so hosts ask before each call and a read-only
    gateway leaves the tool out. That errs on the safe side, so by default the summary only counts
    these tools.
    """
    hints = subject.tool.annotations
    if any(isinstance(hints.get(key), bool) for key in _RISK_HINTS):
        return
    if subject.action in READS:
        fix = 'If it changes nothing, set "annotations": {"readOnlyHint": true}.'
    else:
        fix = "Set readOnlyHint, and for a write also destructiveHint and idempotentHint."
    yield Problem(
        "It has no risk annotations, so hosts must treat it as destructive.",
        fix,
        f"annotations: {compact(hints)[:160] if hints else 'none'}",
    )


@Definition(
    "T407",
    "warning",
    [_annotated(_DELETE, readOnlyHint=True)],
    [_annotated(_DELETE, readOnlyHint=False, destructiveHint=True)],
).on_tool
def contradictory_annotations(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """The annotations contradict the tool's name, or each other.

    Hosts run a read-only tool without asking. A delete marked read-only gets past the person, and
    a read marked as a write is held back for nothing.
    """
    hints = subject.tool.annotations
    read_only, destructive = hints.get("readOnlyHint"), hints.get("destructiveHint")
    action = subject.named_action
    only_reads = action in READS and READS.issuperset(named_actions(subject.name_words))
    if read_only is True and action in _WRITES:
        clash = f"Its name says {action}, but it is marked read-only."
    elif read_only is True and destructive is True:
        clash = "It is marked both read-only and destructive."
    elif action == "delete" and destructive is False and "cancel" not in subject.name_words:
        clash = "Its name says delete, but it is marked as not destructive."
    elif only_reads and destructive is True and not {"query", "load"} & {*subject.name_words}:
        clash = f"Its name says {action}, but it is marked destructive."
    else:
        return
    yield Problem(
        clash,
        "Correct the annotations, or rename the tool for what it does.",
        f"{subject.name}: {compact(hints)[:200]}",
    )


@Definition(
    "T408",
    "warning",
    [example("get_city", "Get a city.", code={"enum": [f"city-{n}" for n in range(500)]})],
    [example("get_city", "Get a city.", code="From find_cities, such as city-7")],
).on_tool
def token_bloat(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """The definition costs over 1,200 tokens, or carries definitions that it never uses.

    A host that lists tools directly pays for it at every turn, used or not. By default it is
    reported from 1,500 tokens, and unused definitions are one finding for a server.
    """
    schema = subject.tool.input_schema
    trimmed = without_unused_definitions(schema)
    unused = 0 if trimmed is schema else _tokens(schema) - _tokens(trimmed)
    if report.tokens <= MAX_TOKENS and unused < 200:
        return
    prose, arguments = estimate_tokens(subject.tool.description), _tokens(schema)
    waste = f", {unused:,} of them for `$defs` that nothing refers to" if unused >= 200 else ""
    heavy = next(
        (name for name in list(subject.tool.parameters)[:30] if _is_most_of(name, trimmed)), ""
    )
    cause = "$defs" if waste else ""
    if waste:
        fix = "Give each tool only the definitions that it uses."
    elif report.tokens > 2 * (prose + arguments):
        fix = "Most of it is the output schema: leave out its notes and its nested definitions."
    elif prose > arguments:
        fix = "Move tutorials and long examples to a resource, or to the errors that need them."
    elif heavy:
        cause, fix = (
            heavy,
            f"Most of it is `{heavy}`: slim it down, or drop it if no model should send it.",
        )
    else:
        fix = "Drop rare parameters, shorten long enums, or split the tool by use."
    yield Problem(
        f"Its definition costs about {report.tokens:,} tokens at every turn{waste}.",
        fix,
        f"description {prose:,} tokens, input schema {arguments:,}",
        minor=not waste and report.tokens < _FAR_OVER,
        cause=cause,
    )


def _is_most_of(parameter: str, schema: JsonObject) -> bool:
    others = {k: v for k, v in as_object(schema.get("properties")).items() if k != parameter}
    return 3 * _tokens(without_unused_definitions(schema | {"properties": others})) < _tokens(
        schema
    )


def _tokens(schema: JsonObject) -> int:
    return estimate_tokens(compact(schema))
