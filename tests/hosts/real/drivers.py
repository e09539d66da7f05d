"""The five real hosts, each run headless with an empty environment and a home of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import tomlkit

from tests.config.files import put
from tests.hosts import probe
from tests.needs import TOOLS

PATH = [Path(sys.executable).parent, TOOLS / "hosts-npm/node_modules/.bin", TOOLS / "node/bin"]
SHELL = {"AWS_PROFILE": "staging", "KUBECONFIG": "/kube", "SHOP_TOKEN": "shop-secret"}
"""What the user's shell holds beside the host's own variables."""


class Host:
    """One user of one host: a home, a project to work in, and a log of the calls that ran."""

    name = program = file = ""
    section, prefix = "mcpServers", "mcp__{}__"
    unasked = ()
    """The flags with which a user lets every call run that no rule stops."""
    patience = ()
    """The fields of an entry that make the host wait longer for a server on a busy machine."""

    def __init__(self, folder, model):
        self.model, self.home, self.project = model, folder / "home", folder / "project"
        self.path, self.log = self.home / self.file, folder / "calls.log"
        self.env = SHELL | {"HOME": str(self.home), "HF_HUB_OFFLINE": "1"}
        self.env["PATH"] = os.pathsep.join([*map(str, PATH), "/usr/bin", "/bin"])
        self.home.mkdir()
        self.project.mkdir()
        self.shell("git", "init", "--quiet")
        self.set_up()

    def shell(self, *words, check=True):
        done = subprocess.run(
            [str(word) for word in words],
            env=self.env | {"PWD": str(self.project)},
            cwd=self.project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    def command(self, name):
        return [sys.executable, "-IS", probe.__file__, name, str(self.log)]

    def entry(self, name):
        program, *args = self.command(name)
        return {"command": program, "args": args}

    def init(self):
        """Its report on this host. `doctor` follows, as in the README, and caches the listings."""
        [report] = json.loads(self.shell("toolsift", "init", "--yes", "--json").stdout)["hosts"]
        if report["moves"]:
            self.shell("toolsift", "doctor")
        return report

    def serve_with(self, *flags):
        """Add flags to the `serve` command that `init` wrote."""
        syntax = tomlkit if self.path.suffix == ".toml" else json
        entry = syntax.loads(self.path.read_text())[self.section]["toolsift"]
        key = "args" if "args" in entry else "command"
        self.configure({self.section: {"toolsift": {key: [*entry[key], *flags]}}})

    def tool(self, server, name):
        return self.prefix.format(server) + name

    def direct(self, *names):
        """A call of each `server.tool`, as the host names it."""
        return [(self.tool(*name.split(".")), {}) for name in names]

    def own(self, tool, **arguments):
        """A call of one of the gateway's listed tools."""
        return self.tool("toolsift", tool), arguments

    def behind(self, tool, *names):
        return [self.own(tool, name=name.replace(".", "__"), arguments={}) for name in names]

    def chat(self, script, *flags):
        """Have the model make these calls. Returns those that reached a server."""
        if self.patience:
            servers = json.loads(self.path.read_text())[self.section]
            self.configure({self.section: {name: dict(self.patience) for name in servers}})
        self.log.write_text("")
        self.model.play(script)
        done = self.shell(self.program, *self.prompt(*flags), check=False)
        assert self.model.requests, done.stdout + done.stderr
        return self.log.read_text().split()

    def configure(self, settings, path=None):
        """Lay settings over those of a file, as its user would."""
        path = path or self.path
        syntax = tomlkit if path.suffix == ".toml" else json
        old = syntax.loads(path.read_text()) if path.exists() else {}
        new = _merged(old.unwrap() if hasattr(old, "unwrap") else old, settings)
        put(path, tomlkit.dumps(new) if syntax is tomlkit else json.dumps(new, indent=2))


def _merged(old, new):
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: _merged(old.get(key), value) for key, value in new.items()}


class ClaudeCode(Host):
    name, program, file = "claude-code", "claude", ".claude.json"
    unasked = ("--allowedTools", "mcp__toolsift,mcp__probe,mcp__web")

    def set_up(self):
        self.env |= {"ANTHROPIC_API_KEY": "x", "ANTHROPIC_BASE_URL": self.model.url}
        self.env |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        # Left alone, it sends its first request after some seconds, with or without its servers.
        self.env |= dict.fromkeys(("MCP_TIMEOUT", "MCP_CONNECT_TIMEOUT_MS"), "300000")
        self.env |= {"MCP_CONNECTION_NONBLOCKING": "false"}
        self.configure({"projects": {str(self.project): {"hasTrustDialogAccepted": True}}})

    def add(self, name, url=None):
        how = (
            ["-t", "http", name, url] if url else [name, "-e", "GIVEN=1", "--", *self.command(name)]
        )
        self.shell("claude", "mcp", "add", "-s", "user", *how)

    def prompt(self, *flags):
        return "-p", "go", "--permission-mode", "default", *flags


