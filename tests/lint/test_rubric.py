import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.lint.corpus import GOOD, PADDING, PARTS, POOR, padded, tool
from toolsift.authoring.lint import COMPONENTS, score_tool
from toolsift.authoring.lint.reading.subject import Subject
from toolsift.authoring.lint.rubric import smells
from toolsift.catalog import Tool

each_good = pytest.mark.parametrize("good", GOOD, ids=lambda good: good.name)


def smells_of(scored):
    return smells(score_tool(scored))


@each_good
def test_a_short_description_with_every_component_has_no_smell(good):
    assert smells_of(good.tool()) == []


@each_good
def test_taking_one_component_out_gives_exactly_its_smell(good):
    # "Use this to learn today's weather" still tells the purpose when the first sentence is gone.
    parts = [part for part in PARTS if (good.name, part) != ("ver_clima", "purpose")]
    assert {part: smells_of(good.tool(without=part)) for part in parts} == {p: [p] for p in parts}


@pytest.mark.parametrize("language", PADDING)
@pytest.mark.parametrize("gap", [" ", "\n"])
def test_padding_removes_no_smell(language, gap):
    for name, description in POOR[language]:
        before = set(smells_of(tool(name, description, "query")))
        assert before == {*PARTS, "completeness"}
        for padding in (description, *PADDING[language]):
            text = padded(description, padding, gap)
            assert before <= set(smells_of(tool(name, text, "query"))), text


@each_good
def test_repeating_a_description_does_not_raise_its_scores(good):
    once = good.tool(without="limitations")
    again = tool(good.name, "\n\n".join([once.description] * 5), *once.parameters)
    assert sum(score_tool(again).values()) <= sum(score_tool(once).values()) + 0.3
    assert "limitations" in smells_of(again)


def test_free_prose_scores_as_well_as_headings():
    purpose = "Find a customer's orders by status. Returns the id and total of each."
    headed = f"""{purpose}
        Use when: the order id is not known.
        Do not use when: you have the id (get_order).
        Limitations: the last 24 months only."""
    free = f"""{purpose} Use it when the order id is not known. If you have the id, call
        get_order. It covers the last 24 months only."""
    assert score_tool(tool("find_orders", free)) == pytest.approx(
        score_tool(tool("find_orders", headed)), abs=0.15
    )


@pytest.mark.parametrize(
    "schema",
    [{"type": "object"}, {"type": "object", "properties": {}}, {"additionalProperties": False}],
)
def test_a_tool_with_no_parameters_is_not_opaque(schema):
    definition = {"name": "ping", "description": "Ping.", "inputSchema": schema}
    assert "parameters" not in smells_of(Tool.of("shop", definition))


@pytest.mark.parametrize(
    ("schema", "opaque"),
    [
        ({"description": "The number on the receipt"}, False),
        ({"$ref": "#/$defs/Id"}, False),
        ({"anyOf": [{"$ref": "#/$defs/Id"}, {"type": "null"}]}, False),
        ({"type": "string", "title": "Order Id"}, True),
        ({"type": "string", "description": "The id of the order"}, False),
        ({"type": "string", "description": "A string parameter"}, True),
        ({"$ref": "#/properties/order_id"}, True),
    ],
)
def test_the_schema_is_credited_for_what_it_explains(schema, opaque):
    definitions = {"Id": {"type": "string", "description": "As printed on the receipt"}}
    whole = {"type": "object", "properties": {"order_id": schema}, "$defs": definitions}
    definition = {"name": "get", "description": "Get one.", "inputSchema": whole}
    assert ("parameters" in smells_of(Tool.of("shop", definition))) == opaque


