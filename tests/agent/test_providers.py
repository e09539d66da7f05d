"""Each adapter through its real SDK."""

import json
from contextlib import aclosing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.agent import formats
from tests.agent.endpoint import Failure, Turn, call, say, through
from tests.agent.shop import GET
from toolsift import Result
from toolsift.agent.chat import Message, Prompt, UnusableReply, closed_object, complete_json
from toolsift.agent.models import chat_model
from toolsift.agent.recorded import RecordedModel
from toolsift.agent.schemas import fit_schema, own_arguments
from toolsift.base.errors import InputError, ModelError
from toolsift.catalog import Catalog, Server
from toolsift.catalog.providers import RULES
from toolsift.catalog.schema import follow, references

HELLO = Prompt("Be brief.", (Message("user", "Hello"),))
SCORE = closed_object(score={"type": "integer", "minimum": 1})
ODD = {
    "name": "files.find/all " + "x" * 70,
    "description": "Find files.",
    "inputSchema": {
        "anyOf": [{"properties": {"filter[name]": {"type": "string"}}}, {"$ref": "#/$defs/by_id"}],
        "properties": {"tags": {"type": "array"}},
        "$defs": {"by_id": {"properties": {"id": {"$ref": "#/$defs/gone"}}, "required": ["id"]}},
    },
}


@pytest.fixture
async def model(endpoint, provider):
    async with aclosing(endpoint.model(provider, api_key="sk-very-secret", retries=2)) as opened:
        yield opened


async def test_a_rate_limit_is_waited_out(endpoint, model):
    endpoint.play(Failure(429), Failure(529), say("Hi."))
    assert (await model.complete(HELLO)).message.text == "Hi."


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (Failure(429), "rate limit outlasted"),
        (Failure(401, "bad key sk-very-secret"), "Check the API key"),
        (Failure(404), "model's name"),
        (
            say("A long answer that never ends properly.", hang_up=True),
            "before the reply was whole",
        ),
    ],
)
async def test_failures_name_a_cure_and_no_key(endpoint, model, step, words):
    endpoint.play(step)
    with pytest.raises(ModelError, match=words) as caught:
        await model.complete(HELLO)
    assert "very-secret" not in str(caught.value)


async def test_a_server_that_has_stopped(endpoint, provider):
    async with aclosing(endpoint.model(provider, retries=0)) as model:
        endpoint.__exit__()
        with pytest.raises(ModelError, match="could not be reached"):
            await model.complete(HELLO)


async def test_a_json_completion_is_constrained_and_checked(endpoint, model):
    endpoint.play(say('```json\n{"score": 4}\n```'), say({"score": 0}), say("{", ending="length"))
    assert await complete_json(model, "Score it.", "text", SCORE) == {"score": 4}
    assert endpoint.requests[0].keys() & {"response_format", "text", "output_config"}
    for words in ("wrong shape", "was cut"):
        with pytest.raises(UnusableReply, match=words):
            await complete_json(model, "Score it.", "text", SCORE)


async def test_recorded_replies_are_given_once(endpoint, model, tmp_path):
    endpoint.play(call("first", a=1), say("second"))
    replies = [await RecordedModel(model, tmp_path).complete(HELLO) for _ in range(2)]
    assert replies[0] == replies[1] and len(endpoint.requests) == 1


async def test_odd_names_and_schemas_are_mapped_both_ways(make_agent, provider):
    def use_it(body):
        listed = body["tools"][-1].get("function", body["tools"][-1])
        schema = listed.get("input_schema")
        key = list(schema["properties"])[1] if schema else "filter[name]"
        assert "gone" not in json.dumps(listed)
        return Turn(calls=[(listed["name"], {key: "a"})])

    catalog = Catalog([Server("my.disk").with_definitions([ODD])])
    agent = await make_agent(
        use_it, say("Ok."), catalog=catalog, provider=provider, strategy="all", placement="tools"
    )
    [calling] = [event async for event in agent.stream("find") if event.kind == "calling"]
    assert (calling.tool, calling.arguments) == (catalog.tools[0].name, {"filter[name]": "a"})


async def test_thinking_is_replayed_only_on_its_own_prefix(make_agent, endpoint):
    def thought(turn):
        turn.thinking = "Let me see."
        return turn

    steps = [thought(call(GET)), thought(call(GET, order_id="1")), say("Paid.")]
    agent = await make_agent(*steps, provider="anthropic", placement="tools")
    assert (await agent.run("get the status of an order")).ok
    # Choosing the tool changed the tools field, so only the second thought still holds.
    assert [endpoint.sent(n).count("Let me see.") for n in range(3)] == [0, 0, 1]


