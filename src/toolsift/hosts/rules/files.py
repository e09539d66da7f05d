"""What the hosts' settings have in common: scopes, hooks, and agents in Markdown."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject, as_object, compact
from toolsift.config.chain import split_command
from toolsift.config.dialects import texts_in
from toolsift.config.document import dig, read_document
from toolsift.hosts.hostfile import read_bytes
from toolsift.hosts.locations import Location
from toolsift.hosts.rules.model import (
    ANY_SERVER,
    HostRules,
    Naming,
    Reach,
    Rule,
    unless_general,
    whole,
)

_MAX_SCRIPT_BYTES = 2**20
_TOOL_EVENT = re.compile(r"Tool(?!Batch|Selection)|Permission")
_REGEX_PART = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?<?[:=!]|\{[\d,]+\}|.", re.DOTALL)
_BUILT_IN_TOOLS = (
    *("read_file", "read_many_files", "write_file", "replace", "edit", "glob", "grep_search"),
    *("list_directory", "run_shell_command", "web_fetch", "shell", "apply_patch", "exec_command"),
)


@dataclass(frozen=True, slots=True)
class Layer:
    """One file of settings."""

    path: Path
    data: JsonObject
    project: Path | None = None

    def texts(self, *keys: str) -> list[str]:
        return texts_in(dig(self.data, *keys))


def layers(
    host: HostRules, naming: Naming, paths: Iterable[Path], project: Path | None = None
) -> list[Layer]:
    """The files that exist. A damaged one may hold any rule about the servers that it names."""
    found = []
    for path in filter(os.path.isfile, paths):
        try:
            found.append(Layer(path, read_document(path).data, project))
        except InputError:
            text = text_of(path)
            reach = _either(naming.mentions(text), quoted_in(text))
            host.rules.append(Rule("other", reach, path, "Text that cannot be parsed"))
    return found


def data_of(path: Path) -> JsonObject:
    return read_document(path).data if os.path.isfile(path) else {}  # noqa: PTH113


def text_of(path: Path) -> str:
    """Enough to look for a name in, whatever the encoding."""
    return re.sub(r"\r\n?", "\n", read_bytes(path).replace(b"\0", b"").decode(errors="ignore"))


def files_in(folder: Path, *patterns: str) -> list[Path]:
    return list(
        filter(os.path.isfile, (path for one in patterns for path in sorted(folder.glob(one))))
    )


def projects_of(location: Location, known: Iterable[str]) -> list[Path]:
    """Where a location's servers run: its own project, or each that the host has been used in."""
    here = location.project or Path.cwd()
    root = next((one for one in (here, *here.parents) if os.path.exists(one / ".git")), here)  # noqa: PTH110
    folders = [here, *(one for one in here.parents if one.is_relative_to(root))]
    folders += [] if location.project else map(Path, known)
    return [folder for folder in dict.fromkeys(folders) if folder != Path.home()]


def system_folder(linux: str, mac: str, windows: str, root: str = "ProgramData") -> Path:
    """Where an administrator puts a host's settings."""
    if sys.platform == "win32":
        return Path(os.environ.get(root, f"C:/{root}"), windows)
    return Path("/Library/Application Support", mac) if sys.platform == "darwin" else Path(linux)


def quoted_in(text: str) -> Reach:
    return lambda server: ["*"] if re.search(rf"""["']{re.escape(server)}["']""", text) else []


def _either(*reaches: Reach) -> Reach:
    return lambda server: [tool for reach in reaches for tool in reach(server)]


def add_hooks(host: HostRules, naming: Naming, layer: Layer) -> None:
    """A hook is about a server if its matcher singles it out, or if it or its script names it."""
    for event, groups in as_object(dig(layer.data, "hooks")).items():
        for group in groups if isinstance(groups, list) else ():
            matcher = "".join(texts_in(dig(group, "matcher")))
            reaches = [naming.mentions(compact(group))]
            hooks = hooks if isinstance(hooks := dig(group, "hooks"), list) else []
            reaches += [whole(name) for hook in hooks for name in texts_in(dig(hook, "server"))]
            if event.startswith("Elicitation"):
                reaches += [whole(name.strip()) for name in matcher.split("|")]
            elif _TOOL_EVENT.search(event):
                if matcher in ("", "*") or _matches(matcher, naming.form.format(ANY_SERVER) + "zq"):
                    is_guard = event.startswith(("Pre", "Before", "PermissionRequest"))
                    text = compact(group) + scripts_in(hooks, layer)
                    reaches.append(_script_reach(text, naming, is_guard))
                    host.general_hooks += [layer.path] * is_guard
                else:
                    reaches.append(_matcher_reach(matcher, naming))
            what = f"A {event} hook"
            host.rules.append(Rule("other", _either(*reaches), layer.path, what, layer.project))


