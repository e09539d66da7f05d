"""State that leaves the process and comes back: sealed with a key that all replicas share."""

import asyncio
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from toolsift.base.errors import StoreError
from toolsift.base.jsonvalue import JsonObject, decode, encode
from toolsift.store.interface import Store

if TYPE_CHECKING:
    from mcp.server.request_state import AESGCMRequestStateCodec

_FORMAT = 1
_KEY_FORMAT = 1
_POLL_SECONDS = 0.25


class Sealer:
    """A token opens only for the purpose that it was sealed for, and only until it expires."""

    def __init__(self, store: Callable[[], Store]) -> None:
        self._store = store
        self._codec: AESGCMRequestStateCodec | None = None

    async def seal(self, purpose: str, claims: JsonObject, seconds: float) -> str:
        envelope = {"v": _FORMAT, "for": purpose, "until": time.time() + seconds, "claims": claims}
        return (await self._loaded()).seal(encode(envelope))

    async def unseal(self, purpose: str, token: str) -> JsonObject | None:
        codec = await self._loaded()
        from mcp.server.request_state import InvalidRequestState

        try:
            envelope = decode(codec.unseal(token))
        except InvalidRequestState:
            return None
        if (
            envelope["v"] != _FORMAT
            or envelope["for"] != purpose
            or envelope["until"] < time.time()
        ):
            return None
        claims: JsonObject = envelope["claims"]
        return claims

    async def spend(self, name: str, seconds: float) -> bool:
        """Mark a token as used, and say whether this was the first time on any replica."""
        # Kept past the token's own life, for a replica whose clock is behind.
        expires = time.time() + 2 * seconds
        return await asyncio.to_thread(self._store().add, "spent", name, {}, expires)

    async def is_spent(self, name: str) -> bool:
        return await asyncio.to_thread(self._store().get, "spent", name) is not None

    async def post(self, address: str, letter: JsonObject, seconds: float) -> None:
        """Leave a message for whichever replica waits at this address."""
        sealed = {"sealed": await self.seal(address, letter, seconds)}
        await asyncio.to_thread(self._store().put, "letter", address, sealed, time.time() + seconds)

    async def collect(self, address: str) -> JsonObject:
        """Wait for the message at this address, through any outage of the store, and take it."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            with suppress(StoreError):
                found = await asyncio.to_thread(self._store().get, "letter", address)
                letter = found and await self.unseal(address, found["sealed"])
                if letter is not None and await self.withdraw(address):
                    return letter

    async def withdraw(self, address: str) -> bool:
        """Remove a message, and say whether it was still there."""
        return await asyncio.to_thread(self._store().delete, "letter", address)

    async def _loaded(self) -> "AESGCMRequestStateCodec":
        if self._codec is None:
            self._codec = await asyncio.to_thread(_load_codec, self._store())
        return self._codec


def _load_codec(store: Store) -> "AESGCMRequestStateCodec":
    from mcp.server.request_state import AESGCMRequestStateCodec

    while (stored := store.get("key", "sealing")) is None:
        store.add("key", "sealing", {"version": _KEY_FORMAT, "secret": secrets.token_hex(32)})
    if stored.get("version", 1) != _KEY_FORMAT:  # Release 0.1 stored it without one.
        raise StoreError("A newer toolsift stored the sealing key. Upgrade this one.")
    return AESGCMRequestStateCodec([stored["secret"]])