async def test_anthropic_marks_the_shared_prefix_and_the_latest_turn(make_agent, endpoint):
    agent = await make_agent(through(GET, order_id="1"), say("Paid."), provider="anthropic")
    await agent.run("get the status of an order")
    body = endpoint.requests[-1]
    assert "cache_control" in body["system"][0]
    assert "cache_control" in body["messages"][-1]["content"][-1]
    assert endpoint.sent().count("cache_control") == 2


async def test_openai_itself_gets_its_own_fields(endpoint):
    async with (
        aclosing(chat_model("openai-chat:gpt", api_key="k")) as hosted,
        aclosing(endpoint.model()) as own,
    ):
        assert {"max_completion_tokens", "prompt_cache_key"} <= hosted.body(HELLO).keys()
        assert own.body(HELLO).keys() - hosted.body(HELLO).keys() == {"max_tokens"}


async def test_calls_that_share_an_index_stay_apart_and_keep_their_extras(endpoint, monkeypatch):
    plain = formats.Chat.stream

    def stream(*arguments):
        for event in plain(*arguments):
            extra = '"type": "function", "extra_content": {"signature": "s"}'
            yield event.replace('"index": 1', '"index": 0').replace('"type": "function"', extra)

    monkeypatch.setattr(formats.Chat, "stream", stream)
    endpoint.play(Turn(calls=[("a", {"n": 1}), ("b", {"n": 2})]))
    async with aclosing(endpoint.model()) as model:
        message = (await model.complete(HELLO)).message
        replayed = model.body(Prompt("", (message,)))["messages"][0]["tool_calls"]
    assert [(c.name, c.arguments) for c in message.calls] == [("a", '{"n": 1}'), ("b", '{"n": 2}')]
    assert replayed[0]["extra_content"] == {"signature": "s"}


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("gpt", {}, "OPENAI_API_KEY"),
        ("claude-x", {}, "ANTHROPIC_API_KEY"),
        ("openai:", {}, "Name a model"),
        ("llama3:8b", {"base_url": "localhost:11434"}, "base URL"),
    ],
)
def test_a_model_that_cannot_be_opened(name, options, words):
    with pytest.raises(InputError, match=words):
        chat_model(name, **options)


@pytest.mark.parametrize(
    ("name", "options", "field"),
    [
        ("gpt-6", {}, "input"),
        ("openai:gpt-6", {"base_url": "https://eu.api.openai.com/v1"}, "input"),
        ("gpt-6", {"reasoning_effort": "low"}, "reasoning"),
        ("gpt-4", {"seed": 1}, "messages"),
        ("llama", {"base_url": "http://127.0.0.1/v1"}, "messages"),
    ],
)
async def test_openai_itself_is_asked_through_responses(name, options, field):
    async with aclosing(chat_model(name, api_key="k", **options)) as model:
        assert field in model.body(HELLO)


@pytest.mark.parametrize(("provider", "name"), [("openai", "gpt-6"), ("openai-responses", "gpt-4")])
async def test_a_refusal_that_names_its_cure_is_followed(make_agent, endpoint, provider, name):
    agent = await make_agent(through(GET, order_id="1"), say("Paid."))
    async with aclosing(endpoint.model(provider, name)) as agent.model:
        assert (await agent.run("get the status of an order")).text == "Paid."
    assert "input" in endpoint.requests[-1]


THOUGHT = "Let me see which of these tools would fit this request."


async def test_reasoning_is_sent_back(make_agent, endpoint, provider):
    first = through(GET, order_id="1")
    first.thinking = THOUGHT
    agent = await make_agent(first, say("Paid."), provider=provider)
    assert (await agent.run("get the status of an order")).text == "Paid."
    assert THOUGHT in endpoint.sent()
    if provider == "openai":
        assert endpoint.requests[-1]["messages"][-2]["reasoning_details"] == [
            {"type": "reasoning.text", "index": 0, "text": THOUGHT},
            {"type": "reasoning.encrypted", "data": "x"},
        ]


async def test_a_reply_that_is_all_thought_leaves_a_history_that_is_taken(endpoint, model):
    endpoint.play(Turn(thinking=THOUGHT, ending="length"), say("Hi."))
    cut = await model.complete(HELLO)
    again = Prompt(HELLO.system, (*HELLO.messages, cut.message, Message("user", "Well?")))
    assert cut.ending == "length" and (await model.complete(again)).message.text == "Hi."


