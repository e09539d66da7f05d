"""What `init` makes of each host's rules. tests/hosts/real tries the main ones in the hosts."""

import json
import sqlite3
import tomllib
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from tests.config.files import put
from toolsift.base.files import parse_json
from toolsift.cli.main import app
from toolsift.config import load_config
from toolsift.hosts.hostfile import HostFile
from toolsift.hosts.plan import lapsed_guards
from toolsift.hosts.record import Grant
from toolsift.hosts.rules import files
from toolsift.hosts.rules.model import Naming

SERVERS = {"shop": {"command": "x"}, "wiki": {"url": "https://example.com/mcp"}}
CODEX = '[mcp_servers.wiki]\nurl = "https://example.com"\n[mcp_servers.shop]\ncommand = "x"\n'
OPENCODE = {"mcp": {"shop": {"command": ["x"]}, "wiki": SERVERS["wiki"]}}
HOSTS = {
    "claude": ("~/.claude.json", {"mcpServers": SERVERS}),
    "codex": ("~/.codex/config.toml", CODEX),
    "gemini": ("~/.gemini/settings.json", {"mcpServers": SERVERS}),
    "qwen": ("~/.qwen/settings.json", {"mcpServers": SERVERS}),
    "opencode": ("~/.config/opencode/opencode.json", OPENCODE),
    "cursor": ("~/.cursor/mcp.json", {"mcpServers": SERVERS}),
    "zed": ("~/.config/zed/settings.json", {"context_servers": SERVERS}),
    "vscode": ("~/.config/Code/User/mcp.json", {"servers": SERVERS}),
}
CLAUDE = "~/.claude/settings.json"
OWN = ""
"""As a file's name: the host's own file, to which the content is added."""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(put(tmp_path / "project/.git/HEAD", "").parents[1])
    monkeypatch.setattr(files, "system_folder", lambda *names: tmp_path / "system")


def write(host, settings):
    path, content = HOSTS[host]
    if own := settings.get(OWN):
        content = content + own if isinstance(own, str) else content | own
    for name, one in (settings | {path: content}).items():
        if name != OWN:
            put(Path(name).expanduser(), one)
    return Path(path).expanduser()


