"""`toolsift propose` on live servers, and what it writes, through a config."""

import json
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from tests.agent.endpoint import ScriptedEndpoint, say
from tests.needs import ROOT
from toolsift import SyncToolbox, Toolbox
from toolsift.authoring.propose.operations import Operation
from toolsift.base.errors import ConfigError
from toolsift.catalog import Tool
from toolsift.cli import common
from toolsift.cli.main import app
from toolsift.config import load_config

servers = pytest.importorskip("tests.propose.servers")

READS = ("--read", "get*", "--read", "list*", "--read", "search*")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOOLSIFT_MODEL", "none")
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    Path("calls").touch()


@pytest.fixture
def serve(monkeypatch):
    """Gives the commands a server in this process, which starts at once."""

    def start(name, *given, **more):
        config = {"mcpServers": {name: getattr(servers, name)(*given)}, **more}
        monkeypatch.setattr(common.ToolOptions, "load_config", lambda self: load_config(config))
        return config

    return start


def propose(*words, code=0):
    result = CliRunner().invoke(app, ["propose", "--json", *words], catch_exceptions=False)
    assert result.exit_code == code, result.output
    found = json.loads(result.stdout)["proposals"]
    return {each["name"].partition("__")[2]: each for each in found}, result.stderr


def working(proposals):
    return {name for name, each in proposals.items() if each["status"] == "works"}


def served(config):
    return SyncToolbox(Toolbox.from_config({**config, "composite_files": ["outcomes.yaml"]}))


def called():
    return set(Path("calls").read_text().split())


def test_a_helpdesk_gets_outcome_tools_that_answer_rightly(serve):
    config = serve("helpdesk")
    proposals, _ = propose(*READS)
    assert working(proposals) == {
        *("ticket_details", "user_overview", "organization_overview", "organization_tickets"),
        *("requester_tickets", "assignee_tickets", "search_and_read_articles"),
    }
    assert proposals["create_ticket_by_email"]["status"] == "untried"
    assert all(name.startswith(("get_", "list_", "search_")) for name in called())
    assert "get_and_delete_drafts" not in called()
    assert "example.com" not in Path("outcomes.yaml").read_text()
    with served(config) as box:
        ticket = box.call("helpdesk__ticket_details", {"ticket_id": 2}).data
        assert (ticket["requester"]["id"], ticket["assignee"]["id"]) == (3, 5)
        assert ticket["requester_organization"]["name"] == "Globex"
        assert [each["name"] for each in ticket["authors"]] == ["Bo Chen", "Cy Diaz"]
        assert box.call("helpdesk__ticket_details", {"ticket_id": 1}).data["assignee"] is None
        # The server's search gives joann@example.com first.
        asked = {"email": "Ann@example.com", "status": "solved"}
        rows = box.call("helpdesk__requester_tickets", asked).data["tickets"]["data"]
        assert {(row["requester_id"], row["status"]) for row in rows} == {(2, "solved")}
        for name in ("requester_tickets", "user_overview"):
            unknown = box.call(f"helpdesk__{name}", {"email": "nn@example.com"})
            assert unknown.is_error
            assert "has the email nn@example.com" in unknown.text
        users = box.call("helpdesk__organization_overview", {"name": "acme"}).data["users"]
        assert [each["id"] for each in users["data"]] == [2, 4]
        names = {tool.local_name for tool in box.tools()}
        assert names.isdisjoint({"get_ticket", "create_ticket_by_email"})


def test_an_untried_write_runs_once_served_and_only_for_a_match(serve):
    config = serve("helpdesk")
    propose(*READS, "--serve-untried")
    assert "create_ticket" not in called()
    with served(config) as box:
        name, asked = "helpdesk__create_ticket_by_email", {"subject": "Hello"}
        assert box.call(name, asked | {"requester_email": "example.com"}).is_error
        assert "create_ticket" not in called()
        made = box.call(name, asked | {"requester_email": "bo@example.com"}).data
        assert made["ticket"]["requester_id"] == 3


def test_unmarked_tools_are_not_called_on_their_names_alone(serve):
    serve("helpdesk")
    proposals, advice = propose(code=3)
    assert (proposals, called()) == ({}, set())
    assert "--read 'list*'" in advice
    assert not Path("outcomes.yaml").exists()


