"""What a failed request means for sending it again, and how a failure is worded."""

import re
from dataclasses import dataclass

from toolsift.base.errors import SignInRequired, SourceError
from toolsift.protocol import ConnectionClosed
from toolsift.sources.mcp.connection import Unanswerable
from toolsift.sources.mcp.transport import HttpFailure, ScopeMissing, Unreachable

_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True, slots=True)
class Consequence:
    """What a failure means for its request and its connection."""

    may_have_run: bool
    connection_lost: bool = False
    passing: bool = False
    """A new connection may well succeed."""

    def may_resend(self, repeatable: bool) -> bool:
        return self.passing and (repeatable or not self.may_have_run)


def consequence_of(error: SourceError) -> Consequence:
    match error:
        case ConnectionClosed():
            return Consequence(error.written, connection_lost=True, passing=True)
        case Unreachable():
            return Consequence(False, connection_lost=True, passing=True)
        case ScopeMissing() | Unanswerable():
            return Consequence(False)
        case SignInRequired():
            # The user may have signed in since this connection was made.
            return Consequence(False, connection_lost=True, passing=True)
        case HttpFailure():
            return Consequence(not 300 <= error.status < 500)
    return Consequence(True)


def closed(clause: str) -> str:
    return _TERMINAL_CODES.sub("", clause).rstrip(". ") + "."


def sentence(clause: str) -> str:
    return closed(clause[:1].upper() + clause[1:])


def tail(text: str, *, lines: int = 40, characters: int = 4000) -> str:
    """The end of a program's output, without what would steer a terminal."""
    kept = [line for line in _TERMINAL_CODES.sub("", text).split("\n") if line.strip()]
    return "\n".join(kept[-lines:])[-characters:]
