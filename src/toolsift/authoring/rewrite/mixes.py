"""A rewrite cut down to some of its components, and the stages that would show just those."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import combinations
from typing import TypeAlias, get_args

from toolsift.base.errors import InputError
from toolsift.catalog import Tool
from toolsift.config.sections.toolbox import Component, DisclosureSettings
from toolsift.search.disclosure.stages import UNCUT, card_lines

Mix: TypeAlias = tuple[Component, ...]

COMPONENTS: Mix = get_args(Component)
_VARIED: Mix = ("guidelines", "limitations", "parameters", "examples")
_CHOOSING: Mix = ("guidelines", "limitations")


def parse_mix(text: str) -> Mix:
    """Every mix has the purpose."""
    names = set(re.findall(r"[^\s,+;]+", text.lower()))
    if not names or names.difference(COMPONENTS):
        raise InputError(f"{text!r} is not a mix. Join some of {', '.join(COMPONENTS)} with +.")
    return _ordered({"purpose", *names})


def mixes_of(tools: Collection[Tool]) -> list[Mix]:
    """The purpose with each subset of the rubric's other components, where some tool has them."""
    present = [c for c in COMPONENTS[1:] if any(_has(tool, c) for tool in tools)]
    varied = [component for component in _VARIED if component in present]
    subsets = [each for size in range(len(varied) + 1) for each in combinations(varied, size)]
    if any(tool.hints for tool in tools):
        subsets.append(tuple(present))  # Beside `full`, it shows what the example requests add.
    return list(dict.fromkeys(_ordered({"purpose", *subset}) for subset in subsets))


def cut_to(tool: Tool, mix: Mix) -> Tool:
    """Without `parameters`, the schema is the server's own. No mix has the example requests."""
    definition = {**tool.definition, "description": "\n".join(card_lines(tool, mix, UNCUT))}
    if "parameters" not in mix and "inputSchema" in tool.original:
        definition["inputSchema"] = tool.original["inputSchema"]
    return replace(tool, definition=definition, hints=())


def stages_for(mix: Mix, base: DisclosureSettings, *, keep_rest: bool) -> DisclosureSettings:
    """With `keep_rest`, what the mix lacks is still there for a tool that has been chosen."""
    selection = _ordered(set(mix).intersection(_CHOOSING))
    invocation = _ordered(set(COMPONENTS if keep_rest else mix) - {"purpose", *selection})
    stages = {"discovery": ("purpose",), "selection": selection, "invocation": invocation}
    return base.model_copy(update=stages)


def _has(tool: Tool, component: Component) -> bool:
    noted = tool.definition.get("inputSchema") != tool.original.get("inputSchema")
    return bool(card_lines(tool, [component], UNCUT)) or (component == "parameters" and noted)


def _ordered(components: Iterable[str]) -> Mix:
    wanted = set(components)
    return tuple(component for component in COMPONENTS if component in wanted)
