"""Outside programs that some tests drive."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
TOOLS = ROOT / ".tools"


def need(program, *folders, cure):
    """The program's path, from `folders` or PATH. A missing one skips the test, but fails CI."""
    path = os.pathsep.join([*map(str, folders), os.environ.get("PATH", "")])
    if found := shutil.which(program, path=path):
        return Path(found)
    stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return stop(f"{program} is not installed: {cure}")
