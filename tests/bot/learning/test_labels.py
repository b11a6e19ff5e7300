"""Thread 1 is question ← answer ← thanks, and question ← aside ← retort. Thread 2 is other ← reply."""

import itertools
import time

import pytest
from sqlalchemy import text

from bot.learning import training
from models.adapt.evidence import Label, Source
from models.message import Message
from storage import erasure, people, posts, ratings
from storage.visibility import OPERATOR
from tests.bot.learning.invented import store
from tests.bot.web.site import ADA, BEN, BOT, CY, MOD, SECOND_MOD

_numbers = itertools.count()


def corrected(message, earlier, by=MOD):
    return Label(message, earlier, Source.CORRECTION, by)


def rated(message, earlier, by=ADA):
    return Label(message, earlier, Source.RATING, by)


@pytest.fixture
def guessed(room, chat):
    """The same chat, as if the model had made each link."""
    these = "SELECT position FROM messages WHERE room_id = :room"
    guess = text(f"UPDATE links SET origin = 'model' WHERE position IN ({these})")
    room.site.write(lambda c: c.execute(guess, {"room": room.id}))
    return chat


def summary(room, number, *, left_out=(), sent=True):
    shown = {each.position: each.message.id not in left_out for each in room.view(number).messages}
    name = f"summary{next(_numbers)}"
    about = {"room_id": room.id, "thread": number, "model": "first", "event_id": f"${name}" if sent else None}
    return room.site.write(lambda c: posts.add(c, name, BOT, shown, **about))


def rate(room, post, value, by=ADA, scale=ratings.Scale.GROUPING):
    room.site.write(
        lambda c: ratings.vote(c, f"$rating{next(_numbers)}", post, by, scale, value, time.time())
    )


def test_a_move_links_to_the_new_thread_until_it_is_undone(room, chat, training_set):
    move = room.correct("move", 1, [chat.aside, chat.retort], 2)
    assert training_set().labels == [corrected(chat.aside, chat.other), corrected(chat.retort, chat.reply)]
    room.correct("undo", move.id)
    assert training_set().labels == []


def test_a_message_moved_ahead_of_a_thread_becomes_its_start(room, chat, training_set):
    room.correct("move", 1, [chat.question], 2)
    assert training_set().labels == [corrected(chat.question, None), corrected(chat.other, chat.question)]


def test_a_split_starts_a_thread(room, chat, training_set):
    room.correct("split", 1, [chat.aside, chat.retort])
    assert training_set().labels == [corrected(chat.aside, None), corrected(chat.retort, chat.aside)]


@pytest.mark.parametrize("threads", [(1, 2), (2, 1)])
def test_a_merge_speaks_only_of_the_seam(room, chat, training_set, threads):
    room.correct("merge", *threads)
    assert training_set().labels == [corrected(chat.other, chat.question)]


def test_a_later_correction_overrules_an_earlier(room, chat, training_set):
    room.correct("move", 1, [chat.aside], 2, by=CY)
    assert training_set().labels == [corrected(chat.aside, chat.other, CY)]
    room.correct("split", 2, [chat.aside], by=SECOND_MOD)
    assert training_set().labels == [corrected(chat.aside, None, SECOND_MOD)]
    room.correct("merge", 3, 1)
    assert training_set().labels == [corrected(chat.aside, chat.answer)]


def test_nobody_slips_a_message_into_a_moderators_label(room, chat, training_set):
    room.correct("move", 1, [chat.thanks], 2)
    room.correct("move", 1, [chat.retort], 2, by=BEN)
    assert training_set().labels == [
        corrected(chat.retort, chat.reply, BEN),
        corrected(chat.thanks, chat.reply),
    ]


def test_a_confirmation_covers_what_the_thread_held_then(room, guessed, training_set):
    room.correct("confirm", 2, by=OPERATOR)
    room.correct("rename", 1, "No label")
    room.say(BEN, "Same here.", guessed.reply)
    assert training_set().labels == [
        corrected(guessed.other, None, ""),
        corrected(guessed.reply, guessed.other, ""),
    ]


