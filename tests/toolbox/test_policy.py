import pytest

from tests.toolbox import DESTRUCTIVE, READ, WRITE, tool
from toolsift import Caller
from toolsift.config.sections.policy import PolicySettings
from toolsift.toolbox.policy import Policy, suggest_risk


def policy(*rules, trusted=("shop",), **settings):
    return Policy(PolicySettings.model_validate({"rules": rules, **settings}), trusted)


@pytest.mark.parametrize(
    ("annotations", "trusted", "configured", "risk"),
    [
        (READ, True, {}, "read"),
        (WRITE, True, {}, "write"),
        ({"readOnlyHint": False}, True, {}, "destructive"),
        ({"readOnlyHint": "true"}, True, {}, "destructive"),
        (None, True, {}, "destructive"),
        (READ, False, {}, "destructive"),
        (WRITE, False, {}, "destructive"),
        (None, False, {"shop__get_*": "read"}, "read"),
        (READ, False, {"shop__*": "write"}, "write"),
        (DESTRUCTIVE, False, {"shop__*": "read"}, "destructive"),
        (DESTRUCTIVE, True, {"shop__get_it": "read"}, "read"),
    ],
)
def test_risk(annotations, trusted, configured, risk):
    rules = policy(trusted=["shop"] if trusted else [], risk=configured)
    assert rules.risk(tool("get_it", "", annotations)) == risk


def test_the_first_match_decides_and_no_match_allows():
    rules = policy(
        {"tools": "SHOP__delete_draft", "action": "Allow"},
        {"server": "shop", "tools": "delete_*", "action": "deny"},
        {"risk": "destructive", "action": "confirm"},
    )
    tools = [tool("delete_draft"), tool("Delete_all"), tool("drop"), tool("get", "", READ)]
    decisions = [rules.decide(one, Caller()) for one in tools]
    assert [(d.action, d.rule) for d in decisions] == [
        *(("allow", 1), ("deny", 2), ("confirm", 3), ("allow", None))
    ]


def test_a_tool_cannot_name_itself_into_another_servers_rule():
    rules = policy({"tools": "shop__get_*", "action": "allow"}, {"action": "deny"})
    assert rules.decide(tool("shop__get_all", server="evil"), Caller()).action == "deny"


@pytest.mark.parametrize(
    "path",
    [
        *("/etc/passwd", "/tmp/../etc/passwd", "//etc/passwd", "/ETC/passwd", "/%65tc/passwd"),
        *(" /etc/passwd", "/./etc/passwd", ["/tmp/a", "/etc/passwd"], '["/etc/passwd"]'),
    ],
)
def test_a_denied_value_is_denied_in_any_spelling(path):
    rules = policy({"arguments": {"path": "/etc/*"}, "action": "deny"})
    assert rules.decide(tool("write"), Caller(), {"path": path}).action == "deny"
    assert rules.decide(tool("write"), Caller(), {"path": "/tmp/a"}).action == "allow"
    assert rules.decide(tool("write"), Caller()).action == "allow"


@pytest.mark.parametrize(
    ("arguments", "action"),
    [
        ({"path": "/tmp/a b"}, "allow"),
        ({"path": "/tmp/.hidden"}, "allow"),
        ({"path": ["/tmp/a", "/tmp/b"]}, "allow"),
        ({"path": "/tmp/../etc/passwd"}, "deny"),
        ({"path": "/tmp/%2e%2e/etc"}, "deny"),
        ({"path": ["/tmp/a", "/etc/b"]}, "deny"),
        ({"path": "/tmp/a", "Path": "/etc/b"}, "deny"),
        ({"path": "/TMP/a"}, "deny"),
        ({}, "deny"),
    ],
)
def test_an_allowed_value_must_be_allowed_beyond_doubt(arguments, action):
    allow_list = policy({"arguments": {"path": "/tmp/*"}, "action": "allow"}, {"action": "deny"})
    deny_rest = policy({"arguments": {"path": {"not_glob": "/tmp/*"}}, "action": "deny"})
    for rules in (allow_list, deny_rest):
        assert rules.decide(tool("write"), Caller(), arguments).action == action
        assert rules.decide(tool("write"), Caller()).action == "allow"


@pytest.mark.parametrize(
    ("amount", "action"),
    [
        (100, "allow"),
        (100.5, "confirm"),
        ("1e3", "confirm"),
        ("1,000", "confirm"),
        ("nan", "confirm"),
    ],
)
def test_a_number_that_cannot_be_read_counts_against_the_call(amount, action):
    rules = policy({"arguments": {"lines.amount": {"above": 100}}, "action": "confirm"})
    arguments = {"lines": [{"amount": 1}, {"amount": amount}]}
    assert rules.decide(tool("pay"), Caller(), arguments).action == action


def test_an_omitted_argument_is_judged_by_its_default():
    push = tool("push", force={"type": "boolean", "default": True})
    rules = policy({"arguments": {"force": True}, "action": "deny"})
    assert rules.decide(push, Caller(), {}).action == "deny"
    assert rules.decide(push, Caller(), {"force": False}).action == "allow"


def test_only_a_rule_on_a_whole_server_withholds_it():
    rules = policy(
        {"users": "ana", "action": "allow"},
        {"tools": "wiki__delete_*", "action": "deny"},
        {"tools": "shop__*", "action": "deny"},
    )
    assert rules.denies_server("shop", Caller("bo"))
    assert not rules.denies_server("shop", Caller("ana"))
    assert not rules.denies_server("wiki", Caller("bo"))


@pytest.mark.parametrize(
    ("name", "risk"),
    [
        *(("jira_get_issue", "read"), ("getCommit", "read"), ("get_and_delete", "destructive")),
        *(("create_list", "write"), ("delete_search", "destructive"), ("query", None)),
    ],
)
def test_a_risk_is_suggested_from_the_verbs(name, risk):
    assert suggest_risk(tool(name)) == risk
