"""A pydantic-ai agent that is given only the tools that its request needs.

python with_pydantic_ai.py openai-chat:MODEL "What is the status of order ord_1?"
"""

import asyncio
import sys

from pydantic_ai import Agent, ModelRetry, Tool
from shop import shop

from toolsift import Bridge


def as_tool(toolbox, function):
    name = function["name"]

    async def run(**arguments):
        reading = name == "read_result"
        result = await (toolbox.read(**arguments) if reading else toolbox.call(name, arguments))
        if result.failure == "invalid_arguments":
            raise ModelRetry(result.text)
        return result.text

    return Tool.from_schema(run, name, function["description"], function["parameters"])


async def main(model, request):
    async with shop() as toolbox:
        found = await Bridge(toolbox, "openai-chat").tools(request)
        async with Agent(model, tools=[as_tool(toolbox, t["function"]) for t in found]) as agent:
            print((await agent.run(request)).output)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
