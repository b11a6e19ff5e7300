"""Threaded messages, in and out."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Select, bindparam, case, delete, exists, insert, select, union_all

from models.message import Addressee, Message, MessageKind, Move, Origin, Sentence, ThreadedMessage
from models.text import LAST_SECOND
from storage.database import AMONG, Connection, chunks, in_chunks, insert_new, rows_among, values_among
from storage.ids import MatrixRoomKey, Position, RoomId, ThreadNumber
from storage.room_values import strictest
from storage.rooms import live_positions, positions_of, room_at, within
from storage.tables import (
    aliases,
    corrected_messages,
    corrections,
    edits,
    ignored,
    links,
    matrix_rooms,
    messages,
    sentences,
)
from storage.visibility import OPERATOR, Viewer, visible_to

ORIGINAL = -1.0
"""The time of a message's first version, so that every edit comes after it."""


@dataclass(frozen=True, slots=True)
class StoredMessage:
    """A placed message, and where it lies. Its thread is as it is now, its link as the model decided."""

    threaded: ThreadedMessage
    position: Position
    user: str
    history: str
    matrix_room_id: MatrixRoomKey | None
    matrix_id: str | None = None
    """The Matrix room that it was sent in."""
    erased: bool = False

    @property
    def thread(self) -> ThreadNumber:
        return ThreadNumber(self.threaded.thread)

    @property
    def message(self) -> Message:
        return self.threaded.message


_c = messages.c
_IS_IGNORED = exists().where(ignored.c.room_id == _c.room_id, ignored.c.sender.in_([_c.sender, _c.user_id]))
_KIND = case((_IS_IGNORED, MessageKind.NOTICE.value), else_=_c.kind)
SELECT = (
    select(
        *(_c.event_id, _c.time, _c.sender, _c.text, _c.name, _c.mentions, _c.reply_to, _c.root, _c.label),
        *(_c.thread, links.c.parent, links.c.confidence, links.c.origin, _c.addressees),
        *(_c.position, _c.user_id, _c.history, _c.matrix_room_id, matrix_rooms.c.matrix_id, _c.erased, _KIND),
    )
    .join_from(messages, links)
    .outerjoin(matrix_rooms, matrix_rooms.c.id == _c.matrix_room_id)
)
"""Narrow and order this, then hand it to `load`."""

_IN_ROOM = _c.room_id == bindparam("room")
_THREAD = SELECT.where(_IN_ROOM, _c.thread == bindparam("number")).order_by(_c.position)
_VISIBLE_THREAD = _THREAD.where(visible_to(bindparam("viewer")))
_FROM = _THREAD.where(_c.position >= bindparam("at")).limit(bindparam("limit"))
_BEFORE = _THREAD.where(_c.position < bindparam("at")).limit(bindparam("limit"))
_BEFORE = _BEFORE.order_by(None).order_by(_c.position.desc())
_THREADS = SELECT.where(_IN_ROOM, _c.thread.in_(AMONG), ~_c.erased).order_by(_c.thread, _c.position)
_VISIBLE_THREADS = _THREADS.where(visible_to(bindparam("viewer")))
_BY_EVENT = SELECT.where(_IN_ROOM, _c.event_id == bindparam("event"))
_VISIBLE_BY_EVENT = _BY_EVENT.where(visible_to(bindparam("viewer")))
_BY_EVENTS = SELECT.where(_IN_ROOM, _c.event_id.in_(AMONG))
_THREADS_OF = select(_c.event_id, _c.thread).where(_IN_ROOM, _c.event_id.in_(AMONG))
_ORIGINALS = union_all(
    *(
        select(table.c.event_id, _c.event_id)
        .join_from(table, messages)
        .where(table.c.event_id.in_(AMONG), _c.room_id + 0 == bindparam("room"))
        for table in (edits, aliases)
    )
)
_SENTENCES = (
    select(sentences).where(sentences.c.position.in_(AMONG)).order_by(sentences.c.position, sentences.c.start)
)
_IS_SPLIT_OFF = exists().where(
    corrected_messages.c.position == _c.position,
    corrections.c.id == corrected_messages.c.correction_id,
    corrections.c.undone_at.is_(None),
    corrections.c.action != "merge",
)
_LATEST_IN = [
    select(_c.position, _c.event_id)
    .where(
        key == bindparam("key"), _c.position.between(bindparam("first"), bindparam("last")), ~_IS_SPLIT_OFF
    )
    .order_by(_c.position.desc())
    .limit(1)
    for key in (_c.root, _c.label)
]
_LAST_AMONG = (
    SELECT.add_columns(links.c.chances)
    .where(_c.position.between(bindparam("first"), bindparam("last")))
    .order_by(_c.position.desc())
    .limit(bindparam("limit"))
)
_PLACED_BY = select(links.c.model).where(links.c.position == bindparam("position"))
_REWRITE = messages.update().where(_c.position == bindparam("at"))
_INSERTS = insert(messages), insert(links), insert(sentences)


