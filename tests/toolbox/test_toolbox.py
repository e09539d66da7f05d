import json
import time

import pytest
from typer.testing import CliRunner

from tests.servers import recorded, scripted_entry
from tests.toolbox import READ, WRITE, catalog, definition, toolbox
from toolsift import Caller, InputError
from toolsift.base.tokens import estimate_tokens
from toolsift.catalog import Catalog
from toolsift.cli.main import app
from toolsift.search.hits import Hit, Hits
from toolsift.search.learning import RecentSearches

SHOP = [
    definition("refund_order", "Refund an order.", WRITE, order_id="string"),
    definition("search", "Search the products.", READ, text="string"),
]


async def test_two_servers_may_share_a_tool_name(tmp_path):
    records = {name: tmp_path / name for name in ("shop", "wiki")}
    servers = {name: scripted_entry(tools=SHOP, record=path) for name, path in records.items()}
    async with toolbox(mcpServers=servers) as box:
        for name, path in records.items():
            assert (await box.call(f"{name}__search", {"text": name})).data == {"text": name}
            assert [event["params"]["name"] for event in recorded(path, "tools/call")] == ["search"]


async def test_a_long_or_dotted_name_is_called_upstream_as_it_came(tmp_path):
    name, record = "admin.users:" + "x" * 52, tmp_path / "received"
    servers = {"my shop": scripted_entry(tools=[definition(name)], record=record)}
    async with toolbox(mcpServers=servers) as box:
        await box.ready(index=False)
        (tool,) = box.tools()
        for spelling in (tool.name, tool.alias):
            assert not (await box.call(spelling)).is_error
    assert [event["params"]["name"] for event in recorded(record, "tools/call")] == [name, name]


async def test_a_broken_schema_costs_no_other_tool_and_is_still_callable():
    broken = definition("broken", "", READ, a={"$ref": "#/$defs/gone"}, b="integer")
    async with toolbox(mcpServers={"shop": scripted_entry(tools=[broken, 7, *SHOP])}) as box:
        assert not (await box.call("shop__broken", {"a": 1, "b": 2})).is_error
        assert (await box.call("shop__broken", {"b": "two"})).failure == "invalid_arguments"
        assert len(box.tools()) == 3


async def test_a_missing_server_says_why_and_costs_only_its_own_tools():
    servers = {"gone": {"command": "no-such-program"}, "shop": scripted_entry(tools=SHOP)}
    async with toolbox(mcpServers=servers) as box:
        hits = await box.search("refund an order")
        assert hits[0].name == "shop__refund_order"
        assert "gone is unavailable" in box.present(hits)
        failed = await box.call("gone__anything")
        assert failed.failure == "unavailable"
        assert "no-such-program" in failed.text


async def test_a_refusal_is_enough_to_repair_the_call():
    async with toolbox(saved=catalog(shop=SHOP)) as box:
        wrong = await box.call("shop__refund_order", '{"orderId": "1", "order_id": 1}')
        assert wrong.text.splitlines()[1:] == [
            "- orderId: not a parameter of this tool; did you mean order_id?",
            "- order_id: expected string, got 1",
            "Signature: shop__refund_order({order_id?: string})",
        ]
        for name in ("refund_order", "shop__refnd_order", "shop.refundOrder"):
            assert "Nearest names: shop__refund_order" in (await box.call(name)).text
        assert "has no server" in (await box.call("shop__search", {"extra": 1})).text


@pytest.mark.parametrize(
    ("request_", "cure"),
    [
        ({"query": " "}, "empty"),
        ({"query": "x" * 20_001}, "few words"),
        ({"query": "x", "also": ["y"] * 10}, "at most 10"),
        ({"query": "x", "also": [1]}, "list of queries"),
        ({"query": "x", "server": "shops"}, "one of: shop"),
        ({"query": "x", "limit": 0}, "from 1"),
    ],
)
async def test_a_bad_search_names_its_cure(request_, cure):
    async with toolbox(saved=catalog(shop=SHOP)) as box:
        with pytest.raises(InputError, match=cure):
            await box.search(**request_)


async def test_policy_per_user_applies_to_search():
    rules = [{"groups": "finance", "action": "allow"}, {"risk": "write", "action": "deny"}]
    async with toolbox(saved=catalog(shop=SHOP), policy={"rules": rules}) as box:
        clerk, guest = Caller("ana", frozenset({"finance"})), Caller("bo")
        assert (await box.search("refund", caller=clerk))[0].name == "shop__refund_order"
        assert "refund_order" not in box.present(
            await box.search("refund", caller=guest), caller=guest
        )


