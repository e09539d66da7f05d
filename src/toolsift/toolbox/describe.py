"""The reply to a request for tools in full."""

from collections.abc import Sequence

from toolsift.base.caller import Caller
from toolsift.base.errors import InputError, Refusal
from toolsift.base.tokens import estimate_tokens
from toolsift.config import Config
from toolsift.protocol.result import Result
from toolsift.search.disclosure import call_tool_for
from toolsift.search.disclosure.stages import invocation_lines
from toolsift.toolbox.view import View

MAX_NAMES = 50


def checked_names(names: Sequence[str] | str) -> list[str]:
    listed = [names] if isinstance(names, str) else names
    if (
        not isinstance(listed, Sequence)
        or not listed
        or not all(isinstance(n, str) for n in listed)
    ):
        raise InputError("`names` must be a list of full tool names, as a search gives them.")
    if len(listed) > MAX_NAMES:
        raise InputError(f"At most {MAX_NAMES} tools can be described at once. Ask for fewer.")
    return list(dict.fromkeys(name.strip() for name in listed))


def describe_tools(names: list[str], view: View, caller: Caller, config: Config) -> Result:
    """As many whole tools as the result budget holds. It is an error only if none was found."""
    blocks: list[str] = []
    postponed, refusals = [], []
    budget = config.results.max_tokens - estimate_tokens(" ".join(names)) - 30
    for name in names:
        try:
            tool = view.catalog.get(name)
            if tool and view.policy.decide(tool, caller).action == "deny":
                raise view.unknown(name, caller)
            tool = view.find(name, caller)
        except Refusal as refusal:
            refusals.append(refusal)
            continue
        heading = f"{tool.name} ({call_tool_for(view.policy.risk(tool))})"
        block = "\n".join([heading, *invocation_lines(tool, config.disclosure)])
        cost = estimate_tokens(block)
        if blocks and cost > budget:
            postponed.append(name)
        else:
            blocks.append(block)
            budget -= cost
    if not blocks:
        return Result.of_error("\n".join(map(str, refusals)), refusals[0].failure)
    if postponed:
        blocks.append(f"No room was left for {', '.join(postponed)}. Ask for them again.")
    return Result.of_text("\n\n".join([*blocks, *map(str, refusals)]))
