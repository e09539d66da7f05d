"""`toolsift restart`"""

import typer

from toolsift.base.errors import InputError
from toolsift.cli.common import ConfigOption, say
from toolsift.cli.editing import Names
from toolsift.server.shared import control


def command(names: Names, config: ConfigOption = None) -> None:
    """Restart servers in the shared gateway's windows. Exits 1 if one does not come back."""
    running = [
        (socket, window["id"], server["name"])
        for socket, window in control.windows(config)
        for server in window["servers"]
        if server["name"] in names and server["state"] != "disabled"
    ]
    if missing := set(names) - {name for _, _, name in running}:
        raise InputError(
            f"No open window has {', '.join(sorted(missing))} switched on. "
            "`toolsift status` lists their servers."
        )
    failed = False
    for socket, window, name in running:
        reply = control.ask_window(socket, window, "restart", server=name)
        say(f"{name} in window {window}: {reply['state']}. {reply['reason']}".rstrip())
        failed |= reply["state"] != "ready"
    raise typer.Exit(int(failed))
