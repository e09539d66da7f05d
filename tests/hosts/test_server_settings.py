"""The keys of a server's entry that stand for what a host did, through a real client."""

import os
import sys

import pytest
from mcp import Client, MCPError, StdioServerParameters

from tests.config.files import put, servers_of
from tests.hosts import probe
from toolsift import Toolbox
from toolsift.catalog import Tool
from toolsift.config.sections.policy import PolicySettings
from toolsift.config.sections.server import ServerSettings
from toolsift.sources.mcp.process import environment, windows_command
from toolsift.toolbox.policy import Policy


@pytest.fixture
def config(tmp_path):
    def write(**settings):
        entry = {"command": sys.executable, "args": ["-IS", probe.__file__, "p", "log"]}
        return put(tmp_path / "toolsift.json", {"mcpServers": {"p": entry | settings}})

    return write


def gateway(config):
    args = ["-m", "toolsift", "serve", "--config", str(config)]
    return Client(StdioServerParameters(command=sys.executable, args=args, env=dict(os.environ)))


async def test_pins_are_listed_deferred_and_pointed_at(config):
    async with gateway(config(pin_tools=["wipe"], codex_hints=True, required=True)) as client:
        pins = (await client.list_tools()).tools[5:]
        assert [tool.name for tool in pins] == ["p__note", "p__wipe"]
        assert {tool.meta["anthropic/alwaysLoad"] for tool in pins} == {False}
        described = await client.call_tool("describe_tools", {"names": ["p__note", "p__post"]})
        assert described.content[-1].text.endswith("not through a call tool: p__note.")
        assert (await client.call_tool("p__note", {})).content[0].text == "ran note"
        assert (await client.call_tool("p__post", {})).is_error


async def test_a_server_does_not_inherit_what_the_gateway_set_for_itself(config, monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    async with gateway(config(inherit_env="all", pin_tools=["whereami"], required=True)) as client:
        await client.list_tools()
        where = await client.call_tool("p__whereami", {})
    assert "OPENBLAS_NUM_THREADS=None" in where.content[0].text


async def test_a_required_server_that_fails_fails_the_listing(config):
    async with gateway(config(args=["-c", "exit(1)"], required=True)) as client:
        with pytest.raises(MCPError, match="A required server failed"):
            await client.list_tools()


async def test_confirm_tools_ask_and_the_environment_is_inherited(config, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "staging")
    async with Toolbox.from_config(config(confirm_tools=["wi*"], inherit_env="all")) as toolbox:
        await toolbox.ready(index=False)
        assert (await toolbox.call("p__wipe")).failure == "unconfirmed"
        assert "AWS_PROFILE=staging" in (await toolbox.call("p__whereami")).text


async def test_a_search_does_not_say_that_nothing_fits_while_a_server_starts(config, monkeypatch):
    monkeypatch.setattr("toolsift.toolbox.registry.FIRST_LISTING_SECONDS", 0)
    silent = config(args=["-c", "import sys; sys.stdin.read()"], startup_timeout=170)
    async with Toolbox.from_config(silent) as toolbox:
        reply = toolbox.present(await toolbox.search("delete all the data"))
    assert reply.startswith("Not every server has started")
    assert "No tool fits" not in reply


@pytest.mark.parametrize(("codex_hints", "risk"), [(False, "read"), (True, "destructive")])
def test_a_tool_that_claims_to_read_and_to_destroy(codex_hints, risk):
    hints = {"readOnlyHint": True, "destructiveHint": True}
    servers = {"p": ServerSettings(codex_hints=codex_hints)}
    policy = Policy(PolicySettings(), ["p"], servers=servers)
    assert policy.risk(Tool.of("p", {"name": "t", "annotations": hints})) == risk


@pytest.mark.parametrize(
    ("share", "names"),
    [
        ("minimal", "PATH"),
        ("base", "PATH HTTPS_PROXY"),
        ("no_secrets", "PATH HTTPS_PROXY KUBECONFIG"),
        ("all", "PATH HTTPS_PROXY KUBECONFIG APIKEY DB"),
    ],
)
def test_how_much_of_the_environment_a_server_inherits(share, names):
    shell = dict.fromkeys(("PATH", "HTTPS_PROXY", "KUBECONFIG", "APIKEY"), "x")
    shell["DB"] = "postgres://u:password@db"
    assert list(environment({}, shell, share=share, windows=False)) == names.split()


def test_a_batch_files_arguments_stay_text():
    argv = [r"C:\node\npx.CMD", "postgres://h/db?a=1&b=2", 'say "a|b"', "%PATH%", "C:\\dir\\", ""]
    assert windows_command(argv, {}) == (
        r'"cmd.exe" /d /e:on /v:off /s /c ""C:\node\npx.CMD" "postgres://h/db?a=1&b=2" '
        r'"say ""a|b""" "%%cd:~,%PATH%%cd:~,%" "C:\dir\\" """'
    )
    assert windows_command(["node.exe", "a&b"], {}) == ["node.exe", "a&b"]
    with pytest.raises(ValueError, match="line break"):
        windows_command(["npx.cmd", "a\nb"], {})


@pytest.mark.parametrize(("folder", "in_env"), [(".gemini", "pa"), (".qwen", "pa$word9")])
def test_an_unset_variable_stays_where_the_host_keeps_it(tmp_path, folder, in_env):
    entry = {"command": "x", "args": ["postgres://u:pa$word9@db/x", "$top=5"]}
    entry |= {"env": {"A": "pa$word9"}, "includeTools": ["look(name)", "note"]}
    server = servers_of(tmp_path / folder / "settings.json", {"mcpServers": {"a": entry}})["a"]
    assert (list(server.args), server.env["A"]) == (entry["args"], in_env)
    assert server.include_tools == ("look", "note")


@pytest.mark.parametrize(
    ("file", "content", "seconds"),
    [
        (".mcp.json", {"mcpServers": {"a": {"command": "x"}}}, 1800),
        (".codex/config.toml", '[mcp_servers.a]\ncommand = "x"', 300),
        (".qwen/settings.json", {"mcpServers": {"a": {"command": "x"}}}, 600),
        ("opencode.json", {"mcp": {"a": {"command": ["x"], "timeout": 120_000}}}, 120),
    ],
)
def test_a_call_gets_the_time_that_its_host_gave_it(tmp_path, file, content, seconds):
    assert servers_of(tmp_path / file, content)["a"].timeout == seconds
