"""Who makes a request, and the way back to them while it runs."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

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


class Host(Protocol):
    """The MCP client behind one request, as an upstream server may reach it."""

    @property
    def capabilities(self) -> JsonObject:
        """What the client declared: `elicitation`, `sampling`, `roots`."""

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


@dataclass(frozen=True, slots=True)
class Caller:
    user: str = ""
    """Empty for the one user of a local gateway. Stored results and learning belong to it."""
    groups: frozenset[str] = frozenset()
    confirm: Confirm | None = None
    host: Host | None = field(default=None, repr=False)
    trace: Mapping[str, str] | None = field(default=None, repr=False, compare=False)
    """W3C trace context, which goes to the server in `_meta`."""


LOCAL = Caller()


def names_of(user: str) -> list[str]:
    """Each name that someone who types `ada` may mean."""
    return (
        [user] if ":" in user or not user else [user, KEY_PREFIX + user.lower(), OIDC_PREFIX + user]
    )
