"""Real servers for tests to talk to."""

import json
import sys
from pathlib import Path

FOLDER = Path(__file__).parent


def scripted_entry(**options):
    """A config entry that runs `scripted.py`, whose docstring lists the options."""
    arguments = ["-S", str(FOLDER / "scripted.py"), json.dumps(options, default=str)]
    return {"command": sys.executable, "args": arguments}


def recorded(path, method=None):
    """What a scripted server with `record=path` has received. Each start is a "start"."""
    lines = Path(path).read_text().split("\n")[:-1] if Path(path).exists() else []
    return [event for event in map(json.loads, lines) if method in (None, event.get("method"))]
