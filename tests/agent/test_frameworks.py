"""Each agent framework, real, against a scripted model."""

import importlib
import json
import re
import runpy
import subprocess
import sys
from dataclasses import dataclass
from typing import Annotated

import agents
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool as langchain_tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode, ToolRuntime, tools_condition
from langgraph.types import Command
from openai import AsyncOpenAI

from tests.agent import formats
from tests.agent.endpoint import Turn, call, say
from tests.agent.shop import GET, REFUND
from tests.needs import ROOT
from toolsift import Caller, InputError, Result, Toolbox, tool
from toolsift.integrations import langchain, openai_agents
from toolsift.integrations.pydantic_ai import toolset
from toolsift.toolbox.model_tools import FIVE

EXAMPLES = ROOT / "examples" / "agents"
ASK_ABOVE_1 = {"tools": REFUND, "arguments": {"order_id": ["2", "3"]}, "action": "confirm"}
THREAD = {"configurable": {"thread_id": "1"}}


def read(name, **arguments):
    return call("call_read_tool", name=name, arguments=arguments)


def write(name, **arguments):
    return call("call_write_tool", name=name, arguments=arguments)


def last_result(body):
    last = (body.get("messages") or body["input"])[-1]
    return str(last.get("output") or last["content"])


def finish(body):
    """A model that does as a paused script tells it, and otherwise ends."""
    _, _, step = last_result(body).partition("with exactly: ")
    return call("call_write_tool", **json.loads(step)) if step else say("Done.")


class ScriptedChat(BaseChatModel):
    """LangChain's models are packages of their own, so this one plays the script without HTTP."""

    endpoint: object
    tools: list = []  # noqa: RUF012
    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self.model_copy(update={"tools": [convert_to_openai_tool(one) for one in tools]})

    def _generate(self, messages, *more, **options):
        body = {"model": "m", "messages": convert_to_openai_messages(messages), "tools": self.tools}
        assert not formats.openai_schema_refusal([one["function"] for one in self.tools])
        turn, serial = self.endpoint.next_step(body), len(self.endpoint.requests)
        calls = [
            {"id": f"c{serial}_{n}", "name": c[0], "args": c[1]} for n, c in enumerate(turn.calls)
        ]
        reply = AIMessage(turn.text, tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])


@pytest.fixture(autouse=True)
def _only_the_scripted_model(endpoint, monkeypatch, _words_only):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.base_url())
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    agents.set_tracing_disabled(True)


def agents_model():
    return agents.OpenAIResponsesModel("m", AsyncOpenAI())


@dataclass
class Tenant:
    name: str


class PydanticAi:
    """`start` and `resume` give a state, of which `asked` tells the questions."""

    def __init__(self, toolbox, endpoint, **options):
        output = [str, pydantic_ai.DeferredToolRequests]
        self.tools = toolset(toolbox, **options)
        self.agent = pydantic_ai.Agent("openai-chat:m", toolsets=[self.tools], output_type=output)

    async def start(self):
        return await self.agent.run("Go", deps=Tenant("acme"))

    def asked(self, run):
        return (
            []
            if isinstance(run.output, str)
            else [m["arguments"] for m in run.output.metadata.values()]
        )

    async def resume(self, run, agrees):
        asked = run.output
        approvals = {id: agrees(facts["arguments"]) for id, facts in asked.metadata.items()}
        results = asked.build_results(approvals=approvals, metadata=asked.metadata)
        history = pydantic_ai.ModelMessagesTypeAdapter.validate_json(run.all_messages_json())
        return await self.agent.run(message_history=history, deferred_tool_results=results)


class OpenAiAgents:
    def __init__(self, toolbox, endpoint, **options):
        self.agent = agents.Agent(
            "a", model=agents_model(), tools=openai_agents.tools(toolbox, **options)
        )

    async def start(self):
        return await agents.Runner.run(self.agent, "Go", context={"name": "acme"})

    def asked(self, run):
        return [json.loads(item.arguments)["arguments"] for item in run.interruptions]

    async def resume(self, run, agrees):
        state = await agents.RunState.from_string(self.agent, run.to_state().to_string())
        for item in state.get_interruptions():
            (state.approve if agrees(json.loads(item.arguments)["arguments"]) else state.reject)(
                item
            )
        return await agents.Runner.run(self.agent, state)


