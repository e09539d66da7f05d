"""One request, and the way back to the client that made it."""

import asyncio
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from toolsift.base.caller import Caller, Confirmation, changed
from toolsift.base.errors import CannotAsk, ServerError, SourceError
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.protocol.messages import RequestId, is_id
from toolsift.protocol.revisions import Client, relayed_meta
from toolsift.toolbox.instructions import ShownInstructions

ANSWER_SECONDS = 600.0
"""How long a question waits for its answer."""


class Channel(Protocol):
    """Messages to the client that belong to one request."""

    def notify(self, method: str, params: Mapping[str, Any] | None = None) -> None: ...

    async def request(self, method: str, params: Mapping[str, Any] | None = None) -> JsonObject:
        """Only in the legacy era. Raises `SourceError`."""


@dataclass(slots=True)
class Request:
    id: RequestId
    method: str
    params: JsonObject
    client: Client
    channel: Channel
    identity: Caller
    shown: ShownInstructions | None = None
    """Its connection's or session's, where it has one."""
    ask_elsewhere: Callable[[Caller], Caller] | None = None
    """Gives a caller whose client cannot ask another way to confirm."""


class HostLink:
    """A `Host` that sends each question to the client as a request, as the legacy era does."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self._progress = float("-inf")

    def caller(self) -> Caller:
        request = self.request
        can_confirm = request.client.supports("elicitation/create", {})
        identity, confirm = request.identity, self.confirm if can_confirm else None
        meta = relayed_meta(request.params) if "_meta" in request.params else None
        room = request.client.reply_tokens
        caller = changed(identity, confirm=confirm, host=self, meta=meta, reply_tokens=room)
        return request.ask_elsewhere(caller) if request.ask_elsewhere and not confirm else caller

    @property
    def capabilities(self) -> JsonObject:
        return self.request.client.capabilities

    @property
    def log_level(self) -> str | None:
        return self.request.client.log_level

    async def ask(self, method: str, params: JsonObject, *, key: str | None = None) -> JsonObject:
        if not self.request.client.supports(method, params):
            raise CannotAsk(f"this client has not declared that it takes {method}")
        return await self._put(method, _for_client(params, self.request.client), key)

    async def _put(self, method: str, params: JsonObject, key: str | None) -> JsonObject:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                return await self.request.channel.request(method, params)
        except ServerError:
            raise
        except TimeoutError:
            raise CannotAsk(f"no answer came within {ANSWER_SECONDS:g} s") from None
        except SourceError as error:
            raise CannotAsk(f"the client gave no answer: {error}") from error

    async def confirm(self, confirmation: Confirmation) -> bool:
        try:
            return is_yes(await self._put("elicitation/create", question_of(confirmation), None))
        except ServerError as error:
            raise CannotAsk(f"the client could not ask: {error}") from error

    async def notify(self, method: str, params: JsonObject) -> None:
        request = self.request
        if method == "notifications/progress":
            token = as_object(request.params.get("_meta")).get("progressToken")
            progress = params.get("progress")
            # Progress must rise, also where several steps report through one request.
            if is_id(token) and isinstance(progress, int | float) and progress > self._progress:
                self._progress = progress
                request.channel.notify(method, {**params, "progressToken": token})
        elif method == "notifications/message":
            if request.client.wants_log(params.get("level")):
                request.channel.notify(method, params)
        elif not request.client.modern:
            request.channel.notify(method, params)


def question_of(confirmation: Confirmation) -> JsonObject:
    """A form with no fields: the person accepts or declines."""
    return {
        "message": confirmation.message,
        "requestedSchema": {"type": "object", "properties": {}},
    }


def is_yes(answer: JsonObject) -> bool:
    """A client that adds a checkbox of its own may accept the form and still say no."""
    unchecked = any(value is False for value in as_object(answer.get("content")).values())
    return answer.get("action") == "accept" and not unchecked


def _for_client(params: JsonObject, client: Client) -> JsonObject:
    # The server's progress token and its wish for a task mean nothing on this connection.
    shown = {key: value for key, value in params.items() if key not in ("_meta", "task")}
    if kept := relayed_meta(params):
        shown["_meta"] = kept
    if client.modern:
        shown.pop("elicitationId", None)
    elif shown.get("mode") == "url":
        shown.setdefault("elicitationId", secrets.token_hex(8))
    return shown
