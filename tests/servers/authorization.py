"""A real OAuth 2.1 authorization server on loopback, built with Authlib.

It has OAuth and OIDC discovery, JWKS, dynamic registration, PKCE, resource indicators, rotating
refresh tokens, client credentials and revocation. Access tokens are RS256 JWTs. Its `user` consents
at once, so a GET that follows redirects plays the browser.
"""

import logging
import secrets
import threading
import time
from dataclasses import dataclass, field

import flask
import jwt
from authlib.integrations.flask_oauth2 import AuthorizationServer as Authlib
from authlib.oauth2 import OAuth2Error
from authlib.oauth2.rfc6749 import AuthorizationCodeMixin, ClientMixin, TokenMixin, grants
from authlib.oauth2.rfc7009 import RevocationEndpoint
from authlib.oauth2.rfc7636 import CodeChallenge
from cryptography.hazmat.primitives.asymmetric import rsa
from werkzeug.serving import make_server

AUTH_METHODS = ["none", "client_secret_post", "client_secret_basic"]


@dataclass
class Client(ClientMixin):
    client_id: str
    redirect_uris: list
    secret: str | None = None

    def get_client_id(self):
        return self.client_id

    def get_default_redirect_uri(self):
        return None

    def get_allowed_scope(self, scope):
        return scope or ""

    def check_redirect_uri(self, redirect_uri):
        return redirect_uri in self.redirect_uris

    def check_client_secret(self, client_secret):
        return client_secret == self.secret

    def check_endpoint_auth_method(self, method, endpoint):
        return (method == "none") == (self.secret is None)

    def check_response_type(self, response_type):
        return response_type == "code"

    def check_grant_type(self, grant_type):
        return self.secret is not None or grant_type != "client_credentials"


@dataclass
class Ticket(AuthorizationCodeMixin, TokenMixin):
    """An authorization code or a refresh token."""

    client: Client
    user: str
    scope: str
    request: dict = field(default_factory=dict)
    revoked: bool = False

    code_challenge = property(lambda self: self.request.get("code_challenge"))
    code_challenge_method = property(lambda self: self.request.get("code_challenge_method"))

    def get_redirect_uri(self):
        return self.request.get("redirect_uri")

    def get_scope(self):
        return self.scope

    def check_client(self, client):
        return client.client_id == self.client.client_id

    def is_revoked(self):
        return self.revoked


class _CodeGrant(grants.AuthorizationCodeGrant):
    TOKEN_ENDPOINT_AUTH_METHODS = AUTH_METHODS

    def save_authorization_code(self, code, request):
        asked = dict(request.payload.data)
        self.server.codes[code] = Ticket(
            request.client, request.user, asked.get("scope", ""), asked
        )

    def query_authorization_code(self, code, client):
        ticket = self.server.codes.pop(code, None)
        return ticket if ticket and ticket.check_client(client) else None

    def delete_authorization_code(self, authorization_code):
        authorization_code.revoked = True

    def authenticate_user(self, authorization_code):
        return authorization_code.user


class _AlwaysPkce(CodeChallenge):
    def is_code_challenge_required(self, *_):
        return True


class _RefreshGrant(grants.RefreshTokenGrant):
    TOKEN_ENDPOINT_AUTH_METHODS = AUTH_METHODS
    INCLUDE_NEW_REFRESH_TOKEN = True

    def authenticate_refresh_token(self, refresh_token):
        ticket = self.server.refresh_tokens.get(refresh_token)
        return ticket if ticket and not ticket.revoked else None

    def authenticate_user(self, refresh_token):
        return refresh_token.user

    def revoke_old_credential(self, refresh_token):
        refresh_token.revoked = True


class _MachineGrant(grants.ClientCredentialsGrant):
    TOKEN_ENDPOINT_AUTH_METHODS = AUTH_METHODS[1:]


class _Revocation(RevocationEndpoint):
    CLIENT_AUTH_METHODS = AUTH_METHODS

    def query_token(self, token_string, token_type_hint):
        return self.server.refresh_tokens.get(token_string)

    def revoke_token(self, token, request):
        token.revoked = True


