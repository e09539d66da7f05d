import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from pydantic import ValidationError

from tests.postgres import PASSWORD
from toolsift.base.errors import StoreError
from toolsift.config.sections.toolbox import StoreSettings
from toolsift.store import open_store


def failure(url):
    with pytest.raises(StoreError) as caught, closing(open_store(StoreSettings(url=url))) as store:
        store.get("a", "b")
    return "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_no_call_fails_after_a_restart(on_postgres, postgres, mode):
    store = on_postgres.open(timeout=60)
    with ThreadPoolExecutor(6) as threads:
        assert all(threads.map(lambda key: store.add("a", f"before {key}", {}), range(30)))
        postgres.restart(mode)
        assert all(threads.map(lambda key: store.add("a", f"after {key}", {}), range(30)))
    assert len(store.get_all("a")) == 60


def test_an_outage_is_an_error_that_ends_with_it(on_postgres, postgres, caplog):
    store = on_postgres.open(timeout=60)
    store.put("a", "b", {})
    postgres.stop()
    for _ in range(2):
        with pytest.raises(StoreError, match=r"refused.*Check that it is running") as caught:
            store.get("a", "b")
    postgres.start()
    assert store.get("a", "b") == {}
    assert PASSWORD not in str(caught.value) + caplog.text


def test_a_frozen_database_is_not_waited_for(on_postgres, postgres):
    store = on_postgres.open(timeout=2)
    store.put("a", "b", {})
    with postgres.frozen(), pytest.raises(StoreError, match="no reply in 2 s"):
        store.put("a", "c", {})
    assert store.get_all("a") == {"b": {}}


def test_a_commit_with_no_reply_is_not_repeated(on_postgres):
    store = on_postgres.open()
    store.put("a", "b", {})
    on_postgres.sql("""CREATE SEQUENCE commits;
        CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            PERFORM nextval('commits'), pg_terminate_backend(pg_backend_pid()), pg_sleep(60);
        END $$;
        CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON toolsift_documents
            INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION hang_up()""")
    with pytest.raises(StoreError):
        store.add("a", "c", {})
    assert on_postgres.sql("SELECT nextval('commits')") == [(2,)]


@pytest.mark.parametrize(
    "password", ["xyzzy", "xyzzy/plugh", "xyzzy%plugh", "a/b?xyzzy", "a xyzzy"]
)
def test_no_message_holds_the_password(postgres, postgres_url, password):
    message = failure(postgres.url(password=password))
    assert "store.url" in message
    assert "xyzzy" not in message
    assert "plugh" not in message


def test_a_bare_at_sign_in_a_password_is_refused_before_it_is_taken_for_a_host():
    with pytest.raises(StoreError, match="percent-encode"):
        open_store(StoreSettings(url="postgresql://ann:xy@zzy@127.0.0.1/db"))


def test_other_kinds_of_url_are_refused_unquoted():
    with pytest.raises(ValidationError, match="must start with postgresql://") as caught:
        StoreSettings(url="mysql://ann:xyzzy@db/x")
    assert "xyzzy" not in str(caught.value)


def test_a_database_that_cannot_hold_all_text_is_refused(postgres, postgres_url):
    assert "UTF8" in failure(postgres.new_database("ENCODING 'LATIN1' TEMPLATE template0"))


def test_a_plain_user_needs_only_to_create_tables(on_postgres):
    on_postgres.sql(f"CREATE USER plain PASSWORD '{PASSWORD}'")
    url = on_postgres.url.replace("//toolsift:", "//plain:")
    assert "Let its user create" in failure(url)
    on_postgres.sql("GRANT CREATE ON SCHEMA public TO plain")
    with closing(open_store(StoreSettings(url=url))) as store:
        assert store.add("a", "b", {})
        assert store.vector_search() is None
        on_postgres.sql("CREATE EXTENSION vector")
        assert store.vector_search() is not None


def cache(store, count):
    rows = np.random.default_rng(0).normal(size=(count, 16)).astype("<f4")
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    store.put_vectors("m", {str(number): row.tobytes() for number, row in enumerate(rows)})
    return rows, [str(number) for number in range(count)]


def test_the_index_finds_what_a_matrix_product_finds(on_postgres):
    rows, keys = cache(store := on_postgres.open(), 2500)
    search = store.vector_search()
    search.index("m", "tools", keys)
    agreed = 0
    for query in -rows[:20]:
        found = search.nearest("m", "tools", query.tobytes(), 10)
        agreed += len({int(key) for key, _ in found} & set(np.argsort(-rows @ query)[:10]))
        cosines = sorted((rows[int(key)] @ query for key, _ in found), reverse=True)
        assert [score for _, score in found] == pytest.approx(cosines, abs=1e-5)
    assert agreed >= 190
    assert on_postgres.sql("SELECT count(*) FROM pg_indexes WHERE indexdef ~ 'hnsw'") == [(1,)]
    assert len(search.nearest("m", "tools", rows[0].tobytes(), 1500)) == 1500


def test_a_set_holds_just_its_keys(on_postgres):
    rows, keys = cache(store := on_postgres.open(), 30)
    search = store.vector_search()

    def members(name, among=None):
        return {key for key, _ in search.nearest("m", name, rows[0].tobytes(), 99, among)}

    replicas = [on_postgres.open(timeout=60) for _ in range(3)]
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda one: one.vector_search().index("m", "a", keys[:20]), replicas))
    search.index("m", "b", keys[:2])
    search.index("m", "a", keys[10:])
    with pytest.raises(StoreError, match="not cached"):
        search.index("m", "a", ["absent"])
    assert members("a") == set(keys[10:])
    assert members("a", among=["1", "11"]) == {"11"}
    assert members("b") == {"0", "1"}
    search.drop("m", "b")
    assert members("b") == set()

    on_postgres.sql("UPDATE toolsift_vector_sets SET used = 0")
    search.index("m", "c", keys)
    assert (members("a"), members("c")) == (set(), set(keys))
