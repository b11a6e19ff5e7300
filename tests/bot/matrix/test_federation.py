"""Rooms on another server, and the holes that an outage leaves in the bot's own server's copy of them.

All tests share one outage. Paging backwards makes a server fill a hole, so they leave that to the bot.
"""

from contextlib import ExitStack, suppress
from types import SimpleNamespace

import pytest
from sqlalchemy import update

from bot.cli.demo.processes import wait_until
from bot.matrix.transport import Refused
from storage import messages, rooms, tables
from tests.bot.matrix.federation import federating_pair
from tests.bot.matrix.world import Member, World, body, unbraid

BEFORE, AFTER = "before the outage", "after the outage"


def numbered(count, start=0):
    return [f"message {number}" for number in range(start, start + count)]


def start(*servers):
    for server in servers:
        server.launch()
    for server in servers:
        server.wait_until_ready()


def wait_for_event(person, room, event_id):
    def has_arrived():
        with suppress(Refused):
            return person.event(room, event_id)

    wait_until(has_arrived, "the event to reach the other server")


def wait_for_texts(world, room, expected):
    with suppress(Exception):
        wait_until(lambda: sorted(world.stored(room)) == sorted(expected), "the hole to be filled", 40)
    assert sorted(world.stored(room)) == sorted(expected)


def seen_by(world, room, person):
    with world.database.read() as connection:
        room_id = rooms.find_matrix_room(connection, room).room_id
        ids = [each.message.id for each in messages.every(connection, room_id) if not each.erased]
        found = (messages.find(connection, room_id, event_id, person.id) for event_id in ids)
        return [each.message.text for each in found if each]


def backfill(world, room):
    result = unbraid("backfill", "--room", room, "--config", world.bot.config_file)
    assert result.returncode == 0, result.stderr


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    folder = tmp_path_factory.mktemp("federation")
    home, remote = federating_pair(folder)
    with ExitStack() as stack:
        for server in (home, remote):
            stack.callback(server.stop, kill=True)
        start(home, remote)
        worlds = {name: World(home, folder / name) for name in ("running", "stopped", "unstarted")}
        for world in worlds.values():
            stack.callback(world.close)
        start(worlds["running"].bot, worlds["stopped"].bot)
        people = {name.lower(): Member(remote, name) for name in ("Ada", "Ben", "Cy")}
        yield SimpleNamespace(home=home, remote=remote, **worlds, **people)
    for name in ("running", "stopped"):
        assert "Please report" not in worlds[name].bot.log.read_text()


@pytest.fixture(scope="module")
def outage(net):
    """The bot's server is down while people talk, and the other is restarted before it comes back."""
    ada, ben, cy, running, stopped = net.ada, net.ben, net.cy, net.running, net.stopped

    def shared_room(world, *people, **options):
        room = world.empty_room(**options) if world is net.unstarted else world.room(**options)
        for person in (ada, *people):
            person.call("POST", "join", room, via=net.home.server_name)
        wait_for_event(world.admin, room, first := ada.say(room, BEFORE))
        return room, first

    (hole, _), (split, _) = shared_room(running, cy, history="joined"), shared_room(running)
    (unfetched, _), (long, redacted) = shared_room(stopped, history="joined"), shared_room(net.unstarted)
    question, secret = ada.say(hole, "How do I feed a newt?"), ada.say(hole, "my password")
    running.thread_of(secret)
    wait_until(lambda: stopped.stored(unfetched), "the first message")
    stopped.bot.stop()
    net.unstarted.account.join(long)
    backfill(net.unstarted, long)
    net.home.stop(kill=True)

    ada.redact(hole, secret)
    ada.edit(hole, question, "How do I feed an axolotl?")
    for number, words in enumerate(numbered(120)):
        if number == 30:
            cy.leave(hole)
            ben.join(hole)
        ada.say(hole, words, question)
    ada.redact(long, redacted)
    for room, count in ((split, 30), (unfetched, 20), (long, 230)):
        for words in numbered(count):
            ada.say(room, words)
    net.remote.stop(kill=True)

    start(net.home)
    running.thread_of([running.admin.say(split, words) for words in numbered(45, start=100)][-1])
    start(net.remote)
    for world, room in ((running, hole), (running, split), (stopped, unfetched), (net.unstarted, long)):
        wait_for_event(world.admin, room, ada.say(room, AFTER))
    return SimpleNamespace(hole=hole, split=split, unfetched=unfetched, long=long)


def test_a_remote_room_is_joined_and_its_history_is_read(net):
    world, ada = net.running, net.ada
    room = ada.create_room(preset="public_chat", power_level_content_override={"invite": 0})
    question = ada.say(room, "How do I rotate the logs?")
    world.admin.call("POST", "join", room, via=net.remote.server_name)
    world.bring_bot(room)
    assert "rotate the logs" in body(ada.ask(room, "!thread", question))


def test_a_hole_is_filled_in_order_with_its_redactions_and_edits(net, outage):
    expected = [BEFORE, "How do I feed an axolotl?", "", *numbered(120), AFTER]
    wait_for_texts(net.running, outage.hole, expected)
    assert net.running.stored(outage.hole) == expected
    threads = net.running.stored(outage.hole, "messages.thread")
    assert set(threads[3:-1]) == {threads[1]}


def test_a_hole_is_for_those_who_were_there(net, outage):
    wait_until(lambda: AFTER in net.running.stored(outage.hole), "the hole to be filled")
    assert seen_by(net.running, outage.hole, net.ben) == [*numbered(90, start=30), AFTER]
    assert seen_by(net.running, outage.hole, net.cy)[2:] == numbered(30)


def test_late_events_are_found_among_those_that_the_bots_own_server_had(net, outage):
    wait_for_texts(net.running, outage.split, [BEFORE, *numbered(45, start=100), *numbered(30), AFTER])


def test_backfill_fills_a_hole_that_takes_the_server_several_requests(net, outage):
    backfill(net.unstarted, outage.long)
    assert net.unstarted.stored(outage.long) == ["", *numbered(230), AFTER]


def test_a_hole_that_cannot_be_fetched_yet_is_searched_again_after_a_restart(net, outage):
    world, room = net.stopped, outage.unfetched
    net.remote.stop(kill=True)
    world.start()
    [newcomer] = world.people("New")
    newcomer.join(room)
    world.thread_of(newcomer.say(room, "hello"))
    world.bot.stop()
    assert "message 0" not in world.stored(room)
    start(net.remote)
    with world.database.write() as connection:
        assert connection.execute(update(tables.holes).values(due=0)).rowcount == 1
    world.start()
    wait_for_texts(world, room, [BEFORE, *numbered(20), AFTER, "hello"])
    assert seen_by(world, room, newcomer) == ["hello"] and len(seen_by(world, room, net.ada)) == 23
