import json
import stat
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.config.files import put
from tests.people.terminal import at_terminal
from toolsift.base.errors import InputError
from toolsift.base.files import home
from toolsift.cli.main import app
from toolsift.config import load_config
from toolsift.config.dialects import dialect_of, entries_in, server_sections
from toolsift.config.document import read_document
from toolsift.config.variables import GATEWAY_NEEDS
from toolsift.hosts import gateway
from toolsift.hosts.apply import apply
from toolsift.hosts.locations import find_locations, user_files
from toolsift.hosts.plan import plan_all


def jsonc(key, variable, extra=""):
    return f"""// Mine.
{{
    "theme": "é",  /* kept */
    "{key}": {{
        // The first.
        "one": {{"command": "run", "args": ["1e3", "$5"], "env": {{"KEY": "{variable}"}}}},
        "two": {{
            "url": "https://example.com/mcp",
            "headers": {{"Authorization": "Bearer literal-secret"}}{extra}
        }},
    }},
    "last": [1, 2]
}}
"""


OPENCODE = """"one": {"type": "local", "command": ["run", "{env:MY_KEY}"]},
    "two": {"type": "remote", "url": "https://example.com", "enabled": false}"""
CODEX = """# Mine.
model = "é"

[mcp_servers.one]
command = "run"
args = [
  "${x}",
]
env_vars = ["MY_KEY"]
tool_timeout_sec = 900

[features]  # kept
on = true

[mcp_servers.two]
command = "run"
enabled = false

[mcp_servers.one.env]
KEY = "literal-secret"
"""
FILES = {
    "claude-desktop": jsonc("mcpServers", "${MY_KEY}"),
    "claude-code": jsonc("mcpServers", "${MY_KEY}"),
    "cursor": jsonc("mcpServers", "${env:MY_KEY}"),
    "vscode": jsonc("servers", "${env:MY_KEY}"),
    "copilot": jsonc("mcpServers", "${MY_KEY:-none}"),
    "zed": jsonc("context_servers", "plain", ', "enabled": false'),
    "windsurf": jsonc("mcpServers", "${env:MY_KEY}", ', "disabledTools": ["drop"]'),
    "gemini": jsonc("mcpServers", "$MY_KEY", ', "trust": false'),
    "qwen": jsonc("mcpServers", "$MY_KEY"),
    "codex": CODEX,
    "opencode": f'// Mine.\n{{\n  "mcp": {{ /* kept */\n    {OPENCODE}\n  }}\n}}',
    "opencode 2": f'// Mine.\n{{"mcp": {{"servers": {{ /* kept */\n    {OPENCODE}\n  }}}}}}',
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MY_KEY", "expanded-secret")
    return tmp_path


def host_file(host, content=None):
    return put(user_files(sys.platform)[host.split()[0]][0], content or FILES[host])


def init(*words, code=0):
    result = CliRunner().invoke(app, ["init", *words], catch_exceptions=False)
    assert result.exit_code == code, result.output
    assert "-secret" not in result.output
    return json.loads(result.stdout) if "--json" in words else result.output


def entries(path):
    document = read_document(path)
    sections = server_sections(document, dialect_of(document))
    return {name: one for keys in sections for name, one in entries_in(document, keys).items()}


def started(path):
    """What a config would start, without the mark of which file said so, or what `init` adds."""
    added = dict.fromkeys(("inherit_env", "trust", "codex_hints"), True)
    servers = load_config(path).servers.items()
    return {n: one.model_dump(exclude={"env": {"TOOLSIFT_CHAIN"}, **added}) for n, one in servers}


@pytest.mark.parametrize("host", FILES)
def test_servers_move_unchanged_and_come_back_byte_for_byte(host):
    path = host_file(host)
    original, before = path.read_bytes(), started(path)
    [report] = init("--yes", "--json")["hosts"]
    config = Path(report["config"])
    assert list(entries(path)) == ["toolsift"]
    assert str(config) in json.dumps(entries(path))
    assert started(config) == before
    assert load_config().path == config
    assert str(config) in load_config(path).servers["toolsift"].problem
    assert all(kept in path.read_text() for kept in ("Mine.", "kept"))
    assert Path(report["backup"]).read_bytes() == original
    for file in (file for file in home().rglob("*") if file.is_file()):
        assert b"expanded-secret" not in file.read_bytes()
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
    moved = path.read_bytes()
    assert not init("--yes", "--json")["changed"]
    assert path.read_bytes() == moved
    init("--undo")
    assert (path.read_bytes(), config.exists()) == (original, False)
    assert "Nothing to undo" in init("--undo")


@pytest.mark.parametrize("host", FILES)
def test_undo_keeps_what_was_edited_since(host):
    path = host_file(host)
    before = entries(path)
    init("--yes")
    put(path, path.read_text().replace("Mine.", "Edited since."))
    init("--undo")
    assert entries(path) == before
    assert "Edited since." in path.read_text()


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("claude-code", {"alwaysLoad": True, "type": "stdio"}),
        ("codex", {"env_vars": [*GATEWAY_NEEDS, "MY_KEY"], "tool_timeout_sec": 900}),
        ("codex", {"required": True, "omit_tools_from": ["deferred", "code_mode"]}),
        ("qwen", {"alwaysLoadTools": True}),
        ("copilot", {"deferTools": "never"}),
        ("opencode 2", {"codemode": False, "type": "local"}),
    ],
)
def test_the_gateways_entry_suits_its_host(host, expected):
    path = host_file(host)
    assert "mode: direct" in init("--yes")
    assert expected.items() <= entries(path)["toolsift"].items()
    assert load_config().results.max_bytes == (9500 if host == "codex" else None)


