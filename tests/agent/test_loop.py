import asyncio
import itertools
import json
import re
import threading

import pytest

from tests.agent.endpoint import Failure, Turn, call, say, through
from tests.agent.shop import GET, LIST, REFUND, WEATHER
from toolsift.agent import events
from toolsift.agent.chat import Usage
from toolsift.agent.conversation import Conversation
from toolsift.base.caller import Caller
from toolsift.base.errors import InputError, ModelError
from toolsift.catalog import Catalog, Server
from toolsift.protocol.result import Result
from toolsift.sources.functions import tool

STATUS = "get the status of order ord_1"
CONFIRM = {"policy": {"rules": [{"risk": "destructive", "action": "confirm"}]}}


def tool_names(body):
    return [entry.get("function", entry)["name"] for entry in body.get("tools", [])]


def many_tools(count):
    definitions = [{"name": f"t{n}", "description": f"Does job number {n}."} for n in range(count)]
    return Catalog([Server("s").with_definitions(definitions)])


async def test_staged_shows_the_schema_only_for_the_chosen_tool(make_agent, endpoint, provider):
    agent = await make_agent(
        say({"queries": ["get order status"]}),
        call("describe_tools", names=[GET]),
        through(GET, order_id="ord_1"),
        say("It is paid, and has been for a good while."),
        provider=provider,
        intent=True,
    )
    seen = [event async for event in agent.stream("what became of ord_1?")]

    answer = seen[-1]
    assert (answer.text, answer.ok) == ("It is paid, and has been for a good while.", True)
    assert (answer.steps, answer.usage) == (4, Usage(400, 40, 240))
    assert seen[1].queries == ("get order status",)
    assert "Use this when you have its id" in endpoint.sent(1)
    assert "order_id" not in endpoint.sent(1)
    assert "Such as ord_1" in endpoint.sent(2)
    assert '"status":"paid"' in endpoint.sent(3)
    spoken = [event.text for event in seen if isinstance(event, events.Text)]
    assert len(spoken) > 1 and "".join(spoken) == answer.text


async def test_staged_never_shows_a_component_that_no_stage_has(make_agent, endpoint):
    config = {"disclosure": {"selection": []}}
    agent = await make_agent(call("describe_tools", names=[GET]), say("Well."), config=config)
    await agent.run(STATUS)
    assert "Such as ord_1" in endpoint.sent(1)
    assert "when you have its id" not in endpoint.sent(1)


@pytest.mark.parametrize("placement", ["tools", "system", "message"])
@pytest.mark.parametrize("strategy", ["all", "retrieve", "staged"])
async def test_strategies_and_placements(make_agent, endpoint, shop, strategy, placement):
    step = (call if placement == "tools" else through)(GET, order_id="ord_1")
    choosing = [call(GET)] if (strategy, placement) == ("staged", "tools") else []
    agent = await make_agent(
        *choosing, step, say("Paid."), strategy=strategy, placement=placement, k=2
    )
    assert (await agent.run(STATUS)).ok
    assert shop.ran == [("get", "ord_1")]
    first = endpoint.requests[0]
    places = {"tools": first["tools"], "system": first["messages"][0]}
    places["message"] = first["messages"][1]
    assert [place for place, part in places.items() if GET in json.dumps(part)] == [placement]
    assert (WEATHER in endpoint.sent(0)) == (strategy == "all")
    assert ("Such as ord_1" in endpoint.sent(0)) == (strategy != "staged")
    if choosing:
        assert "Such as ord_1" in json.dumps(endpoint.requests[1]["tools"])


async def test_a_greeting_is_answered_with_no_call(make_agent, shop):
    answer = await (await make_agent(say("Hello!"))).run("Hi there")
    assert (answer.text, answer.steps, shop.ran) == ("Hello!", 1, [])


async def test_the_prefix_only_grows_through_searches_and_follow_ups(make_agent, endpoint, shop):
    agent = await make_agent(
        through(LIST, month="may"),
        call("search_tools", query="weather forecast"),
        through(WEATHER),
        say("Three orders; rain."),
        through(LIST, month="april"),
        say("Three again."),
        k=1,
    )
    conversation, seen = Conversation(), []
    await agent.run("list the orders of the month of May", conversation=conversation)
    await agent.run("and the one before?", conversation=conversation, on_event=seen.append)

    assert shop.ran == [("list", "may"), ("weather",), ("list", "april")]
    assert WEATHER not in endpoint.sent(1) and "tomorrow's weather" in endpoint.sent(2)
    assert LIST in seen[0].tools
    for before, after in itertools.pairwise(endpoint.requests):
        assert after["tools"] == before["tools"]
        assert after["messages"][: len(before["messages"])] == before["messages"]


