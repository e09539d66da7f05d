"""The catalog file, format version 1."""

from pathlib import Path
from typing import Any

from toolsift.base.errors import InputError
from toolsift.base.files import is_version, parse_json, read_text
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.catalog.catalog import Catalog, Server
from toolsift.catalog.tool import Tool

FORMAT_VERSION = 1

_SERVER_FIELDS = {
    "description": "description",
    "instructions": "instructions",
    "revision": "protocolVersion",
    "listed_at": "listedAt",
}


def snapshot_of(catalog: Catalog) -> JsonObject:
    servers = [server_entry(server) for server in catalog.servers.values()]
    snapshot = {"version": FORMAT_VERSION, "servers": servers}
    if catalog.composites is not None:
        snapshot["composites"] = [_composite_entry(tool) for tool in catalog.composites]
    return snapshot


def _composite_entry(tool: Tool) -> JsonObject:
    return {
        **tool.original,
        "name": tool.name,
        "calls": list(tool.steps),
        "replaces": list(tool.replaces),
        "returns": list(tool.returns),
        "digest": tool.steps_digest,
    }


def _composite_from(raw: Any, path: str) -> Tool:
    entry = _fold_keys(as_object(raw))
    lists = [entry.get(key) or [] for key in ("calls", "replaces", "returns")]
    if not (isinstance(entry.get("name"), str) and lists[0]) or not all(
        isinstance(each, list) for each in lists
    ):
        raise InputError(f'{path}: each of "composites" needs a "name" and a list of "calls".')
    steps, replaces, returns = (tuple(map(str, each)) for each in lists)
    return Tool.composite(
        *(entry["name"], str(entry.get("description", "")), as_object(entry.get("inputSchema"))),
        steps=steps,
        replaces=replaces,
        returns=returns,
        steps_digest=str(entry.get("digest", "")),
    )


def server_entry(server: Server) -> JsonObject:
    stated = {key: text for name, key in _SERVER_FIELDS.items() if (text := getattr(server, name))}
    return {"name": server.name, **stated, "tools": [tool.original for tool in server.tools]}


def server_from(entry: JsonObject) -> Server:
    stated: dict[str, Any] = {
        name: entry[key] for name, key in _SERVER_FIELDS.items() if isinstance(entry.get(key), str)
    }
    return Server(entry["name"], **stated).with_definitions(entry["tools"])


def read_catalog(path: str | Path) -> Catalog:
    """Read a snapshot. A `tools/list` reply or a bare list is one server, named after the file."""
    path = Path(path)
    return catalog_of(parse_json(read_text(path), str(path)), str(path), path.stem)


def catalog_of(document: Any, path: str, name: str) -> Catalog:
    """`path` is for errors. `name` is for the server of a document that names none."""
    if isinstance(document, dict):
        document = _fold_keys(document)
        if "servers" in document:
            return _read_snapshot(document, path)
        reply = document.get("result", document)
        document = reply.get("tools") if isinstance(reply, dict) else None
    if not isinstance(document, list):
        raise _not_a_catalog(path)
    server = Server(name).with_definitions(_fold_tools(document))
    if document and not server.tools:
        raise _not_a_catalog(path)
    return Catalog([server])


def _read_snapshot(document: JsonObject, path: str) -> Catalog:
    version = document.get("version", FORMAT_VERSION)
    if not is_version(version, FORMAT_VERSION):
        raise InputError(
            f"{path} is a catalog of version {version}, and this release reads version "
            f"{FORMAT_VERSION}. Upgrade toolsift."
        )
    if not isinstance(document["servers"], list):
        raise _not_a_catalog(path)
    servers: dict[str, Server] = {}
    for position, raw in enumerate(document["servers"], 1):
        entry = _fold_keys(raw) if isinstance(raw, dict) else {}
        if not isinstance(entry.get("name"), str) or not isinstance(entry.get("tools"), list):
            raise InputError(f'{path}: server {position} needs a "name" and a list of "tools".')
        if entry["name"] in servers:
            raise InputError(f"{path}: two servers are named {entry['name']!r}. Rename one.")
        servers[entry["name"]] = server_from({**entry, "tools": _fold_tools(entry["tools"])})
    if not isinstance(composites := document.get("composites"), list):
        return Catalog(servers.values())
    return Catalog(servers.values(), [_composite_from(each, path) for each in composites])


_KNOWN_KEYS = {
    key.lower(): key
    for key in (
        *_SERVER_FIELDS.values(),
        *("version", "servers", "result", "tools", "name", "title"),
        *("inputSchema", "outputSchema", "annotations"),
        *("composites", "calls", "replaces", "returns", "digest"),
    )
}


def _fold_keys(entry: JsonObject) -> JsonObject:
    """Respell known keys: the Python SDK dumps `input_schema`, PowerShell writes `Name`."""
    return {_KNOWN_KEYS.get(key.lower().replace("_", ""), key): entry[key] for key in entry}


def _fold_tools(entries: list[Any]) -> list[Any]:
    return [_fold_keys(entry) if isinstance(entry, dict) else entry for entry in entries]


def _not_a_catalog(path: str) -> InputError:
    return InputError(
        f"{path} is not a catalog. Give the output of `toolsift snapshot`, a saved tools/list "
        "reply or a list of tools. A host's config file goes with --config."
    )
