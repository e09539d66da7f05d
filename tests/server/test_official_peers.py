"""Six official servers behind one gateway, used by three official clients on both transports."""

import asyncio
import json
import os
import socket
import subprocess
from pathlib import Path
from types import SimpleNamespace

import mcp_types as types
import pytest
from mcp import Client, StdioServerParameters

from tests import peers
from tests.server.harness import LEGACY, MODERN, SERVE, http_process, text_of, write_config

SEARCH = {"name": "search_tools", "arguments": {"query": "sum of two numbers"}}
DESCRIBE = {"name": "describe_tools", "arguments": {"names": ["git__git_status"]}}


def call(name, verb="read", /, **arguments):
    return {"name": f"call_{verb}_tool", "arguments": {"name": name, "arguments": arguments}}


# Each call, with a piece of what it must return.
BASICS = [
    (SEARCH, "1. everything__get-sum"),
    (DESCRIBE, "repo_path"),
    (call("everything__get-sum", a=20, b=22), "42"),
]
ELICITING = (call("everything__trigger-elicitation-request", "write"), "Ada")


@pytest.fixture(scope="module")
async def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("peers").resolve()
    (folder / "note.txt").write_text("A line on disk.")
    subprocess.run(["git", "init", "-q", folder], check=True)
    servers = {
        "filesystem": peers.filesystem(folder),
        "memory": peers.memory(folder / "memory.jsonl"),
        "everything": peers.server("everything"),
        "git": peers.git(folder),
        "time": peers.server("time"),
        "fetch": peers.server("fetch"),
    }
    servers = {name: {**entry, "startup_timeout": 120} for name, entry in servers.items()}
    config = write_config(folder, servers)
    env = {**os.environ, "TOOLSIFT_HOME": str(folder / "home")}
    with (
        socket.create_server(("127.0.0.1", 0)) as site,
        http_process(folder, "-c", config, env=env) as (url, _),
    ):
        entity = {"name": "Grace", "entityType": "person", "observations": []}
        page = f"http://127.0.0.1:{site.getsockname()[1]}/"
        one_each = [
            (call("filesystem__read_text_file", path=str(folder / "note.txt")), "A line on disk."),
            (call("memory__create_entities", "write", entities=[entity]), "Grace"),
            (call("everything__echo", message="hello"), "hello"),
            (call("git__git_status", repo_path=str(folder)), "note.txt"),
            (call("time__get_current_time", timezone="Asia/Tokyo"), "+09:00"),
            (call("fetch__fetch", "write", url=page), "loopback and link-local"),
        ]
        # These calls also wait for each first listing, which later gateways find cached.
        async with Client(url) as client:
            results = await python_calls(client, one_each)
        targets = {"http": url, "stdio": [*SERVE, "--config", config]}
        yield SimpleNamespace(targets=targets, env=env, one_each=one_each, results=results)


async def python_calls(client, steps):
    results = await asyncio.gather(*(client.call_tool(**request) for request, _ in steps))
    return [result.model_dump(by_alias=True) for result in results]


def check(steps, results):
    for (request, expected), result in zip(steps, results, strict=True):
        assert not result.get("isError") and expected in text_of(result), (request, result)


def run_node(world, *arguments):
    command = [peers.node(), *arguments]
    done = subprocess.run(command, env=world.env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


async def test_all_six_servers_answer(world):
    check(world.one_each[:-1], world.results[:-1])
    # Tests stay on loopback, which the fetch server refuses: its answer is that refusal.
    assert world.results[-1]["isError"] and world.one_each[-1][1] in text_of(world.results[-1])


@pytest.mark.parametrize(("transport", "mode"), [("stdio", "auto"), ("http", "legacy")])
async def test_python_client(world, transport, mode):
    async def elicit(context, params):
        return types.ElicitResult(action="accept", content={"name": "Ada"})

    target = world.targets[transport]
    if transport == "stdio":
        target = StdioServerParameters(command=target[0], args=target[1:], env=world.env)
    steps = [*BASICS, ELICITING]
    async with Client(target, mode=mode, elicitation_callback=elicit) as client:
        check(steps, await python_calls(client, steps))
        assert len((await client.list_tools()).tools) == 5
        assert await client.get_prompt("everything__simple-prompt")
        links = await client.call_tool(**call("everything__get-resource-links", count=1))
        assert (await client.read_resource(links.content[-1].uri)).contents
        image = await client.call_tool(**call("everything__get-tiny-image"))
        assert "image" in [block.type for block in image.content]


@pytest.mark.parametrize(
    ("transport", "era"), [("stdio", "legacy"), ("http", "legacy"), ("http", "modern")]
)
async def test_typescript_client(world, transport, era):
    steps = [*BASICS, ELICITING]
    job = {"target": world.targets[transport], "era": era, "calls": [call for call, _ in steps]}
    script = Path(__file__).with_name("typescript_client.mjs")
    seen = run_node(world, script, peers.NODE_MODULES, json.dumps(job))
    assert (seen["revision"], len(seen["tools"])) == (MODERN if era == "modern" else LEGACY, 5)
    check(steps, seen["results"])


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_inspector(world, transport, tmp_path):
    target = world.targets[transport]
    entry = {"type": "http", "url": target}
    if transport == "stdio":
        own = {name: value for name, value in world.env.items() if name.startswith("TOOLSIFT")}
        entry = {"command": target[0], "args": target[1:], "env": own}
    inspector = (
        peers.NODE_MODULES / "@modelcontextprotocol/inspector/clients/launcher/build/index.js"
    )
    session = [
        "--cli",
        "--config",
        write_config(tmp_path, {"gateway": entry}),
        "--server",
        "gateway",
    ]

    def inspect(request):
        arguments = request["arguments"].items()
        pairs = [f"{k}={v if isinstance(v, str) else json.dumps(v)}" for k, v in arguments]
        method = ["--method", "tools/call", "--tool-name", request["name"], "--tool-arg", *pairs]
        return run_node(world, inspector, *session, *method)

    check(BASICS, [inspect(request) for request, _ in BASICS])
