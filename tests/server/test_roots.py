"""A legacy server that asks for roots as it starts gets them, whichever era its client speaks."""

import json
from contextlib import asynccontextmanager

import mcp_types as types
import pytest

from tests import peers
from tests.server.harness import ERAS, gateway, scripted, sdk
from tests.sources.mcp.support import Client


@asynccontextmanager
async def client_in(folders, served, era, transport="stdio"):
    async def roots(context):
        return types.ListRootsResult(roots=[types.Root(uri=folder.as_uri()) for folder in folders])

    async with sdk(served, era, transport, list_roots_callback=roots) as client:

        async def call(name):
            return (await client.call_tool("call_read_tool", {"name": name})).content[0].text

        yield call


@pytest.mark.parametrize("era", ERAS)
async def test_the_filesystem_server_has_its_folder_from_the_first_call(era, tmp_path):
    servers = {"fs": peers.server("filesystem") | {"startup_timeout": 120}}
    for listing in ("cold", "cached"):
        folder = tmp_path.resolve() / listing
        folder.mkdir()
        async with gateway(servers) as served, client_in([folder], served, era) as call:
            assert str(folder) in await call("fs__list_allowed_directories")


@pytest.mark.parametrize(("era", "transport"), [("modern", "stdio"), ("legacy", "http")])
async def test_each_call_brings_the_roots_of_the_moment(era, transport, tmp_path):
    folders = []
    async with (
        gateway({"s": scripted(roots="follow")}) as served,
        client_in(folders, served, era, transport) as call,
    ):
        for name in "aab":
            folders[:] = [tmp_path / name]
            assert json.loads(await call("s__about"))["roots"] == [{"uri": folders[0].as_uri()}]


async def test_a_server_that_asks_only_once_is_started_again_with_them(tmp_path):
    async with (
        gateway({"s": scripted(roots="once")}) as served,
        client_in([tmp_path], served, "modern") as call,
    ):
        assert json.loads(await call("s__about"))["roots"] == [{"uri": tmp_path.as_uri()}]


async def test_a_signed_in_user_opens_no_folder_of_the_gateways_machine():
    async with gateway({"s": scripted(roots="follow")}) as served:
        about = await served.toolbox.call("s__about", caller=Client("roots", user="key:ann").caller)
        assert about.data["roots"] == []
