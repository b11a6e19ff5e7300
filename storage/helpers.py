"""Helpers: members whom a moderator lets correct a room's threads, without any power in Matrix."""

from sqlalchemy import delete, exists, select

from storage import people
from storage.database import Connection, insert_new
from storage.ids import RoomId
from storage.tables import helpers

_h = helpers.c


def of_room(connection: Connection, room_id: RoomId) -> list[str]:
    """Everyone on the list, also those who have left the room."""
    return list(connection.scalars(select(_h.user_id).where(_h.room_id == room_id).order_by(_h.user_id)))


def is_helper(connection: Connection, room_id: RoomId, user: str) -> bool:
    """Whether the user is on the list and is in the room now."""
    is_listed = connection.scalar(select(exists().where(_h.room_id == room_id, _h.user_id == user)))
    return bool(is_listed) and people.is_member(connection, room_id, user)


def add(connection: Connection, room_id: RoomId, user: str) -> bool:
    """False if they were on the list already."""
    row = {"room_id": room_id, "user_id": user}
    return connection.execute(insert_new(connection, helpers), row).rowcount == 1


def remove(connection: Connection, room_id: RoomId, user: str) -> bool:
    """False if they were not on the list."""
    return connection.execute(delete(helpers).filter_by(room_id=room_id, user_id=user)).rowcount == 1
