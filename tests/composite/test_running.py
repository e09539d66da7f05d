import asyncio
import json

import pytest
from pydantic import ValidationError

from toolsift.config import Config
from toolsift.config.sections.composites import CompositeSettings
from toolsift.protocol.result import Result
from toolsift.results.whole import value_of
from toolsift.sources.composite import MAX_CALLS_AT_ONCE, run_composite


def composite(steps, **rest):
    steps = {name: {"tool": f"s__{name}", **step} for name, step in steps.items()}
    return CompositeSettings.model_validate({"description": "Do it.", "steps": steps, **rest})


class Steps:
    """Each tool echoes its arguments, or fails when told to."""

    def __init__(self):
        self.calls, self.running, self.most_running = [], 0, 0

    async def __call__(self, tool, arguments):
        self.calls.append((tool, arguments))
        self.running += 1
        self.most_running = max(self.most_running, self.running)
        for _ in range(5 if arguments.get("fail") else 10):
            await asyncio.sleep(0)
        self.running -= 1
        if arguments.get("fail"):
            return Result.of_error("out of stock", arguments.get("failure"))
        return Result.of_text(json.dumps(arguments))

    async def run(self, settings, **arguments):
        return Result(await run_composite("s__all", settings, arguments, self))


async def test_independent_steps_run_side_by_side_and_others_wait():
    steps = Steps()
    declared = {"c": {"arguments": {"v": "{{ sum([a.v, b.v]) }}"}}}
    declared |= {"a": {"arguments": {"v": 1}}, "b": {"arguments": {"v": 2}}}
    result = await steps.run(composite(declared, returns={"sum": "c.v", "kind": "'fixed'"}))
    assert (result.data, steps.most_running) == ({"sum": 3, "kind": "fixed"}, 2)


async def test_templates():
    arguments = {
        "whole": "{{ params.n }}",
        "text": "{{ params.n }} of {{ params.name }} }}",
        "nested": [{"deep": "{{ params.{a: {b: n}} }}"}],
        "absent": "{{ params.unset }}",
        "null": None,
        "braces": "{{ '{{' }}",
    }
    parameters = {"n": {"default": 3}, "name": "string", "unset": {"required": False}}
    settings = composite({"a": {"arguments": arguments}}, parameters=parameters, returns="a")
    assert settings.input_schema["required"] == ["name"]
    assert (await Steps().run(settings, name="{{ params.n }}")).data == {
        "whole": 3,
        "text": "3 of {{ params.n }} }}",
        "nested": [{"deep": {"a": {"b": 3}}}],
        "null": None,
        "braces": "{{",
    }


async def test_text_is_never_made_from_a_missing_value():
    steps, declared = Steps(), {"a": {}, "b": {"arguments": {"path": "orders/{{ a.id }}"}}}
    result = await steps.run(composite(declared))
    assert "step `b` (s__b): `a.id` has no value" in result.text
    assert steps.calls == [("s__a", {})]


EACH = {"for_each": "params.all", "arguments": {"n": "{{ item }}", "fail": "{{ item == `-1` }}"}}


async def test_for_each_keeps_order_and_bounds_its_fan_out():
    steps, step = Steps(), {**EACH, "when": "item != `2`", "keep": "[item, result.n]"}
    settings = composite({"a": step}, parameters={"all": "array"})
    assert (await steps.run(settings, all=list(range(30)))).data["a"] == [
        [n, n] for n in range(30) if n != 2
    ]
    assert steps.most_running == MAX_CALLS_AT_ONCE
    assert "more than 50 calls" in (await steps.run(settings, all=[1] * 51)).text
    assert "did not give a list" in (await steps.run(settings, all="abc")).text
    assert len(steps.calls) == 29


async def test_conditions_and_where():
    declared = {"a": {"when": "params.all[9]"}, "b": {"when": "params.n"}}
    returns = ["a", "b", "where(params.all, &k, params.n)"]
    settings = composite(declared, parameters={"all": "array", "n": "integer"}, returns=returns)
    assert (await Steps().run(settings, all=[{"k": 1}, {"k": 0}], n=0)).data == [
        None,
        {},
        [{"k": 0}],
    ]


