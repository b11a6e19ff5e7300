"""What a room can be learned from: its messages, and what people said of their grouping."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, or_, select

from storage.corrections import REGROUPS
from storage.database import Connection, chunks
from storage.ids import Position, RoomId, ThreadNumber
from storage.ratings import LOW, Scale, counts
from storage.rooms import positions_of, room_at, within
from storage.tables import corrected_messages, corrections, links, messages, post_messages, posts, ratings


class ThreadMember(NamedTuple):
    """A message in the thread that holds it now, with the link that it first got."""

    position: Position
    id: str
    thread: ThreadNumber
    parent: str | None
    origin: str


class Regrouping(NamedTuple):
    """A correction of a grouping that still stands."""

    id: int
    user: str | None
    action: str
    position: Position
    horizon: Position
    moved: list[Position]


class GoodRating(NamedTuple):
    """A good rating, with the messages that the rater could read in the summary."""

    user: str
    shown: list[Position]


_m, _c, _r, _p, _shown = messages.c, corrections.c, ratings.c, posts.c, post_messages.c
_GROUPING = _r.scale == Scale.GROUPING.value, _r.post_id == _p.id
_GOOD = *_GROUPING, _r.value > LOW, _p.event_id.is_not(None), _p.has_unseen_sources.is_not(True)


def start_of_latest(connection: Connection, room_id: RoomId, count: int) -> int:
    """The position from which the room has so many messages, or all that it has."""
    latest = select(_m.position).where(within(room_id)).order_by(_m.position.desc()).limit(count).subquery()
    return connection.scalar(select(func.min(latest.c.position))) or positions_of(room_id).stop


def members(connection: Connection, room_id: RoomId, positions: Collection[Position]) -> list[ThreadMember]:
    """The whole of each thread that holds one of these messages, in order, with erased messages."""
    holders = (select(_m.thread).where(_m.position.in_(some)) for some in chunks(list(positions)))
    numbers = {number for query in holders for number in connection.scalars(query)}
    query = select(_m.position, _m.event_id, _m.thread, links.c.parent, links.c.origin)
    query = query.join_from(messages, links).where(_m.room_id == room_id)
    wholes = (query.where(_m.thread.in_(some)) for some in chunks(list(numbers)))
    return sorted(ThreadMember(*row) for each in wholes for row in connection.execute(each))


def regroupings(connection: Connection, room_id: RoomId, positions: range) -> list[Regrouping]:
    """Those that were made once the first of these messages had arrived, oldest first."""
    query = select(_c.id, _c.user_id, _c.action, _c.position, _c.horizon, corrected_messages.c.position)
    query = query.select_from(corrections.outerjoin(corrected_messages))
    query = query.where(_c.room_id == room_id, REGROUPS, _c.horizon > positions.start)
    found: dict[int, Regrouping] = {}
    for number, user, action, position, horizon, moved in connection.execute(query.order_by(_c.id)):
        regrouping = found.setdefault(number, Regrouping(number, user, action, position, horizon, []))
        regrouping.moved.extend([moved] if moved else [])
    return list(found.values())


def good_ratings(connection: Connection, positions: range) -> list[GoodRating]:
    """Those that count, of posts that were sent and of which it is known what the rater could read."""
    query = select(_r.post_id, _r.user_id, _shown.position).where(*_GOOD, _shown.post_id == _p.id)
    query = query.where(_among(_shown.position, positions), _shown.quoted, _count_in(positions))
    shown: dict[tuple[int, str], list[Position]] = defaultdict(list)
    for post_id, user, position in connection.execute(query.order_by(_r.post_id, _shown.position)):
        shown[post_id, user].append(position)
    return [GoodRating(user, some) for (_, user), some in shown.items()]


def disputed(connection: Connection, positions: range) -> set[int]:
    """The messages of every summary whose grouping someone rated badly."""
    rated_low = select(_shown.position).where(*_GROUPING, _r.value <= LOW, _shown.post_id == _p.id)
    return set(connection.scalars(rated_low.where(_among(_shown.position, positions), _count_in(positions))))


def count_new(connection: Connection, room_id: RoomId, positions: Collection[range], since: float) -> int:
    """The replies and native threads' messages at these positions, and later corrections and good ratings."""
    given = or_(_m.reply_to.is_not(None), _m.root.is_not(None), _m.label.is_not(None)) & ~_m.erased
    kinds: list[tuple[ColumnElement[bool], ...]] = [
        *((_among(_m.position, some), given) for some in positions if some),
        (_c.room_id == room_id, REGROUPS, _c.time >= since),
        (_p.room_id == room_id, *_GOOD, _r.time >= since),
    ]
    return sum(connection.scalar(select(func.count()).where(*kind)) or 0 for kind in kinds)


def judged_by(connection: Connection, user: str) -> list[tuple[Position, float]]:
    """A position and a time for each correction and good rating that someone gave."""
    corrected = select(_c.position, _c.time).where(_c.user_id == user, REGROUPS)
    rated_well = select(_shown.position, _p.time).where(*_GOOD, _r.user_id == user, _shown.post_id == _p.id)
    return [(position, time) for position, time in connection.execute(corrected.union(rated_well))]


def _count_in(positions: range) -> ColumnElement[bool]:
    return counts([room_at(Position(positions.start))])


def _among(position: ColumnElement[int], positions: range) -> ColumnElement[bool]:
    return position.between(positions.start, positions.stop - 1)
