"""`toolsift init`: puts the hosts on this machine behind the gateway, or takes them back."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject
from toolsift.cli.common import JsonOption, ask_yes, print_json, say, warn

if TYPE_CHECKING:
    from toolsift.hosts.plan import Plan


def command(
    host: Annotated[
        list[str] | None, typer.Option(help="Only this host, such as cursor. May be repeated.")
    ] = None,
    project: Annotated[
        bool, typer.Option("--project", help="Also this folder's files, which others may share.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show, and change nothing.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Give the servers back.")] = False,
    json: JsonOption = False,
) -> None:
    """Move your hosts' servers behind the gateway, with a backup."""
    from toolsift.hosts.locations import host_named

    hosts = {dialect.name for name in host or () for dialect in host_named(name)}
    raise typer.Exit(
        _undo(hosts, dry_run, json) if undo else _init(hosts, project, yes, dry_run, json)
    )


def _init(hosts: set[str], project: bool, yes: bool, dry_run: bool, json: bool) -> int:
    from toolsift.hosts import summary
    from toolsift.hosts.locations import find_locations
    from toolsift.hosts.plan import plan_all
    from toolsift.hosts.record import read_steps

    locations = [
        location
        for location in find_locations(Path.cwd())
        if not hosts or location.dialect.name in hosts
    ]
    found = plan_all(locations, read_steps())
    plans = [plan for plan in found if project or plan.location.scope == "user"]
    notes = summary.notes(plans, found)
    shown = "\n\n".join([*(summary.plan_text(summary.plan_json(plan)) for plan in plans), *notes])
    if not json:
        say(shown)
    backups: dict[int, str] = {}
    if any(plan.changes for plan in plans) and not dry_run:
        if yes or _agreed(shown if json else ""):
            backups = _apply(plans)
        else:
            warn("Nothing was changed.")
    if json:
        files = [summary.plan_json(p) | {"backup": backups.get(at)} for at, p in enumerate(plans)]
        print_json({"changed": bool(backups), "hosts": files, "notes": notes})
    elif backups:
        say("\n" + "\n".join(f"Backup: {path}" for path in backups.values()))
        say("Restart each host. `toolsift doctor` checks the servers; `--undo` gives them back.")
    elif dry_run:
        say("\nThis was a dry run: nothing was changed.")
    return int(any(plan.error for plan in plans))


def _agreed(shown: str) -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        raise InputError("Nothing was changed: there is no terminal to ask at. Add --yes to agree.")
    return ask_yes(f"{shown}\nMake these changes?")


def _apply(plans: list["Plan"]) -> dict[int, str]:
    """Each changed file's backup, by the position of its plan. One failure stops no other."""
    from toolsift.hosts.apply import apply

    backups = {}
    for position, plan in enumerate(plans):
        try:
            if plan.changes:
                backups[position] = str(apply(plan).file.backup)
        except InputError as error:
            plan.error = str(error)
            warn(plan.error)
    return backups


def _undo(hosts: set[str], dry_run: bool, json: bool) -> int:
    from toolsift.hosts import summary
    from toolsift.hosts.apply import undo

    undone: list[JsonObject] = [summary.undone_json(one) for one in undo(hosts, dry_run=dry_run)]
    if json:
        changed = not dry_run and any(not one["error"] for one in undone)
        print_json({"changed": changed, "hosts": undone})
    else:
        say("\n\n".join(summary.undone_text(one, dry_run) for one in undone) or "Nothing to undo.")
    return int(any(one["error"] for one in undone))
