"""A description, sorted into the parts that each stage of disclosure shows."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Card:
    """Each part is plain text, empty where the description has none."""

    purpose: str = ""
    """What the tool does: the opening sentence or two."""
    details: str = ""
    """The rest of the prose that belongs to no other part."""
    use_when: str = ""
    avoid_when: str = ""
    limitations: str = ""
    parameters: str = ""
    output: str = ""
    examples: str = ""
