"""Any host's server entry, written as toolsift's. Variables are respelled, never expanded."""

import re
from typing import Any

from toolsift.base.files import fold_key
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.config.dialects import CODEX, GEMINI, OPENCODE, OWN, QWEN, Dialect
from toolsift.config.document import Document, Fault, Keys, dig
from toolsift.config.keys import dotted, settable, spelled, unknown_key
from toolsift.config.sections.server import OAuthSettings, ServerSettings
from toolsift.config.variables import Unusable, from_gemini_env, map_text, optional
from toolsift.text.typos import is_typo

TEXT_FIELDS = ("command", "args", "env", "env_file", "cwd", "url", "headers", "oauth")
"""The fields in which variables count."""

_RENAMED = {
    "env": ("environment",),
    "env_file": ("envFile",),
    "url": ("serverUrl", "httpUrl"),
    "headers": ("http_headers",),
    "transport": ("type", "transportType"),
    "oauth": ("auth",),
    "include_tools": ("enabled_tools", "tools"),
    "exclude_tools": ("disabled_tools",),
    "startup_timeout": ("startup_timeout_sec",),
}
_CONVERTED = (
    *("enabled", "tool_timeout_sec", "startup_timeout_ms", "env_vars", "env_http_headers"),
    *("bearer_token_env_var", "bearer_token", "scopes"),
    *("oauthClientId", "oauthClientSecret", "oauthScopes", "oauth_resource", "discoveryTimeoutMs"),
)
_HOST_ONLY = {
    "headersHelper": "Its headers come from a `headersHelper` command. Give them in `headers`.",
    "sandboxEnabled": "It asks for the editor's sandbox, which toolsift does not have.",
    "http_headers_helper": "Its headers come from a helper command. Give them in `headers`.",
    "environment_id": "Codex runs it in another environment.",
    "experimental_environment": "Codex runs it in another environment.",
    "remote": "It runs on the remote machine of a Zed project.",
    "authProviderType": "It signs in with Gemini CLI's Google credentials. Give `headers` instead.",
}
_IGNORED = (
    *("alwaysLoad", "alwaysAllow", "autoApprove", "codemode", "deferTools", "dev", "gallery"),
    *("name", "alwaysLoadTools", "sandbox", "settings", "source", "version"),
    *("default_tools_approval_mode", "comment", "note", "$comment", "//"),
)
_LONGEST_SECONDS = 1_000_000
_TRANSPORTS = {
    **dict.fromkeys(("stdio", "local"), "stdio"),
    **dict.fromkeys(("http", "streamablehttp"), "http"),
    "sse": "sse",
    "remote": None,
}
_FIELDS = {fold_key(spelling): name for name, others in _RENAMED.items() for spelling in others}
_FIELDS |= {fold_key(name): name for name in (*_CONVERTED, *_HOST_ONLY, *_IGNORED)}


def is_off(entry: Any) -> bool:
    return _truth(dig(entry, "disabled")) is True or _truth(dig(entry, "enabled")) is False


def translate(entry: Any, dialect: Dialect, document: Document, keys: Keys) -> JsonObject:
    """Raises `Fault` for a malformed entry, `Unusable` for one that only its host can run."""
    if not isinstance(entry, dict):
        raise Fault(keys, f"`{dotted(keys)}` should be a mapping with a `command` or a `url`.")
    given = _known_fields(entry, document, keys)
    _refuse_host_only(given)
    own = {
        name: given[name] for name in (*ServerSettings.model_fields, "env_file") if name in given
    }
    own |= _program(given, keys) | _timeouts(given, dialect) | _oauth(given, dialect)
    for name in own.keys() & TEXT_FIELDS:
        is_geminis_env = dialect is GEMINI and name == "env"
        own[name] = map_text(own[name], from_gemini_env if is_geminis_env else dialect.variables)
    own |= _named_variables(given, own, keys)
    own["transport"] = _transport(given, dialect, keys, bool(dig(entry, "httpUrl")))
    own["disabled"] = _disabled(given, keys) or None
    if dialect is not OWN:
        own.pop("required", None)  # It is about the host's own start.
    if dialect in (GEMINI, QWEN):
        own.pop("trust", None)  # Its word for "never ask me", which is not toolsift's.
        if isinstance(included := own.get("include_tools"), list):
            own["include_tools"] = [str(tool).partition("(")[0] for tool in included]
    if own.get("include_tools") == ["*"]:
        del own["include_tools"]
    return {name: value for name, value in own.items() if value is not None}


