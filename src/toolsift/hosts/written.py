"""The text of the config that `init` writes for one host."""

import re
import textwrap
from pathlib import Path

import yaml

from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.config.dialects import CODEX
from toolsift.config.document import dig, parse_document
from toolsift.hosts.gateway import CODEX_MAX_BYTES
from toolsift.hosts.sites import Site


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # PyYAML leaves `1e3` bare, which YAML 1.2 reads as a number.
        style = '"' if re.match(r"-?[0-9]", data) or not data.isprintable() else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)


def first_text(site: Site) -> str:
    lines = [
        f"# The servers that {site.dialect.title} reaches through toolsift. Edit freely.",
        "# `toolsift doctor` checks them, and `toolsift init --undo` gives them back to the host.",
        "mode: search  # `direct` lists the tools themselves",
    ]
    if site.dialect is CODEX:
        lines += ["results:", f"  max_bytes: {CODEX_MAX_BYTES}  # Codex cuts longer results"]
    return "\n".join([*lines, "mcpServers:", ""])


def servers_in(path: Path, text: str) -> JsonObject:
    return as_object(dig(parse_document(path, text).data, "mcpServers"))


def with_servers(path: Path, text: str, servers: JsonObject) -> str:
    """The text with more servers at the head of its list, and its comments where they were."""
    if not servers:
        return text
    meant = servers_in(path, text) | servers
    block = yaml.dump(
        servers, Dumper=_Dumper, sort_keys=False, default_flow_style=False, allow_unicode=True
    )
    head = re.search(r"^mcp[-_]?servers: *(?:#.*)?\n", text, re.MULTILINE | re.IGNORECASE)
    if head:
        before, after = text[: head.end()], text[head.end() :]
        child = re.match(r"(?: *(?:#.*)?\n)*( +)\S", after)
        text = before + textwrap.indent(block, child[1] if child else "  ") + after
    if servers_in(path, text) != meant:
        raise InputError(f"Cannot add servers to {path}. Put `mcpServers:` on a line of its own.")
    return text
