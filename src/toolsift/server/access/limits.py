"""Limits on rate, calls in flight and open streams, for each user and for the whole replica."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from toolsift.base.caller import Ended
from toolsift.base.errors import Refusal
from toolsift.base.jsonvalue import JsonObject
from toolsift.config.sections.http import Allowance, LimitSettings

_FIRST_SWEEP = 1024


class OverLimit(Exception):
    def __init__(self, setting: str, message: str, retry_after: int) -> None:
        super().__init__(
            f"{message}, the limit that limits.{setting} sets. "
            f"Nothing was run. Try again in {retry_after} s"
        )
        self.setting = f"limits.{setting}"
        self.retry_after = retry_after


@dataclass(slots=True)
class Usage:
    calls: int = 0
    streams: int = 0
    paid_until: float = -math.inf
    """Each request moves this on by its share of a minute. It may run a minute ahead."""


class Limiter:
    """Holds the replica's usage and each user's. Idle users are swept out as the table grows."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.total = Usage()
        self._clock = clock
        self._users: dict[str, Usage] = {}
        self._sweep_at = _FIRST_SWEEP
        self.configure(LimitSettings(), signed_in=False)

    def configure(self, settings: LimitSettings, *, signed_in: bool) -> None:
        self._for_total, self._for_user = settings.total, settings.user
        if not signed_in:
            unset = Allowance.model_fields.keys() - settings.user.model_fields_set
            self._for_user = settings.user.model_copy(update=dict.fromkeys(unset))

    def admit(self, user: str, calls: int, streams: int, placed: int = 0) -> None:
        """Hold their places until `release`, all or none. A refused request uses nothing up.

        `placed` counts further calls, which have a place already.
        """
        now = self._clock()
        own, total = self._users.get(user) or self._add(user, now), self.total
        own.paid_until, total.paid_until = (
            _charge("user", self._for_user, own, calls, streams, placed, now),
            _charge("total", self._for_total, total, calls, streams, placed, now),
        )
        for usage in (own, total):
            usage.calls += calls
            usage.streams += streams

    def release(self, user: str, calls: int, streams: int) -> None:
        for usage in (self._users[user], self.total) if calls or streams else ():
            usage.calls -= calls
            usage.streams -= streams

    def _add(self, user: str, now: float) -> Usage:
        if len(self._users) >= self._sweep_at:
            self._users = {
                name: usage
                for name, usage in self._users.items()
                if usage.calls or usage.streams or usage.paid_until > now
            }
            self._sweep_at = max(_FIRST_SWEEP, 2 * len(self._users))
        return self._users.setdefault(user, Usage())


class InnerCalls:
    """Counts the calls that one request makes through a script or a composite.

    One at a time runs in the request's own place. More take free places, or else wait for that one.
    """

    def __init__(self, limiter: Limiter, user: str) -> None:
        self._limiter = limiter
        self._user = user
        self._own_place = asyncio.Lock()

    async def admit(self, tool: str, arguments: JsonObject) -> Ended:
        if self._own_place.locked():
            with suppress(OverLimit):
                self._limiter.admit(self._user, 1, 0)
                return lambda *_: self._limiter.release(self._user, 1, 0)
        await self._own_place.acquire()
        try:
            self._limiter.admit(self._user, 0, 0, placed=1)
        except OverLimit as over:
            self._own_place.release()
            raise Refusal("denied", str(over)) from None
        return lambda *_: self._own_place.release()


def _charge(
    whose: str, allowed: Allowance, usage: Usage, calls: int, streams: int, placed: int, now: float
) -> float:
    """The new `paid_until`. Raises `OverLimit`."""
    who = "You" if whose == "user" else "The gateway"
    if calls and allowed.calls is not None and usage.calls + calls > allowed.calls:
        raise OverLimit(f"{whose}.calls", f"{who} may have {allowed.calls} calls in flight", 1)
    if streams and allowed.streams is not None and usage.streams + streams > allowed.streams:
        raise OverLimit(f"{whose}.streams", f"{who} may have {allowed.streams} streams open", 5)
    if (rate := allowed.requests_per_minute) is None:
        return usage.paid_until
    paid_until = max(usage.paid_until, now) + (calls + streams + placed) * 60 / rate
    if (wait := paid_until - now - 60) > 1e-4:  # Not 0: the shares are rounded.
        message = f"{who} may have {rate} requests a minute"
        raise OverLimit(f"{whose}.requests_per_minute", message, math.ceil(wait))
    return paid_until
