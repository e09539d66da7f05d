"""Composites in `snapshot`, `diff`, `check` and `eval`."""

import json
from pathlib import Path

import pytest

from tests.agent.endpoint import ScriptedEndpoint, through
from tests.check.publisher import Publisher, tool, toolsift

FULL = "publisher__article_report"
ID = {"id": "{{ params.id }}"}


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOOLSIFT_MODEL", "none")
    publisher = Publisher(tmp_path)
    publisher.tools["get_article"]["description"] = "Fetch one row."
    publisher.tools["scan_portfolio"]["description"] = "Scan the portfolio."
    publisher.tools["publish_article"]["description"] = "Publish a draft."
    assert publisher.run("snapshot", "-o", "before.json").exit_code == 0
    publisher.report = {
        "description": "Read the title of a story.",
        "parameters": {"id": "string"},
        "steps": {
            "article": {"tool": "get_article", "arguments": ID},
            "scan": {"tool": "publisher__scan_portfolio"},
        },
        "returns": {"id": "article.id", "title": "article.title", "scan_id": "scan.scan_id"},
        "replaces": ["publisher__get_*"],
    }
    publisher.config["composites"] = {FULL: publisher.report}
    assert publisher.run("snapshot", "-o", "after.json").exit_code == 0
    return publisher


def changes(run):
    found = json.loads(run.stdout)
    kinds = ("breaking", "risk_changing", "harmless")
    return {
        (k, each["name"].partition("__")[2], each["change"]) for k in kinds for each in found[k]
    }


def test_a_snapshot_shows_what_the_gateway_did(publisher):
    listed = toolsift("list", "publisher", "--catalog", "after.json").stdout
    assert "article_report" in listed
    assert "get_article" not in listed
    again = json.loads(toolsift("snapshot", "--catalog", "after.json").stdout)
    assert again == json.loads(Path("after.json").read_text())
    assert "no server" in toolsift("call", FULL, "id=1", "--catalog", "after.json").stderr


def test_a_damaged_composite_in_a_snapshot_is_refused(publisher):
    Path("bad.json").write_text('{"servers": [], "composites": [{"name": "a", "calls": "b"}]}')
    assert 'a list of "calls"' in toolsift("diff", "bad.json", "after.json").stderr


def test_diff_tells_of_a_replaced_tool_only_where_the_older_snapshot_could_have(publisher):
    replaced = f"only composites can call it: {FULL} replaces it"
    assert changes(toolsift("diff", "before.json", "after.json", "--json")) == {
        ("breaking", "get_article", replaced),
        ("harmless", "article_report", "the composite is new, and counts as read"),
    }
    older = json.loads(Path("before.json").read_text())
    del older["composites"]
    Path("older.json").write_text(json.dumps(older))
    assert toolsift("diff", "older.json", "after.json").exit_code == 0
    assert toolsift("diff", "after.json", "older.json").stdout == "No changes.\n"
    assert "the composite is gone" in toolsift("diff", "after.json", "before.json").stdout


def test_diff_guards_a_composite(publisher):
    assert publisher.run("diff", "after.json").stdout == "No changes.\n"
    del publisher.report["returns"]["title"]
    publisher.report["parameters"]["edition"] = "string"
    publisher.report["steps"]["send"] = {"tool": "publish_article"}
    publisher.add(tool("scan_portfolio", "year", reads=True))
    found = changes(publisher.run("diff", "after.json", "--json"))
    assert {(kind, text) for kind, name, text in found if name == "article_report"} == {
        ("breaking", "its answer no longer has title"),
        ("breaking", "parameter edition is now required"),
        ("breaking", "its step publisher__scan_portfolio has a breaking change"),
        ("risk_changing", "its steps change its risk from read to destructive"),
    }


@pytest.mark.parametrize(
    ("declared", "named", "flags"),
    [
        (FULL, "article_report", ()),
        (FULL, FULL, ("--gateway",)),
        ("article_report", "article_report", ("--gateway",)),
    ],
)
def test_check_needs_and_calls_a_composite(publisher, declared, named, flags):
    publisher.config["composites"] = {declared: publisher.report}
    probe = {"tool": named, "arguments": {"id": "a-17"}}
    needs = [{"tool": named, "arguments": ["id"]}]
    publisher.workflow |= {"needs": needs, "invoke": probe, "identify": probe | {"equals": "a-17"}}
    assert publisher.check(*flags).statuses == "pass pass pass pass pass"


