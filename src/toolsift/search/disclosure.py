"""Tools and a budget in, text for the model out.

A tool has three stages: to discover it, to select it, to call it. In a search reply every hit
gets the first, and the budget goes to the later stages of the likeliest. A tool that is listed
outright is given as a definition that hosts and providers accept.
"""

from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal

from toolsift.base.jsonvalue import JsonObject, as_object, compact, decode, encode
from toolsift.base.tokens import estimate_tokens
from toolsift.catalog import Tool
from toolsift.catalog.schema import follow, nodes, references, without_unused_definitions
from toolsift.config.sections.toolbox import Component, DisclosureSettings
from toolsift.search.hits import GUESS, Hit, Hits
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
_GUESS = "Only a guess: hit {}. If none here fits, list a `server`'s tools with an empty `query`."
_NAMES_SHARE = 0.33
"""Of a reply's budget, the most that goes to the names of further candidates."""
_SURE = 0.9
"""Past this confidence in the best hits, a third of that is enough."""
_LISTED_CHARACTERS = 120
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
        others = [*hits[_NEAREST_SHOWN:], *hits.further]
        lines += _names_line(others, int(settings.max_tokens * _NAMES_SHARE))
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
    leaders = {hit.need: hit for hit in reversed(shown)}.values()
    guesses = sorted(shown.index(hit) + 1 for hit in leaders if hit.confidence < GUESS)
    warning = [_GUESS.format(" and ".join(map(str, guesses)))] if guesses else []
    budget = settings.max_tokens * (min(len(leaders), 5) + 1) // 2
    room = budget * _NAMES_SHARE / (3 if all(hit.confidence > _SURE for hit in leaders) else 1)
    budget -= estimate_tokens("\n".join([*headlines, *unmet, *warning, *notices, _FOOTER]))
    # The best hit's arguments come first, so the names never take over half of what is left.
    names = _names_line(hits.further, int(min(room, budget / 2)))
    details = _spend(shown, settings, budget - estimate_tokens("".join(names)), returns_of)
    lines = []
    for headline, hit in zip(headlines, shown, strict=True):
        lines += [headline, *details.get(hit.name, ())]
    footer = [_FOOTER] if names or len(details) < len(shown) else []
    return "\n".join([*lines, *names, *map(str.strip, unmet), *warning, *footer, *notices])


def _names_line(hits: Sequence[Hit], budget: int) -> list[str]:
    names = [clip(hit.name, 300) for hit in hits]

    def line(count: int) -> str:
        return f"Other candidates: {', '.join(names[:count])}"

    count = bisect(range(1, len(names) + 1), budget, key=lambda n: estimate_tokens(line(n)))
    return [line(count)] if count else []


def listing_pages(tools: Iterable[Tool], settings: DisclosureSettings) -> Iterator[list[str]]:
    """A line for each tool, in pages of twice the budget of a search reply."""
    page: list[str] = []
    spent = 0
    for tool in tools:
        purpose = " ".join(card_lines(tool, settings.discovery, _LISTED_CHARACTERS))
        line = ": ".join(filter(None, [clip(tool.name, 300), purpose]))
        cost = estimate_tokens(line) + 1
        if page and spent + cost > 2 * settings.max_tokens:
            yield page
            page, spent = [], 0
        page.append(line)
        spent += cost
    yield page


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
