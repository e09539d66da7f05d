"""A model's calls: read into actions, screened for repeats, run, and answered as text."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from toolsift.agent.chat import ToolCall, parse_object
from toolsift.agent.disclosed import DisclosedTools
from toolsift.agent.events import Calling, Returned, Stop
from toolsift.agent.schemas import own_arguments
from toolsift.base.caller import Ended
from toolsift.base.errors import Refusal
from toolsift.base.jsonvalue import JsonObject, as_object, compact, digest
from toolsift.catalog import Catalog
from toolsift.catalog.providers import ProviderRules
from toolsift.protocol.result import Result
from toolsift.text.clip import truncate
from toolsift.toolbox.model_tools import (
    CALL,
    CALL_READ,
    CALL_TOOLS,
    CALL_WRITE,
    SEARCH,
    TOOLS,
    Handlers,
)

MAX_TRIES = 3
MAX_PARALLEL_CALLS = 16
_SHOWN_CHARACTERS = 2000

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_DOUBLE_WRITE = "Not run again: you have just made this very call. Use its result."


@dataclass(frozen=True, slots=True)
class Action:
    """One call that the model asked for: of toolsift's own tool, or a server's by its full name."""

    id: str
    name: str
    arguments: JsonObject
    problem: str = ""
    """Why it cannot be run, in words for the model."""
    cut: bool = False
    chooses: bool = False
    """It names a tool whose parameters the model has yet to see, so it only selects."""
    read_only: bool = False


def read_call(call: ToolCall, catalog: Catalog, rules: ProviderRules, *, cut: bool) -> Action:
    """`cut` says that the reply hit its token limit within this call."""
    arguments = parse_object(call.arguments.strip() or "{}")
    if cut or arguments is None:
        cause = "were cut off by the output limit" if cut else "are not one whole JSON object"
        problem = f"Not run: the arguments {cause}. Send the call again, shorter."
        return Action(call.id, call.name, {}, problem, cut=True)
    name = call.name
    if name in CALL_TOOLS:
        try:
            target = TOOLS[name].repair(arguments)
        except Refusal as refusal:
            return Action(call.id, name, arguments, str(refusal))
        if "script" in target:
            return Action(call.id, name, target)
        name, arguments = target["name"], target["arguments"]
    if name not in TOOLS and (tool := catalog.get(name)):
        name, arguments = tool.name, own_arguments(arguments, tool.input_schema, rules)
    return Action(call.id, name, arguments, read_only=call.name == CALL_READ)


def result_text(result: Result, *, with_images: bool = False) -> str:
    """A result as a model reads it, with a word on each block that is not text."""
    lines = [result.text] if result.text else []
    for block in result.content:
        body = as_object(block.get("resource", block))
        if not isinstance(body.get("text"), str):
            facts = (block.get("type"), body.get("mimeType"), body.get("uri"))
            state = "attached" if with_images and _image_url(block) else "not shown"
            lines.append(f"[{state}: {' '.join(str(fact) for fact in facts if fact)}]")
    if not result.text and result.raw.get("structuredContent") is not None:
        lines.append(compact(result.data))
    return "\n".join(lines) or "The tool returned nothing."


def result_images(result: Result) -> tuple[str, ...]:
    """Those of a kind that every provider takes, as `data:` URLs."""
    return tuple(filter(None, map(_image_url, result.content)))


def _image_url(block: JsonObject) -> str | None:
    body = as_object(block.get("resource", block))
    kind, data = body.get("mimeType"), body.get("data") or body.get("blob")
    taken = kind in _IMAGE_TYPES and isinstance(data, str)
    return f"data:{kind};base64,{data}" if taken else None


def gist(result: Result) -> str:
    """A result without what differs each time that the same one is stored."""
    if result.handle and isinstance(envelope := result.data, dict):
        fresh = ("result", "cursor", "collected")
        kept = compact({key: value for key, value in envelope.items() if key not in fresh})
        return kept.replace(result.handle, "")
    return result_text(result) + digest(result_images(result))


@dataclass
class Repeats:
    """A call may be repeated while its result keeps changing, as when polling a job."""

    _latest: dict[str, str] = field(default_factory=dict)
    _streaks: Counter[str] = field(default_factory=Counter)
    last_writes: frozenset[str] = frozenset()
    """The latest write, or all those of the latest script that wrote."""
    _cuts: int = 0

    @property
    def any_noted(self) -> bool:
        return bool(self._latest)

    def admit(self, name: str, arguments: JsonObject) -> None:
        if self._streaks[digest([name, arguments])] >= MAX_TRIES - 1:
            raise _repeated(name)

    def is_double_write(self, name: str, arguments: JsonObject) -> bool:
        return digest([name, arguments]) in self.last_writes

    def note(self, name: str, arguments: JsonObject, result: str, *, wrote: bool = False) -> None:
        call = digest([name, arguments])
        if wrote and call not in self._latest:
            self._streaks.clear()  # The world has changed, so looking again is progress.
        if call not in self.last_writes and self._latest.get(call) != result:
            self._streaks[call] = 0
        self._latest[call] = result
        self._streaks[call] += 1
        if wrote:
            self.last_writes = frozenset([call])

    def note_writes(self, calls: set[str]) -> None:
        if not calls <= self.last_writes:
            self._streaks.clear()
        self.last_writes = frozenset(calls)

    def note_cut(self, reply_tokens: int) -> None:
        self._cuts += 1
        if self._cuts >= MAX_TRIES:
            raise Stop(
                "truncated",
                f"{self._cuts} replies held a call that was cut short or was not JSON, and none "
                f"of those was run. Raise the limit of {reply_tokens:,} tokens a reply, or use a "
                "model and a server that keep to JSON.",
            )


def _repeated(name: str) -> Stop:
    return Stop(
        "repeated_call",
        f"The model made the same call to {name} {MAX_TRIES} times and learned nothing new. "
        "Reword the request, or use a more capable model.",
    )


@dataclass
class Actor:
    """Holds the calls of one run so far, so that it can refuse to make a write twice."""

    disclosed: DisclosedTools
    repeats: Repeats = field(default_factory=Repeats)
    images: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By call, until they join the conversation. Events and traces do not carry them."""
    unseen: dict[str, JsonObject] = field(default_factory=dict)
    """Results of the last script's writes, if it failed. Its next try gets them, and sends none."""
    _slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MAX_PARALLEL_CALLS))

    async def perform(self, actions: Sequence[Action]) -> list[Returned]:
        """Run one turn's actions side by side. The results keep their order."""
        screened = self._screened(actions)
        for action in screened:
            if not (action.problem or action.chooses or action.name in TOOLS):
                self.disclosed.emit(Calling(action.id, action.name, action.arguments))
        tasks = [asyncio.create_task(self._perform(action)) for action in screened]
        try:
            return await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _screened(self, actions: Sequence[Action]) -> list[Action]:
        if any(action.cut for action in actions):
            self.repeats.note_cut(self.disclosed.settings.reply_room)
        screened, seen = [], set()
        for action in actions:
            call = digest([action.name, action.arguments])
            if self.disclosed.is_stub(action.name) and not action.problem:
                action = replace(action, chooses=True)
            elif not action.cut:
                self.repeats.admit(action.name, action.arguments)
                twin = call in seen and (self.writes(action) or action.name in (CALL, CALL_WRITE))
                if twin or self.repeats.is_double_write(action.name, action.arguments):
                    action = replace(action, problem=_DOUBLE_WRITE)
            seen.add(call)
            screened.append(action)
        return screened

    async def _perform(self, action: Action) -> Returned:
        inner = _ScriptCalls(self, action.id, self.repeats.last_writes)
        async with self._slots:
            result = await self._result(action, inner)
        text = result_text(result, with_images=True)
        if images := result_images(result):
            self.images[action.id] = images
        if not action.chooses:
            took_effect = not result.is_error or result.failure == "outcome_unknown"
            wrote = took_effect and self.writes(action)
            self.repeats.note(action.name, action.arguments, gist(result), wrote=wrote)
            if inner.writes:
                whole = set() if result.is_error else {digest([action.name, action.arguments])}
                self.repeats.note_writes(inner.writes.keys() | whole)
                self.unseen = inner.writes if result.is_error else {}
        returned = Returned(
            action.id, action.name, text, result.is_error, result.failure, result.handle
        )
        self.disclosed.emit(returned)
        return returned

    def writes(self, action: Action) -> bool:
        tool = self.disclosed.catalog.get(action.name)
        return tool is not None and self.disclosed.toolbox.risk(tool) != "read"

    async def _result(self, action: Action, inner: "_ScriptCalls") -> Result:
        disclosed = self.disclosed
        if action.problem:
            return Result.of_error(action.problem, "invalid_arguments")
        if action.chooses and (tool := disclosed.catalog.get(action.name)):
            disclosed.open(tool)
            return Result.of_text(f"Not run yet. {tool.alias} now has its parameters: call it.")
        if action.name in CALL_TOOLS:
            caller = replace(disclosed.caller, admit=inner.admit)
            return await Handlers(disclosed.toolbox, caller).run(action.name, action.arguments)
        if action.name in TOOLS and not (
            action.name == SEARCH and disclosed.settings.strategy == "all"
        ):
            return await _Handlers(disclosed).run(action.name, action.arguments)
        result = await disclosed.toolbox.call(
            action.name, action.arguments, caller=disclosed.caller
        )
        tool = disclosed.catalog.get(action.name)
        unseen = tool is not None and tool.name not in disclosed.conversation.opened
        if tool and unseen and result.failure == "invalid_arguments":
            return Result.of_error(f"{result.text}\n{disclosed.open(tool)}", result.failure)
        return result


