"""One run of a script: the calls that it makes, its limits, and its reply.

When a script fails, no new call starts and those under way finish, so that its account is true.
"""

import asyncio
import keyword
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any, TypeVar

from toolsift.base.caller import Confirmation, with_stopped_clock
from toolsift.base.errors import InputError, Refusal
from toolsift.base.jsonvalue import JsonObject, compact, decode
from toolsift.base.tasks import BackgroundTasks
from toolsift.protocol.result import Result
from toolsift.results.codec import json_text
from toolsift.results.python_repr import repr_as_json
from toolsift.results.values import MEGABYTE, estimate_size, is_small, size_text
from toolsift.results.whole import rows_of, value_of
from toolsift.sources.script.account import Account
from toolsift.sources.script.prelude import LENT, SAMPLE
from toolsift.sources.script.rewrite import Program, prepare
from toolsift.sources.script.sandbox import Functions, Sandbox, ScriptError, Session
from toolsift.sources.source import CallContext
from toolsift.sources.texts import Texts

T = TypeVar("T")

_INLINE_CHARACTERS = 20_000
_INLINE_SCRIPT = 2000
_MEMORY_PER_CHARACTER = 4
_MAX_SAMPLES = 4
_CALL_FORM = 'Write await call("server__tool", {"parameter": value}).'


class Run:
    """Holds the script's calls, their account, and its waits for a person or the clock."""

    def __init__(
        self, script: str, params: JsonObject, context: CallContext, sandbox: Sandbox
    ) -> None:
        self._script = script
        self._params = params
        self._context = context
        self._sandbox = sandbox
        self._settings = sandbox.settings
        self._account = Account(self._settings)
        self._texts = Texts(context)
        self._slots = asyncio.Semaphore(self._settings.max_calls_at_once)
        self._tasks = BackgroundTasks()
        self._waits = BackgroundTasks()
        self._clock = asyncio.timeout(None)
        self._caller = with_stopped_clock(context.caller, self._clock)
        self._session: Session | None = None
        self._semaphores: list[asyncio.Semaphore] = []
        self._asked = 0
        self._failed = False
        self._fault: Exception | None = None

    async def answer(self) -> Result:
        program = await _compute(len(self._script) > _INLINE_SCRIPT, prepare, self._script)
        async with AsyncExitStack() as held:
            # One inside another takes no place: it could wait for ever on its own caller's.
            if not self._context.nested:
                await held.enter_async_context(self._sandbox.place(self._caller.user))
            try:
                async with self._clock:
                    now = asyncio.get_running_loop().time()
                    self._clock.reschedule(now + self._settings.max_seconds)
                    last = await self._run(program)
            except TimeoutError:
                last, self._account.out_of_time = None, True
            finally:
                self._failed = True
                self._waits.cancel()
                self._tasks.cancel()
                await self._tasks.wait()
        if self._fault:
            raise self._fault
        printed = self._session.printed if self._session else ""
        return self._account.reply(program, printed, last)

    async def _run(self, program: Program) -> str | None:
        last = None
        functions: Functions = {
            "_ask": self._ask,
            "_ask_now": self._ask,
            "_sleep": self._sleep,
            "_sleep_now": self._sleep,
            "_semaphore_now": self._semaphore,
            "_acquire": self._acquire,
            "_release_now": self._release,
        }
        async with self._sandbox.session(functions) as session:
            self._session = session
            try:
                inputs = {"_params": compact(self._params)}
                last = await session.run(program.code, program.prelude, inputs)
                if program.defers:
                    self._account.unawaited = await session.run("_unawaited[0]")
            except ScriptError as error:
                self._account.error, self._failed = error, True
                self._waits.cancel()
                await self._sample(session, program, error)
        await self._tasks.wait()
        return last if isinstance(last, str | None) else repr(last)

    async def _sample(self, session: Session, program: Program, error: ScriptError) -> None:
        """Look at the variables of the line that failed. Those of a function have gone."""
        if error.kind not in (
            "KeyError",
            "IndexError",
            "TypeError",
            "AttributeError",
            "ValueError",
        ):
            return
        names = [name for name in program.names_on(error.line or 0) if not keyword.iskeyword(name)]
        samples = self._account.samples
        for name in names[:12]:
            with suppress(ScriptError, ValueError, TypeError):
                if len(samples) < _MAX_SAMPLES:
                    samples[name] = decode(await session.run(f"_dumps(_sample({name}))", SAMPLE))

    async def _ask(self, kind: str, sent: str) -> str:
        """All that a script asks of the host. What this raises, the script can catch."""
        if not isinstance(sent, str) or len(sent) > self._largest:
            raise ValueError(f"a script can send at most {size_text(self._largest)} at a time")
        heavy = len(sent) > _INLINE_CHARACTERS
        given, named = await _compute(heavy, decode, sent)
        try:
            if kind in ("call", "result"):
                return await self._fetch(kind, given, named)
            if kind in LENT and len(sent) <= MEGABYTE:
                return await asyncio.to_thread(
                    lambda: json_text(resolve_name(kind)(*given, **named))
                )
            if kind in LENT:
                raise ValueError(f"{kind} takes at most 1 MB here")
            work = {"rows": rows_of, "as_text": self._texts.text_of, "literal": _literal}[kind]
            return await asyncio.to_thread(lambda: json_text(work(*given)))
        except (InputError, Refusal) as error:
            raise RuntimeError(str(error)) from None

    async def _sleep(self, seconds: float) -> None:
        """In a task of the run's, so that it ends with the run."""
        await self._waits.start(asyncio.sleep(float(seconds)))

    async def _semaphore(self, size: int) -> int:
        self._semaphores.append(asyncio.Semaphore(size))
        return len(self._semaphores) - 1

    async def _acquire(self, number: int) -> None:
        await self._waits.start(self._semaphores[number].acquire())

    async def _release(self, number: int) -> None:
        self._semaphores[number].release()

    async def _fetch(self, kind: str, given: list[Any], named: JsonObject) -> str:
        self._asked += 1
        if self._asked > self._settings.max_calls:
            raise RuntimeError(
                f"A script may make {self._settings.max_calls} calls (scripts.max_calls), so this "
                "one was not made. Do the rest in another script."
            )
        if kind == "call":
            name, arguments = _call_arguments(given, named)
            work = self._call(name, arguments)
        else:
            name = _handle(given, named)
            work = self._stored(name)
        result = await asyncio.shield(self._tasks.start(work))
        if result.is_error:
            reason = result.text or "it gave no reason"
            raise RuntimeError(reason if name in reason[:200] else f"{name} failed: {reason}")
        heavy = not is_small(result.raw, _INLINE_CHARACTERS)
        return await _compute(heavy, self._taken, f'{kind}("{name}")', result)

    def _taken(self, origin: str, result: Result) -> str:
        if (size := max(map(estimate_size, result.raw.values()), default=0)) > self._largest:
            raise RuntimeError(
                f"{origin} gave {size_text(size)}, which is more than a script can hold "
                "(scripts.max_memory_mb). Ask the tool for less, or use read_result."
            )
        value = value_of(result)
        self._texts.keep(result)
        self._account.returned(origin, value)
        return json_text(value)

    async def _stored(self, handle: str) -> Result:
        async with self._slots:
            return await self._context.stored(handle)

    async def _call(self, name: str, arguments: JsonObject) -> Result:
        async with self._slots:
            arguments = await self._texts.fitted(name, arguments)
            if self._failed:
                return Result.of_error("The script has ended.")
            call = self._account.begin(name, arguments, writes=not self._context.reads(name))
            caller = self._caller
            if caller.confirm:
                caller = replace(caller, confirm=self._confirm)
            try:
                result = await self._context.call(name, arguments, caller=caller)
            except Exception as fault:
                # It is the caller's own, from a callback. No script may catch it and go on.
                self._fault, self._failed = self._fault or fault, True
                return Result.of_error("The script has ended.")
            call.end(result)
            return result

    async def _confirm(self, question: Confirmation) -> bool:
        """Nobody is kept answering for a script that has failed."""

        async def ask() -> bool:
            confirm = self._caller.confirm
            return confirm is not None and not self._failed and await confirm(question)

        asking = self._waits.start(ask())
        try:
            await asyncio.wait([asking])
            return not asking.cancelled() and asking.result()
        finally:
            asking.cancel()

    @property
    def _largest(self) -> int:
        return self._settings.max_memory_mb * MEGABYTE // _MEMORY_PER_CHARACTER


