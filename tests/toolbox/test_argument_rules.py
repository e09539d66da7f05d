"""Rules on arguments hold under every reading, and no pattern stalls the event loop."""

import random
import re
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import peers
from tests.server.harness import scripted, toolbox_of
from tests.toolbox import READ, definition, tool
from toolsift import Caller
from toolsift.config.sections.policy import PolicySettings
from toolsift.toolbox import timelimit
from toolsift.toolbox.policy import Policy, matching


def allows(rule, value):
    """`rule` is an action and a test. After an `allow`, all else is denied."""
    action, test = rule
    rules = [{"action": action, "arguments": {"v": test}}]
    rules += [{"action": "deny"}] * (action == "allow")
    policy = Policy(PolicySettings.model_validate({"rules": rules}), ())
    return policy.decide(tool("t"), Caller(), {"v": value}).action == "allow"


def only(glob):
    return [("deny", {"not_glob": glob}), ("allow", glob)]


@pytest.mark.parametrize(
    "path",
    [
        *("/r/srv/a%2fb/../../out", "/r/srv/a\\b/../../out", "/r/srv/x://../../out", "out"),
        *("/r/srv/..\\out", "/r/srv/%252e%252e/out", "/r/srv/a/..", "srv/a", "/r/srv/.. /out"),
        *("/r/srv/%2e%2e%5cout", "/r/srv/..\0/srv/a", "/r/srv/" + "%" + "25" * 300),
    ],
)
def test_a_path_that_may_leave_its_folder_is_refused(path):
    assert not any(
        allows(rule, path) for rule in [*only("/r/srv/*"), ("allow", {"regex": "^/r/srv/"})]
    )


@pytest.mark.parametrize(
    "name",
    ["100%.txt", "50% off", "a%20b", "a\\b", "a/../b", "x..y", "é", "", "a//b", "x://y", "~"],
)
def test_an_ordinary_path_passes(name):
    rules = [*only("/r/srv/*"), ("deny", "/r/private/*"), ("deny", {"regex": "^/r/private/"})]
    assert all(allows(rule, f"/r/srv/{name}") for rule in rules)


@pytest.mark.parametrize(
    ("glob", "denied", "allowed"),
    [
        ("/r/private/*", ["/r/a%2fb/../private/k", "private/k", "k", "", "/r/private"], ["/r/p"]),
        (
            "/r/private/*",
            ["file:///r/private/k", "'/r/private/k'", "/r\\private\\k", "z:/k"],
            [5, None],
        ),
        ("/r/caf\u00e9/*", ["/r/cafe\u0301/k"], ["/r/cafe/k"]),
        ("/etc/passwd", ["passwd", "../etc/passwd", "/etc/passwd/", "/etc//passwd"], ["a.txt"]),
        ("/srv/*.key", ["a/b.key", "/srv/a.key\0.txt"], ["a/b.txt"]),
        ("*/.env", [".env", "/a/.env/.", "/a/.ENV"], ["a.env"]),
        ("private/*", ["./private/k", "/r/private/k", "../r/private/k"], ["public/k"]),
        ("~/.ssh/*", ["HOME/.ssh/id", "~/a/../.ssh/id", ".ssh/id"], ["HOME/notes", "~/notes"]),
        ("HOME/.netrc", ["~/.netrc", "$HOME/.netrc"], ["~/notes"]),
        (
            "C:\\keys\\*",
            ["c:/KEYS/a", "\\\\?\\C:\\keys\\a", "C:\\keys.\\a", "\\keys\\a", "/keys/a"],
            ["C:\\a"],
        ),
        ("main", ["MAIN", " main"], ["feature/main", "maintenance"]),
        ("/kick *", ["/KICK bo"], ["hello"]),
    ],
)
def test_a_denied_path_is_denied_however_it_is_reached(glob, denied, allowed):
    def passes(value):
        at_home = value.replace("$HOME", "$X") if isinstance(value, str) else value
        at_home = at_home.replace("HOME", str(Path.home())) if isinstance(value, str) else value
        return allows(("deny", glob.replace("HOME", str(Path.home()))), at_home)

    assert [value for value in denied + allowed if passes(value)] == allowed


@pytest.mark.parametrize(
    ("glob", "value"),
    [
        ("https://ok.test/*", "https://ok.test/a?next=https://b.test/c"),
        ("C:\\srv\\*", "C:\\srv\\a\\..\\b"),
        ("SELECT *", "SELECT 'http://a/b' LIKE '%41%'"),
        ("docs/*", "docs/100%.txt"),
    ],
)
def test_what_is_no_posix_path_can_be_allowed_too(glob, value):
    assert all(allows(rule, value) for rule in only(glob))


