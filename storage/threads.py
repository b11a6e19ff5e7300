"""Threads: their sizes, spans and states, and what people decided of them."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Insert,
    Select,
    Text,
    bindparam,
    case,
    exists,
    false,
    func,
    or_,
    select,
    true,
)

from models.summary.values import State
from storage import rooms
from storage.database import Connection, Upsert, chunks, insert_new, rows_among, upsert
from storage.ids import MatrixRoomKey, Position, RoomId, ThreadNumber
from storage.messages import StoredMessage
from storage.tables import (
    MAY_BE_PARTLY_HIDDEN,
    corrected_settings,
    corrections,
    matrix_rooms,
    memberships,
    search_entries,
    threads,
)
from storage.tables import messages as message_rows
from storage.visibility import OPERATOR, PUBLIC, Viewer, correction_visible_to, visible_to

LONG_THREAD = 200
"""Every room waits while the worker reads a thread, so one of more messages is read sparingly."""
LARGEST_NUMBER = 2**31 - 1
_FEW = 2000


@dataclass(frozen=True, slots=True)
class Thread:
    """A row of `threads`. It tells of every message, so people are shown a `bot.threads.views.ThreadView`."""

    room_id: RoomId
    number: ThreadNumber
    size: int
    first_position: Position
    last_position: Position
    first_time: float
    last_time: float
    merged_into: ThreadNumber | None
    given_title: str | None
    given_state: str | None
    given_answer: str | None
    state: str | None
    asked_at: float | None
    answered_at: float | None
    revision: int
    stale: bool
    index_stamp: int | None
    matrix_room_id: MatrixRoomKey | None
    history: str | None
    given_text: str | None
    given_faq: str | None


class Written(NamedTuple):
    """An answer that someone wrote. It is stored as one value, so that its author goes wherever it goes."""

    user: str
    name: str
    text: str

    @classmethod
    def of(cls, stored: str | None) -> "Written":
        """All of it is empty if nothing is stored."""
        return cls(*[*(stored or "").split("\n", 2), "", ""][:3])

    @property
    def stored(self) -> str:
        return "\n".join([" ".join(self.user.split()), " ".join(self.name.split()), self.text])


_t, _m = threads.c, message_rows.c
_THIS = _t.room_id == bindparam("room"), _t.number == bindparam("thread")
_KEPT = _m.room_id == _t.room_id, _m.thread == _t.number, ~_m.erased
_GET = select(threads).where(*_THIS)
_CHANGE = threads.update().where(*_THIS)
_CHANGED = {"revision": _t.revision + 1, "stale": True, "index_stamp": None}
_NUMBERED = select(threads).where(
    _t.room_id == bindparam("room"), _t.number.in_(bindparam("numbers", expanding=True))
)
IS_STALE = _t.stale == true()
"""Spelled as in the partial index that serves it."""


_PERIODS = (
    select(memberships)
    .join(matrix_rooms)
    .where(matrix_rooms.c.room_id == bindparam("room"), memberships.c.user_id == bindparam("viewer"))
)


class Sight(NamedTuple):
    """A room as one viewer sees it. Every list of threads goes by this, and not by stored rows alone."""

    room_id: RoomId
    viewer: Viewer
    own: Mapping[ThreadNumber, Thread]
    """The rows of the threads that are partly hidden, as they would be without all that is hidden."""

    @property
    def stored(self) -> ColumnElement[bool]:
        """The condition on `threads` for the room's other rows, which hold for this viewer as they are."""
        of_room = _t.room_id == self.room_id
        return of_room & _t.number.not_in(self.own) if self.own else of_room


def get(connection: Connection, room_id: RoomId, number: ThreadNumber) -> Thread | None:
    """The thread with this number, or the one that took it in."""
    while 0 < number <= LARGEST_NUMBER:
        row = connection.execute(_GET, {"room": room_id, "thread": number}).first()
        if row is None:
            break
        if row.merged_into is None:
            return Thread(*row)
        number = row.merged_into
    return None


def numbered(connection: Connection, room_id: RoomId, numbers: Collection[ThreadNumber]) -> list[Thread]:
    """The threads with exactly these numbers, in the order given."""
    rows = connection.execute(_NUMBERED, {"room": room_id, "numbers": list(numbers)})
    found = {row.number: Thread(*row) for row in rows}
    return [found[number] for number in numbers if number in found]


def set_given(
    connection: Connection, room_id: RoomId, number: ThreadNumber, column: str, value: str | None
) -> None:
    """Set one of the columns that hold what people decided."""
    connection.execute(_CHANGE.values({column: value, **_CHANGED}), {"room": room_id, "thread": number})
    if column in ("given_title", "given_text"):
        drop_search_entries(connection, room_id, [number])


def drop_search_entries(connection: Connection, room_id: RoomId, numbers: Collection[ThreadNumber]) -> None:
    """Call this when text that the entries were made from is gone. The threads are then indexed again."""
    entry = search_entries.c
    for some in chunks(list(numbers)):
        connection.execute(search_entries.delete().where(entry.room_id == room_id, entry.thread.in_(some)))
        these = _t.room_id == room_id, _t.number.in_(some)
        connection.execute(threads.update().where(*these).values(index_stamp=None))


