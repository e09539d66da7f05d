"""What `init` tells the person, with secrets masked."""

from collections.abc import Iterator, Sequence

from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.base.masking import MASK, Masker
from toolsift.config.dialects import texts_in
from toolsift.config.document import dig
from toolsift.config.secrets import secrets_in
from toolsift.hosts.apply import Undone
from toolsift.hosts.gateway import is_short_lived
from toolsift.hosts.locations import HOSTS
from toolsift.hosts.plan import Plan


def plan_json(plan: Plan) -> JsonObject:
    gateway = plan.gateway
    return {
        "host": plan.location.dialect.name,
        "scope": plan.location.scope,
        "file": str(plan.location.path),
        "config": str(plan.config),
        "moves": [
            {"name": keys[-1], "runs": _runs(server), "disabled": bool(server.get("disabled"))}
            | {"carries": list(_carried(server))}
            for keys, server in plan.moves.items()
        ],
        "stays": [{"name": name, "reason": reason} for name, reason in plan.stays.items()],
        "gateway": gateway and {"name": gateway.keys[-1], "runs": _runs(gateway.value)},
        "allows": _allows(plan),
        "advice": plan.advice,
        "error": plan.error or None,
    }


_TOOL_LISTS = {
    "include_tools": "has only",
    "exclude_tools": "denies",
    "confirm_tools": "asks before",
    "pin_tools": "keeps allowed",
}
_MARKS = {
    "trust": "takes its word on what only reads",
    "codex_hints": "lists the writes that Codex runs unasked",
    "required": "is required",
}


def _carried(server: JsonObject) -> Iterator[str]:
    for key, words in _TOOL_LISTS.items():
        if tools := texts_in(server.get(key)):
            yield f"{words} {'all its tools' if tools == ['*'] else ', '.join(tools)}"
    yield from (words for key, words in _MARKS.items() if server.get(key))


def _allows(plan: Plan) -> list[JsonObject]:
    """What the host will let the gateway run unasked, and the file that says so."""
    rules = [(dig(grant.value, "toolName") or grant.value, grant.path) for grant in plan.grants]
    entry = plan.gateway.value if plan.gateway else {}
    if entry.get("trust") or entry.get("default_tools_approval_mode") == "approve":
        rules.append(("*", plan.location.path))
    for tool, settings in as_object(entry.get("tools")).items():
        if dig(settings, "approval_mode") == "approve":
            rules.append((tool, plan.location.path))
    return [{"rule": rule, "file": str(path)} for rule, path in rules]


def _runs(server: JsonObject) -> str:
    """Its command line or address. The values of `env` and `headers` are never shown."""
    program = server.get("url") or server.get("command", "")
    line = " ".join(
        [*(program if isinstance(program, list) else [program]), *server.get("args", ())]
    )
    for secret in sorted(secrets_in(server), key=len, reverse=True):
        line = line.replace(secret, MASK)
    if "url" in server:  # Some services put the key in the path.
        line = "/".join(line.partition("?")[0].split("/")[:3])
    return Masker().text(line)


def plan_text(plan: JsonObject) -> str:
    lines = [f"{HOSTS[plan['host']].title} ({plan['scope']}): {plan['file']}"]
    if plan["error"]:
        return f"{lines[0]}\n  error  {plan['error']}"
    rows = []
    for move in plan["moves"]:
        rows.append(("move", move["name"], move["runs"] + "  (stays off)" * move["disabled"]))
        rows += [("", "", carried) for carried in move["carries"]]
    rows += [("stay", stay["name"], stay["reason"]) for stay in plan["stays"]]
    if plan["gateway"]:
        rows.append(("start", plan["gateway"]["name"], plan["gateway"]["runs"]))
    for file in dict.fromkeys(one["file"] for one in plan["allows"]):
        rules = [one["rule"] for one in plan["allows"] if one["file"] == file]
        listed = ", ".join("all its tools" if rule == "*" else rule for rule in rules)
        rows.append(("allow", plan["gateway"]["name"], f"{listed}, in {file}"))
    width = max((len(name) for _, name, _ in rows), default=0)
    lines += [f"  {verb:<5}  {name:<{width}}  {detail}" for verb, name, detail in rows]
    if not plan["moves"]:
        upgrade = " Its entry will use one gateway for all your windows." * bool(plan["gateway"])
        lines.append(f"  Nothing to move.{upgrade}")
    return "\n".join([*lines, *(f"  {advice}" for advice in plan["advice"])])


def notes(plans: Sequence[Plan], found: Sequence[Plan]) -> list[str]:
    """`found` also holds the plans for project files that were not asked for."""
    said = []
    if passed := [str(plan.location.path) for plan in found if plan.moves and plan not in plans]:
        said.append(f"This project has servers in {', '.join(passed)}. Add --project to move them.")
    elif not plans:
        said.append(
            "No host with MCP servers was found. `toolsift demo` shows toolsift without one."
        )
    sparing = [
        p for p in plans if p.location.dialect.name in ("cursor", "vscode", "windsurf", "copilot")
    ]
    if any("command" in server for plan in sparing for server in plan.moves.values()):
        said.append(
            "Behind an editor's gateway a local server inherits no variable that looks secret. "
            "If one reads a key from your shell, add `NAME: ${NAME}` to its `env`."
        )
    if moved := [plan for plan in plans if plan.moves]:
        configs = " and ".join(str(plan.config) for plan in moved)
        said.append(
            f"To change or remove a moved server, edit {configs}. The host no longer has it."
        )
    if is_short_lived() and any(plan.moves for plan in plans):
        said.append(
            "This toolsift runs from a cache that may be cleared, and hosts would then lose it. "
            "Install it first, for example with `uv tool install`."
        )
    return said


def undone_json(undone: Undone) -> JsonObject:
    step = undone.step
    return {
        "host": step.host,
        "file": str(step.file.path),
        "servers": [keys[-1] for keys in step.moved],
        "notes": undone.notes,
        "error": undone.error or None,
    }


def undone_text(undone: JsonObject, dry_run: bool) -> str:
    verb = "Would give back" if dry_run else "Gave back"
    outcome = undone["error"] or f"{verb} {', '.join(undone['servers']) or 'its former entry'}."
    return "\n  ".join(
        [f"{HOSTS[undone['host']].title}: {undone['file']}", outcome, *undone["notes"]]
    )
