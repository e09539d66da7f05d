"""Turns a bearer token into its caller. A token that was seen before costs one hash."""

import hmac
import math
import time
from functools import partial

from toolsift.base.caller import Caller
from toolsift.base.jsonvalue import JsonObject
from toolsift.config.sections.http import OidcSettings
from toolsift.server.access import keys
from toolsift.server.access.claims import (
    CLOCK_SKEW_SECONDS,
    UnknownSigner,
    caller_of,
    verified_claims,
)
from toolsift.server.access.issuer import fetch_keys
from toolsift.server.access.mirror import Mirror
from toolsift.server.access.refusals import Rejected
from toolsift.store.interface import Store

KEYS_READ_SECONDS = 2.0
KEYS_LAST_SECONDS = 300.0
JWKS_READ_SECONDS = 300.0
JWKS_LAST_SECONDS = 86400.0
JWKS_REFETCH_SECONDS = 10.0
"""Past a first few, tokens with unknown signatures cause at most one fetch in this time."""

_REFETCH_BURST = 3
_MAX_REMEMBERED_TOKENS = 10_000


class KeyVerifier:
    def __init__(self, store: Store) -> None:
        read = partial(keys.read_keys, store, skip_newer=True)
        self.keys = Mirror("its API keys", read, every=KEYS_READ_SECONDS, lasts=KEYS_LAST_SECONDS)

    async def verify(self, token: str) -> Caller:
        key = None
        if key_id := keys.id_of(token):
            known = await self.keys.get()
            key = known.get(key_id) or (await self.keys.fetched_anew()).get(key_id)
        if key is None or not hmac.compare_digest(key.sha256, keys.hash_of(token)):
            raise Rejected("This is not an API key of this gateway. Ask its operator for one")
        if (state := key.state) != "active":
            raise Rejected(f"The API key is {state}. Ask the gateway's operator for a new one")
        return Caller(key.user, frozenset(key.groups))


class JwtVerifier:
    def __init__(self, settings: OidcSettings) -> None:
        self.settings = settings
        self.keys = Mirror(
            f"the keys of {settings.issuer}",
            partial(fetch_keys, settings),
            every=JWKS_READ_SECONDS,
            lasts=JWKS_LAST_SECONDS,
        )
        self._refetches_paid_until = -math.inf
        self._verified_with: list[JsonObject] | None = None
        self._verified: dict[str, tuple[Caller, float]] = {}

    async def verify(self, token: str) -> Caller:
        try:
            return self._verify(token, await self.keys.get())
        except UnknownSigner:
            now = time.monotonic()
            paid_until = max(self._refetches_paid_until, now) + JWKS_REFETCH_SECONDS
            if paid_until > now + _REFETCH_BURST * JWKS_REFETCH_SECONDS:
                return self._verify(token, await self.keys.latest())
            self._refetches_paid_until = paid_until
            return self._verify(token, await self.keys.fetched_anew())

    def _verify(self, token: str, signers: list[JsonObject]) -> Caller:
        if signers is not self._verified_with:  # The issuer may have withdrawn a key.
            self._verified_with, self._verified = signers, {}
        digest = keys.hash_of(token)
        if (known := self._verified.get(digest)) and time.time() < known[1]:
            return known[0]
        claims = verified_claims(token, signers, self.settings)
        caller = caller_of(claims, self.settings)
        if len(self._verified) >= _MAX_REMEMBERED_TOKENS:
            self._verified.clear()
        self._verified[digest] = caller, int(claims["exp"]) + CLOCK_SKEW_SECONDS
        return caller
