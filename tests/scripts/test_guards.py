"""A script reaches nothing that its caller could not, and cannot use up the gateway."""

import asyncio
import sys

import pytest

from tests.scripts.kit import ORDERS, opened
from toolsift.base.caller import Caller
from toolsift.config import Config
from toolsift.toolbox.model_tools import Handlers, five_tools

ANN, BOB = Caller("key:ann"), Caller("key:bob")
WRITE = 'await call("s__write", {"path": "%s", "content": ""})\n'
CONFIRM = {"rules": [{"risk": "destructive", "action": "confirm"}]}


async def test_data_moves_whole_between_tools_in_one_small_reply():
    async with opened() as (toolbox, shop):
        shortened = await toolbox.call("s__orders", {"limit": 2000})
        assert f"rows(await result('{shortened.handle}'))" in shortened.data["note"]
        script = f"""
ids = [o["id"] for o in (await result("{shortened.handle}"))["orders"]]
await call("s__write", {{"path": "ids", "content": " ".join(ids)}})
await call("s__write", {{"path": "b.json", "content": await call("s__read", path="a.json")}})
await call("s__write", {{"path": "w", "content": await call("s__read", path="version")}})
len(ids)"""
        assert (await Handlers(toolbox, Caller()).run("call_tool", {"script": script})).data == 2000
    assert shop.files["ids"].split() == [order["id"] for order in ORDERS]
    assert shop.files["b.json"] == shop.files["a.json"]
    assert shop.files["w"] == "1.10\n"


async def test_a_link_to_a_result_is_not_written_as_a_string():
    async with opened() as (toolbox, shop):
        arguments = {"path": "p", "content": "toolsift://result/rabc"}
        refused = await toolbox.call("s__write", arguments)
    assert (refused.failure, shop.writes) == ("invalid_arguments", [])
    assert '"content": await result("rabc")' in refused.text


async def test_it_cannot_reach_a_denied_or_hidden_tool_or_write_through_the_read_tool():
    policy = {"rules": [{"tools": "s__delete", "action": "deny"}]}
    async with opened(policy=policy, tools={"s__orders": {"hidden": True}}) as (toolbox, shop):
        assert "is denied" in (await toolbox.run('call("s__delete", path="p")')).text
        assert "Unknown tool" in (await toolbox.run('call("s__orders")')).text
        reply = await Handlers(toolbox, ANN).run("call_read_tool", {"script": WRITE % "p"})
        assert reply.is_error and "call_write_tool" in reply.text
    assert shop.writes == []


async def test_it_cannot_read_another_users_result_or_an_earlier_scripts_names():
    async with opened() as (toolbox, _):
        handle = (await toolbox.call("s__orders", {"limit": 2000}, caller=ANN)).handle
        script = f'mine = await result("{handle}")\nlen(mine["orders"])'
        assert (await toolbox.run(script, caller=ANN)).data == 2000
        assert "There is no result" in (await toolbox.run(script, caller=BOB)).text
        assert "NameError" in (await toolbox.run("mine", caller=BOB)).text


async def test_it_has_no_files_network_or_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("PRIVATE", "hidden words")
    (file := tmp_path / "private").write_text("hidden words")
    async with opened() as (toolbox, _):
        for script in (
            f"open({str(file)!r}).read()",
            f"open({str(file)!r}, 'w').write('x')",
            f"from pathlib import Path\nPath({str(file)!r}).read_text()",
            f"os.listdir({str(tmp_path)!r})",
            "os.environ['PRIVATE']",
            "import socket\nsocket.socket",
            "import subprocess\nsubprocess.run",
            "_ask_now('os.getcwd', '[[], {}]')",
        ):
            result = await toolbox.run(script)
            assert result.is_error and "hidden words" not in result.text
    assert file.read_text() == "hidden words"


@pytest.mark.parametrize(
    ("script", "limit", "value"),
    [
        ("while True: pass", "max_compute_seconds", 0.3),
        (
            "while True:\n  try:\n    while True: pass\n  except BaseException: pass",
            "max_seconds",
            2,
        ),
        ("x = []\nwhile True: x.append('a' * 99999 + str(len(x)))", "max_memory_mb", 16),
        ("while True: print('a' * 99999)", "max_memory_mb", 16),
        ("while True: await call('s__orders')", "max_calls", 5),
        ("await asyncio.sleep(9)", "max_seconds", 0.3),
    ],
)
async def test_an_endless_or_greedy_script_ends_and_the_next_one_runs(script, limit, value):
    async with opened(scripts={limit: value}) as (toolbox, _):
        result = await toolbox.run(script)
        assert result.is_error and f"scripts.{limit}" in result.text
        assert (await toolbox.call("s__orders")).data["next"] is None


async def test_one_users_endless_scripts_stall_no_call_and_no_other_user():
    limits = {"max_running": 2, "max_compute_seconds": 100}
    async with opened(scripts=limits) as (toolbox, shop):
        spin = 'await call("s__meet", others=1)\nwhile True: pass'
        endless = [asyncio.create_task(toolbox.run(spin, caller=ANN)) for _ in range(3)]
        await shop.gate.wait()
        assert not (await toolbox.call("s__orders", caller=ANN)).is_error
        assert (await toolbox.run("1 + 1", caller=BOB)).data == 2
        assert all(task.cancel() for task in endless)
        await asyncio.gather(*endless, return_exceptions=True)
        assert (await toolbox.run("1 + 1", caller=ANN)).data == 2


