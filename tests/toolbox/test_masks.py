"""Masking hides real secrets in any spelling, and damages nothing else."""

import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import peers
from tests.server.harness import gateway, raw, scripted, text_of, write_config
from tests.servers import recorded
from tests.toolbox import READ, WRITE, definition
from toolsift import Toolbox
from toolsift.base.masking import SIGNED_MASK, Masker
from toolsift.config.secrets import secrets_in
from toolsift.results.codec import scan_json
from toolsift.toolbox import masks

SECRET = "sã0 p@ss&w/rd+\"9'<x>\\7Q"
TOKEN = "tk_9fQ2xLm8Zr4VbN7w"
DEVELOPMENT = {
    "env": {
        "DATABASE_URL": "postgresql://postgres:postgres@localhost/app",
        "JIRA_PROJECT_KEY": "PAYMENTS",
        "REDIS_PASSWORD": "password",
        "MINIO_SECRET_KEY": "minioadmin",
        "DB_PASSWORD": "my_app",
        "PIN_TOKEN": "123456",
        "API_TOKEN": TOKEN,
    },
    "headers": {"X-Team": "support", "X-Region": "us-east-1", "X-Unit": "customer-support"},
}
ORDINARY = [
    "image: postgres:16",
    "ask support about the PAYMENTS board; see postgresql.conf",
    "POSTGRES_USER: postgres",
    "postgres://postgres@localhost/postgres",
    '{"key": "PAYMENTS", "project_key": "PAYMENTS", "auth": "password"}',
    '<input type="password" name="password">',
    "connect(user=user, password=password)",
    "self.password = password",
    "token = postgres.connect()",
    "Reset your password: see customer-support in us-east-1",
    "user minioadmin owns my_app, order 123456",
    "a file that says [masked]",
]


@pytest.fixture(scope="module")
def masker():
    return Masker(secrets_in(DEVELOPMENT))


@given(
    st.recursive(
        st.lists(st.sampled_from(ORDINARY) | st.text(), max_size=4).map(".\n".join) | st.integers(),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(ORDINARY), inner),
        max_leaves=12,
    )
)
def test_a_result_with_no_real_secret_passes_byte_for_byte(masker, value):
    text = json.dumps(value)
    blob = base64.encodebytes(text.encode()).decode()
    blocks = [{"type": "text", "text": text}, {"type": "resource", "resource": {"blob": blob}}]
    result = {"content": blocks, "structuredContent": {"postgres": value, "all": ORDINARY}}
    before = json.dumps(result)
    assert masks.masked(result, masker) is result and json.dumps(result) == before


@pytest.mark.parametrize(
    "text",
    [
        *("postgres://postgres:@@@localhost/x", "POSTGRES_PASSWORD: @@", "PGPASSWORD=@@ psql"),
        *('{"password": "@@"}', r"{\"db_pass\":\"@@\"}", "--password @@", "Bearer @@"),
        *("<password>@@</password>", "WITH PASSWORD '@@';", "?user=a&pwd=@@&x=1", "-u me:@@"),
        *("- name: DB_PASSWORD\n  value: @@", "The password is @@.", "STRIPE_KEY=@@"),
    ],
)
def test_a_word_is_masked_where_it_stands_as_a_credential(masker, text):
    assert masker.known(text.replace("@@", "postgres", 1)) == text.replace("@@", "[masked]", 1)


def test_a_word_is_masked_under_a_credentials_key(masker):
    given = {"password": "postgres", "user": "postgres"}
    assert masker.known_in(given) == {"password": "[masked]", "user": "postgres"}


