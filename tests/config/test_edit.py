"""`add`, `remove`, `enable` and `disable`, on files as people keep them."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from toolsift.cli.logs import new_lines
from toolsift.cli.main import app
from toolsift.config import load_config, yamltext

FILES = {
    "block.yaml": "# mine\nmcpServers:\n    a:  # first\n        command: x\n        args:\n"
    "        - y  # why\n\n# the mode\nmode: search\n",
    "flow.yaml": "mcpServers:\n  a: {command: x, args: [y]}  # first\n  # b: {command: old}\n",
    "all-flow.yaml": "mcpServers: {a: {command: x}}  # first\n",
    "scalar.yaml": "mcpServers:\n  a:\n    command: x\n    description: |\n      Hi.\n\npin: []\n",
    "no-end.yaml": "mcpServers:\n  a:\n    command: x",
    "mcp.json": '// mine\n{\n  "mcpServers": {\n    "a": {\n      "command": "x", // first\n'
    "    },\n  },\n}\n",
    "opencode.json": '{\n  "mcp": {\n    "a": {\n      "type": "local",\n'
    '      "command": ["x"]\n    }\n  }\n}\n',
    "config.toml": '# mine\n[mcp_servers.a]  # first\ncommand = "x"\n\n[tui]\nk = 1\n',
}


def run(*words, code=0, stdin=None):
    result = CliRunner().invoke(app, list(map(str, words)), input=stdin, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", FILES)
def test_each_edit_and_its_reverse_leave_every_byte(tmp_path, name, saved_as):
    path = tmp_path / name
    text = FILES[name] if saved_as == "utf-8" else FILES[name].replace("\n", "\r\n")
    path.write_bytes(before := text.encode(saved_as))
    args = ("3.10", "--flag", "no", "a: b # c", "é")

    run("add", "b", "--config", path, "-e", "K=v=1", "--", "uvx", *args)
    added = load_config(path).servers["b"]
    assert (added.command, added.args, added.env["K"]) == ("uvx", args, "v=1")
    run("add", "c", "http://127.0.0.1:9/mcp", "-H", "X-Team: blue", "-c", path)
    assert load_config(path).servers["c"].headers == {"X-Team": "blue"}
    run("remove", "c", "b", "-c", path)
    assert path.read_bytes() == before

    run("disable", "a", "-c", path)
    assert load_config(path).servers["a"].disabled
    run("enable", "a", "-c", path)
    assert path.read_bytes() == before

    run("remove", "a", "-c", path)
    assert load_config(path).servers == {}
    run("add", "b", "-c", path, "--", "uvx")
    assert list(load_config(path).servers) == ["b"]


@given(
    st.sampled_from([text for name, text in FILES.items() if name.endswith(".yaml")]),
    st.lists(st.text(), max_size=3),
    st.dictionaries(st.text(min_size=1, max_size=20), st.text(), max_size=2),
)
def test_any_text_goes_into_yaml_and_out_again(text, args, env):
    entry = {"args": args, "env": env}
    added = yamltext.add(text, ("mcpServers", "b"), entry)
    assert yaml.safe_load(added)["mcpServers"] == yaml.safe_load(text)["mcpServers"] | {"b": entry}
    assert yamltext.remove(added, ("mcpServers", "b")) == text


def test_a_switch_with_a_comment_is_changed_in_place(tmp_path):
    path = tmp_path / "toolsift.yaml"
    path.write_text(text := "mcpServers:\n  a:\n    command: x\n    disabled: true  # slow\n")
    run("enable", "a")
    assert path.read_text() == text.replace("true", "false")


def test_what_cannot_be_done_leaves_the_file(tmp_path):
    path = tmp_path / "toolsift.yaml"
    path.write_text(text := "mcpServers:\n  a: &same\n    command: x\n  b: *same\n")
    assert "by hand" in run("disable", "b", code=2)
    assert "has no server" in run("remove", "b", "zzz", code=2)
    assert "has a server" in run("add", "a", "--", "y", code=2)
    assert "cannot name" in run("add", "x__y", "--", "y", code=2)
    assert "http://" in run("add", "c", "ftp://127.0.0.1", code=2)
    assert "holds no server" in run("add", "--from", "-", stdin='{"a": 1}', code=2)
    assert path.read_text() == text


@pytest.mark.parametrize(
    "snippet",
    [
        '```json\n{"mcpServers": {"git": {"command": "uvx", "args": ["g"],}}}\n```',
        '"git": {"command": "uvx", "args": ["g"]},',
        '{"servers": {"git": {"type": "stdio", "command": "uvx", "args": ["g"]}}}',
        '{"mcp": {"git": {"type": "local", "command": ["uvx", "g"]}}}',
        '[mcp_servers.git]\ncommand = "uvx"\nargs = ["g"]\n',
    ],
)
def test_a_pasted_snippet_starts_a_config(snippet):
    run("add", "--from", "-", stdin=snippet)
    git = load_config().servers["git"]
    assert (git.command, git.args) == ("uvx", ("g",))


def test_a_registrys_file_asks_for_its_secrets_as_variables(tmp_path, monkeypatch):
    package = {
        "registryType": "npm",
        "identifier": "@acme/weather",
        "version": "1.2.0",
        "transport": {"type": "stdio"},
        "packageArguments": [{"type": "named", "name": "--units", "default": "metric"}],
        "environmentVariables": [{"name": "WEATHER_KEY", "isRequired": True, "isSecret": True}],
    }
    server = {"name": "com.example/weather", "packages": [package]}
    (tmp_path / "server.json").write_text(json.dumps(server))
    assert "WEATHER_KEY is not set" in run("add", "--from", "server.json")
    monkeypatch.setenv("WEATHER_KEY", "k-12345")
    weather = load_config().servers["weather"]
    assert weather.args == ("-y", "@acme/weather@1.2.0", "--units", "metric")
    assert weather.env["WEATHER_KEY"] == "k-12345"


def test_a_relative_path_keeps_its_meaning_in_a_config_elsewhere(tmp_path):
    (tmp_path / "server.py").touch()
    run("add", "s", "-c", "far/toolsift.yaml", "--", "python", "server.py")
    assert load_config("far/toolsift.yaml").servers["s"].cwd == tmp_path


def test_following_stderr_gives_each_line_once():
    assert new_lines(["one", "two"], ["one", "two", "two"]) == ["two"]
    assert new_lines(["one", "and two", "three"], ["two", "three", "four"]) == ["four"]
    assert new_lines(["old"], ["new"]) == ["new"]
