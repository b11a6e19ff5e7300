"""Erasure and history visibility in live rooms."""

import time

import pytest

from bot.cli.demo.processes import wait_until
from tests.bot.matrix.world import body, everything, unbraid


def wait_until_redacted(person, room, post):
    wait_until(lambda: not person.event(room, post["event_id"])["content"], "the post to be redacted")


def test_a_redaction_reaches_the_bots_posts_its_files_and_its_log(new_world):
    world = new_world().start()
    ada, ben = world.people("Ada", "Ben")
    room = world.room(ada, ben)
    leaked = ada.say(room, "Why is my password xylophone77 refused?")
    ben.say(room, "You should change it now.", leaked)
    ben.start_thread(room, "Lunch is at noon.")
    ada.edit(room, leaked, "Why is my password xylophone77 or quokka88 refused?")
    direct = world.direct_chat(ben)
    quoting = [(room, ben.ask(room, "!thread 1")), (room, ben.ask(room, "!search password"))]
    quoting.append((direct, ben.ask(direct, "!thread 1 all")))
    unrelated = ben.ask(room, "!thread 2")
    assert all("quokka88" in body(post) for _, post in quoting) and world.on_disk("xylophone77")
    ada.redact(room, leaked)
    for where, post in quoting:
        wait_until_redacted(ben, where, post)
    wait_until(lambda: not world.on_disk("xylophone77") + world.on_disk("quokka88"), "the scrub", seconds=60)
    assert body(ben.event(room, unrelated["event_id"]))
    assert "password" not in everything(ben.ask(room, "!thread 1"))

    # The next scrub is not due yet, so this one is the shutdown's.
    ada.redact(room, ada.say(room, "my token is wombat99"))
    world.catch_up(room)
    assert world.bot.stop() == 0
    assert world.on_disk("wombat99") == world.on_disk("quokka88") == []
    assert world.on_disk(world.account.token) == ["config.toml"]
    assert "Lunch" not in world.bot.log.read_text()


def test_optout_erases_masks_and_keeps_out_until_optin(world):
    ada, ben = world.people("Adalberta", "Ben")
    room, elsewhere = world.room(ada, ben), world.room(ada)
    question = ada.say(room, "How do I rotate the logs?")
    ben.say(room, "Use logrotate.", question)
    ada.say(elsewhere, "hello")
    summary = ben.ask(room, "!thread 1")
    ada.say(room, "!optout")
    ada.say(room, "not for the bot")
    ada.edit(room, question, "nor this")
    wait_until_redacted(ben, room, summary)
    after = everything(ben.ask(room, "!thread 1"))
    assert "logrotate" in after and "Adalberta" not in after and "the logs" not in after
    assert world.stored(room) == ["", "Use logrotate."] and world.stored(elsewhere) == [""]
    assert "adalberta" not in str(world.stored(room, "user_id, sender, name")).lower()
    ada.ask(room, "!optin")
    world.thread_of(ada.say(room, "back"))
    assert world.stored(room) == ["", "Use logrotate.", "back"]


def test_the_operator_erases_a_person_and_a_room_while_the_bot_runs(world):
    ada, ben = world.people("Ada", "Ben")
    room = world.room(ada, ben)
    ada.say(room, "How do I feed a numbat?")
    ben.start_thread(room, "Where do I park the zeppelin?")
    first, second = ben.ask(room, "!thread 1"), ben.ask(room, "!thread 2")
    config = ("--config", world.bot.config_file)
    assert unbraid("erase", "--person", ada.id, *config, input="n\n").returncode == 1 and world.on_disk(
        "numbat"
    )
    assert "Erased 1 " in unbraid("erase", "--person", ada.id, "--yes", *config).stdout
    wait_until_redacted(ben, room, first)
    assert unbraid("erase", "--room", room, "--yes", *config).returncode == 0
    wait_until_redacted(ben, room, second)
    assert world.stored(room) == world.on_disk("numbat") == world.on_disk("zeppelin") == []
    assert world.thread_of(ben.say(room, "a new start")) == 3


def test_messages_go_when_the_retention_time_is_up(new_world):
    world = new_world(storage={"retention_days": 30}).start()
    room = world.room()
    assert "30 days" in body(world.posts(room)[0])
    world.admin.say(room, "an old pangolin", time=time.time() - 31 * 86_400)
    world.thread_of(world.admin.say(room, "recent", time=time.time() - 29 * 86_400))
    world.bot.stop()
    world.start()
    wait_until(lambda: world.stored(room) == ["recent"] and not world.on_disk("pangolin"), "the expiry")


@pytest.mark.parametrize("history", ["joined", "invited"])
def test_a_newcomer_learns_nothing_of_hidden_history(world, history):
    ada, newcomer = world.people("Ada", "New")
    room = world.room(ada, history=history)
    secret = ada.say(room, "Is the codename still bluebird?")
    assert "bluebird" in body(ada.ask(room, "!thread 1"))
    world.admin.invite(room, newcomer)
    meanwhile = ada.start_thread(room, "We are expecting a pelican.")
    newcomer.join(room)
    commands = (
        "!thread 1",
        "!thread 1 all here",
        "!threads",
        "!unanswered",
        "!search codename",
        "!catchup here",
    )
    for command in commands:
        assert "bluebird" not in everything(newcomer.ask(room, command))
    assert "bluebird" not in everything(newcomer.ask(room, "!thread", secret))
    assert ("pelican" in body(newcomer.ask(room, f"!thread {world.thread_of(meanwhile)}"))) == (
        history == "invited"
    )

    ada.say(room, "It is in the wiki now.", secret)
    partial = newcomer.ask(room, "!thread 1")
    assert "1 message," in body(partial) and "bluebird" not in everything(partial)
    count = len(world.posts(room))
    ada.say(room, "!thread 1")
    [whole] = world.wait_for_posts(ada.accept_direct_chat(), 1, ada)
    assert "bluebird" in body(whole) and "invitation" in body(world.wait_for_posts(room, count + 1)[count])


def test_opening_a_rooms_history_does_not_open_what_came_before(world):
    ada, newcomer = world.people("Ada", "New")
    room = world.room(ada, history="joined")
    ada.say(room, "Is the codename still bluebird?")
    world.admin.set_state(room, "m.room.history_visibility", history_visibility="shared")
    ada.start_thread(room, "Welcome, everyone.")
    ada.say(room, "!thread 1")
    world.wait_for_posts(ada.accept_direct_chat(), 1, ada)
    newcomer.join(room)
    assert "Welcome" in body(newcomer.ask(room, "!threads"))
    assert not any("bluebird" in everything(post) for post in world.posts(room))
