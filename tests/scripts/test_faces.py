"""Scripts through the gateway in both eras, the agent, the bridge and the command line."""

import json
import sys

import pytest
from typer.testing import CliRunner

from tests.agent.endpoint import ScriptedEndpoint, call, say
from tests.scripts.kit import opened
from tests.server.harness import ERAS, Web, gateway, http, raw, scripted, text_of
from tests.servers import recorded
from toolsift import Agent, Bridge, SyncToolbox, Toolbox
from toolsift.agent.events import Calling
from toolsift.cli.main import app

YES = {"action": "accept", "content": {}}
WRITE = 'await call("s__write", {"path": "p", "content": ""})\n'


@pytest.mark.parametrize("era", ERAS)
async def test_a_script_waits_for_each_yes_and_nothing_runs_twice(era, tmp_path):
    record = tmp_path / "record"
    rule = {"tools": "box__write", "arguments": {"text": "ask"}, "action": "confirm"}
    script = {"script": 'for t in ("first", "ask", "ask"): await call("box__write", text=t)\n"end"'}
    async with (
        gateway({"box": scripted(record=record)}, policy={"rules": [rule]}) as served,
        raw(served, era, {"elicitation": {}}, YES) as client,
    ):
        reply, rounds = await client.tool("call_write_tool", script), 0
        while "inputRequests" in reply:
            answers = dict.fromkeys(reply["inputRequests"], YES)
            state, rounds = reply["requestState"], rounds + 1
            reply = await client.tool(
                "call_write_tool", script, requestState=state, inputResponses=answers
            )
    assert (text_of(reply), rounds + len(client.asked)) == ("end", 2)
    sent = [event["params"]["arguments"]["text"] for event in recorded(record, "tools/call")]
    assert sent == ["first", "ask", "ask"]


async def test_inner_calls_count_against_the_limits(tmp_path):
    record = tmp_path / "record"
    limits = {"user": {"requests_per_minute": 5, "calls": 1}}
    script = 'await asyncio.gather(*[call("box__write", text="x") for _ in range(30)])'
    async with (
        gateway({"box": scripted(record=record)}, limits=limits) as served,
        http(served) as url,
        Web() as web,
    ):
        reply = await web.tool(url, {"name": "call_write_tool", "arguments": {"script": script}})
    assert "limits.user.requests_per_minute" in text_of(reply)
    assert 4 <= len(recorded(record, "tools/call")) < 10


async def test_the_agent_announces_a_scripts_calls_and_repeats_none_of_its_writes():
    steps = [
        call("call_tool", script=f"said = {WRITE}{ending}") for ending in ("1 / 0", "'got ' + said")
    ]
    events = []
    async with opened() as (toolbox, shop):
        with ScriptedEndpoint(*steps, say("Done.")) as endpoint:
            agent = Agent(toolbox, endpoint.model(), intent=False)
            await agent.run("write a file", on_event=events.append)
    assert shop.writes == ["p"] and "got written" in endpoint.sent()
    assert [event.tool for event in events if isinstance(event, Calling)] == ["s__write"]


async def test_the_bridge_offers_scripts_when_asked():
    async with opened() as (toolbox, shop):
        assert "script" not in json.dumps(await Bridge(toolbox, "anthropic").tool_search()).split(
            '"'
        )
        bridge = Bridge(toolbox, "anthropic", scripts=True)
        offered = {tool["name"]: tool for tool in await bridge.tools("write a file")}
        assert "script" in offered["call_write_tool"]["input_schema"]["properties"]
        use = {"type": "tool_use", "id": "1", "name": "call_write_tool", "input": {"script": WRITE}}
        [message] = await bridge.results({"role": "assistant", "content": [use]})
    assert (shop.writes, message["content"][0]["content"]) == (["p"], "written")


def test_a_script_runs_from_code_that_is_not_async():
    with SyncToolbox(Toolbox()) as toolbox:
        assert toolbox.run("params['n'] * 2", params={"n": 4}).data == 8


def test_run_and_read_at_the_terminal(tmp_path):
    config, script, out = (tmp_path / name for name in ("toolsift.json", "s.py", "out.txt"))
    config.write_text(
        json.dumps({"mcpServers": {"off": {"command": sys.executable, "disabled": True}}})
    )
    script.write_bytes("\ufeffword = params['word']\r\n(word + '\\r\\n') * 9000\r\n".encode())
    ran = CliRunner().invoke(app, ["run", str(script), "word=é", "--json", "-c", str(config)])
    handle = json.loads(ran.stdout)["result"]
    assert CliRunner().invoke(app, ["read", handle, "-o", str(out)]).exit_code == 0
    assert out.read_bytes() == "é\r\n".encode() * 9000
    script.write_text("1 / 0")
    assert CliRunner().invoke(app, ["run", str(script), "-c", str(config)]).exit_code == 1