async def test_a_failure_is_named_with_what_was_done():
    declared = {"first": {}, "each": {**EACH, "after": "first"}, "last": {"after": "each"}}
    steps = Steps()
    result = await steps.run(
        composite(declared, parameters={"all": "array"}), all=[1, -1] + [3] * 20
    )
    assert result.is_error
    assert result.text.splitlines() == [
        "s__all failed at step `each` (s__each, item 2): out of stock",
        "Already done, and not undone: first (s__first); "
        "each (s__each, only items 1, 3, 4, 5, 6, 7, 8).",
        "Not run: last.",
    ]
    assert len(steps.calls) == 9


async def test_a_failed_answer_still_says_what_was_done():
    result = await Steps().run(composite({"a": {}}, returns="sum(a.missing)"))
    assert "sum() takes array-number, and got null" in result.text
    assert "Already done, and not undone: a (s__a)" in result.text


@pytest.mark.parametrize("failure", [None, "denied", "outcome_unknown"])
async def test_optional_forgives_only_the_tools_own_error(failure):
    step = {"optional": True, "arguments": {"fail": True, "failure": failure}}
    result = await Steps().run(composite({"a": step}))
    assert result.is_error if failure else result.data == {"a": None}


async def test_cancelling_ends_every_step():
    started, ended = asyncio.Event(), []

    async def hang(tool, arguments):
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            ended.append(tool)

    task = asyncio.create_task(run_composite("x", composite({"a": {}, "b": {}}), {}, hang))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert sorted(ended) == ["s__a", "s__b"]


@pytest.mark.parametrize(
    ("texts", "structured", "value"),
    [
        (['{"a":1}', '{"a":2}'], {"result": [{"a": 1}, {"a": 2}]}, [{"a": 1}, {"a": 2}]),
        (['{"a":1}', '{"a":2}'], None, [{"a": 1}, {"a": 2}]),
        (['{"result":5}'], {"result": 5}, {"result": 5}),
        (["[1]"], {"content": "[1]"}, [1]),
        (["done"], None, "done"),
        ([], None, None),
    ],
)
def test_a_steps_value_is_what_its_tool_returned(texts, structured, value):
    content = [{"type": "text", "text": text} for text in texts]
    assert value_of(Result({"content": content, "structuredContent": structured})) == value


@pytest.mark.parametrize(
    ("steps", "rest", "words"),
    [
        ({"a": {"when": "b"}, "b": {"after": "a"}}, {}, "in a circle"),
        ({"a": {"arguments": {"x": "{{ a.id }}"}}}, {}, "in a circle"),
        ({"a": {"arguments": {"x": "{{ oder.id }}"}}}, {}, "`oder`, which is neither"),
        ({"a": {"arguments": {"x": "{{ item }}"}}}, {}, "`item`, which is neither"),
        ({"a": {"arguments": {"x": "{{ params.id }}"}}}, {}, "no parameter"),
        ({"a": {"arguments": {"x": "{{ params.id"}}}, {}, "does not close"),
        ({"a": {"after": "params"}}, {}, "`after`"),
        ({"a": {"when": "a[?"}}, {}, "not a valid expression"),
        ({"a": {"when": "(" * 5000}}, {}, "nested too deeply"),
        ({"a": {}}, {"returns": "count(a)"}, "no function count()"),
        ({"a": {}}, {"returns": "length(a, a)"}, "takes 1 argument"),
        ({"a": {}}, {"returns": "a[?id == params.id]"}, "write where("),
        ({"a": {"when": None}}, {}, "write an expression"),
        ({"params": {}}, {}, "cannot name a step"),
        ({"a": {}}, {"parameters": {"n": "whole"}}, "not a valid JSON Schema"),
        ({"a": {}}, {"parameters": {"n": {"type": "integer", "default": "x"}}}, "default"),
    ],
    ids=range(16),
)
def test_mistakes_are_refused_when_the_config_loads(steps, rest, words):
    with pytest.raises(ValidationError) as caught:
        composite(steps, **rest)
    assert words in str(caught.value)


def test_composites_that_call_each_other_are_refused():
    pair = {"s__a": composite({"b": {}}), "s__b": composite({"a": {}})}
    with pytest.raises(ValidationError, match="composites need each other in a circle"):
        Config(composites=pair)
