import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.check import wordings
from toolsift.authoring.check.extraction import Context, in_instructions, in_result
from toolsift.authoring.check.extraction.words import same_thing
from toolsift.authoring.classifier import Classifier
from toolsift.config.sections.toolbox import SearchSettings
from toolsift.protocol.result import Result

CONTEXT = Context(
    frozenset({"scan_portfolio", "get_article", "publish_article"}),
    frozenset({"publish_article"}),
    Classifier(SearchSettings()),
)


def spot(payload, tool="scan_portfolio", *, error=False):
    text = payload if isinstance(payload, str) else json.dumps(payload)
    result = Result.of_error(text) if error else Result.of_text(text)
    return in_result(result, tool, {"id": "a-17"}, CONTEXT)


def only_the_plan(mentions):
    return mentions and all(same_thing(one.name, "saved impact plan") for one in mentions)


@pytest.mark.parametrize("payload", wordings.SAID, ids=str)
def test_a_prerequisite_is_found_and_named(payload):
    assert only_the_plan(spot(payload)), spot(payload)


@pytest.mark.parametrize("payload", wordings.RISK_MATRIX, ids=str)
def test_the_thing_need_not_be_a_familiar_one(payload):
    assert [same_thing(one.name, "risk matrix") for one in spot(payload)][:1] == [True]


@pytest.mark.parametrize("text", wordings.ERRORS)
def test_an_error_names_one_too(text):
    assert only_the_plan(spot(text, error=True)), spot(text, error=True)


@pytest.mark.parametrize("payload", wordings.ORDINARY, ids=lambda payload: str(payload)[:50])
def test_an_ordinary_payload_raises_none(payload):
    assert spot(payload) == []


@pytest.mark.parametrize("text", wordings.ORDINARY_ERRORS)
def test_an_ordinary_error_raises_none(text):
    assert spot(text, error=True) == []


@pytest.mark.parametrize("tool", ["read_text_file", "git_show", "getFileContents", "fetch"])
def test_a_file_may_say_anything(tool):
    assert [payload for payload in wordings.SAID if spot(payload, tool)] == []


def test_with_no_model_the_words_alone_are_read():
    result = Result.of_text("12 scanned. Publishing is blocked until a risk matrix is saved.")
    assert [one.name for one in in_result(result, "scan", {}, Context())] == ["risk matrix"]


def test_each_thing_in_a_list_is_its_own_prerequisite():
    found = spot("Publishing requires editor approval, a budget and a saved impact plan.")
    assert [one.name for one in found] == ["editor approval", "budget", "saved impact plan"]


def test_the_way_is_told_from_what_waits():
    [one] = in_instructions("Call save_impact_plan before publish_article.", CONTEXT)
    assert (one.tool, one.is_call, one.blocks) == ("save_impact_plan", True, ("publish_article",))
    [one] = in_instructions("An impact plan is required before you call publish_article.", CONTEXT)
    assert (one.tool, one.blocks) == (None, ("publish_article",))


@pytest.mark.parametrize(
    "other", ["rollback plan", "approval of the impact plan", "editor approval", "saved search"]
)
def test_a_different_thing_is_not_taken_for_the_plan(other):
    assert not same_thing(other, "saved impact plan")


pieces = st.sampled_from(
    [
        *[
            "requires",
            "next_step",
            "status",
            "missing",
            "name",
            "tool",
            "plan",
            "before",
            "call",
            "a_b",
        ],
        *':{"[#\n\0.é=',
    ]
)
texts = st.lists(pieces | st.text(max_size=3), max_size=8).map(" ".join) | pieces
values = st.recursive(
    texts | st.booleans() | st.none() | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
)


@given(values, st.booleans())
def test_whatever_is_found_has_a_name_and_a_quote(payload, error):
    assert all(one.name and one.quote for one in spot(payload, error=error))