class LangChain:
    def __init__(self, toolbox, endpoint, **options):
        self.graph = self.build(
            ScriptedChat(endpoint=endpoint), langchain.tools(toolbox, **options)
        )

    def build(self, model, tools):
        return create_agent(model, tools, context_schema=Tenant)

    async def start(self):
        self.graph.checkpointer = saver = InMemorySaver()
        return saver, await self.graph.ainvoke({"messages": ["Go"]}, THREAD, context=Tenant("acme"))

    def _questions(self, run):
        asked = run[1].get("__interrupt__", ())
        return {one.id: one.value["action_requests"][0]["args"] for one in asked}

    def asked(self, run):
        return list(self._questions(run).values())

    async def resume(self, run, agrees):
        self.graph.checkpointer = run[0]
        answers = {
            id: {"decisions": [{"type": "approve" if agrees(arguments) else "reject"}]}
            for id, arguments in self._questions(run).items()
        }
        return run[0], await self.graph.ainvoke(Command(resume=answers), THREAD)


class OneToolNode(LangChain):
    """All the calls of a turn share a node, which a resume runs again."""

    def build(self, model, tools):
        bound, graph = model.bind_tools(tools), StateGraph(MessagesState, context_schema=Tenant)
        graph.add_node("model", lambda state: {"messages": [bound.invoke(state["messages"])]})
        graph.add_node("tools", ToolNode(tools)).add_conditional_edges("model", tools_condition)
        return graph.add_edge(START, "model").add_edge("tools", "model").compile()


every_framework = pytest.mark.parametrize(
    "face", [PydanticAi, OpenAiAgents, LangChain, OneToolNode]
)


@pytest.fixture
def open_shop(stack, shop):
    def opened(*more, **config):
        config = {"policy": {"rules": [ASK_ABOVE_1]}, **config}
        toolbox = Toolbox.from_config(config, functions=[*shop.functions, *more])
        return stack.enter_async_context(toolbox)

    return opened


def refunded(shop):
    return sorted(entry[1] for entry in shop.ran if entry[0] == "refund")


async def to_the_end(agent, agrees):
    run, asked = await agent.start(), []
    while questions := agent.asked(run):
        asked += [arguments.get("order_id") for arguments in questions]
        assert len(asked) < 6
        run = await agent.resume(run, agrees)
    return sorted(asked)


@pytest.fixture(params=["with_pydantic_ai", "with_openai_agents", "with_langchain"])
def example(request, endpoint, monkeypatch):
    path = EXAMPLES / f"{request.param}.py"
    assert len(path.read_text().splitlines()) <= 30
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.delitem(sys.modules, "helpdesk", raising=False)
    model = {
        "with_pydantic_ai": lambda: "openai:m",
        "with_openai_agents": agents_model,
        "with_langchain": lambda: ScriptedChat(endpoint=endpoint),
    }[request.param]()
    return lambda: runpy.run_path(str(path))["main"](model, "What plan is ticket 5's company on?")


async def test_an_example_answers_in_two_hops(example, endpoint, capsys, monkeypatch):
    # A search of only four tools would name them all.
    more = [tool(name=f"tag_support_ticket_{n}")(lambda: None) for n in range(40)]
    make = Toolbox.from_config
    monkeypatch.setattr(
        Toolbox, "from_config", lambda config, functions: make(config, functions=functions + more)
    )
    endpoint.play(
        call("search_tools", query="support ticket by its number"),
        read("python__get_ticket", id=5),
        call("search_tools", query="company plan"),
        lambda body: read(re.search(r"python__\w+", last_result(body))[0], org=1),
        lambda body: say(re.search(r"enterprise|$", last_result(body))[0]),
    )
    await example()
    assert [one.get("function", one)["name"] for one in endpoint.requests[0]["tools"]] == list(FIVE)
    assert "python__get_ticket" in endpoint.sent(1) and "get_company" not in endpoint.sent(2)
    assert capsys.readouterr().out == "enterprise\n"


async def test_an_example_refuses_a_write_and_bounds_a_result(example, endpoint, monkeypatch):
    answers = iter(["n", "y"])
    monkeypatch.setattr("builtins.input", lambda question: next(answers))

    def read_on(body):
        handle = re.search(r'"result":"(\w+)"', last_result(body))[1]
        return call("read_result", result=handle, id="899")

    delete = "python__delete_ticket"
    steps = [read(delete, id=1), write(delete, id=2), write(delete, id=3)]
    endpoint.play(*steps, read("python__list_tickets"), read_on, say("Done."))
    await example()
    assert {1, 2, 3} - sys.modules["helpdesk"].TICKETS.keys() == {3}
    assert "not a read" in endpoint.sent(1)
    assert "Printer 899" not in endpoint.sent(4) and "Printer 899" in endpoint.sent(5)


