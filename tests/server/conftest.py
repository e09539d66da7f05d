import pytest

from tests.server.harness import Web


@pytest.fixture
async def web():
    async with Web() as client:
        yield client


@pytest.fixture(scope="module", autouse=True)
def _lexical_search():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOOLSIFT_MODEL", "none")
        yield
