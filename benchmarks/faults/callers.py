"""Clients that make a planned call, and keep every message that comes back for it."""

import asyncio
import itertools
from contextlib import suppress

from benchmarks.faults.plan import Answer
from benchmarks.hop.clients import Client, HttpClient
from toolsift.base.jsonvalue import decode, encode
from toolsift.protocol import messages

ANSWER_SECONDS = 60


class Caller(Client):
    async def make(self, step):
        answer = Answer(step)
        with suppress(OSError):  # A broken connection or a timeout: the call has no answer.
            async with asyncio.timeout(ANSWER_SECONDS):
                await self._make(answer)
        return answer

    async def _make(self, answer):
        step = answer.step
        arguments = {"tag": step.tag} | ({"fault": step.fault} if step.fault else {})
        call = {"name": f"{step.server}__{step.tool}", "arguments": arguments}
        verb = "call_read_tool" if step.tool == "read" else "call_write_tool"
        results, progress = await self._call(verb, call)
        answer.replies = len(results)
        answer.failed = not results or results[0].get("isError", False)
        texts = [result["content"][0]["text"] for result in results]
        if step.fault == "large" and not answer.failed and texts[0].startswith("{"):
            shaped = decode(texts[0])
            [page], _ = await self._call(
                "read_result", {k: shaped[k] for k in ("result", "cursor")}
            )
            answer.failed = page.get("isError", False)
            texts = [shaped["text"], page["content"][0]["text"]]
        answer.text = " ".join([*texts, *progress])

    async def _call(self, name, arguments):
        """The results that carry this request's id, and the text of its progress."""
        number = next(self._numbers)
        params = self.enveloped({"name": name, "arguments": arguments})
        params["_meta"] = {**params.get("_meta", {}), "progressToken": number}
        came = await self._exchange(messages.request(number, "tools/call", params))
        results = [m["result"] for m in came if "result" in m and m["id"] == number]
        return results, [m["params"].get("message", "") for m in came if "method" in m]


class HttpCaller(Caller, HttpClient):
    """Each counts its request ids and progress tokens from 1, so a mix-up would show."""

    async def _exchange(self, message):
        body = await self._post(message)
        events = [line[5:] for line in body.splitlines() if line.startswith(b"data:")]
        return [decode(event) for event in ([body] if body.startswith(b"{") else events)]


class StdioCaller(Caller):
    """It reads the lines itself, as a dispatcher would hide a second reply."""

    def __init__(self, revision, reader, writer):
        super().__init__(revision)
        self.strays = []
        """Replies and progress for a request that has had its answer, or was never made."""
        self._writer = writer
        self._numbers = itertools.count(1)
        self._open = {}
        self._reading = asyncio.create_task(self._read(reader))

    def close(self):
        self._reading.cancel()
        self._writer.close()

    async def request(self, method, params):
        await self._exchange(messages.request(next(self._numbers), method, self.enveloped(params)))

    async def notify(self, method):
        self._writer.write(encode(messages.notification(method)) + b"\n")

    async def _exchange(self, message):
        came, answered = self._open[message["id"]] = [], asyncio.Event()
        self._writer.write(encode(message) + b"\n")
        await answered.wait()
        return came

    async def _read(self, reader):
        async for line in reader:
            message = decode(line)
            number = message.get("id", message.get("params", {}).get("progressToken"))
            if number in self._open:
                came, answered = self._open[number]
                came.append(message)
                if "method" not in message:
                    del self._open[number]
                    answered.set()
            elif number is not None:
                self.strays.append(message)
