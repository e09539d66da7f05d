"""The error tree. Each message names the cause and the cure.

ToolsiftError
├── InputError            bad usage, or a file that cannot be used (exit code 2)
│   └── ConfigError
├── Refusal               a call that the toolbox did not send
├── SourceError           a server could not answer
│   ├── ServerError       it answered with a JSON-RPC error
│   ├── SignInRequired
│   └── OutcomeUnknown    a write was sent and no reply came
├── CannotAsk             a question has nobody to go to
├── ModelError            an embedding or chat model could not be used
└── StoreError
"""

from typing import Any, Literal

Failure = Literal[
    "unknown_tool",
    "invalid_arguments",
    "denied",
    "not_read",
    "held",
    "unconfirmed",
    "unavailable",
    "outcome_unknown",
]
"""Why a call has no answer from the tool itself."""


def missing_extra(subject: str, extra: str) -> str:
    return (
        f"{subject} needs the {extra} package. Install toolsift with that extra: "
        f"pip install '.[{extra}]' in its folder."
    )


class ToolsiftError(Exception):
    pass


class InputError(ToolsiftError):
    pass


class ConfigError(InputError):
    pass


class Refusal(ToolsiftError):
    def __init__(self, failure: Failure, message: str) -> None:
        super().__init__(message)
        self.failure: Failure = failure


class SourceError(ToolsiftError):
    pass


class ServerError(SourceError):
    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code = code
        self.data = data


class SignInRequired(SourceError):
    pass


class OutcomeUnknown(SourceError):
    pass


class CannotAsk(ToolsiftError):
    pass


class ModelError(ToolsiftError):
    pass


class StoreError(ToolsiftError):
    pass
