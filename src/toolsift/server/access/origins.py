"""Which web pages may send requests, and to which of this machine's names."""

import re
from urllib.parse import urlsplit

from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from toolsift.config import Config
from toolsift.config.sections.http import is_loopback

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
