"""Holds each rule that the gateway restates to the SDK's own."""

import mcp_types as types
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp.shared.inbound import InboundLadderRejection, classify_inbound_request
from mcp_types import jsonrpc, methods, version

from tests.server.harness import MODERN, envelope, gateway, raw, scripted
from toolsift.base.errors import ServerError
from toolsift.protocol import messages, revisions


def test_constants_are_the_sdks():
    assert revisions.LEGACY_VERSIONS == version.HANDSHAKE_PROTOCOL_VERSIONS
    assert revisions.MODERN_VERSIONS == version.MODERN_PROTOCOL_VERSIONS
    assert revisions.CACHEABLE == methods.CACHEABLE_METHODS
    assert types.LoggingLevel.__args__ == revisions.LOG_LEVELS
    assert revisions.VERSION_KEY == types.PROTOCOL_VERSION_META_KEY
    assert revisions.CAPABILITIES_KEY == types.CLIENT_CAPABILITIES_META_KEY
    assert revisions.LOG_LEVEL_KEY == types.LOG_LEVEL_META_KEY
    assert revisions.SERVER_INFO_KEY == types.SERVER_INFO_META_KEY
    assert revisions.MISSING_CAPABILITY == jsonrpc.MISSING_REQUIRED_CLIENT_CAPABILITY
    assert revisions.UNSUPPORTED_VERSION == jsonrpc.UNSUPPORTED_PROTOCOL_VERSION
    assert revisions.URL_ELICITATION_REQUIRED == jsonrpc.URL_ELICITATION_REQUIRED
    assert revisions.CLIENT_INFO_KEY == types.CLIENT_INFO_META_KEY
    assert revisions.HEADER_MISMATCH == jsonrpc.HEADER_MISMATCH
    codes = {name: code for name, code in vars(messages).items() if name.isupper()}
    assert len(codes) == 7 and codes.items() <= vars(jsonrpc).items()


ENVELOPES = st.fixed_dictionaries(
    {},
    optional={
        revisions.VERSION_KEY: st.sampled_from([MODERN, "2025-11-25", "2099-01-01", None, 7, []]),
        revisions.CAPABILITIES_KEY: st.sampled_from([{}, {"roots": {}}]),
    },
)


@given(ENVELOPES | st.sampled_from([None, "text", []]))
def test_an_envelope_is_judged_as_the_sdk_judges_it(meta):
    verdict = classify_inbound_request({"method": "tools/list", "params": {"_meta": meta}})
    if isinstance(verdict, InboundLadderRejection):
        with pytest.raises(ServerError) as raised:
            revisions.client_of_envelope({"_meta": meta})
        assert (raised.value.code, raised.value.data) == (verdict.code, verdict.data)
    else:
        client = revisions.client_of_envelope({"_meta": meta})
        assert client == revisions.Client(verdict.protocol_version, verdict.client_capabilities)


@pytest.mark.parametrize("revision", version.KNOWN_PROTOCOL_VERSIONS)
async def test_each_result_passes_the_sdks_schema_for_its_revision(revision):
    blocks = [
        {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"},
        {"type": "resource_link", "uri": "note://1", "name": "first"},
    ]
    odd = {"result": {"content": blocks, "structuredContent": [1]}}
    requests = {
        "tools/list": {},
        "tools/call": {"name": "box__reply", "arguments": odd},
        "prompts/list": {},
        "prompts/get": {"name": "greet"},
        "resources/list": {},
        "resources/templates/list": {},
        "resources/read": {"uri": "note://1"},
        "completion/complete": {
            "ref": {"type": "ref/prompt", "name": "box__greet"},
            "argument": {"name": "who", "value": ""},
        },
    }
    servers = {"box": scripted("modern", extras=True)}
    async with gateway(servers, mode="direct") as served, raw(served, revision) as client:
        results = {method: await client.request(method, p) for method, p in requests.items()}
        if revision == MODERN:
            results["server/discover"] = await client.request("server/discover")
        else:
            results["initialize"] = client.welcome
            assert client.welcome["protocolVersion"] == revision
    for method, result in results.items():
        methods.validate_server_result(method, revision, result)
        assert ("resultType" in result) == (revision == MODERN)
        assert ("ttlMs" in result) == (revision == MODERN and method in methods.CACHEABLE_METHODS)
    called = results["tools/call"]
    assert called["structuredContent"] == ([1] if revision == MODERN else {"result": [1]})
    kinds = {"2024-11-05": ["resource", "text"], "2025-03-26": ["audio", "text"]}
    expected = kinds.get(revision, ["audio", "resource_link"])
    assert [block["type"] for block in called["content"]] == expected


async def code_of(client, method, params=None):
    with pytest.raises(ServerError) as raised:
        await client.request(method, params)
    return raised.value.code


async def test_a_connection_is_strict_about_order_and_recovers():
    async with gateway({}) as served, raw(served, None) as client:
        assert await client.request("ping") == {}
        assert await code_of(client, "tools/list") == -32602
        assert await code_of(client, "initialize") == -32602
        future = {"_meta": {**envelope(), revisions.VERSION_KEY: "2099-01-01"}}
        assert await code_of(client, "server/discover", future) == -32022
        # A client that has given up on a slow probe falls back on the same connection.
        await client.request("server/discover", {"_meta": envelope()})
        welcome = await client.request("initialize", {"protocolVersion": "2099-01-01"})
        assert welcome["protocolVersion"] == version.LATEST_HANDSHAKE_VERSION
        assert await code_of(client, "initialize", {"protocolVersion": "2025-06-18"}) == -32600
        assert await code_of(client, "tasks/list") == -32601
        assert await code_of(client, "ping", {"_meta": envelope()}) == -32601
        for method, params in (
            ("tools/call", {"name": 1}),
            ("tools/list", {"cursor": "made up"}),
            ("logging/setLevel", {"level": ["loud"]}),
            ("prompts/get", {"name": "none"}),
            ("resources/read", {}),
            ("completion/complete", {"ref": 1}),
        ):
            assert await code_of(client, method, params) == -32602
