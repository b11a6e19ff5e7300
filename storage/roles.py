"""The two lists that a room's moderators keep.

Helpers may correct the room's threads, without any power in Matrix. Ignored accounts are bots that write as
people, whose messages `storage.messages` gives out as notices.
"""

from sqlalchemy import bindparam, exists, or_, select

from storage import people, rooms, threads
from storage.database import Connection, chunks, set_listed
from storage.ids import RoomId
from storage.tables import helpers, ignored, messages

_h = helpers.c
_IGNORED = select(ignored.c.sender).where(ignored.c.room_id == bindparam("room")).order_by(ignored.c.sender)


def helpers_of(connection: Connection, room_id: RoomId) -> list[str]:
    """Everyone on the list, also those who have left the room."""
    return list(connection.scalars(select(_h.user_id).where(_h.room_id == room_id).order_by(_h.user_id)))


def is_helper(connection: Connection, room_id: RoomId, user: str) -> bool:
    """Whether the user is on the list and is in the room now."""
    is_listed = connection.scalar(select(exists().where(_h.room_id == room_id, _h.user_id == user)))
    return bool(is_listed) and people.is_member(connection, room_id, user)


def may_curate(connection: Connection, room_id: RoomId, user: str) -> bool:
    """Whether the user may correct other people's messages and questions."""
    return people.is_moderator(connection, room_id, user) or is_helper(connection, room_id, user)


def set_helper(connection: Connection, room_id: RoomId, user: str, *, is_helper: bool) -> bool:
    """False if it was so already."""
    return set_listed(connection, helpers, is_helper, room_id=room_id, user_id=user)


def ignored_in(connection: Connection, room_id: RoomId) -> list[str]:
    return list(connection.scalars(_IGNORED, {"room": room_id}))


def set_ignored(connection: Connection, room_id: RoomId, sender: str, *, is_ignored: bool) -> bool:
    """False if it was so already. The threads in which they spoke are then summarised again."""
    rooms.lock(connection, room_id)
    if not set_listed(connection, ignored, is_ignored, room_id=room_id, sender=sender):
        return False
    theirs = rooms.within(room_id), or_(messages.c.user_id == sender, messages.c.sender == sender)
    for some in chunks(connection.scalars(select(messages.c.thread).where(*theirs).distinct()).all()):
        threads.mark_changed(connection, room_id, some)
    rooms.revise(connection, room_id)
    return True
