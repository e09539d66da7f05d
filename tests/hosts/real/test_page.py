"""A real host that cannot ask has its confirmation answered on the page."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.ui.test_live_page import browse, ui


@pytest.mark.anyio
@pytest.mark.parametrize("host", ["gemini"], indirect=True)
async def test_a_confirmation_is_answered_on_the_page(host):
    host.add("probe")
    host.init()
    [config] = host.home.rglob("configs/*.yaml")
    with config.open("a") as file:
        file.write("policy: {rules: [{tools: probe__wipe, action: confirm}]}\n")
    script = host.behind("call_write_tool", "probe.wipe", "probe.wipe")
    with ui(env=host.env, cwd=host.project) as link:
        async with browse(link) as page:
            page.set_default_timeout(300_000)
            await page.get_by_role("link", name="Approvals").click()
            chat = asyncio.create_task(asyncio.to_thread(host.chat, script, *host.unasked))
            for answer in ("Allow once", "Deny"):
                card = page.locator(".ask")
                await card.wait_for()
                await expect(card).to_contain_text("gemini")
                answered = page.locator(f"#{await card.get_attribute('id')}")
                await answered.get_by_role("button", name=answer).click()
                await expect(answered).to_have_count(0)
            assert await chat == ["probe.wipe"]
    assert "The user declined" in host.model.results[1]
