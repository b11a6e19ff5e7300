"""Threads: their bookkeeping, and their summaries as a given person may see them."""

import json
from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Insert, Text, bindparam, case, cast, exists, false, func, select, update
from sqlalchemy.dialects import postgresql, sqlite

from models.message import ThreadedMessage
from models.negotiation.negotiator import Negotiator
from models.summary import Standing, State, Summary, summarise
from storage import messages, rooms
from storage.database import Connection, chunks, insert_new, upsert
from storage.messages import Stored
from storage.tables import messages as message_rows
from storage.tables import threads
from storage.visibility import Viewer, visible_to

LARGEST_NUMBER = 2**31 - 1
_FEW = 2000


@dataclass(frozen=True, slots=True)
class Thread:
    """A row of `threads`. It tells of every message, so people are shown a `View` instead."""

    room_id: int
    number: int
    size: int
    first_position: int
    last_position: int
    first_time: float
    last_time: float
    merged_into: int | None
    given_title: str | None
    given_state: str | None
    given_answer: str | None
    state: str | None
    asked_at: float | None
    answered_at: float | None
    resequence_from: int | None


@dataclass(frozen=True, slots=True)
class View:
    """What one person may see of a thread."""

    number: int
    messages: list[Stored]
    """Oldest first, none of them erased, and at least one."""
    summary: Summary


_t, _m = threads.c, message_rows.c
_THIS = _t.room_id == bindparam("room"), _t.number == bindparam("thread")
_GET = select(threads).where(*_THIS)
_CHANGE = update(threads).where(*_THIS)
_SET_STATE = _CHANGE.where(
    _t.size == bindparam("summarised"),
    *(column.is_(None) for column in (_t.given_state, _t.given_answer, _t.resequence_from)),
)


def get(connection: Connection, room_id: int, number: int) -> Thread | None:
    """The thread with this number, or the one that took it in."""
    while 0 < number <= LARGEST_NUMBER:
        row = connection.execute(_GET, {"room": room_id, "thread": number}).first()
        if row is None:
            break
        if row.merged_into is None:
            return Thread(*row)
        number = row.merged_into
    return None


def change(connection: Connection, room_id: int, number: int, **values: Any) -> None:
    """Set columns, such as `given_state`. The state is worked out anew unless it is among them."""
    connection.execute(_CHANGE, {"room": room_id, "thread": number, "state": None, **values})


def view(connection: Connection, room_id: int, number: int, viewer: Viewer) -> View | None:
    """A thread and its summary; None if the viewer may see nothing of it."""
    thread = get(connection, room_id, number)
    if thread is None:
        return None
    visible = [
        each for each in messages.of_thread(connection, room_id, thread.number, viewer) if each.message.text
    ]
    return (
        View(thread.number, visible, _summary(thread, [each.placed for each in visible])) if visible else None
    )


def views(connection: Connection, room_id: int, numbers: Collection[int], viewer: Viewer) -> dict[int, View]:
    """`view` for a page of threads at once. Those that were merged away are left out."""
    held: dict[int, list[Stored]] = {number: [] for number in numbers}
    query = messages.SELECT.where(
        _m.room_id == room_id, _m.thread.in_(held), _m.text != "", visible_to(viewer)
    )
    for each in messages.load(connection, query.order_by(_m.thread, _m.position)):
        held[each.placed.thread].append(each)
    rows = connection.execute(select(threads).where(_t.room_id == room_id, _t.number.in_(held)))
    found = {row.number: Thread(*row) for row in rows}
    return {
        number: View(number, some, _summary(found[number], [each.placed for each in some]))
        for number, some in held.items()
        if some
    }


