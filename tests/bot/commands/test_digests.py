"""The catch-up's ranking, digests and following. People's own decisions stand in for the summary model's."""

import random
import time
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import update

from bot.commands.digests import next_due
from bot.matrix.sender import Sender
from bot.notify import digests, following
from bot.notify.jobs import finish
from bot.notify.loop import Notifier
from bot.threads.refresh import refresh_all
from models.text import DAY
from storage import posts, roles, subscriptions, tables, threads
from storage.subscriptions import Digest, Period
from tests.bot.commands.chat import listed
from tests.bot.ingest.feed import ADA, BEN, BOT, CY, hide_history, member, redact, say, start

_moments = count(1)


def give(feed, number, **settings):
    for name, value in settings.items():
        feed.write(threads.set_given, feed.room_id, number, f"given_{name}", value)


def notifier(feed):
    feed.services.signals.synced.set()
    return Notifier(feed.services)


async def make_digests(feed):
    refresh_all(feed.services)
    feed.services.transact(lambda c: c.execute(update(tables.digests).values(due=next(_moments))))
    for _ in range(3):
        await notifier(feed).step()


async def digested(feed):
    await make_digests(feed)
    # These tests have no direct chats, and a second digest is not sent to someone who has left theirs.
    feed.services.transact(lambda c: c.execute(update(tables.digests).values(was_sent=False)))
    return feed.replies()


async def notified(feed, by=None):
    refresh_all(feed.services)
    await (by or notifier(feed)).step()
    return feed.replies()


