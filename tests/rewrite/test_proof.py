"""`eval ablation` and `rewrite --verify`."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.agent.endpoint import say
from tests.needs import ROOT
from tests.rewrite.kit import (
    OVERLAY,
    by_model,
    draft,
    entry,
    rewrite,
    run,
    save_catalog,
    save_overlay,
    save_queries,
    served,
)
from toolsift.authoring.lint.rule import example
from toolsift.catalog.overlay import read_overlay

TWINS = [example(name, "Search information.") for name in ("alpha", "beta")]


def ablation(*options, queries="queries.jsonl", code=0):
    files = ("--catalog", "catalog.json", "--overlay", OVERLAY, "--queries", queries)
    return run("eval", "ablation", *files, *options, code=code)


def variants(*options, **more):
    found = json.loads(ablation("--json", *options, **more).stdout)
    return found, {variant["name"]: variant for variant in found["variants"]}


def verdicts(*options):
    result = rewrite("--verify", "--queries", "queries.jsonl", "--json", *options)
    found = json.loads(result.stdout)["verification"]["verdicts"]
    return {name.removeprefix("shop__"): each["rejected"] for name, each in found.items()}


def test_twins_are_flagged_and_told_apart_once_the_author_fills_the_gaps(monkeypatch):
    monkeypatch.delenv("TOOLSIFT_MODEL")
    source = ROOT / "examples/rewrite"
    shutil.copy(source / "catalog.json", ".")
    Path("toolsift.yaml").write_text("overlays: [overlay.yaml]")

    def pairs():
        options = ("--catalog", "catalog.json", "--config", "toolsift.yaml", "--shown", "--json")
        findings = json.loads(run("lint", *options).stdout)["findings"]
        return [each["tools"] for each in findings if each["rule"] == "confusable-tools"]

    def measured():
        _, by_name = variants("--mix", "purpose", queries=source / "queries.csv")
        return by_name["original"]["retrieval"], by_name["full"]["retrieval"]

    rewrite()
    assert pairs() == [["acme__search_kb", "acme__search_crm"]]
    assert "that search_crm does not" in read_overlay(OVERLAY)["acme__search_kb"].texts["purpose"]
    before, drafted = measured()
    assert drafted["metrics"] == before["metrics"] and before["metrics"]["hit@1"] < 0.9

    shutil.copy(source / "overlay.yaml", OVERLAY)
    assert "TODO" not in rewrite().stdout
    assert pairs() == []
    _, filled = measured()
    assert filled["metrics"]["hit@1"] > 0.9 and filled["comparison"]["regressions"] == []


def test_each_component_is_credited_with_what_it_finds():
    aside = "Any text, though invoices, refunds or a chargeback seldom turn up here."
    save_catalog(example("alpha", "Search information.", text=aside), TWINS[1])
    notes = {"purpose": "Search invoices.", "use_when": "refunds", "limitations": "No drafts."}
    save_overlay(beta={**notes, "requests": ["chargeback dispute", "Seen before?"]})
    texts = ["invoices", "refunds", "chargeback", "seen  BEFORE"]
    save_queries(beta=texts, alpha=["search information about invoices"], none=["hello"])
    found, by_name = variants("-o", "run.json")
    fixed = {n: v["retrieval"]["comparison"]["fixed"] for n, v in list(by_name.items())[1:]}
    assert fixed == {
        "purpose": ["beta-1"],
        "purpose+guidelines": ["beta-1", "beta-2"],
        "purpose+limitations": ["beta-1"],
        "purpose+guidelines+limitations": ["beta-1", "beta-2"],
        "full": ["beta-1", "beta-2", "beta-3"],
    }
    assert by_name["purpose"]["tokens"] < by_name["purpose+limitations"]["tokens"]
    assert (found["seen"], found["queries"], found["stages"]) == (["beta-4"], 5, None)
    assert json.loads(Path("run.json").read_text()) == found


def test_a_regression_is_named_with_the_tool_that_won():
    save_catalog(example("alpha", "Search the invoices and mail."), TWINS[1])
    save_overlay(beta={"purpose": "Search invoices.", "tags": ["invoices"]})
    save_queries(alpha=["search invoices"])
    assert "shop__alpha from 1 to 2; shop__beta won" in ablation().stdout
    test = variants()[1]["full"]["retrieval"]["comparison"]
    assert (test["regressions"], test["p_value"]) == (["alpha-1"], 1.0)


def chooser(body):
    """Takes the tool whose guidance names the request, and is put off by a vague limitation."""
    listing, _, request = body["messages"][-1]["content"].partition("Request: search ")
    for name, text in re.findall(r"(shop__\w+): (.*?)(?=shop__|\Z)", listing, re.DOTALL):
        if request.split()[0] in text.partition("\n")[2] and "may fail" not in text:
            return say({"tool": name})
    return say({"tool": "shop__alpha"})


def test_selection_finds_the_best_mix_and_its_stages_can_be_served(endpoint):
    save_catalog(*TWINS)
    save_overlay(beta={"use_when": "refunds or invoices", "limitations": "It may fail."})
    save_queries(beta=["search refunds", "search invoices"], alpha=["search information"])
    endpoint.play(chooser)
    options = (*by_model(endpoint), "--constrained", "--replies", "replies")
    found, by_name = variants(*options)
    passed = {name: each["selection"]["success"]["passed"] for name, each in by_name.items()}
    assert passed == dict.fromkeys(passed, 1) | {"purpose+guidelines": 3}
    assert found["stages"]["selection"]["comparison"]["fixed"] == ["beta-1", "beta-2"]

    endpoint.play(chooser)
    text = ablation(*options).stdout
    assert not [body for body in endpoint.requests if "response_format" in body]
    Path("toolsift.yaml").write_text("overlays: [overlay.yaml]\n" + text.partition("config:")[2])
    files = ("--catalog", "catalog.json", "--config", "toolsift.yaml")
    selection = ("eval", "selection", *files, "--queries", "queries.jsonl", "--constrained")
    run(*selection, *by_model(endpoint), "--fail-under", 1)
    assert "may fail" in run("describe", "shop__beta", *files).stdout


def test_what_cannot_be_measured_is_said():
    save_catalog(*TWINS)
    save_overlay(alpha={"purpose": "Search mail."}, beta={"requests": ["search invoices"]})
    save_queries(beta=["Search invoices."])
    assert "never saw" in ablation(code=2).stderr
    save_queries(beta=["search bills"])
    assert "not a mix" in ablation("--mix", "purpose+tone", code=2).stderr
    save_catalog(example("alpha", "Search anew."), TWINS[1])
    assert "Stale, so not measured: shop__alpha" in ablation(code=3).stderr
    save_catalog(example("alpha", "Search anew."))
    assert "No entry" in ablation(code=2).stderr


@pytest.fixture
def office():
    plain = [example(name, "Search information.") for name in ("alpha", "beta", "gamma")]
    mail = example("mail", "Search the mail of the whole team, with attachments.")
    wiki = example("wiki", "Search handbook pages.")
    save_catalog(*plain, mail, wiki, example("clock", "Tell the time."))
    save_overlay(
        beta={"purpose": "Search invoices."},
        gamma={"purpose": "Search contracts and attachments.", "tags": ["attachments"]},
        wiki={"purpose": "Look things up."},
        clock={"purpose": "Give the hour."},
    )
    save_queries(
        beta=["search invoices"],
        gamma=["search contracts"],
        mail=["search attachments"],
        wiki=["search handbook pages"],
    )


def test_verify_serves_only_what_does_no_harm(office):
    assert verdicts() == {
        "alpha": "It changes nothing yet.",
        "beta": "",
        "gamma": "It harms shop__mail, on query mail-1.",
        "mail": "It changes nothing yet.",
        "wiki": "Its own queries fare worse: query wiki-1.",
        "clock": "",
    }
    rewrite()
    assert served("beta").description == "Search invoices."
    assert served("gamma").description == "Search information."
    assert entry("gamma").texts["purpose"] == "Search contracts and attachments."
    assert [change["id"] for change in variants()[0]["changes"]] == ["beta-1"]


def test_verify_keeps_an_entry_that_helps_more_than_it_harms(office):
    save_queries(gamma=["search contracts", "find contracts"], mail=["search attachments"])
    assert verdicts()["gamma"] == ""
    save_queries(gamma=["search contracts"], mail=["search attachments"])
    assert verdicts()["gamma"] == "It harms shop__mail, on query mail-1."


def test_verify_judges_a_mended_entry_again_and_only_those_asked_for(office):
    verdicts()
    text = OVERLAY.read_text().replace(" and attachments", "").replace("- attachments", "- deals")
    OVERLAY.write_text(text)
    assert verdicts("--tool", "shop__gamma") == {"gamma": ""}
    assert served("gamma").description == "Search contracts."
    assert "rejected" in entry("wiki").remarks


def test_a_judge_sees_the_gain_of_words_that_search_does_not_read(endpoint):
    save_catalog(*TWINS)
    save_overlay(beta={"limitations": "Covers invoices only."})
    save_queries(beta=["search invoices information"])

    def verdict(*options):
        told = rewrite("--verify", "--queries", "queries.jsonl", "--json", *options)
        return json.loads(told.stdout)["verification"]["verdicts"]["shop__beta"]

    assert verdict() == {"helps": [], "rejected": ""}
    endpoint.play(chooser)
    judged = verdict(*by_model(endpoint, "--judge"), "--constrained")
    assert judged == {"helps": ["beta-1"], "rejected": ""}


def test_without_labels_the_model_writes_queries_and_never_sees_the_rewrite(endpoint):
    save_catalog(*TWINS)
    save_overlay(beta={"purpose": "Search invoices of Zanzibar."})

    def writer(body):
        if "test requests" not in str(body):
            return draft(requests=["search bills"])
        beta = 'Tool: {"name":"beta"' in str(body)
        return say({"requests": ["search invoices", "Search bills!"] if beta else ["information"]})

    endpoint.play(writer)
    result = rewrite("--verify", "--tool", "shop__beta", "--json", *by_model(endpoint))
    found = json.loads(result.stdout)["verification"]
    assert (found["queries"], found["seen"]) == (2, ["shop__beta-2"])
    assert found["verdicts"] == {"shop__beta": {"helps": ["shop__beta-1"], "rejected": ""}}
    assert "Zanzibar" not in json.dumps(endpoint.requests)


def test_an_ablation_is_saved_though_its_printing_fails(monkeypatch):
    def closed_pipe(*_):
        raise BrokenPipeError

    save_catalog(example("get_order", "Get one order."))
    save_overlay(get_order={"purpose": "Fetch a single order."})
    save_queries(get_order=["find my order"])
    monkeypatch.setattr("toolsift.cli.common.print_json", closed_pipe)
    labelled = ("--catalog", "catalog.json", "--queries", "queries.jsonl", "--overlay", OVERLAY)
    with pytest.raises(BrokenPipeError):
        run("eval", "ablation", *labelled, "--json", "-o", "run.json")
    assert json.loads(Path("run.json").read_text())["queries"] == 1
