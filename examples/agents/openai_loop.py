"""Your own loop on OpenAI's Chat Completions, or on any server that OPENAI_BASE_URL names.

python openai_loop.py MODEL "What is the status of order ord_1?"
"""

import asyncio
import sys

from openai import AsyncOpenAI
from shop import shop

from toolsift import Bridge


async def main(model, request):
    async with shop() as toolbox, AsyncOpenAI() as client:
        bridge = Bridge(toolbox, "openai-chat")
        tools = await bridge.tools(request)
        messages = [{"role": "user", "content": request}]
        for _ in range(10):
            reply = await client.chat.completions.create(
                model=model, messages=messages, tools=tools
            )
            results = await bridge.results(reply)
            if not results:
                break
            messages += [reply.choices[0].message, *results]
        print(reply.choices[0].message.content)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
