"""What the demo's servers share."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations
from pydantic import Field

Row: TypeAlias = dict[str, Any]
Function = TypeVar("Function", bound=Callable[..., Any])

PEOPLE = ("ada", "bo", "chen", "dara", "emil", "farah")


class DemoServer(MCPServer[None]):
    def __init__(self, name: str, instructions: str) -> None:
        super().__init__(name, instructions=instructions, log_level="WARNING")

    def reads(self, function: Function) -> Function:
        return self._add(function, ToolAnnotations(read_only_hint=True))

    def writes(self, function: Function) -> Function:
        return self._add(function, ToolAnnotations(read_only_hint=False, destructive_hint=False))

    def destroys(self, function: Function) -> Function:
        return self._add(function, ToolAnnotations(read_only_hint=False, destructive_hint=True))

    def _add(self, function: Function, annotations: ToolAnnotations) -> Function:
        description = inspect.getdoc(function)
        self.add_tool(
            function, description=description, annotations=annotations, structured_output=False
        )
        return function


def about(description: str, example: Any = None) -> Any:
    """A parameter's notes. The demo calls a tool with the examples."""
    return Field(description=description, examples=None if example is None else [example])


class Table:
    def __init__(self, prefix: str, rows: Iterable[Row]) -> None:
        self._prefix = prefix
        self._rows: dict[str, Row] = {}
        self._count = 0
        for row in rows:
            self.add(**row)

    def add(self, **fields: Any) -> Row:
        self._count += 1
        key = f"{self._prefix}_{self._count}"
        return self._rows.setdefault(key, {"id": key, **fields})

    def get(self, key: str) -> Row:
        if key not in self._rows:
            raise ToolError(f"There is no {key}. An id looks like {self._prefix}_1.")
        return self._rows[key]

    def change(self, key: str, **fields: Any) -> Row:
        self.get(key).update({name: value for name, value in fields.items() if value is not None})
        return self.get(key)

    def delete(self, key: str) -> Row:
        return {"deleted": self._rows.pop(self.get(key)["id"])["id"]}

    def where(self, **wanted: Any) -> list[Row]:
        tests = [(name, value) for name, value in wanted.items() if value is not None]
        return [row for row in self._rows.values() if all(row[k] == v for k, v in tests)]

    def containing(self, text: str) -> list[Row]:
        return [row for row in self.where() if text.lower() in str(list(row.values())).lower()]