async def _compute(heavy: bool, work: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.to_thread(work, *arguments) if heavy else work(*arguments)


def _call_arguments(given: list[Any], named: JsonObject) -> tuple[str, JsonObject]:
    """`call(name, arguments)`, by place or by keyword, or with the arguments as keywords."""
    if len(given) == 1 and isinstance(given[0], dict) and not named:
        given, named = [], dict(given[0])
    name, *rest = given or [named.pop("name", None) or named.pop("tool", None)]
    if not rest and len(named) == 1 and isinstance(named.get("arguments"), dict):
        rest = [named.pop("arguments")]
    arguments = rest[0] if rest and rest[0] is not None else {}
    if not isinstance(name, str) or len(rest) > 1 or not isinstance(arguments, dict):
        raise TypeError(f"call() takes a tool's name and a dict. {_CALL_FORM}")
    return name, {**arguments, **named}


def _handle(given: list[Any], named: JsonObject) -> str:
    values = [*given, *named.values()]
    if len(values) != 1 or not isinstance(values[0], str):
        raise TypeError("result() takes only the `result` of a shortened reply, and gives it all.")
    return values[0].strip().removeprefix("toolsift://result/")


def _literal(text: str) -> Any:
    return decode(repr_as_json(f"[[{text}]]") or "")[0][0]