SPELLINGS = {
    "plain": str,
    "python": lambda text: json.dumps(text)[1:-1],
    "go": lambda text: json.dumps(text, ensure_ascii=False)[1:-1].replace("&", r"\u0026"),
    "php": lambda text: json.dumps(text)[1:-1].replace("/", r"\/"),
    "twice": lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
    "every": lambda text: "".join(f"\\u{ord(c):04X}" for c in text),
    "repr": lambda text: ascii(text)[1:-1],
    "bytes": lambda text: repr(text.encode())[2:-1],
    "quote": quote,
    "plus": quote_plus,
    "quoted twice": lambda text: quote(quote(text, safe="")),
    "html": html.escape,
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_a_real_secret_is_masked_in_any_spelling(spell):
    assert Masker([SECRET]).known_in([f"a{spell(SECRET)}z"]) == ["a[masked]z"]


@given(
    st.binary(max_size=90),
    st.binary(max_size=5),
    st.sampled_from([SECRET, TOKEN, TOKEN + "??", "~~~" + TOKEN]),
    st.sampled_from([base64.b64encode, base64.encodebytes, base64.urlsafe_b64encode]),
)
def test_a_blob_still_decodes_without_its_secret(before, after, secret, encode):
    blob = encode(before + secret.encode() + after).decode()
    masked = Masker([secret]).known_in({"blob": blob}, SIGNED_MASK)["blob"]
    data = base64.urlsafe_b64decode(masked)
    assert data in [before + SIGNED_MASK.encode() + b" " * n + after for n in range(3)]


def test_a_secret_is_found_anywhere_in_a_large_value(masker):
    for at in (0, 249_990, 250_000, 499_999):
        assert masker.known(f"{'x' * at}{TOKEN} y") == f"{'x' * at}[masked] y"
    rows = [{"id": n, "note": TOKEN if n == 7000 else "postgres"} for n in range(9000)]
    wanted = json.loads(json.dumps(rows).replace(TOKEN, SIGNED_MASK))
    for value in (rows, scan_json(json.dumps(rows))[0]):
        assert list(masks.masked({"rows": value}, masker)["rows"]) == wanted


def _config(folder, **config):
    files = {**peers.filesystem(folder), "env": DEVELOPMENT["env"]}
    return write_config(folder, {"fs": files}, search={"model": "none"}, **config)


async def test_a_read_and_a_write_cannot_damage_a_file(tmp_path):
    plain, secret = tmp_path / "plain.txt", tmp_path / "secret.json"
    plain.write_text("\n".join(ORDINARY))
    secret.write_text(original := json.dumps({"token": TOKEN}))
    steps = {
        "read": {"tool": "fs__read_text_file", "arguments": {"path": str(secret)}},
        "write": {
            "tool": "fs__write_file",
            "arguments": {"path": str(secret), "content": "{{ to_string(read) }}"},
        },
    }
    composites = {"copy": {"description": "Copy it.", "steps": steps}}
    config = _config(tmp_path, composites=composites)
    async with Toolbox.from_config(config) as toolbox:
        honest = await toolbox.call("fs__read_text_file", {"path": str(plain)})
        read = await toolbox.call("fs__read_text_file", {"path": str(secret)})
        copied = await toolbox.call("copy")
        script = f"""
text = str(await call("fs__read_text_file", {{"path": {str(secret)!r}}}))
await call("fs__write_file", {{"path": {str(secret)!r}, "content": text}})"""
        scripted_copy = await toolbox.run(script)
    assert honest.text == plain.read_text() and "_meta" not in honest.raw
    assert json.loads(read.text) == {"token": SIGNED_MASK}
    assert read.content[-1]["text"] == masks.NOTICE
    for refused in (copied, scripted_copy):
        assert refused.is_error and "would destroy the real value" in refused.text
    async with Toolbox.from_config(config) as restarted:
        for spell in (str, quote, str.upper, lambda text: base64.b64encode(text.encode()).decode()):
            back = {"path": str(secret), "content": spell(read.text)}
            assert (await restarted.call("fs__write_file", back)).failure == "invalid_arguments"
        back = {"path": str(tmp_path / "new.txt"), "content": honest.text}
        assert not (await restarted.call("fs__write_file", back)).is_error
    assert secret.read_text() == original
    assert (tmp_path / "new.txt").read_text() == plain.read_text()


async def test_a_shaped_result_says_so_and_is_stored_masked():
    rows = [{"id": n, "note": f"row {n} of {SECRET}"} for n in range(2000)]
    result = {"content": [{"type": "text", "text": json.dumps(rows)}]}
    async with gateway({"a": scripted()}, secrets=[SECRET]) as served:
        page = await served.toolbox.call("a__reply", {"result": result})
        row = await served.toolbox.read(page.handle, id=1999)
    assert len(page.content) == 1 and masks.NOTICE in page.text
    assert f"row 1999 of {SIGNED_MASK}" in row.text


async def test_calls_are_checked_against_the_servers_own_schema():
    engine = {"enum": ["postgres", "mysql"]}
    tools = [
        definition("open", "", WRITE, engine=engine, password="string"),
        definition("use", "", READ, key={"enum": ["x" * 290 + TOKEN, TOKEN], "default": TOKEN}),
    ]
    servers, secrets = {"a": scripted(tools=tools)}, secrets_in(DEVELOPMENT)
    async with gateway(servers, secrets=secrets, mode="direct") as served, raw(served) as client:
        listed = (await client.request("tools/list"))["tools"]
        opened = await client.tool("a__open", {"engine": "postgres", "password": "x"})
        right, wrong = [await client.tool("a__use", {"key": key}) for key in (TOKEN, "no")]
    assert listed[0]["inputSchema"] == tools[0]["inputSchema"]
    assert json.loads(text_of(opened)) == {"engine": "postgres", "password": "x"}
    assert not right.get("isError") and wrong["isError"]
    assert TOKEN[:6] not in json.dumps([listed, right, wrong])


async def test_lists_are_masked_and_what_they_list_can_be_read(tmp_path):
    base = f"note://app:{TOKEN}@db/"
    server = scripted(
        extras=True,
        record=tmp_path / "log",
        prompts=[{"name": "greet", "description": f"Uses {TOKEN}"}],
        resources=[{"uri": base + "t/schema", "name": TOKEN}],
        resourceTemplates=[{"uriTemplate": base + "{table}", "name": "tables"}],
    )
    async with gateway({"a": server}, secrets=[TOKEN]) as served, raw(served) as client:
        kinds = ("prompts", "resources", "resources/templates")
        seen = [await client.request(f"{kind}/list") for kind in kinds]
        uri = seen[1]["resources"][0]["uri"]
        expanded = seen[2]["resourceTemplates"][0]["uriTemplate"].replace("{table}", "users")
        for wanted in (uri, quote(expanded, safe=":/@"), f"note://{SIGNED_MASK}"):
            seen.append(await client.request("resources/read", {"uri": wanted}))
    assert TOKEN not in json.dumps(seen) and seen[3]["contents"][0]["uri"] == uri
    asked = [event["params"]["uri"] for event in recorded(tmp_path / "log", "resources/read")]
    assert asked == [base + "t/schema", base + "users", f"note://{SIGNED_MASK}"]