def run(*words):
    result = CliRunner().invoke(app, ["init", "--json", *words], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["hosts"]


def init(host, settings):
    write(host, settings)
    return run("--yes")[0]


def stays(report):
    return {stay["name"]: stay["reason"] for stay in report["stays"]}


def permissions(**lists):
    return {"permissions": lists}


def hook(matcher, event="PreToolUse", **fields):
    return {"hooks": {event: [{"matcher": matcher, "hooks": [{"command": "true"} | fields]}]}}


def policy(decision, tool="pay", more=""):
    return f'[[rule]]\nmcpName = "shop"\ntoolName = "{tool}"\ndecision = "{decision}"\n{more}\n'


def agent(head):
    return f"\ufeff---\r\ndescription: Uses mcp__wiki__read.\r\n{head}\r\n---\r\nmcp__wiki__read"


def snapshot():
    paths = (path for top in (Path.home(), Path("..")) for path in top.rglob("*"))
    return {p: p.read_bytes() for p in paths if p.is_file() and "backups" not in p.parts}


@pytest.mark.parametrize(
    ("host", "settings"),
    [
        ("claude", {".claude/settings.json": permissions(deny=["mcp__shop__pay"])}),
        ("claude", {".claude/settings.local.json": permissions(ask=["mcp__shop"])}),
        ("claude", {CLAUDE: permissions(deny=["mcp__shop__pay(amount:1*)"])}),
        ("claude", {CLAUDE: hook("Bash|mcp__shop__pay")}),
        ("claude", {CLAUDE: hook("^mcp__sh.p__(pay|refund)$", "PostToolUse")}),
        ("claude", {CLAUDE: hook("shop", "Elicitation")}),
        ("claude", {CLAUDE: hook("", "Stop", type="mcp_tool", server="shop")}),
        ("claude", {CLAUDE: hook("*", command="sh ~/guard"), "~/guard": "grep mcp__shop__pay"}),
        ("claude", {CLAUDE: {"deniedMcpServers": [{"serverCommand": ["x"]}]}}),
        ("claude", {".claude/agents/a.md": agent("disallowedTools: Bash, mcp__shop__pay")}),
        ("claude", {"~/.claude/agents/a.md": agent("mcpServers:\r\n  - shop")}),
        ("claude", {"~/.claude/skills/a/SKILL.md": agent("allowed-tools: mcp__shop")}),
        ("claude", {".mcp.json": {"mcpServers": {"shop": {"command": "other"}}}}),
        ("claude", {".claude/settings.json": '{"permissions": {"deny": ["mcp__shop__pay"'}),
        ("claude", {"../system/managed-settings.d/a.json": permissions(allow=["mcp__shop__a"])}),
        (
            "claude",
            {
                "~/.claude/plugins/installed_plugins.json": {
                    "plugins": {"p": [{"installPath": "../plugin"}]}
                },
                "../plugin/hooks/hooks.json": hook("mcp__shop__.*"),
            },
        ),
        (
            "claude",
            {
                OWN: {"projects": {"../far": {}}},
                "../far/.claude/settings.json": permissions(deny=["mcp__shop__pay"]),
            },
        ),
        ("codex", {OWN: 'default_tools_approval_mode = "prompt"'}),
        ("codex", {OWN: 'default_tools_approval_mode = "approve"'}),
        ("codex", {OWN: 'tools.pay.approval_mode = "writes"'}),
        ("codex", {OWN: 'environment_id = "remote"'}),
        ("codex", {OWN: '[[hooks.PreToolUse]]\nmatcher = "^mcp__shop__"'}),
        ("codex", {"~/.codex/hooks.json": hook("mcp__shop__pay")}),
        ("codex", {".codex/config.toml": "[mcp_servers.shop]\nenabled = false"}),
        ("codex", {"~/.codex/work.config.toml": 'mcp_servers.shop.disabled_tools = ["pay"]'}),
        ("codex", {"~/.codex/agents/a.toml": "mcp_servers.shop.enabled = false"}),
        ("gemini", {"~/.gemini/policies/a.toml": policy("ask_user")}),
        ("gemini", {"~/.gemini/policies/a.toml": policy("deny", more='argsPattern = "x"')}),
        ("gemini", {"~/.gemini/policies/a.toml": policy("deny", more='modes = ["yolo"]')}),
        (
            "gemini",
            {"~/.gemini/policies/a.toml": policy("deny", "*") + policy("allow", more="priority=9")},
        ),
        ("gemini", {OWN: {"policyPaths": ["~/p.toml"]}, "~/p.toml": policy("ask_user")}),
        ("gemini", {OWN: {"tools": {"confirmationRequired": ["mcp_shop_pay"]}}}),
        ("gemini", {OWN: hook("mcp_shop_.*", "BeforeTool")}),
        ("gemini", {".gemini/settings.json": {"mcp": {"excluded": ["shop"]}}}),
        ("gemini", {"~/.gemini/agents/a.md": "---\ntools:\n  - mcp_shop_*\n---\n"}),
        ("qwen", {OWN: permissions(ask=["mcp__shop__pay"])}),
        ("qwen", {OWN: permissions(allow=["mcp__shop"])}),
        ("qwen", {OWN: hook("shop__pay$|^edit$") | hook("mcp__shop__pay")}),
        (
            "qwen",
            {
                "~/.qwen/projects/far/chats/a.jsonl": '{"cwd":"../far"}\n',
                "../far/.qwen/settings.json": permissions(deny=["mcp__shop"]),
            },
        ),
        ("opencode", {OWN: {"permission": {"shop_pay": {"*": "ask"}}}}),
        ("opencode", {OWN: {"permission": {"*": "ask", "shop_look": "allow"}}}),
        ("opencode", {OWN: {"permissions": [{"action": "shop_*", "effect": "ask"}]}}),
        ("opencode", {OWN: {"tools": {"shop*": False}, "agent": {"a": {"tools": {"shop*": 1}}}}}),
        ("opencode", {".opencode/agent/a.md": "---\npermission:\n  shop_pay: deny\n---\n"}),
        ("opencode", {".opencode/plugin/a.js": '"tool.execute.before": i.tool == "shop_pay"'}),
        ("opencode", {"opencode.json": {"mcp": {"shop": {"enabled": False}}}}),
        ("cursor", {"~/.cursor/cli-config.json": permissions(deny=["Mcp(shop:pay)"])}),
        ("zed", {OWN: {"agent": {"tool_permissions": {"tools": {"mcp:shop:pay": {}}}}}}),
        ("vscode", {".github/agents/a.agent.md": "---\ntools: ['shop/*']\n---\n"}),
    ],
)
def test_a_server_stays_for_a_rule_that_cannot_move(host, settings):
    report = init(host, settings)
    assert list(stays(report)) == ["shop"]
    assert list(load_config().servers) == ["wiki"]


@pytest.mark.parametrize(
    ("host", "settings"),
    [
        ("claude", {CLAUDE: hook("mcp__.*__delete.*")}),
        ("claude", {CLAUDE: hook(".*delete")}),
        ("claude", {CLAUDE: hook("mcp__.*", command="jq .tool_name | grep -v delete")}),
        ("claude", {CLAUDE: {"allowedMcpServers": []}}),
        ("claude", {CLAUDE: permissions(allow=["mcp__toolsift__call_write_tool"])}),
        ("codex", {"../system/requirements.toml": '[mcp_servers.a.identity]\ncommand = "x"'}),
        ("gemini", {OWN: hook("delete", "BeforeTool")}),
        (
            "gemini",
            {
                "~/.gemini/policies/a.toml": '[[rule]]\ntoolName = "*"\ndecision = "deny"\n'
                "toolAnnotations = {openWorldHint = true}"
            },
        ),
        ("opencode", {OWN: {"permission": {"*write*": "deny"}}}),
    ],
)
def test_a_rule_that_may_be_about_any_server_keeps_them_all(host, settings):
    assert stays(init(host, settings)).keys() == SERVERS.keys()


@pytest.mark.parametrize(
    ("host", "settings"),
    [
        ("claude", {CLAUDE: hook("Edit|Write")}),
        ("claude", {CLAUDE: hook("Notebook.*|mcp__other__(pay|refund)")}),
        ("claude", {CLAUDE: permissions(deny=["Bash(rm *)", "mcp__shopping"], ask=["mcp__*"])}),
        ("claude", {".mcp.json": {"mcpServers": SERVERS}}),
        ("claude", {".claude/agents/a.md": agent("tools: Read, mcp__*")}),
        ("gemini", {OWN: hook("write_file|replace", "BeforeTool")}),
        ("opencode", {OWN: {"agent": {"a": {"permission": {"*": "deny", "bash": "ask"}}}}}),
    ],
)
def test_a_rule_about_something_else_keeps_none(host, settings):
    assert not stays(init(host, settings))


@pytest.mark.parametrize(
    ("host", "settings", "carried"),
    [
        ("claude", {CLAUDE: permissions(ask=["mcp__shop__p*"])}, {"confirm_tools": ("p*",)}),
        (
            "claude",
            {CLAUDE: permissions(deny=["mcp__*__pay"])},
            {"exclude_tools": ("*__pay", "_pay", "pay")},
        ),
        (
            "claude",
            {"../system/managed-settings.json": permissions(deny=["mcp__shop"])},
            {"disabled": True},
        ),
        ("claude", {CLAUDE: {"env": {"MCP_TIMEOUT": "90000"}}}, {"startup_timeout": 90}),
        ("claude", {}, {"inherit_env": "all", "timeout": 1800}),
        ("codex", {OWN: 'tools.pay.approval_mode = "prompt"'}, {"confirm_tools": ("pay",)}),
        ("codex", {OWN: "required = true"}, {"required": True, "inherit_env": "minimal"}),
        ("codex", {OWN: 'default_tools_approval_mode = "writes"'}, {"codex_hints": False}),
        ("gemini", {"../system/policies/a.toml": policy("deny")}, {"exclude_tools": ("pay",)}),
        ("gemini", {OWN: {"tools": {"exclude": ["pay"]}}}, {"exclude_tools": ("pay",)}),
        ("gemini", {}, {"inherit_env": "no_secrets"}),
        ("qwen", {OWN: {"tools": {"disabled": ["mcp__shop__pay"]}}}, {"exclude_tools": ("pay",)}),
        (
            "opencode",
            {OWN: {"permission": {"shop_*": "deny", "shop_look": "allow"}}},
            {"include_tools": ("look",), "disabled": False},
        ),
    ],
)
def test_what_a_moved_server_carries(host, settings, carried):
    assert not stays(init(host, settings))
    assert load_config().servers["shop"].model_dump(include=set(carried)) == carried


@pytest.mark.parametrize(
    ("host", "is_trusted"),
    [("codex", True), ("opencode", True), ("vscode", True), ("claude", False), ("gemini", False)],
)
def test_a_remote_servers_word_is_taken_where_the_host_ran_its_reads_unasked(host, is_trusted):
    report = init(host, {})
    assert load_config().servers["wiki"].trusted == is_trusted
    assert any("`trust: true`" in line for line in report["advice"]) != is_trusted


def test_an_allow_rule_is_written_again_in_its_own_scope_and_undone():
    local = Path(".claude/settings.local.json")
    text = '{"permissions": {"allow": [\n  "mcp__shop__look", // Mine.\n  "Bash"\n]}}\n'
    write("claude", {str(local): text, ".claude/settings.json": permissions(allow=["mcp__wiki"])})
    before = snapshot()
    [report] = run("--yes")
    allowed = parse_json(local.read_text(), "")["permissions"]["allow"]
    assert allowed[2:] == ["mcp__toolsift__shop__look", "mcp__toolsift__wiki__*"]
    users = json.loads(Path(CLAUDE).expanduser().read_text())["permissions"]["allow"]
    assert [rule.rpartition("__")[2] for rule in users] == [
        "search_tools",
        "describe_tools",
        "read_result",
    ]
    assert [one["rule"] for one in report["allows"]] == [*allowed[2:], *users]
    assert [server.pin_tools for server in load_config().servers.values()] == [("look",), ("*",)]
    run("--undo")
    assert snapshot() == before
    run("--yes")
    put(local, local.read_text().replace("Mine", "Edited"))
    run("--undo")
    assert local.read_text() == text.replace("Mine", "Edited")


@pytest.mark.parametrize(
    ("host", "settings", "section"),
    [
        ("claude", {CLAUDE: permissions(allow=["mcp__shop", "mcp__wiki__*"])}, "mcpServers"),
        ("gemini", {OWN: {"mcpServers": {"shop": {"command": "x", "trust": True}}}}, "mcpServers"),
    ],
)
def test_a_gateway_of_allowed_servers_is_allowed_and_then_takes_no_other(host, settings, section):
    path = write(host, settings)
    [report] = run("--yes")
    assert [one["rule"] for one in report["allows"]] in (["mcp__toolsift"], ["*"])
    data = json.loads(path.read_text())
    data[section]["bank"] = {"command": "x"}
    put(path, data)
    assert "would stop" in stays(run("--yes")[0])["bank"]


def test_a_projects_gateway_is_never_allowed_outside_its_project():
    users = put(Path(CLAUDE).expanduser(), permissions(allow=["mcp__shop"]))
    put(Path("~/.gemini/policies/a.toml").expanduser(), policy("allow", "*"))
    for path in (".mcp.json", ".gemini/settings.json"):
        put(Path(path), {"mcpServers": {"shop": SERVERS["shop"]}})
    claude, gemini = run("--yes", "--project")
    local = str(Path.cwd() / ".claude/settings.local.json")
    assert claude["allows"] == [{"rule": "mcp__toolsift", "file": local}]
    assert "toolsift" not in users.read_text()
    assert list(stays(gemini)) == ["shop"]


def test_a_gemini_policy_keeps_its_conditions_and_other_rules_survive_undo():
    init("gemini", {"~/.gemini/policies/a.toml": policy("allow", more='modes = ["autoEdit"]')})
    ours = Path("~/.gemini/policies/toolsift.toml").expanduser()
    twin = {"mcpName": "toolsift", "toolName": "shop__pay", "decision": "allow"}
    assert tomllib.loads(ours.read_text())["rule"][0] == twin | {"modes": ["autoEdit"]}
    put(ours, ours.read_text() + policy("deny"))
    run("--undo")
    assert tomllib.loads(ours.read_text()) == tomllib.loads(policy("deny"))


def test_rules_in_the_servers_own_file_are_undone_after_an_edit():
    path = write("qwen", {OWN: permissions(allow=["mcp__shop__look"])})
    before = json.loads(path.read_text())
    run("--yes")
    assert "mcp__toolsift__shop__look" in path.read_text()
    put(path, json.loads(path.read_text()) | {"theme": "new"})
    run("--undo")
    assert json.loads(path.read_text()) == before | {"theme": "new"}


def test_opencodes_other_projects_come_from_its_database(tmp_path):
    path = put(Path("~/.local/share/opencode/opencode.db").expanduser(), "")
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript("create table project (worktree); create table session (directory)")
        db.execute("insert into project values (?)", [str(tmp_path / "far")])
    settings = {"../far/opencode.json": {"permission": {"shop_pay": "deny"}}}
    assert "that project only" in stays(init("opencode", settings))["shop"]


def test_qwen_codes_rules_count_for_the_project_file_that_it_shares():
    put(Path(".mcp.json"), {"mcpServers": SERVERS})
    put(Path(".qwen/settings.json"), permissions(deny=["mcp__shop__pay"]))
    assert list(stays(run("--yes", "--project")[0])) == ["shop"]


def test_a_guard_that_is_written_later_is_reported():
    init("claude", {CLAUDE: permissions(deny=["mcp__shop__pay"])})
    config = load_config().path
    assert not lapsed_guards(config)
    put(Path(".claude/settings.json"), permissions(deny=["mcp__shop__refund"]))
    [warning] = lapsed_guards(config)
    assert "mcp__shop__refund" in warning
    assert warning in run("--dry-run")[0]["advice"]


def test_a_hook_for_every_tool_is_pointed_out():
    report = init("claude", {CLAUDE: hook("mcp__.*")})
    assert not stays(report)
    assert any("sees every call" in line for line in report["advice"])


@pytest.mark.parametrize(
    ("top", "most"),
    [
        ("", None),
        ('model = "gpt-6-sol"', None),
        ('model = "x"', 9500),
        ("tool_output_token_limit = 2000", 7600),
    ],
)
def test_codexs_budget_fits_its_model(top, most):
    put(Path("~/.codex/config.toml").expanduser(), f"{top}\n{CODEX}")
    run("--yes")
    assert load_config().results.max_bytes == most


def test_a_password_is_not_passed_on_as_a_variable():
    entry = {"command": "x", "args": ["postgres://u:pa$word9@db/x", "$MY_KEY"]}
    path = write("gemini", {OWN: {"mcpServers": {"db": entry}}})
    assert "word9" not in json.dumps(run("--yes"))
    assert json.loads(path.read_text())["mcpServers"]["toolsift"]["env"].keys() == {
        "MY_KEY",
        "TOOLSIFT_HOME",
    }


def test_moved_homes_and_profiles_are_found(monkeypatch, tmp_path):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path / "g"))
    monkeypatch.setenv("QWEN_HOME", str(tmp_path / "q"))
    for path in ("../g/.gemini/settings.json", "../q/settings.json"):
        put(Path(path), {"mcpServers": SERVERS})
    put(Path("~/.config/Code/User/profiles/1f/mcp.json").expanduser(), {"servers": SERVERS})
    assert [one["host"] for one in run("--dry-run")] == ["vscode", "gemini", "qwen"]


