"""`!thread`, `!threads` and `!help` in a live room."""

import json
from urllib.parse import quote

import pytest

from bot.cli.demo.processes import wait_until
from tests.bot.matrix.world import body, everything

QUESTION = "How do I make my container reach the database on the host?"
ANSWER = "Use host.docker.internal instead of localhost in the connection string."


@pytest.fixture(scope="module")
def chat(world):
    ada, ben, cy = world.people("Ada", "Ben", "Cy")
    room = world.room(ada, ben, cy)
    question = ada.say(room, QUESTION)
    other = cy.start_thread(room, "The nightly build of the documentation is green again.")
    answer = ben.say(room, ANSWER, question)
    ada.say(room, "That was it, thanks!", answer)
    cy.say(room, "It also runs in half the time now.", other)
    return room, (ada, ben, cy), (question, answer, other)


def test_the_greeting_says_what_is_kept_and_how_to_opt_out(world):
    [greeting] = world.posts(world.room())
    assert "store" in body(greeting) and "!optout" in body(greeting)


def test_a_summary_quotes_the_question_and_the_answer_with_links(chat):
    room, (ada, _, _), (question, answer, _) = chat
    summary = ada.ask(room, "!thread 1")
    content = summary["content"]
    assert body(summary).startswith("Thread 1 · resolved · ")
    assert f"Asked by Ada: “{QUESTION}”" in body(summary)
    assert f"Answered by Ben: “{ANSWER}”" in body(summary)
    for event_id in (question, answer):
        assert (
            f'href="https://matrix.to/#/{room}/{quote(event_id, safe="$")}?via=localhost"'
            in content["formatted_body"]
        )
    assert "All 3 messages: <code>!thread 1 all</code>" in content["formatted_body"]
    assert "nightly" not in everything(summary)
    assert (content["msgtype"], content["m.mentions"]) == ("m.notice", {})


def test_without_a_number_it_is_the_thread_replied_to_else_ones_own_else_the_latest(world, chat):
    room, (ada, _, cy), (question, _, _) = chat
    assert body(cy.ask(room, "!thread", question)).startswith("Thread 1 ")
    assert body(ada.ask(room, "!thread")).startswith("Thread 1 ")
    assert body(world.admin.ask(room, "!thread")).startswith("Thread 2 ")


def test_a_command_behind_an_old_reply_fallback_is_understood(chat):
    room, (ada, _, cy), (question, _, _) = chat
    assert body(cy.ask(room, f"> <{ada.id}> {QUESTION}\n\n!thread", question)).startswith("Thread 1 ")


def test_asked_in_a_native_thread_it_answers_there(chat):
    room, (_, _, cy), (question, _, _) = chat
    summary = cy.answer_to(room, cy.say_in_thread(room, question, "!thread"))
    relation = summary["content"]["m.relates_to"]
    assert (relation["rel_type"], relation["event_id"]) == ("m.thread", question)
    assert body(summary).startswith("Thread 1 ")


def test_threads_lists_the_latest_first(chat):
    room, (ada, _, _), _ = chat
    lines = body(ada.ask(room, "!threads")).splitlines()
    assert [line.split(" · ")[0] for line in lines[1:3]] == ["2", "1"]


@pytest.mark.parametrize("command", ["Unbraid: thread 1", "unbraid, !THREAD #1", "  !thread   1 "])
def test_it_can_be_addressed_by_name_and_in_any_case(chat, command):
    room, (ada, _, _), _ = chat
    assert body(ada.ask(room, command)).startswith("Thread 1 ")


@pytest.mark.parametrize(
    ("command", "says"),
    [
        ("!thread 99", "no thread 99"),
        ("!thread 0", "no thread 0"),
        ("!thread 99999999999999", "no thread"),
        ("!thread one", "Use !thread"),
        ("!thread 1 all 7", "no page 7"),
        ("!rate 6", "Use !rate"),
        ("!catchup soonish", "Use !catchup"),
        ("!search", "Say what to look for"),
        ("!mode loud", "Use !mode"),
        ("!optout erases everything, right?", "by itself"),
    ],
)
def test_a_malformed_command_gets_one_line(chat, command, says):
    room, (ada, _, _), _ = chat
    answer = body(ada.ask(room, command))
    assert says in answer and "\n" not in answer


def test_commands_and_the_bots_posts_enter_no_thread(world, chat):
    room, (ada, _, _), _ = chat
    assert "!catchup" in body(ada.ask(room, "!help"))
    assert len(world.stored(room)) == 5


def test_unknown_commands_and_notices_get_no_answer(world):
    [ada] = world.people("Ada")
    room = world.room(ada)
    ada.say(room, "!weather Berlin")
    ada.say(room, "Unbraid search is what I use")
    ada.send(room, {"msgtype": "m.notice", "body": "!help"})
    world.catch_up(room)
    assert len(world.posts(room)) == 2


def test_a_reply_to_a_summary_carries_on_its_thread(world):
    ada, ben = world.people("Ada", "Ben")
    room = world.room(ada, ben)
    ada.say(room, QUESTION)
    ben.start_thread(room, "Lunch is at noon.")
    summary = ada.ask(room, "!thread 1")
    assert world.thread_of(ben.say(room, ANSWER, summary["event_id"])) == 1


def test_markup_in_text_and_names_stays_text(world):
    [ada] = world.people("Ada")
    room = world.room(ada)
    ada.set_state(room, "m.room.member", ada.id, membership="join", displayname="<h1>Ada</h1>")
    first = ada.say(room, "Why does <img src=x> ping @room and break </details>?")
    ada.say(room, "<a href='https://example.org'>more</a>", first)
    html = ada.ask(room, "!thread")["content"]["formatted_body"]
    assert "&lt;h1&gt;Ada" in html and "&lt;img" in html
    assert not any(tag in html for tag in ("<h1>", "<img", "<a href='"))
    assert "</details>" not in html


def test_a_long_thread_fits_in_an_event_and_comes_in_pages(world):
    [ada] = world.people("Ada")
    room = world.room(ada)
    first = ada.say(room, "start")
    for number in range(1, 30):
        ada.say(room, f"part{number} " + "😀<&>" * 600, first)
    summary = ada.ask(room, "!thread 1")
    assert "30 messages" in body(summary)
    ada.say(room, "!thread 1 all")
    direct = ada.accept_direct_chat()
    [one] = wait_until(lambda: world.posts(direct, ada), "the first page")
    two = ada.ask(room, "!thread 1 all 2 here")
    assert "Next: !thread 1 all 2" in body(one)
    assert all(f"part{number} " in body(one if number < 25 else two) for number in range(1, 30))
    assert all(len(json.dumps(post["content"])) < 41_000 for post in (summary, one, two))
