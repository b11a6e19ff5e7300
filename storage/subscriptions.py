"""What people asked to be told without asking again: digests, and the threads that they follow."""

from dataclasses import asdict, dataclass
from enum import IntEnum, StrEnum

from sqlalchemy import ColumnElement, case, delete, exists, insert, or_, select, update

from models.text import DAY
from storage.database import Connection, first_as
from storage.ids import Position, RoomId, ThreadNumber
from storage.rooms import IS_SERVED, Mode
from storage.tables import digests, follows, inbox, matrix_rooms, rooms, threads

ROOM = ""
"""The reader of a digest that is posted in the room itself."""
_SLACK = 2 * 3600
"""A digest that is due this much later than a period from now was scheduled by a wrong clock."""


class Period(StrEnum):
    DAILY = "daily"
    WEEKLY = "weekly"


class Stage(IntEnum):
    """How far a question has come."""

    OPEN = 0
    POSSIBLY_ANSWERED = 1
    ANSWERED = 2
    RESOLVED = 3


@dataclass(frozen=True, slots=True)
class Digest:
    room_id: RoomId
    user_id: str
    period: str
    minute: int
    due: float
    since: Position | None = None
    was_sent: bool = False
    weekday: int | None = None
    zone: str | None = None


@dataclass(frozen=True, slots=True)
class Follow:
    room_id: RoomId
    thread: ThreadNumber
    user_id: str
    stage: int
    answer: str | None
    told_at: float = 0
    watched: ThreadNumber | None = None
    revision: int | None = None
    recheck_at: float | None = None


_d, _f = digests.c, follows.c


def digest_of(connection: Connection, room_id: RoomId, user: str) -> Digest | None:
    return first_as(Digest, connection, select(digests).filter_by(room_id=room_id, user_id=user))


def save_digest(connection: Connection, digest: Digest) -> None:
    remove_digests(connection, digest.user_id, digest.room_id)
    connection.execute(insert(digests), asdict(digest))


def remove_digests(connection: Connection, user: str, room_id: RoomId | None) -> int:
    """Without a room, those of every room. Returns how many."""
    removal = delete(digests).filter_by(user_id=user)
    return connection.execute(removal.filter_by(room_id=room_id) if room_id else removal).rowcount


def next_due(connection: Connection, account: str, now: float) -> Digest | None:
    """A room's own digest comes before the personal ones."""
    period = case((_d.period == Period.DAILY.value, DAY), else_=7 * DAY)
    is_due = or_(_d.due <= now, _d.due > now + _SLACK + period)
    query = select(digests).where(is_due, _is_up_to_date(_d.room_id, account))
    return first_as(Digest, connection, query.order_by(_d.user_id != ROOM, _d.due, _d.user_id).limit(1))


def hand_over(connection: Connection, room_id: RoomId) -> None:
    """Another bot account serves the room now. It has no direct chats yet, so nobody has left theirs."""
    connection.execute(update(digests).filter_by(room_id=room_id).values(was_sent=False))


def follows_of(connection: Connection, user: str, room_id: RoomId) -> list[Follow]:
    query = select(follows).filter_by(user_id=user, room_id=room_id).order_by(_f.thread)
    return [Follow(*row) for row in connection.execute(query)]


def add_follow(connection: Connection, follow: Follow) -> None:
    connection.execute(insert(follows), asdict(follow))


def change_follow(connection: Connection, follow: Follow) -> None:
    connection.execute(update(follows).where(*_this(follow)).values(asdict(follow)))


def remove_follow(connection: Connection, follow: Follow) -> None:
    connection.execute(delete(follows).where(*_this(follow)))


def changed_follows(connection: Connection, account: str, now: float) -> list[Follow]:
    """Those whose thread has changed since it was last looked at. Paused rooms wait."""
    is_unchanged = exists().where(
        threads.c.room_id == _f.room_id,
        threads.c.number == _f.watched,
        # Waiting for the stored analysis spares reading the thread once for each follower.
        or_(threads.c.revision == _f.revision, threads.c.stale),
    )
    is_paused = exists().where(rooms.c.id == _f.room_id, rooms.c.mode == Mode.PAUSED.value)
    query = select(follows).where(
        or_(~is_unchanged, _f.recheck_at <= now), ~is_paused, _is_up_to_date(_f.room_id, account)
    )
    return [Follow(*row) for row in connection.execute(query.order_by(_f.user_id, _f.room_id, _f.thread))]


def forget_person(connection: Connection, user: str) -> None:
    for table in (digests, follows):
        connection.execute(delete(table).filter_by(user_id=user))


def _this(follow: Follow) -> tuple[ColumnElement[bool], ...]:
    return _f.room_id == follow.room_id, _f.thread == follow.thread, _f.user_id == follow.user_id


def _is_up_to_date(room_id: ColumnElement[int], account: str) -> ColumnElement[bool]:
    """The account is in the room, and has read all its events: an unread one may be a redaction."""
    own = matrix_rooms.c
    served = select(own.room_id).where(own.account == account, IS_SERVED)
    return room_id.in_(
        served.where(own.backfill_from.is_(None), own.id.not_in(select(inbox.c.matrix_room_id)))
    )
