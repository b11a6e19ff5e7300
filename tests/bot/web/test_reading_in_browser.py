"""The members' pages and the public archive in Chromium, at a phone's width and inside a frame."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from storage import published
from tests.bot.web.site import ADA, BEN, Room

PHONE = {"viewport": {"width": 360, "height": 740}}


@pytest.fixture
def site(new_site):
    return new_site(publish=True)


@pytest.fixture
def room(site):
    room = Room(site, history="world_readable")
    site.write(published.change, room.id, is_published=True)
    return room


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_member_reads_on_a_phone_and_the_page_stays_up_to_date(site, room, chat, open_console):
    page = open_console(site.link(ADA), **PHONE)
    expect(page.locator(".sections a")).to_have_text(["Threads", "Braid", "Unanswered", "FAQ"])
    page.locator("#thread-1 .title").click()
    room.say(BEN, "See https://example.org/" + "long" * 60, chat.thanks)
    expect(page.locator(".message")).to_have_count(6)
    assert fits(page) and page.locator("main form").evaluate_all("(all) => all.map((each) => each.id)") == [
        "write"
    ]


def test_a_stranger_reads_and_searches_on_a_phone_without_javascript(site, room, chat, browser):
    with browser.new_context(**PHONE, java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(f"{site.config.web.url}/archive/")
        for link in ("Lantern", "FAQ", "Braid", "Threads"):
            page.get_by_role("link", name=link, exact=True).click()
            assert fits(page), link
        page.get_by_label("Words").fill("installer")
        page.get_by_role("button", name="Filter").click()
        page.locator(".row .title").first.click()
        expect(page.locator(".message").first).to_contain_text("error 1603")
        assert fits(page) and "Lantern" in page.title()


def test_another_site_may_frame_the_archive_and_not_the_console(site, room, chat, open_console, tmp_path):
    url, widget = site.config.web.url, tmp_path / "widget"
    widget.mkdir()
    # Element gives its widgets such a sandbox.
    sandbox = 'sandbox="allow-forms allow-popups allow-same-origin allow-scripts" width="360" height="600"'
    (widget / "index.html").write_text(
        f'<iframe id="public" {sandbox} src="{url}/archive/{room.id}/threads"></iframe>'
        f'<iframe id="console" {sandbox} src="{url}{room.path}/threads"></iframe>'
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=widget)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = open_console(site.link()).context.new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        server.shutdown()
    framed = page.frame_locator("#public")
    framed.locator("#thread-2 .title").click()
    expect(framed.locator(".message")).to_have_count(2)
    expect(framed.locator(".sections")).to_have_css("display", "flex")
    expect(page.frame_locator("#console").locator(".row")).to_have_count(0)
