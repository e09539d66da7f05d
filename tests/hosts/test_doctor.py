import pytest

from toolsift.catalog import Catalog, Server
from toolsift.config import Config
from toolsift.toolbox.typos import likely_typos

CATALOG = Catalog([Server("shop").with_definitions([{"name": "orders"}])])


@pytest.mark.parametrize(
    ("name", "ignored_in"),
    [
        ("shop__orders", []),
        ("orders", []),
        ("SHOP__orders", ["tools"]),
        ("shop__*", ["tools"]),
        ("shop__order", ["results.tools", "tools"]),
    ],
)
def test_a_name_is_reported_exactly_where_it_has_no_effect(name, ignored_in):
    config = Config(results={"tools": {name: {}}}, tools={name: {}})
    assert list(likely_typos(config, CATALOG)) == [
        f"{name!r} in `{place}` matches no tool. Check its spelling." for place in ignored_in
    ]
