"""The three stages of a tool: to discover it, to select it, to call it."""

from collections.abc import Iterable
from typing import Literal

from toolsift.base.jsonvalue import compact
from toolsift.catalog import Tool
from toolsift.catalog.schema import without_unused_definitions
from toolsift.config.sections.toolbox import Component, DisclosureSettings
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
