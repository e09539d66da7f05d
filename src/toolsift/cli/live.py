"""What the commands that reach live servers share."""

import asyncio
from typing import TYPE_CHECKING

from toolsift.cli.common import print_json, progress, say, warn
from toolsift.jsonvalue import as_object, compact
from toolsift.result import Result

if TYPE_CHECKING:
    from toolsift.toolbox import Toolbox


async def refresh_all(toolbox: "Toolbox") -> None:
    """List every server afresh, side by side."""
    sources = toolbox.sources.values()
    with progress("Listing the servers' tools", len(sources)) as advance:
        for listing in asyncio.as_completed([source.refresh() for source in sources]):
            await listing
            advance()
        await toolbox.ready(index=False)


def warn_of_failures(toolbox: "Toolbox") -> list[str]:
    """Returns the names of the servers that cannot be used."""
    statuses = {name: source.status for name, source in toolbox.sources.items()}
    failed = [name for name in statuses if statuses[name].state in ("failed", "needs_sign_in")]
    for name in failed:
        warn(f"{name}: {statuses[name].reason}")
    return failed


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
