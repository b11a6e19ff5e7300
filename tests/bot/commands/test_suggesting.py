"""`!suggest`. A chosen answer is the trusted one, so the summary model's judgement matters little."""

import time

import pytest
from sqlalchemy import update

from bot.notify import suggestions
from bot.notify.jobs import finish
from bot.notify.loop import Notifier
from bot.search.repeats import least_similarity
from bot.threads.refresh import refresh_all
from bot.threads.statistics import StatisticsPeriod
from storage import tables, threads
from storage.visibility import OPERATOR
from tests.bot.commands.chat import Chat, react
from tests.bot.ingest.feed import ADA, BEN, edit, hide_history, member, redact, say, start

CY, DAN = "@cy:x", "@dan:x"
QUESTION = "How do I change the message of my last git commit?"
AGAIN = "How can I edit the message of my last commit in git?"
ANSWER = "Run git commit --amend, which opens the message of the last commit in your editor."


class Room(Chat):
    def __init__(self, feed, *first):
        super().__init__(feed, threads=0)
        self.question = start(ADA, QUESTION)
        self.answer = say(BEN, ANSWER, self.question)
        self.send(*first, self.question, self.answer, member(CY), member(DAN))
        feed.write(threads.set_given, feed.room_id, 1, "given_answer", self.answer["event_id"])
        self.ask(ADA, "!suggest on")

    async def suggested(self, *events):
        self.send(*events)
        refresh_all(self.feed.services)
        self.feed.services.signals.synced.set()
        await Notifier(self.feed.services).step()
        return self.send()


async def test_a_repeated_question_gets_the_answer_once_and_the_asker_can_accept_it(feed):
    room, again = Room(feed), start(CY, AGAIN)
    [post] = await room.suggested(again)
    assert (
        "git commit --amend" in post["body"]
        and post["m.relates_to"]["m.in_reply_to"]["event_id"] == again["event_id"]
    )
    assert await room.suggested() == []
    assert room.send(react(DAN, post, "✅")) == [] and "\n2 " in room.ask(DAN, "!unanswered")["body"]
    assert "Thread 2 is resolved" in room.send(react(CY, post, "✅\ufe0f"))[0]["body"]
    summary = room.ask(DAN, "!thread 2")["body"]
    assert "resolved" in summary and "Answered in thread 1 by" in summary and "--amend" in summary
    feed.sync(redact(room.answer))
    assert feed.rows("SELECT count(*) FROM posts WHERE withdrawn") == [(2,)]
    assert "--amend" not in feed.ask(DAN, "!thread 2")


async def test_a_question_that_was_put_into_the_thread_it_repeats_gets_its_own_when_accepted(sqlite_feed):
    room = Room(sqlite_feed)
    assert await room.suggested(say(CY, AGAIN, room.answer)) == []
    sqlite_feed.services.transact(lambda c: c.execute(update(tables.links).values(origin="model")))
    [post] = await room.suggested()
    assert "Thread 2 is resolved" in room.send(react(CY, post, "✅"))[0]["body"]
    assert [each.thread for each in sqlite_feed.threaded()] == [1, 1, 2]


async def test_its_ratings_are_their_own_and_a_rejected_answer_is_not_offered_again(sqlite_feed):
    room = Room(sqlite_feed)
    [post] = await room.suggested(start(CY, AGAIN))
    assert room.send(down := react(CY, post, "👎🏽")) == []
    ratings = sqlite_feed.read(lambda c: StatisticsPeriod(c, sqlite_feed.room_id, OPERATOR).ratings(None))
    assert (ratings.useful, ratings.suggestions.value, ratings.suggestions.size) == (None, 0, 1)
    assert "no summary to rate" in room.ask(CY, "!rate 4")["body"]
    assert await room.suggested(start(DAN, AGAIN)) == []
    assert len(await room.suggested(redact(down))) == 1


def test_thumbs_down_make_a_room_more_careful_up_to_a_limit():
    assert least_similarity(9, 0) == least_similarity(0, 0) < least_similarity(1, 1) < least_similarity(0, 1)
    assert least_similarity(0, 1000) < 1


@pytest.mark.parametrize(
    "events",
    [
        lambda room: [start(CY, "How do I delete my last git branch?")],
        lambda room: [start(ADA, AGAIN)],
        lambda room: [start(CY, f"{AGAIN} https://a.example/my-own-page")],
        lambda room: [
            edit(ADA, room.question, f"{QUESTION} See #1234"),
            start(CY, f"{AGAIN} https://a.example/2"),
        ],
        lambda room: [start(CY, AGAIN, origin_server_ts=int((time.time() - 3600) * 1000))],
        lambda room: [again := start(CY, AGAIN), say(DAN, "Good question.", again)],
        lambda room: [say(ADA, "!suggest off"), start(CY, AGAIN)],
        lambda room: [say(ADA, "!suggest off"), start(CY, AGAIN), say(ADA, "!suggest on")],
        lambda room: [say(ADA, "!mode private"), start(CY, AGAIN)],
        lambda room: [redact(room.answer), start(CY, AGAIN)],
        lambda room: [edit(BEN, room.answer, "Yes, hold on"), start(CY, AGAIN)],
    ],
)
async def test_it_stays_silent(sqlite_feed, events):
    room = Room(sqlite_feed)
    sqlite_feed.sync(*events(room))
    sqlite_feed.replies()
    assert await room.suggested() == []


async def test_it_shows_only_what_everyone_there_may_see(sqlite_feed):
    room = Room(sqlite_feed, hide_history(), member("@eve:x"))
    assert await room.suggested(start("@eve:x", AGAIN)) == []
    assert len(await room.suggested(member(CY, "leave"), member(DAN, "leave"))) == 1


async def test_it_is_limited_in_rate_for_a_person_and_for_the_room(sqlite_feed, monkeypatch):
    monkeypatch.setattr(suggestions, "MAX_AN_HOUR", 3)
    room = Room(sqlite_feed)
    counts = [len(await room.suggested(start(user, AGAIN))) for user in (CY, CY, CY, DAN, DAN)]
    assert counts == [1, 1, 0, 1, 0]


def test_an_answer_that_is_edited_while_it_is_chosen_is_not_posted(sqlite_feed):
    feed, room = sqlite_feed, Room(sqlite_feed)
    room.send(start(CY, AGAIN))
    refresh_all(feed.services)
    [job] = feed.read(suggestions.due, feed.services, time.time())[-1:]
    draft = feed.read(job.prepare)
    room.send(edit(BEN, room.answer, "Never mind."))
    assert draft and not feed.write(finish, job, draft)


def test_it_is_off_until_a_moderator_turns_it_on(sqlite_feed):
    replies = [
        sqlite_feed.ask(*each) for each in ((BEN, "!suggest on"), (BEN, "!suggest"), (ADA, "!suggest maybe"))
    ]
    assert "moderators" in replies[0] and "are off" in replies[1] and "!suggest on or" in replies[2]
