"""Erases titles and written answers: when redacted, when their author opts out, or with what they may quote.

Both are treated alike, and both are called titles here.
"""

from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import select, update

from storage import people, posts, rooms, scrub
from storage.corrections import GIVES_WORDS, IN_WORDS, Correction, withdraw, words_by
from storage.database import Connection, chunks
from storage.ids import Position, RoomId, ThreadNumber
from storage.tables import corrected_messages, corrected_settings, corrections, messages, threads
from storage.threads import numbered, set_given

_c, _m, _t = corrections.c, messages.c, threads.c
_set = corrected_settings.c


def forget_quoting(connection: Connection, room_id: RoomId, positions: Collection[Position]) -> None:
    """Clear the titles of every thread that these messages were ever in, also from the record.

    A title stays only if the record shows that it was given before the messages were written and stored.
    """
    record = select(
        _set.thread, _set.old, _set.new, _c.thread.label("source"), _c.action, _c.horizon, _c.time
    )
    record = record.join_from(corrected_settings, corrections).where(
        _c.room_id == room_id, _set.name.in_(IN_WORDS)
    )
    erased, changes = _by_thread(connection, positions), connection.execute(record.order_by(_c.id)).all()
    renames, recorded = defaultdict(list), defaultdict[ThreadNumber, set[str]](set)
    for change in changes:
        recorded[change.thread].update(filter(None, (change.old, change.new)))
        if change.action in GIVES_WORDS:
            renames[change.new].append(change)
        elif change.source in erased:
            # The title went along to the thread that took this one in.
            erased[change.thread] += erased[change.source]
    for some in chunks(list(erased)):
        titled = select(_t.number, _t.given_title, _t.given_text).where(
            _t.room_id == room_id, _t.number.in_(some)
        )
        for number, *titles in connection.execute(titled):
            recorded[number].update(filter(None, titles))
    for number in recorded.keys() & erased.keys():
        first_position, first_time = map(min, zip(*erased[number], strict=True))
        for title in recorded[number]:
            given = renames[title]
            if not given or any(each.horizon > first_position or each.time > first_time for each in given):
                _clear(connection, room_id, number, title)


def _forget_given(connection: Connection, rename: Correction) -> None:
    """Clear the title that one correction gave, wherever it went, and withdraw the posts that may show it."""
    room_id = rename.room_id
    title = connection.scalar(
        select(_set.new).where(_set.correction_id == rename.id, _set.name.in_(IN_WORDS))
    )
    if title is None:
        return
    record = select(_c.id, _c.action, _c.thread, _c.target).join_from(corrections, corrected_settings)
    record = record.where(_c.room_id == room_id, _set.name.in_(IN_WORDS), _set.new == title)
    changes, holders = connection.execute(record.order_by(_c.id)).all(), {rename.thread}
    for change in changes:
        if change.id > rename.id and change.thread in holders:
            holders.add(change.target)
    others = (each for each in changes if each.action in GIVES_WORDS and each.id != rename.id)
    if any(each.thread in holders for each in others):
        # Another correction gave the same words, so they stay.
        own = update(corrected_settings).where(_set.correction_id == rename.id, _set.new == title)
        connection.execute(own.values(new=None))
        return
    for number in holders:
        _clear(connection, room_id, number, title)
    shown = select(_m.position).where(_m.room_id == room_id, _m.thread.in_(holders))
    moved = select(corrected_messages.c.position).join(corrections)
    moved = moved.where(_c.room_id == room_id, _c.thread.in_(holders) | _c.target.in_(holders))
    posts.withdraw_quoting(connection, connection.scalars(shown.union(moved)).all(), since=rename.time)
    scrub.request(connection, [title])


def forget_all_by(connection: Connection, person: str) -> None:
    """Take back and clear every title that someone gave."""
    for rename in words_by(connection, person):
        take_back(connection, rename)


def forget_masked(connection: Connection, room_id: RoomId) -> None:
    """Clear the titles of people who have opted out, which an export may hold."""
    masked = select(_c.user_id).where(_c.room_id == room_id, _c.user_id.startswith(people.MASK))
    for mask in connection.scalars(masked.distinct()).all():
        forget_all_by(connection, mask)


def take_back(connection: Connection, made: Correction) -> None:
    """Undo a correction that moved nothing, and clear its words. It overrules nobody."""
    rooms.lock(connection, made.room_id)
    [thread] = numbered(connection, made.room_id, [made.thread])
    # The thread that took this one in has its answer by a later correction.
    if made.undone_at is None and not thread.merged_into:
        withdraw(connection, made)
    if made.action in GIVES_WORDS:
        _forget_given(connection, made)


def _by_thread(
    connection: Connection, positions: Collection[Position]
) -> defaultdict[ThreadNumber, list[tuple[Position, float]]]:
    """The position and time of each message, under every thread that it was ever in."""
    found = defaultdict(list)
    history = select(_m.position, _m.time, _m.thread, _c.thread, _c.target).select_from(messages)
    history = history.outerjoin(corrected_messages)
    history = history.outerjoin(corrections, _c.id == corrected_messages.c.correction_id)
    for some in chunks(list(positions)):
        for position, time, *numbers in connection.execute(history.where(_m.position.in_(some))):
            for number in set(numbers) - {None}:
                found[number].append((position, time))
    return found


def _clear(connection: Connection, room_id: RoomId, number: ThreadNumber, title: str) -> None:
    for name in IN_WORDS:
        if any(getattr(row, name) == title for row in numbered(connection, room_id, [number])):
            set_given(connection, room_id, number, name, None)
    scrub.request(connection, [title])
    of_room = _set.correction_id.in_(select(_c.id).where(_c.room_id == room_id))
    record = update(corrected_settings).where(of_room, _set.thread == number, _set.name.in_(IN_WORDS))
    for column in (_set.old, _set.new):
        connection.execute(record.where(column == title).values({column: None}))
