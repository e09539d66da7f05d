import asyncio
import threading

import pytest

from toolsift.base.errors import StoreError
from toolsift.base.jsonvalue import decode
from toolsift.base.masking import Masker
from toolsift.config.sections.toolbox import AuditSettings
from toolsift.store.sql import SqlStore
from toolsift.store.sqlite import Sqlite
from toolsift.toolbox.audit import AuditLog


class SharedStore(SqlStore):
    """A real store whose appends and prunes can be held up, and whose appends can fail."""

    shared = True
    down = False

    def __init__(self, path):
        super().__init__(Sqlite(path, 10))
        self.may_append, self.may_prune = threading.Semaphore(100), threading.Event()
        self.may_prune.set()

    def append_audit(self, records):
        assert self.may_append.acquire(timeout=60)
        if self.down:
            raise StoreError("it is down")
        super().append_audit(records)

    def prune_audit(self, *, before):
        assert self.may_prune.wait(60)
        super().prune_audit(before=before)

    def tools(self):
        return [record["tool"] for record in self.audit()]


@pytest.fixture
def store(tmp_path):
    store = SharedStore(tmp_path / "store")
    yield store
    store.close()


@pytest.fixture
def audit(store, monkeypatch):
    monkeypatch.setattr("toolsift.toolbox.audit.MAX_WAITING", 3)
    return AuditLog(AuditSettings(), store, Masker(()))


async def test_a_call_waits_for_its_own_record_but_not_for_pruning(store, audit):
    store.append_audit([{"id": "old", "time": 1, "tool": "old"}])
    store.may_prune.clear()
    for tool in "ab":
        await audit.record("call", tool=tool)
        assert store.tools()[-1] == tool
    store.may_prune.set()
    await audit.aclose()
    assert store.tools() == ["a", "b"]


async def test_one_failed_commit_frees_every_waiting_call(store, audit):
    store.may_append, store.down = threading.Semaphore(0), True
    calls = []
    for tool in "ab":
        calls.append(asyncio.create_task(audit.record("call", tool=tool)))
        await asyncio.sleep(0.01)
    store.may_append.release()
    await asyncio.wait_for(asyncio.gather(*calls), 30)
    store.down = False
    store.may_append.release()
    await audit.aclose()
    assert store.tools() == ["a", "b"]


@pytest.mark.parametrize(("back", "kept"), [(True, ["c", "d", "e"]), (False, [])])
async def test_records_that_an_outage_costs_are_counted(store, audit, caplog, back, kept):
    store.down = True
    for tool in "abcde":
        await audit.record("call", tool=tool)
    store.down = not back
    await audit.aclose()
    assert store.tools() == kept
    assert f"{5 - len(kept)} audit records could not be stored" in caplog.text


async def test_odd_text_costs_no_record(store, audit):
    odd = {"nul": "\0", "half": "\ud800", "huge": 10**30, "other": object()}
    odd |= {"nan": float("nan"), "endless": decode(b"[1e999, -1e999]")}
    for name, value in odd.items():
        await audit.record("call", tool=name, user="\ud800\0", arguments={name: value})
    await audit.aclose()
    assert store.tools() == list(odd)
