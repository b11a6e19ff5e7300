"""The stored search index. `threads.index_stamp` says whether a thread's entries are up to date."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Executable, bindparam, insert, select, update

from models.search.entry import Entry
from storage.database import Connection, chunks, upsert, values_among
from storage.ids import Position, RoomId, ThreadNumber
from storage.tables import memberships, messages, search_entries, search_stamps, threads
from storage.threads import Sight, Thread, drop_search_entries, seen_by
from storage.visibility import Readership, Viewer, visible_to

MIXED = Readership(None, "")
"""That of a thread whose messages differ in either. """


class StoredThread(NamedTuple):
    """A thread's entries, with what a search needs to know to choose among threads."""

    number: ThreadNumber
    state: str | None
    first_position: Position
    last_position: Position
    audience: Readership
    entries: list[Entry]


_MAX_TEXTS = 1500
_e, _t, _m = search_entries.c, threads.c, messages.c
IS_UNINDEXED = _t.index_stamp.is_(None)
_STAMPED = _t.room_id == bindparam("room"), _t.index_stamp.between(bindparam("first"), bindparam("last"))
_ENTRIES = (
    select(_t.number, _t.state, _t.first_position, _t.last_position, _t.matrix_room_id, _t.history)
    .add_columns(*(_e[name] for name in Entry._fields))
    .outerjoin_from(threads, search_entries)
)
_ANY_STAMPED = select(_t.index_stamp).where(*_STAMPED).limit(1)
_STAMP = update(threads).where(_t.room_id == bindparam("room"), _t.number == bindparam("thread"))


def save(
    connection: Connection,
    room_id: RoomId,
    indexed: Mapping[ThreadNumber, Sequence[Entry]],
    problems: Mapping[ThreadNumber, bytes | None] = {},
) -> None:
    """Replace the entries of these threads. Lock the room first, so that stamps are committed in order."""
    if not indexed:
        return
    drop_search_entries(connection, room_id, indexed)
    first = last_stamp(connection, room_id) + 1
    stamps = [{"room": room_id, "thread": n, "index_stamp": stamp} for stamp, n in enumerate(indexed, first)]
    connection.execute(_STAMP, stamps)
    last = {"stamp": first + len(indexed) - 1}
    counting = upsert(connection, search_stamps).values(room_id=room_id, **last)
    connection.execute(counting.on_conflict_do_update(index_elements=[search_stamps.c.room_id], set_=last))
    rows = [
        {"room_id": room_id, "problem": None if entry.place else problems.get(number), **entry._asdict()}
        for number, entries in indexed.items()
        for entry in entries
    ]
    if rows:
        connection.execute(insert(search_entries), rows)


def questions(
    connection: Connection, sight: Sight, since: float, limit: int
) -> list[tuple[ThreadNumber, bytes]]:
    """The latest questions that the viewer sees whole, with the vectors of their problem and opening."""
    query = select(_t.number, _e.problem, _e.vector).join_from(threads, search_entries)
    query = query.where(sight.stored, _e.problem.is_not(None), _e.first_time >= since, seen_by(sight.viewer))
    rows = connection.execute(query.order_by(_t.number.desc()).limit(limit))
    return [(number, problem + opening) for number, problem, opening in rows if opening]


def last_stamp(connection: Connection, room_id: RoomId) -> int:
    return connection.scalar(select(search_stamps.c.stamp).where(search_stamps.c.room_id == room_id)) or 0


def large_rooms(connection: Connection, count: int) -> list[RoomId]:
    """Those with more threads than this."""
    many = select(_t.number).where(_t.room_id == search_stamps.c.room_id).offset(count).limit(1)
    return list(
        connection.scalars(
            select(search_stamps.c.room_id).where(search_stamps.c.stamp > count, many.exists())
        )
    )


def stamped(connection: Connection, room_id: RoomId, first: int, last: int) -> list[StoredThread]:
    """The threads whose stamps lie from `first` to `last`."""
    return _load(connection, _ENTRIES.where(*_STAMPED), room=room_id, first=first, last=last)


def numbered(connection: Connection, room_id: RoomId, numbers: Sequence[ThreadNumber]) -> list[StoredThread]:
    queries = (_ENTRIES.where(_t.room_id == room_id, _t.number.in_(some)) for some in chunks(numbers))
    return [thread for query in queries for thread in _load(connection, query)]


def any_stamped(connection: Connection, room_id: RoomId, last: int) -> bool:
    return connection.scalar(_ANY_STAMPED, {"room": room_id, "first": 1, "last": last}) is not None


def vectors_by_digest(
    connection: Connection, room_id: RoomId, numbers: Collection[ThreadNumber]
) -> dict[str, bytes]:
    """A thread that has grown still begins as it did, so its vectors can be used again."""
    query = select(_e.digest, _e.vector).where(_e.room_id == room_id, _e.thread.in_(numbers))
    return {row.digest: row.vector for row in connection.execute(query)}


def unindexed(connection: Connection, room_id: RoomId) -> list[ThreadNumber]:
    return list(connection.scalars(select(_t.number).where(_t.room_id == room_id, IS_UNINDEXED)))


def next_unindexed(connection: Connection, limit: int) -> list[Thread]:
    """The latest threads of any room that are not indexed."""
    query = select(threads).where(IS_UNINDEXED).order_by(_t.room_id.desc(), _t.last_position.desc())
    return [Thread(*row) for row in connection.execute(query.limit(limit))]


def texts_with(
    connection: Connection, room_id: RoomId, viewer: Viewer, among: Collection[int], words: Sequence[str]
) -> list[tuple[ThreadNumber, Position, str]]:
    """The latest visible messages of these threads that may hold the words in this order."""
    # SQLite knows the case of no letter beyond ASCII, and people's words are made of letters and digits.
    pattern = "%".join(["", *(word for word in words if word.isascii() and word.isalnum()), ""])
    query = select(_m.thread, _m.position, _m.text).where(_m.room_id == room_id, _m.thread.in_(among))
    query = query.where(_m.text.ilike(pattern), ~_m.erased, visible_to(viewer))
    return sorted(((thread, at, text) for thread, at, text in connection.execute(query)), reverse=True)[
        :_MAX_TEXTS
    ]


def membership_changes(connection: Connection, user: str, among: Collection[int]) -> list[int]:
    """The positions at which the user joined, left or was invited to one of these Matrix rooms, in order."""
    period = memberships.c
    query = select(period.since, period.until).where(period.matrix_room_id.in_(among), period.user_id == user)
    return sorted({at for row in connection.execute(query) for at in row if at is not None})


def visible_among(connection: Connection, viewer: Viewer, positions: Sequence[int]) -> set[Position]:
    return values_among(connection, select(_m.position).where(visible_to(viewer)), _m.position, positions)


def visible_among_threads(
    connection: Connection, room_id: RoomId, viewer: Viewer, numbers: Collection[ThreadNumber]
) -> set[ThreadNumber]:
    return values_among(
        connection, select(_t.number).where(_t.room_id == room_id, seen_by(viewer)), _t.number, numbers
    )


def _load(connection: Connection, query: Executable, **parameters: int) -> list[StoredThread]:
    found: dict[int, StoredThread] = {}
    for row in connection.execute(query, parameters):
        if (thread := found.get(row[0])) is None:
            thread = found[row[0]] = StoredThread(
                row[0], row[1], row[2], row[3], Readership(row[4], row[5]) if row[5] else MIXED, []
            )
        if row[6] is not None:
            thread.entries.append(Entry(*row[6:]))
    return list(found.values())
