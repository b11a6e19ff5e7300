"""Brings what is derived from a thread's messages up to date: its analysis, state and search entries."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from bot.core.analyser import Analyser
from bot.core.faults import log_fault
from bot.core.services import Services
from bot.threads.views import Given, corrected_summary
from models.errors import UnbraidError
from models.message import ThreadedMessage
from models.negotiation.context import CONTEXT
from models.negotiation.negotiator import Negotiator
from models.search.encoder import SearchEncoder
from models.search.entry import Entry
from models.search.indexing import entries_of
from models.search.sameness import problem_vector
from storage import analyses, messages, rooms, search
from storage.analyses import Refreshed, StoredAnalysis
from storage.database import Connection
from storage.ids import Position, RoomId, ThreadNumber
from storage.messages import StoredMessage
from storage.threads import Thread, Written
from storage.visibility import OPERATOR

_RESEQUENCED = 2 * CONTEXT
"""So many messages are decided again after a change. Later ones keep their moves."""
_AT_ONCE = 10
_AT_ONCE_IN_BULK = 100
_REST_SECONDS = 1
_RESCAN_SECONDS = 600


def resequence(
    connection: Connection, negotiator: Negotiator, room_id: RoomId, number: ThreadNumber, start: Position
) -> list[ThreadedMessage]:
    """Decide a thread's moves and sequences again from a position on. Returns the messages decided."""
    room = rooms.lock(connection, room_id)
    stored = messages.around(connection, room_id, number, start, CONTEXT, _RESEQUENCED)
    positions = [each.position for each in stored if each.position >= start]
    earlier = len(stored) - len(positions)
    decided = negotiator.resequence([each.threaded for each in stored], earlier, room.next_sequence)
    messages.replace_sentences(connection, dict(zip(positions, decided, strict=True)))
    used = (sentence.sequence + 1 for each in decided for sentence in each.sentences)
    rooms.change(
        connection, room_id, next_sequence=max([room.next_sequence, *used]), revision=room.revision + 1
    )
    return decided


def refresh_states(connection: Connection, analyser: Analyser, threads: Sequence[Thread]) -> None:
    """For a caller that needs the states of some threads of one room within its own transaction.

    Indexing them is left to the bot's loop.
    """
    save_refreshed(connection, _analyse(connection, analyser, threads, None))


def refresh_all(
    services: Services, write: Callable[[Callable[[Connection], None]], None] | None = None
) -> None:
    """For a command that ends, and so cannot leave it to later. `write` runs each transaction."""
    while True:
        with services.database.read() as connection:
            results = read_threads(connection, services, analyses.stale(connection, _AT_ONCE_IN_BULK))
        if not results:
            return
        (write or services.transact)(partial(save_refreshed, results=results))


class Refresher:
    """The bot's loop. Changed threads come first, then unindexed ones, then those of an older model."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._last_outdated: Thread | None = None
        self._next_scan = 0.0

    async def step(self) -> float:
        """It works at most half the time, so that a busy thread is not read after every message."""
        await self._services.read(self._services.search_index.tidy)
        until = time.monotonic() + _REST_SECONDS
        while time.monotonic() < until and (results := await self._services.read(self._analyse_next)):
            save = partial(save_refreshed, results=results)
            await self._services.on_worker(self._services.transact, save, replayable=True)
        return _REST_SECONDS

    def _analyse_next(self, connection: Connection) -> list[Refreshed]:
        analyser = self._services.analyser
        threads = analyses.stale(connection, _AT_ONCE) or search.next_unindexed(connection, _AT_ONCE)
        if not threads and time.monotonic() >= self._next_scan:
            threads = _of_one_room(
                analyses.outdated(connection, analyser.version, self._last_outdated, _AT_ONCE)
            )
            self._last_outdated = threads[-1] if threads else None
            self._next_scan = 0 if threads else time.monotonic() + _RESCAN_SECONDS
        return read_threads(connection, self._services, threads)


def read_threads(connection: Connection, services: Services, threads: Sequence[Thread]) -> list[Refreshed]:
    """Analyse and index those of the threads that are in the first one's room. It writes nothing."""
    return _analyse(connection, services.analyser, threads, services.search_index.encoder)


def _of_one_room(threads: Sequence[Thread]) -> list[Thread]:
    """A transaction that locked several rooms could deadlock."""
    return [each for each in threads if each.room_id == threads[0].room_id]


def _analyse(
    connection: Connection, analyser: Analyser, threads: Sequence[Thread], encoder: SearchEncoder | None
) -> list[Refreshed]:
    if not (threads := _of_one_room(threads)):
        return []
    room_id, numbers, results = threads[0].room_id, [each.number for each in threads], []
    held = messages.of_threads(connection, room_id, numbers, OPERATOR)
    stored = analyses.of_threads(connection, room_id, numbers)
    vectors = search.vectors_by_digest(connection, room_id, numbers) if encoder else {}
    for row in threads:
        thread = [each.threaded for each in held[row.number]]
        try:
            analysis = analyser.analyse(thread, stored.get(row.number))
            summary = corrected_summary(Given.of(row), thread, analysis)
            data, standing = analysis.to_json(), summary.standing
            problem = problem_vector(summary.question, encoder) if encoder else None
        except Exception as error:
            log_fault(f"Cannot summarise thread {row.number} of room {room_id}, which keeps its state", error)
            data, standing, problem = None, None, None
        indexed = index_thread(row, held[row.number], encoder, vectors) if encoder else None
        read = StoredAnalysis(analyser.version, analyser.digest(thread), data)
        results.append(
            Refreshed(row, read, standing, indexed, None if problem is None else problem.tobytes())
        )
    return results


def index_thread(
    row: Thread, held: Sequence[StoredMessage], encoder: SearchEncoder, vectors: Mapping[str, bytes]
) -> Sequence[Entry]:
    try:
        return entries_of(
            [each.threaded for each in held],
            row.given_title,
            encoder,
            vectors,
            Written.of(row.given_text).text,
        )
    except UnbraidError:
        raise
    except Exception as error:
        log_fault(f"Cannot index thread {row.number} of room {row.room_id}, so no search finds it", error)
        return []


def save_refreshed(connection: Connection, results: Sequence[Refreshed]) -> None:
    if results:
        analyses.save(connection, results[0].thread.room_id, results)
