"""Which searches are learned from, and for whom."""

from contextlib import closing

import pytest

from tests.postgres import postgres, postgres_url  # noqa: F401
from toolsift import Toolbox
from toolsift.base.caller import Caller
from toolsift.config import Config
from toolsift.config.sections.toolbox import StoreSettings
from toolsift.store import open_store

ANN, BOB = Caller("ann"), Caller("bob")
JARGON = "zorp the blarg"


def get_order() -> str:
    """Show one order."""
    return "paid"


def get_parcel() -> str:
    """Show where a parcel is."""
    return "at sea"


def get_receipt() -> str:
    """Show a receipt."""
    raise ValueError("There is none.")


def toolbox(store, **settings):
    config = Config.model_validate({"search": {"model": "none"}, **settings})
    return Toolbox(config, functions=[get_order, get_parcel, get_receipt], store=store)


def name_of(box, function):
    return next(tool.name for tool in box.tools() if tool.local_name == function.__name__)


async def answer(box, caller):
    hits = await box.search(JARGON, caller=caller)
    return box.present(hits), [(hit.name, hit.confidence) for hit in hits]


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    url = request.getfixturevalue("postgres_url") if request.param == "postgres" else None
    with closing(open_store(StoreSettings(url=url))) as opened:
        yield opened


async def test_one_users_searches_neither_move_nor_reach_anothers(store):
    async with toolbox(store) as box:
        untaught = await answer(box, BOB)
        await box.search("an order for bob", caller=BOB)
        await box.search(JARGON, caller=ANN)
        await box.call(name_of(box, get_parcel), caller=BOB)
        await box.call(name_of(box, get_parcel), caller=ANN)
    assert [use.query for use in store.uses("ann")] == [JARGON]
    assert [use.query for use in store.uses("bob")] == ["an order for bob"]
    async with toolbox(store) as box:
        taught = await box.search(JARGON, caller=ANN)
        assert (taught[0].name, taught.fits) == (name_of(box, get_parcel), True)
        for other in (BOB, Caller("Ann"), Caller("ann "), Caller("%"), Caller()):
            assert await answer(box, other) == untaught


async def test_only_the_first_successful_call_after_a_search_teaches(store):
    async with toolbox(store) as box:
        await box.search(JARGON, caller=ANN)
        for function in (get_receipt, get_parcel, get_order):
            await box.call(name_of(box, function), caller=ANN)
    assert [use.tool for use in store.uses("ann")] == [name_of(box, get_parcel)]


async def test_with_learning_off_no_query_is_kept(store):
    async with toolbox(store, search={"model": "none", "learn": False}) as box:
        await box.search(JARGON, caller=ANN)
        await box.call(name_of(box, get_parcel), caller=ANN)
    assert not store.uses("ann")
    assert not store.get_all("searches")


async def test_a_call_may_reach_another_replica_than_its_search(postgres_url):  # noqa: F811
    with closing(open_store(StoreSettings(url=postgres_url))) as store:
        async with toolbox(store) as one:
            await one.search(JARGON, caller=ANN)
        async with toolbox(store) as other:
            await other.call(name_of(other, get_parcel), caller=BOB)
            await other.call(name_of(other, get_parcel), caller=ANN)
        assert [len(store.uses(user)) for user in ("ann", "bob")] == [1, 0]
