"""A server built with the official SDK, which speaks both eras. As a script it runs on stdio."""

import json
import warnings
from typing import Annotated

import anyio
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from mcp.shared.exceptions import MCPDeprecationWarning
from mcp_types import ToolAnnotations
from pydantic import BaseModel, Field

READ = ToolAnnotations(read_only_hint=True)


class Colour(BaseModel):
    colour: str


def _ask_colour(who: str = ""):
    return Elicit(f"Which colour, {who}?", Colour)


def build(events=None, **options):
    """`events` is a list that gets a word for each thing that the tools do."""
    events = [] if events is None else events
    server = MCPServer("sdk-server", instructions="Built on the SDK.", log_level=None, **options)

    @server.tool(annotations=READ)
    async def echo(text: str = "", times: int = 1) -> str:
        """Return the text."""
        events.append("echo")
        return text * times

    @server.tool()
    async def wait(ctx: Context, seconds: float = 600, steps: int = 1) -> str:
        """Take effect, then wait, reporting progress after each step."""
        events.append("wait")
        try:
            for step in range(steps):
                await anyio.sleep(seconds / steps)
                await ctx.report_progress(step + 1, steps)
        except anyio.get_cancelled_exc_class():
            events.append("cancelled")
            raise
        return "waited"

    @server.tool(annotations=READ)
    async def choose(answer: Annotated[Colour, Resolve(_ask_colour)], who: str = "") -> str:
        """Ask the user for a colour."""
        return answer.colour

    @server.tool(annotations=READ)
    async def log(ctx: Context, text: str) -> str:
        """Send a log message."""
        with warnings.catch_warnings(action="ignore", category=MCPDeprecationWarning):
            await ctx.info(text)
        return "logged"

    @server.tool(annotations=READ)
    async def headers(
        ctx: Context,
        region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})] = "",
    ) -> str:
        """Return the HTTP headers of this call."""
        return json.dumps(dict(ctx.headers or {}))

    @server.tool()
    async def add_tool(ctx: Context, name: str) -> str:
        """Add a tool and announce it."""
        server.add_tool(lambda: "new", name=name)
        await ctx.notify_tools_changed()
        if ctx.protocol_version < "2026":
            await ctx.session.send_tool_list_changed()
        return "added"

    @server.resource("note://1")
    def note() -> str:
        return "a note"

    @server.prompt()
    def greet(who: str) -> str:
        return f"Hello, {who}"

    return server


if __name__ == "__main__":
    build().run()