async def test_intent_sees_earlier_requests_and_may_be_unusable(make_agent, endpoint):
    agent = await make_agent(say("no JSON"), say("Done."), intent=True)
    conversation, seen = Conversation(), []
    await agent.run(STATUS, conversation=conversation, on_event=seen.append)
    await agent.run("and ord_2?", conversation=conversation)
    assert seen[1].tools[0] == GET
    assert f"Earlier request: {STATUS}" in endpoint.sent(2)


async def test_calls_of_one_turn_run_side_by_side(make_agent, endpoint, provider):
    everyone = asyncio.Barrier(3)

    async def meet(who: str):
        await everyone.wait()
        return f"{who} arrived"

    calls = [("python__meet", {"who": who}) for who in "abc"]
    agent = await make_agent(Turn(calls=calls), say("Met."), more=[meet], provider=provider)
    assert (await agent.run("meet")).ok
    assert re.findall(r"(\w) arrived", endpoint.sent()) == ["a", "b", "c"]


async def test_a_refused_call_is_repaired_from_its_error(make_agent, endpoint, shop):
    agent = await make_agent(through(GET, id=1), through(GET, order_id="ord_1"), say("Paid."))
    assert (await agent.run(STATUS)).ok
    assert "Such as ord_1" in endpoint.requests[1]["messages"][-1]["content"]
    assert shop.ran == [("get", "ord_1")]


async def test_a_denied_tool_is_neither_shown_nor_run(make_agent, endpoint, shop):
    config = {"policy": {"rules": [{"tools": "*refund*", "action": "deny"}]}}
    agent = await make_agent(through(REFUND, order_id="1"), say("No."), config=config)
    await agent.run("refund a paid order")
    assert REFUND not in endpoint.sent(0)
    assert shop.ran == []


@pytest.mark.parametrize("agrees", [True, False])
async def test_a_risky_call_waits_for_the_person(make_agent, shop, agrees):
    async def confirm(confirmation):
        assert (confirmation.tool, shop.ran) == (REFUND, [])
        return agrees

    agent = await make_agent(through(REFUND, order_id="1"), say("So."), config=CONFIRM)
    assert (await agent.run("refund order 1", caller=Caller(confirm=confirm))).ok
    assert shop.ran == [("refund", "1")] * agrees


@pytest.mark.parametrize("ending", ["length", "complete"])
async def test_arguments_cut_mid_json_never_run(make_agent, endpoint, shop, provider, ending):
    cuts = [Turn(calls=[(REFUND, '{"order_id": "ord_' + "1" * n)], ending=ending) for n in range(9)]
    answer = await (await make_agent(*cuts, provider=provider)).run("refund an order")
    assert (answer.reason, len(endpoint.requests), shop.ran) == ("truncated", 3, [])
    assert "Not run" in endpoint.sent()


async def test_a_cut_that_leaves_valid_json_is_still_a_cut(make_agent, shop, provider):
    calls = [("python__weather_forecast", {}), ("python__weather_forecast", "")]
    agent = await make_agent(Turn(calls=calls, ending="length"), say("Rain."), provider=provider)
    assert (await agent.run("weather")).ok
    assert shop.ran == [("weather",)]


@pytest.mark.parametrize(
    "envelope",
    [
        {"arguments": {"name": GET, "order_id": "ord_1"}},
        {"arguments": {"name": GET, "arguments": {"order_id": "ord_1"}}},
        {"name": GET, "arguments": '{"order_id": "ord_1"}'},
    ],
)
async def test_a_misplaced_name_is_repaired(make_agent, shop, envelope):
    await (await make_agent(call("call_tool", **envelope), say("Paid."))).run(STATUS)
    assert shop.ran == [("get", "ord_1")]


@pytest.mark.parametrize(
    ("steps", "runs"),
    [
        ([call("call_tool", arguments={"order_id": "1"})], 0),
        ([through("no__such_tool")], 0),
        ([through(GET, order_id="1")], 2),
        ([through(LIST, month="may", count=2000)], 2),
        ([through(REFUND, order_id="1")], 1),
        ([call("search_tools", query="zebra")], 0),
        ([through(GET, order_id="1"), through(GET, order_id="2")] * 9, 4),
    ],
)
async def test_a_repeated_call_ends_the_run(make_agent, endpoint, shop, steps, runs):
    answer = await (await make_agent(*steps)).run(STATUS)
    assert (answer.reason, len(shop.ran)) == ("repeated_call", runs)
    assert len(endpoint.requests) <= 5


