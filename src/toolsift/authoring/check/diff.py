"""What changed between two catalogs, sorted by what it can do to a caller."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from toolsift.authoring.check.schema_diff import breaks_callers, breaks_readers
from toolsift.authoring.lint import RULES, lint
from toolsift.base.jsonvalue import as_object
from toolsift.catalog import Catalog, Server, Tool
from toolsift.catalog.schema import nodes
from toolsift.toolbox.policy.risk import assess

Kind: TypeAlias = Literal["breaking", "risk_changing", "harmless"]
KINDS: tuple[Kind, ...] = ("breaking", "risk_changing", "harmless")

_Found: TypeAlias = Iterator[tuple[Kind, str]]


@dataclass(frozen=True, slots=True)
class Change:
    kind: Kind
    name: str
    """A tool's full name, or a server's."""
    change: str


def compare(old: Catalog, new: Catalog) -> list[Change]:
    before, after = old.servers, new.servers
    if len(before) == len(after) == 1:
        # A saved tools/list reply is named after its file, which is no change of server.
        before = dict(zip(after, before.values(), strict=True))
    changes = [
        Change("breaking", name, "the server is gone") for name in before if name not in after
    ]
    changes += [
        Change("harmless", name, "the server is new") for name in after if name not in before
    ]
    for name in {**before, **after}:
        changes += _server_changes(before.get(name, Server(name)), after.get(name, Server(name)))
    return sorted(changes, key=lambda change: KINDS.index(change.kind))


def _server_changes(old: Server, new: Server) -> Iterator[Change]:
    before, after = ({tool.local_name: tool for tool in one.tools} for one in (old, new))
    added = [tool for name, tool in after.items() if name not in before]
    for name, tool in before.items():
        if name in after:
            yield from (
                Change(k, after[name].name, text) for k, text in _changes(tool, after[name])
            )
        else:
            yield Change("breaking", tool.name, f"the tool is gone{_renamed(tool, added)}")
    for tool in added:
        warns = tool.annotations.get("destructiveHint") is True and _risk(tool) != "read"
        kind: Kind = "risk_changing" if warns or _hazards(_wording(tool)) else "harmless"
        yield Change(kind, tool.name, f"the tool is new, and counts as {_risk(tool)}")
    if old.instructions != new.instructions and new.tools:
        kind, text = _rewording("the instructions", old.instructions, new.instructions)
        yield Change(kind, new.name, text)


def _renamed(tool: Tool, added: list[Tool]) -> str:
    same = (tool.description, tool.input_schema)
    twin = next((one for one in added if (one.description, one.input_schema) == same), None)
    return f", perhaps renamed to {twin.local_name}" if twin and tool.description else ""


def _risk(tool: Tool) -> str:
    return assess(tool, {}, trusted=True)[0]


def _changes(old: Tool, new: Tool) -> list[tuple[Kind, str]]:
    if old.fingerprint == new.fingerprint:
        return []
    found = [*_input_changes(old, new), *_output_changes(old, new), *_hint_changes(old, new)]
    if _wording(old) != _wording(new):
        what = "the description" if old.description != new.description else "the wording"
        kind, text = _rewording(what, _wording(old), _wording(new))
        if kind != "harmless" or old.description != new.description or not found:
            found.append((kind, text))
    return found or [("harmless", "the definition changed in form only")]


def _input_changes(old: Tool, new: Tool) -> _Found:
    if old.input_schema == new.input_schema:
        return
    broken = breaks_callers(old.input_schema, new.input_schema)
    yield from (("breaking", text) for text in broken)
    optional = [
        name
        for name in new.parameters
        if name not in old.parameters and f"parameter {name} is now required" not in broken
    ]
    yield from (("harmless", f"parameter {name} is new, and optional") for name in optional)
    if not broken and not optional:
        yield "harmless", "the input schema changed, and takes all that it took"


def _output_changes(old: Tool, new: Tool) -> _Found:
    before, after = (as_object(tool.definition.get("outputSchema")) for tool in (old, new))
    if before == after:
        return
    if not after:
        yield "breaking", "the output schema is gone"
    elif broken := breaks_readers(before, after):
        yield from (("breaking", text) for text in broken)
    else:
        yield "harmless", "the output schema changed, and promises all that it did"


def _hint_changes(old: Tool, new: Tool) -> _Found:
    """In either direction: a tool that newly claims to be safe escapes the rules on writes."""
    if _risk(old) != _risk(new):
        yield "risk_changing", f"its annotations change its risk from {_risk(old)} to {_risk(new)}"
        return
    defaults = {"openWorldHint": True} | ({} if _risk(new) == "read" else {"idempotentHint": False})
    for hint, default in defaults.items():
        was, now = (tool.annotations.get(hint) for tool in (old, new))
        if (default if was is None else was) != (now := default if now is None else now):
            yield "risk_changing", f"{hint} is now {str(now).lower()}"


def _wording(tool: Tool) -> str:
    notes = (node.get("description") for node in nodes(tool.input_schema))
    return "\n".join(
        [tool.title, tool.description, *sorted(n for n in notes if isinstance(n, str))]
    )


def _rewording(what: str, old: str, new: str) -> tuple[Kind, str]:
    if gained := _hazards(new) - _hazards(old):
        return "risk_changing", f"{what} changed. {' '.join(sorted(gained))}"
    return "harmless", f"{what} changed"


def _hazards(text: str) -> set[str]:
    """What lint's safety rules find in the text: hidden characters, and orders to the model."""
    server = Server("").with_definitions([{"name": "tool", "description": text}])
    rules = [rule for rule in RULES if rule.code in ("X601", "X602")]
    return {finding.message for finding in lint(Catalog([server]), rules=rules).findings}
