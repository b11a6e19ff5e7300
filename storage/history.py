"""What an import needs to know of the messages that a room has, and where older ones go."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import bindparam, delete, func, insert, select

from storage import rooms
from storage.database import Connection, rows_among, values_among
from storage.ids import MatrixRoomKey, Position, RoomId, ThreadNumber
from storage.rooms import MatrixRoom
from storage.tables import aliases, backfills, edits, messages

_RESERVE = 2**27
"""The last positions before the live ones, where a database at schema 0001 may hold dense history."""
_NEIGHBOURS = 50


class StoredText(NamedTuple):
    """Enough to tell whether a message of a log is one that is stored."""

    id: str
    position: Position
    time: float
    sender: str
    text: str
    thread: ThreadNumber
    erased: bool
    alias: str | None


_m = messages.c
_KNOWN = select(
    _m.event_id, _m.position, _m.time, _m.sender, _m.text, _m.thread, _m.erased, aliases.c.event_id
)
_BY_ID = _KNOWN.outerjoin_from(messages, aliases)
_BY_ALIAS = _KNOWN.join_from(aliases, messages)
_BY_TIME = (
    _BY_ID.add_columns(edits.c.text)
    .outerjoin_from(messages, edits)
    .where(_m.room_id == bindparam("room"), _m.time.between(bindparam("first"), bindparam("last")))
    .limit(bindparam("limit"))
)
_TAKEN = select(func.min(_m.position)).where(_m.position.between(bindparam("first"), bindparam("last")))


def positions_for(room_id: RoomId, *, live: bool) -> range:
    """Where imported messages may lie. In a live room that is before all that the bot has read."""
    whole = rooms.positions_of(room_id)
    return range(whole.start, rooms.first_live_position(room_id) - _RESERVE) if live else whole


def earliest_position(room_id: RoomId, time: float) -> int:
    """History is spread by time, a position for two seconds, so that a later import fits in between."""
    # An export writes the room's very first position for "none".
    spread = rooms.positions_of(room_id).start + 1 + int(time) // 2
    return min(spread, rooms.first_live_position(room_id) - 2 * _RESERVE)


def next_taken(connection: Connection, first: int, stop: int) -> int:
    """The first position in this span that holds a message, else `stop`."""
    taken: int | None = connection.scalar(_TAKEN, {"first": first, "last": stop - 1})
    return stop if taken is None else taken


def position_by(connection: Connection, room_id: RoomId, time: float) -> Position | None:
    """The position of the last message that was sent by this time.

    A message does not count if the other senders just before it wrote later: then its clock is wrong.
    """
    by_time = select(_m.position, _m.sender).where(_m.room_id == room_id, _m.time <= time)
    candidates = connection.execute(by_time.order_by(_m.time.desc(), _m.position.desc()).limit(_NEIGHBOURS))
    for position, sender in candidates.all():
        before = select(_m.sender, _m.time).where(rooms.within(room_id), _m.position < position)
        rows = connection.execute(before.order_by(_m.position.desc()).limit(_NEIGHBOURS)).all()
        others = [sent for other, sent in rows if other != sender][:2]
        if min(others, default=time) <= time:
            return Position(position)
    return None


def with_ids(connection: Connection, room_id: RoomId, ids: Collection[str]) -> dict[str, StoredText]:
    """By the id or the alias that was asked for."""
    rows = rows_among(connection, _BY_ID.where(_m.room_id == room_id), _m.event_id, ids)
    found = {row[0]: StoredText._make(row) for row in rows}
    of_matrix = [id for id in ids if id not in found and id.startswith("$")]
    rows = rows_among(connection, _BY_ALIAS.where(_m.room_id + 0 == room_id), aliases.c.event_id, of_matrix)
    return found | {row[-1]: StoredText._make(row) for row in rows}


def sent_between(
    connection: Connection, room_id: RoomId, first: float, last: float, limit: int
) -> list[StoredText]:
    """An edited message is listed once with each of its texts, since another record may have any of them."""
    rows = connection.execute(_BY_TIME, {"room": room_id, "first": first, "last": last, "limit": limit})
    return [StoredText._make(row[:-1])._replace(text=row[-1] or row[4]) for row in rows]


def edits_among(connection: Connection, room_id: RoomId, ids: Collection[str]) -> set[str]:
    query = select(edits.c.event_id).where(rooms.within(room_id, edits.c.position))
    return values_among(connection, query, edits.c.event_id, ids)


def visibilities(connection: Connection, matrix_room: MatrixRoom) -> set[str]:
    """Each history visibility that a Matrix room is known to have had."""
    assert matrix_room.room_id
    here = rooms.within(matrix_room.room_id) & (_m.matrix_room_id == matrix_room.id)
    return {matrix_room.visibility, *connection.scalars(select(_m.history).where(here).distinct())}


def backfill_progress(connection: Connection, matrix_room_id: MatrixRoomKey) -> Sequence[Any]:
    query = select(backfills.c.progress).where(backfills.c.matrix_room_id == matrix_room_id)
    return connection.scalar(query) or []


def save_backfill_progress(
    connection: Connection, matrix_room_id: MatrixRoomKey, progress: Sequence[Any]
) -> None:
    connection.execute(delete(backfills).where(backfills.c.matrix_room_id == matrix_room_id))
    if progress:
        connection.execute(insert(backfills).values(matrix_room_id=matrix_room_id, progress=progress))
