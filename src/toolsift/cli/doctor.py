"""`toolsift doctor`: starts every server, and says what is wrong and what to do."""

import asyncio
import textwrap
from typing import TYPE_CHECKING

import typer

from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.cli import common

if TYPE_CHECKING:
    from toolsift.toolbox import Toolbox

_STDERR_LINES = 12


def command(
    *,
    where: common.ToolOptions,
    json: common.JsonOption = False,
) -> None:
    """Check each server: its state, revision, tools and token cost."""
    report = asyncio.run(_examine(where.toolbox()))
    if json:
        common.print_json(report)
    else:
        _print(report)
    servers = report["servers"]
    if any(part["state"] in ("failed", "needs_sign_in") for part in (*servers, report["store"])):
        raise typer.Exit(1)
    raise typer.Exit(3 if any(server["skipped"] or server["held"] for server in servers) else 0)


async def _examine(toolbox: "Toolbox") -> JsonObject:
    from toolsift.hosts.doctor import diagnose

    async with toolbox:
        sources = toolbox.sources.values()
        with common.progress("Checking the servers", len(sources)) as advance:
            for listing in asyncio.as_completed([source.refresh() for source in sources]):
                await listing
                advance()
            await toolbox.ready(index=False)
        return diagnose(toolbox)


def _print(report: JsonObject) -> None:
    if report["config"]:
        common.say(f"Config: {report['config']}\n")
    rows = [
        (
            s["name"],
            s["state"].replace("_", " "),
            s["revision"] or "-",
            s["tools"],
            f"{s['tokens']:,}",
        )
        for s in report["servers"]
    ]
    if rows:
        common.print_table(("Server", "State", "Revision", "Tools", "Tokens"), rows, right=(3, 4))
    for server in report["servers"]:
        if lines := _remarks(server):
            common.say("\n".join([f"\n{server['name']}:", textwrap.indent("\n".join(lines), "  ")]))
    if reason := report["store"]["reason"]:
        common.say(f"\n{reason}")
    for advice in report["advice"]:
        common.say(f"\n{advice}")
    if report["suggested_risk"]:
        common.say(
            "\nThese tools count as destructive, as they have no annotations or their server is "
            "not trusted.\nThe lines below are guesses. Check them, then paste them into the "
            "config:\n\npolicy:\n  risk:"
        )
        for pattern, risk in report["suggested_risk"].items():
            common.say(f"    {compact(pattern)}: {risk}")


def _remarks(server: JsonObject) -> list[str]:
    lines = [server["reason"]] if server["reason"] else []
    lines += [f"| {line}" for line in server["stderr"].splitlines()[-_STDERR_LINES:]]
    lines += [f"Skipped: {reason}." for reason in server["skipped"]]
    if server["held"]:
        held = ", ".join(server["held"])
        lines.append(f"Held, as their definitions changed: {held}. Run `toolsift approve`.")
    return lines
