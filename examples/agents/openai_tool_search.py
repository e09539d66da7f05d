"""toolsift behind the native tool search of OpenAI's Responses API.

python openai_tool_search.py MODEL "What is the status of order ord_1?"
"""

import asyncio
import sys

from openai import AsyncOpenAI
from shop import shop

from toolsift import Bridge


async def main(model, request):
    async with shop() as toolbox, AsyncOpenAI() as client:
        bridge = Bridge(toolbox, "openai-responses")
        tools = await bridge.tool_search()
        items = [{"role": "user", "content": request}]
        for _ in range(10):
            response = await client.responses.create(model=model, input=items, tools=tools)
            results = await bridge.results(response)
            if not results:
                break
            items += [*response.output, *results]
        print(response.output_text)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
