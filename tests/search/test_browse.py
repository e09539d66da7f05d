"""Listing a server's tools, for a model and at the terminal."""

import json

import pytest
from typer.testing import CliRunner

from tests.search.office import office
from tests.toolbox import definition
from toolsift import Toolbox
from toolsift.base.caller import LOCAL
from toolsift.catalog import snapshot_of
from toolsift.cli.main import app
from toolsift.config import Config
from toolsift.toolbox.model_tools import SEARCH, Handlers

MANY = [definition(f"get_{n}", f"Get the figure of shelf {n}. " * 3) for n in range(150)]
CONFIG = {"search": {"model": "none"}, "policy": {"rules": [{"tools": "*_7", "action": "deny"}]}}


@pytest.fixture
async def search():
    async with Toolbox(Config.model_validate(CONFIG), catalog=office(big=MANY)) as toolbox:
        yield lambda **arguments: Handlers(toolbox, LOCAL).run(SEARCH, arguments)


async def test_the_pages_hold_each_allowed_tool_once(search):
    listed, page = [], 1
    while True:
        *lines, ending = (await search(query="", server="big", page=page)).text.splitlines()
        listed += [line.partition(":")[0] for line in lines[1:]]
        if f"page={page + 1}" not in ending:
            break
        page += 1
    assert page > 1 and lines[0].endswith("to 149 of 149:")
    assert listed == [f"big__get_{n}" for n in range(150) if n != 7]
    assert f"from 1 to {page}" in (await search(query="", server="big", page=page + 1)).text


@pytest.mark.parametrize("given", [{}, {"query": " "}, {"query": "*"}, {"page": "1"}])
async def test_any_way_of_asking_for_everything_lists(search, given):
    assert (await search(server="SKY", **given)).text.splitlines()[:2] == [
        "sky, tools 1 to 1 of 1:",
        "sky__get_forecast: Get the weather forecast for a city.",
    ]


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({}, "give `server`"),
        ({"server": "moon"}, "no server"),
        ({"server": "sky", "page": -1}, "page"),
    ],
)
async def test_a_slip_is_explained(search, given, said):
    result = await search(query="", **given)
    assert result.is_error and said in result.text


def test_the_command_lists_all_tools_or_one_servers(tmp_path):
    (file := tmp_path / "tools.json").write_text(json.dumps(snapshot_of(office())))

    def run(*more):
        return CliRunner().invoke(app, ["list", *more, "--catalog", str(file)])

    everything = json.loads(run("--json").stdout)["tools"]
    assert [tool["name"] for tool in everything] == [tool.name for tool in office()]
    assert "weather forecast" in (one := run("sky").stdout) and "shop__" not in one
    assert run("moon").exit_code == 2
