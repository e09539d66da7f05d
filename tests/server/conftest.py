import pytest


@pytest.fixture(scope="module", autouse=True)
def _lexical_search():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOOLSIFT_MODEL", "none")
        yield
