"""Every route, and the order of the checks in front of /mcp: origin, then sign-in."""

import re
from functools import partial
from urllib.parse import urlsplit

from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request as HttpRequest
from starlette.types import ASGIApp, Receive, Scope, Send

from toolsift.base.caller import LOCAL
from toolsift.base.errors import StoreError
from toolsift.config import Config
from toolsift.config.sections.http import is_loopback
from toolsift.server.access.limits import Limiter
from toolsift.server.access.signin import METADATA_PATH, SignIn
from toolsift.server.gateway import Gateway
from toolsift.server.http import accounts
from toolsift.server.http.endpoint import PATH, McpEndpoint
from toolsift.server.http.exchange import HttpRefusal, McpRequest, respond, respond_with
from toolsift.server.operations.readiness import Readiness
from toolsift.server.operations.telemetry import CONTENT_TYPE, Metrics, Telemetry

_CALLER = "toolsift.caller"
_UNCACHED = ((b"cache-control", b"no-store"),)
_GUARD_CURES = {
    400: "Send the body as Content-Type: application/json",
    403: "This Origin is not allowed. The operator can add it to http.allowed_origins",
    421: "This Host is not allowed. The operator can add it to http.allowed_hosts",
}


class HttpApp:
    """The ASGI app of a gateway that listens at `url`.

    It holds what must outlive a reload of the config: sign-in, limits, readiness and metrics.
    """

    def __init__(self, gateway: Gateway, url: str) -> None:
        self.gateway = gateway
        self.url = url
        self._signin = SignIn(gateway.toolbox.store)
        self._limiter = Limiter()
        self.readiness = Readiness(gateway.toolbox, self._signin)
        self.metrics = Metrics(gateway, self._limiter, self.readiness)
        self._telemetry = Telemetry(gateway, self.metrics)
        self.mcp = McpEndpoint(gateway, self._limiter, self._telemetry)
        self.configure()

    def configure(self) -> None:
        """Follow the gateway's toolbox, once it has a new one."""
        toolbox = self.gateway.toolbox
        config = toolbox.config
        public_url = config.http.public_url or self.url
        self._signin.configure(config.auth, public_url)
        self._limiter.configure(config.limits, signed_in=config.auth.enabled)
        self._guard = origin_guard(config, self.url)
        self._app = with_cors(self._serve, config.http.allowed_origins)
        self._routes = {
            PATH: self._mcp,
            "/healthz": self._health,
            "/readyz": self._ready,
            "/metrics": self._metrics,
        }
        if config.auth.oidc:
            for path in ("", urlsplit(public_url).path):
                self._routes[METADATA_PATH + path] = self._metadata
        toolbox.audit.observers.append(self._telemetry.audited)

    async def aclose(self) -> None:
        self.readiness.close()
        self._signin.close()
        await self._telemetry.aclose()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"].removesuffix("/")
        try:
            if path.startswith(accounts.PREFIX) and self._signin.enabled:
                await self._account(path.removeprefix(accounts.PREFIX), scope, receive, send)
                return
            if (route := self._routes.get(path)) is None:
                raise HttpRefusal(404, f"MCP is served at {PATH}")
            if path != PATH and scope["method"] not in ("GET", "HEAD"):
                raise HttpRefusal(405, "Method not allowed", headers=[(b"allow", b"GET, HEAD")])
            await route(scope, receive, send)
        except StoreError:
            # What is wrong with it is in the log, and is no business of a client's.
            why = "The gateway cannot reach its store just now"
            await self._refuse(HttpRefusal.unavailable(why), scope, send)
        except HttpRefusal as refusal:
            await self._refuse(refusal, scope, send)

    async def _refuse(self, refusal: HttpRefusal, scope: Scope, send: Send) -> None:
        peer = (scope.get("client") or ("",))[0]
        self._telemetry.refused(refusal, scope.get(_CALLER, LOCAL).user, peer)
        await respond(send, refusal.status, refusal.reply, refusal.headers)

    async def _check_origin(self, scope: Scope) -> None:
        is_post = scope["method"] == "POST"
        if refusal := await self._guard.validate_request(HttpRequest(scope), is_post):
            raise HttpRefusal(refusal.status_code, _GUARD_CURES[refusal.status_code])

    async def _mcp(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.mcp.serve(await self._signed_in(scope, receive, send))

    async def _account(self, server: str, scope: Scope, receive: Receive, send: Send) -> None:
        request = await self._signed_in(scope, receive, send)
        with self.mcp.counted(request.identity.user):
            reply = await accounts.serve_account(self.gateway, server, request)
        await respond(send, 200, reply, _UNCACHED)

    async def _signed_in(self, scope: Scope, receive: Receive, send: Send) -> McpRequest:
        await self._check_origin(scope)
        caller, token = LOCAL, None
        if self._signin.enabled:
            token = self._signin.take_token(scope)
            caller = scope[_CALLER] = await self._signin.caller(token)
        lapse = partial(self._signin.until_lapsed, token, caller)
        return McpRequest(scope, receive, send, caller, lapse)

    async def _health(self, scope: Scope, receive: Receive, send: Send) -> None:
        await respond(send, 200, {"status": "ok"}, _UNCACHED)

    async def _ready(self, scope: Scope, receive: Receive, send: Send) -> None:
        if obstacles := self.readiness.obstacles:
            await respond(send, 503, {"status": "unready", "because": obstacles}, _UNCACHED)
        else:
            await respond(send, 200, {"status": "ready"}, _UNCACHED)

    async def _metrics(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._signin.enabled:
            caller = scope[_CALLER] = await self._signin.caller(self._signin.take_token(scope))
            groups = self.gateway.toolbox.config.auth.metrics_groups
            if caller.groups.isdisjoint(groups):
                raise HttpRefusal(403, "Metrics are for the groups in auth.metrics_groups")
        else:
            await self._check_origin(scope)
        await respond_with(send, 200, self.metrics.exposition(), CONTENT_TYPE.encode(), _UNCACHED)

    async def _metadata(self, scope: Scope, receive: Receive, send: Send) -> None:
        await respond(send, 200, self._signin.metadata, [(b"access-control-allow-origin", b"*")])


_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


def origin_guard(config: Config, url: str) -> TransportSecurityMiddleware:
    """`url` is where the gateway listens."""
    settings, listening = config.http, urlsplit(url)
    own = [listening.netloc.rpartition(":")[0]] if is_loopback(listening.hostname or "") else []
    hosts = [form for host in (*_LOOPBACK, *own) for form in (host, f"{host}:*")]
    origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in hosts]
    if settings.public_url:
        public = urlsplit(settings.public_url)
        hosts.append(public.netloc)
        origins.append(f"{public.scheme}://{public.netloc}")
    rules = TransportSecuritySettings(
        allowed_hosts=[*hosts, *settings.allowed_hosts],
        allowed_origins=[*origins, *settings.allowed_origins],
        # A page that rebinds its name to this machine still has no token.
        validate_host=bool(settings.allowed_hosts) or not config.auth.enabled,
    )
    return TransportSecurityMiddleware(rules)


def with_cors(app: ASGIApp, origins: tuple[str, ...]) -> ASGIApp:
    """Only the pages that the config names may read replies."""
    if not origins:
        return app
    return CORSMiddleware(
        app,
        allow_origin_regex=f"(?i:{'|'.join(map(_pattern, origins))})",
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["*"],
        expose_headers=["mcp-session-id", "www-authenticate", "retry-after"],
    )


def _pattern(origin: str) -> str:
    if origin.endswith(":*"):
        return re.escape(origin[:-1]) + "[0-9]+"
    if origin.endswith("://*") and not origin.lower().startswith(("http:", "https:")):
        return re.escape(origin[:-1]) + ".+"
    return re.escape(origin)
