"""python with_openai_agents.py MODEL "What plan is the company of ticket 5 on?" """

import asyncio
import sys

from agents import Agent, Runner
from helpdesk import agrees, helpdesk

from toolsift.integrations.openai_agents import tools


async def main(model, request):
    async with helpdesk() as toolbox:
        agent = Agent("Support", model=model, tools=tools(toolbox))
        run = await Runner.run(agent, request)
        while run.interruptions:
            state = run.to_state()
            for asked in run.interruptions:
                (state.approve if agrees(f"Allow {asked.arguments}?") else state.reject)(asked)
            run = await Runner.run(agent, state)
        print(run.final_output)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
