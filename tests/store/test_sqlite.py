import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from toolsift.base.errors import StoreError

GATEWAY = """
import sys
from toolsift.config.sections.toolbox import StoreSettings
from toolsift.store import open_store
store = open_store(StoreSettings(timeout=60))
print(flush=True)
sys.stdin.read()
print(sum(store.add("ticket", str(number), {}) for number in range(100)))
"""
BATCHES = """
import psutil
from toolsift.store import open_store
store = open_store()
for size in range(330, 200, -1):
    store.append_audit([{"id": f"{size}-{n}", "time": 0} for n in range(size)])
    if size == 330:
        before = psutil.Process().memory_info().rss
print(psutil.Process().memory_info().rss - before)
"""


def test_nothing_is_made_until_first_use_and_then_it_is_private(on_sqlite):
    store = on_sqlite.open()
    assert not on_sqlite.path.parent.exists()
    store.put("a", "b", {})
    assert {file.stat().st_mode & 0o777 for file in on_sqlite.path.parent.iterdir()} == {0o600}
    assert store.vector_search() is None


def test_processes_that_create_the_file_together_share_it():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    gateways = [subprocess.Popen([sys.executable, "-c", GATEWAY], **pipes) for _ in range(4)]
    for gateway in gateways:
        gateway.stdout.readline()
    for gateway in gateways:
        gateway.stdin.close()
    assert sum(int(gateway.stdout.read()) for gateway in gateways) == 100
    assert [gateway.wait() for gateway in gateways] == [0] * 4


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"my notes\n" * 99, lambda data: data[:5000], lambda data: data[:100] * 999],
    ids=["another file", "cut short", "overwritten"],
)
def test_a_corrupt_file_is_named_and_left_alone(on_sqlite, damage):
    with closing(on_sqlite.open()) as store:
        store.put("a", "b", {})
    on_sqlite.path.write_bytes(damaged := damage(on_sqlite.path.read_bytes()))
    with pytest.raises(StoreError, match=r"store\.sqlite3 cannot be used.*Move it aside"):
        on_sqlite.open().put("a", "c", {})
    assert on_sqlite.path.read_bytes() == damaged


@pytest.mark.parametrize(
    "block", [lambda path: path.parent.write_text(""), lambda path: path.mkdir(parents=True)]
)
def test_a_place_that_cannot_be_written_names_the_cure(on_sqlite, block):
    block(on_sqlite.path)
    with pytest.raises(StoreError, match="TOOLSIFT_HOME"):
        on_sqlite.open().get("a", "b")


def test_a_held_lock_ends_in_an_error_and_spares_readers(on_sqlite):
    store = on_sqlite.open(timeout=0.1)
    store.put("a", "b", {})
    with closing(sqlite3.connect(on_sqlite.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="Another program holds it"):
            store.put("a", "c", {})
        assert store.get("a", "b") == {}
    assert store.add("a", "c", {})


def test_batches_of_many_sizes_leave_no_memory_behind():
    # In a process of its own, whose heap has no free room to hide growth in.
    grown = subprocess.run([sys.executable, "-c", BATCHES], capture_output=True, check=True)
    assert int(grown.stdout) < 4e6
