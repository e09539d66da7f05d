"""Your own loop on Anthropic's Messages API. With `search`, behind its native tool search.

python anthropic_loop.py MODEL "What is the status of order ord_1?" [search]
"""

import asyncio
import sys

from anthropic import AsyncAnthropic
from shop import shop

from toolsift import Bridge


async def main(model, request, search=False):
    async with shop() as toolbox, AsyncAnthropic() as client:
        bridge = Bridge(toolbox, "anthropic")
        tools = await (bridge.tool_search() if search else bridge.tools(request))
        messages = [{"role": "user", "content": request}]
        for _ in range(10):
            reply = await client.messages.create(
                model=model, max_tokens=1024, messages=messages, tools=tools
            )
            results = await bridge.results(reply)
            if not results:
                break
            messages += [{"role": "assistant", "content": reply.content}, *results]
        print("".join(block.text for block in reply.content if block.type == "text"))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
