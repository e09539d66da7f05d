from typing import Literal

from pydantic import Field

from toolsift.config.sections.base import Section

Component = Literal[
    "purpose", "details", "guidelines", "limitations", "parameters", "output", "examples"
]


class DisclosureSettings(Section):
    max_tokens: int = Field(default=700, ge=100)
    """The budget of a search reply with one query."""
    discovery: tuple[Component, ...] = ("purpose",)
    selection: tuple[Component, ...] = ("guidelines", "limitations")
    invocation: tuple[Component, ...] = ("details", "parameters", "output", "examples")
    """What each stage adds to the one before."""
