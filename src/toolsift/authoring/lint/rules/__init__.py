"""Every rule. A code is never changed or used again."""

import re
from collections.abc import Iterable

from toolsift.authoring.lint.rule import Rule
from toolsift.authoring.lint.rules import (
    contradictions,
    descriptions,
    design,
    neighbours,
    parameters,
    rest,
    safety,
    schemas,
)
from toolsift.base.errors import InputError
from toolsift.catalog.names import nearest_names

FAMILIES = {
    "D": "Descriptions",
    "N": "Neighbours",
    "P": "Parameters",
    "T": "Tool design",
    "S": "Schemas",
    "X": "Safety",
}

# Within one severity, findings are reported in this order.
RULES: tuple[Rule, ...] = tuple(
    rule
    for family in (
        safety,
        schemas,
        neighbours,
        parameters,
        design,
        rest,
        contradictions,
        descriptions,
    )
    for rule in vars(family).values()
    if isinstance(rule, Rule)
)


def choose_rules(select: Iterable[str] = (), ignore: Iterable[str] = ()) -> list[Rule]:
    """Each entry is a code, the start of one or a rule's name, or several with commas."""
    selected, ignored = rules_named(select), rules_named(ignore)
    return [rule for rule in RULES if (rule in selected or not selected) and rule not in ignored]


def rules_named(entries: Iterable[str]) -> set[Rule]:
    found: set[Rule] = set()
    for word in re.findall(r"[^,\s]+", ",".join(entries)):
        name = word.lower().replace("_", "-")
        matching = [r for r in RULES if name in (r.name, "all") or r.code.startswith(word.upper())]
        if not matching:
            near = nearest_names(name, (rule.name for rule in RULES), 1)
            hint = f"Did you mean {near[0]}? " if near else ""
            raise InputError(
                f"No rule is called {word!r}. {hint}`toolsift lint --rules` lists them."
            )
        found.update(matching)
    return found
