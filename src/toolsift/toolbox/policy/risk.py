"""How much harm a tool can do: read, write or destructive."""

import re
from collections.abc import Mapping

from toolsift.catalog import Tool
from toolsift.catalog.patterns import matches_tool
from toolsift.config.sections.policy import Risk
from toolsift.text.verbs import VERBS_BY_RISK
from toolsift.text.words import words

RISKS: tuple[Risk, ...] = ("read", "write", "destructive")


def assess(
    tool: Tool, configured: Mapping[str, Risk], trusted: bool, *, wary: bool = False
) -> tuple[Risk, str]:
    """A tool's risk, and where that verdict comes from.

    With `wary`, a tool that claims both to read and to destroy is destructive.
    """
    claimed: Risk | None = _claimed(tool)
    if wary and tool.annotations.get("destructiveHint") is True:
        claimed = "destructive"
    for pattern, risk in configured.items():
        if not matches_tool(tool, [pattern]):
            continue
        # A wildcard may cover tools that its author never saw, so their own warnings count.
        if claimed and re.search(r"[*?\[]", pattern) and RISKS.index(claimed) > RISKS.index(risk):
            return claimed, f"its annotations raise it above policy.risk {pattern!r}"
        return risk, f"policy.risk {pattern!r}"
    if claimed is None:
        return "destructive", "it has no annotations, and the protocol's default is destructive"
    if trusted or claimed == "destructive":
        return claimed, "its annotations"
    return "destructive", f"it claims to be a {claimed}, but its server is not trusted"


def _claimed(tool: Tool) -> Risk | None:
    read_only, destructive = map(tool.annotations.get, ("readOnlyHint", "destructiveHint"))
    if read_only is True:
        return "read"
    if destructive is False:
        return "write"
    return "destructive" if destructive is True or read_only is False else None


def suggest_risk(tool: Tool) -> Risk | None:
    """A guess from the verbs in its name, for a person to accept. It is never applied unasked."""
    name = words(tool.local_name)
    found = [
        risk for word in name for risk, verbs in VERBS_BY_RISK.items() if word in verbs.split()
    ]
    if not found:
        return _claimed(tool)
    # In `get_commit` the first verb decides; in `get_and_delete` every verb does.
    joined = {"and", "or", "then"}.intersection(name) or found[0] != "read"
    return max(found, key=RISKS.index) if joined else "read"
