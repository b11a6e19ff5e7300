"""Rooms, and the Matrix rooms that each has been over its upgrades."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Unpack

from sqlalchemy import ColumnElement, bindparam, exists, func, insert, select, update

from storage.database import AMONG, Connection, first_as, in_chunks
from storage.ids import MatrixRoomKey, Position, RoomId
from storage.room_values import MatrixRoomValues, RoomValues
from storage.tables import matrix_rooms, members, messages, rooms

MODERATOR_LEVEL = 50
_SPAN = 2**32


class Mode(StrEnum):
    PUBLIC = "public"
    PRIVATE = "private"
    PAUSED = "paused"


@dataclass(frozen=True, slots=True)
class Room:
    """A community's room, across upgrades."""

    id: RoomId
    name: str
    alias: str
    mode: str
    next_position: Position
    next_thread: int
    next_sequence: int
    revision: int

    @property
    def label(self) -> str:
        return self.name or self.alias or f"room {self.id}"


@dataclass(frozen=True, slots=True)
class MatrixRoom:
    """One Matrix room: a part of a room's life, or a direct chat with `peer`."""

    id: MatrixRoomKey
    matrix_id: str
    room_id: RoomId | None
    peer: str | None
    account: str
    joined: bool
    listening: bool
    encrypted: bool
    history: str
    creators: list[str]
    """Those whose power is above every level."""
    power: dict[str, int]
    """Levels by user id; the key "" holds the default."""
    successor: str | None
    backfill_from: str | None
    ordinal: int
    backfill_only: bool

    @property
    def visibility(self) -> str:
        """Who can read what is sent now. Keys reach only those who are there."""
        return "joined" if self.encrypted else self.history

    def empowers(self, user: str) -> bool:
        return user in self.creators or self.power.get(user, self.power.get("", 0)) >= MODERATOR_LEVEL


def positions_of(room_id: RoomId) -> range:
    """Live messages count up from the middle of this range. Imported history lies before them."""
    return range(room_id * _SPAN, (room_id + 1) * _SPAN)


