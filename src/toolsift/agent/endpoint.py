"""What the adapters share: their settings, and a provider's errors in plain words."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from toolsift.base.errors import InputError, ModelError
from toolsift.base.jsonvalue import JsonObject

_CURES = {
    401: "Check the API key.",
    403: "Check that the API key may use this model.",
    404: "Check the model's name and the base URL.",
    429: "The rate limit outlasted every retry. Wait, then try again.",
}
_MAX_DETAIL = 400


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

    def connect(self, client_class: str) -> Any:
        """The SDK's client. It waits and retries on a rate limit, as `Retry-After` asks."""
        try:
            sdk = import_module(self.provider)
        except ImportError:
            raise InputError(
                f"This model needs the {self.provider} package. Install toolsift with that extra: "
                f"pip install '.[{self.provider}]' in its folder."
            ) from None
        return getattr(sdk, client_class)(
            base_url=self.base_url,
            api_key=self.api_key or "none",  # The SDKs insist on one; local servers ignore it.
            max_retries=self.retries,
            timeout=self.timeout,
        )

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
        except sdk.APIStatusError as error:
            cure = _CURES.get(error.status_code, "")
            raise self.error(f"failed: {error.message[:_MAX_DETAIL].rstrip('.')}. {cure}") from None
        except sdk.APIError as error:
            raise self.error(f"failed: {error.message[:_MAX_DETAIL]}") from None
        except ValueError:
            raise self.error("sent a reply that cannot be read. Check the base URL.") from None

    def error(self, what: str) -> ModelError:
        place = f" at {urlsplit(self.base_url).netloc.rpartition('@')[2]}" if self.base_url else ""
        message = f"{self.model}{place} {what}".strip()
        return ModelError(message.replace(self.api_key, "***") if self.api_key else message)

    def unfinished(self) -> ModelError:
        return self.error("ended its stream before the reply was whole. Check its server's log.")


def from_environment(provider: str, what: str) -> str | None:
    return os.environ.get(f"{provider.upper()}_{what}", "").strip() or None
