"""`rewrite --emit patch`: real frameworks load the patched source, and say what the overlay did."""

import asyncio
import codecs
import json
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.rewrite.kit import GET, OVERLAY, edit, rewrite, run, save_catalog, save_overlay
from toolsift.authoring.rewrite.emit.patch import python_patch
from toolsift.authoring.rewrite.emit.wording import Wording
from toolsift.catalog import Tool

SERVER = Path("server.py")
FASTMCP = "from fastmcp import FastMCP\n\nmcp = FastMCP('shop')\n"
SDK = "from mcp.server import MCPServer\n\nmcp = MCPServer('shop')\n"
IMPORTS = "from typing import Annotated\n\nfrom pydantic import Field\n"
SHAPES = {
    "bare": '@mcp.tool()\ndef get(key: int, b: str = "é"):\n    """Get it."""\n',
    "no docstring": "@mcp.tool()\nasync def get(key: 'int'):\n    return key  # é\n",
    "one line": "@mcp.tool()\ndef get(key: int): return key\n",
    "named": '@mcp.tool(name="get", title=("It"))  # Ours.\ndef fetch(*, key: int):\n\t"Get it."\n',
    "bracketed": '@mcp.tool(title=("It"  # :)\n),)\ndef get(key: int): return key\n',
    "positional": "@mcp.tool('get')\ndef fetch(key: int):\n    r'''\n    Get \\d.\n    '''\n",
    "description": '@mcp.tool(description="Get " "it.")\ndef get(key: int):\n    """Private."""\n',
    "constant": 'TEXT = "Get it."\n@mcp.tool(description=TEXT)\ndef get(key: int): ...\n',
    "called": 'def fetch(key: int):\n    """Get it."""\nmcp.tool(name="get")(fetch)\n',
    "annotated": '@mcp.tool()\ndef get(key: Annotated[int, Field(description="K", ge=1)]): ...\n',
    "annotated text": '@mcp.tool()\ndef get(key: Annotated[int, "K"]):\n    """Get it."""\n',
    "default": "@mcp.tool()\ndef get(\n    key: int = Field(3, ge=1),  # Why.\n):\n    pass\n",
    "alias": '@mcp.tool()\ndef get(k: int = Field(alias="key", description="K")):\n    pass\n',
    "google": '@mcp.tool()\ndef get(key: int):\n    """Get it.\n\n    Args:\n'
    '        key (int): The\n            key.\n\n    Raises:\n        KeyError: Never.\n    """\n',
    "google, new": '@mcp.tool()\ndef get(a: int, key: int):\n    """Get it.\n\n    Args:\n'
    '        a: One.\n    """\n',
    "sphinx": '@mcp.tool()\ndef get(key: int):\n    """Get it.\n\n    :param key: K.\n    """\n',
    "numpy": '@mcp.tool()\ndef get(key: int):\n    """Get it.\n\n    Parameters\n    ----------\n'
    '    key : int\n        K.\n    """\n',
}
PIECES = ['"', "'", '"""', "'''", "\\", "\\n", "\\N{", "{x}", "#", " ", "\n", "\n    ", "\r", "\0"]
PIECES += ["Args:", ":param key:", "Returns: ", "---", "```", "é", "语", "😀", "word " * 20, "a"]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).filter(str.strip)


def listed(path=SERVER):
    tools = asyncio.run(runpy.run_path(str(path))["mcp"].list_tools())
    as_sent = (each.to_mcp_tool() if hasattr(each, "to_mcp_tool") else each for each in tools)
    return [each.model_dump(by_alias=True, exclude_none=True, mode="json") for each in as_sent]


def apply(patch, program="git apply"):
    done = subprocess.run(program.split(), input=patch, capture_output=True, check=False)
    assert done.returncode == 0, done


def patched(description, program="git apply", **notes):
    wording = Wording(Tool.of("shop", listed()[0]), description, notes)
    emitted = python_patch([wording], [SERVER])
    assert not emitted.unplaced
    apply(emitted.content, program)
    return listed()[0]


