import json
import re

import pytest
import tomlkit
import yaml
from mcp import Client, StdioServerParameters
from starlette.responses import Response
from typer.testing import CliRunner

from tests.config.files import put
from tests.people.terminal import at_terminal
from tests.servers import recorded, scripted_entry
from tests.servers.serving import Served
from toolsift.catalog import read_catalog
from toolsift.cli.main import app

PROPERTIES = {
    "id": {"type": "string"},
    "count": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
    "tags": {"type": "array"},
}
TOOLS = [
    {
        "name": "get_invoice",
        "description": "Fetch an [bold]invoice[/bold] \x1b[31mby id\x1b]0;title\x07.",
        "inputSchema": {"type": "object", "properties": PROPERTIES, "required": ["id"]},
    },
    {"name": "send_parcel", "description": "Ship a parcel.", "inputSchema": {"type": "object"}},
]


def server(**options):
    return scripted_entry(**options) | {"protocol": "legacy"}


@pytest.fixture(autouse=True)
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOOLSIFT_MODEL", "none")

    def write(servers=(), **sections):
        known = {"shop": server(tools=TOOLS), "lab": server()}
        put(tmp_path / "toolsift.yaml", {"mcpServers": known | dict(servers), **sections})

    write()
    return write


def run(*words, code=0, stdin=None):
    result = CliRunner().invoke(app, words, input=stdin, catch_exceptions=False)
    assert result.exit_code == code, result.output
    assert "\x1b" not in result.output
    return json.loads(result.stdout) if "--json" in words else result.output


def test_search():
    found = run("search", "fetch invoice", "--also", "ship parcel", "--limit", "2", "--json")
    assert {hit["name"] for hit in found["hits"]} == {"shop__get_invoice", "shop__send_parcel"}
    assert found["fits"] is True
    assert 0 < found["hits"][0]["confidence"] <= 1
    assert "[bold]invoice[/bold]" in run("search", "fetch", "invoice")
    assert "call_write_tool" in run("search", "ship parcel", "--reply")
    assert "shop__" not in run("search", "invoice", "--server", "lab")
    assert "No tool fits" in run("search", "zebra xylophone")
    run("search", " ", code=2)


def test_search_goes_on_without_a_broken_server(config):
    config({"gone": {"command": "no-such-program"}})
    shown = run("search", "invoice")
    assert "shop__get_invoice" in shown
    assert re.search("gone: .*no-such-program", shown)
    run("search", "invoice", "--command", "no-such-program", code=1)


def test_describe():
    [tool] = run("describe", "shop__get_invoice", "--json")["tools"]
    assert tool["inputSchema"]["properties"] == PROPERTIES
    shown = run("describe", "shop__send_parcel", "shop__get_invoise", code=2)
    assert re.search("Ship a parcel.*Nearest names: shop__get_invoice", shown, re.S)


@pytest.mark.parametrize(
    ("words", "stdin"),
    [
        (["id=007", "count=3", "tags=a=b"], None),
        (['{"id": "007", "count": 1, "tags": ["a=b"]}', "count=3"], None),
        (["-"], '{"id": "007", "count": 3, "tags": ["a=b"],}\r\n'.encode("utf-16")),
    ],
)
def test_call_takes_arguments_in_three_ways(words, stdin):
    echoed = run("call", "shop__get_invoice", *words, stdin=stdin)
    assert '{"id":"007","count":3,"tags":["a=b"]}' in echoed.replace(" ", "")


def test_calls_exit_codes():
    assert "count" in run("call", "shop__get_invoice", "id=1", "count=many", code=2)
    assert run("call", "shop__nothing", "--json", code=2)["failure"] == "unknown_tool"
    assert "key=value" in run("call", "lab__echo", "loose", code=2)
    assert "JSON" in run("call", "lab__echo", "{broken", code=2)
    assert run("call", "lab__write", "--read-only", "--json", code=1)["failure"] == "not_read"
    failed = {"result": {"isError": True, "content": [{"type": "text", "text": "\x1b[2Jno"}]}}
    assert "no" in run("call", "lab__reply", json.dumps(failed), code=1)


def test_a_confirmation_needs_a_terminal_or_yes(config, tmp_path):
    log = tmp_path / "log"
    config({"lab": server(record=log)}, policy={"rules": [{"risk": "write", "action": "confirm"}]})
    assert "--yes" in run("call", "lab__write", code=1, stdin="y\n")
    assert not recorded(log, "tools/call")
    run("call", "lab__write", "--yes")
    assert len(recorded(log, "tools/call")) == 1
    assert "[y/N]" in at_terminal(["call", "lab__write"], "y\n").stderr
    assert len(recorded(log, "tools/call")) == 2


def test_a_large_result_can_be_read_on_or_printed_whole():
    rows = json.dumps([{"id": f"row_{n}", "note": f"note {n} " * 5} for n in range(2000)])
    reply = json.dumps({"result": {"content": [{"type": "text", "text": rows}]}})
    handle = run("call", "lab__reply", "-", "--json", stdin=reply)["result"]
    assert "note 1999" in run("read", handle, "--id", "row_1999")
    assert run("call", "lab__reply", "-", "--whole", stdin=reply) == rows + "\n"
    run("read", "r0000000", code=2)


def test_snapshot(config, tmp_path):
    assert run("snapshot", "-o", "tools.json", "--json")["servers"] == 2
    assert read_catalog("tools.json").get("shop__get_invoice").original == TOOLS[0]
    assert "send_parcel" in run("search", "parcel", "--catalog", "tools.json")
    run("snapshot", "-o", "toolsift.yaml", code=2)
    config({"lab": server(exit_at_start=1)})
    assert [one["name"] for one in run("snapshot", "--json", code=1)["servers"]] == ["shop"]
    run("snapshot", "-o", "tools.json", "--command", "no-such-program", code=1)
    assert len(read_catalog("tools.json").servers) == 2