async def test_no_path_that_the_official_server_resolves_elsewhere_passes(tmp_path):
    """Each path goes to the real server, which shows by the file that it writes where it led."""
    root = tmp_path.resolve()
    for folder in ("srv", "private", "srv/a%2fb", "srv/a\\b", "a%2fb", "srv/x:"):
        (root / folder).mkdir()
    steps = ["..", "..", ".", "", "srv", "private", "a%2fb", "a\\b", "x:/", "%2e%2e", "..\\", " "]
    steps += ["SRV", "~", "100%", "..%2f", root.name, "file:/", '"']
    starts = [f"{root}/srv/", f"{root}/srv/", f"{root}/", f"/{root}/", "", "./", f"../{root.name}/"]
    chance, outside, private, passed = random.Random(1), 0, 0, 0
    async with toolbox_of({"fs": peers.filesystem(root)}, search={"model": "none"}) as toolbox:
        for number in range(400):
            parts = [*chance.choices(steps, k=chance.randrange(5)), f"f{number}"]
            path = chance.choice(starts) + "/".join(parts)
            await toolbox.call("fs__create_directory", {"path": path})
            for made in root.rglob(f"f{number}"):
                if not made.is_relative_to(root / "srv"):
                    outside += 1
                    assert not any(allows(rule, path) for rule in only(f"{root}/srv/*")), path
                if made.is_relative_to(root / "private"):
                    private += 1
                    assert not allows(("deny", f"{root}/private/*"), path), path
                passed += allows(("allow", f"{root}/srv/*"), path)
                made.rmdir()
    assert outside > 60 and private > 5 and passed > 30


@pytest.mark.parametrize(
    ("rule", "value", "allowed"),
    [
        (("deny", r"drop\s+table"), "DROP TABLE t", False),
        (("deny", r"DROP(?= table)"), "drop TABLE t", False),
        (("deny", r"[^a-z]"), "A", False),
        (("deny", r"(?-i:[A-Z])"), "abc", True),
        (("allow", r"^select "), "SELECT 1", False),
        (("allow", r"^(?!.*drop)"), "DROP t", False),
        (("allow", r"^(?!.*drop)"), "select 1", True),
        (("allow", r"^(\w+) \1$"), "ab ab", True),
        (("deny", r"/\.env$"), ".env", False),
        (("deny", r"^/r/private/"), "private/k", False),
        (("deny", r".*(drop|truncate).*"), "a" * 200_000, True),
        (("deny", r"^(\w+\s?)+;$"), "a" * 200_000, True),
        (("deny", r"drop"), "\ud800 drop", False),
    ],
    ids=lambda value: str(value)[:30].encode(errors="replace").decode(),
)
def test_a_regex(rule, value, allowed):
    assert allows((rule[0], {"regex": rule[1]}), value) is allowed


_ATOMS = [*"ab.^$|*+?", "(a|b)", "[ab]", "[^a]", r"\b", r"\w", r"\s", r"\<", "{2}", "{,2}", r"\Z"]


@given(st.lists(st.sampled_from([*_ATOMS, "(?=a)", r"(.)\1"]), max_size=5), st.text("ab <é\n"))
def test_a_regex_means_what_it_means_in_python(atoms, text):
    try:
        compiled = re.compile("".join(atoms))
    except re.error:
        return
    assert matching._search(compiled.pattern, text) == bool(compiled.search(text))


async def test_a_pattern_that_backtracks_leaves_the_loop_and_ends(monkeypatch):
    monkeypatch.setattr(timelimit, "THREAD_SECONDS", 0.05)
    slow, threads = r"^(a|aa)+\1$", []
    compiled = timelimit._compiled

    def spy(pattern):
        threads.append(threading.current_thread())
        return compiled(pattern)

    monkeypatch.setattr(timelimit, "_compiled", spy)
    items = {"type": "array", "items": {"type": "string", "pattern": slow}}
    tools = [definition("t", "", READ, q="string", items=items, id={"pattern": r"^\d+$"})]
    policy = {"rules": [{"arguments": {"q": {"regex": slow}}, "action": "deny"}]}
    endless = "a" * 80 + "!"
    async with toolbox_of({"a": scripted(tools=tools)}, policy=policy) as toolbox:

        async def outcome(**arguments):
            threads.clear()
            return (await toolbox.call("a__t", arguments)).failure

        assert await outcome(q=endless) == "denied"
        assert threads[-1] is not threading.main_thread()
        assert await outcome(items=[endless] * 300) is None
        assert threads[-1] is not threading.main_thread()
        assert await outcome(q="b", items=["aa"], id="7") is None
        assert await outcome(id="x") == "invalid_arguments"
        refused = await toolbox.call("a__t", {"items": ["aa", "ab"]})
    assert f'items[1]: "ab" does not match "{slow}"' in refused.text
