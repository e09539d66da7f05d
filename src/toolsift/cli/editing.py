"""What the commands that edit a config share."""

from pathlib import Path
from typing import Annotated

import typer

from toolsift.cli.common import say, warn
from toolsift.config.edit import ConfigFile
from toolsift.config.load import find_config
from toolsift.server.shared import control

Names = Annotated[list[str], typer.Argument(help="The servers, by their names in the config.")]


def switch(names: list[str], config: Path | None, *, on: bool) -> None:
    file = ConfigFile(config or find_config())
    for name in names:
        file.switch(name, on=on)
    save(file, f"{'Enabled' if on else 'Disabled'} {', '.join(names)} in {file.path}.")


def save(file: ConfigFile, done: str) -> None:
    """Exits 1 if an open window keeps its old config."""
    file.save()
    say(done)
    windows = control.reload(file.path)
    for window in windows:
        if window["problem"]:
            warn(f"Window {window['id']} keeps its old config. {window['problem']}")
    if any(window["problem"] for window in windows):
        raise typer.Exit(1)
    if windows:
        say(f"{len(windows)} open window(s) have the change.")
