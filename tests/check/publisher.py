"""A healthy publishing server and its workflow, for a test to spoil in one way."""

import json
import sys
from pathlib import Path

import yaml
from typer.testing import CliRunner

from toolsift.cli.main import app


def tool(name, *required, reads=False, **more):
    schema = {"type": "object", "properties": {key: {"type": "string"} for key in required}}
    annotations = {"readOnlyHint": reads}
    definition = {"inputSchema": {**schema, "required": required}, "annotations": annotations}
    return {"name": name, **definition, **more}


def reply(payload, **more):
    text = payload if isinstance(payload, str) else json.dumps(payload)
    return {"content": [{"type": "text", "text": text}], **more}


def toolsift(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


class Publisher:
    def __init__(self, folder):
        self.folder = folder
        self.tools = {}
        self.add(tool("scan_portfolio", reads=True), tool("get_article", "id", reads=True))
        self.add(tool("publish_article", "article_id"))
        self.replies = {
            "scan_portfolio": reply({"scan_id": "s-1"}),
            "get_article": reply({"id": "a-17", "title": "Winter timetable"}),
            "publish_article": reply("Published."),
        }
        self.script = {"instructions": ""}
        program = ["-S", str(Path(__file__).with_name("canned.py")), "script.json", "calls"]
        self.entry = {"command": sys.executable, "args": program, "protocol": "legacy"}
        self.config = {"mcpServers": {"publisher": self.entry}, "search": {"model": "none"}}
        self.workflow = {
            "server": "publisher",
            "needs": [{"tool": "publish_article", "arguments": ["article_id"]}],
            "invoke": {"tool": "scan_portfolio", "arguments": {}},
            "identify": {"tool": "get_article", "arguments": {"id": "a-17"}, "equals": "a-17"},
            "read": {"invoke": ["scan_id"], "identify": ["title"]},
            "prerequisites": [{"name": "editor approval", "owner": "human"}],
        }
        self.config_file = folder / "toolsift.yaml"
        self.workflow_file = folder / "workflow.yaml"

    def add(self, *tools):
        self.tools.update((one["name"], one) for one in tools)

    def says(self, message):
        self.replies["scan_portfolio"] = reply({"scan_id": "s-1", "message": message})

    def declares(self, *prerequisites):
        self.workflow["prerequisites"] += prerequisites

    def write(self):
        script = {**self.script, "tools": list(self.tools.values()), "replies": self.replies}
        (self.folder / "script.json").write_text(json.dumps(script))
        self.config_file.write_text(yaml.safe_dump(self.config))
        self.workflow_file.write_text(yaml.safe_dump(self.workflow))

    def run(self, *arguments):
        self.write()
        return toolsift(*arguments, "--config", self.config_file)

    def check(self, *flags):
        return Checked(self.run("check", self.workflow_file, "--json", *flags))

    @property
    def calls(self):
        record = self.folder / "calls"
        return record.read_text().split() if record.exists() else []


class Checked:
    def __init__(self, run):
        assert run.stdout, run.stderr
        self.exit_code = run.exit_code
        self.report = json.loads(run.stdout)
        self.statuses = " ".join(gate["status"] for gate in self.report["gates"])

    def evidence(self, gate):
        return "\n".join(self.report["gates"][gate - 1]["evidence"])
