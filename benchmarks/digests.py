"""From sending `!thread` to seeing its answer, at rest and while 1,000 digests are due at once.

python -m benchmarks.digests [ROUNDS]

Each figure stands beside an echo bot's on the same Synapse. Twenty real accounts with direct chats each get a
digest of 50 rooms. Those rooms hold invented messages, and exist only in the bot's database.
"""

import multiprocessing
import statistics
import sys
import time
from contextlib import closing
from dataclasses import replace
from itertools import islice

from sqlalchemy import func, select, update

from benchmarks import synthetic
from benchmarks.round_trip import echo, round_trip
from bot.cli.demo import stage
from bot.cli.demo.person import Person
from bot.cli.demo.processes import wait_until
from bot.cli.demo.script import CHAT
from bot.core.config import load_config
from bot.core.services import open_database
from storage import analyses, messages, people, rooms, subscriptions, tables, threads
from storage.database import Connection
from storage.ids import Position
from storage.messages import StoredMessage
from storage.people import Presence
from storage.subscriptions import Digest

BOT, READERS, ROOMS, MESSAGES = "@unbraid:localhost", 20, 50, 100


def add_room(connection: Connection, number: int, readers: list[str]) -> None:
    room, now = rooms.create(connection, f"Room {number}"), time.time()
    here = rooms.add_matrix_room(connection, f"!invented{number}:localhost", BOT, room_id=room.id)
    people.record(connection, here.id, dict.fromkeys(readers, Presence("join")), room.next_position)
    batch = [
        StoredMessage(
            replace(each, message=replace(each.message, time=now)),
            Position(at),
            each.message.sender,
            "shared",
            here.id,
        )
        for at, each in enumerate(islice(synthetic.chat(1, number), MESSAGES), room.next_position)
    ]
    messages.add(connection, batch, "synthetic")
    threads.grow(connection, batch)
    rooms.change(connection, room.id, next_position=Position(room.next_position + len(batch)))
    for reader in readers:
        subscriptions.save_digest(connection, Digest(room.id, reader, "daily", 0, now + 86_400))


def main(rounds: int = 60) -> None:
    with stage() as ready, closing(open_database(load_config(ready.bot.config_file))) as database:
        parrot, asker = Person(ready.synapse, "echo"), ready.people["Maya"]
        other = ready.visitor.create_room(preset="public_chat")
        for person in (*ready.people.values(), parrot):
            person.join(other)
        for line in CHAT:
            ready.people[line.speaker].say(ready.room, line.text)
        readers = [Person(ready.synapse, f"reader{number}") for number in range(READERS)]
        for reader in readers:
            reader.join(ready.room)
            reader.create_room(is_direct=True, invite=[BOT], preset="private_chat")
        with database.write() as connection:
            for number in range(ROOMS):
                add_room(connection, number, [reader.id for reader in readers])

        def is_analysed() -> bool:
            with database.read() as connection:
                return not analyses.stale(connection, 1)

        def sent() -> int:
            with database.read() as connection:
                return connection.scalar(select(func.count()).where(tables.digests.c.was_sent)) or 0

        wait_until(is_analysed, "the rooms to be analysed")
        process = multiprocessing.Process(
            target=echo, args=(ready.synapse.url, parrot.id, parrot.token), daemon=True
        )
        process.start()
        places = {"echo bot": (other, parrot.id), "!thread": (ready.room, BOT)}

        def measure(label: str) -> None:
            # In turns, so that a busy machine slows both alike.
            times = [[round_trip(asker, *place) for place in places.values()] for _ in range(rounds + 5)]
            for name, column in zip(places, zip(*times[5:], strict=True), strict=True):
                median, tail = statistics.median(column), statistics.quantiles(column, n=20)[-1]
                print(f"{label:9}{name:9} median {median:5.1f} ms   p95 {tail:5.1f} ms", flush=True)

        measure("at rest")
        with database.write() as connection:
            connection.execute(update(tables.digests).values(due=(began := time.time())))
        measure("digests")
        print(f"{sent()} of {READERS * ROOMS} digests were made in those {time.time() - began:.0f} seconds.")
        process.kill()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
