"""Applies corrections, keeps their record, and takes them back. bot.threads.corrections decides who may."""

import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypedDict, Unpack

from sqlalchemy import ColumnElement, exists, func, insert, or_, select, update

from models.summary.values import State
from storage import messages, rooms, threads
from storage.database import Connection, chunks
from storage.ids import Position, RoomId, ThreadNumber
from storage.tables import corrected_messages, corrected_settings, corrections
from storage.tables import messages as message_rows
from storage.tables import threads as thread_rows
from storage.visibility import OPERATOR, Viewer, user_id_of, visible_to

TITLE, STATE, ANSWER = "given_title", "given_state", "given_answer"


class CorrectionAction(StrEnum):
    MOVE = "move"
    SPLIT = "split"
    MERGE = "merge"
    CONFIRM = "confirm"
    """A moderator says that the right messages are grouped."""
    RENAME = "rename"
    RESOLVE = "resolve"
    REOPEN = "reopen"
    ANSWER = "answer"


_OF_GROUPING = [
    action.value
    for action in (
        CorrectionAction.MOVE,
        CorrectionAction.SPLIT,
        CorrectionAction.MERGE,
        CorrectionAction.CONFIRM,
    )
]


@dataclass(frozen=True, slots=True)
class Change:
    """What a correction does."""

    thread: ThreadNumber
    target: ThreadNumber
    positions: Collection[Position] = ()
    """The messages that go from the thread to the target."""
    settings: Mapping[tuple[ThreadNumber, str], str | None] = field(default_factory=dict)
    """New values, by thread and column."""


@dataclass(frozen=True, slots=True)
class Correction:
    """A row of `corrections`."""

    id: int
    room_id: RoomId
    position: Position
    time: float
    user_id: str | None
    by_moderator: bool
    via: str
    action: str
    thread: ThreadNumber
    target: ThreadNumber
    horizon: Position
    undone_at: float | None
    undone_by: str | None


@dataclass(frozen=True, slots=True)
class CorrectionEntry:
    """A correction, as one person may read it."""

    correction: Correction
    moved: int
    title: str | None


class Authorship(TypedDict):
    user_id: str | None
    by_moderator: bool
    via: str
    action: str
    position: Position


_c, _m, _t = corrections.c, message_rows.c, thread_rows.c
_moved, _set = corrected_messages.c, corrected_settings.c
_NOT_UNDONE = _c.undone_at.is_(None)
REGROUPS = _NOT_UNDONE & _c.action.in_(_OF_GROUPING)
"""The condition that a correction stands, and is about which messages belong together."""


def apply(connection: Connection, room_id: RoomId, change: Change, **about: Unpack[Authorship]) -> Correction:
    """Make a change and record it."""
    room = rooms.lock(connection, room_id)
    rooms.change(connection, room_id, next_thread=max(room.next_thread, change.target + 1))
    row = {"room_id": room_id, "time": time.time(), "horizon": room.next_position, **about}
    added = insert(corrections).values(thread=change.thread, target=change.target, **row)
    correction = Correction(**connection.execute(added.returning(corrections)).one()._asdict())
    for (number, name), new in change.settings.items():
        old = getattr(threads.get(connection, room_id, number), name)
        setting = {"correction_id": correction.id, "thread": number, "name": name, "old": old, "new": new}
        connection.execute(insert(corrected_settings), setting)
    if moved := _execute(connection, room_id, change):
        rows = [{"correction_id": correction.id, "position": position} for position in moved]
        connection.execute(insert(corrected_messages), rows)
    return correction


def reverse_of(connection: Connection, correction: Correction) -> Change:
    """The change that takes a correction back, if nothing has happened since."""
    moved = select(_moved.position).where(_moved.correction_id == correction.id)
    positions = list(connection.scalars(moved))
    before = select(_set.thread, _set.name, _set.old).where(_set.correction_id == correction.id)
    settings = {(number, name): old for number, name, old in connection.execute(before)}
    return Change(correction.target, correction.thread, positions, settings)


