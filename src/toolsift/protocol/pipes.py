"""Carries a dispatcher's bytes over file descriptors, on any platform."""

import asyncio
import os
import queue
import stat
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from toolsift.protocol.dispatcher import Dispatcher

_READ_BYTES = 2**16
_FLOOD_LINES = 512
_TURN_SECONDS = 0.002


def connect(dispatcher: Dispatcher, read_fd: int, write_fd: int) -> "Pipes":
    """Start to move bytes. The descriptors now belong to the result, which closes them."""
    reader = (_PolledReader if _can_poll(read_fd) else _ThreadReader)(read_fd, dispatcher)
    writer = (_PolledWriter if _can_poll(write_fd) else _ThreadWriter)(write_fd)
    dispatcher.attach(writer)
    return Pipes(reader, writer)


def claim_stdio() -> tuple[int, int]:
    """Move stdin and stdout to private descriptors, for good, and return those.

    Whatever then writes to stdout, be it `print`, a native library or a child, reaches stderr.
    """
    null = os.open(os.devnull, os.O_RDWR)
    try:
        os.fstat(2)
    except OSError:
        os.dup2(null, 2)
    private = os.dup(0), os.dup(1)
    os.dup2(null, 0)
    os.dup2(2, 1)
    if null > 2:
        os.close(null)
    if sys.platform == "win32":
        import msvcrt

        for fd in private:
            msvcrt.setmode(fd, os.O_BINARY)
    if sys.stderr is not None:
        sys.stdout = sys.stderr
    return private


class Pipes:
    def __init__(
        self, reader: "_PolledReader | _ThreadReader", writer: "_PolledWriter | _ThreadWriter"
    ) -> None:
        self._reader = reader
        self._writer = writer

    async def drain(self, timeout: float) -> None:
        """Close the writing end, and wait this long for what is queued to be taken."""
        self._writer.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._writer.done.wait()

    def close(self) -> None:
        """Close both ends at once."""
        self._writer.abort()
        self._reader.close()


def _can_poll(fd: int) -> bool:
    """Files and terminals need a thread, and so does everything on Windows."""
    mode = os.fstat(fd).st_mode
    return sys.platform != "win32" and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode))


def _is_flood(data: bytes) -> bool:
    return len(data) > _FLOOD_LINES and data.count(b"\n") > _FLOOD_LINES


def _pace(dispatcher: Dispatcher, rest: memoryview, then: Callable[[], object]) -> None:
    """Feed a flood of short lines in a quarter of the loop's time, so that others get the rest."""
    until = time.perf_counter() + _TURN_SECONDS
    while rest and not dispatcher.closed and time.perf_counter() < until:
        dispatcher.feed(bytes(rest[:_FLOOD_LINES]))
        rest = rest[_FLOOD_LINES:]
    if rest and not dispatcher.closed:
        asyncio.get_running_loop().call_later(3 * _TURN_SECONDS, _pace, dispatcher, rest, then)
    else:
        then()


class _PolledReader:
    def __init__(self, fd: int, dispatcher: Dispatcher) -> None:
        self._fd = fd
        self._dispatcher = dispatcher
        self._loop = asyncio.get_running_loop()
        os.set_blocking(fd, False)
        self._resume()

    def _resume(self) -> None:
        if self._fd >= 0:
            self._loop.add_reader(self._fd, self._read)

    def _read(self) -> None:
        try:
            data = os.read(self._fd, _READ_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if _is_flood(data):
            self._loop.remove_reader(self._fd)
            _pace(self._dispatcher, memoryview(data), self._resume)
        elif data:
            self._dispatcher.feed(data)
        else:
            self.close()

    def close(self) -> None:
        if self._fd >= 0:
            self._loop.remove_reader(self._fd)
            os.close(self._fd)
            self._fd = -1
            self._dispatcher.feed_eof()


class _PolledWriter:
    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._loop = asyncio.get_running_loop()
        self._backlog: deque[memoryview] = deque()
        self._size = 0
        self._closing = False
        self.done = asyncio.Event()
        os.set_blocking(fd, False)

    def write(self, data: bytes) -> None:
        sent = 0 if self._backlog else self._try_write(data)
        if sent < len(data) and self._fd >= 0:
            if not self._backlog:
                self._loop.add_writer(self._fd, self._write_backlog)
            self._backlog.append(memoryview(data)[sent:])
            self._size += len(data) - sent

    def _try_write(self, data: bytes | memoryview) -> int:
        try:
            return os.write(self._fd, data)
        except BlockingIOError:
            return 0
        except OSError:
            self.abort()
            return 0

    def _write_backlog(self) -> None:
        while self._backlog:
            part = self._backlog[0]
            if not (sent := self._try_write(part)):
                return
            self._size -= sent
            if sent < len(part):
                self._backlog[0] = part[sent:]
                return
            self._backlog.popleft()
        self._loop.remove_writer(self._fd)
        if self._closing:
            self.abort()

    def is_closing(self) -> bool:
        return self._closing

    def get_write_buffer_size(self) -> int:
        return self._size

    def close(self) -> None:
        self._closing = True
        if not self._backlog:
            self.abort()

    def abort(self) -> None:
        self._closing = True
        if self._fd >= 0:
            self._loop.remove_writer(self._fd)
            os.close(self._fd)
            self._fd = -1
            self._backlog.clear()
            self._size = 0
            self.done.set()


def _tell(loop: asyncio.AbstractEventLoop, callback: Callable[[], object]) -> None:
    with suppress(RuntimeError):  # The loop has closed.
        loop.call_soon_threadsafe(callback)


class _ThreadReader:
    def __init__(self, fd: int, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._loop = asyncio.get_running_loop()
        self._closed = False
        self._chunk = b""
        self._taken = threading.Semaphore(0)
        threading.Thread(target=self._read, args=(fd,), name="wire-read", daemon=True).start()

    def _read(self, fd: int) -> None:
        with suppress(OSError):
            while not self._closed and (data := os.read(fd, _READ_BYTES)):
                self._chunk = data
                _tell(self._loop, self._deliver)
                self._taken.acquire()
        os.close(fd)
        _tell(self._loop, self.close)

    def _deliver(self) -> None:
        if _is_flood(self._chunk):
            _pace(self._dispatcher, memoryview(self._chunk), self._taken.release)
            return
        if not self._closed:
            self._dispatcher.feed(self._chunk)
        self._taken.release()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._taken.release()
            self._dispatcher.feed_eof()


class _ThreadWriter:
    def __init__(self, fd: int) -> None:
        self._loop = asyncio.get_running_loop()
        self._backlog: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._given = self._written = 0
        self._closing = False
        self.done = asyncio.Event()
        threading.Thread(target=self._write, args=(fd,), name="wire-write", daemon=True).start()

    def _write(self, fd: int) -> None:
        with suppress(OSError):
            while (data := self._backlog.get()) is not None:
                rest = memoryview(data)
                while rest:
                    rest = rest[os.write(fd, rest) :]
                self._written += len(data)
        os.close(fd)
        # Set on the loop, so that a write which was taken never looks refused.
        _tell(self._loop, self.close)
        _tell(self._loop, self.done.set)

    def write(self, data: bytes) -> None:
        self._given += len(data)
        self._backlog.put(data)

    def is_closing(self) -> bool:
        return self._closing

    def get_write_buffer_size(self) -> int:
        return self._given - self._written

    def close(self) -> None:
        self._closing = True
        self._backlog.put(None)

    abort = close
