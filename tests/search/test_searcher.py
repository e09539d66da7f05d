"""The searcher over time: building, caching, failing and learning."""

import asyncio
import random
import subprocess
import sys
from contextlib import aclosing, closing

import pytest
from starlette.responses import JSONResponse, Response
from typer.testing import CliRunner

from tests.postgres import postgres, postgres_url  # noqa: F401
from tests.search.endpoint import Endpoint
from tests.search.office import SERVERS, names, office
from tests.toolbox import definition
from toolsift.base.errors import StoreError
from toolsift.cli.main import app
from toolsift.config.sections.toolbox import SearchSettings, StoreSettings
from toolsift.search import documents, engine, jobs
from toolsift.search import names as names_module
from toolsift.search.index import Index
from toolsift.search.offline import build_index
from toolsift.search.searcher import Searcher
from toolsift.store import open_store

RAIN = "will it rain tomorrow?"
FORECAST = "sky__get_forecast"
WORDS = SearchSettings(model="none")


@pytest.fixture
def endpoint():
    with Endpoint() as served:
        yield served
        served.open.set()


@pytest.fixture
def store():
    with closing(open_store()) as opened:
        yield opened


def searching(settings, store):
    searcher = Searcher(settings, store)
    searcher.update(office())
    return aclosing(searcher)


async def first(searcher, query, **options):
    return (await searcher.search([query], limit=1, **options))[0].name


