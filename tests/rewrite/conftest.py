import pytest

from tests.agent.endpoint import ScriptedEndpoint


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLSIFT_MODEL", "none")
    monkeypatch.delenv("TOOLSIFT_CHAT_MODEL", raising=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def endpoint():
    with ScriptedEndpoint() as endpoint:
        yield endpoint
