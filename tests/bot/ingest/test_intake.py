"""From sync batches to rows, on both databases."""

import json
import logging
import os
import random
import time
from itertools import islice
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bot.core.services import Services
from bot.core.threaders import Threaders
from bot.ingest.timeline import SENT_AT
from bot.matrix.batch import process
from bot.threads.refresh import Refresher, refresh_all
from models.summary import Analysis, State, Summariser
from models.threader import HISTORY, Threader, thread_log
from storage import people
from storage.database import Unavailable
from tests.bot.ingest import strategies
from tests.bot.ingest.feed import (
    ADA,
    BEN,
    BOT,
    Feed,
    config_for,
    edit,
    event,
    member,
    redact,
    say,
    start,
    state,
)
from tests.synthetic import chat


def failures(feed):
    return feed.services.metrics.registry.get_sample_value("unbraid_failures_total", {"part": "event"}) or 0


def invented(count):
    said = (
        threaded.message for threaded in islice(chat(3, 1.7e9, users=[f"@u{n}:x" for n in range(9)]), count)
    )
    return [
        say(each.sender, each.text, event_id=each.id, origin_server_ts=int(each.time * 1000)) for each in said
    ]


@settings(max_examples=40, suppress_health_check=list(HealthCheck), deadline=None)
@given(events=st.lists(strategies.events, min_size=4, max_size=12))
def test_arbitrary_events_are_all_taken_in(feed, events):
    feed.new_room()
    feed.sync(*({**raw, SENT_AT: time.time()} for raw in events))
    feed.sync(say(BEN, "!optin"), say(BEN, "still here"))
    refresh_all(feed.services)
    assert feed.texts()[-1] == "still here" and failures(feed) == 0


def test_a_real_rooms_events_go_through_whole(feed):
    if "UNBRAID_DATA" not in os.environ:
        pytest.skip("UNBRAID_DATA names no data folder")
    with (Path(os.environ["UNBRAID_DATA"]) / "matrix-events/nial.jsonl").open() as lines:
        events = [json.loads(line) for line in lines]
    feed.sync(*events)
    said = [raw for raw in events if "body" in raw["content"] and "m.replace" not in str(raw["content"])]
    expected = [raw["event_id"] for raw in said if raw["content"]["body"].strip()]
    assert [threaded.message.id for threaded in feed.threaded()] == expected and len(expected) > 1700
    assert failures(feed) == 0


def test_what_is_stored_is_what_the_threader_decided(feed):
    feed.sync(*invented(150))
    stored = feed.threaded()
    assert stored == list(thread_log(feed.services.model, [threaded.message for threaded in stored]))


def test_neither_batching_nor_restarts_change_any_result(sqlite_feed):
    feed, chance, events = sqlite_feed, random.Random(1), []
    for said in invented(HISTORY + 150):
        events.append(said)
        earlier = chance.choice(events[-30:])
        if chance.random() < 0.15 and "msgtype" in earlier["content"]:
            events.append(
                chance.choice([redact(earlier), edit(earlier["sender"], earlier, "Why not? Try it.")])
            )
    feed.sync(*events)
    in_one_go = feed.threaded()
    feed.new_room()
    while events:
        count = chance.randint(1, 30)
        feed.sync(*events[:count])
        del events[:count]
        feed.services.threaders = Threaders(feed.services.model, 10)
    assert feed.threaded() == in_one_go
    assert sum(not threaded.message.text for threaded in in_one_go) > 10


def test_a_batch_or_an_event_that_comes_twice_counts_once(feed):
    said, asked = say(ADA, "hello"), say(ADA, "!help")
    batch = feed.sync(said, said, asked)
    assert len(feed.replies()) == 1
    process(feed.services, lambda processor: processor.store(batch))
    feed.sync(said, asked)
    assert feed.texts() == ["hello"] and feed.replies() == []


def test_an_event_that_fails_is_skipped_and_its_words_stay_out_of_the_log(feed, monkeypatch, caplog):
    place = Threader.place

    def fragile(self, some, past):
        if bad := [each.text for each in some if each.id == "$bad"]:
            raise ValueError(*bad)
        return place(self, some, past)

    monkeypatch.setattr(Threader, "place", fragile)
    with caplog.at_level(logging.ERROR):
        feed.sync(say(ADA, "one"), say(ADA, "s3cret", event_id="$bad"), say(ADA, "two"), say(ADA, "!help"))
    assert feed.texts() == ["one", "two"] and len(feed.replies()) == 1
    assert "Skipped $bad: ValueError" in caplog.text and "s3cret" not in caplog.text


def test_an_outage_skips_nothing_and_leaves_no_trace_in_the_window(feed, monkeypatch):
    events = invented(40)
    feed.sync(*events[:20])
    with monkeypatch.context() as patch, pytest.raises(Unavailable):

        def down(*_):
            raise Unavailable("down")

        patch.setattr("storage.commands.first_delivery", down)
        feed.sync(*events[20:], say(ADA, "!help"))
    feed.sync(*events[20:])
    stored = feed.threaded()
    assert len(stored) == 40 and stored == list(thread_log(feed.services.model, [p.message for p in stored]))


def test_a_reply_reaches_a_message_long_out_of_the_window(sqlite_feed):
    first = say(ADA, "An old question?")
    sqlite_feed.sync(first, *(start(BEN, f"other {n}") for n in range(HISTORY + 5)))
    sqlite_feed.sync(say(BEN, "A late answer.", first), say(BEN, "To nothing.", {"event_id": "$unknown"}))
    *_, late, lost = sqlite_feed.threaded()
    assert (late.thread, late.parent, late.origin, lost.origin) == (1, first["event_id"], "reply", "model")


