"""The toolbox, the agent and the bridge for code that is not async.

One event loop runs in a thread of its own, so this works inside a notebook or another loop too.
"""

import functools
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, ParamSpec, Self, TypeVar, Unpack

from anyio.from_thread import BlockingPortal, start_blocking_portal

from toolsift.agent.bridge import Api, Bridge
from toolsift.agent.chat import ChatModel
from toolsift.agent.events import Answer
from toolsift.agent.loop import Agent
from toolsift.agent.settings import AgentOptions
from toolsift.base.caller import LOCAL, Caller
from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject
from toolsift.toolbox import Toolbox

Parameters = ParamSpec("Parameters")
Value = TypeVar("Value")


@dataclass(frozen=True)
class SyncAgent:
    run: Callable[..., Answer]


@dataclass(frozen=True)
class SyncBridge:
    tools: Callable[..., list[JsonObject]]
    tool_search: Callable[[], list[JsonObject]]
    results: Callable[[Any], list[JsonObject]]


class SyncToolbox:
    """Use it as `with SyncToolbox(Toolbox.from_config("toolsift.yaml")) as toolbox:`."""

    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self._stack = ExitStack()
        self._portal: BlockingPortal | None = None
        self.search = self._blocking(toolbox.search)
        self.describe = self._blocking(toolbox.describe)
        self.call = self._blocking(toolbox.call)
        self.run = self._blocking(toolbox.run)
        self.read = self._blocking(toolbox.read)
        self.stored = self._blocking(toolbox.stored)
        self.ready = self._blocking(toolbox.ready)
        self.tools = toolbox.tools

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            portal = stack.enter_context(start_blocking_portal())
            stack.enter_context(portal.wrap_async_context_manager(self._toolbox))
            self._portal, self._stack = portal, stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        try:
            self._stack.__exit__(*error)
        finally:
            self._portal = None

    def agent(self, model: ChatModel, **settings: Unpack[AgentOptions]) -> SyncAgent:
        """The model's connections belong to this toolbox's loop, so it is closed with it."""
        agent = Agent(self._toolbox, model, **settings)
        self._stack.callback(self._open_portal().call, model.aclose)
        return SyncAgent(self._blocking(agent.run))

    def bridge(
        self,
        api: Api,
        *,
        k: int = 5,
        caller: Caller = LOCAL,
        scripts: bool = False,
        images: bool | None = None,
    ) -> SyncBridge:
        bridge = Bridge(self._toolbox, api, k=k, caller=caller, scripts=scripts, images=images)
        return SyncBridge(
            self._blocking(bridge.tools),
            self._blocking(bridge.tool_search),
            self._blocking(bridge.results),
        )

    def _open_portal(self) -> BlockingPortal:
        if self._portal is None:
            raise InputError("The toolbox is not open. Use it inside `with SyncToolbox(...)`.")
        return self._portal

    def _blocking(
        self, method: Callable[Parameters, Awaitable[Value]]
    ) -> Callable[Parameters, Value]:
        @functools.wraps(method)
        def wait(*args: Parameters.args, **keywords: Parameters.kwargs) -> Value:
            task = self._open_portal().start_task_soon(lambda: method(*args, **keywords))
            try:
                return task.result()
            finally:
                task.cancel()  # After Ctrl-C, the work must not go on unseen.

        return wait
