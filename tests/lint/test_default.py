"""What lint reports unasked, and how a project changes that."""

import json
import shlex
import sys

import pytest

from tests.lint.corpus import GOOD, catalog
from tests.lint.test_command import folder, invoke, lint  # noqa: F401
from toolsift.authoring import lint as linting
from toolsift.authoring.classifier import Classifier
from toolsift.authoring.lint.rule import example
from toolsift.authoring.lint.selection import selected
from toolsift.config import Config
from toolsift.config.sections.toolbox import SearchSettings

READ_ONLY = {"annotations": {"readOnlyHint": True}}
THIN = [example("get_order", "Get an order."), example("list_invoices", "List invoices.")]
PLAIN = [
    example("whoami", "The signed-in user's name, email and workspace id. Call this when the user "
            "says 'me' or 'my'."),
    example("refund_payment", "Sends money back to the card for a captured payment. If the payment "
            "hasn't been captured yet, void_payment avoids the fee.",
            payment_id="From the receipt"),
    example("convert", "Converts an amount at yesterday's ECB closing rate. Good enough for "
            "estimates, not for invoicing."),
]  # fmt: skip


@pytest.fixture(params=["words", "encoder"])
def classifier(request, monkeypatch):
    monkeypatch.delenv("TOOLSIFT_MODEL")
    return Classifier(SearchSettings() if request.param == "encoder" else None)


def shown(tools, classifier=None, **settings):
    given = catalog(shop=tools)
    report = linting.lint(given, classifier=classifier)
    return selected(report, given, Config(lint=settings).lint)


def codes(report):
    return [each.code for each in report.findings]


def test_the_weights_fit_the_default_encoder(monkeypatch):
    """To renew them: scripts/run --bench python training/classifier.py"""
    monkeypatch.delenv("TOOLSIFT_MODEL")
    encoder = Classifier(SearchSettings()).encoder
    assert encoder is not None
    own = SearchSettings(model="theirs", base_url="http://127.0.0.1:9/v1")
    assert Classifier(own).encoder is encoder


def test_another_search_model_fetches_nothing_and_breaks_nothing(monkeypatch, tmp_path):
    monkeypatch.setenv("TOOLSIFT_MODEL", "theirs")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    report = shown(THIN, Classifier(SearchSettings()))
    assert (codes(report), report.by_encoder) == (["D102"], False)
    assert not (tmp_path / "hub").exists()


def test_good_plain_prose_is_clean(classifier):
    report = shown(PLAIN, classifier)
    assert codes(report) == []
    whoami, refund, convert = (tool.smells for tool in report.tools)
    assert "guidelines" not in whoami + refund
    assert "limitations" not in convert


@pytest.mark.parametrize(
    "limit",
    ["cannot change the subject.", "titles only.", "one ticket at a time.",
     "only the given fields change."],
)  # fmt: skip
def test_a_label_settles_a_limit(classifier, limit):
    tool = example("update_ticket", f"Change a ticket's status or assignee.\nLimitations: {limit}")
    assert "limitations" not in shown([tool], classifier).tools[0].smells


@pytest.mark.parametrize(
    ("code", "name", "text", "more"),
    [
        ("D102", "manage_records", "Manage records in the system. Use when: the user wants to work "
         "with stored business entries. Limitations: only supports supported record types.", {}),
        ("D108", "find_orders", "Find a customer's paid orders. Use when: it is relevant. "
         "Limitations: some restrictions may apply.", {}),
        ("D110", "delete_customer", "Fetch a customer's profile by id. Returns the email.", {}),
        ("D110", "get_invoice", "Permanently removes an invoice from the ledger.", {}),
        ("D110", "unlock_gate", "Locks the garden gate and returns the time.", {}),
        ("D110", "enable_alerts", "Turns off all alerts of a device.", {}),
        ("D112", "get_temperature", "Gives tomorrow's temperature in Celsius. All figures are in "
         "Fahrenheit.", {}),
        ("D111", "inbox", "List the new messages. It also marks each one as read.", READ_ONLY),
        ("D112", "close_account", "Deletes an account. This cannot be undone. It can be restored "
         "from the trash.", {}),
        ("D112", "find_books", "Search the library by author. Returns up to 10 results. Returns "
         "up to 200 results per call.", {}),
    ],
)  # fmt: skip
def test_well_formed_nonsense_is_one_finding_and_scores_low(classifier, code, name, text, more):
    report = shown([example(name, text) | more, GOOD[1].tool().definition], classifier)
    assert [each.code for each in report.findings if each.code[0] == "D"] == [code]
    assert report.tools[0].score < report.tools[1].score - 0.5