def undo(connection: Connection, correction: Correction, user: Viewer) -> Change:
    """Later messages that followed the moved ones go back too, unless someone placed them.

    Returns the change that was made.
    """
    room_id, back = correction.room_id, reverse_of(connection, correction)
    rooms.lock(connection, room_id)
    undone = {"undone_at": time.time(), "undone_by": user_id_of(user)}
    connection.execute(update(corrections).where(_c.id == correction.id).values(undone))
    going: dict[str, Position] = {}
    if positions := set(back.positions):
        pinned = moved_into(connection, room_id, back.thread)
        for stored in messages.of_thread(connection, room_id, back.thread, OPERATOR):
            followed = stored.position >= correction.horizon and stored.threaded.parent in going
            if stored.position in positions or (followed and stored.position not in pinned):
                going[stored.message.id] = stored.position
    change = Change(back.thread, back.target, going.values(), back.settings)
    _execute(connection, room_id, change)
    return change


def latest_conflict(
    connection: Connection, room_id: RoomId, change: Change, *, after: int = 0, by_moderator: bool = False
) -> Correction | None:
    """The latest standing correction that set or moved what this change would, or merged its thread away."""
    since = _c.room_id == room_id, _c.id > after, _NOT_UNDONE, *([_c.by_moderator] if by_moderator else [])
    clashes: list[ColumnElement[bool]] = [
        *(
            _c.id.in_(select(_moved.correction_id).where(_moved.position.in_(some)))
            for some in chunks(list(change.positions))
        ),
        *(
            exists().where(_set.correction_id == _c.id, _set.thread == number, _set.name == name)
            for number, name in change.settings
        ),
        (_c.action == CorrectionAction.MERGE.value) & _c.thread.in_([change.thread, change.target]),
    ]
    found = (_latest(connection, *since, clash) for clash in clashes)
    return max(filter(None, found), key=lambda correction: correction.id, default=None)


def get(connection: Connection, room_id: RoomId, correction_id: int, viewer: Viewer) -> Correction | None:
    return _latest(connection, _c.room_id == room_id, _c.id == correction_id, _readable(viewer))


def latest_by(connection: Connection, room_id: RoomId, user: str) -> Correction | None:
    return _latest(connection, _c.room_id == room_id, _c.user_id == user, _NOT_UNDONE)


def last_id(connection: Connection, room_id: RoomId) -> int:
    return connection.scalar(select(func.max(_c.id)).where(_c.room_id == room_id)) or 0


def entries(
    connection: Connection,
    room_id: RoomId,
    viewer: Viewer,
    limit: int,
    *,
    before: int | None = None,
    thread: ThreadNumber | None = None,
) -> list[CorrectionEntry]:
    """The record, latest first."""
    moved = select(func.count()).select_from(corrected_messages).join(message_rows)
    moved = moved.where(_moved.correction_id == _c.id, ~_m.erased, visible_to(viewer))
    # As in a summary, a title is only for those who see the whole thread.
    now = message_rows.alias()
    hidden = exists().where(
        now.c.position == _c.position, _m.room_id == room_id, _m.thread == now.c.thread, ~visible_to(viewer)
    )
    title = select(_set.new).where(_set.correction_id == _c.id, _c.action == CorrectionAction.RENAME.value)
    if viewer is not OPERATOR:
        title = title.where(~hidden.correlate(corrections))
    query = select(corrections, moved.scalar_subquery(), title.scalar_subquery())
    query = query.where(_c.room_id == room_id, _readable(viewer))
    if before is not None:
        query = query.where(_c.id < before)
    if thread is not None:
        query = query.where(or_(_c.thread == thread, _c.target == thread))
    rows = connection.execute(query.order_by(_c.id.desc()).limit(limit))
    return [CorrectionEntry(Correction(*row[:-2]), *row[-2:]) for row in rows]


def moved_into(connection: Connection, room_id: RoomId, thread: ThreadNumber) -> set[Position]:
    """The positions of the messages that people put into a thread."""
    into = _c.room_id == room_id, _c.target == thread, _NOT_UNDONE
    return set(connection.scalars(select(_moved.position).join(corrections).where(*into)))


