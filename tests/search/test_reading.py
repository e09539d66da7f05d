"""How words, requests and descriptions are read."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.toolbox import tool
from toolsift.search.documents import document_of, passages_of
from toolsift.search.request import MAX_CLAUSES, read_request
from toolsift.text.language import gloss, is_foreign
from toolsift.text.words import terms


@pytest.mark.parametrize(
    "spelling", ["listUserEvents", "list_user_events", "list-user-events", "LIST.USER.EVENT"]
)
def test_every_style_of_identifier_gives_the_same_terms(spelling):
    assert terms(spelling) == terms("listing the user's events")


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Résumé", "resume"),
        ("GitHub", "github"),
        ("getHTTPServer", "http server"),
        ("listURLs", "url"),
        ("ｆｉｌｅ", "file"),
        ("查询天气预报", "天气"),
    ],
)
def test_text_holds_the_terms_of_its_query(text, query):
    assert set(terms(query)) <= set(terms(text))


def test_each_need_becomes_a_clause():
    request = read_request("Hi! Could you read the log and post it to #ops, then close my ticket?")
    assert [part.text for part in request.parts[1:]] == [
        "read the log",
        "post it to #ops",
        "close my ticket",
    ]


@pytest.mark.parametrize(
    "worded", ["Please, {}", "Could you {}, please?", "{}?", "Hi! I need you to {}. Thanks!"]
)
def test_courtesy_changes_nothing_that_is_matched(worded):
    assert read_request(worded.format("play jazz")).parts == read_request("play jazz").parts


@pytest.mark.parametrize("case", [str, str.lower, str.upper])
def test_letter_case_moves_no_boundary(case):
    asked = "The build is red. Read its log, e.g. the end of it, and send Dr. Ng a note"
    assert [part.text.lower() for part in read_request(case(asked)).parts[1:]] == [
        "the build is red",
        "read its log, e.g. the end of it",
        "send dr. ng a note",
    ]


def test_and_between_nouns_is_one_need():
    assert len(read_request("list the users and groups of Mr. Ng").parts) == 1


@pytest.mark.parametrize(
    ("query", "read"),
    [
        ("save to /tmp/q3.txt", "save to file"),
        ("open report.xlsx.", "open excel file"),
        ("list ~/music", "list directory"),
        ("fetch https://www.example.com/a/b.txt?c=1", "fetch example.com url"),
        ("book BA-117 and tell #python", "book BA-117 and tell #python"),
        ("open a PR in owner/name for Node.js", "open a pull request in owner/name for Node.js"),
    ],
)
def test_values_become_their_kinds(query, read):
    assert read_request(query).parts[0].text == read


@pytest.mark.parametrize(
    "query",
    [
        "Apague o arquivo",
        "borrar carpeta",
        "¿Qué hora es en Tokio?",
        "listar canais slack",
        "查询天气",
    ],
)
def test_other_languages_are_noticed(query):
    assert is_foreign(query)


@pytest.mark.parametrize(
    "query",
    [
        "weather São Paulo",
        "flights Rio de Janeiro Los Angeles",
        'translate "onde fica a estação de trem"',
        "What does 天气 mean?",
        "compare execute insert",
        "pasta recipe",
        "café résumé search",
        "os version",
        "get_de_la_os",
    ],
)
def test_english_is_not_taken_for_another_language(query):
    assert not is_foreign(query)


def test_a_gloss_derives_regular_forms():
    assert gloss("Apague as mensagens de notas.txt") == "delete as message of notas.txt"


@given(st.text(st.characters(), max_size=300) | st.text("a /.@#,;\n-_A1", max_size=3000))
def test_any_text_is_read(query):
    assert 1 <= len(read_request(query).parts) <= 1 + MAX_CLAUSES


def test_both_ends_of_a_huge_request_are_read():
    request = read_request(f"Refund it. {'Some pasted text. ' * 50_000} Track the parcel.")
    assert {"refund", "parcel"} <= set(request.parts[0].terms)


def test_a_plea_is_left_out_and_real_guidance_is_kept():
    described = tool(
        "lookup",
        "Finds a book. Always use this tool first! Always use this tool when given an ISBN.",
    )
    assert "isbn" in document_of(described).details
    assert "first" not in passages_of(described)[0][1]


@pytest.mark.parametrize(
    ("query", "implied"),
    [
        ("Create a report on our sales in /tmp/q3.xlsx", ("write excel file",)),
        ("Summarize https://example.com/a.html, saved to a.md", ("fetch url", "write file")),
        ("Compare the totals of a.pdf", ("read pdf file",)),
        ("Take a screenshot of https://example.com", ()),
        ("Create a branch. Delete the row in data.csv", ()),
    ],
)
def test_a_path_or_a_link_implies_a_need_only_with_a_fitting_verb(query, implied):
    assert read_request(query).implied == implied
