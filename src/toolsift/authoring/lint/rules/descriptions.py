"""The rubric's six smells, and descriptions that cannot be scored."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

from toolsift.authoring.lint.findings import ToolReport
from toolsift.authoring.lint.neighbours import names_the_other
from toolsift.authoring.lint.reading.contradictions import named_effect
from toolsift.authoring.lint.reading.parameters import Parameter
from toolsift.authoring.lint.reading.subject import Subject
from toolsift.authoring.lint.reading.vocabulary import name_words
from toolsift.authoring.lint.rubric import EXPLAINED, credit, describes_result, written
from toolsift.authoring.lint.rule import Context, Definition, Problem, example, listed, quoted
from toolsift.text.sentences import sentences
from toolsift.text.verbs import READS, named_actions

_PURPOSE = "Find a customer's orders by status. Returns the id and total of each, newest first."
_GUIDANCE = "Use when: the order id is not known.\nDo not use when: you have the id (get_order)."
_LIMITS = "Limitations: the last 24 months only; no payment details."
_GOOD = [example("find_orders", f"{_PURPOSE}\n{_GUIDANCE}\n{_LIMITS}")]
_LABELS = {
    "use_when": "when to use it",
    "avoid_when": "when not to use it",
    "limitations": "its limits",
}
_PLAIN_NAMES = frozenset(
    """path paths url uri query name names title email message text content body description
    comment limit offset page cursor owner repo branch username password city address subject
    labels tags files number slug sql size assignees""".split()  # noqa: SIM905
)
_VAGUE_NAMES = frozenset(
    """data payload params parameters args arg options opts input request req blob filter filters
    op cmd action mode value val target flag flags extra""".split()  # noqa: SIM905
)
_SHORT_WORDS = frozenset(
    "id url uri key tag sql sha ref to cc bcc zip lat lng lon day max min age top end".split()  # noqa: SIM905
)
_ROUTE = re.compile(r"\b(?:GET|POST|PUT|PATCH|DELETE) /\S*")
_RIVALS = 12
_MILD = {"remove", "cancel"}
_MANY_BARE = 5
_UNLIKELY = 0.2


def _smells(subject: Subject, report: ToolReport, component: str) -> bool:
    """A missing description is one finding, not six."""
    return subject.described and component in report.smells


def _scored(report: ToolReport, component: str, evidence: str) -> str:
    return f"{component} scores {written((report.scores or {})[component])} of 5: {evidence}"


def _absent(subject: Subject, *parts: str) -> str:
    """The statement that comes nearest to a missing part, or else the description."""
    for part in parts:
        if text := subject.facts.vacuous.get(part):
            return f"{quoted(text)} adds nothing particular on {_LABELS[part]}"
    return _opening(subject)


def _opening(subject: Subject) -> str:
    return quoted(subject.facts.opening or subject.tool.description)


@Definition("D101", "warning", [example("find_orders", "")], _GOOD).on_tool
def missing_description(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """The tool has no description.

    Search and the model are left with the name alone. A placeholder such as "TODO" counts as none.
    """
    if not subject.described:
        yield Problem(
            "It has no description, so it can be found by its name alone.",
            "Write one sentence on what it does and returns, and one on when to use it.",
            f"description: {quoted(subject.tool.description)}",
        )


@Definition("D102", "warning", [example("find_orders", "Find orders.")], _GOOD).on_catalog
def unclear_purpose(context: Context) -> Iterator[Problem]:
    """The description does not make clear what the tool does and returns.

    The purpose is all that a model sees of most tools. It passes when it names a particular thing
    that the tool acts on, and the description goes on to say what comes back, how the tool behaves
    or where it applies. An `outputSchema` with named fields counts as saying what comes back.

    By default it is reported where the description would fit any tool, or is the name over again.
    A plain sentence that adds little is reported only if a third of the server's are as thin. A
    server's repeated names are one finding.
    """
    thin: dict[str, list[bool]] = defaultdict(list)
    for each in context.subjects.values():
        thin[each.tool.server].append(not each.facts.subject or _repeats_name(each))
    habit = {server: 3 * sum(found) >= len(found) for server, found in thin.items()}
    for name, each in context.subjects.items():
        yield from _unclear(each, context.reports[name], habit=habit[each.tool.server])


def _unclear(subject: Subject, report: ToolReport, *, habit: bool) -> Iterator[Problem]:
    facts = subject.facts
    vague = subject.language and facts.opening in facts.filler and facts.weight("details") < 4
    if not (vague or _smells(subject, report, "purpose")):
        return
    minor = False
    what = f"{subject.name} does to what, and what it returns"
    if vague or not facts.subject:
        message = "The description does not name the particular thing that the tool acts on."
        fix = f"Replace this sentence with one that says what {what}."
        # A later sentence may make up for the first.
        minor = any(
            each.sentence != facts.opening
            and not each.heading
            and each.reading.chance["empty"] < _UNLIKELY
            and len(subject.vocabulary.wording(each.text).specific) > 1
            for each in facts.clauses
        )
    else:
        terse = len(name_words(facts.opening)) <= len(subject.name_words) + 1
        bare = terse and not facts.subject - subject.vocabulary.stems(subject.tool.name)
        minor = not (_repeats_name(subject) and (habit or bare))
        message = (
            "The description names the action, but tells little of its result or behaviour."
            if minor
            else "The description says next to nothing that the name does not."
        )
        fix = 'Add "Returns ..." with the fields that a next step needs, and what is left out.'
        if describes_result(subject) and subject.action in READS:
            fix = "Add what it covers and leaves out, and when it is the one to call."
        elif subject.action not in READS:
            fix = "Add what else the call changes, what it needs first, and what comes back."
        if not minor and len(sentences(subject.tool.description)) > 1:
            message = "The first sentence says next to nothing that the name does not."
            fix = f"Replace it with one that says what {what}."
    evidence = _scored(report, "purpose", _opening(subject))
    cause = "" if vague else "name"
    yield Problem(message, fix, evidence, tools=(subject.tool.name,), minor=minor, cause=cause)


def _repeats_name(subject: Subject) -> bool:
    """A simple tool needs no more than a plain sentence, if its parameters are explained."""
    facts, length = subject.facts, len(name_words(subject.facts.opening))
    named = {stem[:4] for stem in subject.vocabulary.stems(f"{subject.name} {subject.tool.server}")}
    said = subject.vocabulary.wording(_ROUTE.sub("", facts.opening)).specific & facts.subject
    news = sum(stem[:4] not in named for stem in said)
    notes = [each.said for each in subject.parameters]
    if facts.weight(*facts.stated) > 1 or news > 1 or (len(notes) > 1 and all(notes)):
        return False
    if news:
        return length <= 3 or any(map(_is_cryptic, subject.parameters))
    return length <= len(subject.name_words) + 3 or not all(notes)


@Definition(
    "D103", "note", [example("find_orders", f"{_PURPOSE}\nUse when: needed.\n{_LIMITS}")], _GOOD
).on_catalog
def missing_usage_guidance(context: Context) -> Iterator[Problem]:
    """The description does not say when to use the tool, or when not to.

    A model chooses between neighbours by their conditions. Guidance that only repeats the purpose,
    or would fit any tool, does not count.

    By default it is reported only where the same server has two ways to list or search the same
    thing, and neither gives guidance. A pair is one finding.
    """
    unguided = [
        subject
        for name, subject in context.subjects.items()
        if _smells(subject, context.reports[name], "guidelines")
    ]
    rivals = _rivals(unguided)
    for subject in unguided:
        message = "Nothing says when to choose this tool, or when to choose another."
        fix = 'Add "Use when: <the situation>" and "Do not use when: <the case> (<other tool>)".'
        if rival := rivals.get(subject):
            message = f"Nothing says when to choose this tool over {rival.name}."
            fix = f'Add "For <the case that only it covers>, use {rival.name}."'
        name, said = subject.tool.name, _absent(subject, "use_when", "avoid_when")
        said = f"{_opening(subject)} against {_opening(rival)}" if rival else said
        evidence = _scored(context.reports[name], "guidelines", said)
        yield Problem(message, fix, evidence, tools=(name,), minor=not rival)


def _rivals(unguided: list[Subject]) -> dict[Subject, Subject]:
    """Of each pair that finds one thing in two ways, the first and its rival."""
    groups: dict[object, list[Subject]] = defaultdict(list)
    for each in unguided:
        action = "list" if each.action == "search" else each.action
        if each.resource and action == "list":
            nouns = [word for word in each.name_words if not named_actions([word])]
            groups[each.tool.server, action, *nouns].append(each)
    return {
        one: other
        for group in groups.values()
        for one, other in combinations(group[:_RIVALS], 2)
        if not names_the_other(one, other) and not names_the_other(other, one)
    }


_KEEPING = {"archive", "archived", "unarchive", "trash", "restore", "recover", "undelete"}


@Definition("D104", "note", [example("find_orders", f"{_PURPOSE}\n{_GUIDANCE}")], _GOOD).on_catalog
def unstated_limitation(context: Context) -> Iterator[Problem]:
    """The description does not say what the tool leaves out or cannot do.

    A model takes an empty or partial result for the whole truth. State real limits only: a vague
    or invented one misleads more than none. A deprecated tool is not asked for any.

    By default it is reported only for a delete that does not say whether it is final, on a server
    that can also archive or restore, and once for all such tools of that server.
    """
    subjects = context.subjects
    keeping = {each.tool.server for each in subjects.values() if _KEEPING & {*each.name_words}}
    for name, each in subjects.items():
        found = _unlimited(each, context.reports[name], in_doubt=each.tool.server in keeping)
        yield from (replace(problem, tools=(name,)) for problem in found)


def _unlimited(subject: Subject, report: ToolReport, *, in_doubt: bool) -> Iterator[Problem]:
    facts = subject.facts
    if not _smells(subject, report, "limitations") or "deprecated" in subject.folded:
        return
    told = facts.weight("details") > 3 or any(
        each.reading.likely & {"permanent", "reversible"} for each in facts.clauses
    )
    deletes = named_effect(subject.name_words) == "destroys" and not _MILD & {*subject.name_words}
    evidence = _scored(report, "limitations", _absent(subject, "limitations"))
    if deletes and subject.named_action == "delete" and not told:
        yield Problem(
            "It deletes something, and does not say whether that can be undone.",
            'Add "This cannot be undone" or how to restore it, and what else goes with it.',
            evidence,
            cause="undo",
            minor=not in_doubt,
        )
    else:
        partly = "limitations" in facts.hinted
        yield Problem(
            f"The description {'barely touches on' if partly else 'states none of'} the tool's "
            "limits: its scope, what it leaves out, what it needs.",
            'Add "Limitations:" with what is left out, any cap, and what cannot be undone.',
            evidence,
            minor=True,
        )


@Definition(
    "D105",
    "warning",
    [example("get_order", "Get one order.", ref="", view="")],
    [
        example(
            "get_order",
            "Get one order.",
            ref="The number on the receipt, such as A-1042",
            view={"enum": ["summary", "lines"], "default": "summary", "description": "How much"},
        )
    ],
).on_tool
def opaque_parameters(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """Most parameters are not explained, in the schema or in the description.

    An explanation counts wherever it stands, if it says more than the parameter's name. A tool
    with no parameters is never opaque.

    By default it is reported for a name that tells nothing, such as `q` or `data`, and where five
    or more are unexplained and not all speak for themselves, as `path` and `order_id` do. Tools
    that lack the same notes are one finding.
    """
    bare = [each for each in subject.parameters if credit(each, subject) < EXPLAINED]
    if "parameters" not in report.smells or 0 < 2 * len(bare) <= len(subject.parameters):
        return
    names = [each.name for each in bare]
    unclear = [each.name for each in bare if not _speaks_for_itself(each)]
    worst_first = list(dict.fromkeys([*unclear, *names]))
    if bare:
        message = f"Nothing beyond the name explains {len(bare)} of {len(subject.parameters)} "
        message += f"parameters: {listed(names)}."
    elif subject.parameters:
        message = "The parameters' effects, formats or defaults are not explained."
    else:
        message = "There is no inputSchema, and the description does not explain the parameters."
    yield Problem(
        message,
        f"Give {listed(worst_first) or 'each'} a `description` in the schema: what it means, its "
        "format, and its default or where to get it.",
        _scored(report, "parameters", listed(names) or _opening(subject)),
        minor=not (any(map(_is_cryptic, bare)) or (unclear and len(bare) >= _MANY_BARE)),
        cause=" ".join(unclear),
    )


def _speaks_for_itself(parameter: Parameter) -> bool:
    words = parameter.words
    is_id = words[-1:] in (["id"], ["ids"]) and (len(words) > 1 or parameter.required)
    shaped = parameter.choices or {"format", "properties"} & {*parameter.schema}
    plain = _PLAIN_NAMES.intersection(words[-1:]) or (parameter.types == {"boolean"} and words[1:])
    return bool(is_id or shaped or plain or parameter.description)


def _is_cryptic(parameter: Parameter) -> bool:
    name = "".join(parameter.words)
    unspoken = name in _VAGUE_NAMES or (len(name) <= 3 and name not in _SHORT_WORDS)
    return unspoken and not parameter.said and not _speaks_for_itself(parameter)


@Definition("D106", "note", [example("find_orders", _PURPOSE)], _GOOD, strict=True).on_tool
def underspecified(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """The description covers too little of what a model needs.

    It passes with three of purpose, guidelines, limitations and parameters, however short it is.
    """
    if _smells(subject, report, "completeness"):
        gaps = [part for part in report.smells if part not in ("completeness", "examples")]
        yield Problem(
            f"The description falls short on {listed(gaps) or 'substance'}.",
            "Add one particular sentence for each. More words on the rest will not help.",
            _scored(report, "completeness", _opening(subject)),
        )


@Definition(
    "D107",
    "note",
    [example("find_orders", 'Example: find_orders(status="paid", customer="cus_1")')],
    _GOOD,
    strict=True,
).on_tool
def examples_without_prose(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """Examples stand in for an explanation.

    A model copies an example's values and learns nothing of the cases beside it. No tool is ever
    asked to add an example: in the study behind the rubric, dropping them changed nothing.
    """
    shown = [text for part, text, _ in subject.statements if part == "examples"]
    if shown and _smells(subject, report, "examples"):
        yield Problem(
            "The examples outweigh the prose, which says little by itself.",
            "Say in words what the tool does and returns. Keep only what the words cannot show.",
            _scored(report, "examples", quoted(" ".join(shown))),
        )


@Definition(
    "D108",
    "note",
    [
        example(
            "find_orders",
            "Find orders. This is a powerful and reliable tool. It is designed to be easy to use.",
        )
    ],
    _GOOD,
).on_tool
def filler(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """Sentences that praise the tool, repeat others, or would be true of any tool.

    "Use when: appropriate" and "Limitations: some may apply" have the form of guidance and say
    nothing. They earn no score, cost tokens at every turn and pull unrelated searches towards the
    tool. By default it is reported where they make up a third of the description, or a single
    one that praises or has a heading makes up half.
    """
    if subject.language is None:
        return
    facts = subject.facts
    prose = [text for part, text, _ in subject.statements if part not in ("examples", "parameters")]
    sentences = [text for text in prose[:200] if text.endswith((".", "!")) and text.count(" ") >= 2]
    repeats = [text for at, text in enumerate(sentences) if text in sentences[:at]]
    idle = [*(text for text, reading in facts.filler.items() if "empty" in reading.sure), *repeats]
    if idle and 4 * len(idle) >= len(prose):
        # One sentence is easily misread, unless it praises the tool or stands under a heading.
        headed = any(each.heading for each in facts.idle)
        plain = len(prose) <= 2 and (headed or subject.vocabulary.wording(idle[0]).praise)
        count = "One sentence says" if len(idle) == 1 else f"{len(idle)} sentences say"
        yield Problem(
            f"{count} nothing of this tool, or nothing new.",
            "Delete what is quoted, or put a fact in its place: a real case, field or limit.",
            ", ".join(map(quoted, list(dict.fromkeys(idle))[:4])),
            minor=3 * len(idle) < len(prose) or (len(idle) == 1 and not plain),
        )


@Definition("D109", "note", [example("find_orders", "按状态查找客户的订单。")], _GOOD).on_tool
def unjudged_language(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """The description is in a language that toolsift cannot judge.

    The rules read English, Portuguese and Spanish. Any other description gets no scores, rather
    than wrong ones. It is not a fault of the tool.
    """
    if report.scores is None:
        yield Problem(
            "Cannot judge this description: its language is not English, Portuguese or Spanish.",
            "Pass --judge with a model that reads the language, or --ignore D109.",
            quoted(subject.tool.description, 160),
            cause="language",
        )
