"""Finds and reads a config file."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from toolsift.base.errors import ConfigError
from toolsift.base.files import fold_key
from toolsift.base.jsonvalue import JsonObject, as_json
from toolsift.base.window import current_window, environ, working_folder
from toolsift.config.chain import written_configs_folder
from toolsift.config.composite_files import all_composites
from toolsift.config.dialects import CLAUDE_CODE, OWN, Dialect, dialect_of, server_sections
from toolsift.config.document import Document, Fault, Keys, dig, key_in, read_document
from toolsift.config.keys import absolute, dotted, settable, spelled, unknown_key, validate
from toolsift.config.model import Config
from toolsift.config.secrets import MIN_LENGTH, secrets_in
from toolsift.config.sections.server import ServerSettings
from toolsift.config.servers import ServerReader
from toolsift.config.slips import check_file
from toolsift.config.variables import Scope, Unusable
from toolsift.text.typos import is_typo

_HOSTS_ALSO_USE = ("tools", "search", "mode", "http", "store", "auth", "limits", "lint")
_HOST_KEYS = ("$schema", "inputs", "sandbox", "globalShortcut", "preferences", "model")
_MODELS = ("model", "multilingual", "reranker")
_WITH_VARIABLES = ("store", "search", "http", "auth", "overlays", "composite_files")


def load_config(path: str | Path | Mapping[str, Any] | None = None) -> Config:
    """Read `toolsift.yaml`, a host's own file, or the same as a mapping. Raises `ConfigError`."""
    if isinstance(path, Mapping):
        return _config_of_mapping(path)
    if not isinstance(path, str | os.PathLike | None):
        raise ConfigError(f"A config is a path or a mapping, not {type(path).__name__}.")
    document = read_document(Path(os.path.expanduser(path)) if path else find_config())  # noqa: PTH111
    try:
        return config_of(document)
    except Fault as fault:
        raise ConfigError(document.explain(fault)) from None


def project_lint() -> Config:
    """Just the `lint` section of the working folder's config, whose servers may not be in use."""
    paths = (working_folder() / name for name in ("toolsift.yaml", "toolsift.yml"))
    if not (path := next((each for each in paths if each.is_file()), None)):
        return Config()
    document = read_document(path)
    key = key_in(document.data, "lint")
    try:
        config = validate(Config, {key: document.data[key]} if key else {}, document)
    except Fault as fault:
        raise ConfigError(document.explain(fault)) from None
    return config.model_copy(update={"path": path})


def _config_of_mapping(mapping: Mapping[str, Any]) -> Config:
    """Relative paths start from the working folder. A server's entry may be the server itself."""
    data, objects = dict(mapping), {}
    if (key := key_in(data, "mcpServers")) and isinstance(data[key], Mapping):
        for name, entry in data[key].items():
            entry = dict(entry) if isinstance(entry, Mapping) else {"server": entry}
            if hasattr(entry.get("server"), "run"):
                objects[name] = entry
        data[key] = {name: entry for name, entry in data[key].items() if name not in objects}
    try:
        document = Document(working_folder() / "(mapping)", "", "yaml", as_json(data))
        config = config_of(document)
        servers = dict(config.servers)
        for name, entry in objects.items():
            instance = entry.pop("server")
            settings = validate(ServerSettings, as_json(entry), document, ("mcpServers", name))
            servers[name] = settings.model_copy(update={"instance": instance})
    except Fault as fault:
        raise ConfigError(f"In the config, at `{dotted(fault.keys)}`: {fault}") from None
    except ValueError as error:
        raise ConfigError(f"The config {error}") from None
    return config.model_copy(update={"servers": servers, "path": None})


def find_config() -> Path:
    if named := environ().get("TOOLSIFT_CONFIG"):
        return absolute(named, working_folder())
    for name in ("toolsift.yaml", "toolsift.yml"):
        if (path := working_folder() / name).exists():
            return path if current_window() else Path(name)
    # A user's config is named after its host alone, so it sorts before those of projects.
    written = sorted(written_configs_folder().glob("*.yaml"), key=lambda p: ("." in p.stem, p))
    if not written:
        raise ConfigError(
            "No config was found. Give --config with toolsift.yaml or a host's own file, "
            "or run `toolsift init`. `toolsift demo` needs none."
        )
    if others := ", ".join(path.name for path in written[1:]):
        logging.getLogger("toolsift").warning(
            "Using %s. Beside it, for --config: %s.", written[0], others
        )
    return written[0]


