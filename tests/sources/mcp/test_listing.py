import json
import os
import time

import pytest

from tests.servers import recorded, scripted_entry
from tests.sources.mcp.support import ERAS, call, context, definition, names, running, until
from toolsift.base.caller import LOCAL
from toolsift.base.errors import ServerError, StoreError
from toolsift.sources.mcp import listing

FIVE = [definition(f"t{number}") for number in range(5)]
FIVE_NAMES = [tool["name"] for tool in FIVE]


@pytest.mark.parametrize("revision", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
async def test_every_older_revision(scripted, revision):
    source = await scripted(revision=revision, instructions="Be kind.")
    assert (source.server.revision, source.server.instructions) == (revision, "Be kind.")
    assert await call(source, "echo", a=1) == {"a": 1}


@pytest.mark.parametrize("era", ["modern", "both"])
async def test_the_modern_is_preferred(scripted, record, era):
    source = await scripted(era)
    assert source.server.revision == "2026-07-28"
    assert source.server_info["name"] == "scripted"
    assert not recorded(record, "initialize")


async def test_an_unknown_revision_is_named(scripted):
    assert "'1999-01-01'" in (await scripted(revision="1999-01-01")).status.reason


@pytest.mark.parametrize("probe", ["silent", "noisy", "crash", "deaf"])
async def test_a_server_that_chokes_on_the_probe_is_reached(scripted, monkeypatch, probe):
    monkeypatch.setattr("toolsift.sources.mcp.handshake.PROBE_SECONDS", 0.2)
    source = await scripted(probe=probe)
    assert (source.status.state, source.server.revision) == ("ready", "2025-11-25")


async def test_a_modern_server_that_starts_after_the_probes_deadline(scripted, monkeypatch):
    monkeypatch.setattr("toolsift.sources.mcp.handshake.PROBE_SECONDS", 0.01)
    assert (await scripted("modern", start_delay=0.2)).server.revision == "2026-07-28"


async def test_a_pinned_era_is_not_probed(scripted, record):
    source = await scripted("both", {"protocol": "legacy"})
    assert source.server.revision == "2025-11-25"
    assert not recorded(record, "server/discover")


@pytest.mark.parametrize("era", ERAS)
async def test_a_wrong_pin_is_named(scripted, era):
    source = await scripted(era, {"protocol": "modern" if era == "legacy" else "legacy"})
    assert source.status.state == "failed"
    assert "`protocol`" in source.status.reason


@pytest.mark.parametrize("era", ERAS)
async def test_pages_are_followed(scripted, era):
    assert names(await scripted(era, tools=FIVE, page_size=2)) == FIVE_NAMES


async def test_a_cursor_loop_ends_and_is_reported(scripted):
    source = await scripted(tools=FIVE, page_size=2, last_cursor="2")
    assert names(source) == FIVE_NAMES
    assert any("repeats a cursor" in why for why in source.server.skipped)


async def test_an_empty_cursor_that_means_the_end(scripted):
    source = await scripted(tools=FIVE, page_size=2, last_cursor="")
    assert (names(source), source.server.skipped) == (FIVE_NAMES, ())


async def test_an_endless_list_is_cut_and_says_so(scripted, monkeypatch):
    monkeypatch.setattr(listing, "MAX_PAGES", 2)
    source = await scripted(tools=FIVE, page_size=1)
    assert (names(source), source.server.skipped) == (
        ["t0", "t1"],
        ("its list was cut after 2 entries",),
    )


@pytest.mark.parametrize("era", ERAS)
async def test_odd_tools_pass_as_they_came_and_bad_ones_cost_only_themselves(scripted, era):
    odd = {"name": "odd", "inputSchema": {"$ref": "#/$defs/gone"}, "annotations": 3, "new": [1]}
    source = await scripted(era, tools=[None, {"name": 5}, odd, {"name": "bare"}])
    assert [tool.original for tool in source.server.tools] == [odd, {"name": "bare"}]
    assert len(source.server.skipped) == 2


@pytest.mark.parametrize("t", ["t", "T"])
async def test_filters(scripted, t):
    filters = {"include_tools": [f"{t}[0-2]", f"{t}4"], "exclude_tools": [f"{t}1"]}
    assert names(await scripted(settings=filters, tools=FIVE)) == ["t0", "t2", "t4"]


@pytest.mark.parametrize("how", ["error", "hang"])
async def test_a_broken_resource_list_costs_no_tools(scripted, monkeypatch, how):
    monkeypatch.setattr(listing, "_EXTRAS_SECONDS", 0.3)
    source = await scripted(extras=True, fail={"resources/list": how})
    assert (source.status.state, source.listing("resources")) == ("ready", [])


async def test_a_broken_tool_list_is_the_reason(scripted):
    status = (await scripted(fail={"tools/list": "error"})).status
    assert (status.state, "tools/list is broken" in status.reason) == ("failed", True)


@pytest.mark.parametrize("era", ERAS)
async def test_announced_changes_are_followed(scripted, era):
    source = await scripted(era)
    heard = []
    source.listen(lambda method, _: heard.append((method, "fresh" in names(source))))
    await call(source, "change", add="fresh", remove="write")
    await until(lambda: heard)
    assert heard == [("notifications/tools/list_changed", True)]
    assert "write" not in names(source)
    assert source.changes[-1] is source.server


async def test_a_call_waits_for_an_announced_change(scripted, monkeypatch):
    monkeypatch.setattr("toolsift.sources.mcp.changes._CATCH_UP_SECONDS", 60)
    source = await scripted()
    await call(source, "change", add="fresh")
    await source.prepare(LOCAL)
    assert "fresh" in names(source)


async def test_an_expired_list_is_read_again(scripted):
    source = await scripted("modern", list_changed=False, ttl_ms=100)
    await call(source, "change", add="fresh", quietly=True)
    await until(lambda: "fresh" in names(source))


async def test_a_server_that_always_announces_a_change_is_slowed_down(scripted, record):
    source = await scripted(restless=True)
    started = time.monotonic()
    await until(lambda: len(recorded(record, "tools/list")) >= 6)
    assert time.monotonic() - started > 1
    assert await call(source, "echo") == {}


@pytest.mark.parametrize("era", ERAS)
async def test_prompts_resources_and_completion(scripted, era):
    source = await scripted(era, extras=True)
    assert [prompt["name"] for prompt in source.listing("prompts")] == ["greet"]
    assert source.listing("resourceTemplates")[0]["uriTemplate"] == "note://{id}"
    read = await source.request("resources/read", {"uri": "note://1"}, context(LOCAL))
    assert read == {"contents": [{"uri": "note://1", "text": "a note"}]}
    completed = await source.request(
        "completion/complete", {"argument": {"value": "A"}}, context(LOCAL)
    )
    assert completed == {"completion": {"values": ["Ada"]}}
    with pytest.raises(ServerError, match="not found"):
        await source.request("resources/read", {"uri": "other://1"}, context(LOCAL))


@pytest.mark.parametrize("era", ERAS)
async def test_a_subscription_outlives_a_crash_and_can_be_ended(scripted, record, era):
    source = await scripted(era, extras=True)
    heard = []
    source.listen(lambda *notice: heard.append(notice))
    await source.request("resources/subscribe", {"uri": "note://1"}, context(LOCAL))
    os.kill(recorded(record, "start")[0]["pid"], 9)
    await until(lambda: len(recorded(record, "start")) == 2)
    await call(source, "touch")
    assert heard == [("notifications/resources/updated", {"uri": "note://1"})]
    await source.request("resources/unsubscribe", {"uri": "note://1"}, context(LOCAL))
    await call(source, "echo")
    await call(source, "touch")
    assert len(heard) == 1


@pytest.mark.parametrize("era", ERAS)
async def test_a_cached_server_starts_only_when_called(scripted, record, era):
    first = await scripted(era, extras=True)
    await first.aclose()
    record.unlink()
    second = await scripted(era, extras=True)
    assert (second.status.state, names(second)) == ("cached", names(first))
    assert second.server.listed_at == first.server.listed_at
    assert second.listing("prompts") == first.listing("prompts") != []
    await second.roots_changed()
    assert not record.exists()
    await call(second, "echo")
    opening = "initialize" if era == "legacy" else "server/discover"
    assert [event["method"] for event in recorded(record)][:2] == ["start", opening]


@pytest.mark.parametrize(("before", "after"), [ERAS, ERAS[::-1]])
async def test_a_replaced_server_is_met_afresh_before_a_call(scripted, tmp_path, before, after):
    file = tmp_path / "options.json"
    file.write_text(json.dumps({"era": before, "tools": FIVE}))
    await (await scripted(file=file)).aclose()
    file.write_text(json.dumps({"era": after, "tools": FIVE[:1]}))
    source = await scripted(file=file)
    assert names(source) == FIVE_NAMES
    await source.prepare(LOCAL)
    assert (names(source), source.changes) == (["t0"], [source.server])


async def test_a_stale_cache_is_renewed_and_the_server_stopped_again(
    scripted, record, tmp_path, monkeypatch
):
    file = tmp_path / "options.json"
    await (await scripted(file=file)).aclose()
    file.write_text(json.dumps({"tools": FIVE}))
    monkeypatch.setattr(listing, "STALE_AFTER_SECONDS", 0)
    source = await scripted(file=file)
    assert "echo" in names(source)
    await until(lambda: names(source) == FIVE_NAMES)
    await until(lambda: not running(recorded(record, "start")[-1]["pid"]))
    assert source.status.state == "cached"


async def test_an_edited_script_makes_the_cache_stale(connect, tmp_path):
    entry = scripted_entry()
    script = tmp_path / "server.py"
    original, entry["args"][1] = entry["args"][1], str(script)
    script.write_text(type(script)(original).read_text())
    await (await connect(entry)).aclose()
    script.write_text(script.read_text().replace('"write": (', '"jot": ('))
    source = await connect(entry)
    await until(lambda: "jot" in names(source))


async def test_the_cache_follows_the_settings_and_holds_no_secret(connect, store):
    await (await connect(scripted_entry(), env={"KEY": "first-secret"})).aclose()
    assert "secret" not in json.dumps(store.get_all("listing"))
    same = await connect(scripted_entry(), env={"KEY": "first-secret", "TOOLSIFT_CHAIN": "x"})
    other = await connect(scripted_entry(), env={"KEY": "second-secret"})
    assert (same.status.state, other.status.state) == ("cached", "ready")


@pytest.mark.parametrize(
    "damage", [{"version": 2}, {"greeting": 3}, {"entries": None}, {"time": 1e30}]
)
async def test_a_damaged_cache_is_replaced_and_a_newer_one_left_alone(scripted, store, damage):
    await (await scripted()).aclose()
    [(key, saved)] = store.get_all("listing").items()
    store.put("listing", key, saved | damage)
    source = await scripted()
    assert source.status.state == "ready"
    await source.aclose()
    assert (store.get("listing", key) == saved | damage) == ("version" in damage)


async def test_a_failing_store_costs_only_the_cache(scripted, store, monkeypatch):
    def fail(*_):
        raise StoreError("The disk is full.")

    monkeypatch.setattr(type(store), "get", fail)
    assert await call(await scripted(), "echo") == {}


async def test_a_listing_that_shows_a_secret_is_not_cached(scripted, store):
    leaky = [definition("t", description="The default key is hunter2-hunter2.")]
    await (await scripted(settings={"secrets": ["hunter2-hunter2"]}, tools=leaky)).aclose()
    assert store.get_all("listing") == {}


async def test_unchanged_tools_stay_the_same_objects(scripted):
    source = await scripted()
    before = source.server.tools
    await call(source, "change", add="fresh")
    await until(lambda: "fresh" in names(source))
    assert source.server.tools[:-1] == before


@pytest.mark.parametrize(
    "schema",
    ['{"maximum": Infinity}', '{"title": "\\ud83d"}', '{"not":' * 600 + "{}" + "}" * 600],
    ids=["infinity", "half an emoji", "deep"],
)
async def test_what_strains_json_costs_no_other_tool(scripted, tmp_path, schema):
    file = tmp_path / "options.json"
    file.write_text(f'{{"extra_tools": [{{"name": "odd", "inputSchema": {schema}}}]}}')
    await (await scripted(file=file)).aclose()
    source = await scripted(file=file)
    assert source.status.state == "cached"
    assert await call(source, "echo") == {}


async def test_a_listen_stream_that_the_server_ends_is_opened_again(scripted):
    source = await scripted("modern", extra_tools=[definition("hang_up")])
    await call(source, "hang_up")
    await call(source, "change", add="missed")
    await until(lambda: "missed" in names(source))


async def test_a_server_that_refuses_to_be_listened_to_is_polled(scripted):
    source = await scripted("modern", fail={"subscriptions/listen": "error"}, ttl_ms=100)
    await call(source, "change", add="fresh")
    await until(lambda: "fresh" in names(source))
    with pytest.raises(ServerError, match="is broken"):
        await source.request("resources/subscribe", {"uri": "note://1"}, context(LOCAL))
