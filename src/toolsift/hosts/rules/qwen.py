"""Qwen Code: Gemini CLI's layout of settings, with Claude Code's form of rules."""

import re
from collections.abc import Iterator
from pathlib import Path

from toolsift.base.jsonvalue import decode
from toolsift.config.dialects import QWEN, user_folder
from toolsift.hosts.locations import Location
from toolsift.hosts.rules import files
from toolsift.hosts.rules.claude import allow_in, permission_rules
from toolsift.hosts.rules.files import Layer
from toolsift.hosts.rules.gemini import settings_layers, trusted_servers
from toolsift.hosts.rules.model import HostRules, Naming

NAMING = Naming("mcp__{}__")


def read(location: Location) -> HostRules:
    user = user_folder(QWEN)
    host = HostRules(allow=allow_in(location.path))
    system = files.system_folder("/etc/qwen-code", "QwenCode", "qwen-code")
    known = [*files.data_of(user / "trustedFolders.json"), *_chat_folders(user)]
    projects = files.projects_of(location, known)
    for layer in settings_layers(host, NAMING, user, system, "QWEN_CODE", projects):
        permissions = {
            "allow": [*layer.texts("permissions", "allow"), *layer.texts("tools", "allowed")],
            "ask": layer.texts("permissions", "ask"),
            "deny": [
                *layer.texts("permissions", "deny"),
                *layer.texts("tools", "exclude"),
                *layer.texts("tools", "disabled"),
            ],
        }
        is_followed = location.project or layer.path == location.path
        is_system = layer.project is None and layer.path != user / "settings.json"
        joined = Layer(layer.path, {"permissions": permissions}, layer.project)
        host.rules += permission_rules(
            joined, host.allow if is_followed and not is_system else None
        )
        host.rules += trusted_servers(layer, location, priority=0)
    return host


def _chat_folders(user: Path) -> Iterator[str]:
    """It keeps no list of projects, but each chat starts with its folder."""
    for chats in user.glob("projects/*/chats"):
        for path in files.files_in(chats, "*.jsonl")[:1]:
            with path.open(errors="ignore") as file:
                if found := re.search(r'"cwd": ?("(?:[^"\\]|\\.)*")', file.read(2**16)):
                    yield decode(found[1])
