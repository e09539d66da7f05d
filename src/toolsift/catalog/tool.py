"""One tool: its definition as it came, and as it is shown."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from toolsift.base.jsonvalue import JsonObject, as_object, digest
from toolsift.catalog.card import Card, parse_card
from toolsift.catalog.hidden import strip_hidden_in
from toolsift.catalog.names import COMPOSITES, SEPARATOR, alias_of, full_name

# What a model reads or policy weighs. `_meta` and icons change freely, so they are left out.
_FINGERPRINTED = ("name", "title", "description", "inputSchema", "outputSchema", "annotations")


@dataclass(frozen=True, eq=False)
class Tool:
    name: str
    """`<server>__<tool>`, or the name that config gave it."""
    server: str
    definition: JsonObject = field(repr=False)
    """The MCP tool as it is shown: after overlays and overrides."""
    original: JsonObject = field(repr=False)
    """The MCP tool as its server sent it."""
    hints: tuple[str, ...] = field(default=(), repr=False)
    """Tags and example requests: indexed, never shown."""
    fixed_arguments: JsonObject = field(default_factory=dict, repr=False)
    """Added to each call, and absent from the shown schema."""
    hidden: bool = field(default=False, repr=False)
    """Only a composite's step may call it."""
    steps: tuple[str, ...] = field(default=(), repr=False)
    """For a composite, the tools that it calls."""
    replaces: tuple[str, ...] = field(default=(), repr=False)
    """For a composite, patterns of the tools that it hides."""
    returns: tuple[str, ...] = field(default=(), repr=False)
    """For a composite, the keys of its answer, where they are known."""
    steps_digest: str = field(default="", repr=False)
    """For a composite, it changes with any of its steps or expressions."""
    uncensored: "Tool | None" = field(default=None, repr=False)
    """Set where secrets or hidden characters were taken out of the shown schema. Calls are
    checked against this one's."""

    @classmethod
    def of(cls, server: str, definition: JsonObject) -> "Tool":
        return cls(full_name(server, definition["name"]), server, definition, definition)

    @classmethod
    def composite(cls, name: str, description: str, schema: JsonObject, **parts: Any) -> "Tool":
        """It carries no annotations: a composite's risk comes from its steps alone."""
        server, _, local_name = name.partition(SEPARATOR)
        if not (server and local_name):
            server, local_name = COMPOSITES, name
        definition = {"name": local_name, "description": description, "inputSchema": schema}
        return cls(name, server, definition, definition, **parts)

    @cached_property
    def local_name(self) -> str:
        """The name that its own server knows."""
        return str(self.original["name"])

    @cached_property
    def origin(self) -> str:
        """The full name before any renaming."""
        return full_name(self.server, self.local_name)

    @cached_property
    def alias(self) -> str:
        return alias_of(self.name)

    @property
    def description(self) -> str:
        text = self.definition.get("description")
        return text if isinstance(text, str) else ""

    @property
    def title(self) -> str:
        text = self.definition.get("title") or self.annotations.get("title")
        return text if isinstance(text, str) else ""

    @property
    def input_schema(self) -> JsonObject:
        return as_object(self.definition.get("inputSchema")) or {"type": "object"}

    @property
    def parameters(self) -> dict[str, JsonObject]:
        """The schema of each top-level parameter."""
        properties = as_object(self.input_schema.get("properties"))
        return {name: as_object(schema) for name, schema in properties.items()}

    @property
    def annotations(self) -> JsonObject:
        return as_object(self.definition.get("annotations"))

    @property
    def _meta(self) -> JsonObject:
        return as_object(self.original.get("_meta"))

    @cached_property
    def visibility(self) -> tuple[object, ...]:
        """Who may call it, by MCP Apps: the `model`, its server's `app`, or both."""
        stated = as_object(self._meta.get("ui")).get("visibility")
        stated = [stated] if isinstance(stated, str) else stated
        return tuple(stated) if isinstance(stated, list) else ("model", "app")

    @property
    def view(self) -> str:
        """The `ui://` resource that shows its result, if it has one."""
        uri = as_object(self._meta.get("ui")).get("resourceUri", self._meta.get("ui/resourceUri"))
        return uri if isinstance(uri, str) and uri.startswith("ui://") else ""

    @cached_property
    def needs_person(self) -> bool:
        """Its server wants a person to agree to every call."""
        return self._meta.get("anthropic/requiresUserInteraction") is True

    @cached_property
    def visible_definition(self) -> JsonObject:
        """The definition without hidden characters; the same object if it has none."""
        visible: JsonObject = strip_hidden_in(self.definition)
        return visible

    @cached_property
    def card(self) -> Card:
        return parse_card(self.description or self.title)

    @cached_property
    def fingerprint(self) -> str:
        """Names the definition as its server sent it."""
        stated = {key: self.original.get(key) for key in _FINGERPRINTED}
        return digest({key: value for key, value in stated.items() if value is not None})[:16]
