"""The stored key that seals sessions, tickets and letters."""

from contextlib import closing

import pytest

from toolsift.base.errors import StoreError
from toolsift.config import Config
from toolsift.server.sealing import Sealer
from toolsift.store import open_store


@pytest.mark.anyio
async def test_the_key_has_a_version_and_one_without_still_opens():
    with closing(open_store(Config().store)) as store:
        token = await Sealer(lambda: store).seal("test", {"a": 1}, 600)
        key = store.get("key", "sealing")
        assert key["version"] == 1
        store.put("key", "sealing", {"secret": key["secret"]})
        assert await Sealer(lambda: store).unseal("test", token) == {"a": 1}
        store.put("key", "sealing", key | {"version": 2})
        with pytest.raises(StoreError, match="newer toolsift"):
            await Sealer(lambda: store).unseal("test", token)
        assert store.get("key", "sealing") == key | {"version": 2}
