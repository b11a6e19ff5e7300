"""Chat and commands while the bot is killed at random, and the homeserver and the database go away.

UNBRAID_LONG=1 runs the full form: 2,000 events and 50 kills.
"""

import os
import random
import resource
import time
from collections import Counter, defaultdict
from contextlib import contextmanager

import pytest

from bot.cli.demo.processes import wait_until
from bot.core.json_fields import text_at
from models.message import Message
from models.threader import thread_log
from storage import messages, rooms
from tests.synthetic import chat

EVENTS, KILLS = (2000, 50) if os.environ.get("UNBRAID_LONG") else (120, 4)


class Storm:
    def __init__(self, world):
        self.world, self.chance = world, random.Random(5)
        self.people = {person.id: person for person in world.people(*(f"Person{n}" for n in range(8)))}
        self.rooms = [world.room(*self.people.values()) for _ in range(2)]
        self.lines = chat(7, time.time() - 40 * EVENTS, users=list(self.people))
        self.said, self.asked = defaultdict(list), defaultdict(list)

    def send(self, count, commands=0.12):
        for _ in range(count):
            room, line = self.chance.choice(self.rooms), next(self.lines).message
            person, said = self.people[line.sender], self.said[room]
            if self.chance.random() < commands:
                # No two alike, since those could share one reply.
                self.asked[room].append(person.say(room, f"!thread {len(self.asked[room]) + 1}"))
                continue
            reply_to = self.chance.choice(said).id if said and self.chance.random() < 0.1 else None
            moment = round(line.time * 1000) / 1000
            event_id = person.say(room, line.text, reply_to, time=moment)
            said.append(Message(event_id, moment, person.id, line.text, person.name, reply_to=reply_to))

    def kill_and_restart(self, count):
        """Most kills fall while a command is being handled; some while the bot starts and catches up."""
        bot, before = self.world.bot, self.chance.randrange(count - 1)
        if self.chance.random() < 0.8:
            bot.wait_until_ready()
        self.send(before)
        self.send(1, commands=1)
        time.sleep(self.chance.uniform(0, 0.08))
        bot.stop(kill=True)
        bot.launch()
        self.send(count - 1 - before)

    def replies(self, room):
        events, page = [], {"end": ""}
        while "end" in page:
            start = {"from": page["end"]} if page["end"] else {}
            page = self.world.admin.call("GET", "rooms", room, "messages", dir="b", limit=1000, **start)
            events += page["chunk"]
        posts = [
            each for each in events if each["sender"] == self.world.account.id and "body" in each["content"]
        ]
        return Counter(
            text_at(post, "content", "m.relates_to", "m.in_reply_to", "event_id") for post in posts
        )


@contextmanager
def database_away(world, request):
    if world.database.file:
        pid, unlimited = world.bot.process.pid, resource.RLIM_INFINITY
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, unlimited))
        yield
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    else:
        postgres = request.getfixturevalue("postgres")
        postgres.stop()
        try:
            yield
        finally:
            postgres.start()


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="a full disk is staged with Linux's prlimit")
def test_nothing_is_lost_or_done_twice(new_world, own_synapse, database_url, model, request, tmp_path):
    synapse = own_synapse(database={"name": "sqlite3", "args": {"database": str(tmp_path / "synapse.db")}})
    world = new_world(synapse, storage={"url": database_url}).start()
    storm, each_round = Storm(world), EVENTS // (KILLS + 2)

    def wait_until_failing():
        wait_until(lambda: world.bot.get("/healthz")[0] == 503, "the health check to fail")

    for kill in range(KILLS):
        storm.kill_and_restart(each_round)
        if kill == KILLS // 3:
            world.bot.wait_until_ready()
            with database_away(world, request):
                storm.send(each_round)
                wait_until_failing()
            world.bot.wait_until_ready()
        if kill == 2 * KILLS // 3:
            world.bot.wait_until_ready()
            storm.send(EVENTS - each_round * (KILLS + 1) - 1)
            storm.send(1, commands=1)
            synapse.stop(kill=True)
            wait_until_failing()
            synapse.launch()
            synapse.wait_until_ready()
            world.bot.wait_until_ready()

    for room in storm.rooms:
        last = world.admin.say(room, "!help")
        wait_until(lambda room=room, last=last: last in storm.replies(room), "the last answer")
        wait_until(lambda: not world.rows("SELECT 1 FROM outbox"), "the outbox to empty")
        greeting = ""
        assert storm.replies(room) == Counter([greeting, *storm.asked[room], last])
        with world.database.read() as connection:
            room_id = rooms.find_matrix_room(connection, room).room_id
            stored = [each.threaded for each in messages.every(connection, room_id)]
        assert stored == list(thread_log(model, storm.said[room]))
    assert sum(len(storm.said[room]) + len(storm.asked[room]) for room in storm.rooms) == EVENTS
