"""`toolsift add`"""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from toolsift.base.errors import ConfigError, InputError
from toolsift.base.files import read_text
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.cli.calls import read_stdin
from toolsift.cli.common import ConfigOption, warn
from toolsift.cli.editing import save
from toolsift.config.document import MAX_CONFIG_BYTES
from toolsift.config.edit import ConfigFile
from toolsift.config.load import find_config
from toolsift.config.snippets import entries_of


def command(
    name: Annotated[str | None, typer.Argument(help="What to call the server.")] = None,
    words: Annotated[
        list[str] | None, typer.Argument(help="Its command after --, or its URL, or its JSON.")
    ] = None,
    origin: Annotated[
        Path | None,
        typer.Option("--from", help="A host's snippet or a server.json. With -, stdin."),
    ] = None,
    env: Annotated[list[str] | None, typer.Option("--env", "-e", help="NAME=value.")] = None,
    header: Annotated[list[str] | None, typer.Option("--header", "-H", help="Name: value.")] = None,
    config: ConfigOption = None,
) -> None:
    """Add a server to the config. Open windows get it at once."""
    file = ConfigFile(config or _usual_config(), create=True)
    entries = _named(_entries(words or [], origin, file.path), name)
    extras = {"env": _pairs(env, "=", "--env"), "headers": _pairs(header, ":", "--header")}
    for each, entry in entries.items():
        if extras["headers" if "command" in entry else "env"]:
            raise InputError("--env goes with a command, and --header with a URL.")
        merged = {key: as_object(entry.get(key)) | more for key, more in extras.items() if more}
        file.add(each, entry | merged)
    problems = {each: problem for each in entries if (problem := file.problem_of(each))}
    save(file, f"Added {', '.join(entries)} to {file.path}.")
    for each, problem in problems.items():
        warn(f"{each} cannot start yet. {problem}")


def _usual_config() -> Path:
    try:
        return find_config()
    except ConfigError:
        return Path("toolsift.yaml")


def _entries(words: list[str], origin: Path | None, config: Path) -> dict[str, JsonObject]:
    if bool(words) == bool(origin):
        raise InputError("Give one of: NAME -- COMMAND..., NAME URL, or --from FILE.")
    if origin:
        text = read_stdin() if str(origin) == "-" else read_text(origin, max_bytes=MAX_CONFIG_BYTES)
        return entries_of(text, Path("stdin") if str(origin) == "-" else origin)
    program, *args = words
    if not args and program.lstrip().startswith("{"):
        return entries_of(program, Path("The snippet"))
    if re.match(r"\w+://", program):
        if args or not re.match(r"https?://[^/]", program, re.IGNORECASE):
            raise InputError(
                "Give one URL that starts with http:// or https://, and no more words."
            )
        return {"": {"url": program}}
    entry: JsonObject = {"command": program} | ({"args": args} if args else {})
    # A server starts in its config's folder, where a relative path would mean another file.
    is_local = any(os.path.lexists(word) and not Path(word).is_absolute() for word in words)
    if is_local and config.absolute().parent != Path.cwd():
        entry["cwd"] = str(Path.cwd())
    return {"": entry}


def _named(entries: dict[str, JsonObject], name: str | None) -> dict[str, JsonObject]:
    if name is None:
        if "" in entries:
            raise InputError("This server has no name. Give one: toolsift add NAME --from FILE.")
        return entries
    if len(entries) > 1 and name not in entries:
        raise InputError(f"Name one of {', '.join(entries)}, or none to add them all.")
    return {name: entries.get(name) or next(iter(entries.values()))}


def _pairs(given: list[str] | None, sign: str, flag: str) -> dict[str, str]:
    parts = [text.partition(sign) for text in given or ()]
    if not all(name.strip() and found for name, found, _ in parts):
        raise InputError(f"Write {flag} as NAME{sign}value.")
    return {name.strip(): value.strip() if sign == ":" else value for name, _, value in parts}
