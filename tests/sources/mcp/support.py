import asyncio
import json

import psutil

from toolsift.base.caller import LOCAL, Caller
from toolsift.base.errors import CannotAsk
from toolsift.sources.source import CallContext

ANSWERS = {
    "elicitation/create": {"action": "accept", "content": {"colour": "teal"}},
    "sampling/createMessage": {
        "role": "assistant",
        "model": "m",
        "content": {"type": "text", "text": "hi"},
    },
    "roots/list": {"roots": [{"uri": "file:///project"}]},
}
ERAS = ["legacy", "modern"]


class Client:
    """The host's side of a call. It answers once `may_answer` is set."""

    def __init__(self, *capabilities, user="", log_level=None):
        self.capabilities = {name: {} for name in capabilities}
        self.log_level = log_level
        self.caller = Caller(user=user, host=self)
        self.questions, self.notices = [], []
        self.may_answer = asyncio.Event()
        self.may_answer.set()

    async def ask(self, method, params, key=None):
        if method.split("/")[0] not in self.capabilities:
            raise CannotAsk("The client does not support that.")
        self.questions.append(params)
        await self.may_answer.wait()
        return ANSWERS[method]

    async def notify(self, method, params):
        self.notices.append((method, params))

    @property
    def logs(self):
        return [params["data"] for method, params in self.notices if method.endswith("/message")]

    @property
    def progress(self):
        return [params["progress"] for method, params in self.notices if "progress" in method]


def context(caller, *, repeatable=True):
    return CallContext(caller, repeatable, call=None)


def names(source):
    return [tool.local_name for tool in source.server.tools]


async def raw_call(source, name, caller=LOCAL, /, **arguments):
    await source.prepare(caller)
    tool = next(tool for tool in source.server.tools if tool.local_name == name)
    repeatable = tool.annotations.get("readOnlyHint", False)
    return await source.call(tool, arguments, context(caller, repeatable=repeatable))


async def call(source, name, caller=LOCAL, /, **arguments):
    """The result's text, parsed if it is JSON."""
    text = (await raw_call(source, name, caller, **arguments))["content"][0]["text"]
    try:
        return json.loads(text)
    except ValueError:
        return text


async def until(condition, seconds=60):
    async with asyncio.timeout(seconds):
        while not (value := condition()):
            await asyncio.sleep(0.02)
    return value


def running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def definition(name, **more):
    return {"name": name, "inputSchema": {"type": "object"}, **more}