def load(connection: Connection, query: Select[Any], **parameters: Any) -> list[StoredMessage]:
    rows = connection.execute(query, parameters).all()
    spans: dict[int, list[Sentence]] = defaultdict(list)
    for at, start, stop, move, sequence, opens in in_chunks(
        connection, _SENTENCES, [row.position for row in rows]
    ):
        spans[at].append(Sentence(start, stop, Move(move), sequence, opens))
    return [_stored(row, tuple(spans[row.position])) for row in rows]


def of_thread(
    connection: Connection, room_id: RoomId, number: ThreadNumber, viewer: Viewer
) -> list[StoredMessage]:
    """What the viewer may see of a thread, oldest first, with erased messages."""
    query = _THREAD if viewer is OPERATOR else _VISIBLE_THREAD
    return load(connection, query, room=room_id, number=number, viewer=viewer)


def around(
    connection: Connection, room_id: RoomId, number: ThreadNumber, position: Position, before: int, after: int
) -> list[StoredMessage]:
    """So many of a thread's messages before a position, and so many from it on, with erased ones."""
    given = {"room": room_id, "number": number, "at": position}
    return load(connection, _BEFORE, **given, limit=before)[::-1] + load(
        connection, _FROM, **given, limit=after
    )


def of_threads(
    connection: Connection, room_id: RoomId, numbers: Collection[ThreadNumber], viewer: Viewer
) -> dict[ThreadNumber, list[StoredMessage]]:
    """What the viewer may see of each of a page of threads, oldest first, without erased messages."""
    held: dict[ThreadNumber, list[StoredMessage]] = {number: [] for number in numbers}
    query = _THREADS if viewer is OPERATOR else _VISIBLE_THREADS
    for stored in load(connection, query, room=room_id, among=list(held), viewer=viewer):
        held[stored.thread].append(stored)
    return held


def opening(
    connection: Connection, room_id: RoomId, number: ThreadNumber, viewer: str, limit: int
) -> list[StoredMessage]:
    """The first messages of a thread that the viewer may see."""
    return load(connection, _VISIBLE_THREADS.limit(limit), room=room_id, among=[number], viewer=viewer)


def find(connection: Connection, room_id: RoomId, event_id: str, viewer: Viewer) -> StoredMessage | None:
    """The message with this id or alias, or the one that the edit with this id changes."""
    query = _BY_EVENT if viewer is OPERATOR else _VISIBLE_BY_EVENT
    found = load(connection, query, room=room_id, event=event_id, viewer=viewer)
    if not found and (original := originals_of(connection, room_id, [event_id]).get(event_id)):
        found = load(connection, query, room=room_id, event=original, viewer=viewer)
    return next(iter(found), None)


def with_ids(connection: Connection, room_id: RoomId, event_ids: Collection[str]) -> list[StoredMessage]:
    """The messages that have one of these ids or aliases."""
    found = []
    for some in chunks(list(event_ids)):
        aliased = select(aliases.c.position).where(
            within(room_id, aliases.c.position), aliases.c.event_id.in_(some)
        )
        found += load(connection, _BY_EVENTS, room=room_id, among=some)
        found += at(connection, connection.scalars(aliased).all())
    return found


def at(connection: Connection, positions: Collection[Position]) -> list[StoredMessage]:
    queries = (
        SELECT.where(_c.position.in_(some)).order_by(_c.position) for some in chunks(sorted(positions))
    )
    return [stored for query in queries for stored in load(connection, query)]


def last_among(connection: Connection, positions: range, limit: int) -> list[StoredMessage]:
    """The last messages at these positions, oldest first, with all that a threader needs of them."""
    return load(connection, _LAST_AMONG, first=positions.start, last=positions.stop - 1, limit=limit)[::-1]