async def test_describe_keeps_to_the_result_budget():
    wordy = [definition(f"tool{n}", "Words here. " * 60) for n in range(9)]
    saved = catalog(shop=[*wordy, definition("huge", "Many words here. " * 900)])
    async with toolbox(saved=saved, results={"max_tokens": 600}) as box:
        several = await box.describe([f"shop__tool{n}" for n in range(9)])
        assert estimate_tokens(several.text) <= 600
        assert "shop__tool8. Ask for them again" in several.text
        huge = await box.describe("shop__huge")
        assert "Input schema" in (await box.read(huge.handle, find="Input schema")).text


async def test_an_overlay_applies_only_to_the_definition_it_was_written_for(tmp_path):
    saved = catalog(shop=SHOP)
    entry = {"description": "Give money back.", "parameters": {"order_id": "Like ord_1."}}
    tools = {
        "shop__refund_order": {**entry, "fingerprint": saved.tools[0].fingerprint},
        "shop__search": {**entry, "fingerprint": "stale"},
    }
    overlay = tmp_path / "overlay.yaml"
    overlay.write_text(json.dumps({"version": 1, "tools": tools}))
    async with toolbox(saved=saved, overlays=[overlay]) as box:
        refund, search = box.tools()
    assert (refund.description, search.description) == ("Give money back.", "Search the products.")
    assert refund.parameters["order_id"] == {"type": "string", "description": "Like ord_1."}


async def test_writes_can_require_a_current_check():
    settings = {"mcpServers": {"shop": scripted_entry(tools=SHOP)}}
    async with toolbox(**settings, policy={"require_check": "shop"}) as box:
        assert not (await box.call("shop__search")).is_error
        assert "no passing check" in (await box.call("shop__refund_order")).text
        fingerprint = Catalog([box.sources["shop"].server]).fingerprint
        good = {"version": 1, "passed": True, "time": time.time(), "fingerprint": fingerprint}
        for change, problem in (({"time": 0}, "too old"), ({"fingerprint": "x"}, "changed")):
            box.store.put("check", "shop", good | change)
            assert problem in (await box.call("shop__refund_order")).text
        box.store.put("check", "shop", good)
        assert not (await box.call("shop__refund_order")).is_error


async def test_the_audit_log_and_the_model_never_see_a_secret():
    secret = "plain-looking-value"
    server = {**scripted_entry(), "env": {"API_KEY": secret}}
    rules = [{"tools": "hang", "action": "deny"}]
    async with toolbox(mcpServers={"s": server}, secrets=[secret], policy={"rules": rules}) as box:
        await box.search(f"echo {secret}")
        assert secret not in (await box.call("s__about")).text
        await box.call("s__echo", {"password": "hunter2", "note": "Bearer abc.123.xyz", "n": 5})
        await box.call("s__hang")
        assert (await box.call("s__flood", {"size": 200_000})).handle
    log = CliRunner().invoke(app, ["stats", "--log"]).stdout
    assert '"n":5' in log
    assert not any(leak in log for leak in (secret, "hunter2", "abc.123"))
    summary = json.loads(CliRunner().invoke(app, ["stats", "--json"]).stdout)
    assert (summary["searches"], summary["calls"]) == (1, 4)
    assert summary["decisions"] == {"allow": 3, "deny": 1}
    assert summary["tokens_saved"]["results"] > 10_000
    assert "1 searches, 4 calls" in CliRunner().invoke(app, ["stats"]).stdout


def test_a_call_is_credited_to_the_query_that_it_answers():
    refund, search = catalog(shop=SHOP)
    recent = RecentSearches()
    recent.remember("ana", ["money back", "find"], Hits((Hit(refund, 1), Hit(search, 1, 1))))
    assert recent.query_behind("bo", search.name, listed=False) is None
    assert recent.query_behind("ana", "shop__other", listed=False) is None
    assert recent.query_behind("ana", search.name, listed=False) == "find"
    assert recent.query_behind("ana", search.name, listed=False) is None
    recent.remember("ana", ["missed"], Hits())
    assert recent.query_behind("ana", "shop__pinned", listed=True) is None
    assert recent.query_behind("ana", "shop__other", listed=False) == "missed"