def config_of(document: Document) -> Config:
    dialect = dialect_of(document)
    secrets: set[str] = set()
    sections = _own_sections(document, dialect)
    check_file(document, sections, is_own=dialect is OWN)
    _expand_sections(sections, document.path.absolute().parent, secrets)
    config = validate(Config, sections, document)
    servers = ServerReader(document, dialect, secrets).read()
    return config.model_copy(
        update={
            "servers": servers,
            "composites": all_composites(config),
            "path": document.path.resolve(),
            "secrets": frozenset(secret for secret in secrets if len(secret) >= MIN_LENGTH),
        }
    )


def _own_sections(document: Document, dialect: Dialect) -> JsonObject:
    """The top-level keys that are toolsift's, servers apart."""
    holders = [section[:1] for section in server_sections(document, dialect)]
    if () in holders:
        return {}
    is_general = dialect.general or document.path.name == "settings.json"
    is_general |= dialect is CLAUDE_CODE and document.path.name != ".mcp.json"
    known = [name for name in spelled(Config) if not (is_general and name in _HOSTS_ALSO_USE)]
    sections: JsonObject = {}
    for key, value in document.data.items():
        if (key,) in holders or key in _HOST_KEYS or str(key).startswith(("x-", "_")):
            continue
        if fold_key(key) in map(fold_key, known):
            sections[key] = value
        elif not is_general and (owner := _owner_of(str(key), document)):
            raise Fault((str(key),), f"`{key}` belongs inside `{owner}`. Indent it under that key.")
        elif document.syntax == "yaml" or is_typo(key, _guarded(known, is_general)):
            raise unknown_key((str(key),), known)
    return sections


def _guarded(known: list[str], is_general: bool) -> list[str]:
    """Among a host's hundreds of settings, a short name is too easily a slip from one of ours."""
    return [name for name in known if len(name) > 5] if is_general else [*known, "servers"]


def _owner_of(key: str, document: Document) -> str | None:
    """The section that has this key. In JSON only policy counts, as other keys may be a host's."""
    for name, field in Config.model_fields.items():
        model: Any = field.annotation
        counts = hasattr(model, "model_fields") and (name == "policy" or document.syntax == "yaml")
        if counts and fold_key(key) in settable(model):
            return name
    return None


def _expand_sections(sections: JsonObject, folder: Path, secrets: set[str]) -> None:
    scope = Scope(folder, folder, secrets=secrets)
    places: list[tuple[JsonObject, str, Keys]] = [(sections, name, ()) for name in _WITH_VARIABLES]
    if isinstance(overrides := dig(sections, "tools"), dict):
        places += [(override, "arguments", ("tools", tool)) for tool, override in overrides.items()]
    for holder, name, keys in places:
        if key := key_in(holder, name):
            holder[key] = _expanded(holder[key], scope, (*keys, key))
            secrets |= secrets_in(holder[key])
    search = dig(sections, "search")
    for key, model in search.items() if isinstance(search, dict) else ():
        if fold_key(key) in _MODELS and isinstance(model, str) and model:
            place = absolute(model, folder)
            if model.startswith((".", "~")) or os.path.isdir(place):  # noqa: PTH112
                search[key] = str(place)


def _expanded(value: Any, scope: Scope, keys: Keys) -> Any:
    if isinstance(value, dict):
        return {key: _expanded(inner, scope, (*keys, key)) for key, inner in value.items()}
    if isinstance(value, list):
        return [_expanded(inner, scope, (*keys, at)) for at, inner in enumerate(value)]
    try:
        return scope.expand(value) if isinstance(value, str) else value
    except Unusable as error:
        raise Fault(keys, f"`{dotted(keys)}`: {error}") from None
