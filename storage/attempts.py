"""The record of attempts to learn a room, and the networks that they made."""

import time
from dataclasses import dataclass
from enum import StrEnum
from typing import TypedDict, Unpack

from sqlalchemy import ColumnElement, delete, exists, insert, select, update

from storage.database import Connection
from storage.ids import Position, RoomId
from storage.tables import attempts, networks

LONGEST_SECONDS = 1800
"""An attempt that has not ended by then is given up."""
HEARTBEAT_SECONDS = 5
HEARTBEAT_TIMEOUT = 30
"""An attempt without a heartbeat for so long has lost its process."""
KEPT_NETWORKS = 3
KEPT_ATTEMPTS = 50


class Cause(StrEnum):
    LABELS = "labels"
    ASKED = "asked"
    ERASURE = "erasure"
    COMMAND = "command"


class Outcome(StrEnum):
    RUNNING = "running"
    ADOPTED = "adopted"
    REJECTED = "rejected"
    """It found nothing better."""
    STOPPED = "stopped"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Attempt:
    """A row of `attempts`."""

    id: int
    room_id: RoomId
    cause: str
    outcome: str
    started: float
    finished: float | None
    first_position: Position
    horizon: Position
    base: str
    rival: str
    version: str | None
    reason: str
    labels: dict[str, int]
    people: int
    held_out: int
    right_before: float | None
    right_after: float | None
    erase_by: float | None
    heartbeat: float | None
    has_network: bool

    @property
    def status(self) -> Outcome:
        """Its outcome, even if its process died before it could record one."""
        deadline = min(self.started + LONGEST_SECONDS, (self.heartbeat or self.started) + HEARTBEAT_TIMEOUT)
        is_lost = self.outcome == Outcome.RUNNING and time.time() > deadline
        return Outcome.STOPPED if is_lost else Outcome(self.outcome)

    @property
    def is_running(self) -> bool:
        return self.status is Outcome.RUNNING


class Figures(TypedDict, total=False):
    version: str | None
    labels: dict[str, int]
    people: int
    held_out: int
    right_before: float | None
    right_after: float | None


_a, _n = attempts.c, networks.c
HAS_NETWORK = exists().where(_n.attempt_id == _a.id)
IS_OPEN = _a.outcome == Outcome.RUNNING.value


def add(connection: Connection, room_id: RoomId, cause: Cause, read: range, base: str, rival: str) -> Attempt:
    """Open an attempt on the messages at these positions, and drop the records that are too old to matter."""
    row = {"room_id": room_id, "outcome": Outcome.RUNNING.value, "started": time.time(), "cause": cause.value}
    row |= {"first_position": read.start, "horizon": read.stop, "base": base, "rival": rival}
    connection.execute(insert(attempts), row)
    known = of_room(connection, room_id)
    if old := [each.id for each in known[KEPT_ATTEMPTS:] if not each.has_network]:
        connection.execute(delete(attempts).where(_a.id.in_(old)))
    return known[0]


def get(connection: Connection, attempt_id: int) -> Attempt | None:
    return next(iter(where(connection, _a.id == attempt_id)), None)


def of_room(connection: Connection, room_id: RoomId) -> list[Attempt]:
    """Latest first."""
    return where(connection, _a.room_id == room_id)


def where(connection: Connection, *conditions: ColumnElement[bool]) -> list[Attempt]:
    query = select(attempts, HAS_NETWORK).where(*conditions).order_by(_a.id.desc())
    return [Attempt(*row) for row in connection.execute(query)]


def end(
    connection: Connection, attempt_id: int, outcome: Outcome, reason: str, **figures: Unpack[Figures]
) -> None:
    """Does nothing to one that has ended already."""
    values = {"outcome": outcome.value, "reason": reason, "finished": time.time(), **figures}
    connection.execute(update(attempts).where(_a.id == attempt_id, IS_OPEN).values(values))


def record_heartbeat(connection: Connection, attempt_id: int) -> None:
    connection.execute(update(attempts).where(_a.id == attempt_id, IS_OPEN).values(heartbeat=time.time()))


def add_network(connection: Connection, attempt: Attempt, data: bytes) -> None:
    """Also deletes the room's oldest networks, except the one that this one replaces."""
    connection.execute(insert(networks), {"attempt_id": attempt.id, "data": data})
    kept = where(connection, _a.room_id == attempt.room_id, HAS_NETWORK)
    kept.sort(key=lambda each: each.id != attempt.id and each.version != attempt.rival)
    for each in kept[KEPT_NETWORKS:]:
        drop_network(connection, each.id)


def network(connection: Connection, attempt_id: int) -> bytes | None:
    data: bytes | None = connection.scalar(select(_n.data).where(_n.attempt_id == attempt_id))
    return data


def drop_network(connection: Connection, attempt_id: int) -> None:
    connection.execute(delete(networks).where(_n.attempt_id == attempt_id))
