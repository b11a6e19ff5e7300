"""Which rooms are in the public archive. Which of their messages are is left to `storage.visibility`."""

from collections.abc import Sequence

from sqlalchemy import exists, func, select, update

from storage import rooms, threads
from storage.database import Connection, set_listed
from storage.ids import RoomId, ThreadNumber
from storage.rooms import IS_SERVED, ON_MATRIX, MatrixRoom, Room
from storage.tables import messages, published_rooms
from storage.tables import rooms as room_rows
from storage.visibility import PUBLIC, visible_to

_m = messages.c
# Once the bot has left a room it learns of no redaction there, so the room must leave the archive.
_PUBLISHED = select(room_rows).join(published_rooms).where(~ON_MATRIX | ON_MATRIX.where(IS_SERVED))


def every(connection: Connection) -> list[Room]:
    return [Room(*row) for row in connection.execute(_PUBLISHED.order_by(room_rows.c.id))]


def includes(connection: Connection, room_id: RoomId) -> bool:
    return connection.execute(_PUBLISHED.where(room_rows.c.id == room_id)).first() is not None


def is_wanted(connection: Connection, room_id: RoomId) -> bool:
    """Whether the room was published, even if it is not shown just now."""
    return bool(connection.scalar(select(exists().where(published_rooms.c.room_id == room_id))))


def change(connection: Connection, room_id: RoomId, *, is_published: bool) -> bool:
    """False if it was so already."""
    return set_listed(connection, published_rooms, is_published, room_id=room_id)


def end_with(connection: Connection, matrix_room: MatrixRoom) -> None:
    """The bot is out of this Matrix room. Unless it is in a later one, a moderator must publish anew."""
    if room_id := matrix_room.room_id:
        others = (each for each in rooms.matrix_rooms_of(connection, room_id) if each.id != matrix_room.id)
        if not any(each.joined and not each.successor for each in others):
            change(connection, room_id, is_published=False)


def declare_public(connection: Connection, room_id: RoomId, numbers: Sequence[ThreadNumber]) -> None:
    """Make world-readable the messages of these threads that came from a log which is not Matrix's.

    Such a log says nothing of who may read it, and was stored as "shared". Matrix's events, whose ids have a
    dollar sign, keep the visibility under which they were sent.
    """
    rooms.lock(connection, room_id)
    from_log = _m.history == "shared", ~_m.event_id.contains("$")
    opening = update(messages).where(_m.room_id == room_id, _m.thread.in_(numbers), *from_log)
    changed = set(connection.scalars(opening.values(history="world_readable").returning(_m.thread)))
    threads.mark_changed(connection, room_id, changed)
    rooms.revise(connection, room_id)


def count_messages(connection: Connection, room_id: RoomId) -> tuple[int, int]:
    """How many of a room's messages the public may see, and how many it may not."""
    counts = select(func.count().filter(visible_to(PUBLIC)), func.count()).where(
        rooms.within(room_id), ~_m.erased
    )
    public, total = connection.execute(counts).one()
    return public, total - public


def last_times(connection: Connection, room_id: RoomId, numbers: range) -> dict[ThreadNumber, float]:
    """The time of the last public message of each of these threads that has one."""
    these = _m.room_id == room_id, _m.thread.between(numbers[0], numbers[-1]), ~_m.erased, visible_to(PUBLIC)
    query = select(_m.thread, func.max(_m.time)).where(*these).group_by(_m.thread).order_by(_m.thread)
    return dict(connection.execute(query).all())
