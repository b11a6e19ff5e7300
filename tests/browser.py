"""Chromium, as the system installed it."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

_OFF_THE_NETWORK = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_PATIENCE_MS = 60_000


# Not for the whole session: Playwright keeps an event loop running, which async tests cannot share.
@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        reason = "Chromium is not installed (on Debian: apt-get install chromium)"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_OFF_THE_NETWORK)


@pytest.fixture
def open_console(browser):
    """Logs in with a link, in a new context. A script error or a breach of the policy fails the test."""
    contexts, faults = [], []

    def log_in(link, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(_PATIENCE_MS)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.goto(link)
        page.get_by_role("button", name="Log in").click()
        page.get_by_role("navigation", name="Console").wait_for()
        return page

    yield log_in
    for context in contexts:
        context.close()
    assert not faults
