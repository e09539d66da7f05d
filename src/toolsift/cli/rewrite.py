"""`toolsift rewrite`"""

import asyncio
from collections import Counter
from collections.abc import Mapping
from contextlib import AsyncExitStack, aclosing, closing
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolsift.base.errors import InputError
from toolsift.catalog import Catalog, read_catalog
from toolsift.catalog.overlay import Rewording, keyed_for, read_overlay, read_overlays
from toolsift.cli import common, rewrite_emit
from toolsift.cli.model_options import BaseUrlOption, open_model
from toolsift.text.series import first_few

if TYPE_CHECKING:
    from toolsift.agent.chat import ChatModel
    from toolsift.authoring.evaluate.queries import Query
    from toolsift.authoring.rewrite.draft import ToolFacts
    from toolsift.authoring.rewrite.entries import Status
    from toolsift.authoring.rewrite.evaluator import Evaluator, Judge
    from toolsift.authoring.rewrite.file import OverlayFile
    from toolsift.authoring.rewrite.verify import EntryVerdict, Verification
    from toolsift.config import Config

_DEFAULT_FILE = Path("overlay.yaml")
_LISTED = 10


@dataclass(frozen=True)
class _Job:
    config: "Config"
    file: "OverlayFile"
    max_tokens: int
    strict: bool
    model: str | None
    base_url: str | None
    verify: bool
    queries: "list[Query] | None"
    judge: str | None
    constrained: bool


def command(
    *,
    where: common.ToolOptions,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            "--overlay",
            help="The overlay. By default the config's last, or overlay.yaml.",
        ),
    ] = None,
    tool: Annotated[
        list[str] | None, typer.Option(help="Only tools that match this pattern. Repeatable.")
    ] = None,
    max_tokens: Annotated[int, typer.Option(min=20, help="The budget of one description.")] = 200,
    strict: Annotated[
        bool,
        typer.Option("--strict", help="Ask for every missing part, not only where lint would."),
    ] = False,
    model: Annotated[
        str | None,
        typer.Option("--model", "-m", help="Drafts the gaps: openai:NAME or anthropic:NAME."),
    ] = None,
    base_url: BaseUrlOption = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Reject an entry that harms as much as it helps.")
    ] = False,
    queries: Annotated[
        Path | None, typer.Option(help="Labelled queries for --verify. Else --model writes some.")
    ] = None,
    split: Annotated[str | None, typer.Option(help="Only the queries of this split.")] = None,
    judge: Annotated[
        str | None, typer.Option(help="A model whose choices --verify weighs beside search.")
    ] = None,
    constrained: Annotated[
        bool, typer.Option("--constrained", help="The judge chooses through a JSON schema.")
    ] = False,
    check: Annotated[
        bool,
        typer.Option("--check", help="Write nothing. Exit 1 if an entry is stale or has no tool."),
    ] = False,
    emit: Annotated[
        rewrite_emit.Form | None,
        typer.Option(case_sensitive=False, help="Draft nothing. Give the words for the source."),
    ] = None,
    to: Annotated[Path | None, typer.Option(help="The file for --emit; else stdout.")] = None,
    source: Annotated[
        list[Path] | None,
        typer.Option(help="For --emit: Python files or folders, or the OpenAPI document."),
    ] = None,
    as_json: common.JsonOption = False,
) -> None:
    """Write better descriptions to an overlay file that the gateway serves."""
    from toolsift.authoring.evaluate.queries import read_queries
    from toolsift.authoring.rewrite.entries import state_of, statuses
    from toolsift.authoring.rewrite.file import OverlayFile
    from toolsift.config.load import project_lint

    if not verify and (queries or split or judge):
        raise InputError("--queries, --split and --judge are for --verify. Add it.")
    if verify and not (queries or model):
        raise InputError("--verify needs --queries, or a --model to write some.")
    if (split and not queries) or (constrained and not judge):
        raise InputError("--split goes with --queries, and --constrained with --judge.")
    if check and (verify or model):
        raise InputError("--check changes nothing, so it takes no --verify or --model.")
    if emit and (check or verify or model):
        raise InputError(
            "--emit takes the overlay as it is. Draft, verify or check in another run."
        )
    rewrite_emit.check_options(emit, to, source or [], as_json=as_json)
    stated = where.load_config()
    project = stated if stated.path else project_lint()
    folder = project.path.parent if project.path else Path()
    roots = source or [folder / each for each in project.lint.sources]
    stated = stated.model_copy(update={"lint": project.lint})
    path = output or (stated.overlays or [_DEFAULT_FILE])[-1]
    file, entries = (None, read_overlay(path)) if check or emit else (OverlayFile(path), {})
    common.refuse_overwrite([to], [path, stated.path, where.catalog, *roots])
    labelled = read_queries(queries, split) if queries else None
    tools = read_catalog(where.catalog) if where.catalog else asyncio.run(_listed(stated))
    wanted = common.matching_tools(tools, tool or [])

    changed: list[str] = []
    failed: list[str] = []
    verified = None
    entries = keyed_for(entries, tools, stated.servers)
    unlisted = not where.catalog and common.unlisted_servers(tools)
    if emit:
        whole = rewrite_emit.emit(emit, entries, wanted, stated, roots, to, as_json=as_json)
        raise typer.Exit(0 if whole and not unlisted else 3)
    if file:
        file.match(tools, stated.servers)
        changed = [
            t.name for t in wanted if (e := file.entries.get(t.name)) and state_of(e, t) == "stale"
        ]
        job = _Job(
            stated, file, max_tokens, strict, model, base_url, verify, labelled, judge, constrained
        )
        failed, verified = asyncio.run(_rewrite(job, tools, wanted))
        entries = file.entries
    names = {each.name for each in wanted}
    found = statuses({n: e for n, e in entries.items() if n in names or not tool}, tools)
    _warn_of_stray_notes(entries, wanted)
    if as_json:
        run = {"overlay": str(path), "tools": [asdict(each) for each in found]}
        run |= {"changed": changed, "failed": failed}
        common.print_json({**run, "verification": verified and asdict(verified)})
    else:
        _show(path, found, changed, verified)
        if not tool and _is_spent(found, entries, tools):
            common.say(f"{path} adds nothing now. Delete it, and any mention under `overlays:`.")
        elif not check and path.resolve() not in [each.resolve() for each in stated.overlays]:
            common.say(f"To serve it, add `overlays: [{path}]` to the config.")
            common.say("To move its words into the server's source, use --emit.")
    if check and any(each.state in ("stale", "absent") for each in found):
        raise typer.Exit(1)
    raise typer.Exit(3 if failed or unlisted else 0)


