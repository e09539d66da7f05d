"""The HTML report, opened in Chromium."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.agent.endpoint import ScriptedEndpoint, say
from tests.check.publisher import Publisher
from tests.needs import ROOT
from tests.report.browser import pages
from tests.rewrite.kit import by_model, run, save_catalog, save_overlay, save_queries
from toolsift.authoring.lint.rule import example

HOSTILE = (
    '<img src=x onerror="window.ran=1">',
    "</pre></td></script><script>window.ran=1</script>",
    '"><svg onload="window.ran=1">',
    "</title></style><iframe src=//127.0.0.1:9></iframe><!--",
    "{{ 7*7 }} {% raw %} [x](javascript:window.ran=1)",
)
MANY = [example(f"get_{n:02}", f"Get record {n}. " + "It has a field. " * n) for n in range(30)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLSIFT_MODEL", "none")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def visit():
    with pages() as (open_page, troubles):
        yield open_page
    assert troubles == []


def report(*options, code=0):
    return run("report", "--catalog", "catalog.json", *options, code=code)


def tool_names(page):
    return page.locator("#tools tbody th").all_text_contents()


@pytest.mark.parametrize("policy_holds", [True, False])
def test_hostile_text_stays_text_in_every_section(visit, policy_holds):
    text = " ".join(HOSTILE)
    twins = [example(name, f"Search information. {text}", **{text: text}) for name in "ab"]
    save_catalog(*twins, example(HOSTILE[0], "Get\u202e it."))
    save_overlay(a={"purpose": f"Search refunds. {text}", "requests": [text]})
    save_queries(a=["search refunds"], b=[f"search information {text}"])
    labelled = ("--catalog", "catalog.json", "--queries", "queries.jsonl")
    run("eval", "retrieval", *labelled, "-o", "found.json")
    run("eval", "ablation", *labelled, "--overlay", "overlay.yaml", "-o", "mixes.json")
    with ScriptedEndpoint(lambda _: say({"tool": "none"})) as endpoint:
        for name in ("one.jsonl", "two.jsonl"):
            run("eval", "selection", *labelled, *by_model(endpoint), "--constrained", "-o", name)
    publisher = Publisher(Path.cwd())
    publisher.says(f"Next step: a saved plan {text} is required before publishing.")
    publisher.check("-o", "check.json")
    publisher.config_file.unlink()
    evals = [f"--eval={name}" for name in ("found.json", "mixes.json", "one.jsonl", "two.jsonl")]
    report("--overlay", "overlay.yaml", "--check", "check.json", "--title", text, *evals)

    page = visit(bypass_csp=not policy_holds)
    assert page.locator("section").count() == 9
    assert page.title() == text
    assert page.evaluate("window.ran") is None
    assert page.locator("img, iframe, body script, [onload], [onerror]").count() == 0
    assert page.locator("a:not([href^='#'])").count() == 0
    for section in ("#tools", "#rewrites"):
        assert text in page.locator(section).text_content()
    assert "\u202e" not in page.content()
    assert r"Get\u202e it." in page.locator("#tools").text_content()


def test_tools_are_sorted_filtered_paged_and_opened_by_keyboard(visit):
    save_catalog(*MANY)
    report()
    page = visit()
    tools, keys = page.locator("#tools"), page.keyboard
    keys.press("Tab")
    expect(page.get_by_text("Skip to the report")).to_be_focused()

    tools.get_by_role("button", name="Tokens").press("Enter")
    assert tool_names(page) == [f"shop__get_{n:02}" for n in range(29, 4, -1)]
    keys.press("Space")
    assert tool_names(page)[0] == "shop__get_00"
    expect(tools.locator("[aria-sort=ascending]")).to_have_text("Tokens")

    tools.get_by_role("button", name="Next").press("Enter")
    expect(tools.get_by_role("status")).to_have_text("26–30 of 30")
    expect(tools.get_by_role("button", name="Next")).to_be_focused()

    tools.get_by_role("searchbox").focus()
    keys.type("RECORD 17")
    assert tool_names(page) == ["shop__get_17"]
    expect(tools.locator("pre").first).to_be_hidden()
    for _ in range(20):
        if page.evaluate("document.activeElement.textContent") == "shop__get_17":
            break
        keys.press("Tab")
    keys.press("Enter")
    expect(tools.locator("pre").first).to_be_visible()


def test_twins_are_on_the_map_and_link_to_their_rows(visit):
    source = ROOT / "examples/rewrite"
    files = {"catalog": "catalog.json", "overlay": "overlay.yaml", "queries": "queries.csv"}
    run("report", *(f"--{flag}={source / name}" for flag, name in files.items()))
    page = visit()
    assert page.locator(".map .chord").count() == 1
    # By words alone the overlay mends four requests, and others still go astray.
    expect(page.locator("#group-0")).to_contain_text("reworded, but search still mixes them up")
    expect(page.locator(".verdict")).to_contain_text("fixed 4 and broke 0")
    page.locator("#group-0").get_by_role("link", name="acme__search_crm").press("Enter")
    expect(page.locator("#tools").get_by_role("button", name="acme__search_crm")).to_be_focused()


def test_a_servers_link_shows_only_its_tools(visit):
    servers = [{"name": "big", "tools": MANY}, {"name": "small", "tools": MANY[:1]}]
    Path("catalog.json").write_text(json.dumps({"version": 1, "servers": servers}))
    report()
    page = visit()
    assert page.locator("#tokens tbody th").all_inner_texts() == ["big", "small"]
    page.locator("#tokens").get_by_role("link", name="small").click()
    assert tool_names(page) == ["small__get_00"]


def test_it_is_whole_without_scripts_and_fits_a_phone(visit):
    save_catalog(*MANY, example("long", "x" * 3000))
    report()
    assert len(tool_names(visit(java_script_enabled=False))) == 31
    phone = visit(viewport={"width": 375, "height": 700})
    assert phone.evaluate("document.documentElement.scrollWidth") <= 375


def test_check_writes_its_own_page(visit):
    publisher = Publisher(Path.cwd())
    publisher.says("A saved impact plan is required before publishing.")
    publisher.check("--html", "toolsift-report.html")
    page = visit()
    assert page.locator(".gate .tag").all_text_contents() == ["passed"] * 4 + ["failed"]
    expect(page.locator(".gate.fail")).to_contain_text("A saved impact plan is required")


def test_a_tool_that_the_config_renames_keeps_its_effect_on_search():
    save_catalog(*(example(name, "Search information.") for name in ("search_a", "search_b")))
    save_overlay(search_b={"purpose": "Search refunds."})
    save_queries(search_b=["search refunds"])
    config = {"overlays": ["overlay.yaml"], "tools": {"shop__search_b": {"name": "search_z"}}}
    Path("toolsift.yaml").write_text(json.dumps(config))
    report("--config", "toolsift.yaml", "--queries", "queries.jsonl")
    html = Path("toolsift-report.html").read_text(encoding="utf-8")
    assert 'data-show="tool=shop__search_b">1 better' in html


def test_a_key_that_a_server_echoes_is_masked():
    servers = {"shop": {"command": "shop", "env": {"API_KEY": "hunter2-hunter2"}}}
    Path("mcp.json").write_text(json.dumps({"mcpServers": servers}))
    save_catalog(example("get", "Signed in by hunter2-hunter2."))
    report("--config", "mcp.json")
    html = Path("toolsift-report.html").read_text()
    assert "Signed in by [masked]" in html and "hunter2" not in html


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("[]", "is not the result of an eval"),
        ('{"metrics": {"hit@1": "high"}}', "is damaged at"),
        ('{"version": 9, "metrics": {}}', "Upgrade toolsift"),
        ('{"format": "toolsift-check"}', "Give it to --check"),
    ],
)
def test_a_file_that_is_no_eval_is_explained(content, complaint):
    Path("run.json").write_text(content)
    assert complaint in run("report", "--eval", "run.json", code=2).stderr


def test_an_input_is_never_overwritten():
    save_catalog(*MANY)
    before = Path("catalog.json").read_bytes()
    assert "would overwrite" in report("-o", "catalog.json", code=2).stderr
    assert Path("catalog.json").read_bytes() == before
