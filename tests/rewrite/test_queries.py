"""`toolsift queries`"""

import json
from pathlib import Path

from tests.agent.endpoint import say
from tests.rewrite.kit import FIND, GET, by_model, run, save_catalog, save_overlay
from tests.servers import scripted_entry
from toolsift.authoring.evaluate.queries import read_queries
from toolsift.authoring.evaluate.query_drafts import from_log
from toolsift.catalog import read_catalog

FILE = Path("queries.jsonl")
WHERE = ("--catalog", "catalog.json")


def test_a_model_drafts_a_file_that_eval_reads_and_edits_survive(endpoint):
    save_catalog(GET, FIND)
    save_overlay(get_order={"purpose": "Zanzibar."})
    Path("toolsift.yaml").write_text("mcpServers: {}\noverlays: [overlay.yaml]")

    def writer(body):
        one = 'Tool: {"name":"get_order"' in str(body)
        return say({"requests": ["show order 7", "Show  order 7"] if one else ["open orders"]})

    endpoint.play(writer)
    draft = ("queries", *WHERE, "--config", "toolsift.yaml", *by_model(endpoint), "--json")
    assert json.loads(run(*draft).stdout)["added"] == 2
    assert "Zanzibar" not in json.dumps(endpoint.requests)
    labels = {query.query: query.relevant for query in read_queries(FILE)}
    assert labels == {
        "show order 7": ({"shop__get_order"},),
        "open orders": ({"shop__find_orders"},),
    }
    assert all(query.extra["origin"].startswith("model:") for query in read_queries(FILE))
    FILE.write_text(edited := "# Mine.\n" + FILE.read_text().replace("open orders", "unpaid ones"))
    endpoint.play(writer)
    assert json.loads(run(*draft).stdout)["added"] == 0
    assert FILE.read_text() == edited
    run("eval", "retrieval", *WHERE, "--queries", FILE)


def test_another_kind_of_file_is_left_alone():
    save_catalog(GET)
    before = Path("catalog.json").read_text()
    run("queries", *WHERE, "--from-log", "-o", "catalog.json", code=2)
    run("queries", *WHERE, "--from-log", "-o", "queries.csv", code=2)
    run("queries", *WHERE, code=2)
    run("queries", *WHERE, "--from-log", code=3)
    assert Path("catalog.json").read_text() == before and not FILE.exists()


def test_real_use_is_exported():
    Path("toolsift.yaml").write_text(json.dumps({"mcpServers": {"s": scripted_entry()}}))
    where = ("--config", "toolsift.yaml")
    run("search", "echo my words", *where)
    run("call", "s__echo", *where)
    run("queries", "--from-log", *where)
    (query,) = read_queries(FILE)
    assert (query.query, query.relevant) == ("echo my words", ({"s__echo"},))
    assert query.extra == {"origin": "log"}


def test_only_a_users_own_timely_success_labels_a_search():
    save_catalog(GET, FIND)
    get, find = "shop__get_order", "shop__find_orders"

    def search(user, fits=True):
        found = {"queries": [user], "hits": [get], "fits": fits}
        return {"event": "search", "user": user, "time": 0, **found}

    def call(user, tool=get, **rest):
        return {"event": "call", "user": user, "tool": tool, "time": 1, "outcome": "ok", **rest}

    records = [search(user) for user in ("hit", "missed", "late", "failed", "step", "idle")]
    records += [search("unmet", fits=False), call("hit"), call("hit", find), call("missed", find)]
    records += [
        call("late", time=301),
        call("failed", outcome="error"),
        call("step", composite="c"),
    ]
    rows = from_log(records, read_catalog("catalog.json"))
    assert [(row["query"], row["relevant"], row["origin"]) for row in rows] == [
        ("hit", [get], "log"),
        ("missed", [find], "log:missed"),
        ("unmet", [], "log:unmet"),
    ]
