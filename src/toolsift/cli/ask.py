"""`toolsift ask`"""

import asyncio
import sys
import time
from contextlib import aclosing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolsift.agent import events
from toolsift.agent.conversation import Conversation
from toolsift.base.caller import Caller, Confirmation
from toolsift.base.errors import InputError, ModelError
from toolsift.base.files import write_file
from toolsift.base.jsonvalue import JsonObject, compact, encode
from toolsift.base.masking import Masker
from toolsift.catalog import read_catalog
from toolsift.catalog.hidden import strip_hidden
from toolsift.cli import common
from toolsift.cli.calls import warn_of_failures
from toolsift.cli.model_options import LoopOptions
from toolsift.text.clip import clip

if TYPE_CHECKING:
    from toolsift.agent.loop import Agent
    from toolsift.config import Config
    from toolsift.toolbox import Toolbox

TRACE_VERSION = 1

_STEP_WIDTH = 160


def command(
    loop: LoopOptions,
    request: Annotated[
        list[str] | None, typer.Argument(help="Leave it out to chat, or to read it from a pipe.")
    ] = None,
    *,
    where: common.ToolOptions,
    chat: Annotated[bool, typer.Option("--chat", help="Take each line as a request.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Run writes without asking.")] = False,
    read_only: Annotated[bool, typer.Option("--read-only", help="Offer only reads.")] = False,
    trace: Annotated[Path | None, typer.Option(help="Save every step as JSON lines.")] = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Show no steps.")] = False,
    as_json: common.JsonOption = False,
) -> None:
    """Have a model answer a request with your tools."""
    from toolsift.agent.loop import Agent
    from toolsift.toolbox import Toolbox

    chat = chat or (not request and sys.stdin.isatty())
    if chat and as_json:
        raise InputError("--json takes one request. Give it, or use --trace for a chat.")
    first = " ".join(request) if request else None if chat else sys.stdin.read()
    settings, model = loop.settings, loop.open_model()
    stated = where.load_config()
    toolbox = Toolbox(
        stated if yes else _asking_before_writes(stated),
        catalog=read_catalog(where.catalog) if where.catalog else None,
        read_only=read_only,
    )
    view = _View(toolbox.masker, streams=not as_json, shows_steps=not quiet)
    session = _Chat(Agent(toolbox, model, **settings), view, _Trace(trace, loop, toolbox.masker))
    answer = asyncio.run(session.run(first, chat=chat))
    if as_json and answer:
        common.print_json({**toolbox.masker.known_in(answer.as_json()), "calls": view.calls})
    raise typer.Exit(0 if chat or (answer and answer.ok) else 1)


def _asking_before_writes(config: "Config") -> "Config":
    """The user's own rules come first, so one that allows a write still does."""
    from toolsift.config.sections.policy import Rule

    rule = Rule(action="confirm", risk=("write", "destructive"), reason="`ask` without --yes")
    policy = config.policy.model_copy(update={"rules": (*config.policy.rules, rule)})
    return config.model_copy(update={"policy": policy})


class _Trace:
    def __init__(self, path: Path | None, loop: LoopOptions, masker: Masker) -> None:
        self._path, self._masker = path, masker
        self._started = time.monotonic()
        self._lines = [encode({"version": TRACE_VERSION, "setup": masker.known_in(loop.setup)})]
        self.save()  # A path that cannot be written fails before any token is spent.

    def add(self, entry: JsonObject) -> None:
        if self._path and entry["kind"] != "text":
            seconds = round(time.monotonic() - self._started, 3)
            self._lines.append(encode({"seconds": seconds, **self._masker.value(entry)}))

    def save(self) -> None:
        if self._path:
            write_file(self._path, b"\n".join([*self._lines, b""]), private=True)


