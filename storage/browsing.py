"""Lists of threads and of messages, a page at a time, as one person may see them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Generic, TypeVar

from sqlalchemy import ColumnElement, func, literal, literal_column, or_, select, tuple_

from models.summary.values import State
from storage import corrections, messages, rooms, speakers
from storage.corrections import ANSWER, TEXT
from storage.database import Connection, values_among
from storage.ids import Position, RoomId, ThreadNumber
from storage.messages import StoredMessage
from storage.tables import corrections as correction_rows
from storage.tables import links, posts, threads, votes
from storage.tables import messages as message_rows
from storage.threads import IS_STALE, Sight, seen_by
from storage.visibility import Viewer, visible_to

T = TypeVar("T")
Cursor = tuple[float, int]
"""Where a page ended, in the order of its list."""

_MAX_GIVEN = 20_000
_FEW = 2000
"""Up to this many rows are quicker to list than to look for among the others."""


@dataclass(frozen=True, slots=True)
class Paged(Generic[T]):
    items: list[T]
    next: Cursor | None


def paged(found: Sequence[T], limit: int, key: Callable[[T], int]) -> Paged[T]:
    """Of a list that is ordered by one number. `found` holds more than `limit` if the list goes on."""
    return Paged(list(found[:limit]), (0, key(found[limit - 1])) if len(found) > limit else None)


def sliced(ranked: Sequence[T], limit: int, start: int) -> Paged[T]:
    """Of a list that has no stable key, such as a ranking."""
    return paged(ranked[start:], limit, lambda _: start + limit)


@dataclass(frozen=True, slots=True)
class Filter:
    """The person and the dates must fit the same message."""

    state: State | None = None
    person: speakers.PersonMatch | None = None
    since: float | None = None
    until: float | None = None
    words: str = ""
    checked: bool = False
    """Only threads whose answer a person gave. Whether it is disputed or erased, only a view tells."""

    def dates(
        self, end: ColumnElement[float], start: ColumnElement[float] | None = None
    ) -> list[ColumnElement[bool]]:
        """The conditions that a time lies within the dates, or that a period reaches into them."""
        since = [] if self.since is None else [end >= self.since]
        return since + ([] if self.until is None else [(end if start is None else start) < self.until])

    @property
    def conditions(self) -> list[ColumnElement[bool]]:
        """On `messages`."""
        return [*(self.person.conditions if self.person else []), *self.dates(unindexed(_m.time))]


_t, _m = threads.c, message_rows.c


def filtered(
    connection: Connection, sight: Sight, wanted: Filter, limit: int, cursor: Cursor | None
) -> Paged[ThreadNumber]:
    """The thread last spoken in comes first. The filter's words are left to `bot.search.query`."""
    room_id, viewer, before = sight.room_id, sight.viewer, cursor[1] if cursor else math.inf
    fitting = [sight.stored, _t.size > 0, *wanted.dates(_t.last_time, _t.first_time)]
    if wanted.state:
        fitting.append(_t.state == wanted.state.value)
    if cursor:
        fitting.append(_t.last_position < before)
    if wanted.checked:
        fitting.append(_t.number.in_(with_given(connection, sight, ANSWER, TEXT)))
    if (theirs := threads_of_person(connection, room_id, wanted, _FEW)) is not None:
        fitting.append(_t.number.in_(theirs))
    fitting.append(seen_by(viewer, *wanted.conditions))
    query = select(_t.last_position, _t.number).where(*fitting).order_by(_t.last_position.desc())
    rows = [(position, number) for position, number in connection.execute(query.limit(limit + 1))]
    own = [
        n
        for n, each in sight.own.items()
        if wanted.state in (None, each.state) and each.last_position < before
        if not wanted.checked or each.given_answer or each.given_text
    ]
    rows += [(sight.own[n].last_position, n) for n in passing(connection, room_id, viewer, wanted, own)]
    found = paged(sorted(rows, reverse=True), limit, itemgetter(0))
    return Paged([number for _, number in found.items], found.next)


def with_given(connection: Connection, sight: Sight, *names: str) -> list[ThreadNumber]:
    """The latest threads that have one of these settings, as far as the viewer may know."""
    has_one = or_(*(_t[name].is_not(None) for name in names))
    among = _t.number.in_(corrections.threads_given(sight.room_id, *names))
    query = select(_t.number).where(sight.stored, among, has_one, seen_by(sight.viewer))
    own = [number for number, each in sight.own.items() if any(getattr(each, name) for name in names)]
    return sorted([*connection.scalars(query), *own], reverse=True)[:_MAX_GIVEN]


