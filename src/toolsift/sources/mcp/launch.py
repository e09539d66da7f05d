"""The environment of a local server, and the program that its command names."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from toolsift.sources.mcp.channel import Unreachable

# What programs need to find their tools, their user and the network. Credentials are not among
# them: a server gets only those that its own entry names.
_INHERITED = re.compile(
    r"""
    PATH | HOME | USER | LOGNAME | SHELL | TERM | TZ | LANG | LANGUAGE | LC_\w+ | TMPDIR | TE?MP
    | XDG_\w+ | DISPLAY | WAYLAND_DISPLAY | XAUTHORITY | DBUS_SESSION_BUS_ADDRESS | SSH_AUTH_SOCK
    | (HTTP|HTTPS|ALL|NO)_PROXY | SSL_CERT_(FILE|DIR) | (REQUESTS|CURL)_CA_BUNDLE
    | NODE_EXTRA_CA_CERTS | NODE_PATH | NVM_DIR | VOLTA_HOME | NPM_CONFIG_(PREFIX|CACHE|REGISTRY)
    | PYTHONPATH | VIRTUAL_ENV | CONDA_PREFIX | PYENV_ROOT | UV_(CACHE|TOOL|PYTHON_INSTALL)_DIR
    | JAVA_HOME | DOTNET_ROOT | GOPATH | CARGO_HOME | RUSTUP_HOME | HF_HOME | LD_LIBRARY_PATH
    | DOCKER_(HOST|CONTEXT|CONFIG) | WSL_(DISTRO_NAME|INTEROP) | TOOLSIFT_(CHAIN|HOME)
    | ALLUSERSPROFILE | APPDATA | LOCALAPPDATA | COMPUTERNAME | COMSPEC | HOMEDRIVE | HOMEPATH
    | NUMBER_OF_PROCESSORS | OS | PATHEXT | PROCESSOR_\w+ | PROGRAMDATA | PSMODULEPATH | PUBLIC
    | (COMMON)?PROGRAM(FILES|FILES\(X86\)|W6432) | SYSTEMDRIVE | SYSTEMROOT | WINDIR
    | USERDOMAIN | USERNAME | USERPROFILE
    """,
    re.VERBOSE | re.IGNORECASE,
)
_WINDOWS = sys.platform == "win32"


def environment(
    own: Mapping[str, str], inherited: Mapping[str, str] = os.environ, *, windows: bool = _WINDOWS
) -> dict[str, str]:
    """The entry's variables over the base ones. Windows ignores the case of their names."""
    base = [(name, value) for name, value in inherited.items() if _INHERITED.fullmatch(name)]
    return {(name.upper() if windows else name): value for name, value in (*base, *own.items())}


def find_program(
    command: str, env: Mapping[str, str], cwd: Path | None, *, windows: bool = _WINDOWS
) -> str:
    """Look on the child's own PATH, and on Windows through PATHEXT. Raises `Unreachable`."""
    if cwd is not None and not cwd.is_dir():
        raise Unreachable(f"its folder {cwd} does not exist. Correct `cwd` in its entry")
    has_folder = "/" in command or (windows and "\\" in command)
    search = env.get("PATH", os.defpath).split(";" if windows else ":")
    folders = [""] if has_folder else [folder.strip('"') for folder in search if folder]
    names = _windows_names(command, env) if windows else [command]
    paths = [Path(cwd or "", folder, name).absolute() for folder in folders for name in names]
    files = [path for path in paths if os.path.isfile(path)]  # noqa: PTH113 (never raises)
    for path in files:
        if windows or os.access(path, os.X_OK):
            return str(path)
    if files:
        raise Unreachable(f"{files[0]} is not executable. Run `chmod +x` on it")
    if " " in command.strip() and not has_folder:
        program = command.split()[0]
        raise Unreachable(
            f"its command was not found. Put only `{program}` in `command`, and the rest in `args`"
        )
    where = "" if has_folder else " on PATH"
    raise Unreachable(
        f"the command `{command}` was not found{where}. Install it, or give its full path"
    )


def _windows_names(command: str, env: Mapping[str, str]) -> list[str]:
    # Node installs `npx` beside `npx.cmd`, and the bare one is a script that Windows cannot run.
    suffixes = [s for s in env.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(";") if s]
    if command.lower().endswith(tuple(suffixes)):
        return [command]
    return [command + suffix for suffix in suffixes]
