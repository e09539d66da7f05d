"""Turns a bearer token, an API key or a JWT, into its caller.

A token that was seen before costs one hash. Fetching an issuer's keys blocks, so runs in a thread.
"""

import hmac
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import httpx2
import jwt

from toolsift.base.caller import OIDC_PREFIX, Caller
from toolsift.base.errors import SourceError
from toolsift.base.jsonvalue import JsonObject, as_object, decode
from toolsift.config.sections.http import OidcSettings, secure_url
from toolsift.server.access import Rejected, keys
from toolsift.server.access.cache import RefreshingCache
from toolsift.store.interface import Store

CLOCK_SKEW_SECONDS = 30

_LONGEST_USER = 255
_MALFORMED = "The token is neither an API key of this gateway nor a well-formed JWT"
_FAULTS: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "The token has expired. Get a new one",
    jwt.ImmatureSignatureError: "The token is not valid yet. Check the issuer's clock",
    jwt.InvalidAudienceError: "The token is for another audience. Ask for one for this gateway",
    jwt.InvalidIssuerError: "The token is from another issuer",
}


class UnknownSigner(Rejected):
    """The issuer may have a new key."""


def verified_claims(token: str, keys: Sequence[JsonObject], settings: OidcSettings) -> JsonObject:
    try:
        header = jwt.get_unverified_header(token)
    except (jwt.PyJWTError, RecursionError):
        raise Rejected(_MALFORMED) from None
    if (algorithm := header.get("alg")) not in settings.algorithms:
        raise Rejected(f"The token must be signed with {' or '.join(settings.algorithms)}")
    for key in keys:
        named = header.get("kid") in (None, key.get("kid"))
        fits = named and key.get("alg", algorithm) == algorithm
        if fits and (claims := _decoded(token, key, algorithm, settings)) is not None:
            return claims
    raise UnknownSigner("The token is not signed with any of the issuer's keys")


def _decoded(
    token: str, key: JsonObject, algorithm: str, settings: OidcSettings
) -> JsonObject | None:
    """None if this key did not sign it."""
    try:
        return jwt.decode(
            token,
            jwt.PyJWK(key, algorithm),
            [algorithm],
            audience=settings.audience,
            issuer=[settings.issuer],
            leeway=CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "iss", "aud"], "enforce_minimum_key_length": True},
        )
    except (jwt.InvalidSignatureError, jwt.InvalidKeyError):
        return None
    except jwt.MissingRequiredClaimError as error:
        raise Rejected(f"The token has no {error.claim} claim") from None
    except (jwt.PyJWTError, TypeError, ValueError, OverflowError) as error:
        raise Rejected(_FAULTS.get(type(error), _MALFORMED)) from None


def caller_of(claims: JsonObject, settings: OidcSettings) -> Caller:
    user = _claim(claims, settings.user_claim)
    if not (isinstance(user, str) and user.isprintable() and 0 < len(user) <= _LONGEST_USER):
        raise Rejected(f"The token names no user in its {settings.user_claim} claim")
    if settings.user_claim == "email" and claims.get("email_verified") in (False, "false"):
        raise Rejected("The token's email address has not been verified")
    # An issuer may leave out a long list of groups. Read as none, it would slip past a `deny`.
    if settings.groups_claim in as_object(claims.get("_claim_names")):
        raise Rejected("The issuer left the groups out of the token. Have it send fewer")
    scopes = claims.get("scope", claims.get("scp"))
    granted = _texts(scopes.split() if isinstance(scopes, str) else scopes)
    if missing := [scope for scope in settings.scopes if scope not in granted]:
        raise Rejected(f"The token lacks the scope {' '.join(missing)}", "insufficient_scope")
    return Caller(OIDC_PREFIX + user, _texts(_claim(claims, settings.groups_claim)))


def _claim(claims: JsonObject, name: str) -> Any:
    """By its whole name, which may be a URL, or else by a dotted path."""
    if name in claims:
        return claims[name]
    value: Any = claims
    for step in name.split("."):
        value = as_object(value).get(step)
    return value


def _texts(value: Any) -> frozenset[str]:
    items = value if isinstance(value, list | dict) else [value]
    return frozenset(str(item) for item in items if isinstance(item, str | int))


_SECONDS = 5.0
_MAX_BYTES = 2**20


def fetch_keys(settings: OidcSettings) -> list[JsonObject]:
    """Its keys for signatures, as JWKs."""
    with httpx2.Client(timeout=_SECONDS, headers={"accept": "application/json"}) as client:
        url = settings.jwks_url or _discover(client, settings.issuer)
        listed = _get(client, url).get("keys")
    keys = [as_object(key) for key in listed] if isinstance(listed, list) else []
    if not (usable := [key for key in keys if _checks_signatures(key)]):
        raise SourceError(f"{url} lists no public key for signatures")
    return usable


def _checks_signatures(key: JsonObject) -> bool:
    if key.get("use", "sig") == "sig" and key.get("kty") in ("RSA", "EC", "OKP"):
        with suppress(jwt.PyJWTError, ValueError, TypeError):
            return bool(jwt.PyJWK(key))
    return False


def _discover(client: httpx2.Client, issuer: str) -> str:
    """By OpenID Connect Discovery, or else by RFC 8414."""
    parts = urlsplit(issuer.rstrip("/"))
    origin = f"{parts.scheme}://{parts.netloc}"
    try:
        metadata = _get(client, f"{origin}{parts.path}/.well-known/openid-configuration")
    except SourceError as error:
        try:
            metadata = _get(client, f"{origin}/.well-known/oauth-authorization-server{parts.path}")
        except SourceError:
            raise SourceError(f"{error}. Check auth.oidc.issuer.") from None
    if (stated := metadata.get("issuer")) != issuer:
        raise SourceError(f"it calls itself {stated!r:.200}. auth.oidc.issuer must be just that.")
    try:
        return secure_url(str(metadata.get("jwks_uri")))
    except ValueError as error:
        raise SourceError(f"its jwks_uri {error}. Set auth.oidc.jwks_url.") from None


def _get(client: httpx2.Client, url: str) -> JsonObject:
    body, deadline = bytearray(), time.monotonic() + _SECONDS
    try:
        with client.stream("GET", url) as response:
            if response.status_code != 200:
                raise SourceError(f"{url} answered HTTP {response.status_code}")
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > _MAX_BYTES or time.monotonic() > deadline:
                    raise SourceError(f"{url} answered at too great a length")
        return as_object(decode(bytes(body)))
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise SourceError(f"{url} cannot be reached: {error or type(error).__name__}") from None
    except ValueError:
        raise SourceError(f"{url} did not answer with JSON") from None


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
        self.keys = RefreshingCache(
            "its API keys", read, every=KEYS_READ_SECONDS, lasts=KEYS_LAST_SECONDS
        )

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
    """Holds the issuer's keys, and the tokens verified with them, so each is checked once.

    It also counts refetches, so that tokens of unknown signers cannot flood the issuer.
    """

    def __init__(self, settings: OidcSettings) -> None:
        self.settings = settings
        self.keys = RefreshingCache(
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
