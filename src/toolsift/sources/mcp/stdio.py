"""The stdio transport: a server that runs as a child process."""

import asyncio
import os
import signal
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from toolsift import protocol
from toolsift.base.jsonvalue import JsonObject
from toolsift.base.tasks import within
from toolsift.base.window import current_window, environ, working_folder
from toolsift.config.sections.server import ServerSettings
from toolsift.protocol.pipes import Pipes
from toolsift.results.wire import read_large_reply
from toolsift.sources.mcp import transport
from toolsift.sources.mcp.process import ProcessTree, environment, find_program
from toolsift.sources.mcp.routing import PendingCall, Router
from toolsift.sources.mcp.transport import Unreachable, is_cancellable

_TAIL_BYTES = 16 * 2**10
_EXIT_SECONDS = 2
_LAST_WORDS_SECONDS = 0.5


class StdioTransport:
    """Holds the process, its pipes, and the end of its stderr, which explains a failure."""

    kind = "stdio"

    def __init__(self, settings: ServerSettings, router: Router) -> None:
        self.revision = ""
        self._settings = settings
        self._dispatcher = protocol.Dispatcher(
            lambda _, method, params: router.answer(method, params),
            router.notice,
            on_junk=lambda line: self._keep(f"[stdout] {line}\n".encode(errors="replace")),
            max_line_bytes=transport.MAX_MESSAGE_BYTES,
            read_large=read_large_reply,
        )
        self._running: tuple[ProcessTree, Pipes] | None = None
        self._exit_code: int | None = None
        self._exited = asyncio.Event()
        self._stderr_ended = asyncio.Event()
        self._tail = bytearray()

    @property
    def closed(self) -> bool:
        return self._dispatcher.closed or self._exit_code is not None

    @property
    def stderr(self) -> str:
        tail = bytes(self._tail)
        if len(tail) >= _TAIL_BYTES:
            # The cut may have split a secret, whose second half would not be masked.
            tail = tail[_TAIL_BYTES // 2 :]
            tail = b"".join(tail.split(None, 1)[1:]) or b"[a long line]"
        return tail.decode(errors="replace")

    async def open(self) -> None:
        settings = self._settings
        env = environment(settings.env, environ(), share=settings.inherit_env)
        cwd = settings.cwd or (working_folder() if current_window() else None)
        program = find_program(settings.command or "", env, cwd)
        try:
            tree, stdin, stdout, stderr = _start([program, *settings.args], env, cwd)
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", None) or error
            raise Unreachable(f"{program} could not be run ({why}). Check its entry") from None
        self._running = tree, protocol.connect(self._dispatcher, stdout, stdin)
        _in_thread(lambda: self._drain(stderr), self._stderr_ended.set)
        _in_thread(lambda: self._wait(tree), self._on_exit)

    def _drain(self, stderr: int) -> None:
        with open(stderr, "rb", buffering=0) as pipe, suppress(OSError):
            while data := pipe.read(2**16):
                self._keep(data)

    def _keep(self, data: bytes) -> None:
        self._tail += data
        del self._tail[:-_TAIL_BYTES]

    def _wait(self, tree: ProcessTree) -> None:
        self._exit_code = tree.process.wait()

    def _on_exit(self) -> None:
        self._exited.set()
        # A worker that it leaves behind holds the pipe open, so the end of the file may never come.
        asyncio.get_running_loop().call_later(_LAST_WORDS_SECONDS, self._dispatcher.close)

    def request(
        self, method: str, params: JsonObject, call: PendingCall | None = None
    ) -> Awaitable[JsonObject]:
        if self._exit_code is not None:
            raise protocol.ConnectionClosed(written=False)
        return self._dispatcher.request(method, params, cancellable=is_cancellable(method))

    async def notify(self, method: str) -> None:
        self._dispatcher.notify(method)

    async def ending(self) -> str:
        await self._dispatcher.wait_closed()
        await within(_LAST_WORDS_SECONDS, self._exited.wait())
        await within(_LAST_WORDS_SECONDS, self._stderr_ended.wait())
        if (code := self._exit_code) is None:
            return "it closed its output"
        if code >= 0:
            return f"it exited with code {code}"
        return f"it was ended by signal {-code} ({signal.strsignal(-code)})"

    async def aclose(self) -> None:
        """Close its stdin, then SIGTERM, then SIGKILL, as the specification has it."""
        if self._running is None:
            return
        (tree, pipes), self._running = self._running, None
        try:
            self._dispatcher.close()
            await within(_EXIT_SECONDS if self.revision else 0, self._exited.wait())
        finally:
            ended = asyncio.Event()
            _in_thread(tree.end, ended.set)
            try:
                await ended.wait()
                await within(_EXIT_SECONDS, self._exited.wait())
                await within(_LAST_WORDS_SECONDS, self._stderr_ended.wait())
            finally:
                pipes.close()


def _start(
    argv: list[str], env: dict[str, str], cwd: Path | None
) -> tuple[ProcessTree, int, int, int]:
    """The process, and our ends of its stdin, stdout and stderr."""
    fds: list[int] = []
    ours: tuple[int, ...] = ()
    try:
        for _ in range(3):
            fds += os.pipe()
        tree = ProcessTree(argv, env, cwd, (fds[0], fds[3], fds[5]))
        ours = fds[1], fds[2], fds[4]
        return tree, *ours
    finally:
        for fd in set(fds).difference(ours):
            os.close(fd)


def _in_thread(work: Callable[[], object], then: Callable[[], object]) -> None:
    """For work that blocks for long, which would use up the loop's few workers."""
    loop = asyncio.get_running_loop()

    def run() -> None:
        try:
            work()
        finally:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(then)

    threading.Thread(target=run, name="mcp-child", daemon=True).start()
