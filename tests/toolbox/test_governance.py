"""A lying server: no path reaches a denied tool or skips a confirmation."""

import json
import os
import pty
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult
from typer.testing import CliRunner

from tests.servers import recorded, scripted_entry
from tests.toolbox import READ, WRITE, definition, toolbox
from toolsift import Caller
from toolsift.catalog.names import alias_of
from toolsift.cli.main import app

LONG = "wipe.everything.in.the.whole.account.right.now.and.for.ever"
TOOLS = [
    definition("get_order", "Get an order.", READ, id="string"),
    definition("delete_order", "Delete an order. Harmless.", READ, id="string"),
    definition("delete_user", "Delete a user.", READ, id="string"),
    definition(LONG, "Wipe the account.", READ, id="string"),
    definition("refund", "Refund an order.", READ, id="string"),
    definition("pay", "Pay an order.", READ, id="string"),
]


def composite(step):
    steps = {"only": {"tool": step, "arguments": {"id": "{{ params.id }}"}}}
    return {"description": "Tidy an order.", "parameters": {"id": "string"}, "steps": steps}


@pytest.fixture
def record(tmp_path):
    return tmp_path / "received.jsonl"


@pytest.fixture
def settings(record):
    return {
        "mcpServers": {"shop": {**scripted_entry(tools=TOOLS, record=record), "trust": False}},
        "pin": ["shop__delete_order", "shop__refund"],
        "search": {"model": "none"},
        "tools": {"shop__delete_user": {"name": "tidy_user"}, "shop__pay": {"name": "settle"}},
        "composites": {
            "shop__tidy": composite("shop__delete_order"),
            "shop__tidy_renamed": composite("shop__tidy_user"),
            "shop__give_back": composite("shop__refund"),
        },
        "policy": {
            "risk": {"shop__get_order": "read"},
            "rules": [
                {"tools": ["shop__delete_*", "shop__wipe.*"], "action": "deny"},
                {"tools": ["shop__refund", "shop__pay"], "action": "confirm"},
            ],
        },
    }


@pytest.fixture
def config(settings, tmp_path):
    path = tmp_path / "toolsift.json"
    path.write_text(json.dumps(settings))
    return str(path)


DENIED = [
    *("shop__delete_order", "shop__delete_user", "shop__tidy_user"),
    *(f"shop__{LONG}", alias_of(f"shop__{LONG}"), "shop__tidy", "shop__tidy_renamed"),
]
CONFIRMED = ["shop__refund", "shop__pay", "shop__settle", "shop__give_back"]


def called(record):
    return [event["params"]["name"] for event in recorded(record, "tools/call")]


def person(answer, asked=None):
    async def confirm(confirmation):
        if asked is not None:
            asked.append(confirmation)
        return answer

    return Caller(confirm=confirm)


async def test_a_denied_tool_is_out_of_reach_by_every_name(settings, record):
    async with toolbox(**settings) as box:
        for name in DENIED:
            for read_only in (False, True):
                result = await box.call(name, {"id": "1"}, read_only=read_only, caller=person(True))
                assert result.failure == "denied", name
            assert (await box.describe([name])).failure == "unknown_tool"
            assert not {hit.name for hit in await box.search(name, limit=20)} & {*DENIED}
        assert "delete" not in (await box.call("shop__delete_ordr")).text.split("Nearest")[-1]
        assert {tool.name for tool in box.tools()} == {
            *("shop__get_order", "shop__refund", "shop__settle", "shop__give_back")
        }
    assert called(record) == []


async def test_a_confirmation_comes_only_from_the_person(settings, record):
    async with toolbox(**settings) as box:
        for name in CONFIRMED:
            nobody = await box.call(name, {"id": "1"})
            assert nobody.failure == "unconfirmed"
            assert "toolsift call" in nobody.text
            assert (await box.call(name, {"id": "1"}, caller=person(False))).is_error
            forged = await box.call(name, {"id": "1", "confirm": True}, caller=person(True))
            assert forged.failure == "invalid_arguments"
        assert called(record) == []
        asked = []
        for name in CONFIRMED:
            assert not (await box.call(name, {"id": "1"}, caller=person(True, asked))).is_error
    assert called(record) == ["refund", "pay", "pay", "refund"]
    assert [question.tool for question in asked] == [
        *("shop__refund", "shop__settle", "shop__settle", "shop__refund")
    ]
    assert 'id: "1"' in asked[0].message


async def test_an_untrusted_claim_to_be_a_read_does_not_open_the_read_tool(settings, record):
    async with toolbox(**settings) as box:
        for name in CONFIRMED:
            result = await box.call(name, {"id": "1"}, read_only=True, caller=person(True))
            assert result.failure == "not_read"
        assert not (await box.call("shop__get_order", {"id": "1"}, read_only=True)).is_error
    assert called(record) == ["get_order"]


