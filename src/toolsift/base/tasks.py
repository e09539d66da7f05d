"""Background tasks that are kept from the garbage collector, and ended with their owner."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import suppress
from contextvars import Context
from typing import Any, TypeVar

T = TypeVar("T")


class BackgroundTasks(set["asyncio.Task[Any]"]):
    """The tasks that are still running. The event loop itself holds only weak references."""

    def start(
        self, work: Coroutine[Any, Any, T], *, context: Context | None = None
    ) -> "asyncio.Task[T]":
        task = asyncio.create_task(work, context=context)
        self.add(task)
        task.add_done_callback(self.discard)
        return task

    def cancel(self) -> None:
        for task in self:
            task.cancel()

    async def wait(self) -> None:
        """Until all have ended, those that start meanwhile too. Their errors are not raised."""
        while running := [task for task in self if not task.done()]:
            await asyncio.gather(*map(asyncio.shield, running), return_exceptions=True)


async def within(seconds: float | None, work: Awaitable[object]) -> bool:
    """Whether the work ended in time. If not, it is cancelled."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await work
            return True
    return False


async def run_workers(items: Iterable[T], work: Callable[[T], Awaitable[None]], count: int) -> None:
    """Work on each item, `count` at a time. The first error stops the rest, and is raised."""
    waiting = iter(items)

    async def worker() -> None:
        for item in waiting:
            await work(item)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(count):
                group.create_task(worker())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
