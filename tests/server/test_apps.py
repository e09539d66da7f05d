"""A tool's own marks, and MCP Apps."""

import json

import pytest

from tests.server.harness import META, gateway, raw, scripted, text_of
from toolsift.hosts.doctor import diagnose

APPS = {"extensions": {META + "ui": {"mimeTypes": ["text/html;profile=mcp-app"]}}}
VIEW = "ui://main"


def tool(name, meta=None):
    schema = {"type": "object", "additionalProperties": True}
    return {"name": name, "inputSchema": schema, "_meta": meta or {}}


def shop(era="legacy", view="<p>shop</p>", *more):
    tools = [
        tool("reply", {"ui": {"resourceUri": VIEW}}),
        tool("confirm_purchase", {"ui": {"visibility": ["app"]}}),
        tool("about", {"ui": {"visibility": ["model"]}}),
        tool("pay", {"anthropic/requiresUserInteraction": True}),
        *more,
    ]
    return scripted(era, tools=tools, extras=True, view=view)


async def listed(client):
    tools = (await client.request("tools/list"))["tools"]
    return {tool["name"]: tool.get("_meta", {}).get("ui", {}) for tool in tools}


@pytest.mark.parametrize("capabilities", [None, APPS])
async def test_the_model_can_neither_find_nor_run_a_tool_that_is_for_an_app(capabilities):
    name = "shop__confirm_purchase"
    async with (
        gateway({"shop": shop()}, pin=["shop__*"]) as served,
        raw(served, "legacy", capabilities) as client,
    ):
        assert name not in await client.names()
        assert name not in text_of(await client.tool("search_tools", {"query": name}))
        assert (await client.tool("describe_tools", {"names": [name]}))["isError"]
        assert "Unknown tool" in text_of(await client.call(name))
        script = await client.tool("call_write_tool", {"script": f"await call({name!r}, {{}})"})
        assert script["isError"] and "Unknown tool" in text_of(script)


async def test_a_tool_that_requires_a_person_asks_whatever_the_rules_allow():
    policy = {"rules": [{"tools": "shop__pay", "action": "allow"}]}
    async with gateway({"shop": shop()}, policy=policy) as served:
        for action in ("accept", "decline"):
            async with raw(served, "legacy", {"elicitation": {}}, {"action": action}) as client:
                result = await client.call("shop__pay")
                assert (len(client.asked), "isError" in result) == (1, action == "decline")
        async with raw(served) as client:
            assert "add it to `pin`" in text_of(await client.call("shop__pay"))


async def test_a_host_that_cannot_be_asked_sees_the_mark_of_a_listed_tool_itself():
    async with gateway({"shop": shop()}, pin=["shop__pay"]) as served, raw(served) as client:
        pay = (await client.request("tools/list"))["tools"][-1]
        assert pay["_meta"]["anthropic/requiresUserInteraction"] is True
        assert "isError" not in await client.tool("shop__pay", {})
        assert (await client.call("shop__pay"))["isError"]


@pytest.mark.parametrize("config", [{"mode": "direct"}, {"pin": ["shop__reply", "shop__about"]}])
@pytest.mark.parametrize(("era", "host"), [("legacy", "modern"), ("modern", "legacy")])
async def test_a_view_is_shown_and_calls_its_servers_tools_by_their_own_names(era, host, config):
    servers = {"notes": scripted(extras=True), "shop": shop(era)}
    async with gateway(servers, **config) as served, raw(served, host, APPS) as client:
        tools = await listed(client)
        assert tools["shop__reply"] == {"resourceUri": VIEW}
        assert {name for name, ui in tools.items() if ui.get("visibility") == ["app"]} == {
            *("reply", "confirm_purchase", "pay")
        }
        others = [ui for name, ui in tools.items() if name.endswith(("_tool", "_result", "echo"))]
        assert others and all(ui == {"visibility": ["model"]} for ui in others)
        about = json.loads(text_of(await client.tool("shop__about", {})))
        assert about["capabilities"]["extensions"] == APPS["extensions"]
        view = await client.request("resources/read", {"uri": VIEW})
        assert view["contents"][0]["text"] == "<p>shop</p>"

        rows = {"rows": [{"id": number} for number in range(5000)]}
        assert json.loads(text_of(await client.tool("confirm_purchase", rows))) == rows
        big = {"content": [{"type": "text", "text": json.dumps(rows)}], "structuredContent": rows}
        shown = await client.tool("shop__reply", {"result": big})
        assert shown["structuredContent"] == rows and len(text_of(shown)) < 20_000


async def test_a_host_without_apps_gets_no_tool_of_theirs_and_no_server_hears_of_them():
    async with gateway({"shop": shop()}, mode="direct") as served, raw(served) as client:
        assert await client.names() == ["shop__reply", "shop__about", "shop__pay", "read_result"]
        for name in ("confirm_purchase", "shop__confirm_purchase"):
            assert (await client.tool(name, {}))["isError"]
        assert "extensions" not in text_of(await client.tool("shop__about", {}))


async def test_two_servers_keep_their_own_views_and_policy_covers_a_views_calls():
    servers = {"shop": shop(), "bank": shop("legacy", "<p>bank</p>", tool("wire"))}
    policy = {"rules": [{"tools": "bank__wire", "action": "deny"}]}
    async with (
        gateway(servers, mode="direct", policy=policy) as served,
        raw(served, "legacy", APPS) as client,
    ):
        tools = await listed(client)
        for name in servers:
            uri = tools[f"{name}__reply"]["resourceUri"]
            (view,) = (await client.request("resources/read", {"uri": uri}))["contents"]
            assert (view["uri"], view["text"]) == (uri, f"<p>{name}</p>") and uri[:5] == "ui://"
        for name in ("confirm_purchase", "wire"):
            assert name not in tools and (await client.tool(name, {}))["isError"]


@pytest.mark.parametrize(("pin", "advised"), [([], True), (["shop__reply"], False)])
async def test_doctor_says_which_tools_need_a_pin(pin, advised):
    async with gateway({"shop": shop()}, pin=pin) as served:
        advice = diagnose(served.toolbox)["advice"]
    assert any(line.endswith("`pin`: shop__reply.") for line in advice) == advised