def mark_changed(connection: Connection, room_id: RoomId, numbers: Collection[ThreadNumber]) -> None:
    these = _t.room_id == room_id, _t.number.in_(numbers)
    connection.execute(threads.update().where(*these).values(**_CHANGED, **_readership()))


def note_readerships(connection: Connection, room_id: RoomId) -> None:
    """Call this once a room was restored. An export does not say who may see each thread."""
    connection.execute(threads.update().where(_t.room_id == room_id).values(_readership()))


def set_merged(
    connection: Connection, room_id: RoomId, number: ThreadNumber, into: ThreadNumber | None
) -> None:
    connection.execute(_CHANGE.values(merged_into=into), {"room": room_id, "thread": number})


def seen_by(viewer: Viewer, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    """The condition on `threads` that the viewer may see some message of it which meets the conditions."""
    return exists().where(*_KEPT, visible_to(viewer), *conditions).correlate(threads)


def partly_hidden(connection: Connection, room_id: RoomId, viewer: Viewer) -> list[Thread]:
    """The threads of which the viewer may see some messages, but not every message and correction."""
    if viewer is OPERATOR:
        return []
    periods = connection.execute(_PERIODS, {"room": room_id, "viewer": viewer}).all()
    still_in = {each.matrix_room_id for each in periods if each.until is None and each.membership == "join"}
    changes = {at for each in periods for at in (each.since, each.until) if at is not None}
    departures = {each.until for each in periods if each.until and each.matrix_room_id not in still_in}

    def spanning(positions: set[int]) -> ColumnElement[bool]:
        return or_(false(), *((_t.first_position < at) & (_t.last_position >= at) for at in positions))

    # Messages of one visibility are all seen or all hidden, unless the viewer came or went between them.
    own = select(_t.number).where(_t.room_id == room_id)
    candidates = set(
        connection.scalars(own.where(MAY_BE_PARTLY_HIDDEN, _t.history.is_(None) | spanning(changes)))
    )
    if departures:
        candidates.update(connection.scalars(own.where(spanning(departures))))
    corrected = set(
        connection.scalars(_hidden_corrections(viewer is PUBLIC), {"room": room_id, "viewer": viewer})
    )
    if not (candidates or corrected):
        return []
    hidden = exists().where(*_KEPT, ~visible_to(viewer))
    seen = select(threads).where(_t.room_id == room_id, seen_by(viewer))
    rows = rows_among(connection, seen.where(hidden.correlate(threads)), _t.number, candidates - corrected)
    return [Thread(*row) for row in rows + rows_among(connection, seen, _t.number, corrected)]


def first_hidden(connection: Connection, thread: Thread, viewer: Viewer) -> Position | None:
    """The position of the thread's first message that the viewer may not see."""
    hidden = _m.room_id == thread.room_id, _m.thread == thread.number, ~_m.erased, ~visible_to(viewer)
    position: Position | None = connection.scalar(
        select(_m.position).where(*hidden).order_by(_m.position).limit(1)
    )
    return position


def latest(
    connection: Connection,
    sight: Sight,
    limit: int,
    *,
    state: State | None = None,
    after_position: Position | None = None,
    after_time: float | None = None,
) -> list[Thread]:
    """The threads of which the viewer may see something, the one last spoken in first.

    Imported history is left out, unless someone has taken it up again.
    """
    room_id, after = sight.room_id, max(rooms.first_live_position(sight.room_id) - 1, after_position or 0)
    query = select(threads).where(sight.stored, _t.size > 0, seen_by(sight.viewer), _t.last_position > after)
    if state is not None:
        query = query.where(_t.state == state.value)
    if after_time is not None:
        query = query.where(_t.last_time > after_time)
        # Where few messages are that recent, the first of them ends the search early.
        recent = select(_m.position).where(_m.room_id == room_id, _m.time > after_time).limit(_FEW).subquery()
        count, first = connection.execute(select(func.count(), func.min(recent.c.position))).one()
        if count < _FEW:
            query = query.where(_t.last_position >= first) if count else query.where(false())
    found = [Thread(*row) for row in connection.execute(query.order_by(_t.last_position.desc()).limit(limit))]
    for own in sight.own.values():
        is_new = own.last_position > after and (after_time is None or own.last_time > after_time)
        found += [own] if is_new and state in (None, own.state) else []
    return sorted(found, key=lambda each: -each.last_position)[:limit]


class News(NamedTuple):
    size: int
    """The number of new messages."""
    names_reader: bool
    """A new message does."""
    involves_reader: bool
    """The reader has written in the thread, or was named there, at any time."""


def news(
    connection: Connection,
    room_id: RoomId,
    among: Sequence[ThreadNumber],
    viewer: Viewer,
    reader: str | None,
    after_position: Position | None,
    after_time: float | None,
) -> dict[ThreadNumber, News]:
    """Those of these threads in which someone other than the reader has written since."""
    is_new = (_m.position > (after_position or 0)) & (_m.time > (after_time or 0))
    is_own = _m.user_id == (reader or "")
    named = _m.addressees.cast(Text).contains(json.dumps(reader), autoescape=True) if reader else false()
    counts = (
        func.count(case((each, 1))) for each in (is_new & ~is_own, is_new, is_new & named, is_own | named)
    )
    query = select(_m.thread, *counts).where(_m.room_id == room_id, _m.thread.in_(among), ~_m.erased)
    rows = connection.execute(query.where(visible_to(viewer)).group_by(_m.thread))
    return {
        number: News(size, bool(names), bool(involves))
        for number, others, size, names, involves in rows
        if others
    }


def with_replies(
    connection: Connection, room_id: RoomId, among: Collection[ThreadNumber], viewer: Viewer
) -> set[ThreadNumber]:
    """Those of these threads in which the viewer sees messages of several people."""
    query = select(_m.thread).where(
        _m.room_id == room_id, _m.thread.in_(among), ~_m.erased, visible_to(viewer)
    )
    return set(connection.scalars(query.group_by(_m.thread).having(func.count(_m.sender.distinct()) > 1)))


def numbers(connection: Connection, room_id: RoomId) -> list[ThreadNumber]:
    return list(
        connection.scalars(select(_t.number).where(_t.room_id == room_id, _t.size > 0).order_by(_t.number))
    )


def grow(connection: Connection, batch: Sequence[StoredMessage]) -> None:
    """Count in messages that were just added, in the order of their positions."""
    rows: dict[tuple[int, int], dict[str, Any]] = {}
    for stored in batch:
        room_id, number, time = rooms.room_at(stored.position), stored.thread, stored.message.time
        start = {"room_id": room_id, "number": number, "first_position": stored.position, "first_time": time}
        readership = {"matrix_room_id": stored.matrix_room_id, "history": stored.history}
        row = rows.setdefault((room_id, number), {**start, **readership, "size": 0, "stale": True})
        if not readership.items() <= row.items():
            row["history"] = None
        row.update(size=row["size"] + (not stored.erased), last_position=stored.position, last_time=time)
    connection.execute(_growth(upsert(connection, threads)), list(rows.values()))


def recount(connection: Connection, room_id: RoomId, changed: Collection[ThreadNumber]) -> None:
    """Call this after messages were moved, edited or erased. A number that is new becomes a thread."""
    empty = {"size": 0, "first_position": 0, "last_position": 0, "first_time": 0, "last_time": 0}
    connection.execute(
        insert_new(connection, threads), [{"room_id": room_id, "number": n, **empty} for n in changed]
    )
    connection.execute(_RECOUNT, [{"room": room_id, "thread": number} for number in changed])
    drop_search_entries(connection, room_id, changed)


@cache
def _growth(statement: Upsert) -> Insert:
    new = statement.excluded
    earlier = (_t.size == 0) | (new.first_position < _t.first_position)
    later = new.last_position > _t.last_position
    ends = {"first_position": earlier, "first_time": earlier, "last_position": later, "last_time": later}
    moved = {name: case((beyond, new[name]), else_=_t[name]) for name, beyond in ends.items()}
    is_alike = (_t.history == new.history) & _t.matrix_room_id.is_not_distinct_from(new.matrix_room_id)
    moved["history"] = case(((_t.size == 0) | is_alike, new.history))
    moved["matrix_room_id"] = case((_t.size == 0, new.matrix_room_id), else_=_t.matrix_room_id)
    return statement.on_conflict_do_update(
        index_elements=[_t.room_id, _t.number], set_={"size": _t.size + new.size, **_CHANGED, **moved}
    )


@cache
def _hidden_corrections(is_public: bool) -> Select[Any]:
    viewer = PUBLIC if is_public else bindparam("viewer", type_=Text)
    standing = corrections.c.room_id == bindparam("room"), corrections.c.undone_at.is_(None)
    query = select(corrected_settings.c.thread).join(corrections)
    return query.where(*standing, ~correction_visible_to(viewer))


@cache
def _readership() -> dict[str, Any]:
    key = func.coalesce(_m.matrix_room_id, 0)
    is_alike = (func.min(_m.history) == func.max(_m.history)) & (func.min(key) == func.max(key))
    values = {
        "matrix_room_id": func.min(_m.matrix_room_id),
        "history": case((is_alike, func.min(_m.history))),
    }
    return {name: select(value).where(*_KEPT).scalar_subquery() for name, value in values.items()}


def _recounted() -> dict[str, Any]:
    values: dict[str, Any] = {"size": select(func.count()).where(*_KEPT).scalar_subquery(), **_CHANGED}
    for end, order in (("first", _m.position.asc()), ("last", _m.position.desc())):
        for column in (_m.position, _m.time):
            value = select(column).where(*_KEPT).order_by(order).limit(1).scalar_subquery()
            values[f"{end}_{column.name}"] = func.coalesce(value, 0)
    return values


_RECOUNT = _CHANGE.values(**_recounted(), **_readership())
