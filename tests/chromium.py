"""Opens pages in a real browser, and fails the test on any console error."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def open_page(url, **options):
    """A playwright Page at `url`. `page.requests` lists every URL that it asked for. `options` go to `new_page`."""
    api = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("needs chromium on PATH")
    with api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page(**options)
        page.set_default_timeout(120_000)  # a busy machine can take long to start a browser
        page.errors = errors = []
        page.requests = []
        page.on("console", lambda message: message.type in ("error", "warning") and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: page.requests.append(request.url))
        page.goto(url)
        yield page
        assert not errors
