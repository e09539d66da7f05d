"""`toolsift ui`"""

import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

import typer

from toolsift.base.errors import ConfigError, InputError
from toolsift.cli.common import ConfigOption, say


def command(
    config: ConfigOption = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Default: any free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open it in your browser.")] = True,
    print_link: Annotated[
        bool, typer.Option("--print-link", help="Print the link even without a terminal.")
    ] = False,
) -> None:
    """Open a live page of your servers, what assistants do, and what waits for your yes."""
    import uvicorn

    from toolsift.config.load import find_config
    from toolsift.server.shared import control
    from toolsift.ui.app import make_app
    from toolsift.ui.guard import Access

    # A model with a shell would read what is printed.
    shows_link = print_link or sys.stdout.isatty()
    if not (shows_link or browser):
        raise InputError("The link is printed only at a terminal, or with --print-link.")
    try:
        listening = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"Cannot use port {port}: {error.strerror}. Leave out --port.") from None
    with listening:
        if config:
            control.open_terminal(config)
        elif not control.windows():
            with suppress(ConfigError):  # The page says what is missing.
                control.open_terminal(find_config())
        access = Access(listening.getsockname()[1])
        link = access.link()
        say(f"toolsift is at {link if shows_link else access.host}", flush=True)
        if sys.stdout.isatty() and sys.stdin and sys.stdin.isatty():
            say("A link works once. Enter prints another, and Ctrl-C stops.")
            threading.Thread(target=_more_links, args=[access.link], daemon=True).start()
        if browser:
            threading.Thread(target=_open_browser, args=[link], daemon=True).start()
        settings = uvicorn.Config(
            make_app(access, config),
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=1,
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(settings).run([listening])


def _open_browser(link: str) -> None:
    """In a process without output, as an opener that fails prints the address."""
    opener = [sys.executable, "-I", "-c", "import webbrowser; webbrowser.open(input())"]
    nowhere = subprocess.DEVNULL
    subprocess.run(
        opener, input=link.encode(), stdout=nowhere, stderr=nowhere, start_new_session=True
    )


def _more_links(link: Callable[[], str]) -> None:
    # Unbuffered: a thread that holds the lock of `sys.stdin` would abort the exit.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as keyboard:
        for _ in keyboard:
            say(link())
