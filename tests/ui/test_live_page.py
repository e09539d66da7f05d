"""`toolsift ui` in Chromium, with real windows on the demo's servers.

With SCREENSHOTS set to a folder, the tour saves each view there.
"""

import asyncio
import json
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import httpx2
import pytest
from playwright.async_api import async_playwright, expect

from tests.needs import need
from tests.server.harness import text_of, write_config
from tests.server.windows import window
from toolsift.base.files import home

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(sys.platform == "win32", reason="no gateway")]

UI = [sys.executable, "-m", "toolsift", "ui", "--no-browser"]
HOSTILE = '</pre><img src=x onerror="window.ran=1"><script>window.ran=1</script>'
SECRET = "hunter2-hunter2"
CHANGING = """
import json, sys
tool = {"name": "find", "description": open("words").read(), "inputSchema": {"type": "object"}}
hello = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
for asked in map(json.loads, sys.stdin):
    result = {"initialize": hello, "tools/list": {"tools": [tool]}}.get(asked["method"], {})
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""
RULES = [{"tools": "*__delete_*", "action": "deny"}, {"risk": "destructive", "action": "confirm"}]

expect.set_options(timeout=60_000)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLSIFT_MODEL", "none")
    (folder := tmp_path / "storefront").mkdir()
    monkeypatch.chdir(folder)
    return folder


def demo(*names):
    entry = {"command": sys.executable, "startup_timeout": 120}
    return {name: entry | {"args": ["-m", "toolsift.demo.servers", name]} for name in names}


@contextmanager
def ui(**options):
    with subprocess.Popen(
        [*UI, "--print-link"], stdout=subprocess.PIPE, text=True, **options
    ) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()


@asynccontextmanager
async def browse(link):
    """The page may fetch nothing from elsewhere, and may cause no error."""
    chromium, troubles = need("chromium", cure="apt-get install chromium"), []
    own = link.partition("#")[0]
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium)
        page = await browser.new_page(viewport={"width": 1180, "height": 900})
        page.set_default_timeout(60_000)
        page.on("request", lambda sent: sent.url.startswith(own) or troubles.append(sent.url))
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(error))
        await page.goto(link)
        await expect(page.locator("#live")).to_have_text("live")
        yield page
        assert await page.evaluate("window.ran") is None
        assert SECRET not in await page.content()
    assert troubles == []


async def look(page, name):
    """Each view fits a phone."""
    for size, scheme, width in (("phone", "dark", 375), ("wide", "light", 1180)):
        await page.set_viewport_size({"width": width, "height": 900})
        assert await page.evaluate("document.documentElement.scrollWidth") <= width
        if folder := os.environ.get("SCREENSHOTS"):
            await page.emulate_media(color_scheme=scheme)
            await page.screenshot(path=f"{folder}/{name}-{size}.png")


def test_only_the_page_with_a_fresh_link_gets_in():
    refused = subprocess.run(UI, capture_output=True, text=True)
    assert (refused.returncode, refused.stdout) == (2, "")
    with ui() as link, httpx2.Client(trust_env=False, timeout=60) as client:
        own, code = link.split("/#code=")

        def post(path, body, **headers):
            sent = {name: value for name, value in ({"origin": own} | headers).items() if value}
            return client.post(own + path, json=body, headers=sent)

        assert "default-src 'none'" in client.get(own).headers["content-security-policy"]
        assert client.get(own, headers={"host": "rebound.example"}).status_code == 403
        assert post("/session", {"code": code}, origin="http://other.example").status_code == 403
        assert post("/session", {"code": "guess"}).status_code == 400
        secret = post("/session", {"code": code}).json()["secret"]
        assert post("/session", {"code": code}).status_code == 400

        state, key = ("/api/state", {"since": 0}), {"authorization": f"Bearer {secret}"}
        assert post(*state, **key).json() == {"windows": [], "records": []}
        assert post(*state).status_code == 401
        assert post(*state, authorization=f"Bearer {code}").status_code == 401
        for wrong in ({"origin": None}, {"origin": "null"}, {"host": "rebound.example"}):
            assert post(*state, **key, **wrong).status_code == 403
        assert post("/api/state", [], **key).status_code == 400
        assert post("/api/call", {}, **key).status_code == 404
        assert post("/api/state", {"since": "x" * 101_000}, **key).status_code == 413


@pytest.mark.timeout(600)
async def test_a_tour_with_real_traffic(folder):
    crash = "import os, sys; sys.exit('cannot log in with ' + os.environ['DB_PASSWORD'])"
    servers = demo("shop", "tracker") | {
        "wiki": {
            "command": sys.executable,
            "args": ["-c", CHANGING],
            "trust": False,
            "protocol": "legacy",
        },
        "postgres": {
            "command": sys.executable,
            "args": ["-c", crash],
            "env": {"DB_PASSWORD": SECRET},
        },
    }
    (folder / "words").write_text("Find a wiki page.")
    config = write_config(folder, servers, policy={"rules": RULES})
    with ui() as link:
        async with browse(link) as page:
            assert "code=" not in page.url
            await expect(page.get_by_text("No window is open")).to_be_visible()
            await look(page, "empty")
            async with window(config) as host:
                await expect(page.get_by_text("Nothing in the last day")).to_be_visible()
                await watch_activity(page, host)
                await steer_servers(page, config)
                await try_a_search(page)
                await answer_questions(page, host)
            secret = await page.evaluate("localStorage.secret")
    stored = b"".join(path.read_bytes() for path in home().rglob("*") if path.is_file())
    assert secret.encode() not in stored and link.partition("=")[2].encode() not in stored


async def watch_activity(page, host):
    await asyncio.gather(
        host.call("shop__search_products", {"text": "lamp"}), host.call("tracker__list_issues", {})
    )
    for query, tool, arguments in (
        ("list the orders", "shop__list_orders", {}),
        ("why did the build fail", "tracker__list_builds", {}),
        ("products low on stock", "shop__list_low_stock", {"below": 5}),
        ("delete a customer", "shop__delete_customer", {"customer_id": "cus_7"}),
    ):
        await host.tool("search_tools", {"query": query})
        await host.call(tool, arguments)
        await expect(page.locator("#feed details").first).to_contain_text(tool)
    await expect(page.locator("#feed details").first).to_contain_text("denied")
    await look(page, "activity")
    await host.call(HOSTILE, {"note": f"{HOSTILE} {SECRET}"})
    await page.get_by_role("link", name="Refused or failed").click()
    await expect(page.locator("#feed details")).to_have_count(2)
    await page.reload()
    await expect(page.locator("#feed details").first).to_contain_text(HOSTILE)
    assert SECRET not in await page.content()


async def steer_servers(page, config):
    await page.keyboard.press("2")
    await expect(page).to_have_url(re.compile("#/servers$"))
    await expect(page.get_by_role("region", name="postgres")).to_contain_text("cannot log in with")
    assert SECRET not in await page.content()
    switch = page.get_by_role("switch", name="Use tracker")
    await switch.press("Space")
    await expect(switch).not_to_be_checked()
    await expect(switch).to_be_focused()
    assert json.loads(Path(config).read_text())["mcpServers"]["tracker"]["disabled"] is True
    Path("words").write_text(f"Find a wiki page. {HOSTILE}")
    wiki = page.get_by_role("region", name="wiki")
    await wiki.get_by_role("button", name="Restart").click()
    await expect(page.locator("#count")).to_have_text("1")
    await wiki.get_by_text("1 tool").click()
    await expect(wiki).to_contain_text(HOSTILE)
    await page.get_by_role("region", name="postgres").get_by_text("Its stderr").click()
    await look(page, "servers")


async def try_a_search(page):
    await page.keyboard.press("/")
    await expect(page.get_by_role("searchbox")).to_be_focused()
    await page.keyboard.type("refund an order\n")
    await expect(page.locator("#reply")).to_contain_text("1. shop__refund_order")
    await expect(page).to_have_url(re.compile(r"#/search\?q=refund"))
    await look(page, "search")


async def answer_questions(page, host):
    def press(name):
        return page.get_by_role("button", name=name, exact=True).click()

    def cancel():
        meta = {"progressToken": "p"}
        return asyncio.create_task(host.call("shop__cancel_order", {"order_id": "x"}, _meta=meta))

    calling = cancel()
    await page.get_by_role("link", name="waits for your answer").click()
    await expect(page.locator(".diff .good")).to_contain_text("<script>")
    await expect(page.get_by_role("button", name="Deny", exact=True)).to_be_enabled()
    await look(page, "approvals")
    await press("Deny")
    assert "declined" in text_of(await calling) and host.heard("progress")
    for answer in ("Allow once", "Always allow this tool", None):
        await expect(page.get_by_role("button", name="Deny", exact=True)).to_have_count(0)
        calling = cancel()
        if answer:
            await press(answer)
        assert "Nothing was sent" not in text_of(await calling)
    await press("Revoke")
    await expect(page.get_by_text("Always allowed", exact=True)).to_have_count(0)
    await press("Approve the change")
    await expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    await page.keyboard.press("1")
    await expect(page.locator("#feed")).to_contain_text("always")
    await expect(page.locator("#feed")).not_to_contain_text("refund an order")
