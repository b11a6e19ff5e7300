"""What the summary model made of each thread, and which threads it has yet to read."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import bindparam, delete, insert, literal, select, tuple_, update

from models.search.entry import Entry
from models.summary.values import Standing
from storage import rooms, search
from storage.database import Connection, chunks
from storage.ids import RoomId, ThreadNumber
from storage.tables import analyses, threads
from storage.threads import IS_STALE, Thread


class StoredAnalysis(NamedTuple):
    model: str
    digest: str
    """Of the model and the messages that it read. The analysis holds only for the same digest."""
    data: dict[str, Any] | None
    """None where the model failed on the thread."""


class Refreshed(NamedTuple):
    """A thread as it was read, with what came of reading it. Without a standing, it keeps its state."""

    thread: Thread
    analysis: StoredAnalysis
    standing: Standing | None
    indexed: Sequence[Entry] | None = None
    """Without it, the thread is left to be indexed later."""
    problem: bytes | None = None
    """The vector of its problem, which is stored with its entries."""


_a, _t = analyses.c, threads.c
_OF_THREADS = select(_a.thread, _a.model, _a.digest, _a.data).where(
    _a.room_id == bindparam("room"), _a.thread.in_(bindparam("numbers", expanding=True))
)
_SET_STATE = update(threads).where(_t.room_id == bindparam("room"), _t.number == bindparam("thread"))


def of_threads(
    connection: Connection, room_id: RoomId, numbers: Collection[ThreadNumber]
) -> dict[ThreadNumber, StoredAnalysis]:
    rows = connection.execute(_OF_THREADS, {"room": room_id, "numbers": list(numbers)})
    return {row.thread: StoredAnalysis(*row[1:]) for row in rows}


def stale(connection: Connection, limit: int, live_in: RoomId | None = None) -> list[Thread]:
    """Threads that changed since they were read, the latest first: in any room, or the live ones of one."""
    query = select(threads).where(IS_STALE).order_by(_t.room_id.desc(), _t.last_position.desc()).limit(limit)
    if live_in is not None:
        query = query.where(_t.room_id == live_in, _t.last_position >= rooms.first_live_position(live_in))
    return [Thread(*row) for row in connection.execute(query)]


def stale_sizes(connection: Connection) -> list[tuple[RoomId, ThreadNumber, int]]:
    """The room, number and size of every stale thread, room by room."""
    query = select(_t.room_id, _t.number, _t.size).where(IS_STALE).order_by(_t.room_id, _t.last_position)
    return [(row.room_id, row.number, row.size) for row in connection.execute(query)]


def outdated(connection: Connection, model: str, before: Thread | None, limit: int) -> list[Thread]:
    """Threads that this model has not read, the highest number first, from before one that was listed."""
    read = select(_a.thread).where(_a.room_id == _t.room_id, _a.thread == _t.number, _a.model == model)
    query = select(threads).where(_t.size > 0, ~read.exists())
    if before:
        query = query.where(
            tuple_(_t.room_id, _t.number) < tuple_(literal(before.room_id), literal(before.number))
        )
    query = query.order_by(_t.room_id.desc(), _t.number.desc()).limit(limit)
    return [Thread(*row) for row in connection.execute(query)]


def save(connection: Connection, room_id: RoomId, results: Sequence[Refreshed]) -> None:
    """A thread that has changed since it was read is left out, and so stays stale."""
    rooms.lock(connection, room_id)
    these = _t.room_id == room_id, _t.number.in_([each.thread.number for each in results])
    revisions = {
        row.number: row.revision for row in connection.execute(select(_t.number, _t.revision).where(*these))
    }
    current = [each for each in results if revisions.get(each.thread.number) == each.thread.revision]
    if not current:
        return
    forget(connection, room_id, [each.thread.number for each in current])
    states, rows = [], []
    for thread, analysis, standing, *_ in current:
        values = standing or (thread.state, thread.asked_at, thread.answered_at)
        key = {"room": room_id, "thread": thread.number}
        state = dict(zip(Standing._fields, values, strict=True))
        states.append({**key, **state, "stale": False, "index_stamp": None})
        rows.append({"room_id": room_id, "thread": thread.number, **analysis._asdict()})
    connection.execute(_SET_STATE, states)
    connection.execute(insert(analyses), rows)
    search.save(
        connection,
        room_id,
        {each.thread.number: each.indexed for each in current if each.indexed is not None},
        {each.thread.number: each.problem for each in current},
    )


def forget(connection: Connection, room_id: RoomId, numbers: Collection[ThreadNumber]) -> None:
    for some in chunks(list(numbers)):
        connection.execute(delete(analyses).where(_a.room_id == room_id, _a.thread.in_(some)))
