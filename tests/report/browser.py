"""Chromium, on pages that may fetch nothing and may cause no error."""

from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.needs import need

PATIENCE = 120_000
"""Milliseconds. A busy machine must not fail a test."""
expect.set_options(timeout=PATIENCE / 4)


@contextmanager
def pages():
    """Yields the function that opens a file, and the list of all that went wrong."""
    chromium, troubles = need("chromium", cure="apt-get install chromium"), []

    @cache
    def browser():
        # Started last: no command can run beside Playwright's event loop.
        return stack.enter_context(sync_playwright()).chromium.launch(executable_path=chromium)

    def open_page(path="toolsift-report.html", place="", **options):
        page = browser().new_page(**options)
        page.set_default_timeout(PATIENCE)
        address = Path(path).resolve().as_uri()
        page.on("request", lambda request: request.url == address or troubles.append(request.url))
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", troubles.append)
        page.goto(address + place)
        return page

    with ExitStack() as stack:
        yield open_page, troubles
