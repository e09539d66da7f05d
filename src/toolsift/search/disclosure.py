"""Tools and a budget in, text for the model out.

A tool has three stages: to discover it, to select it, to call it. In a search reply every hit
gets the first, and the budget goes to the later stages of the likeliest. A tool that is listed
outright is given as a definition that hosts and providers accept.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal

from toolsift.base.jsonvalue import JsonObject, as_object, compact, decode, encode
from toolsift.base.tokens import estimate_tokens
from toolsift.catalog import Tool
from toolsift.catalog.schema import follow, nodes, references, without_unused_definitions
from toolsift.config.sections.toolbox import Component, DisclosureSettings
from toolsift.search.hits import Hit, Hits
from toolsift.search.signature import arguments_outline, parameter_notes
from toolsift.text.clip import clip

PURPOSE_CHARACTERS = 200
GUIDELINE_CHARACTERS = 300
UNCUT = 10**7

_PARTS: dict[Component, tuple[tuple[str, str], ...]] = {
    "purpose": (("purpose", ""),),
    "details": (("details", ""),),
    "guidelines": (("use_when", "Use when: "), ("avoid_when", "Do not use when: ")),
    "limitations": (("limitations", "Limitations: "),),
    "parameters": (("parameters", "Parameters: "),),
    "output": (("output", "Returns: "),),
    "examples": (("examples", "Examples: "),),
}


def tool_text(
    tool: Tool, stage: Literal[1, 2, 3], settings: DisclosureSettings | None = None
) -> str:
    """Stages 1 and 2 are short. Stage 3 leaves nothing out of the components that it shows."""
    settings = settings or DisclosureSettings()
    if stage == 3:
        return "\n".join([tool.name, *invocation_lines(tool, settings)])
    headline = ": ".join(filter(None, [tool.name, summary(tool, settings)]))
    return "\n".join([headline, *(selection_lines(tool, settings) if stage == 2 else ())])


def summary(tool: Tool, settings: DisclosureSettings) -> str:
    return " ".join(card_lines(tool, settings.discovery, PURPOSE_CHARACTERS))


def selection_lines(
    tool: Tool, settings: DisclosureSettings, limit: int = GUIDELINE_CHARACTERS
) -> list[str]:
    return card_lines(tool, [c for c in settings.selection if c not in settings.discovery], limit)


def prose_of_all_stages(tool: Tool, settings: DisclosureSettings) -> list[str]:
    shown = {*settings.discovery, *settings.selection, *settings.invocation}
    return card_lines(tool, [component for component in _PARTS if component in shown], UNCUT)


def invocation_lines(tool: Tool, settings: DisclosureSettings) -> list[str]:
    schema = without_unused_definitions(tool.input_schema)
    schema = {key: value for key, value in schema.items() if key != "$schema"}
    return [*prose_of_all_stages(tool, settings), f"Input schema: {compact(schema)}"]


def card_lines(tool: Tool, components: Iterable[Component], limit: int) -> list[str]:
    lines = []
    for component in components:
        for part, label in _PARTS[component]:
            if text := clip(getattr(tool.card, part), limit):
                # A sentence such as "Use this when..." is its own label.
                speaks = text.lower().startswith(label.lower().rstrip(": ").removesuffix(" when"))
                lines.append(text if speaks else label + text)
    return lines


CONTENDER_SHARE = 0.25
"""A hit with this share of its need's best confidence may well be the one."""

_FOOTER = "For a hit shown without arguments, use describe_tools."
_PARTIAL = " (describe_tools has the full schema)"
_NEAREST_SHOWN = 3


def call_tool_for(risk: str) -> str:
    return "call_read_tool" if risk == "read" else "call_write_tool"


def search_reply(
    hits: Hits,
    risk_of: Callable[[Tool], str],
    settings: DisclosureSettings,
    *,
    servers: Sequence[str] = (),
    notices: Sequence[str] = (),
    is_starting: bool = False,
    returns_of: Callable[[Tool], str] = lambda tool: "",
) -> str:
    if not hits.fits and is_starting:
        lines = ["Not every server has started. Search again before you give up.", *notices]
        return "\n".join([*lines, _nearest(hits, risk_of)]).strip()
    if not hits.fits:
        lines = [f"No tool fits this request. {_nearest(hits, risk_of)}".strip()]
        if servers:
            lines.append(f"Servers here: {clip(', '.join(servers), 400)}.")
        return "\n".join([*lines, *notices])
    shown = [hit for hit in hits if hit.need not in hits.unmet] or list(hits)
    unmet = [
        f"No tool fits query {need + 1}. {_nearest([h for h in hits if h.need == need], risk_of)}"
        for need in hits.unmet
    ]
    headlines = [
        ": ".join(
            filter(None, [f"{rank}. {_named(hit, risk_of)}", summary(hit.tool, settings)]),
        )
        for rank, hit in enumerate(shown, 1)
    ]
    needs = len({hit.need for hit in shown})
    budget = settings.max_tokens * (min(needs, 5) + 1) // 2
    budget -= estimate_tokens("\n".join([*headlines, *unmet, *notices, _FOOTER]))
    details = _spend(shown, settings, budget, returns_of)
    lines = []
    for headline, hit in zip(headlines, shown, strict=True):
        lines += [headline, *details.get(hit.name, ())]
    footer = [_FOOTER] if len(details) < len(shown) else []
    return "\n".join([*lines, *map(str.strip, unmet), *footer, *notices])


