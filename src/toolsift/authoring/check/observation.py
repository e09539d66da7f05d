"""All that a run saw. The gates judge this, and touch nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

from toolsift.base.jsonvalue import JsonObject
from toolsift.catalog import Server, Tool
from toolsift.protocol.result import Result

Step: TypeAlias = Literal["invoke", "identify"]
STEPS: tuple[Step, ...] = ("invoke", "identify")


@dataclass(frozen=True, slots=True)
class ProbeCall:
    """A call of gate 2 or 3: the server's result, or why there is none."""

    tool: str = ""
    arguments: JsonObject = field(default_factory=dict)
    result: Result | None = None
    skipped: str = ""
    failed: str = ""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Observation:
    server: Server
    time: str
    fingerprint: str = ""
    via: Literal["direct", "gateway"] = "direct"
    about: str = ""
    """The name and version that the server gives itself."""
    unreachable: str = ""
    others: Mapping[str, Tool] = field(default_factory=dict)
    """Transitions that are composites or on other servers, by the name that the workflow uses."""
    barred: Mapping[str, str] = field(default_factory=dict)
    """Why each of these listed tools cannot be called."""
    readers: frozenset[str] = frozenset()
    undiscoverable: Mapping[str, str] = field(default_factory=dict)
    """Needed tools that the gateway does not offer, with its answer."""
    exchanges: Mapping[Step, ProbeCall] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @cached_property
    def tools(self) -> dict[str, Tool]:
        return {**self.others, **{tool.local_name: tool for tool in self.server.tools}}

    def probe_call(self, step: Step) -> ProbeCall:
        return self.exchanges.get(step) or ProbeCall(skipped="The server could not be listed.")

    def absence(self, name: str) -> str:
        """A missing tool as a dated observation: the list may be different by now."""
        from toolsift.catalog.names import nearest_names

        near = nearest_names(name, self.tools)
        hint = f" Nearest names: {', '.join(near)}." if near else ""
        count = len(self.server.tools)
        return f"{name} was not among the {count} tools listed at {self.time}.{hint}"
