import os

import pytest

from tests.config.files import put, servers_of
from toolsift.base.errors import ConfigError
from toolsift.config import load_config, refuse_loop


@pytest.fixture(autouse=True)
def variables(monkeypatch):
    monkeypatch.setenv("TOKEN", "t0ken-value")
    monkeypatch.delenv("UNSET", raising=False)
    monkeypatch.delenv("TOOLSIFT_CHAIN", raising=False)


def off(servers):
    return {name for name, server in servers.items() if server.disabled}


def test_claude_desktop_has_no_variables(tmp_path):
    entry = {"command": "sh", "args": ["-c", "echo ${TOKEN}"], "autoApprove": []}
    content = {"globalShortcut": "", "isDxtEnabled": True, "mcpServers": {"a": entry}}
    server = servers_of(tmp_path / "claude_desktop_config.json", content)["a"]
    assert (server.args[1], server.cwd) == ("echo ${TOKEN}", None)


def test_claude_code_lays_the_local_scope_over_the_users(scratch_home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put(scratch_home / ".claude/settings.json", {"permissions": {"deny": ["mcp__a__drop"]}})
    remote = {"type": "streamable-http", "url": "https://h/${UNSET:-v1}", "timeout": 90000}
    remote["oauth"] = {"clientId": "id", "callbackPort": 8123, "scopes": "read write"}
    content = {
        "numStartups": 4,
        "mcpServers": {"a": {"command": "user"}, "b": {"command": "x"}, "c": remote},
        "projects": {
            str(tmp_path): {"mcpServers": {"a": {"command": "local"}}, "disabledMcpServers": ["b"]},
            "/elsewhere": {"mcpServers": {"d": {"command": "x"}}},
        },
    }
    servers = servers_of(scratch_home / ".claude.json", content)
    assert (list(servers), off(servers)) == (["a", "b", "c"], {"b"})
    assert (servers["a"].command, servers["a"].exclude_tools) == ("local", ("drop",))
    c = servers["c"]
    assert (c.url, c.transport, c.timeout) == ("https://h/v1", "http", 90)
    assert (c.oauth.scopes, c.oauth.callback_port) == (("read", "write"), 8123)


def test_a_claude_code_project_is_switched_from_other_files(scratch_home, tmp_path):
    put(tmp_path / ".claude/settings.local.json", {"disabledMcpjsonServers": ["a"]})
    put(scratch_home / ".claude.json", {"projects": {str(tmp_path): {"disabledMcpServers": ["b"]}}})
    servers = servers_of(
        tmp_path / ".mcp.json", {"mcpServers": {n: {"command": "x"} for n in "abc"}}
    )
    assert (off(servers), servers["c"].cwd) == ({"a", "b"}, tmp_path)


def test_cursor(tmp_path, scratch_home):
    put(tmp_path / ".env", "FILED=1\n")
    args = ["${env:TOKEN}", "${userHome}${/}x", "${workspaceFolderBasename}", "${f}"]
    local = {"command": "x", "args": args, "envFile": "${workspaceFolder}/.env"}
    remote = {"url": "https://h", "auth": {"CLIENT_ID": "id", "CLIENT_SECRET": "${env:TOKEN}"}}
    servers = servers_of(tmp_path / ".cursor/mcp.json", {"mcpServers": {"a": local, "b": remote}})
    assert servers["a"].args == ("t0ken-value", f"{scratch_home}{os.sep}x", tmp_path.name, "${f}")
    assert servers["a"].env["FILED"] == "1"
    assert (servers["b"].oauth.client_secret, servers["b"].transport) == ("t0ken-value", None)


def test_vs_code(tmp_path):
    text = """{
      // Asked for at the first start.
      "inputs": [{"type": "promptString", "id": "key", "password": true}],
      "servers": {
        "a": {"type": "stdio", "command": "x", "env": {"PORT": 80, "GONE": null}, "dev": {}},
        "b": {"type": "http", "url": "https://h", "headers": {"K": "${input:key}"}},
        "c": {"type": "sse", "url": "https://h"},
      },
    }"""
    a, b, c = servers_of(tmp_path / ".vscode/mcp.json", text).values()
    assert (a.cwd, a.env["PORT"], "GONE" in a.env) == (tmp_path, "80", False)
    assert ("${input:key}" in b.problem, c.transport) == (True, "sse")


def test_vs_codes_portable_file_and_its_old_settings(tmp_path):
    entry = {"type": "local", "command": "x", "args": ["${TOKEN}", "$TOKEN"], "tools": ["one"]}
    server = servers_of(tmp_path / "mcp-config.json", {"mcpServers": {"a": entry}})["a"]
    assert (server.args, server.include_tools) == (("t0ken-value", "$TOKEN"), ("one",))
    old = {"editor.fontSize": 12, "mcp": {"inputs": [], "servers": {"a": {"command": "x"}}}}
    assert list(servers_of(tmp_path / "settings.json", old)) == ["a"]


def test_zed(tmp_path):
    entries = {
        "new": {"command": "x", "timeout": 120},
        "old": {"source": "custom", "command": {"path": "y", "args": ["1"], "env": {"A": "b"}}},
        "extension": {"settings": {}},
        "off": {"command": "x", "enabled": False},
    }
    content = {"search": {"regex": True}, "theme": {}, "node": {}, "context_servers": entries}
    servers = servers_of(tmp_path / "settings.json", content)
    assert (servers["new"].timeout, servers["old"].args, off(servers)) == (120, ("1",), {"off"})
    assert "extension" in servers["extension"].problem


def test_windsurf(tmp_path):
    key = put(tmp_path / "key", " file-secret\n")
    entry = {"serverUrl": "https://h", "headers": {"K": f"${{file:{key}}}"}, "transport": "sse"}
    entry |= {"oauthClientId": "id", "disabledTools": ["drop"], "disabled": True}
    server = servers_of(tmp_path / "mcp_config.json", {"mcpServers": {"a": entry}})["a"]
    assert (server.headers, server.exclude_tools) == ({"K": "file-secret"}, ("drop",))
    assert (server.oauth.client_id, server.transport, server.disabled) == ("id", "sse", True)


def test_codex(tmp_path):
    text = """
model = "any"
[tools]
web_search = true
[mcp_servers.a]
command = "x"
args = ["${TOKEN}"]
env_vars = ["TOKEN", {name = "UNSET", source = "local"}]
startup_timeout_ms = 2500
tool_timeout_sec = 300
enabled_tools = ["one", "two"]
disabled_tools = ["two"]
[mcp_servers.b]
url = "https://h"
bearer_token_env_var = "TOKEN"
http_headers = {Region = "eu"}
env_http_headers = {Key = "TOKEN", Other = "UNSET"}
[mcp_servers.c]
command = "x"
enabled = false
[mcp_servers.d]
command = "x"
cwd = 5
"""
    a, b, c, d = servers_of(tmp_path / "config.toml", text).values()
    assert (a.args, a.env["TOKEN"], "UNSET" in a.env) == (("${TOKEN}",), "t0ken-value", False)
    assert (a.startup_timeout, a.timeout, a.exclude_tools) == (2.5, 300, ("two",))
    assert b.headers == {
        "Region": "eu",
        "Key": "t0ken-value",
        "Authorization": "Bearer t0ken-value",
    }
    assert (b.transport, c.disabled) == ("http", True)
    assert "line 23" in d.problem


def test_gemini(scratch_home):
    put(scratch_home / ".gemini/mcp-server-enablement.json", {"loud": {"enabled": False}})
    entries = {
        "a": {"command": "x", "args": ["$TOKEN", "[${UNSET}]"], "timeout": 15000, "trust": False},
        "b": {"httpUrl": "https://h", "trust": True, "includeTools": ["one"]},
        "Loud": {"command": "x"},
        "out": {"command": "x"},
    }
    content = {"tools": {"sandbox": True}, "mcp": {"excluded": ["out"]}, "mcpServers": entries}
    servers = servers_of(scratch_home / ".gemini/settings.json", content)
    a, b = servers["a"], servers["b"]
    assert (a.args, a.timeout, off(servers)) == (("t0ken-value", "[${UNSET}]"), 15, {"Loud", "out"})
    assert (b.transport, b.timeout, b.include_tools) == ("http", 600, ("one",))
    assert (a.trusted, b.trusted) == (True, False)


@pytest.mark.parametrize("version", [1, 2])
def test_opencode(tmp_path, version):
    entries = {
        "a": {"type": "local", "command": ["x", "{env:TOKEN}"], "environment": {"A": "b"}},
        "b": {"type": "remote", "url": "https://h", "oauth": False, "timeout": 8000},
        "c": {
            "type": "local",
            "command": ["x"],
            **[{"enabled": False}, {"disabled": True}][version - 1],
        },
        "d": {"type": "remote", "url": "https://h", "oauth": {"clientId": "id", "scope": "r w"}},
    }
    content = {
        "mcp": entries if version == 1 else {"servers": entries, "timeout": {"startup": 1}},
        "tools": {"d*": False, "a_drop": False, "b_*": False, "b_read": True},
        "mode": {"build": {}},
    }
    servers = servers_of(tmp_path / "opencode.jsonc", content)
    a, b, _, d = servers.values()
    assert (a.command, a.args, a.env["A"], a.exclude_tools) == (
        "x",
        ("t0ken-value",),
        "b",
        ("drop",),
    )
    assert (b.oauth, b.startup_timeout, b.timeout, b.include_tools) == (False, 8, 60, ("read",))
    assert (off(servers), d.oauth.scopes) == ({"c", "d"}, ("r", "w"))


def test_toolsifts_sections_count_in_a_hosts_file(tmp_path):
    path = tmp_path / ".zed/settings.json"
    assert load_config(put(path, {"policy": {"readOnly": True}})).policy.read_only
    with pytest.raises(ConfigError, match="Did you mean `policy`"):
        load_config(put(path, {"polciy": {"readOnly": True}}))


@pytest.mark.parametrize(
    "words",
    [
        ["toolsift", "serve"],
        ["/opt/bin/toolsift", "serve", "--config", "own.json"],
        [r"C:\bin\toolsift.exe", "serve", "--config=./own.json"],
        ["uvx", "--from", "toolsift==1.0", "toolsift@latest", "serve", "-c", "own.json"],
        ["python", "-m", "toolsift", "serve", "--read-only"],
        ["sh", "-c", "cd . && exec toolsift serve --config 'own.json'"],
        ["toolsift serve --config own.json"],
    ],
)
def test_a_gateway_skips_itself(tmp_path, words):
    entry = {"command": words[0], "args": words[1:]}
    assert servers_of(tmp_path / "own.json", {"mcpServers": {"me": entry}})["me"].disabled


@pytest.mark.parametrize(
    "args", [["serve", "--config", "other.json"], ["serve", "--catalog", "c.json"], ["lint"]]
)
def test_another_gateway_is_an_upstream(tmp_path, args):
    entries = {"a": {"command": "toolsift", "args": args}, "b": {"command": "ssh h toolsift serve"}}
    assert not off(servers_of(tmp_path / "own.json", {"mcpServers": entries}))


def test_a_loop_through_a_wrapper_ends_one_level_down(tmp_path, monkeypatch):
    first = load_config(put(tmp_path / "own.json", {"mcpServers": {"a": {"command": "wrapper"}}}))
    refuse_loop(first)
    monkeypatch.setenv("TOOLSIFT_CHAIN", first.servers["a"].env["TOOLSIFT_CHAIN"])
    second = load_config(first.path)
    assert second.servers["a"].command is None
    with pytest.raises(ConfigError, match="starts nothing"):
        refuse_loop(second)
