"""What the commands that reach live servers share: typed arguments in, printed results out."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from toolsift.base.errors import InputError
from toolsift.base.files import encoding_of, parse_json
from toolsift.base.jsonvalue import JsonObject, as_object, compact, decode
from toolsift.catalog import Tool
from toolsift.catalog.schema import with_branches
from toolsift.cli.common import print_json, say, warn
from toolsift.protocol.result import Result

MAX_STDIN_BYTES = 64 * 2**20

Words = Annotated[
    list[str] | None,
    typer.Argument(help="key=value pairs, a JSON object, or - to read one from stdin."),
]


def parse(words: list[str]) -> tuple[JsonObject, dict[str, str]]:
    """The arguments given as JSON, and those whose type the tool's schema must settle."""
    given: JsonObject = {}
    pairs: dict[str, str] = {}
    for word in words:
        key, equals, text = word.partition("=")
        if word == "-" or word.lstrip().startswith(("{", "[")):
            value = parse_json(read_stdin() if word == "-" else word, "The arguments")
            if not isinstance(value, dict):
                raise InputError('The arguments must be one JSON object, such as {"id": 7}.')
            given |= value
        elif not equals or not key:
            raise InputError(
                f"{word[:80]!r} is not an argument. Write key=value, or a JSON object."
            )
        elif key in pairs:
            raise InputError(f'{key} is given twice. For a list, write {key}=\'["a", "b"]\'.')
        else:
            pairs[key] = text
    return given, pairs


def read_stdin() -> str:
    data = sys.stdin.buffer.read(MAX_STDIN_BYTES + 1)
    if len(data) > MAX_STDIN_BYTES:
        raise InputError(f"Standard input is over the limit of {MAX_STDIN_BYTES:,} bytes.")
    try:
        return data.decode(encoding_of(data))
    except UnicodeDecodeError:
        raise InputError("Standard input is not text. Send JSON as UTF-8.") from None


def typed(pairs: dict[str, str], tool: Tool | None) -> JsonObject:
    return {key: _typed(text, key, tool) for key, text in pairs.items()}


def _typed(text: str, key: str, tool: Tool | None) -> Any:
    """`id=007` stays text where the tool takes text; elsewhere it is read as JSON if it can be."""
    schemas = with_branches(tool.parameters.get(key, {}), tool.input_schema) if tool else []
    stated = [schema.get("type") for schema in schemas]
    kinds = [kind for one in stated for kind in (one if isinstance(one, list) else [one])]
    if "string" in kinds:
        return text
    try:
        value = decode(text)
    except ValueError:
        value = text
    return [value] if "array" in kinds and not isinstance(value, list | None) else value


if TYPE_CHECKING:
    from toolsift.toolbox import Toolbox


def failed_servers(toolbox: "Toolbox") -> list[str]:
    sources = toolbox.sources.items()
    return [name for name, source in sources if source.status.failed]


def warn_of_failures(toolbox: "Toolbox") -> None:
    for name in failed_servers(toolbox):
        warn(f"{name}: {toolbox.sources[name].status.reason}")


def print_result(result: Result, json: bool) -> int:
    """Print a tool's result, and return the exit code."""
    if json:
        own = {"result": result.handle, "failure": result.failure}
        print_json(result.raw | {key: value for key, value in own.items() if value})
    else:
        (warn if result.is_error else say)(_as_text(result))
    return 2 if result.failure in ("unknown_tool", "invalid_arguments") else int(result.is_error)


def _as_text(result: Result) -> str:
    lines = []
    for block in result.content:
        inner = as_object(block.get("resource", block))
        about = (block.get("type"), inner.get("mimeType"), inner.get("uri"))
        label = " ".join(str(part) for part in about if part)
        lines.append(str(inner["text"]) if "text" in inner else f"[{label}; --json has it]")
    structured = result.raw.get("structuredContent")
    return "\n".join(lines) if lines or structured is None else compact(structured)
