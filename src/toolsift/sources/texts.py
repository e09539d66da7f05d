"""Data that goes back to a tool as text: a JSON file that is read and written stays as it was."""

import asyncio
import re
from collections import deque
from typing import Any

from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.protocol.result import Result
from toolsift.results.codec import json_text
from toolsift.results.values import MEGABYTE
from toolsift.results.whole import value_of
from toolsift.sources.source import CallContext

_MAX_CHARACTERS = 32 * MEGABYTE
_SCALAR = re.compile(r"\s*(-?\d[\d.eE+-]*|true|false)\s*")


class Texts:
    """Holds the latest results of one script or composite whose text may have been parsed."""

    def __init__(self, context: CallContext) -> None:
        self._context = context
        self._results: deque[Result] = deque()
        self._characters = 0

    def keep(self, result: Result) -> None:
        text = result.text
        if _SCALAR.fullmatch(text[:200]) or text[:200].lstrip().startswith(("{", "[")):
            self._results.appendleft(result)
            self._characters += len(text)
        while self._characters > _MAX_CHARACTERS and len(self._results) > 1:
            self._characters -= len(self._results.pop().text)

    def text_of(self, value: Any) -> str:
        """The text that the value came as or, if it has been changed since, its JSON."""
        return self._came_as(value) or json_text(value)

    async def fitted(self, name: str, arguments: JsonObject) -> JsonObject:
        """The arguments, with text in place of parsed data where only text is taken."""
        tool, fitted = self._context.find(name), dict(arguments)
        for key, schema in tool.parameters.items() if tool else ():
            value = arguments.get(key)
            if isinstance(value, str | None) or not _takes_only_text(schema):
                continue
            convert = self.text_of if isinstance(value, dict | list) else self._came_as
            fitted[key] = await asyncio.to_thread(convert, value) or value
        return fitted

    def _came_as(self, value: Any) -> str | None:
        for result in list(self._results):
            if type(parsed := value_of(result)) is type(value) and parsed == value:
                return result.text
        return None


def _takes_only_text(schema: JsonObject) -> bool:
    branches = schema["anyOf"] if isinstance(schema.get("anyOf"), list) else [schema]
    kinds = [as_object(branch).get("type") for branch in branches]
    return [kind for kind in kinds if kind != "null"] in (["string"], [["string", "null"]])
