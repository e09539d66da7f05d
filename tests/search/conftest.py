import pytest

from tests.search.office import office
from toolsift.config.sections.toolbox import SearchSettings
from toolsift.search import engine
from toolsift.search.offline import build_index
from toolsift.store.sql import SqlStore
from toolsift.store.sqlite import Sqlite


@pytest.fixture(autouse=True, scope="package")
def _models_as_configured():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("TOOLSIFT_MODEL", raising=False)
        yield


@pytest.fixture(autouse=True)
def _nothing_said_yet(monkeypatch):
    monkeypatch.setattr(engine, "_said", set())


@pytest.fixture(scope="package")
def vectors(tmp_path_factory):
    """A store that the tests share, so that each text is embedded once."""
    store = SqlStore(Sqlite(tmp_path_factory.mktemp("vectors") / "store.sqlite3", 30))
    yield store
    store.close()


@pytest.fixture(scope="package")
def hybrid(vectors, _models_as_configured):
    index = build_index(office(), SearchSettings(multilingual="none"), vectors)
    assert index.tool_vectors() is not None, "the default model could not be loaded"
    return index


@pytest.fixture(params=["hybrid", "lexical"])
def build(request, vectors):
    settings = SearchSettings(model="none" if request.param == "lexical" else None)
    return lambda catalog: build_index(catalog, settings, vectors)


@pytest.fixture
def index(request, build):
    return build(office())