class Codex(Host):
    name, program, file = "codex", "codex", ".codex/config.toml"
    section = "mcp_servers"
    unasked = ("--dangerously-bypass-approvals-and-sandbox",)

    def set_up(self):
        self.env["MOCK_KEY"] = "x"
        mock = {"name": "mock", "base_url": f"{self.model.url}/v1", "env_key": "MOCK_KEY"}
        self.configure({"model_provider": "mock", "model_providers": {"mock": mock}})
        self.configure({"analytics": {"enabled": False}, "features": {"plugins": False}})

    def add(self, name, url=None):
        how = ["--url", url] if url else ["--env", "GIVEN=1", "--", *self.command(name)]
        self.shell("codex", "mcp", "add", name, *how)

    def direct(self, *names):
        """Its models reach a deferred tool from JavaScript."""
        return [("exec", f"text(await tools.{name}({{}}))") for name, _ in super().direct(*names)]

    def prompt(self, *flags):
        # It does not wait for a server that is not required. The gateway's entry is left as it is.
        names = tomlkit.loads(self.path.read_text())["mcp_servers"].keys() - {"toolsift"}
        waits = [f"--config=mcp_servers.{name}.required=true" for name in names]
        return "exec", *waits, *flags, "go"


class Gemini(Host):
    name, program, file = "gemini", "gemini", ".gemini/settings.json"
    prefix, unasked = "mcp_{}_", ("--yolo",)

    def set_up(self):
        self.env |= {"GEMINI_API_KEY": "x", "GOOGLE_GEMINI_BASE_URL": self.model.url}
        self.env |= {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_NO_RELAUNCH": "true"}
        self.configure({"security": {"auth": {"selectedType": "gemini-api-key"}}})
        self.configure({"privacy": {"usageStatisticsEnabled": False}})

    def add(self, name, url=None):
        program, *args = self.command(name)
        how = ["-t", "http", name, url] if url else [name, program, "-e", "GIVEN=1", "--", *args]
        self.shell(self.program, "mcp", "add", "-s", "user", *how)

    def prompt(self, *flags):
        return "-m", "gemini-2.5-pro", *flags, "-p", "go"


class Qwen(Gemini):
    name, program, file = "qwen", "qwen", ".qwen/settings.json"
    prefix, patience = Host.prefix, (("discoveryTimeoutMs", 300_000),)

    def set_up(self):
        self.env |= {"OPENAI_API_KEY": "x", "OPENAI_BASE_URL": f"{self.model.url}/v1"}
        self.env |= {"OPENAI_MODEL": "mock"}
        self.configure({"privacy": {"usageStatisticsEnabled": False}})
        self.configure({"tools": {"approvalMode": "default"}})

    def direct(self, *names):
        """It defers a server's tools behind one of its own."""
        return [("tool_call", {"name": n, "arguments": {}}) for n, _ in super().direct(*names)]

    def prompt(self, *flags):
        return "--auth-type", "openai", *flags, "-p", "go"


class Opencode(Host):
    name, program, file = "opencode", "opencode", ".config/opencode/opencode.json"
    section, prefix, patience = "mcp", "{}_", (("timeout", 300_000),)

    def entry(self, name):
        return {"type": "local", "command": self.command(name)}

    def set_up(self):
        self.env |= {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_AUTOUPDATE": "1"}
        self.env |= {"npm_config_offline": "true"}
        options = {"baseURL": f"{self.model.url}/v1", "apiKey": "x"}
        mock = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
        self.configure({"provider": {"mock": mock}})

    def add(self, name, url=None):
        how = ["--url", url] if url else ["--env", "GIVEN=1", "--", *self.command(name)]
        self.shell("opencode", "mcp", "add", name, *how)

    def prompt(self, *flags):
        return "run", "--pure", "--title", "t", "-m", "mock/m", *flags, "go"


HOSTS = {host.name: host for host in (ClaudeCode, Codex, Gemini, Opencode, Qwen)}
