"""What the commands that reach live servers share."""

from typing import TYPE_CHECKING

from toolsift.base.jsonvalue import as_object, compact
from toolsift.cli.common import print_json, say, warn
from toolsift.protocol.result import Result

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
