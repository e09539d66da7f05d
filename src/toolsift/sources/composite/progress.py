"""What a composite has done so far, and the account of it when a step fails."""

from collections.abc import Mapping

from toolsift.config.sections.composites import StepSettings

_MAX_REASON = 1200
_MAX_FAILURES = 3


class Progress:
    def __init__(self, name: str, steps: Mapping[str, StepSettings]) -> None:
        self._name = name
        self._steps = steps
        self._planned: dict[str, int] = {}
        self._done: dict[str, list[int]] = {}
        self._failures: list[tuple[str | None, int | None, str]] = []

    @property
    def failed(self) -> bool:
        return bool(self._failures)

    def plan(self, step: str, calls: int) -> None:
        self._planned[step] = calls

    def finish(self, step: str, number: int) -> None:
        self._done.setdefault(step, []).append(number)

    def fail(self, step: str | None, reason: str, number: int | None = None) -> None:
        """Without a step, it is the answer that could not be made."""
        self._failures.append((step, number, reason))

    def account(self) -> str:
        lines = [self._failure(*failure) for failure in self._failures[:_MAX_FAILURES]]
        if others := self._failures[_MAX_FAILURES:]:
            lines.append(f"Also failed: {', '.join(self._place(s, n) for s, n, _ in others)}.")
        done = [self._finished(step) for step in self._steps if step in self._done]
        lines.append(
            f"Already done, and not undone: {'; '.join(done)}." if done else "No step was finished."
        )
        tried = {*self._done, *(step for step, _, _ in self._failures)}
        if left := [step for step in self._steps if step not in tried]:
            lines.append(f"Not run: {', '.join(left)}.")
        return "\n".join(lines)

    def _failure(self, step: str | None, number: int | None, reason: str) -> str:
        if len(reason) > _MAX_REASON:
            reason = f"{reason[:_MAX_REASON]}… (cut by toolsift from {len(reason):,} characters)"
        return f"{self._name} failed at {self._place(step, number)}: {reason}"

    def _place(self, step: str | None, number: int | None) -> str:
        if step is None:
            return "its answer (`returns`)"
        item = f", item {number}" if number and self._steps[step].for_each else ""
        return f"step `{step}` ({self._steps[step].tool}{item})"

    def _finished(self, step: str) -> str:
        settings, numbers = self._steps[step], sorted(self._done[step])
        if not settings.for_each:
            return f"{step} ({settings.tool})"
        if len(numbers) == self._planned[step]:
            return f"{step} ({settings.tool}, all {len(numbers)} calls)"
        return f"{step} ({settings.tool}, only items {', '.join(map(str, numbers))})"
