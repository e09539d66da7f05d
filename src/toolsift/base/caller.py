"""Who makes a request, and the way back to them while it runs."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, TypeAlias

from toolsift.base.jsonvalue import JsonObject

# A user's name says how they signed in, so no two can be confused.
KEY_PREFIX = "key:"
OIDC_PREFIX = "oidc:"


@dataclass(frozen=True, slots=True)
class Confirmation:
    """A call that policy wants a person to agree to."""

    tool: str
    arguments: JsonObject
    risk: str
    message: str
    """The question, ready to show, with secrets masked."""
    restartable: bool = True
    """Nothing has run yet, so the request may end here and start again with the answer."""


Confirm: TypeAlias = Callable[[Confirmation], Awaitable[bool]]
"""Asks the person. Raises `CannotAsk` where that turns out to be impossible."""


Ended: TypeAlias = Callable[[str, JsonObject], None]
"""Is told a call's outcome and its MCP result."""
Admit: TypeAlias = Callable[[str, JsonObject], Awaitable[Ended | JsonObject]]
"""Lets in a call that a script or a composite makes, by tool and arguments, or raises `Refusal`.

It returns what to call at the end or, if the call must not be sent again, its earlier result.
"""


class Host(Protocol):
    """The MCP client behind one request, as an upstream server may reach it."""

    @property
    def capabilities(self) -> JsonObject:
        """What the client declared: `elicitation`, `sampling`, `roots`, `extensions`."""

    @property
    def log_level(self) -> str | None:
        """The least severe log level that the client asked for, if it asked."""

    async def ask(self, method: str, params: JsonObject, *, key: str | None = None) -> JsonObject:
        """Put an elicitation, sampling or roots request to it, in whichever era it speaks.

        `key` is the server's own name for the request, in the era that has one.
        Raises `CannotAsk` if it has not declared support, `ServerError` if it answers an error.
        """

    async def notify(self, method: str, params: JsonObject) -> None:
        """Pass on progress or a log message. The host sets its own progress token."""


@dataclass(frozen=True)
class Caller:
    user: str = ""
    """Empty for the one user of a local gateway. Stored results and learning belong to it."""
    groups: frozenset[str] = frozenset()
    confirm: Confirm | None = None
    host: Host | None = field(default=None, repr=False)
    trace: Mapping[str, str] | None = field(default=None, repr=False, compare=False)
    """W3C trace context, which goes to the server in `_meta`."""
    admit: Admit | None = field(default=None, repr=False, compare=False)
    """How a face holds inner calls to the limits that it sets on plain ones."""
    scripts: bool = field(default=True, repr=False, compare=False)
    """Whether it was given a tool that takes a script. If not, no reply suggests one."""
    meta: JsonObject | None = field(default=None, repr=False, compare=False)
    """What else the client put in `_meta`, which goes on to the server."""
    session: str = field(default="", repr=False, compare=False)
    """Its session over HTTP, in the era that has one."""
    reply_tokens: int | None = field(default=None, repr=False, compare=False)
    """The most that it takes in one reply, where that is known to be little."""
    run_context: Callable[[], Any] | None = field(default=None, repr=False, compare=False)
    """Gives the context of the framework or server in which toolsift runs, for their own tools."""
    on_step: Callable[[JsonObject], None] | None = field(default=None, repr=False, compare=False)
    """Is told each step of a composite, with its arguments and value. They are not yet masked."""
    confirms: Literal["here", "on_page", "later"] = field(default="here", repr=False, compare=False)
    """Where `confirm` asks. Behind a host that cannot, it is on the open page, or else later."""


LOCAL = Caller()


def changed(caller: Caller, **fields: Any) -> Caller:
    """`dataclasses.replace` for a face, which does it for each request, in a tenth of the time."""
    copy = object.__new__(Caller)
    copy.__dict__.update(caller.__dict__, **fields)
    return copy


async def agree(confirmation: Confirmation) -> bool:
    return True


def names_of(user: str) -> list[str]:
    """Each name that someone who types `ada` may mean."""
    return (
        [user] if ":" in user or not user else [user, KEY_PREFIX + user.lower(), OIDC_PREFIX + user]
    )


def with_stopped_clock(caller: Caller, clock: asyncio.Timeout) -> Caller:
    """The time that a person takes to decide is not the run's."""
    if (confirm := caller.confirm) is None:
        return caller
    one_at_a_time = asyncio.Lock()

    async def ask(confirmation: Confirmation) -> bool:
        async with one_at_a_time:
            now = asyncio.get_running_loop().time
            if clock.expired():
                return False
            left = (clock.when() or now()) - now()
            clock.reschedule(None)
            try:
                return await confirm(confirmation)
            finally:
                with suppress(RuntimeError):  # The run was cancelled, and its clock has ended.
                    clock.reschedule(now() + left)

    return replace(caller, confirm=ask)
