"""What one English sentence asks for, if anything."""

import re
from collections.abc import Iterator

from toolsift.authoring.check.extraction import forms
from toolsift.authoring.check.extraction.mention import Context, Mention, Voice
from toolsift.authoring.check.extraction.words import (
    artifact_in,
    core,
    is_artifact,
    is_state,
    same_thing,
)
from toolsift.text.verbs import MAKING_VERBS
from toolsift.text.words import words

_END_OF_THING = re.compile(
    r" (?:before|beforehand|prior to|ahead of|in order|so that|so|because|first|next|then|yet|until"
    r"|for|via|using|by calling|by running|which|when|if|or else|otherwise|but)\b"
    r"| to (?!be\b)|:? \(|: | with (?=\S*[_`])",
    re.I,
)
_OPENING = re.compile(r"^(?:(?:to|that|first|still|also|yet|you|you've|have|an?|the|your) )+", re.I)
_CLOSING = re.compile(r" (?:is|are|has been|have been|exists?|to be)\b(?: (\w+))?.*", re.I)
_OPENING_CLAUSE = re.compile(r"(?:before|prior to|in order to|to|for|if) [^,]+, ", re.I)
_SHORT_CLAUSE = 100
_CONTRAST = re.compile(r",? \b(?:but|however|although|though|and yet)\b,? ", re.I)


def in_sentence(sentence: str, voice: Voice, context: Context) -> list[Mention]:
    if voice is Voice.CONTENT or sentence.endswith("?"):
        return []
    if voice > Voice.DEMAND and forms.ENVIRONMENT.search(sentence):
        return []
    sentence = sentence.rstrip(".! ")
    clauses = [part for part in _CONTRAST.split(sentence) if not forms.WAIVED.search(part)]
    return [one for clause in clauses for one in _in_clause(clause, sentence, voice, context)]


def _in_clause(clause: str, sentence: str, voice: Voice, context: Context) -> list[Mention]:
    listing = forms.EMPTY_LIST.search(clause) and not context.bears_on_workflow(sentence)
    if listing and voice > Voice.DEMAND:
        return []
    readings = [
        found
        for thing in _things(clause, voice, context)
        if (found := about(thing, sentence, context)) and _is_prerequisite(found, voice, context)
    ]
    for found in readings:
        if any(one.tool or is_state(one.name) for one in found):
            return found
    # No form fits, yet a plan, a token or the like stands beside a word of lack or duty.
    if (thing := artifact_in(clause)) and forms.WANT.search(clause):
        found = about(thing, sentence, context)
        urgent = readings or context.bears_on_workflow(clause) or len(clause) < _SHORT_CLAUSE
        urgent = urgent and (bool(readings) or not forms.SETTLED.search(clause))
        if found and urgent and _is_prerequisite(found, voice, context):
            return found
    return readings[0] if readings else []


def _things(clause: str, voice: Voice, context: Context) -> Iterator[str]:
    opening = match[0] if (match := _OPENING_CLAUSE.match(clause)) else ""
    main = clause.removeprefix(opening)
    for form in forms.FORMS:
        if match := form.search(main):
            yield match["thing"]
    if match := forms.COMMAND.search(main):
        thing = match["thing"]
        tools = context.tools_in(thing)
        absent = any(tool not in context.listed and _makes(tool) for tool in tools)
        plain_order = voice <= Voice.REPLY and _makes(thing) and is_artifact(thing)
        if (
            forms.ORDER.search(clause)
            or forms.EXPLICIT.search(clause)
            or context.bears_on_workflow(opening)
            or absent
            or plain_order
        ):
            yield thing


def _makes(text: str) -> bool:
    return words(text)[0] in (*MAKING_VERBS.split(), "approve", "sign")


def _is_prerequisite(found: list[Mention], voice: Voice, context: Context) -> bool:
    sentence = found[0].quote
    bears = context.bears_on_workflow(sentence)
    if voice is Voice.RECORD:
        return bears and any(
            is_artifact(one.name) or (one.tool and _makes(one.tool)) for one in found
        )
    if any(one.tool or is_state(one.name) for one in found) or forms.EXPLICIT.search(sentence):
        return True
    ordered, firm = forms.ORDER.search(sentence), forms.FIRM.search(sentence)
    if voice is Voice.DEMAND:
        return bool(bears or ordered or firm or "missing" in sentence.lower())
    addressed = re.search(r"\b(?:you|required|needed|prerequisite|cannot)\b", sentence, re.I)
    return bool((bears and (ordered or firm)) or (ordered and firm and addressed))


def about(phrase: str, sentence: str, context: Context) -> list[Mention]:
    """One mention for each thing that the phrase, a part of the sentence, lists."""
    phrase = _OPENING.sub("", phrase.strip())
    first, *others = re.split(r",? and |, | as well as | plus ", _END_OF_THING.split(phrase)[0])
    listed = [part for part in others if is_state(part) or re.match(r"an? |\w+_\w+$", part)]
    mentions = (_mention(part, sentence, context) for part in (first, *listed))
    return [mention for mention in mentions if mention]


def _mention(part: str, sentence: str, context: Context) -> Mention | None:
    name = _OPENING.sub("", part).rstrip(".").replace("`", "").strip(" ,!'\"*:")
    name = _CLOSING.sub(lambda end: f" {end[1]}" if end[1] and is_state(end[1]) else "", name)
    named = context.tools_in(sentence)
    own = [tool for tool in named if tool in name] or _bare_tool(name)
    if not own and not core(name):
        return None
    # "…with save_plan" names the way, and "…before publish_article" what waits for it.
    offered = re.findall(
        r"\b(?:with|via|using|through|call|calling|run|use) `?([\w.-]*\w)", sentence
    )
    ways = own or [tool for tool in named if tool in offered and same_thing(name, tool)]
    tool = ways[0] if ways else None
    is_call = bool(own) and not core(name.partition(own[0])[0])
    earlier = re.findall(r"\b(?:after|from|by) (?:calling )?`?([\w.-]*\w)", sentence)
    blocks = tuple(other for other in named if other != tool and other not in earlier)
    return Mention(own[0] if is_call else name, sentence, "", tool, is_call, blocks)


def _bare_tool(name: str) -> list[str]:
    is_tool = re.fullmatch(r"[a-z]+(?:_\w+|[A-Z]\w+)", name) and re.fullmatch(
        forms.VERB, words(name)[0]
    )
    return [name] if is_tool and words(name)[-1] != "id" else []