async def test_a_malformed_generic_call_is_shown_the_right_shape(make_agent, endpoint):
    await (await make_agent(call("call_tool", tool=GET), say("Sorry."))).run(STATUS)
    assert '{"name": "<server>__<tool>", "arguments"' in endpoint.sent()


async def test_polling_goes_on_while_the_result_changes(make_agent):
    progress = itertools.count()
    poll = tool(name="poll", risk="read")(lambda: next(progress))
    agent = await make_agent(*[through("python__poll")] * 5, say("Done."), more=[poll])
    assert (await agent.run("poll")).ok


async def test_a_read_may_be_repeated_after_a_write(make_agent, shop):
    get = through(GET, order_id="1")
    writes = [through(REFUND, order_id=id) for id in "12"]
    agent = await make_agent(get, writes[0], get, writes[1], get, say("Done."))
    assert (await agent.run(STATUS)).ok


async def test_the_same_write_twice_in_a_turn_runs_once(make_agent, shop):
    agent = await make_agent(Turn(calls=through(REFUND, order_id="1").calls * 2), say("Done."))
    await agent.run("refund order 1")
    assert shop.ran == [("refund", "1")]


@pytest.mark.parametrize(
    ("limit", "reason"),
    [
        ({"max_steps": 4}, "max_steps"),
        ({"max_tokens": 1500}, "max_tokens"),
        ({"context_tokens": 100}, "context_full"),
    ],
)
async def test_limits_end_the_run_with_their_reason(make_agent, limit, reason):
    ids = itertools.count()
    agent = await make_agent(lambda body: through(GET, order_id=str(next(ids))), **limit)
    answer = await agent.run(STATUS)
    assert (answer.reason, answer.ok) == (reason, False)
    assert f"{next(iter(limit.values())):,}" in answer.detail


async def test_time_runs_out_on_a_silent_model(make_agent):
    released = threading.Event()
    agent = await make_agent(lambda body: released.wait(60) and say("Late."), max_seconds=0.05)
    assert (await agent.run(STATUS)).reason == "max_seconds"
    released.set()


async def test_a_cancelled_run_leaves_a_history_that_providers_take(make_agent, provider):
    started = asyncio.Event()

    async def hang():
        started.set()
        await asyncio.Event().wait()

    agent = await make_agent(through("python__hang"), say("Back."), more=[hang], provider=provider)
    conversation = Conversation()
    run = asyncio.create_task(agent.run("hang", conversation=conversation))
    await started.wait()
    run.cancel()
    await asyncio.gather(run, return_exceptions=True)
    assert (await agent.run("still there?", conversation=conversation)).text == "Back."


@pytest.mark.parametrize(("ending", "reason"), [("length", "truncated"), ("refusal", "refused")])
async def test_an_unfinished_answer_is_not_passed_off_as_one(make_agent, provider, ending, reason):
    answer = await (await make_agent(say("It is", ending=ending), provider=provider)).run(STATUS)
    assert (answer.text, answer.reason) == ("It is", reason)


async def test_an_empty_reply_is_no_answer_and_the_chat_goes_on(make_agent, provider):
    agent, conversation = await make_agent(say(""), say("Hi."), provider=provider), Conversation()
    assert (await agent.run("Hello", conversation=conversation)).reason == "empty"
    assert (await agent.run("Hello?", conversation=conversation)).ok


async def test_a_large_result_is_bounded_and_read_by_its_handle(make_agent, endpoint):
    def read_on(body):
        handle = json.loads(body["messages"][-1]["content"])["result"]
        return call("read_result", result=handle, id="may_1999")

    agent = await make_agent(through(LIST, month="may", count=2000), read_on, say("1999."))
    assert (await agent.run("list the orders of a month")).ok
    assert "may_1999" not in endpoint.sent(1) and '"amount":1999' in endpoint.sent(2)


async def test_old_results_collapse_and_can_be_read_again(make_agent, endpoint, provider):
    def read_back(body):
        return call("read_result", result=re.search(r"earlier-\d+", json.dumps(body))[0])

    lists = [through(LIST, month=month, count=40) for month in ("jan", "feb", "mar", "apr")]
    for step in lists:
        step.thinking = "One more month."
    agent = await make_agent(
        *lists, read_back, say("Done."), provider=provider, context_tokens=3300
    )
    seen = []
    assert (await agent.run("list the orders of a month", on_event=seen.append)).ok
    assert any(isinstance(event, events.Collapsed) for event in seen)
    assert "jan_39" not in endpoint.sent(4) and "apr_39" in endpoint.sent(4)
    assert "jan_39" in endpoint.sent(5)


