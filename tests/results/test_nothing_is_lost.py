import asyncio
import json
from contextlib import suppress
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.results.kit import Desk, json_result, log, text_result
from toolsift.base.errors import InputError
from toolsift.results import codec
from toolsift.results.filters import parse_filter
from toolsift.results.paths import parse_path, path_text

TEXT = st.text(st.sampled_from('ab ,"\\\n\r|[]{}:é€😀\0') | st.characters(), max_size=40)
SCALARS = st.none() | st.booleans() | st.integers() | TEXT
SCALARS |= st.floats(allow_nan=False, allow_infinity=False)
KEYS = st.sampled_from(["id", "name", "key", "value", "a.b", "#"]) | TEXT
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=15,
)
BUDGETS = st.sampled_from([250, 400, 1000])
PADDING = "some more words " * 450


@settings(max_examples=20)
@given(st.lists(TEXT, min_size=1, max_size=3), VALUES, BUDGETS)
def test_every_byte_of_a_result_can_be_read(texts, value, budget):
    async def check():
        desk = Desk(max_tokens=budget)
        raw = text_result(*texts, structuredContent={"value": value}, _meta={"more": PADDING})
        await desk.shape(raw)
        assert json.loads(await desk.all_text(await desk.read(path="@raw"))) == raw

    asyncio.run(check())


@settings(max_examples=20)
@given(TEXT, TEXT, BUDGETS)
def test_the_pages_of_a_text_add_up_to_it(head, tail, budget):
    async def check():
        desk, text = Desk(max_tokens=budget), head * 20 + log(60) + tail * 20
        assert await desk.all_text(await desk.shape(text_result(text))) == text

    asyncio.run(check())


@settings(max_examples=20)
@given(st.lists(VALUES, min_size=1, max_size=7), BUDGETS)
def test_every_item_is_listed_and_can_be_had_whole(values, budget):
    async def check():
        desk, items = Desk(max_tokens=budget), [*values, {"id": "last", "text": PADDING}]
        assert len(await desk.all_items(await desk.shape(json_result(items)))) == len(items)
        for position, item in enumerate(items):
            page = await desk.read(id=f"#{position}")
            if "cursor" in page:
                whole = await desk.all_text(await desk.read(id=f"#{position}", line=1))
                assert (whole if isinstance(item, str) else json.loads(whole)) == item
            else:
                assert page["item"] == item

    asyncio.run(check())


@given(st.lists(VALUES, max_size=6), st.sampled_from([None, 1]), st.booleans())
def test_json_read_and_written_in_pieces_is_the_same_json(values, indent, escaped):
    value = values * 4
    text = json.dumps(value, indent=indent, ensure_ascii=escaped)
    with patch.object(codec, "BATCH_CHARACTERS", 48), patch.object(codec, "_PIECE", 16):
        found, end = codec.scan_json(text)
        assert (json.loads(codec.json_text(found)), end) == (value, len(text))


@given(st.lists(VALUES, min_size=1, max_size=6), st.integers(0, 10_000), st.sampled_from(',]"x '))
def test_the_scanner_takes_nothing_that_is_not_json(values, place, intruder):
    text = json.dumps(values * 4)
    place %= len(text)
    text = text[:place] + intruder + text[place + 1 :]
    with patch.object(codec, "BATCH_CHARACTERS", 48):
        try:
            found, end = codec.scan_json(text)
        except ValueError:
            return
        assert json.loads(codec.json_text(found)) == json.loads(text[:end])


@given(st.lists(KEYS | st.integers(0, 99), min_size=1, max_size=4))
def test_a_path_that_is_shown_can_be_read(steps):
    assert parse_path(path_text(tuple(steps))) == tuple(steps)


@given(st.lists(st.sampled_from(["a", "=", "!", "<", " and ", " or ", "'", " ", "1", "["])))
def test_a_filter_is_read_or_refused(pieces):
    with suppress(InputError):
        assert all(parse_filter("".join(pieces)))
