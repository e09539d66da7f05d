"""Signing in to a remote server, and out of it, with a person at hand."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
from mcp.client import oauth

from toolsift.base.errors import InputError, SignInRequired, SourceError
from toolsift.config.sections.server import OAuthSettings, ServerSettings
from toolsift.sources.mcp import signin
from toolsift.sources.mcp.token_folder import SignIn, TokenFolder


@dataclass(frozen=True, slots=True)
class Page:
    """The authorization server's page, which the person must open."""

    url: str
    local_url: str
    """Leads there from this machine, and is safe to hand to the system's URL opener."""

    async def hand_over(self, address: str) -> bool:
        """Take the address at which a browser on another machine ended up, if it is the one."""
        with suppress(httpx2.HTTPError, httpx2.InvalidURL, ValueError):
            pasted = urlsplit(address.strip())
            ours = urlsplit(self.local_url)._replace(path=pasted.path, query=pasted.query)
            return (await _get_from_listener(ours.geturl())).is_success
        return False


@dataclass(frozen=True, slots=True)
class Receipt:
    issuer: str
    scopes: tuple[str, ...]
    folder: Path
    keyring: bool


async def log_in(
    name: str,
    settings: ServerSettings,
    show: Callable[[Page], Awaitable[None]],
    *,
    scopes: Sequence[str] = (),
) -> Receipt:
    """`show` is cancelled when the answer comes. A failure leaves an earlier sign-in as it was."""
    token_folder = TokenFolder(_url_of(name, settings))
    key = await asyncio.to_thread(token_folder.key_for_sign_in)
    try:
        tokens = await _authorize(settings, key, show, scopes)
        issuer = tokens.authorization_server.issuer
        token_folder.note(SignIn(issuer, key))
    except oauth.OAuthError as error:
        raise SourceError(f"Signing in to {name} failed. {signin.describe(error)}.") from None
    except ValueError as error:
        raise InputError(f"Signing in to {name} cannot start: {error}.") from None
    finally:
        if not token_folder.last_sign_in():
            token_folder.destroy()
    return Receipt(issuer, tokens.scopes, token_folder.folder, key is not None)


async def _authorize(
    settings: ServerSettings,
    key: str | None,
    show: Callable[[Page], Awaitable[None]],
    scopes: Sequence[str],
) -> oauth.Tokens:
    auth = signin.user_auth(settings, SignIn("", key))
    own = settings.oauth or OAuthSettings()
    if own.client_id and not own.issuer:
        issuer = (await auth.discover()).authorization_server.issuer
        _check_same_issuer(settings, issuer)
        auth = signin.user_auth(settings, SignIn(issuer, key))
    # Asked for as a step up, further scopes are added to those that are already granted.
    step_up = {"error": "insufficient_scope", "scope": " ".join(scopes)}
    challenge = oauth.Challenge(server_url=auth.server_url, params=step_up) if scopes else None

    async def open_url(local_url: str) -> None:
        await show(Page((await _get_from_listener(local_url)).headers["location"], local_url))

    await oauth.authorize_in_browser(auth, challenge, open_url=open_url)
    if (tokens := await auth.get_tokens()) is None:
        raise oauth.OAuthError("The tokens were removed before they could be used")
    return tokens


def _check_same_issuer(settings: ServerSettings, issuer: str) -> None:
    """A client's secret must not follow a server to another issuer without the user's word."""
    with suppress(SignInRequired):
        before = TokenFolder(settings.url or "").open()
        if before and before.issuer != issuer:
            raise oauth.OAuthError(
                f"The server now names {issuer} as its issuer, and last time {before.issuer}. "
                "If the new one is right, set it as `oauth.issuer` in the server's entry"
            )


async def _get_from_listener(url: str) -> httpx2.Response:
    async with httpx2.AsyncClient(trust_env=False) as client:
        return await client.get(url)


async def log_out(name: str, settings: ServerSettings) -> bool | None:
    """Remove the tokens. Whether their issuer revoked them too; none if there were none."""
    token_folder = TokenFolder(_url_of(name, settings, for_sign_in=False))
    if not token_folder.last_sign_in():
        return None
    revoked = False
    with suppress(SignInRequired, oauth.OAuthError):
        if (sign_in := await asyncio.to_thread(token_folder.open)) is not None:
            revoked = await signin.user_auth(settings, sign_in).delete_tokens()
    await asyncio.to_thread(token_folder.destroy)
    return revoked


def _url_of(name: str, settings: ServerSettings, *, for_sign_in: bool = True) -> str:
    if settings.problem:
        raise InputError(f"{name} cannot be used. {settings.problem}")
    if settings.url is None:
        raise InputError(
            f"{name} is a local command, and only a server with a `url` has a sign-in. "
            "Give it its credentials in `env`."
        )
    if for_sign_in and not signin.uses_oauth(settings):
        raise InputError(
            f"The entry of {name} has its own credentials, or `oauth: false`, so a sign-in would "
            "not be used. Remove that first."
        )
    if for_sign_in and settings.oauth and settings.oauth.grant == "client_credentials":
        raise InputError(f"{name} gets its tokens by itself. Check it with `toolsift doctor`.")
    return settings.url
