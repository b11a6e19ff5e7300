"""Applies corrections, keeps their record, and takes them back. bot.threads.corrections decides who may."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache
from typing import Any, NamedTuple, TypedDict, Unpack

from sqlalchemy import (
    ColumnElement,
    Select,
    Text,
    bindparam,
    case,
    exists,
    func,
    insert,
    or_,
    select,
    union_all,
    update,
)

from models.summary.values import State
from storage import messages, rooms, threads
from storage.database import AMONG, Connection, chunks, first_as, in_chunks, values_among
from storage.ids import MatrixRoomKey, Position, RoomId, ThreadNumber
from storage.tables import corrected_messages, corrected_settings, corrections, helpers
from storage.tables import messages as message_rows
from storage.tables import threads as thread_rows
from storage.visibility import (
    OPERATOR,
    PUBLIC,
    Viewer,
    correction_visible_to,
    readership_now,
    user_id_of,
    visible_to,
)

SETTINGS = TITLE, STATE, ANSWER, TEXT, FAQ = (
    "given_title",
    "given_state",
    "given_answer",
    "given_text",
    "given_faq",
)
IN_WORDS = TITLE, TEXT
"""The settings that hold people's own words."""
PINNED, HIDDEN = "pinned", "hidden"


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
    DISCUSSION = "discussion"
    """The thread is no question, and waits for no answer."""
    WRITE = "write"
    """Someone wrote the answer."""
    CHECK = "check"
    """The answer that is shown is right, or else the thread rightly shows none."""
    PIN = "pin"
    HIDE = "hide"
    UNPIN = "unpin"
    """The thread is neither pinned to the FAQ nor hidden from it."""


GIVES_WORDS = CorrectionAction.RENAME.value, CorrectionAction.WRITE.value
_OF_GROUPING = CorrectionAction.MOVE, CorrectionAction.SPLIT, CorrectionAction.MERGE, CorrectionAction.CONFIRM


@dataclass(frozen=True, slots=True)
class Change:
    """What a correction does."""

    thread: ThreadNumber
    target: ThreadNumber
    positions: Collection[Position] = ()
    """The messages that go from the thread to the target."""
    settings: Mapping[tuple[ThreadNumber, str], str | None] = field(default_factory=dict)
    """New values, by thread and column."""
    dissolves: bool = False
    """Whether it takes away the messages that the thread was made of."""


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
    event_id: str | None
    matrix_room_id: MatrixRoomKey | None
    history: str | None


class Setting(NamedTuple):
    """What a standing correction set in a thread, and whether one viewer may see that correction."""

    thread: ThreadNumber
    name: str
    old: str | None
    correction: int
    horizon: Position
    time: float
    is_visible: bool


@dataclass(frozen=True, slots=True)
class CorrectionEntry:
    """A correction, as one person may read it."""

    correction: Correction
    moved: int
    words: str | None
    """The title or the `Written` answer that it gave."""


class Authorship(TypedDict):
    user_id: str | None
    by_moderator: bool
    via: str
    action: str
    position: Position
    event_id: str | None


_c, _m, _t = corrections.c, message_rows.c, thread_rows.c
_moved, _set = corrected_messages.c, corrected_settings.c
_NOT_UNDONE = _c.undone_at.is_(None)
REGROUPS = _NOT_UNDONE & _c.action.in_([action.value for action in _OF_GROUPING])
"""The condition that a correction stands, and is about which messages belong together."""
_MADE_BY = select(corrections).where(_c.event_id == bindparam("event"), _c.room_id == bindparam("room"))


