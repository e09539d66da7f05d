"""Composites: outcome tools that run several tools in one call, and give one answer.

Each step starts as soon as those that it reads are done, and is a call through the pipeline. A
composite that is a script runs as any script does.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias, TypeVar

from toolsift.base.jsonvalue import JsonObject, as_object, compact, digest
from toolsift.catalog import Server, Tool
from toolsift.catalog.names import COMPOSITES
from toolsift.config.expressions import (
    Reference,
    fill,
    project,
    shape_references,
    template_references,
)
from toolsift.config.sections.composites import CompositeSettings, StepSettings
from toolsift.protocol.result import Result
from toolsift.results.shapes import outline
from toolsift.results.values import is_small
from toolsift.results.whole import value_of
from toolsift.sources.script import ScriptSource
from toolsift.sources.source import CallContext, Source
from toolsift.sources.texts import Texts

RunStep: TypeAlias = Callable[[str, JsonObject], Awaitable[Result]]
OnStep: TypeAlias = Callable[[JsonObject], None]
T = TypeVar("T")

_log = logging.getLogger(__name__)

MAX_CALLS_AT_ONCE = 8
_MAX_REASON = 1200
_MAX_FAILURES = 3


class CompositeSource(Source):
    """The config's composites. Each is listed under the server that its own name gives."""

    def __init__(self, composites: Mapping[str, CompositeSettings], scripts: ScriptSource) -> None:
        self._scripts = scripts
        tools = {composite_tool(name, each): each for name, each in composites.items()}
        self._settings = {tool.origin: settings for tool, settings in tools.items()}
        self.server = Server(COMPOSITES, tuple(tools))

    async def call(self, tool: Tool, arguments: JsonObject, context: CallContext) -> JsonObject:
        settings, texts = self._settings[tool.origin], Texts(context)
        if settings.script is not None:
            params = {**dict.fromkeys(settings.parameters), **settings.defaults, **arguments}
            return await self._scripts.run(settings.script, params, context)

        async def run_step(name: str, given: JsonObject) -> Result:
            texts.keep(result := await context.call(name, await texts.fitted(name, given)))
            return result

        return await run_composite(
            tool.name, settings, arguments, run_step, context.note, context.caller.on_step
        )


def composite_tool(name: str, settings: CompositeSettings) -> Tool:
    answer = settings.steps if settings.returns is None else as_object(settings.returns)
    work = settings.model_dump(
        mode="json", include={"steps", "script", "returns"}, exclude_defaults=True
    )
    return Tool.composite(
        *(name, settings.description.strip(), settings.input_schema),
        steps=settings.calls,
        replaces=settings.replaces,
        returns=tuple(map(str, answer)),
        steps_digest=digest(work)[:16],
    )


async def run_composite(
    name: str,
    settings: CompositeSettings,
    arguments: JsonObject,
    run_step: RunStep,
    note: Callable[[str], None] = lambda text: None,
    on_step: OnStep | None = None,
) -> JsonObject:
    """The composite's MCP result. `arguments` have passed its schema."""
    return (await _Run(name, settings, arguments, run_step, note, on_step).answer()).raw


class _Run:
    """One run: the values of the steps that are done, and an event for each step's end."""

    def __init__(
        self,
        name: str,
        settings: CompositeSettings,
        arguments: JsonObject,
        run_step: RunStep,
        note: Callable[[str], None],
        on_step: OnStep | None,
    ) -> None:
        self._name = name
        self._note = note
        self._on_step = on_step
        self._settings = settings
        self._run_step = run_step
        self._scope: JsonObject = {"params": {**settings.defaults, **arguments}}
        self._ended = {step: asyncio.Event() for step in settings.steps}
        self._slots = asyncio.Semaphore(MAX_CALLS_AT_ONCE)
        self._progress = Progress(name, settings.steps)
        self._heavy = False

    async def answer(self) -> Result:
        await _side_by_side(self._step(name, step) for name, step in self._settings.steps.items())
        if not self._progress.failed:
            try:
                return Result.of_text(await self._compute(self._answer_text))
            except ValueError as error:
                self._progress.fail(None, str(error))
        return Result.of_error(self._progress.account())

    def _answer_text(self) -> str:
        if self._settings.returns is None:
            return compact({name: self._scope[name] for name in self._settings.steps})
        value = project(self._settings.returns, self._scope)
        return value if isinstance(value, str) else compact(value)

    async def _compute(self, work: Callable[[], T]) -> T:
        return await asyncio.to_thread(work) if self._heavy else work()

    async def _step(self, name: str, step: StepSettings) -> None:
        for needed in step.needs:
            await self._ended[needed].wait()
        try:
            if not self._progress.failed:
                calls = await self._compute(partial(_plan, step, self._scope))
                self._progress.plan(name, len(calls))
                if not calls:
                    self._trace(name, skipped=True)
                values = await _side_by_side(self._call(name, step, *call) for call in calls)
                if (
                    step.keep is not None
                    and values
                    and not self._progress.failed
                    and all(map(_is_null, values))
                ):
                    _log.warning("`keep` of step `%s` gave only nulls. Check its path.", name)
                self._scope[name] = values if step.for_each else next(iter(values), None)
        except ValueError as error:
            self._progress.fail(name, str(error))
            self._trace(name, error=str(error))
        self._ended[name].set()

    def _trace(self, name: str, **facts: Any) -> None:
        if self._on_step:
            tool = self._settings.steps[name].tool
            self._on_step({"composite": self._name, "step": name, "tool": tool, **facts})

    def _note_left_out(self, name: str, step: StepSettings, sent: JsonObject) -> None:
        """A filter that is left out widens the answer, which then passes for the one asked for."""
        for key, template in _left_out(step.arguments, sent):
            if read := _steps_read(step, template_references(template)):
                self._note(
                    f"Note: {self._name} called {step.tool} (step `{name}`) without `{key}`, "
                    f"because `{'`, `'.join(read)}` gave nothing for it. The answer may cover "
                    "more than, or something other than, what was asked for."
                )

    async def _call(
        self, name: str, step: StepSettings, number: int, item: Any, arguments: JsonObject
    ) -> Any:
        # After a failure nothing new starts. Calls under way finish, so that the account is true.
        async with self._slots:
            if self._progress.failed:
                return None
            result = await self._run_step(step.tool, arguments)
            if result.is_error:
                self._trace(name, arguments=arguments, error=result.text)
            else:
                self._note_left_out(name, step, arguments)
            if result.is_error and not (step.optional and result.failure is None):
                reason = result.text or "it gave no reason"
                if result.failure == "invalid_arguments":
                    reason = _nulls(step, arguments, self._scope) + reason
                self._progress.fail(name, reason, number)
                return None
        if result.is_error:
            return None
        self._progress.finish(name, number)
        self._heavy = self._heavy or _is_large(result)
        value = kept = await self._compute(partial(value_of, result))
        try:
            if step.keep is not None:
                scope = {**self._scope, "item": item, "result": value}
                kept = await self._compute(partial(project, step.keep, scope))
        except ValueError as error:
            self._progress.fail(name, f"the call ran, but {error}", number)
            self._trace(name, arguments=arguments, result=value, error=str(error))
            return None
        before = {} if step.keep is None else {"result": value}
        self._trace(name, arguments=arguments, **before, value=kept)
        if step.requires_result:
            scope = {**self._scope, "item": item, "result": kept}
            try:
                await self._compute(partial(_require, step, scope))
            except ValueError as error:
                self._progress.fail(name, f"{error}{_absent(step, value)}", number)
        return kept


