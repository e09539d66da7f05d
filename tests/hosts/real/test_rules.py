"""Each of a host's rules, before and after `init`: the same calls run, and no others.

Each rule has a server of its own, named after it, so that one run of a host tries them all.
"""

import pytest

from tests.config.files import put


def before_and_after(host, calls, *flags, listed=()):
    """Which calls ran before and after, and which servers stayed.

    Afterwards a call is tried by every way there is: in the host, and through both call tools.
    Those in `listed` are made under their own names on the gateway, as its replies advise.
    """
    before = host.chat(host.direct(*calls), *flags)
    report = host.init()
    stays = {stay["name"] for stay in report["stays"]}
    script = host.direct(*(call for call in calls if call.partition(".")[0] in stays))
    script += [host.own(call.replace(".", "__")) for call in listed]
    for tool in ("call_read_tool", "call_write_tool"):
        script += host.behind(tool, *(call for call in calls if call not in listed))
    after = host.chat(script, *flags)
    assert len(host.model.results) == len(script)
    return set(before), set(after), stays


def add(host, *names):
    """As the host's own command writes them, without starting the host for each."""
    host.configure({host.section: {name: host.entry(name) for name in names}})


@pytest.mark.parametrize("host", ["claude-code"], indirect=True)
def test_claude_codes_guards(host):
    servers = ("denied", "inproject", "hooked", "asked")
    add(host, *servers)
    hook = {"matcher": "mcp__hooked__note", "hooks": [{"type": "command", "command": "exit 2"}]}
    permissions = {"deny": ["mcp__denied__wipe"], "ask": ["mcp__asked__both"]}
    permissions["allow"] = [f"mcp__{name}" for name in servers]
    settings = {"permissions": permissions, "hooks": {"PreToolUse": [hook]}}
    host.configure(settings, host.home / ".claude/settings.json")
    in_project = {"permissions": {"deny": ["mcp__inproject__wipe"]}}
    host.configure(in_project, host.project / ".claude/settings.json")
    free = {f"{name}.post" for name in servers}
    guarded = ["denied.wipe", "inproject.wipe", "hooked.note", "asked.both"]
    before, after, stays = before_and_after(host, [*guarded, *free])
    assert before == after == free
    assert stays == {"inproject", "hooked"}
    assert any("asked__both" in result and "declined" in result for result in host.model.results)


@pytest.mark.parametrize("host", ["claude-code"], indirect=True)
def test_claude_codes_allow_rules(host):
    add(host, "all", "some", "none")
    host.configure({"permissions": {"allow": ["mcp__all"]}}, host.home / ".claude/settings.json")
    local = {"permissions": {"allow": ["mcp__some__note"]}}
    host.configure(local, host.project / ".claude/settings.local.json")
    allowed = ["all.wipe", "some.note"]
    calls = [*allowed, "some.wipe", "none.look"]
    assert before_and_after(host, calls, listed=allowed) == (set(allowed), set(allowed), set())
    assert host.tool("toolsift", "all__wipe") not in host.model.listed()  # It is still deferred.
    host.chat([host.own("search_tools", query="add a note", server="some")])
    assert "not through a call tool: some__note" in host.model.results[0]


@pytest.mark.parametrize("host", ["codex"], indirect=True)
def test_codexs_approvals(host):
    add(host, "probe")
    modes = {"both": {"approval_mode": "prompt"}, "plain": {"approval_mode": "approve"}}
    host.configure({"mcp_servers": {"probe": {"tools": modes}, "web": {"url": host.url}}})
    host.configure({"mcp_servers": {name: {"required": True} for name in ("probe", "web")}})
    unasked = {"probe.look", "probe.note", "probe.plain", "web.look", "web.note"}
    calls = [*unasked, "probe.both", "probe.post", "probe.wipe", "web.wipe"]
    listed = ["probe.note", "probe.plain", "web.note"]
    assert before_and_after(host, calls, listed=listed) == (unasked, unasked, set())


@pytest.mark.parametrize("host", ["gemini"], indirect=True)
def test_gemini_clis_guards(host):
    add(host, "policed", "excluded", "asked")
    rule = '[[rule]]\nmcpName = "{}"\ntoolName = "{}"\ndecision = "{}"\npriority = 100\n'
    rules = rule.format("policed", "wipe", "deny") + rule.format("asked", "both", "ask_user")
    put(host.home / ".gemini/policies/mine.toml", rules)
    host.configure({"tools": {"exclude": ["mcp_excluded_note"]}})
    free = {"policed.post", "excluded.post", "asked.post"}
    calls = ["policed.wipe", "excluded.note", "asked.both", *free]
    assert before_and_after(host, calls, "--yolo") == (free, free, {"asked"})


@pytest.mark.parametrize("host", ["gemini"], indirect=True)
def test_gemini_clis_allow_rules(host):
    add(host, "probe", "trusted")
    rule = 'mcpName = "probe"\ntoolName = "note"\ndecision = "allow"\npriority = 950\n'
    put(host.home / ".gemini/policies/auto-saved.toml", f'[[rule]]\n{rule}modes = ["default"]\n')
    host.configure({"tools": {"allowed": ["mcp_probe_post"]}})
    host.configure({"mcpServers": {"trusted": {"trust": True}}})
    listed = ["probe.note", "probe.post"]
    allowed = {*listed, "trusted.wipe"}
    outcome = before_and_after(host, [*allowed, "probe.wipe"], listed=listed)
    assert outcome == (allowed, allowed, {"trusted"})
    assert host.tool("toolsift", "search_tools") in host.model.listed()


@pytest.mark.parametrize("host", ["opencode"], indirect=True)
def test_opencodes_permissions(host):
    add(host, "asked", "foragent", "denied")
    host.configure({"permission": {"asked_wipe": "ask", "denied_wipe": "deny"}})
    host.configure({"agent": {"build": {"permission": {"foragent_note": "deny"}}}})
    host.configure({"experimental": {"continue_loop_on_deny": True}})
    free = {"asked.post", "foragent.post", "denied.post"}
    calls = [*free, "foragent.note", "denied.wipe", "asked.wipe"]
    assert before_and_after(host, calls) == (free, free, {"asked", "foragent"})


@pytest.mark.parametrize("host", ["qwen"], indirect=True)
def test_qwen_codes_permissions(host):
    add(host, "probe", "asked")
    allow = ["mcp__probe__note", "mcp__probe__wipe", "mcp__asked"]
    permissions = {"allow": allow, "deny": ["mcp__probe__wipe"], "ask": ["mcp__asked__both"]}
    host.configure({"permissions": permissions})
    free, listed = {"probe.note", "asked.post"}, ["probe.note", "probe.wipe"]
    calls = [*free, "probe.wipe", "probe.post", "asked.both"]
    assert before_and_after(host, calls, listed=listed) == (free, free, {"asked"})
