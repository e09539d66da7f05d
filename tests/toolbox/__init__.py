"""Shorthand for tests of the toolbox."""

from toolsift import Toolbox
from toolsift.catalog import Catalog, Server, Tool
from toolsift.config import Config

READ = {"readOnlyHint": True}
WRITE = {"readOnlyHint": False, "destructiveHint": False}
DESTRUCTIVE = {"readOnlyHint": False, "destructiveHint": True}


def definition(name, description="", annotations=None, /, **parameters):
    properties = {n: {"type": s} if isinstance(s, str) else s for n, s in parameters.items()}
    schema = {"type": "object", "properties": properties}
    found = {"name": name, "description": description, "inputSchema": schema}
    return {**found, "annotations": annotations} if annotations else found


def tool(*args, server="shop", **parameters):
    return Tool.of(server, definition(*args, **parameters))


def catalog(**servers):
    return Catalog(Server(name).with_definitions(tools) for name, tools in servers.items())


def toolbox(*, saved=None, read_only=False, **settings):
    config = Config.model_validate({"search": {"model": "none"}, **settings})
    return Toolbox(config, catalog=saved, read_only=read_only)
