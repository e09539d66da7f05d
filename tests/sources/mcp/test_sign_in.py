import asyncio
import json
import re
import socket
import stat
import subprocess
import sys
import webbrowser

import httpx2
import keyring
import keyring.backend
import pytest
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from starlette.responses import Response
from typer.testing import CliRunner

from tests.needs import ROOT
from tests.servers.authorization import AuthorizationServer
from tests.sources.mcp.front import Front
from tests.sources.mcp.support import call, names, until
from toolsift import Toolbox
from toolsift.base.caller import LOCAL
from toolsift.base.errors import InputError, SignInRequired, SourceError
from toolsift.cli.main import app
from toolsift.config.sections.server import ServerSettings
from toolsift.sources.mcp import login
from toolsift.sources.mcp.token_folder import TokenFolder

GATEWAY = """
import asyncio, sys
from toolsift import Toolbox

async def main():
    async with Toolbox.from_config(sys.argv[1]) as toolbox:
        await toolbox.call("up__echo", {"text": "a"})
        print("connected", flush=True)
        sys.stdin.readline()
        calls = [toolbox.call("up__echo", {"text": "a"}) for _ in range(4)]
        print([result.is_error for result in await asyncio.gather(*calls)])

asyncio.run(main())
"""


class Verifier:
    def __init__(self, issuer, audience):
        self._issuer, self._audience = issuer, audience

    async def verify_token(self, token):
        if claims := self._issuer.verify(token, self._audience):
            scopes = claims["scope"].split()
            return AccessToken(token=token, client_id=claims["client_id"], scopes=scopes)
        return None


class MemoryKeyring(keyring.backend.KeyringBackend):
    priority = 0

    def __init__(self):
        self.entries = {}

    def get_password(self, service, username):
        return self.entries.get(username)

    def set_password(self, service, username, password):
        self.entries[username] = password

    def delete_password(self, service, username):
        del self.entries[username]


@pytest.fixture
def issuer():
    with AuthorizationServer() as issuer:
        yield issuer


@pytest.fixture
def path():
    return "/mcp"


@pytest.fixture
def front(issuer, path):
    def protected(origin):
        auth = AuthSettings(
            issuer_url=issuer.issuer,
            resource_server_url=origin + path,
            required_scopes=["read"],
            validate_token_resource=False,
        )
        return {"auth": auth, "token_verifier": Verifier(issuer, origin + path)}

    with Front(protected) as front:
        yield front


@pytest.fixture
def entry(front, path):
    return {"url": front.origin + path}


