"""Data that goes back to a tool as text: a JSON file that is read and written stays as it was."""

import asyncio
from collections import deque
from typing import Any

from toolsift.base.jsonvalue import JsonObject
from toolsift.protocol.result import Result
from toolsift.results.codec import json_text
from toolsift.results.values import MEGABYTE
from toolsift.results.whole import value_of
from toolsift.sources.source import CallContext

_MAX_CHARACTERS = 32 * MEGABYTE


class Texts:
    """Holds the latest results of one script or composite whose text may have been parsed."""

    def __init__(self, context: CallContext) -> None:
        self._context = context
        self._results: deque[Result] = deque()
        self._characters = 0

    def keep(self, result: Result) -> None:
        if (text := result.text)[:200].lstrip().startswith(("{", "[")):
            self._results.appendleft(result)
            self._characters += len(text)
        while self._characters > _MAX_CHARACTERS and len(self._results) > 1:
            self._characters -= len(self._results.pop().text)

    def text_of(self, value: Any) -> str:
        """The text that the value came as or, if it has been changed since, its JSON."""
        came_as = (result.text for result in list(self._results) if value_of(result) == value)
        return next(came_as, None) or json_text(value)

    async def fitted(self, name: str, arguments: JsonObject) -> JsonObject:
        """The arguments, with text in place of an object or a list where only text is taken."""
        tool, fitted = self._context.find(name), dict(arguments)
        for key, schema in tool.parameters.items() if tool else ():
            if schema.get("type") == "string" and isinstance(arguments.get(key), dict | list):
                fitted[key] = await asyncio.to_thread(self.text_of, arguments[key])
        return fitted
