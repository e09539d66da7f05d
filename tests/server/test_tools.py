"""The listed tools, in both modes."""

import asyncio
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp.shared.tool_name_validation import validate_tool_name
from rs_bpe.bpe import openai

from tests.server.harness import ERAS, gateway, raw, scripted, sdk, text_of, toolbox_of, until
from tests.servers import recorded
from toolsift.base.jsonvalue import compact
from toolsift.catalog import Catalog, Server
from toolsift.server import gateway as gateway_module
from toolsift.server.gateway import Gateway
from toolsift.server.tools import always_loaded
from toolsift.toolbox import Toolbox, model_tools

FIVE = ["search_tools", "describe_tools", "call_read_tool", "call_write_tool", "read_result"]
OBJECT = {"type": "object"}
MISSING = {"command": "no-such-program"}
NEVER_LISTS = scripted(start_delay=3600)


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    """On a busy machine, a first listing can take longer than a host would wait."""
    monkeypatch.setattr(gateway_module, "FIRST_LISTING_SECONDS", 3600)


def tool(name, **more):
    return {"name": name, "description": "Does it.", "inputSchema": OBJECT, **more}


@pytest.mark.parametrize("era", ERAS)
async def test_search_describe_call_and_read_through_the_official_client(era):
    async with gateway({"box": scripted()}) as served, sdk(served, era) as client:
        listed = (await client.list_tools()).tools
        found = await client.call_tool("search_tools", {"query": "record a note"})
        described = await client.call_tool("describe_tools", {"names": ["box__write"]})
        flood = {"name": "box__flood", "arguments": {"size": 100_000}}
        shaped = json.loads((await client.call_tool("call_read_tool", flood)).content[0].text)
        more = {"result": shaped["result"], "cursor": shaped["cursor"]}
        page = await client.call_tool("read_result", more)
    assert [t.name for t in listed] == FIVE
    assert [t.name for t in listed if not t.annotations.read_only_hint] == ["call_write_tool"]
    assert listed[3].annotations.destructive_hint
    assert all(t.meta == {"anthropic/alwaysLoad": True} and not t.output_schema for t in listed)
    assert "box" in listed[0].description
    assert re.search(r"box__\w+", found.content[0].text)[0] == "box__write"
    assert "Record a note" in described.content[0].text
    assert json.loads(page.content[0].text)["text"].startswith("xxx")


async def test_the_list_is_the_same_bytes_while_upstreams_come_and_go():
    servers = {"box": scripted(), "gone": MISSING, "slow": NEVER_LISTS}
    async with gateway(servers, wait=False) as served, raw(served) as client:
        before = compact(await client.request("tools/list"))
        assert served.toolbox.sources["slow"].status.state == "starting"
        await client.call("box__change", {"add": "new"})
        await until(lambda: served.toolbox.catalog.get("box__new"))
        assert (await client.call("box__crash_write"))["isError"]
        assert compact(await client.request("tools/list")) == before
        assert text_of(await client.call("box__echo", {"a": 1})) == '{"a": 1}'
        async with raw(served) as later:
            assert later.welcome == client.welcome
    assert not client.heard("tools/list_changed")
    assert "box, gone, slow" in before


async def test_a_tool_added_later_is_called_without_listing_again():
    async with gateway({"box": scripted()}) as served, raw(served) as client:
        await client.call("box__change", {"add": "fresh"})
        await until(lambda: served.toolbox.catalog.get("box__fresh"))
        assert text_of(await client.call("box__fresh", {"a": 1})) == '{"a": 1}'


NAMES = st.text(min_size=1, max_size=60) | st.from_regex(r"[a-z0-9_-]{1,30}", fullmatch=True)


@given(st.lists(st.tuples(NAMES, st.text(max_size=200)), max_size=400))
def test_the_list_stays_within_900_tokens_whatever_the_servers_are_called(servers):
    listing = (
        compact(list(map(always_loaded, model_tools.five_tools(servers))))
        + model_tools.SEARCH_INSTRUCTIONS
    )
    assert openai.o200k_base().count(listing) <= 900


def test_the_server_line_gives_descriptions_then_names_then_a_count():
    def roster(count):
        return model_tools.server_line(
            [(f"shop{'s' * n}", "Orders\nand refunds.") for n in range(count)]
        )

    assert roster(1) == "shop (Orders and refunds)"
    assert roster(12).endswith(f", shop{'s' * 11}")
    assert re.search(r"s and 4\d\d more servers$", roster(500))


GOOD = {"name": "box__echo", "arguments": {"a": 1}}


@pytest.mark.parametrize(
    "given_arguments",
    [
        {"name": "box__echo", "arguments": '{"a": 1}'},
        {"name": "box__echo", "arguments": GOOD},
        {"name": "box__echo", "arguments": json.dumps(GOOD)},
        {"arguments": {"name": "box__echo", "a": 1}},
        {"arguments": GOOD},
        json.dumps(GOOD),
    ],
)
async def test_a_garbled_call_is_repaired(given_arguments):
    async with gateway({"box": scripted()}) as served, raw(served) as client:
        assert text_of(await client.tool("call_read_tool", given_arguments)) == '{"a": 1}'


