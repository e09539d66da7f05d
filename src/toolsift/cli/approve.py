"""`toolsift approve`"""

import asyncio
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject
from toolsift.catalog.hidden import reveal_hidden
from toolsift.catalog.patterns import matches, matches_tool
from toolsift.cli.common import (
    ConfigOption,
    JsonOption,
    ToolOptions,
    ask_yes,
    print_json,
    refresh,
    say,
)
from toolsift.server.shared import control

if TYPE_CHECKING:
    from toolsift.toolbox import Toolbox


def command(
    names: Annotated[
        list[str] | None, typer.Argument(help="Tools, patterns or servers. Default: all held.")
    ] = None,
    config: ConfigOption = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Approve changed definitions without asking.")
    ] = False,
    allowed: Annotated[
        bool, typer.Option("--allowed", help="List the tools that are always allowed.")
    ] = False,
    revoke: Annotated[str | None, typer.Option(help="Ask again before this tool.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Answer the calls that wait for a yes, and review the tools that a server has changed.

    Exits 1 while a tool stays held.
    """
    if allowed or revoke:
        _allowances(config, revoke, as_json)
        return
    questions = _questions(config, names or [])
    if questions and not as_json:
        left = _answer(questions, ask=not yes and sys.stdin.isatty())
        # The review starts every server, which is not what this person came for.
        if not left and not any(window["held"] for _, window in control.windows(config)):
            return
    reviews = asyncio.run(_review(ToolOptions(config=config).toolbox(), names or [], yes, as_json))
    waiting = sum(not review["approved"] for review in reviews)
    if as_json:
        print_json(
            {"tools": reviews} | ({"calls": [q for _, _, q in questions]} if questions else {})
        )
    elif not reviews:
        say("No tool is held.")
    else:
        cure = " To approve without a terminal, add --yes." if waiting else ""
        say(f"{len(reviews) - waiting} approved, {waiting} still held.{cure}")
    raise typer.Exit(1 if waiting else 0)


def _questions(config: Path | None, names: list[str]) -> list[tuple[Path, JsonObject, JsonObject]]:
    patterns = [pattern for name in names or ["*"] for pattern in (name, f"{name}__*")]
    return [
        (socket, window, question)
        for socket, window in control.windows(config)
        for question in window["questions"]
        if matches(question["tool"], patterns)
    ]


def _answer(questions: list[tuple[Path, JsonObject, JsonObject]], *, ask: bool) -> int:
    """How many are left. Only a terminal answers: a model is told this command's name."""
    left = len(questions)
    for socket, window, question in questions:
        say(f"{window['host'] or 'A host'} in {window['folder']}:")
        say(f"{question['message']}\n{question['arguments']}")
        if not ask:
            say("It waits. Answer it at a terminal, without --yes, or in `toolsift ui`.\n")
            continue
        answers = {answer[0]: answer for answer in question["answers"]}
        choices = ", ".join(f"[{key}]{answer[1:]}" for key, answer in answers.items())
        print(f"{choices}, or Enter to leave it: ", end="", flush=True)
        typed = sys.stdin.readline().strip().lower()
        if answer := typed if typed in answers.values() else answers.get(typed):
            identity = question["id"]
            control.ask_window(socket, window["id"], "answer", question=identity, answer=answer)
            say("Denied." if answer == "deny" else "Allowed. Have the assistant call it again.")
            left -= 1
    return left


def _allowances(config: Path | None, revoke: str | None, as_json: bool) -> None:
    from toolsift.config import load_config
    from toolsift.store import open_store
    from toolsift.toolbox import allowances

    loaded = load_config(config)
    with closing(open_store(loaded.store)) as store:
        if revoke and not allowances.revoke(store, loaded, revoke):
            raise InputError(f"{revoke} is not always allowed in {loaded.path}. See --allowed.")
        left = allowances.listed(store, loaded)
    if as_json:
        print_json({"allowed": left})
    else:
        say(f"Always allowed: {', '.join(each['tool'] for each in left) or 'no tool'}.")


async def _review(toolbox: "Toolbox", names: list[str], yes: bool, quiet: bool) -> list[JsonObject]:
    reviews = []
    async with toolbox:
        await refresh(toolbox)
        for name in names:
            if not any(
                matches_tool(t, [name]) or matches(t.server, [name]) for t in toolbox.catalog
            ):
                raise InputError(f"No tool or server is named {name!r}. Leave it out to see all.")
        for held in list(toolbox.held.values()):
            tool = held.tool
            if names and not matches_tool(tool, names) and not matches(tool.server, names):
                continue
            difference = held.difference(toolbox.masker)
            if not quiet:
                say(f"{reveal_hidden(tool.origin)}\n{difference}\n")
            ask = not yes and not quiet and sys.stdin.isatty()
            approved = yes or (ask and await asyncio.to_thread(ask_yes, "Approve this change?"))
            if approved:
                await toolbox.approve(tool)
            reviews.append({"name": tool.origin, "approved": approved, "diff": difference})
    return reviews
