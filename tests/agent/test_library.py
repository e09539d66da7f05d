"""Functions as tools, the bridge, the sync wrapper and the examples."""

import asyncio
import datetime
import enum
import functools
import inspect
import runpy
from dataclasses import dataclass
from typing import Annotated, Literal

import pytest

from tests.agent import formats
from tests.agent.endpoint import Turn, call, say, through
from tests.agent.shop import GET, LIST, REFUND, WEATHER
from tests.needs import ROOT
from toolsift import Bridge, InputError, Result, SyncToolbox, Toolbox, tool
from toolsift.catalog import Catalog, Server
from toolsift.sources.functions import FunctionSource
from toolsift.toolbox.model_tools import FIVE

EXAMPLES = ROOT / "examples" / "agents"
SEARCH = call("search_tools", query="get order status")


class Speed(enum.Enum):
    SLOW = "slow"


@dataclass
class Address:
    city: str


def ship(
    to: Address,
    /,
    day: datetime.date,
    speed: Speed = Speed.SLOW,
    schema: Annotated[Literal["a", "b"], "Which form"] = "a",
    *,
    _id: int | None = None,
):
    """Ship a parcel.

    Args:
        day: When it
            leaves.

    Returns:
        The booking.
    """
    return {"to": to, "weekday": day.strftime("%A"), "speed": speed.name, "id": _id}


async def test_a_function_is_described_validated_and_given_typed_values():
    async with Toolbox.from_functions([ship]) as toolbox:
        [hit] = await toolbox.search("ship a parcel")
        good = await toolbox.call(hit.name, {"to": {"city": "Faro"}, "day": "2026-03-02", "_id": 7})
        wrong_type = await toolbox.call(hit.name, {"to": 3, "day": "2026-03-02"})
        wrong_day = await toolbox.call(hit.name, {"to": {"city": "Faro"}, "day": "soon"})
    assert hit.tool.description == "Ship a parcel.\n\nReturns: The booking."
    assert hit.tool.input_schema["required"] == ["to", "day"]
    assert hit.tool.parameters["day"]["description"] == "When it leaves."
    assert hit.tool.parameters["schema"]["description"] == "Which form"
    assert good.data == {"to": {"city": "Faro"}, "weekday": "Monday", "speed": "SLOW", "id": 7}
    assert wrong_type.failure == "invalid_arguments"
    assert wrong_day.is_error and "day: " in wrong_day.text


async def test_an_exception_is_a_tool_error_and_a_partial_hides_what_it_fixes():
    async def divide(a: int, b: int):
        return a / b

    by_zero = functools.partial(divide, b=0)
    async with Toolbox.from_functions([by_zero]) as toolbox:
        assert list(toolbox.catalog.tools[0].parameters) == ["a"]
        assert "ZeroDivisionError" in (await toolbox.call("python__divide", {"a": 1})).text
        assert (await toolbox.call("python__divide", {"a": 1, "b": 1})).failure


async def test_a_function_is_governed_by_its_stated_risk(shop):
    async with Toolbox(functions=[*shop.functions, ship], read_only=True) as toolbox:
        assert {tool.name for tool in toolbox.tools()} == {GET, LIST, WEATHER}
        assert (await toolbox.call(REFUND, {"order_id": "1"})).is_error
    assert shop.ran == []


def test_functions_that_cannot_be_tools():
    def opaque(lock: asyncio.Lock): ...

    for functions, words in [
        ([ship, ship], "Two functions"),
        ([lambda: 1], "lambda"),
        ([opaque], "parameters of opaque"),
        (["ship"], "not a function"),
    ]:
        with pytest.raises(InputError, match=words):
            FunctionSource(functions)
    with pytest.raises(InputError, match="not a risk"):
        tool(risk="safe")


every_api = pytest.mark.parametrize(
    ("api", "wire"),
    [
        ("openai-chat", formats.Chat()),
        ("openai-responses", formats.Responses()),
        ("anthropic", formats.Messages()),
    ],
)


@every_api
async def test_the_bridge_answers_every_call_and_runs_no_cut_one(shop, api, wire):
    calls = [(GET, {"order_id": "1"}), (GET, {}), ("read_result", {"result": "r", "caller": "x"})]
    reply = wire.whole(
        Turn(calls=[*calls, (REFUND, {"order_id": "or"})], ending="length"), _BODY, 0
    )
    async with Toolbox.from_functions(shop.functions) as toolbox:
        bridge = Bridge(toolbox, api, k=1)
        offered = await bridge.tools("get order status")
        results = await bridge.results(reply)
        assert await bridge.results(wire.whole(say("Hi"), _BODY, 1)) == []
    assert [entry.get("function", entry)["name"] for entry in offered] == [GET, *FIVE]
    assert shop.ran == [("get", "1")]
    answers = results[0]["content"] if api == "anthropic" else results
    for answer, words in zip(answers, ["paid", "order_id", "takes", "cut off"], strict=True):
        assert words in str(answer)