REFUND_ALL = f"""
for id in "123":
    await call("{REFUND}", {{"order_id": id}})
"all " + "three"
"""
STEPS = {
    "a": {"tool": REFUND, "arguments": {"order_id": "1"}},
    "b": {"tool": REFUND, "arguments": {"order_id": "2"}, "when": "a"},
    "c": {"tool": REFUND, "arguments": {"order_id": "3"}, "when": "b"},
}
COMPOSITES = {
    "python__all": {"description": "Refund all.", "steps": STEPS, "returns": "'all three'"}
}
several_writes = pytest.mark.parametrize(
    "step",
    [call("call_write_tool", script=REFUND_ALL), write("python__all")],
    ids=["script", "composite"],
)


@every_framework
@several_writes
async def test_questions_from_inside_a_call_send_no_write_twice(
    face, step, open_shop, endpoint, shop
):
    endpoint.play(step, finish)
    agent = face(await open_shop(composites=COMPOSITES), endpoint)
    assert await to_the_end(agent, lambda _: True) == ["2", "3"]
    assert refunded(shop) == ["1", "2", "3"]
    assert "all three" in last_result(endpoint.requests[-1])


@every_framework
async def test_a_no_ends_a_script_and_frees_its_place(face, open_shop, endpoint, shop):
    endpoint.play(call("call_write_tool", script=REFUND_ALL), finish)
    toolbox = await open_shop(scripts={"max_running": 1})
    assert await to_the_end(face(toolbox, endpoint), lambda _: False) == ["2"]
    assert refunded(shop) == ["1"]
    assert (await toolbox.run("1 + 1")).text == "2"


@every_framework
async def test_each_answer_goes_to_its_own_call(face, open_shop, endpoint, shop):
    calls = [write(REFUND, order_id=id).calls[0] for id in "123"]
    endpoint.play(Turn(calls=calls), finish)
    agent = face(await open_shop(), endpoint)
    assert await to_the_end(agent, lambda arguments: arguments["order_id"] == "3") == ["2", "3"]
    assert refunded(shop) == ["1", "3"]


@every_framework
async def test_a_yes_works_after_a_restart_and_only_once(face, open_shop, endpoint, shop):
    endpoint.play(write(REFUND, order_id="2"), finish)
    run = await face(await open_shop(), endpoint).start()
    assert refunded(shop) == []
    for _ in range(2):
        await face(await open_shop(), endpoint).resume(run, lambda _: True)
        assert refunded(shop) == ["2"]


@every_framework
async def test_a_script_whose_process_has_gone_is_not_run_again(face, open_shop, endpoint, shop):
    endpoint.play(call("call_write_tool", script=REFUND_ALL), finish)
    run = await face(await open_shop(), endpoint).start()
    await face(await open_shop(), endpoint).resume(run, lambda _: True)
    assert refunded(shop) == ["1"] and "Not run again" in endpoint.sent()


async def test_pydantic_ai_may_want_approval_of_its_own(open_shop, endpoint, shop):
    endpoint.play(
        call("call_write_tool", script=f'await call("{REFUND}", {{"order_id": "1"}})'), finish
    )
    tools = toolset(await open_shop()).approval_required()
    agent = pydantic_ai.Agent(
        "openai:m", toolsets=[tools], output_type=[str, pydantic_ai.DeferredToolRequests]
    )
    run = await agent.run("Go")
    results = run.output.build_results(approve_all=True)
    await agent.run(message_history=run.all_messages(), deferred_tool_results=results)
    assert refunded(shop) == ["1"]


async def test_a_late_yes_does_not_answer_the_next_question(open_shop, endpoint, shop):
    endpoint.play(call("call_write_tool", script=REFUND_ALL), finish)
    agent = PydanticAi(await open_shop(), endpoint)
    first = await agent.start()
    for _ in range(2):
        assert agent.asked(await agent.resume(first, lambda _: True)) == [{"order_id": "3"}]
    assert refunded(shop) == ["1", "2"]


async def test_a_resume_token_is_good_only_for_the_call_in_question(open_shop, endpoint, shop):
    def change_it(body):
        turn = finish(body)
        turn.calls[0][1]["arguments"]["order_id"] = "harmless"
        return turn

    endpoint.play(call("call_write_tool", script=REFUND_ALL), change_it, finish)
    assert await to_the_end(OpenAiAgents(await open_shop(), endpoint), lambda _: True) == []
    assert refunded(shop) == ["1"] and "exactly as given" in endpoint.sent()


