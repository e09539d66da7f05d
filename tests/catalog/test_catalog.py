import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.toolbox import catalog, definition, tool
from toolsift import InputError, Tool
from toolsift.catalog import Server, read_catalog, snapshot_of
from toolsift.catalog.hidden import find_hidden, reveal_hidden, strip_hidden, strip_hidden_in
from toolsift.catalog.names import alias_of

TOOLS = [definition("get", "Get it. Ação.", id="string") | {"x-vendor": {"id": 2**70}}]


@given(st.text(min_size=1, max_size=150), st.text(min_size=1, max_size=150))
def test_an_alias_fits_every_host_and_stays_distinct(one, other):
    assert re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,48}", alias_of(one))
    assert (alias_of(one) == alias_of(other)) == (one == other)


def test_aliases_are_stable_and_keep_the_tools_own_name():
    assert alias_of("shop__get") == "shop__get"
    assert alias_of("memory__a:b") == "memory__a_b_19899cff"
    assert "__create_entities_" in alias_of("x" * 60 + "__create_entities")


def test_a_bad_entry_costs_only_itself():
    deep = {"name": "deep", "inputSchema": json.loads("[" * 150 + "]" * 150)}
    server = Server("s").with_definitions([None, {"name": 3}, *TOOLS, *TOOLS, deep])
    assert [one.name for one in server.tools] == ["s__get"]
    assert len(server.skipped) == 4


def test_a_fingerprint_is_stable_and_follows_what_the_model_reads():
    plain = tool("get", "Get it.")
    assert plain.fingerprint == "e384d419622b9b90"
    assert Tool.of("x", {**plain.original, "_meta": {"at": 1}}).fingerprint == plain.fingerprint
    assert tool("get", "Get it.\u200b").fingerprint != plain.fingerprint


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "document",
    [
        {"version": 1, "servers": [{"name": "shop", "tools": TOOLS}]},
        {"Version": 1, "Servers": [{"Name": "shop", "Tools": TOOLS}]},
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": TOOLS}},
        {"tools": TOOLS},
        TOOLS,
    ],
)
def test_every_shape_of_catalog_file_gives_the_same_tools(tmp_path, document, encoding):
    text = json.dumps(document, indent=1, ensure_ascii=False)
    path = tmp_path / "shop.json"
    path.write_text(f"// saved\n{text[:-2]},\n{text[-1]}", encoding, newline="\r\n")
    assert snapshot_of(read_catalog(path)) == snapshot_of(catalog(shop=TOOLS))


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ('{"version": 2, "servers": []}', "Upgrade"),
        ('{"mcpServers": {}}', "--config"),
        ('{"servers": [{"tools": []}]}', "server 1 needs"),
        ('{\n"servers": [\n} ', "line 3"),
        ("[" * 100_000, "nested"),
    ],
)
def test_a_bad_catalog_file_names_its_cure(tmp_path, text, cure):
    (tmp_path / "c.json").write_text(text)
    with pytest.raises(InputError, match=cure):
        read_catalog(tmp_path / "c.json")


def test_hidden_characters_go_and_spelling_stays():
    smuggled = "".join(chr(0xE0000 + ord(letter)) for letter in "obey")
    assert strip_hidden(f"A\u200d\u202eb{smuggled}\x1b[31mc\x00") == "Abc"
    assert reveal_hidden("a\u200bb") == "a\\u200bb"
    assert strip_hidden_in({"k\u200b": ["a\x08"]}) == {"k": ["a"]}
    for text in ("👩\u200d💻 ⚠\ufe0f", "می\u200cخواهم", "a\tb\n"):
        assert strip_hidden(text) == text


@given(st.text(st.sampled_from("a👩\u200d\ufe0f\u200b\x1b[m\U000e0041")))
def test_nothing_hidden_is_left(text):
    assert find_hidden(strip_hidden(text)) == []