@dataclass
class _View:
    """The answer goes to stdout and the steps to stderr."""

    masker: Masker
    streams: bool
    shows_steps: bool
    calls: list[JsonObject] = field(default_factory=list)
    _mid_line: bool = False

    def show(self, event: events.Event) -> None:
        if isinstance(event, events.Text):
            if self.streams:
                print(strip_hidden(event.text).replace("\r", ""), end="", flush=True)
                self._mid_line = not event.text.endswith("\n")
            return
        if self._mid_line:
            print(flush=True)
            self._mid_line = False
        if isinstance(event, events.Calling):
            self.calls.append({"tool": event.tool, "arguments": self.masker.value(event.arguments)})
        if self.shows_steps and (step := self._step(event)):
            line = clip(self.masker.text(strip_hidden(step[1])), _STEP_WIDTH)
            common.console(stderr=True).print(f"{step[0]:>7}  {line}", style="dim", soft_wrap=True)
        if isinstance(event, events.Answer) and not event.ok:
            common.warn(f"stopped ({event.reason}). {event.detail}")

    def _step(self, event: events.Event) -> tuple[str, str] | None:
        match event:
            case events.Shown(queries=(), left_out=left_out):
                no_room = f"; no room for {left_out:,} more" if left_out else ""
                return "tools", f"{len(event.tools):,} shown{no_room}"
            case events.Shown():
                return "search", ", ".join(event.tools) or "no tool fits"
            case events.Calling():
                return "call", f"{event.tool} {compact(self.masker.value(event.arguments))}"
            case events.Returned():
                return "error" if event.is_error else "result", f"{event.tool}: {event.text}"
            case events.Collapsed():
                return "context", f"{event.results} old result(s) set aside"
            case events.Answer(usage=usage):
                tokens = f"{usage.prompt_tokens:,} tokens in, {usage.output_tokens:,} out"
                return "done", f"{event.steps} step(s), {tokens}"
        return None


@dataclass
class _Chat:
    agent: "Agent"
    view: _View
    trace: _Trace
    conversation: Conversation = field(default_factory=Conversation)

    async def run(self, first: str | None, *, chat: bool) -> events.Answer | None:
        async with aclosing(self.agent.model), self.agent.toolbox as toolbox:
            await _get_ready(toolbox, index=self.agent.settings.strategy != "all")
            if not chat:
                return await self._answer(first or "")
            request = first or await _next_request()
            while request is not None:
                try:
                    await self._answer(request)
                except ModelError as error:
                    common.warn(str(error))
                request = await _next_request()
        return None

    async def _answer(self, request: str) -> events.Answer:
        def on_event(event: events.Event) -> None:
            self.view.show(event)
            self.trace.add(event.as_json())

        self.trace.add({"kind": "request", "text": request})
        caller = Caller(confirm=_confirm) if sys.stdin.isatty() else Caller()
        try:
            return await self.agent.run(
                request, conversation=self.conversation, caller=caller, on_event=on_event
            )
        except ModelError as error:
            self.trace.add({"kind": "error", "text": str(error)})
            raise
        finally:
            self.trace.save()


async def _get_ready(toolbox: "Toolbox", *, index: bool) -> None:
    with common.progress("Listing and indexing tools"):
        await toolbox.ready(index=index)
    warn_of_failures(toolbox)


async def _confirm(confirmation: Confirmation) -> bool:
    print(f"{strip_hidden(confirmation.message)}\n[y/N] ", end="", file=sys.stderr, flush=True)
    return (await _read_line()).strip().lower() in ("y", "yes")


async def _next_request() -> str | None:
    while True:
        if sys.stdin.isatty():
            print("> ", end="", file=sys.stderr, flush=True)
        line = await _read_line()
        if not line or line.strip().lower() in ("exit", "quit"):
            return None
        if line.strip():
            return line.strip()


async def _read_line() -> str:
    """In a daemon thread: Ctrl-C must not wait for a line that never comes."""
    import concurrent.futures
    import threading

    line: concurrent.futures.Future[str] = concurrent.futures.Future()

    def read() -> None:
        line.set_running_or_notify_cancel()
        try:
            line.set_result(sys.stdin.readline())
        except (OSError, ValueError):
            line.set_result("")

    threading.Thread(target=read, daemon=True).start()
    return await asyncio.wrap_future(line)
