"""toolsift attached to a real FastMCP or official-SDK server, as a real client sees it."""

import asyncio
import json
import runpy
import socket
from contextlib import asynccontextmanager

import fastmcp
import pytest
import uvicorn
from fastmcp.exceptions import ToolError
from fastmcp.server.auth import StaticTokenVerifier, require_scopes
from fastmcp.server.dependencies import get_access_token
from fastmcp.server.middleware import Middleware
from mcp import Client
from mcp.client._memory import InMemoryTransport
from mcp.server.mcpserver import Context, MCPServer
from mcp_types import ElicitRequest, ElicitResult, InputRequiredResult

from tests.needs import ROOT
from toolsift import InputError
from toolsift.integrations.fastmcp import attach
from toolsift.sources.mcp.in_process import low_level
from toolsift.toolbox.model_tools import FIVE

READS = {"readOnlyHint": True}
ASKING = {"policy": {"rules": [{"tools": "shop__refund", "action": "confirm"}]}}

both_kinds = pytest.mark.parametrize("kind", [fastmcp.FastMCP, MCPServer])
both_eras = pytest.mark.parametrize("mode", ["auto", "legacy"])


def shop(kind, log, **options):
    @asynccontextmanager
    async def lifespan(_):
        yield {"currency": "EUR"}
        log.append("closed")

    server = kind("Shop", instructions="Be kind.", lifespan=lifespan, **options)
    context = fastmcp.Context if kind is fastmcp.FastMCP else Context

    @server.tool(annotations=READS)
    async def list_orders(count: int, ctx: context) -> list[dict]:
        """List the orders."""
        await ctx.report_progress(1, 2)
        currency = ctx.request_context.lifespan_context["currency"]
        return [{"id": f"ord_{n}", "currency": currency} for n in range(count)]

    @server.tool()
    def refund(id: str) -> str:
        """Refund an order."""
        log.append(id)
        return f"refunded {id}"

    @server.tool()
    def note(text: str) -> str:
        """Write a note."""
        log.append(text)
        return "noted"

    @server.prompt()
    def greet() -> str:
        return "Hello"

    @server.resource("shop://hours")
    def hours() -> str:
        return "9 to 5"

    return server


def connect(server, mode="auto", *answers):
    waiting = list(answers)

    async def elicit(context, params):
        return waiting.pop(0)

    return Client(
        InMemoryTransport(low_level(server)),
        mode=mode,
        elicitation_callback=elicit if answers else None,
    )


YES, NO = ElicitResult(action="accept", content={}), ElicitResult(action="decline")


async def text(client, tool, /, **arguments):
    return (await client.call_tool(tool, arguments)).content[0].text


@both_kinds
@both_eras
async def test_its_users_get_search_and_bounds_and_keep_the_rest(kind, mode):
    log, progress = [], []
    attach(server := shop(kind, log))

    async def on_progress(done, total, message):
        progress.append(done)

    async with connect(server, mode) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == list(FIVE)
        assert client.instructions.startswith("Be kind.") and "search_tools" in client.instructions
        assert "shop__list_orders" in await text(client, "search_tools", query="list orders")
        asked = {"name": "shop__list_orders", "arguments": {"count": 2000}}
        reply = await client.call_tool("call_read_tool", asked, progress_callback=on_progress)
        page = json.loads(reply.content[0].text)
        assert page["total"] == 2000 > page["showing"] and progress == [1]
        assert "EUR" in await text(client, "read_result", result=page["result"], id="ord_1999")
        refund = {"name": "shop__refund", "arguments": {"id": "1"}}
        assert "not a read" in await text(client, "call_read_tool", **refund)
        assert (await client.get_prompt("greet")).messages[0].content.text == "Hello"
        assert (await client.read_resource("shop://hours")).contents[0].text == "9 to 5"
    assert log == ["closed"]


@both_kinds
async def test_a_tool_still_answers_to_its_own_name_under_policy(kind):
    log = []
    attach(
        server := shop(kind, log),
        {"policy": {"rules": [{"tools": "shop__refund", "action": "deny"}]}},
    )
    for _ in range(2):
        async with connect(server) as client:
            whole = await client.call_tool("list_orders", {"count": 2000})
            assert "ord_1999" in str(whole.structured_content)
            assert "is denied" in await text(client, "refund", id="1")
    assert log == ["closed", "closed"]


@both_kinds
@both_eras
async def test_a_confirmation_comes_once_for_each_write_in_a_script_too(kind, mode):
    log = []
    attach(server := shop(kind, log), ASKING)
    script = """
await call("shop__note", {"text": "first"})
await call("shop__refund", {"id": "3"})
await call("shop__note", {"text": "last"})
"""
    async with connect(server, mode, NO, YES, YES) as client:
        for id, words in [("1", "declined"), ("2", "refunded 2")]:
            assert words in await text(
                client, "call_write_tool", name="shop__refund", arguments={"id": id}
            )
        assert "noted" in await text(client, "call_write_tool", script=script)
    async with connect(server, mode) as client:
        assert "nobody can be asked" in await text(client, "refund", id="4")
    assert log == ["2", "first", "3", "last", "closed", "closed"]


