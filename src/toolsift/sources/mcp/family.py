"""A child process with all of its descendants, none of which outlives the gateway."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from toolsift.sources.mcp import watchdog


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


class Family:
    """Starts the process: in a session of its own on POSIX, in a Job object on Windows."""

    def __init__(
        self, argv: list[str], env: dict[str, str], cwd: Path | None, stdio: tuple[int, int, int]
    ) -> None:
        self._mark = os.urandom(8).hex()
        stdin, stdout, stderr = stdio
        if sys.platform == "win32":
            from mcp.os.win32 import utilities as win32

            self.process = subprocess.Popen(
                argv,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                env=env,
                cwd=cwd,
                creationflags=win32._START_SUSPENDED,
            )
            # Windows ends a job's members when its handle closes, as it does when we die.
            self._job = win32.FallbackProcess(self.process)
            win32._maybe_assign_process_to_job(self._job, win32._create_job_object())
            win32._resume_process(self._job)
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
            from mcp.os.win32.utilities import close_process_job

            close_process_job(self._job)
            self.process.kill()
            return
        watchdog.end({self._mark: self.process.pid})
        _watch.remove(self._mark)
