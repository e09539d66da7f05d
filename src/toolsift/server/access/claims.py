"""Checks a JWT against given keys, and reads its caller. No I/O."""

from collections.abc import Sequence
from typing import Any

import jwt

from toolsift.base.caller import OIDC_PREFIX, Caller
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.config.sections.http import OidcSettings
from toolsift.server.access.refusals import Rejected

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
