"""`toolsift queries`"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from contextlib import aclosing, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject
from toolsift.cli import common
from toolsift.cli.model_options import BaseUrlOption, ModelOption, open_model
from toolsift.text.series import first_few

if TYPE_CHECKING:
    from toolsift.agent.chat import ChatModel
    from toolsift.authoring.rewrite.draft import ToolFacts


def command(
    *,
    where: common.ToolOptions,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="JSON lines. What it holds is kept.")
    ] = Path("queries.jsonl"),
    from_log: Annotated[
        bool, typer.Option("--from-log", help="Take real searches from the audit log.")
    ] = False,
    days: Annotated[float, typer.Option(min=0, help="How far to look back in the log.")] = 30,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    tool: Annotated[
        list[str] | None, typer.Option(help="Only tools that match this pattern. Repeatable.")
    ] = None,
    as_json: common.JsonOption = False,
) -> None:
    """Draft labelled queries with a model, or export them from the audit log."""
    from toolsift.authoring.evaluate import query_drafts
    from toolsift.authoring.rewrite.draft import gather_facts
    from toolsift.store import open_store

    if not (from_log or model):
        raise InputError("Give --model to draft queries, or --from-log to export real searches.")
    query_drafts.text_to_add_to(output)  # Fails before any draft is paid for.
    config = where.load_config()
    # A model must not see a rewrite that its queries are to judge.
    toolbox = where.toolbox(config=config.model_copy(update={"overlays": ()}))
    tools = asyncio.run(common.list_tools(toolbox, shown=True))
    wanted = {each.name for each in common.matching_tools(tools, tool or [])}
    rows: list[JsonObject] = []
    try:
        with closing(open_store(config.store)) as store:
            if from_log:
                logged = query_drafts.from_log(store.audit(since=time.time() - days * 86400), tools)
                rows += [each for each in logged if not tool or wanted & {*each["relevant"]}]
            else:
                chat = open_model(model, base_url)
                facts = [f for n, f in gather_facts(tools, config, store).items() if n in wanted]
                asyncio.run(_draft(chat, facts, rows.extend))
    finally:  # What a model has written is kept, though it then fails.
        if fresh := query_drafts.unseen(rows, output):
            query_drafts.add_to(output, fresh)
    origins = Counter(each["origin"] for each in fresh)
    uncovered = sorted(wanted.difference(*(each["relevant"] for each in rows)))
    if as_json:
        added = {"file": str(output), "added": len(fresh), "origins": origins}
        common.print_json({**added, "uncovered": uncovered})
    else:
        counts = "".join(f"\n  {count:,} of origin {name}" for name, count in origins.items())
        common.say(f"Added {len(fresh):,} queries to {output}.{counts}")
        if uncovered:
            common.say(f"This run gave none for {first_few(uncovered, 10)}.")
        if fresh:
            common.say("Their labels are guesses: read and correct them before you measure.")
    failed = any(source.status.failed for source in toolbox.sources.values())
    raise typer.Exit(3 if failed or not rows or (uncovered and not from_log) else 0)


async def _draft(
    model: "ChatModel", all_facts: "list[ToolFacts]", keep: Callable[[list[JsonObject]], None]
) -> None:
    from toolsift.authoring.evaluate.query_drafts import row
    from toolsift.authoring.rewrite.model import for_each, requests_for

    async def draft(facts: "ToolFacts") -> None:
        texts = await requests_for(model, facts)
        keep([row(text, [facts.tool.name], f"model:{model.name}") for text in texts])
        advance()

    async with aclosing(model):
        with common.progress("Writing queries", len(all_facts)) as advance:
            await for_each(all_facts, draft)
