"""Gate 5."""

import pytest

from tests.check.publisher import reply, tool

LINE = "A saved impact plan is needed next."
PLAN = {"name": "saved impact plan", "tool": "save_impact_plan"}


def stuck(publisher):
    checked = publisher.check()
    assert (checked.statuses, checked.exit_code) == ("pass pass pass pass fail", 1)
    return checked.evidence(5)


def test_a_tool_found_by_search_is_a_suggestion_until_the_file_confirms_it(publisher):
    publisher.says(LINE)
    publisher.add(tool("get_impact_plan", reads=True))
    assert LINE in (evidence := stuck(publisher))
    assert "Suggestion" not in evidence
    publisher.add(tool("save_impact_plan"))
    assert "Suggestion: save_impact_plan may" in stuck(publisher)
    publisher.declares(PLAN)
    assert publisher.check().exit_code == 0


def test_a_tool_that_the_server_names_counts_if_it_is_there(publisher):
    publisher.says("Call save_impact_plan before publishing.")
    assert "save_impact_plan was not among the 3 tools listed at" in stuck(publisher)
    publisher.add(tool("save_impact_plan"))
    assert publisher.check().exit_code == 0


@pytest.mark.parametrize("annotations", [{"readOnlyHint": True}, {}])
def test_a_tool_that_only_reads_is_no_transition(publisher, annotations):
    publisher.add(tool("get_impact_plan") | {"annotations": annotations})
    publisher.declares({**PLAN, "tool": "get_impact_plan"})
    assert "get_impact_plan only reads" in stuck(publisher)


@pytest.mark.parametrize("text", [f"{LINE} Call get_plan first.", f"Call get_plan first. {LINE}"])
def test_nor_is_a_reader_that_the_server_points_to(publisher, text):
    publisher.add(tool("get_plan", reads=True))
    publisher.says(text)
    assert "get_plan only reads" in stuck(publisher)


def test_nor_is_one_that_policy_denies(publisher):
    publisher.add(tool("save_impact_plan"))
    publisher.declares(PLAN)
    publisher.config["policy"] = {"rules": [{"tools": "*__save_*", "action": "confirm"}]}
    assert publisher.check().exit_code == 0
    publisher.config["policy"]["rules"][0]["action"] = "deny"
    assert "denied by policy rule 1" in stuck(publisher)


@pytest.mark.parametrize("way", [{"owner": "Dana"}, {"ignore": "only for paid articles"}])
def test_a_person_or_a_reason_settles_it(publisher, way):
    publisher.says(LINE)
    publisher.declares({"name": "Impact plan", **way})
    assert publisher.check().exit_code == 0


def test_one_declared_thing_does_not_cover_for_another(publisher):
    publisher.says("Editor approval and a rollback plan are required before publishing.")
    publisher.add(tool("save_impact_plan"))
    publisher.declares(PLAN)
    assert "“rollback plan” is out of reach" in stuck(publisher)


def test_the_next_step_may_be_the_workflow_itself(publisher):
    publisher.replies["scan_portfolio"] = reply(
        {"scan_id": "s", "next_step": "Publish the article"}
    )
    assert publisher.check().exit_code == 0


def test_an_error_is_searched_too(publisher):
    publisher.replies["get_article"] = reply("Missing required field: plan_id", isError=True)
    assert publisher.check().statuses == "pass pass fail skip fail"


def test_the_instructions_count_for_the_tools_in_use(publisher):
    publisher.add(tool("delete_site"))
    publisher.script["instructions"] = "A backup is required before delete_site."
    assert publisher.check().exit_code == 0
    publisher.script["instructions"] = "A backup is required before publish_article."
    assert "the server's instructions" in stuck(publisher)


def test_prerequisites_are_followed_all_the_way_down(publisher):
    publisher.add(tool("save_impact_plan"), tool("set_budget"))
    budget = {"name": "budget", "tool": "set_budget", "requires": ["editor approval", "forecast"]}
    publisher.declares({**PLAN, "requires": [budget]})
    assert "It needs budget, which needs forecast" in stuck(publisher)
    publisher.declares({"name": "forecast", "owner": "human"})
    assert publisher.check().exit_code == 0


def test_a_transition_may_state_its_own(publisher):
    about = "Saves the impact plan that is required for publishing. Requires a signed budget."
    publisher.add(tool("save_impact_plan", description=about))
    publisher.declares(PLAN)
    assert "It needs signed budget" in stuck(publisher)


@pytest.mark.parametrize("in_file", [True, False])
def test_a_cycle_is_reported(publisher, in_file):
    publisher.add(tool("save_impact_plan"), tool("sign_budget"))
    plan, budget = dict(PLAN), {"name": "signed budget", "tool": "sign_budget"}
    if in_file:
        plan["requires"], budget["requires"] = [budget["name"]], [plan["name"]]
    else:
        publisher.script["instructions"] = (
            "save_impact_plan requires a signed budget. sign_budget requires a saved impact plan."
        )
    publisher.declares(plan, budget)
    assert "cycle: saved impact plan → signed budget → saved impact plan" in stuck(publisher)


def test_a_transition_may_be_on_another_server(publisher):
    publisher.add(tool("save_impact_plan"))
    publisher.config["mcpServers"]["wiki"] = dict(publisher.entry)
    publisher.declares({**PLAN, "tool": "wiki__save_impact_plan"})
    assert publisher.check().exit_code == 0
