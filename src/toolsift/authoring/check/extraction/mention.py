"""A prerequisite as a server stated it, and how much it takes to believe one."""

import re
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

from toolsift.authoring.check.extraction.words import stems
from toolsift.authoring.classifier import Classifier
from toolsift.text.verbs import READING_VERBS
from toolsift.text.words import words

_IDENTIFIER = re.compile(r"(?<![\w./-])[A-Za-z][\w-]*(?:\.[A-Za-z][\w-]*)*")
_CALLING = re.compile(
    r"\b(?:call(?:ing)?|run(?:ning)?|us(?:e|ing)|invok(?:e|ing)|execute|via|with|through|tool)"
    r":? (?:the )?(?:tool )?[`'\"]?$",
    re.I,
)
_NOT_A_TOOL = re.compile(r"[_-](?:ids?|path|url)$|\.|^[A-Z]")


class Voice(IntEnum):
    """Whose words a text is, from surely the server's own to surely somebody else's."""

    DEMAND = 0
    """An error, or a field such as `next_step`."""
    REPLY = 1
    """The server's message about the call."""
    RECORD = 2
    """One record among many, or a text laid out as a document."""
    CONTENT = 3
    """A file, an article's body, a commit message."""


@dataclass(frozen=True, slots=True)
class Mention:
    name: str
    quote: str
    where: str = ""
    tool: str | None = None
    """The tool that the server says brings it about."""
    is_call: bool = False
    """All that is asked for is a call of that tool."""
    blocks: tuple[str, ...] = ()
    """The tools that are said to wait for it."""


@dataclass(frozen=True)
class Context:
    listed: frozenset[str] = frozenset()
    needed: frozenset[str] = frozenset()
    """The tools that the workflow means to use."""
    classifier: Classifier = field(default_factory=Classifier)

    @cached_property
    def _known(self) -> frozenset[str]:
        return self.listed | self.needed

    @cached_property
    def _actions(self) -> tuple[str, ...]:
        verbs = " ".join(word for tool in self.needed or self.listed for word in words(tool)[:1])
        actions = stems(f"{verbs} proceed continue") - stems(READING_VERBS)
        return tuple(action for action in actions if len(action) > 2)

    def bears_on_workflow(self, text: str) -> bool:
        in_play = self.needed or self.listed
        # By their start, so that "payment" speaks of `pay_invoice`.
        acts = any(stem.startswith(self._actions) for stem in stems(text))
        return acts or bool(in_play.intersection(self.tools_in(text)))

    def tools_in(self, text: str) -> list[str]:
        """The tools that the text names, whether or not they are listed."""
        found = []
        for match in _IDENTIFIER.finditer(text):
            if match[0].isalpha() and match[0].islower() and match[0] not in self._known:
                continue
            name, before, after = match[0], text[: match.start()], text[match.end() :]
            compound = bool(re.search(r"_|[a-z][A-Z]", name))
            called = bool(_CALLING.search(before[-30:]) or re.match(r"\(\)|`? tool\b", after))
            if name in self._known:
                if called or len(words(name)) > 1 or before.endswith("`") or name == text:
                    found.append(name)
            elif called and compound and not _NOT_A_TOOL.search(name):
                found.append(name)
        return found
