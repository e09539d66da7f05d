"""JWTs, against a real authorization server."""

import asyncio
import base64
import json
import time
from contextlib import asynccontextmanager, suppress
from functools import partial
from types import SimpleNamespace

import httpx2
import jwt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client
from mcp.client.oauth import BrowserAuth, ClientCredentialsAuth

from tests.server.harness import (
    bearer,
    calling,
    eventually,
    gateway,
    http,
    key_for,
    scripted,
)
from tests.servers.authorization import AuthorizationServer
from toolsift.config.sections.http import OidcSettings
from toolsift.server.access import Rejected, cache, verifiers
from toolsift.server.access.verifiers import caller_of, verified_claims

METADATA = "/.well-known/oauth-protected-resource"
ONLY_OPS_WRITE = {
    "rules": [{"groups": "ops", "action": "allow"}, {"risk": "write", "action": "deny"}]
}


@pytest.fixture
def issuer():
    with AuthorizationServer() as issuer:
        yield issuer


@asynccontextmanager
async def protected(issuer, servers=None, *, oidc=None, keys=False, **config):
    auth = {"keys": keys, "oidc": {"issuer": issuer.issuer, **(oidc or {})}}
    async with gateway(servers or {}, auth=auth, **config) as served, http(served) as url:
        yield served, url


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_official_client_signs_in_knowing_only_the_url(issuer, mode):
    async def visit(address):
        async with httpx2.AsyncClient(follow_redirects=True, trust_env=False) as browser:
            await browser.get(address)

    async def open_url(address):
        visits.append(asyncio.create_task(visit(address)))

    visits, users, issuer.claims = [], [], {"groups": ["ops"]}
    options = {"oidc": {"scopes": ["tools"]}, "policy": ONLY_OPS_WRITE}
    async with protected(issuer, {"box": scripted()}, **options) as (served, url):
        served.toolbox.audit.observers.append(lambda record: users.append(record["user"]))
        async with Client(url, mode=mode, auth=BrowserAuth("test", open_url=open_url)) as client:
            assert not (await client.call_tool(**calling("box__write"))).is_error
        await asyncio.gather(*visits)
    assert users == ["oidc:alice"]
    assert issuer.token_requests == [("authorization_code", 200)]


async def test_a_machine_signs_in_with_its_credentials_and_policy_holds(issuer):
    issuer.add_client("robot", "its-secret")
    own = {"issuer": issuer.issuer, "client_id": "robot", "client_secret": "its-secret"}
    async with (
        protected(issuer, {"box": scripted()}, policy=ONLY_OPS_WRITE) as (_, url),
        Client(url, auth=ClientCredentialsAuth(url, scopes=[], **own)) as client,
    ):
        assert not (await client.call_tool(**calling("box__echo"))).is_error
        assert "denied" in (await client.call_tool(**calling("box__write"))).content[0].text


async def test_metadata_and_audience_follow_the_public_url(web, issuer):
    public = "https://tools.test/team/mcp"
    options = {"http": {"public_url": "HTTPS://Tools.test/team/mcp/"}, "oidc": {"scopes": ["a"]}}
    async with protected(issuer, **options) as (_, url):
        for path in (METADATA, f"{METADATA}/team/mcp"):
            found = (await web.get(url.replace("/mcp", path))).json()
            assert (found["resource"], found["scopes_supported"]) == (public, ["a"])
            assert found["authorization_servers"] == [issuer.issuer]
        challenge = (await web.post(url, json={})).headers["www-authenticate"]
        assert f'resource_metadata="https://tools.test{METADATA}/team/mcp"' in challenge
        assert 'scope="a"' in challenge and "error" not in challenge
        for audience, status in ((public, 200), (url, 401)):
            token = issuer.issue(audience, scope="a")
            assert await web.status(url, host="tools.test", **bearer(token)) == status


def reheaded(token, **header):
    encoded = base64.urlsafe_b64encode(json.dumps(header).encode()).decode().rstrip("=")
    return f"{encoded}.{token.split('.')[1]}."


async def test_each_flaw_of_a_token_is_refused_by_name(web, issuer):
    issuer.claims, now = {"scope": "other tools"}, int(time.time())
    async with protected(issuer, oidc={"scopes": ["tools"]}) as (served, url):
        good, others = issuer.issue(url), issuer.issue(url, "mallory")
        claims = jwt.decode(good, options={"verify_signature": False})
        for token in (good, issuer.issue(["https://other.test", url])):
            assert await web.status(url, **bearer(token)) == 200
        for token, status, hint in (
            (issuer.issue(url, exp=now - 60), 401, "expired"),
            (issuer.issue(url, exp=None), 401, "no exp"),
            (issuer.issue(url, nbf=now + 3600), 401, "not valid yet"),
            (issuer.issue(url + "x"), 401, "another audience"),
            (issuer.issue(None), 401, "no aud"),
            (issuer.issue(url, iss=issuer.issuer[:-1]), 401, "another issuer"),
            (issuer.issue(url, None), 401, "no user"),
            (issuer.issue(url, _claim_names={"groups": "src1"}), 401, "left the groups out"),
            (issuer.issue(url, scope="other"), 403, "insufficient_scope"),
            (others.rpartition(".")[0] + "." + good.rpartition(".")[2], 401, "not signed with"),
            (reheaded(good, alg="none"), 401, "must be signed"),
            (jwt.encode(claims, "k" * 32, "HS256"), 401, "must be signed"),
            ("not.a.token", 401, "well-formed"),
            (key_for(served, "ann")["authorization"][7:], 401, "no API keys"),
        ):
            response = await web.post(url, **web.modern("tools/list", {}, **bearer(token)))
            challenge = response.headers["www-authenticate"]
            assert (response.status_code, hint in challenge) == (status, True), challenge
            assert token not in challenge + response.text


