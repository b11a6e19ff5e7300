"""Who is in a room now, who was there when, and who has opted out."""

import math
import time
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, delete, exists, false, func, insert, select, true, update

from models.message import Speaker
from storage import accounts, rooms
from storage.database import AMONG, Connection, in_chunks, insert_new, lock_key
from storage.ids import NO_POSITION, MatrixRoomKey, Position, RoomId
from storage.nicks import names_of_speaker, nicks_of
from storage.tables import aliases, members, memberships, messages, optins, optouts

MASK = "erased-"
"""Starts the name that stands for someone who opted out."""
PRESENT = ("join", "invite")
_OPTING_OUT = lock_key("opt-outs")


class Presence(NamedTuple):
    membership: str
    name: str = ""


_MEMBERS = select(members.c.user_id, members.c.membership, members.c.name).where(
    members.c.matrix_room_id == bindparam("matrix_room")
)
_SOME_MEMBERS = _MEMBERS.where(members.c.user_id.in_(AMONG))
_NAMED = _MEMBERS.where(members.c.name.in_(AMONG))
_OPTED_OUT = select(optouts.c.user_id).where(optouts.c.user_id.in_(AMONG))
_ALL_WISHES = select(optouts, true()).union_all(select(optins, false()))
_WISHES = select(_wishes := _ALL_WISHES.subquery()).where(_wishes.c.user_id.in_(AMONG))
_WISHES_OF_ONE = select(_wishes).where(_wishes.c.user_id == bindparam("user"))
_REMOVE = delete(members).where(
    members.c.matrix_room_id == bindparam("matrix_room"), members.c.user_id == bindparam("user")
)
_END_PERIOD = update(memberships).where(
    memberships.c.matrix_room_id == bindparam("matrix_room"),
    memberships.c.user_id == bindparam("user"),
    memberships.c.until.is_(None),
)


def present(
    connection: Connection, matrix_room_id: MatrixRoomKey, users: Collection[str] | None = None
) -> dict[str, Presence]:
    """Those who are joined or invited now: all of them, or those among `users`."""
    if users is None:
        rows = list(connection.execute(_MEMBERS, {"matrix_room": matrix_room_id}))
    else:
        rows = in_chunks(connection, _SOME_MEMBERS, users, matrix_room=matrix_room_id)
    return {user: Presence(membership, name) for user, membership, name in rows}


def with_namesakes(
    connection: Connection,
    matrix_room_id: MatrixRoomKey,
    users: Collection[str],
    new_names: Collection[str] = (),
) -> dict[str, Presence]:
    """Those of these users who are there now, and all others who have one of their names, or a new one."""
    found = present(connection, matrix_room_id, users)
    names = {*new_names, *(each.name for each in found.values())} - {""}
    rows = in_chunks(connection, _NAMED, names, matrix_room=matrix_room_id)
    return found | {user: Presence(membership, name) for user, membership, name in rows}


def record(
    connection: Connection,
    matrix_room_id: MatrixRoomKey,
    changes: Mapping[str, Presence],
    position: Position = NO_POSITION,
) -> None:
    """Take in memberships and names that hold from the message at `position` on."""
    before, masked = present(connection, matrix_room_id, changes), opted_out(connection, changes)
    removed, ended, added, begun = [], [], [], []
    for user, (membership, name) in changes.items():
        old = before.get(user)
        if old == (membership, name):
            continue
        moved = old is None or old.membership != membership
        if old:
            removed.append({"matrix_room": matrix_room_id, "user": user})
        if old and moved:
            ended.append({"matrix_room": matrix_room_id, "user": user, "until": position})
        if membership in PRESENT:
            row = {"matrix_room_id": matrix_room_id, "user_id": user, "membership": membership}
            added.append({**row, "name": "" if user in masked else name})
            if moved:
                begun.append({**row, "since": position})
    steps = ((_REMOVE, removed), (_END_PERIOD, ended), (insert(members), added), (insert(memberships), begun))
    for statement, rows in steps:
        if rows:
            connection.execute(statement, rows)


def exclude_from(
    connection: Connection, matrix_room_id: MatrixRoomKey, users: Collection[str], position: Position
) -> None:
    """These members came after the message at `position` was sent, though it is stored only now."""
    for user, presence in present(connection, matrix_room_id, users).items():
        connection.execute(_END_PERIOD, {"matrix_room": matrix_room_id, "user": user, "until": position})
        period = {"user_id": user, "membership": presence.membership, "since": position + 1}
        connection.execute(insert(memberships), {"matrix_room_id": matrix_room_id, **period})


