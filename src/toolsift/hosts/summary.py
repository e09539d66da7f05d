"""What `init` tells the person, with secrets masked."""

from collections.abc import Sequence

from toolsift.base.jsonvalue import JsonObject
from toolsift.base.masking import MASK, Masker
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
            for keys, server in plan.moves.items()
        ],
        "stays": [{"name": name, "reason": reason} for name, reason in plan.stays.items()],
        "gateway": gateway and {"name": gateway.keys[-1], "runs": _runs(gateway.value)},
        "advice": plan.advice,
        "error": plan.error or None,
    }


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
    rows = [("move", m["name"], m["runs"] + "  (stays off)" * m["disabled"]) for m in plan["moves"]]
    rows += [("stay", stay["name"], stay["reason"]) for stay in plan["stays"]]
    if plan["gateway"]:
        rows.append(("start", plan["gateway"]["name"], plan["gateway"]["runs"]))
    width = max((len(name) for _, name, _ in rows), default=0)
    lines += [f"  {verb:<5}  {name:<{width}}  {detail}" for verb, name, detail in rows]
    if not plan["moves"]:
        lines.append("  Nothing to move.")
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
    if any("command" in server for plan in plans for server in plan.moves.values()):
        said.append(
            "Behind the gateway a local server inherits only basic variables, such as PATH. "
            "If one reads a key from your shell, add `NAME: ${NAME}` to its `env`."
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
    outcome = undone["error"] or f"{verb} {', '.join(undone['servers'])}."
    return "\n  ".join(
        [f"{HOSTS[undone['host']].title}: {undone['file']}", outcome, *undone["notes"]]
    )
