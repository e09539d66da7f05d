import json
import shlex

import pytest
from typer.testing import CliRunner

from tests.agent.endpoint import Failure, ScriptedEndpoint, say
from tests.lint.corpus import GOOD, TWINS
from tests.servers import scripted_entry
from toolsift.authoring.lint import COMPONENTS
from toolsift.authoring.lint.rule import example
from toolsift.cli.main import app

CLEAN = GOOD[0].tool().definition | {"annotations": {"readOnlyHint": True}}
CHINESE = example("weather", "获取城市的天气")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLSIFT_MODEL", "none")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def lint(folder):
    def run(tools, *options, code=0):
        snapshot = {"version": 1, "servers": [{"name": "kb", "tools": tools}]}
        (folder / "tools.json").write_text(json.dumps(snapshot, indent=1))
        return invoke("--catalog", "tools.json", *options, code=code)

    return run


def invoke(*options, code=0):
    result = CliRunner().invoke(app, ["lint", *map(str, options)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_json_has_scores_and_findings(lint):
    report = json.loads(lint([*TWINS, CHINESE], "--json").stdout)
    docs, _, chinese = report["tools"]
    assert (docs["name"], tuple(docs["scores"])) == ("kb__search_docs", COMPONENTS)
    assert chinese["scores"] == dict.fromkeys(COMPONENTS)
    by_rule = {finding["rule"]: finding for finding in report["findings"]}
    assert by_rule["confusable-tools"]["tools"] == ["kb__search_docs", "kb__search_tickets"]
    assert "Cannot judge" in by_rule["unjudged-language"]["message"]
    assert all({"code", "tools", "message", "fix"} <= set(each) for each in report["findings"])


def test_text_leads_with_the_gravest_and_stays_short(lint):
    tools = [example(f"get_{n}", f"Get thing{'x' * n}.", a="") for n in range(100)]
    text = lint([*tools, example("add", "Add\u202e.")]).stdout
    assert text.startswith("error X601 hidden-characters: kb__add")
    assert len(text.splitlines()) < 80
    assert lint(tools, "--all", "--strict").stdout.count("opaque-parameters") == 100


def test_one_tool_is_still_compared_with_the_others(lint):
    report = json.loads(lint([*TWINS, CLEAN], "--json", "--tool", "*docs", "--select", "N").stdout)
    assert (len(report["tools"]), len(report["findings"])) == (1, 1)


@pytest.mark.parametrize(
    ("tools", "options", "code"),
    [
        ([], "", 0),
        ([CLEAN], "--fail-under 3.5 --fail-on note", 0),
        (TWINS, "--fail-under 3", 1),
        (TWINS, "--fail-on error", 0),
        (TWINS, "--fail-on warning", 1),
        (TWINS, "--fail-on warning --ignore N,D102", 0),
        ([CHINESE], "--fail-under 3", 3),
        (TWINS, "--fail-under 80", 2),
        (TWINS, "--fail-under nan", 2),
        (TWINS, "--select Q9", 2),
        (TWINS, "--tool nothing", 2),
        (TWINS, "--json --format sarif", 2),
        (TWINS, "--baseline absent.json", 2),
        (TWINS, "--write-baseline tools.json", 2),
    ],
)
def test_exit_codes(lint, tools, options, code):
    result = lint(tools, *options.split(), code=code)
    assert bool(result.stderr) == (code != 0)


def test_a_baseline_hides_old_findings_and_fails_on_new_ones(lint):
    lint(TWINS, "--write-baseline", "known.json")
    reworded = [tool | {"description": "Search for information."} for tool in reversed(TWINS)]
    assert "no findings" in lint(reworded, "--baseline", "known.json").stdout
    new = example("sleep", "Sleep.", delay={"type": "number"})
    report = json.loads(lint([*TWINS, new], "--baseline", "known.json", "--json", code=1).stdout)
    assert {tuple(finding["tools"]) for finding in report["findings"]} == {("kb__sleep",)}


@pytest.mark.parametrize("option", ["--baseline", "--write-baseline"])
def test_a_newer_baseline_is_refused_untouched(lint, folder, option):
    (folder / "known.json").write_text(newer := '{"version": 2, "findings": []}')
    assert "Upgrade" in lint(TWINS, option, "known.json", code=2).stderr
    assert (folder / "known.json").read_text() == newer


def test_sarif_points_at_each_tool_in_the_snapshot(lint, folder):
    lint(TWINS, "--format", "sarif", "-o", "out.sarif", "--select", "D102,T406")
    (run,) = json.loads((folder / "out.sarif").read_text())["runs"]
    lines = (folder / "tools.json").read_text().splitlines()
    assert len(run["results"]) == 4
    for result in run["results"]:
        (location,) = result["locations"]
        place, (tool,) = location["physicalLocation"], location["logicalLocations"]
        assert place["artifactLocation"]["uri"] == "tools.json"
        assert tool["name"].removeprefix("kb__") in lines[place["region"]["startLine"] - 1]
        assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]


HOSTILE = "x\n::error::boo %0A\x1b[2J\r[bold]\ud800"


def test_a_server_cannot_write_its_own_annotations(lint):
    output = lint([example(HOSTILE, HOSTILE)], "--format", "github").stdout
    assert all(" file=tools.json,line=" in line for line in output.splitlines())
    assert "%250A" in output


def test_a_server_cannot_reach_the_terminal(lint):
    lines = lint([example(HOSTILE, HOSTILE)], "--all").stdout.split("\n")
    assert all(line.isprintable() and not line.startswith("::") for line in lines)


def test_rules_and_their_pages_need_no_server():
    assert "confusable-tools" in invoke("--rules").stdout
    assert invoke("--explain", "dangling-ref").stdout.startswith("# S502 dangling-ref")


def test_a_files_ending_sets_the_format(lint, folder):
    lint(TWINS, "-o", "out.sarif")
    assert json.loads((folder / "out.sarif").read_text())["version"] == "2.1.0"


def test_a_baseline_of_other_tools_is_pointed_out(lint):
    lint([example("get", "Get.")], "--write-baseline", "known.json")
    assert "Nothing in known.json" in lint(TWINS, "--baseline", "known.json", code=1).stderr


@pytest.mark.parametrize("version", ["1.0", '"1"'])
def test_a_version_may_be_spelled_as_editors_do(lint, folder, version):
    lint(TWINS, "--write-baseline", "known.json")
    known = folder / "known.json"
    known.write_text(known.read_text().replace('"version": 1', f'"version": {version}'))
    assert json.loads(lint(TWINS, "--baseline", known, "--json").stdout)["findings"] == []


def test_a_live_command():
    entry = scripted_entry(era="both", tools=TWINS)
    result = invoke("--command", shlex.join([entry["command"], *entry["args"]]), "--json")
    assert json.loads(result.stdout)["pairs"][0]["tools"][0] == "scripted__search_docs"


def test_a_config_with_a_server_that_is_down_is_linted_in_part(folder):
    servers = {
        "kb": scripted_entry(tools=TWINS) | {"protocol": "legacy"},
        "down": {"command": str(folder / "absent")},
    }
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}, indent=1))
    result = invoke("-c", "mcp.json", "--format", "github", "--select", "N", code=3)
    assert result.stdout.startswith("::warning file=mcp.json,line=3,title=N201")
    assert "down" in result.stderr


