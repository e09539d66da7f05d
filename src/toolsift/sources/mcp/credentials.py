"""Each team member's own credentials for a server, encrypted in the store, in format version 1.

A record is sealed with AES-GCM under `auth.credentials_key`, which is never in the store. The
seal covers the record's name, so a record that is copied to another user or server does not open.
"""

import asyncio
import base64
import hashlib
import os
import shlex
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from toolsift.base.errors import SignInRequired, SourceError, StoreError
from toolsift.base.jsonvalue import JsonObject, decode, digest, encode
from toolsift.config.sections.server import ServerSettings
from toolsift.store.interface import Store

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

VERSION = 1
OAUTH_PREFIX = "oauth/"
_KIND = "credential"
_NONCE_BYTES = 12


@dataclass(frozen=True, slots=True)
class Credentials:
    """The first key seals, and each is tried for opening, so that a key can be replaced."""

    store: Store = field(repr=False)
    keys: tuple[str, ...] = field(repr=False)
    gateway_url: str | None = None

    async def get(self, name: str) -> str | None:
        return self._opened(name, await asyncio.to_thread(self.store.get, _KIND, name))

    async def swap(
        self, name: str, expected: str | None, value: str | None, ttl: float | None = None
    ) -> bool:
        """Store the value, or delete for None, only if `get` would give `expected`."""
        stored = await asyncio.to_thread(self.store.get, _KIND, name)
        if self._opened(name, stored) != expected:
            return False
        sealed = None if value is None else self._sealed(name, value)
        expires = None if ttl is None else time.time() + ttl
        return await asyncio.to_thread(self.store.swap, _KIND, name, stored, sealed, expires)

    def _sealed(self, name: str, value: str) -> JsonObject:
        nonce = os.urandom(_NONCE_BYTES)
        sealed = _cipher(self.keys[0]).encrypt(nonce, value.encode(), name.encode())
        return {"version": VERSION, "sealed": base64.b64encode(nonce + sealed).decode()}

    def _opened(self, name: str, stored: JsonObject | None) -> str | None:
        """None too for a record under a key that is gone: its user gives it again."""
        if stored is None:
            return None
        if stored.get("version") != VERSION:
            raise StoreError("A newer toolsift stored this credential. Update toolsift.")
        from cryptography.exceptions import InvalidTag

        for key in self.keys:
            try:
                data = base64.b64decode(stored["sealed"])
                nonce, sealed = data[:_NONCE_BYTES], data[_NONCE_BYTES:]
                return _cipher(key).decrypt(nonce, sealed, name.encode()).decode()
            except (InvalidTag, ValueError, KeyError):
                continue
        return None


def forget_user(store: Store, user: str) -> int:
    """Delete a user's values and tokens, and say for how many servers they had some. It blocks."""
    from mcp.client.oauth import StoreKey

    accounts = store.get_all(_KIND, _prefix(user))
    for name in (*accounts, *store.get_all(_KIND, OAUTH_PREFIX + StoreKey.user_prefix(user))):
        store.delete(_KIND, name)
    return len(accounts)


def _prefix(user: str) -> str:
    return f"{digest(user)[:32]}/"


def _cipher(key: str) -> "AESGCM":
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    return AESGCM(hashlib.sha256(b"toolsift credentials 1\0" + key.encode()).digest())


@dataclass(frozen=True, slots=True)
class Account:
    """What one user has given for one server, as it was when it was read."""

    credentials: Credentials
    user: str
    server: str
    target: str = field(repr=False)
    """Its URL or its command. What was given for one is never sent to another."""
    record: JsonObject = field(default_factory=dict, repr=False)
    """The `values` of its `${user:NAME}`s, and the `issuer` of its sign-in."""

    @classmethod
    async def read(
        cls, credentials: Credentials, user: str, server: str, settings: ServerSettings
    ) -> "Account":
        """Raises `SourceError`."""
        account = cls(credentials, user, server, settings.url or settings.command or "")
        try:
            stored = await credentials.get(account._name) if credentials.keys else None
        except StoreError:
            raise SourceError(
                f"{server} is not available: the gateway cannot read your credentials just now."
            ) from None
        account.record.update(decode(stored) if stored else {})
        return account

    @property
    def _name(self) -> str:
        return _prefix(self.user) + digest([self.server, self.target])[:32]

    async def save(self, **changes: object) -> None:
        """With no changes, remove the record. Either way, each replica connects afresh."""
        record = {**self.record, **changes, "nonce": os.urandom(8).hex()}
        value = encode(record).decode() if changes else None
        while not await self.credentials.swap(
            self._name, await self.credentials.get(self._name), value
        ):
            pass

    @property
    def login(self) -> str:
        """The command with which its user gives it."""
        url = self.credentials.gateway_url or "GATEWAY_URL"
        return f"toolsift login {shlex.quote(self.server)} --gateway {shlex.quote(url)}"

    def applied(self, settings: ServerSettings) -> ServerSettings:
        """The entry as this user's connection has it. Raises `SignInRequired`."""
        values = self.record.get("values", {})
        if missing := [name for name in settings.user_variables if name not in values]:
            raise SignInRequired(
                f"{self.server} needs your own {', '.join(missing)}. Run `{self.login}`."
            )
        return settings.with_user_values(values).model_copy(update={"account": self})