async def test_blocks_that_are_not_text_are_named(make_agent, endpoint):
    def photo():
        return Result({"content": [{"type": "image", "mimeType": "image/tiff", "data": "AAAA"}]})

    await (await make_agent(through("python__photo"), say("Seen."), more=[photo])).run("photo")
    assert "[not shown: image image/tiff]" in endpoint.sent()


@pytest.mark.parametrize("settings", [{"placement": "tools"}, {"context_tokens": 2500}])
async def test_all_shows_a_fair_sample_of_what_cannot_fit(make_agent, endpoint, settings):
    agent = await make_agent(say("Hi."), catalog=many_tools(600), strategy="all", **settings)
    seen = []
    assert (await agent.run("job", on_event=seen.append)).ok
    numbers = [int(name.removeprefix("s__t")) for name in seen[0].tools]
    assert 60 < len(numbers) <= 128 and len(numbers) + seen[0].left_out == 600
    assert 0.3 < sum(number < 300 for number in numbers) / len(numbers) < 0.7


async def test_constrained_chooses_from_a_list_then_fills_a_schema(make_agent, endpoint, shop):
    agent = await make_agent(
        *map(say, [{"tool": GET}, {"order_id": "ord_1"}, {"tool": "search_tools"}]),
        *map(say, [{"query": "weather forecast"}, {"tool": WEATHER}, {"tool": "none"}, "Rain."]),
        constrained=True,
        k=1,
    )
    seen = []
    assert (await agent.run(STATUS, on_event=seen.append)).text == "Rain."
    assert shop.ran == [("get", "ord_1"), ("weather",)]
    schemas = [r.get("response_format", {}).get("json_schema") for r in endpoint.requests]
    assert schemas[0]["schema"]["properties"]["tool"]["enum"] == [GET, "none"]
    assert schemas[1]["schema"]["required"] == ["order_id"]
    assert schemas[-1] is None and not any(map(tool_names, endpoint.requests))
    assert [event.text for event in seen if isinstance(event, events.Text)] == ["Rain."]
    roles = [message["role"] for message in endpoint.requests[-1]["messages"]]
    assert all(one != other for one, other in itertools.pairwise(roles))


async def test_constrained_answers_where_it_would_repeat_a_call(make_agent, shop):
    again = [say({"tool": GET}), say({"order_id": "ord_1"})]
    agent = await make_agent(*again * 2, say("Paid."), constrained=True)
    assert (await agent.run(STATUS)).text == "Paid."
    assert shop.ran == [("get", "ord_1")]


async def test_constrained_is_asked_about_each_part_that_is_left(make_agent, endpoint, shop):
    steps = [{"tool": GET}, {"order_id": "ord_1"}, {"tool": WEATHER}, "Paid; rain."]
    agent = await make_agent(*map(say, steps), constrained=True)
    assert (await agent.run(f"{STATUS}, and forecast the weather")).text == "Paid; rain."
    assert "Next: forecast the weather" in endpoint.sent(2)
    assert GET not in json.dumps(endpoint.requests[2]["response_format"])
    assert shop.ran == [("get", "ord_1"), ("weather",)]


async def test_constrained_stops_where_the_server_ignores_the_schema(make_agent, provider):
    agent = await make_agent(say("I would get the order."), constrained=True, provider=provider)
    answer = await agent.run(STATUS)
    assert (answer.reason, answer.steps) == ("truncated", 3)


async def test_a_failing_model_reaches_the_reader_of_a_stream(make_agent):
    agent = await make_agent(Failure(401))
    with pytest.raises(ModelError, match="Check the API key"):
        [event async for event in agent.stream(STATUS)]


@pytest.mark.parametrize(
    "settings",
    [{"k": 0}, {"strategy": "best"}, {"max_steps": 0}, {"constrained": True, "placement": "tools"}],
)
async def test_bad_settings_are_refused(make_agent, settings):
    with pytest.raises(InputError):
        await make_agent(**settings)


@pytest.mark.parametrize("placement", ["tools", "system", "message"])
@pytest.mark.parametrize("strategy", ["all", "retrieve", "staged"])
async def test_a_servers_instructions_come_with_its_tools_once(
    make_agent, endpoint, strategy, placement
):
    tools = [
        {"name": name, "description": f"Get the status of an {name}."}
        for name in ("order", "invoice")
    ]
    catalog = Catalog([Server("s", instructions="Amounts are in cents.").with_definitions(tools)])
    steps = call("describe_tools", names=["s__invoice"]), say("Well.")
    agent = await make_agent(*steps, catalog=catalog, strategy=strategy, placement=placement)
    await agent.run("get the status of an order")
    assert [json.dumps(body).count("in cents") for body in endpoint.requests] == [1, 1]
