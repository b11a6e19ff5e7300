"""Corrections, `!stats` and `!login` in a live room, and from there into the console."""

import re

import pytest
from playwright.sync_api import expect

from tests.bot.matrix.world import body, everything
from tests.browser import browser, open_console  # noqa: F401


@pytest.fixture(scope="module")
def cast(world):
    return world.people("Ada", "Ben", "Cy")


@pytest.fixture
def chat(world, cast):
    """Thread 1 is question ← answer, and question ← aside ← retort. Thread 2 is other."""
    ada, ben, cy = cast
    room = world.room(*cast)
    question = ada.say(room, "How do I make my container reach the database on the host?")
    other = cy.start_thread(room, "Why does the installer fail with error 1603?")
    answer = ben.say(room, "Use host.docker.internal instead of localhost.", question)
    aside = cy.say(room, "Is the nightly build green again?", question)
    return room, (question, other, answer, aside, ben.say(room, "Yes, since this morning.", aside))


def test_people_move_their_own_messages_and_moderators_any(world, cast, chat):
    (_, ben, cy), admin, (room, (_, _, _, aside, _)) = cast, world.admin, chat

    def threads():
        return world.stored(room, "messages.thread")

    assert "your own messages" in body(ben.ask(room, "!move 2", aside))
    assert "Reply to a message" in body(cy.ask(room, "!move 2"))
    assert "Only the room's moderators" in body(cy.ask(room, "!merge 2 1"))
    assert threads() == [1, 2, 1, 1, 1]
    assert "1 reply to it stayed" in body(cy.ask(room, "!move to #2", aside))
    assert threads() == [1, 2, 1, 2, 1]
    assert "back in thread 1" in body(cy.ask(room, "!undo"))
    assert "only helpers and moderators can move other people's" in body(cy.ask(room, "!split", aside))
    cy.ask(room, "!undo")
    assert "Split 2 messages off thread 1, as the new thread 4" in body(admin.ask(room, "!split", aside))
    ben.say(room, "On every branch.", aside)
    admin.ask(room, "!merge 4 into 2")
    assert threads() == [1, 2, 1, 2, 2, 2]
    merged = body(cy.ask(room, "!thread 4"))
    assert merged.startswith("Thread 2 ") and "Thread 4 was merged into this one" in merged


def test_the_asker_resolves_and_chooses_the_answer(cast, chat):
    (ada, ben, cy), (room, (*_, retort)) = cast, chat
    assert "Only the person who asked" in body(ben.ask(room, "!resolve 2"))
    assert body(cy.ask(room, "!resolve 2")).startswith("Thread 2 is resolved.")
    assert "installer" not in everything(cy.ask(room, "!unanswered")).lower()
    cy.ask(room, "!reopen 2")
    assert body(cy.ask(room, "!thread 2")).startswith("Thread 2 · marked as unanswered")
    ada.ask(room, "!resolve", retort)
    summary = body(ada.ask(room, "!thread 1"))
    assert (
        "resolved, answer checked" in summary and "✓ Answered by Ben: “Yes, since this morning.”" in summary
    )


def test_a_low_rating_names_its_fault_and_stats_count_it(cast, chat):
    (ada, ben, _), (room, _) = cast, chat
    summary = ada.ask(room, "!thread 1")["event_id"]
    assert "mixed (several topics are mixed up)" in body(ada.ask(room, "!rate 2"))
    assert "Noted: several topics are mixed up" in body(ada.ask(room, "!rate 2 two topics in one"))
    ben.react(room, summary, "5️⃣")
    ben.react(room, summary, "👎")
    stats = body(ben.ask(room, "!stats"))
    assert "3.5 of 5 from 2 ratings" in stats and "0 👍, 1 👎" in stats and "mixed up (1 of 1 named)" in stats
    assert body(ben.ask(room, "!stats soon")).startswith("Use !stats")


def test_a_moderator_logs_in_finds_a_thread_corrects_it_undoes_that_and_sees_a_rating_arrive(
    world,
    cast,
    chat,
    open_console,  # noqa: F811
):
    [moderator], (ada, *_), (room, _) = world.people("Mara"), cast, chat
    moderator.join(room)
    levels = world.admin.call("GET", "rooms", room, "state", "m.room.power_levels")
    levels["users"][moderator.id] = 50
    world.admin.set_state(room, "m.room.power_levels", **levels)
    moderator.say(room, "!login")
    direct = moderator.accept_direct_chat()
    link = re.search(r"http\S+", body(world.wait_for_posts(direct, 1, moderator)[-1]))[0]
    assert not [post for post in world.posts(room) if "token=" in everything(post)]

    page = open_console(link)
    page.get_by_label("Words").fill("nightly")
    expect(page.locator(".row")).to_have_count(1)
    page.locator(".row .title").click()
    page.get_by_label("Select this message").nth(2).check()
    page.get_by_label("Select this message").nth(3).check()
    page.get_by_role("button", name="Split off").click()
    expect(page.locator(".message")).to_have_count(2)
    assert "nightly" in everything(ada.ask(room, "!thread 3"))
    page.locator("#record").get_by_role("button", name="Undo").click()
    expect(page.locator(".message")).to_have_count(4)

    page.get_by_role("link", name="Satisfaction").click()
    expect(page.locator("#grouping")).to_contain_text("No ratings")
    ada.react(room, ada.ask(room, "!thread 1")["event_id"], "4️⃣")
    expect(page.locator("#grouping")).to_contain_text("4.00")
