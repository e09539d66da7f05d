"""`toolsift demo`: one request through the gateway, on servers that ship with it."""

import asyncio
import dataclasses
import json as standard_json
from typing import TYPE_CHECKING, Annotated

import typer

from toolsift.catalog.hidden import strip_hidden
from toolsift.cli import common

if TYPE_CHECKING:
    from rich.console import Console

    from toolsift.demo.tour import Step, Tour

DEFAULT_REQUEST = "which orders are still unpaid?"
_MOST_LINES = 14
_MOST_COLUMNS = 100


def command(
    request: Annotated[
        list[str] | None, typer.Argument(help="Your own request, such as: book a meeting.")
    ] = None,
    json: common.JsonOption = False,
) -> None:
    """See a request go through search, describe and call. It needs no key and no config."""
    from toolsift.demo.tour import SERVERS, demo_config, scratch_state, take_tour
    from toolsift.toolbox import Toolbox
    from toolsift.toolbox.discovery import checked_queries

    [wanted] = checked_queries(" ".join(request) if request else DEFAULT_REQUEST, (), 1)

    async def run() -> "Tour":
        async with Toolbox(demo_config()) as toolbox:
            return await take_tour(toolbox, wanted, _five_tools_tokens(SERVERS))

    with scratch_state(), common.progress(f"Starting {len(SERVERS)} MCP servers"):
        tour = asyncio.run(run())
    if json:
        common.print_json(dataclasses.asdict(tour))
    else:
        _print(tour)
    raise typer.Exit(int(any(step.is_error for step in tour.steps)))


def _five_tools_tokens(servers: tuple[str, ...]) -> int:
    """What the gateway's own tools and instructions cost."""
    from toolsift.base.tokens import estimate_tokens
    from toolsift.catalog import Tool
    from toolsift.search.disclosure import listing_tokens
    from toolsift.toolbox.model_tools import SEARCH_INSTRUCTIONS, five_tools

    listed = (Tool.of("", tool) for tool in five_tools([(name, "") for name in servers]))
    return listing_tokens(listed) + estimate_tokens(SEARCH_INSTRUCTIONS)


def _print(tour: "Tour") -> None:
    console = common.console()
    console.width = min(console.width, _MOST_COLUMNS)
    servers = ", ".join(f"{name} ({count})" for name, count in tour.servers.items())
    console.print(f"{sum(tour.servers.values())} tools on real MCP servers: {servers}.")
    console.print("Through toolsift a model is given five, and finds the rest when it needs them.")
    console.print(f"\nRequest: {strip_hidden(tour.request)}", style="bold")
    for number, step in enumerate(tour.steps, 1):
        _print_step(console, number, step)
    if len(tour.steps) > 1:
        console.print("  A model would write the arguments; these are the tool's own examples.")
    _print_costs(console, tour)
    console.print('\nNext: toolsift demo "book a meeting"   try a request of your own')
    console.print("      toolsift init                    put your own servers behind the gateway")


def _print_step(console: "Console", number: int, step: "Step") -> None:
    from rich.panel import Panel
    from rich.text import Text

    lines = Text(strip_hidden(_laid_out(step.reply))).wrap(console, console.width - 4)
    body = Text("\n").join(lines[:_MOST_LINES])
    body.highlight_regex(r"\b[a-z]+__\w+", "bold cyan")
    if len(lines) > _MOST_LINES:
        body.append(f"\n... and {len(lines) - _MOST_LINES} more lines", "dim")
    sent = strip_hidden(standard_json.dumps(step.arguments, ensure_ascii=False))
    console.print(Text.assemble(f"\n{number}. ", (step.tool, "bold green"), " ", sent))
    cost = Text(f"{step.tokens:,} tokens", "not dim bold")
    console.print(Panel(body, subtitle=cost, subtitle_align="right", border_style="dim"))


def _laid_out(reply: str) -> str:
    """A JSON object gets a line for each key and each item; other text stays as it is."""
    from toolsift.base.jsonvalue import compact
    from toolsift.protocol.result import Result

    data = Result.of_text(reply).data
    if not isinstance(data, dict):
        return reply
    lists = {key: value for key, value in data.items() if value and isinstance(value, list)}
    rows = {key: value for key, value in lists.items() if isinstance(value[0], dict)}
    rest = "  ".join(f"{key}: {compact(value)}" for key, value in data.items() if key not in rows)
    items = [line for key in rows for line in (f"{key}:", *(f"  {compact(r)}" for r in rows[key]))]
    return "\n".join(filter(None, [rest, *items]))


def _print_costs(console: "Console", tour: "Tour") -> None:
    from rich.text import Text

    steps = sum(step.tokens for step in tour.steps)
    without = f"every tool listed {tour.every_tool_tokens:,}"
    without += f" + the whole result {tour.whole_result_tokens:,}" * bool(tour.whole_result_tokens)
    through = f"five tools {tour.gateway_tools_tokens:,} + the steps above {steps:,}"
    rows = [
        ("Without toolsift", tour.every_tool_tokens + tour.whole_result_tokens, without, "red"),
        ("With toolsift", tour.gateway_tools_tokens + steps, through, "green"),
    ]
    block = "█" if console.encoding.startswith("utf") else "#"
    scale = max(console.width - 32, 10) / max(total for _, total, _, _ in rows)
    console.print("\nTokens in the model's context (estimated)", style="bold")
    for label, total, parts, colour in rows:
        bar = block * max(1, round(total * scale))
        console.print(Text.assemble(f"  {label:<17}{total:>8,}  ", (bar, colour)))
        console.print(f"{'':29}{parts}", style="dim")