def _is_spent(found: "list[Status]", entries: "Mapping[str, Rewording]", tools: Catalog) -> bool:
    """Whether its words have moved to the source. An entry that had none never retires."""
    states = {each.state for each in found}
    return (
        states - {"served"} == {"retired"}
        and not any(each.gaps or each.unverified for each in found)
        and all(entries[t.name].applied_to(t) is t for t in tools if t.name in entries)
    )


def _warn_of_stray_notes(entries: "Mapping[str, Rewording]", tools: Catalog) -> None:
    for tool in tools:
        notes = entries[tool.name].parameters if tool.name in entries else {}
        for name in sorted(notes.keys() - tool.parameters.keys()):
            common.warn(f"{tool.name} has no parameter {name!r}, so that note is not served.")


async def _listed(config: "Config") -> Catalog:
    """Without the config's overlays: the one to be written may not be there yet."""
    from toolsift.toolbox import Toolbox

    return await common.list_tools(Toolbox(config.model_copy(update={"overlays": ()})), shown=False)


async def _rewrite(
    job: _Job, tools: Catalog, wanted: Catalog
) -> "tuple[list[str], Verification | None]":
    from toolsift.authoring.evaluate.queries import with_catalog_names
    from toolsift.authoring.rewrite.draft import gather_facts
    from toolsift.authoring.rewrite.evaluator import Evaluator, open_judge
    from toolsift.authoring.rewrite.run import draft_into, is_due
    from toolsift.store import open_store

    async with AsyncExitStack() as stack:
        store = stack.enter_context(closing(open_store(job.config.store)))
        model = judge = None
        if job.model:
            model = await stack.enter_async_context(aclosing(open_model(job.model, job.base_url)))
        if job.judge:
            chat, settings = open_model(job.judge, job.base_url), {"constrained": job.constrained}
            judge = await stack.enter_async_context(open_judge(chat, settings))
        evaluator = await Evaluator.open(tools, job.config, store) if job.verify else None
        if evaluator and job.queries:
            with_catalog_names(
                job.queries, evaluator.shown({})
            )  # Fails before any draft is paid for.
        with common.progress(f"Reading {len(tools):,} tools"):
            all_facts = gather_facts(tools, job.config, store, strict=job.strict)
        chosen = [all_facts[tool.name] for tool in wanted]
        due = sum(is_due(facts, job.file.entries.get(facts.tool.name), model) for facts in chosen)
        with common.progress("Drafting", due if model else None) as advance:
            failed = await draft_into(job.file, chosen, job.max_tokens, model, advance)
        if evaluator is None:
            return failed, None
        queries = job.queries or []
        if model and not queries:
            queries = await _probes(model, chosen, all_facts, evaluator)
        return failed, await _verify(job, evaluator, wanted, queries, judge)