def _known_fields(entry: dict[Any, Any], document: Document, keys: Keys) -> JsonObject:
    given: JsonObject = {}
    for key, value in entry.items():
        place = (*keys, str(key))
        name = settable(ServerSettings).get(fold_key(key)) or _FIELDS.get(fold_key(key))
        if name is None:
            known = [*spelled(ServerSettings), "env_file"]
            is_strict = document.syntax == "yaml" and not str(key).startswith(("x-", "_"))
            if is_strict or is_typo(str(key), [*known, *_CONVERTED, "disabled_tools"]):
                raise unknown_key(place, known)
        elif value is None or (fold_key(key) == "tools" and not isinstance(value, list)):
            continue
        elif name in given and given[name] != value and name != "url":
            raise Fault(place, f"`{dotted(place)}` sets `{name}` a second time. Keep one.")
        elif name not in given or fold_key(key) == "httpurl":
            is_text = name in ("command", "args", "env", "url", "headers")
            given[name] = _as_text(value, document, place) if is_text else value
    return given


def _as_text(value: Any, document: Document, keys: Keys) -> Any:
    if isinstance(value, dict):
        pairs = ((str(key), inner) for key, inner in value.items() if inner is not None)
        return {key: _as_text(inner, document, (*keys, key)) for key, inner in pairs}
    if isinstance(value, list):
        return [_as_text(inner, document, (*keys, at)) for at, inner in enumerate(value)]
    return document.text_of(value, keys) if isinstance(value, int | float) else value


def _refuse_host_only(given: JsonObject) -> None:
    for name, reason in _HOST_ONLY.items():
        if given.get(name) and given[name] not in ("dynamic_discovery", "local"):
            raise Unusable(reason)
    passed = given.get("env_vars")
    if isinstance(passed, list) and any(dig(one, "source") == "remote" for one in passed):
        raise Unusable("It takes variables from a remote environment of Codex.")
    if "command" not in given and "url" not in given and given.keys() & {"settings", "source"}:
        raise Unusable("It belongs to a Zed extension, and has no command that toolsift could run.")


def _program(given: JsonObject, keys: Keys) -> JsonObject:
    command, args, env = given.get("command"), given.get("args"), given.get("env")
    if isinstance(command, dict):  # Zed's older form.
        command, args, env = dig(command, "path"), dig(command, "args"), dig(command, "env") or env
    if isinstance(args, str) and " " in args.strip():
        raise Fault((*keys, "args"), "`args` should be a list, with one argument an item.")
    args = [args] if isinstance(args, str) and args else args
    if isinstance(command, list) and command and isinstance(args, list | None):
        command, args = command[0], [*command[1:], *(args or [])]
    if isinstance(env, list) and all(isinstance(pair, str) and "=" in pair for pair in env):
        env = dict(pair.split("=", 1) for pair in env)
    return {"command": command or None, "args": args or None, "env": env or None}


def _transport(given: JsonObject, dialect: Dialect, keys: Keys, has_http_url: bool) -> str | None:
    command, url = given.get("command"), given.get("url")
    stated = fold_key(given.get("transport", "remote" if url else "stdio"))
    if stated not in _TRANSPORTS:
        raise Unusable(f"toolsift has no {stated!r} transport. Use stdio, http or sse.")
    if bool(command) == bool(url):
        lack = "both a `command` and a `url`. Keep" if url else "no `command` and no `url`. Give"
        raise Fault(keys, f"`{dotted(keys)}` has {lack} one.")
    transport = _TRANSPORTS[stated]
    if (transport == "stdio") != bool(command):
        needed = "url" if command else "command"
        raise Fault(keys, f"`{dotted(keys)}` is of type {stated}, which needs a `{needed}`.")
    if command:
        return None
    if (scheme := re.match(r"(\w+)://", str(url))) and scheme[1].lower() not in ("http", "https"):
        raise Unusable(f"toolsift cannot reach a {scheme[1]}:// address. Use http or https.")
    if "transport" not in given and (has_http_url or dialect is CODEX):
        return "http"
    # VS Code's `http` falls back to SSE, as toolsift does when no transport is named.
    return None if transport == "http" and dialect.name == "vscode" else transport