@pytest.mark.parametrize(
    ("component", "description"),
    [
        ("purpose", "List all users with their name and avatar."),
        ("purpose", "Download a song and return its path."),
        ("guidelines", "Add a label.\n\nUseful for:\n- Categorizing attachments"),
        ("guidelines", "Get a message. You can get them all by calling list_messages."),
        ("guidelines", "Returns all variables, helpful for debugging a deployment"),
        ("limitations", "Read a media file. Only works within allowed directories."),
        ("limitations", "Search the books. Returns at most 20 matches with their ISBN and shelf."),
        ("limitations", "Find books by title. E-books aren't included."),
        ("purpose", "Convert coordinates into an address"),
        ("purpose", "Return the latest price, bid and ask for a listed share. Not for funds."),
        ("guidelines", "Condense an email thread. Helpful when a thread is too long to read."),
        ("guidelines", "List the dropped columns of two databases. Handy before a migration."),
        (
            "limitations",
            "Move or rename files. If the destination exists, the operation will fail.",
        ),
        ("limitations", "Run a warehouse SQL query. Queries are killed after 30 seconds."),
        ("limitations", "Search the cookbook for recipes. Results are capped at 20."),
        ("limitations", "Find open pharmacies near a postcode. Holiday hours are sometimes wrong."),
        ("limitations", "Crea una factura en borrador. Las facturas en otra moneda se rechazan."),
        ("limitations", "Consulta rua e bairro de um CEP. Endereços rurais podem vir incompletos."),
        ("limitations", "Recommend indexes. Analyzes the last 30 days of queries."),
        ("limitations", "Create a Cloud page. This operation is only available for Cloud."),
    ],
)
def test_components_as_real_servers_word_them(component, description):
    assert component not in smells_of(tool("act", description))


@pytest.mark.parametrize(
    ("name", "description"),
    [
        ("list_files", "List files in a folder. In today's digital landscape, the right tools are "
         "essential for success. This tool helps you get things done without any fuss."),
        ("update_user", "Update the user record. It can be called by an assistant in a chat."),
        ("get_page", "Retrieve a page\nError Responses:\n400: Bad request"),
    ],
)  # fmt: skip
def test_a_cue_in_idle_talk_earns_nothing(name, description):
    assert {"purpose", "guidelines"} <= set(smells_of(tool(name, description)))


def test_examples_smell_only_where_they_replace_prose():
    shown = '\nExample: find_orders(status="paid", customer="cus_1", since="2026-01-01")'
    assert "examples" in smells_of(tool("find_orders", shown))
    assert "examples" in smells_of(tool("find_orders", padded(shown, PADDING["en"][0], "\n\n")))
    assert "examples" not in smells_of(tool("find_orders", GOOD[0].tool().description + shown))
    assert "examples" not in smells_of(tool("find_orders", "Find orders."))


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", "Ping"),
        ("en", "Get the weather in São Paulo or Zürich."),
        ("en", 'Search Chinese train tickets between two stations, such as "北京" and "上海".'),
        ("pt", "Busca informações."),
        ("pt", "Cria um pull request no repositório."),
        ("es", "Busca información."),
        ("es", "Crea un pull request en el repositorio."),
        (None, "获取 GitHub 仓库的 issue 列表"),
        (None, "Ищет заказы клиента по статусу."),
        (None, "顧客の注文を検索します。"),
        (None, "Recherche les commandes d'un client par statut ou par date."),
        (None, "Sucht die Bestellungen eines Kunden nach Status."),
        (None, "Cerca gli ordini di un cliente per stato o per data."),
        (None, "Zoekt de bestellingen van een klant op status."),
        (None, "Wyszukuje zamówienia klienta według statusu."),
        (None, "Mencari pesanan pelanggan berdasarkan status atau tanggal."),
    ],
)
def test_languages(language, text):
    assert Subject(tool("x", text)).language == language
    assert (score_tool(tool("x", text)) is None) == (language is None)


WORDS = [word for good in GOOD[:12] for word in good.tool().description.split(" ")]


@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=4), max_size=60).map(" ".join))
def test_any_text_scores_from_one_to_five(text):
    scores = score_tool(tool("find_orders", text, "since"))
    assert scores is None or (
        tuple(scores) == COMPONENTS and all(1 <= s <= 5 for s in scores.values())
    )
