"""The manual names only pages, sections, commands and flags that exist."""

import re
import shlex

import pytest
import typer.main

from tests.needs import ROOT
from toolsift.cli.main import app

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md")), *sorted(DOCS.glob("measurements/*.md"))]
FENCED = re.compile(r"(?ms)^```.*?^```")

pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def command_lines(page):
    blocks = "\n".join(FENCED.findall(page.read_text())).replace("\\\n", " ")
    shown = re.findall(r"(?m)^(?:\$ )?(?:scripts/run )?toolsift ([a-z].*)", blocks)
    return shown + re.findall(r"`toolsift ([a-z][^`]*)`", prose(page))


def leaf_command(words):
    command, words = typer.main.get_command(app), list(words)
    while command and words and hasattr(command, "get_command") and words[0][0].islower():
        command = command.get_command(None, words.pop(0))
    return command


@pages
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@pages
def test_commands_and_flags_exist(page):
    for line in command_lines(page):
        words = shlex.split(re.split(r" [|&;]", line)[0], comments=True)
        command = leaf_command(words)
        assert command, line
        known = {flag for option in command.params for flag in option.opts + option.secondary_opts}
        used = {word.partition("=")[0] for word in words if re.match(r"--\w|-\w$", word)}
        assert used <= known | {"--help"}, line


@pytest.mark.parametrize(
    ("index", "folder"), [(ROOT / "README.md", "docs/"), (DOCS / "measurements/README.md", "")]
)
def test_each_index_lists_every_page(index, folder):
    links = [
        f"({folder}{page.name})" for page in (index.parent / folder).glob("*.md") if page != index
    ]
    assert [link for link in links if link not in index.read_text()] == []


def test_the_architecture_page_names_real_files_and_every_step():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    source = ROOT / "src" / "toolsift"
    files = re.findall(r"`([\w/]+\.py)`", page)
    steps = re.findall(
        r"Step\(self\.(\w+)", (source / "toolbox" / "pipeline.py").read_text("utf-8")
    )
    assert files
    assert steps
    assert [name for name in files if not (source / name).exists()] == []
    assert [step for step in steps if f"`{step}`" not in page] == []