def _plan(step: StepSettings, scope: JsonObject) -> list[tuple[int, Any, JsonObject]]:
    """Every call's arguments, made before the first is sent, so that a bad one stops them all."""
    of_each_item = any(name == "item" for name, _ in shape_references(step.require))
    if step.for_each and not (of_each_item or step.requires_result):
        _require(step, scope)
    items = project(step.for_each, scope) if step.for_each else [None]
    if not isinstance(items, list | None):
        raise ValueError(f"`for_each: {step.for_each}` did not give a list")
    calls = []
    for number, item in enumerate(items or [], 1):
        local = {**scope, "item": item}
        if step.when is None or _is_true(project(step.when, local)):
            if (of_each_item or not step.for_each) and not step.requires_result:
                _require(step, local, number if step.for_each else None)
            calls.append((number, item, fill(step.arguments, local)))
        if len(calls) > step.max_items:
            raise ValueError(
                f"it would make more than {step.max_items} calls, its `max_items`, "
                "so it made none. Narrow the request"
            )
    return calls


def _require(step: StepSettings, scope: JsonObject, number: int | None = None) -> None:
    if step.require is not None and not _is_true(value := project(step.require, scope)):
        which = f" for item {number}" if number else ""
        end = "." if step.requires_result else ", so it made no call."
        reason = f"it requires `{step.require}`, which gave {compact(value)}{which}{end}"
        with suppress(ValueError):  # A message that cannot be made gives way to the plain one.
            reason = str(fill(step.otherwise or "", scope) or reason)
        raise ValueError(reason)


def _left_out(template: Any, sent: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The path and the template of each argument, at any depth, whose expression gave null."""
    if isinstance(template, list):
        for position, (child, filled) in enumerate(zip(template, sent, strict=True)):
            yield from _left_out(child, filled, f"{path}[{position}]")
    elif isinstance(template, dict):
        for key, child in template.items():
            place = f"{path}.{key}" if path else key
            yield from _left_out(child, sent[key], place) if key in sent else [(place, child)]


def _steps_read(step: StepSettings, references: set[Reference]) -> list[str]:
    names = {name for name, _ in references}
    if "item" in names:
        names |= {name for name, _ in shape_references(step.for_each)}
    return sorted(names & step.needs)


def _nulls(step: StepSettings, sent: JsonObject, scope: JsonObject) -> str:
    """Which arguments were left out as null, and what the steps that they read hold."""
    lines = []
    for key, template in _left_out(step.arguments, sent):
        read = _steps_read(step, template_references(template))
        held = "".join(f" `{name}` is {outline(scope.get(name))}." for name in read)
        lines.append(f"`{template}` gave null, so `{key}` was left out.{held}\n")
    return "".join(lines)


def _absent(step: StepSettings, value: Any) -> str:
    """A reply of another shape must not pass for one that found nothing."""
    read = {key for name, key in shape_references(step.keep) if name == "result" and key}
    if absent := sorted(read.difference(as_object(value))):
        return f" The reply has no `{'`, `'.join(absent)}`, which `keep` reads."
    return ""


def _is_null(kept: Any) -> bool:
    return all(one is None for one in kept.values()) if isinstance(kept, dict) else kept is None


def _is_true(value: Any) -> bool:
    """As in JMESPath, where zero is true."""
    return bool(value) or type(value) in (int, float)


def _is_large(result: Result) -> bool:
    return not is_small(result.raw, 50_000)


async def _side_by_side(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Like a task group, but an exception comes out as itself, for the caller to handle."""
    tasks = [asyncio.ensure_future(one) for one in work]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise


class Progress:
    """What a composite has done so far, for the account of it when a step fails."""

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
