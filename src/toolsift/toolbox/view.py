"""One immutable state of the toolbox, and what each caller may see and do in it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from toolsift.base.caller import Caller
from toolsift.base.errors import Refusal
from toolsift.base.jsonvalue import JsonObject
from toolsift.catalog import Catalog, Tool
from toolsift.catalog.names import nearest_names
from toolsift.results.values import is_small
from toolsift.search.disclosure import listing_tokens
from toolsift.search.signature import signature
from toolsift.text.clip import clip
from toolsift.toolbox.approvals import Held
from toolsift.toolbox.policy import Decision, Policy
from toolsift.toolbox.timelimit import leave_the_loop
from toolsift.toolbox.validation import ArgumentValidator, coerce_arguments

_QUICK_SCHEMA_CHARACTERS = 30_000


@dataclass(frozen=True, eq=False)
class Visible:
    catalog: Catalog
    names: frozenset[str] | None
    """None where nothing is withheld."""

    @cached_property
    def tokens(self) -> int:
        return listing_tokens(self.catalog)


class Permit(NamedTuple):
    """A call that has passed policy and validation."""

    tool: Tool
    arguments: JsonObject
    decision: Decision


class View:
    """The catalog, its policy and its held tools. Validators and each caller's share are cached."""

    def __init__(self, catalog: Catalog, policy: Policy, held: Mapping[str, Held]) -> None:
        self.catalog = catalog
        self.policy = policy
        self.held = held
        self.searchable = catalog.only(
            tool
            for tool in catalog
            if _is_offered(tool, False) and not (held and self._held_part(tool))
        )
        self._validators: dict[Tool, ArgumentValidator] = {}
        rules = policy.settings.rules
        self._personal = any(rule.users or rule.groups for rule in rules)
        self._visible = lru_cache(maxsize=2048)(self._visible_to)
        self._shared: dict[frozenset[str], Visible] = {}

    def visible(self, caller: Caller) -> Visible:
        return self._visible(*((caller.user, caller.groups) if self._personal else ()))

    def _visible_to(self, user: str = "", groups: frozenset[str] = frozenset()) -> Visible:
        caller = Caller(user, groups)
        tools = [t for t in self.searchable if self.policy.decide(t, caller).action != "deny"]
        names = frozenset(tool.name for tool in tools)
        if names not in self._shared:
            everything = len(tools) == len(self.searchable)
            self._shared[names] = Visible(
                self.searchable.only(tools), None if everything else names
            )
        return self._shared[names]

    def _held_part(self, tool: Tool) -> Tool | None:
        parts = [tool, *self.policy.steps_of(tool)]
        return next((part for part in parts if part.origin in self.held), None)

    def find(
        self, name: str, caller: Caller, *, as_step: bool = False, for_app: bool = False
    ) -> Tool:
        """The tool, if this caller may use it at all. Raises `Refusal`."""
        tool = self.catalog.get(name)
        if tool is None or not (as_step or _is_offered(tool, for_app)):
            raise self.unknown(name, caller)
        if (decision := self.policy.decide(tool, caller)).action == "deny":
            raise _denied(tool, decision)
        if self.held and (held := self._held_part(tool)):
            raise Refusal(
                "held",
                f"{held.name} is held: its server changed its definition. Nothing was sent. "
                "Ask the user to review the change with `toolsift approve`.",
            )
        return tool

    def unknown(self, name: str, caller: Caller) -> Refusal:
        near = nearest_names(name, (tool.name for tool in self.visible(caller).catalog))
        hint = f" Nearest names: {', '.join(near)}." if near else ""
        message = f"Unknown tool {clip(name, 120)!r}.{hint} Search to find a tool's full name."
        return Refusal("unknown_tool", message)

    def permit(
        self,
        name: str,
        given: Any,
        caller: Caller,
        *,
        read_only: bool,
        as_step: bool,
        for_app: bool = False,
    ) -> Permit:
        """Raises `Refusal`."""
        tool = self.find(name, caller, as_step=as_step, for_app=for_app)
        risk, source = self.policy.explain_risk(tool)
        if read_only and risk != "read":
            raise Refusal(
                "not_read",
                f"{tool.name} is not a read: it counts as {risk} ({source}). Nothing was sent. "
                "Use call_write_tool.",
            )
        try:
            arguments = coerce_arguments(given)
        except Refusal as refusal:
            raise Refusal(refusal.failure, f"{refusal}\nSignature: {signature(tool)}") from None
        # Policy judges what will be sent, so the repair comes first.
        arguments, problems = self._checked(tool, arguments, strict=risk != "read")
        if (decision := self.policy.decide(tool, caller, arguments)).action == "deny":
            raise _denied(tool, decision)
        if problems:
            listed = "".join(f"\n- {problem}" for problem in problems)
            raise Refusal(
                "invalid_arguments",
                f"Invalid arguments for {tool.name}; nothing was sent.{listed}\n"
                f"Signature: {signature(tool)}",
            )
        return Permit(tool, arguments, decision)

    def _checked(
        self, tool: Tool, arguments: JsonObject, *, strict: bool
    ) -> tuple[JsonObject, list[str]]:
        if tool.fixed_arguments and (fixed := tool.fixed_arguments.keys() & arguments.keys()):
            return arguments, [f"{name}: not a parameter of this tool" for name in sorted(fixed)]
        repaired, problems = self._validator(tool.uncensored or tool, strict).checked(arguments)
        if problems and tool.uncensored:
            # A problem quotes the schema, so it is worded from the one that may be shown.
            problems = self._validator(tool, strict).checked(arguments)[1]
            problems = problems or ["a value is not one that the schema allows; no masked one is"]
        return repaired, problems

    def _validator(self, tool: Tool, strict: bool) -> ArgumentValidator:
        if tool not in self._validators:
            if not is_small(tool.input_schema, _QUICK_SCHEMA_CHARACTERS):
                leave_the_loop()
            strict = strict or bool(tool.steps)
            self._validators[tool] = ArgumentValidator(tool.input_schema, strict=strict)
        return self._validators[tool]


def _is_offered(tool: Tool, for_app: bool) -> bool:
    seen_by = tool.visibility
    return not tool.hidden and ("model" in seen_by or (for_app and "app" in seen_by))


def _denied(tool: Tool, decision: Decision) -> Refusal:
    return Refusal(
        "denied",
        f"{tool.name} is denied: {decision.why}. Nothing was sent. Do not try another way; "
        "tell the user, who can change the policy.",
    )