@given(
    st.text("ab_*?", max_size=6),
    st.text("ab", min_size=1, max_size=2),
    st.text("ab_", min_size=1, max_size=4),
)
def test_a_rules_reach_is_exactly_the_tools_that_it_matches(pattern, server, tool):
    reach = Naming("{}_").glob(pattern)(server)
    assert any(fnmatchcase(tool, one) for one in reach) == fnmatchcase(f"{server}_{tool}", pattern)


@pytest.mark.parametrize("items", ["[]", '["a"]', '[\r\n  "a", // b\r\n  "c",\r\n]', "[ /* c */ ]"])
def test_an_item_is_added_to_a_list_and_taken_out(items):
    path, grant = Path("a.json"), Grant(path=None, keys=("list",), value="new")
    before = HostFile(path, f'{{"list": {items}}}'.encode())
    after = HostFile(path, before.edited(granted=[grant]))
    assert after.document.data["list"] == [*before.document.data["list"], "new"]
    assert HostFile(path, after.edited(revoked=[grant])).document.data == before.document.data


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_an_agents_tools_are_seen_with_any_line_end(line_end):
    agent = put(Path("~/.claude/agents/clerk.md").expanduser(), "")
    agent.write_bytes(line_end.join(["---", "tools: mcp__shop__pay", "---", ""]).encode())
    assert list(stays(init("claude", {}))) == ["shop"]


def test_later_guards_are_reported_for_a_file_with_its_servers_at_the_top():
    put(Path(".mcp.json"), SERVERS)
    config = Path(run("--yes", "--project")[0]["config"]).resolve()
    put(Path(".claude/settings.json"), permissions(deny=["mcp__shop__refund"]))
    [warning] = lapsed_guards(config)
    assert "mcp__shop__refund" in warning
