"""What policy can demand before a permitted call is sent: a passing check, or a person's yes.

Each function raises `Refusal` if its condition is not met.
"""

import asyncio
import time
from typing import Any

from toolsift.base.caller import Caller, Confirmation
from toolsift.base.errors import CannotAsk, Refusal, StoreError
from toolsift.base.jsonvalue import compact
from toolsift.base.masking import Masker
from toolsift.catalog import Catalog, Server, Tool
from toolsift.catalog.hidden import reveal_hidden
from toolsift.store.interface import Store
from toolsift.toolbox.policy import Policy
from toolsift.toolbox.policy.decide import MARKED
from toolsift.toolbox.view import Permit

_LONGEST_SHOWN_VALUE = 1000


async def require_check(server: Server, store: Store, max_age_hours: float) -> None:
    try:
        check = await asyncio.to_thread(store.get, "check", server.name)
    except StoreError as error:
        raise Refusal("unavailable", f"Nothing was sent: {error}") from None
    if not check or not check.get("passed"):
        problem = "it has no passing check"
    elif check.get("fingerprint") != Catalog([server]).fingerprint:
        problem = "its tools have changed since its last check"
    elif check.get("time", 0) < time.time() - max_age_hours * 3600:
        problem = "its last check is too old"
    else:
        return
    raise Refusal(
        "denied",
        f"Writes to {server.name} are off: {problem}. Nothing was sent. "
        "Ask the user to run `toolsift check` on its workflow file.",
    )


async def confirm(permit: Permit, caller: Caller, masker: Masker, *, restartable: bool) -> None:
    tool, decision = permit.tool, permit.decision
    if caller.confirm is None:
        raise _cannot_ask(tool, decision.why, caller)
    shown = masker.value(permit.arguments).items()
    lines = [f"Allow {tool.name}? It counts as {decision.risk}, and {decision.why} asks first."]
    lines += [f"  {compact(name)[1:-1]}: {_brief(value)}" for name, value in shown]
    if tool.steps:
        lines.append(f"It runs: {', '.join(tool.steps)}")
    message = reveal_hidden("\n".join(lines))
    question = Confirmation(tool.name, permit.arguments, decision.risk, message, restartable)
    try:
        agreed = await caller.confirm(question)
    except CannotAsk:
        raise _cannot_ask(tool, decision.why, caller) from None
    if agreed is not True:
        raise Refusal(
            "unconfirmed", f"The user declined {tool.name}. Nothing was sent. Do not retry."
        )


def is_agreed_with(composite: Permit, step: Permit, policy: Policy) -> bool:
    """Whether the yes to a composite, which named its steps, covers this step too.

    A rule on arguments has seen only the composite's own, so under it each step is asked anew.
    """
    rule = composite.decision.rule
    if not composite.tool.steps or rule is None or rule != step.decision.rule:
        return False
    return not policy.settings.rules[rule - 1].arguments


def require_a_person_for_steps(composite: Permit, caller: Caller, policy: Policy) -> None:
    """A composite that is sure to ask is better refused now than after its first writes."""
    is_alone = caller.confirm is None or caller.confirms == "later"
    for step in policy.steps_of(composite.tool) if is_alone else ():
        if step.needs_person:
            raise _cannot_ask(step, MARKED, caller)
        for number, rule in policy.rules_for(step, caller)[:1]:
            if (
                rule.action == "confirm"
                and not rule.arguments
                and number != composite.decision.rule
            ):
                raise _cannot_ask(step, f"policy rule {number}", caller)


def _brief(value: Any) -> str:
    text = compact(value)
    left_out = len(text) - _LONGEST_SHOWN_VALUE
    return (
        f"{text[:_LONGEST_SHOWN_VALUE]}… ({left_out:,} more characters)" if left_out > 0 else text
    )


def _cannot_ask(tool: Tool, why: str, caller: Caller) -> Refusal:
    on_page = "keep `toolsift ui` open for the next try, " if caller.confirms == "later" else ""
    last_cure = (
        "add it to `pin`, for the host to ask" if why == MARKED else "change the rule to `allow`"
    )
    return Refusal(
        "unconfirmed",
        f"{tool.name} needs a person's confirmation ({why}), and nobody can be asked here. "
        f"Nothing was sent. The user can {on_page}run it with `toolsift call` in a terminal, "
        f"use a host that supports elicitation, or {last_cure}.",
    )