def _named(hit: Hit, risk_of: Callable[[Tool], str]) -> str:
    return f"{clip(hit.name, 300)} ({call_tool_for(risk_of(hit.tool))})"


def _nearest(hits: Sequence[Hit], risk_of: Callable[[Tool], str]) -> str:
    names = ", ".join(_named(hit, risk_of) for hit in hits[:_NEAREST_SHOWN])
    return f"Nearest: {names}." if names else ""


def _spend(
    hits: Sequence[Hit],
    settings: DisclosureSettings,
    budget: int,
    returns_of: Callable[[Tool], str],
) -> dict[str, list[str]]:
    """Make the best hit of each need ready to call, then help to choose among its contenders."""
    best: dict[int, Hit] = {}
    for hit in hits:
        best.setdefault(hit.need, hit)
    leaders = list(best.values())
    contenders = [
        hit
        for hit in hits
        if hit not in leaders and hit.confidence >= CONTENDER_SHARE * best[hit.need].confidence
    ]
    details = {}
    for position, hit in enumerate([*leaders, *contenders]):
        leads = position < len(leaders)
        share = budget // (len(leaders) - position) if leads else budget
        returns = [f"  returns: {shape}"] if leads and (shape := returns_of(hit.tool)) else []
        for lines in (
            [*shown, *more]
            for more in (returns, [])
            for shown in _renderings(hit.tool, settings, leads)
        ):
            if (cost := estimate_tokens("\n".join(lines)) + 1) <= share:
                details[hit.name] = lines
                budget -= cost
                break
    return details


def _renderings(tool: Tool, settings: DisclosureSettings, leads: bool) -> Iterator[list[str]]:
    """Ways to show a hit, richest first."""
    for limit in (240, 120, 60) if leads else ():
        wanted = [c for c in settings.invocation if limit == 240 or c == "parameters"]
        notes = parameter_notes(tool, limit) if "parameters" in settings.invocation else []
        # Prose about parameters mostly repeats the schema's own notes.
        prose = card_lines(tool, [c for c in wanted if c != "parameters" or not notes], limit * 2)
        guidance = [*selection_lines(tool, settings, max(limit, 120)), *prose]
        yield _indented([*guidance, _arguments(tool, 1200), *(f"- {note}" for note in notes)])
    for room in (1200, 400) if leads else (300,):
        yield _indented([*selection_lines(tool, settings, 120), _arguments(tool, room)])
    yield _indented([_arguments(tool, 200)])


def _arguments(tool: Tool, room: int) -> str:
    outline, whole = arguments_outline(tool, room)
    return f"arguments: {outline}{'' if whole else _PARTIAL}"


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def listed_definition(tool: Tool) -> JsonObject:
    """A definition that no client chokes on, so that one odd tool cannot cost the whole list.

    It has no output schema, which a shaped result would break.
    """
    listed = {key: value for key, value in tool.definition.items() if _is_sound(key, value)}
    if "annotations" in listed:
        listed["annotations"] = {
            key: value
            for key, value in tool.annotations.items()
            if isinstance(
                value, bool if key.endswith("Hint") else str if key == "title" else object
            )
        }
    return {**listed, "name": tool.alias, "inputSchema": _sound_schema(tool.input_schema)}


_FIELD_TYPES = {"title": str, "description": str, "annotations": dict, "_meta": dict}


def _is_sound(key: str, value: object) -> bool:
    if key == "icons":
        return isinstance(value, list) and all(
            isinstance(as_object(i).get("src"), str) for i in value
        )
    # `execution` offers tasks, which do not pass through the gateway.
    return key not in ("outputSchema", "execution") and isinstance(
        value, _FIELD_TYPES.get(key, object)
    )


def _sound_schema(schema: JsonObject) -> JsonObject:
    sound = {**without_unused_definitions(schema), "type": "object"}
    if "properties" in sound:
        properties = as_object(sound["properties"]).items()
        sound["properties"] = {name: as_object(inner) for name, inner in properties}
    required = sound.get("required", [])
    if not isinstance(required, list) or not all(isinstance(name, str) for name in required):
        del sound["required"]
    if not isinstance(sound.get("$schema", ""), str):
        del sound["$schema"]
    if broken := {name for name in references(sound) if follow(name, sound) is None}:
        sound = decode(encode(sound))
        for node in list(nodes(sound)):
            if str(node.get("$ref")) in broken:
                del node["$ref"]
    return sound


def listing_tokens(tools: Iterable[Tool]) -> int:
    """The estimated cost of giving a model each tool's name, description and input schema."""
    shown = (
        {"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema}
        for tool in tools
    )
    return sum(estimate_tokens(compact(definition)) for definition in shown)