def _script_reach(text: str, naming: Naming, is_guard: bool) -> Reach:
    """For a hook that sees every call. Behind the gateway it would see other names and inputs."""
    named = re.findall(r"mcp__?([A-Za-z0-9]?)", text)
    if is_guard and "" in named and re.search(r"tool_name|tool_input|mcp_context", text):
        return lambda server: ["*"]  # It judges the calls of servers that it does not name.
    return _either(naming.mentions(text), *[quoted_in(text)] * bool(named))


def scripts_in(hooks: list[Any], layer: Layer) -> str:
    """The text of the files that these hooks' commands name."""
    project, texts = layer.project or Path.cwd(), []
    for hook in hooks:
        words = split_command(" ".join(texts_in(dig(hook, "command"))))
        for word in (*words, *texts_in(dig(hook, "args"))):
            word = re.sub(r"\$\{?\w+_PROJECT_DIR\}?", lambda _: str(project), word)
            word = re.sub(
                r"\$\{?(\w+_ROOT|extensionPath)\}?", lambda _: str(layer.path.parents[1]), word
            )
            word = os.path.expanduser(os.path.expandvars(word))  # noqa: PTH111
            for path in {project / word, layer.path.parent / word}:
                if os.path.isfile(path) and path.stat().st_size <= _MAX_SCRIPT_BYTES:  # noqa: PTH113
                    texts.append(text_of(path))
    return "\n".join(texts)


def _matches(regex: str, name: str, *, at_start: bool = False) -> bool:
    try:
        return bool((re.match if at_start else re.search)(regex, name))
    except re.error:
        return False


def _matcher_reach(matcher: str, naming: Naming) -> Reach:
    """Whether a regex could match a server's tool. The tools are not known: in doubt, it could."""
    try:
        re.compile(matcher)
    except re.error:  # JavaScript's syntax is wider than Python's.
        return lambda server: ["*"]
    if naming.exact_lists and re.fullmatch(r"[\w|, -]+", matcher):
        return _either(*(naming.glob(name) for name in re.split(r"[|, ]+", matcher)))
    branches: list[list[str]] = [[]]
    depth = 0
    for part in _REGEX_PART.findall(matcher):
        depth += part.startswith("(") - (part == ")")
        if part == "|" and not depth:
            branches.append([])
        else:
            branches[-1].append(part)

    def reach(server: str) -> list[str]:
        fits = (_may_match(one, prefix) for one in branches for prefix in naming.prefixes(server))
        return ["*"] if any(fits) else []

    return reach


def _may_match(parts: list[str], prefix: str) -> bool:
    regex = "".join(parts).strip()
    # With each letter allowed to meet the end, a regex matches whatever a match can start with.
    partial = "".join(part if part[0] in "()|*+?^${" else f"(?:{part}|$)" for part in parts)
    if not regex or _matches(partial, prefix, at_start=True) or _matches(regex, prefix):
        return bool(regex)
    # Unanchored, it could match inside any tool's name, unless it is meant for the host's own.
    is_for_built_ins = re.match(r"[(?:]*[A-Z]", regex) or any(
        _matches(regex, name, at_start=True) for name in _BUILT_IN_TOOLS
    )
    return not (is_for_built_ins or regex.lstrip("(").startswith("^") or "mcp" in regex)


def front_matter(path: Path) -> str:
    found = re.match(r"\ufeff?\s*---[ \t]*\n(.*?\n)---", text_of(path), re.DOTALL)
    return found[1] if found else ""


def agents_in(folder: Path, naming: Naming, project: Path | None = None) -> Iterator[Rule]:
    """Agents, skills and commands: each may list tools, servers and hooks of its own."""
    for path in files_in(folder, "agents/**/*.md", "skills/*/SKILL.md", "commands/**/*.md"):
        head = re.sub(r"(?m)^description:.*\n(?:[ \t].*\n)*", "", front_matter(path))
        yield Rule("other", named_in(head, naming), path, "The list of tools", project)


def named_in(text: str, naming: Naming) -> Reach:
    patterns = re.findall(r"mcp_[\w*.-]+", text.replace(".*", "*"))
    listed = re.search(r"(?m)^mcp_?[sS]ervers:(.*\n(?:[ \t-].*\n)*)", text)
    servers = re.findall(r"[\w.-]+", listed[1]) if listed else []
    return _either(*(unless_general(naming.glob(one)) for one in patterns), *map(whole, servers))
