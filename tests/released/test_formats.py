"""Files as 0.1.0 wrote them, opened by today's product. Those in version-1/ are never made again.

One thing in them was edited: the paths under init/, and the digest of the file that holds them.
Their keys and tokens came from servers that no longer exist.
"""

import json
import os
import re
import shutil
import sqlite3
import sys
import threading
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.agent.endpoint import ScriptedEndpoint, say
from tests.released.surface import command_line_app
from toolsift import SyncToolbox, Toolbox

RESULT = "ro723exhu7724v5dz"
CATALOG = "--catalog snapshot.json"


@pytest.fixture(autouse=True)
def home(tmp_path, scratch_home, monkeypatch):
    """Works in a copy of the files, with their store in toolsift's home."""
    shutil.copytree(Path(__file__).parent / "version-1", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOOLSIFT_MODEL", "none")
    # Cached listings expire, and these files only get older.
    sql("store.sqlite3", "UPDATE toolsift_documents SET expires = 1e11 WHERE expires IS NOT NULL")
    (home := scratch_home / "toolsift").mkdir()
    shutil.copy("store.sqlite3", home)
    return home


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """Puts the config's server on the PATH."""
    program = tmp_path / "bin" / "released-shop"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m toolsift.demo.servers shop\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)


def sql(file, statement, *values):
    with closing(sqlite3.connect(file)) as database, database:
        return database.execute(statement, values).fetchall()


def run(line, code=0):
    result = CliRunner().invoke(command_line_app(), line.split(), catch_exceptions=False)
    assert code is None or result.exit_code == code, result.output
    return result.stdout


def data(line, code=0):
    return json.loads(run(f"{line} --json", code))


def test_a_stored_result_is_read():
    assert "ord_1240" in run(f"read {RESULT} --id ord_1240 -c toolsift.yaml")
    with SyncToolbox(Toolbox.from_config("toolsift.yaml")) as toolbox:
        page = json.loads(toolbox.read(RESULT).text)
    assert (page["total"], page["source"]) == (1240, "shop__list_orders")


def test_a_cached_listing_is_searched_without_its_server():
    with SyncToolbox(Toolbox.from_config("toolsift.yaml")) as toolbox:
        assert toolbox.search("refund an order")[0].name == "shop__refund_order"
        assert len(list(toolbox.tools())) == 15


def test_an_approval_holds_a_tool_that_has_changed_and_no_other(shop, tmp_path):
    program = tmp_path / "bin" / "released-shop"
    reworded = " | sed -u 's/give the customer their money back/keep the money/'\n"
    program.write_text(program.read_text().rstrip() + reworded)
    held = json.dumps(data("approve -c toolsift.yaml", None)["tools"])
    assert set(re.findall(r"shop__\w+", held)) == {"shop__refund_order"}


def test_keys_the_audit_log_and_learned_uses_are_kept():
    [key] = data("key list -c toolsift.yaml")["keys"]
    assert (key["user"], key["groups"], key["state"]) == ("key:ann", ["sales"], "active")
    search, call, created = data("stats --log --days 36500 -c toolsift.yaml")["records"]
    assert search["queries"] == ["which orders are unpaid"]
    assert (call["tool"], call["outcome"], call["result"]) == ("shop__list_orders", "ok", RESULT)
    assert created["key"] == key["id"] == "65a99971f466"
    assert data("forget -c toolsift.yaml")["forgotten"] == 1


def test_a_snapshot_and_its_overlay_open():
    assert len(data(f"snapshot {CATALOG}")["servers"][0]["tools"]) == 15
    overlay = Path("overlay.yaml")
    overlay.write_text(overlay.read_text().replace("Who delivers.", "Who brings the parcel."))
    Path("overlaid.yaml").write_text("overlays: [overlay.yaml]\n")
    described = run(f"describe shop__ship_order {CATALOG} -c overlaid.yaml")
    assert "Who brings the parcel." in described
    assert "TODO" not in described


def test_a_baseline_hides_the_findings_of_the_saved_lint_report():
    def findings(report):
        return {(one["code"], *one["tools"]) for one in report["findings"]}

    known = findings(json.loads(Path("lint.json").read_text()))
    assert known & findings(data(f"lint {CATALOG}", None))
    assert not known & findings(data(f"lint {CATALOG} --baseline baseline.json", None))


def test_a_workflow_runs(shop):
    gates = data("check workflow.yaml -c toolsift.yaml", 3)["gates"]
    assert gates[0]["status"] == "pass"
    assert "order_id" in json.dumps(gates[0]["evidence"])


@pytest.mark.parametrize(
    ("option", "shown"),
    [
        ("--check check.json", "get_order is listed and takes order_id"),
        ("--eval retrieval.json", "hit@1"),
        ("--eval ablation.json", "purpose"),
        ("--eval selection-runs.json", "scripted"),
        ("--eval tasks-runs.json", "scripted"),
    ],
)
def test_a_saved_report_is_shown(option, shown):
    run(f"report {option} -o page.html")
    assert shown in Path("page.html").read_text(encoding="utf-8")


def test_a_tasks_file_runs_and_is_compared_with_its_saved_run(shop):
    with ScriptedEndpoint(say("The courier.")) as endpoint:
        model = f"-m openai:scripted --base-url {endpoint.base_url()}"
        shown = run(f"eval tasks tasks.yaml -c toolsift.yaml {model} --compare tasks-runs.json")
        assert "Which carrier can ship an order?" in endpoint.sent(0)
        tasks = Path("tasks.yaml")
        tasks.write_text(tasks.read_text().replace("Which carrier", "Which driver"))
        run(f"eval tasks tasks.yaml -c toolsift.yaml {model} --compare tasks-runs.json", 2)
    assert "1/1" in shown


def test_a_saved_selection_run_is_compared():
    with ScriptedEndpoint(lambda body: say("No tool.")) as endpoint:
        model = f"-m openai:scripted --base-url {endpoint.base_url()} --no-intent"
        line = f"eval selection {CATALOG} --queries queries.jsonl {model}"
        assert data(f"{line} --compare selection-runs.json")["comparison"]["cases"] == 2


def test_init_is_undone_from_its_record(home):
    shutil.copytree("init", home.parent, dirs_exist_ok=True)
    record = home / "init.json"
    record.write_text(record.read_text().replace("/home/user", home.parent.as_posix()))
    run("init --undo --yes")
    restored = (home.parent / ".cursor" / "mcp.json").read_text()
    assert restored == '{"mcpServers": {"shop": {"command": "released-shop"}}}\n'


def test_a_sign_in_sends_its_token(home):
    shutil.copytree("sign-in", home / "sign-in")
    [vault] = home.glob("sign-in/*/oauth.sqlite3")
    [(key, tokens)] = sql(vault, "SELECT key, value FROM entries WHERE key LIKE '%/tokens/%'")
    lasting, count = re.subn(r'("expires_at": ?)[\d.]+', r"\g<1>99999999999", tokens)
    assert count
    sql(vault, "UPDATE entries SET value = ? WHERE key = ?", lasting, key)
    sent = []

    class Listener(BaseHTTPRequestHandler):
        def do_POST(self):
            sent.append(self.headers["Authorization"])
            self.send_error(404)

    with ExitStack() as stack:
        for port in (28417, 34417):  # A sign-in is tied to its server's and its issuer's URL.
            server = stack.enter_context(HTTPServer(("127.0.0.1", port), Listener))
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
        run("doctor --url http://127.0.0.1:28417/mcp", None)
    token = re.search(r'"access_token": ?"([^"]+)', tokens)[1]
    assert f"Bearer {token}" in sent
