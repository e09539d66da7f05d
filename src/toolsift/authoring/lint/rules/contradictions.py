"""Well-formed text that cannot be true."""

from collections.abc import Iterator

from toolsift.authoring.lint.findings import ToolReport
from toolsift.authoring.lint.reading.subject import Subject
from toolsift.authoring.lint.rule import Definition, Problem, example, quoted

_DELETE = example("delete_customer", "Permanently delete a customer and their orders.")
_READ_ONLY = {"annotations": {"readOnlyHint": True}}


def _problems(subject: Subject, against: str, fix: str) -> Iterator[Problem]:
    for found in subject.contradictions:
        if found.against == against:
            yield Problem(found.message, fix, " against ".join(map(quoted, found.sentences)))


@Definition(
    "D110", "warning", [example("delete_customer", "Fetch a customer's profile by id.")], [_DELETE]
).on_tool
def contradicts_name(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """The description is of another action than the name, its opposite, or of another thing.

    It is most often a docstring that was copied from the tool above. A model that believes the
    text makes a call that it did not mean. Only the encoder can tell that the thing is another.
    """
    fix = f"Rewrite this sentence to say what {subject.name} does, or rename the tool."
    return _problems(subject, "name", fix)


@Definition(
    "D111",
    "warning",
    [example("inbox", "List the new messages. It also marks each one as read.") | _READ_ONLY],
    [example("inbox", "List the new messages.") | _READ_ONLY],
).on_tool
def contradicts_annotations(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """The description and the annotations disagree on whether the tool changes anything.

    The model believes the text and the host believes the annotations, so a write may run unasked.
    """
    fix = "If the sentence is true, correct readOnlyHint and destructiveHint. If not, delete it."
    return _problems(subject, "annotations", fix)


@Definition(
    "D112",
    "warning",
    [_DELETE | {"description": f"{_DELETE['description']} It changes nothing."}],
    [_DELETE],
).on_tool
def contradicts_itself(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """Two sentences of the description cannot both be true.

    The rule knows these pairs: a change and "read-only"; "permanent" and "can be restored"; two
    caps, orders or units for one result; one case both recommended and ruled out; a purpose
    denied.
    """
    return _problems(subject, "itself", "Keep the statement that is true, and delete the other.")