@dataclass
class _ScriptCalls:
    """Gives the calls of one script the events and the guard that plain calls have."""

    actor: Actor
    id: str
    earlier_writes: frozenset[str]
    writes: dict[str, JsonObject] = field(default_factory=dict)
    """The result of each, by its digest. It is empty if no reply came."""
    _count: int = 0

    async def admit(self, tool: str, arguments: JsonObject) -> Ended | JsonObject:
        disclosed, call = self.actor.disclosed, digest([tool, arguments])
        if call in self.earlier_writes:
            earlier = self.writes[call] = self.actor.unseen.get(call, {})
            if not earlier:
                raise Refusal("invalid_arguments", _DOUBLE_WRITE)
            return earlier
        self._count += 1
        action = Action(f"{self.id}.{self._count}", tool, arguments)
        disclosed.emit(Calling(action.id, tool, arguments))

        def ended(outcome: str, raw: JsonObject) -> None:
            if outcome in ("ok", "outcome_unknown") and self.actor.writes(action):
                self.writes[call] = raw if outcome == "ok" else {}
            text = truncate(result_text(Result(raw)), _SHOWN_CHARACTERS)
            disclosed.emit(Returned(action.id, tool, text, outcome != "ok", None, None))

        return ended


class _Handlers(Handlers):
    """Found and described tools join the conversation, in the form that its strategy wants."""

    def __init__(self, disclosed: DisclosedTools) -> None:
        super().__init__(disclosed.toolbox, disclosed.caller, disclosed.conversation.instructions)
        self._disclosed = disclosed

    async def search(self, arguments: JsonObject) -> Result:
        disclosed = self._disclosed
        known = set(disclosed.conversation.shown)
        text = await disclosed.search([arguments["query"], *arguments["also"]], arguments["server"])
        added = ", ".join(tool.alias for tool in disclosed.tools if tool.name not in known)
        plain = f"You can now call: {added}." if added else "No further tool was found."
        if added and disclosed.settings.placement == "tools":
            text = f"{plain}\n{text}".rstrip()
        return Result.of_text(text or plain)

    async def describe(self, arguments: JsonObject) -> Result:
        disclosed = self._disclosed
        tools = [
            disclosed.catalog.get(name) for name in arguments["names"][: disclosed.settings.k * 2]
        ]
        if not all(tools):
            return await super().describe(arguments)
        found = [tool for tool in tools if tool]
        texts = [*map(disclosed.open, found), disclosed.instructions(found)]
        return Result.of_text("\n".join(filter(None, texts)))

    async def read(self, arguments: JsonObject) -> Result:
        text = self._disclosed.conversation.set_aside.get(str(arguments["result"]))
        return Result.of_text(text) if text else await super().read(arguments)
