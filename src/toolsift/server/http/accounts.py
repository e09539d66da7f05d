"""`/mcp/credentials/SERVER`: where a signed-in user gives the gateway their own credentials.

An OAuth sign-in starts and ends with the user's own bearer token, and the browser returns to the
user's own machine. So a link that somebody else opens signs nobody in.
"""

import re
from contextlib import suppress

from mcp.client import oauth

from toolsift.base.caller import Caller
from toolsift.base.errors import SourceError, StoreError
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.server.gateway import Gateway
from toolsift.server.http.endpoint import PATH
from toolsift.server.http.exchange import HttpRefusal, McpRequest
from toolsift.sources.mcp import McpSource, signin
from toolsift.sources.mcp.credentials import Account
from toolsift.sources.source import told_to

PREFIX = f"{PATH}/credentials/"
_MAX_BODY_BYTES = 2**16
_VALUE = re.compile(r"[ -~]{1,8192}")
_SCOPE = re.compile(r"[!#-\[\]-~]{1,200}")


async def serve_account(gateway: Gateway, name: str, request: McpRequest) -> JsonObject:
    """Raises `HttpRefusal` or `StoreError`. No reply holds a credential."""
    caller, verb = request.identity, request.http.method
    if verb not in ("GET", "PUT", "POST", "DELETE"):
        raise HttpRefusal(
            405, "Method not allowed", headers=[(b"allow", b"GET, PUT, POST, DELETE")]
        )
    source = gateway.passthrough.sources.get(name)
    if not (source and gateway.passthrough.allows(name, caller) and source.is_personal(caller)):
        raise HttpRefusal(404, "This gateway has no server of that name with `scope: user`")
    try:
        account = await source.account_of(caller)
        if not account.credentials.keys:
            why = "This gateway cannot keep credentials. Its operator must set auth.credentials_key"
            raise HttpRefusal(501, why)
        if verb == "GET":
            return _about(source, account)
        if verb == "DELETE":
            reply = await _remove(source, account, caller)
        else:
            body = as_object(await request.message(_MAX_BODY_BYTES))
            if verb == "POST" and "callback" not in body:
                return await _start_sign_in(source, account, body)
            await (_give_values if verb == "PUT" else _finish_sign_in)(source, account, body)
            reply = await _tried(source, caller)
    except oauth.OAuthError as error:
        raise HttpRefusal(400, f"Signing in to {name} failed. {signin.describe(error)}") from None
    except SourceError as error:
        raise StoreError(str(error)) from None
    outcome = "removed" if verb == "DELETE" else "given"
    await gateway.toolbox.audit.record("credentials", user=caller.user, name=name, outcome=outcome)
    return reply


def _takes_sign_in(source: McpSource) -> bool:
    settings = source.settings
    by_itself = settings.oauth and settings.oauth.grant == "client_credentials"
    # Values of the user's own take the place of a sign-in, unless the entry asks for both.
    wanted = bool(settings.oauth) or not settings.user_variables
    return bool(settings.url) and wanted and signin.uses_oauth(settings) and not by_itself


def _about(source: McpSource, account: Account) -> JsonObject:
    own = source.settings.oauth
    return {
        "values": list(source.settings.user_variables),
        "oauth": _takes_sign_in(source),
        "callback_port": (own.callback_port if own else None) or 0,
        "given": bool(account.record),
    }


async def _give_values(source: McpSource, account: Account, body: JsonObject) -> None:
    values, wanted = as_object(body.get("values")), source.settings.user_variables
    if not wanted or values.keys() != set(wanted):
        raise HttpRefusal(400, f"`values` must hold just these: {', '.join(wanted) or 'none'}")
    for name, value in values.items():
        if not isinstance(value, str) or not _VALUE.fullmatch(value.strip()):
            raise HttpRefusal(400, f"{name} must be one line of ASCII, of 1 to 8,192 characters")
    await account.save(values={name: value.strip() for name, value in values.items()})


async def _start_sign_in(source: McpSource, account: Account, body: JsonObject) -> JsonObject:
    port, scopes = body.get("port"), body.get("scopes") or []
    if not _takes_sign_in(source):
        raise HttpRefusal(400, "This server takes no OAuth sign-in")
    if type(port) is not int or not 0 < port < 2**16:
        raise HttpRefusal(400, "`port` must be the one on which you wait for the browser")
    if not isinstance(scopes, list) or not all(_SCOPE.fullmatch(str(scope)) for scope in scopes):
        raise HttpRefusal(400, "`scopes` must be a list of OAuth scopes")
    started = await _auth(source, account, port).start_authorization(
        session_id=account.user, additional_scopes=list(map(str, scopes))
    )
    return {"url": started.url, "state": started.state}


async def _finish_sign_in(source: McpSource, account: Account, body: JsonObject) -> None:
    if not _takes_sign_in(source):
        raise HttpRefusal(400, "This server takes no OAuth sign-in")
    auth = _auth(source, account)
    await auth.finish_authorization(str(body["callback"]), session_id=account.user)
    if (tokens := await auth.get_tokens()) is None:
        raise oauth.OAuthError("The tokens were removed before they could be used")
    await account.save(issuer=tokens.authorization_server.issuer)


def _auth(source: McpSource, account: Account, port: int | None = None) -> oauth.UserAuth:
    own = source.settings.oauth
    if own and own.client_id and not own.issuer:
        # Else the server could name an issuer of its choice, which would get the client's secret.
        raise HttpRefusal(501, "The gateway's operator must set `oauth.issuer` beside `client_id`")
    try:
        return signin.account_auth(source.settings, account, port)
    except ValueError as error:
        raise HttpRefusal(501, f"The server's entry cannot be used to sign in: {error}") from None


async def _tried(source: McpSource, caller: Caller) -> JsonObject:
    """Connecting proves the credentials, and caches the tools for every replica."""
    try:
        await source.prepare(caller)
    except SourceError as error:
        return {"tools": None, "problem": told_to(caller, str(error))}
    return {"tools": len(source.server.tools), "problem": None}


async def _remove(source: McpSource, account: Account, caller: Caller) -> JsonObject:
    revoked = False
    if "issuer" in account.record:
        with suppress(oauth.OAuthError, HttpRefusal):
            revoked = await _auth(source, account).delete_tokens()
    await account.save()
    source.disconnect(caller)
    return {"removed": bool(account.record), "revoked": revoked}
