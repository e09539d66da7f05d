"""Settings of one upstream server."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from toolsift.catalog import Tool
from toolsift.catalog.patterns import matches_own_name
from toolsift.config.sections import NamePattern, Section

_USER_VARIABLE = re.compile(r"\$\{user:([A-Za-z_][A-Za-z0-9_]*)\}")

InheritEnv = Literal["minimal", "base", "no_secrets", "all"]
"""How much of the gateway's environment a local server gets."""


class OAuthSettings(Section):
    client_id: str | None = None
    client_secret: str | None = Field(default=None, repr=False)
    scopes: tuple[str, ...] = ()
    callback_port: int | None = Field(default=None, ge=0, le=65535)
    issuer: str | None = None
    """The authorization server to use, in place of the one that the server names."""
    resource: str | None = None
    """What tokens are asked for, where that is not the server's URL."""
    client_metadata_url: str | None = None
    """A client ID metadata document, which takes the place of registration."""
    assume_pkce_support: bool = False
    grant: Literal["authorization_code", "client_credentials"] = "authorization_code"

    @model_validator(mode="after")
    def _has_what_its_grant_needs(self) -> Self:
        complete = self.client_id and self.client_secret and self.issuer
        if self.grant == "client_credentials" and not complete:
            raise ValueError("this grant needs client_id, client_secret and issuer")
        return self


class ServerSettings(Section):
    """One upstream server, with its variables expanded and its times in seconds."""

    command: str | None = None
    args: tuple[str, ...] = Field(default=(), repr=False)
    env: dict[str, str] = Field(default={}, repr=False)
    inherit_env: InheritEnv = "base"
    cwd: Path | None = None
    url: str | None = Field(default=None, repr=False)
    headers: dict[str, str] = Field(default={}, repr=False)
    transport: Literal["stdio", "http", "sse"] | None = None
    """For a URL, none means Streamable HTTP with a fallback to SSE."""
    oauth: OAuthSettings | Literal[False] | None = None
    protocol: Literal["auto", "legacy", "modern"] = "auto"
    startup_timeout: float = Field(default=30, gt=0)
    timeout: float = Field(default=60, gt=0)
    """Seconds that a call may go without a reply or progress."""
    description: str = ""
    trust: bool | None = None
    prefix: bool = True
    """False lists its tools and prompts under their own names, in direct mode and for pins."""
    scope: Literal["session", "user", "shared"] | None = None
    """Who shares a connection. None means `session` on stdio, and `shared` on HTTP."""
    idle_stop: float | None = Field(default=None, gt=0, le=10**7)
    """Seconds without a call after which its connection is closed, and its process ended."""
    disposable: bool = False
    disabled: bool = False
    include_tools: tuple[NamePattern, ...] | None = None
    """Glob patterns over the server's own tool names. `exclude_tools` wins."""
    exclude_tools: tuple[NamePattern, ...] = ()
    confirm_tools: tuple[NamePattern, ...] = ()
    """These ask the person first, unless one of policy's own rules decides."""
    pin_tools: tuple[str, ...] = ()
    """These are listed, so that a host's rules can name them. The host may still defer them."""
    codex_hints: bool = False
    """Its annotations mean what they do to Codex, which runs a closed-world write unasked."""
    required: bool = False
    """The gateway lists no tools unless this server starts."""
    problem: str | None = Field(default=None, exclude=True)
    """Why this entry cannot start, such as an unset variable. It costs only this server."""
    instance: Any = Field(default=None, exclude=True, repr=False)
    """A server object in this process. Only a config that is a mapping can give one."""
    account: Any = Field(default=None, exclude=True, repr=False)
    """On a team's gateway, the user whose connection this is."""

    @property
    def trusted(self) -> bool:
        return self.url is None if self.trust is None else self.trust

    @model_validator(mode="after")
    def _has_users_for_their_values(self) -> Self:
        if self.user_variables and self.scope != "user":
            raise ValueError("${user:NAME} needs `scope: user` in the same entry")
        if any(map(_USER_VARIABLE.search, (self.command or "", self.url or "", *self.args))):
            raise ValueError("${user:NAME} can stand only in `headers` and `env`")
        return self

    @property
    def user_variables(self) -> tuple[str, ...]:
        """The names of the values that each user gives for themselves."""
        texts = (*self.headers.values(), *self.env.values())
        return tuple(dict.fromkeys(name for text in texts for name in _USER_VARIABLE.findall(text)))

    def with_user_values(self, values: Mapping[str, str]) -> Self:
        def filled(pairs: dict[str, str]) -> dict[str, str]:
            return {k: _USER_VARIABLE.sub(lambda at: values[at[1]], v) for k, v in pairs.items()}

        return self.model_copy(update={"headers": filled(self.headers), "env": filled(self.env)})

    def pins(self, tool: Tool) -> bool:
        hint = tool.annotations.get
        is_closed = hint("destructiveHint") is False and hint("openWorldHint") is False
        if self.codex_hints and is_closed and hint("readOnlyHint") is not True:
            return True
        return matches_own_name(tool.local_name, self.pin_tools)