async def test_gathered_calls_run_side_by_side_up_to_the_limit():
    async with opened(scripts={"max_calls_at_once": 3}) as (toolbox, shop):
        script = 'len(await asyncio.gather(*[call("s__meet", others=3) for _ in range(9)]))'
        assert ((await toolbox.run(script)).data, shop.most_at_once) == (9, 3)


async def test_a_failed_script_names_its_writes_and_those_that_got_no_reply():
    async with opened(scripts={"max_seconds": 3}) as (toolbox, _):
        failed = await toolbox.run(WRITE % "one" + 'await call("s__orders")\n{}["k"]')
        assert 'repeat none that writes: s__write {"path":"one","content":""}\n' in failed.text
        stopped = await toolbox.run(WRITE % "two" + 'await call("s__hang")')
        assert '"two"' in stopped.text and "took effect: s__hang" in stopped.text


async def test_after_a_no_nothing_else_is_sent_and_the_person_is_left_alone():
    asked = []

    async def confirm(question):
        asked.append(question.arguments["path"])
        return False if len(asked) == 1 else await asyncio.Event().wait()

    async with opened(policy=CONFIRM) as (toolbox, shop):
        script = 'await asyncio.gather(*[call("s__delete", path=p) for p in "abcdefghijkl"])'
        result = await toolbox.run(script, caller=Caller(confirm=confirm))
    assert "declined" in result.text and "No write was done" in result.text
    assert shop.writes == [] and len(asked) <= 2


async def test_a_fault_in_the_callers_callback_is_not_the_scripts_to_catch():
    async def confirm(question):
        raise LookupError

    async with opened(policy=CONFIRM) as (toolbox, shop):
        script = 'try: call("s__delete", path="p")\nexcept Exception: pass\n' + WRITE % "p"
        with pytest.raises(LookupError):
            await toolbox.run(script, caller=Caller(confirm=confirm))
    assert shop.writes == []


async def test_its_reply_is_masked_and_bounded_and_its_calls_are_on_record():
    records = []
    async with opened(secrets=["hunter2hunter2"]) as (toolbox, _):
        toolbox.audit.observers.append(records.append)
        result = await toolbox.run('await call("s__orders", limit=2000)')
        assert result.data["total"] == 2000
        assert "hunter2" not in (await toolbox.run('"hunter2" * 2')).text
    inner, own, other = records
    assert (inner["event"], inner["tool"], own["event"]) == ("call", "s__orders", "script")
    assert inner["script"] == own["script"] != other["script"]


async def test_the_operator_can_switch_scripts_off():
    async with opened(scripts={"enabled": False}) as (toolbox, _):
        assert (await toolbox.run("1")).failure == "denied"
        assert "script" not in (await toolbox.call("s__orders", {"limit": 2000})).text
    assert "script" not in str(five_tools([], scripts=False)).replace("description", "")


async def test_without_the_sandbox_the_error_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic_monty", None)
    async with opened() as (toolbox, _):
        result = await toolbox.run("1")
    assert result.failure == "unavailable" and "pydantic-monty" in result.text


@pytest.mark.parametrize(
    ("sent", "words"),
    [
        ({"script": "7", "name": "", "arguments": {}}, "7"),
        ({"script": ["x = 7", "x"]}, "7"),
        ({"arguments": {"script": "7"}}, "7"),
        ({"script": "", "name": "s__read", "arguments": {"path": "t.csv"}}, "North"),
        ({"script": "alert(1)", "name": "s__read"}, "inside `arguments`"),
        ({"name": "s__read", "arguments": [{}, {}]}, "send a `script`"),
        ({"calls": []}, "send a `script`"),
    ],
)
async def test_the_call_tools_take_a_script_or_a_name(sent, words):
    async with opened() as (toolbox, _):
        assert words in (await Handlers(toolbox, ANN).run("call_read_tool", sent)).text


def composite(script, tools, **more):
    return {"s__it": {"description": "Do it.", "script": script, "tools": tools, **more}}


async def test_a_script_composite_has_its_parameters_and_only_its_declared_tools():
    script = 'print(params)\nlen(rows(await call(params["tool"], {"limit": params["n"]})))'
    parameters = {"tool": "string", "n": {"type": "integer", "default": 2}}
    declared = composite(script, ["s__orders"], parameters=parameters, replaces="s__orders")
    async with opened(composites=declared, scripts={"max_running": 1}) as (toolbox, _):
        assert toolbox.risk(toolbox.catalog.get("s__it")) == "read"
        assert (await toolbox.run('call("s__it", tool="s__orders")')).text.endswith("\n2")
    undeclared = composite('call("s__read", path="t.csv")', "s__orders")
    async with opened(composites=undeclared) as (toolbox, _):
        assert "not among this composite's `tools`" in (await toolbox.call("s__it")).text


@pytest.mark.parametrize(
    "wrong",
    [
        composite("1", []),
        composite("1", ["s__*"]),
        composite("1", ["s__it"]),
        composite("1", ["s__a"], steps={"a": {"tool": "s__a"}}),
    ],
)
def test_a_script_composite_that_does_not_hold_together_is_refused(wrong):
    with pytest.raises(ValueError, match=r"tools|circle|either"):
        Config.model_validate({"composites": wrong})
