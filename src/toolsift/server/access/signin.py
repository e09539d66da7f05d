"""The gateway as an OAuth resource server: bearer tokens, challenges and its metadata."""

import asyncio
import re
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from starlette.types import Scope

from toolsift.base.caller import Caller
from toolsift.base.jsonvalue import JsonObject
from toolsift.config.sections.http import AuthSettings
from toolsift.server.access import Rejected, Unverifiable, keys
from toolsift.server.http.exchange import HttpRefusal
from toolsift.store.interface import Store

if TYPE_CHECKING:
    from toolsift.server.access.verifiers import JwtVerifier, KeyVerifier

METADATA_PATH = "/.well-known/oauth-protected-resource"
RECHECK_SECONDS = 5.0

_LONGEST_HEADER = 16_384
_STATUSES = {"invalid_request": 400, "insufficient_scope": 403}
_UNQUOTABLE = re.compile(r"[^ !#-\[\]-~]")


class SignIn:
    """Holds a verifier for each kind of credential that the config accepts, across reloads."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._keys: KeyVerifier | None = None
        self._jwts: JwtVerifier | None = None
        self._url = ""
        self.enabled = False

    def configure(self, settings: AuthSettings, url: str) -> None:
        """`url` is the gateway's own. What has not changed keeps what it has fetched."""
        if not settings.enabled:
            return
        from toolsift.server.access.verifiers import JwtVerifier, KeyVerifier

        self.enabled, self._url = True, url
        if oidc := settings.oidc:
            oidc = oidc.model_copy(update={"audience": oidc.audience or (url,)})
        if self._jwts and self._jwts.settings != oidc:
            self._jwts.keys.close()
            self._jwts = None
        if self._keys and not settings.keys:
            self._keys.keys.close()
            self._keys = None
        if oidc and not self._jwts:
            self._jwts = JwtVerifier(oidc)
        if settings.keys and not self._keys:
            self._keys = KeyVerifier(self._store)

    def close(self) -> None:
        for verifier in (self._keys, self._jwts):
            if verifier:
                verifier.keys.close()

    @property
    def usable(self) -> bool:
        """Whether it has what it takes to check each kind of token."""
        return all(verifier.keys.usable for verifier in (self._keys, self._jwts) if verifier)

    @property
    def metadata(self) -> JsonObject | None:
        """RFC 9728. With keys alone there is no authorization server to name."""
        if self._jwts is None:
            return None
        settings = self._jwts.settings
        return {
            "resource": self._url,
            "resource_name": "toolsift",
            "authorization_servers": [settings.issuer],
            "bearer_methods_supported": ["header"],
            **({"scopes_supported": list(settings.scopes)} if settings.scopes else {}),
        }

    def take_token(self, scope: Scope) -> str:
        """Remove the token from the request, so that nothing further in can pass it on."""
        headers = scope["headers"]
        given = [value for name, value in headers if name == b"authorization"]
        scope["headers"] = [field for field in headers if field[0] != b"authorization"]
        if len(given) > 1 or (given and len(given[0]) > _LONGEST_HEADER):
            why = f"Send one Authorization header, of at most {_LONGEST_HEADER} bytes"
            raise self._refusal(why, "invalid_request")
        scheme, _, token = (given[0] if given else b"").decode("latin-1").partition(" ")
        if scheme.lower() != "bearer" or not (token := token.strip()):
            kinds = {"an API key": self._keys, "an access token": self._jwts}
            wanted = " or ".join(kind for kind, verifier in kinds.items() if verifier)
            raise self._refusal(f"This gateway needs {wanted}: send Authorization: Bearer TOKEN")
        return str(token)

    async def caller(self, token: str) -> Caller:
        """Raises `HttpRefusal`."""
        try:
            return await self._verify(token)
        except Rejected as rejected:
            raise self._refusal(str(rejected), rejected.error) from None
        except Unverifiable as error:
            # Not 401, on which a client would throw a good token away.
            raise HttpRefusal.unavailable(str(error)) from None

    async def until_lapsed(self, token: str | None, caller: Caller) -> None:
        """Return once this token no longer stands for this caller, groups and all."""
        with suppress(Rejected):
            while True:
                await asyncio.sleep(RECHECK_SECONDS)
                with suppress(Unverifiable):
                    if self.enabled and await self._verify(token or "") != caller:
                        return

    async def _verify(self, token: str) -> Caller:
        verifier = self._keys if token.startswith(keys.PREFIX) else self._jwts or self._keys
        if verifier is None:
            raise Rejected("This gateway takes no API keys. Sign in with its issuer")
        return await verifier.verify(token)

    def _refusal(self, why: str, error: str | None = None) -> HttpRefusal:
        """RFC 6750: a request that brought no token is told of no error."""
        fields = {"realm": "toolsift"}
        if error:
            fields |= {"error": error, "error_description": why}
        if self._jwts:
            url = urlsplit(self._url)
            fields["resource_metadata"] = url._replace(path=METADATA_PATH + url.path).geturl()
            if scopes := self._jwts.settings.scopes:
                fields["scope"] = " ".join(scopes)
        pairs = (f'{name}="{_UNQUOTABLE.sub("?", value)}"' for name, value in fields.items())
        challenge = b"www-authenticate", f"Bearer {', '.join(pairs)}".encode()
        return HttpRefusal(_STATUSES.get(error or "", 401), why, headers=[challenge])
