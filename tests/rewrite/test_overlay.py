"""The overlay file: what is served of it, and what survives being written again."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.rewrite.kit import (
    FIND,
    GET,
    OVERLAY,
    edit,
    entry,
    rewrite,
    run,
    save_catalog,
    save_overlay,
    served,
)
from toolsift.authoring.rewrite.file import OverlayFile
from toolsift.base.errors import InputError
from toolsift.catalog import Tool
from toolsift.catalog.overlay import SECTIONS, Rewording, parse_overlay, read_overlay
from toolsift.catalog.wording import wording_fingerprint

GAP = "TODO: What does it not cover, return or change? Is there a cap?"
TEXT = st.text(st.characters(exclude_categories=["Cs"]), max_size=30) | st.sampled_from(
    ["null", "No", "1e5", "a: b # c", "- x\n  # y\n\nz", "12:30", "<<", "*a", "a\x85b\r\nc"]
)
TRIMMED = TEXT.map(str.strip).filter(bool)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    name=TEXT,
    texts=st.dictionaries(st.sampled_from(list(SECTIONS)), TRIMMED, max_size=3),
    notes=st.dictionaries(TEXT, TRIMMED, max_size=2),
    requests=st.lists(TRIMMED, max_size=2).map(tuple),
)
def test_any_text_is_read_back_as_written(name, texts, notes, requests):
    OVERLAY.unlink(missing_ok=True)
    written = Rewording("12345678e9012345", texts, notes, requests=requests)
    OverlayFile(OVERLAY).update({name: lambda _: written})
    assert read_overlay(OVERLAY) == {name: written}
    assert OverlayFile(OVERLAY).text() == OVERLAY.read_text()


@pytest.mark.parametrize(
    "marker", ["TODO:", "UNVERIFIED:", "\ntodo:", "\nUnverified - ", "**TODO**:", "\n[unverified]"]
)
def test_nothing_from_a_marker_on_is_served(marker):
    save_catalog(GET)
    text = f"Sound. {marker} Doubtful.\nMore doubt."
    fields = {"limitations": text, "parameters": {"order_id": text}, "requests": [text]}
    save_overlay(get_order={**fields, "use_when": f"{marker} Doubtful."})
    tool = served("get_order")
    assert tool.description == "Get one order by its id.\nLimitations: Sound."
    assert (tool.parameters["order_id"]["description"], tool.hints) == ("Sound.", ("Sound.",))


def test_a_draft_with_only_gaps_serves_the_tool_as_it_was():
    save_catalog(GET, FIND)
    rewrite("--strict")
    assert GAP in entry("get_order").texts["limitations"]
    assert served("get_order").definition == GET


def test_a_servers_own_todo_hides_nothing():
    save_catalog({**GET, "description": "Get one order. TODO: paging. It is read from a cache."})
    rewrite()
    assert "from a cache" in served("get_order").description


def test_edits_deletions_and_comments_survive_any_number_of_runs():
    save_catalog(GET, FIND)
    rewrite("--strict")
    edit(GAP, "No payment details: see #billing.")
    edit("    use_when: |-\n      the order id is not known.\n", "")
    edit(
        "  shop__find_orders:\n",
        "  # Ask Finance.\n  shop__find_orders:  # Ours.\n    tags: [sales]\n",
    )
    save_catalog(GET, FIND, {**GET, "name": "get_invoice"})
    rewrite()
    once = OVERLAY.read_text()
    rewrite()
    assert OVERLAY.read_text() == once
    assert served("get_order").card.limitations == "No payment details: see #billing."
    assert "use_when" not in entry("find_orders").texts
    assert served("find_orders").hints == ("sales",)
    assert "  # Ask Finance.\n  # Ours.\n  shop__find_orders:" in once


def test_a_run_that_changes_nothing_leaves_the_authors_layout():
    save_catalog(GET)
    rewrite()
    OVERLAY.write_bytes(saved := b"\xef\xbb\xbf" + OVERLAY.read_bytes().replace(b"\n", b"\r\n"))
    rewrite()
    assert OVERLAY.read_bytes() == saved


def test_an_edit_saved_during_a_run_is_kept():
    save_catalog(GET, FIND)
    rewrite("--strict")
    file = OverlayFile(OVERLAY)
    edit(GAP, "Saved meanwhile.")
    file.update({"shop__get_order": lambda old: replace(old, tags=("new",))})
    assert entry("get_order").texts["limitations"] == "Saved meanwhile."
    assert entry("get_order").tags == ("new",)


def test_a_changed_tool_is_reported_and_its_authors_words_wait_for_a_check(caplog):
    save_catalog(GET)
    rewrite("--strict")
    edit(GAP, "No payment details.")
    save_catalog({**GET, "description": "Get one order with its payments."})
    assert served("get_order").description == "Get one order with its payments."
    assert "shop__get_order" in caplog.text and "has changed" in caplog.text
    before = OVERLAY.read_text()
    assert "Stale" in rewrite("--check", code=1).stdout
    assert OVERLAY.read_text() == before

    assert json.loads(rewrite("--json").stdout)["changed"] == ["shop__get_order"]
    rewrite("--check")
    assert served("get_order").description == "Get one order with its payments."
    edit("UNVERIFIED: No payment", "No payment")
    rewrite()
    assert served("get_order").card.limitations == "No payment details."


def test_entries_that_are_off_or_have_no_tool_are_kept():
    save_catalog(GET, FIND)
    save_overlay(get_order={"purpose": "Mine."}, find_orders={"purpose": "Off.", "enabled": "No"})
    save_catalog(FIND)
    states = {each["name"]: each["state"] for each in json.loads(rewrite("--json").stdout)["tools"]}
    assert states == {"shop__get_order": "absent", "shop__find_orders": "disabled"}
    assert entry("get_order").texts == {"purpose": "Mine."}
    assert served("find_orders").definition == FIND
    rewrite("--check", code=1)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("version: 2\ntools: {}", "upgrade"),
        ("mcpServers: {}", "not an overlay"),
        ("version: 1\ntools:\n  a: {fingerprint: x, limitation: y}", "Did you mean `limitations`"),
        ("version: 1\ntools:\n  a: {purpose: y}", "`fingerprint` is missing"),
        ("version: 1\ntools:\n  a: [", "line 3"),
        ('{"version": 1, "servers": []}', "is JSON"),
    ],
)
def test_a_file_that_cannot_be_read_is_never_overwritten(text, complaint):
    save_catalog(GET)
    OVERLAY.write_text(text)
    assert complaint in rewrite(code=2).stderr
    assert OVERLAY.read_text() == text


@pytest.mark.parametrize(
    "text", ["", "# Mine.\n", "# Mine.\nversion:\xa01\ntools:\n\xa0 a: {fingerprint: x}"]
)
def test_an_empty_or_pasted_file_is_served_and_added_to(text):
    save_catalog(GET)
    OVERLAY.write_text(text)
    assert served("get_order").definition == GET
    rewrite()
    assert entry("get_order").texts and ("# Mine." in OVERLAY.read_text()) == bool(text)


def test_a_note_on_no_parameter_is_pointed_out_and_a_bare_todo_is_not_served():
    save_catalog(GET)
    save_overlay(get_order={"limitations": "TODO is there a cap?", "parameters": {"id": "Its id."}})
    assert "no parameter 'id'" in rewrite("--overlay", OVERLAY, "--check").stderr
    assert "cap" not in served("get_order").description


def test_keys_and_fingerprints_as_people_type_them():
    text = "Version: '1'\nTools:\n  a:\n    Fingerprint: 12345678e9012345\n    Use when: [x, y]\n"
    assert parse_overlay(text, "f") == {"a": Rewording("12345678e9012345", {"use_when": "x\ny"})}
    with pytest.raises(InputError, match="two spellings"):
        parse_overlay(text + "    use-when: z\n", "f")


@pytest.mark.parametrize(
    ("written", "state"),
    [
        ({}, "served"),
        ({"rejected": "It harms."}, "rejected"),
        ({"rejected": "It harms.", "fingerprint": "other"}, "stale"),
        ({"rejected": "It harms.", "enabled": False}, "disabled"),
        ({"fingerprint": "other", "enabled": False}, "disabled"),
    ],
)
def test_the_page_and_the_command_give_an_entry_the_same_state(written, state):
    save_catalog(GET)
    save_overlay(get_order={"purpose": "Fetch a single order.", **written})
    told = rewrite("--check", "--json", code=int(state == "stale"))
    assert [tool["state"] for tool in json.loads(told.stdout)["tools"]] == [state]
    run("report", "--catalog", "catalog.json", "--overlay", OVERLAY, "-o", "page.html")
    assert re.findall(r'<tbody [^>]*data-state="(\w+)"', Path("page.html").read_text()) == [state]


@pytest.mark.parametrize("before", [None, {}, {"idempotentHint": True}])
def test_an_annotation_does_not_make_wording_stale(before):
    save_catalog({**GET, "annotations": before})
    save_overlay(get_order={"purpose": "Mine."})  # With the fingerprint that release 0.1 wrote.
    save_catalog({**GET, "annotations": {"readOnlyHint": True, **(before or {})}})
    assert served("get_order").description == "Mine."
    rewrite()
    save_catalog({**GET, "annotations": {"readOnlyHint": False}})
    rewrite("--check")
    assert served("get_order").card.purpose == "Mine."


def listing(status=None, **rest):
    properties = {"status": status or {"type": "string", "title": "Status"}}
    return {**GET, "inputSchema": {"type": "object", "properties": properties, **rest}}


CHOICES = {"type": "string", "title": "Status", "enum": ["open", "paid"]}
RETURNS = {"outputSchema": {"type": "object", "properties": {"id": {}, "total": {}}}}


@pytest.mark.parametrize(
    ("before", "after", "holds"),
    [
        (listing(), listing(CHOICES), True),
        (listing(), listing({"$ref": "#/$defs/S"}, **{"$defs": {"S": CHOICES}}), True),
        (listing(), listing({"type": "string", "format": "date", "examples": ["x"]}), True),
        (listing(), {**listing(), **RETURNS, "title": "Get"}, True),
        (listing(CHOICES), listing({**CHOICES, "enum": ["paid", "open"]}), True),
        (listing(CHOICES), listing({**CHOICES, "enum": ["open"]}), False),
        (listing(CHOICES), listing(), False),
        (
            {**listing(), **RETURNS},
            {**listing(), "outputSchema": {"properties": {"id": {}}}},
            False,
        ),
        (listing(), listing({"type": "integer"}), False),
        (listing(), listing({"type": "string", "maxLength": 3}), False),
        (listing(), listing({"type": "string", "default": "open"}), False),
        (listing(), listing({"type": "string", "description": "New."}), False),
        (listing(), listing(required=["status"]), False),
        (listing(), listing(properties={"status": {"type": "string"}, "format": {}}), False),
    ],
)
def test_only_a_change_that_could_make_words_false_makes_them_stale(before, after, holds):
    written = Rewording(wording_fingerprint(Tool.of("shop", before)))
    assert written.is_for(Tool.of("shop", after)) == holds


def test_a_released_entry_outlives_a_new_enum_but_not_a_change_to_it():
    save_catalog(listing())
    save_overlay(get_order={"purpose": "Mine.", "drafted_by": "a model"})
    save_catalog({**listing(CHOICES), "annotations": {"readOnlyHint": True}})
    assert served("get_order").description == "Mine."
    rewrite()
    assert served("get_order").description == "Mine."
    save_catalog(listing({**CHOICES, "enum": ["open"]}))
    rewrite("--check", code=1)


def test_an_entry_retires_when_the_server_says_it(caplog):
    save_catalog(GET)
    words = {"limitations": "No payment details.", "parameters": {"order_id": "Such as ord_7."}}
    save_overlay(get_order={**words, "requests": ["where is my parcel"]})
    rewrite()
    source, before = served("get_order").definition, OVERLAY.read_text()
    save_catalog(source := {**source, "description": source["description"].replace(" ", "\n  ")})
    said = rewrite("--check").stdout
    assert "Retired" in said and "Delete it" not in said  # Its requests are still indexed.
    rewrite()
    tool = served("get_order")
    assert (tool.definition, tool.hints) == (source, ("where is my parcel",))
    assert OVERLAY.read_text() == before and "has changed" not in caplog.text
    run("report", "--catalog", "catalog.json", "--overlay", OVERLAY, "-o", "page.html")
    assert "It is retired" in Path("page.html").read_text()

    save_catalog({**GET, "description": "Get one order by its id. No payment details."})
    rewrite("--check", code=1)
    rewrite()
    assert OVERLAY.read_text().count("No payment details") == 1
    assert "UNVERIFIED: Such as ord_7." in entry("get_order").parameters["order_id"]


@pytest.mark.parametrize(
    ("other", "spent"),
    [("Ping.", True), ("Ping. More.", False), ("Ping. UNVERIFIED: More.", False)],
)
def test_an_overlay_that_adds_nothing_says_so(other, spent):
    ping = {"name": "ping", "description": "Ping.", "inputSchema": {"type": "object"}}
    save_catalog(GET, ping)
    save_overlay(get_order={"purpose": "Fetch one purchase."}, ping={"purpose": other})
    assert "Delete it" not in rewrite("--check").stdout
    save_catalog({**GET, "description": "Fetch one purchase."}, ping)
    said = rewrite("--check").stdout
    assert "1 retired, 1 served" in said and ("Delete it" in said) == spent


def test_a_draft_of_the_servers_own_words_is_stale_and_not_retired():
    save_catalog(GET)
    rewrite()
    save_catalog({**GET, "description": GET["description"] + " It is read from a cache."})
    rewrite("--check", code=1)