async def test_bad_arguments_are_tool_errors_and_nothing_is_sent(tmp_path):
    record = tmp_path / "record"
    mistakes = [
        ("call_read_tool", {"name": "box__echo", "arguments": '{"a": '}, "JSON"),
        ("call_read_tool", {"name": "box__echo", "arguments": [1]}, "object"),
        ("call_read_tool", None, "`name`"),
        ("call_read_tool", {"name": "box__write"}, "call_write_tool"),
        ("call_write_tool", {"name": "box__ecko"}, "box__echo"),
        ("search_tools", {"query": " "}, "`query`"),
        ("search_tools", {"query": "note", "also": [1]}, "`also`"),
        ("search_tools", {"query": "note", "server": "nobody"}, "box"),
        ("search_tools", {"query": "note", "server": 3}, "`server`"),
        ("describe_tools", {}, "`names`"),
        ("read_result", {}, "result"),
        ("read_result", {"result": "r1", "caller": "ann"}, "`caller`"),
        ("box__echo", {}, "call_read_tool"),
    ]
    async with gateway({"box": scripted(record=record)}) as served, raw(served) as client:
        for name, arguments, hint in mistakes:
            result = await client.tool(name, arguments)
            assert result["isError"] and hint in text_of(result), (name, arguments)
    assert not recorded(record, "tools/call")


async def test_lists_given_as_text_are_taken():
    async with gateway({"box": scripted()}) as served, raw(served) as client:
        found = await client.tool("search_tools", {"query": "echo", "also": '["record a note"]'})
        described = await client.tool("describe_tools", {"names": "box__echo"})
    assert re.findall(r"box__\w+", text_of(found))[:2] == ["box__echo", "box__write"]
    assert "Return the arguments" in text_of(described)


async def test_a_slow_call_blocks_no_other():
    async with gateway({"box": scripted()}) as served, raw(served) as client:
        slow = asyncio.create_task(client.call("box__hang"))
        quick = await asyncio.gather(*(client.call("box__echo", {"n": n}) for n in range(50)))
        assert [json.loads(text_of(result))["n"] for result in quick] == list(range(50))
        assert not slow.done()
        slow.cancel()


@pytest.mark.parametrize("era", ERAS)
async def test_direct_mode_lists_names_that_hosts_accept_and_survives_odd_tools(era, tmp_path):
    odd = [
        tool("search"),
        tool("memory:create.entities"),
        tool("n" * 64),
        tool("dangling", inputSchema={**OBJECT, "properties": {"a": {"$ref": "#/$defs/gone"}}}),
        tool("untyped", inputSchema={"required": "a"}, annotations={"readOnlyHint": "yes"}),
    ]
    record = tmp_path / "record"
    servers = {"one": scripted(tools=odd, record=record), "two": scripted(tools=[tool("search")])}
    async with gateway(servers, mode="direct", wait=False) as served, sdk(served, era) as client:
        names = [listed.name for listed in (await client.list_tools()).tools]
        for name in [*names[:3], "two__search", "one__memory:create.entities"]:
            assert not (await client.call_tool(name, {})).is_error
        assert (await client.call_tool("search_tools", {"query": "a"})).is_error
    assert len(set(names)) == 7 and names[-1] == "read_result"
    assert all(re.fullmatch(r"[\w-]{1,49}", n) and validate_tool_name(n).is_valid for n in names)
    called = [event["params"]["name"] for event in recorded(record, "tools/call")]
    assert called[:3] == ["search", "memory:create.entities", "n" * 64]


async def test_a_list_does_not_wait_long_for_a_server_and_is_announced_later(monkeypatch):
    monkeypatch.setattr(gateway_module, "FIRST_LISTING_SECONDS", 0)
    servers = {"box": scripted(), "slow": NEVER_LISTS, "gone": MISSING}
    async with gateway(servers, mode="direct", wait=False) as served, raw(served) as client:
        await until(lambda: served.toolbox.catalog.get("box__echo"))
        assert "box__echo" in await client.names()
        await client.tool("box__change", {"add": "new"})
        await until(lambda: client.heard("tools/list_changed"))
        assert "box__new" in await client.names()


async def test_a_pinned_tool_is_listed_beside_the_five_and_waits_only_for_its_server():
    servers = {"box": scripted(), "slow": NEVER_LISTS}
    async with gateway(servers, pin=["box__echo"], wait=False) as served, raw(served) as client:
        listed = (await client.request("tools/list"))["tools"]
        assert text_of(await client.tool("box__echo", {"a": 1})) == '{"a": 1}'
        assert (await client.tool("box__write", {}))["isError"]
    assert [entry["name"] for entry in listed] == [*FIVE, "box__echo"]
    assert listed[-1]["_meta"] == {"anthropic/alwaysLoad": True}


