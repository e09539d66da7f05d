"""The files under examples/check, on the publishing example and the official servers."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import peers
from tests.check import wordings
from tests.check.publisher import Checked, toolsift
from tests.needs import ROOT

ALL_PASS = "pass pass pass pass pass"


@pytest.fixture
def enter(tmp_path, monkeypatch):
    folders = [Path(sys.executable).parent, peers.BIN, os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))

    def enter(name):
        if name != "publisher":
            peers.server(name)
        monkeypatch.chdir(shutil.copytree(ROOT / "examples" / "check" / name, tmp_path / name))

    return enter


def check(workflow="workflow.yaml", config="toolsift.yaml"):
    return Checked(toolsift("check", workflow, "--config", config, "--json"))


def test_the_publisher_is_stuck_until_it_can_save_a_plan(enter):
    enter("publisher")
    stuck = check()
    assert stuck.statuses == "pass pass pass pass fail"
    assert "A saved impact plan is needed next." in stuck.evidence(5)
    assert check("workflow-fixed.yaml", "toolsift-fixed.yaml").statuses == ALL_PASS


def test_filesystem(enter):
    enter("filesystem")
    with Path("notes/release.txt").open("a") as note:
        note.write("\n".join(text for text in wordings.SAID if isinstance(text, str)))
    assert check().statuses == ALL_PASS


def test_memory(enter):
    enter("memory")
    assert check().statuses == ALL_PASS


def test_git(enter):
    enter("git")
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    message = "Add files\n\nNext step: a signed plan is required before you commit."
    for arguments in (["init", "-b", "main"], ["add", "."], ["commit", "-m", message]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    assert check().statuses == ALL_PASS
