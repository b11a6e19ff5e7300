"""Helpers, ✅, `!title` and `!discussion`. All chat here is invented."""

import itertools

import pytest

from bot.threads.views import view_of
from storage import corrections, roles
from storage.visibility import OPERATOR
from tests.bot.commands.chat import Chat, react
from tests.bot.ingest.feed import ADA, BEN, BOT, edit, member, redact, say, start

CY, HAL = "@cy:x", "@hal:x"
MOD = ADA
"""She created the room."""


class Curated(Chat):
    """Cy asks in thread 1 and Ben replies twice. Ben asks in thread 2. Hal is a helper."""

    def __init__(self, feed):
        self.feed = feed
        self.question, self.other = start(CY, "How do I rotate the logs?"), start(BEN, "Which port is it?")
        self.first, self.second = (say(BEN, f"Use {tool}.", self.question) for tool in ("logrotate", "cron"))
        feed.sync(member(CY), member(HAL))
        feed.sync(self.question, self.other, self.first, self.second)
        assert "is now a helper" in self.told(MOD, "!helper add hal")

    def told(self, user, command, reply_to=None):
        return self.ask(user, command, reply_to)["body"]

    def mark(self, user, message, key="✅"):
        reaction = react(user, message, key)
        assert self.send(reaction) == []
        return reaction

    def given(self, column, number=1):
        query = (
            f"SELECT given_{column} FROM threads WHERE room_id = {self.feed.room_id} AND number = {number}"
        )
        return self.feed.rows(query)[0][0]

    def summary(self):
        return self.feed.read(view_of, self.feed.services.analyser, self.feed.room_id, 1, OPERATOR).summary

    def record(self):
        return self.feed.read(corrections.entries, self.feed.room_id, OPERATOR, 100)


@pytest.fixture
def chat(sqlite_feed):
    return Curated(sqlite_feed)


def test_only_moderators_choose_helpers_and_only_among_members(chat):
    for user, command, answer in [
        (HAL, "!helper add ben", "Only the room's moderators"),
        (HAL, "!helper remove hal", "Only the room's moderators"),
        (MOD, "!helper add @stranger:x", "not a member"),
        (MOD, "!helper add tux via @ben:x", "not a member"),
        (MOD, f"!helper add {BOT}", "counts as a bot"),
        (MOD, "!helper add", "cannot tell whom"),
        (MOD, "!helper hal", "!helper add PERSON"),
        (MOD, "!helper add hal", "already"),
        (MOD, "!helper remove ben", "not a helper"),
        (CY, "!helper", f"helpers of this room: {HAL}."),
    ]:
        assert answer in chat.told(user, command), command
    assert f"{BEN} is now a helper" in chat.told(MOD, "!helper add", chat.first)
    assert "no longer" in chat.told(MOD, "!helper remove hal")
    assert "Only the person who asked" in chat.told(HAL, "!resolve 1")


def test_a_helper_counts_only_while_in_the_room(chat):
    for membership in ("leave", "invite", "join", "ban"):
        chat.send(member(HAL, membership))
        assert chat.feed.read(roles.is_helper, chat.feed.room_id, HAL) == (membership == "join")
    assert "(not in the room)" in chat.told(MOD, "!helper")
    assert "no longer" in chat.told(MOD, f"!helper remove {HAL}")


def test_a_helper_corrects_other_peoples_threads_but_does_not_merge(chat):
    for command, reply_to in [
        ("!resolve", chat.first),
        ("!reopen 1", None),
        ("!title 1 Log rotation", None),
        ("!discussion 1", None),
        ("!move 2", chat.first),
        ("!split", chat.second),
    ]:
        assert "!undo takes this back" in chat.told(HAL, command, reply_to), command
    assert "Only the room's moderators" in chat.told(HAL, "!merge 1 2")
    assert [(each.correction.user_id, each.correction.by_moderator) for each in chat.record()] == [
        (HAL, False)
    ] * 6
    assert all(chat.told(HAL, "!undo").startswith("Undone") for _ in range(6))
    assert [each.thread for each in chat.feed.threaded()] == [1, 2, 1, 1]


@pytest.mark.parametrize(
    ("decision", "attempt"),
    [
        ("!resolve", "!reopen"),
        ("!resolve", "!discussion"),
        ("!resolve", "!split"),
        ("!discussion", "!resolve"),
        ("!title Ours", "!title Mine"),
        ("!move 2", "!move 1"),
    ],
)
def test_a_helper_does_not_overrule_a_moderator(chat, decision, attempt):
    chat.ask(MOD, decision, chat.first)
    assert "A moderator has decided that" in chat.told(HAL, attempt, chat.first)


@pytest.mark.parametrize("user", [HAL, MOD])
def test_a_helper_takes_a_title_along_with_a_whole_thread_unless_a_moderator_gave_it(chat, user):
    chat.ask(user, "!title 2 The port")
    chat.ask(HAL, "!move 1", chat.other)
    titles = [chat.given("title", number) for number in (1, 2)]
    assert titles == (["The port", None] if user == HAL else [None, "The port"])


@pytest.mark.parametrize("user", [CY, HAL, MOD])
def test_a_check_mark_chooses_the_answer_until_it_is_removed(feed, user):
    chat = Curated(feed)
    chat.ask(CY, "!reopen 1")
    before = chat.summary()
    reaction = chat.mark(user, chat.second, "✅\ufe0f")
    assert (chat.summary().state, chat.summary().answers[0].text) == ("resolved", "Use cron.")
    assert chat.send(redact(reaction)) == []
    assert chat.summary() == before
    made = chat.record()[0].correction
    assert (made.action, made.user_id, made.undone_by) == ("answer", user, user)