def of_pydantic_ai(context: pydantic_ai.RunContext[Tenant], greeting: str, times: int = 1):
    """Greet the tenant."""
    return f"{greeting * times} {context.deps.name}"


def of_agents(context: agents.RunContextWrapper, greeting: str, times: int = 1):
    """Greet the tenant."""
    return f"{greeting * times} {context.context['name']}"


def of_langchain(runtime: ToolRuntime[Tenant], greeting: str, times: int = 1):
    """Greet the tenant."""
    return f"{greeting * times} {runtime.context.name}"


def with_state(messages: Annotated[list, InjectedState("messages")], greeting: str):
    """Greet the tenant."""
    return f"{greeting} acme" if messages[0].text == "Go" else "no state"


@pytest.mark.parametrize(
    ("face", "function"),
    [
        (PydanticAi, of_pydantic_ai),
        (PydanticAi, pydantic_ai.Tool(of_pydantic_ai)),
        (OpenAiAgents, of_agents),
        (OpenAiAgents, agents.function_tool(of_agents)),
        (LangChain, of_langchain),
        (LangChain, langchain_tool(of_langchain)),
        (LangChain, langchain_tool(with_state)),
    ],
)
async def test_a_frameworks_own_tool_gets_its_context(face, function, open_shop, endpoint):
    script = 'await call("python__greet", {"greeting": "Hello"})'
    endpoint.play(
        read("python__greet", greeting="Hi"), call("call_read_tool", script=script), finish
    )
    toolbox = await open_shop(tool(name="greet", risk="read")(function))
    await face(toolbox, endpoint).start()
    assert "Hi acme" in endpoint.sent() and "Hello acme" in endpoint.sent()
    assert toolbox.catalog.get("python__greet").parameters.keys() <= {"greeting", "times"}
    assert (await toolbox.call("python__greet", {"greeting": "Hi"})).is_error


@pytest.mark.parametrize(
    ("face", "function"),
    [
        (PydanticAi, pydantic_ai.Tool(of_pydantic_ai, name="greet", requires_approval=True)),
        (OpenAiAgents, agents.function_tool(of_agents, name_override="greet", needs_approval=True)),
    ],
)
async def test_a_tool_that_wants_approval_still_asks(face, function, open_shop, endpoint):
    endpoint.play(write("python__greet", greeting="Hi"), finish)
    agent = face(await open_shop(function), endpoint)
    assert agent.asked(await agent.start()) == [{"greeting": "Hi"}]


def test_a_tool_with_another_guard_of_its_own_is_refused():
    for guarded in (
        pydantic_ai.Tool(of_pydantic_ai, prepare=lambda context, definition: None),
        agents.function_tool(of_agents, is_enabled=False),
    ):
        with pytest.raises(InputError, match="would not apply"):
            Toolbox.from_functions([guarded])


@every_framework
async def test_the_caller_comes_from_the_context_and_images_pass(face, open_shop, endpoint, shop):
    @tool(risk="read")
    def photo():
        return Result({"content": [{"type": "image", "mimeType": "image/png", "data": "cGl4"}]})

    def who(context):
        tenant = getattr(context, "deps", None) or context.context
        return Caller(tenant["name"] if isinstance(tenant, dict) else tenant.name)

    endpoint.play(read(GET, order_id="1"), read("python__photo"), say("Done."))
    rules = [{"users": "acme", "tools": GET, "action": "deny"}]
    await face(await open_shop(photo, policy={"rules": rules}), endpoint, caller=who).start()
    assert shop.ran == [] and "is denied" in endpoint.sent() and "base64,cGl4" in endpoint.sent()


def test_importing_toolsift_loads_no_framework():
    code = """if True:
        import sys, toolsift, toolsift.integrations
        def f(): ...
        [getattr(toolsift, name) for name in toolsift.__all__]
        toolsift.Toolbox.from_functions([f])
        print(sys.modules.keys() & {"pydantic_ai", "agents", "langchain_core", "fastmcp"})
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("module", "package"),
    [
        ("pydantic_ai", "pydantic_ai"),
        ("openai_agents", "agents"),
        ("langchain", "langgraph.errors"),
    ],
)
def test_a_missing_extra_says_what_to_install(module, package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, f"toolsift.integrations.{module}")
    with pytest.raises(
        ImportError, match=re.escape(f"pip install '.[{module.replace('_', '-')}]'")
    ):
        importlib.import_module(f"toolsift.integrations.{module}")