@both_eras
async def test_a_tools_own_question_reaches_the_client(mode):
    server = MCPServer("Shop")
    form = {"type": "object", "properties": {"size": {"type": "string"}}}

    @server.tool()
    async def order(ctx: Context) -> str | InputRequiredResult:
        if mode == "legacy":
            return (await ctx.session.elicit_form("Size?", form, ctx.request_id)).content["size"]
        if ctx.input_responses:
            return ctx.request_state + ctx.input_responses["size"].content["size"]
        question = ElicitRequest(params={"message": "Size?", "requestedSchema": form})
        return InputRequiredResult(input_requests={"size": question}, request_state="X")

    attach(server)
    async with connect(
        server, mode, ElicitResult(action="accept", content={"size": "L"})
    ) as client:
        assert await text(client, "call_write_tool", name="shop__order") == (
            "L" if mode == "legacy" else "XL"
        )


async def test_wording_composites_pins_and_pages():
    steps = {"orders": {"tool": "store__list_orders", "arguments": {"count": 3}}}
    config = {
        "pin": ["store__note"],
        "tools": {"store__refund": {"description": "Give the money back."}},
        "composites": {
            "store__count": {"description": "Count.", "steps": steps, "returns": "length(orders)"}
        },
    }
    attach(server := shop(fastmcp.FastMCP, [], list_page_size=1), config, name="store")
    async with connect(server) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == [*FIVE, "note"]
        assert await text(client, "note", text="a") == "noted"
        assert "Give the money back" in await text(client, "search_tools", query="money back")
        assert await text(client, "call_read_tool", name="store__count") == "3"


@asynccontextmanager
async def served(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", ws="none"))
        serving = asyncio.create_task(server.serve([listener]))
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        server.should_exit = True
        await serving


async def test_the_servers_own_auth_and_middleware_decide_for_each_user():
    seen = []

    class Guard(Middleware):
        async def on_call_tool(self, context, call_next):
            seen.append((get_access_token().client_id, context.message.name))
            if context.message.arguments.get("id") == "locked":
                raise ToolError("That order is locked.")
            return await call_next(context)

    tokens = {
        "a": {"client_id": "ann", "scopes": ["admin"]},
        "b": {"client_id": "bob", "scopes": []},
    }
    server = shop(fastmcp.FastMCP, [], auth=StaticTokenVerifier(tokens))

    @server.tool(auth=require_scopes("admin"), annotations=READS)
    def payroll() -> str:
        """Show the salaries."""
        return f"for {get_access_token().client_id}"

    attach(server)
    server.add_middleware(Guard())
    script = 'await call("shop__payroll", {})'
    async with (
        served(server.http_app()) as url,
        fastmcp.Client(url, auth="a") as ann,
        fastmcp.Client(url, auth="b") as bob,
    ):

        async def ask(client, tool, /, **arguments):
            return (await client.call_tool_mcp(tool, arguments)).content[0].text

        assert "shop__payroll" in await ask(ann, "search_tools", query="salaries")
        assert "shop__payroll" not in await ask(bob, "search_tools", query="salaries")
        assert await ask(ann, "call_read_tool", script=script) == "for ann"
        assert "Unknown tool" in await ask(bob, "call_read_tool", script=script)
        assert "locked" in await ask(
            bob, "call_write_tool", name="shop__refund", arguments={"id": "locked"}
        )
        page = await ask(ann, "call_read_tool", name="shop__list_orders", arguments={"count": 2000})
        more = {"result": json.loads(page)["result"], "id": "ord_7"}
        assert "EUR" in await ask(ann, "read_result", **more)
        assert "EUR" not in await ask(bob, "read_result", **more)
    assert seen == [("ann", "payroll"), ("bob", "refund"), ("ann", "list_orders")]


async def test_a_tool_that_is_added_later_is_found(monkeypatch):
    monkeypatch.setattr("toolsift.integrations.fastmcp.MAX_TOOLBOXES", 1)
    attach(server := shop(fastmcp.FastMCP, []))
    async with connect(server) as client:
        for name in ("water_plants", "feed_cat"):
            server.tool(lambda: "done", name=name)
            assert f"shop__{name}" in await text(client, "search_tools", query=name)
            assert await text(client, "call_write_tool", name=f"shop__{name}") == "done"


async def test_the_example(monkeypatch):
    path = ROOT / "examples" / "agents" / "inside_fastmcp.py"
    monkeypatch.syspath_prepend(path.parent)
    assert len(path.read_text().splitlines()) <= 30
    server = runpy.run_path(str(path))["server"]
    for number in range(40):  # A search of only four tools would name them all.
        server.tool(lambda: None, name=f"tag_support_ticket_{number}")
    async with connect(server, "auto", NO) as client:

        async def call(verb, name, **arguments):
            return await text(client, verb, name=f"helpdesk__{name}", arguments=arguments)

        first = await text(client, "search_tools", query="support ticket by its number")
        assert "helpdesk__get_ticket" in first and "get_company" not in first
        org = json.loads(await call("call_read_tool", "get_ticket", id=5))["org"]
        assert "helpdesk__get_company" in await text(client, "search_tools", query="company plan")
        assert "enterprise" in await call("call_read_tool", "get_company", org=org)
        assert "declined" in await call("call_write_tool", "delete_ticket", id=5)
        assert "Printer 899" not in await call("call_read_tool", "list_tickets")


def test_what_is_no_server_is_refused():
    with pytest.raises(InputError, match="not an MCP server"):
        attach(object())
