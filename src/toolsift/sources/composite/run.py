"""Running a composite: each step starts as soon as those that it reads are done."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeAlias, TypeVar

from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.config.expressions import fill, project
from toolsift.config.sections.composites import CompositeSettings, StepSettings
from toolsift.protocol.result import Result
from toolsift.results.size import is_light
from toolsift.sources.composite.progress import Progress
from toolsift.sources.composite.values import step_value

RunStep: TypeAlias = Callable[[str, JsonObject], Awaitable[Result]]

MAX_CALLS_AT_ONCE = 8

# Config refuses circles that it can see. One made through a renamed tool is caught here.
_running: ContextVar[tuple[str, ...]] = ContextVar("composites", default=())

T = TypeVar("T")


async def run_composite(
    name: str, settings: CompositeSettings, arguments: JsonObject, run_step: RunStep
) -> JsonObject:
    """The composite's MCP result. `arguments` have passed its schema."""
    if name in _running.get():
        return Result.of_error(f"{name} calls itself. Its steps need fixing in the config.").raw
    token = _running.set((*_running.get(), name))
    try:
        return (await _Run(name, settings, arguments, run_step).answer()).raw
    finally:
        _running.reset(token)


class _Run:
    def __init__(
        self, name: str, settings: CompositeSettings, arguments: JsonObject, run_step: RunStep
    ) -> None:
        defaults = {key: s["default"] for key, s in settings.parameters.items() if "default" in s}
        self._settings = settings
        self._run_step = run_step
        self._scope: JsonObject = {"params": {**defaults, **arguments}}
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
                values = await _side_by_side(self._call(name, step, *call) for call in calls)
                self._scope[name] = values if step.for_each else next(iter(values), None)
        except ValueError as error:
            self._progress.fail(name, str(error))
        self._ended[name].set()

    async def _call(
        self, name: str, step: StepSettings, number: int, item: Any, arguments: JsonObject
    ) -> Any:
        # After a failure nothing new starts. Calls under way finish, so that the account is true.
        async with self._slots:
            if self._progress.failed:
                return None
            result = await self._run_step(step.tool, arguments)
            if result.is_error and not (step.optional and result.failure is None):
                self._progress.fail(name, result.text or "it gave no reason", number)
                return None
        if result.is_error:
            return None
        self._progress.finish(name, number)
        self._heavy = self._heavy or _is_large(result)
        try:
            return await self._compute(partial(_kept, step, result, {**self._scope, "item": item}))
        except ValueError as error:
            self._progress.fail(name, f"the call ran, but {error}", number)
            return None


def _plan(step: StepSettings, scope: JsonObject) -> list[tuple[int, Any, JsonObject]]:
    """Every call's arguments, made before the first is sent, so that a bad one stops them all."""
    items = project(step.for_each, scope) if step.for_each else [None]
    if not isinstance(items, list | None):
        raise ValueError(f"`for_each: {step.for_each}` did not give a list")
    calls = []
    for number, item in enumerate(items or [], 1):
        local = {**scope, "item": item}
        if step.when is None or _is_true(project(step.when, local)):
            calls.append((number, item, fill(step.arguments, local)))
        if len(calls) > step.max_items:
            raise ValueError(
                f"it would make more than {step.max_items} calls, its `max_items`, "
                "so it made none. Narrow the request"
            )
    return calls


def _is_true(value: Any) -> bool:
    """As in JMESPath, where zero is true."""
    return bool(value) or type(value) in (int, float)


def _is_large(result: Result) -> bool:
    return not is_light(result.raw, 50_000)


def _kept(step: StepSettings, result: Result, scope: JsonObject) -> Any:
    value = step_value(result)
    return value if step.keep is None else project(step.keep, {**scope, "result": value})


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
