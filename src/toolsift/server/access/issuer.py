"""Fetches an issuer's public keys. Everything here blocks."""

import time
from contextlib import suppress
from urllib.parse import urlsplit

import httpx2
import jwt

from toolsift.base.errors import SourceError
from toolsift.base.jsonvalue import JsonObject, as_object, decode
from toolsift.config.sections.http import OidcSettings, secure_url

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
