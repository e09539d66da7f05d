"""Config entries for the real servers that `scripts/install-servers` puts in .tools/."""

import os

from tests import peers
from tests.needs import need

CURE = "run scripts/install-servers"

# No telemetry, update check or feature flag is fetched or sent.
OFFLINE = {
    "DESKTOP_COMMANDER_DISABLE_TELEMETRY": "1",
    "DC_FLAG_URL": "data:application/json,{}",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "ORT_DISABLE_TELEMETRY": "1",
}


def servers(folder, home):
    """Twelve servers by name, which work in `folder` and keep their settings in `home`.

    Both must exist. The data is `folder`'s shop.db, warehouse.duckdb and memory.jsonl, each made
    if it is missing.
    """

    def python(program, *args):
        return {"command": str(need(program, peers.BIN, cure=CURE)), "args": [*map(str, args)]}

    def node(program, *args):
        script = os.path.realpath(need(program, peers.BIN, cure=CURE))
        return {"command": peers.node(), "args": [script, *map(str, args)]}

    chromium = need("chromium", cure="install Chromium")
    browser = ["--executable-path", chromium, "--headless", "--isolated", "--no-sandbox"]
    entries = {
        "fs": peers.filesystem(folder),
        "memory": peers.memory(folder / "memory.jsonl"),
        "git": peers.server("git"),
        "time": peers.server("time", "--local-timezone", "UTC"),
        "playwright": node("playwright-mcp", *browser),
        "desktop": node("desktop-commander", "--no-onboarding"),
        "thinking": node("mcp-server-sequential-thinking"),
        "excel": python("excel-mcp-server", "stdio"),
        "markitdown": python("markitdown-mcp"),
        "duckdb": python(
            "mcp-server-motherduck", "--db-path", folder / "warehouse.duckdb", "--read-write"
        ),
        "sqlite": python("mcp-server-sqlite", "--db-path", folder / "shop.db"),
        "word": python("word_mcp_server"),
    }
    return {
        name: entry
        | {"cwd": str(folder), "env": entry.get("env", {}) | OFFLINE | {"HOME": str(home)}}
        for name, entry in entries.items()
    }
