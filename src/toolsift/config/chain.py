"""Keeps a gateway from starting itself, without end."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from string import Template

from toolsift.base.errors import ConfigError
from toolsift.base.files import home
from toolsift.base.window import environ
from toolsift.config.keys import absolute
from toolsift.config.model import Config

CHAIN = "TOOLSIFT_CHAIN"
"""Holds the config paths of the gateways above this process."""

_ITSELF = "It is this gateway itself."
_ELSEWHERE = ("ssh", "docker", "podman", "kubectl", "wsl")
_PROGRAM = re.compile(
    r"(?:.*[/\\]|-m)?toolsift(?:\.(?:exe|cmd|bat|git|cli\.main)|[/\\]__main__\.py|[@=<>~\[:].*)?",
    re.IGNORECASE,
)


def above() -> list[str]:
    return [path for path in environ().get(CHAIN, "").split(os.pathsep) if path]


def chain_for_children(config_path: Path) -> dict[str, str]:
    return {CHAIN: os.pathsep.join([*above(), str(config_path)])}


def refuse_loop(config: Config) -> None:
    """For `serve`: stop if a gateway above this process serves the same file."""
    if str(config.path) in above():
        raise ConfigError(loop_message(config.path))


def loop_message(config_path: Path | None) -> str:
    return (
        f"A gateway that serves {config_path} started this one, so this one starts nothing. "
        "Remove the entry that runs toolsift from that file."
    )


def serve_arguments(words: Sequence[str]) -> list[str] | None:
    """What follows `serve`, if this command line starts a gateway by any launcher."""
    for position, word in enumerate(words):
        rest = list(words[position + 1 :])
        if _PROGRAM.fullmatch(word) and rest[:1] == ["serve"]:
            return rest[1:]
    for word in words:
        if "toolsift" in word and len(inner := split_command(word)) > 1:  # sh -c "..."
            found = serve_arguments(inner) if word not in inner else None
            if found is not None:
                return found
    return None


def split_command(line: str) -> list[str]:
    """Words with their quotes taken off. A backslash stays, as it does in Windows paths."""
    words = re.findall(r"""(?:"[^"]*"|'[^']*'|\S)+""", line)
    return [re.sub(r""""([^"]*)"|'([^']*)'""", r"\1\2", word) for word in words]


def option(arguments: Sequence[str], *names: str) -> str | None:
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        name, equals, value = word.partition("=")
        if name in names:
            return value if equals else following
    return None


def why_skipped(words: Sequence[str], env: dict[str, str], cwd: Path, own: Path) -> str | None:
    """A gateway with another config, a catalog or another machine is an upstream like any other."""
    arguments = serve_arguments(words)
    if arguments is None or Path(words[0]).stem in _ELSEWHERE:
        return None
    named = option(arguments, "--config", "-c") or env.get("TOOLSIFT_CONFIG")
    if not named:
        return _ITSELF if option(arguments, "--catalog") is None else None
    places = [
        absolute(Template(named).safe_substitute(environ()), folder) for folder in (cwd, own.parent)
    ]
    if any(os.path.realpath(place) in (str(own), *above()) for place in places):
        return _ITSELF
    if places[0].parent == written_configs_folder():
        return f"It is the gateway that `toolsift init` added. Its servers are in {places[0]}."
    return None


def written_configs_folder() -> Path:
    """Where `toolsift init` keeps a config for each host."""
    return home().absolute() / "configs"
