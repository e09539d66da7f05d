"""A short run of benchmarks/faults, and proof that its verdict can go against the gateway."""

from collections import Counter
from dataclasses import replace

import pytest

from benchmarks.faults.plan import (
    HTTP_FAULTS,
    STDIO_FAULTS,
    Answer,
    Evidence,
    Step,
    Usage,
    breaches,
    plan,
)
from benchmarks.faults.run import TRANSPORTS, run

AT_REST = Usage(megabytes=100, descriptors=60, threads=10, processes=5)


@pytest.mark.parametrize("transport", TRANSPORTS)
async def test_the_promises_hold_under_every_fault(tmp_path, transport):
    steps = plan(seed=1, calls=1200)
    assert {step.fault for step in steps} == {None, *STDIO_FAULTS, *HTTP_FAULTS}
    # Memory takes longer than this run to level off, so only the benchmark judges it.
    evidence = await run(tmp_path, steps, transport, parts=2)
    evidence.usage = [replace(usage, megabytes=0) for usage in evidence.usage]
    assert breaches(evidence) == {}


def evidence_with(**changes):
    answer = {"replies": 1, "text": "<1>", "failed": False} | changes.pop("answer", {})
    facts = {
        "answers": [Answer(Step("<1>", "http", "write"), **answer)],
        "ran": Counter(["<1>"]),
        "audited": {"<1>": ["ok"]},
        "usage": [AT_REST, replace(AT_REST, **changes.pop("usage", {}))],
    }
    return Evidence(**facts | changes)


@pytest.mark.parametrize(
    ("changes", "promise"),
    [
        ({"answer": {"replies": 0}}, "one answer"),
        ({"strays": [{"id": 1}]}, "one answer"),
        ({"answer": {"text": "<1> <2>"}}, "the right caller's"),
        ({"ran": Counter(["<1>", "<1>"])}, "no write twice"),
        ({"ran": Counter()}, "a success ran"),
        (
            {"answer": {"failed": True, "text": "Nothing was sent"}},
            "a failed write that ran says so",
        ),
        ({"audited": {}}, "one audit record"),
        ({"usage": {"megabytes": 120}}, "memory"),
        ({"usage": {"descriptors": 70}}, "descriptors"),
        ({"usage": {"processes": 6}}, "processes"),
        ({"survivors": 1}, "no survivors"),
    ],
)
def test_each_broken_promise_is_noticed(changes, promise):
    assert breaches(evidence_with()) == {}
    assert promise in breaches(evidence_with(**changes))