async def test_a_token_that_was_let_in_is_refused_once_it_expires(web, issuer, monkeypatch):
    async with protected(issuer) as (_, url):
        token = bearer(issuer.issue(url, exp=int(time.time()) + 60))
        assert await web.status(url, **token) == 200
        later = SimpleNamespace(time=lambda: time.time() + 120, monotonic=time.monotonic)
        monkeypatch.setattr(verifiers, "time", later)
        monkeypatch.setattr(verifiers, "CLOCK_SKEW_SECONDS", -120)  # PyJWT reads its own clock.
        assert await web.status(url, **token) == 401


async def test_a_new_key_works_at_once_and_bad_tokens_do_not_flood_the_issuer(
    web, issuer, monkeypatch
):
    def fetch_keys(settings, fetch=verifiers.fetch_keys):
        fetches.append(settings)
        return fetch(settings)

    fetches = []
    monkeypatch.setattr(verifiers, "fetch_keys", fetch_keys)
    monkeypatch.setattr(verifiers, "JWKS_REFETCH_SECONDS", 3600)
    async with protected(issuer) as (_, url):
        old = issuer.issue(url)
        forged = bearer(reheaded(old, alg="RS256", kid="unknown"))
        assert await web.status(url, **forged) == 401
        issuer.rotate_key()
        for token in (issuer.issue(url), old):
            assert await web.status(url, **bearer(token)) == 200
        assert {await web.status(url, **forged) for _ in range(20)} == {401}
    assert len(fetches) == 4


async def test_a_withdrawn_key_stops_working(web, issuer, monkeypatch):
    monkeypatch.setattr(verifiers, "JWKS_READ_SECONDS", 0.01)
    async with protected(issuer) as (_, url):
        token, signer = bearer(issuer.issue(url)), issuer.key_id
        assert await web.status(url, **token) == 200
        issuer.rotate_key()
        issuer.withdraw_key(signer)
        await eventually(partial(web.status, url, **token), 401)


async def test_an_outage_of_the_issuer_spoils_no_token(web, issuer, monkeypatch, caplog):
    monkeypatch.setattr(cache, "RETRY_SECONDS", 0.01)
    issuer.down = True
    async with protected(issuer, keys=True) as (served, url):
        token = bearer(issuer.issue(url))
        assert await web.status(url, **token) == 503
        assert "sign_in" in (await web.get(url.replace("/mcp", "/readyz"))).json()["because"]
        assert await web.status(url, **key_for(served, "ann")) == 200
        issuer.down = False
        await eventually(partial(web.status, url, **token), 200)
        issuer.down = True
        unseen = bearer(issuer.issue(url, "bob"))
        issuer.rotate_key()
        assert await web.status(url, **bearer(issuer.issue(url))) == 503
        assert await web.status(url, **unseen) == 200
    assert "answered HTTP 503" in caplog.text


@pytest.mark.parametrize(
    ("settings", "claims", "groups"),
    [
        ({}, {"groups": "ops"}, {"ops"}),
        ({"groups_claim": "realm_access.roles"}, {"realm_access": {"roles": ["a"]}}, {"a"}),
        ({"groups_claim": "https://x.test/roles"}, {"https://x.test/roles": ["a", 7]}, {"a", "7"}),
        (
            {"user_claim": "email", "scopes": ["a"]},
            {"email": "ann", "sub": "7", "scp": ["a"]},
            set(),
        ),
    ],
)
def test_claims_as_issuers_write_them(settings, claims, groups):
    caller = caller_of({"sub": "ann", **claims}, OidcSettings(issuer="https://i.test", **settings))
    assert (caller.user, caller.groups) == ("oidc:ann", groups)


def test_an_unverified_email_names_nobody():
    settings = OidcSettings(issuer="https://i.test", user_claim="email")
    with pytest.raises(Rejected, match="verified"):
        caller_of({"email": "ann@x.test", "email_verified": False}, settings)


def test_odd_headers_and_claims_are_rejected_or_read_and_never_crash(issuer):
    settings = OidcSettings(issuer=issuer.issuer, audience=("us",))
    signers = httpx2.get(f"{issuer.issuer}/jwks", trust_env=False).json()["keys"]
    atoms = st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
    values = atoms | st.lists(atoms, max_size=2) | st.dictionaries(st.just("a"), atoms)
    claim_names = st.sampled_from(["exp", "nbf", "iat", "aud", "sub", "groups", "scope"])

    @given(
        st.dictionaries(claim_names, values, max_size=2),
        st.dictionaries(st.sampled_from(["alg", "kid", "crit", "b64"]), values),
    )
    def check(claims, header):
        token = issuer.issue("us", **claims)
        with suppress(Rejected):
            assert caller_of(verified_claims(token, signers, settings), settings).user != "oidc:"
        with pytest.raises(Rejected):
            verified_claims(reheaded(token, **{"alg": "RS256", **header}), signers, settings)

    check()
