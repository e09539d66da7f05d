"""Where each host keeps its servers."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from toolsift.base.errors import InputError
from toolsift.base.files import fold_key
from toolsift.config import dialects
from toolsift.config.dialects import Dialect, claude_state_file, user_folder

Scope = Literal["user", "project", "local"]
"""`local` is a project's record in Claude Code's user file."""

HOSTS = {
    dialect.name: dialect
    for dialect in (
        *(dialects.CLAUDE_DESKTOP, dialects.CLAUDE_CODE, dialects.CURSOR, dialects.VSCODE),
        *(dialects.COPILOT, dialects.ZED, dialects.WINDSURF, dialects.CODEX, dialects.GEMINI),
        *(dialects.OPENCODE, dialects.QWEN),
    )
}

_OPENCODE_FILES = ("opencode.json", "opencode.jsonc")
_PROJECT_FILES = {
    "claude-code": (".mcp.json",),
    "cursor": (".cursor/mcp.json",),
    "vscode": (".vscode/mcp.json",),
    "zed": (".zed/settings.json",),
    "windsurf": (".devin/mcp_config.json", ".devin/mcp_config.local.json"),
    "codex": (".codex/config.toml",),
    "gemini": (".gemini/settings.json",),
    "qwen": (".qwen/settings.json",),
    "opencode": (*_OPENCODE_FILES, *(f".opencode/{name}" for name in _OPENCODE_FILES)),
}


@dataclass(frozen=True, slots=True)
class Location:
    """One list of servers that a host reads."""

    dialect: Dialect
    path: Path
    scope: Scope = "user"
    project: Path | None = None


def find_locations(project: Path) -> list[Location]:
    """The files that exist, each once however many links lead to it. The user's come first."""
    found: dict[tuple[Path, bool], Location] = {}
    for location in _candidates(project):
        if os.path.isfile(location.path):  # noqa: PTH113
            found.setdefault((location.path.resolve(), location.scope == "local"), location)
    return list(found.values())


def _candidates(project: Path) -> Iterator[Location]:
    for name, paths in user_files().items():
        yield from (Location(HOSTS[name], path.absolute()) for path in paths)
    yield Location(dialects.CLAUDE_CODE, claude_state_file().absolute(), "local", project)
    for name, files in _PROJECT_FILES.items():
        yield from (Location(HOSTS[name], project / file, "project", project) for file in files)


def user_files(platform: str = sys.platform) -> dict[str, list[Path]]:
    home = Path.home()
    config = _folder("XDG_CONFIG_HOME", home / ".config")
    roaming = [_folder("APPDATA", home / "AppData/Roaming")] if platform == "win32" else []
    apps = [home / "Library/Application Support"] if platform == "darwin" else roaming or [config]
    packages = _folder("LOCALAPPDATA", home / "AppData/Local") / "Packages"
    packaged = [packages / "Claude_pzs8sxrjxfjjc/LocalCache/Roaming"] if roaming else []
    opencode = [folder / "opencode" for folder in (config, *roaming)]
    opencode += _named("OPENCODE_CONFIG_DIR")
    vscode = [apps[0] / name / "User" for name in ("Code", "Code - Insiders")]
    return {
        "claude-desktop": [one / "Claude/claude_desktop_config.json" for one in packaged + apps],
        "claude-code": [claude_state_file()],
        "cursor": [home / ".cursor/mcp.json"],
        "vscode": [
            *(folder / "mcp.json" for folder in vscode),
            *(file for folder in vscode for file in sorted(folder.glob("profiles/*/mcp.json"))),
        ],
        "copilot": [user_folder(dialects.COPILOT) / "mcp-config.json"],
        "zed": [config / "zed/settings.json", *(one / "Zed/settings.json" for one in roaming)],
        "windsurf": [
            *(one / "devin/mcp_config.json" for one in roaming or [config]),
            home / ".codeium/windsurf/mcp_config.json",
        ],
        "codex": [user_folder(dialects.CODEX) / "config.toml"],
        "gemini": [user_folder(dialects.GEMINI) / "settings.json"],
        "qwen": [user_folder(dialects.QWEN) / "settings.json"],
        "opencode": [
            *(folder / name for folder in opencode for name in _OPENCODE_FILES),
            *_named("OPENCODE_CONFIG"),
        ],
    }


def _named(variable: str) -> list[Path]:
    return [Path(path).expanduser()] if (path := os.environ.get(variable)) else []


def _folder(variable: str, default: Path) -> Path:
    return (_named(variable) or [default])[0]


def host_named(name: str) -> list[Dialect]:
    """The hosts that a name or a title stands for."""
    wanted = fold_key(name)
    if wanted == "vscode":
        return [dialects.VSCODE, dialects.COPILOT]
    for dialect in HOSTS.values():
        if wanted in (fold_key(dialect.name), fold_key(dialect.title)):
            return [dialect]
    raise InputError(f"There is no host named {name!r}. Use one of: {', '.join(HOSTS)}.")