@pytest.mark.parametrize(("host", "form"), [("cursor", "${env:MY_KEY}"), ("gemini", "${MY_KEY}")])
def test_variables_are_passed_to_the_gateway_by_name(host, form):
    path = host_file(host)
    init("--yes")
    assert entries(path)["toolsift"]["env"]["MY_KEY"] == form


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("host", ["cursor", "codex"])
def test_encoding_line_ends_mode_and_links_are_kept(host, encoding, tmp_path):
    real = put(tmp_path / "dotfiles/file", FILES[host].replace("\n", "\r\n").encode(encoding))
    real.chmod(0o640)
    link, start = host_file(host), real.read_bytes()[:12]
    link.unlink()
    link.symlink_to(real)
    init("--yes")
    text = real.read_bytes().decode(encoding)
    assert (link.is_symlink(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o640)
    assert (real.read_bytes()[:12], text.count("\n")) == (start, text.count("\r\n"))
    assert "é" in text
    assert list(entries(link)) == ["toolsift"]


def test_nothing_changes_without_agreement(scratch_home):
    path = host_file("cursor")
    assert "one" in init("--dry-run", "--yes")
    assert "--yes" in init(code=2)
    assert "claude-desktop" in init("--host", "emacs", code=2)
    init("--host", "zed", "--yes")
    assert (path.read_text(), home().exists()) == (FILES["cursor"], False)


@pytest.mark.parametrize(("answer", "agrees"), [("y\n", True), ("\n", False)])
def test_the_person_is_asked_at_a_terminal(answer, agrees):
    path = host_file("cursor")
    assert "Make these changes?" in at_terminal(["init"], answer).stderr
    assert ("toolsift" in entries(path)) == agrees


def test_secrets_in_arguments_and_addresses_are_masked():
    local = {"command": "run", "args": ["--api-key", "a-secret", "postgres://u:b-secret@db"]}
    remote = {"url": "https://u:c-secret@example.com/d-secret/mcp?k=e-secret"}
    host_file("cursor", {"mcpServers": {"a": local, "b": remote}})
    assert "--api-key [masked]" in init("--dry-run")


def test_what_cannot_move_stays_with_its_reason():
    servers = {
        "asks": {"command": "x", "env": {"A": "${input:key}"}},
        "window": {"command": "x", "args": ["${workspaceFolder}"]},
        "pipe": {"url": "unix:///run/x"},
        "odd": {"command": "x", "args": {"a": 1}},
        "toolsift": {"command": "toolsift", "args": ["serve", "--config", "/mine.yaml"]},
    }
    path = host_file("vscode", {"servers": servers | {"fine": {"command": "x"}}})
    [report] = init("--yes", "--json")["hosts"]
    assert [stay["name"] for stay in report["stays"] if stay["reason"]] == list(servers)
    assert entries(path) == servers | {"sift-2": entries(path)["sift-2"]}


def test_a_later_run_picks_up_new_servers_and_keeps_the_configs_edits():
    path = host_file("cursor", {"mcpServers": {"a": {"command": "x"}}})
    init("--yes")
    config = load_config().path
    put(config, config.read_text() + "# My rule.\npolicy: {read_only: true}\n")
    new = {"b": {"command": "y", "args": ["${env:MY_KEY}"]}, "a": {"command": "newer"}}
    put(path, {"mcpServers": entries(path) | new})
    assert "another server of this name" in init("--yes")
    assert (load_config().servers.keys(), load_config().policy.read_only) == ({"a", "b"}, True)
    assert "MY_KEY" in entries(path)["toolsift"]["env"]
    notes = [note for one in init("--undo", "--json")["hosts"] for note in one["notes"]]
    assert entries(path) == new
    assert "# My rule." in Path(notes[-1].partition("kept: ")[2]).read_text()


def test_claude_codes_three_scopes(project):
    record = {"mcpServers": {"local": {"command": "x"}}}
    state = {
        "mcpServers": {"user": {"command": "x"}, "partly": {"command": "x"}},
        "projects": {str(project): record, "/other": {"disabledMcpServers": ["partly"]}},
    }
    user = host_file("claude-code", state)
    shared = put(
        project / ".mcp.json", {"mcpServers": {"a": {"command": "./x"}, "b": {"command": "x"}}}
    )
    put(project / ".claude/settings.json", {"disabledMcpjsonServers": ["b"]})
    originals, before = [user.read_bytes(), shared.read_bytes()], started(shared)
    assert "--project" in init("--yes")
    assert shared.read_bytes() == originals[1]
    reports = init("--yes", "--project", "--json")["hosts"]
    assert [*entries(user), *entries(shared)] == ["partly", "toolsift", "sift-loc", "sift-prj"]
    assert started(reports[-1]["config"]) == before
    init("--undo")
    assert [user.read_bytes(), shared.read_bytes()] == originals


def test_a_broken_file_costs_only_its_host():
    broken, fine = host_file("cursor", '{"mcpServers": {\n"a" 1}}'), host_file("zed")
    assert f"{broken}, line 2" in init("--yes", code=1)
    assert list(entries(fine)) == ["toolsift"]
    host_file("codex", 'mcp_servers = {a = {command = "x"}, b = {command = "y"}}\n')
    assert "cannot edit safely" in init("--yes", "--host", "codex", code=1)


def test_a_failed_undo_can_be_tried_again():
    path, other = host_file("cursor"), host_file("zed")
    init("--yes")
    moved = path.read_bytes()
    put(path, "{broken")
    init("--undo", "--host", "cursor", code=1)
    put(path, moved)
    init("--undo", "--host", "cursor")
    assert (path.read_text(), list(entries(other))) == (FILES["cursor"], ["toolsift"])


def test_a_file_that_the_host_rewrites_during_the_question(project):
    path = host_file("cursor", {"mcpServers": {"a": {"command": "x"}}})
    [plan] = plan_all(find_locations(project), [])
    put(path, {"mcpServers": {"a": {"command": "other"}}})
    with pytest.raises(InputError, match="changed meanwhile"):
        apply(plan)
    put(path, {"count": 2, "mcpServers": {"a": {"command": "x"}}})
    apply(plan)
    assert json.loads(path.read_text())["count"] == 2


def test_a_newer_record_is_refused_untouched():
    host_file("cursor")
    record = put(home() / "init.json", '{"version": 2}')
    assert "Upgrade" in init("--yes", code=2)
    assert "Upgrade" in init("--undo", code=2)
    assert record.read_text() == '{"version": 2}'


def test_each_platforms_folders(scratch_home, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(scratch_home / "cx"))
    mac, windows = user_files("darwin"), user_files("win32")
    assert mac["vscode"][0] == scratch_home / "Library/Application Support/Code/User/mcp.json"
    assert mac["zed"] == [scratch_home / ".config/zed/settings.json"]
    assert [p.relative_to(scratch_home).parts[1] for p in windows["claude-desktop"]] == [
        "Local",
        "Roaming",
    ]
    assert windows["codex"] == [scratch_home / "cx/config.toml"]


@pytest.mark.parametrize("host", ["cursor", "codex", "opencode"])
def test_running_it_again_upgrades_an_entry_without_the_shared_gateway(host, monkeypatch):
    def run(*more):
        return CliRunner().invoke(app, ["init", "--yes", "--json", *more]).stdout

    def words():
        [shown] = json.loads(run("--dry-run"))["hosts"]
        document = read_document(Path(shown["file"]))
        section = server_sections(document, dialect_of(document))[-1]
        entry = entries_in(document, section)["toolsift"]
        return [entry["command"], *entry["args"]] if "args" in entry else entry["command"]

    path = user_files()[host][0]
    put(path, FILES[host])
    original, new_entry = path.read_bytes(), gateway.new_entry

    def as_released(*arguments):
        return json.loads(json.dumps(new_entry(*arguments)).replace('"--shared", ', ""))

    with monkeypatch.context() as patch:
        patch.setattr(gateway, "new_entry", as_released)
        patch.setattr(gateway, "launcher", lambda: ["/older/bin/toolsift"])
        patch.setattr(gateway, "upgraded", lambda entry: entry)
        run()
    _, serve, *rest = words()
    assert "--shared" not in rest
    config = Path(rest[-1]).read_bytes()
    assert json.loads(run())["changed"]
    assert words() == [*gateway.launcher(), serve, "--shared", *rest]
    assert Path(rest[-1]).read_bytes() == config
    assert not json.loads(run())["changed"]
    run("--undo")
    assert path.read_bytes() == original