def next_to_send(feed):
    sender = Sender(feed.services, None, None)
    return sender, lambda: feed.services.transact(sender._choose)


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"])
def test_a_digest_is_due_once_on_each_day_or_monday_through_clock_changes(zone):
    zone, start_of_year = ZoneInfo(zone), datetime(2026, 1, 1, tzinfo=ZoneInfo(zone)).timestamp() - 1
    for minute in [0, 135, 150, 1410, *random.Random(1).sample(range(1440), 5)]:
        for period, step in ((Period.DAILY, 1), (Period.WEEKLY, 7)):
            digest = Digest(1, BEN, period, minute, 0, zone=zone.key)
            moments = [next_due(start_of_year, digest, UTC)]
            for _ in range(364 // step):
                moments.append(next_due(moments[-1], digest, UTC))
            local = [datetime.fromtimestamp(each, zone) for each in moments]
            assert [(each.date() - local[0].date()).days for each in local] == list(range(0, 365, step))
            assert sum(60 * each.hour + each.minute != minute for each in local) <= 1
            assert step == 1 or local[0].weekday() == 0


def test_the_catchup_puts_the_readers_threads_first_and_small_talk_last(feed):
    feed.sync(
        member(CY), chat := start(BEN, "Lovely weather."), *(say(ADA, "Indeed.", chat) for _ in range(5))
    )
    feed.sync(
        *(start(BEN, f"Topic {n}.") for n in (2, 3, 4)), own := start(CY, "Topic 5."), say(BEN, "So?", own)
    )
    feed.sync(named := start(BEN, "Look at this."))
    mention = say(BEN, "Have a look.", named)
    mention["content"]["m.mentions"] = {"user_ids": [CY]}
    feed.sync(mention)
    for number, given in {1: "discussion", 2: "resolved", 3: "unanswered", 4: "discussion"}.items():
        give(feed, number, state=given)
    feed.ask(CY, "!follow 4")
    reply = feed.ask(CY, "!catchup 1h")
    assert listed(reply) == [6, 5, 4, 3, 2, 1]
    assert [reply.count(mark) for mark in ("names you", "involves you", "you follow it")] == [1, 1, 1]


async def test_a_digest_tells_each_message_once_and_is_not_sent_empty(feed):
    began = time.time()
    assert "every day at 17:30 (UTC)" in feed.ask(BEN, "!digest daily 17:30")
    assert await digested(feed) == []
    feed.sync(*(start(ADA, f"Topic {n}.") for n in range(12)), start(BEN, "My own words."))
    [digest] = await digested(feed)
    assert len(listed(digest)) == 10 and "2 more threads" in digest and "!digest off" in digest
    assert sorted(listed(digest) + listed(feed.ask(BEN, "!more"))) == list(range(1, 13))
    assert await digested(feed) == []
    assert began < feed.rows("SELECT due FROM digests")[0][0] <= time.time() + DAY
    assert "stopped" in feed.ask(BEN, "!digest off") and feed.rows("SELECT 1 FROM digests") == []


@pytest.mark.parametrize(
    "words",
    [
        "hourly",
        "daily 24:00",
        "daily 9:60",
        "daily soon",
        "daily friday",
        "daily 13pm",
        "daily 9 10",
        "weekly Mars/Base",
        "daily EST",
        "off 9:00",
    ],
)
def test_a_wrong_digest_command_is_explained(sqlite_feed, words):
    assert "Use !digest daily" in sqlite_feed.ask(BEN, f"!digest {words}")
    assert sqlite_feed.rows("SELECT 1 FROM digests") == []


async def test_a_helpers_digest_lists_the_questions_that_have_waited_a_day(feed):
    feed.sync(member(CY), start(ADA, "Why is CI red?", origin_server_ts=int((time.time() - 2 * DAY) * 1000)))
    give(feed, 1, state="unanswered")
    feed.write(roles.set_helper, feed.room_id, CY, is_helper=True)
    for user in (BEN, CY):
        feed.ask(user, "!digest daily")
    await make_digests(feed)
    assert feed.rows("SELECT asker FROM outbox") == [(CY,)]
    [digest] = feed.replies()
    assert "over a day" in digest and "Why is CI red" in digest


async def test_the_rooms_digest_needs_a_moderator_and_holds_only_what_everyone_may_see(feed):
    feed.sync(hide_history(), start(BEN, "A secret."))
    feed.sync(member(CY), start(BEN, "Common knowledge."))
    assert "moderators" in feed.ask(BEN, "!digest daily here")
    feed.ask(ADA, "!digest daily here")
    [digest] = await digested(feed)
    assert listed(digest) == [2] and "secret" not in digest and "1 thread " in digest
    feed.sync(start(BEN, "More."))
    feed.ask(ADA, "!mode private")
    assert await digested(feed) == []


async def test_a_pause_holds_digests_back_and_an_opt_out_deletes_subscriptions(feed):
    feed.sync(start(ADA, "Before the pause."))
    give(feed, 1, state="unanswered")
    feed.ask(BEN, "!digest daily"), feed.ask(BEN, "!follow 1"), feed.ask(ADA, "!mode paused")
    give(feed, 1, state="resolved")
    assert await digested(feed) == await notified(feed) == []
    assert "paused" in feed.ask(BEN, "!digest weekly")
    feed.ask(ADA, "!mode public")
    news, digest = await digested(feed)
    assert "is resolved" in news and listed(digest) == [1]
    give(feed, 1, state="unanswered")
    feed.ask(BEN, "!follow 1"), feed.ask(BEN, "!optout")
    assert feed.rows("SELECT 1 FROM digests UNION SELECT 1 FROM follows") == []
    assert "opted out" in feed.ask(BEN, "!digest daily") and "opted out" in feed.ask(BEN, "!follow 1")


async def test_someone_who_left_the_direct_chat_is_not_invited_again(sqlite_feed):
    sqlite_feed.ask(BEN, "!digest daily")
    for expected in (1, 0):
        sqlite_feed.sync(start(ADA, "News."))
        await make_digests(sqlite_feed)
        assert len(sqlite_feed.replies()) == expected
    assert sqlite_feed.rows("SELECT 1 FROM digests") == []


def test_a_digest_is_made_again_if_a_message_is_redacted_meanwhile(feed):
    feed.sync(said := start(ADA, "A secret."))
    feed.ask(BEN, "!digest daily")
    digest = feed.read(subscriptions.digest_of, feed.room_id, BEN)
    [job] = feed.read(digests.due, feed.services, digest.due)
    draft = feed.read(job.prepare)
    assert "secret" in draft.reply.body.plain
    feed.sync(redact(said))
    feed.write(finish, job, draft)
    assert feed.replies() == [] and feed.read(subscriptions.digest_of, feed.room_id, BEN) == digest


async def test_a_waiting_digest_yields_to_replies_and_is_dropped_when_its_reader_leaves(feed):
    feed.sync(start(ADA, "News."))
    feed.ask(BEN, "!digest daily")
    await make_digests(feed)
    sender, choose = next_to_send(feed)
    assert choose().waiting.priority == posts.Priority.DIGEST
    for _ in range(3):
        sender._reactions.note_sent()
    assert isinstance(choose(), float)
    feed.sync(say(ADA, "!help"))
    _, choose = next_to_send(feed)
    reply = choose()
    assert reply.waiting.asker == ADA
    feed.write(posts.discard, reply.post.id)
    feed.sync(member(BEN, "leave"))
    assert isinstance(choose(), float) and feed.read(posts.waiting, BOT) == []


@pytest.fixture
def asked(feed):
    feed.sync(member(CY), *(questions := [start(ADA, f"How do I rotate log {n}?") for n in (1, 2, 3)]))
    for number in (1, 2):
        assert f"when thread {number}" in feed.ask(CY, f"!follow {number}")
    return questions


def answer(feed, number, question, words="Use logrotate."):
    feed.sync(said := say(BEN, words, question))
    give(feed, number, answer=said["event_id"], state="answered")


async def test_followers_hear_of_an_answer_and_of_the_resolution_once_and_gathered(feed, asked):
    assert await notified(feed) == []
    answer(feed, 1, asked[0]), answer(feed, 2, asked[1]), answer(feed, 3, asked[2])
    [news] = await notified(feed, lively := notifier(feed))
    assert "Thread 1 has an answer" in news and "!unfollow 2" in news and "Thread 3" not in news
    give(feed, 1, state="resolved")
    assert await notified(feed, lively) == []
    [news] = await notified(feed)
    assert "Thread 1 is resolved" in news and "Thread 2" not in news
    answer(feed, 2, asked[1], "Or use savelog.")
    assert await notified(feed) == [] and feed.rows("SELECT thread FROM follows") == [(2,)]
    feed.services.transact(lambda c: c.execute(update(tables.follows).values(told_at=1, recheck_at=2)))
    assert "savelog" in (await notified(feed))[0]


async def test_following_goes_along_with_a_merge(feed, asked):
    feed.ask(ADA, "!merge 1 3"), feed.ask(ADA, "!merge 2 3")
    give(feed, 3, state="unanswered")
    assert await notified(feed) == []
    answer(feed, 3, asked[2])
    [news] = await notified(feed)
    assert news.count("Thread 3 has an answer") == 1
    assert "no longer" in feed.ask(CY, "!unfollow 3") and feed.rows("SELECT 1 FROM follows") == []
    assert "do not follow" in feed.ask(CY, "!unfollow 3") and "no thread 9" in feed.ask(CY, "!follow 9")


async def test_a_guess_is_worded_as_a_guess(feed, asked, monkeypatch):
    def unsure(*arguments):
        view = view_of(*arguments)
        return replace(view, summary=replace(view.summary, answer_confidence=0.5, checked=False))

    view_of = following.view_of
    monkeypatch.setattr(following, "view_of", unsure)
    answer(feed, 1, asked[0])
    [news] = await notified(feed)
    assert "may have an answer" in news and "Possible answer from" in news


async def test_an_answer_that_was_sent_while_the_follower_was_away_stays_hidden(feed, asked):
    feed.sync(hide_history(), member(CY, "leave"))
    answer(feed, 1, asked[0])
    feed.sync(member(CY))
    assert await notified(feed) == []


@pytest.mark.parametrize(
    ("words", "told", "zone", "local"),
    [
        ("daily 9am", "every day at 09:00 (UTC)", "UTC", "09:00"),
        ("daily at 12 a.m.", "every day at 00:00 (UTC)", "UTC", "00:00"),
        ("weekly friday 17:00", "every Friday at 17:00 (UTC)", "UTC", "Fri 17:00"),
        ("09:00 Europe/Berlin", "every day at 09:00 (Europe/Berlin)", "Europe/Berlin", "09:00"),
        (
            "Weekly on Sun, 5.30 PM asia/tokyo",
            "every Sunday at 17:30 (Asia/Tokyo)",
            "Asia/Tokyo",
            "Sun 17:30",
        ),
    ],
)
def test_a_digest_takes_a_day_a_time_and_a_zone(sqlite_feed, words, told, zone, local):
    assert told in sqlite_feed.ask(BEN, f"!digest {words}") and told in sqlite_feed.ask(BEN, "!digest")
    [(due,)] = sqlite_feed.rows("SELECT due FROM digests")
    assert f"{datetime.fromtimestamp(due, ZoneInfo(zone)):%a %H:%M}".endswith(local)
    assert f"08:00 ({zone})" in sqlite_feed.ask(BEN, "!digest daily 8")
