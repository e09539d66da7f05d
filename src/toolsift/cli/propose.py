"""`toolsift propose`"""

import asyncio
import os
import shlex
import time
from collections import Counter
from contextlib import AsyncExitStack, aclosing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolsift.base.errors import InputError
from toolsift.base.files import write_file
from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.catalog.names import SEPARATOR
from toolsift.cli import calls, common
from toolsift.cli.model_options import BaseUrlOption, open_model
from toolsift.text.series import first_few

if TYPE_CHECKING:
    from toolsift.authoring.propose.run import Findings
    from toolsift.config import Config


def command(
    *,
    where: common.ToolOptions,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")] = Path(
        "outcomes.yaml"
    ),
    add: Annotated[bool, typer.Option("--add", help="Name that file in the config.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    read: Annotated[
        list[str] | None,
        typer.Option(
            help="Your word that these unmarked tools only read, such as get_*. Repeatable."
        ),
    ] = None,
    example: Annotated[
        list[str] | None,
        typer.Option(help="A real argument to start from, such as order_id=ord_7. Repeatable."),
    ] = None,
    tool: Annotated[
        list[str] | None, typer.Option(help="Only tools that match this pattern. Repeatable.")
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(help="Write only the proposal of this name. Repeatable.")
    ] = None,
    days: Annotated[float, typer.Option(min=0, help="How far to look back in the audit log.")] = 30,
    model: Annotated[
        str | None, typer.Option("--model", "-m", help="Ask this model for more proposals.")
    ] = None,
    base_url: BaseUrlOption = None,
    serve_untried: Annotated[
        bool, typer.Option("--serve-untried", help="Serve the untried proposals too.")
    ] = False,
    max_calls: Annotated[int, typer.Option(min=0, help="The most reads to send.")] = 400,
    as_json: common.JsonOption = False,
) -> None:
    """Propose outcome tools, try those that only read, and write them as composites."""
    from toolsift.authoring.evaluate.selection import isolated
    from toolsift.authoring.propose.from_log import runs_in
    from toolsift.authoring.propose.run import Reader, file_text, propose

    if output.is_file() and not force:
        raise InputError(f"{output} exists, and was left as it is. Give another -o, or --force.")
    given = [calls.parse([word]) for word in example or ()]
    config = where.load_config()
    common.refuse_overwrite([output], inputs=[config.path, where.catalog, *config.overlays])
    if add and config.path is None:
        raise InputError("--add edits a config. Give one with --config.")
    # Tools that a composite has replaced are still there to be joined.
    toolbox = where.toolbox(config=isolated(config).model_copy(update={"composites": {}}))
    reader = Reader(toolbox, read or [], max_calls)

    async def run() -> "Findings":
        async with AsyncExitStack() as stack:
            chat = (
                await stack.enter_async_context(aclosing(open_model(model, base_url)))
                if model
                else None
            )
            await stack.enter_async_context(toolbox)
            await common.refresh(toolbox)
            common.matching_tools(toolbox.tools(), read or [])
            tools = common.matching_tools(toolbox.tools(), tool or [])
            tools = tools.only(each for each in tools if not each.steps)
            examples: dict[str, list[object]] = {}
            for as_given, pairs in given:
                taker = next(
                    (each for each in tools if pairs.keys() & each.parameters.keys()), None
                )
                for name, value in (as_given | calls.typed(pairs, taker)).items():
                    examples.setdefault(name, []).append(value)
            log = toolbox.store.audit(since=time.time() - days * 86400)
            runs = await asyncio.to_thread(runs_in, log, tools)
            taken = {each.name for each in toolbox.catalog} | _other_composites(config, output)
            with common.progress("Trying the tools that read"):
                return await propose(
                    tools, reader, examples=examples, runs=runs, model=chat, taken=taken
                )

    found = _only(asyncio.run(run()), keep or [])
    kept = [each for each in found.proposals if each.status != "failed"]
    if kept:
        write_file(output, toolbox.masker.known(file_text(kept, serve_untried=serve_untried)))
    report = toolbox.masker.value(_report(found, output if kept else None, reader.calls))
    if as_json:
        common.print_json(report)
    else:
        _show(report)
    _advise(found, reader.refused, is_live=not where.catalog)
    if kept and config.path and output.resolve() not in map(Path.resolve, config.composite_files):
        _name_in(config.path, output, add, quiet=as_json)
    elif kept and not config.path:
        common.warn(f"To serve them, put `composite_files: [{output}]` in a config.")
    works = any(each.status == "works" for each in kept)
    raise typer.Exit(0 if works and not (found.problems or calls.failed_servers(toolbox)) else 3)