def without_words(schema):
    return {name: {**each, "description": ""} for name, each in schema["properties"].items()}


@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=12, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(head=st.sampled_from([FASTMCP, SDK]), text=TEXTS, note=TEXTS, end=st.sampled_from("\n\r"))
def test_any_text_reaches_the_listing_and_nothing_else_changes(shape, head, text, note, end):
    source = IMPORTS * ("Annotated" in SHAPES[shape] or "Field" in SHAPES[shape]) + head
    SERVER.write_bytes((source + SHAPES[shape]).replace("\n", end.strip("\n") + "\n").encode())
    before, note = listed()[0], " ".join(note.split())
    after = patched(text.strip(), key=note)
    assert after["description"].split() == text.split()
    assert after["inputSchema"]["properties"]["key"]["description"].split() == note.split()
    assert without_words(after["inputSchema"]) == without_words(before["inputSchema"])
    assert end == "\n" or b"\n" not in SERVER.read_bytes().replace(b"\r\n", b"")


def test_the_patch_reads_as_if_written_by_hand():
    source = '''"""A shop."""

import json

from fastmcp import FastMCP

mcp = FastMCP("shop")


@mcp.tool
def get(key: int, view: str = "all") -> str:
    """Get it.

    Raises:
        KeyError: Never.
    """
    return json.dumps(key)
'''
    SERVER.write_text(source)
    long = "Either `all`, for every line of the order with its price, or `short`, for the total."
    patched("Get an order.\nLimitations: no payments.", key="Such as 7.", view=long)
    assert SERVER.read_text() == source.replace(
        "json\n\nfrom fastmcp import FastMCP\n",
        "json\nfrom typing import Annotated\n\n"
        "from fastmcp import FastMCP\nfrom pydantic import Field\n",
    ).replace(
        '''key: int, view: str = "all") -> str:\n    """Get it.''',
        '''
    key: Annotated[int, Field(description="Such as 7.")],
    view: Annotated[
        str,
        Field(
            description=(
                "Either `all`, for every line of the order with its price, or `short`, "
                "for the total."
            ),
        ),
    ] = "all",
) -> str:
    """Get an order.
    Limitations: no payments.''',
    )


@pytest.mark.parametrize("program", ["git apply", "patch -p1"])
@pytest.mark.parametrize(
    ("start", "encoding", "newline"),
    [(codecs.BOM_UTF8, "utf-8", "\r\n"), (b"# coding: latin-1\n", "latin-1", "\n")],
)
def test_a_file_keeps_its_encoding_and_line_ends(program, start, encoding, newline):
    def saved(text):
        source = f'{FASTMCP}# Olá\x0c\n@mcp.tool\ndef get():\n    """{text}"""'
        return start + source.replace("\n", newline).encode(encoding, "backslashreplace")

    SERVER.write_bytes(saved("Get it."))
    assert patched("Vê o 语.", program)["description"] == "Vê o 语."
    assert SERVER.read_bytes() == saved("Vê o 语.")


def test_a_name_that_is_taken_is_not_imported_over():
    SERVER.write_text(f"from dataclasses import Field\n{SDK}{SHAPES['bare']}assert Field.__slots__")
    assert patched("", key="Mine.")["inputSchema"]["properties"]["key"]["description"] == "Mine."


