"""`toolsift policy`"""

import asyncio
from typing import TYPE_CHECKING, Annotated

import typer

from toolsift.base.caller import KEY_PREFIX, OIDC_PREFIX, Caller
from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.catalog import Tool
from toolsift.catalog.names import nearest_names
from toolsift.catalog.patterns import matches
from toolsift.cli.calls import Words, parse, typed
from toolsift.cli.common import (
    CatalogOption,
    ConfigOption,
    JsonOption,
    ToolOptions,
    print_json,
    print_table,
    say,
    warn,
)

if TYPE_CHECKING:
    from toolsift.toolbox import Toolbox

app = typer.Typer(
    help="See what policy decides, and why.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
)

UserOption = Annotated[str, typer.Option("--user", help="Decide for this user.")]
GroupOption = Annotated[list[str] | None, typer.Option("--group", help="A group of that user.")]
ReadOnlyOption = Annotated[bool, typer.Option("--read-only", help="As `serve --read-only` would.")]


@app.command()
def explain(
    name: Annotated[str, typer.Argument(help="The tool's full name.")],
    arguments: Words = None,
    config: ConfigOption = None,
    catalog: CatalogOption = None,
    user: UserOption = "",
    group: GroupOption = None,
    read_only: ReadOnlyOption = False,
    as_json: JsonOption = False,
) -> None:
    """Say which rule decides a tool, and where its risk comes from. Nothing is called."""
    given, pairs = parse(arguments or [])
    toolbox = asyncio.run(
        _listed(ToolOptions(config=config, catalog=catalog).toolbox(read_only=read_only))
    )
    tool = toolbox.catalog.get(name)
    if tool is None:
        near = ", ".join(nearest_names(name, (tool.name for tool in toolbox.catalog)))
        raise InputError(f"No tool is named {name!r}." + (f" Nearest: {near}." if near else ""))
    sent = given | typed(pairs, tool) if arguments else None
    verdict = _verdict(toolbox, tool, _caller(toolbox, user, group), sent)
    if as_json:
        return print_json(verdict)
    say(f"{verdict['name']}: {verdict['action']}, because {verdict['why']}")
    say(f"  risk: {verdict['risk']} ({verdict['risk_source']})")
    for rule in verdict["rules"]:
        mark = "decides" if rule["number"] == verdict["rule"] else "also covers it"
        say(f"  rule {rule['number']} {mark}: {compact(rule['rule'])}")
    for note in verdict["notes"]:
        say(f"  {note}")
    return None


@app.command("list")
def list_all(
    config: ConfigOption = None,
    catalog: CatalogOption = None,
    user: UserOption = "",
    group: GroupOption = None,
    read_only: ReadOnlyOption = False,
    as_json: JsonOption = False,
) -> None:
    """Show each tool's risk and decision, and any rule that covers no tool."""
    toolbox = asyncio.run(
        _listed(ToolOptions(config=config, catalog=catalog).toolbox(read_only=read_only))
    )
    caller = _caller(toolbox, user, group)
    verdicts = [_verdict(toolbox, tool, caller, None) for tool in toolbox.catalog]
    idle = toolbox.policy.idle_rules()
    if as_json:
        return print_json({"tools": verdicts, "idle_rules": idle})
    rows = [[v["name"], v["risk"], v["action"], v["why"]] for v in verdicts]
    print_table(["tool", "risk", "action", "why"], rows)
    for number in idle:
        warn(f"policy rule {number} covers no tool. Check its spelling.")
    return None


def _caller(toolbox: "Toolbox", user: str, groups: list[str] | None) -> Caller:
    auth = toolbox.config.auth
    if auth.enabled and user and ":" not in user:
        if auth.keys and auth.oidc:
            raise InputError(f"Say which {user}: --user {KEY_PREFIX}{user} or {OIDC_PREFIX}{user}.")
        user = (KEY_PREFIX if auth.keys else OIDC_PREFIX) + user
    return Caller(user, frozenset(groups or ()))


async def _listed(toolbox: "Toolbox") -> "Toolbox":
    async with toolbox:
        await toolbox.ready(index=False)
    return toolbox


def _verdict(
    toolbox: "Toolbox", tool: Tool, caller: Caller, arguments: JsonObject | None
) -> JsonObject:
    policy = toolbox.policy
    decision = policy.decide(tool, caller, arguments)
    rules = policy.rules_for(tool, caller)
    checked = decision.risk != "read" and matches(tool.server, policy.settings.require_check)
    notes = {
        "A rule tests its arguments: give them to decide one call.": arguments is None
        and any(rule.arguments for _, rule in rules),
        "It is hidden: only a composite's step can call it.": tool.hidden,
        "It is held until `toolsift approve`.": tool.origin in toolbox.held,
        "It also needs a passing, current `toolsift check` of its server.": checked,
    }
    return {
        "name": tool.name,
        "action": decision.action,
        "why": decision.why,
        "rule": decision.rule,
        "risk": decision.risk,
        "risk_source": policy.explain_risk(tool)[1],
        "rules": [
            {"number": number, "rule": rule.model_dump(mode="json", exclude_defaults=True)}
            for number, rule in rules
        ],
        "notes": [note for note, applies in notes.items() if applies],
    }
