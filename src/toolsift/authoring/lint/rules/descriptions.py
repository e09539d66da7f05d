"""The rubric's six smells, and descriptions that cannot be scored."""

from collections.abc import Iterator

from toolsift.authoring.lint.findings import ToolReport
from toolsift.authoring.lint.reading.subject import Subject
from toolsift.authoring.lint.rubric import EXPLAINED, credit, describes_result, written
from toolsift.authoring.lint.rule import Definition, Problem, example, listed, quoted

_PURPOSE = "Find a customer's orders by status. Returns the id and total of each, newest first."
_GUIDANCE = "Use when: the order id is not known.\nDo not use when: you have the id (get_order)."
_LIMITS = "Limitations: the last 24 months only; no payment details."
_GOOD = [example("find_orders", f"{_PURPOSE}\n{_GUIDANCE}\n{_LIMITS}")]
_LABELS = {
    "use_when": "when to use it",
    "avoid_when": "when not to use it",
    "limitations": "its limits",
}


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
    return quoted(subject.tool.description)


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


@Definition("D102", "warning", [example("find_orders", "Find orders.")], _GOOD).on_tool
def unclear_purpose(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """The description does not make clear what the tool does and returns.

    The purpose is all that a model sees of most tools. It passes when it names a particular thing
    that the tool acts on, and the description goes on to say what comes back, how the tool behaves
    or where it applies. An `outputSchema` with named fields counts as saying what comes back.
    """
    if not _smells(subject, report, "purpose"):
        return
    if not subject.facts.subject:
        message = "The description does not name the particular thing that the tool acts on."
    elif describes_result(subject):
        message = "The description does not make clear how the tool behaves."
    else:
        message = "The description names the action, but tells little of its result or behaviour."
    yield Problem(
        message,
        'Open with the action and its object, then add "Returns ..." with the fields that matter.',
        _scored(report, "purpose", quoted(subject.facts.opening or subject.tool.description)),
    )


@Definition(
    "D103", "note", [example("find_orders", f"{_PURPOSE}\nUse when: needed.\n{_LIMITS}")], _GOOD
).on_tool
def missing_usage_guidance(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """The description does not say when to use the tool, or when not to.

    A model chooses between neighbours by their conditions. Guidance that only repeats the purpose,
    or would fit any tool, does not count.
    """
    if _smells(subject, report, "guidelines"):
        yield Problem(
            "Nothing says when to choose this tool, or when to choose another.",
            'Add "Use when: <the situation>" and "Do not use when: <the case> (<the right tool>)".',
            _scored(report, "guidelines", _absent(subject, "use_when", "avoid_when")),
        )


@Definition("D104", "note", [example("find_orders", f"{_PURPOSE}\n{_GUIDANCE}")], _GOOD).on_tool
def unstated_limitation(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """The description does not say what the tool leaves out or cannot do.

    A model takes an empty or partial result for the whole truth. State real limits only: a vague
    or invented one misleads more than none.
    """
    if _smells(subject, report, "limitations"):
        partly = "limitations" in subject.facts.hinted
        yield Problem(
            f"The description {'barely touches on' if partly else 'states none of'} the tool's "
            "limits: its scope, what it leaves out, what it needs.",
            'Add "Limitations:" with what is left out, any cap, and what cannot be undone.',
            _scored(report, "limitations", _absent(subject, "limitations")),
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

    An explanation counts wherever it stands, if it says more than the parameter's name. Required
    parameters weigh double. A tool with no parameters is never opaque.
    """
    if "parameters" not in report.smells:
        return
    bare = [each.name for each in subject.parameters if credit(each, subject) < EXPLAINED]
    if bare:
        message = f"Nothing beyond the name explains {len(bare)} of {len(subject.parameters)} "
        message += f"parameters: {listed(bare)}."
    elif subject.parameters:
        message = "The parameters' effects, formats or defaults are not explained."
    else:
        message = "There is no inputSchema, and the description does not explain the parameters."
    yield Problem(
        message,
        "Give each a `description` in the schema: what it means, its format and its default.",
        _scored(report, "parameters", listed(bare) or quoted(subject.tool.description)),
    )


@Definition("D106", "note", [example("find_orders", _PURPOSE)], _GOOD).on_tool
def underspecified(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """The description covers too little of what a model needs.

    It passes with three of purpose, guidelines, limitations and parameters, however short it is.
    """
    if _smells(subject, report, "completeness"):
        gaps = [part for part in report.smells if part not in ("completeness", "examples")]
        yield Problem(
            f"The description falls short on {listed(gaps) or 'substance'}.",
            "Add one particular sentence for each. More words on the rest will not help.",
            _scored(report, "completeness", quoted(subject.tool.description)),
        )


@Definition(
    "D107",
    "note",
    [example("find_orders", 'Example: find_orders(status="paid", customer="cus_1")')],
    _GOOD,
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
    """Sentences that praise the tool, or repeat others, and state nothing.

    They earn no score, cost tokens at every turn and pull unrelated searches towards the tool.
    """
    if subject.language is None:
        return
    prose = [text for part, text, _ in subject.statements if part in ("purpose", "details")]
    sentences = [text for text in prose if text.endswith((".", "!")) and text.count(" ") >= 2]
    idle = [text for text in subject.facts.filler if subject.vocabulary.wording(text).praise]
    repeats = len(sentences) - len(set(sentences))
    if 4 * (len(idle) + repeats) >= max(8, len(subject.statements)):
        yield Problem(
            f"{len(idle) + repeats} sentences are praise or repeats.",
            "Delete them, or put a fact in their place.",
            quoted(idle[0] if idle else max(sentences[:200], key=sentences[:200].count)),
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
            quoted(subject.tool.description),
        )
