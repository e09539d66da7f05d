"""A search reply: every hit gets its name and purpose, and the budget goes to the likely ones."""

from collections.abc import Callable, Iterator, Sequence

from toolsift.base.tokens import estimate_tokens
from toolsift.catalog import Tool
from toolsift.config.sections.toolbox import DisclosureSettings
from toolsift.search.disclosure.signature import arguments_outline, parameter_notes
from toolsift.search.disclosure.stages import card_lines, selection_lines, summary
from toolsift.search.hits import Hit, Hits
from toolsift.text.clip import clip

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
) -> str:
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
    details = _spend(shown, settings, budget)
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


def _spend(hits: Sequence[Hit], settings: DisclosureSettings, budget: int) -> dict[str, list[str]]:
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
        for lines in _renderings(hit.tool, settings, leads):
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
