"""An OpenAI-compatible embeddings endpoint."""

import time
from collections.abc import Sequence

import httpx2
import numpy as np

from toolsift.base.errors import ModelError
from toolsift.base.jsonvalue import decode, digest, encode
from toolsift.config.sections.toolbox import SearchSettings
from toolsift.search.models.embedder import Floats, unit

_QUERY_SECONDS = 5
_TOOLS_SECONDS = 30
_RETRY_PAUSES = (0.5, 2.0)
_PASSING = (408, 429, 500, 502, 503, 504)


class EndpointEmbedder:
    def __init__(self, model: str, settings: SearchSettings) -> None:
        self._model = model
        self._url = f"{str(settings.base_url).rstrip('/')}/embeddings"
        self._prefixes = (settings.tool_prefix or "", settings.query_prefix or "")
        self._headers = {"Content-Type": "application/json"}
        if settings.api_key:
            self._headers["Authorization"] = f"Bearer {settings.api_key.strip()}"
        self._client = httpx2.Client()
        self.name = f"{model}#{digest([self._url, self._prefixes])[:12]}"

    def embed(self, texts: Sequence[str], *, query: bool) -> Floats:
        # The API refuses an empty text.
        inputs = [self._prefixes[query] + text or "." for text in texts]
        body = encode({"model": self._model, "input": inputs, "encoding_format": "float"})
        reply = self._post(body, _QUERY_SECONDS if query else _TOOLS_SECONDS)
        # Somebody is waiting for a query, and words alone can answer it.
        for pause in () if query else _RETRY_PAUSES:
            if reply.status_code in _PASSING:
                time.sleep(pause)
                reply = self._post(body, _TOOLS_SECONDS)
        if reply.status_code != 200:
            # The body is left out: some endpoints quote the key in it.
            raise ModelError(
                f"the embeddings endpoint answered {reply.status_code}; "
                "check search.base_url, search.model and search.api_key"
            )
        return _vectors_in(reply.content, len(texts))

    def _post(self, body: bytes, seconds: float) -> httpx2.Response:
        try:
            return self._client.post(
                self._url, content=body, headers=self._headers, timeout=seconds
            )
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            raise ModelError(
                f"the embeddings endpoint could not be reached ({type(error).__name__}); "
                "check search.base_url"
            ) from None


def _vectors_in(content: bytes, count: int) -> Floats:
    try:
        entries = sorted(decode(content)["data"], key=lambda entry: entry.get("index", 0))
        vectors = np.array([entry["embedding"] for entry in entries], np.float32)
        if (
            vectors.ndim == 2
            and len(vectors) == count
            and vectors.size
            and np.isfinite(vectors).all()
        ):
            return unit(vectors)
    except (ValueError, TypeError, KeyError, AttributeError):
        pass
    raise ModelError("the embeddings endpoint did not answer with one vector for each text")
