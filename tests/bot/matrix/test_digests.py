"""Digests and following on a real Synapse."""

import time
from itertools import count

import pytest
from sqlalchemy import update

from bot.cli.demo.processes import wait_until
from storage import tables
from tests.bot.matrix.test_encryption import device  # noqa: F401
from tests.bot.matrix.world import body, everything

_moments = count(1)


@pytest.fixture
def bot(world):
    """A burst of replies shows the bot that this homeserver does not limit its rate, so no digest waits."""
    room = world.room()
    for number in range(15):
        world.admin.say(room, f"!thread {number + 1}")
    world.catch_up(room)
    return world


def bring_digests_due(world):
    with world.database.write() as connection:
        connection.execute(update(tables.digests).values(due=next(_moments)))


def wait_for_digests(world):
    waiting = "SELECT 1 FROM digests WHERE due < 1000 UNION SELECT 1 FROM outbox"
    wait_until(lambda: not world.rows(waiting), "the digests")


def subscribed(world, room, person, command):
    direct = world.direct_chat(person)
    person.say(room, command)
    world.wait_for_posts(direct, 1, person)
    return direct


def test_digests_and_notifications_tell_only_what_matrix_shows(bot):
    # Half a day away, so that no digest falls due by itself during the test.
    at = time.strftime("%H:%M", time.gmtime(time.time() + 12 * 3600))
    ada, ben, leaver, late = bot.people("Ada", "Ben", "Leaver", "Late")
    room = bot.room(ada, ben, leaver, history="joined")
    question = ada.start_thread(room, "How do I rotate the bluebird logs?")
    number = bot.thread_of(question)
    chats = {person: subscribed(bot, room, person, f"!follow {number}") for person in (ben, leaver)}
    for person, chat in chats.items():
        assert f"every day at {at}" in body(person.ask(chat, f"digest daily {at}"))
    late.join(room)
    chats[late] = subscribed(bot, room, late, f"!digest weekly {at}")
    assert "every day" in body(bot.admin.ask(room, f"!digest daily {at} here"))
    leaver.leave(room)
    ada.start_thread(room, "The wiki has moved.")
    answer = bot.admin.say(room, "Use logrotate for that.", question)
    ada.ask(room, "!resolve", answer)
    wait_until(lambda: any("is resolved" in body(post) for post in bot.posts(chats[ben], ben)), "the news")
    bring_digests_due(bot)
    wait_for_digests(bot)

    news, digest = bot.posts(chats[ben], ben)[-2:]
    assert "logrotate" in body(news) and news["content"]["m.mentions"] == {}
    assert all(words in body(digest) for words in ("Daily digest", "logrotate", "wiki", "!digest off"))
    for post in (bot.posts(chats[late], late)[-1], bot.posts(room)[-1]):
        assert "digest of" in body(post) and "wiki" in body(post) and "bluebird" not in everything(post)
    assert len(bot.posts(chats[leaver], leaver)) == 2

    bot.admin.redact(room, answer)
    wait_until(
        lambda: not any("logrotate" in everything(post) for post in bot.posts(chats[ben], ben)), "redactions"
    )


def test_an_encrypted_rooms_digest_goes_only_to_an_encrypted_chat(bot, device):  # noqa: F811
    ada, ben = device(bot, "Ada"), device(bot, "Ben")
    room = bot.room(ada.person, ben.person, encrypted=True)
    plain = bot.direct_chat(ben.person)
    ada.say(room, "Is the codename still bluebird?")
    assert "every day at 09:00" in body(ben.person.ask(plain, "digest daily"))
    wait_until(lambda: bot.stored(room), "the message")
    bring_digests_due(bot)
    chat = ben.person.accept_direct_chat()
    assert "bluebird" in ben.read(chat, bot.wait_for_posts(chat, 1, ben.person)[0])
    assert len(bot.posts(plain, ben.person)) == 1


def test_a_digest_that_fell_due_during_downtime_goes_out_once(new_world):
    world = new_world().start()
    [ada] = world.people("Ada")
    room = world.room(ada)
    chat = subscribed(world, room, ada, "!digest daily")
    world.bot.stop(kill=True)
    world.admin.start_thread(room, "The wiki has moved.")
    bring_digests_due(world)
    world.start()
    assert "wiki" in body(world.wait_for_posts(chat, 2, ada)[-1])
    world.bot.stop(kill=True)
    world.start()
    world.catch_up(room)
    wait_for_digests(world)
    assert len(world.posts(chat, ada)) == 2
