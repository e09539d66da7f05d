"""What every store does. Each test runs on SQLite and on PostgreSQL."""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from toolsift.base.errors import StoreError
from toolsift.store import schema, sql
from toolsift.store.interface import StoredResult, Use

LATER = time.time() + 86_400
LONG = "".join(random.Random(0).choices([chr(0x20000 + n) for n in range(999)], k=3000))
awkward = st.text(st.sampled_from("a0%_?'\\\0\ud83d\ude00é\U0010ffff") | st.characters())
kinds = (f"kind {number}" for number in itertools.count())


def result(handle, size, user="ann", expires=LATER):
    return StoredResult(handle, user, {"source": handle}, b"\0" * size, expires)


def at_once(work, items):
    gate = threading.Barrier(len(items))

    def after_gate(item):
        gate.wait()
        return work(item)

    with ThreadPoolExecutor(len(items)) as threads:
        return list(threads.map(after_gate, items))


def test_documents_are_kept_by_kind_and_key(store, place):
    store.put("listing", "shop", {"n": 1})
    store.put("listing", "shop", {"n": 2**70})
    store.put("listing", "Shop", {})
    store.put("check", "shop", {"n": 3})
    assert place.open().get("listing", "shop") == {"n": 2**70}
    assert store.get_all("listing", "s") == {"shop": {"n": 2**70}}
    assert [store.delete("listing", "shop") for _ in range(2)] == [True, False]
    assert store.get("listing", "shop") is None
    assert store.get_all("check") == {"shop": {"n": 3}}
    assert store.shared == bool(place.url)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(keys=st.sets(awkward, max_size=5), prefix=awkward)
@example(keys={LONG + "a", LONG + "ab", LONG + "b"}, prefix=LONG + "a")
@example(keys={"\0", "\\000000", "\\", "\U0010ffff"}, prefix="\\")
def test_any_text_is_a_key(store, keys, prefix):
    kind = next(kinds)
    for key in keys:
        store.put(kind, key, {"key": ascii(key)})
    for start in (prefix, "", *(key[:1] for key in keys)):
        expected = {key: {"key": ascii(key)} for key in keys if key.startswith(start)}
        assert store.get_all(kind, start) == expected


@pytest.mark.parametrize("text", ["a\0b\ud800'; -- %s ? \\u0000", LONG], ids=["odd", "long"])
def test_any_text_survives_everywhere(store, text):
    stored = StoredResult(text, text, {text: text}, b"\0\xff", LATER)
    store.put(text, text, {text: text})
    store.put_result(stored, max_total_bytes=9)
    store.put_vectors(text, {text: b"\0\0\0\0"})
    store.add_use(Use(text, text, text, 1.5))
    store.append_audit([{"id": text, "time": 1}])
    assert store.get(text, text) == {text: text}
    assert store.get_result(text, text) == stored
    assert store.get_vectors(text, [text]) == {text: b"\0\0\0\0"}
    assert store.uses(text) == [Use(text, text, text, 1.5)]
    assert list(store.audit()) == [{"id": text, "time": 1}]


def test_an_expired_document_is_gone_and_its_key_is_free(store):
    store.put("ticket", "old", {}, expires=1)
    store.put("ticket", "new", {}, expires=LATER)
    store.put("ticket", "lasting", {})
    assert store.get("ticket", "old") is None
    assert not store.delete("ticket", "old")
    assert list(store.get_all("ticket")) == ["lasting", "new"]
    added = [store.add("ticket", key, {"again": 1}) for key in ("old", "new", "lasting")]
    assert added == [True, False, False]
    assert store.get("ticket", "old") == {"again": 1}


def test_a_swap_succeeds_only_on_what_is_there(store):
    first, second = {"text": "é\0", "n": [1]}, {"n": 2}
    assert store.swap("note", "a", None, first)
    assert not store.swap("note", "a", None, second)
    assert not store.swap("note", "a", second, None)
    assert store.swap("note", "a", store.get("note", "a"), second)
    assert not store.swap("note", "a", first, first)
    assert store.swap("note", "a", second, None)
    assert store.get("note", "a") is None


def test_expired_rows_are_swept(store, place, monkeypatch):
    monkeypatch.setattr(sql, "SWEEP_SECONDS", 0)
    store.put("ticket", "old", {}, expires=1)
    store.put_result(result("ancient", 5, expires=1), max_total_bytes=99)
    store.put_result(result("recent", 5, expires=time.time() - 5), max_total_bytes=99)
    store.put("ticket", "new", {}, expires=LATER)
    assert place.sql("SELECT key FROM toolsift_documents") == [("new",)]
    assert place.sql("SELECT handle FROM toolsift_results") == [("recent",)]
    assert place.sql("SELECT handle FROM toolsift_bodies") == []


