"""Ends the gateway's children when the gateway cannot, as after SIGKILL. POSIX only.

Run as a script, this reads `watch MARK [GROUP]` and `forget MARK` from a pipe that only the gateway
holds. However the gateway ends, the pipe closes, and everything still watched is ended. It imports
next to nothing, to stay small.
"""

import os
import signal
import sys
import time

MARK_VARIABLE = "TOOLSIFT_CHILD"
"""Finds, on Linux, the descendants that have left their process group."""
_GRACE_SECONDS = 2.0
_ORPHAN_GRACE_SECONDS = 0.5


def end(watched: dict[str, int], grace: float = _GRACE_SECONDS) -> None:
    """SIGTERM, then SIGKILL, for each process group and each process that carries a mark."""
    targets = _targets(watched)
    for number, patience in ((signal.SIGTERM, grace), (signal.SIGKILL, _GRACE_SECONDS)):
        targets = [target for target in targets if _send(target, number)]
        if not targets:
            return
        deadline = time.monotonic() + patience
        pause = 0.005
        while targets and time.monotonic() < deadline:
            time.sleep(pause)
            pause = min(pause * 2, 0.1)
            targets = _targets(watched)


def _send(target: int, number: int) -> bool:
    try:
        os.kill(target, number)
    except OSError:
        return False
    return True


def _targets(watched: dict[str, int]) -> list[int]:
    """What still runs, as `kill` takes it: a negative number is a group."""
    groups = {group for group in watched.values() if group > 1}
    if sys.platform != "linux" or not _read("self", "stat"):
        return [-group for group in groups if _send(-group, 0)]
    marks = [f"{MARK_VARIABLE}={mark}\0".encode() for mark in watched]
    targets = set()
    for pid in filter(str.isdecimal, os.listdir("/proc")):  # noqa: PTH208
        fields = _read(pid, "stat").rpartition(b")")[2].split()
        if not fields or fields[0] == b"Z":
            continue
        if int(fields[2]) in groups:
            targets.add(-int(fields[2]))
        elif any(map(_read(pid, "environ").__contains__, marks)):
            targets.add(int(pid))
    return list(targets)


def _read(pid: str, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:  # noqa: PTH123
            return file.read()
    except OSError:
        return b""


def _main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    watched: dict[str, int] = {}
    for line in sys.stdin:
        verb, mark, *group = line.split()
        if verb == "watch":
            watched[mark] = int(group[0]) if group else 0
        else:
            watched.pop(mark, None)
    if watched:
        end(watched, _ORPHAN_GRACE_SECONDS)


if __name__ == "__main__":
    _main()
