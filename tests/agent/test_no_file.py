"""A toolbox from values in a program: mappings, and servers in the same process."""

from contextlib import asynccontextmanager
from types import MappingProxyType

import pytest
from fastmcp import FastMCP
from mcp.server.mcpserver import MCPServer
from mcp_types import Tool

from toolsift import ConfigError, InputError, Toolbox

PING = {"name": "ping", "description": "Ping a host.", "inputSchema": {"type": "object"}}


def notes_server(kind, log):
    @asynccontextmanager
    async def lifespan(_):
        log.append("up")
        yield {}
        log.append("down")

    server = kind("Notes", lifespan=lifespan)

    @server.tool(annotations={"readOnlyHint": True})
    def list_notes(count: int) -> list[dict]:
        """List the notes."""
        return [{"id": n, "text": f"note {n}"} for n in range(count)]

    @server.tool()
    def delete_note(id: int) -> str:
        """Delete a note."""
        log.append(id)
        return "gone"

    @server.resource("notes://about")
    def about() -> str:
        return "All my notes."

    return server


@pytest.mark.parametrize("protocol", ["auto", "legacy"])
@pytest.mark.parametrize("kind", [FastMCP, MCPServer])
async def test_a_server_object_is_a_source_like_any_other(kind, protocol):
    log = []
    server = notes_server(kind, log)
    entry = server if protocol == "auto" else {"server": server, "protocol": protocol}
    rules = [{"tools": "notes__delete_*", "action": "deny"}]
    config = {"mcpServers": {"notes": entry}, "policy": {"rules": rules}}
    async with Toolbox.from_config(config) as toolbox:
        assert (await toolbox.search("list my notes"))[0].name == "notes__list_notes"
        assert (await toolbox.call("notes__list_notes", {"count": 2000})).data["total"] == 2000
        assert (await toolbox.call("notes__delete_note", {"id": 1})).failure == "denied"
        about = await toolbox.forward("notes", "resources/read", {"uri": "notes://about"})
    assert about.raw["contents"][0]["text"] == "All my notes."
    assert log == ["up", "down"]
    assert config["mcpServers"] == {"notes": entry}


async def test_a_server_object_that_cannot_start_says_why():
    @asynccontextmanager
    async def lifespan(_):
        raise OSError("no database")
        yield

    config = {"mcpServers": {"db": MCPServer("db", lifespan=lifespan)}}
    async with Toolbox.from_config(config) as toolbox:
        assert "OSError: no database" in (await toolbox.call("db__query")).text


def test_a_mapping_is_read_as_the_file_would_be(monkeypatch, tmp_path):
    monkeypatch.setenv("TOKEN", "very-secret-token")
    monkeypatch.chdir(tmp_path)
    servers = {
        "wiki": {"url": "http://127.0.0.1/mcp", "headers": {"Authorization": "${TOKEN}"}},
        "shop": {"command": "python", "args": (tmp_path / "shop.py", 3.5)},
    }
    config = Toolbox.from_config(MappingProxyType({"mcpServers": servers})).config
    assert config.secrets == {"very-secret-token"} and config.path is None
    assert config.servers["shop"].args == (str(tmp_path / "shop.py"), "3.5")
    assert config.servers["shop"].cwd == tmp_path
    assert Toolbox.from_config({}).config.servers == {}


@pytest.mark.parametrize(
    ("catalog", "name"),
    [
        ({"version": 1, "servers": [{"name": "net", "tools": [PING]}]}, "net__ping"),
        ({"tools": [PING]}, "tools__ping"),
        ([Tool.model_validate(PING)], "tools__ping"),
    ],
)
async def test_a_catalog_may_be_a_value(catalog, name):
    async with Toolbox.from_catalog(catalog) as toolbox:
        assert (await toolbox.search("ping a host"))[0].name == name
        assert toolbox.tools()[0] is toolbox.tools()[name]


@pytest.mark.parametrize(
    ("make", "given", "error", "words"),
    [
        (Toolbox.from_config, {"polcy": {}}, ConfigError, "policy"),
        (Toolbox.from_config, {"results": {"max_tokens": "x"}}, ConfigError, "results.max_tokens"),
        (Toolbox.from_config, {"mcpServers": {"a": object()}}, ConfigError, "not plain data"),
        (Toolbox.from_config, {"mcpServers": {"a": "python"}}, ConfigError, "mcpServers.a"),
        (Toolbox.from_config, [1], ConfigError, "a path or a mapping"),
        (Toolbox.from_catalog, {"mcpServers": {}}, InputError, "not a catalog"),
        (Toolbox.from_catalog, None, InputError, "not a catalog"),
        (Toolbox.from_catalog, {"tools": [len]}, InputError, "not plain data"),
        (Toolbox.from_functions, len, InputError, "as a list"),
        (Toolbox, {"pin": []}, InputError, "from_config"),
    ],
)
def test_bad_input_raises_our_own_errors(make, given, error, words):
    with pytest.raises(error, match=words):
        make(given)
