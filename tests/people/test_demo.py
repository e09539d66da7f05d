import json
from importlib import import_module

import pytest
from mcp import Client
from typer.testing import CliRunner

from toolsift.base.files import home
from toolsift.catalog import Tool
from toolsift.cli.main import app
from toolsift.demo.tour import SERVERS, example_arguments


def test_the_demo_searches_describes_and_calls_and_leaves_nothing(scratch_home, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(scratch_home / "no-models"))
    before = home()
    result = CliRunner().invoke(app, ["demo"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    for words in ("1. search_tools", "2. describe_tools", "3. call_read_tool", "total: 248"):
        assert words in result.stdout
    without, through = (
        int(result.stdout.partition(label)[2].split()[0].replace(",", ""))
        for label in ("Without toolsift", "With toolsift")
    )
    assert through * 5 < without
    assert (home(), list(scratch_home.iterdir())) == (before, [])


def test_a_request_of_ones_own():
    result = CliRunner().invoke(app, ["demo", "book", "a", "meeting", "--json"])
    call = json.loads(result.stdout)["steps"][-1]
    assert (call["tool"], call["arguments"]["name"]) == ("call_write_tool", "office__create_event")
    assert json.loads(call["reply"])["title"] == "Planning"


@pytest.mark.parametrize("name", SERVERS)
async def test_every_tool_runs_on_its_own_examples(name):
    async with Client(import_module(f"toolsift.demo.servers.{name}").server) as client:
        listed = [tool.model_dump(by_alias=True) for tool in (await client.list_tools()).tools]
        # What deletes goes last, as the examples name the same rows.
        for tool in sorted(listed, key=lambda tool: bool(tool["annotations"]["destructiveHint"])):
            result = await client.call_tool(tool["name"], example_arguments(Tool.of(name, tool)))
            assert not result.is_error, result
