"""A local server's process: its environment, its program, and its descendants, none of which
outlives the gateway."""

import os
import re
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from toolsift.base.environ import SET_FOR_ITSELF
from toolsift.config.secrets import secrets_in
from toolsift.config.sections.server import InheritEnv
from toolsift.config.variables import GATEWAY_NEEDS
from toolsift.sources.mcp import watchdog
from toolsift.sources.mcp.transport import Unreachable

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
# As broad as Gemini CLI's own filter, which keeps such names from its servers.
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|KEY|AUTH|CRED|PRIVATE|CERT", re.IGNORECASE)
_WINDOWS = sys.platform == "win32"


def environment(
    own: Mapping[str, str],
    inherited: Mapping[str, str] = os.environ,
    *,
    share: InheritEnv = "base",
    windows: bool = _WINDOWS,
) -> dict[str, str]:
    """The entry's variables over the inherited ones. Windows ignores the case of their names."""
    base = [(name, value) for name, value in inherited.items() if _is_shared(name, value, share)]
    return {(name.upper() if windows else name): value for name, value in (*base, *own.items())}


def _is_shared(name: str, value: str, share: InheritEnv) -> bool:
    if _INHERITED.fullmatch(name):
        return share != "minimal" or name not in GATEWAY_NEEDS
    if name in SET_FOR_ITSELF:
        return False
    if share == "no_secrets":
        return not _SECRET_NAME.search(name) and not secrets_in(value)
    return share == "all"


def windows_command(argv: list[str], env: Mapping[str, str]) -> list[str] | str:
    """cmd.exe runs a batch file such as `npx.cmd`, and would act on an argument's `&` or `%`."""
    if not argv[0].lower().endswith((".cmd", ".bat")):
        return argv
    if any(re.search(r"[\r\n]", word) for word in argv):
        raise ValueError("a batch file cannot take an argument with a line break")

    def quoted(word: str) -> str:
        word = re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""')
        # Quotes do not stop `%NAME%`. An empty slice of `%cd%` after each sign breaks the name up.
        return '"' + word.replace("%", "%%cd:~,%") + '"'

    shell = env.get("COMSPEC", "cmd.exe")
    return f'"{shell}" /d /e:on /v:off /s /c "{" ".join(map(quoted, argv))}"'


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


class _Watch:
    """The one watchdog of this process. It runs for as long as there is a child."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._groups: dict[str, int] = {}
        self._process: subprocess.Popen[bytes] | None = None

    def add(self, mark: str, group: int = 0) -> None:
        with self._lock:
            self._groups[mark] = group
            if self._process is None or self._process.poll() is not None:
                self._process = subprocess.Popen(
                    [sys.executable, "-I", "-S", watchdog.__file__],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd="/",
                    # A gateway above this one must leave it to finish its work.
                    env={**os.environ, watchdog.MARK_VARIABLE: ""},
                    start_new_session=True,
                )
                self._tell("".join(f"watch {m} {g}\n" for m, g in self._groups.items()))
            else:
                self._tell(f"watch {mark} {group}\n")

    def remove(self, mark: str) -> None:
        with self._lock:
            self._groups.pop(mark, None)
            self._tell(f"forget {mark}\n")
            if self._groups or self._process is None:
                return
            process, self._process = self._process, None
        process.kill()
        process.communicate()

    def _tell(self, lines: str) -> None:
        if self._process is not None and self._process.stdin is not None:
            with suppress(OSError):
                self._process.stdin.write(lines.encode())


_watch = _Watch()


if sys.platform == "win32":
    _CREATE_SUSPENDED = 0x4

    def _resume_in_job(pid: int) -> Any:
        """Windows ends a job's members when its handle closes, as it does when we die."""
        import ctypes

        import pywintypes
        import win32api
        import win32con
        import win32job

        process = win32api.OpenProcess(win32con.PROCESS_ALL_ACCESS, False, pid)
        try:
            job = win32job.CreateJobObject(None, "")
            kind = win32job.JobObjectExtendedLimitInformation
            limits = win32job.QueryInformationJobObject(job, kind)
            flag = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
            limits["BasicLimitInformation"]["LimitFlags"] |= flag
            win32job.SetInformationJobObject(job, kind, limits)
            win32job.AssignProcessToJobObject(job, process)
        except pywintypes.error:
            job = None
        # `Popen` has closed the thread's handle, which `ResumeThread` would need.
        ntdll = ctypes.WinDLL("ntdll")
        if (status := ntdll.NtResumeProcess(ctypes.c_void_p(int(process)))) < 0:
            raise ctypes.WinError(ntdll.RtlNtStatusToDosError(status))
        return job


class ProcessTree:
    """Starts the process: in a session of its own on POSIX, in a Job object on Windows."""

    def __init__(
        self, argv: list[str], env: dict[str, str], cwd: Path | None, stdio: tuple[int, int, int]
    ) -> None:
        self._mark = os.urandom(8).hex()
        stdin, stdout, stderr = stdio
        if sys.platform == "win32":
            self.process = subprocess.Popen(
                windows_command(argv, env),
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                env=env,
                cwd=cwd,
                creationflags=_CREATE_SUSPENDED | subprocess.CREATE_NO_WINDOW,
            )
            self._job = _resume_in_job(self.process.pid)
            return
        _watch.add(self._mark)
        try:
            self.process = subprocess.Popen(
                argv,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                env={**env, watchdog.MARK_VARIABLE: self._mark},
                cwd=cwd,
                start_new_session=True,
            )
        except BaseException:
            _watch.remove(self._mark)
            raise
        _watch.add(self._mark, self.process.pid)

    def end(self) -> None:
        """End whatever is left of it. This blocks."""
        if sys.platform == "win32":
            if self._job is not None:
                self._job.Close()
            self.process.kill()
            return
        watchdog.end({self._mark: self.process.pid})
        _watch.remove(self._mark)
