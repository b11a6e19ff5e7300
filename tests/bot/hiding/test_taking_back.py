"""Leaks and losses that random rooms do not reach. All chat is invented."""

import time

import pytest
from sqlalchemy import event as on
from sqlalchemy import update

from bot.core.services import Services
from bot.ingest.events import read_event
from bot.ingest.policy import IngestPolicy, SkipReason
from bot.ingest.timeline import RECOVERED
from bot.notify import digests
from bot.notify.jobs import finish
from bot.notify.loop import Notifier
from bot.threads.refresh import refresh_all
from bot.threads.views import view_of
from models.text import DAY
from storage import exclusions, messages, published, subscriptions, tables
from storage.visibility import OPERATOR, PUBLIC
from tests.bot.commands.chat import Chat, react
from tests.bot.commands.test_digests import next_to_send
from tests.bot.commands.test_suggesting import AGAIN, Room
from tests.bot.history.importing.site import Site, said
from tests.bot.ingest.feed import (
    ADA,
    BEN,
    BOT,
    CY,
    Feed,
    config_for,
    edit,
    hide_history,
    member,
    say,
    start,
    state,
)


def open_history():
    return state("m.room.history_visibility", history_visibility="world_readable")


@pytest.fixture
def public(database_url):
    with Services(config_for(database_url, web={"publish": True})) as services:
        feed = Feed(services)
        feed.sync(open_history(), start(BEN, "Where is the config?"))
        yield feed


def is_published(feed):
    return feed.read(published.includes, feed.room_id)


def view(feed, viewer, number=1):
    return feed.read(view_of, feed.services.analyser, feed.room_id, number, viewer)


@pytest.mark.parametrize("command", ["!mode private", "!mode paused", "!suggest off", None])
async def test_a_waiting_suggestion_is_dropped_once_it_may_not_be_shown(feed, command):
    Room(feed, hide_history(), member(CY), member("@dan:x"))
    feed.sync(start(CY, AGAIN))
    refresh_all(feed.services)
    feed.services.signals.synced.set()
    await Notifier(feed.services).step()
    _, choose = next_to_send(feed)
    assert "--amend" in choose().content["body"]
    feed.sync(say(ADA, command) if command else member("@new:x"))
    choose()
    assert not any("--amend" in each for each in feed.replies())


def test_leaving_ends_publishing_and_only_what_takes_back_runs_from_the_meantime(public):
    public.ask(ADA, "!publish on")
    public.sync(member(BOT, "leave"), say(ADA, "!publish on"), say(BEN, "!optout"), member(BOT))
    assert not is_published(public) and public.texts() == [""]


def test_publish_off_counts_when_it_is_recovered_or_edited_in(public):
    public.ask(ADA, "!publish on")
    public.sync(say(ADA, "!publish off") | {RECOVERED: {"newcomers": [], "visibility": "shared"}})
    assert not is_published(public)
    public.sync(command := say(ADA, "!publish on"))
    assert is_published(public)
    public.sync(edit(ADA, command, "!publish off"))
    assert not is_published(public) and "undo" not in "".join(public.replies())


def test_an_edit_hides_its_message_from_those_who_could_not_see_the_edit(feed):
    feed.sync(open_history(), member(CY), asked := start(BEN, "Where is the config?"), hide_history())
    feed.sync(member(CY, "leave"), start(ADA, "Lunch?"), edit(BEN, asked, "My password is hunter2"))
    feed.sync(member(CY), member("@new:x"))
    assert [bool(view(feed, each)) for each in (ADA, CY, "@new:x", PUBLIC)] == [True, False, False, False]


def test_a_log_in_a_published_room_waits_for_the_operator(tmp_path, database_url):
    site = Site(tmp_path / "site", database_url)
    site.file.write_text(site.file.read_text() + "web.publish = true\n")
    with Services(config_for(site.url, web={"publish": True})) as services:
        feed = Feed(services)
        feed.sync(open_history(), start(BEN, "Where is the config?"), say(ADA, "!publish on"))
        output = site.take([said(1, 1.6e9, "tux", "An old secret")], "--room", feed.room)
        assert f"`unbraid publish --room {feed.room_id}`" in output
        assert view(feed, BEN, 2) and not view(feed, PUBLIC, 2)
        assert "Published 2 messages" in site.run("publish", "--room", feed.room).output
        assert view(feed, PUBLIC, 2)


def test_an_assumed_pause_spares_the_bots_absence_and_can_be_lifted(tmp_path, database_url):
    site = Site(tmp_path / "site", database_url)
    with Services(site.config) as services:
        feed = Feed(services)
        feed.write(lambda connection: connection.execute(update(tables.posts).values(time=1.5e9)))
        feed.write(exclusions.add_pause, feed.room_id, 1.5e9, 1.6e9)
        feed.write(exclusions.add_pause, feed.room_id, 1.61e9, 1.62e9)
        policy = feed.read(IngestPolicy.load, services.config, feed.room_id)
        events = [read_event(say(BEN, "hello", origin_server_ts=int(at * 1000))) for at in (1.55e9, 1.615e9)]
        assert [policy.skip_reason(each, was_away=True) for each in events] == [None, SkipReason.PAUSED]
        log = [said(1, 1.55e9, "tux", "assumed"), said(2, 1.615e9, "tux", "paused")]
        assert "1 from an assumed pause" in site.take(log, "--room", feed.room)
        site.take(log, "--room", feed.room, "--lift-assumed-pause")
        assert feed.texts() == ["assumed"]


def test_an_edit_does_not_hold_up_a_digest(feed):
    chat = Chat(feed)
    chat.ask(ADA, "!digest daily here")
    refresh_all(feed.services)
    feed.write(lambda connection: connection.execute(update(tables.digests).values(due=1)))
    [job] = feed.read(digests.due, feed.services, time.time())
    draft = feed.read(job.prepare)
    feed.sync(edit(ADA, chat.questions[0], "How do I rotate them?"))
    assert feed.write(finish, job, draft)


def test_a_room_digest_takes_no_query_for_each_thread(feed):
    def queries(threads):
        Chat(feed, threads).ask(ADA, "!digest daily here")
        refresh_all(feed.services)
        feed.write(lambda connection: connection.execute(update(tables.digests).values(due=1)))
        [job], made = feed.read(digests.due, feed.services, time.time()), []
        with feed.services.database.read() as connection:
            on.listen(connection, "before_cursor_execute", lambda *_: made.append(1))
            assert job.prepare(connection).reply
        return len(made)

    assert queries(10) + 10 > queries(30)


def test_a_digest_that_a_wrong_clock_put_off_is_due(feed):
    feed.ask(BEN, "!digest daily")
    assert not feed.read(subscriptions.next_due, BOT, time.time())
    assert feed.read(subscriptions.next_due, BOT, time.time() - 3 * DAY)


def test_an_edit_and_a_check_mark_read_little_of_a_long_thread(feed, monkeypatch):
    question = start(ADA, "How do I rotate the logs?")
    replies = [say(BEN, f"Try setting number {n}.", question) for n in range(250)]
    feed.sync(question, *replies)
    refresh_all(feed.services)
    read, load = [], messages._stored
    monkeypatch.setattr(messages, "_stored", lambda *row: read.append(1) or load(*row))
    feed.sync(edit(BEN, replies[5], "Use logrotate."), react(ADA, replies[5], "✅"))
    assert len(read) < 50
    assert view(feed, OPERATOR).summary.answer.text == "Use logrotate."
