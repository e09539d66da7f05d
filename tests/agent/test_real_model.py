"""Opt-in: TOOLSIFT_TEST_OLLAMA=http://127.0.0.1:11434 pytest tests/agent/test_real_model.py

It needs an Ollama that serves SmolLM2-1.7B-Instruct as `smollm2`, and takes minutes on a CPU.
"""

import json
import os
from contextlib import aclosing

import pytest
from typer.testing import CliRunner

from tests import peers
from toolsift import chat_model
from toolsift.agent.chat import Message, Prompt, closed_object
from toolsift.cli.main import app

URL = os.environ.get("TOOLSIFT_TEST_OLLAMA", "").rstrip("/")

pytestmark = [
    pytest.mark.skipif(not URL, reason="set TOOLSIFT_TEST_OLLAMA to use a real model"),
    pytest.mark.timeout(3600),
]

WEATHER = {
    "name": "get_weather",
    "description": "Get the weather in a city.",
    "inputSchema": closed_object(city={"type": "string"}),
}


async def test_an_adapter_calls_a_tool_and_streams_the_answer(provider):
    base_url = URL if provider == "anthropic" else f"{URL}/v1"
    model = chat_model(f"{provider}:smollm2", base_url=base_url, timeout=3600, temperature=0)
    asked, pieces = Message("user", "What is the weather in Lisbon?"), []
    async with aclosing(model):
        first = await model.complete(Prompt("", (asked,), (WEATHER,), max_tokens=60))
        [call] = first.message.calls
        history = (asked, first.message, Message("tool", "Sunny, 23 degrees.", call_id=call.id))
        second = await model.complete(Prompt("", history, (WEATHER,), max_tokens=40), pieces.append)
    assert (call.name, json.loads(call.arguments)) == ("get_weather", {"city": "Lisbon"})
    assert "23" in second.message.text and "".join(pieces) == second.message.text
    assert second.usage.prompt_tokens > first.usage.prompt_tokens > first.usage.output_tokens > 0


@pytest.fixture
def ask(tmp_path, monkeypatch):
    monkeypatch.delenv("TOOLSIFT_MODEL")
    servers = {"time": peers.server("time"), "everything": peers.server("everything")}
    servers["memory"] = peers.memory(tmp_path / "memory.jsonl")
    config = tmp_path / "toolsift.json"
    config.write_text(json.dumps({"mcpServers": servers}))

    def run(request):
        words = [
            "ask",
            request,
            "--config",
            str(config),
            "-m",
            "smollm2",
            "--constrained",
            "--json",
        ]
        words += ["--base-url", f"{URL}/v1", "--temperature", "0", "-k", "3"]
        result = CliRunner().invoke(app, [*words, "--context-tokens=8192", "--max-seconds=3000"])
        print(result.stderr, result.stdout)
        assert result.exit_code == 0
        return json.loads(result.stdout)

    return run


def test_a_greeting_is_answered_with_no_call(ask):
    assert ask("Hello! How are you today?")["calls"] == []


def test_a_task_that_needs_tools_of_two_servers(ask):
    answer = ask("What time is it in Tokyo, and what is the sum of 1234 and 4321?")
    assert {"tool": "time__get_current_time", "arguments": {"timezone": "Asia/Tokyo"}} in answer[
        "calls"
    ]
    assert {"tool": "everything__get-sum", "arguments": {"a": 1234, "b": 4321}} in answer["calls"]
    assert "5555" in answer["text"] and "Tokyo" in answer["text"]