def test_nothing_heavy_is_imported_before_a_search():
    script = (
        "import sys; from toolsift.search.searcher import *; "
        "Searcher(SearchSettings(), None).update(Catalog()); "
        "sys.exit(bool({'numpy', 'onnxruntime', 'tokenizers'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


async def test_words_answer_while_the_index_builds(endpoint, store, monkeypatch):
    monkeypatch.setattr(jobs, "_GRACE_SECONDS", 0)
    endpoint.open.clear()
    async with searching(endpoint.settings(), store) as searcher:
        assert await first(searcher, "weather forecast") == FORECAST
        assert not endpoint.texts
        endpoint.open.set()
        await searcher.ready()
        assert await first(searcher, RAIN) == FORECAST


async def test_a_changed_tool_embeds_only_itself(endpoint, store):
    async with searching(endpoint.settings(), store) as searcher:
        await searcher.ready()
        endpoint.texts.clear()
        searcher.update(office(sky=[definition("get_forecast", "Get the tides.")]))
        await searcher.ready()
        its_own = {"get forecast", "sky get forecast: Get the tides."}
        assert set(endpoint.texts) == its_own
    endpoint.texts.clear()
    async with searching(endpoint.settings(), store) as restarted:
        await restarted.ready()
    assert not endpoint.texts
    build_index(office(), endpoint.settings(model="another"), store)
    assert endpoint.texts


async def test_a_changed_tool_is_the_only_one_read_again(endpoint, monkeypatch):
    read = set()
    async with searching(endpoint.settings(), None) as searcher:
        await searcher.ready()
        endpoint.texts.clear()
        shown = documents.shown_name
        for module in (documents, names_module):
            monkeypatch.setattr(module, "shown_name", lambda t: read.add(t.name) or shown(t))
        searcher.update(office(sky=[definition("get_forecast", "Get the tides.")]))
        await searcher.ready()
        assert read == {FORECAST}
        assert not any("refund order" in text for text in endpoint.texts)
        assert await first(searcher, "tides") == FORECAST


@pytest.mark.parametrize("seed", range(5))
def test_an_index_that_followed_changes_ranks_as_a_new_one(seed):
    chance, index = random.Random(seed), None
    for _ in range(6):
        servers = {
            name: chance.sample(tools, chance.randint(0, len(tools)))
            for name, tools in SERVERS.items()
        }
        servers["sky"].append(definition("tides", f"Get the tides at pier {chance.random()}."))
        catalog = office(**servers)
        index = Index(catalog, index)
        for query in ("weather tides", "delete a file", "create_issue", "refnd order"):
            assert index.search([query], limit=8) == Index(catalog).search([query], limit=8)


async def test_searches_at_once_follow_the_latest_catalog(vectors):
    async with searching(SearchSettings(), vectors) as searcher:
        searcher.warm()
        searcher.update(office(sky=[], moon=SERVERS["sky"]))
        found = await asyncio.gather(*(first(searcher, "weather forecast") for _ in range(12)))
        assert set(found) == {"moon__get_forecast"}


@pytest.mark.parametrize(
    "failure", [Response(status_code=500), Response("<html>"), JSONResponse({"data": []})]
)
def test_a_failing_endpoint_leaves_words_and_is_tried_again(endpoint, failure, caplog, monkeypatch):
    index = build_index(office(), endpoint.settings())
    endpoint.failure = failure
    monkeypatch.setattr(engine, "RETRY_SECONDS", 0)
    assert names(index, "weather")[0] == names(index, "forecast")[0] == FORECAST
    assert caplog.text.count("by words alone") == 1
    endpoint.failure = None
    assert names(index, RAIN)[0] == FORECAST


def test_a_refused_key_is_reported_and_not_quoted(endpoint, caplog):
    index = build_index(office(), endpoint.settings(api_key="sk-wrong-9876543210"))
    assert names(index, "weather")[0] == FORECAST
    assert "401" in caplog.text
    assert "sk-wrong" not in caplog.text


async def test_a_broken_store_costs_only_the_cache(store, monkeypatch, endpoint):
    def fail(*_, **__):
        raise StoreError("The disk is full.")

    for method in ("get_vectors", "put_vectors", "uses", "add_use"):
        monkeypatch.setattr(store, method, fail)
    async with searching(endpoint.settings(), store) as searcher:
        await searcher.ready()
        await searcher.learn("weather", FORECAST, "")
        assert await first(searcher, RAIN) == FORECAST


@pytest.mark.parametrize("model", [None, "none"])
async def test_a_use_teaches_only_its_user_and_lasts(vectors, model):
    settings, user = SearchSettings(model=model), f"ann-{model}"
    async with searching(settings, vectors) as searcher:
        await searcher.ready()
        usual = await first(searcher, "open a new issue")
        (other,) = {"github__create_issue", "gitlab__create_issue"} - {usual}
        await searcher.learn("open a new issue about login", other, user)
        assert await first(searcher, "open a new issue", user=user) == other
        assert await first(searcher, "open a new issue", user="bob") == usual
        assert await first(searcher, "list issues", user=user) == "github__list_issues"
        only = frozenset({usual})
        assert await first(searcher, "open a new issue", user=user, allowed=only) == usual
    async with searching(settings, vectors) as restarted:
        await restarted.ready()
        assert await first(restarted, "open a new issue", user=user) == other


async def test_learning_can_be_off_and_can_be_forgotten(store):
    async def learned(settings):
        async with searching(settings, store) as searcher:
            return (await searcher.search(["zorp the blarg"], limit=1, user="ann")).fits

    off = SearchSettings(model="none", learn=False)
    for settings in (off, WORDS):
        assert not store.uses("ann")
        async with searching(settings, store) as searcher:
            await searcher.learn("zorp the blarg", "shop__ship", "ann")
    assert await learned(WORDS)
    assert not await learned(off)
    assert "0 searches" in CliRunner().invoke(app, ["forget", "--user", "bob"]).output
    assert "1 search" in CliRunner().invoke(app, ["forget"]).output
    assert not await learned(WORDS)


def test_vectors_in_postgres_rank_as_in_memory(endpoint, postgres_url, monkeypatch):  # noqa: F811
    with closing(open_store(StoreSettings(url=postgres_url))) as store:
        in_memory = build_index(office(), endpoint.settings(), store)
        in_database = build_index(office(), endpoint.settings(max_tools_in_memory=0), store)
        search, asked = type(store.vector_search()), []
        nearest = search.nearest
        monkeypatch.setattr(search, "nearest", lambda *given: asked.append(1) or nearest(*given))
        for options in ({}, {"server": "files"}):
            for query in (RAIN, "erase it"):
                assert names(in_database, query, **options) == names(in_memory, query, **options)
        assert len(asked) == 4
