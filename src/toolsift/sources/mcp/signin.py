"""OAuth for a remote server, through the SDK: which credentials go with a request, and what to
tell the user when they fail. Only `login.py` ever involves a person."""

import re
import shlex
from urllib.parse import urlsplit

import httpx2
from mcp.client import oauth

from toolsift.base.errors import InputError, SignInRequired, SourceError
from toolsift.config.sections.server import OAuthSettings, ServerSettings
from toolsift.sources.mcp.channel import ScopeMissing, Unreachable
from toolsift.sources.mcp.vault import SignIn, Vault

_SDK_ADVICE = re.compile(r"\. [^.]*?(?:ServerSettings|\w=).*", re.DOTALL)
_CURES = {
    "insecure_server_url": "Use an https:// address",
    "issuer_not_listed": "Check `oauth.issuer` in its entry",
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
            return oauth.ClientCredentialsAuth(
                settings.url,
                issuer=own.issuer or "",
                client_id=own.client_id or "",
                client_secret=own.client_secret,
                scopes=own.scopes,
            )
        sign_in = Vault(settings.url).open()
        return user_auth(settings, sign_in) if sign_in else None
    except SignInRequired as error:
        raise SignInRequired(f"{error}. Unlock that, or run `{_login(name)}`") from None
    except (InputError, ValueError) as error:
        raise Unreachable(f"its sign-in cannot be used. {error}") from None


def user_auth(settings: ServerSettings, sign_in: SignIn) -> oauth.UserAuth:
    url, own = settings.url or "", settings.oauth or OAuthSettings()
    issuer = own.issuer or sign_in.issuer
    client = None
    if own.client_id and issuer:
        client = oauth.RegisteredClient(
            issuer=issuer, client_id=own.client_id, client_secret=own.client_secret
        )
    # A client that was registered by hand needs an address that is known beforehand.
    fixed = own.client_id is not None
    callback = "localhost:{port}/callback" if fixed else "127.0.0.1:{port}/{{issuer_hash}}/callback"
    server = oauth.ServerSettings(
        client=client,
        issuer=own.issuer,
        scopes=own.scopes or None,
        redirect_uri="http://" + callback.format(port=own.callback_port or 0),
        allow_fixed_redirect_uri=fixed,
    )
    store = oauth.FileOAuthStore(Vault(url).folder, encryption_key=sign_in.key)
    app = oauth.OAuthApp("toolsift", store=store, server_settings={url: server})
    return app.auth(url, user_id="local")


def refusal(name: str, settings: ServerSettings, response: httpx2.Response) -> SourceError | None:
    """The error for a request without a token that the server turned away."""
    challenge = oauth.Challenge.from_response(response, settings.url or "")
    if challenge is None or not uses_oauth(settings):
        return None
    other_cure = ", or check the `headers` in its entry" if settings.headers else ""
    return SignInRequired(f"it needs sign-in. Run `{_login(name)}`{other_cure}")


def explain(name: str, error: oauth.OAuthError) -> SourceError:
    if not isinstance(error, oauth.AuthorizationRequiredError):
        return Unreachable(f"no token could be had for it. {describe(error)}")
    if error.challenge is not None and error.challenge.insufficient_scope:
        wanted = [s for s in error.challenge.scopes if re.fullmatch(r"\w[\w:./-]{0,200}", s)][:20]
        options = "".join(f" --scope {scope}" for scope in wanted)
        return ScopeMissing(f"this needs a wider sign-in. Run `{_login(name)}{options}`")
    if error.reason == "no_tokens":
        return SignInRequired(f"it needs sign-in. Run `{_login(name)}`")
    return SignInRequired(f"its sign-in has expired or was revoked. Run `{_login(name)}`")


def describe(error: oauth.OAuthError) -> str:
    """The SDK's message, with our cure in place of its advice to programmers."""
    if isinstance(error, oauth.PreRegistrationRequiredError):
        return (
            f"{error.issuer} does not register clients by itself. Register one there with the "
            "redirect address http://localhost:PORT/callback, then set `oauth.client_id` and "
            "`oauth.callback_port` in the server's entry"
        )
    text = _SDK_ADVICE.sub("", str(error)).rstrip(".")
    if error.error_code == "invalid_client":
        return f"{text}. Check `oauth.client_id` and `oauth.client_secret` in its entry"
    if isinstance(error, oauth.OAuthUnavailableError):
        return f"{text}. Try again later"
    return f"{text}. {_CURES[error.reason]}" if error.reason in _CURES else text


def _login(name: str) -> str:
    return f"toolsift login {shlex.quote(name)}"