def apply(connection: Connection, room_id: RoomId, change: Change, **about: Unpack[Authorship]) -> Correction:
    """Make a change and record it."""
    room = rooms.lock(connection, room_id)
    rooms.change(connection, room_id, next_thread=max(room.next_thread, change.target + 1))
    row = {"room_id": room_id, "time": time.time(), "horizon": room.next_position, **about}
    row |= readership_now(connection, room_id)._asdict()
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
    """The change that takes a correction back.

    Later messages that followed the moved ones go back too, unless someone placed them.
    """
    room_id, source = correction.room_id, correction.target
    before = select(_set.thread, _set.name, _set.old).where(_set.correction_id == correction.id)
    settings = {(number, name): old for number, name, old in connection.execute(before)}
    positions = set(connection.scalars(select(_moved.position).where(_moved.correction_id == correction.id)))
    if not positions:
        return Change(source, correction.thread, (), settings)
    pinned, going, staying = moved_into(connection, room_id, source), set[str](), 0
    for stored in messages.of_thread(connection, room_id, source, OPERATOR):
        followed = stored.position >= correction.horizon and stored.threaded.parent in going
        if stored.position in positions or (followed and stored.position not in pinned):
            going.add(stored.message.id)
            positions.add(stored.position)
        elif not stored.erased:
            staying += 1
    if any(row.given_answer in going for row in threads.numbered(connection, room_id, [source])):
        settings.setdefault((source, ANSWER), None)
    dissolves = not staying or correction.action == CorrectionAction.SPLIT
    return Change(source, correction.thread, positions, settings, dissolves)


def undo(connection: Connection, correction: Correction, back: Change, user: Viewer) -> None:
    """Make the change that `reverse_of` gave, and mark the correction as undone."""
    room_id = rooms.lock(connection, correction.room_id).id
    undone = {"undone_at": time.time(), "undone_by": user_id_of(user)}
    connection.execute(update(corrections).where(_c.id == correction.id).values(undone))
    _execute(connection, room_id, back)
    if back.dissolves and threads.numbered(connection, room_id, [back.thread])[0].merged_into:
        # What was decided of a thread since goes with it, and must not be listed as standing.
        about_it = _c.id > correction.id, _c.thread == back.thread, _c.target == _c.thread
        while later := _latest(connection, room_id, *about_it, _NOT_UNDONE):
            undo(connection, later, reverse_of(connection, later), user)


def withdraw(connection: Connection, correction: Correction) -> None:
    """Undo a correction that moved nothing, as if it had never been made. Later decisions stand."""
    room_id = rooms.lock(connection, correction.room_id).id
    restored: dict[tuple[ThreadNumber, str], str | None] = {}
    for (number, name), old in reverse_of(connection, correction).settings.items():
        same = _set.thread == number, _set.name == name
        later = select(func.min(_c.id)).join_from(corrections, corrected_settings)
        later = later.where(_c.room_id == room_id, _c.id > correction.id, _NOT_UNDONE, *same)
        if following := connection.scalar(later):
            # Undoing that one must not bring back the value which is withdrawn here.
            setting = update(corrected_settings).where(_set.correction_id == following, *same)
            connection.execute(setting.values(old=old))
        else:
            restored[number, name] = old
    back = Change(correction.thread, correction.thread, (), restored)
    undo(connection, correction, back, correction.user_id or OPERATOR)


def latest_conflict(
    connection: Connection,
    room_id: RoomId,
    change: Change,
    user: Viewer,
    *,
    after: int = 0,
    by_moderator: bool = False,
) -> Correction | None:
    """The latest standing correction whose effect would be lost if the user made this change.

    With `by_moderator`, it looks only for a moderator's decision about the very messages and settings,
    or one that parted two threads which the change would join again.
    """
    since = _c.id > after, _NOT_UNDONE, *([_c.by_moderator] if by_moderator else [])
    ends, by_others = [change.thread, change.target], _c.user_id.is_distinct_from(user_id_of(user))
    emptied = select(_t.number).where(_t.room_id == room_id, _t.number.in_(ends), _t.merged_into.is_not(None))
    conflicts: list[ColumnElement[bool]] = [
        *(
            _c.id.in_(select(_moved.correction_id).where(_moved.position.in_(some)))
            for some in chunks(list(change.positions))
        ),
        *(
            exists().where(_set.correction_id == _c.id, _set.thread == number, _set.name == name)
            for number, name in change.settings
        ),
        _c.thread.in_(emptied) & (_c.target != _c.thread),
    ]
    if change.positions and not by_moderator:
        confirmed = (_c.action == CorrectionAction.CONFIRM.value) & (_c.horizon > min(change.positions))
        conflicts.append(by_others & confirmed & (_c.thread == change.thread))
    if change.dissolves:
        parted = _concerning(change.thread) & _concerning(change.target)
        conflicts.append(by_others & (parted if by_moderator else _concerning(change.thread)))
    found = (_latest(connection, room_id, *since, conflict) for conflict in conflicts)
    return max(filter(None, found), key=lambda correction: correction.id, default=None)


