"""Puts one request through search, describe and call, and counts the tokens of each step."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from toolsift.base.errors import SourceError
from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.base.tokens import estimate_tokens
from toolsift.catalog import Tool
from toolsift.config import Config
from toolsift.search.disclosure import call_tool_for, listing_tokens
from toolsift.search.models.files import ENGLISH, cached_model
from toolsift.toolbox import Toolbox

SERVERS = ("shop", "tracker", "office")


@dataclass(frozen=True, slots=True)
class Step:
    tool: str
    arguments: JsonObject
    reply: str
    tokens: int
    is_error: bool = False


@dataclass(frozen=True, slots=True)
class Tour:
    request: str
    servers: dict[str, int]
    """How many tools each has."""
    steps: list[Step]
    gateway_tools_tokens: int
    every_tool_tokens: int
    whole_result_tokens: int


def demo_config() -> Config:
    servers = {
        name: {
            "command": sys.executable,
            "args": ["-P", "-m", "toolsift.demo.servers", name],
            "protocol": "legacy",  # Known beforehand, which saves a probe.
            "startup_timeout": 120,
        }
        for name in SERVERS
    }
    # Nothing is downloaded: without the model on this machine, search goes by words alone.
    search = {"model": None if cached_model(ENGLISH) else "none", "multilingual": "none"}
    return Config.model_validate({"mcpServers": servers, "search": search})


@contextmanager
def scratch_state() -> Iterator[None]:
    """Moves all stored state to a folder that is deleted afterwards."""
    before = os.environ.get("TOOLSIFT_HOME")
    with tempfile.TemporaryDirectory(prefix="toolsift-demo-", ignore_cleanup_errors=True) as folder:
        os.environ["TOOLSIFT_HOME"] = folder
        try:
            yield
        finally:
            del os.environ["TOOLSIFT_HOME"]
            if before is not None:
                os.environ["TOOLSIFT_HOME"] = before


async def take_tour(toolbox: Toolbox, request: str, gateway_tools_tokens: int) -> Tour:
    await toolbox.ready()
    for name, source in toolbox.sources.items():
        if source.status.state == "failed":
            raise SourceError(f"The demo's {name} server did not start: {source.status.reason}")
    hits = await toolbox.search(request)
    steps = [_step("search_tools", {"query": request}, toolbox.present(hits))]
    whole_tokens = 0
    if hits.fits:
        calls, whole_tokens = await _use(toolbox, hits[0].tool)
        steps += calls
    return Tour(
        request,
        {name: len(server.tools) for name, server in toolbox.catalog.servers.items()},
        steps,
        gateway_tools_tokens,
        listing_tokens(toolbox.catalog),
        whole_tokens,
    )


async def _use(toolbox: Toolbox, tool: Tool) -> tuple[list[Step], int]:
    """The describe and call steps, and the tokens of the call's result before it is shortened."""
    described = await toolbox.describe([tool.name])
    arguments = example_arguments(tool)
    risk = toolbox.risk(tool)
    result = await toolbox.call(tool.name, arguments, read_only=risk == "read")
    whole = await toolbox.call(tool.name, arguments, whole=True) if result.handle else result
    call = {"name": tool.name, "arguments": arguments}
    return [
        _step("describe_tools", {"names": [tool.name]}, described.text),
        _step(call_tool_for(risk), call, result.text, result.is_error),
    ], estimate_tokens(whole.text)


def example_arguments(tool: Tool) -> JsonObject:
    """There is no model here to write arguments, so the schema's examples stand in."""
    return {name: one["examples"][0] for name, one in tool.parameters.items() if "examples" in one}


def _step(tool: str, arguments: JsonObject, reply: str, is_error: bool = False) -> Step:
    tokens = estimate_tokens(compact(arguments)) + estimate_tokens(reply)
    return Step(tool, arguments, reply, tokens, is_error)
