import subprocess
import sys

import pytest

from tests.needs import ROOT
from tests.servers import recorded, scripted_entry
from tests.toolbox import toolbox

EXAMPLE = ROOT / "examples" / "orders"


def shop(record, second_tool="s__write", **settings):
    composite = {
        "description": "Note a size.",
        "parameters": {"size": {"type": "integer", "default": 10}},
        "steps": {
            "look": {"tool": "s__echo", "arguments": {"n": "{{ params.size }}"}},
            "note": {"tool": second_tool, "arguments": {"text": "size {{ look.n }}"}},
        },
        "replaces": "s__echo",
    }
    server = {**scripted_entry(record=record), "protocol": "legacy"}
    return toolbox(mcpServers={"s": server}, composites={"note_size": composite}, **settings)


def sent(record):
    calls = (call.get("params", call) for call in recorded(record, "tools/call"))
    return [(call["name"], call["arguments"]) for call in calls]


async def test_defaults_are_applied_and_the_server_gets_its_own_names(tmp_path):
    async with shop(tmp_path / "calls") as box:
        await box.ready(index=False)
        assert (await box.call("note_size", {"sise": 1})).failure == "invalid_arguments"
        assert (await box.call("s__echo", {})).is_error
        assert not (await box.call("note_size", {})).is_error
    assert sent(tmp_path / "calls") == [("echo", {"n": 10}), ("write", {"text": "size 10"})]


@pytest.mark.parametrize(("second", "risk"), [("s__echo", "read"), ("s__write", "write")])
async def test_a_composite_is_as_risky_as_its_riskiest_step(tmp_path, second, risk):
    async with shop(tmp_path / "calls", second) as box:
        await box.ready(index=False)
        assert box.risk(box.tools().get("note_size")) == risk
        result = await box.call("note_size", {}, read_only=True)
    assert result.failure == (None if risk == "read" else "not_read")


@pytest.mark.parametrize(
    "settings",
    [{"read_only": True}, {"policy": {"rules": [{"tools": "s__write", "action": "deny"}]}}],
)
async def test_a_composite_that_is_not_listed_cannot_be_called(tmp_path, settings):
    async with shop(tmp_path / "calls", **settings) as box:
        await box.ready(index=False)
        assert box.tools().get("note_size") is None
        assert (await box.call("note_size", {})).is_error
    assert sent(tmp_path / "calls") == []


def test_the_worked_example_saves_what_its_page_says(monkeypatch):
    monkeypatch.setenv("TOOLSIFT_MODEL", "none")
    command = [sys.executable, "-X", "utf8", EXAMPLE / "measure.py"]
    output = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    assert "| all five | 22 → 5 | 13 → 5 |" in output
    assert "15 tools" in output
    assert "→ 4 tools" in output
    assert output.partition("\n\n")[0] in (ROOT / "docs/measurements/composites.md").read_text(
        "utf-8"
    )