def test_no_pattern_outweighs_policy_or_a_sign_of_a_write(serve):
    rules = [{"tools": "*getWriter", "action": "confirm"}]
    serve("library", policy={"rules": rules, "risk": {"library__listWriters": "write"}})
    propose("--read", "*")
    assert called().isdisjoint({"createLoan", "getWriter", "listWriters"})


def test_ids_link_by_their_values_where_names_do_not_tell(serve):
    config = serve("library")
    assert {"book_details", "writer_overview", "member_overview"} <= working(propose()[0])
    with served(config) as box:
        book = box.call("library__book_details", {"isbn": "978-1"}).data
        assert book["written_by"]["fullName"] == "Writer B"
        loans = box.call("library__member_overview", {"email": "m1@example.org"}).data["loans"]
        assert [loan["id"] for loan in loans] == ["ln_1", "ln_3"]


def test_envelopes_and_errors_as_values_are_read_and_an_ignored_filter_is_not_used(serve):
    config = serve("tracker")
    proposals, _ = propose()
    assert working(proposals) == {"project_overview", "issue_details"}
    assert "alerts" not in json.dumps(proposals)
    with served(config) as box:
        issue = box.call("tracker__issue_details", {"project": "WEB", "number": 2}).data
        assert issue["assignee"]["login"] == "max"
        missing = box.call("tracker__issue_details", {"project": "WEB", "number": 9})
        assert missing.is_error
        assert "not_found" in missing.text


@pytest.mark.parametrize(("filter_name", "field"), [("q", "name"), ("email_address", "email")])
def test_a_filter_is_used_however_its_name_is_spelled(serve, filter_name, field):
    config = serve("marina", filter_name, field)
    assert {"owner_overview", "search_and_read_notices"} <= working(propose()[0])
    with served(config) as box:
        found = box.call("marina__owner_overview", {field: "Mei"})
        assert found.data["vessels"]["data"] == [{"id": "ves_2", "owner_id": "own_2"}]


def test_a_config_takes_the_file_with_no_editing_and_keeps_it_from_being_lost():
    entry = {"command": sys.executable, "args": [str(ROOT / "examples/orders/server.py")]}
    Path("toolsift.yaml").write_text(f"# Mine.\nmcpServers:\n  orders: {json.dumps(entry)}\n")
    proposals, _ = propose("--example", "order_id=ord_7", "--add")
    assert {"order_details", "customer_overview", "product_overview"} <= working(proposals)
    assert Path("toolsift.yaml").read_text().startswith("# Mine.")
    assert set(load_config().composites) == {f"orders__{name}" for name in working(proposals)}
    assert "--force" in CliRunner().invoke(app, ["propose"]).stderr
    assert propose("--example", "order_id=ord_7", "--force")[0].keys() == proposals.keys()


def test_a_catalog_gives_untried_proposals_from_output_schemas(serve):
    serve("library")
    CliRunner().invoke(app, ["snapshot", "-o", "saved.json"])
    proposals, _ = propose("--catalog", "saved.json", code=3)
    assert proposals["member_overview"]["status"] == "untried"
    assert (working(proposals), called()) == (set(), set())
    assert "composites" not in yaml.safe_load(Path("outcomes.yaml").read_text())


def test_a_proposal_that_no_config_would_take_is_left_out(serve):
    serve("library")
    CliRunner().invoke(app, ["snapshot", "-o", "saved.json"])
    saved = json.loads(Path("saved.json").read_text())
    saved["servers"][0]["tools"][-1]["inputSchema"]["properties"]["note"] = {"type": "nonsense"}
    Path("saved.json").write_text(json.dumps(saved))
    proposals, _ = propose("--catalog", "saved.json", "--serve-untried", code=3)
    assert "not a valid JSON Schema" in proposals["createLoan_by_email"]["reason"]
    assert load_config({"composite_files": "outcomes.yaml"}).composites


def test_the_limit_of_calls_holds(serve):
    serve("helpdesk")
    proposals, advice = propose(*READS, "--max-calls", "3", code=3)
    assert len(Path("calls").read_text().split()) == 3
    assert "--max-calls" in advice
    assert not working(proposals)


