"""toolsift's variables, and each host's written as toolsift's."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from toolsift.base.errors import InputError
from toolsift.base.files import read_text
from toolsift.base.window import environ, working_folder
from toolsift.config.keys import absolute
from toolsift.config.secrets import is_secret

MAX_VALUE_BYTES = 2**20
GATEWAY_NEEDS = (
    *("XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("http_proxy", "https_proxy", "all_proxy", "no_proxy"),
    *("HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_ENDPOINT"),
)
"""What the gateway itself reads, to find its home, the keyring, the network and its models."""

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_VARIABLE = re.compile(
    rf"\$\$\{{|\$\{{(?:(?P<kind>file|input|command|config|workspaceFolder):(?!-)(?P<subject>[^}}]+)"
    rf"|(?:env:)?(?P<name>{_NAME}|/)(?::-(?P<default>(?:\$\{{[^{{}}]*\}}|[^}}])*))?)\}}"
)
_SHELL_VARIABLE = re.compile(rf"\$(?:({_NAME})|\{{({_NAME})\}})")
_BUILT_IN = ("userHome", "workspaceFolder", "workspaceFolderBasename", "pathSeparator", "/", "cwd")
_EDITOR_START = rf"\$\{{(?!(?:env|file|input|command|config):|(?:{'|'.join(_BUILT_IN)})[:}}])"


class Unusable(Exception):
    """An entry is well formed, yet cannot work here. The message gives the cause and the cure."""


def as_is(text: str) -> str:
    return text


def from_plain(text: str) -> str:
    """For a host that has no variables."""
    return text.replace("${", "$${")


def from_editor(text: str) -> str:
    """Cursor, VS Code and Windsurf know `${env:NAME}`, and leave `${NAME}` to the program."""
    return re.sub(_EDITOR_START, "$${", text)


def from_gemini(text: str) -> str:
    """Gemini CLI and Qwen Code leave an unset variable as it is written, so `pa$word` survives."""
    return _SHELL_VARIABLE.sub(
        lambda found: f"${{{found[1] or found[2]}:-{from_plain(found[0])}}}", text
    )


def from_gemini_env(text: str) -> str:
    """Only in `env` does Gemini CLI make an unset variable empty."""
    return _SHELL_VARIABLE.sub(lambda found: optional(found[1] or found[2]), text)


def from_opencode(text: str) -> str:
    text = re.sub(rf"\{{env:({_NAME})\}}", lambda found: optional(found[1]), from_plain(text))
    return re.sub(r"\{file:([^}]+)\}", r"${file:\1}", text)


def optional(name: str) -> str:
    return f"${{{name}:-}}"


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """The value with each text in it changed, keys apart."""
    if isinstance(value, dict):
        return {key: map_text(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [map_text(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


def names_in(text: str) -> list[str]:
    """The environment variables that a text reads."""
    names: list[str] = []
    for found in _VARIABLE.finditer(text):
        if found["name"] and found["name"] not in _BUILT_IN:
            names += [found["name"], *names_in(found["default"] or "")]
    return names


def anchor(text: str, folder: Path, workspace: Path | None) -> str:
    """Write out what depends on where the file is, so that the text means the same elsewhere.

    Raises `Unusable` for what only the host can fill in.
    """

    def replace(found: re.Match[str]) -> str:
        if found["kind"] == "file":
            return f"${{file:{absolute(found['subject'], folder)}}}"
        if found["kind"]:
            raise _host_only(found)
        if found["name"] not in ("workspaceFolder", "workspaceFolderBasename"):
            return found[0]
        if workspace is None:
            raise Unusable(f"It uses {found[0]}, which changes with the host's open window.")
        return from_plain(Scope(folder, workspace).expand(found[0]))

    return _VARIABLE.sub(replace, text)


def _host_only(found: re.Match[str]) -> Unusable:
    return Unusable(
        f"It uses {found[0]}, which only the editor can fill in. "
        "Put the value in an environment variable, and write ${env:NAME} instead."
    )


@dataclass
class Scope:
    """What variables mean in one file."""

    folder: Path
    workspace: Path
    fallback: Mapping[str, str] = field(default_factory=dict)
    """Values for names that the environment lacks."""
    secrets: set[str] = field(default_factory=set)
    """Gathers the secrets that were expanded."""

    def expand(self, text: str) -> str:
        """Raises `Unusable`."""
        return _VARIABLE.sub(self._value, text) if "${" in text else text

    def _value(self, found: re.Match[str]) -> str:
        if found["kind"] == "file":
            return self._content(absolute(found["subject"], self.folder))
        if found["kind"]:
            raise _host_only(found)
        name = found["name"]
        if name is None:
            return "${"
        if name in _BUILT_IN:
            return self._built_in(name)
        value = environ().get(name) or self.fallback.get(name, environ().get(name))
        if not value and found["default"] is not None:
            value = self.expand(found["default"])
        if value is None:
            raise Unusable(
                f"The variable {name} is not set. Set it where toolsift starts, "
                f"or give a default with ${{{name}:-value}}."
            )
        if is_secret(name, value):
            self.secrets.add(value)
        return value

    def _built_in(self, name: str) -> str:
        if name == "userHome":
            return str(Path.home())
        if name == "cwd":
            return str(working_folder())
        if name.startswith("workspaceFolder"):
            return self.workspace.name if name.endswith("Basename") else str(self.workspace)
        return os.sep

    def _content(self, path: Path) -> str:
        try:
            content = read_text(path, max_bytes=MAX_VALUE_BYTES).strip()
        except InputError as error:
            raise Unusable(str(error)) from None
        self.secrets.add(content)
        return content
