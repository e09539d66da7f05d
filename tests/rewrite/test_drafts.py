"""What rules and a model draft, and what is held back of it."""

import json
from pathlib import Path

import pytest

from tests.agent.endpoint import Failure, say
from tests.rewrite.kit import (
    FIND,
    GET,
    OVERLAY,
    by_model,
    draft,
    edit,
    entry,
    rewrite,
    run,
    save_catalog,
    served,
)
from tests.servers import scripted_entry
from toolsift.authoring.lint.rule import example
from toolsift.authoring.rewrite.draft import ToolFacts
from toolsift.authoring.rewrite.model import Tracer
from toolsift.base.tokens import estimate_tokens
from toolsift.catalog import Tool


def test_rules_sort_what_is_stated_and_ask_for_the_rest():
    docstring = "Cancel an order.\n\nArgs:\n    reason: Why, as shown to the customer."
    save_catalog(FIND, GET, example("cancel_order", docstring, reason=""))
    rewrite("--strict")
    assert served("find_orders").description == (
        "Find a customer's orders by status.\nUse when: the order id is not known.\n"
        "Limitations: Only orders of the last 24 months are covered."
    )
    assert "get_order" in entry("find_orders").texts["do_not_use_when"]
    cancel = served("cancel_order")
    assert cancel.description == "Cancel an order."
    assert cancel.parameters["reason"]["description"] == "Why, as shown to the customer."


def test_only_what_lint_reports_and_words_can_mend_is_asked():
    listing = example(
        "list_invoices",
        "List a customer's unpaid invoices. Returns the id and total of each, newest first.",
        customer_id="",
        since="The earliest date",
        status="One of open, late or void",
    )
    delete = example("delete_invoice", "Delete an invoice.", invoice_id="")
    save_catalog(FIND, listing, delete, example("archive_invoice", "Hide a paid invoice."))
    rewrite()
    asked = {
        (name, key): text.partition("TODO: ")[2]
        for name in ("find_orders", "list_invoices", "delete_invoice")
        for key, text in {**entry(name).texts, **entry(name).parameters}.items()
        if "TODO" in text
    }
    assert asked == {
        ("list_invoices", "since"): "In what format, and in which time zone?",
        ("delete_invoice", "purpose"): "What does it return, and what does it change besides?",
        ("delete_invoice", "limitations"): "Can it be undone, and what else is deleted with it?",
    }
    rewrite("--strict")
    assert "enum" not in OVERLAY.read_text() and "TODO" in entry("find_orders").parameters["limit"]
    Path("toolsift.yaml").write_text("lint: {ignore: [D, P301]}")
    rewrite()
    assert not any("TODO" in text for text in entry("delete_invoice").texts.values())
    assert not entry("list_invoices").parameters


@pytest.mark.parametrize("budget", [20, 60, 200])
def test_the_budget_holds_and_what_is_cut_is_on_record(budget):
    filler = [f"Shelf {n} is swept by robot {n}." for n in range(60)]
    limit = "Only paid orders are covered."
    save_catalog(example("ship", " ".join(["Ship an order to its customer.", *filler, limit])))
    assert "left_out" in rewrite("--max-tokens", budget).stdout
    text, cut = served("ship").description, entry("ship").remarks["left_out"]
    assert estimate_tokens(text) <= budget and limit in text
    assert all((sentence in text) != (sentence in cut) for sentence in filler)


@pytest.mark.parametrize(
    ("section", "sentence", "sound"),
    [
        ("limitations", "Only orders of the last 24 months.", True),
        ("limitations", "The limit is at most 50.", True),
        ("limitations", "Only orders of the last 12 months.", False),
        ("limitations", "Only orders of the last 50 months.", False),
        ("limitations", "Orders of the last 24 months are not covered.", False),
        ("limitations", "Only paid orders.", False),
        ("limitations", "Only open or paid orders.", True),
        ("limitations", "Requires an admin role.", False),
        ("purpose", "Find a customer's open or paid orders.", True),
        ("purpose", "Find a customer's orders in Shopify.", False),
        ("purpose", "Find orders by status or `created_at`.", False),
        ("use_when", "the user wants a customer's orders.", True),
        ("use_when", "the user wants up to ten orders.", False),
        ("do_not_use_when", "you have the id (get_order).", True),
        ("do_not_use_when", "you have the id (fetch_order).", False),
    ],
)
def test_a_sentence_is_sound_only_if_the_definition_says_it(section, sentence, sound):
    facts = ToolFacts(Tool.of("shop", FIND), neighbours=[Tool.of("shop", GET)])
    assert Tracer(facts).supports(section, sentence) == sound


