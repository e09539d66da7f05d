"""API keys in the store, format version 1. Only a key's hash is kept."""

import hashlib
import re
import secrets
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace

from toolsift.base.caller import KEY_PREFIX
from toolsift.base.errors import InputError, StoreError
from toolsift.base.jsonvalue import JsonObject
from toolsift.store.interface import Store

PREFIX = "sk-toolsift-"
"""Secret scanners, and our own masking, know `sk-`."""

_KIND = "api_key"
_FORMAT = 1
_KEY = re.compile(rf"{PREFIX}([0-9a-f]{{12}})-[\w-]{{43}}", re.ASCII)
_USER = re.compile(r"\w[\w.@+-]{0,127}", re.ASCII)
_LONGEST_GROUP = 256


@dataclass(frozen=True, slots=True)
class ApiKey:
    id: str
    user: str
    """As policy and the audit log name them."""
    groups: tuple[str, ...]
    sha256: str
    created: float
    expires: float | None = None
    revoked: float | None = None

    @property
    def state(self) -> str:
        if self.revoked is not None:
            return "revoked"
        return "expired" if self.expires is not None and self.expires <= time.time() else "active"


def hash_of(secret: str) -> str:
    """A key holds 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


def id_of(secret: str) -> str | None:
    return found[1] if (found := _KEY.fullmatch(secret)) else None


def create_key(
    store: Store, user: str, groups: Iterable[str] = (), expires: float | None = None
) -> tuple[str, ApiKey]:
    """The key itself, which cannot be had again, and its record."""
    name, groups = user.lower().removeprefix(KEY_PREFIX), tuple(sorted(set(groups)))
    if not _USER.fullmatch(name):
        raise InputError("A user's name is up to 128 ASCII letters, digits and . _ - + @")
    if not all(group.isprintable() and 0 < len(group) <= _LONGEST_GROUP for group in groups):
        raise InputError(f"A group's name is 1 to {_LONGEST_GROUP} printable characters.")
    while True:
        key_id = secrets.token_hex(6)
        secret = f"{PREFIX}{key_id}-{secrets.token_urlsafe(32)}"
        key = ApiKey(key_id, KEY_PREFIX + name, groups, hash_of(secret), time.time(), expires)
        if store.add(_KIND, key_id, _document(key)):
            return secret, key


def read_keys(store: Store, *, skip_newer: bool = False) -> dict[str, ApiKey]:
    """By id, oldest first."""
    documents = store.get_all(_KIND).values()
    known = [document for document in documents if document.get("version") == _FORMAT]
    if len(known) < len(documents) and not skip_newer:
        raise StoreError("The store holds API keys from a newer toolsift. Upgrade this one.")
    return {key.id: key for key in sorted(map(_key, known), key=lambda key: key.created)}


def revoke_key(store: Store, key: ApiKey) -> ApiKey:
    """The record stays, to tell its bearer why the key no longer works."""
    if key.revoked is None:
        key = replace(key, revoked=time.time())
        store.put(_KIND, key.id, _document(key))
    return key


def _document(key: ApiKey) -> JsonObject:
    return {"version": _FORMAT, **asdict(key), "groups": list(key.groups)}


def _key(document: JsonObject) -> ApiKey:
    fields: JsonObject = {name: document[name] for name in ApiKey.__slots__}
    return replace(ApiKey(**fields), groups=tuple(document["groups"]))
