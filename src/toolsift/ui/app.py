"""The page's files and its requests. What it shows comes from the gateways' control sockets."""

import asyncio
import json
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from toolsift.base.errors import InputError, ToolsiftError
from toolsift.base.files import parse_json
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.config.edit import ConfigFile
from toolsift.config.load import find_config
from toolsift.server.shared import control
from toolsift.ui.guard import Access, guarded

_FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/views.js": ("views.js", "text/javascript"),
    "/dom.js": ("dom.js", "text/javascript"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
}
_PASSED_ON = {
    "tools": ("server",),
    "search": ("query",),
    "restart": ("server",),
    "answer": ("question", "answer"),
    "approve": ("tool", "fingerprint"),
    "revoke": ("tool",),
}
"""The operations on a window that the page may ask for, with their texts. It cannot call a tool."""


def make_app(access: Access, config: Path | None) -> ASGIApp:
    actions: dict[str, Callable[[JsonObject], JsonObject]] = {
        "/session": partial(_session, access),
        "/api/state": _state,
        "/api/switch": _switch,
        "/api/open": partial(_open, config),
        **{f"/api/{op}": partial(_pass_on, op) for op in _PASSED_ON},
    }
    routes = [Route(path, partial(_file, *file)) for path, file in _FILES.items()]
    routes += [Route(path, partial(_act, act), methods=["POST"]) for path, act in actions.items()]
    return guarded(Starlette(routes=routes), access)


def _file(name: str, kind: str, request: Request) -> Response:
    return Response((files("toolsift.ui") / "static" / name).read_bytes(), media_type=kind)


async def _act(action: Callable[[JsonObject], JsonObject], request: Request) -> Response:
    try:
        body = (await request.body()).decode(errors="replace")
        asked = as_object(parse_json(body, "The request"))
        status, reply = 200, await asyncio.to_thread(action, asked)
    except ToolsiftError as error:
        status, reply = 400 if isinstance(error, InputError) else 502, {"error": str(error)}
    return Response(json.dumps(reply), status, media_type="application/json")


def _field(asked: JsonObject, name: str, kind: Any = str) -> Any:
    if not isinstance(asked.get(name), kind):
        raise InputError(f"The request lacks `{name}`.")
    return asked[name]


def _session(access: Access, asked: JsonObject) -> JsonObject:
    if (secret := access.redeem(_field(asked, "code"))) is None:
        raise InputError("This link has been used, or has expired.")
    return {"secret": secret}


def _state(asked: JsonObject) -> JsonObject:
    windows = [window for _, window in control.windows(watching=True)]
    replies = control.ask_all("activity", since=_field(asked, "since", int | float))
    return {"windows": windows, "records": [r for reply in replies for r in reply["records"]]}


def _open(config: Path | None, asked: JsonObject) -> JsonObject:
    return {"window": control.open_terminal(config or find_config())[1]}


def _window(asked: JsonObject) -> tuple[Path, JsonObject]:
    for socket, window in control.windows():
        if window["id"] == _field(asked, "window"):
            return socket, window
    raise InputError("That window has closed.")


def _pass_on(op: str, asked: JsonObject) -> JsonObject:
    socket, window = _window(asked)
    params = {name: _field(asked, name) for name in _PASSED_ON[op]}
    return control.ask_window(socket, window["id"], op, **params)


def _switch(asked: JsonObject) -> JsonObject:
    if not (path := _window(asked)[1]["config"]):
        raise InputError("That window has no config file.")
    file = ConfigFile(Path(path))
    file.switch(_field(asked, "server"), on=_field(asked, "on", bool))
    file.save()
    for window in control.reload(file.path):
        if window["problem"]:
            raise InputError(f"It is saved, but a window keeps its old config. {window['problem']}")
    return {}