def every(connection: Connection, room_id: RoomId) -> Iterator[StoredMessage]:
    """All of a room's messages in order, a page in memory at a time."""
    span = positions_of(room_id)
    query = SELECT.where(_c.position.between(bindparam("first"), span[-1])).order_by(_c.position).limit(2000)
    first = span[0]
    while page := load(connection, query, first=first):
        yield from page
        first = page[-1].position + 1


def threads_of(
    connection: Connection, room_id: RoomId, event_ids: Collection[str]
) -> dict[str, ThreadNumber]:
    """The thread of each of these messages that is stored."""
    return dict(in_chunks(connection, _THREADS_OF, event_ids, room=room_id))


def originals_of(connection: Connection, room_id: RoomId, event_ids: Collection[str]) -> dict[str, str]:
    """For each id that is an edit's or an alias, the id under which its message is stored."""
    return dict(in_chunks(connection, _ORIGINALS, event_ids, room=room_id))


def add_alias(connection: Connection, position: Position, event_id: str, user: str, visibility: str) -> None:
    """Matrix knows a stored message under this id and account, and may hide it from more people."""
    connection.execute(insert_new(connection, aliases), {"position": position, "event_id": event_id})
    [stored] = at(connection, [position])
    if not stored.erased:
        connection.execute(
            _REWRITE, {"at": position, "user_id": user, "history": strictest(stored.history, visibility)}
        )


def limit_history(connection: Connection, position: Position, history: str) -> None:
    connection.execute(_REWRITE, {"at": position, "history": history})


def has_spoken(connection: Connection, room_id: RoomId, number: ThreadNumber, user: str) -> bool:
    """Whether the user wrote in a thread, and not as a relay for someone else."""
    own = _c.room_id == room_id, _c.thread == number, _c.sender == user
    return bool(connection.scalar(select(exists().where(*own))))


def latest_in(connection: Connection, native_thread: str, positions: range) -> str | None:
    parameters = {"key": native_thread, "first": positions.start, "last": positions.stop - 1}
    rows = [tuple(row) for query in _LATEST_IN for row in connection.execute(query, parameters)]
    return str(max(rows)[1]) if rows else None


def latest_message(
    connection: Connection,
    room_id: RoomId,
    viewer: Viewer,
    *,
    by: str | None = None,
    live: bool = False,
    before: Position | None = None,
    until: float = LAST_SECOND,
) -> StoredMessage | None:
    """The room's latest message that the viewer may see, or the latest that one account sent.

    With `live`, imported history does not count.
    """
    span = live_positions(room_id) if live else positions_of(room_id)
    query = _latest_message(limited=viewer is not OPERATOR, by_one=by is not None)
    last = before - 1 if before else span[-1]
    return next(
        iter(load(connection, query, first=span[0], last=last, viewer=viewer, by=by, until=until)), None
    )


def add(connection: Connection, batch: Sequence[StoredMessage], model: str) -> None:
    rows = (
        [_message_row(stored) for stored in batch],
        [_link_row(stored, model) for stored in batch],
        [row for stored in batch for row in _sentence_rows(stored.position, stored.threaded)],
    )
    for statement, some in zip(_INSERTS, rows, strict=True):
        if some:
            connection.execute(statement, some)


def rewrite(connection: Connection, position: Position, threaded: ThreadedMessage) -> None:
    """Store a message's new text."""
    message = threaded.message
    # An ignored account's messages are given out as notices, which must not be written back.
    kind = {"kind": message.kind.value} if message.kind is not MessageKind.NOTICE else {}
    connection.execute(
        _REWRITE, {"at": position, "text": message.text, "addressees": threaded.addressees, **kind}
    )
    replace_sentences(connection, {position: threaded})


def replace_sentences(connection: Connection, decided: dict[Position, ThreadedMessage]) -> None:
    for some in chunks(list(decided)):
        connection.execute(delete(sentences).where(sentences.c.position.in_(some)))
    if rows := [row for position, threaded in decided.items() for row in _sentence_rows(position, threaded)]:
        connection.execute(insert(sentences), rows)