def threads_of_person(connection: Connection, room_id: RoomId, wanted: Filter, few: int) -> set[int] | None:
    """All in which the filter's person wrote. None if there is no person, or they wrote more than a few."""
    if not wanted.person:
        return None
    query = select(_m.thread).where(rooms.within(room_id), *wanted.person.conditions)
    found = connection.scalars(query.limit(few + 1)).all()
    return set(found) if len(found) <= few else None


def passing(
    connection: Connection, room_id: RoomId, viewer: Viewer, wanted: Filter, numbers: Sequence[int]
) -> set[ThreadNumber]:
    """Those of these threads that have a visible message by the filter's person and within its dates."""
    if not (conditions := wanted.conditions):
        return set(map(ThreadNumber, numbers))
    query = select(_t.number).where(_t.room_id == room_id, seen_by(viewer, *conditions))
    return values_among(connection, query, _t.number, numbers)


def unanswered(
    connection: Connection, sight: Sight, since: float | None, limit: int, cursor: Cursor | None
) -> Paged[ThreadNumber]:
    """Oldest first."""
    # Spelled out in the statement, or neither database could prove that the partial index serves it.
    is_open = _t.state == literal(State.UNANSWERED.value, literal_execute=True)
    order, after = (_t.first_time, _t.number), max((since or -1, 0), cursor or (-1, 0))
    query = select(*order).where(
        sight.stored, is_open, seen_by(sight.viewer), tuple_(*order) > tuple_(*map(literal, after))
    )
    rows = [(time, number) for time, number in connection.execute(query.order_by(*order).limit(limit + 1))]
    own = ((each.first_time, each.number) for each in sight.own.values() if each.state == State.UNANSWERED)
    rows = sorted([*rows, *(each for each in own if each > after)])
    return Paged([number for _, number in rows[:limit]], rows[limit - 1] if len(rows) > limit else None)


def message_range(
    connection: Connection,
    room_id: RoomId,
    viewer: Viewer,
    limit: int,
    *,
    before: int | None = None,
    after: int | None = None,
) -> list[StoredMessage]:
    """The first messages after a position, else the last before one or in the room. Oldest first."""
    span = rooms.positions_of(room_id)
    first = span.start if after is None else max(after + 1, span.start)
    last = span[-1] if before is None else min(before - 1, span[-1])
    query = messages.SELECT.where(_m.position.between(first, last), ~_m.erased, visible_to(viewer))
    # Or PostgreSQL walks the links from their far end.
    query = query.where(links.c.position.between(first, last))
    query = query.order_by(_m.position.desc() if after is None else _m.position).limit(limit)
    return sorted(messages.load(connection, query), key=lambda stored: stored.position)


def among_latest(room_id: RoomId, count: int, position: ColumnElement[int]) -> ColumnElement[bool]:
    """The condition that a position holds one of the room's last messages. Imports leave gaps."""
    span, at = rooms.positions_of(room_id), links.alias().c.position
    latest = select(at).where(rooms.within(room_id, at)).order_by(at.desc()).offset(count - 1).limit(1)
    return position.between(func.coalesce(latest.scalar_subquery(), span[0]), span[-1])


def unindexed(column: ColumnElement[T]) -> ColumnElement[T]:
    """A number that the database cannot look up in an index, where that index would be the wrong one."""
    return column + literal_column("0")


def position_at(connection: Connection, room_id: RoomId, viewer: Viewer, time: float) -> int | None:
    """Of the first message from that time on."""
    query = select(_m.position).where(_m.room_id == room_id, _m.time >= time, visible_to(viewer))
    position: Position | None = connection.scalar(query.order_by(_m.time).limit(1))
    return position


def fingerprint(connection: Connection, room_id: RoomId) -> tuple[object, ...]:
    """What the console shows of a room and its row does not tell: ratings, corrections, pending states."""
    marks = select(func.count(), func.max(votes.c.id), func.max(votes.c.time)).join_from(votes, posts)
    voted = connection.execute(marks.where(posts.c.room_id == room_id))
    stale = select(_t.number).where(IS_STALE, _t.room_id == room_id).limit(20)
    row = correction_rows.c
    made = select(func.count(), func.max(row.undone_at)).where(row.room_id == room_id)
    return *voted.one(), *connection.execute(made).one(), *connection.scalars(stale)
