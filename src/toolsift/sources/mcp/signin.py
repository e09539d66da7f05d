"""OAuth for a remote server, through the SDK: which credentials go with a request, and what to
tell the user when they fail. Only `login.py` ever involves a person."""

import re
import shlex
from collections.abc import AsyncGenerator
from contextlib import aclosing
from urllib.parse import urlsplit

import httpx2
from mcp.client import oauth

from toolsift.base.errors import InputError, SignInRequired, SourceError
from toolsift.config.sections.server import OAuthSettings, ServerSettings
from toolsift.sources.mcp.credentials import OAUTH_PREFIX, Account, Credentials
from toolsift.sources.mcp.token_folder import SignIn, TokenFolder
from toolsift.sources.mcp.transport import ScopeMissing, Unreachable

_CURES = {
    "insecure_server_url": "Use an https:// address",
    "issuer_not_listed": "Check `oauth.issuer` in its entry",
    "pkce_not_advertised": "If it does support S256, set `oauth.assume_pkce_support: true`",
    "resource_mismatch": "If that resource is right, set it as `oauth.resource` and sign in again",
    "port_unavailable": "Free that port, or change `oauth.callback_port` in its entry",
}


def uses_oauth(settings: ServerSettings) -> bool:
    """Credentials in the entry itself take the place of a sign-in."""
    in_header = any(name.lower() == "authorization" for name in settings.headers)
    in_url = "@" in urlsplit(settings.url or "").netloc
    return settings.oauth is not False and not in_header and not in_url


def auth_for(name: str, settings: ServerSettings) -> httpx2.Auth | None:
    """What adds and refreshes its token; none until somebody has signed in. This blocks."""
    if settings.url is None or not uses_oauth(settings):
        return None
    own = settings.oauth or OAuthSettings()
    try:
        if own.grant == "client_credentials":
            auth = oauth.ClientCredentialsAuth(
                settings.url,
                issuer=own.issuer or "",
                client_id=own.client_id or "",
                client_secret=own.client_secret,
                scopes=own.scopes,
                resource=own.resource,
            )
            return _ServerAuth(auth, settings.url)
        if (account := settings.account) is not None:  # Never this machine's own sign-in.
            signed_in = "issuer" in account.record
            return _ServerAuth(account_auth(settings, account), settings.url) if signed_in else None
        sign_in = TokenFolder(settings.url).open()
        return _ServerAuth(user_auth(settings, sign_in), settings.url) if sign_in else None
    except SignInRequired as error:
        raise SignInRequired(f"{error}. Unlock that, or run `{_login(name, settings)}`") from None
    except (InputError, ValueError) as error:
        raise Unreachable(f"its sign-in cannot be used. {error}") from None


class _ServerAuth(httpx2.Auth):
    """Gives a server's token to each request of its transport, which never leaves its origin.

    The SDK serves only the server's exact URL, and an SSE endpoint or a redirect has another. So
    its flow runs on a copy that has that URL.
    """

    def __init__(self, auth: httpx2.Auth, url: str) -> None:
        self._auth = auth
        self._url = url

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        copy = httpx2.Request(request.method, self._url, headers=request.headers)
        copy.extensions["timeout"] = request.extensions["timeout"]
        async with aclosing(self._auth.async_auth_flow(copy)) as flow:
            outgoing = await anext(flow)
            while True:
                if outgoing is copy:
                    outgoing = request
                    request.headers.pop("authorization", None)
                    if "authorization" in copy.headers:
                        request.headers["authorization"] = copy.headers["authorization"]
                try:
                    outgoing = await flow.asend((yield outgoing))
                except StopAsyncIteration:
                    return


def user_auth(settings: ServerSettings, sign_in: SignIn) -> oauth.UserAuth:
    folder = TokenFolder(settings.url or "").folder
    store = oauth.FileOAuthStore(folder, encryption_key=sign_in.key)
    return _auth(settings, sign_in.issuer, store, "local")


