import os
from pathlib import Path

import pytest
from hypothesis import settings

from toolsift.server.shared import control

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Models stay in the real hub cache while each test gets a home folder of its own.
_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
os.environ.setdefault("TOOLSIFT_IDLE_EXIT", "30")
os.environ.setdefault("HF_HOME", f"{_cache}/huggingface")


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


def _move_home(patch, folder):
    for name in ("HOME", "USERPROFILE"):
        patch.setenv(name, str(folder))
    patch.setenv("TOOLSIFT_HOME", str(folder / "toolsift"))
    patch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "APPDATA", "LOCALAPPDATA", "CODEX_HOME"):
        patch.delenv(name, raising=False)
    for name in ("COPILOT_HOME", "OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "CLAUDE_CONFIG_DIR"):
        patch.delenv(name, raising=False)
    for name in ("GEMINI_CLI_HOME", "QWEN_HOME", "TOOLSIFT_CONFIG"):
        patch.delenv(name, raising=False)


@pytest.fixture(scope="session", autouse=True)
def _session_home(tmp_path_factory):
    """Keeps fixtures of a wider scope out of the real home folder too."""
    with pytest.MonkeyPatch.context() as patch:
        _move_home(patch, tmp_path_factory.mktemp("session-home"))
        yield


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    _move_home(monkeypatch, folder)
    yield folder
    # A shared gateway outlives its windows, under this home or one that the test chose.
    for home in {folder / "toolsift", Path(os.environ.get("TOOLSIFT_HOME", folder))}:
        for socket in home.glob("run/*.sock") if home.is_relative_to(folder.parent) else ():
            control.ask(socket, "stop")
