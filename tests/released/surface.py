"""What a program written against toolsift can rely on, as a flat mapping of names to facts.

Record a release with `python -m tests.released.surface > tests/released/surface-X.Y.Z.json`.
A recorded file is never made again.
"""

import dataclasses
import inspect
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import typing
from contextlib import contextmanager
from enum import EnumType
from functools import cached_property
from http.client import HTTPConnection
from importlib import import_module
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer
from pydantic import BaseModel

import toolsift

_PROTOCOLS = {
    *("__enter__", "__exit__", "__aenter__", "__aexit__", "__call__"),
    *("__iter__", "__len__", "__getitem__", "__contains__", "__bool__"),
}
_GROWING = ("bases", "choices", "passed", "types")
_METADATA = "/.well-known/oauth-protected-resource"
_HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "surface", "version": "1"},
    },
}


def breaks(released, current):
    """One line for each thing that would stop a program written against `released`."""
    found = []
    for name, facts in released.items():
        if name not in current:
            found.append(f"{name} is gone")
            continue
        for fact, old in facts.items():
            new = current[name].get(fact, "<absent>")
            if not _keeps(fact, old, new):
                found.append(f"{name}: {fact} was {old!r} and is {new!r}")
    for name, facts in current.items():
        if name not in released and facts.get("required") and name.rpartition(" > ")[0] in released:
            found.append(f"{name} is new and required")
    return found


def _keeps(fact, old, new):
    if fact in _GROWING:
        return isinstance(new, list) and all(item in new for item in old)
    return old == new or (fact == "required" and old)


def _default(value):
    """Only a plain value is held: any other is of an internal type."""
    plain = (str, int, float, type(None))
    if isinstance(value, frozenset | set) and not value:
        value = []
    if isinstance(value, tuple | list) and all(isinstance(item, plain) for item in value):
        return {"default": list(value)}
    return {"default": value} if isinstance(value, plain) or value == {} else {}


def library():
    found = {}
    for module in (toolsift, import_module("toolsift.testing")):
        for export in module.__all__:
            name, value = f"{module.__name__}.{export}", getattr(module, export)
            found |= _class(name, value) if inspect.isclass(value) else _callable(name, value)
    toolbox = toolsift.Toolbox()
    for instance in (toolbox, toolsift.SyncToolbox(toolbox)):
        for member in vars(instance):
            if not member.startswith("_"):
                name, value = f"toolsift.{type(instance).__name__}.{member}", vars(instance)[member]
                found |= _callable(name, value) if inspect.isroutine(value) else _attribute(name)
    return found


def _attribute(name):
    return {name: {"kind": "attribute"}}


def _class(name, cls):
    if typing.is_typeddict(cls):
        return {f"{name}[{key}]": {} for key in cls.__annotations__}
    bases = [b.__name__ for b in cls.__mro__[1:] if b.__module__ == "builtins" or _is_public(b)]
    found = _callable(name, cls) if inspect.isfunction(cls.__init__) else {}
    found[name] = {"kind": "class", "bases": bases}
    for member in dir(cls):
        if member.startswith("_") and member not in _PROTOCOLS:
            continue
        if issubclass(cls, BaseException) and hasattr(BaseException, member):
            continue
        value, static = getattr(cls, member), inspect.getattr_static(cls, member)
        if member in _PROTOCOLS:
            found[f"{name}.{member}"] = {}
        elif inspect.isroutine(value) and not isinstance(static, cached_property):
            found |= _callable(f"{name}.{member}", value, skip=inspect.isfunction(static))
        else:
            found |= _attribute(f"{name}.{member}")
    for field in dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ():
        if not field.name.startswith("_"):
            found |= _attribute(f"{name}.{field.name}")
    return found


def _is_public(cls):
    return cls.__name__ in toolsift.__all__


def _callable(name, function, skip=0):
    if not callable(function):
        return _attribute(name)
    found = {name: {"kind": "async" if inspect.iscoroutinefunction(function) else "function"}}
    for position, one in enumerate(list(inspect.signature(function).parameters.values())[skip:]):
        if one.kind is one.VAR_KEYWORD or one.name.startswith("_"):
            continue  # The tests pass the keywords that these take.
        if one.kind is one.VAR_POSITIONAL:
            found[f"{name} > *"] = {"position": position}
            continue
        facts = {"required": one.default is one.empty, **_default(one.default), "passed": []}
        if one.kind is not one.POSITIONAL_ONLY:
            facts["passed"].append("by name")
        if one.kind is not one.KEYWORD_ONLY:
            facts["passed"].append("by position")
            facts["position"] = position
        found[f"{name} > {one.name}"] = facts
    return found


def command_line_app():
    return import_module("toolsift.cli.main").app