def latest_regrouping(
    connection: Connection, room_id: RoomId, thread: ThreadNumber, *, after: int
) -> Correction | None:
    """The latest standing correction that moved messages into or out of a thread."""
    moves = _NOT_UNDONE, _c.target != _c.thread, _concerning(thread)
    return _latest(connection, room_id, _c.id > after, *moves)


def get(connection: Connection, room_id: RoomId, correction_id: int, viewer: Viewer) -> Correction | None:
    return _latest(connection, room_id, _c.id == correction_id, _readable(viewer))


def made_by_event(connection: Connection, room_id: RoomId, event_id: str) -> Correction | None:
    return first_as(Correction, connection, _MADE_BY, event=event_id, room=room_id)


def is_confirmed(connection: Connection, room_id: RoomId, thread: ThreadNumber, position: Position) -> bool:
    """Whether a moderator confirmed a thread's grouping after the message at this position arrived."""
    confirms = _c.action == CorrectionAction.CONFIRM.value, _c.thread == thread, _c.horizon > position
    return _latest(connection, room_id, _NOT_UNDONE, _c.by_moderator, *confirms) is not None


def latest_by(connection: Connection, room_id: RoomId, user: str) -> Correction | None:
    return _latest(connection, room_id, _c.user_id == user, _NOT_UNDONE)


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
    # As in a summary, a title is only for those who see all that its thread held.
    now = message_rows.alias()
    hidden = exists().where(
        now.c.position == _c.position,
        _m.room_id == room_id,
        _m.thread == now.c.thread,
        _m.position < _c.horizon,
        ~visible_to(viewer),
    )
    title = select(_set.new).where(
        _set.correction_id == _c.id, _c.action.in_(GIVES_WORDS), _set.name.in_(IN_WORDS)
    )
    if viewer is not OPERATOR:
        title = title.where(~hidden.correlate(corrections))
    query = select(corrections, moved.scalar_subquery(), title.scalar_subquery())
    query = query.where(_c.room_id == room_id, _readable(viewer))
    if before is not None:
        query = query.where(_c.id < before)
    if thread is not None:
        query = query.where(_concerning(thread))
    rows = connection.execute(query.order_by(_c.id.desc()).limit(limit))
    return [CorrectionEntry(Correction(*row[:-2]), *row[-2:]) for row in rows]


_ABOUT = union_all(
    *(
        select(_c.id).where(_c.room_id == bindparam("room"), end.in_(AMONG)).correlate(None)
        for end in (_c.thread, _c.target)
    )
)


def settings_of(
    connection: Connection, room_id: RoomId, numbers: Collection[ThreadNumber], viewer: Viewer
) -> list[Setting]:
    """The latest first."""
    # Most threads have no correction, and PostgreSQL takes long to plan the full query.
    if not in_chunks(connection, _ABOUT, numbers, room=room_id):
        return []
    query = _settings(viewer if viewer in (OPERATOR, PUBLIC) else None)
    found = (Setting(*row) for row in in_chunks(connection, query, numbers, room=room_id, viewer=viewer))
    return sorted(found, key=lambda each: -each.correction)


def all_stand(connection: Connection, ids: Collection[int]) -> bool:
    return len(values_among(connection, select(_c.id).where(_NOT_UNDONE), _c.id, ids)) == len(ids)


def words_by(connection: Connection, person: str) -> list[Correction]:
    query = select(corrections).where(_c.user_id == person, _c.action.in_(GIVES_WORDS))
    return [Correction(*row) for row in connection.execute(query.order_by(_c.room_id, _c.id))]