def test_check_calls_neither_a_composite_that_may_write_nor_a_replaced_tool(publisher):
    publisher.report["steps"]["send"] = {"tool": "publish_article"}
    publisher.workflow["invoke"] = {"tool": "article_report", "arguments": {"id": "a-17"}}
    checked = publisher.check()
    assert "its step publish_article does not declare itself read-only" in checked.evidence(2)
    assert f"replaced by {FULL}" in checked.evidence(3)
    assert publisher.calls == []


@pytest.fixture
def queries(publisher):
    rows = [
        {"query": "read the title of a story", "relevant": ["get_article"]},
        {"query": "fetch a story and scan it", "relevant": ["get_article", "scan_portfolio"]},
        {"query": "scan the portfolio", "relevant": ["scan_portfolio"]},
    ]
    Path("q.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "--queries", "q.jsonl"


def test_one_file_of_queries_measures_before_and_after(publisher, queries):
    toolsift("eval", "retrieval", "--catalog", "before.json", *queries, "-o", "run.json")
    assert json.loads(Path("run.json").read_text())["metrics"]["hit@1"] == 1
    words = ("eval", "retrieval", *queries, "--compare", "run.json")
    for run in (
        toolsift(*words, "--catalog", "after.json", "--json"),
        publisher.run(*words, "--json"),
    ):
        report = json.loads(run.stdout)
        assert report["stand_ins"] == {"cases": 2, "composites": {FULL: 2}}
        assert report["metrics"]["hit@1"] == 1
        hits = report["comparison"]["metrics"]["hit@1"]
        # The earlier run's hits on the replaced tool are not turned into misses.
        assert (hits["better"], hits["worse"]) == (0, 0)
    assert "In 2 case(s) a composite also counts as right" in publisher.run(*words).stdout
    publisher.run(*words, "-o", "now.json")
    toolsift("report", "--eval", "now.json", "-o", "page.html")
    assert "a composite also counts as right" in Path("page.html").read_text(encoding="utf-8")


def test_selection_counts_a_composite_and_compares_only_the_same_cases(publisher, queries):
    with ScriptedEndpoint(lambda body: through(FULL, id="a-17")) as endpoint:
        model = ("-m", "scripted", "--base-url", endpoint.base_url(), "--no-intent")

        def select(catalog, *more):
            return toolsift("eval", "selection", "--catalog", catalog, *queries, *model, *more)

        Path("renamed.json").write_text(Path("before.json").read_text().replace("publisher", "old"))
        select("renamed.json", "-o", "run.jsonl", "--max-steps", "1")
        report = json.loads(select("after.json", "--compare", "run.jsonl", "--json").stdout)
        assert report["stand_ins"]["cases"] == 2
        assert (report["comparison"]["cases"], report["comparison"]["fixed"]) == (3, ["1", "2"])

        select("before.json", "-o", "resumed.jsonl", "--max-steps", "1")
        assert select("after.json", "-o", "resumed.jsonl", "--max-steps", "1").exit_code == 2

        Path("q.jsonl").write_text(Path("q.jsonl").read_text().replace("the portfolio", "all"))
        assert (
            "1 case(s) are new or edited" in select("after.json", "--compare", "run.jsonl").stdout
        )
        Path("q.jsonl").write_text(Path("q.jsonl").read_text().replace("story", "poem"))
        asked = len(endpoint.requests)
        assert "do not match" in select("after.json", "--compare", "run.jsonl").stderr

        task = {"id": "1", "request": "go", "answer": {"contains": "x"}}
        Path("tasks.yaml").write_text(json.dumps({"tasks": [task]}))
        refused = publisher.run("eval", "tasks", "tasks.yaml", *model, "--compare", "run.jsonl")
        assert "is a run of `eval selection`" in refused.stderr
        assert len(endpoint.requests) == asked


def test_doctor_suggests_a_risk_for_a_replaced_step_and_not_for_its_composite(publisher):
    del publisher.tools["get_article"]["annotations"]
    publisher.config["composites"] = {"publisher__read_story": publisher.report}
    advice = publisher.run("doctor").stdout
    assert '"publisher__get_article": read' in advice
    assert '"publisher__read_story"' not in advice
