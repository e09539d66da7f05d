"""Notices a model that has stopped making progress."""

from collections import Counter
from dataclasses import dataclass, field

from toolsift.agent.events import Stop
from toolsift.base.jsonvalue import JsonObject, digest

MAX_TRIES = 3


@dataclass
class Repeats:
    """A call may be repeated while its result keeps changing, as when polling a job."""

    _latest: dict[str, str] = field(default_factory=dict)
    _streaks: Counter[str] = field(default_factory=Counter)
    _last_write: str = ""
    _cuts: int = 0

    @property
    def any_noted(self) -> bool:
        return bool(self._latest)

    def admit(self, name: str, arguments: JsonObject) -> None:
        if self._streaks[digest([name, arguments])] >= MAX_TRIES - 1:
            raise _repeated(name)

    def is_double_write(self, name: str, arguments: JsonObject) -> bool:
        return self._last_write == digest([name, arguments])

    def note(self, name: str, arguments: JsonObject, result: str, *, wrote: bool = False) -> None:
        call = digest([name, arguments])
        if wrote and call not in self._latest:
            self._streaks.clear()  # The world has changed, so looking again is progress.
        if call != self._last_write and self._latest.get(call) != result:
            self._streaks[call] = 0
        self._latest[call] = result
        self._streaks[call] += 1
        if wrote:
            self._last_write = call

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
