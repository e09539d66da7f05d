"""What has gone wrong for users of other result limiters, seen from the official client."""

import json

import pytest

from tests.results.kit import image, json_result, log, orders, text_result
from tests.server.harness import gateway, scripted, sdk

ORDERS = orders(300)
STRICT = {
    "type": "object",
    "properties": {"orders": {"type": "array", "items": {"type": "object", "required": ["lines"]}}},
    "required": ["orders"],
    "additionalProperties": False,
}
REPLY = {"name": "reply", "inputSchema": {"type": "object"}, "outputSchema": STRICT}


@pytest.fixture(scope="module", params=["legacy", "modern"])
async def client(request):
    servers = {"s": scripted(), "typed": scripted(extra_tools=[{**REPLY, "name": "orders"}])}
    settings = {"mode": "direct", "results": {"max_bytes": 20_000}, "search": {"model": "none"}}
    async with gateway(servers, **settings) as served, sdk(served, request.param) as connected:
        yield connected


async def reply(client, result):
    return await client.call_tool("s__reply", {"result": result})


async def read(client, envelope, **query):
    result = await client.call_tool("read_result", {"result": envelope["result"], **query})
    assert not result.is_error
    assert len(result.content[0].text.encode()) <= 20_000
    return json.loads(result.content[0].text)


async def test_no_output_schema_is_listed_that_a_bounded_reply_could_break(client):
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert tools["typed__orders"].output_schema is None
    assert not (await client.call_tool("typed__orders", {"orders": ORDERS})).is_error


async def test_no_marker_is_put_inside_typed_data(client):
    few, many = {"orders": ORDERS[:2]}, {"orders": ORDERS}
    assert (await reply(client, json_result(few, structuredContent=few))).structured_content == few
    result = await reply(client, json_result(many, structuredContent=many))
    assert result.structured_content is None
    assert all(
        item["id"].startswith("ord_") for item in json.loads(result.content[0].text)["items"]
    )


async def test_the_handle_resolves_and_its_pages_add_up(client):
    text = log(1700)
    assert len(text) > 70_000
    page = json.loads((await reply(client, text_result(text))).content[0].text)
    pieces = [page["text"]]
    while page["cursor"]:
        page = await read(client, page, cursor=page["cursor"])
        pieces.append(page["text"])
    assert "".join(pieces) == text


@pytest.mark.parametrize("lines", [3, 3000])
async def test_every_kind_of_block_is_carried(client, lines):
    blocks = [
        {"type": "text", "text": "Downloaded app.log"},
        {"type": "resource", "resource": {"uri": "file:///app.log", "text": log(lines)}},
        image(900),
        {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"},
        {"type": "resource_link", "uri": "file:///older.log", "name": "older"},
    ]
    result = await reply(client, {"content": blocks})
    assert [block.type for block in result.content[-3:]] == ["image", "audio", "resource_link"]
    for words in ("Downloaded app.log", "file:///app.log", "job 2 done"):
        assert words in result.model_dump_json()


async def test_a_link_to_a_large_image_can_be_read(client):
    large = image(1_200_000)
    (link,) = (await reply(client, {"content": [large]})).content
    assert (await client.read_resource(link.uri)).contents[0].blob == large["data"]


@pytest.mark.parametrize(
    ("raw", "size"), [(text_result(log(3000)), 3000), (json_result(ORDERS), 300)]
)
async def test_the_reply_parses_and_says_who_cut_how_much_and_what_next(client, raw, size):
    envelope = json.loads((await reply(client, raw)).content[0].text)
    assert envelope["showing"] < envelope["total"] == size
    for words in ("toolsift cut", " KB ", "read_result", "find"):
        assert words in envelope["note"]