def add_versions(
    connection: Connection,
    position: Position,
    message_id: str,
    original: str,
    versions: Sequence[tuple[str, float, str]],
) -> None:
    """Each version is an edit's id, time and text. The original is kept only from the first call."""
    rows = [
        {"position": position, "event_id": event_id, "time": time, "text": text}
        for event_id, time, text in [(message_id, ORIGINAL, original), *versions]
    ]
    connection.execute(insert_new(connection, edits), rows)


def winning_text(connection: Connection, position: Position) -> str:
    """The latest version of an edited message; the larger event id breaks a tie."""
    query = select(edits.c.time, edits.c.event_id, edits.c.text).where(edits.c.position == position)
    return str(max(map(tuple, connection.execute(query)))[2])


def model_behind(connection: Connection, positions: Collection[Position]) -> str | None:
    """The version of the model that a rating of these messages speaks of: the one that placed the latest."""
    version: str | None = connection.scalar(_PLACED_BY, {"position": max(positions, default=0)})
    return version


def are_still_stored(
    connection: Connection, positions: Collection[Position], texts: Mapping[Position, str]
) -> bool:
    """Whether none of these messages was erased, and each of the texts is still a version of its message."""
    if len(values_among(connection, select(_c.position).where(~_c.erased), _c.position, positions)) < len(
        positions
    ):
        return False
    queries = ((select(table.c.position, table.c.text), table.c.position) for table in (messages, edits))
    return texts.items() <= {
        tuple(row) for query, key in queries for row in rows_among(connection, query, key, texts)
    }


def positions_where(connection: Connection, *conditions: ColumnElement[bool]) -> list[Position]:
    return list(connection.scalars(select(_c.position).where(*conditions).order_by(_c.position)))


@cache
def _latest_message(*, limited: bool, by_one: bool) -> Select[Any]:
    """Built once, since that takes longer than running it."""
    query = SELECT.where(_c.position.between(bindparam("first"), bindparam("last")), ~_c.erased)
    # The sum keeps the database from choosing the index by time.
    query = query.where(
        visible_to(bindparam("viewer") if limited else OPERATOR), _c.time + 0 <= bindparam("until")
    )
    query = query.where(_c.user_id == bindparam("by")) if by_one else query
    return query.order_by(_c.position.desc()).limit(1)


def _stored(row: Sequence[Any], spans: tuple[Sentence, ...]) -> StoredMessage:
    event_id, time, sender, text, name, mentions, reply_to, root, label = row[:9]
    thread, parent, confidence, origin, addressees = row[9:14]
    kind, audience = MessageKind(row[20]), (row[17], row[16])
    message = Message(
        event_id, time, sender, text, name, tuple(mentions), reply_to, root, label, kind, audience
    )
    named = tuple(Addressee(*each) for each in addressees)
    chances = tuple((distance, chance) for each in row[21:] for distance, chance in each or ())
    return StoredMessage(
        ThreadedMessage(message, thread, parent, confidence, Origin(origin), named, spans, chances),
        *row[14:20],
    )


def _message_row(stored: StoredMessage) -> dict[str, Any]:
    message = stored.message
    return {
        "position": stored.position,
        "room_id": room_at(stored.position),
        "matrix_room_id": stored.matrix_room_id,
        "event_id": message.id,
        "time": message.time,
        "user_id": stored.user,
        "sender": message.sender,
        "name": message.name,
        "text": message.text,
        "mentions": message.mentions,
        "addressees": stored.threaded.addressees,
        "reply_to": message.reply_to,
        "root": message.root,
        "label": message.thread,
        "history": stored.history,
        "thread": stored.threaded.thread,
        "kind": message.kind.value,
        "erased": stored.erased,
    }


def _link_row(stored: StoredMessage, model: str) -> dict[str, Any]:
    threaded = stored.threaded
    return {
        "position": stored.position,
        "thread": threaded.thread,
        "parent": threaded.parent,
        "confidence": float(threaded.confidence),
        "origin": threaded.origin.value,
        "model": model,
        "chances": threaded.chances or None,
    }


def _sentence_rows(position: Position, threaded: ThreadedMessage) -> Iterator[dict[str, Any]]:
    for start, stop, move, sequence, opens in threaded.sentences:
        yield {
            "position": position,
            "start": start,
            "stop": stop,
            "move": move.value,
            "sequence": sequence,
            "opens": opens,
        }
