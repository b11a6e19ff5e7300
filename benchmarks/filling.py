"""Invented rooms, written without the models. `python -m benchmarks.filling URL SIZE` stores a large one."""

import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from itertools import islice

import numpy as np

from benchmarks.common import BOT
from bot.core.analyser import Analyser
from models.message import ThreadedMessage
from models.search.encoder import WIDTH, SearchEncoder, Vector
from models.search.indexing import entries_of
from models.summary import Analysis, Standing, State, Summariser
from models.summary.values import Excerpt
from storage import analyses, messages, people, rooms, threads
from storage.analyses import Refreshed, StoredAnalysis
from storage.database import Connection, Database, chunks
from storage.ids import MatrixRoomKey, Position, RoomId
from storage.messages import StoredMessage
from storage.people import Presence
from storage.rooms import Room
from storage.visibility import OPERATOR
from tests.synthetic import USERS, chat

ROOM, MODERATOR = "!large:localhost", USERS[0]


def append(
    connection: Connection,
    room_id: RoomId,
    here: MatrixRoomKey | None,
    said: Iterable[ThreadedMessage],
    history: str = "shared",
) -> None:
    room = rooms.lock(connection, room_id)
    position, thread, sequence = room.next_position, room.next_thread, room.next_sequence
    stored = (
        StoredMessage(each, Position(at), each.message.sender, history, here)
        for at, each in enumerate(said, position)
    )
    while batch := list(islice(stored, 10_000)):
        messages.add(connection, batch, "synthetic")
        threads.grow(connection, batch)
        position = Position(batch[-1].position + 1)
        thread = max(thread, *(each.thread + 1 for each in batch))
        sequence = max([sequence, *(part.sequence + 1 for each in batch for part in each.threaded.sentences)])
    rooms.change(connection, room_id, next_position=position, next_thread=thread, next_sequence=sequence)


def fill(database: Database, count: int, history: str = "shared") -> RoomId:
    """One room that ends about now."""
    with database.write() as connection:
        room = rooms.create(connection, "Large")
        power = {MODERATOR: 100}
        matrix_room = rooms.add_matrix_room(
            connection, ROOM, BOT, room_id=room.id, listening=True, power=power
        )
        everyone = {user: Presence("join", user[1:].partition(":")[0].title()) for user in [BOT, *USERS]}
        people.record(connection, matrix_room.id, everyone, room.next_position)
        append(connection, room.id, matrix_room.id, islice(chat(1, time.time() - 30 * count), count), history)
        _analyse(connection, room.id)
        if not database.file:
            # As autovacuum would have, long before a real room grew this large.
            connection.exec_driver_sql("ANALYZE")
    return room.id


def large_room(database: Database, url: str, count: int, history: str = "shared") -> Room:
    """The first room. An empty database is filled by another process, whose memory does not count."""
    with database.read() as connection:
        is_empty = not rooms.every(connection)
    if is_empty:
        subprocess.run([sys.executable, "-m", "benchmarks.filling", url, str(count), history], check=True)
    with database.read() as connection:
        return rooms.every(connection)[0]


class _InventingEncoder(SearchEncoder):
    """Random vectors. A search takes as long with them as with real ones."""

    def __init__(self) -> None:
        self._chance = np.random.default_rng(1)

    def encode(self, text: str) -> Vector:
        return self._chance.integers(-127, 128, WIDTH, np.int8)


def _analyse(connection: Connection, room_id: RoomId) -> None:
    """Store an invented analysis and invented vectors for each thread, since the models would take hours."""
    analyser, encoder = Analyser(Summariser.load()), _InventingEncoder()
    for some in chunks(threads.numbers(connection, room_id)):
        held, results = messages.of_threads(connection, room_id, some, OPERATOR), []
        for row in threads.numbered(connection, room_id, some):
            thread = [each.threaded for each in held[row.number]]
            first, last = thread[0].message, thread[-1].message
            analysis = Analysis(
                State.UNANSWERED, question=first.id, title=Excerpt(first.id, 0, min(40, len(first.text)))
            )
            if first is not last:
                state = State.ANSWERED if row.number % 3 else State.RESOLVED
                analysis = replace(analysis, state=state, answers=((last.id,),), answer_confidence=0.9)
            stored = StoredAnalysis(analyser.version, analyser.digest(thread), analysis.to_json())
            standing = Standing(analysis.state, first.time, last.time if analysis.answers else None)
            entries = entries_of(thread, None, encoder)
            results.append(Refreshed(row, stored, standing, entries, encoder.encode("").tobytes()))
        analyses.save(connection, room_id, results)


if __name__ == "__main__":
    with closing(Database(sys.argv[1])) as large:
        large.migrate()
        fill(large, int(sys.argv[2]), *sys.argv[3:])
