"""A model whose replies are kept on disk, so that no prompt is paid for twice."""

from dataclasses import asdict
from pathlib import Path

import anyio.to_thread

from toolsift.agent.chat import ChatModel, Message, OnText, Prompt, Reply, ToolCall, Usage
from toolsift.base.files import write_file
from toolsift.base.jsonvalue import decode, digest, encode

FORMAT_VERSION = 1


class RecordedModel:
    """Sound at temperature 0 only. A kept reply reports the usage that it first had."""

    def __init__(self, model: ChatModel, folder: Path) -> None:
        self.name, self.rules = model.name, model.rules
        self._model, self._folder = model, folder

    async def complete(self, prompt: Prompt, on_text: OnText | None = None) -> Reply:
        asked = asdict(prompt)
        for message in asked["messages"]:
            if not message["images"]:
                del message["images"]  # So that a reply from before there were any is still found.
        path = self._folder / f"{digest([FORMAT_VERSION, self.name, asked])}.json"
        reply = await anyio.to_thread.run_sync(_read, path)
        if reply is None:
            reply = await self._model.complete(prompt, on_text)
            await anyio.to_thread.run_sync(write_file, path, encode(asdict(reply)))
        elif on_text and reply.message.text:
            on_text(reply.message.text)
        return reply

    async def aclose(self) -> None:
        await self._model.aclose()


def _read(path: Path) -> Reply | None:
    try:
        kept = decode(path.read_bytes())
        calls = tuple(ToolCall(**call) for call in kept["message"].pop("calls"))
        message = Message(**{**kept["message"], "images": ()}, calls=calls)
        return Reply(message, kept["ending"], Usage(**kept["usage"]))
    except (OSError, ValueError, LookupError, TypeError):
        return None
