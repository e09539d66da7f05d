"""The rest of MCP: prompts, resources, completion, progress, logs and cancellation."""

import asyncio
import base64
import warnings

import mcp_types as types
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import MCPError
from mcp.shared.uri_template import UriTemplate

from tests.server.harness import ERAS, META, calling, gateway, raw, scripted, sdk, until
from tests.servers import recorded
from toolsift.base.errors import ServerError
from toolsift.server import uris

pairings = pytest.mark.parametrize(("host", "upstream"), [(h, u) for h in ERAS for u in ERAS])


def two_servers(folder, era="legacy"):
    return {name: scripted(era, extras=True, record=folder / name) for name in ("a", "b")}


def asked_for(record, method):
    return [event["params"].get("uri") for event in recorded(record, method)]


@pairings
async def test_two_servers_with_the_same_names_are_both_reachable(host, upstream, tmp_path):
    async with gateway(two_servers(tmp_path, upstream)) as served, sdk(served, host) as client:
        prompts = [prompt.name for prompt in (await client.list_prompts()).prompts]
        greeting = await client.get_prompt("b__greet", {"who": "Ada"})
        listed = [resource.uri for resource in (await client.list_resources()).resources]
        templates = (await client.list_resource_templates()).resource_templates
        filled = [UriTemplate.parse(t.uri_template).expand({"id": "7"}) for t in templates]
        for uri in [*listed, *filled]:
            assert (await client.read_resource(uri)).contents[0].uri == uri
        typed = {"name": "who", "value": "A"}
        for reference in (
            types.PromptReference(name="b__greet"),
            types.ResourceTemplateReference(uri=templates[1].uri_template),
        ):
            assert (await client.complete(reference, typed)).completion.values == ["Ada"]
        with pytest.raises(MCPError, match="a__greet or b__greet"):
            await client.get_prompt("greet")
    assert prompts == ["a__greet", "b__greet"]
    assert greeting.messages[0].content.text == "Hello, Ada"
    assert listed == ["note://1", "toolsift://via/b/note://1"]
    for server in "ab":
        assert asked_for(tmp_path / server, "resources/read") == ["note://1", "note://7"]
    references = [e["params"]["ref"] for e in recorded(tmp_path / "b", "completion/complete")]
    assert [ref.get("name") or ref["uri"] for ref in references] == ["greet", "note://{id}"]


@pairings
async def test_a_missing_resource_has_the_code_of_the_hosts_era(host, upstream):
    async with gateway({"a": scripted(upstream, extras=True)}) as served:  # noqa: SIM117
        async with raw(served, host) as client:
            for uri in ("other://1", "toolsift://via/nobody/note://1"):
                with pytest.raises(ServerError) as raised:
                    await client.request("resources/read", {"uri": uri})
                code = -32002 if host == "legacy" else -32602
                assert (raised.value.code, raised.value.data) == (code, {"uri": uri})


async def test_a_link_leads_back_to_the_server_that_gave_it(tmp_path):
    def linking(*targets):
        links = [{"type": "resource_link", "uri": uri, "name": "n"} for uri in targets]
        return {"result": {"content": links}}

    async with gateway(two_servers(tmp_path)) as served, raw(served) as client:
        result = await client.call("b__reply", linking("note://1", "odd://2", "https://a.test/"))
        shown = [block["uri"] for block in result["content"]]
        await client.request("resources/read", {"uri": shown[0]})
        for uri in ("odd://2", "private://3"):
            with pytest.raises(ServerError, match="not found"):
                await client.request("resources/read", {"uri": uri})
    assert shown == ["toolsift://via/b/note://1", "odd://2", "https://a.test/"]
    assert asked_for(tmp_path / "b", "resources/read") == ["note://1", "odd://2"]
    assert asked_for(tmp_path / "a", "resources/read") == []


async def test_a_denied_server_shows_nothing(tmp_path):
    policy = {"rules": [{"tools": "b__*", "action": "deny"}]}
    async with gateway(two_servers(tmp_path), policy=policy) as served, raw(served) as client:
        assert "tools of a." in (await client.request("tools/list"))["tools"][0]["description"]
        assert len((await client.request("prompts/list"))["prompts"]) == 1
        assert len((await client.request("resources/list"))["resources"]) == 1
        hidden = {"uri": "toolsift://via/b/note://1"}
        for method, params in (
            ("prompts/get", {"name": "b__greet"}),
            ("resources/read", hidden),
            ("resources/subscribe", hidden),
            ("completion/complete", {"ref": {"type": "ref/resource", **hidden}}),
        ):
            with pytest.raises(ServerError):
                await client.request(method, params)
            assert not recorded(tmp_path / "b", method)