def test_gateways_that_start_together_migrate_once_and_one_wins_a_key(place):
    stores = [place.open(timeout=60) for _ in range(6)]
    assert sum(at_once(lambda store: store.add("ticket", "t", {}), stores)) == 1
    assert place.sql("SELECT version FROM toolsift_schema") == [(len(schema.MIGRATIONS),)]


def test_threads_and_gateways_lose_nothing_and_hold_the_cap(place):
    stores = [place.open(timeout=60, connections=2) for _ in range(2)]

    def work(worker):
        for turn in range(15):
            name = f"{worker}-{turn}"
            stores[worker % 2].append_audit([{"id": name, "time": turn}])
            stores[worker % 2].put_result(result(name, 10), max_total_bytes=100)

    at_once(work, range(8))
    assert len(list(stores[0].audit())) == 120
    assert place.sql("SELECT sum(size) FROM toolsift_bodies") == [(100,)]


def test_a_result_is_its_owners_alone(store):
    store.put_result(result("r", 3), max_total_bytes=99)
    assert store.get_result("r", "bob") is None
    store.put_result(result("r", 4, user="bob"), max_total_bytes=99)
    assert store.get_result("r", "ann") == result("r", 3)


def test_the_oldest_bodies_make_room_and_their_source_is_remembered(store):
    def kept():
        return "".join(name for name in "abcde" if store.get_result(name, "ann").body)

    store.put_result(result("e", 9, expires=time.time() - 1), max_total_bytes=10)
    assert store.get_result("e", "ann").body is None
    for name, size in [("a", 4), ("b", 3), ("c", 3), ("d", 4)]:
        store.put_result(result(name, size), max_total_bytes=10)
    assert kept() == "bcd"
    assert store.get_result("a", "ann").about == {"source": "a"}
    store.put_result(result("a", 11), max_total_bytes=10)
    assert kept() == "bcd"
    store.put_result(result("a", 10), max_total_bytes=10)
    assert kept() == "a"


def test_vectors_are_kept_by_model(store):
    vectors = {f"k{number}": number.to_bytes(4) for number in range(1200)}
    store.put_vectors("small", vectors)
    store.put_vectors("large", {"k1": b"12345678"})
    assert store.get_vectors("small", [*vectors, "absent"]) == vectors
    assert store.get_vectors("large", ["k1", "k1", "k2"]) == {"k1": b"12345678"}
    assert store.get_vectors("large", []) == {}


def test_uses_are_the_users_newest(store):
    for user, when in [("ann", 3), ("ann", 1), ("bob", 4), ("ann", 2)]:
        store.add_use(Use(user, "refund", "shop__refund", when))
    assert [use.time for use in store.uses("ann", limit=2)] == [2, 3]
    assert [use.time for use in store.uses("ann", since=2)] == [3]
    assert (store.forget_uses("ann"), store.uses("ann"), store.forget_uses()) == (3, [], 1)


def test_audit_is_ordered_repeatable_and_prunable(store):
    records = [{"id": f"r{number}", "time": number // 700} for number in range(1500)]
    store.append_audit(records[700:])
    store.append_audit(records)
    store.append_audit([{"id": "r0", "time": 9}])
    store.append_audit([])
    assert list(store.audit()) == records
    assert list(store.audit(since=2)) == records[1400:]
    store.prune_audit(before=1)
    assert list(store.audit()) == records[700:]


def test_a_newer_store_is_refused_untouched(store, place):
    store.put("ticket", "old", {}, expires=1)
    store.close()
    place.sql("UPDATE toolsift_schema SET version = 99")
    before = place.url or place.path.read_bytes()
    with pytest.raises(StoreError, match=r"version 99.*Upgrade toolsift"):
        place.open().put("ticket", "new", {})
    assert place.sql("SELECT key FROM toolsift_documents") == [("old",)]
    assert before == (place.url or place.path.read_bytes())


def test_a_migration_runs_once_and_whole_or_not_at_all(store, place, monkeypatch):
    store.put("listing", "shop", {"n": 1})
    released = schema.MIGRATIONS
    step = ("CREATE TABLE toolsift_next (n {name})", "INSERT INTO toolsift_next VALUES ('x')")
    monkeypatch.setattr(schema, "MIGRATIONS", (*released, (*step, "NOT SQL")))
    with pytest.raises(StoreError):
        place.open().get("listing", "shop")
    assert place.sql("SELECT version FROM toolsift_schema") == [(len(released),)]

    monkeypatch.setattr(schema, "MIGRATIONS", (*released, step))
    stores = [place.open(timeout=60) for _ in range(4)]
    assert at_once(lambda one: one.get("listing", "shop"), stores) == [{"n": 1}] * 4
    assert place.sql("SELECT n FROM toolsift_next") == [("x",)]


def test_a_damaged_record_is_a_store_error(store, place):
    store.put("listing", "shop", {})
    place.sql("UPDATE toolsift_documents SET value = '{'")
    with pytest.raises(StoreError, match="damaged"):
        store.get("listing", "shop")
