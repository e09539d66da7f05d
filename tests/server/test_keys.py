"""API keys: the command, and the gateway that takes them."""

import json
import time
from functools import partial

import pytest
from typer.testing import CliRunner

from tests.server.harness import (
    KEYS,
    bearer,
    events,
    eventually,
    gateway,
    http,
    key_for,
    write_config,
)
from toolsift.base.errors import StoreError
from toolsift.cli.main import app
from toolsift.server.access import cache, keys, signin, verifiers
from toolsift.server.address import Address


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(verifiers, "KEYS_READ_SECONDS", 0.01)
    monkeypatch.setattr(signin, "RECHECK_SECONDS", 0.01)
    monkeypatch.setattr(cache, "RETRY_SECONDS", 0.01)


@pytest.fixture
def key(tmp_path):
    config = write_config(tmp_path, {}, auth=KEYS)
    return lambda *arguments: CliRunner().invoke(app, ["key", *arguments, "-c", config])


def test_a_key_is_shown_once_and_only_its_hash_is_kept(key, scratch_home):
    secret = key("create", "Ann", "--group", "ops", "--expires", "90d").stdout.strip()
    (listed,) = json.loads(key("list", "--json").stdout)["keys"]
    assert (listed["user"], listed["groups"], listed["state"]) == ("key:ann", ["ops"], "active")
    assert listed["id"] in key("list").stdout
    stored = b"".join(path.read_bytes() for path in scratch_home.rglob("*") if path.is_file())
    assert keys.hash_of(secret).encode() in stored
    assert secret[-43:].encode() not in stored


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["create", "ann smith"], "letters"),
        (["create", "ann", "--group", ""], "group"),
        (["create", "ann", "--expires", "soon"], "90d"),
        (["create", "ann", "--expires", "2001-01-01"], "90d"),
        (["revoke"], "--user"),
        (["revoke", "0123456789ab"], "key list"),
    ],
)
def test_bad_usage_is_named_with_its_cure(key, arguments, hint):
    result = key(*arguments)
    assert (result.exit_code, result.stdout, hint in result.stderr) == (2, "", True)


async def test_only_a_live_key_in_the_header_is_let_in(web, key):
    async with gateway({}, auth=KEYS) as served, http(served) as url:
        assert await web.status(url) == 401
        secret = key("create", "ann").stdout.strip()
        expired, _ = keys.create_key(served.toolbox.store, "bob", (), time.time() - 1)
        assert await web.status(url, authorization=f"bearer  {secret}") == 200
        assert await web.status(f"{url}?access_token={secret}") == 401
        for header, status, hint in (
            (f"Basic {secret}", 401, "Authorization: Bearer"),
            (f"Bearer {secret[:-43]}{'A' * 43}", 401, "not an API key"),
            (f"Bearer {secret[:-1]}", 401, "not an API key"),
            (f"Bearer {expired}", 401, "expired"),
            (f"Bearer {'x' * 20_000}", 400, "at most"),
        ):
            for method in ("POST", "GET", "DELETE"):
                headers = {"authorization": header}
                response = await web.request(method, url, json={}, headers=headers)
                assert (response.status_code, hint in response.text) == (status, True)
                assert response.headers["www-authenticate"].startswith("Bearer realm=")
                assert secret[-20:-1] not in response.text + str(response.headers)


async def test_revoking_ends_a_users_requests_and_streams_and_nobody_elses(web, key):
    async with gateway({}, auth=KEYS) as served, http(served) as url:
        ann, bob = key_for(served, "ann"), key_for(served, "bob")
        session = await web.initialize(url, **ann)
        async with (
            web.listen(url, **ann) as newer,
            web.stream("GET", url, headers=session) as older,
        ):
            assert (newer.status_code, older.status_code) == (200, 200)
            assert key("revoke", "--user", "ANN").exit_code == 0
            assert [len([m async for m in events(s)]) for s in (newer, older)] == [1, 0]
        assert [await web.status(url, **who) for who in (ann, bob)] == [401, 200]
        assert "key_revoke" in [record["event"] for record in served.toolbox.store.audit()]


async def test_known_keys_outlast_an_outage_of_the_store_and_others_are_told_to_wait(
    web, monkeypatch
):
    def down(*_):
        raise StoreError("db.internal is down")

    async with gateway({}, auth=KEYS) as served, http(served) as url:
        ann = key_for(served, "ann")
        assert await web.status(url, **ann) == 200
        unknown = bearer(f"{keys.PREFIX}{'0' * 12}-{'A' * 43}")
        with monkeypatch.context() as patch:
            patch.setattr(served.toolbox.store, "get_all", down)
            await eventually(partial(web.status, url, **unknown), 503)
            assert await web.status(url, **ann) == 200
        await eventually(partial(web.status, url, **unknown), 401)


class _WouldListen(Exception):
    pass


OIDC = {"oidc": {"issuer": "https://issuer.test"}}
FOR_ANN = {"rules": [{"users": "ann", "action": "deny"}]}


@pytest.mark.parametrize(
    ("host", "settings", "refusal"),
    [
        ("0.0.0.0", {}, "auth.keys"),
        ("[::]", {}, "auth.keys"),
        ("192.0.2.1", {"auth": {"keys": False}}, "auth.keys"),
        ("localhost.test", {}, "auth.keys"),
        ("0.0.0.0", {"auth": OIDC}, "http.public_url"),
        ("127.0.0.1", {"auth": KEYS, "policy": FOR_ANN}, "key:ann"),
        ("127.0.0.1", {"auth": {"oidc": {"issuer": "http://issuer.test"}}}, "https://"),
        ("127.0.0.1", {"http": {"public_url": "tools.test"}}, "plain URL"),
        ("127.0.0.1", {}, None),
        ("0.0.0.0", {"auth": KEYS}, None),
        ("0.0.0.0", {"auth": OIDC, "http": {"public_url": "https://tools.test"}}, None),
    ],
)
def test_the_gateway_leaves_loopback_only_with_sign_in(
    host, settings, refusal, tmp_path, monkeypatch
):
    def listen(_):
        raise _WouldListen

    monkeypatch.setattr(Address, "listen", listen)  # So that nothing is ever bound.
    config = write_config(tmp_path, {}, **settings)
    result = CliRunner().invoke(app, ["serve", "-c", config, "--http", f"{host}:8000"])
    if refusal is None:
        assert isinstance(result.exception, _WouldListen)
    else:
        assert (result.exit_code, refusal in result.stderr) == (2, True), result.stderr