@pytest.mark.parametrize("upstream", ERAS)
async def test_a_subscription_is_shared_and_ends_with_its_last_client(upstream, tmp_path):
    second = "toolsift://via/b/note://1"
    async with gateway(two_servers(tmp_path, upstream)) as served, raw(served) as older:
        await older.request("resources/subscribe", {"uri": second})
        async with (
            sdk(served, "modern") as newer,
            newer.listen(resource_subscriptions=[second, "nobody://has"]) as updates,
        ):
            assert updates.honored.resource_subscriptions == [second]
            await older.call("a__touch")
            await older.call("b__touch")
            assert (await anext(aiter(updates))).uri == second
            assert await until(lambda: older.heard("resources/updated")) == [{"uri": second}]
            await older.request("resources/unsubscribe", {"uri": second})
            await older.call("b__touch")
            assert (await anext(aiter(updates))).uri == second
            assert len(older.heard("resources/updated")) == 1
        if upstream == "legacy":
            await until(lambda: recorded(tmp_path / "b", "resources/unsubscribe"))


@pairings
async def test_a_changed_list_is_announced_in_the_hosts_way(host, upstream):
    servers = {"box": scripted(upstream)}
    async with gateway(servers, mode="direct") as served, raw(served, host) as client:
        await client.names()
        if host == "modern":
            wanted = {"notifications": {"toolsListChanged": True}}
            listening = client.request("subscriptions/listen", wanted, request_id="stream")
            stream = asyncio.create_task(listening)
            await until(lambda: client.heard("subscriptions/acknowledged"))
        await client.tool("box__change", {"add": "new"})
        (notice,) = await until(lambda: client.heard("tools/list_changed"))
        assert "box__new" in await client.names()
        if host == "modern":
            served.end_streams()
            assert notice["_meta"].items() <= (await stream)["_meta"].items()
            assert notice["_meta"] == {META + "subscriptionId": "stream"}


@pairings
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_progress_logs_and_cancellation_go_through(host, upstream, transport, tmp_path):
    record, progress, logs = tmp_path / "record", [], []

    async def on_progress(done, total, message):
        progress.append((done, total))

    async def on_log(params):
        logs.append(params.level)

    options = {"logging_callback": on_log, "log_level": "warning"}
    async with (
        gateway({"box": scripted(upstream, record=record)}) as served,
        sdk(served, host, transport, **options) as client,
    ):
        if host == "legacy":
            with warnings.catch_warnings(action="ignore"):
                await client.set_logging_level("warning")
        sleeping = calling("box__sleep", seconds=0, steps=3)
        await client.call_tool(**sleeping, progress_callback=on_progress)
        await client.call_tool(**calling("box__log", levels=["info", "error"]))
        hanging = asyncio.create_task(client.call_tool(**calling("box__hang")))
        await until(lambda: len(recorded(record, "tools/call")) == 3)
        hanging.cancel()
        hung = recorded(record, "tools/call")[-1]["id"]
        await until(
            lambda: any(
                event["params"]["requestId"] == hung
                for event in recorded(record, "notifications/cancelled")
            )
        )
    assert (progress, logs) == ([(1, 3), (2, 3), (3, 3)], ["error"])


async def test_a_modern_client_gets_only_what_it_asked_for():
    async with gateway({"box": scripted()}, mode="direct") as served:  # noqa: SIM117
        async with raw(served, "modern") as client:
            await client.names()
            await client.tool("box__log", {"levels": ["emergency"]})
            await client.tool("box__sleep", {"seconds": 0, "steps": 2})
            await client.tool("box__change", {"add": "new"})
            await until(lambda: served.toolbox.catalog.get("box__new"))
            await client.names()
    assert client.notices == []


async def test_blocks_and_unknown_fields_pass_and_a_large_blob_is_a_link_that_resolves():
    def image(size):
        data = base64.b64encode(bytes(size)).decode()
        return {"type": "image", "data": data, "mimeType": "image/png"}

    small = {"content": [image(10)], "structuredContent": {"id": 2**70}, "_meta": {"a": 1}, "b": 2}
    async with gateway({"box": scripted()}) as served, raw(served) as client:
        assert await client.call("box__reply", {"result": small}) == small
        large = await client.call("box__reply", {"result": {"content": [image(6_000_000)]}})
        (link,) = [block for block in large["content"] if block["type"] == "resource_link"]
        read = await client.request("resources/read", {"uri": link["uri"]})
    assert read["contents"][0]["blob"] == image(6_000_000)["data"]


PARTS = st.text("ab/.", max_size=3)


@given(st.lists(PARTS, min_size=2, max_size=4), st.lists(PARTS, min_size=3, max_size=3))
def test_any_expansion_of_a_template_leads_to_its_server(literals, values):
    template = "x://" + "{v}".join(literals)
    uri = "x://" + literals[0] + "".join(map("".join, zip(values, literals[1:], strict=False)))
    templates = {"other": [{"uriTemplate": "y://{v}"}], "own": [{"uriTemplate": template}]}
    assert uris.owner(uri, {}, templates) == "own"


@given(st.text(min_size=1), st.text())
def test_a_qualified_uri_gives_back_its_parts(server, uri):
    assert uris.split_qualified(uris.qualified(server, uri)) == (server, uri)


def test_the_most_specific_template_wins():
    templates = {"any": [{"uriTemplate": "f://{+p}"}], "log": [{"uriTemplate": "f://log/{n}.txt"}]}
    assert [uris.owner(f"f://log/1.{end}", {}, templates) for end in ("txt", "md")] == [
        "log",
        "any",
    ]
