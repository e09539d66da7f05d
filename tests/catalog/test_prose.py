import re
from collections import Counter
from dataclasses import astuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolsift.catalog.card import MAX_PARSED_CHARACTERS, Card, parse_card
from toolsift.text.sentences import sentences

HEADED = """Find a customer's orders by status or date. Returns up to 5, newest first.
Use when: the order id is not known.
Do not use when: you have the id (get_order).
Parameters: since is a date.
Limitations: the last 24 months only."""


@pytest.mark.parametrize("gap", ["\n", "\r\n", " ", "\n\n    "])
def test_labels_sort_the_text_on_one_line_or_many(gap):
    assert parse_card(HEADED.replace("\n", gap)) == Card(
        purpose="Find a customer's orders by status or date.",
        output="Returns up to 5, newest first.",
        use_when="the order id is not known.",
        avoid_when="you have the id (get_order).",
        parameters="since is a date.",
        limitations="the last 24 months only.",
    )


@pytest.mark.parametrize(
    ("part", "sentence"),
    [
        ("use_when", "Reach for it when the id is unknown."),
        ("use_when", "Use-a quando o cliente não souber o número."),
        ("use_when", "Úsala cuando no se conozca el número."),
        ("avoid_when", "If you have the id, call get_order."),
        ("avoid_when", "Não a use para alterar um pedido."),
        ("avoid_when", "No la uses para cambiar un pedido."),
        ("limitations", "Archived orders are left out."),
        ("limitations", "Não inclui dados de pagamento."),
        ("limitations", "No incluye datos de pago."),
        ("output", "Devuelve el estado y el total."),
        ("parameters", "page_size is the number of rows."),
        ("examples", "For example, last week's orders."),
        ("details", "The newest come first."),
    ],
)
def test_free_prose_is_sorted_by_its_wording(part, sentence):
    purpose = "Find a customer's orders by status or by date."
    assert parse_card(f"{purpose} {sentence}") == Card(purpose=purpose, **{part: sentence})


def test_a_docstring_keeps_parameters_that_are_named_like_headings():
    card = parse_card(
        "Create an issue\n\n  Args:\n    summary: One line\n\n    limit: A cap\n\n"
        "  Returns:\n  -------\n    The key\n\n  Raises:\n    ValueError: if closed"
    )
    assert card == Card(
        purpose="Create an issue",
        parameters="summary: One line limit: A cap",
        output="The key Raises: ValueError: if closed",
    )


def test_markdown_tags_and_code():
    card = parse_card(
        "🎯 Purpose:\n 1. Read a page.\n## URL requirements\n\n- Ends in .html\n\nIs public.\n"
        "**Best for:** one page\n<examples>\nread(a)\n\nread(b)\n</examples>\n```\nLimits: x\n```"
    )
    assert card == Card(
        purpose="Read a page.",
        limitations="URL requirements: - Ends in .html Is public.",
        use_when="one page",
        examples="read(a) read(b) ``` Limits: x ```",
    )


@pytest.mark.parametrize(
    "text", ["Returns the time.", "Use this tool to tell the time.", "Only UTC."]
)
def test_a_lone_sentence_is_the_purpose(text):
    assert parse_card(text) == Card(purpose=text)


def test_abbreviations_do_not_end_a_sentence():
    assert sentences("A city, e.g. Lima. Then more.") == ["A city, e.g. Lima.", "Then more."]


def test_a_sentence_may_end_inside_quotes():
    assert sentences("Answers 'what is out?' Past loans are not shown.") == [
        "Answers 'what is out?'",
        "Past loans are not shown.",
    ]


PIECES = [
    *("Use when:", "## ", "Args:", "**", "```", "<hints>", "</hints>", "- ", "1. ", ":param "),
    *("\n", "\n\n", "  ", ". ", ": ", "Errors:", "---", "Não use ", "İ", "。", "#"),
    *(" Kiwi ", " plum ", " fig_tree "),
]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_no_word_is_lost(text):
    def fruit(words):
        return Counter(re.findall("Kiwi|plum|fig_tree", words))

    assert fruit(" ".join(astuple(parse_card(text)))) == fruit(text)


@pytest.mark.parametrize("unit", ["use ", "a. B", "a\n", "*", "Args: ", "for x, ", "<a>", "a_"])
def test_hostile_text_is_parsed_up_to_the_limit_and_the_rest_is_kept(unit):
    card = parse_card((unit * 100_000) + " the end")
    assert card.details.endswith("the end")
    assert len(card.details) >= len(unit) * 100_000 - MAX_PARSED_CHARACTERS
