"""Large results of the official servers: a fact from the middle is at most two calls away."""

import json
import subprocess

import pytest

from tests import peers
from tests.results.kit import check_budget
from tests.toolbox import toolbox


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("peers").resolve()


def grow(folder, depth):
    for name in ("north", "south", "west") if depth else ():
        (folder / name).mkdir()
        (folder / name / f"notes_{depth}.txt").touch()
        grow(folder / name, depth - 1)


def make_history(repository, commits):
    subprocess.run(["git", "init", "-q", "-b", "main", repository], check=True)
    stream = ""
    for n in range(commits):
        message = "Rotate the signing key" if n == commits // 2 else f"Change number {n}"
        who = f"Author {n} <a{n}@example.com> {1_700_000_000 + n} +0000"
        stream += f"commit refs/heads/main\ncommitter {who}\ndata {len(message)}\n{message}\n"
    git = ["git", "-C", repository, "fast-import", "--quiet"]
    subprocess.run(git, input=stream.encode(), check=True)


def make_graph(file, size):
    people = [
        {"type": "entity", "name": f"Person {n}", "entityType": "person"}
        | {"observations": [f"Joined in {1990 + n % 30}", f"Holds badge B-{n * 7}-X"]}
        for n in range(size)
    ]
    links = [
        {"type": "relation", "from": f"Person {n}", "to": f"Person {n // 3}"}
        | {"relationType": "mentors" if n == size // 2 else "reports to"}
        for n in range(size)
    ]
    file.write_text("\n".join(map(json.dumps, people + links)))


@pytest.fixture(scope="module")
async def box(folder):
    (folder / "tree").mkdir()
    grow(folder / "tree", 6)
    (folder / "tree/south/west/north/south/launch-plan.md").touch()
    lines = [f"entry {n}: nothing to report" for n in range(1, 50_001)]
    lines[24_999] = "entry 25000: the vault code is 4417"
    (folder / "big.txt").write_text("\n".join(lines) + "\n")
    make_history(folder / "repository", 600)
    make_graph(folder / "graph.jsonl", 3000)
    servers = {
        "files": peers.filesystem(folder),
        "git": peers.git(folder / "repository"),
        "memory": peers.memory(folder / "graph.jsonl"),
    }
    async with toolbox(mcpServers=servers) as opened:
        yield opened


async def checked(reply):
    result = await reply
    assert not result.is_error, result.text
    check_budget(result)
    return json.loads(result.text)


async def test_a_file_of_50_000_lines(box, folder):
    first = await checked(box.call("files__read_text_file", {"path": str(folder / "big.txt")}))
    assert (first["total"], "upstream" in first) == (50_000, False)
    found = await checked(box.read(first["result"], find="vault code"))
    assert "25000:entry 25000: the vault code is 4417" in found["text"]


async def test_a_deep_tree(box, folder):
    first = await checked(box.call("files__directory_tree", {"path": str(folder / "tree")}))
    assert [item["name"] for item in first["items"]] == ["north", "south", "west"]
    (item,) = (await checked(box.read(first["result"], find="launch-plan")))["items"]
    (match,) = item["matches"]
    assert (match["text"], match["under"]) == ("launch-plan.md", "south/west/north/south")
    branch = await checked(box.read(first["result"], id="south", path="children"))
    assert branch["total"] == 4


async def test_a_long_history(box, folder):
    arguments = {"repo_path": str(folder / "repository"), "max_count": 600}
    first = await checked(box.call("git__git_log", arguments))
    found = await checked(box.read(first["result"], find="signing key"))
    assert "Author 300" in found["text"]


async def test_a_large_graph(box):
    first = await checked(box.call("memory__read_graph", {}))
    assert (first["total"], first["id_field"]) == (3000, "name")
    (item,) = (await checked(box.read(first["result"], find="B-10500-X")))["items"]
    whole = await checked(box.read(first["result"], id=item["name"]))
    assert whole["item"]["observations"] == ["Joined in 1990", "Holds badge B-10500-X"]
    links = await checked(box.read(first["result"], path="relations", filter="relationType~mentor"))
    assert [link["to"] for link in links["items"]] == ["Person 500"]