@pytest.fixture
def config(entry, tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLSIFT_MODEL", "none")
    file = tmp_path / "toolsift.yaml"
    file.write_text(json.dumps({"mcpServers": {"up": entry, "local": {"command": "true"}}}))
    return file


def browse(url):
    return httpx2.get(url, follow_redirects=True, trust_env=False, verify=False)


async def sign_in(entry, **options):
    async def show(page):
        await asyncio.to_thread(browse, page.url)

    return await login.log_in("up", ServerSettings(**entry), show, **options)


def toolsift(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def refreshes(issuer):
    return [status for grant, status in issuer.token_requests if grant == "refresh_token"]


def stored_bytes(entry):
    return b"".join(file.read_bytes() for file in TokenFolder(entry["url"]).folder.iterdir())


@pytest.mark.parametrize("path", ["/mcp", "/sse"])
async def test_a_running_gateway_asks_for_sign_in_and_notices_it(connect, entry, issuer, path):
    entry = entry | ({"transport": "sse"} if path == "/sse" else {})
    source = await connect(entry)
    assert source.status.state == "needs_sign_in"
    assert source.status.reason == "It needs sign-in. Run `toolsift login up`."
    assert not issuer.clients, "nothing is registered until the user asks"
    await sign_in(entry)
    await until(lambda: names(source))
    assert await call(source, "echo", text="a") == "a"


async def test_the_tool_error_names_the_cure(config):
    async with Toolbox.from_config(config) as toolbox:
        result = await toolbox.call("up__echo", {})
    assert result.is_error
    assert "toolsift login up" in result.text


@pytest.mark.parametrize("protocol", ["modern", "legacy"])
async def test_parallel_calls_share_one_refresh(connect, entry, issuer, protocol):
    await sign_in(entry)
    source = await connect(entry, protocol=protocol)
    issuer.access_tokens.clear()
    issuer.refresh_delay = 0.2
    answers = await asyncio.gather(*(call(source, "wait", seconds=0) for _ in range(10)))
    assert (answers, refreshes(issuer)) == (["waited"] * 10, [200])


async def test_a_token_is_renewed_when_its_time_is_up(connect, entry, issuer):
    issuer.lifetime = 1
    await sign_in(entry)
    issuer.lifetime = 3600
    [first] = issuer.access_tokens
    await until(lambda: not issuer.verify(first, entry["url"]))
    assert await call(await connect(entry), "echo", text="a") == "a"
    assert refreshes(issuer) == [200]


async def test_several_gateways_share_one_rotating_refresh_token(config, entry, issuer):
    await sign_in(entry)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": ROOT}
    command = (sys.executable, "-c", GATEWAY, config)
    gateways = [await asyncio.create_subprocess_exec(*command, **pipes) for _ in range(2)]
    for gateway in gateways:
        await gateway.stdout.readline()
    issuer.access_tokens.clear()
    issuer.refresh_delay = 0.5
    printed = await asyncio.gather(*(gateway.communicate(b"\n") for gateway in gateways))
    assert [output for output, _ in printed] == [b"[False, False, False, False]\n"] * 2
    assert refreshes(issuer) == [200]


async def test_a_dead_refresh_token_is_tried_once_and_a_new_login_cures_it(connect, entry, issuer):
    await sign_in(entry)
    source = await connect(entry)
    issuer.access_tokens.clear()
    issuer.refresh_tokens.clear()
    for _ in range(4):
        with pytest.raises(SignInRequired, match=r"up .* has expired.*`toolsift login up`"):
            await call(source, "wait", seconds=0)
    assert (source.status.state, refreshes(issuer)) == ("needs_sign_in", [400])
    await sign_in(entry)
    assert await call(source, "wait", seconds=0) == "waited"


async def test_an_outage_of_the_issuer_keeps_the_sign_in(connect, entry, issuer, monkeypatch):
    monkeypatch.setattr("mcp.client.oauth._backoff._BACKOFF_SECONDS", (0,))
    await sign_in(entry)
    source = await connect(entry)
    issuer.access_tokens.clear()
    issuer.down = True
    with pytest.raises(SourceError, match="Try again later"):
        await call(source, "echo")
    assert source.status.state == "failed"
    issuer.down = False
    assert await call(source, "echo", text="a") == "a"


async def test_a_missing_scope_is_named_and_can_be_added(connect, entry, issuer, front):
    def needs_write(request, message):
        token = request.headers.get("authorization", "")[7:]
        if message.get("params", {}).get("name") != "wait":
            return None
        if "write" in issuer.verify(token, entry["url"])["scope"]:
            return None
        challenge = 'Bearer error="insufficient_scope", scope="write $(x)"'
        return Response(status_code=403, headers={"www-authenticate": challenge})

    await sign_in(entry)
    source = await connect(entry)
    front.interfere = needs_write
    with pytest.raises(SignInRequired, match="`toolsift login up --scope write`"):
        await call(source, "wait", seconds=0)
    assert source.status.state == "ready"
    assert (await sign_in(entry, scopes=["write"])).scopes == ("read", "write")
    assert await call(source, "wait", seconds=0) == "waited"


async def test_a_token_that_a_server_echoes_is_masked(config, entry, issuer):
    await sign_in(entry)
    async with Toolbox.from_config(config) as toolbox:
        result = await toolbox.call("up__headers", {})
    assert "Bearer [masked]" in result.text


async def test_a_client_that_was_registered_by_hand(connect, entry, issuer):
    issuer.registration = False
    with pytest.raises(SourceError, match=r"set `oauth\.client_id`"):
        await sign_in(entry)
    assert not TokenFolder(entry["url"]).folder.exists()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    issuer.add_client("mine", "client-secret", [f"http://localhost:{port}/callback"])
    entry["oauth"] = {"client_id": "mine", "client_secret": "client-secret", "callback_port": port}
    await sign_in(entry)
    issuer.access_tokens.clear()
    assert await call(await connect(entry), "echo", text="a") == "a"
    assert refreshes(issuer) == [200]
    assert b"client-secret" not in stored_bytes(entry)


async def test_client_credentials_need_no_person(connect, entry, issuer):
    issuer.add_client("robot", "client-secret")
    oauth = {"grant": "client_credentials", "issuer": issuer.issuer, "scopes": ["read"]}
    oauth |= {"client_id": "robot", "client_secret": "client-secret"}
    assert await call(await connect(entry, oauth=oauth), "echo", text="a") == "a"
    wrong = await connect(entry, oauth=oauth | {"client_secret": "wrong"})
    await wrong.refresh()
    assert "Check `oauth.client_id`" in wrong.status.reason


@pytest.mark.parametrize("own", [{"headers": {"authorization": "Bearer x"}}, {"oauth": False}])
async def test_an_entrys_own_credentials_are_not_replaced(connect, entry, own):
    await sign_in(entry)
    status = (await connect(entry | own)).status
    assert (status.state, "Check the credentials" in status.reason) == ("failed", True)


async def test_declining_leaves_an_earlier_sign_in(connect, entry, issuer):
    await sign_in(entry)
    issuer.user = None
    with pytest.raises(SourceError, match="Signing in to up failed"):
        await sign_in(entry)
    assert (await connect(entry)).status.state == "ready"


async def test_without_a_keyring_only_the_user_can_read_the_tokens(entry):
    receipt = await sign_in(entry)
    assert not receipt.keyring
    assert stat.S_IMODE(receipt.folder.stat().st_mode) == 0o700
    assert {stat.S_IMODE(file.stat().st_mode) for file in receipt.folder.iterdir()} == {0o600}


async def test_with_a_keyring_no_token_is_readable_on_disk(connect, entry, issuer, monkeypatch):
    ring = MemoryKeyring()
    monkeypatch.setattr(keyring.core, "_keyring_backend", ring)
    assert (await sign_in(entry)).keyring
    for token in (*issuer.access_tokens, *issuer.refresh_tokens):
        assert token.encode() not in stored_bytes(entry)
    assert await call(await connect(entry), "echo", text="a") == "a"
    ring.entries.clear()
    with pytest.raises(SignInRequired, match="system keyring"):
        await (await connect(entry)).prepare(LOCAL)
    await sign_in(entry)
    assert await login.log_out("up", ServerSettings(**entry))
    assert not ring.entries


async def test_a_newer_format_is_refused_untouched(connect, entry):
    receipt = await sign_in(entry)
    (receipt.folder / "about.json").write_text('{"version": 2}')
    before = stored_bytes(entry)
    assert "Update toolsift" in (await connect(entry)).status.reason
    with pytest.raises(InputError, match="newer toolsift"):
        await sign_in(entry)
    with pytest.raises(InputError, match="newer toolsift"):
        await login.log_out("up", ServerSettings(**entry))
    assert stored_bytes(entry) == before


def test_the_command_signs_in_and_out(config, issuer, monkeypatch):
    monkeypatch.setattr(webbrowser, "open", browse)
    signed_in = toolsift("login", "up", "--config", config, "--json")
    facts = json.loads(signed_in.stdout)
    assert (signed_in.exit_code, facts["issuer"], facts["tools"]) == (0, issuer.issuer, 6)
    assert not any(token in signed_in.output for token in issuer.access_tokens)
    assert "revoked and removed" in toolsift("login", "up", "-c", config, "--logout").stdout
    assert all(ticket.revoked for ticket in issuer.refresh_tokens.values())
    assert "not signed in" in toolsift("login", "up", "-c", config, "--logout").stdout


def test_the_command_takes_a_pasted_address_from_a_browser_elsewhere(entry):
    command = [sys.executable, "-m", "toolsift", "login", entry["url"], "--no-browser"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as process:
        url = next(found[0] for line in process.stderr if (found := re.search(r"http\S+", line)))
        ended_at = httpx2.get(url, trust_env=False).headers["location"]
        process.stdin.write(f"nonsense\n{ended_at}\n")
        assert process.wait() == 0
        assert "Signed in" in process.stdout.read()
        assert "not the address" in process.stderr.read()


@pytest.mark.parametrize(
    ("server", "said"), [("nope", "Its remote servers: up"), ("local", "is a local command")]
)
def test_the_command_refuses_what_has_no_sign_in(config, server, said):
    refused = toolsift("login", server, "--config", config)
    assert (refused.exit_code, said in refused.stderr) == (2, True)


async def test_an_issuer_that_lists_no_pkce_method_needs_the_users_word(connect, entry, issuer):
    issuer.metadata = {"code_challenge_methods_supported": []}
    with pytest.raises(SourceError, match=r"oauth\.assume_pkce_support"):
        await sign_in(entry)
    entry["oauth"] = {"assume_pkce_support": True}
    await sign_in(entry)
    assert await call(await connect(entry), "echo", text="a") == "a"


async def test_a_metadata_document_takes_the_place_of_registration(connect, entry, issuer):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    document = "https://example.com/toolsift.json"
    issuer.registration, issuer.metadata = False, {"client_id_metadata_document_supported": True}
    issuer.add_client(document, None, [f"http://localhost:{port}/callback"])
    entry["oauth"] = {"client_metadata_url": document, "callback_port": port}
    await sign_in(entry)
    assert await call(await connect(entry), "echo", text="a") == "a"


async def test_tokens_are_asked_for_the_configured_resource(entry, issuer):
    await sign_in(entry | {"oauth": {"resource": "https://api.example.com/"}})
    (token,) = issuer.access_tokens
    assert issuer.verify(token, "https://api.example.com/")