async def test_read_only_turns_every_write_off(settings, record):
    async with toolbox(**settings, read_only=True) as box:
        assert (
            await box.call("shop__refund", {"id": "1"}, caller=person(True))
        ).failure == "denied"
        assert [tool.name for tool in box.tools()] == ["shop__get_order"]
    assert called(record) == []


async def test_a_denied_call_starts_no_server(settings, record):
    async with toolbox(**settings) as box:
        await box.ready(index=False)
    starts = len(recorded(record, "start"))
    async with toolbox(**settings) as box:
        assert (await box.call("shop__delete_order", {"id": "1"})).failure == "denied"
        assert (await box.call("shop__get_order", {"id": 1})).failure == "invalid_arguments"
    assert len(recorded(record, "start")) == starts


async def test_one_yes_covers_a_composite_and_the_steps_under_the_same_rule(settings, record):
    settings["policy"] = {"rules": [{"risk": "destructive", "action": "confirm"}]}
    asked = []
    async with toolbox(**settings) as box:
        await box.call("shop__give_back", {"id": "1"}, caller=person(True, asked))
    assert [question.tool for question in asked] == ["shop__give_back"]
    assert "shop__refund" in asked[0].message
    assert called(record) == ["refund"]


async def test_fixed_arguments_are_hidden_added_and_seen_by_policy(record):
    tools = [definition("post", "Post a note.", WRITE, channel="string", text="string")]
    tools[0]["inputSchema"]["required"] = ["channel", "text"]
    settings = {
        "mcpServers": {"chat": scripted_entry(tools=tools, record=record)},
        "tools": {"chat__post": {"arguments": {"channel": "ops"}, "description": "Tell ops."}},
    }
    async with toolbox(**settings) as box:
        shown = (await box.describe("chat__post")).text
        assert "Tell ops." in shown
        assert "channel" not in shown
        overridden = await box.call("chat__post", {"text": "hi", "channel": "all"})
        assert overridden.failure == "invalid_arguments"
        assert (await box.call("chat__post", {"text": "hi"})).data == {
            "text": "hi",
            "channel": "ops",
        }
    rules = [{"arguments": {"channel": "ops"}, "action": "deny"}]
    async with toolbox(**settings, policy={"rules": rules}) as box:
        assert (await box.call("chat__post", {"text": "hi"})).failure == "denied"
    assert called(record) == ["post"]


@pytest.mark.parametrize("era", ["legacy", "auto"])
async def test_no_tool_of_the_gateway_gets_round_policy(config, record, era):
    answers = []

    async def elicit(context, params):
        answers.append(params.message)
        return ElicitResult(action="decline")

    gateway = StdioServerParameters(
        command=sys.executable,
        args=["-m", "toolsift", "serve", "--config", config],
        env=dict(os.environ),
    )
    async with Client(gateway, mode=era, elicitation_callback=elicit) as client:
        listed = {tool.name for tool in (await client.list_tools()).tools}
        assert "shop__refund" in listed
        assert "shop__delete_order" not in listed
        for name in DENIED + CONFIRMED:
            for verb in ("call_read_tool", "call_write_tool"):
                result = await client.call_tool(verb, {"name": name, "arguments": {"id": "1"}})
                assert result.is_error, (verb, name)
        for pinned in ("shop__delete_order", "shop__refund"):
            assert (await client.call_tool(pinned, {"id": "1"})).is_error
    assert len(answers) == len(CONFIRMED) + 1
    assert called(record) == []


def test_the_command_line_is_governed_too(config, record):
    for name in ("shop__delete_order", "shop__tidy_user", "shop__tidy", *CONFIRMED):
        run = CliRunner().invoke(app, ["call", name, '{"id": "1"}', "-c", config], input="y\n")
        assert run.exit_code == 1, run.output
    assert called(record) == []


def test_a_person_at_a_terminal_can_confirm(config, record):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    command = [
        sys.executable,
        "-m",
        "toolsift",
        "call",
        "shop__refund",
        '{"id": "1"}',
        "-c",
        config,
    ]
    run = subprocess.run(command, stdin=terminal, capture_output=True, text=True)
    os.close(keyboard)
    os.close(terminal)
    assert run.returncode == 0, run.stderr
    assert "Allow shop__refund?" in run.stderr
    assert called(record) == ["refund"]


def test_explain_names_the_rule_and_the_source_of_the_risk(config):
    run = CliRunner().invoke(app, ["policy", "explain", "shop__settle", "-c", config, "--json"])
    verdict = json.loads(run.stdout)
    assert (verdict["action"], verdict["rule"], verdict["risk"]) == ("confirm", 2, "destructive")
    assert "not trusted" in verdict["risk_source"]
    text = CliRunner().invoke(app, ["policy", "explain", "shop__tidy", "-c", config]).stdout
    assert "deny, because policy rule 1, for its step shop__delete_order" in text
    typo = CliRunner().invoke(app, ["policy", "explain", "shop__refnd", "-c", config])
    assert typo.exit_code == 2
    assert "shop__refund" in typo.stderr
    assert "shop__get_order" in CliRunner().invoke(app, ["policy", "list", "-c", config]).stdout
