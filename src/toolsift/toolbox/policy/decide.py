"""The one decision that guards list, search, describe, call and a composite's steps."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from toolsift.base.caller import Caller
from toolsift.base.jsonvalue import JsonObject
from toolsift.catalog import Catalog, Tool
from toolsift.catalog.patterns import matches, matches_own_name, matches_tool
from toolsift.config.sections.policy import Action, PolicySettings, Risk, Rule
from toolsift.config.sections.server import ServerSettings
from toolsift.toolbox.policy.arguments import arguments_match, has_relative_path
from toolsift.toolbox.policy.risk import RISKS, assess

MARKED = "its server's mark"
"""Why a tool that requires a person asks. No rule overrides that."""


@dataclass(frozen=True, slots=True)
class Decision:
    action: Action
    risk: Risk
    why: str
    rule: int | None = None
    """The number of the rule that decided, from 1."""


class Policy:
    """The rules as they apply to one catalog, which tells what each composite's steps are."""

    def __init__(
        self,
        settings: PolicySettings,
        trusted: Collection[str],
        catalog: Catalog | None = None,
        servers: Mapping[str, ServerSettings] | None = None,
    ) -> None:
        self.settings = settings
        self._servers = servers or {}
        self._trusted = trusted
        self._catalog = catalog or Catalog()
        self._risks: dict[Tool, tuple[Risk, str]] = {}
        self._rules: dict[Tool, list[tuple[int, Rule]]] = {}
        self._unruled: dict[Tool, Decision] = {}
        """For the tools that no rule covers, where neither caller nor arguments matter."""

    def risk(self, tool: Tool) -> Risk:
        return self.explain_risk(tool)[0]

    def explain_risk(self, tool: Tool) -> tuple[Risk, str]:
        if tool not in self._risks:
            self._risks[tool] = self._assess(tool)
        return self._risks[tool]

    def _assess(self, tool: Tool) -> tuple[Risk, str]:
        if not tool.steps:
            wary = tool.server in self._servers and self._servers[tool.server].codex_hints
            return assess(tool, self.settings.risk, tool.server in self._trusted, wary=wary)
        steps = {name: self._catalog.get(name) for name in tool.steps}
        found: list[tuple[Risk, str]] = [
            (self.risk(step), f"its step {name}")
            if step
            else ("destructive", f"its step {name} is not listed")
            for name, step in steps.items()
        ]
        if any(matches_tool(tool, [pattern]) for pattern in self.settings.risk):
            found.append(assess(tool, self.settings.risk, trusted=True))
        return max(found, key=lambda pair: RISKS.index(pair[0]))

    def steps_of(self, tool: Tool) -> list[Tool]:
        """The listed tools that a composite calls, at any depth."""
        direct = [step for name in tool.steps if (step := self._catalog.get(name))]
        return direct + [inner for step in direct for inner in self.steps_of(step)]

    def rules_for(self, tool: Tool, caller: Caller) -> list[tuple[int, Rule]]:
        """The numbered rules that match, before any test on arguments."""
        if tool not in self._rules:
            numbered = enumerate(self.settings.rules, 1)
            self._rules[tool] = [(n, rule) for n, rule in numbered if self._covers(rule, tool)]
        return [(number, rule) for number, rule in self._rules[tool] if _binds(rule, caller)]

    def idle_rules(self) -> list[int]:
        """The numbers of the rules that name tools or servers and cover none: likely typos."""
        return [
            number
            for number, rule in enumerate(self.settings.rules, 1)
            if (rule.tools or rule.server) and not any(self._covers(rule, t) for t in self._catalog)
        ]

    def _covers(self, rule: Rule, tool: Tool) -> bool:
        return (
            (rule.tools is None or matches_tool(tool, rule.tools))
            and (rule.server is None or matches(tool.server, rule.server))
            and (rule.risk is None or self.risk(tool) in rule.risk)
        )

    def decide(self, tool: Tool, caller: Caller, arguments: JsonObject | None = None) -> Decision:
        """Decide a call. Without arguments, `deny` means that no call could pass."""
        if decision := self._unruled.get(tool):
            return decision
        risk = self.risk(tool)
        if self.settings.read_only and risk != "read":
            return Decision("deny", risk, "toolsift runs read-only")
        for step in self.steps_of(tool) if tool.steps else ():
            if (barred := self._by_rules(step, caller, None)).action == "deny":
                return replace(barred, risk=risk, why=f"{barred.why}, for its step {step.name}")
        decision = self._by_rules(tool, caller, arguments)
        if decision.action == "allow" and tool.needs_person:
            decision = Decision("confirm", risk, MARKED)
        if not (tool.steps or self._rules[tool]):
            self._unruled[tool] = decision
        return decision

    def _by_rules(self, tool: Tool, caller: Caller, arguments: JsonObject | None) -> Decision:
        risk = self.risk(tool)
        for number, rule in self.rules_for(tool, caller):
            if not rule.arguments or _arguments_fit(rule, tool, arguments):
                reason = f" ({rule.reason})" if rule.reason else ""
                if rule.action != "allow" and has_relative_path(rule.arguments, arguments or {}):
                    reason += "; a relative path may lead anywhere, so give the absolute one"
                tested = f" on {', '.join(rule.arguments)}" if rule.arguments else ""
                return Decision(rule.action, risk, f"policy rule {number}{tested}{reason}", number)
        server = self._servers.get(tool.server)
        if (
            server
            and server.confirm_tools
            and matches_own_name(tool.local_name, server.confirm_tools)
        ):
            return Decision("confirm", risk, f"`confirm_tools` of {tool.server}")
        return Decision("allow", risk, "no rule matches")

    def denies_server(self, server: str, caller: Caller) -> bool:
        """Whether a rule shuts the caller out of a whole server, prompts and resources too."""
        for rule in self.settings.rules:
            if not _binds(rule, caller) or not matches(server, rule.server or ["*"]):
                continue
            whole = rule.tools is None or matches(f"{server}__\0", rule.tools)
            if whole and rule.risk is None and not rule.arguments:
                return rule.action == "deny"
        return False


def _binds(rule: Rule, caller: Caller) -> bool:
    return (rule.users is None or matches(caller.user, rule.users)) and (
        rule.groups is None or any(matches(group, rule.groups) for group in caller.groups)
    )


def _arguments_fit(rule: Rule, tool: Tool, arguments: JsonObject | None) -> bool:
    if arguments is None:
        return rule.action != "deny"
    schemas = (tool.uncensored or tool).parameters.items()
    defaults = {name: schema["default"] for name, schema in schemas if "default" in schema}
    effective = {**defaults, **arguments, **tool.fixed_arguments}
    return arguments_match(rule.arguments, effective, wary=rule.action != "allow")