@cache
def _settings(viewer: Viewer | None) -> Select[*tuple[Any, ...]]:
    """Built once for the operator, for the public, and for all members, who are None here."""
    is_visible = correction_visible_to(viewer or bindparam("viewer", type_=Text))
    # A merge takes a title or an answer along, which stays the words of the person who gave it.
    given = select(_set.new).join(corrections).where(_c.room_id == bindparam("room"), _set.new.is_not(None))
    given = given.where(_c.action.in_(GIVES_WORDS), ~is_visible).correlate(None)
    is_carried = _set.name.in_(IN_WORDS) & _c.action.not_in(GIVES_WORDS) & _set.new.is_not(None)
    shows = case((is_carried, is_visible & _set.new.not_in(given)), else_=is_visible)
    query = select(_set.thread, _set.name, _set.old, _c.id, _c.horizon, _c.time, shows).join_from(
        corrected_settings, corrections
    )
    return query.where(_c.id.in_(_ABOUT), _set.thread.in_(AMONG), _NOT_UNDONE)


def moved_into(connection: Connection, room_id: RoomId, thread: ThreadNumber) -> set[Position]:
    """The positions of the messages that people put into a thread."""
    into = _c.room_id == room_id, _c.target == thread, _NOT_UNDONE
    return set(connection.scalars(select(_moved.position).join(corrections).where(*into)))


def reviewed(
    room_id: RoomId,
    thread: ColumnElement[int],
    *,
    since: ColumnElement[float],
    also_into: ColumnElement[bool] | None = None,
) -> ColumnElement[bool]:
    """The condition that a moderator or helper has corrected or confirmed a thread's grouping since a time.

    Moving messages into the thread counts only under the condition `also_into`, if one is given.
    """
    into = _review(room_id, _c.target == thread, _c.time >= since)
    return _review(room_id, _c.thread == thread, _c.time >= since) | (
        into if also_into is None else also_into & into
    )


def placement_reviewed(room_id: RoomId) -> ColumnElement[bool]:
    """The condition on `messages` that a moderator placed one, or reviewed its thread with it there."""
    move, its_own = corrections.alias(), _moved.position == _m.position
    moved_here = exists().where(
        its_own, move.c.id == _moved.correction_id, move.c.undone_at.is_(None), move.c.target == _m.thread
    )
    arrived_later = moved_here.where(move.c.id > _c.id).correlate(corrections, message_rows)
    was_there = _c.thread == _m.thread, _c.horizon > _m.position, ~arrived_later
    return moved_here.where(move.c.by_moderator) | _review(room_id, *was_there)


def threads_given(room_id: RoomId, *names: str) -> Select[Any]:
    """The threads in which a standing correction has set one of these. Some may have lost it since."""
    query = select(_set.thread).join(corrections).where(_c.room_id == room_id, _NOT_UNDONE)
    return query.where(_set.name.in_(names), _set.new.is_not(None))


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
        rooms.revise(connection, room_id)
    for (number, name), value in change.settings.items():
        threads.set_given(connection, room_id, number, name, value)
    return moved


def _place(connection: Connection, positions: list[Position], thread: ThreadNumber) -> None:
    for some in chunks(positions):
        connection.execute(update(message_rows).where(_m.position.in_(some)).values(thread=thread))


def _review(room_id: RoomId, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    by_helper = _c.user_id.in_(select(helpers.c.user_id).where(helpers.c.room_id == room_id))
    query = exists().where(_c.room_id == room_id, _c.by_moderator | by_helper, REGROUPS, *conditions)
    return query.correlate_except(corrections)


def _concerning(thread: ThreadNumber) -> ColumnElement[bool]:
    return or_(_c.thread == thread, _c.target == thread)


def _readable(viewer: Viewer) -> ColumnElement[bool]:
    concerned = exists().where(_m.position == _c.position, visible_to(viewer)).correlate(corrections)
    return concerned & correction_visible_to(viewer)


def _latest(connection: Connection, room_id: RoomId, *conditions: ColumnElement[bool]) -> Correction | None:
    query = select(corrections).where(_c.room_id == room_id, *conditions)
    return first_as(Correction, connection, query.order_by(_c.id.desc()).limit(1))