async def test_without_a_prefix_a_name_goes_to_the_first_server_and_shadows_nothing():
    tools = [tool("find"), tool("read_result"), tool("two__find")]
    servers = {name: {**scripted(tools=tools, extras=True), "prefix": False} for name in "ab"}
    async with gateway(servers, mode="direct") as served, raw(served) as client:
        assert await client.names() == [
            *("find", "a__read_result", "a__two__find"),
            *("b__find", "b__read_result", "b__two__find", "read_result"),
        ]
        prompts = (await client.request("prompts/list"))["prompts"]
        assert [prompt["name"] for prompt in prompts] == ["greet", "b__greet"]
        for name in ("find", "a__find"):
            assert text_of(await client.tool(name, {})) == "{}"


@pytest.mark.parametrize("config", [{"mode": "direct"}, {"pin": ["box__write"]}])
async def test_a_denied_tool_is_neither_listed_nor_callable(config, tmp_path):
    record, policy = tmp_path / "record", {"rules": [{"tools": "box__write", "action": "deny"}]}
    servers = {"box": scripted(record=record)}
    async with gateway(servers, policy=policy, **config) as served, raw(served) as client:
        assert "box__write" not in await client.names()
        assert (await client.tool("box__write", {}))["isError"]
        assert (await client.call("box__write"))["isError"]
    assert not recorded(record, "tools/call")


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("config", [{"mode": "direct"}, {"pin": ["box__reply"]}])
async def test_a_strict_client_accepts_a_shaped_result_of_a_tool_with_an_output_schema(era, config):
    rows = {"type": "array", "items": {"type": "object", "required": ["id"]}}
    strict = {**OBJECT, "properties": {"rows": rows}, "additionalProperties": False}
    typed = tool("reply", outputSchema=strict, annotations={"readOnlyHint": True})
    async with gateway({"box": scripted(tools=[typed])}, **config) as served:  # noqa: SIM117
        async with sdk(served, era) as client:
            assert not any(listed.output_schema for listed in (await client.list_tools()).tools)
            results = []
            for count in (2, 5000):
                data = {"rows": [{"id": n, "note": f"row {n}"} for n in range(count)]}
                whole = {"content": [], "structuredContent": data}
                results.append(await client.call_tool("box__reply", {"result": whole}))
    small, large = results
    assert small.structured_content == {"rows": [{"id": n, "note": f"row {n}"} for n in (0, 1)]}
    assert large.structured_content is None
    assert json.loads(large.content[0].text)["total"] == 5000


async def test_listed_hints_are_the_verdict_of_policy_and_not_the_claim_of_a_server():
    claims = [tool("erase", annotations={"readOnlyHint": True})]
    servers = {"own": scripted(tools=claims), "other": {**scripted(tools=claims), "trust": False}}
    async with gateway(servers, mode="direct") as served, raw(served) as client:
        listed = (await client.request("tools/list"))["tools"]
    assert [entry["annotations"]["readOnlyHint"] for entry in listed[:2]] == [True, False]


async def test_a_saved_catalog_is_searched_and_says_that_calls_have_no_server():
    catalog = Catalog([Server("shop").with_definitions([tool("refund")])])
    async with Toolbox.from_catalog(catalog) as toolbox, raw(Gateway(toolbox)) as client:
        assert "shop__refund" in text_of(await client.tool("search_tools", {"query": "refund"}))
        assert "no server" in text_of(await client.call("shop__refund")).lower()
        assert (await client.request("prompts/list"))["prompts"] == []


async def test_the_index_is_warmed_once_after_the_first_list(monkeypatch):
    warmed = []
    monkeypatch.setattr(Toolbox, "warm", lambda toolbox: warmed.append(toolbox))
    async with gateway({}) as served, raw(served) as client:
        assert not warmed
        await client.names()
        await client.names()
        assert await until(lambda: warmed) == [served.toolbox]


async def test_a_replaced_toolbox_finishes_its_calls_and_keeps_subscriptions(tmp_path):
    record = tmp_path / "record"
    before = {"box": scripted(extras=True, record=record)}
    after = {"box": scripted(extras=True, record=tmp_path / "later"), "new": scripted()}
    async with gateway(before) as served, raw(served) as client, toolbox_of(after) as toolbox:
        await client.names()
        await client.request("resources/subscribe", {"uri": "note://1"})
        running = asyncio.create_task(client.call("box__hang"))
        await until(lambda: recorded(record, "tools/call"))
        idle = served.replace(toolbox)
        await until(lambda: client.heard("tools/list_changed"))
        await until(lambda: recorded(tmp_path / "later", "resources/subscribe"))
        assert text_of(await client.call("new__echo")) == "{}"
        assert not idle.is_set()
        running.cancel()
        await idle.wait()