def test_a_low_level_tool_is_patched_where_it_is_written_out():
    SERVER.write_text(
        "from mcp_types import Tool\nNAME = ['get'][0]\n"
        "tool = Tool(name=NAME, description='Get it.', input_schema={'type': 'object',\n"
        "    'properties': {'a': {'type': 'string'}, 'b': {'description': 'B'}}})\n"
    )
    tool = Tool.of("shop", runpy.run_path(str(SERVER))["tool"].model_dump(by_alias=True))
    apply(python_patch([Wording(tool, "New.", {"a": "One.", "b": "Two."})], [SERVER]).content)
    after = runpy.run_path(str(SERVER))["tool"]
    assert after.description == "New."
    assert [each["description"] for each in after.input_schema["properties"].values()] == [
        "One.",
        "Two.",
    ]


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("", "no Python file defines it"),
        ("def get_order(:", "cannot read server.py"),
        ('@mcp.tool\ndef get_order(order_id: str):\n    """Older words."""', "not the one"),
        ('@mcp.tool(description=f"{x}")\ndef get_order(order_id: str): ...', "at run time"),
        ('@mcp.tool\ndef get_order(order_id):\n    """Get one order by its id."""', "has no type"),
        ('@mcp.tool\ndef get_order(**rest):\n    """Get one order by its id."""', "no parameter"),
        ('def get_order(order_id: str):\n    """Get one order by its id."""\n' * 2, "any of"),
    ],
)
def test_what_cannot_be_placed_is_named_and_left_whole(source, reason):
    SERVER.write_text(source)
    save_catalog(GET)
    save_overlay(get_order={"purpose": "Mine.", "parameters": {"order_id": "Such as ord_7."}})
    result = rewrite("--emit", "patch", code=3)
    assert result.stdout == "" and "shop__get_order is left out" in result.stderr
    assert reason in result.stderr


@pytest.mark.parametrize("head", [FASTMCP, SDK], ids=["fastmcp", "sdk"])
def test_a_live_servers_entries_retire_once_it_is_patched(head, monkeypatch):
    subprocess.run(["git", "init", "-q"], check=True)
    Path("my app").mkdir()
    monkeypatch.chdir("my app")
    Path("order tools").mkdir()
    Path("order tools/orders.py").write_text('def fetch(key: int):\n    """Get an order."""\n')
    SERVER.write_text(
        f"import sys\nsys.path.append('order tools')\nimport orders\n{head}"
        "mcp.tool(name='get')(orders.fetch)\n"
        "@mcp.tool()\ndef ping():\n    'Say whether the shop is up.'\nmcp.run()\n"
    )
    live = ("rewrite", "--command", shlex.join([sys.executable, "server.py"]), "--name", "shop")
    run(*live, "--strict")
    edit("TODO: What does it mean, in what form, and what does it change?", 'Such as "7".')
    edit("TODO: Which requests call for it?", "you have its number.")
    before = OVERLAY.read_text()
    told = json.loads(run(*live, "--emit", "patch", "--to", "words.patch", "--json").stdout)
    apply(Path("words.patch").read_bytes())
    checked = json.loads(run(*live, "--check", "--json").stdout)["tools"]
    assert [each["name"] for each in told["tools"]] == ["shop__get"]
    assert [each["state"] for each in checked] == ["retired", "served"]
    assert OVERLAY.read_text() == before


def test_plain_texts_hold_only_what_is_served():
    hiding = {**GET, "description": GET["description"] + "\u200b"}
    save_catalog(hiding, {**GET, "name": "get_invoice"}, {**GET, "name": "get_cart"})
    words = {"use_when": "you have its id. TODO: More?", "parameters": {"order_id": "As ord_7."}}
    save_overlay(get_order=words, get_invoice={**words, "rejected": "It harms."})
    assert rewrite("--emit", "text").stdout == (
        "# shop__get_order\nGet one order by its id.\nUse when: you have its id.\n\n"
        "# shop__get_order: order_id\nAs ord_7.\n"
    )
    assert "No entry adds" in rewrite("--emit", "text", "--tool", "get_cart", code=3).stderr
    save_catalog({**GET, "description": "Changed."})
    assert "stale" in rewrite("--emit", "text", code=3).stderr


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--to x", "for --emit"),
        ("--emit patch --check", "as it is"),
        ("--emit patch --source nowhere", "There is no nowhere"),
        ("--emit patch --to server.py", "would overwrite"),
        ("--emit text --to overlay.yaml", "would overwrite"),
        ("--emit patch --json", "--to"),
        ("--emit openapi", "--source"),
        ("--emit openapi --source catalog.json", "not an OpenAPI 3 document"),
    ],
)
def test_bad_usage_is_explained(options, complaint):
    save_catalog(GET)
    save_overlay(get_order={"purpose": "Mine."})
    assert complaint in rewrite(*options.split(), code=2).stderr