def test_a_key_that_a_server_echoes_is_masked(lint, folder):
    servers = {"kb": {"command": "kb", "env": {"API_KEY": "hunter2-hunter2"}}}
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    output = lint(
        [example("get", "Signed in by hunter2-hunter2.")], "-c", "mcp.json", "--strict"
    ).stdout
    assert "Signed in by [masked]" in output
    assert "hunter2" not in output


def judged(lint, tools, *steps, code=0):
    with ScriptedEndpoint(*steps) as endpoint:
        jury = ("--judge", "openai:one", "--judge", "openai:two", "--base-url", endpoint.base_url())
        return lint(tools, "--json", *jury, code=code), endpoint.requests


def test_a_jury_is_averaged_with_the_rules_and_reads_any_language(lint):
    def verdict(request):
        return say(dict.fromkeys(COMPONENTS, {"one": 5, "two": 4}[request["model"]]))

    result, requests = judged(lint, [TWINS[0], CHINESE], verdict)
    report = json.loads(result.stdout)
    docs, chinese = report["tools"]
    assert len(requests) == 4
    assert docs["judges"]["rules"]["guidelines"] == 1
    assert docs["scores"]["guidelines"] == pytest.approx((1 + 5 + 4) / 3, abs=0.01)
    assert chinese["scores"] == dict.fromkeys(COMPONENTS, 4.5)
    assert not {"D103", "D109"} & {finding["code"] for finding in report["findings"]}


def test_an_unusable_verdict_is_skipped_and_said_so(lint):
    result, _ = judged(lint, TWINS[:1], say(dict.fromkeys(COMPONENTS, 9)), code=3)
    assert json.loads(result.stdout)["tools"][0]["scores"]["guidelines"] == 1


def test_a_judge_that_refuses_the_key_stops_the_run(lint):
    result, _ = judged(lint, TWINS, Failure(401), code=1)
    assert not result.stdout
    assert result.stderr.startswith("toolsift: ")
