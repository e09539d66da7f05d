"""Search as its users meet it: from a config file, through the command line and the gateway."""

import asyncio
import json
import sys

import pytest
from mcp import Client, StdioServerParameters
from typer.testing import CliRunner

from tests.postgres import postgres, postgres_url, run_sql  # noqa: F401
from tests.search.endpoint import KEY, Endpoint
from tests.search.office import SERVERS, office
from tests.servers import scripted_entry
from toolsift.catalog import snapshot_of
from toolsift.cli.main import app


def run(*arguments):
    done = CliRunner().invoke(app, [*map(str, arguments), "--json"])
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def names(found):
    return [hit["name"] for hit in found["hits"]]


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_text(json.dumps(content))
        return tmp_path / name

    return save


def test_the_default_model_answers_requests_as_they_come(saved):
    tools = saved("tools.json", snapshot_of(office()))

    def search(query):
        return run("search", query, "--catalog", tools, "--limit", 2)

    assert names(search("will it rain tomorrow?"))[0] == "sky__get_forecast"
    assert names(search("refundOrdre"))[0] == "shop__refundOrder"
    both = search("merge the PR and then tell #sales")
    assert set(names(both)) == {"github__merge_pull_request", "chat__post_message"}
    assert both["fits"]
    assert not search("thanks, that will be all")["fits"]


def test_a_large_catalogs_vectors_are_searched_in_postgres(saved, postgres_url):  # noqa: F811
    tools = saved("tools.json", snapshot_of(office()))
    tables = "SELECT indexdef FROM pg_indexes WHERE indexdef LIKE '%hnsw%'"
    with Endpoint() as endpoint:
        search = {"model": "served", "base_url": f"{endpoint.origin}/v1", "api_key": KEY}
        for most, indexes in ((len(office()), 0), (len(office()) - 1, 1)):
            settings = {
                "store": {"url": postgres_url},
                "search": {**search, "max_tools_in_memory": most},
            }
            config = saved("toolsift.json", settings)
            found = run("search", "will it rain tomorrow?", "--catalog", tools, "--config", config)
            assert names(found)[0] == "sky__get_forecast"
            assert len(run_sql(postgres_url, tables)) == indexes


def test_a_gateway_names_its_servers_and_learns_from_a_call_until_told_to_forget(
    saved, scratch_home
):
    servers = {"shop": scripted_entry(tools=SERVERS["shop"])}
    config = saved("toolsift.json", {"mcpServers": servers, "search": {"model": "none"}})
    gateway = StdioServerParameters(
        command=sys.executable,
        args=["-m", "toolsift", "serve", "--config", str(config)],
        env={"TOOLSIFT_HOME": str(scratch_home / "toolsift")},
    )

    async def use():
        async with Client(gateway) as client:
            listed = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert "shop" in listed["search_tools"].description
            await client.call_tool("describe_tools", {"names": ["shop__ship"]})
            await client.call_tool("search_tools", {"query": "zorp the blarg"})
            called = await client.call_tool("call_write_tool", {"name": "shop__ship"})
            assert not called.is_error

    asyncio.run(use())
    found = run("search", "zorp a blarg", "--config", config)
    assert (names(found)[0], found["fits"]) == ("shop__ship", True)
    assert run("forget", "--config", config) == {"forgotten": 1}
    assert not run("search", "zorp a blarg", "--config", config)["fits"]