def test_a_check_mark_works_within_the_sync_that_brings_its_message(chat):
    answer = say(BEN, "Or use journald.", chat.question)
    chat.send(answer, react(CY, answer, "✅"), later := say(BEN, "It is built in.", answer))
    assert chat.given("answer") == answer["event_id"]
    chat.send(reaction := react(CY, later, "✅"), redact(reaction), say(CY, "Thanks.", later))
    assert chat.given("answer") == answer["event_id"] and len(chat.feed.texts()) == 7


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_the_latest_check_mark_that_remains_is_the_answer(chat, order):
    marked = [(CY, chat.first), (CY, chat.second), (HAL, chat.second)]
    standing = {place: chat.mark(*each) for place, each in enumerate(marked)}
    for place in order:
        chat.send(redact(standing.pop(place)))
        assert chat.given("answer") == (marked[max(standing)][1]["event_id"] if standing else None)


def test_removing_a_check_mark_leaves_later_decisions_and_needs_no_permission(chat):
    reaction = chat.mark(HAL, chat.first)
    chat.ask(MOD, "!reopen 1")
    chat.ask(MOD, "!helper remove hal")
    chat.ask(MOD, "!mode paused")
    chat.send(redact(reaction))
    assert chat.given("state") == "unanswered"
    chat.ask(MOD, "!mode public")
    chat.ask(MOD, "!undo")
    assert (chat.given("state"), chat.given("answer")) == (None, None)


def test_a_check_mark_counts_once(chat):
    reaction = chat.mark(CY, chat.first)
    chat.ask(CY, "!undo")
    chat.send(reaction)
    assert chat.given("answer") is None
    chat.mark(CY, chat.second)
    chat.send(redact(reaction))
    assert chat.given("answer") == chat.second["event_id"]


def test_check_marks_that_do_not_count_change_nothing(chat):
    chat.mark(BEN, chat.first)
    chat.mark(CY, chat.question)
    chat.mark(CY, chat.first, "👍")
    chat.mark(CY, chat.ask(CY, "!thread 1"))
    chat.send(redact(early := react(CY, chat.first, "✅")), early)
    chat.send(redact(chat.second), react(CY, chat.second, "✅"))
    chat.ask(MOD, "!ignore hal")
    chat.mark(HAL, chat.first)
    chat.ask(MOD, "!mode paused")
    chat.mark(MOD, chat.first)
    assert chat.record() == []


def test_a_check_mark_from_before_the_bot_joined_changes_nothing(chat):
    chat.send(member(BOT, "invite"), react(CY, chat.first, "✅"), member(BOT))
    assert chat.record() == []


def test_a_check_mark_from_a_relay_changes_nothing_even_if_it_has_power(chat):
    question = start(MOD, "[irc] <tux> Where are the logs?")
    chat.send(question, answer := say(BEN, "In /var/log.", question))
    chat.mark(MOD, answer)
    assert chat.record() == []


def test_a_discussion_has_points_and_is_no_open_question(chat):
    chat.mark(CY, chat.first)
    assert "Only the person who asked" in chat.told(BEN, "!discussion 1")
    assert "counts as a discussion" in chat.told(CY, "!discussion 1")
    summary = chat.summary()
    assert (summary.state, summary.question, summary.answers) == ("discussion", None, ())
    assert summary.points and summary.points[0].text in chat.told(BEN, "!thread 1")
    assert "already" in chat.told(CY, "!discussion 1")
    chat.ask(CY, "!undo")
    assert chat.summary().state == "resolved"


def test_a_title_goes_to_the_thread_that_is_replied_to_or_numbered(chat):
    assert "helpers and moderators" in chat.told(CY, "!title 1 Mine")
    assert all("!title 42 TEXT" in chat.told(HAL, command) for command in ("!title", "!title 1"))
    assert "120 characters" in chat.told(HAL, "!title 1 " + "x" * 121)
    chat.ask(HAL, "!title 2 ways to rotate <b>logs</b>", chat.first)
    chat.ask(HAL, "!title #2 The Port")
    assert (chat.given("title"), chat.given("title", 2)) == ("2 ways to rotate <b>logs</b>", "The Port")
    assert "&lt;b&gt;logs" in chat.ask(BEN, "!thread 1")["formatted_body"]


@pytest.mark.parametrize("since", ["", "!undo", "!merge 1 2", "!title 1 Later", "edit"])
def test_redacting_a_title_erases_it_and_the_posts_that_showed_it(feed, since):
    chat = Curated(feed)
    chat.ask(HAL, "!title 1 Logs")
    earlier = chat.ask(BEN, "!thread 1")
    chat.send(command := say(MOD, "!title" if since == "edit" else "!title 1 Walrus"))
    if since == "edit":
        chat.send(command := edit(MOD, command, "!title 1 Walrus"))
    showing = chat.ask(BEN, "!thread 1")
    assert "Walrus" in showing["body"]
    if since.startswith("!"):
        chat.ask(MOD, since)
    feed.sync(redact(command))
    assert "Walrus" not in str(feed.rows("SELECT * FROM corrected_settings, threads"))
    assert chat.given("title") == {"!title 1 Later": "Later", "!merge 1 2": None}.get(since, "Logs")
    withdrawn = feed.rows("SELECT event_id FROM posts WHERE withdrawn")
    assert (showing["event_id"],) in withdrawn and (earlier["event_id"],) not in withdrawn


def test_redacting_a_title_leaves_the_same_words_from_someone_else(chat):
    chat.send(command := say(HAL, "!title 1 Logs"))
    chat.ask(MOD, "!title 1 Logs")
    chat.send(redact(command))
    assert chat.given("title") == "Logs"