def test_calls_that_the_log_repeats_become_one(serve):
    config = serve("helpdesk")
    with SyncToolbox(Toolbox.from_config(config)) as box:
        for number, name in ((2, "ann"), (3, "bo"), (4, "cy")):
            box.call("helpdesk__search_users", {"query": f"{name}@example.com"})
            box.call("helpdesk__get_organization", {"organization_id": number % 2 + 1})
            box.call("helpdesk__list_users", {"organization_id": number % 2 + 1})
            box.call("helpdesk__get_article", {"article_id": 1})
        for number in (1, 2, 3):
            box.call("helpdesk__get_ticket", {"ticket_id": number})
            box.call("helpdesk__add_comment", {"ticket_id": number, "body": "Seen."})
    Path("calls").write_text("")
    logged = {name: each for name, each in propose(*READS)[0].items() if each["origin"] == "log"}
    assert {name: (each["status"], each["times_in_log"]) for name, each in logged.items()} == {
        "search_users_and_list_users": ("works", 3),
        "get_ticket_and_add_comment": ("untried", 3),
    }
    assert "add_comment" not in called()
    with served(config) as box:
        name = "helpdesk__search_users_and_list_users"
        found = box.call(name, {"query": "ann@example.com"}).data
        assert found["get_organization"]["name"] == "Acme Corp"
        assert box.call(name, {"query": "nobody@example.com"}).is_error


def written(name, *steps):
    return {
        "name": name,
        "description": "Say who is asking.",
        "parameters": [{"name": "ticket_id", "type": "integer", "description": "Its id."}],
        "steps": [
            {
                "name": f"step{number}",
                "tool": tool,
                "for_each": "",
                "arguments": [{"name": key, "expression": value}],
            }
            for number, (tool, key, value) in enumerate(steps)
        ],
        "returns": [],
    }


def test_a_models_proposals_are_guarded_and_tried_and_it_sees_no_data(serve):
    serve("helpdesk")
    first = ("get_ticket", "ticket_id", "params.ticket_id")
    tools = [
        written("who_asked", first, ("get_user", "user_id", "step0.requester_id")),
        written("wrong_path", first, ("list_tickets", "requester_id", "step0.user.id")),
        written("wrong_name", first, ("get_user", "id", "step0.requester_id")),
        written("unparsed", first, ("get_user", "user_id", "step0..")),
        written("removes", first, ("delete_user", "user_id", "step0.requester_id")),
    ]
    with ScriptedEndpoint(say({"tools": tools})) as endpoint:
        proposals, _ = propose(*READS, "-m", "openai:scripted", "--base-url", endpoint.base_url())
        assert "data[].requester_id" in endpoint.sent(0)
        assert "example.com" not in endpoint.sent(0)
    statuses = [proposals[each["name"]]["status"] for each in tools]
    assert statuses == ["works", "failed", "failed", "failed", "untried"]
    assert "delete_user" not in called()
    assert "wrong_path" not in Path("outcomes.yaml").read_text()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("version: 2", "cannot read version 2"),
        ("composite: {}", "unknown key"),
        ("composites: {a: {description: x, steps: {s: {tool: t}}}}", "declared here and elsewhere"),
        ("composites: {b: {description: x, steps: {s: {tool: a}}}}", "in a circle"),
    ],
)
def test_a_faulty_file_of_composites_is_refused(text, said):
    Path("more.yaml").write_text(text)
    own = {"a": {"description": "x", "steps": {"s": {"tool": "b"}}}}
    with pytest.raises(ConfigError, match=said):
        load_config({"composites": own, "composite_files": "more.yaml"})


KEYS = st.sampled_from(["id", "data", "node", "a b", "error", "page", 'x"', "é", "meta", ""])
VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)


@given(VALUES, st.sampled_from(["get_thing", "list_things"]))
def test_each_field_that_is_learned_can_be_read_by_its_path(value, name):
    import jmespath

    operation = Operation(Tool.of("s", {"name": name}), True, True)
    for record, row in zip(operation.learn({}, value), operation.rows(value), strict=False):
        assert {path: jmespath.search(path, row) for path in record.fields} == record.fields
