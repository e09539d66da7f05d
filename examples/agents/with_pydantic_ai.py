"""python with_pydantic_ai.py openai:MODEL "What plan is the company of ticket 5 on?" """

import asyncio
import sys

from helpdesk import agrees, helpdesk
from pydantic_ai import Agent, DeferredToolRequests

from toolsift.integrations.pydantic_ai import toolset


async def main(model, request):
    async with helpdesk() as toolbox:
        agent = Agent(model, toolsets=[toolset(toolbox)], output_type=[str, DeferredToolRequests])
        run = await agent.run(request)
        while isinstance(asked := run.output, DeferredToolRequests):
            answers = {id: agrees(facts["message"]) for id, facts in asked.metadata.items()}
            results = asked.build_results(approvals=answers, metadata=asked.metadata)
            run = await agent.run(message_history=run.all_messages(), deferred_tool_results=results)
        print(run.output)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