def test_the_latest_edit_wins_and_redacting_it_goes_back(feed):
    said = say(ADA, "original")
    newer = edit(ADA, said, "newer", origin_server_ts=2000, event_id="$b")
    tied = edit(ADA, said, "tied", origin_server_ts=2000, event_id="$a")
    older = edit(ADA, said, "older", origin_server_ts=1000)
    feed.sync(said, newer, older, tied, edit(BEN, said, "forged"))
    for gone, expected in ((None, "newer"), (newer, "tied"), (older, "tied"), (tied, "original")):
        feed.sync(*([redact(gone)] if gone else []))
        assert feed.texts() == [expected]


def test_a_redaction_takes_the_edits_along_and_no_edit_undoes_it(feed):
    said = say(ADA, "original")
    changed = edit(ADA, said, "changed")
    feed.sync(said, changed, redact(said), edit(ADA, said, "back again"), redact(changed))
    assert feed.texts() == [""]
    assert feed.rows("SELECT * FROM edits") == feed.rows("SELECT * FROM sentences") == []
    assert "no thread 1" in feed.ask(BEN, "!thread 1")


def test_an_edit_changes_the_moves_and_the_summary_but_not_the_thread(feed):
    said = start(ADA, "Good morning.")
    feed.sync(start(BEN, "hello"), said, edit(ADA, said, "How do I install the printer driver?"))
    threaded = feed.threaded()[1]
    assert (threaded.thread, [sentence.move for sentence in threaded.sentences]) == (2, ["K2"])
    assert "printer driver" in feed.ask(BEN, "!unanswered")


def test_a_mistyped_command_that_is_mended_runs_once_and_leaves_its_thread(feed):
    question, other = start(ADA, "How do I rotate the logs?"), start(BEN, "Lunch is at noon.")
    typo = say(BEN, "!thraed", question)
    feed.sync(question, other, typo, edit(ADA, typo, "!optout"), edit(BEN, typo, "!thread"))
    [reply] = feed.replies()
    assert reply.startswith("Thread 1 ") and "1 message," in reply
    feed.sync(edit(BEN, typo, "!thread"))
    assert feed.replies() == [] and feed.texts() == ["How do I rotate the logs?", "Lunch is at noon.", ""]


def test_a_stale_command_gets_no_answer_but_a_stale_optout_holds(feed):
    long_ago = {SENT_AT: time.time() - 3600}
    feed.sync(
        say(ADA, "hello"), say(ADA, "!thread", **long_ago), say(ADA, "!optout", **long_ago), say(ADA, "more")
    )
    assert feed.replies() == [] and feed.texts() == [""]


@pytest.mark.parametrize(
    ("create", "levels", "moderators"),
    [
        ({"room_version": "12", "additional_creators": [BEN]}, {"users": {}}, [True, True]),
        ({"room_version": "11"}, None, [True, False]),
        ({"room_version": "6"}, {"users": {BEN: "50"}}, [False, True]),
        ({"room_version": "10"}, {"users": {ADA: 49}, "users_default": 50}, [False, True]),
    ],
)
def test_who_is_a_moderator(tmp_path, create, levels, moderators):
    with Services(config_for(f"sqlite:///{tmp_path}/db")) as services:
        feed = Feed(services)
        feed.room = "!versioned:x"
        power = [state("m.room.power_levels", **levels)] if levels else []
        feed.sync(state("m.room.create", **create), *power, member(ADA), member(BEN), member(BOT))
        assert [feed.read(people.is_moderator, 2, user) for user in (ADA, BEN)] == moderators


def test_a_flood_stops_being_answered_and_identical_requests_share_a_reply(feed):
    feed.sync(*(say(ADA, f"!thread {number}") for number in range(1, 60)), say(BEN, "!help"))
    assert len(feed.replies()) == 30 + 1
    feed.sync(say(ADA, "!help"), say(BEN, "!help"), say(ADA, "!help"))
    assert len(feed.replies()) == 1


def test_a_message_that_only_looks_like_a_post_confirms_nothing(feed):
    feed.sync(say(ADA, "!help"))
    [(transaction,)] = feed.rows("SELECT transaction_id FROM posts JOIN outbox ON post_id = id")
    feed.sync(event(BEN, "m.room.message", {"body": "x", "org.unbraid.post": transaction}))
    assert len(feed.replies()) == 1


def test_a_crash_in_summarising_relabels_no_thread(sqlite_feed, monkeypatch, caplog):
    feed, question = sqlite_feed, start(ADA, "How do I rotate the logs?")
    feed.sync(question)
    refresh_all(feed.services)
    feed.sync(say(BEN, "Use logrotate.", question))
    monkeypatch.setattr(Summariser, "analyse", lambda *_: 1 / 0)
    refresh_all(feed.services)
    assert feed.rows("SELECT state, stale FROM threads") == [("unanswered", False)]
    assert "Cannot summarise thread 1" in caplog.text


async def test_a_new_model_reads_stored_threads_in_the_background_and_keeps_corrections(feed, monkeypatch):
    feed.sync(
        start(ADA, "How do I rotate the logs?"), start(BEN, "Why is the build red?"), say(ADA, "!resolve 1")
    )
    refresh_all(feed.services)
    feed.services.analyser.version = "newer"
    monkeypatch.setattr(Summariser, "analyse", lambda *_: Analysis(State.DISCUSSION))
    await Refresher(feed.services).step()
    assert feed.rows("SELECT state FROM threads ORDER BY number") == [("resolved",), ("discussion",)]
    assert feed.rows("SELECT DISTINCT model FROM analyses") == [("newer",)]
    monkeypatch.setattr(Summariser, "analyse", lambda *_: 1 / 0)
    feed.services.analyser._recent.clear()
    feed.replies()
    assert "discussion" in feed.ask(BEN, "!threads")
