"""Events that were received, and wait for their turn or for their keys."""

import time
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import bindparam, delete, func, insert, select

from storage.database import Connection, insert_new, rows_among
from storage.ids import MatrixRoomKey, Position
from storage.rooms import MatrixRoom
from storage.tables import inbox, matrix_rooms, undecrypted


class Undecrypted(NamedTuple):
    matrix_room_id: MatrixRoomKey
    event_id: str
    session_id: str
    position: Position | None
    time: float
    event: dict[str, Any]


_BEHIND = select(matrix_rooms).where(
    matrix_rooms.c.account == bindparam("account"),
    matrix_rooms.c.id.in_(select(inbox.c.matrix_room_id)) | matrix_rooms.c.backfill_from.is_not(None),
)
_HOLDING = select(inbox.c.matrix_room_id).distinct()


def holding(connection: Connection) -> set[MatrixRoomKey]:
    """The Matrix rooms that have events in the inbox."""
    return set(connection.scalars(_HOLDING))


def behind(connection: Connection, account: str) -> list[MatrixRoom]:
    """The Matrix rooms that have history to fetch or events to read."""
    return [MatrixRoom(*row) for row in connection.execute(_BEHIND, {"account": account})]


def put(
    connection: Connection, matrix_room_id: MatrixRoomKey, items: Sequence[Any], *, in_front: bool = False
) -> None:
    ends = select(func.min(inbox.c.place), func.max(inbox.c.place)).filter_by(matrix_room_id=matrix_room_id)
    lowest, highest = connection.execute(ends).one()
    start = (lowest or 0) - len(items) if in_front else (highest or 0) + 1
    rows = [
        {"matrix_room_id": matrix_room_id, "place": place, "item": item}
        for place, item in enumerate(items, start)
    ]
    if rows:
        connection.execute(insert(inbox), rows)


def peek(connection: Connection, matrix_room_id: MatrixRoomKey, limit: int | None = None) -> list[Any]:
    """The first items, or all of them."""
    query = select(inbox.c.item).where(inbox.c.matrix_room_id == matrix_room_id)
    return list(connection.scalars(query.order_by(inbox.c.place).limit(limit)))


def take(connection: Connection, matrix_room_id: MatrixRoomKey, limit: int) -> list[Any]:
    """Remove the first items, and return them."""
    its_own = inbox.c.matrix_room_id == matrix_room_id
    rows = connection.execute(select(inbox).where(its_own).order_by(inbox.c.place).limit(limit)).all()
    if rows:
        connection.execute(delete(inbox).where(its_own, inbox.c.place <= rows[-1].place))
    return [row.item for row in rows]


def keep_undecrypted(
    connection: Connection,
    matrix_room_id: MatrixRoomKey,
    event_id: str,
    session_id: str,
    position: Position | None,
    event: Any,
) -> None:
    waiting = Undecrypted(matrix_room_id, event_id, session_id, position, time.time(), event)
    connection.execute(insert_new(connection, undecrypted), waiting._asdict())


def awaited_sessions(connection: Connection, account: str) -> list[str]:
    query = select(undecrypted.c.session_id).join(matrix_rooms).where(matrix_rooms.c.account == account)
    return list(connection.scalars(query.distinct()))


def undecrypted_in(
    connection: Connection, account: str, sessions: Collection[str]
) -> list[tuple[str, Undecrypted]]:
    """The events of these Megolm sessions, oldest first, each with the id of its Matrix room."""
    query = select(matrix_rooms.c.matrix_id, undecrypted).join(matrix_rooms).filter_by(account=account)
    rows = rows_among(connection, query, undecrypted.c.session_id, sessions)
    found = [(matrix_id, Undecrypted(*rest)) for matrix_id, *rest in rows]
    return sorted(found, key=lambda pair: (pair[1].position or 0, pair[1].time))


def drop_undecrypted(connection: Connection, matrix_room_id: MatrixRoomKey, event_id: str) -> bool:
    removal = delete(undecrypted).filter_by(matrix_room_id=matrix_room_id, event_id=event_id)
    return connection.execute(removal).rowcount == 1


def give_up_on_keys(connection: Connection, before: float) -> None:
    connection.execute(delete(undecrypted).where(undecrypted.c.time < before))