def first_live_position(room_id: RoomId) -> Position:
    return Position(positions_of(room_id)[_SPAN // 2])


def live_positions(room_id: RoomId) -> range:
    return positions_of(room_id)[_SPAN // 2 :]


def room_at(position: Position) -> RoomId:
    return RoomId(position // _SPAN)


def within(room_id: RoomId, position: ColumnElement[int] = messages.c.position) -> ColumnElement[bool]:
    """A room's rows, as a range of the primary key: the quick way to read them in order."""
    span = positions_of(room_id)
    return position.between(span[0], span[-1])


_m = matrix_rooms.c
IS_SERVED = _m.joined & _m.successor.is_(None)
"""The condition on `matrix_rooms` that a bot is in one, and that no upgrade has replaced it."""
ON_MATRIX = exists().where(_m.room_id == rooms.c.id)
_ROOM = select(rooms).where(rooms.c.id == bindparam("room_id"))
_LOCK = _ROOM.with_for_update(key_share=True)
_CHANGE = update(rooms).where(rooms.c.id == bindparam("room_id"))
_MATRIX_ROOM = select(matrix_rooms).where(_m.id == bindparam("matrix_room_id"))
_NAMED_MATRIX_ROOMS = select(matrix_rooms).where(_m.matrix_id.in_(AMONG))
_MATRIX_ROOMS = select(matrix_rooms).where(_m.room_id == bindparam("room_id")).order_by(_m.ordinal)


def create(connection: Connection, name: str = "") -> Room:
    room_id = connection.execute(insert(rooms).values(name=name).returning(rooms.c.id)).scalar_one()
    change(connection, room_id, next_position=first_live_position(room_id))
    return lock(connection, room_id)


def get(connection: Connection, room_id: RoomId) -> Room | None:
    return first_as(Room, connection, _ROOM, room_id=room_id)


def lock(connection: Connection, room_id: RoomId) -> Room:
    """The room as it is now. No other process can change it until the transaction ends."""
    return Room(*connection.execute(_LOCK, {"room_id": room_id}).one())


def every(connection: Connection, *conditions: ColumnElement[bool]) -> list[Room]:
    return [Room(*row) for row in connection.execute(select(rooms).where(*conditions).order_by(rooms.c.id))]


def archives(connection: Connection) -> list[Room]:
    """The rooms that are not on Matrix, and hold only imported logs."""
    return every(connection, ~ON_MATRIX)


def change(connection: Connection, room_id: RoomId, **values: Unpack[RoomValues]) -> None:
    connection.execute(_CHANGE, {"room_id": room_id, **values})


def save_counters(connection: Connection, changed: Iterable[Room]) -> None:
    counters = ("next_position", "next_thread", "next_sequence", "revision")
    rows = [{"room_id": room.id, **{name: getattr(room, name) for name in counters}} for room in changed]
    connection.execute(_CHANGE, rows)


def revise(connection: Connection, room_id: RoomId) -> None:
    """Say that placed messages changed: the bot rebuilds the room's threader before its next message."""
    connection.execute(_CHANGE.values(revision=rooms.c.revision + 1), {"room_id": room_id})


def named(connection: Connection, name: str) -> list[Room]:
    """The rooms with this Matrix id or alias; failing that, with this name or number."""
    if (matrix_room := find_matrix_room(connection, name)) and matrix_room.room_id:
        return [room for room in [get(connection, matrix_room.room_id)] if room]
    known, name = every(connection), name.casefold()
    return (
        [room for room in known if room.alias.casefold() == name]
        or [room for room in known if room.label.casefold() == name]
        or [room for room in known if str(room.id) == name]
    )


def shared_with(connection: Connection, user: str, account: str | None = None) -> list[Room]:
    """The rooms that are being served, by `account` if one is given, and that the user is in now."""
    served = select(_m.room_id).join(members).where(IS_SERVED)
    served = served.where(members.c.user_id == user, members.c.membership == "join")
    if account:
        served = served.where(_m.account == account)
    return every(connection, rooms.c.id.in_(served))


def add_matrix_room(
    connection: Connection, matrix_id: str, account: str, **values: Unpack[MatrixRoomValues]
) -> MatrixRoom:
    """It becomes its room's latest Matrix room or, if only a backfill reads it, the earliest."""
    ordinal = _m.ordinal
    beyond = func.min(ordinal) - 1 if values.get("backfill_only") else func.max(ordinal) + 1
    place = connection.scalar(select(beyond).where(_m.room_id == values.get("room_id"))) or 0
    row = {"matrix_id": matrix_id, "account": account, "ordinal": place, **values}
    return MatrixRoom(**connection.execute(insert(matrix_rooms).returning(matrix_rooms), row).one()._asdict())


def hand_over(connection: Connection, matrix_room_id: MatrixRoomKey, account: str) -> None:
    """Let this bot account serve a Matrix room from now on."""
    connection.execute(update(matrix_rooms).where(_m.id == matrix_room_id).values(account=account))


def change_matrix_room(
    connection: Connection, matrix_room_id: MatrixRoomKey, **values: Unpack[MatrixRoomValues]
) -> MatrixRoom:
    changed = update(matrix_rooms).where(_m.id == matrix_room_id).values(values).returning(matrix_rooms)
    return MatrixRoom(**connection.execute(changed).one()._asdict())


def get_matrix_room(connection: Connection, matrix_room_id: MatrixRoomKey) -> MatrixRoom:
    return MatrixRoom(*connection.execute(_MATRIX_ROOM, {"matrix_room_id": matrix_room_id}).one())


def find_matrix_room(connection: Connection, matrix_id: str) -> MatrixRoom | None:
    return find_matrix_rooms(connection, [matrix_id]).get(matrix_id)


def find_matrix_rooms(connection: Connection, matrix_ids: Sequence[str]) -> dict[str, MatrixRoom]:
    return {row.matrix_id: MatrixRoom(*row) for row in in_chunks(connection, _NAMED_MATRIX_ROOMS, matrix_ids)}


def matrix_rooms_of(connection: Connection, room_id: RoomId) -> list[MatrixRoom]:
    """Oldest first, so the last is the room as it is now. Empty for a room that only holds an import."""
    return [MatrixRoom(*row) for row in connection.execute(_MATRIX_ROOMS, {"room_id": room_id})]


def latest_matrix_room(connection: Connection, room_id: RoomId) -> MatrixRoom | None:
    """The room as it is on Matrix now. None for an archive."""
    return next(reversed(matrix_rooms_of(connection, room_id)), None)


def live_matrix_room(connection: Connection, room_id: RoomId) -> MatrixRoom:
    """The same, for a room that is known to be on Matrix."""
    return matrix_rooms_of(connection, room_id)[-1]


def joined_matrix_rooms(connection: Connection, account: str) -> list[MatrixRoom]:
    query = select(matrix_rooms).where(_m.account == account, _m.joined)
    return [MatrixRoom(*row) for row in connection.execute(query)]


def predecessor_of(connection: Connection, matrix_id: str) -> MatrixRoom | None:
    """The Matrix room whose tombstone names this one. A room's own claim to succeed another is no proof."""
    query = select(matrix_rooms).where(_m.successor == matrix_id, _m.room_id.is_not(None))
    return first_as(MatrixRoom, connection, query.order_by(_m.id))


def direct_chat(
    connection: Connection, account: str, peer: str, *, encrypted: bool | None
) -> MatrixRoom | None:
    """The latest direct chat with someone, preferring one that they have joined. None takes either kind."""
    query = select(matrix_rooms).where(_m.account == account, _m.peer == peer, _m.joined)
    query = query.join(members).where(members.c.user_id == peer)
    if encrypted is not None:
        query = query.where(_m.encrypted == encrypted)
    query = query.order_by((members.c.membership == "join").desc(), _m.id.desc())
    return first_as(MatrixRoom, connection, query)
