"""A step that gives nothing must not pass for an answer."""

import json

import pytest
from pydantic import ValidationError
from typer.testing import CliRunner

from tests.composite.test_running import Steps, composite
from tests.servers import scripted_entry
from toolsift import Toolbox
from toolsift.cli.main import app
from toolsift.config.expressions import project
from toolsift.toolbox.typos import likely_typos


def users(email: str) -> list[dict]:
    """Find users."""
    return [{"id": 1}] if email == "ana" else []


def tickets(user: int | None = None, status: str | None = None, size: int = 1) -> list[dict]:
    """List tickets."""
    return [{"id": n, "user": u} for u in (1, 3) if user in (None, u) for n in range(size)]


async def helpdesk(check, **step):
    async with Toolbox.from_functions([users, tickets]) as plain:
        find, listing = (tool.name for tool in plain.tools())
    given = {"user": "{{ found[0].id }}", "status": "{{ params.status }}"}
    steps = {
        "found": {"tool": find, "arguments": {"email": "{{ params.email }}"}},
        "listed": {"tool": listing, "arguments": given | {"size": "{{ params.size }}"}, **step},
    }
    parameters = {"email": "string", "status": {"required": False}, "size": {"default": 1}}
    inner = {"description": "x", "parameters": parameters, "steps": steps, "returns": "listed"}
    outer = {"description": "x", "steps": {"a": {"tool": "inner", "arguments": {"email": "?"}}}}
    config = {"mcpServers": {}, "composites": {"inner": inner, "outer": outer}}
    async with Toolbox.from_config(config, functions=[users, tickets]) as box:
        await check(box)


async def test_require_stops_an_unknown_email():
    async def check(box):
        assert (await box.call("inner", {"email": "ana"})).data == [{"id": 0, "user": 1}]
        result = await box.call("inner", {"email": "nobody"})
        assert result.is_error and "requires `found[0].id`, which gave null" in result.text

    await helpdesk(check, require="found[0].id")


async def test_a_reply_says_what_a_step_left_out_even_when_nested_or_shortened():
    async def check(box):
        assert "Note" not in (await box.call("inner", {"email": "ana"})).text
        plain = await box.call("inner", {"email": "nobody"})
        large = await box.call("inner", {"email": "nobody", "size": 3000})
        nested = await box.call("outer", {})
        assert large.handle and len(plain.data) == 2 and nested.data == {"a": plain.data}
        for result in (plain, large, nested):
            assert result.text.count("without `user`, because `found` gave nothing") == 1
            assert "`status`" not in result.text

    await helpdesk(check)


@pytest.mark.parametrize(
    ("step", "fails"),
    [
        ({"require": "a.zero"}, False),
        ({"require": "a.empty"}, True),
        ({"require": "a.empty", "optional": True}, True),
        ({"require": "a.empty", "for_each": "a.empty"}, True),
        ({"require": "item.id", "for_each": "a.rows"}, True),
        ({"require": "item.id", "for_each": "a.rows", "when": "item.id"}, False),
        ({"require": "a.empty", "when": "a.empty"}, False),
    ],
)
async def test_require_fails_before_any_call_of_its_step(step, fails):
    steps, values = Steps(), {"zero": 0, "empty": [], "rows": [{"id": 1}, {}]}
    result = await steps.run(composite({"b": step, "a": {"arguments": values}}))
    assert result.is_error == fails
    assert not fails or [tool for tool, _ in steps.calls] == ["s__a"]


@pytest.mark.parametrize("require", ["", None, True, "nowhere.id", "item.id"])
def test_a_require_that_could_not_guard_is_refused(require):
    with pytest.raises(ValidationError):
        composite({"a": {"require": require}})


async def test_doctor_names_a_wrong_argument_and_a_missing_one():
    async def check(box):
        assert list(likely_typos(box.config, box.catalog)) == []

    async def check_wrong(box):
        stray, missing = likely_typos(box.config, box.catalog)
        assert "gives `mail`" in stray and "does not give `email`" in missing

    await helpdesk(check)
    async with Toolbox.from_functions([users]) as plain:
        await helpdesk(check_wrong, tool=plain.tools()[0].name, arguments={"mail": "x"})


def test_trace_shows_each_step_masked(tmp_path):
    steps = {
        "a": {
            "tool": "s__echo",
            "arguments": {"n": 7, "password": "open sesame"},
            "keep": "result.n",
        },
        "b": {"tool": "s__echo", "when": "a > `7`"},
    }
    declared = {"both": {"description": "x", "steps": steps}}
    config = tmp_path / "toolsift.yaml"
    config.write_text(json.dumps({"mcpServers": {"s": scripted_entry()}, "composites": declared}))
    words = ["call", "both", "--trace", "--config", str(config)]
    first, second = json.loads(CliRunner().invoke(app, [*words, "--json"]).stdout)["trace"]
    assert first["arguments"] == first["result"] == {"n": 7, "password": "[masked]"}
    assert (first["value"], second["skipped"]) == (7, True)
    told = CliRunner().invoke(app, words).stderr
    assert "value: 7" in told and "skipped" in told and "sesame" not in told


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("otherwise", "said"),
    [
        ({"otherwise": "{{ length(result) }} found for {{ params.email }}."}, "0 found for bo."),
        ({"otherwise": "Not {{ result[0].id }}."}, "it requires `result`, which gave []."),
        ({}, "it requires `result`, which gave []."),
    ],
)
async def test_a_require_that_reads_the_result_is_tested_after_the_call(otherwise, said):
    async with Toolbox.from_functions([users]) as plain:
        (find,) = (tool.name for tool in plain.tools())
    step = {"tool": find, "arguments": {"email": "{{ params.email }}"}, "require": "result"}
    own = {"description": "x", "parameters": {"email": "string"}, "steps": {"a": step | otherwise}}
    async with Toolbox.from_config({"composites": {"own": own}}, functions=[users]) as box:
        assert (await box.call("own", {"email": "ana"})).data == {"a": [{"id": 1}]}
        failed = await box.call("own", {"email": "bo"})
    assert failed.is_error
    assert said in failed.text


@pytest.mark.anyio
@pytest.mark.parametrize("reply", [{"items": [{"name": "Bo"}]}, [{"name": "Bo"}], {"data": []}])
async def test_a_reply_of_another_shape_does_not_pass_for_no_match(reply):
    def people():
        """List people."""
        return reply

    async with Toolbox.from_functions([people]) as plain:
        (find,) = (tool.name for tool in plain.tools())
    step = {"tool": find, "keep": "named(result.data, &name, 'Bo')", "require": "result"}
    own = {"description": "x", "steps": {"a": step | {"otherwise": "Nobody."}}}
    async with Toolbox.from_config({"composites": {"own": own}}, functions=[people]) as box:
        failed = await box.call("own", {})
    assert failed.is_error and "Nobody." in failed.text
    assert ("The reply has no `data`" in failed.text) == ("data" not in reply)


@pytest.mark.parametrize(
    ("wanted", "found"),
    [("ann  LEE", [1]), ("ann", [1, 2]), ("Lee Jr", [2]), ("an", []), (" ", []), ("7", [])],
)
def test_named_takes_an_exact_name_before_whole_words(wanted, found):
    names = ["Joann Lee", "Ann Lee", "Ann Lee Jr", 7, None]
    scope = {"rows": [{"id": n, "name": name} for n, name in enumerate(names)], "wanted": wanted}
    assert project("named(rows, &name, wanted)[].id", scope) == found
