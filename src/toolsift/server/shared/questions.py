"""Confirmations for a host that cannot ask. The person answers on the page or at a terminal."""

import asyncio
import json
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from toolsift.base.caller import Caller, Confirmation, Host, changed
from toolsift.base.errors import CannotAsk, InputError, Refusal, StoreError
from toolsift.base.jsonvalue import JsonObject, digest
from toolsift.catalog.hidden import reveal_hidden
from toolsift.toolbox import Toolbox, allowances

WAIT_SECONDS = 45
"""How long a call waits while the page is open. Hosts commonly give up after 60 s."""
KEEP_SECONDS = 600
"""How long a question, and then its answer, waits for the call to come again."""
MAX_QUESTIONS = 20
_WATCH_SECONDS = 15
_LONGEST_SHOWN = 100_000


@dataclass(slots=True)
class Question:
    shown: JsonObject
    subject: str
    expires: float
    agreed: bool | None = None
    answered: asyncio.Event = field(default_factory=asyncio.Event)


class Questions:
    """Holds one window's questions, by a digest of the tool, its definition and the arguments.

    The call that takes an answer removes its question, so a yes is good once, for that call.
    """

    def __init__(self, toolbox: Callable[[], Toolbox]) -> None:
        self._toolbox = toolbox
        self._open: dict[str, Question] = {}
        self._watched_until = 0.0

    def watch(self) -> None:
        """A person has the page open, so it is worth a call's while to wait."""
        self._watched_until = time.monotonic() + _WATCH_SECONDS

    def asking(self, caller: Caller) -> Caller:
        confirm = partial(self._confirm, caller.host)
        is_watched = time.monotonic() < self._watched_until
        return changed(caller, confirm=confirm, confirms="on_page" if is_watched else "later")

    def waiting(self) -> list[JsonObject]:
        return [question.shown for question in self._current().values() if question.agreed is None]

    async def answer(self, identity: str, answer: str) -> None:
        """`answer` is `once`, `always` or `deny`. Raises `InputError`."""
        waiting = (q for q in self._current().values() if q.agreed is None)
        question = next((q for q in waiting if q.shown["id"] == identity), None)
        if question is None:
            raise InputError("That question is answered already, or has expired.")
        if answer not in question.shown["answers"]:
            raise InputError(f"Answer with one of: {', '.join(question.shown['answers'])}.")
        toolbox, name = self._toolbox(), question.shown["tool"]
        question.agreed, question.expires = answer != "deny", time.monotonic() + KEEP_SECONDS
        try:
            if answer == "always":
                await asyncio.to_thread(
                    allowances.allow, toolbox.store, toolbox.config, name, question.subject
                )
        finally:
            question.answered.set()
        await toolbox.audit.record("answer", tool=name, answer=answer)

    def _current(self) -> dict[str, Question]:
        now = time.monotonic()
        self._open = {key: kept for key, kept in self._open.items() if kept.expires > now}
        return self._open

    async def _confirm(self, host: Host | None, call: Confirmation) -> bool:
        toolbox = self._toolbox()
        if (tool := toolbox.catalog.get(call.tool)) is None:
            raise CannotAsk("the tool has gone")
        subject = allowances.subject_of(tool, toolbox.config)
        key = await asyncio.to_thread(digest, [subject, call.arguments])
        # A server can add its mark without changing the subject of an earlier "always".
        marked = any(part.needs_person for part in (tool, *toolbox.policy.steps_of(tool)))
        with suppress(StoreError):  # Then the person is asked.
            allowed = allowances.is_allowed, toolbox.store, toolbox.config, tool.name, subject
            if not marked and key not in self._current() and await asyncio.to_thread(*allowed):
                return True
        shown = await asyncio.to_thread(_shown, call, toolbox)
        shown["answers"] = ["once", "deny"] if marked else ["once", "always", "deny"]
        began = time.monotonic()
        while (question := self._question(key, shown, subject)).agreed is None:
            now = time.monotonic()
            if now > min(self._watched_until, began + WAIT_SECONDS):
                raise _unanswered(call)
            if host is not None:
                # Progress must rise, so this stays below what the server will report.
                told = {"progress": (now - began) / 1e4, "message": "Waiting in `toolsift ui`"}
                await host.notify("notifications/progress", told)
            with suppress(TimeoutError):
                async with asyncio.timeout(2):
                    await question.answered.wait()
        del self._open[key]
        return question.agreed

    def _question(self, key: str, shown: JsonObject, subject: str) -> Question:
        if key not in self._current():
            if len(self.waiting()) >= MAX_QUESTIONS:
                raise Refusal(
                    "unconfirmed",
                    f"{MAX_QUESTIONS} calls already wait for the user's confirmation. Nothing was "
                    "sent. Ask the user to answer them in `toolsift ui`.",
                )
            shown = shown | {"id": secrets.token_hex(8), "time": time.time()}
            self._open[key] = Question(shown, subject, time.monotonic() + KEEP_SECONDS)
        return self._open[key]


def _shown(call: Confirmation, toolbox: Toolbox) -> JsonObject:
    text = json.dumps(toolbox.masker.value(call.arguments), indent=2, ensure_ascii=False)
    if (left_out := len(text) - _LONGEST_SHOWN) > 0:
        text = f"{text[:_LONGEST_SHOWN]}… ({left_out:,} more characters)"
    about = [line for line in call.message.split("\n") if not line.startswith("  ")]
    return {
        "tool": call.tool,
        "risk": call.risk,
        "message": "\n".join(about),
        "arguments": reveal_hidden(text),
    }


def _unanswered(call: Confirmation) -> Refusal:
    again = "call it again" if call.restartable else "repeat this one call, not those before it,"
    return Refusal(
        "unconfirmed",
        f"{call.tool} needs the user's confirmation. Nothing was sent. Ask the user to answer in "
        f"`toolsift ui` or with `toolsift approve`; do not run these yourself. Then {again} with "
        "the same arguments.",
    )
