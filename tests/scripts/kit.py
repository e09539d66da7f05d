"""A toolbox of a few functions, which records what they were asked to do."""

import asyncio
import json
from contextlib import asynccontextmanager

from toolsift import Toolbox
from toolsift.config import Config
from toolsift.sources.functions import FunctionSource, tool

ORDERS = [
    {"id": f"ord_{n}", "status": ("paid", "late")[n % 2], "amount": n + 0.5} for n in range(2000)
]


class Shop:
    def __init__(self):
        self.files = {"a.json": '{\n  "a": 1\n}\n', "t.csv": "region,count(*)\nNorth,3\n"}
        self.files["version"] = "1.10\n"
        self.writes = []
        self.at_once = self.most_at_once = 0
        self.gate = asyncio.Event()

    @tool(risk="read")
    async def orders(self, limit: int = 3):
        """List orders."""
        return json.dumps({"orders": ORDERS[:limit], "next": None})

    @tool(risk="read")
    async def read(self, path: str):
        """Read a file."""
        if path not in self.files:
            raise ValueError(f"no file {path}")
        return self.files[path]

    @tool(risk="read")
    async def meet(self, others: int):
        """Wait until so many calls are here."""
        self.at_once += 1
        self.most_at_once = max(self.most_at_once, self.at_once)
        if self.at_once >= others:
            self.gate.set()
        await self.gate.wait()
        self.at_once -= 1
        return "met"

    @tool(risk="write")
    async def write(self, path: str, content: str):
        """Write a file."""
        self.writes.append(path)
        self.files[path] = content
        return "written"

    @tool(risk="write")
    async def hang(self):
        """Never answer."""
        await asyncio.Event().wait()

    @tool(risk="destructive")
    async def delete(self, path: str):
        """Delete a file."""
        self.writes.append(f"deleted {path}")
        return "deleted"


@asynccontextmanager
async def opened(**settings):
    shop = Shop()
    functions = [shop.orders, shop.read, shop.meet, shop.write, shop.hang, shop.delete]
    config = Config.model_validate({"search": {"model": "none"}, **settings})
    async with Toolbox(config, sources=[FunctionSource(functions, "s")]) as toolbox:
        yield toolbox, shop
