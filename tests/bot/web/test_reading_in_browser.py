"""The members' pages and the public archive in Chromium, at a phone's width and inside a frame."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from bot.web import pages
from bot.web.pages import MESSAGES_A_PAGE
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
        page.get_by_label("Words").press("Enter")
        page.locator(".row .title").first.click()
        expect(page.locator(".message").first).to_contain_text("error 1603")
        assert fits(page) and "Lantern" in page.title()


def test_a_widget_of_300_pixels_stays_up_to_date_and_the_console_cannot_be_framed(
    site, room, chat, open_console, tmp_path
):
    url, widget = site.config.web.url, tmp_path / "widget"
    widget.mkdir()
    for number in range(30):
        room.say(BEN, f"Remark number {number}", chat.thanks)
    # Element gives its widgets such a sandbox.
    sandbox = 'sandbox="allow-forms allow-popups allow-same-origin allow-scripts" width="300" height="400"'
    (widget / "index.html").write_text(
        "".join(
            f'<iframe name="{name}" {sandbox} src="{url}{path}"></iframe>'
            for name, path in (
                ("list", f"/archive/{room.id}/threads"),
                ("braid", f"/archive/{room.id}/braid"),
                ("console", f"{room.path}/threads"),
            )
        )
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=widget)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = open_console(site.link()).context.new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        server.shutdown()
    threads, braid, console = map(page.frame, ("list", "braid", "console"))
    expect(threads.locator(".row").first).to_be_in_viewport(ratio=1)
    expect(braid.locator(".braid-row").last).to_be_in_viewport()
    room.say(ADA, "The newest words", chat.thanks)
    expect(braid.get_by_text("The newest words")).to_be_in_viewport()
    expect(threads.locator("#thread-1")).to_contain_text("36 messages")
    boxes = threads.locator("#thread-1 .facts > :visible").evaluate_all(
        "(all) => all.map((e) => [e.scrollWidth <= e.clientWidth + 1, e.getBoundingClientRect().right])"
    )
    assert all(is_whole and right <= 300 for is_whole, right in boxes) and fits(threads) and fits(braid)
    expect(threads.get_by_label("Feed")).to_have_attribute("target", "_blank")
    expect(console.locator(".row")).to_have_count(0)


def test_the_live_braid_keeps_its_readers_place_and_back_undoes_isolating(site, room, chat, open_console):
    for number in range(MESSAGES_A_PAGE):
        room.say(BEN, f"Remark number {number}.", chat.thanks)
    page = open_console(site.link(ADA), **PHONE)
    page.goto(f"{site.config.web.url}{room.path}/braid")
    for control in (
        page.get_by_label("Hour"),
        page.get_by_text("Today").first,
        page.get_by_role("link", name="FAQ"),
    ):
        expect(control).to_be_in_viewport()
    read = page.locator(".braid-row", has_text="Remark number 1.")
    read.evaluate("(row) => row.scrollIntoView({block: 'center'})")
    top = read.bounding_box()["y"]
    for number in range(5):
        room.say(ADA, f"News number {number}", chat.thanks)
    expect(page.get_by_role("link", name="Later messages")).to_have_count(1)
    assert read.bounding_box()["y"] == pytest.approx(top, abs=2)
    read.locator(".number").click()
    expect(page.locator("#isolated")).to_have_count(1)
    page.go_back()
    expect(page.locator("#isolated")).to_have_count(0)
    assert page.url.endswith("/braid")


def test_every_paging_link_leads_to_the_end_of_its_list(site, room, open_console, monkeypatch):
    for name in ("THREADS_A_PAGE", "MESSAGES_A_PAGE", "CORRECTIONS_A_PAGE"):
        monkeypatch.setattr(pages, name, 2)
    asked = [room.say(ADA, f"How do I rotate the logs of server {n}?") for n in range(5)]
    for number in range(4):
        room.say(ADA, f"I tried it {number} times.", asked[0])
    for number in range(1, 6):
        room.correct("rename", number, f"Logs {number}")
    page = open_console(site.link())
    lists = [("threads", ".row", 5), ("threads?q=rotate+logs", ".row", 5), ("threads/1", ".message", 5)]
    lists += [("braid", ".braid-row", 9), ("braid?date=2000-01-01&time=09:30", ".braid-row", 9)]
    own = [("unanswered", ".row", 5), ("corrections", ".entry", 5)]
    for base, some in ((room.path, lists + own), (f"/archive/{room.id}", lists)):
        for path, item, count in some:
            page.goto(f"{site.config.web.url}{base}/{path}")
            seen, onward = [], page.locator(f"a[rel={'prev' if path == 'braid' else 'next'}]")
            for _ in range(count):
                seen += page.locator(f"main {item}").evaluate_all("(all) => all.map((each) => each.id)")
                if not onward.count():
                    break
                with page.expect_navigation():
                    onward.first.click()
            assert len(seen) == len(set(seen)) == count, path


def test_a_stranger_is_led_into_the_archive_and_someone_who_left_can_log_out(site, room, chat, open_console):
    page, url = open_console(site.link(ADA)), site.config.web.url
    room.join(ADA, membership="leave")
    page.goto(f"{url}/")
    page.get_by_role("button", name="Log out").click()
    page.get_by_role("link", name="Go to the public archive").click()
    expect(page.get_by_role("link", name="Lantern").first).to_be_visible()
    for ending in ("/", ")", ").", "%3E"):
        page.goto(f"{url}/archive/{room.id}/threads/1{ending}")
        assert page.url.endswith("/threads/1")
    assert page.goto(f"{url}/archive/{room.id}/nothing").status == 404
    expect(page.get_by_role("link", name="Go to the public archive")).to_be_visible()
