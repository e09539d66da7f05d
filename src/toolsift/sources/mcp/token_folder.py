"""Where a server's tokens are kept: a folder that only the user can read.

The tokens are in the SDK's store there, which several processes can share. Where there is a system
keyring they are encrypted, and the key is in the keyring. Tokens themselves are too long for some
keyrings, and none of those can be updated atomically.
"""

import secrets
import shutil
from contextlib import suppress
from dataclasses import dataclass

from toolsift.base.errors import InputError, SignInRequired
from toolsift.base.files import home, read_text, write_file
from toolsift.base.jsonvalue import as_object, decode, digest, encode

VERSION = 1
_SERVICE = "toolsift"


@dataclass(frozen=True, slots=True)
class SignIn:
    issuer: str
    key: str | None
    """None where there was no keyring."""


class TokenFolder:
    """Its methods block."""

    def __init__(self, url: str) -> None:
        self.folder = home().absolute() / "sign-in" / digest(url)[:24]
        self._about = self.folder / "about.json"
        self._account = f"sign-in-{digest(str(self.folder))[:24]}"

    def last_sign_in(self) -> int:
        """Changes with each sign-in. Zero if there is none."""
        try:
            return self._about.stat().st_mtime_ns
        except OSError:
            return 0

    def open(self) -> SignIn | None:
        """Raises `InputError` for a newer format, and `SignInRequired` without its key."""
        if not self.last_sign_in():
            return None
        try:
            about = as_object(decode(read_text(self._about)))
        except ValueError:
            return None
        if not isinstance(version := about.get("version"), int):
            return None
        if version > VERSION:
            raise InputError(f"A newer toolsift wrote {self._about}. Update toolsift.")
        key = self._read_key() if about.get("keyring") else None
        if about.get("keyring") and key is None:
            raise SignInRequired("the key to its tokens cannot be read from the system keyring")
        return SignIn(str(about.get("issuer")), key)

    def key_for_sign_in(self) -> str | None:
        """The key in use, or a new one if a keyring will hold it."""
        with suppress(SignInRequired):
            if (current := self.open()) is not None:
                return current.key
        try:
            for folder in (self.folder.parent, self.folder):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot create {self.folder}: {error.strerror}. Set TOOLSIFT_HOME to a folder "
                "that you can write to."
            ) from None
        with suppress(Exception):  # Each backend fails in its own way.
            import keyring

            keyring.set_password(_SERVICE, self._account, secrets.token_hex(32))
        return self._read_key()

    def _read_key(self) -> str | None:
        with suppress(Exception):
            import keyring

            return keyring.get_password(_SERVICE, self._account)
        return None

    def note(self, sign_in: SignIn) -> None:
        about = {"version": VERSION, "issuer": sign_in.issuer, "keyring": sign_in.key is not None}
        write_file(self._about, encode(about), private=True)

    def destroy(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        with suppress(Exception):
            import keyring

            keyring.delete_password(_SERVICE, self._account)