def account_auth(
    settings: ServerSettings, account: Account, port: int | None = None
) -> oauth.UserAuth:
    """`port` is where the browser returns to, on the user's own machine."""
    store = _TeamStore(account.credentials)
    return _auth(settings, account.record.get("issuer", ""), store, account.user, port)


class _TeamStore:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials

    async def get(self, key: oauth.StoreKey, /) -> str | None:
        return await self._credentials.get(f"{OAUTH_PREFIX}{key}")

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        return await self._credentials.swap(f"{OAUTH_PREFIX}{key}", expected, value, ttl)


def _auth(
    settings: ServerSettings,
    known_issuer: str,
    store: oauth.OAuthStore,
    user: str,
    port: int | None = None,
) -> oauth.UserAuth:
    url, own = settings.url or "", settings.oauth or OAuthSettings()
    issuer = own.issuer or known_issuer
    client = None
    if own.client_id and issuer:
        client = oauth.RegisteredClient(
            issuer=issuer, client_id=own.client_id, client_secret=own.client_secret
        )
    # A client that was registered by hand, or by a document, has an address known beforehand.
    fixed = own.client_id is not None or own.client_metadata_url is not None
    callback = "localhost:{port}/callback" if fixed else "127.0.0.1:{port}/{{issuer_hash}}/callback"
    server = oauth.ServerSettings(
        client=client,
        issuer=own.issuer,
        scopes=own.scopes or None,
        resource=own.resource,
        assume_pkce_support=own.assume_pkce_support,
        redirect_uri="http://" + callback.format(port=own.callback_port or port or 0),
        allow_fixed_redirect_uri=fixed,
    )
    app = oauth.OAuthApp(
        "toolsift",
        store=store,
        client_metadata_url=own.client_metadata_url,
        server_settings={url: server},
    )
    return app.auth(url, user_id=user)


def refusal(name: str, settings: ServerSettings, response: httpx2.Response) -> SourceError | None:
    """The error for a request without a token that the server turned away."""
    challenge = oauth.Challenge.from_response(response, settings.url or "")
    if challenge is None or not uses_oauth(settings):
        return None
    other_cure = ", or check the `headers` in its entry" if settings.headers else ""
    return SignInRequired(f"it needs sign-in. Run `{_login(name, settings)}`{other_cure}")


def explain(name: str, settings: ServerSettings, error: oauth.OAuthError) -> SourceError:
    if not isinstance(error, oauth.AuthorizationRequiredError):
        return Unreachable(f"no token could be had for it. {describe(error)}")
    if error.challenge is not None and error.challenge.insufficient_scope:
        wanted = [s for s in error.challenge.scopes if re.fullmatch(r"\w[\w:./-]{0,200}", s)][:20]
        options = "".join(f" --scope {scope}" for scope in wanted)
        return ScopeMissing(f"this needs a wider sign-in. Run `{_login(name, settings)}{options}`")
    if error.reason == "no_tokens":
        return SignInRequired(f"it needs sign-in. Run `{_login(name, settings)}`")
    return SignInRequired(f"its sign-in has expired or was revoked. Run `{_login(name, settings)}`")


def describe(error: oauth.OAuthError) -> str:
    """The SDK's message, with our cure in place of its advice to programmers."""
    if isinstance(error, oauth.PreRegistrationRequiredError):
        return (
            f"{error.issuer} does not register clients by itself. Register one there with the "
            "redirect address http://localhost:PORT/callback, then set `oauth.client_id` and "
            "`oauth.callback_port` in the server's entry"
        )
    if error.error_code == "invalid_client":
        cure = "Check `oauth.client_id` and `oauth.client_secret` in its entry"
    elif isinstance(error, oauth.OAuthUnavailableError):
        cure = "Try again later"
    elif error.reason in _CURES:
        cure = _CURES[error.reason]
    else:
        return str(error).rstrip(".")
    return f"{str(error).partition('. ')[0].rstrip('.')}. {cure}"


def _login(name: str, settings: ServerSettings) -> str:
    if settings.account is not None:
        return str(settings.account.login)
    return f"toolsift login {shlex.quote(name)}"
