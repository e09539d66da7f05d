"""What changed between two catalogs, sorted by what it can do to a caller."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Literal, TypeAlias

from toolsift.authoring.check.schemas import breaks_callers, breaks_readers
from toolsift.authoring.lint import RULES, lint
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.catalog import Catalog, Server, Tool
from toolsift.catalog.patterns import matches_tool
from toolsift.catalog.schema import nodes
from toolsift.config.sections.policy import PolicySettings
from toolsift.toolbox.policy import Policy
from toolsift.toolbox.policy.risk import assess

Kind: TypeAlias = Literal["breaking", "risk_changing", "harmless"]
KINDS: tuple[Kind, ...] = ("breaking", "risk_changing", "harmless")

_Found: TypeAlias = Iterator[tuple[Kind, str]]
_QUOTED_WORDS = 30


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
    changes += _composite_changes(old, new, changes)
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


def _composite_changes(old: Catalog, new: Catalog, of_tools: Sequence[Change]) -> list[Change]:
    """A snapshot that records no composites may have had any, so it proves no change to them."""
    if new.composites is None:
        return []
    single = len(old.servers) == len(new.servers) == 1
    before, after = (
        {tool.local_name if single else tool.name: tool for tool in one.composites or ()}
        for one in (old, new)
    )
    whole = [one.only([*one, *(one.composites or ())]) for one in (old, new)]
    was, now = (Policy(PolicySettings(), one.servers, one).risk for one in whole)
    broken = {change.name for change in of_tools if change.kind == "breaking"}
    gone = [tool for name, tool in before.items() if name not in after]
    changes = [Change("breaking", tool.name, "the composite is gone") for tool in gone]
    for name, tool in after.items():
        found = list(_broken_steps(tool, whole[1], broken))
        if (earlier := before.get(name)) is None:
            state = "is new" if old.composites is not None else "is not in the older snapshot"
            warns = _hazards(_wording(tool))
            text = f"the composite {state}, and counts as {now(tool)}"
            found.append(("risk_changing" if warns else "harmless", text))
        else:
            found += [*_changes(earlier, tool), *_answer_changes(earlier, tool)]
            if was(earlier) != now(tool):
                text = f"its steps change its risk from {was(earlier)} to {now(tool)}"
                found.append(("risk_changing", text))
        changes += [Change(kind, tool.name, text) for kind, text in found]
    return changes + list(_replacements(old, new, single))


def _broken_steps(composite: Tool, catalog: Catalog, broken: set[str]) -> _Found:
    for name in composite.steps:
        if (step := catalog.get(name)) is None:
            yield "breaking", f"its step {name} is not listed"
        elif step.name in broken:
            yield "breaking", f"its step {name} has a breaking change"


def _answer_changes(old: Tool, new: Tool) -> _Found:
    if lost := [key for key in old.returns if key not in new.returns]:
        yield "breaking", f"its answer no longer has {', '.join(lost)}"
    elif old.steps_digest != new.steps_digest:
        yield "harmless", f"its steps or its answer changed; it calls {', '.join(new.steps)}"


def _replacements(old: Catalog, new: Catalog, single: bool) -> Iterator[Change]:
    def heirs(tool: Tool, catalog: Catalog) -> str:
        declared = catalog.composites or ()
        return ", ".join(each.name for each in declared if matches_tool(tool, each.replaces))

    for tool in new:
        if earlier := old.by_short_name(tool.local_name) if single else old.get(tool.name):
            then, now = heirs(earlier, old), heirs(tool, new)
            if now and not then:
                kind: Kind = "harmless" if old.composites is None else "breaking"
                yield Change(kind, tool.name, f"only composites can call it: {now} replaces it")
            elif then and not now:
                yield Change("harmless", tool.name, "it is no longer replaced")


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
    found += _wording_changes(old, new)
    return found or [("harmless", "the definition changed in form only")]


def _wording_changes(old: Tool, new: Tool) -> _Found:
    if old.description.strip() and not new.description.strip():
        # No call becomes invalid, but a model can no longer find the tool or tell what it does.
        yield "breaking", f"the description is gone. It was {_quoted(old.description.split())}"
    elif old.description != new.description:
        yield _rewording("the description", old.description, new.description)
    if old.title != new.title:
        yield _rewording("the title", old.title, new.title)
    before, after = _notes(old.input_schema), _notes(new.input_schema)
    for name in sorted(before.keys() & after.keys()):
        if before[name] != after[name]:
            what = f"the note on parameter {name}" if name else "a note in the input schema"
            yield _rewording(what, before[name], after[name])
    for name in sorted(after.keys() - before.keys()):
        if hazards := _hazards(after[name]):
            yield "risk_changing", f"parameter {name} has a new note. {' '.join(sorted(hazards))}"


def _notes(schema: JsonObject) -> dict[str, str]:
    """The notes of each parameter, and under no name those that stand elsewhere."""

    def within(part: Any) -> str:
        found = (node.get("description") for node in nodes(part))
        return "\n".join(sorted(note for note in found if isinstance(note, str)))

    parts = {"": {**schema, "properties": None}, **as_object(schema.get("properties"))}
    return {name: within(part) for name, part in parts.items()}


def _without_notes(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_without_notes, value))
    if not isinstance(value, dict):
        return value
    is_note = isinstance(value.get("description"), str)
    return {k: _without_notes(v) for k, v in value.items() if k != "description" or not is_note}


def _input_changes(old: Tool, new: Tool) -> _Found:
    if _without_notes(old.input_schema) == _without_notes(new.input_schema):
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
    return "\n".join([tool.title, tool.description, *_notes(tool.input_schema).values()])


def _rewording(what: str, old: str, new: str) -> tuple[Kind, str]:
    """Quotes whole words, from just before the first that differs."""
    before, after = old.split(), new.split()
    pairs = enumerate(zip_longest(before, after))
    differs = next((at for at, (one, other) in pairs if one != other), 0)
    start = max(0, differs - 5) if max(len(before), len(after)) > _QUOTED_WORDS else 0
    text = f"{what} changed from {_quoted(before, start)} to {_quoted(after, start)}"
    if gained := _hazards(new) - _hazards(old):
        return "risk_changing", f"{text}. {' '.join(sorted(gained))}"
    return "harmless", text


def _quoted(words: Sequence[str], start: int = 0) -> str:
    end = start + _QUOTED_WORDS
    shown = ["…"] * bool(start) + [*words[start:end]] + ["…"] * (len(words) > end)
    return f"“{' '.join(shown)}”" if words else "nothing"


def _hazards(text: str) -> set[str]:
    """What lint's safety rules find in the text: hidden characters, and orders to the model."""
    server = Server("").with_definitions([{"name": "tool", "description": text}])
    rules = [rule for rule in RULES if rule.code in ("X601", "X602")]
    return {finding.message for finding in lint(Catalog([server]), rules=rules).findings}