def seen_by(viewer: Viewer, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    """The condition on `threads` that the viewer may see some message of it which meets the conditions."""
    its_own = _m.room_id == _t.room_id, _m.thread == _t.number, _m.text != ""
    return exists().where(*its_own, visible_to(viewer), *conditions).correlate(threads)


def latest(
    connection: Connection,
    room_id: int,
    viewer: Viewer,
    most: int,
    *,
    state: State | None = None,
    after_position: int | None = None,
    after_time: float | None = None,
) -> list[Thread]:
    """The threads of which the viewer may see something, the one last spoken in first.

    Imported history is left out, unless someone has taken it up again.
    """
    query = select(threads).where(_t.room_id == room_id, _t.size > 0, seen_by(viewer))
    query = query.where(_t.last_position > max(rooms.first_live_position(room_id) - 1, after_position or 0))
    if state is not None:
        query = query.where(_t.state == state.value)
    if after_time is not None:
        query = query.where(_t.last_time > after_time)
        # Where few messages are that recent, the first of them ends the search early.
        recent = select(_m.position).where(_m.room_id == room_id, _m.time > after_time).limit(_FEW).subquery()
        count, first = connection.execute(select(func.count(), func.min(recent.c.position))).one()
        if count < _FEW:
            query = query.where(_t.last_position >= first) if count else query.where(false())
    return [Thread(*row) for row in connection.execute(query.order_by(_t.last_position.desc()).limit(most))]


def involving(connection: Connection, room_id: int, among: Sequence[int], user: str) -> set[int]:
    """Those of these threads in which the user wrote, or was named in a message that they may see."""
    named = cast(_m.addressees, Text).contains(json.dumps(user), autoescape=True)
    # Asked thread by thread, so that the index by thread is used and not the user's, which spans the years.
    query = select(_t.number).where(_t.room_id == room_id, _t.number.in_(among))
    return set(connection.scalars(query.where(seen_by(user, (_m.user_id == user) | named))))


def numbers(connection: Connection, room_id: int) -> list[int]:
    return list(
        connection.scalars(select(_t.number).where(_t.room_id == room_id, _t.size > 0).order_by(_t.number))
    )


def grow(connection: Connection, batch: Sequence[Stored]) -> None:
    """Count in messages that were just added, in the order of their positions."""
    rows: dict[tuple[int, int], dict[str, Any]] = {}
    for stored in batch:
        room_id, number, time = rooms.room_at(stored.position), stored.placed.thread, stored.message.time
        start = {"room_id": room_id, "number": number, "first_position": stored.position, "first_time": time}
        row = rows.setdefault((room_id, number), {**start, "size": 0})
        row.update(
            size=row["size"] + bool(stored.message.text), last_position=stored.position, last_time=time
        )
    connection.execute(_growth(upsert(connection, threads)), list(rows.values()))


def recount(connection: Connection, room_id: int, changed: dict[int, int]) -> None:
    """Call after messages were moved, edited or erased, with each thread's first position that changed.

    A number that is new becomes a thread. `settle` then decides its sentences and state again.
    """
    empty = {"size": 0, "first_position": 0, "last_position": 0, "first_time": 0, "last_time": 0}
    connection.execute(
        insert_new(connection, threads), [{"room_id": room_id, "number": n, **empty} for n in changed]
    )
    connection.execute(_RECOUNT, [{"room": room_id, "thread": n, "changed": at} for n, at in changed.items()])


def unsettled(connection: Connection, room_ids: Collection[int] | None, most: int) -> list[tuple[int, int]]:
    """The room and number of threads whose state is out of date, in these rooms or in any."""
    query = select(_t.room_id, _t.number).where(_t.state.is_(None)).limit(most)
    query = query.order_by(_t.room_id.desc(), _t.last_position.desc())
    queries = (
        [query] if room_ids is None else [query.where(_t.room_id.in_(ids)) for ids in chunks(list(room_ids))]
    )
    return [(room, number) for each in queries for room, number in connection.execute(each)][:most]


def settle(
    connection: Connection, negotiator: Negotiator, room_id: int, number: int
) -> list[ThreadedMessage]:
    """Bring a thread's sentences and state up to date. Returns the messages that were decided again."""
    room = rooms.lock(connection, room_id)
    thread = Thread(*connection.execute(_GET, {"room": room_id, "thread": number}).one())
    stored = messages.of_thread(connection, room_id, number, None)
    placed, start = [each.placed for each in stored], len(stored)
    if thread.resequence_from is not None:
        start = bisect_left([each.position for each in stored], thread.resequence_from)
    if start < len(stored):
        again = negotiator.resequence(placed, start, room.next_sequence)
        placed[len(placed) - len(again) :] = again
        decided = {each.position: new for each, new in zip(stored[start:], placed[start:], strict=True)}
        messages.replace_sentences(connection, decided)
        used = (sentence.sequence + 1 for each in placed[start:] for sentence in each.sentences)
        next_sequence = max([room.next_sequence, *used])
        rooms.change(connection, room_id, next_sequence=next_sequence, revision=room.revision + 1)
    change(connection, room_id, number, resequence_from=None, **_state(_summary(thread, placed).standing))
    return placed[start:]


def set_states(connection: Connection, room_id: int, standings: Mapping[int, tuple[int, Standing]]) -> None:
    """`settle` for many threads, given each one's size and standing. One that has changed is skipped."""
    rows = [
        {"room": room_id, "thread": number, "summarised": size, **_state(standing)}
        for number, (size, standing) in standings.items()
    ]
    if rows:
        connection.execute(_SET_STATE, rows)


def _state(standing: Standing) -> dict[str, Any]:
    return standing._asdict() | {"state": standing.state.value}


def _summary(thread: Thread, placed: Sequence[ThreadedMessage]) -> Summary:
    """The model's summary, under what people decided."""
    summary = summarise(placed, answer=thread.given_answer)
    if thread.given_state and thread.given_state != summary.state:
        # The asker's last word reads as a confirmation or a complaint by the state, so it no longer fits.
        summary = replace(summary, state=State(thread.given_state), outcome=None)
    if thread.given_state == State.UNANSWERED:
        summary = replace(summary, answers=(), answer_confidence=None)
    # A moderator's title may tell of messages that this viewer cannot see.
    whole = sum(bool(each.message.text) for each in placed) >= thread.size
    return replace(summary, title=thread.given_title) if thread.given_title and whole else summary


@cache
def _growth(statement: sqlite.Insert | postgresql.Insert) -> Insert:
    new = statement.excluded
    earlier = (_t.size == 0) | (new.first_position < _t.first_position)
    later = new.last_position > _t.last_position
    ends = {"first_position": earlier, "first_time": earlier, "last_position": later, "last_time": later}
    moved = {name: case((beyond, new[name]), else_=_t[name]) for name, beyond in ends.items()}
    return statement.on_conflict_do_update(
        index_elements=[_t.room_id, _t.number], set_={"size": _t.size + new.size, "state": None, **moved}
    )


def _recounted() -> dict[str, Any]:
    kept = _m.room_id == _t.room_id, _m.thread == _t.number, _m.text != ""
    changed = bindparam("changed", type_=_t.resequence_from.type)
    values: dict[str, Any] = {
        "size": select(func.count()).where(*kept).scalar_subquery(),
        "state": None,
        "resequence_from": case((_t.resequence_from < changed, _t.resequence_from), else_=changed),
    }
    for end, order in (("first", _m.position.asc()), ("last", _m.position.desc())):
        for column in (_m.position, _m.time):
            value = select(column).where(*kept).order_by(order).limit(1).scalar_subquery()
            values[f"{end}_{column.name}"] = func.coalesce(value, 0)
    return values


_RECOUNT = _CHANGE.values(_recounted())
