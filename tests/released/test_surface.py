"""A program written against any release keeps working: the surface may only grow."""

import json
from pathlib import Path

import pytest

from tests.released.surface import PARTS, breaks
from toolsift import Agent, Caller, SyncToolbox, Toolbox, chat_model

RELEASES = {
    file.stem: json.loads(file.read_text()) for file in Path(__file__).parent.glob("surface-*.json")
}

# What `**settings` and `**query` took in 0.1.0, which no signature shows.
AGENT_SETTINGS = {
    "strategy": "staged",
    "placement": "message",
    "constrained": False,
    "k": 5,
    "intent": None,
    "instructions": "",
    "max_steps": 20,
    "max_tokens": 500_000,
    "max_seconds": 600,
    "context_tokens": 128_000,
    "reply_tokens": 4096,
}
READ_QUERIES = [
    ({"id": "row-700"}, "row-700"),
    ({"path": "[700]"}, "row-700"),
    ({"find": "row-700"}, "row-700"),
    ({"filter": "n == `700`"}, "row-700"),
    ({"sort": "-n"}, "row-1999"),
    ({"count": "parity"}, "1000"),
    ({"fields": "parity"}, "odd"),
    ({"fields": ["parity"]}, "odd"),
]


@pytest.mark.parametrize("part", PARTS)
def test_all_that_was_released_is_still_there(part):
    assert RELEASES
    current = PARTS[part]()
    found = [
        f"{release}: {line}"
        for release, surface in RELEASES.items()
        for line in breaks(surface[part], current)
    ]
    assert not found, "\n".join(found)


def test_the_comparison_names_each_break_and_lets_additions_pass():
    old = {
        "f": {},
        "f > a": {"required": True, "position": 0},
        "f > b": {"required": False, "default": 1, "choices": [1, 2]},
    }
    grown = {
        "f": {},
        "f > a": {"required": False, "position": 0, "default": None},
        "f > b": {"required": False, "default": 1, "choices": [1, 2, 3]},
        "f > c": {"required": False},
        "g": {},
        "g > a": {"required": True},
    }
    broken = {"f": {}, "f > b": {"required": True, "choices": [1]}, "f > c": {"required": True}}

    assert breaks(old, grown) == []
    assert breaks(old, broken) == [
        "f > a is gone",
        "f > b: required was False and is True",
        "f > b: default was 1 and is '<absent>'",
        "f > b: choices was [1, 2] and is [1]",
        "f > c is new and required",
    ]


def test_the_agent_and_the_bridge_take_their_keywords():
    model = chat_model("openai:m", api_key="unused", temperature=0, any_body_field=1)
    for agent in (Agent(Toolbox(), model), Agent(Toolbox(), model, **AGENT_SETTINGS)):
        assert {name: getattr(agent.settings, name) for name in AGENT_SETTINGS} == AGENT_SETTINGS
    with SyncToolbox(Toolbox()) as toolbox:
        assert callable(toolbox.agent(model, **AGENT_SETTINGS).run)
        bridge = toolbox.bridge("anthropic", k=3, caller=Caller())
        assert all(map(callable, (bridge.tools, bridge.tool_search, bridge.results)))


def test_read_takes_its_keywords():
    def rows() -> list:
        return [{"id": f"row-{n}", "n": n, "parity": ("even", "odd")[n % 2]} for n in range(2000)]

    def lines() -> str:
        return "\n".join(f"this is line {n}." for n in range(1, 5000))

    with SyncToolbox(Toolbox.from_functions([rows, lines])) as toolbox:
        names = {tool.name.rpartition("__")[2]: tool.name for tool in toolbox.tools()}
        table, text = toolbox.call(names["rows"]), toolbox.call(names["lines"])
        asked = [(table, *query) for query in READ_QUERIES]
        asked.append((table, {"cursor": json.loads(table.text)["cursor"]}, "row-"))
        asked.append((text, {"line": 4000, "column": 6}, "is line 4000."))
        for result, query, expected in asked:
            reply = toolbox.read(result.handle, **query)
            assert not reply.is_error and expected in reply.text, (query, reply.text)
