"""What the adapters share: their settings, retries, and a provider's errors in plain words."""

import asyncio
import os
import random
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from toolsift.agent.chat import Message, OnText, Prompt, Reply
from toolsift.base.errors import InputError, ModelError, missing_extra
from toolsift.base.jsonvalue import JsonObject, as_object

FIRST_RETRY_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 8

_CURES = {
    401: "Check the API key.",
    403: "Check that the API key may use this model.",
    404: "Check the model's name and the base URL.",
    429: "The rate limit outlasted every retry. Wait, then try again.",
}
_MAX_DETAIL = 400
_PASSING = re.compile(r"overloaded|rate_limit|server_error|api_error|unavailable|\b(429|5\d\d)\b")
_ABOUT_IMAGES = re.compile(r"image|vision|multi-?modal|content must be a string", re.IGNORECASE)
_NO_IMAGES = "[not shown: this model refused the images]"


class Overloaded(ModelError):
    """A passing fault that came inside a stream, where the SDKs do not retry."""


@dataclass(frozen=True, slots=True)
class Endpoint:
    provider: str
    model: str
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    options: JsonObject = field(default_factory=dict)
    """More fields for each request's body, such as `temperature`."""
    retries: int = 4
    timeout: float = 600
    effort: str | None = None

    @property
    def host(self) -> str:
        return urlsplit(self.base_url or f"https://api.{self.provider}.com").hostname or ""

    def connect(self, client_class: str) -> Any:
        """The SDK's client. It waits and retries on a rate limit, as `Retry-After` asks."""
        try:
            sdk = import_module(self.provider)
        except ImportError:
            raise InputError(missing_extra("This model", self.provider)) from None
        return getattr(sdk, client_class)(
            base_url=self.base_url,
            api_key=self.api_key or "none",  # The SDKs insist on one; local servers ignore it.
            max_retries=self.retries,
            timeout=self.timeout,
        )

    def with_options(self, body: JsonObject) -> JsonObject:
        """An option that is an object adds to the body's own, such as `reasoning`."""
        options = {
            key: {**as_object(body.get(key)), **value} if isinstance(value, dict) else value
            for key, value in self.options.items()
        }
        return {**body, "extra_body": options}

    @contextmanager
    def explained(self) -> Iterator[None]:
        import httpx2

        sdk = import_module(self.provider)
        try:
            yield
        except (sdk.APITimeoutError, httpx2.TimeoutException):
            raise self.error(f"sent nothing for {self.timeout:g} s. Try again.") from None
        except (sdk.APIConnectionError, httpx2.TransportError):
            raise self.error(
                "could not be reached, or hung up. Check the base URL and that its server runs."
            ) from None
        except sdk.APIError as error:
            if (status := getattr(error, "status_code", 200)) == 200:
                body = as_object(error.body)
                raise self.stream_error(
                    {"message": error.message, **as_object(body.get("error", body))}
                ) from None
            cure = _CURES.get(status, "")
            raise self.error(f"failed: {error.message[:_MAX_DETAIL].rstrip('.')}. {cure}") from None
        except ValueError:
            raise self.error("sent a reply that cannot be read. Check the base URL.") from None

    def error(self, what: str) -> ModelError:
        place = f" at {urlsplit(self.base_url).netloc.rpartition('@')[2]}" if self.base_url else ""
        message = f"{self.model}{place} {what}".strip()
        return ModelError(message.replace(self.api_key, "***") if self.api_key else message)

    def stream_error(self, stated: JsonObject) -> ModelError:
        error = self.error(f"failed: {str(stated.get('message'))[:_MAX_DETAIL]}")
        passing = _PASSING.search(f"{stated.get('type')} {stated.get('code')}")
        return Overloaded(f"{str(error).rstrip('.')}. Wait, then try again.") if passing else error

    def unfinished(self) -> ModelError:
        return self.error("ended its stream before the reply was whole. Check its server's log.")


class Adapter(ABC):
    """Holds the SDK's client, and what this model has turned out to refuse.

    No table says which models take images, so they are sent until one is refused.
    """

    def __init__(self, endpoint: Endpoint, client: Any) -> None:
        self.name = endpoint.model
        self._endpoint = endpoint
        self._client = client
        self._takes_images = True

    @abstractmethod
    async def _stream(self, prompt: Prompt, on_text: OnText) -> Reply:
        """One request. It may raise the SDK's errors."""

    async def complete(self, prompt: Prompt, on_text: OnText | None = None) -> Reply:
        retries, spoke = 0, False

        def speak(text: str) -> None:
            nonlocal spoke
            if text and on_text:
                spoke = True
                on_text(text)

        while True:
            if not self._takes_images:
                prompt = replace(prompt, messages=tuple(map(_without_images, prompt.messages)))
            try:
                with self._endpoint.explained():
                    return await self._stream(prompt, speak)
            except Overloaded:
                if retries >= self._endpoint.retries:
                    raise
                pause = min(FIRST_RETRY_SECONDS * 2**retries, _LONGEST_RETRY_SECONDS)
                await asyncio.sleep(pause * random.uniform(0.75, 1))
                retries += 1
            except ModelError as error:
                has_images = any(message.images for message in prompt.messages)
                if not (has_images and _ABOUT_IMAGES.search(str(error).removeprefix(self.name))):
                    raise
                self._takes_images = False
            if spoke:
                speak("\n")  # What was said cannot be taken back, so the new try starts a line.
                spoke = False

    async def aclose(self) -> None:
        await self._client.close()


def _without_images(message: Message) -> Message:
    text = f"{message.text}\n{_NO_IMAGES}"
    return replace(message, text=text, images=()) if message.images else message


def from_environment(provider: str, what: str) -> str | None:
    return os.environ.get(f"{provider.upper()}_{what}", "").strip() or None