def test_a_finding_quotes_the_whole_sentence():
    sentence = f"Fetch a customer's profile by id, with {'their name, ' * 20}and their plan."
    (finding,) = shown([example("delete_customer", sentence, id="")]).findings
    assert finding.evidence == f'"{sentence}"'


def test_a_thin_opening_is_told_from_a_thin_description():
    rest = "Reserves a slip for a boat between two dates. Returns the reservation."
    text = f"Create a booking. {rest}"
    (finding,) = shown([example("create_booking", text, vessel_id="", berth_id="")]).findings
    assert finding.message.startswith("The first sentence") and "Replace it" in finding.fix
    assert "D102" not in codes(shown([example("create_booking", rest, vessel_id="", berth_id="")]))


def test_one_cause_is_one_finding():
    (finding,) = shown(THIN).findings
    assert (finding.code, finding.tools) == ("D102", ("shop__get_order", "shop__list_invoices"))
    assert codes(shown(THIN, strict="D102")) == ["D102", "D102"]


def test_guidance_is_asked_for_only_beside_a_neighbour():
    listing = example("list_issues", "List a repository's open bugs and feature requests by age.")
    search = example(
        "search_issues", "Search titles and comments across an organization's tracker."
    )
    assert "D103" not in codes(shown([listing]))
    (finding,) = (each for each in shown([listing, search]).findings if each.code == "D103")
    assert "search_issues" in finding.fix


def test_limits_are_asked_of_a_delete_and_never_of_a_deprecated_tool():
    text = "Delete a volume snapshot from the regional cold storage vault."
    delete = example("delete_snapshot", text, id="")
    restore = example(
        "restore_snapshot", "Roll a disk back to a snapshot, losing later writes.", id=""
    )
    assert codes(shown([delete])) == [] and codes(shown([delete, restore])) == ["D104"]
    final = example("delete_snapshot", f"{text} This cannot be undone.", id="")
    assert codes(shown([final, restore])) == []
    assert "D104" not in codes(shown([example("read", "Read a file. DEPRECATED.")], strict=True))


@pytest.mark.parametrize(
    ("code", "tools"),
    [
        ("T402", [example("tabs", "Manage tabs.", action={"enum": ["list", "new", "close"]})]),
        ("N201", [example("search", "Search."), example("search_users", "Search users by name.")]),
    ],
)
def test_faults_that_show_only_beside_other_words(code, tools):
    assert code in codes(shown(tools))


def test_a_plain_sentence_is_enough_where_the_schema_explains_the_rest():
    notes = {"key": "The issue's key, such as WEB-7", "text": "In Markdown"}
    assert codes(shown([example("add_comment", "Add a comment.", **notes)])) == []
    assert "D102" in codes(shown([example("add_comment", "Add a comment.", key="", text="")]))


def test_only_a_parameter_whose_name_tells_nothing_needs_a_note():
    text = "Search the shelves for a title and return its call number."
    assert codes(shown([example("find_book", text, title="", branch_code="")])) == []
    assert codes(shown([example("find_book", text, title="", k="")])) == ["D105"]


def test_missing_annotations_are_counted_and_not_listed():
    report = shown([PLAIN[0] | READ_ONLY, PLAIN[1], PLAIN[2] | READ_ONLY])
    assert (codes(report), report.unannotated) == ([], 1)


def test_nothing_is_embedded_unless_a_rule_reads_descriptions(classifier):
    rules = linting.choose_rules(["P,S,X"])
    assert not linting.lint(catalog(shop=PLAIN), rules=rules, classifier=classifier).by_encoder


