import random
import string

import pytest

from toolsift.authoring.lint.reading.vocabulary import name_words
from toolsift.text.language import is_foreign, language_of
from toolsift.text.sentences import sentences
from toolsift.text.words import fold, lowered, spaced, split_camel_case, stem, unaccented, words


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("getURLs", "get urls"),
        ("getURLs_now", "get urls now"),
        ("listIDsByOwner", "list ids by owner"),
        ("getHTTPStatus", "get http status"),
        ("get-http_status", "get http status"),
        ("HTTPServer", "http server"),
        ("AWSAsset", "aws asset"),
    ],
)
def test_every_reader_splits_a_name_alike(name, said):
    assert words(name) == name_words(name) == spaced(name).split() == said.split()


def test_every_naming_style_gives_the_same_words():
    chance = random.Random(0)
    for _ in range(500):
        parts = [
            "".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 8)))
            for _ in range(chance.randint(1, 5))
        ]
        pascal = "".join(map(str.title, parts))
        styles = (pascal, pascal[0].lower() + pascal[1:], "-".join(parts), "_".join(parts).upper())
        for name in styles:
            assert words(name) == spaced(name).split() == parts


def test_splitting_and_folding_lose_no_character():
    chance = random.Random(0)
    for _ in range(500):
        text = "".join(chance.choices("aAsSZ9_-.çÉİßΣ東’", k=chance.randint(0, 20)))
        assert split_camel_case(text).replace(" ", "") == text
        assert len(fold(text)) == len(lowered(text)) == len(text)


def test_words_part_at_numbers_and_scripts():
    assert words("用户ID sha256") == ["用户", "id", "sha", "256"]


def test_accents():
    assert lowered("AÇÃO") == "ação"
    assert fold("Ação") == "acao"
    assert unaccented("Ação Zürich") == "Acao Zurich"


def test_each_language_has_its_stems():
    assert stem("running") == "run"
    assert stem("pedidos", "pt") == stem("pedido", "pt") != "pedido"


def test_an_abbreviation_ends_no_sentence():
    assert sentences("Give a city, e.g. Oslo.\nIt is needed.") == [
        "Give a city, e.g. Oslo.",
        "It is needed.",
    ]


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("List the open orders of a customer.", "en"),
        ("Listar os pedidos de um cliente que não foram pagos.", "pt"),
        ("Buscar los pedidos del cliente por su dirección.", "es"),
        ("列出客户的所有订单", None),
    ],
)
def test_requests_and_descriptions_agree_on_a_language(text, language):
    assert language_of(text, text) == language
    assert is_foreign(text) == (language != "en")
