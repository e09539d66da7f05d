"""Drafts entries into an overlay file, by rules or with a model."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from toolsift.agent.chat import ChatModel
from toolsift.authoring.rewrite.draft import RULES, ToolFacts, finished, restructured
from toolsift.authoring.rewrite.entries import merged, state_of
from toolsift.authoring.rewrite.file import Change, OverlayFile
from toolsift.authoring.rewrite.model import drafted, for_each
from toolsift.catalog import Tool
from toolsift.catalog.overlay import Rewording
from toolsift.catalog.wording import wording_fingerprint

SAVE_SECONDS = 20


async def draft_into(
    file: OverlayFile,
    all_facts: Sequence[ToolFacts],
    max_tokens: int,
    model: ChatModel | None = None,
    on_draft: Callable[[], None] = lambda: None,
) -> list[str]:
    """Returns the tools for which the model's reply was unusable. Rules draft those.

    A model's drafts are saved as they come, and stand until the tool or the model changes.
    """
    if file.entries:
        file.update({facts.tool.name: partial(_refreshed, tool=facts.tool) for facts in all_facts})
    due = [facts for facts in all_facts if is_due(facts, file.entries.get(facts.tool.name), model)]
    if model is None:
        file.update(_by_rules(due, max_tokens))
        return []
    unsaved: dict[str, Change] = {}
    saved_at = time.monotonic()

    async def draft(facts: ToolFacts) -> None:
        nonlocal saved_at
        try:
            entry = finished(await drafted(model, facts, max_tokens), facts, max_tokens)
        finally:
            on_draft()
        unsaved[facts.tool.name] = partial(merged, draft=entry, tool=facts.tool)
        if time.monotonic() > saved_at + SAVE_SECONDS:
            file.update(unsaved)
            unsaved.clear()
            saved_at = time.monotonic()

    try:
        failed = await for_each(due, draft)
    finally:
        if unsaved:
            file.update(unsaved)
    left = [b for b in due if b.tool.name in failed and is_due(b, file.entries.get(b.tool.name))]
    file.update(_by_rules(left, max_tokens))
    return failed


def _refreshed(entry: Rewording | None, tool: Tool) -> Rewording | None:
    """Takes in the details that the tool has gained, so that a later change to one is seen."""
    if entry and entry.is_for(tool):
        return replace(entry, fingerprint=wording_fingerprint(tool))
    return None


def is_due(facts: ToolFacts, entry: Rewording | None, model: ChatModel | None = None) -> bool:
    if entry is None or not entry.is_for(facts.tool):
        return entry is None or state_of(entry, facts.tool) == "stale"
    author = entry.remarks.get("drafted_by", RULES)
    return entry.enabled and (author != model.name if model else author == RULES)


def _by_rules(all_facts: Sequence[ToolFacts], max_tokens: int) -> dict[str, Change]:
    return {
        facts.tool.name: partial(
            merged, draft=finished(restructured(facts), facts, max_tokens), tool=facts.tool
        )
        for facts in all_facts
    }
