"""What a script did, and the reply that is made of it.

A failed script is told its line, the cause, the form that works, the values in play and the
writes that have run, so that its next try is right and repeats nothing.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.config.sections.scripts import ScriptSettings
from toolsift.protocol.result import Result
from toolsift.results.paths import brief
from toolsift.results.shapes import outline
from toolsift.sources.script.rewrite import Program
from toolsift.sources.script.sandbox import MAX_OUTPUT, ScriptError
from toolsift.text.clip import truncate

_MAX_CAUSE = 2000
_MAX_RETURNS = 3
_MAX_WRITES = 6
_MAX_PRINTED = 1500
_MODULES = (
    "asyncio, base64, collections, copy, csv, dataclasses, datetime, decimal, functools, hashlib, "
    "itertools, json, math, random, re, statistics, time and typing"
)
_CURES = {
    r"No module named|cannot import name": f"The modules here are {_MODULES}.",
    r"PermissionError|not supported in this env": (
        "A script has no files, network or environment: call a tool that has."
    ),
    r"coroutine|not awaited": "Put `await` before call(), result() and asyncio.gather().",
    r"callable replacement": "Use re.sub(pattern, function, text), with the pattern as text.",
    r"module 'asyncio' has no": "Use `await asyncio.gather(*calls)`.",
    r"yield": "Build a list, and return it.",
    r"inherit|metaclass": "Use a class with no base, and raise ValueError or RuntimeError.",
    r"'exit'|'quit'|SystemExit|zero or one string": "End early with `return`.",
    r"isocalendar": 'Use strftime("%G-%V").',
    r"KeyError: slice|'(dict|list)' object has no attribute '(split|strip|replace)": (
        "The tool's text was data, so it came parsed. as_text(value) gives the text."
    ),
    r"string indices|'str' object has no attribute '(get|items|keys)'|list indices must": (
        "rows(value) gives a dict for each row of a table, a CSV text or a wrapped list."
    ),
    r"is not a read": "A script that writes goes to call_write_tool.",
    r"does not yet support|not yet supported": "This is a subset of Python: write it more plainly.",
}


@dataclass(slots=True)
class Call:
    name: str
    arguments: str
    """In short."""
    writes: bool
    state: str = "unknown"
    """Until it ends; then `done`, `failed`, or `unknown` if no reply came."""

    def end(self, result: Result) -> None:
        if result.failure != "outcome_unknown":
            self.state = "failed" if result.is_error else "done"


@dataclass
class Account:
    settings: ScriptSettings
    calls: list[Call] = field(default_factory=list)
    error: ScriptError | None = None
    out_of_time: bool = False
    unawaited: int = 0
    samples: dict[str, Any] = field(default_factory=dict)
    """The start of each variable on the line that failed."""
    returns: dict[str, str] = field(default_factory=dict)
    """The start of what each tool or stored result last gave, the latest last."""

    def begin(self, name: str, arguments: JsonObject, *, writes: bool) -> Call:
        short = {key: brief(value, 60) for key, value in islice(arguments.items(), 6)}
        self.calls.append(call := Call(truncate(name, 120), truncate(compact(short), 200), writes))
        return call

    def returned(self, origin: str, value: Any) -> None:
        self.returns.pop(origin, None)
        self.returns[origin] = outline(value)

    def reply(self, program: Program, printed: str, last: str | None) -> Result:
        if last and len(last) > MAX_OUTPUT:
            self.error = ScriptError("MemoryError", "its output is over the limit")
        if self.error or self.out_of_time:
            return Result.of_error("\n".join(self._failure(program, printed)))
        parts = [printed.removesuffix("\n")] if printed else []
        parts += [] if last is None else [last]
        if not parts:
            made = _tally([call for call in self.calls if call.state == "done"]) or "none"
            parts = [f"The script ran, and printed nothing. Calls done: {made}."]
        if self.unawaited:
            parts.append(f"{self.unawaited} call(s) were never awaited, so they were not made.")
        return Result.of_text("\n".join(parts))

    def _failure(self, program: Program, printed: str) -> list[str]:
        lines = self._cause(program)
        lines += self._writes()
        if self.error and self.error.kind not in ("RuntimeError", "TimeoutError", "MemoryError"):
            shown = {name: outline(value, counted=False) for name, value in self.samples.items()}
            lines += [f"{name} is {start}" for name, start in shown.items()]
            latest = list(self.returns.items())[-_MAX_RETURNS:]
            lines += [f"{origin} gave {start}" for origin, start in latest]
        if printed:
            cut = "…" * (len(printed) > _MAX_PRINTED)
            lines.append(f"It had printed:\n{cut}{printed[-_MAX_PRINTED:].rstrip()}")
        return lines

    def _cause(self, program: Program) -> list[str]:
        settings, error = self.settings, self.error
        if error is None:
            return [
                f"The script was stopped after {settings.max_seconds:g} s (scripts.max_seconds). "
                "Do less in one script, or make its calls side by side with asyncio.gather."
            ]
        cause = f"{error.kind}: {truncate(error.message, _MAX_CAUSE)}"
        cures = [cure for pattern, cure in _CURES.items() if re.search(pattern, cause)][:1]
        if error.kind == "TimeoutError" and "limit" in error.message:
            cause = f"it computed for over {settings.max_compute_seconds:g} s"
            cause += " (scripts.max_compute_seconds). Look for an endless loop."
        elif error.kind == "MemoryError":
            cause = f"it held over {settings.max_memory_mb} MB (scripts.max_memory_mb), or printed "
            cause += "over 10 MB. Keep only what you need."
        if error.line is None:
            return [f"The script failed: {cause}", *cures]
        line = truncate(program.line(error.line), 200)
        return [f"The script failed at line {error.line}: {line}", cause, *cures]

    def _writes(self) -> list[str]:
        lines = []
        for state, heading in (
            ("done", "Already run and not undone, so repeat none that writes"),
            ("unknown", "Sent with no reply, so check whether they took effect"),
        ):
            if calls := [call for call in self.calls if call.writes and call.state == state]:
                listed = [f"{call.name} {call.arguments}" for call in calls]
                if len(listed) > _MAX_WRITES:
                    listed[2:-2] = [f"… ({_tally(calls)} in all) …"]
                lines.append(f"{heading}: {'; '.join(listed)}")
        return lines or ["No write was done."]


def _tally(calls: list[Call]) -> str:
    counts = Counter(call.name for call in calls).most_common(20)
    return ", ".join(f"{count} of {name}" for name, count in counts)
