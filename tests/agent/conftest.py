from contextlib import AsyncExitStack, aclosing

import pytest

from tests.agent.endpoint import ScriptedEndpoint
from tests.agent.shop import Shop
from toolsift.agent.loop import Agent
from toolsift.config import Config
from toolsift.toolbox import Toolbox


@pytest.fixture(autouse=True)
def _words_only(monkeypatch):
    monkeypatch.setenv("TOOLSIFT_MODEL", "none")
    for provider in ("OPENAI", "ANTHROPIC"):
        monkeypatch.delenv(f"{provider}_API_KEY", raising=False)
        monkeypatch.delenv(f"{provider}_BASE_URL", raising=False)
    monkeypatch.delenv("TOOLSIFT_CHAT_MODEL", raising=False)


@pytest.fixture
def endpoint():
    with ScriptedEndpoint() as served:
        yield served


@pytest.fixture(params=["openai", "openai-responses", "anthropic"])
def provider(request):
    return request.param


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
async def stack():
    async with AsyncExitStack() as opened:
        yield opened


@pytest.fixture
def make_agent(stack, endpoint, shop):
    async def make(*steps, provider="openai", config=None, catalog=None, more=(), **settings):
        endpoint.play(*steps)
        functions = () if catalog else [*shop.functions, *more]
        toolbox = Toolbox(Config.model_validate(config or {}), catalog=catalog, functions=functions)
        await stack.enter_async_context(toolbox)
        model = await stack.enter_async_context(aclosing(endpoint.model(provider)))
        return Agent(toolbox, model, **{"intent": False, **settings})

    return make
