"""People's word on an answer outranks the model's, and every reader can tell the two apart."""

import random
import re

import pytest
from playwright.sync_api import expect

from bot.threads.corrections import Rejected
from bot.threads.parts import parts_of, state_label
from storage import erasure, posts, roles
from storage.ratings import Scale
from tests.bot.web.site import ADA, BEN, BOT, CY, MOD, Chat, Room


def object_to(room, number, by, fault="answer", value=0):
    """A 👎 for a summary that quoted the thread as it is now."""
    view = room.view(number)
    quoted = {part.quote.message.id for part in parts_of(view.summary)}
    shown = {each.position: each.message.id in quoted for each in view.messages}
    post = room.site.write(
        posts.add, f"post {random.random()}", BOT, shown, room_id=room.id, thread=number, model="m"
    )
    room.rate(post, value, case=fault, scale=Scale.USEFUL, by=by)


def waiting(client, room):
    found = client.get(f"{room.api}/review", because="summaries").json["threads"]
    return {each["thread"]: each["review"]["faults"] for each in found}


@pytest.mark.parametrize(
    ("objectors", "is_disputed"),
    [([ADA], True), ([MOD], True), ([BEN], True), ([CY], False), ([CY, CY], False), ([CY, "@di:test"], True)],
)
def test_the_asker_a_helper_or_two_members_dispute_an_answer(
    site, room, chat, moderator, objectors, is_disputed
):
    site.write(roles.set_helper, room.id, BEN, is_helper=True)
    assert "Answered by" in moderator.get(f"{room.path}/threads/1").text
    for each in objectors:
        object_to(room, 1, each)
    page = moderator.get(f"{room.path}/threads/1").text
    assert ("Answered by" not in page, "Disputed answer from" in page) == (is_disputed, is_disputed)
    assert waiting(moderator, room) == {1: ["answer"]}
    room.correct("answer", 1, chat.answer)
    assert "✓ Answered by" in moderator.get(f"{room.path}/threads/1").text and not waiting(moderator, room)


def test_a_dispute_is_about_the_answer_that_was_shown_and_ends_with_a_thumbs_up(room, chat):
    object_to(room, 1, ADA)
    object_to(room, 1, ADA, "title")
    assert room.view(1).summary.disputed
    object_to(room, 1, ADA, None, 1)
    assert not room.view(1).summary.disputed
    room.correct("write", 1, "Use the host's address.")
    object_to(room, 1, ADA)
    assert state_label(room.view(1).summary) == "answer disputed"
    room.correct("check", 1)
    assert state_label(room.view(1).summary) == "resolved, answer checked"


def test_a_written_answer_is_shown_searched_and_erased_under_its_authors_name(site, room, chat, moderator):
    room.correct("write", 2, "Run it as <b>administrator</b>, zanzibar.", by=CY)
    thread = moderator.get(f"{room.api}/threads/2").json
    assert (thread["state"], thread["checked"], thread["written_answer"]["sender"]) == ("resolved", True, CY)
    page = moderator.get(f"{room.path}/threads/2").text
    assert re.search(r"✓ Answer written by.*Cy.*&lt;b&gt;administrator", page, re.S)
    for query in ({"q": "zanzibar"}, {"checked": 1}, {"q": "installer container", "checked": 1}):
        assert moderator.get(f"{room.path}/threads", **query).threads == [2]
    site.write(erasure.erase_person, CY)
    assert "zanzibar" not in moderator.get(f"{room.api}/corrections").text
    assert not moderator.get(f"{room.path}/threads", q="zanzibar").threads


def test_a_screenshot_can_be_the_answer_and_its_erasure_leaves_the_thread_resolved(room, chat):
    picture = room.say(BEN, "screenshot.png", chat.other)
    room.correct("resolve", 2)
    room.correct("answer", 2, picture)
    assert room.view(2).summary.answer.text == "[attachment: screenshot.png]"
    room.redact(picture)
    assert state_label(room.view(2).summary) == "marked as resolved"


def test_a_question_is_never_its_own_answer(room, chat):
    greeting = room.say(ADA, "Hello everyone")
    question = room.say(ADA, "How do I rotate the logs of my server?", greeting)
    with pytest.raises(Rejected, match="question"):
        room.correct("answer", 3, question)
    room.correct("answer", 2, chat.reply)
    room.correct("split", 2, [chat.other])
    assert not room.view(2).summary.checked and room.view(2).given.answer is None


def test_merging_into_a_resolved_thread_keeps_a_chosen_answer(room, chat):
    room.correct("resolve", 1)
    room.correct("answer", 2, chat.reply)
    room.correct("merge", 2, 1)
    assert room.view(1).summary.answer.message.id == chat.reply


@pytest.mark.parametrize(("case", "stays"), [("replies", False), (None, False), ("mixed", True)])
def test_a_thread_leaves_the_review_once_what_it_lacked_is_merged_into_it(room, chat, moderator, case, stays):
    room.rate(room.summarise(1), 2, case=case)
    room.correct("merge", 2, 1)
    assert moderator.get(f"{room.path}/review", because="ratings").threads == [1] * stays


@pytest.mark.parametrize("words", ["\u200b\u200d", "\u3164", " \u2800 ", "\ufe0f"])
@pytest.mark.parametrize("action", ["rename", "write"])
def test_invisible_words_are_refused(room, chat, action, words):
    with pytest.raises(Rejected, match="visible"):
        room.correct(action, 1, words)


