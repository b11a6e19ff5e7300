"""Invented chat, and a database with a million messages of it, for the benchmarks.

python -m benchmarks.synthetic sqlite:////tmp/large.db [MESSAGES]
"""

import itertools
import random
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np
from sqlalchemy import text

from bot.core.analyser import Analyser
from models.message import Message, Move, Origin, Sentence, ThreadedMessage
from models.search.encoder import WIDTH, SearchEncoder, Vector
from models.search.indexing import entries_of
from models.summary import Analysis, Standing, State, Summariser
from models.summary.values import TitleSpan
from storage import analyses, messages, people, rooms, threads
from storage.analyses import Refreshed, StoredAnalysis
from storage.database import Connection, Database, chunks
from storage.messages import StoredMessage
from storage.people import Presence
from storage.search import IndexedThread, Readership
from storage.visibility import OPERATOR

BOT = "@unbraid:localhost"
ROOM = "!large:localhost"
USERS = [f"@user{number}:localhost" for number in range(2000)]
MODERATOR = USERS[0]

_EVERYDAY = (
    "the to it is a in and you that with on for not this error build file run install version use have "
    "works config server try update package set test when after log path python docker change data port"
)
_SYLLABLES = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]
WORDS = _EVERYDAY.split() + ["".join(parts) for parts in itertools.product(_SYLLABLES, repeat=3)][::7]
"""Commonest first. They are drawn by Zipf's law, as in real chat."""
_WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
_FORMS = {
    Move.K2: ("How do I {}?", "Why does {}?", "my build fails with {}"),
    Move.K1: ("You can {}.", "Try {}", "It is because {}."),
    Move.FEEDBACK: ("thanks, that worked", "ok, thank you"),
}


def chat(seed: int, start: float, prefix: str = "$", users: list[str] = USERS) -> Iterator[ThreadedMessage]:
    """Endless interleaved threads of about seven messages, half a minute apart, with their true placement."""
    chance, moment, numbers = random.Random(seed), start, itertools.count(1)
    running: list[tuple[int, str, str, str]] = []
    for count in itertools.count():
        moment += chance.expovariate(1 / 30)
        event_id = f"{prefix}{chance.getrandbits(172):043x}"
        if count == 0 or chance.random() < 1 / 7:
            thread, sender, parent, move = next(numbers), chance.choice(users), None, Move.K2
            running = [*running[-3:], (thread, sender, chance.choice(users), event_id)]
        else:
            thread, asker, helper, parent = chance.choice(running)
            sender, move = chance.choice([(helper, Move.K1)] * 4 + [(asker, Move.K2), (asker, Move.FEEDBACK)])
        words = " ".join(chance.choices(WORDS, cum_weights=_WEIGHTS, k=chance.randint(4, 18)))
        said = chance.choice(_FORMS[move]).format(words)
        message = Message(event_id, moment, sender, said, sender[1:].partition(":")[0].title())
        sentence = Sentence(0, len(said), move, thread, parent is None)
        yield ThreadedMessage(message, thread, parent, chance.uniform(0.4, 1), Origin.MODEL, (), (sentence,))


def fill(database: Database, count: int = 1_000_000, history: str = "shared") -> int:
    """One room that ends about now, written without the model. Returns the room's id."""
    with database.write() as connection:
        room = rooms.create(connection, "Large")
        power = {MODERATOR: 100}
        matrix_room = rooms.add_matrix_room(
            connection, ROOM, BOT, room_id=room.id, listening=True, power=power
        )
        everyone = {user: Presence("join", user[1:].partition(":")[0].title()) for user in [BOT, *USERS]}
        people.record(connection, matrix_room.id, everyone, room.next_position)
        placements = enumerate(itertools.islice(chat(1, time.time() - 30 * count), count), room.next_position)
        stored = (
            StoredMessage(threaded, at, threaded.message.sender, history, matrix_room.id)
            for at, threaded in placements
        )
        last = 0
        while batch := list(itertools.islice(stored, 10_000)):
            messages.add(connection, batch, "synthetic")
            threads.grow(connection, batch)
            last = max(last, *(each.threaded.thread for each in batch))
        counters = {"next_thread": last + 1, "next_sequence": last + 1}
        rooms.change(connection, room.id, next_position=room.next_position + count, **counters)
        _analyse(connection, room.id)
        if not database.file:
            # As autovacuum would have, long before a real room grew this large.
            connection.execute(text("ANALYZE"))
    return room.id


class _InventingEncoder(SearchEncoder):
    """Random vectors. A search takes as long with them as with real ones."""

    def __init__(self) -> None:
        self._chance = np.random.default_rng(1)

    def encode(self, text: str) -> Vector:
        return self._chance.integers(-127, 128, WIDTH, np.int8)


def _analyse(connection: Connection, room_id: int) -> None:
    """Store an invented analysis and invented vectors for each thread, since the models would take hours."""
    analyser, encoder = Analyser(Summariser.load()), _InventingEncoder()
    for some in chunks(threads.numbers(connection, room_id)):
        held, results = messages.of_threads(connection, room_id, some, OPERATOR), []
        for row in threads.numbered(connection, room_id, some):
            thread = [each.threaded for each in held[row.number]]
            first, last = thread[0].message, thread[-1].message
            analysis = Analysis(
                State.UNANSWERED, question=first.id, title=TitleSpan(first.id, 0, min(40, len(first.text)))
            )
            if first is not last:
                state = State.ANSWERED if row.number % 3 else State.RESOLVED
                analysis = replace(analysis, state=state, answers=((last.id,),), answer_confidence=0.9)
            stored = StoredAnalysis(analyser.version, analyser.digest(thread), analysis.to_json())
            standing = Standing(analysis.state, first.time, last.time if analysis.answers else None)
            entries = entries_of(thread, None, encoder)
            audience = Readership(held[row.number][0].matrix_room_id, held[row.number][0].history)
            results.append(Refreshed(row, stored, standing, IndexedThread(audience, entries)))
        analyses.save(connection, room_id, results)


if __name__ == "__main__":
    with closing(Database(sys.argv[1])) as large:
        large.migrate()
        fill(large, *map(int, sys.argv[2:]))
