"""`scope: user` on a team's gateway: each user's own connection and credentials."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest
from mcp.server.auth.settings import AuthSettings
from typer.testing import CliRunner

from tests.server.harness import (
    KEYS,
    calling,
    gateway,
    http,
    key_for,
    rpc,
    scripted,
    text_of,
    until,
    write_config,
)
from tests.server.windows import is_gone
from tests.servers.authorization import AuthorizationServer
from tests.sources.mcp.front import Front
from tests.sources.mcp.test_sign_in import Verifier, browse, sign_in
from toolsift.base.errors import ConfigError, StoreError
from toolsift.base.files import home
from toolsift.base.masking import SIGNED_MASK
from toolsift.cli.main import app
from toolsift.config import load_config
from toolsift.hosts.doctor import diagnose
from toolsift.sources.mcp.credentials import Credentials, forget_user
from toolsift.sources.mcp.team_login import RemoteAccount
from toolsift.store import open_store

pytestmark = pytest.mark.anyio

KEY = "k" * 32
TEAM = {"auth": {**KEYS, "credentials_key": [KEY]}}
ADAS, BOS = "ada-Zx81qLm4Vt92", "bo-Hk27pWn5Rs64"


@asynccontextmanager
async def replica(entry, **config):
    async with gateway({"up": entry}, **config or TEAM) as served, http(served) as url:
        yield served, url


def give(web, url, user, value):
    return web.put(f"{url}/credentials/up", json={"values": {"TOKEN": value}}, headers=user)


def stored():
    return b"".join(path.read_bytes() for path in home().glob("store.sqlite3*"))


async def test_each_users_header_reaches_the_server_from_any_replica(web, monkeypatch):
    monkeypatch.setenv("TOKEN", "operator-Qw93eRt71")
    with Front() as front:
        entry = {**front.entry(), "scope": "user", "headers": {"X-Key": "k ${user:TOKEN}"}}

        async def seen_for(url, user):
            front.requests.clear()
            result = await web.tool(url, calling("up__headers"), **user)
            calls = [
                request for request, sent in front.requests if sent.get("method") == "tools/call"
            ]
            return [request.headers["x-key"] for request in calls], text_of(result)

        async with replica(entry) as (served, first), replica(entry) as (_, second):
            ada, bo = key_for(served, "ada"), key_for(served, "bo")
            assert (await give(web, first, ada, ADAS)).json()["problem"] is None
            sent, shown = await seen_for(second, ada)
            assert sent == [f"k {ADAS}"]
            assert SIGNED_MASK in shown
            assert ADAS not in shown
            sent, shown = await seen_for(second, bo)
            assert sent == []
            assert "needs your own TOKEN. Run `toolsift login up --gateway" in shown
            assert (await web.post(second, **web.modern("resources/list", {}, **bo))).json()[
                "result"
            ]["resources"] == []
            listed = await web.post(second, **web.modern("resources/list", {}, **ada))
            assert listed.json()["result"]["resources"]
            # What one user gives changes nothing that another is shown.
            await give(web, second, bo, BOS)
            assert (await seen_for(second, bo))[0] == [f"k {BOS}"]
            assert text_of(await web.tool(second, calling("up__echo", text=BOS), **ada)) == BOS
            await give(web, first, ada, f"{ADAS}-2")
            assert (await seen_for(second, ada))[0] == [f"k {ADAS}-2"]
            assert (await web.delete(f"{first}/credentials/up", headers=ada)).json()["removed"]
            assert (await seen_for(second, ada))[0] == []
    assert ADAS.encode() not in stored()


async def test_the_first_users_values_give_every_replica_the_tools(web):
    entry = {**scripted(), "scope": "user", "env": {"MINE": "${user:TOKEN}"}}
    async with replica(entry) as (served, first), replica(entry) as (other, second):
        ada = key_for(served, "ada")
        assert "toolsift login up --gateway" in other.toolbox.sources["up"].status.reason
        token = ada["authorization"].removeprefix("Bearer ")
        arguments = ["login", "up", "--gateway", first]
        given = await asyncio.to_thread(CliRunner().invoke, app, arguments, f"{token}\n{ADAS}\n")
        assert "now calls up as you" in given.stdout, given.output
        await until(lambda: len(other.toolbox.catalog))
        about = (await web.tool(second, calling("up__about"), **ada))["content"][0]["text"]
        assert json.loads(about)["env"]["MINE"] == SIGNED_MASK


async def test_each_user_signs_in_and_none_gets_the_machines_sign_in(web):
    with AuthorizationServer() as issuer:

        def protected(origin):
            url = f"{origin}/mcp"
            auth = AuthSettings(
                issuer_url=issuer.issuer,
                resource_server_url=url,
                required_scopes=["read"],
                validate_token_resource=False,
            )
            return {"auth": auth, "token_verifier": Verifier(issuer, url)}

        async def show(page):
            await asyncio.to_thread(browse, page.local_url)

        async def subjects(url, user):
            front.requests.clear()
            result = await web.tool(url, calling("up__echo", text="a"), **user)
            tokens = {request.headers.get("authorization", "")[7:] for request, _ in front.requests}
            claims = [issuer.verify(token, entry["url"]) for token in tokens if token]
            return {each["sub"] for each in claims if each}, text_of(result)

        with Front(protected) as front:
            entry = {**front.entry(), "scope": "user"}
            issuer.user = "operator"
            await sign_in({"url": entry["url"]})
            async with replica(entry) as (served, first), replica(entry) as (_, second):
                users = {name: key_for(served, name) for name in ("ada", "bo")}
                for name, user in users.items():
                    who, said = await subjects(second, user)
                    assert not who
                    assert "toolsift login up --gateway" in said
                    issuer.user = name
                    account = RemoteAccount(first, "up", user["authorization"][7:])
                    assert (await account.sign_in(0, [], show))["problem"] is None
                    assert await subjects(second, user) == ({name}, "a")
                tokens = list(issuer.access_tokens)
                issuer.access_tokens.clear()
                assert await subjects(first, users["ada"]) == ({"ada"}, "a")
                assert (await account.request("DELETE"))["revoked"]
                assert not (await subjects(second, users["bo"]))[0]
                forget_user(served.toolbox.store, "key:ada")
                left = served.toolbox.store.get_all("credential")
                assert not [name for name in left if "tokens/" in name]
                assert not (await subjects(second, users["ada"]))[0]
    assert not any(token.encode() in stored() for token in tokens)


async def test_what_the_route_refuses(web):
    entry = {**scripted(), "scope": "user", "env": {"MINE": "${user:TOKEN}"}}
    async with replica(entry) as (served, url), replica(entry, auth=KEYS) as (_, keyless):
        ada, route = key_for(served, "ada"), f"{url}/credentials/up"
        assert (await give(web, url, {}, ADAS)).status_code == 401
        assert (await give(web, url, ada, "a\r\nX-Admin: 1")).status_code == 400
        other = await web.put(route, json={"values": {"PATH": "/tmp"}}, headers=ada)
        assert other.status_code == 400
        assert (await web.get(f"{route}2", headers=ada)).status_code == 404
        assert (await web.get(route, headers=ada)).json()["given"] is False
        assert "auth.credentials_key" in (await give(web, keyless, ada, ADAS)).text


async def test_a_session_has_its_own_process_until_it_ends(web):
    async def pid(session):
        reply = await web.post(url, json=rpc("tools/call", calling("up__about")), headers=session)
        return json.loads(text_of(reply.json()["result"]))["pid"]

    async with replica({**scripted(), "scope": "session"}, mode="search") as (_, url):
        one, two = await web.initialize(url), await web.initialize(url)
        first, second = await pid(one), await pid(two)
        assert await pid(one) == first != second
        await web.delete(url, headers=one)
        await until(lambda: is_gone(first))
        assert await pid(two) == second


async def test_a_record_opens_only_under_its_own_name_and_a_listed_key():
    store = open_store()
    old, both, new = (Credentials(store, keys) for keys in [(KEY,), ("n" * 32, KEY), ("n" * 32,)])
    assert await old.swap("ada", None, "first")
    store.put("credential", "bo", store.get("credential", "ada"))
    assert [await old.get("bo"), await new.get("ada"), await both.get("ada")] == [
        None,
        None,
        "first",
    ]
    swaps = await asyncio.gather(*(both.swap("ada", "first", str(n)) for n in range(8)))
    assert sum(swaps) == 1
    assert await new.get("ada") == str(swaps.index(True))
    store.put("credential", "ada", {"version": 2})
    with pytest.raises(StoreError, match="newer toolsift"):
        await new.get("ada")
    store.close()


def test_the_key_comes_from_a_variable_and_is_a_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("SEAL", key := "0f1e2d3c" * 8)
    (path := tmp_path / "toolsift.yaml").write_text("auth:\n  credentials_key: ${SEAL}\n")
    config = load_config(path)
    assert (config.auth.credentials_key, key in config.secrets) == ((key,), True)


@pytest.mark.parametrize(
    ("entry", "cure"),
    [
        ("{url: 'https://a.example', headers: {K: '${user:T}'}}", "needs `scope: user`"),
        ("{command: x, args: ['${user:T}'], scope: user}", "only in `headers` and `env`"),
    ],
)
def test_a_users_value_in_the_wrong_place_is_refused(tmp_path, entry, cure):
    (path := tmp_path / "toolsift.yaml").write_text(f"mcpServers: {{up: {entry}}}")
    with pytest.raises(ConfigError, match=cure):
        load_config(path)


@pytest.mark.parametrize(
    ("settings", "config", "advice"),
    [
        ({}, {}, None),
        ({"scope": "shared"}, {}, "all your windows share"),
        ({"idle_stop": 60}, {}, "`idle_stop` ends after 60 s"),
        ({}, TEAM, "`scope: user` gives each their own"),
    ],
)
async def test_doctor_says_where_state_is_shared_or_lost(settings, config, advice):
    entry = scripted(tools=[{"name": "browser_click"}]) | settings
    async with gateway({"up": entry}, **config) as served:
        said = [line for line in diagnose(served.toolbox)["advice"] if "keep state" in line]
    assert [advice in line for line in said] == ([True] if advice else [])


async def test_revoking_a_user_deletes_their_credentials_and_replacing_a_key_does_not(
    web, tmp_path
):
    def revoke(*words):
        config = str(write_config(tmp_path, {}))
        return CliRunner().invoke(app, ["key", "revoke", *words, "-c", config]).stderr

    async def has_given(user):
        reply = await web.get(f"{url}/credentials/up", headers=key_for(served, user))
        return reply.json()["given"]

    entry = scripted() | {"scope": "user", "env": {"TOKEN": "${user:TOKEN}"}}
    async with replica(entry) as (served, url):
        ada = key_for(served, "ada")
        await give(web, url, ada, ADAS)
        await give(web, url, key_for(served, "bo"), BOS)
        assert revoke(ada["authorization"][7:]) == ""
        assert await has_given("ada")
        assert "for 1 server" in revoke("--user", "ada")
        assert [await has_given(user) for user in ("ada", "bo")] == [False, True]
