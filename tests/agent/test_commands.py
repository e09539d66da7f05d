"""`toolsift ask`, `eval selection` and `eval tasks`."""

import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from tests import peers
from tests.agent.endpoint import Failure, call, say, through
from tests.agent.shop import GET, REFUND, WEATHER
from toolsift.catalog import Catalog, snapshot_of
from toolsift.cli.main import app
from toolsift.sources.functions import FunctionSource

READ, WRITE = "disk__read_text_file", "disk__write_file"


@pytest.fixture
def run(endpoint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(*words, input=None):
        model = ["--model", "scripted", "--base-url", endpoint.base_url(), "--no-intent"]
        return CliRunner().invoke(app, [*words, *model], input=input, catch_exceptions=False)

    return invoke


@pytest.fixture
def disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    (folder / "note.txt").write_text("The code is 4711.")
    entry = {**peers.filesystem(folder), "protocol": "legacy"}
    (tmp_path / "toolsift.yaml").write_text(json.dumps({"mcpServers": {"disk": entry}}))
    return folder


@pytest.fixture
def catalog(tmp_path, shop):
    snapshot = snapshot_of(Catalog([FunctionSource(shop.functions).server]))
    (tmp_path / "catalog.json").write_text(json.dumps(snapshot))
    return "catalog.json"


def copying(disk, text="4711"):
    note, copy = str(disk / "note.txt"), str(disk / "copy.txt")
    return through(READ, path=note), through(WRITE, path=copy, content=text), say("Copied 4711.")


def test_ask_uses_two_tools_of_a_real_server_and_saves_a_trace(run, endpoint, disk, tmp_path):
    endpoint.play(*copying(disk))
    result = run("ask", "copy the file, token=abc123xyz", "--yes", "--trace", "trace.jsonl")
    assert (result.exit_code, result.stdout) == (0, "Copied 4711.\n")
    assert (disk / "copy.txt").read_text() == "4711"
    assert f"call  {READ}" in result.stderr and "The code is 4711." in result.stderr
    trace = (tmp_path / "trace.jsonl").read_text()
    header, *entries = map(json.loads, trace.splitlines())
    assert header["version"] == 1 and "abc123xyz" not in trace
    assert [entry["tool"] for entry in entries if entry["kind"] == "calling"] == [READ, WRITE]
    assert entries[-1]["usage"]["prompt_tokens"] == 300


def test_piped_input_cannot_agree_to_a_write(run, endpoint, disk):
    endpoint.play(*copying(disk))
    result = run("ask", "copy the file", "--json", input="y\n")
    assert [call["tool"] for call in json.loads(result.stdout)["calls"]] == [READ, WRITE]
    assert not (disk / "copy.txt").exists()
    assert "--yes" in result.stderr


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_a_terminal_is_asked_before_each_write(endpoint, disk, tmp_path):
    first, second = (through(WRITE, path=str(disk / name), content="x") for name in "ab")
    endpoint.play(first, second, say("Done."))
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"write two files\nn\ny\nexit\n")
    command = [sys.executable, "-m", "toolsift", "ask", "-m", "m", "--no-intent"]
    command += ["--base-url", endpoint.base_url()]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True, cwd=tmp_path)
    os.close(keyboard), os.close(terminal)
    assert (done.returncode, done.stderr.count(f"Allow {WRITE}?")) == (0, 2)
    assert sorted(path.name for path in disk.iterdir()) == ["b", "note.txt"]


def test_a_chat_remembers_and_outlives_a_failed_request(run, endpoint, catalog):
    endpoint.play(say("Hello \x1b[2JAda."), Failure(400), say("Ada."))
    result = run("ask", "--catalog", catalog, "--chat", "-q", input="I am Ada\n\nHm\nWho am I?\n")
    assert result.exit_code == 0 and "\x1b" not in result.stdout
    assert result.stdout.endswith("Ada.\nAda.\n") and "I am Ada" in endpoint.sent()


def test_ask_says_why_it_stopped(run, endpoint, catalog):
    endpoint.play(call("search_tools", query="zebra"))
    result = run("ask", "--catalog", catalog, input="find a zebra")
    assert result.exit_code == 1 and "stopped (repeated_call)" in result.stderr
    assert run("ask", "--catalog", catalog, input=" ").exit_code == 2


QUERIES = [
    {"id": "right", "query": "get order status", "relevant": [GET]},
    {"id": "unseen", "query": "refund a paid order", "relevant": [WEATHER]},
    {"id": "wrong", "query": "refund the order", "relevant": [REFUND]},
    {"id": "args", "query": "get order 1", "relevant": [GET], "arguments": {"order_id": "1"}},
    {"id": "bad-args", "query": "get order 2", "relevant": [GET], "arguments": {"order_id": "2"}},
    {"id": "quiet", "query": "hello", "relevant": []},
    {"id": "eager", "query": "good morning", "relevant": []},
]


