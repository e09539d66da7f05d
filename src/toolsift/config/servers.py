"""A file's server entries as settings that are ready to start."""

import io
import os
import re
from pathlib import Path
from typing import Any

from toolsift.base.errors import InputError
from toolsift.base.files import read_text
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.base.window import working_folder
from toolsift.config import chain
from toolsift.config.dialects import (
    OWN,
    Dialect,
    entries_in,
    server_sections,
    switched,
    switches_of,
    workspace_of,
)
from toolsift.config.document import Document, Fault, Keys
from toolsift.config.entries import TEXT_FIELDS, is_off, translate
from toolsift.config.keys import absolute, validate
from toolsift.config.secrets import secrets_in
from toolsift.config.sections.server import ServerSettings
from toolsift.config.slips import check_entry
from toolsift.config.variables import MAX_VALUE_BYTES, Scope, Unusable, map_text

GATEWAY_FOLDER = "${cwd}"
"""As a server's `cwd`: wherever the host started the gateway."""


class ServerReader:
    """Holds the folders that one file's paths start from, and adds to `secrets` as it reads."""

    def __init__(self, document: Document, dialect: Dialect, secrets: set[str]) -> None:
        self._document = document
        self._dialect = dialect
        self._secrets = secrets
        self._file = document.path.resolve()
        self._folder = document.path.absolute().parent
        project = workspace_of(document.path)
        self._default_cwd = project or (self._folder if dialect is OWN else None)
        self._workspace = self._default_cwd or working_folder()
        self._switches = switches_of(document, dialect, self._workspace)

    def read(self) -> dict[str, ServerSettings]:
        return {
            name: self._read_one(name, entry, (*section, name))
            for section in server_sections(self._document, self._dialect)
            for name, entry in entries_in(self._document, section).items()
        }

    def _read_one(self, name: str, entry: Any, keys: Keys) -> ServerSettings:
        switches = self._switches(name)
        try:
            if not name.strip():
                raise Fault(keys, "a server has an empty name. Give it one.")
            check_entry(self._document, entry, keys, is_own=self._dialect is OWN)
            own = switched(translate(entry, self._dialect, self._document, keys), switches)
            return self._guarded(self._settle(own, keys))
        except Unusable as error:
            problem = str(error)
        except Fault as fault:
            # A host's file is also the host's: one odd entry must not cost the others.
            if self._document.syntax == "yaml" and not is_off(entry):
                raise
            problem = self._document.explain(fault)
        return ServerSettings(problem=problem, disabled=is_off(entry) or "disabled" in switches)

    def _settle(self, entry: JsonObject, keys: Keys) -> ServerSettings:
        scope = Scope(self._folder, self._workspace, secrets=self._secrets)
        scope.fallback = from_files = self._env_files(entry.pop("env_file", []), scope)
        if entry.get("cwd") == GATEWAY_FOLDER:
            entry["cwd"] = None
        elif "command" in entry and self._default_cwd:
            entry.setdefault("cwd", ".")
        if isinstance(entry.setdefault("env", {}), dict):
            scope.fallback = entry["env"] = from_files | _expand_present(entry["env"], scope)
        if isinstance(entry.get("headers"), dict):
            entry["headers"] = _expand_present(entry["headers"], scope)
        for name in entry.keys() & set(TEXT_FIELDS) - {"env", "headers"}:
            entry[name] = map_text(entry[name], scope.expand)
        self._secrets |= secrets_in({name: entry.get(name) for name in TEXT_FIELDS})
        if isinstance(entry.get("cwd"), str):
            entry["cwd"] = str(absolute(entry["cwd"], self._workspace))
        if isinstance(entry.get("command"), str):
            entry |= _program(entry["command"], entry.get("args", []), entry.get("cwd"))
        if "url" in entry and not re.match(r"https?://[^/]", str(entry["url"]), re.IGNORECASE):
            raise Unusable("Its `url` is not a web address. Start it with http:// or https://.")
        return validate(ServerSettings, entry, self._document, keys)

    def _env_files(self, paths: Any, scope: Scope) -> dict[str, str]:
        values: dict[str, str] = {}
        for path in paths if isinstance(paths, list) else [paths]:
            values |= _read_env_file(absolute(scope.expand(str(path)), self._workspace))
        return values

    def _guarded(self, server: ServerSettings) -> ServerSettings:
        if server.command is None:
            return server
        words = (server.command, *server.args)
        if reason := chain.why_skipped(
            words, server.env, server.cwd or working_folder(), self._file
        ):
            return ServerSettings(disabled=True, problem=reason)
        if str(self._file) in chain.above():
            raise Unusable(chain.loop_message(self._file))
        return server.model_copy(update={"env": server.env | chain.chain_for_children(self._file)})


def _expand_present(pairs: Any, scope: Scope) -> JsonObject:
    """A value that is only `${NAME:-}` is left out while the variable is unset."""
    expanded = map_text(as_object(pairs), scope.expand)
    return {
        key: value
        for key, value in expanded.items()
        if value != "" or not re.fullmatch(r"\$\{\w+:-\}", pairs[key])
    }


def _program(command: str, args: Any, cwd: Any) -> JsonObject:
    folder = Path(cwd) if isinstance(cwd, str) else working_folder()

    def exists(path: str) -> bool:
        return os.path.lexists(absolute(path, folder))

    command = command.strip()
    if not command:
        raise Unusable("Its `command` is empty. Name the program to run.")
    words = chain.split_command(command)
    is_whole_line = not args and len(words) > 1 and not exists(command)
    if is_whole_line and (not _is_path(words[0]) or exists(words[0])):
        command, *args = words
    is_relative = _is_path(command) and not re.match(r"[/\\]|[A-Za-z]:", command)
    return {"command": str(absolute(command, folder)) if is_relative else command, "args": args}


def _is_path(command: str) -> bool:
    return "/" in command or "\\" in command


def _read_env_file(path: Path) -> dict[str, str]:
    from dotenv.parser import parse_stream

    try:
        lines = list(parse_stream(io.StringIO(read_text(path, max_bytes=MAX_VALUE_BYTES))))
    except InputError as error:
        raise Unusable(str(error)) from None
    for line in lines:
        if line.error:
            raise Unusable(f"{path}, line {line.original.line}: write this line as NAME=value.")
    return {line.key: line.value for line in lines if line.key and line.value is not None}
