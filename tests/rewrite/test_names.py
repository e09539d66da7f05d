"""One server has one name, and an author's files follow it."""

import json
import shlex
from pathlib import Path

import pytest

from tests.rewrite.kit import FIND, GET, OVERLAY, rewrite, run, save_catalog, save_overlay, served
from tests.servers import scripted_entry
from tests.servers.serving import Served
from toolsift.catalog import Catalog, Server
from toolsift.catalog.names import server_name_from
from toolsift.catalog.references import resolve

CATALOG = ("--catalog", "catalog.json")


def rename(path, old, new):
    Path(path).write_text(Path(path).read_text().replace(old, new))


def test_a_command_has_its_own_name_or_the_given_one_and_still_answers_to_server():
    entry = scripted_entry()
    where = ("--command", shlex.join([entry["command"], *entry["args"]]))
    assert json.loads(run("snapshot", *where).stdout)["servers"][0]["name"] == "scripted"
    assert json.loads(run("call", "server__echo", '{"n": 1}', *where).stdout) == {"n": 1}
    assert (
        "desk__echo" in run("search", "echo", "--server", "server", *where, "--name", "desk").stdout
    )
    assert "--name" in run("snapshot", *where, "--name", "a__b", code=2).stderr
    assert "--name" in run("snapshot", *CATALOG, "--name", "a", code=2).stderr


def test_a_url_has_its_servers_own_name_and_still_answers_to_its_host():
    from mcp.server import MCPServer

    server = MCPServer("Help Desk", log_level="ERROR")
    server.tool(name="ping")(lambda: "pong")
    with Served(lambda origin: server.streamable_http_app()) as http:
        where = ("--url", f"{http.origin}/mcp")
        assert json.loads(run("snapshot", *where).stdout)["servers"][0]["name"] == "help-desk"
        assert "pong" in run("call", "127-0-0-1__ping", *where).stdout
        assert "desk__ping" in run("list", "desk", *where, "--name", "desk").stdout


@pytest.mark.parametrize(
    ("stated", "name"),
    [("Help Desk", "help-desk"), ("@a/b__c_d", "a-b-c_d"), ("FastMCP-3fa9", ""), (None, "")],
)
def test_a_stated_name_as_a_prefix(stated, name):
    assert server_name_from(stated) == name


@pytest.mark.parametrize(
    ("names", "meant"),
    [
        (["y", "x"], ["a__y"]),
        (["old__x", "old__y"], ["a__x", "a__y"]),
        (["old__x"], []),
        (["old__y", "a__x"], ["a__x"]),
        (["old__y", "other__y"], []),
        (["old__y", "old__p", "old__q"], []),
        (["b__y", "off__y"], []),
    ],
)
def test_a_name_is_followed_only_where_it_can_mean_one_tool(names, meant):
    servers = {"a": "xy", "b": "xz"}
    catalog = Catalog(Server(s).with_definitions({"name": n} for n in servers[s]) for s in servers)
    assert [tool.name for tool in resolve(names, catalog, other_servers=["off"]).values()] == meant


@pytest.mark.parametrize("prefix", ["server__", "127-0-0-1__", ""])
def test_an_overlay_is_served_and_redrafted_under_another_name(prefix):
    save_catalog(GET, FIND)
    save_overlay(get_order={"purpose": "Mine."})
    rename(OVERLAY, "shop__", prefix)
    rewrite()
    rewrite("--check")
    assert served("get_order").description.startswith("Mine.")
    assert f"  {prefix}get_order:" in OVERLAY.read_text().replace('"', "")
    assert "shop__get_order:" not in OVERLAY.read_text()


def test_an_overlay_that_is_not_served_is_reported():
    save_catalog(GET, FIND)
    entries = {"other__get_order": {"fingerprint": "x"}, "shop__find_orders": {"fingerprint": "x"}}
    OVERLAY.write_text(json.dumps({"version": 1, "tools": entries}))
    Path("toolsift.yaml").write_text("mcpServers: {}\noverlays: [overlay.yaml]")
    where = (*CATALOG, "--config", "toolsift.yaml")
    told = run("doctor", *where).stdout
    assert "other__get_order" in told and "not served for shop__find_orders" in told
    assert "other__get_order" in run("lint", "--shown", *where).stderr


def test_runs_queries_and_baselines_follow_a_server_and_not_a_replaced_tool():
    save_catalog(GET, FIND, {"name": "x"})
    rename("catalog.json", '"shop"', '"server"')
    Path("q.csv").write_text("query,relevant\nget one order,server__get_order")
    measure = ("eval", "retrieval", *CATALOG, "--queries", "q.csv")
    run(*measure, "-o", "before.json")
    run("lint", *CATALOG, "--write-baseline", "known.json")
    assert "server__" in Path("known.json").read_text()
    rename("catalog.json", '"server"', '"shop"')
    run("lint", *CATALOG, "--baseline", "known.json", "--tool", "server__*")
    after = json.loads(run(*measure, "--compare", "before.json", "--json").stdout)
    assert after["metrics"]["hit@1"] == 1
    assert after["comparison"]["metrics"]["hit@1"]["difference"]["value"] == 0
    for path in ("catalog.json", "q.csv"):
        rename(path, "get_order", "fetch_order")
    assert "do not match" in run(*measure, "--compare", "before.json", code=2).stderr


def test_short_names_in_steps_and_overrides():
    config = {
        "mcpServers": {"s": scripted_entry()},
        "tools": {"echo": {"arguments": {"fixed": 1}}},
        "composites": {"c": {"description": "x", "steps": {"a": {"tool": "echo"}}}},
    }
    Path("toolsift.yaml").write_text(json.dumps(config))
    called = run("call", "c", "--read-only", "--config", "toolsift.yaml")
    assert json.loads(called.stdout) == {"a": {"fixed": 1}}
