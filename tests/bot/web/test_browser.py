"""The console in Chromium. tests/bot/matrix/test_console.py has the whole way from the chat."""

import time
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from bot.web import pages
from models.summary import Analysis, State
from storage import credentials
from tests.bot.web.site import ADA, BEN, CY, MOD, SECOND_MOD, Room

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
    expect(page.locator(".about .state")).to_have_text("Resolved, answer checked")
    page.get_by_role("button", name="Reopen").click()
    expect(page.locator(".about .state")).to_have_text("Marked as unanswered")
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


def test_an_open_page_follows_when_its_reader_is_demoted_or_leaves(room, page):
    page.get_by_role("link", name="To review").click()
    expect(page.locator("h1")).to_have_text("To review")
    room.set_moderators(SECOND_MOD)
    expect(page.locator("h1")).to_have_text("Not allowed")
    page.goto(page.url.replace("review", "threads/1"))
    room.set_moderators(MOD)
    expect(page.get_by_role("link", name="To review")).to_be_visible()
    room.set_moderators(SECOND_MOD)
    expect(page.get_by_role("link", name="To review")).to_be_hidden()
    expect(page.locator(".message")).to_have_count(5)
    expect(page.locator("#ratings")).to_have_count(0)
    room.join(MOD, membership="leave")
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


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def click_twice(page, locator, gap_ms):
    """As a slow double click does, at one spot, whatever is there by then."""
    locator.hover()
    spot = centre(locator)
    page.mouse.click(*spot)
    page.wait_for_timeout(gap_ms)
    page.mouse.click(*spot)
    page.wait_for_timeout(700)


def actions(site, room):
    listed = site.client().get(f"{room.api}/corrections").json["corrections"]
    return [(each["action"], each["thread"]) for each in reversed(listed)]


def ask_three_questions(site, room):
    for topic in ("port", "host", "file"):
        room.say(ADA, f"Which {topic} does it use?")
    for number in (1, 2, 3):
        room.correct("resolve", number)
        room.correct("reopen", number)
    return len(actions(site, room))


@pytest.mark.parametrize("gap_ms", [200, 450])
def test_a_double_click_acts_once(site, room, open_console, gap_ms):
    earlier = ask_three_questions(site, room)
    room.rate(room.summarise(2), 1), room.rate(room.summarise(3), 2)
    page = open_console(site.link())
    for path, button in (("unanswered", "Resolve"), ("review", "Looks right"), ("threads/3", "Resolve")):
        page.goto(f"{site.config.web.url}{room.path}/{path}")
        click_twice(page, page.get_by_role("button", name=button).first, gap_ms)
        expect(page.locator("#notice .toast")).to_be_visible()
    assert actions(site, room)[earlier:] == [("resolve", 1), ("confirm", 2), ("resolve", 3)]
    page.goto(f"{site.config.web.url}/tokens")
    page.get_by_label("Name").fill("reports")
    click_twice(page, page.get_by_role("button", name="Create a token"), gap_ms)
    expect(page.locator("#secret")).to_be_visible()
    page.reload()
    assert [each.name for each in site.read(credentials.tokens, MOD) if each.name] == ["reports"]


def test_a_double_click_logs_in_although_the_server_is_slow(site, room, browser, monkeypatch):
    consume = credentials.consume
    monkeypatch.setattr(credentials, "consume", lambda *given: time.sleep(1.5) or consume(*given))
    with browser.new_page() as page:
        page.goto(site.link())
        page.evaluate(
            "() => { for (const delay of [0, 300, 900]) setTimeout(() => one('button').click(), delay); }"
        )
        expect(page.get_by_role("navigation", name="Console")).to_be_visible()


def test_a_button_that_slides_under_the_pointer_is_not_pressed(site, room, open_console):
    earlier = ask_three_questions(site, room)
    page = open_console(site.link())
    page.get_by_role("link", name="Unanswered").first.click()
    page.mouse.move(*(spot := centre(page.locator("#thread-2 button"))))
    room.correct("resolve", 1, by=SECOND_MOD)
    expect(page.locator(".row")).to_have_count(2)
    page.wait_for_timeout(1000)
    page.mouse.click(*spot)
    expect(page.locator("#notice")).to_contain_text("changed under the pointer")
    assert actions(site, room)[earlier:] == [("resolve", 1)]
    page.locator("#thread-3 button").click()
    expect(page.locator(".row")).to_have_count(1)


