"""Which calls a fault run makes, and what must hold afterwards. Both are pure."""

import random
import re
from collections import Counter
from dataclasses import dataclass, field

STDIO_FAULTS = {
    "slow": 400,
    "error": 50,
    "twice": 50,
    "change": 50,
    "crash": 20,
    "torn": 10,
    "orphan": 5,
    "hang": 20,
    "late": 20,
    "freeze": 2,
    "junk": 20,
    "notices": 20,
    "large": 50,
}
HTTP_FAULTS = {
    "slow": 400,
    "error": 50,
    "change": 50,
    "cut": 50,
    "torn": 50,
    "status": 50,
    "forget": 50,
    "late": 40,
    "notices": 20,
    "large": 50,
}
"""How many calls in 10,000 meet each fault."""

SERVERS = {"legacy_a": 24, "legacy_b": 24, "modern_a": 24, "modern_b": 23, "http": 5}
TOOLS = {"read": 50, "write": 45, "fickle": 5}
"""Percent of the calls."""

MAX_GROWTH_MB = 6
SPARE_DESCRIPTORS = 4
"""The SQLite pool may open its last connections after the warm-up."""
MIN_REACHED = 0.75
"""A gateway that refused every call would keep all the other promises."""
_TAG = re.compile(r"<[^<> ]+>")


@dataclass(frozen=True, slots=True)
class Step:
    tag: str
    server: str
    tool: str
    fault: str | None = None


@dataclass(slots=True)
class Answer:
    """All that came back for one step."""

    step: Step
    replies: int = 0
    text: str = ""
    """Of the reply, the progress before it, and the page read after it."""
    failed: bool = True


@dataclass(frozen=True, slots=True)
class Usage:
    megabytes: float
    descriptors: int
    threads: int
    processes: int


@dataclass
class Evidence:
    answers: list[Answer] = field(default_factory=list)
    ran: Counter = field(default_factory=Counter)
    """Times that a server's own ledger has each tag."""
    audited: dict[str, list[str]] = field(default_factory=dict)
    """The outcomes that the audit log has for each tag."""
    strays: list = field(default_factory=list)
    """Messages for a request that was not open."""
    usage: list[Usage] = field(default_factory=list)
    """At rest: after the warm-up, and after each further part of the run."""
    survivors: int = 0
    """Processes left once the gateway has stopped."""


def plan(seed, calls):
    """Each fault keeps its share, at least one call, so a short run meets them all."""
    chance, steps = random.Random(seed), []
    for number in range(calls):
        server, tool = (chance.choices(list(d), list(d.values()))[0] for d in (SERVERS, TOOLS))
        steps.append(Step(f"<{number}>", server, tool))
    for remote, faults in ((False, STDIO_FAULTS), (True, HTTP_FAULTS)):
        free = [n for n, s in enumerate(steps) if (s.server == "http") == remote]
        count = len(free)
        free = [number for number in free if steps[number].tool != "fickle"]
        chance.shuffle(free)
        for fault, share in faults.items():
            for _ in range(min(len(free), max(1, round(count * share / 10_000)))):
                step = steps[number := free.pop()]
                steps[number] = Step(step.tag, step.server, step.tool, fault)
    return steps


def breaches(evidence):
    """For each promise that was broken, a few examples."""
    answers, ran, audited = evidence.answers, evidence.ran, evidence.audited
    writes = [answer for answer in answers if answer.step.tool != "read"]
    first, last = evidence.usage[0], evidence.usage[-1]
    reached = sum(answer.step.tag in ran for answer in answers) / len(answers)
    found = {
        "one answer": [a for a in answers if a.replies != 1] + evidence.strays,
        "the right caller's": [a for a in answers if not _is_own(a)],
        "no write twice": [a for a in writes if ran[a.step.tag] > 1],
        "a success ran": [a for a in answers if not a.failed and not ran[a.step.tag]],
        "a failed write that ran says so": [a for a in writes if ran[a.step.tag] and _denies(a)],
        "one audit record": [a for a in answers if len(audited.get(a.step.tag, ())) != 1],
        "most calls reach a server": [reached] * (reached < MIN_REACHED),
        "memory": [(first, last)] * (last.megabytes - first.megabytes > MAX_GROWTH_MB),
        "descriptors": [(first, last)] * (last.descriptors > first.descriptors + SPARE_DESCRIPTORS),
        "processes": [(first, last)] * (last.processes > first.processes),
        "no survivors": [evidence.survivors] * bool(evidence.survivors),
    }
    return {promise: examples[:3] for promise, examples in found.items() if examples}


def _is_own(answer):
    tags = set(_TAG.findall(answer.text))
    return tags <= {answer.step.tag} and (answer.failed or bool(tags))


def _denies(answer):
    """Whether its caller could take it that the write had no effect."""
    return answer.failed and not any(s in answer.text for s in ("Outcome unknown", "went wrong"))
