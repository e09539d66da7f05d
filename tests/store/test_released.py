"""Stores as each release wrote them. The files under released/ are never made again."""

from pathlib import Path

import pytest

from toolsift.store.interface import StoredResult, Use
from toolsift.store.schema import MIGRATIONS

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_a_store_of_every_version_opens_with_all_it_held(place, version):
    if place.url:
        place.sql((RELEASED / f"version-{version}.postgres.sql").read_text())
    else:
        place.path.parent.mkdir()
        place.path.write_bytes((RELEASED / f"version-{version}.sqlite3").read_bytes())
    store = place.open()

    assert store.get("approval", "shop/é\0") == {"fingerprint": "abc"}
    assert store.get("approval", "k" * 300) == {"long": True}
    assert not store.add("ticket", "spent", {})
    stored = StoredResult("r1", "ann", {"source": "shop__list"}, b"[1,2]", 1e11)
    assert store.get_result("r1", "ann") == stored
    assert store.get_vectors("m", ["k"]) == {"k": b"\0\0\x80?"}
    assert store.uses("ann") == [Use("ann", "refund \ud800", "shop__refund", 5.5)]
    store.append_audit([{"id": "a1", "time": 7}, {"id": "a2", "time": 8}])
    assert [record.get("tool") for record in store.audit()] == ["shop__refund", None]
    assert place.sql("SELECT version FROM toolsift_schema") == [(len(MIGRATIONS),)]
