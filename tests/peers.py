"""The official servers and clients that `scripts/install-peers` puts in .tools/."""

import os

from tests.needs import TOOLS, need

BIN = TOOLS / "bin"
NODE_MODULES = TOOLS / "peers-npm" / "node_modules"
CURE = "run scripts/install-peers"

_NODE_SERVERS = ("filesystem", "memory", "everything")


def node():
    need("mcp-server-everything", BIN, cure=CURE)
    return str(need("node", BIN, cure=CURE))


def server(name, *args, env=None):
    """The config entry of filesystem, memory, everything, git, time or fetch."""
    program = str(need(f"mcp-server-{name}", BIN, cure=CURE))
    command = [node(), os.path.realpath(program)] if name in _NODE_SERVERS else [program]
    entry = {"command": command[0], "args": [*command[1:], *map(str, args)]}
    if env:
        entry["env"] = {key: str(value) for key, value in env.items()}
    return entry


def filesystem(folder):
    return server("filesystem", folder)


def memory(file):
    return server("memory", env={"MEMORY_FILE_PATH": file})


def git(repository):
    return server("git", "--repository", repository)