def _only(found: "Findings", names: list[str]) -> "Findings":
    usable = [each for each in found.proposals if each.status != "failed"]
    known = [(each, {each.name, each.name.partition(SEPARATOR)[2]}) for each in usable]
    if unknown := set(names).difference(*(its for _, its in known)):
        offered = first_few([each.name for each in usable], 20) or "none"
        raise InputError(f"--keep {min(unknown)} names no proposal. There are: {offered}.")
    chosen = [each for each, its in known if its.intersection(names)]
    return replace(found, proposals=chosen) if names else found


def _other_composites(config: "Config", output: Path) -> set[str]:
    from toolsift.config.composite_files import read_composite_file

    replaced = [path for path in config.composite_files if path.resolve() == output.resolve()]
    return {*config.composites}.difference(*(read_composite_file(p).composites for p in replaced))


def _name_in(config: Path, output: Path, add: bool, *, quiet: bool) -> None:
    from toolsift.cli import editing
    from toolsift.config.edit import ConfigFile

    path = Path(os.path.relpath(output.resolve(), config.parent)).as_posix()
    if not add:
        return common.warn(f"To serve them, put `composite_files: [{path}]` in {config}.")
    file = ConfigFile(config)
    file.set_list("composite_files", [path])
    return file.save() if quiet else editing.save(file, f"{config} now serves them.")


def _report(found: "Findings", output: Path | None, sent: int) -> JsonObject:
    proposals = [
        {
            "name": each.name,
            "origin": each.origin,
            "status": each.status,
            "reason": each.reason,
            "tried_with": each.tried_with,
            "times_in_log": each.times,
            "composite": each.definition,
        }
        for each in found.proposals
    ]
    return {"file": output and str(output), "calls": sent, "proposals": proposals}


def _show(report: JsonObject) -> None:
    titles = {"works": "Working", "untried": "Untried", "failed": "Left out"}
    for status, title in titles.items():
        chosen = [each for each in report["proposals"] if each["status"] == status]
        if chosen:
            common.say(f"{title} ({len(chosen)})")
        for each in chosen:
            if status == "failed":
                common.say(f"  {each['name']}: {each['reason']}")
                continue
            composite = each["composite"]
            parameters = composite.get("parameters", {})
            names = [name + "?" * ("required" in one) for name, one in parameters.items()]
            common.say(f"  {each['name']}({', '.join(names)})\n    {composite['description']}")
            if times := each["times_in_log"]:
                common.say(f"    The audit log has these calls in a row {times:,} times.")
            if replaced := composite.get("replaces"):
                common.say(f"    It replaces {', '.join(replaced)}.")
            if status == "works":
                common.say(f"    Tried with {compact(each['tried_with'])}.")
            else:
                common.say(f"    Not tried: {each['reason']}.")
    written = f"Wrote {report['file']}." if report["file"] else "There is nothing to write."
    common.say(f"{report['calls']:,} reads were sent. {written}")


def _advise(found: "Findings", refused: int, *, is_live: bool) -> None:
    """Says what kept it from finding more."""
    for problem in found.problems:
        common.warn(problem)
    if not is_live:
        common.warn("A catalog has no results to follow. Give a live server for more.")
    elif unmarked := [each.tool for each in found.operations if each.reads and not each.callable]:
        patterns = dict.fromkeys(_pattern(tool.local_name) for tool in unmarked)
        common.warn(
            f"{first_few([tool.local_name for tool in unmarked], 4)} look like reads, and were not "
            "called. Mark them readOnlyHint on a trusted live server or, if you know that they "
            f"only read, add {shlex.join(word for each in patterns for word in ('--read', each))}."
        )
    silent = [each for each in found.operations if each.callable and not each.records]
    if lacking := Counter(name for each in silent for name in each.required).most_common(1):
        common.warn(
            f"{first_few([each.tool.local_name for each in silent], 4)} gave no records. A real "
            f"argument may help: --example {lacking[0][0]}=VALUE."
        )
    if refused:
        common.warn("The limit of calls was reached. Raise --max-calls, or narrow it with --tool.")


def _pattern(name: str) -> str:
    from toolsift.text.verbs import READS, action_of
    from toolsift.text.words import words

    first = next(iter(words(name)), "")
    return f"{first}*" if action_of(first) in READS and name.lower().startswith(first) else name
