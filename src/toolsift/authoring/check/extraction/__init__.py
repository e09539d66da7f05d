"""Extracts the prerequisites that a server states, in English prose or in structured data.

The hard part is whose words they are. A reply may speak for the server ("save a plan first"), or
carry somebody's document that happens to say "requires". `Voice` is that judgement, and the less
a text is the server's own, the more a statement in it must bear on the workflow.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from toolsift.authoring.check.extraction import layout
from toolsift.authoring.check.extraction.mention import Context, Mention, Voice
from toolsift.authoring.check.extraction.walk import Place, walk
from toolsift.authoring.check.extraction.words import is_state, same_thing, vocabulary
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.catalog import Tool
from toolsift.protocol.result import Result
from toolsift.text.verbs import READING_VERBS
from toolsift.text.words import words

_VERBATIM = vocabulary(
    """file files blob contents readme log logs diff commit commits history blame url webpage
    directory tree source cat grep fetch git echo env"""
)
_ADVICE = re.compile(
    r"^\W*(?:for|if|when) |\bwhen\b"
    r"|\b(?:recommend\w*|prefer\w*|consider|tip|instead of|always test)\b",
    re.I,
)
_FIRM = re.compile(r"\b(?:requir|must|need|mandatory|cannot|can't|blocked|prerequisite)", re.I)
_PASSING_ON = frozenset((*READING_VERBS.split(), "open", "download", "cat", "grep", "git", "echo"))


def in_result(result: Result, tool: str, arguments: JsonObject, context: Context) -> list[Mention]:
    place = Place(context, Voice.DEMAND if result.is_error else Voice.REPLY, tool)
    parts: Iterator[Any] = _parts(result)
    if _passes_content_on(tool) and not result.is_error:
        parts = (part for part in parts if _is_envelope(part, arguments))
    found = [mention for part in parts for mention in walk(part, place)]
    found += walk(result.raw.get("_meta"), place.at("_meta", Voice.REPLY))
    # That the thing looked up is not there is the lookup's answer, not a step to take.
    asked = [value for value in arguments.values() if isinstance(value, str) and len(value) > 2]
    return [one for one in found if not _is_about_lookup(one, tool, asked)]


def _is_about_lookup(mention: Mention, tool: str, asked: list[str]) -> bool:
    if is_state(mention.name):
        return False
    absent = re.search(r"not (?:be )?(?:found|find|load|exist)|no such", mention.quote, re.I)
    return bool(absent and same_thing(mention.name, tool)) or any(v in mention.name for v in asked)


def _parts(result: Result) -> Iterator[Any]:
    if (structured := result.raw.get("structuredContent")) is not None:
        yield structured
    for block in result.content:
        resource = as_object(block.get("resource"))
        if isinstance(text := block.get("text"), str):
            prose, values = layout.split_json(text)
            yield from values if not prose.strip() else [text]
        elif isinstance(text := resource.get("text"), str):
            if not str(resource.get("uri")).startswith(("file:", "http:", "https:")):
                yield text
        elif block.get("type") == "resource_link":
            yield block.get("description")


def _passes_content_on(tool: str) -> bool:
    name = words(tool)
    if name[:1] == ["fetch"] and len(name) > 1:
        name[0] = "get"
    reads = len(name) == 1 or _PASSING_ON.intersection(name)
    return bool(reads and _VERBATIM.intersection(name))


def _is_envelope(part: Any, arguments: JsonObject) -> bool:
    """Whether this is the server's own record around a file, and not a file that holds JSON."""
    if not isinstance(part, dict) or len(part) < 2:
        return False
    echoes = any(isinstance(value, str) and value in part.values() for value in arguments.values())
    return echoes or "content" in part


def in_instructions(text: str, context: Context) -> list[Mention]:
    """Instructions are mostly advice, so only a firm word on a state or a tool counts."""
    return [one for one in walk(text, Place(context, Voice.REPLY)) if _is_firm(one, context)]


def _is_firm(mention: Mention, context: Context) -> bool:
    bears = bool(context.needed) and context.bears_on_workflow(mention.quote)
    if _ADVICE.search(mention.quote) and not (bears and _FIRM.search(mention.quote)):
        return False
    return bears or bool(mention.tool) or is_state(mention.name)


def in_description(tool: Tool, context: Context) -> list[Mention]:
    """What a tool says that it needs in its turn. Its own arguments are the caller's to give."""
    own = (tool.local_name, *tool.parameters)
    return [
        replace(one, blocks=(tool.local_name,))
        for one in walk(tool.description, Place(context, Voice.REPLY))
        if (one.tool or is_state(one.name))
        and _is_firm(one, context)
        and not any(same_thing(one.name, name) for name in own)
    ]
