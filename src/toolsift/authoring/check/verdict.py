"""A gate's verdict, and what a pass does not prove."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from toolsift.base.jsonvalue import JsonObject

Status: TypeAlias = Literal["pass", "fail", "skip"]

GATES = {
    1: (
        "discovery",
        "that a tool can run, that the credentials allow it, or that the list is current",
    ),
    2: ("invocation", "that nothing was written, or that any other tool works"),
    3: ("identity", "that the resource is complete, current or the only match"),
    4: ("readability", "that the values are true"),
    5: ("reachability", "that no unnamed prerequisite exists, or that a transition will succeed"),
}


@dataclass(frozen=True, slots=True)
class Verdict:
    gate: int
    status: Status
    evidence: tuple[str, ...]
    ran: str = "no call"
    read: str = "nothing"
    prerequisites: tuple[JsonObject, ...] = ()

    @property
    def name(self) -> str:
        return GATES[self.gate][0]

    @property
    def does_not_prove(self) -> str:
        return GATES[self.gate][1]


def worst(statuses: Iterable[Status]) -> Status:
    """Skipped is never passed."""
    return min(statuses, key=("fail", "skip", "pass").index, default="skip")
