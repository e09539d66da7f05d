"""What a model has been told so far. It only grows, until the context fills."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from toolsift.agent.chat import Message, Prompt
from toolsift.base.jsonvalue import compact
from toolsift.base.tokens import estimate_tokens
from toolsift.catalog import Tool
from toolsift.toolbox.instructions import ShownInstructions

_MESSAGE_OVERHEAD = 5
_IMAGE_TOKENS = 1600
_NOT_WORTH_COLLAPSING = 200


@dataclass
class Conversation:
    """Pass the same one to each run of a chat."""

    messages: list[Message] = field(default_factory=list)
    requests: list[str] = field(default_factory=list)
    shown: dict[str, Tool] = field(default_factory=dict)
    opened: set[str] = field(default_factory=set)
    """The tools whose parameters the model has seen."""
    instructions: ShownInstructions = field(default_factory=dict, kw_only=True)
    system_tools: str = ""
    set_aside: dict[str, str] = field(default_factory=dict)
    """Collapsed results that were too small for the toolbox to store, by handle."""
    has_handles: bool = False
    _results: dict[int, tuple[str, str | None]] = field(default_factory=dict)
    """The text and the handle of each result that could collapse, by its message's position."""

    def tell(self, text: str) -> None:
        """Add to the user's turn. Many chat templates refuse two such turns in a row."""
        if self.messages and self.messages[-1].role == "user":
            last = self.messages[-1]
            self.messages[-1] = replace(last, text=f"{last.text}\n\n{text}")
        else:
            self.messages.append(Message("user", text))

    def add_result(self, message: Message, handle: str | None) -> None:
        if len(message.text) > _NOT_WORTH_COLLAPSING or message.images:
            self._results[len(self.messages)] = (message.text, handle)
        self.has_handles |= handle is not None
        self.messages.append(message)

    def collapse(self, tokens: int) -> int:
        """Free about this many tokens, oldest result first. Returns how many results gave way."""
        replies = (at for at, message in enumerate(self.messages) if message.role == "assistant")
        unread_from = max(replies, default=0)
        count = 0
        for position in [position for position in self._results if position < unread_from]:
            if tokens <= 0:
                break
            message = self.messages[position]
            text, handle = self._results.pop(position)
            if handle is None:
                handle = f"earlier-{len(self.set_aside) + 1}"
                self.set_aside[handle] = text
            note = f'toolsift set this result aside. read_result {{"result":"{handle}"}} shows it.'
            note += " Its images are gone." if message.images else ""
            left = message.text.replace(text, note, 1)
            self.messages[position] = replace(message, text=left, images=())
            tokens -= estimate_tokens(text) - estimate_tokens(note)
            tokens -= _IMAGE_TOKENS * len(message.images)
            count += 1
        self.has_handles |= count > 0
        return count

    def close_open_calls(self) -> None:
        """Providers refuse a history in which a call has no result."""
        answered = set()
        for message in reversed(self.messages):
            if message.role != "tool":
                text = "The run ended before this call returned. It may or may not have run."
                self.messages += [
                    Message("tool", text, call_id=call.id, is_error=True)
                    for call in message.calls
                    if call.id not in answered
                ]
                return
            answered.add(message.call_id)


def prompt_tokens(prompt: Prompt, estimate: Callable[[str], int]) -> int:
    texts = [prompt.system, *map(compact, prompt.tools)]
    for message in prompt.messages:
        texts += [message.text, *(call.name + call.arguments for call in message.calls)]
    images = sum(len(message.images) for message in prompt.messages)
    return sum(map(estimate, texts)) + _MESSAGE_OVERHEAD * len(texts) + _IMAGE_TOKENS * images
