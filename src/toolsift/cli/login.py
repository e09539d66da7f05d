"""`toolsift login`: sign in to a remote server."""

import asyncio
import os
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolsift.base.errors import InputError, SourceError
from toolsift.catalog.hidden import strip_hidden
from toolsift.cli.common import ConfigOption, JsonOption, ServerOptions, print_json, say, warn

if TYPE_CHECKING:
    from toolsift.config import Config
    from toolsift.sources.mcp.login import Page


def command(
    server: Annotated[str, typer.Argument(help="A server's name in the config, or its URL.")],
    config: ConfigOption = None,
    scope: Annotated[
        list[str] | None, typer.Option(help="A further scope to ask for. May be repeated.")
    ] = None,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address, as over SSH.")
    ] = False,
    logout: Annotated[bool, typer.Option("--logout", help="Revoke and remove its tokens.")] = False,
    gateway: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Give this team's gateway your own credentials for its server. "
            "Your key or token for the gateway is read from TOOLSIFT_TOKEN, or asked for.",
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Sign in to a remote server, here or on your team's gateway."""
    if gateway:
        show = partial(_show, server, browser=not no_browser)
        _on_gateway(gateway, server, show, scope or [], logout=logout, as_json=as_json)
        return
    name, loaded = _find(server, config)
    if logout:
        asyncio.run(_log_out(name, loaded, as_json))
    else:
        show = partial(_show, name, browser=not no_browser)
        asyncio.run(_log_in(name, loaded, show, scope or [], as_json))


def _on_gateway(
    gateway: str,
    name: str,
    show: Callable[["Page"], Awaitable[None]],
    scopes: list[str],
    *,
    logout: bool,
    as_json: bool,
) -> None:
    from toolsift.sources.mcp.team_login import RemoteAccount

    account = RemoteAccount(gateway, name, _secret("TOOLSIFT_TOKEN", "Your key for the gateway"))
    reply = asyncio.run(account.request("DELETE" if logout else "GET"))
    if logout:
        had = f"The gateway has removed your credentials for {name}."
        said = had if reply["removed"] else f"The gateway had no credentials of yours for {name}."
        print_json({"server": name, "signed_in": False, **reply}) if as_json else say(said)
        return
    about = reply
    if not (about["values"] or about["oauth"]):
        raise InputError(f"{name} takes no credentials of yours: its entry has its own.")
    if about["values"]:
        # Always asked for: a gateway must not be able to name a variable of this machine.
        values = {key: _secret(None, f"Your {key} for {name}") for key in about["values"]}
        reply = asyncio.run(account.request("PUT", {"values": values}))
    if about["oauth"]:
        reply = asyncio.run(account.sign_in(about["callback_port"], scopes, show))
    if reply["problem"]:
        raise SourceError(f"The gateway has kept your credentials, but: {reply['problem']}")
    if as_json:
        print_json({"server": name, "signed_in": True, "tools": reply["tools"]})
    else:
        say(f"The gateway now calls {name} as you. It has {reply['tools']} tool(s).")


def _secret(variable: str | None, question: str) -> str:
    """From the variable, or typed unseen, or the next line of a pipe."""
    import getpass

    given = os.environ.get(variable, "") if variable else ""
    question = strip_hidden(question)
    if not given:
        given = getpass.getpass(f"{question}: ") if sys.stdin.isatty() else sys.stdin.readline()
    if not given.strip():
        cure = f"Set {variable}, or type it" if variable else "Type it, or pipe it in"
        raise InputError(f"{question} is missing. {cure}.")
    return given.strip()


def _find(server: str, config: Path | None) -> tuple[str, "Config"]:
    if "://" in server:
        loaded = ServerOptions(url=server).named_config()
        return next(iter(loaded.servers)), loaded
    loaded = ServerOptions(config=config).load_config()
    if server not in loaded.servers:
        remote = ", ".join(name for name, entry in loaded.servers.items() if entry.url) or "none"
        raise InputError(
            f"The config has no server called {server}. Its remote servers: {remote}. "
            "Name another file with --config, or give the server's URL."
        )
    return server, loaded


async def _log_in(
    name: str,
    config: "Config",
    show: Callable[["Page"], Awaitable[None]],
    scopes: list[str],
    as_json: bool,
) -> None:
    from toolsift.sources.mcp.login import log_in

    receipt = await log_in(name, config.servers[name], show, scopes=scopes)
    tools = await _count_tools(name, config)
    if as_json:
        facts = {"issuer": receipt.issuer, "scopes": receipt.scopes, "keyring": receipt.keyring}
        print_json({"server": name, "signed_in": True, **facts, "tools": tools})
        return
    say(f"Signed in to {name} through {receipt.issuer}. It has {tools} tool(s).")
    if receipt.keyring:
        say("The tokens are encrypted with a key in the system keyring.")
    else:
        say(f"There is no system keyring, so the tokens are in {receipt.folder}, for you alone.")


async def _count_tools(name: str, config: "Config") -> int:
    """Proves that the server takes the token, and caches its listing for the gateway."""
    from toolsift.base.masking import Masker
    from toolsift.sources.mcp import McpSource
    from toolsift.store import open_store

    store = open_store(config.store)
    settings = config.servers[name].model_copy(update={"disabled": False})
    source = McpSource(name, settings, store, Masker(config.secrets))
    try:
        await source.refresh()
        status = source.status
    finally:
        await source.aclose()
        store.close()
    if status.state == "needs_sign_in":
        raise SourceError(f"You are signed in, but {name} refuses the token. Ask its operator.")
    if status.state != "ready":
        raise SourceError(f"You are signed in, but {name} cannot be used. {status.reason}")
    return len(source.server.tools)


async def _log_out(name: str, config: "Config", as_json: bool) -> None:
    from toolsift.sources.mcp.login import log_out

    revoked = await log_out(name, config.servers[name])
    if as_json:
        print_json({"server": name, "signed_in": False, "revoked": bool(revoked)})
    elif revoked is None:
        say(f"You were not signed in to {name}.")
    else:
        fate = "revoked and removed" if revoked else "removed, but their issuer did not revoke them"
        say(f"Signed out of {name}. The tokens were {fate}.")


async def _show(name: str, page: "Page", *, browser: bool) -> None:
    print(
        strip_hidden(f"To sign in to {name}, open this address:\n\n  {page.url}\n\n")
        + "A browser on another machine ends at a page that fails to load. Paste its address here.",
        file=sys.stderr,
        flush=True,
    )
    if browser:
        _in_background(partial(_open_browser, page.local_url))
    pasted: asyncio.Queue[str] = asyncio.Queue()
    loop = asyncio.get_running_loop()
    _in_background(lambda: _read_lines(lambda s: loop.call_soon_threadsafe(pasted.put_nowait, s)))
    while True:
        address = await pasted.get()
        if address.strip() and not await page.hand_over(address):
            warn("That is not the address at which this sign-in ended. Paste all of it.")


def _open_browser(url: str) -> None:
    import webbrowser

    webbrowser.open(url)


def _read_lines(take: Callable[[str], object]) -> None:
    # Unbuffered, as Python aborts at exit if a thread still holds the lock of `sys.stdin`.
    with (
        suppress(OSError, ValueError, AttributeError, RuntimeError),
        os.fdopen(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as lines,
    ):
        for line in lines:
            take(line.decode(errors="replace"))


def _in_background(work: Callable[[], None]) -> None:
    """Both a browser and a read may block for ever, and neither may keep the command alive."""
    threading.Thread(target=work, daemon=True).start()