def test_what_was_typed_for_a_move_does_not_spoil_a_split(room, chat, moderator):
    assert (
        moderator.post(f"{room.path}/threads/1/split", messages=[chat.aside], target="the other").status
        == 303
    )
    refused = moderator.post(f"{room.path}/threads/1/move", messages=[chat.retort], target="the other")
    assert refused.status == 400 and "such as 42" in refused.text


@pytest.mark.slow
def test_no_run_of_decisions_leaves_a_state_that_the_pages_report_otherwise(site):
    seed = int(site.services.database.file is None)
    chance, room, client, made, labels = random.Random(seed), Room(site), site.client(), [], set()
    for _ in range(2):
        Chat.said_in(room)
    for step in range(60):
        views = [view for number in room.grouping() if (view := room.view(number))]
        view, other = chance.choice(views), chance.choice(views).number
        number, message = view.number, chance.choice(view.messages).message.id
        action, *arguments = chance.choice(
            [
                *[
                    ("answer", number, message),
                    ("write", number, f"Words {step}"),
                    ("check", number),
                    ("object",),
                ]
                * 2,
                *(
                    ("resolve", number),
                    ("reopen", number),
                    ("discussion", number),
                    ("pin", number),
                    ("hide", number),
                ),
                *(("split", number, [message]), ("move", number, [message], other), ("merge", number, other)),
                *(("undo", chance.choice(made[-3:] or [0])), ("redact",)),
            ]
        )
        try:
            if action == "object":
                object_to(room, number, MOD)
            elif action == "redact":
                room.redact(message)
            else:
                made.append(room.correct(action, *arguments).id)
        except Rejected:
            continue
        now = room.view(number)
        if action in ("answer", "write"):
            said = now.summary.outside.text if action == "write" else now.summary.answer.message.id
            assert now.summary.checked and said == arguments[1]
        threads = client.get(f"{room.api}/threads").json["threads"]
        for name, value in (("checked", True), ("state", "resolved"), ("state", "unanswered")):
            listed = client.get(f"{room.api}/threads", **{name: value}).json["threads"]
            assert listed == [each for each in threads if each[name] == value], (step, action, name)
        in_faq = {each["thread"] for each in client.get(f"{room.api}/faq").json["questions"]}
        for each in threads:
            assert not (each["checked"] and each["disputed"]) and (
                each["state"] == "resolved" or not each["checked"]
            )
            assert not each["answer"] or each["answer"]["id"] != each["question"]["id"]
            if each["faq"] or each["disputed"]:
                assert (each["thread"] in in_faq) == (each["faq"] == "pinned" and not each["disputed"])
        if now:
            labels.add(label := state_label(now.summary))
            page = client.get(f"{room.path}/threads/{now.number}").text
            assert f">{label.capitalize()}<" in page and ("✓ Answer" in page) == now.summary.checked
    assert {"answer disputed", "resolved, answer checked"} <= labels


def test_twenty_wrong_summaries_are_checked_with_at_most_two_clicks_each(new_site, open_console):
    site = new_site()
    room, right = Room(site), {}
    for number in range(1, 21):
        question = room.say(ADA, f"How do I rotate the logs of server {number}?")
        room.say(BEN, "Use logrotate, with a file in /etc/logrotate.d.", question)
        for remark in range(number % 2 * 6):
            room.say(CY, f"Remark {remark}", question)
        right[number] = room.say(CY, "screenshot.png" if number % 5 else "see the wiki", question)
        object_to(room, number, ADA)
    page = open_console(site.link())
    page.goto(f"{site.config.web.url}{room.path}/review?because=summaries")
    for number in right:
        card = page.locator(f"#thread-{number}")
        expect(card).to_contain_text("wrong: the answer")
        if not (button := card.locator(f"button[value='{right[number]}']")).is_visible():
            card.locator("summary").click()
        button.click()
        expect(card).to_have_count(0)
    expect(page.locator("main")).to_contain_text("Nothing to review")
    summaries = {number: room.view(number).summary for number in right}
    assert {number: each.answer.message.id for number, each in summaries.items() if each.checked} == right


def test_ticks_outlast_turning_the_page_and_abandoned_text_does_not(
    site, room, chat, open_console, monkeypatch
):
    monkeypatch.setattr("bot.web.pages.MESSAGES_A_PAGE", 3)
    page = open_console(site.link())
    page.goto(f"{site.config.web.url}{room.path}/threads/1")
    page.get_by_role("button", name="Rename").click()
    page.get_by_label("Title").fill("Abandoned")
    page.keyboard.press("Escape")
    page.keyboard.press("e")
    expect(page.get_by_label("Title")).to_have_value(room.view(1).summary.title)
    page.keyboard.press("Escape")
    page.locator(f"input[value='{chat.aside}']").check()
    page.get_by_role("link", name="Later").click()
    page.locator(f"input[value='{chat.retort}']").check()
    expect(page.locator("#selected")).to_have_text("2 selected")
    page.get_by_role("button", name="Split off").click()
    expect(page.locator("#notice")).to_contain_text("Split 2 messages")


def test_a_new_token_can_be_copied_and_fits_a_phone(site, room, open_console):
    page = open_console(site.link())
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(f"{site.config.web.url}/tokens")
    page.get_by_label("Name").fill("Dashboard")
    page.get_by_role("button", name="Create a token").click()
    expect(page.locator("#secret")).to_be_visible()
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate(
        "[document.documentElement, one('.secret pre')].every((e) => e.scrollWidth <= e.clientWidth)"
    )