def exclude_departed(connection: Connection, matrix_room_id: MatrixRoomKey, position: Position) -> None:
    """Those who have left since the message at `position` did not see its edit, so they lose the message."""
    period, member = memberships.c, members.c
    is_back = exists().where(member.matrix_room_id == matrix_room_id, member.user_id == period.user_id)
    held = period.matrix_room_id == matrix_room_id, period.since <= position, period.until > position
    for row in connection.execute(select(memberships).where(*held, ~is_back)).mappings().all():
        connection.execute(memberships.update().where(period.id == row["id"]).values(until=position))
        rest = {name: value for name, value in row.items() if name != "id"}
        connection.execute(insert(memberships), rest | {"since": position + 1})


def has_left(connection: Connection, matrix_room_id: MatrixRoomKey, users: Collection[str]) -> bool:
    """Whether any of these users was seen to leave the Matrix room."""
    period = memberships.c
    ended = period.user_id.in_(users), period.membership == "join", period.until.is_not(None)
    return bool(connection.scalar(select(exists().where(period.matrix_room_id == matrix_room_id, *ended))))


def any_recorded(connection: Connection, matrix_room_id: MatrixRoomKey) -> bool:
    """Whether the bot has ever read this room."""
    return bool(connection.scalar(select(exists().where(memberships.c.matrix_room_id == matrix_room_id))))


def is_member(connection: Connection, room_id: RoomId, user: str) -> bool:
    """Whether the user is in the room now, as far as a bot that is there knows."""
    return _joined_room(connection, room_id, user) is not None


def is_moderator(connection: Connection, room_id: RoomId, user: str) -> bool:
    """Whether the user is a member and holds moderator power now."""
    matrix_room = _joined_room(connection, room_id, user)
    return matrix_room is not None and matrix_room.empowers(user)


def opted_out(connection: Connection, users: Collection[str]) -> set[str]:
    return {user for (user,) in in_chunks(connection, _OPTED_OUT, users)}


def opted_out_until(connection: Connection, speakers: Collection[str] | None = None) -> dict[str, float]:
    """For each account and lower-case nick, the time before which none of its messages may be stored.

    It may leave out everyone but these speakers of a Matrix room.
    """
    if speakers is None:
        rows = list(connection.execute(_ALL_WISHES))
    elif len(speakers) == 1:
        rows = list(connection.execute(_WISHES_OF_ONE, {"user": next(iter(speakers))}))
    else:
        rows = in_chunks(connection, _WISHES, speakers)
    servers = _own_servers(connection) if rows else set()
    periods = sorted((math.inf if is_out else until, user) for user, until, is_out in rows)
    return {name: until for until, user in periods for name in (user, *nicks_of(user, servers))}


def written_by(connection: Connection, person: str) -> ColumnElement[bool]:
    """The condition on `messages` for an account, a nick or a relayed speaker, as logs may name them too."""
    user = messages.c.user_id
    if Speaker.of(person).relay:
        return messages.c.sender == person
    nicks = nicks_of(person, _own_servers(connection))
    # The names are read from their index, which is far smaller than the messages.
    others = connection.scalars(select(user).distinct())
    theirs = [person, *(name for name in others if not nicks.isdisjoint(names_of_speaker(name)))]
    # A message with an alias is stored under its Matrix account, and still has the nick as its sender.
    aliased = select(aliases.c.position).join(messages).where(func.lower(messages.c.sender).in_(nicks))
    return user.in_(theirs) | messages.c.position.in_(aliased.correlate(None))


def hold_off_opt_outs(connection: Connection) -> bool:
    """Make opt-outs wait for this transaction, so that they erase what it adds. False if one is under way."""
    if connection.dialect.name == "sqlite":
        return True
    return bool(connection.scalar(select(func.pg_try_advisory_xact_lock_shared(_OPTING_OUT))))


def opt_out(connection: Connection, user: str) -> None:
    if connection.dialect.name != "sqlite":
        connection.execute(select(func.pg_advisory_xact_lock(_OPTING_OUT)))
    connection.execute(insert_new(connection, optouts), {"user_id": user, "time": time.time()})
    connection.execute(update(members).where(members.c.user_id == user).values(name=""))


def opt_in(connection: Connection, user: str, moment: float) -> None:
    """`moment` is by the clock that dates their messages."""
    if connection.execute(delete(optouts).where(optouts.c.user_id == user)).rowcount:
        connection.execute(delete(optins).where(optins.c.user_id == user))
        connection.execute(insert(optins).values(user_id=user, time=moment))


def _own_servers(connection: Connection) -> set[str]:
    return {account.partition(":")[2] for account in accounts.every(connection)}


def _joined_room(connection: Connection, room_id: RoomId, user: str) -> rooms.MatrixRoom | None:
    """The room's latest Matrix room, if both the user and the bot are in it."""
    latest = rooms.latest_matrix_room(connection, room_id)
    here = present(connection, latest.id, [user]).get(user) if latest and latest.joined else None
    return latest if here and here.membership == "join" else None