def test_one_bare_parameter_of_three_is_not_most():
    optional = {"type": "number", "default": 0, "description": "How many lines to keep"}
    tool = example("read", "Read a file.", ref="", head=optional, tail=optional)
    assert "D105" not in codes(shown([tool], strict=True))


def test_the_unit_that_is_suggested_fits_the_sample_value():
    tool = example("scrape", "Scrape.", waitFor={"type": "number", "description": "Try 5000"})
    (finding,) = (each for each in shown([tool], strict="P303").findings if each.code == "P303")
    assert "milliseconds" in finding.fix


def found(result):
    return [(f["code"], *f["tools"]) for f in json.loads(result.stdout)["findings"]]


def test_a_project_sets_rules_for_all_tools_and_for_one(lint, folder):  # noqa: F811
    (folder / "toolsift.yaml").write_text(
        "mcpServers: {x: {command: '${NOT_SET}'}}\n"
        "lint:\n  ignore: [unclear-purpose]\n  strict: [T406]\n"
        "  tools:\n    get_*: {ignore: T, strict: D102}\n"
    )
    assert found(lint(THIN, "--json")) == [("D102", "kb__get_order"), ("T406", "kb__list_invoices")]
    assert len(found(lint(THIN, "--json", "--select", "D102"))) == 2
    (folder / "toolsift.yaml").write_text("lint: {ignore: [unclear-porpose]}")
    assert "Did you mean unclear-purpose" in lint(THIN, code=2).stderr


def test_a_baseline_passes_a_new_good_tool_and_fails_a_new_thin_one(lint):  # noqa: F811
    lint(THIN, "--write-baseline", "known.json")
    lint([*THIN, *PLAIN], "--baseline", "known.json")
    result = lint(
        [*THIN, example("get_tax", "Get tax.")], "--baseline=known.json", "--json", code=1
    )
    assert found(result) == [("D102", "kb__get_tax")]


SERVER = '''from mcp.server.mcpserver import MCPServer

server = MCPServer("shop")


@server.tool()
def get_order() -> str:
    """Get an order."""
    return ""


server.run()
'''


def test_a_finding_points_at_the_script_of_a_command(folder):  # noqa: F811
    (folder / "shop.py").write_text(SERVER)
    result = invoke("--command", shlex.join([sys.executable, "shop.py"]), "--format", "github")
    assert result.stdout.startswith("::warning file=shop.py,line=7,title=D102")


def test_a_snapshot_points_at_the_source_that_is_named(lint, folder):  # noqa: F811
    (folder / "src").mkdir()
    (folder / "src" / "a.ts").write_text('const a = "get_order";\nserver.tool(\n  "get_order", f)')
    assert "src/a.ts:3" in lint(THIN, "--source", "src").stdout
    assert "absent" in lint(THIN, "--source", "absent", code=2).stderr


def test_an_overlay_is_linted_in_place_of_the_text(lint, folder):  # noqa: F811
    from typer.testing import CliRunner

    from toolsift.cli.main import app

    assert found(lint(THIN[:1], "--json")) == [("D102", "kb__get_order")]
    CliRunner().invoke(app, ["rewrite", "--catalog", "tools.json", "-o", "overlay.yaml"])
    overlay = folder / "overlay.yaml"
    better = "Fetch a purchase with its line items, totals and delivery status."
    overlay.write_text(overlay.read_text().replace("Get an order.", better))
    assert found(lint(THIN[:1], "--json", "--overlay", overlay)) == []
    assert "do not apply" in lint(THIN[1:], "--overlay", overlay).stderr


@pytest.mark.parametrize(
    "described",
    [
        {"social_lists": "List all lists.", "social_followers": "List followers of an account."},
        {
            "get_addons_with_updates": "Get addons that have available updates",
            "get_addons_with_errors": "Get all addons with errors",
        },
        {"get_run": "Get the details of a run.", "get_dataset": "Get a dataset by its name."},
        {"whoami": "Identify the signed-in user."},
    ],
)
def test_a_verb_that_is_a_noun_and_a_lone_command_mislead_no_rule(classifier, described):
    report = shown([example(*each) for each in described.items()], classifier)
    assert not {"N201", "D110"} & {*codes(report)}
