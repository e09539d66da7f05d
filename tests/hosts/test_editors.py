import json
import tomllib

import tomlkit
from hypothesis import given
from hypothesis import strategies as st

from toolsift.base.files import parse_json
from toolsift.config import jsonc, toml

NAMES = st.text('ab"\\/*,{}é ', max_size=3)
VALUES = st.recursive(
    st.none() | st.integers(0, 9) | NAMES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=4,
)
COMMENTS = ('/* "}, */', "// it's, {\n", "/**/")
GAPS = st.lists(st.sampled_from(["", " ", "\n", "\r\n  ", "\t", *COMMENTS]), max_size=2).map(
    "".join
)


@st.composite
def documents(draw):
    """Text with gaps of every kind around a mapping of servers, and that mapping."""
    servers = draw(st.dictionaries(NAMES, VALUES, max_size=4))
    members = [
        f"{draw(GAPS)}{json.dumps(name)} : {json.dumps(value)}{draw(GAPS)}"
        for name, value in servers.items()
    ]
    trailing = draw(st.sampled_from(["", ","])) if servers else ""
    return f'{draw(GAPS)}{{"x": [1], "s":{{', f"{','.join(members)}{trailing}{draw(GAPS)}", servers


@given(documents(), NAMES, VALUES)
def test_a_json_edit_changes_one_member_and_keeps_every_comment(document, name, value):
    head, body, servers = document
    tail = '} /* end */, "y": {"s": 1}}\n'
    text = head + body + tail
    for key in [*servers, name]:
        removed = jsonc.remove(text, ["s", key])
        added = jsonc.add(removed, ["s", key], value)
        others = {other: one for other, one in servers.items() if other != key}
        assert parse_json(removed, "")["s"] == others
        assert parse_json(added, "")["s"] == others | {key: value}
        for edited in (removed, added):
            assert edited.startswith(head)
            assert edited.endswith(tail)
            assert all(edited.count(c.strip()) == text.count(c.strip()) for c in COMMENTS)


@given(st.dictionaries(NAMES, VALUES, max_size=3), VALUES, st.sampled_from([None, 2, 4, "\t"]))
def test_strict_json_stays_strict_and_keeps_its_layout(servers, value, indent):
    text = json.dumps({"s": servers}, indent=indent)
    added = jsonc.add(text, ["s", "new"], value)
    assert json.loads(added) == {"s": servers | {"new": value}}
    if indent:
        assert added == json.dumps({"s": servers | {"new": value}}, indent=indent)
        assert jsonc.remove(added, ["s", "new"]) == text or not servers


def test_a_repeated_key_goes_whole():
    assert json.loads(jsonc.remove('{"a": 1, "b": 2, "a": 3}', ["a"])) == {"b": 2}


@given(
    st.dictionaries(
        NAMES.filter(bool), st.sampled_from(["x", "a\n[s.b]\n#"]), min_size=1, max_size=3
    )
)
def test_a_toml_edit_changes_one_table(commands):
    servers = {
        name: {"command": tomlkit.string(command, multiline=True), "env": {"A": "1"}}
        for name, command in commands.items()
    }
    text = f"# top\nmodel = 'm'\n{tomlkit.dumps({'s': servers})}# end\n[other]\nk = [\n 1,\n]\n"
    data = tomllib.loads(text)
    for name in commands:
        removed = toml.remove(text, ["s", name])
        assert tomllib.loads(removed).get("s", {}).keys() == commands.keys() - {name}
        assert removed.endswith("# end\n[other]\nk = [\n 1,\n]\n")
        back = toml.add(removed, ["s", name], None, toml.source_of(text, ["s", name]))
        assert tomllib.loads(back) == data
