"""A slip in the config never allows more in silence, and never changes a path."""

import json
import logging

import pytest

from tests.server.harness import gateway, scripted, until
from toolsift import ConfigError
from toolsift.config import load_config

SERVER = '"mcpServers": {"a": {"command": "x"}}'


def load(folder, text, name="toolsift.yaml"):
    (folder / name).write_text(text)
    return load_config(folder / name)


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        *((f"{key}:\n        # - x", f"{key}` is empty") for key in ("tools", "server", "risk")),
        *((f"{key}: []", f"{key}` is empty") for key in ("users", "groups", "risk")),
        *(
            (f"arguments: {value}", "is empty")
            for value in ("", "{}", "{p: }", "{p: {}}", "{p: []}")
        ),
        *((f"arguments: {{p: {{{test}}}}}", "is empty") for test in ("not_glob: ", "regex: ''")),
        ("arguments: {p: {above: 5, below: }}", "below` is empty"),
        ("tools: ''", "is empty"),
        *((f"tools: a__x{gap}a__y", "read as one name") for gap in (", ", ",", ";", "|", " ")),
        ("tools: 'a__{x,y}'", "read as one name"),
        ("users: key:ana, key:bo", "read as one name"),
        ("arguments: {p: '/etc/*, /root/*'}", "read as one glob"),
        *((f"tools: {name}", "straight quotes") for name in ("“a__*”", "‘a__x’", "a__\u200bx")),
        ("tools: \"'a__x'\"", "straight quotes"),
        *((f"arguments: {{p: {test}}}", "straight quotes") for test in ("“/e*”", "{regex: “x”}")),
        ('arguments: {p: "C:\\temp\\new"}', "single backslashes"),
    ],
)
def test_a_slip_in_a_rule_stops_the_config(tmp_path, rule, said):
    with pytest.raises(ConfigError, match=f"line 4: .*{said}"):
        load(tmp_path, f"policy:\n  rules:\n    - action: allow\n      {rule}\n")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("policy: {read_only: }", "is empty"),
        ("policy:\n  require_check: a, b", "read as one name"),
        ("policy:\n  risk:\n    a__x, a__y: destructive", "read as one name"),
        ("auth: {oidc: {issuer: 'https://i.test', scopes: }}", "is empty"),
        ("mcpServers: {a: {command: x, include_tools: }}", "is empty"),
        ("mcpServers: {a: {command: x, trust: }}", "is empty"),
        ("mcpServers: {a: {command: x, tools: get}}", "should be a list"),
        ("mcpServers: {a: {command: x, exclude_tools: 'rm, mv'}}", "read as one name"),
        ("mcpServers: {a: {command: x, disabled: true, policy: {read_only: true}}}", "no effect"),
        ('{"policy": {"read_only": true}, "policy": {}}', "'policy' is repeated"),
        ('{"policy": {"rules": [{"action": "deny", "action": "allow"}]}}', "is repeated"),
        ('{"mcpServers": {"a": {"command": "x", "trust": false, "trust": true}}}', "is repeated"),
        ('{"mcpServers": {"a": {"command": "x", "policy": {"read_only": true}}}}', "no effect"),
        ('{"mcpServers": {"a": {"command": "x", "rules": [{"action": "deny"}]}}}', "no effect"),
        ('{"mcpServers": {"policy": {"rules": [{"action": "deny"}]}}}', "no effect"),
        (f'{{{SERVER}, "toolsift": {{"Policy": {{"readOnly": true}}}}}}', "no effect"),
        (f'{{{SERVER}, "excludeTools": ["rm"]}}', "inside a server's entry"),
        ('{"mcpServers": {"a": {"command": "C:\\Users\\ana\\x.exe"}}}', "Line 1 .*backslashes"),
        ('mcpServers: {a: {command: "C:\\Users\\ana\\x.exe"}}', "Line 1 .*backslashes"),
    ],
)
def test_a_slip_elsewhere_stops_the_config(tmp_path, text, said):
    with pytest.raises(ConfigError, match=said):
        load(tmp_path, text)


@pytest.mark.parametrize(
    ("member", "said"),
    [
        ('"args": ["C:\\tools\\node.exe"]', "single backslashes"),
        ('"cwd": "C:\\Program Files\\app"', "single backslashes"),
        ('"args": ["--dir=D:\\\\a\\new"]', "single backslashes"),
        ('"args": [".\\server.js"]', "single backslashes"),
        ('"include_tools": null', "is empty"),
        ('"readOnly": true', "no effect"),
    ],
)
def test_a_slip_in_a_json_entry_stops_only_that_server(tmp_path, member, said):
    text = f'{{"mcpServers": {{"a": {{"command": "x", {member}}}, "b": {{"command": "x"}}}}}}'
    servers = load(tmp_path, text, "servers.json").servers
    assert said in servers["a"].problem and servers["b"].problem is None


def test_what_only_looks_like_a_slip_loads(tmp_path):
    tests = {"a": None, "b": "", "c": "SELECT a, b*", "d": "say “hi”"}
    rule = {"action": "deny", "groups": "CN=a,OU=b", "server": "My Server", "arguments": tests}
    entry = {"command": "C:\\José\\n.exe", "env": {"policy": "x"}, "include_tools": []}
    text = json.dumps({"mcpServers": {"policy": entry}, "policy": {"rules": [rule]}})
    config = load(tmp_path, text + '\n// "C:\\tools"')
    assert config.servers["policy"].command == "C:\\José\\n.exe"
    assert config.servers["policy"].include_tools == ()
    assert config.policy.rules[0].arguments["a"].glob == (None,)
    assert load(tmp_path, "policy:\n  rules:\nresults:\n").policy.rules == ()


async def test_the_gateway_says_which_rule_guards_nothing(caplog):
    policy = {"rules": [{"tools": "a__wrte", "action": "deny"}]}
    with caplog.at_level(logging.WARNING):
        async with gateway({"a": scripted()}, policy=policy):
            await until(lambda: "'a__wrte' in `policy.rules` matches no tool" in caplog.text)