def test_doctor_says_what_is_wrong(config):
    crash = "import os, sys; sys.exit('bad key ' + os.environ['API_KEY'])"
    dying = {"command": server()["command"], "args": ["-Sc", crash], "protocol": "legacy"}
    config(
        {
            "dying": dying | {"env": {"API_KEY": "hunter2-value"}},
            "unset": {"command": "x", "args": ["${NOT_SET_ANYWHERE}"]},
            "off": {"command": "x", "disabled": True},
            "odd": server(tools=[{"description": "No name."}, TOOLS[1]]),
        },
        pin=["shop__get_invoise", "dying__anything"],
    )
    report = run("doctor", "--json", code=1)
    servers = {one["name"]: one for one in report["servers"]}
    states = ["ready", "ready", "failed", "failed", "disabled", "ready"]
    assert [one["state"] for one in servers.values()] == states
    assert servers["shop"]["tools"] == 2
    assert servers["shop"]["tokens"] > 20
    assert servers["shop"]["revision"].startswith("202")
    assert "bad key [masked]" in servers["dying"]["stderr"]
    shown = run("doctor", code=1)
    for words in ("NOT_SET_ANYWHERE", "has no name", "`mode: direct`", "'shop__get_invoise' in"):
        assert words in shown
    assert "hunter2" not in shown
    assert "dying__anything" not in shown


def test_doctor_says_who_needs_a_sign_in(config):
    challenge = Response(status_code=401, headers={"WWW-Authenticate": "Bearer"})
    with Served(lambda origin: challenge, lifespan="off") as wiki:
        config({"wiki": {"url": f"{wiki.origin}/mcp"}})
        entry = run("doctor", "--json", code=1)["servers"][-1]
    assert entry["state"] == "needs_sign_in"
    assert "toolsift login wiki" in entry["reason"]


def test_doctors_risk_lines_can_be_pasted(config):
    shown = run("doctor")
    pasted = yaml.safe_load(shown[shown.index("policy:\n") :])
    assert pasted["policy"]["risk"] == {"shop__get_invoice": "read", "shop__send_parcel": "write"}
    config(**pasted)
    run("call", "shop__get_invoice", "id=1", "--read-only")
    assert not run("doctor", "--json")["suggested_risk"]


def test_doctor_names_held_tools(config, tmp_path):
    options = put(tmp_path / "options.json", {"tools": TOOLS})
    config({"shop": server(file=options) | {"trust": False}})
    run("doctor")
    put(options, {"tools": [TOOLS[0] | {"description": "Changed."}]})
    assert run("doctor", "--json", code=3)["servers"][0]["held"] == ["shop__get_invoice"]


def test_a_codex_server_that_is_off_is_never_started(scratch_home, tmp_path):
    (tmp_path / "toolsift.yaml").unlink()
    log = tmp_path / "log"
    servers = {"on": server(), "off": scripted_entry(record=log) | {"enabled": False}}
    codex = put(scratch_home / ".codex/config.toml", tomlkit.dumps({"mcp_servers": servers}))
    as_it_is = run("doctor", "--config", str(codex), "--json")
    run("init", "--yes")
    for report in (as_it_is, run("doctor", "--json")):
        assert [one["state"] for one in report["servers"]] == ["ready", "disabled"]
    assert not recorded(log)


async def test_a_host_reaches_its_servers_through_the_entry_that_init_wrote(scratch_home):
    path = put(scratch_home / ".cursor/mcp.json", {"mcpServers": {"lab": server()}})
    run("init", "--yes")
    entry = json.loads(path.read_text())["mcpServers"]["toolsift"]
    entry["env"]["TOOLSIFT_MODEL"] = "none"
    async with Client(StdioServerParameters(**entry, cwd="/")) as host:
        call = {"name": "lab__echo", "arguments": {"said": "hello"}}
        assert "hello" in (await host.call_tool("call_read_tool", call)).content[0].text


def test_doctor_names_each_typo_that_would_switch_a_guard_off(config):
    rules = [
        {"server": "shpo", "action": "deny"},
        {"tools": "shop__get_invoice", "arguments": {"idd": "7", "id": "7"}, "action": "deny"},
        {"users": "ada", "action": "deny"},
    ]
    config(
        policy={"rules": rules, "require_check": "labb"},
        tools={"shop__get_invoce": {"hidden": True}},
        results={"tools": {"shop__lst": {"max_items": 1}, "shop__get_*": {"max_items": 1}}},
        auth={"keys": True},
    )
    advice = json.loads(CliRunner().invoke(app, ["doctor", "--json"]).stdout)["advice"][1:]
    typos = [re.search(r"'(\w+)'", line)[1] for line in advice]
    assert typos == ["shop__lst", "shop__get_invoce", "shpo", "labb", "idd", "ada"]


def test_policy_explain_takes_pairs_and_a_bare_user_name(config):
    rule = {"users": "key:ada", "arguments": {"count": {"above": 5}}, "action": "deny"}
    config(policy={"rules": [rule]}, auth={"keys": True})
    words = ["policy", "explain", "shop__get_invoice", "--user", "ada", "--json"]
    for count, action in ((9, "deny"), (2, "allow")):
        verdict = json.loads(CliRunner().invoke(app, [*words, f"count={count}"]).stdout)
        assert verdict["action"] == action
