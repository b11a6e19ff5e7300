"""What must stay out of a room however it arrives: single events, and all that was sent during a pause."""

import math
import time
from collections.abc import Collection
from enum import StrEnum
from statistics import median_low
from typing import NamedTuple

from sqlalchemy import bindparam, case, func, select, update

from storage import rooms
from storage.database import AMONG, Connection, in_chunks, insert_new, upsert
from storage.ids import RoomId
from storage.rooms import Mode
from storage.tables import accounts, excluded_events, messages, pauses, posts


class Exclusion(StrEnum):
    REDACTED = "redacted"
    PAUSED = "paused"
    OPTED_OUT = "opted_out"


class Pause(NamedTuple):
    began: float
    ended: float
    """Infinity for one that still lasts."""
    is_assumed: bool


_e, _p = excluded_events.c, pauses.c
_OF_ROOM = select(_e.event_id, _e.reason).where(_e.room_id == bindparam("room"))
_AMONG = _OF_ROOM.where(_e.event_id.in_(AMONG))
_ONE = _OF_ROOM.where(_e.event_id == bindparam("id"))
"""Most syncs bring one event for a room, and SQLAlchemy is slow to expand a list."""
_GREETED = select(func.min(posts.c.time)).where(posts.c.room_id == bindparam("room")).scalar_subquery()
# Release 0.2.0 recorded no pauses. The one that its upgrade assumes begins when the bot first came.
_IS_ASSUMED = _p.ended.is_not(None) & (
    (_p.began == func.coalesce(_GREETED, 0)) | _p.began.in_(select(accounts.c.first_run))
)
_PAUSES = select(_p.began, _p.ended, _IS_ASSUMED).where(_p.room_id == bindparam("room")).order_by(_p.began)


def add(connection: Connection, room_id: RoomId, event_ids: Collection[str], reason: Exclusion) -> None:
    if event_ids:
        rows = [{"room_id": room_id, "event_id": event_id, "reason": reason.value} for event_id in event_ids]
        connection.execute(insert_new(connection, excluded_events), rows)


def among(connection: Connection, room_id: RoomId, event_ids: Collection[str]) -> dict[str, Exclusion]:
    if len(event_ids) == 1:
        rows = connection.execute(_ONE, {"room": room_id, "id": next(iter(event_ids))})
        return {id: Exclusion(reason) for id, reason in rows}
    return {id: Exclusion(reason) for id, reason in in_chunks(connection, _AMONG, event_ids, room=room_id)}


def pauses_of(connection: Connection, room_id: RoomId) -> list[Pause]:
    rows = connection.execute(_PAUSES, {"room": room_id})
    return [
        Pause(began, math.inf if ended is None else ended, bool(assumed)) for began, ended, assumed in rows
    ]


def lift_assumed_pause(connection: Connection, room_id: RoomId) -> None:
    connection.execute(pauses.delete().where(_p.room_id == bindparam("room"), _IS_ASSUMED), {"room": room_id})


def add_pause(connection: Connection, room_id: RoomId, began: float, ended: float | None = None) -> None:
    pause = upsert(connection, pauses).values(room_id=room_id, began=began, ended=ended)
    connection.execute(
        pause.on_conflict_do_update(index_elements=[_p.room_id, _p.began], set_={"ended": ended})
    )


def set_mode(connection: Connection, room_id: RoomId, mode: Mode, moment: float) -> None:
    """Change a room's mode, and record the pause that this begins or ends.

    `moment` is by a moderator's clock. If that is behind, a pause must not cover the room's whole history.
    """
    rooms.change(connection, room_id, mode=mode.value)
    ended = case((_p.began <= moment, moment), else_=time.time())
    connection.execute(update(pauses).where(_p.room_id == room_id, _p.ended.is_(None)).values(ended=ended))
    if mode is Mode.PAUSED:
        add_pause(connection, room_id, max(moment, _known_to_have_passed(connection, room_id)))


def _known_to_have_passed(connection: Connection, room_id: RoomId) -> float:
    """A time that is over by the bot's own clock, or by that of most of the room's latest messages."""
    live, m = rooms.live_positions(room_id), messages.c
    latest = select(m.time).where(m.position.between(live[0], live[-1])).order_by(m.position.desc()).limit(5)
    first_run = connection.scalar(select(func.min(accounts.c.first_run))) or 0
    # Just after the first run, since a pause that begins with it is taken for an assumed one.
    return float(max(first_run + 0.001, median_low(connection.scalars(latest).all() or [0])))
