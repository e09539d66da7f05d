"""The outcome of a check, for a terminal and as JUnit XML."""

import re
import textwrap
from xml.etree import ElementTree

from toolsift.authoring.check.gates import GateVerdict
from toolsift.authoring.check.outcome import Outcome
from toolsift.catalog.hidden import reveal_hidden

_COLOURS = {"pass": "green", "fail": "red", "skip": "yellow"}
_NOT_XML = re.compile("[^\t\n\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def styled_lines(outcome: Outcome) -> list[tuple[str, str]]:
    """Each line with its style. A server's text cannot start a line, so it cannot forge one."""
    seen = outcome.seen
    route = "through the gateway" if seen.via == "gateway" else "directly"
    facts = [f"{seen.server.name}, checked {route} at {seen.time}"]
    facts += [f"protocol {seen.server.revision}"] * bool(seen.server.revision)
    facts += [f"catalog {seen.fingerprint}"] * bool(seen.fingerprint)
    lines = [(", ".join(facts), "bold")]
    if outcome.rerun:
        lines.append(("Gates 4 and 5 were run again on the saved report.", ""))
    lines += [(f"Note: {outcome.masker.text(note)}", "yellow") for note in seen.notes]
    for verdict in outcome.gates:
        heading = f"{verdict.status.upper()}  {verdict.gate} {verdict.name}"
        lines += [("", ""), (heading, f"bold {_COLOURS[verdict.status]}")]
        lines += [(f"      {line}", "") for line in verdict.evidence]
        lines += [(f"      {line}", "dim") for line in _method(verdict)]
    lines += [("", ""), (summary(outcome), f"bold {_COLOURS[outcome.status]}")]
    return [(_indented(text), style) for text, style in lines]


def _indented(text: str) -> str:
    first, *rest = reveal_hidden(text).splitlines() or [""]
    return "\n".join([first, *(textwrap.indent(line, "        | ") for line in rest)])


def _method(verdict: GateVerdict) -> list[str]:
    return [
        f"Ran {verdict.ran}. Read {verdict.read}.",
        f"A pass does not prove {verdict.does_not_prove}.",
    ]


def summary(outcome: Outcome) -> str:
    statuses = [verdict.status for verdict in outcome.gates]
    names = {"pass": "passed", "fail": "failed", "skip": "skipped"}
    counts = (f"{statuses.count(key)} {name}" for key, name in names.items() if key in statuses)
    return f"{', '.join(counts)}. A check authorizes no write."


def as_text(outcome: Outcome) -> str:
    return "\n".join(text for text, _ in styled_lines(outcome))


def as_junit(outcome: Outcome) -> str:
    seen = outcome.seen
    statuses = [verdict.status for verdict in outcome.gates]
    name = f"toolsift.check.{seen.server.name}"
    counts = {"tests": len(statuses), "failures": statuses.count("fail"), "errors": 0}
    root = _element(None, "testsuites", **counts)
    suite = _element(
        root,
        "testsuite",
        name=name,
        **counts,
        skipped=statuses.count("skip"),
        time=0,
        timestamp=seen.time.removesuffix("Z"),
    )
    properties = _element(suite, "properties")
    facts = {"revision": seen.server.revision, "fingerprint": seen.fingerprint, "via": seen.via}
    for key, value in (*facts.items(), *(("note", note) for note in seen.notes)):
        _element(properties, "property", name=key, value=outcome.masker.text(value))
    for verdict in outcome.gates:
        title = f"gate {verdict.gate}: {verdict.name}"
        case = _element(suite, "testcase", classname=name, name=title, time=0)
        tag = {"pass": "system-out", "fail": "failure", "skip": "skipped"}[verdict.status]
        message = {} if verdict.status == "pass" else {"message": "".join(verdict.evidence[:1])}
        detail = _element(case, tag, **message)
        detail.text = _for_xml("\n".join([*verdict.evidence, *_method(verdict)]))
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"


def _element(
    parent: ElementTree.Element | None, tag: str, /, **attributes: object
) -> ElementTree.Element:
    element = ElementTree.Element(tag, {k: _for_xml(str(v)) for k, v in attributes.items()})
    if parent is not None:
        parent.append(element)
    return element


def _for_xml(text: str) -> str:
    return _NOT_XML.sub("\ufffd", reveal_hidden(text))