class AuthorizationServer:
    def __init__(self):
        self.user = "alice"
        """Who consents. None declines."""
        self.claims = {}
        """Added to each access token, such as `groups`."""
        self.lifetime = 3600
        self.registration = True
        self.metadata = {}
        """Replaces fields of its metadata."""
        self.down = False
        self.refresh_delay = 0
        self.token_requests = []
        """The grant type and HTTP status of each."""
        self.clients = {}
        self.refresh_tokens = {}
        self.access_tokens = set()
        self._keys = {}
        self._lock = threading.Lock()
        self.rotate_key()
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._http = make_server("127.0.0.1", 0, self._app(), threaded=True)
        self.issuer = f"http://127.0.0.1:{self._http.port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def rotate_key(self):
        """Sign with a new key from now on. The old ones stay in the JWKS."""
        self.key_id = secrets.token_hex(4)
        self._keys[self.key_id] = rsa.generate_private_key(public_exponent=65537, key_size=2048)

    def withdraw_key(self, key_id):
        del self._keys[key_id]

    def add_client(self, client_id, secret=None, redirect_uris=()):
        self.clients[client_id] = Client(client_id, list(redirect_uris), secret)

    def issue(self, audience, user="alice", **claims):
        """A signed access token. A claim replaces the usual one, and None removes it."""
        now = int(time.time())
        usual = {"iss": self.issuer, "aud": audience, "sub": user, "jti": secrets.token_hex(8)}
        stated = {**usual, "iat": now, "exp": now + self.lifetime, **self.claims, **claims}
        payload = {name: value for name, value in stated.items() if value is not None}
        headers = {"kid": self.key_id, "typ": "at+jwt"}
        token = jwt.encode(payload, self._keys[self.key_id], "RS256", headers)
        self.access_tokens.add(token)
        return token

    def verify(self, token, audience):
        """The claims of a token that is valid and still in `access_tokens`, or None."""
        if token not in self.access_tokens:
            return None
        key = self._keys[jwt.get_unverified_header(token)["kid"]].public_key()
        try:
            return jwt.decode(token, key, ["RS256"], audience=audience, issuer=self.issuer)
        except jwt.InvalidTokenError:
            return None

    def _metadata(self):
        endpoints = {"authorization": "authorize", "token": "token", "revocation": "revoke"}
        if self.registration:
            endpoints["registration"] = "register"
        return {
            "issuer": self.issuer,
            "jwks_uri": f"{self.issuer}/jwks",
            **{f"{name}_endpoint": f"{self.issuer}/{path}" for name, path in endpoints.items()},
            "response_types_supported": ["code"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["RS256"],
            "grant_types_supported": ["authorization_code", "refresh_token", "client_credentials"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": AUTH_METHODS,
            **self.metadata,
        }

    def _jwks(self):
        as_jwk = jwt.algorithms.RSAAlgorithm.to_jwk
        return {
            "keys": [
                {**as_jwk(key.public_key(), as_dict=True), "kid": kid, "use": "sig", "alg": "RS256"}
                for kid, key in self._keys.items()
            ]
        }

    def _register(self):
        asked = flask.request.get_json()
        client_id = secrets.token_hex(8)
        self.add_client(client_id, None, asked["redirect_uris"])
        return {**asked, "client_id": client_id, "token_endpoint_auth_method": "none"}, 201

    def _authorize(self):
        try:
            grant = self._oauth.get_consent_grant(end_user=self.user)
        except OAuth2Error as error:
            return self._oauth.handle_error_response(flask.request, error)
        return self._oauth.create_authorization_response(grant_user=self.user, grant=grant)

    def _token(self):
        grant_type = flask.request.form.get("grant_type")
        if grant_type == "refresh_token":
            time.sleep(self.refresh_delay)
        with self._lock:
            response = self._oauth.create_token_response()
            self.token_requests.append((grant_type, response.status_code))
        return response

    def _new_tokens(self, grant_type, client, user=None, scope=None, **options):
        subject, scope = user or client.client_id, scope or ""
        audience = flask.request.form.get("resource")
        access = self.issue(audience, subject, scope=scope, client_id=client.client_id)
        tokens = {"access_token": access, "token_type": "Bearer", "expires_in": self.lifetime}
        if options.get("include_refresh_token"):
            tokens["refresh_token"] = secrets.token_urlsafe(24)
            self.refresh_tokens[tokens["refresh_token"]] = Ticket(client, subject, scope)
        return {**tokens, "scope": scope}

    def _app(self):
        app = flask.Flask(__name__)
        oauth = self._oauth = Authlib(app, self.clients.get, lambda token, request: None)
        oauth.codes, oauth.refresh_tokens = {}, self.refresh_tokens
        oauth.register_token_generator("default", self._new_tokens)
        oauth.register_grant(_CodeGrant, [_AlwaysPkce()])
        oauth.register_grant(_RefreshGrant)
        oauth.register_grant(_MachineGrant)
        oauth.register_endpoint(_Revocation)
        app.before_request(lambda: ("Down for maintenance", 503) if self.down else None)
        app.get("/.well-known/oauth-authorization-server", endpoint="oauth")(self._metadata)
        app.get("/.well-known/openid-configuration", endpoint="oidc")(self._metadata)
        app.get("/jwks")(self._jwks)
        app.get("/authorize")(self._authorize)
        app.post("/register")(self._register)
        app.post("/token")(self._token)
        app.post("/revoke")(lambda: oauth.create_endpoint_response("revocation"))
        return app
