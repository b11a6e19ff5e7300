"""Bots that write as people. `storage.messages` gives their messages out as notices."""

from sqlalchemy import bindparam, delete, or_, select

from storage import rooms, threads
from storage.database import Connection, chunks, insert_new
from storage.ids import RoomId
from storage.tables import ignored, messages

_OF_ROOM = select(ignored.c.sender).where(ignored.c.room_id == bindparam("room")).order_by(ignored.c.sender)


def of_room(connection: Connection, room_id: RoomId) -> list[str]:
    return list(connection.scalars(_OF_ROOM, {"room": room_id}))


def change(connection: Connection, room_id: RoomId, sender: str, *, is_ignored: bool) -> bool:
    """False if it was so already. The threads in which they spoke are then summarised again."""
    rooms.lock(connection, room_id)
    key = {"room_id": room_id, "sender": sender}
    statement = (
        insert_new(connection, ignored).values(key) if is_ignored else delete(ignored).filter_by(**key)
    )
    if not connection.execute(statement).rowcount:
        return False
    theirs = rooms.within(room_id), or_(messages.c.user_id == sender, messages.c.sender == sender)
    for some in chunks(connection.scalars(select(messages.c.thread).where(*theirs).distinct()).all()):
        threads.mark_changed(connection, room_id, some)
    rooms.revise(connection, room_id)
    return True
