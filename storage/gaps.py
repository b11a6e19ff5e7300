"""How far the bot has read each Matrix room, and where its homeserver may still lack events."""

import time
from collections.abc import Collection, Mapping
from functools import cache
from typing import NamedTuple

from sqlalchemy import Insert, bindparam, delete, exists, select

from storage import exclusions, history, rooms
from storage.database import Connection, Upsert, insert_new, upsert, values_among
from storage.ids import MatrixRoomKey, RoomId
from storage.rooms import MatrixRoom
from storage.tables import commands, holes, last_events, matrix_rooms, members, messages, undecrypted


class Hole(NamedTuple):
    matrix_room_id: MatrixRoomKey
    event_id: str
    """The missing events come before this one."""
    searches: int
    due: float


class Known(NamedTuple):
    """What the database knows of some events of a Matrix room."""

    read: set[str]
    """Those that the bot has certainly read from the timeline."""
    handled: set[str]
    """Those that need no reading, since they are stored, kept out or waiting for their keys."""
    excluded: set[str]
    """Those that are redacted or otherwise kept out."""
    first: str | None
    """The room's first live message that is stored."""
    lacks_start: bool
    """Whether messages before that were deleted or never kept, so that they must not come back."""


_DUE = (
    select(holes)
    .join(matrix_rooms)
    .where(matrix_rooms.c.account == bindparam("account"), holes.c.due <= bindparam("now"))
)


def save_last_events(connection: Connection, event_ids: Mapping[MatrixRoomKey, str]) -> None:
    if rows := [{"matrix_room_id": key, "event_id": event_id} for key, event_id in event_ids.items()]:
        connection.execute(_replacing(upsert(connection, last_events)), rows)


def known(connection: Connection, matrix_room: MatrixRoom, event_ids: Collection[str]) -> Known:
    read = set(connection.scalars(select(last_events.c.event_id).filter_by(matrix_room_id=matrix_room.id)))
    read |= values_among(connection, select(commands.c.event_id), commands.c.event_id, event_ids)
    waiting = select(undecrypted.c.event_id).filter_by(matrix_room_id=matrix_room.id)
    read |= values_among(connection, waiting, undecrypted.c.event_id, event_ids)
    if (room_id := matrix_room.room_id) is None:
        return Known(read, read, set(), None, True)
    live, stored = rooms.live_positions(room_id), history.with_ids(connection, room_id, event_ids)
    read.update(event_id for event_id, each in stored.items() if each.position in live)
    excluded = exclusions.among(connection, room_id, event_ids)
    handled = {*read, *stored, *excluded, *history.edits_among(connection, room_id, event_ids)}
    return Known(read, handled, set(excluded), *_start(connection, room_id))


def is_federated(connection: Connection, matrix_room: MatrixRoom) -> bool:
    """Whether anyone in the room is on another server than the bot."""
    server = ":" + matrix_room.account.partition(":")[2]
    remote = ~members.c.user_id.endswith(server, autoescape=True)
    return bool(connection.scalar(select(exists().where(members.c.matrix_room_id == matrix_room.id, remote))))


def add_hole(connection: Connection, hole: Hole) -> None:
    connection.execute(insert_new(connection, holes), hole._asdict())


def due_holes(connection: Connection, account: str) -> list[Hole]:
    return [Hole(*row) for row in connection.execute(_DUE, {"account": account, "now": time.time()})]


def remove_hole(connection: Connection, hole: Hole) -> None:
    connection.execute(delete(holes).filter_by(matrix_room_id=hole.matrix_room_id, event_id=hole.event_id))


def _start(connection: Connection, room_id: RoomId) -> tuple[str | None, bool]:
    live, m = rooms.live_positions(room_id), messages.c
    query = select(m.position, m.event_id).where(m.position.between(live[0], live[-1]))
    if first := connection.execute(query.order_by(m.position).limit(1)).first():
        return first.event_id, first.position > live[0]
    room = rooms.get(connection, room_id)
    return None, room is not None and room.next_position > live[0]


@cache
def _replacing(statement: Upsert) -> Insert:
    return statement.on_conflict_do_update(
        index_elements=[last_events.c.matrix_room_id], set_={"event_id": statement.excluded.event_id}
    )
