"""Runs the commands of docs/journey.md, as they stand there, on its example."""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.agent.endpoint import say
from tests.needs import ROOT
from tests.rewrite.kit import draft, run
from toolsift.cli.common import ServerOptions

PAGE = ROOT / "docs/journey.md"


def command_lines():
    for kind, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", PAGE.read_text()):
        if kind == "sh":
            yield from block.replace("\\\n", "").splitlines()
        elif block.startswith("- name:"):
            yield from yaml.safe_load(block)[0]["run"].splitlines()


def model(body):
    name = re.search(r'Tool: \{"name":"(\w+)"', str(body))[1].replace("_", " ")
    if "test requests" in str(body):
        return say({"requests": [f"please {name}"]})
    return draft(use_when=f"the user wants to {name}.", requests=[f"can you {name}"])


@pytest.fixture
def started_once(monkeypatch):
    """FastMCP takes seconds to import. So but for one command, server.py runs in this process."""
    load = ServerOptions.load_config

    def loaded(options):
        config = load(options)
        here = {"instance": runpy.run_path("server.py")["mcp"]}
        change = {"startup_timeout": 300} if os.environ.get("AS_A_PROCESS") else here
        server = config.servers["tracker"].model_copy(update=change)
        return config.model_copy(update={"servers": {"tracker": server}})

    monkeypatch.setattr(ServerOptions, "load_config", loaded)


@pytest.mark.timeout(900)
@pytest.mark.usefixtures("started_once")
def test_the_page_leads_to_patched_source_outcome_tools_a_gain_and_a_ci_step(endpoint, monkeypatch):
    shutil.copytree(ROOT / "examples/tracker", ".", dirs_exist_ok=True)
    monkeypatch.delenv("TOOLSIFT_MODEL")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.play(model).base_url())
    monkeypatch.setenv("MODEL", "openai:scripted")
    printed = {}
    for line in command_lines():
        program, *words = shlex.split(os.path.expandvars(line))
        monkeypatch.setenv("AS_A_PROCESS", "yes" * ("--check" in words))
        if program == "toolsift":
            printed[line] = run(*words).stdout
        else:
            subprocess.run([program, *words], check=True)

    def output_of(part):
        return next(text for line, text in printed.items() if part in line)

    assert len(endpoint.requests) == 40
    assert "P303" in printed["toolsift lint"] and "P303" not in output_of("lint --overlay")
    assert "20 retired" in output_of("rewrite --check")
    assert 'Field(description="The time spent, in minutes.")' in Path("server.py").read_text()
    gain = re.search(r"(?m)^hit@1 .* \+(0\.\d+)", output_of("--compare"))
    assert gain and float(gain[1]) >= 0.05, output_of("--compare")
    assert len(json.loads(Path("tools.json").read_text())["composites"]) == 4
    answer = output_of("toolsift call")
    assert "Receipts" in answer and "Checkout" not in answer and "Logo" not in answer

    assert "names no proposal" in run("propose", "--force", "--keep", "task", code=2).stderr
    assert "after.json" in Path("toolsift-report.html").read_text()
    server = Path("server.py")
    patched = server.read_text()
    server.write_text(patched.replace('"data"', '"rows"'))
    run("diff", "tools.json")
    call = [line for line in command_lines() if line.startswith("toolsift call")][-1]
    assert "The reply has no `data`" in run(*shlex.split(call)[1:], code=1).stderr
    server.write_text(patched.replace("def get_page(page_id", "def get_page(page"))
    assert "search_and_read_pages" in run("diff", "tools.json", code=1).stdout