def commands(command=None, name="toolsift"):
    command = command or typer.main.get_command(command_line_app())
    found, position = {name: {}}, 0
    for one in command.params:
        facts = {"required": one.required, "many": bool(one.multiple or one.nargs == -1)}
        if not one.required and one.default is not None:
            facts |= _default(one.default)
        facts |= _choices(one.type_descriptor.annotation)
        if one.param_type_name == "argument":
            found[f"{name} > argument {(position := position + 1)}"] = facts
        else:
            for flag in (*one.opts, *one.secondary_opts):
                found[f"{name} > {flag}"] = facts | {"takes_value": not one.is_flag}
    for child in command.list_commands(None) if hasattr(command, "list_commands") else ():
        found |= commands(command.get_command(None, child), f"{name} {child}")
    return found


def config(model=None, name="config", within=()):
    model = model or type(toolsift.Toolbox().config)
    model.model_rebuild()
    found = {name: {}}
    for key, field in model.model_fields.items():
        if field.exclude:
            continue
        aliases = (field.alias, *getattr(field.validation_alias, "choices", ()))
        spellings = sorted({one for one in (key, *aliases) if isinstance(one, str)})
        facts = {"required": field.is_required()}
        if not field.is_required():
            facts |= _default(field.get_default(call_default_factory=True))
        facts |= _choices(field.annotation)
        for spelling in spellings:
            path = f"{name} > {spelling}"
            for part in _parts(field.annotation):
                if inspect.isclass(part) and issubclass(part, BaseModel) and part not in within:
                    found |= config(part, path, (*within, model))
            found[path] = facts
    return found


def _choices(annotation):
    choices = []
    for part in _parts(annotation):
        if get_origin(part) is Literal:
            choices += get_args(part)
        elif isinstance(part, EnumType):
            choices += [member.value for member in part]
    return {"choices": choices} if choices else {}


def _parts(annotation):
    yield annotation
    if get_origin(annotation) is not Literal:
        for argument in get_args(annotation):
            yield from _parts(argument)


@contextmanager
def _serving(settings, *options):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "toolsift.json")
        demo = {"command": sys.executable, "args": ["-m", "toolsift.demo.servers", "shop"]}
        search = {"model": "none", "multilingual": "none"}
        file.write_text(json.dumps({"mcpServers": {"shop": demo}, "search": search, **settings}))
        with subprocess.Popen(
            [sys.executable, "-m", "toolsift", "serve", "--config", str(file), *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"HOME": folder, "TOOLSIFT_HOME": folder},
        ) as process:
            try:
                yield process
            finally:
                process.terminate()


def tools():
    with _serving({}) as process:
        ready = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        for message in (_HELLO, ready, {"jsonrpc": "2.0", "id": 2, "method": "tools/list"}):
            process.stdin.write(json.dumps(message).encode() + b"\n")
            process.stdin.flush()
            if "id" in message:
                replies = map(json.loads, process.stdout)
                reply = next(one for one in replies if one.get("id") == message["id"])
    found = {}
    for tool in reply["result"]["tools"]:
        name, schema = f"tool {tool['name']}", tool["inputSchema"]
        found[name] = {k: v for k, v in tool.get("annotations", {}).items() if k != "title"}
        for argument, one in schema["properties"].items():
            kinds = [option.get("type") for option in one.get("anyOf", [one])]
            found[f"{name} > {argument}"] = {
                "required": argument in schema.get("required", ()),
                "types": [t for kind in kinds for t in (kind if type(kind) is list else [kind])],
            }
    return found


def routes():
    paths = ("/healthz", "/readyz", "/metrics")
    asked = [(method, path) for path in paths for method in ("GET", "HEAD")]
    found = _answers({}, [*asked, ("POST", "/mcp"), ("POST", "/mcp/")], wait_for="/readyz")
    with socket.socket() as issuer:  # Ours, and it refuses every connection.
        issuer.bind(("127.0.0.1", 0))
        auth = {"oidc": {"issuer": f"http://127.0.0.1:{issuer.getsockname()[1]}"}}
        asked = [("GET", _METADATA), ("GET", f"{_METADATA}/mcp"), ("POST", "/mcp")]
        guarded = _answers({"auth": auth}, asked, wait_for="/healthz")
    return found | {f"{name} with sign-in": facts for name, facts in guarded.items()}


def _answers(settings, requests, wait_for):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with _serving(settings, "--http", f"127.0.0.1:{port}") as process:
        while _status(port, "GET", wait_for) != 200:
            assert process.poll() is None, "the gateway stopped"
            time.sleep(0.05)
        return {f"{m} {path}": {"status": _status(port, m, path)} for m, path in requests}


def _status(port, method, path):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    try:
        connection.request(method, path, json.dumps(_HELLO) if method == "POST" else None, headers)
        return connection.getresponse().status
    except ConnectionError:
        return None
    finally:
        connection.close()


PARTS = {part.__name__: part for part in (library, commands, config, tools, routes)}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TOOLSIFT_HOME"] = home
        blocks = []
        for title, part in PARTS.items():
            lines = [f"    {json.dumps(k)}: {json.dumps(v)}" for k, v in sorted(part().items())]
            blocks.append(f'  "{title}": {{\n' + ",\n".join(lines) + "\n  }")
    print("{\n" + ",\n".join(blocks) + "\n}")
