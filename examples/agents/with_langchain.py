"""python with_langchain.py openai:MODEL "What plan is the company of ticket 5 on?"

LangChain needs its own package for the model, such as langchain-openai.
"""

import asyncio
import sys

from helpdesk import agrees, helpdesk
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from toolsift.integrations.langchain import tools


async def main(model, request):
    async with helpdesk() as toolbox:
        agent = create_agent(model, tools(toolbox), checkpointer=InMemorySaver())
        thread = {"configurable": {"thread_id": "1"}}
        state = await agent.ainvoke({"messages": [request]}, thread)
        while asked := state.get("__interrupt__"):
            answers = {q.id: agrees(q.value["action_requests"][0]["description"]) for q in asked}
            state = await agent.ainvoke(Command(resume=answers), thread)
        print(state["messages"][-1].text)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