_BODY = {"messages": []}


@every_api
async def test_the_bridge_runs_a_write_only_once_it_is_offered_or_found(shop, api, wire):
    refund = {"name": REFUND, "arguments": {"order_id": "1"}}
    async with Toolbox.from_functions(shop.functions) as toolbox:
        bridge = Bridge(toolbox, api, k=1, scripts=True)

        async def answer(name, /, **arguments):
            return str(await bridge.results(wire.whole(call(name, **arguments), _BODY, 0)))

        await bridge.tools("weather forecast")
        script = f'await call("{REFUND}", {{"order_id": "1"}})'
        assert "neither offered nor found" in await answer(REFUND, order_id="1")
        assert "neither offered nor found" in await answer("call_write_tool", script=script)
        assert "paid" in await answer(GET, order_id="1")
        assert REFUND in await answer("search_tools", query="refund an order")
        for verb, words in [("call_read_tool", "not a read"), ("call_write_tool", "sent")]:
            reply = wire.whole(Turn(calls=[(verb, refund)]), _BODY, 0)
            assert words in str(await bridge.results(reply))
    assert shop.ran == [("get", "1"), ("refund", "1")]


@every_api
@pytest.mark.parametrize("images", [None, True, False])
async def test_the_bridge_passes_on_images(api, wire, images):
    def photo():
        return Result({"content": [{"type": "image", "mimeType": "image/png", "data": "cGl4"}]})

    async with Toolbox.from_functions([photo]) as toolbox:
        reply = wire.whole(call("python__photo"), _BODY, 0)
        results = await Bridge(toolbox, api, images=images).results(reply)
    assert ("cGl4" in str(results)) == (api != "openai-chat" if images is None else images)


async def test_the_sync_wrapper_works_inside_a_running_loop(shop, endpoint):
    endpoint.play(through(GET, order_id="2"), say("Paid."))
    with SyncToolbox(Toolbox.from_functions(shop.functions)) as toolbox:
        best = toolbox.search("get order status")[0]
        assert toolbox.call(best.name, {"order_id": "1"}).data["status"] == "paid"
        assert toolbox.bridge("anthropic").tools("refund")[0]["name"] == REFUND
        assert toolbox.agent(endpoint.model(), intent=False).run("order 2?").text == "Paid."
    with pytest.raises(InputError, match="not open"):
        toolbox.search("anything")
    assert shop.ran == [("get", "1"), ("get", "2")]


@pytest.mark.parametrize(
    ("script", "arguments", "opening", "sent"),
    [
        ("builtin_loop", ["m"], [say({"queries": ["get order"]})], "call_tool"),
        ("openai_loop", ["m"], [], "Such as ord_1"),
        ("openai_tool_search", ["m"], [SEARCH], '"type": "tool_search_output"'),
        ("anthropic_loop", ["m"], [], "input_schema"),
        ("anthropic_loop", ["m", "search"], [SEARCH], f'"tool_name": "{GET}"'),
    ],
)
async def test_examples(endpoint, monkeypatch, capsys, script, arguments, opening, sent):
    endpoint.play(*opening, call(GET, order_id="ord_1"), say("It is paid."))
    monkeypatch.syspath_prepend(EXAMPLES)
    for provider in ("openai", "anthropic"):
        monkeypatch.setenv(f"{provider.upper()}_BASE_URL", endpoint.base_url(provider))
        monkeypatch.setenv(f"{provider.upper()}_API_KEY", "test")
    main = runpy.run_path(str(EXAMPLES / f"{script}.py"))["main"]
    running = main(arguments[0], "What is the status of order ord_1?", *arguments[1:])
    if inspect.isawaitable(running):
        await running
    assert capsys.readouterr().out.endswith("It is paid.\n")
    assert '"amount":120.5' in endpoint.sent() and sent in endpoint.sent()


async def test_the_bridge_gives_a_servers_instructions_with_its_tools():
    tools = [{"name": "get_order", "description": "Get the status of an order."}]
    catalog = Catalog([Server("s", instructions="Amounts are in cents.").with_definitions(tools)])
    search = {"type": "tool_use", "id": "1", "name": "search_tools", "input": {"query": "order"}}
    async with Toolbox.from_catalog(catalog) as toolbox:
        bridge = Bridge(toolbox, "anthropic")
        assert "in cents" in (await bridge.tools("order status"))[0]["description"]
        await bridge.tool_search()
        (message,) = await bridge.results({"role": "assistant", "content": [search]})
    assert [block["type"] for block in message["content"]] == ["tool_result", "text"]
    assert "in cents" in message["content"][1]["text"]
