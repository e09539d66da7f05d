"""Gates 1 to 4, against servers that are wrong in one way each."""

import pytest

from tests.check.publisher import reply, tool
from toolsift.authoring.check import payload
from toolsift.protocol.result import Result

SCAN_SCHEMA = {"type": "object", "properties": {"scan_id": {"type": "string"}}}


@pytest.mark.parametrize("flags", [[], ["--gateway"]])
def test_a_healthy_server_passes_in_two_calls_and_no_write(publisher, flags):
    checked = publisher.check(*flags)
    assert (checked.statuses, checked.exit_code) == ("pass pass pass pass pass", 0)
    assert publisher.calls == ["scan_portfolio", "get_article"]
    assert all(gate["evidence"] and gate["does_not_prove"] for gate in checked.report["gates"])
    assert checked.report["revision"] == "2025-11-25"
    assert ("call_read_tool" in checked.evidence(2)) == bool(flags)


@pytest.mark.parametrize(
    ("replacement", "evidence"),
    [
        (tool("publish_articles", "article_id"), "was not among the 3 tools listed at 20"),
        (tool("publish_article", "slug"), "has no parameter article_id"),
        (tool("publish_article", "article_id", "channel"), "also requires channel"),
    ],
)
def test_only_gate_1_fails(publisher, replacement, evidence):
    del publisher.tools["publish_article"]
    publisher.add(replacement)
    checked = publisher.check()
    assert (checked.statuses, checked.exit_code) == ("fail pass pass pass pass", 1)
    assert evidence in checked.evidence(1)


def test_example_values_are_checked_against_the_schema(publisher):
    publisher.workflow["needs"][0]["arguments"] = {"article_id": 17}
    assert publisher.check().statuses == "fail pass pass pass pass"


@pytest.mark.parametrize("more", [{}, {"structuredContent": {"scan_id": 1}}])
def test_only_gate_2_fails_on_the_output_schema(publisher, more):
    publisher.add(tool("scan_portfolio", reads=True, outputSchema=SCAN_SCHEMA))
    publisher.replies["scan_portfolio"] |= more
    checked = publisher.check()
    assert checked.statuses == "pass fail pass pass pass"
    assert "output schema" in checked.evidence(2)


@pytest.mark.parametrize(
    "answer", [reply("Disk on fire", isError=True), {"error": {"code": -1, "message": "on fire"}}]
)
def test_only_gate_2_fails_on_an_error(publisher, answer):
    publisher.replies["scan_portfolio"] = answer
    checked = publisher.check()
    assert checked.statuses == "pass fail pass skip pass"
    assert "on fire" in checked.evidence(2)


@pytest.mark.parametrize(
    "found", [{"id": "a-170"}, {"id": "A-17"}, {"id": ["a-17"]}, {"x": "a-17"}]
)
def test_only_gate_3_fails(publisher, found):
    publisher.replies["get_article"] = reply({**found, "title": "Winter timetable"})
    assert publisher.check().statuses == "pass pass fail pass pass"


@pytest.mark.parametrize(
    ("scan", "evidence"),
    [
        ({"scan": "s-1"}, "missing or null. Its fields: scan"),
        ({"scan_id": " "}, "is empty"),
        ({"scan_id": "s-1…"}, "cut short"),
        ({"scan_id": "s-1", "isTruncated": True}, "cut short"),
        ('{"scan_id": "s-1", "items": [1, ', "cut short"),
        ("<html><head><title>502 Bad Gateway</title></head></html>", "an error page"),
        ({"scan_id": "s-1", "error": "quota exceeded"}, "an error inside a success"),
        ({"scan_id": "Error: upstream timed out"}, "an error inside a success"),
    ],
)
def test_only_gate_4_fails(publisher, scan, evidence):
    publisher.replies["scan_portfolio"] = reply(scan)
    checked = publisher.check()
    assert checked.statuses == "pass pass pass fail pass"
    assert evidence in checked.evidence(4)


@pytest.mark.parametrize(
    "value",
    [
        0,
        False,
        "Error handling in Go",
        "<html><title>Home</title>",
        "a\n...",
        {"error": None},
        {"errors": []},
        {"errors": 3},
        {"status": "failed"},
        {"truncated": False},
        {"code": 404},
    ],
)
def test_an_unusual_value_is_still_usable(value):
    assert payload.flaw_of_value(value) is None


@pytest.mark.parametrize("path", ["items[0].x-id", "items.0.x-id", '$.items[?n==`1`]."x-id"|[0]'])
def test_a_path_is_dotted_or_jmespath(path):
    assert payload.field(Result(reply({"items": [{"n": 1, "x-id": 7}]})), path) == 7


def test_an_untrusted_server_is_not_called_unless_it_is_disposable(publisher):
    publisher.entry["trust"] = False
    checked = publisher.check()
    assert (checked.statuses, checked.exit_code) == ("pass skip skip skip pass", 3)
    assert "not marked trusted or disposable" in checked.evidence(2)
    assert publisher.calls == []
    publisher.entry["disposable"] = True
    assert publisher.check().exit_code == 0


@pytest.mark.parametrize(
    ("annotations", "config"),
    [
        ({}, {}),
        ({"readOnlyHint": "true"}, {}),
        ({}, {"policy": {"risk": {"publisher__scan_portfolio": "read"}}}),
        ({"readOnlyHint": True}, {"policy": {"risk": {"publisher__scan_portfolio": "write"}}}),
        ({"readOnlyHint": True}, {"policy": {"rules": [{"tools": "*scan*", "action": "deny"}]}}),
        ({"readOnlyHint": True}, {"policy": {"rules": [{"tools": "*scan*", "action": "confirm"}]}}),
    ],
)
def test_a_tool_is_called_only_if_it_says_it_reads_and_policy_agrees(
    publisher, annotations, config
):
    publisher.tools["scan_portfolio"]["annotations"] = annotations
    publisher.config |= config
    assert publisher.check().statuses == "pass skip pass skip pass"
    assert publisher.calls == ["get_article"]


def test_a_server_that_does_not_start_fails_even_with_a_cached_list(publisher):
    assert publisher.check().exit_code == 0
    publisher.script = {}
    assert publisher.check().statuses == "fail skip skip skip skip"


def test_a_list_that_changes_during_the_run_is_noted(publisher):
    publisher.script["later_tools"] = [*publisher.tools.values(), tool("wipe")]
    assert "changed during the run: added wipe" in publisher.check().report["notes"][0]


def test_the_gateway_hides_what_policy_denies(publisher):
    publisher.config["policy"] = {"rules": [{"tools": "*publish_*", "action": "deny"}]}
    assert "cannot be called" in publisher.check().evidence(1)
    assert publisher.check("--gateway").statuses == "fail pass pass pass pass"


def test_a_result_that_the_gateway_shortens_is_judged_whole(publisher):
    rows = [{"id": number, "title": "word " * 20} for number in range(900)]
    scan = {"rows": rows, "scan_id": "s-1", "next_step": "Save an impact plan."}
    publisher.replies["scan_portfolio"] = reply(scan)
    checked = publisher.check("--gateway")
    assert checked.statuses == "pass pass pass pass fail"
    assert "shortened" in checked.evidence(2)
    assert len(publisher.calls) == 2