def test_a_good_rating_covers_what_the_rater_could_read(room, guessed, training_set):
    for _twice in range(2):
        rate(room, summary(room, 1, left_out=[guessed.aside, guessed.retort]), 4)
    room.say(BEN, "You are welcome.", guessed.thanks)
    assert training_set().labels == [
        rated(guessed.question, None),
        rated(guessed.answer, guessed.question),
        rated(guessed.thanks, guessed.answer),
    ]


def test_a_rating_adds_nothing_to_links_that_people_made(room, chat, training_set):
    rate(room, summary(room, 1), 5)
    assert training_set().labels == []


@pytest.mark.parametrize("why", ["middling", "thumb", "unsent", "disputed", "corrected", "opted out"])
def test_ratings_that_teach_nothing(room, guessed, training_set, why):
    rater, post = f"@rater{room.id}:test", summary(room, 2, sent=why != "unsent")
    if why == "opted out":
        room.site.write(lambda c: people.opt_out(c, rater))
    rate(
        room,
        post,
        3 if why == "middling" else 5,
        rater,
        ratings.Scale("useful" if why == "thumb" else "grouping"),
    )
    if why == "disputed":
        rate(room, summary(room, 2), 2, BEN)
    if why == "corrected":
        room.correct("split", 2, [guessed.reply])
    assert [label for label in training_set().labels if label.source is Source.RATING] == []


def test_an_erased_message_is_in_no_lesson_and_the_next_one_is_no_start(room, guessed, training_set):
    rate(room, summary(room, 1, left_out=[guessed.aside, guessed.retort]), 5)
    room.redact(guessed.question)
    found = training_set()
    assert found.labels == [rated(guessed.thanks, guessed.answer)]
    assert [message.id for message in found.messages] == list(guessed[1:])


def test_someone_who_opts_out_takes_their_corrections_along(room, chat, training_set):
    leaver = f"@leaver{room.id}:test"
    room.join(leaver)
    room.set_moderators(leaver)
    room.say(leaver, "Is anybody here?")
    room.correct("merge", 2, 1, by=leaver)
    room.site.write(lambda c: erasure.erase_person(c, leaver))
    found = training_set()
    assert (found.labels, [message.id for message in found.messages]) == ([], list(chat))


def test_only_the_latest_messages_are_read(room, guessed, training_set, monkeypatch):
    monkeypatch.setattr(training, "MOST_MESSAGES", 4)
    monkeypatch.setattr(training, "_PAGE", 3)
    room.correct("confirm", 1)
    found = training_set()
    assert [message.id for message in found.messages] == list(guessed[3:])
    assert found.labels == [
        corrected(guessed.retort, guessed.aside),
        corrected(guessed.thanks, guessed.retort),
    ]


def test_imported_commands_and_posts_are_no_chat(room, training_set):
    lines = [(ADA, "!thread 4"), (BOT, "Thread 4 · resolved"), (ADA, "!important is bad CSS")]
    store(room.site.services, room.id, [Message(f"${at}", at, *line) for at, line in enumerate(lines)])
    assert [message.text for message in training_set().messages] == ["!important is bad CSS"]


def test_a_relay_is_one_person_unless_it_is_a_configured_bridge(site, room, training_set):
    senders = ["tux via @relay:test", "gnu via @relay:test", "kit via @bridge:test", ADA]
    store(site.services, room.id, [Message(f"${who}", 1, who, "hello") for who in senders])
    trusting = type(site.config).model_validate(
        {**dict(site.config), "learning": {"bridges": "@bridge:test"}, "web": {}}
    )
    plain = training_set()
    assert plain.accounts.keys() == set(senders[:3])
    found = training.read(site.services.database, trusting, plain.base, plain.attempt)
    assert found.accounts == dict.fromkeys(senders[:2], "@relay:test")
