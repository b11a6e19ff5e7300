"""The moves that the model makes after it has placed a message, and what keeps it from making them."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, bindparam, exists, or_, select

from models.message import ThreadedMessage
from models.past import LONGEST_TAIL
from storage import messages, threads
from storage.corrections import ANSWER, GIVES_WORDS, REGROUPS
from storage.database import Connection, rows_among, values_among
from storage.ids import Position, RoomId, ThreadNumber
from storage.messages import StoredMessage
from storage.tables import corrected_settings, corrections, links, post_messages
from storage.tables import messages as message_rows
from storage.tables import threads as thread_rows

_c, _m, _t = corrections.c, message_rows.c, thread_rows.c
_RELINK = links.update().where(links.c.position == bindparam("at"))
_MOVE = message_rows.update().where(_m.position == bindparam("at"))


def roots_in(connection: Connection, room_id: RoomId, numbers: Collection[int]) -> dict[int, dict[str, str]]:
    """By thread, the root of each native thread in it, with one of that root's replies."""
    query = select(_m.thread, _m.root, _m.event_id).where(_m.room_id == room_id, _m.root.is_not(None))
    found = defaultdict[int, dict[str, str]](dict)
    for thread, root, reply in rows_among(connection, query, _m.thread, numbers):
        found[thread][root] = reply
    return found


def tail(connection: Connection, room_id: RoomId, event_id: str) -> list[StoredMessage]:
    """A message and the later ones of its thread, up to one more than may be moved."""
    return [
        each
        for first in messages.with_ids(connection, room_id, [event_id])[:1]
        for each in messages.around(connection, room_id, first.thread, first.position, 0, LONGEST_TAIL + 1)
    ]


def may_move(
    connection: Connection, room_id: RoomId, branch: Sequence[ThreadedMessage], target: int | None
) -> bool:
    """Whether a message and those that hang on it may go to another thread, or with None to a new one."""
    ids, source = [each.message.id for each in branch], ThreadNumber(branch[0].thread)
    moving = messages.with_ids(connection, room_id, ids)
    first = min(each.position for each in moving)

    def corrected(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
        return exists().where(_c.room_id == room_id, *conditions)

    chosen = corrected_settings.c.name == ANSWER, corrected_settings.c.new.in_(ids)
    obstacles = [
        corrected(_concerning([source, target or source]), REGROUPS, _c.horizon > first),
        # Erasing a message clears the titles and answers that may quote it, and finds those by its thread.
        corrected(_concerning([source]), _c.action.in_(GIVES_WORDS), _c.horizon > first),
        corrected(_concerning([source]), corrected_settings.c.correction_id == _c.id, *chosen),
    ]
    [row] = threads.numbered(connection, room_id, [source])
    asking = [each.position for each in moving if each.message.time == row.asked_at]
    if asking or branch[0].parent is None:
        obstacles.append(corrected(_concerning([source]), _c.undone_at.is_(None)))
    if asking and branch[0].parent is not None:
        # The rest of the thread would keep a number that people know as this question's.
        obstacles.append(exists().where(post_messages.c.position.in_(asking), post_messages.c.quoted))
    return not connection.scalar(select(or_(*obstacles)))


def settled(
    connection: Connection, room_id: RoomId, numbers: Collection[int], position: Position
) -> list[int]:
    """Those of these threads that people have corrected, or that go on after a position."""
    corrected = exists().where(_c.room_id == room_id, or_(_c.thread == _t.number, _c.target == _t.number))
    query = select(_t.number).where(_t.room_id == room_id, corrected | (_t.last_position > position))
    return list(values_among(connection, query, _t.number, numbers))


def save(connection: Connection, room_id: RoomId, changed: Sequence[ThreadedMessage]) -> None:
    """The number of a thread whose first message has moved leads on to that message, as after a merge."""
    before = messages.with_ids(connection, room_id, [each.message.id for each in changed])
    by_id = {each.message.id: each for each in changed}
    pairs = [(old, by_id[old.message.id]) for old in before if old.message.id in by_id]
    messages.replace_sentences(connection, {old.position: new for old, new in pairs})
    moved = [
        (old, new) for old, new in pairs if (old.thread, old.threaded.parent) != (new.thread, new.parent)
    ]
    for old, new in moved:
        place = {"at": old.position, "thread": new.thread}
        connection.execute(_MOVE, place)
        connection.execute(_RELINK, place | {"parent": new.parent, "confidence": new.confidence})
        if old.threaded.parent is None:
            threads.set_merged(connection, room_id, old.thread, ThreadNumber(new.thread))
    if numbers := {ThreadNumber(n) for old, new in moved for n in (old.thread, new.thread)}:
        threads.recount(connection, room_id, sorted(numbers))


def _concerning(numbers: Collection[int]) -> ColumnElement[bool]:
    return _c.thread.in_(numbers) | _c.target.in_(numbers)
