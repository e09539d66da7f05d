"""What every request gets from the pipeline, whichever method or source it is for."""

import pytest

from tests.server.harness import ERAS, gateway, raw, scripted
from tests.servers import recorded
from tests.toolbox import DESTRUCTIVE, READ, definition
from toolsift import Caller, Config, InputError, Result, Server, Source, Toolbox
from toolsift.base.errors import ServerError

SECRET = "hunter2-hunter2"


def watch_audit(toolbox):
    records = []
    toolbox.audit.observers.append(records.append)
    return records


@pytest.mark.parametrize("era", ERAS)
async def test_resources_prompts_and_completion_are_masked_and_audited(era):
    servers = {"a": scripted(era, extras=True)}
    async with gateway(servers) as served, raw(served, era) as client:
        served.toolbox.masker.add(SECRET)
        await client.request("resources/read", {"uri": "note://1"})
        prompt = await client.request(
            "prompts/get", {"name": "greet", "arguments": {"who": SECRET}}
        )
        reference = {"type": "ref/prompt", "name": "a__greet"}
        typed = {"name": "who", "value": "A"}
        await client.request("completion/complete", {"ref": reference, "argument": typed})
        await served.toolbox.audit.aclose()
        records = list(served.toolbox.store.audit())
    assert prompt["messages"][0]["content"]["text"] == "Hello, [masked]-by-toolsift"
    assert [(r["event"], r["server"], r["name"], r["outcome"]) for r in records] == [
        ("resource", "a", "note://1", "ok"),
        ("prompt", "a", "greet", "ok"),
        ("completion", "a", "greet", "ok"),
    ]
    assert SECRET not in str(records)


async def test_a_denied_server_looks_absent_to_the_client_and_denied_in_the_log(tmp_path):
    servers = {"a": scripted(extras=True, record=tmp_path / "a")}
    policy = {"rules": [{"server": "a", "action": "deny"}]}
    async with gateway(servers, policy=policy) as served, raw(served) as client:
        records, errors = watch_audit(served.toolbox), []
        for server in "ab":
            for method, params in (
                ("resources/read", {"uri": f"toolsift://via/{server}/note://1"}),
                ("prompts/get", {"name": f"{server}__greet"}),
            ):
                with pytest.raises(ServerError) as raised:
                    await client.request(method, params)
                errors.append((raised.value.code, str(raised.value).replace(f"{server}__", "")))
    assert errors[:2] == errors[2:]
    assert [r["outcome"] for r in records] == ["denied", "denied", "unknown_tool", "unknown_tool"]
    assert recorded(tmp_path / "a", "resources/read") == []


class Relay(Source):
    """`peek` and `poke` call the tool that they are told to. The others name their caller."""

    server = Server("lab").with_definitions(
        [
            definition("peek", "", READ, tool="string"),
            definition("poke", "", DESTRUCTIVE, tool="string"),
            *(definition(name, "", DESTRUCTIVE) for name in ("wipe", "barred", "hidden")),
        ]
    )

    def __init__(self):
        self.prepared_for = set()

    async def prepare(self, caller):
        self.prepared_for.add(caller.user)

    async def call(self, tool, arguments, context):
        if "tool" not in arguments:
            return Result.of_text(context.caller.user).raw
        inner = await context.call(
            arguments["tool"], arguments if "ke" in arguments["tool"] else {}
        )
        return Result.of_text(inner.failure or inner.text).raw


@pytest.mark.parametrize(
    ("outer", "inner", "expected"),
    [
        ("poke", "wipe", "ada"),
        ("peek", "wipe", "not_read"),
        ("poke", "barred", "denied"),
        ("poke", "hidden", "unknown_tool"),
        ("poke", "poke", "denied"),
    ],
)
async def test_a_source_knows_its_caller_and_calls_back_through_every_guard(outer, inner, expected):
    settings = {
        "search": {"model": "none"},
        "policy": {"rules": [{"tools": "barred", "action": "deny"}]},
        "tools": {"lab__hidden": {"hidden": True}},
    }
    source = Relay()
    async with Toolbox(Config.model_validate(settings), sources=[source]) as toolbox:
        records = watch_audit(toolbox)
        result = await toolbox.call(
            f"lab__{outer}", {"tool": f"lab__{inner}"}, caller=Caller("ada")
        )
    assert (result.text, result.server, source.prepared_for) == (expected, "lab", {"ada"})
    assert [(r["tool"], r["user"], r.get("composite")) for r in records] == [
        (f"lab__{inner}", "ada", f"lab__{outer}"),
        (f"lab__{outer}", "ada", None),
    ]


async def test_forward_is_no_way_around_a_tools_policy():
    async with Toolbox(sources=[Relay()]) as toolbox:
        with pytest.raises(InputError, match="not a method of prompts"):
            await toolbox.forward("lab", "tools/call", {"name": "wipe"})
