"""The worker processes of pydantic-monty, and running code in one.

Code there has no files, network or environment. It reaches only the functions that it is given.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias
from weakref import WeakValueDictionary

from toolsift.base.errors import SourceError
from toolsift.config.sections.scripts import ScriptSettings
from toolsift.results.values import MEGABYTE

if TYPE_CHECKING:
    from pydantic_monty import AsyncMonty, AsyncMontySession, ResourceLimits

Functions: TypeAlias = Mapping[str, Callable[..., Awaitable[Any]]]

MAX_OUTPUT = 10 * MEGABYTE
_QUEUE_SECONDS = 30
_MAX_WORKERS = 256
_BLOCKING = "_now"
"""A host function whose name ends so gives its value with no `await`."""


@dataclass
class ScriptError(Exception):
    kind: str
    """The name of the exception's type."""
    message: str
    line: int | None = None
    """In the code that was last run."""


class Session:
    """One script's interpreter. Names last from one `run` to the next, and so does the output."""

    def __init__(self, session: "AsyncMontySession", functions: Functions) -> None:
        from pydantic_monty import CollectString

        self._session = session
        self._functions = dict(functions)
        self._printed = CollectString(MAX_OUTPUT)
        self._runs = 0

    @property
    def printed(self) -> str:
        return self._printed.output

    async def run(self, code: str, prelude: str = "", inputs: dict[str, Any] | None = None) -> Any:
        """The value of its last expression. Raises `ScriptError`, with a line of `code`."""
        import pydantic_monty as monty

        filename = f"<python-input-{self._runs}>"
        self._runs += 1
        code, skipped = f"{prelude}\n{code}", prelude.count("\n") + 1
        try:
            step = await self._session.feed_start(
                code, inputs=inputs, external_lookup=self._functions, print_callback=self._printed
            )
            while not isinstance(step, monty.MontyComplete):
                if isinstance(step, monty.AsyncFunctionSnapshot) and self._blocks(step):
                    step = await step.resume(await self._outcome(step))
                else:
                    step = await step.resume_auto()
            return step.output
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            frames = (frame for frame in error.traceback() if frame.filename == filename)
            lines = [frame.line - skipped for frame in frames if frame.line > skipped]
            kind, message = type(error.exception()).__name__, error.display("msg")
            raise ScriptError(kind, message, lines[-1] if lines else None) from None
        except monty.MontyCrashedError as error:
            kind = "TimeoutError" if error.timed_out else "MemoryError"
            raise ScriptError(kind, "its worker ended: a limit was exceeded") from None
        except monty.MontyError as error:
            raise ScriptError("RuntimeError", str(error)) from None

    def _blocks(self, step: Any) -> bool:
        return step.function_name in self._functions and step.function_name.endswith(_BLOCKING)

    async def _outcome(self, step: Any) -> Any:
        try:
            return {"return_value": await self._functions[step.function_name](*step.args)}
        except (LookupError, RuntimeError, TypeError, ValueError) as error:
            return {"exception": error}


class Sandbox:
    """Holds the pool of workers, started on first use, and the places for scripts to run in."""

    def __init__(self, settings: ScriptSettings) -> None:
        self.settings = settings
        self._pool: AsyncMonty | None = None
        self._starting = asyncio.Lock()
        self._places = asyncio.Semaphore(settings.max_running)
        self._shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def place(self, user: str) -> AsyncIterator[None]:
        """Wait for a turn to run a script. Raises `SourceError`."""
        share = asyncio.Semaphore(max(1, self.settings.max_running // (2 if user else 1)))
        async with AsyncExitStack() as held:
            try:
                async with asyncio.timeout(_QUEUE_SECONDS):
                    await held.enter_async_context(self._shares.setdefault(user, share))
                    await held.enter_async_context(self._places)
            except TimeoutError:
                raise SourceError(
                    "Too many scripts are running (scripts.max_running). Nothing was run. "
                    "Try again when one has ended."
                ) from None
            yield

    @asynccontextmanager
    async def session(self, functions: Functions) -> AsyncIterator[Session]:
        """Leaving it while code runs kills the worker. Raises `SourceError`."""
        limits: ResourceLimits = {
            "max_feed_duration_secs": self.settings.max_compute_seconds,
            "max_memory": self.settings.max_memory_mb * MEGABYTE,
            "max_suspensions": 10_000 + 10 * self.settings.max_calls,
        }
        pool = self._pool or await self._start()
        async with pool.checkout(limits=limits) as session:
            yield Session(session, functions)

    async def _start(self) -> "AsyncMonty":
        async with self._starting:
            try:
                monty = await asyncio.to_thread(import_module, "pydantic_monty")
                pool: AsyncMonty = (
                    self._pool or await monty.AsyncMonty(max_processes=_MAX_WORKERS).__aenter__()
                )
            except (ImportError, OSError, RuntimeError) as error:
                raise SourceError(
                    f"Scripts cannot run here, as their sandbox did not start: {error}. It is the "
                    "package pydantic-monty, which has no build for Windows on Arm. Nothing was "
                    "run. Call each tool by its `name` instead."
                ) from None
            self._pool = pool
            return pool

    async def aclose(self) -> None:
        if self._pool:
            await self._pool.__aexit__(None, None, None)
            # The library's thread that woke us needs the GIL once more, and aborts the process
            # if Python has begun to exit by then.
            await asyncio.sleep(0.05)
