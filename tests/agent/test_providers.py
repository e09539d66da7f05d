"""Each adapter through its real SDK."""

import json
from contextlib import aclosing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.agent import formats
from tests.agent.endpoint import Failure, Turn, call, say, through
from tests.agent.shop import GET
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
    assert endpoint.requests[0].keys() & {"response_format", "output_config"}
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
        key = next(iter(schema["properties"])) if schema else "filter[name]"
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
        aclosing(chat_model("gpt", api_key="k")) as hosted,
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


POINTERS = st.sampled_from(["#", "#/$defs/a", "#/anyOf/0", "#/properties/$x", "#/properties/a"])
SCHEMAS = st.recursive(
    st.fixed_dictionaries({"$ref": POINTERS}) | st.just({"type": "string"}) | st.booleans(),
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
    assert json.dumps(schema) == before