def reviewed(
    room_id: RoomId,
    thread: ColumnElement[int],
    *,
    since: ColumnElement[float] | None = None,
    covering: ColumnElement[int] | None = None,
) -> ColumnElement[bool]:
    """The condition that a moderator corrected or confirmed a thread's grouping.

    It may have to be since some time, or late enough to cover the message at some position.
    """
    review = [_c.room_id == room_id, _c.by_moderator, REGROUPS]
    review += [] if since is None else [_c.time >= since]
    review += [] if covering is None else [_c.horizon > covering]
    return or_(*(exists().where(*review, end == thread) for end in (_c.thread, _c.target)))


def forget_titles(
    connection: Connection, room_id: RoomId, positions: Collection[Position], now: Iterable[int]
) -> None:
    """Titles are often taken from messages, so each thread that an erased one was ever in loses its own."""
    numbers = set(now)
    for some in chunks(list(positions)):
        ends = select(_c.thread, _c.target).join(corrected_messages).where(_moved.position.in_(some))
        numbers.update(number for row in connection.execute(ends) for number in row)
    ours = _set.correction_id.in_(select(_c.id).where(_c.room_id == room_id)), _set.name == TITLE
    for among in chunks(list(numbers)):
        titled = _t.room_id == room_id, _t.number.in_(among)
        connection.execute(
            update(thread_rows).where(*titled).values(given_title=None, revision=_t.revision + 1)
        )
        connection.execute(
            update(corrected_settings).where(*ours, _set.thread.in_(among)).values(old=None, new=None)
        )


def drop_reopened(connection: Connection, room_id: RoomId, positions: Collection[Position]) -> None:
    """A reopened thread waits for nothing once its question is erased. Call it before a refresh."""
    reopened = _t.room_id == room_id, _t.given_state == State.UNANSWERED.value
    for some in chunks(list(positions)):
        erased = _m.position.in_(some)
        question = exists().where(erased, _m.thread == _t.number, _m.time == _t.asked_at)
        among = _t.number.in_(select(_m.thread).where(erased))
        connection.execute(update(thread_rows).where(*reopened, among, question).values(given_state=None))


def mask_person(connection: Connection, person: str, mask: str) -> None:
    for column in (_c.user_id, _c.undone_by):
        connection.execute(update(corrections).where(column == person).values({column: mask}))


def _execute(connection: Connection, room_id: RoomId, change: Change) -> list[Position]:
    """Returns the positions that moved. An emptied thread's number leads on to the target."""
    moved, source, target = list(change.positions), change.thread, change.target
    if moved:
        _place(connection, moved, target)
        in_source = _m.room_id == room_id, _m.thread == source
        emptied = not connection.scalar(select(exists().where(*in_source, ~_m.erased)))
        if emptied:
            # Erased messages go along, since a reply to one of them takes its thread.
            erased = messages.positions_where(connection, *in_source)
            _place(connection, erased, target)
            moved += erased
        threads.recount(connection, room_id, [source, target])
        threads.set_merged(connection, room_id, source, target if emptied else None)
        threads.set_merged(connection, room_id, target, None)
    for (number, name), value in change.settings.items():
        threads.set_given(connection, room_id, number, name, value)
    rooms.revise(connection, room_id)
    return moved


def _place(connection: Connection, positions: list[Position], thread: ThreadNumber) -> None:
    for some in chunks(positions):
        connection.execute(update(message_rows).where(_m.position.in_(some)).values(thread=thread))


def _readable(viewer: Viewer) -> ColumnElement[bool]:
    return exists().where(_m.position == _c.position, visible_to(viewer)).correlate(corrections)


def _latest(connection: Connection, *conditions: ColumnElement[bool]) -> Correction | None:
    row = connection.execute(select(corrections).where(*conditions).order_by(_c.id.desc()).limit(1)).first()
    return Correction(*row) if row else None
