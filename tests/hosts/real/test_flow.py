"""In each real host: add servers, `init`, search, read, write and `--undo`."""

import json
import re

import pytest

from tests.hosts.real.drivers import HOSTS
from toolsift.toolbox.model_tools import FIVE

# What each host itself gives a server of the shell's variables.
INHERITED = {"AWS_PROFILE=staging", "KUBECONFIG=/kube", "SHOP_TOKEN=shop-secret"}
GIVES = {"codex": set(), "gemini": INHERITED - {"SHOP_TOKEN=shop-secret"}}


def settings_files(host):
    files = (path for kind in ("json", "toml") for path in host.home.rglob(f"*.{kind}"))
    return {path: path.read_bytes() for path in files if "backups" not in path.parts}


@pytest.mark.parametrize("host", HOSTS, indirect=True)
def test_a_new_user_moves_servers_uses_them_and_takes_them_back(host):
    host.add("probe")
    host.add("web", host.url)
    before = settings_files(host)
    host.shell("toolsift", "init", "--yes")
    host.shell("toolsift", "init", "--undo")
    assert settings_files(host) == before

    assert [move["name"] for move in host.init()["moves"]] == ["probe", "web"]
    script = [
        host.own("search_tools", query="list the orders", server="probe"),
        *host.behind("call_read_tool", "probe.list_orders"),
        lambda results: host.own("read_result", result=handle_in(results[1]), id="ord_900"),
        *host.behind("call_read_tool", "probe.whereami"),
        *host.behind("call_write_tool", "probe.wipe", "web.note"),
    ]
    ran = host.chat(script, *host.unasked)
    assert ran == ["probe.list_orders", "probe.whereami", "probe.wipe", "web.note"]
    assert {host.tool("toolsift", name) for name in FIVE} <= host.model.listed()
    assert json.loads(host.shell("toolsift", "status", "--json").stdout)["running"]
    found, page, order, where, *_ = host.model.results
    assert "1. probe__list_orders" in found
    assert ("ord_900" in page, "6300" in order) == (False, True)
    facts = set(re.findall(r"\w+=[^;]+", where))
    assert {f"cwd={host.project}", "GIVEN=1"} <= facts
    assert facts & INHERITED == GIVES.get(host.name, INHERITED)
    assert (f"CLAUDE_PROJECT_DIR={host.project}" in facts) == (host.name == "claude-code")

    host.shell("toolsift", "init", "--undo")  # The host may have rewritten its file meanwhile.
    assert "toolsift" not in host.path.read_text()
    assert host.chat(host.direct("probe.look", "web.look"), *host.unasked) == [
        "probe.look",
        "web.look",
    ]


@pytest.mark.parametrize("host", ["claude-code"], indirect=True)
def test_a_read_only_gateway(host):
    host.add("probe")
    host.init()
    host.serve_with("--read-only")
    script = host.behind("call_write_tool", "probe.wipe", "probe.look")
    assert host.chat(script, *host.unasked) == ["probe.look"]


def handle_in(page):
    return re.search(r'result\\?": ?\\?"(\w+)', page)[1]