async def _probes(
    model: "ChatModel",
    chosen: "list[ToolFacts]",
    all_facts: "dict[str, ToolFacts]",
    evaluator: "Evaluator",
) -> "list[Query]":
    from toolsift.authoring.rewrite.model import probes

    names = dict.fromkeys(tool.name for b in chosen for tool in (b.tool, *b.neighbours))
    shown = evaluator.shown({})
    asked = [all_facts[name] for name in names if shown.get(name)]
    with common.progress("Writing test queries", len(asked)) as advance:
        return await probes(model, asked, advance)


async def _verify(
    job: _Job,
    evaluator: "Evaluator",
    wanted: Catalog,
    queries: "list[Query]",
    judge: "Judge | None",
) -> "Verification":
    from toolsift.authoring.rewrite.verify import verify, with_verdict

    others = (path for path in job.config.overlays if path.resolve() != job.file.path.resolve())
    overlay = keyed_for(read_overlays(others), evaluator.catalog, job.config.servers)
    overlay |= job.file.entries
    names = {tool.name for tool in wanted}
    with common.progress("Trying each entry"):
        verified = await verify(evaluator, overlay, names, queries, judge=judge)

    def judged(verdict: "EntryVerdict", entry: Rewording | None) -> Rewording | None:
        return entry and with_verdict(entry, verdict)

    job.file.update({name: partial(judged, each) for name, each in verified.verdicts.items()})
    return verified


def _show(
    path: Path, found: "list[Status]", changed: list[str], verified: "Verification | None"
) -> None:
    states = Counter(each.state for each in found)
    common.say(f"{path}: {', '.join(f'{n:,} {state}' for state, n in states.items()) or 'empty'}.")
    before, after = sum(s.tokens_before for s in found), sum(s.tokens_after for s in found)
    common.say(f"Listing these tools costs about {after:,} tokens with it, {before:,} without.")
    in_use = [each for each in found if each.state != "retired"]
    gaps, doubts = sum(s.gaps for s in in_use), sum(s.unverified for s in in_use)
    if gaps or doubts:
        common.say(f"Left for you, and not served: {gaps:,} TODO, {doubts:,} UNVERIFIED.")
    if shortened := sum(each.shortened and each.state == "served" for each in found):
        common.say(f"{shortened:,} leave out some of the server's text: see `left_out`.")
    _list("Changed by the server, so your earlier words are marked UNVERIFIED", changed)
    stale = [each.name for each in found if each.state == "stale"]
    _list("Stale, so not served; `toolsift rewrite` brings them up to date", stale)
    retired = [each.name for each in found if each.state == "retired"]
    _list("Retired, as the server now says this itself", retired)
    _list("No such tool is listed", [each.name for each in found if each.state == "absent"])
    if verified:
        _show_verdicts(verified)
    elif states["rejected"]:
        common.say("A rejected entry waits for the next --verify, or for you to delete that line.")


def _list(heading: str, names: list[str]) -> None:
    if names:
        common.say(f"{heading}: {first_few(names, _LISTED)}.")


def _show_verdicts(verified: "Verification") -> None:
    verdicts, test = verified.verdicts, verified.first_hits
    kept = {name: each for name, each in verdicts.items() if not each.rejected}
    common.say(f"\nOn {verified.queries:,} queries, {len(kept):,} of {len(verdicts):,} are kept.")
    _list("Left out, being the overlay's own example requests", list(verified.seen))
    ranked = sorted(verdicts.items(), key=lambda each: (each[0] not in kept, -len(each[1].helps)))
    rows = [[name, len(each.helps), each.rejected or "kept"] for name, each in ranked]
    if rows := rows[: min(len(kept), _LISTED)] + rows[len(kept) :][:_LISTED]:
        common.print_table(["tool", "queries helped", "verdict"], rows, right=[1])
    common.say(
        f"The right tool now comes first for {len(test['fixed'])} more and "
        f"{len(test['regressions'])} fewer. These queries chose what is kept, so measure on others "
        "with `toolsift eval ablation`."
    )