def _timeouts(given: JsonObject, dialect: Dialect) -> JsonObject:
    stated = given.get("timeout")
    call, start = stated, None
    if isinstance(stated, dict):
        call, start = stated.get("execution"), stated.get("startup", stated.get("catalog"))
    elif dialect is OPENCODE:  # One limit for both. A short one is meant for the start.
        call, start = stated if isinstance(stated, int) and stated > 60_000 else None, stated
    start_ms = given.get("startup_timeout_ms", given.get("discoveryTimeoutMs"))
    start = _seconds(start, dialect.timeout_unit) or _seconds(start_ms, 1e-3)
    call = _seconds(given.get("tool_timeout_sec"), 1) or _seconds(call, dialect.timeout_unit)
    return {
        "timeout": dialect.call_seconds if call is None else call,
        "startup_timeout": given.get("startup_timeout", start or dialect.start_seconds),
    }


def _seconds(value: Any, unit: float) -> Any:
    if isinstance(value, str) and value.strip().isdecimal():
        value = float(value)
    if not isinstance(value, int | float) or not value > 0:
        return value
    seconds = round(min(value, _LONGEST_SECONDS / unit) * unit, 3)
    return int(seconds) if seconds == int(seconds) else seconds


def _oauth(given: JsonObject, dialect: Dialect) -> JsonObject:
    stated = given.get("oauth")
    if _truth(stated) is False or _truth(dig(stated, "enabled")) is False:
        return {"oauth": False}
    flat = {
        "client_id": given.get("oauthClientId"),
        "client_secret": given.get("oauthClientSecret"),
        "scopes": given.get("oauthScopes", given.get("scopes")),
        "resource": given.get("oauth_resource"),
    }
    oauth = {name: value for name, value in flat.items() if value}
    for key, value in as_object(stated).items():
        name = "scopes" if fold_key(key) == "scope" else settable(OAuthSettings).get(fold_key(key))
        if name or (dialect is OWN and fold_key(key) != "enabled"):
            oauth[name or key] = value
    if port := re.match(r"http://[\w.]+:(\d{1,5})/", str(dig(stated, "redirectUri"))):
        oauth.setdefault("callback_port", int(port[1]))
    if isinstance(oauth.get("scopes"), str):
        oauth["scopes"] = oauth["scopes"].replace(",", " ").split()
    return {"oauth": oauth or None}


def _named_variables(given: JsonObject, own: JsonObject, keys: Keys) -> JsonObject:
    """Codex has no variables in text. It gives their names in fields of their own."""
    passed = given.get("env_vars", [])
    names = [dig(one, "name") or one for one in (passed if isinstance(passed, list) else [passed])]
    if not all(isinstance(name, str) for name in names):
        raise Fault((*keys, "env_vars"), "`env_vars` should be a list of variable names.")
    env = {name: optional(name) for name in names}
    headers = {
        key: optional(name) for key, name in as_object(given.get("env_http_headers")).items()
    }
    if name := given.get("bearer_token_env_var"):
        headers["Authorization"] = f"Bearer ${{{name}}}"
    elif token := given.get("bearer_token"):
        headers["Authorization"] = f"Bearer {token}"
    return {
        **({"env": env | as_object(own.get("env"))} if env else {}),
        **({"headers": as_object(own.get("headers")) | headers} if headers else {}),
    }


def _disabled(given: JsonObject, keys: Keys) -> bool:
    for name in ("enabled", "disabled"):
        if name in given and _truth(given[name]) is None:
            raise Fault((*keys, name), f"`{dotted((*keys, name))}` should be true or false.")
    return is_off(given)


def _truth(value: Any) -> bool | None:
    word = fold_key(value) if isinstance(value, str | int) else ""
    if word in ("true", "yes", "on", "1"):
        return True
    return False if word in ("false", "no", "off", "0") else None
