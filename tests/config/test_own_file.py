import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.config.files import put, servers_of
from toolsift.base.errors import ConfigError
from toolsift.config import Config, load_config
from toolsift.config.chain import written_configs_folder
from toolsift.config.keys import spelled
from toolsift.config.variables import Scope, from_plain

EXAMPLE = """\
mcpServers:
  shop: {command: python, args: [shop.py]}
  wiki:
    url: https://wiki.example.com/mcp
    headers: {Authorization: "Bearer ${WIKI_TOKEN}"}
    trust: true
mode: direct
pin: [shop__get_order]
policy:
  read_only: true
  rules:
    - {tools: "shop__delete_*", action: deny}
results:
  max_tokens: 3000
  tools:
    shop__List_Orders: {items: orders, max_items: 7}
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("WIKI_TOKEN", "wiki-secret")
    monkeypatch.delenv("UNSET", raising=False)
    return tmp_path / "toolsift.yaml"


def test_the_example_loads(file):
    config = load_config(put(file, EXAMPLE))
    assert config.servers["shop"].cwd == file.parent
    assert config.servers["wiki"].headers == {"Authorization": "Bearer wiki-secret"}
    assert config.servers["wiki"].trusted
    assert config.results.tools["shop__List_Orders"].max_items == 7
    assert config.path == file


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("max_tokens", "maxTokens").replace("read_only", "read-only"),
        lambda text: text.replace("mcpServers", "mcp_servers").replace("command", "Command"),
        lambda text: text.replace("policy", "POLICY").replace("direct", "Direct"),
        lambda text: text.replace("[shop__get_order]", "shop__get_order"),
        lambda text: text + "audit:\nsearch:\ntools:\noverlays:\nx-anchors: {}\n",
    ],
)
def test_other_ways_to_type_it_mean_the_same(file, resave):
    assert load_config(put(file, EXAMPLE)) == load_config(put(file, resave(EXAMPLE)))


@pytest.mark.parametrize("text", ["", "# soon\n", "mcpServers:\n", "{}", "// soon\n"])
def test_an_empty_file_has_no_servers(file, text):
    assert servers_of(file, text) == {}


def test_numbers_become_the_text_that_was_typed(file):
    text = (
        "mcpServers:\n  a: {command: uv, args: [3.10, 8080, 007, 1e3, no], env: {A: 1.50, B: true}}"
    )
    server = servers_of(file, text)["a"]
    assert server.args == ("3.10", "8080", "007", "1e3", "no")
    assert (server.env["A"], server.env["B"]) == ("1.50", "true")
    as_json = '{"mcpServers": {"a": {"command": "uv", "args": [3.10], "env": {"A": null}}}}'
    server = servers_of(file, as_json)["a"]
    assert server.args == ("3.10",)
    assert "A" not in server.env


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("mode: search\npolcy: {}\n", 2, "Did you mean `policy`?"),
        ('{\n"theme": 1,\n"polcy": {}}', 3, "Did you mean `policy`?"),
        ('{"policies": {}}', 1, "Did you mean `policy`?"),
        ('{"mcpServer": {}}', 1, "Did you mean `mcpServers`?"),
        ("policy:\nrules: []\n", 2, "belongs inside `policy`"),
        ("policy:\n  rules:\n    - action: deny\n      tool: x\n", 4, "Did you mean `tools`?"),
        ("policy:\n  rules:\n    - tools: x\n", 3, "has no `action`"),
        ("policy:\n  rules:\n    - tools: x\n      action: no\n", 4, "'allow', 'deny' or"),
        ("\nresults:\n  maxTokens: lots\n", 3, "should be a whole number"),
        ("results:\n  maxTokens: 500\n  max_tokens: 600\n", 3, "two spellings"),
        ("mcpServers:\n  a:\n    comand: x\n", 3, "Did you mean `command`?"),
        ("mcpServers:\n  a: {args: [x]}\n", 2, "no `command` and no `url`"),
        ("mcpServers:\n  a:\n    command: x\n    timeout: -1\n", 4, "greater than 0"),
        ("mcpServers:\n  a:\n    command: x\n    args: -y thing\n", 4, "should be a list"),
        ("mcpServers:\n  a:\n    command: x\n    enabled: maybe\n", 4, "true or false"),
        ("mcpServers: [a]\n", 1, "map each server's name"),
        ("store:\n  url: ${UNSET}\n", 2, "UNSET is not set"),
        ("secrets: [x]\n", 1, "unknown key"),
        ('{"mode": \u201csearch\u201d}\n', 1, "curly quotes"),
        ("- a\n", 1, "a mapping"),
        ('{"mcpServers": {\n"a": {"command": "x"}\n"b": {}}}', 3, "not valid JSON"),
    ],
)
def test_an_error_gives_the_file_the_line_and_the_cure(file, text, line, words):
    with pytest.raises(ConfigError) as raised:
        load_config(put(file, text))
    assert str(raised.value).startswith(f"{file}, line {line}: ")
    assert words in str(raised.value)


def test_an_error_does_not_show_the_value(file):
    with pytest.raises(ConfigError) as raised:
        load_config(put(file, "mcpServers:\n  a: {url: 'http://x', headers: [hunter2-secret]}\n"))
    assert "hunter2" not in str(raised.value)


def test_variables(file, monkeypatch):
    put(file.parent / "key.txt", "from-a-file\n")
    put(file.parent / ".env", "\ufeff# keys\r\nexport FILED='a b'\r\nOWN=loses\r\n")
    monkeypatch.setenv("EMPTY", "")
    args = ["${UNSET:-x}", "${EMPTY:-${WIKI_TOKEN}}", "$WIKI_TOKEN", "$${UNSET}", "${1}"]
    args += ["${file:key.txt}", "${FILED}", "${OWN}"]
    entry = {
        "command": "x",
        "args": args,
        "envFile": ".env",
        "env": {"OWN": "o", "B": "${UNSET:-}"},
    }
    server = servers_of(file, {"mcpServers": {"a": entry}})["a"]
    expected = ("x", "wiki-secret", "$WIKI_TOKEN", "${UNSET}", "${1}", "from-a-file", "a b", "o")
    assert server.args == expected
    assert server.env.keys() == {"FILED", "OWN", "TOOLSIFT_CHAIN"}


@given(st.text("${}:-aHOME/", max_size=14))
def test_a_host_without_variables_keeps_every_text(tmp_path_factory, text):
    folder = tmp_path_factory.getbasetemp()
    assert Scope(folder, folder).expand(from_plain(text)) == text


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"command": "x", "env": {"A": "${UNSET}"}}, "UNSET is not set"),
        ({"command": "x", "envFile": "gone.env"}, "gone.env"),
        ({"command": "x", "envFile": "a\0b"}, "Cannot read"),
        ({"command": "x", "args": ["${input:key}"]}, "${input:key}"),
        ({"type": "ws", "url": "wss://example.com"}, "'ws' transport"),
        ({"url": "unix:///run/a.sock"}, "unix://"),
        ({"url": "example.com/mcp"}, "https://"),
        ({"url": "https://example.com", "headersHelper": "./x"}, "headersHelper"),
        ({"command": "x", "sandboxEnabled": True}, "sandbox"),
        ({"command": "x", "disabeld": True}, "Did you mean `disabled`?"),
        ("npx thing", "line 3"),
    ],
)
def test_an_entry_that_cannot_work_costs_only_itself(file, entry, words):
    servers = servers_of(file, {"mcpServers": {"bad": entry, "good": {"command": "x"}}})
    assert words in servers["bad"].problem
    assert (servers["bad"].command, servers["good"].problem) == (None, None)


def test_paths_start_from_the_file(file, monkeypatch, scratch_home):
    monkeypatch.chdir(scratch_home)
    (file.parent / "model").mkdir()
    entries = {
        "a": {"command": "./bin/run", "cwd": "sub"},
        "b": {"command": "~/run", "cwd": "${cwd}"},
        "c": {"command": 'npx -y "a b"'},
    }
    content = {"mcpServers": entries, "overlays": "words.yaml", "search": {"model": "model"}}
    config = load_config(put(file, content))
    a, b, c = config.servers.values()
    assert (a.command, a.cwd) == (str(file.parent / "sub/bin/run"), file.parent / "sub")
    assert (b.command, b.cwd) == (str(scratch_home / "run"), None)
    assert (c.command, c.args) == ("npx", ("-y", "a b"))
    assert config.overlays == (file.parent / "words.yaml",)
    assert config.search.model == str(file.parent / "model")
    assert load_config(put(file, "search: {model: org/name}")).search.model == "org/name"


def test_secrets_are_gathered_and_plain_values_are_not(file):
    env = {"apiKey": "env-secret", "LOG": "verbose", "KEY_FILE": "keys.pem", "MAX_TOKENS": "400000"}
    args = [
        "--token",
        "arg-secret",
        "--password=flag-secret",
        "postgres://me:p%40ssword@db/x",
        "dir",
    ]
    headers = {
        "X-Tenant": "header-secret",
        "Authorization": "Bearer abc123",
        "Accept": "text/plain",
    }
    content = {
        "mcpServers": {
            "a": {"command": "x", "args": args, "env": env},
            "b": {"url": "https://h/mcp?v=long-plain&api_key=query-secret", "headers": headers},
        },
        "store": {"url": "postgresql://u:store-secret@db/x"},
        "tools": {"a__t": {"arguments": {"who": "${WIKI_TOKEN}"}, "description": "${UNSET}"}},
    }
    config = load_config(put(file, content))
    assert config.tools["a__t"].arguments == {"who": "wiki-secret"}
    named = {
        f"{kind}-secret" for kind in ("env", "arg", "flag", "header", "query", "store", "wiki")
    }
    assert config.secrets == named | {"p%40ssword", "p@ssword", "abc123", "Bearer abc123"}
    assert "-secret" not in repr(config.servers) + repr(config.store)


def test_the_order_in_which_a_config_is_found(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ConfigError, match="toolsift init"):
        load_config()
    for path in (written_configs_folder() / "zed.yaml", tmp_path / "toolsift.yaml"):
        assert put(path, "") == load_config().path
    monkeypatch.setenv("TOOLSIFT_CONFIG", str(put(tmp_path / "named.yaml", "")))
    assert load_config().path == tmp_path / "named.yaml"


_KEYS = [*spelled(Config), "a", "command", "args", "env", "url", "cwd", "oauth", "timeout", "type"]
_KEYS += ["rules", "action", "envFile", "headers", "env_vars", "mcp", "projects", "arguments"]
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "x", "${", "~x", "\0", 1.5]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(_KEYS), inner),
    max_leaves=6,
)
_MAPPINGS = st.dictionaries(st.sampled_from(_KEYS), _VALUES, max_size=3)


@given(_MAPPINGS, _MAPPINGS, st.sampled_from(["toolsift.json", "opencode.json", ".claude.json"]))
def test_any_shape_gives_a_config_or_a_config_error(tmp_path_factory, top, entry, name):
    path = tmp_path_factory.getbasetemp() / name
    for content in (top, {"mcpServers": {"a": {"command": "x", **entry}, "b": entry}}):
        try:
            assert load_config(put(path, content)).path == path
        except ConfigError as error:
            assert str(path) in str(error)


def test_loading_imports_nothing_heavy(file):
    put(file, {"mcpServers": {"a": {"command": "x"}}})
    script = f"import sys, toolsift.config as c; c.load_config({str(file)!r}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"mcp", "mcp_types", "numpy", "rich", "yaml", "tomlkit", "dotenv"} & set(loaded)


def test_a_hosts_own_keys_are_told_from_typos_without_loading_rapidfuzz(tmp_path):
    path = tmp_path / ".claude.json"
    keys = ("numStartups", "installMethod", "autoUpdates", "userID", "theme", "tipsHistory")
    path.write_text(json.dumps({**dict.fromkeys(keys, 1), "mcpServers": {"a": {"command": "a"}}}))
    code = (
        "import sys; from toolsift.config import load_config;"
        "print(*load_config(sys.argv[1]).servers, 'rapidfuzz' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, path]).split() == [b"a", b"False"]