def test_what_a_model_invents_is_marked_and_not_served(endpoint):
    save_catalog(FIND, GET)
    notes = {"limit": "At most 50. Use 0 for all.", "status": "Or `refunded`.", "sort": "By date."}
    endpoint.play(
        draft(
            purpose="Find orders and their invoices in Shopify.",
            do_not_use_when="you have the id (get_order).",
            limitations="At most 100 calls a minute.",
            parameters=[{"name": name, "note": note} for name, note in notes.items()],
            requests=["what has Ana bought"],
        )
    )
    rewrite("--tool", "*find*", *by_model(endpoint))
    assert "Get one order by its id." in endpoint.sent()
    tool = served("find_orders")
    assert tool.card.avoid_when == "you have the id (get_order)."
    assert tool.parameters["limit"]["description"] == "At most 50."
    assert (list(tool.parameters), tool.hints) == (["status", "limit"], ("what has Ana bought",))
    for invented in ("Shopify", "100 calls", "0 for all", "refunded"):
        assert invented in OVERLAY.read_text() and invented not in json.dumps(tool.definition)
    edit("UNVERIFIED: At most 100", "At most 100")
    assert "100 calls" in served("find_orders").card.limitations


def test_a_models_draft_is_paid_for_once_and_yields_to_the_author(endpoint):
    save_catalog(GET)
    rewrite("--strict")
    edit("TODO: Which requests call for it?", "you have its number.")
    endpoint.play(draft(use_when="the user wants one order.", requests=["show 17", "open 18"]))
    rewrite(*by_model(endpoint))
    edit("      - open 18\n", "")
    rewrite()
    rewrite(*by_model(endpoint))
    assert len(endpoint.requests) == 1
    rewrite("--model", "another", "--base-url", endpoint.base_url())
    assert len(endpoint.requests) == 2
    tool = served("get_order")
    assert (tool.card.use_when, tool.hints) == ("you have its number.", ("show 17",))


def for_get_order(reply):
    def step(body):
        return reply if 'Tool: {"name":"get_order"' in str(body) else draft(requests=["mine"])

    return step


def test_an_unusable_reply_falls_back_to_rules(endpoint):
    save_catalog(FIND, GET)
    endpoint.play(for_get_order(say("Sure! Here it is.")))
    result = rewrite("--json", *by_model(endpoint), code=3)
    assert json.loads(result.stdout)["failed"] == ["shop__get_order"]
    assert entry("get_order").remarks["drafted_by"] == "rules"
    assert entry("find_orders").requests == ("mine",)


def test_drafts_made_before_the_model_fails_are_saved(endpoint, monkeypatch):
    monkeypatch.setattr("toolsift.authoring.rewrite.model.AT_ONCE", 1)
    save_catalog(FIND, GET)
    endpoint.play(for_get_order(Failure(401)))
    rewrite(*by_model(endpoint), code=1)
    assert entry("find_orders").requests == ("mine",)


def test_a_live_server_is_rewritten_into_the_configs_overlay_without_its_secrets(endpoint):
    secret = "s3cr3t-value-991"
    leaky = {**GET, "description": f"Get one order\u202e by its id. The key is {secret}."}
    server = {**scripted_entry(tools=[leaky]), "env": {"API_KEY": secret}}
    config = {"mcpServers": {"shop": server}, "overlays": ["words/shop.yaml"]}
    Path("toolsift.yaml").write_text(json.dumps(config))
    endpoint.play(draft(use_when="the user wants one order."))
    assert "To serve it" not in run("rewrite", *by_model(endpoint)).stdout
    for text in (endpoint.sent(), Path("words/shop.yaml").read_text()):
        assert "Get one order by its id" in text and secret not in text
    assert "Use when: the user wants one order." in run("describe", "shop__get_order").stdout


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--verify", "needs --queries"),
        ("--queries q.csv", "for --verify"),
        ("--check --model m", "changes nothing"),
        ("--check", "Cannot read"),
        ("--tool get_ordr", "get_order"),
    ],
)
def test_bad_usage_is_explained(options, complaint):
    save_catalog(GET)
    assert complaint in rewrite(*options.split(), code=2).stderr
    assert not OVERLAY.exists()
