"""Which model threads a room, who decided that, and how an erasure reaches it. Lock the room first."""

import time
from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple, TypedDict, Unpack

from sqlalchemy import bindparam, delete, func, insert, or_, select, update

from storage import attempts, rooms, scrub
from storage.attempts import HAS_NETWORK, IS_OPEN, Attempt, Cause
from storage.database import Connection, upsert
from storage.ids import Position, RoomId
from storage.tables import attempts as attempt_rows
from storage.tables import links, model_changes, room_models
from storage.visibility import OPERATOR, Viewer, user_id_of


class InUse(NamedTuple):
    attempt_id: int
    version: str


class ModelSetting(NamedTuple):
    """A row of `room_models`."""

    attempt_id: int | None = None
    paused: bool = False
    wanted: str | None = None


class _SettingValues(TypedDict, total=False):
    attempt_id: int | None
    paused: bool
    wanted: str | None


class ModelAction(StrEnum):
    CHOOSE = "choose"
    ASK = "ask"
    ERASE = "erase"


class ModelChange(NamedTuple):
    time: float
    user_id: str | None
    action: str
    version: str | None


_a, _r, _c = attempt_rows.c, room_models.c, model_changes.c
_IN_USE = select(_a.id, _a.version).where(
    _r.room_id == bindparam("room"), _a.id == _r.attempt_id, _a.base == bindparam("base")
)
_PLACED_BY = select(links.c.model).where(links.c.position == bindparam("position"))
_FINGERPRINT = select(
    *(
        select(func.max(mark)).where(mark.table.c.room_id == bindparam("room")).scalar_subquery()
        for mark in (attempt_rows.c.id, attempt_rows.c.finished, model_changes.c.id)
    )
)


def in_use(connection: Connection, room_id: RoomId, base: str) -> InUse | None:
    """The room's own model. One that was adapted from another base model does not count."""
    row = connection.execute(_IN_USE, {"room": room_id, "base": base}).first()
    return InUse(*row) if row else None


def version_behind(connection: Connection, positions: Collection[Position]) -> str | None:
    """The model that a rating of these messages speaks of: the one that placed the latest."""
    version: str | None = connection.scalar(_PLACED_BY, {"position": max(positions, default=0)})
    return version


def setting(connection: Connection, room_id: RoomId) -> ModelSetting:
    query = select(_r.attempt_id, _r.paused, _r.wanted).where(_r.room_id == room_id)
    return ModelSetting(*connection.execute(query).first() or ())


def change(connection: Connection, room_id: RoomId, **values: Unpack[_SettingValues]) -> None:
    row = upsert(connection, room_models).values(room_id=room_id, **values)
    connection.execute(row.on_conflict_do_update(index_elements=[_r.room_id], set_=dict(values)))


def use(connection: Connection, room_id: RoomId, attempt_id: int | None) -> None:
    """From the room's next message on, in every process."""
    change(connection, room_id, attempt_id=attempt_id)
    rooms.revise(connection, room_id)


def waiting(connection: Connection, erased_by: float) -> dict[RoomId, Cause]:
    """The rooms where an attempt is wanted, or whose model must be erased by then. Longest wait first."""
    query = select(_r.room_id, _r.wanted).outerjoin(attempt_rows, _a.id == _r.attempt_id)
    query = query.where(or_(_r.wanted.is_not(None), ~_r.paused & (_a.erase_by <= erased_by)))
    earlier = attempt_rows.alias()
    last = select(earlier.c.id).where(earlier.c.room_id == _r.room_id).order_by(earlier.c.id.desc()).limit(1)
    rows = connection.execute(query.order_by(last.scalar_subquery().nulls_first()))
    return {room_id: Cause(wanted or Cause.ERASURE) for room_id, wanted in rows}


def log(
    connection: Connection, room_id: RoomId, action: ModelAction, user: Viewer, version: str | None = None
) -> None:
    row = {"room_id": room_id, "time": time.time(), "user_id": user_id_of(user), "version": version}
    connection.execute(insert(model_changes), {**row, "action": action.value})


def changes(connection: Connection, room_id: RoomId, limit: int) -> list[ModelChange]:
    """Latest first."""
    query = select(_c.time, _c.user_id, _c.action, _c.version).where(_c.room_id == room_id)
    return [ModelChange(*row) for row in connection.execute(query.order_by(_c.id.desc()).limit(limit))]


def fingerprint(connection: Connection, room_id: RoomId) -> tuple[object, ...]:
    """It changes when an attempt begins or ends, and with each decision."""
    return tuple(connection.execute(_FINGERPRINT, {"room": room_id}).one())


def outdate(
    connection: Connection, room_id: RoomId, positions: Collection[Position], seconds: float, since: float = 0
) -> None:
    """Give the networks that may have learned from these messages, `since` some time, so long to live."""
    if positions:
        deadline = time.time() + seconds
        read = _a.first_position <= max(positions), _a.horizon > min(positions)
        lives = IS_OPEN | (HAS_NETWORK & (_a.started >= since))
        longer = or_(_a.erase_by.is_(None), _a.erase_by > deadline)
        connection.execute(
            update(attempt_rows).where(_a.room_id == room_id, *read, lives, longer).values(erase_by=deadline)
        )


def overdue(connection: Connection) -> list[Attempt]:
    """The attempts whose networks must be erased now."""
    return attempts.where(connection, HAS_NETWORK, _a.erase_by <= time.time())


def erase(connection: Connection, attempt: Attempt) -> None:
    """Delete an attempt's network. A room that used it goes back to the base model."""
    room_id = attempt.room_id
    rooms.lock(connection, room_id)
    if attempts.network(connection, attempt.id) is None:
        return
    if (now := setting(connection, room_id)).attempt_id == attempt.id:
        use(connection, room_id, None)
        if not (now.paused or now.wanted):
            change(connection, room_id, wanted=Cause.ERASURE.value)
    attempts.drop_network(connection, attempt.id)
    log(connection, room_id, ModelAction.ERASE, OPERATOR, attempt.version)
    scrub.request(connection)


def forget_room(connection: Connection, room_id: RoomId) -> None:
    for table in (room_models, attempt_rows, model_changes):
        connection.execute(delete(table).where(table.c.room_id == room_id))


def mask_person(connection: Connection, person: str, mask: str) -> None:
    connection.execute(update(model_changes).where(_c.user_id == person).values(user_id=mask))
