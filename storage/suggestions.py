"""Which rooms want suggestions, the suggestions that were made, and how people rated them."""

from collections import Counter
from typing import NamedTuple

from sqlalchemy import delete, func, insert, select

from storage import rooms
from storage.database import Connection, first_as, insert_new
from storage.ids import Position, PostId, RoomId
from storage.ratings import Scale, counts, showing, showing_any
from storage.rooms import Mode
from storage.tables import matrix_rooms, messages, posts, suggesting_rooms, suggestions, threads, votes
from storage.tables import rooms as room_rows
from storage.threads import Thread
from storage.visibility import OPERATOR, Viewer, visible_to

_s, _p, _t = suggestions.c, posts.c, threads.c
_LATEST_THREADS = 50


class Made(NamedTuple):
    """A suggestion, by the event ids of the new question and of the earlier answer."""

    question: str
    answer: str


def since(connection: Connection, room_id: RoomId) -> Position | None:
    """The position from which the room's questions get suggestions. None if they are off."""
    position: Position | None = connection.scalar(select(suggesting_rooms.c.since).filter_by(room_id=room_id))
    return position


def turn_on(connection: Connection, room_id: RoomId) -> None:
    """It applies to the questions that are asked from now on."""
    row = {"room_id": room_id, "since": rooms.lock(connection, room_id).next_position}
    connection.execute(insert_new(connection, suggesting_rooms), row)


def turn_off(connection: Connection, room_id: RoomId) -> None:
    connection.execute(delete(suggesting_rooms).where(suggesting_rooms.c.room_id == room_id))


def active_threads(connection: Connection, account: str, after: float) -> list[Thread]:
    """The latest threads that were spoken in after a time, where the bot may make suggestions."""

    wanting = select(suggesting_rooms).join(room_rows).where(room_rows.c.mode == Mode.PUBLIC.value)
    wanting = wanting.where(rooms.ON_MATRIX.where(matrix_rooms.c.account == account, rooms.IS_SERVED))
    found = []
    for room_id, first in connection.execute(wanting).all():
        latest = select(threads).where(_t.room_id == room_id, _t.last_position >= first)
        rows = connection.execute(latest.order_by(_t.last_position.desc()).limit(_LATEST_THREADS)).all()
        found += [Thread(*row) for row in reversed(rows) if row.last_time > after and not row.stale]
    return found


def add(connection: Connection, post_id: PostId, made: Made) -> None:
    connection.execute(insert(suggestions), {"post_id": post_id, **made._asdict()})


def of_post(connection: Connection, post_id: PostId) -> Made | None:
    return first_as(Made, connection, select(_s.question, _s.answer).where(_s.post_id == post_id))


def recent_askers(connection: Connection, room_id: RoomId, after: float) -> list[str | None]:
    """For each suggestion since a time, who had asked. None where their message is gone."""
    asker = select(messages.c.sender).where(messages.c.room_id == room_id, messages.c.event_id == _s.question)
    query = select(asker.scalar_subquery()).select_from(suggestions).join(posts)
    return list(connection.scalars(query.where(_p.room_id == room_id, _p.time > after)))


def count_made(connection: Connection, room_id: RoomId, viewer: Viewer, since: float) -> int:
    # With a join, SQLite would check who may see each of the room's posts.
    query = select(func.count()).select_from(posts).where(_p.id.in_(select(suggestions.c.post_id)))
    if viewer is not OPERATOR:
        query = query.where(showing_any(viewer), ~showing(~visible_to(viewer)))
    return connection.scalar(query.where(_p.room_id == room_id, _p.time >= since)) or 0


def thumbs(
    connection: Connection, room_id: RoomId, since: float = 0, answer: str | None = None
) -> Counter[int]:
    """How many 👎 (0) and 👍 (1) a room's suggestions got, or those of one answer."""
    query = select(votes.c.value, func.count()).select_from(suggestions).join(posts).join(votes)
    query = query.where(
        _p.room_id == room_id,
        votes.c.scale == Scale.SUGGESTION.value,
        votes.c.time >= since,
        counts([room_id]),
    )
    if answer:
        query = query.where(_s.answer == answer)
    return Counter(dict(connection.execute(query.group_by(votes.c.value)).all()))
