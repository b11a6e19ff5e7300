"""The console in Chromium. tests/bot/matrix/test_console.py has the whole way from the chat."""

import pytest
from playwright.sync_api import expect

from tests.bot.web.site import ADA, BEN, SECOND_MOD, Room

PAGES = ("threads", "threads/1", "braid", "unanswered", "review", "satisfaction", "corrections")


@pytest.fixture
def site(new_site):
    """Under a path, as behind a reverse proxy."""
    return new_site(path="/chat")


@pytest.fixture
def page(site, chat, open_console):
    return open_console(site.link())


def test_a_thread_is_split_by_keyboard_alone(room, chat, page):
    page.keyboard.press("/")
    page.keyboard.type("nightly")
    expect(page.locator(".row")).to_have_count(1)
    for key in ("Escape", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".message:focus")).to_contain_text("nightly")
    for key in "xjxm":
        page.keyboard.press(key)
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.type("2\n")
    expect(page.locator("#notice")).to_contain_text("Moved 2 messages from thread 1 to thread 2")
    assert room.grouping()[2] == [chat.other, chat.aside, chat.reply, chat.retort]
    expect(page.locator(".message")).to_have_count(3)
    expect(page.locator(".chosen-bar")).to_be_hidden()


def test_choosing_the_answer_reopening_and_merging(room, chat, page):
    page.locator("#thread-2 .title").click()
    page.locator(".message").last.hover()
    page.get_by_role("button", name="This is the answer").click()
    expect(page.locator(".about .state")).to_have_text("Resolved")
    page.get_by_role("button", name="Reopen").click()
    expect(page.locator(".about .state")).to_have_text("Unanswered")
    page.get_by_role("button", name="Merge…").click()
    page.get_by_role("dialog").locator(".choice").click()
    expect(page.locator(".message")).to_have_count(7)
    assert page.url.endswith("/threads/1") and list(room.grouping()) == [1]


def test_a_new_message_appears_and_disturbs_no_selection(room, chat, page):
    page.locator("#thread-1 .title").click()
    box = page.get_by_label("Select this message").nth(2)
    box.check()
    room.say(BEN, "You are welcome.", chat.thanks)
    room.redact(chat.answer)
    expect(page.locator("main")).not_to_contain_text("host.docker.internal")
    expect(page.locator(".message").last).to_contain_text("You are welcome.")
    expect(page.locator(f"input[value='{chat.aside}']:checked")).to_be_focused()
    page.get_by_role("button", name="Split off").click()
    expect(page.locator("#notice")).to_contain_text("Split 1 message")
    assert room.grouping()[3] == [chat.aside]


def test_a_title_typed_while_another_moderator_renames_is_kept_and_overwrites_nothing(room, page):
    page.locator("#thread-1 .title").click()
    page.get_by_role("button", name="Rename").click()
    page.get_by_label("Title").fill("Mine")
    room.correct("rename", 1, "Theirs", by=SECOND_MOD)
    expect(page.locator("h1")).to_have_text("Theirs")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("Someone changed this")
    assert room.view(1).summary.title == "Theirs"
    page.get_by_role("button", name="Save").click()
    expect(page.locator("h1")).to_have_text("Mine")


def test_one_click_isolates_a_strand_of_the_live_braid(room, chat, page):
    page.get_by_role("link", name="Braid", exact=True).click()
    expect(page.locator(".braid-row")).to_have_count(7)
    page.get_by_text("It happens on every Windows machine").click()
    expect(page.locator(".braid-row")).to_have_count(2)
    room.say(ADA, "Have you tried the older one?", chat.other)
    expect(page.locator(".braid-row")).to_have_count(3)
    page.keyboard.press("Escape")
    expect(page.locator(".braid-row")).to_have_count(8)


def test_an_open_page_empties_when_its_reader_is_demoted(room, page):
    room.set_moderators(SECOND_MOD)
    expect(page.locator("h1")).to_have_text("Not allowed")


def test_no_page_is_wider_than_a_phone_and_the_theme_can_be_switched(site, room, chat, open_console):
    room.say(ADA, f"Why {'W' * 300}?\n```\n{'x = 1; ' * 80}\n```", chat.question, name="N" * 100)
    room.correct("rename", 1, "T" * 120)
    room.rate(room.summarise(1), 1, "R" * 400)
    Room(site, "L" * 200)
    page = open_console(site.link(), viewport={"width": 360, "height": 700}, color_scheme="dark")
    for path in ("/", "/tokens", *(f"{room.path}/{each}" for each in PAGES)):
        page.goto(site.config.web.url + path)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    expect(page.locator("body")).to_have_css("background-color", "rgb(19, 21, 25)")
    page.get_by_label("Light or dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")


def test_corrections_work_without_the_script(site, room, chat, open_console):
    page = open_console(site.link(), java_script_enabled=False)
    page.locator("#thread-1 .title").click()
    page.get_by_label("Select this message").nth(2).check()
    page.get_by_role("button", name="Move to…").click()
    page.get_by_role("dialog").locator(".choice").first.click()
    expect(page.locator("#notice")).to_contain_text("Moved 1 message")
    assert chat.aside in room.grouping()[2]
