# ruff: noqa: E501
import pytest

from tests.lint.corpus import TWINS, catalog
from toolsift.authoring.evaluate.queries import Query
from toolsift.authoring.lint import choose_rules, lint
from toolsift.authoring.lint.rule import example
from toolsift.search.offline import build_index

RULE = choose_rules(["N201"])


def pairs(tools, **options):
    return {pair.tools: pair for pair in lint(tools, rules=RULE, **options).pairs}


@pytest.fixture
def by_words(monkeypatch):
    monkeypatch.setenv("TOOLSIFT_MODEL", "none")


def test_twins_are_flagged_with_a_request_that_goes_astray(by_words):
    tools = catalog(kb=TWINS)
    report = lint(tools, rules=RULE, index=build_index(tools))
    (finding,) = report.findings
    (astray,) = report.pairs[0].astray
    assert set(finding.tools) == {astray.meant, astray.got} == {t.name for t in tools}
    assert astray.request == "Search information."
    assert not report.by_meaning


def test_twins_are_told_apart_once_the_author_fills_the_gaps(by_words):
    meant = {
        "steps in the setup manual": "kb__search_docs",
        "an old complaint": "kb__search_tickets",
    }

    def right(tools):
        index = build_index(tools)
        return sum(index.search([text], limit=1)[0].name == name for text, name in meant.items())

    filled = catalog(
        kb=[
            example("search_docs", "Search information. Use when: you need a setup manual."),
            example("search_tickets", "Search information. Use when: you need a past complaint."),
        ]
    )
    assert not pairs(filled)
    assert right(catalog(kb=TWINS)) < right(filled) == 2


def test_twins_on_two_servers_with_unrelated_names():
    tools = catalog(
        a=[example("alpha", "Search information.")], b=[example("beta", "search information")]
    )
    assert pairs(tools)["a__alpha", "b__beta"].reason == "same"


@pytest.mark.parametrize(
    ("one", "other", "reason"),
    [
        (("find_client", "Find a client by email."), ("lookup_customer", "Look up a customer by email."), "same"),
        (("buscar_a", "Busca informações."), ("buscar_b", "Pesquisa informações."), "same"),
        (("a", "搜索信息"), ("b", "搜索信息"), "same"),
        (("get_comments", "Get a page's comments."), ("get_inline_comments", "Get a page's inline comments."), "narrower"),
        (("find_book", "Finds books."), ("search_books", "Search the catalogue by title or author."), "narrower"),
        (("add_watcher", "Add a watcher to an issue."), ("remove_watcher", "Remove a watcher from an issue."), None),
        (("list_users", "List IAM users."), ("list_roles", "List IAM roles."), None),
        (("get_order", "Get an order."), ("get_order_status", "Get an order's status."), None),
        (("geocode", "Convert an address into coordinates."), ("reverse", "Convert coordinates into an address."), None),
        (("get_weather", ""), ("get_invoice", ""), None),
        (("search_docs", "Search information. Use when: looking for product manuals."),
         ("search_tickets", "Search information. Use when: looking for past support cases."), None),
        (("search_docs", "Search information. For cases, use search_tickets."), ("search_tickets", "Search information."), None),
    ],
)  # fmt: skip
def test_what_is_confusable(one, other, reason):
    found = pairs(catalog(shop=[example(*one), example(*other)]))
    assert [pair.reason for pair in found.values()] == ([reason] if reason else [])


def test_a_crowd_of_clones_is_one_finding():
    tools = catalog(shop=[example(f"tool_{n}", "Search information.") for n in range(200)])
    report = lint(tools, rules=RULE)
    (finding,) = report.findings
    assert len(finding.tools) == 200
    assert len(report.pairs) < 200 * 20


def test_a_labelled_request_that_goes_astray_makes_a_pair(by_words):
    tools = catalog(
        shop=[
            example("refund", "Give money back for an order."),
            example("cancel", "Cancel an order."),
        ]
    )
    request = Query(1, "cancel my order", (frozenset({"shop__refund"}),))
    assert not pairs(tools, index=build_index(tools))
    (pair,) = pairs(tools, index=build_index(tools), queries=[request]).values()
    assert (pair.reason, pair.astray[0].got) == ("requests", "shop__cancel")


def test_a_paraphrase_needs_the_embedding_model():
    tools = catalog(
        a=[example("get_weather", "Get the current weather conditions for a city.", city="")],
        b=[
            example(
                "weather",
                "Retrieve the weather, temperature and wind in a town right now.",
                city="",
            ),
            example("get_time", "Get the current time for a city.", city=""),
        ],
    )
    index = build_index(tools)
    assert index.tool_vectors() is not None, "the default embedding model could not be loaded"
    assert not pairs(tools)
    assert {names: pair.reason for names, pair in pairs(tools, index=index).items()} == {
        ("a__get_weather", "b__weather"): "paraphrase"
    }


def test_only_tools_that_read_alike_are_indexed(by_words):
    indexed = []

    def index(some):
        indexed.extend(tool.local_name for tool in some)
        return build_index(some)

    tools = catalog(kb=[*TWINS, example("get_time", "Get the time in a city.")])
    (pair,) = pairs(tools, index=index).values()
    assert pair.astray
    assert indexed == ["search_docs", "search_tickets"]