def test_a_merge_dialog_does_not_discard_what_happened_while_it_was_open(room, page):
    page.locator("#thread-1 .title").click()
    page.get_by_role("button", name="Merge…").click()
    room.correct("rename", 1, "Theirs", by=SECOND_MOD)
    expect(page.locator("h1")).to_have_text("Theirs")
    click_twice(page, page.get_by_role("dialog").locator(".choice"), 300)
    expect(page.get_by_role("dialog")).to_contain_text("Someone changed this")
    assert list(room.grouping()) == [1, 2]


def test_a_move_dialog_is_refused_if_someone_took_one_of_its_messages(room, chat, page):
    page.locator("#thread-1 .title").click()
    for message in (chat.aside, chat.retort):
        page.locator(f"input[value='{message}']").check()
    page.get_by_role("button", name="Move to…").click()
    room.correct("split", 1, [chat.retort], by=SECOND_MOD)
    expect(page.get_by_role("dialog")).to_contain_text("moved or deleted a message")
    page.get_by_role("dialog").locator(".choice").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("is in thread 3")
    assert chat.aside in room.grouping()[1]
    page.get_by_role("dialog").locator(".choice").first.click()
    expect(page.locator("#notice")).to_contain_text("Moved 1 message")


def test_the_models_answer_can_be_chosen_on_a_phone_where_the_braid_has_times(
    site, room, chat, open_console, monkeypatch
):
    guess = Analysis(State.ANSWERED, False, chat.other, ((chat.reply,),), 0.6)
    monkeypatch.setattr(site.services.analyser, "analyse", lambda *_: guess)
    page = open_console(site.link(), viewport={"width": 360, "height": 700}, has_touch=True, is_mobile=True)
    page.locator("#thread-2 .title").tap()
    button = page.locator(".message", has_text="Possible answer").get_by_role(
        "button", name="This is the answer"
    )
    expect(button).to_have_css("opacity", "1")
    button.tap()
    expect(page.locator("#notice")).to_contain_text("Chose the answer")
    expect(page.get_by_role("button", name="This is the answer")).to_have_count(0)
    page.goto(f"{site.config.web.url}{room.path}/braid")
    expect(page.locator(".braid-row time").last).to_be_visible()


def test_an_emptied_later_page_leads_back_to_the_threads_that_wait(site, room, page, monkeypatch):
    monkeypatch.setattr(pages, "THREADS_A_PAGE", 1)
    room.rate(room.summarise(1), 1), room.rate(room.summarise(2), 2)
    page.get_by_role("link", name="To review").click()
    page.get_by_role("link", name="Next page").click()
    page.locator("#thread-2 button").click()
    expect(page.locator("#thread-1")).to_be_visible()
    expect(page.locator("#notice")).to_contain_text("Confirmed the grouping of thread 2")


def test_a_date_can_be_typed_over_the_braids_date(site, room, open_console):
    for year in (2023, 2024, 2025):
        room.say(ADA, f"What happened in {year}?", at=datetime(year, 3, 3, 12, tzinfo=UTC).timestamp())
    page = open_console(site.link(), locale="en-US")
    page.goto(f"{site.config.web.url}{room.path}/braid?date=2025-01-01")
    page.get_by_label("Go to").focus()
    page.keyboard.type("02022", delay=100)
    page.wait_for_timeout(1000)
    page.keyboard.type("024", delay=100)
    expect(page.locator(".braid-row")).to_have_count(2)
    assert page.url.endswith("date=2024-02-02")


def test_an_isolated_thread_stays_when_other_messages_fill_the_page(room, page, monkeypatch):
    monkeypatch.setattr(pages, "MESSAGES_A_PAGE", 3)
    page.get_by_role("link", name="Braid", exact=True).click()
    page.get_by_text("It happens on every Windows machine").click()
    expect(page.locator("#isolated")).to_be_visible()
    for number in range(3):
        room.say(CY, f"Something else, number {number}")
    expect(page.locator("#strand-5")).to_be_attached()
    expect(page.locator(".braid-row .number")).to_have_text(["2", "2"])


def test_a_part_of_a_name_suggests_names_and_finds_threads(room, page):
    room.say("@z:test", "Where is the manual?", name="Žofie Nováková")
    page.get_by_label("Person").fill("NOVÁ")
    expect(page.locator("#names option")).to_have_attribute("value", "Žofie Nováková")
    expect(page.locator(".row .number")).to_have_text(["3"])


def test_waiting_times_go_on_in_a_quiet_room(site, room, open_console):
    ask_three_questions(site, room)
    page = open_console(site.link())
    page.get_by_role("link", name="Unanswered").first.click()
    wait = page.locator(".wait").first
    expect(wait).not_to_have_text(wait.inner_text())
