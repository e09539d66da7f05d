"""An OpenAI-compatible embeddings endpoint that serves the real default model."""

import threading
from functools import lru_cache

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.servers.serving import Served
from toolsift.config.sections.toolbox import SearchSettings
from toolsift.search.models.choice import load_embedder
from toolsift.search.models.files import ENGLISH

KEY = "sk-test-0123456789"


@lru_cache(maxsize=1000)
def _vector(text):
    embedder = load_embedder(ENGLISH, SearchSettings(), lambda: None)
    return embedder.embed([text], query=False)[0].tolist()


class Endpoint(Served):
    def __init__(self):
        self.texts = []
        self.failure = None
        self.open = threading.Event()
        self.open.set()
        route = Route("/v1/embeddings", self._embed, methods=["POST"])
        super().__init__(lambda origin: Starlette(routes=[route]))

    def settings(self, **changes):
        stated = {"model": "served", "base_url": f"{self.origin}/v1", "api_key": KEY}
        return SearchSettings(**{**stated, **changes})

    async def _embed(self, request):
        texts = (await request.json())["input"]
        await run_in_threadpool(self.open.wait, 60)
        if request.headers.get("authorization") != f"Bearer {KEY}":
            return JSONResponse({"error": request.headers.get("authorization")}, 401)
        if self.failure:
            return self.failure
        self.texts += texts
        data = [{"index": n, "embedding": _vector(text)} for n, text in enumerate(texts)]
        return JSONResponse({"data": data[::-1]})