async def test_effort_goes_where_each_api_wants_it(endpoint, provider):
    endpoint.play(say({"score": 4}))
    async with aclosing(endpoint.model(provider, effort="low")) as model:
        await complete_json(model, "Score it.", "text", SCORE)
    wanted = {
        "openai": '"reasoning_effort": "low"',
        "openai-responses": '"reasoning": {"effort": "low"}',
        "anthropic": '"output_config": {"effort": "low", "format"',
    }
    assert wanted[provider] in endpoint.sent()


async def test_a_judge_that_thinks_gets_room_and_one_that_rambles_does_not(endpoint, model):
    def think(body):
        room = body.get("max_tokens") or body["max_output_tokens"]
        return say({"score": 4}) if room > 10_000 else Turn(thinking=THOUGHT, ending="length")

    endpoint.play(think)
    assert await complete_json(model, "Score it.", "text", SCORE) == {"score": 4}
    endpoint.play(say("and so on " * 40, ending="length"))
    with pytest.raises(UnusableReply, match="cut at 100 tokens"):
        await complete_json(model, "Score it.", "text", SCORE, max_tokens=100)
    assert len(endpoint.requests) == 1


async def test_an_overload_in_mid_stream_is_retried(endpoint, model, monkeypatch):
    monkeypatch.setattr("toolsift.agent.endpoint.FIRST_RETRY_SECONDS", 0)
    broken, said = say("One moment. " * 10, fault="overloaded_error"), []
    endpoint.play(broken, say("Hi."))
    assert (await model.complete(HELLO, said.append)).message.text == "Hi."
    assert "".join(said).endswith("\nHi.")
    for step, requests in [(broken, 3), (say("No " * 40, fault="invalid_request_error"), 1)]:
        endpoint.play(step)
        with pytest.raises(ModelError, match="Not now"):
            await model.complete(HELLO)
        assert len(endpoint.requests) == requests


@pytest.mark.parametrize("name", ["scripted", "blind"])
async def test_images_reach_a_model_that_takes_them(make_agent, endpoint, provider, name):
    def screenshot():
        """Take a screenshot."""
        return Result({"content": [{"type": "image", "mimeType": "image/png", "data": "cGl4"}]})

    calls = [*through("python__screenshot").calls, *through(GET, order_id="1").calls]
    agent = await make_agent(Turn(calls=calls), say("Red."), more=[screenshot])
    async with aclosing(endpoint.model(provider, name)) as agent.model:
        assert (await agent.run("take a screenshot")).text == "Red."
    assert ("cGl4" in endpoint.sent()) == (name != "blind")
    assert ("refused the images" in endpoint.sent()) == (name == "blind")


async def test_anthropic_takes_a_url_with_v1_and_drops_a_reply_off_its_schema(endpoint):
    endpoint.play(say("Hi."), say({"score": 4}, ending="schema_enforcement_failed"))
    async with aclosing(chat_model("claude", base_url=f"{endpoint.url}/v1/")) as model:
        assert (await model.complete(HELLO)).message.text == "Hi."
        with pytest.raises(UnusableReply, match="did not keep to its schema"):
            await complete_json(model, "Score it.", "text", SCORE)


POINTERS = st.sampled_from(["#", "#/$defs/a", "#/anyOf/0", "#/properties/$x", "#/properties/a"])
SCHEMAS = st.recursive(
    st.fixed_dictionaries({"$ref": POINTERS})
    | st.sampled_from([{"type": "string"}, {"type": "array"}])
    | st.booleans(),
    lambda inner: st.fixed_dictionaries(
        {},
        optional={
            "properties": st.dictionaries(st.sampled_from(["a", "$x", "é", "a b"]), inner),
            "$defs": st.fixed_dictionaries({"a": inner}),
            "anyOf": st.lists(inner, max_size=2),
            "allOf": st.lists(inner, max_size=2),
            "required": st.just(["$x"]) | st.none(),
        },
    ),
    max_leaves=8,
)


@given(SCHEMAS.filter(lambda schema: isinstance(schema, dict)))
def test_any_schema_is_fitted_without_being_changed(schema):
    before = json.dumps(schema)
    fitted = fit_schema(schema, RULES["anthropic"])
    assert not formats.Messages()._tools_refusal([{"name": "t", "input_schema": fitted}])
    assert all(follow(reference, fitted) is not None for reference in references(fitted))
    restored = own_arguments(dict.fromkeys(fitted["properties"]), schema, RULES["anthropic"])
    assert restored.keys() >= schema.get("properties", {}).keys()
    function = {"name": "t", "parameters": fit_schema(schema, RULES["openai"])}
    assert not formats.openai_schema_refusal([function])
    assert json.dumps(schema) == before
