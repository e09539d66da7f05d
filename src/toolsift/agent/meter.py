"""Every request to the model passes here, to be counted and fitted to the context."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cache

from toolsift.agent.chat import ChatModel, Prompt, Reply, Usage
from toolsift.agent.conversation import prompt_tokens
from toolsift.agent.disclosed import DisclosedTools
from toolsift.agent.events import Collapsed, Replied, Stop, Text
from toolsift.agent.wording import system_prompt
from toolsift.base.jsonvalue import JsonObject
from toolsift.base.tokens import estimate_tokens


@dataclass
class Meter:
    model: ChatModel
    disclosed: DisclosedTools
    steps: int = 0
    usage: Usage = field(default_factory=Usage)
    _estimate: Callable[[str], int] = field(default_factory=lambda: cache(estimate_tokens))
    _scale: float = 1.0
    """The model's own count over our estimate, where its tokenizer is the costlier."""

    async def converse(self, schema: JsonObject | None = None) -> Reply:
        """The model's next turn. Its text reaches the user unless a schema constrains it."""
        prompt = self._fitted(schema)
        reply = await self.ask(prompt, spoken=schema is None)
        self._scale = min(2.0, max(1.0, reply.usage.prompt_tokens / self._size(prompt)))
        self.disclosed.conversation.messages.append(reply.message)
        if reply.ending == "refusal":
            raise Stop("refused", "The model declined the request.", reply.message.text)
        return reply

    async def ask(self, prompt: Prompt, *, spoken: bool = False) -> Reply:
        settings, emit = self.disclosed.settings, self.disclosed.emit
        estimate = self._size(prompt)
        if self.steps >= settings.max_steps:
            raise Stop("max_steps", f"No answer came in {self.steps} steps. Raise the limit.")
        if self.usage.total + estimate > settings.max_tokens:
            raise Stop(
                "max_tokens",
                f"The next step would pass the limit of {settings.max_tokens:,} tokens. Raise it.",
            )
        reply = await self.model.complete(prompt, (lambda t: emit(Text(t))) if spoken else None)
        usage = reply.usage
        if not usage.total:  # Some servers report none, and the limit must still hold.
            usage = Usage(estimate, self._size(Prompt("", (reply.message,))))
        self.steps += 1
        self.usage += usage
        emit(Replied(reply.message.text, tuple(map(asdict, reply.message.calls)), usage))
        return reply

    def _size(self, prompt: Prompt) -> int:
        return prompt_tokens(prompt, self._estimate)

    def _fitted(self, schema: JsonObject | None) -> Prompt:
        settings, conversation = self.disclosed.settings, self.disclosed.conversation
        system = "\n\n".join(filter(None, [system_prompt(settings), conversation.system_tools]))
        messages = tuple(conversation.messages)
        prompt = Prompt(system, messages, self.disclosed.definitions(), schema, settings.reply_room)
        room = int(settings.prompt_room / self._scale)
        if (size := self._size(prompt)) <= room:
            return prompt
        # Free a good deal at once, since each collapse costs the provider's cache.
        if count := conversation.collapse(size - room * 2 // 3):
            self.disclosed.emit(Collapsed(count))
        prompt = replace(prompt, messages=tuple(conversation.messages))
        if self._size(prompt) > room:
            raise Stop(
                "context_full",
                f"The conversation does not fit a context of {settings.context_tokens:,} tokens. "
                "Start a new one, lower results.max_tokens, or state a larger context.",
            )
        return prompt