@pytest.fixture
def selection(run, catalog, tmp_path):
    (tmp_path / "queries.jsonl").write_text("\n".join(map(json.dumps, QUERIES)))
    words = ["eval", "selection", "--catalog", catalog, "--queries", "queries.jsonl", "-k", "2"]
    return lambda *more: run(*words, *more)


def always_get(body):
    return say("Hi.") if "hello" in str(body["messages"]) else through(GET, order_id="1")


def test_selection_puts_each_failure_at_its_level(selection, endpoint):
    endpoint.play(always_get)
    report = json.loads(selection("--json").stdout)
    assert {case["id"]: case["failed_at"] for case in report["cases"]} == {
        **dict.fromkeys(["right", "args", "quiet"]),
        "unseen": "discovery",
        "wrong": "selection",
        "bad-args": "invocation",
        "eager": "selection",
    }
    assert (report["success"]["passed"], report["steps"], report["prompt_tokens"]) == (3, 1, 100)
    assert report["kinds"]["abstention"]["value"] == 0.5


def test_selection_resumes_and_compares(selection, endpoint, tmp_path):
    endpoint.play(*[always_get] * 4, Failure(400))
    assert selection("-o", "a.jsonl").exit_code == 1
    with (tmp_path / "a.jsonl").open("a") as file:
        file.write('\n{"id": "bad-ar')
    endpoint.play(always_get)
    assert "3/7" in selection("-o", "a.jsonl").stdout
    assert len(endpoint.requests) == 3

    changed = selection("-o", "a.jsonl", "--strategy", "all")
    assert changed.exit_code == 2 and "another strategy" in changed.stderr

    endpoint.play(say("No tool."))
    result = selection("--compare", "a.jsonl", "--fail-under", "0.5")
    assert result.exit_code == 1
    assert "1 fixed, 2 broken (McNemar's p = 1.000)" in result.stdout
    assert "Regressions: right, args" in result.stdout


@pytest.mark.parametrize("content", ['{"version": 2, "setup": {}}', "my notes"])
def test_a_file_that_is_not_our_run_is_left_untouched(selection, tmp_path, content):
    (tmp_path / "a.jsonl").write_text(content)
    assert selection("-o", "a.jsonl").exit_code == 2
    assert (tmp_path / "a.jsonl").read_text() == content


def test_tasks_are_judged_on_the_answer_and_the_final_state(run, endpoint, disk, catalog, tmp_path):
    copy = str(disk / "copy.txt")
    task = {
        "request": "read_text_file note.txt, then write_file copy.txt",
        "setup": [{"tool": WRITE, "arguments": {"path": copy, "content": "empty"}}],
        "tools": [READ, WRITE],
        "answer": {"contains": 4711},
        "state": [{"tool": READ, "arguments": {"path": copy}, "equals": "4711"}],
    }
    scripts = {
        None: copying(disk),
        "answer": [*copying(disk)[:2], say("Done.")],
        "invocation": copying(disk, "1174"),
        "selection": [through(GET, order_id="1"), say("Copied 4711.")],
        "discovery": [say("No.")],
    }
    tasks = [{**task, "id": str(level)} for level in scripts]
    tasks[-1]["request"] = "forecast tomorrow's weather"
    (tmp_path / "tasks.yaml").write_text(json.dumps({"tasks": tasks}))
    endpoint.play(*(step for script in scripts.values() for step in script))
    result = run("eval", "tasks", "tasks.yaml", "--distractors", catalog, "-k", "2", "--json")
    assert [case["failed_at"] for case in json.loads(result.stdout)["cases"]] == list(scripts)
    assert WEATHER in endpoint.sent()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("tasks:\n- {id: a, request: go}", "line 2: `tasks[0]`"),
        ("tasks:\n- id: a\n  request: go\n  anser: {}", "Did you mean `answer`?"),
        ("tasks:\n- {id: a, request: go, state: [{tool: t}]}", "one of equals"),
        ("tasks:\n- {id: a, request: go, answer: {regex: '('}}", "regular expression"),
        ("version: 2\ntasks: []", "Upgrade toolsift"),
        ("- id: a", "Start it with `tasks:`"),
    ],
)
def test_a_bad_file_of_tasks(run, tmp_path, text, words):
    (tmp_path / "tasks.yaml").write_text(text)
    result = run("eval", "tasks", "tasks.yaml")
    assert result.exit_code == 2 and words in result.stderr
