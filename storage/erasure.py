"""Erases messages, people and rooms. `storage.scrub` then clears the bytes from SQLite's files."""

import secrets
from collections.abc import Collection, Sequence
from itertools import groupby

from sqlalchemy import ColumnElement, delete, exists, select, update

from storage import (
    analyses,
    corrections,
    given_words,
    history,
    people,
    posts,
    ratings,
    rooms,
    scrub,
    subscriptions,
    threads,
)
from storage.database import Connection, chunks, rows_among
from storage.ids import Position, RoomId, ThreadNumber
from storage.messages import ORIGINAL, positions_where
from storage.people import MASK
from storage.tables import analyses as analysis_rows
from storage.tables import askers, edits, messages, post_messages, search_entries, sentences, votes
from storage.tables import threads as thread_rows

_m = messages.c


def erase_messages(
    connection: Connection,
    room_id: RoomId,
    positions: Collection[Position],
    **masks: str | ColumnElement[str],
) -> None:
    """Empty these messages, and withdraw the posts that quoted them. Their placement stays."""
    posts.withdraw_quoting(connection, positions)
    _empty(connection, room_id, positions, **masks)


def erase_edits(connection: Connection, room_id: RoomId, event_ids: Sequence[str]) -> set[Position]:
    """Delete edits, and withdraw the posts that may quote them. Returns the messages that they changed."""
    found = delete(edits).where(rooms.within(room_id, edits.c.position), edits.c.time != ORIGINAL)
    erased = rows_among(
        connection, found.returning(edits.c.position, edits.c.text), edits.c.event_id, event_ids
    )
    if positions := {row.position for row in erased}:
        posts.withdraw_quoting(connection, positions)
        scrub.request(
            connection, [*(row.text for row in erased), *_words_of(connection, room_id, list(positions))]
        )
    return positions


def erase_person(connection: Connection, person: str) -> int:
    """Opt out an account, a nick or a relayed speaker, and erase all of theirs. Returns how many messages."""
    mask = MASK + secrets.token_hex(4)
    people.opt_out(connection, person)
    # Another account's bot may be storing their latest message right now.
    for room in rooms.shared_with(connection, person):
        rooms.lock(connection, room.id)
    positions = positions_where(connection, people.written_by(connection, person))
    for room_id, some in groupby(positions, rooms.room_at):
        erase_messages(connection, room_id, list(some), user_id=mask, sender=mask)
    ratings.forget_person(connection, person)
    subscriptions.forget_person(connection, person)
    given_words.forget_all_by(connection, person)
    corrections.mask_person(connection, person, mask)
    connection.execute(delete(askers).where(askers.c.user_id == person))
    scrub.request(connection)
    return len(positions)


def erase_room(connection: Connection, room_id: RoomId) -> int:
    """Delete a room's messages, threads and ratings. Its thread numbers go on as they were."""
    rooms.lock(connection, room_id)
    positions = positions_where(connection, rooms.within(room_id))
    posts.withdraw_quoting(connection, positions)
    ratings.forget_room(connection, room_id)
    _restart_backfills(connection, room_id)
    connection.execute(delete(messages).where(rooms.within(room_id)))
    for table in (thread_rows, analysis_rows):
        connection.execute(delete(table).where(table.c.room_id == room_id))
    rooms.revise(connection, room_id)
    scrub.request(connection)
    return len(positions)


def erase_imported(connection: Connection, room_id: RoomId, limit: int) -> int:
    """Delete up to `limit` of the messages that were attached to a live room. Returns how many."""
    imported = _m.position.between(rooms.positions_of(room_id).start, rooms.first_live_position(room_id) - 1)
    positions = list(
        connection.scalars(select(_m.position).where(imported).order_by(_m.position).limit(limit))
    )
    if positions:
        erase_messages(connection, room_id, positions)
        connection.execute(delete(messages).where(_m.position.in_(positions)))
    _restart_backfills(connection, room_id)
    return len(positions)


def expire(connection: Connection, room_id: RoomId, before: float, limit: int) -> int:
    """Delete up to `limit` messages that are past the retention time. Returns how many.

    They are still on Matrix, so posts that quote them stay. A quoted message keeps an empty row,
    by which a later redaction or opt-out finds those posts.
    """
    shown = exists().where(post_messages.c.position == _m.position)
    old: tuple[ColumnElement[bool], ...] = _m.room_id == room_id, _m.time < before, ~_m.erased | ~shown
    positions = list(connection.scalars(select(_m.position).where(*old).limit(limit)))
    if positions:
        _empty(connection, room_id, positions, sender=_m.user_id)
        for some in chunks(positions):
            connection.execute(delete(messages).where(_m.position.in_(some), ~shown))
    return len(positions)


def expire_reasons(connection: Connection, before: float) -> None:
    old = update(votes).where(votes.c.time < before, votes.c.reason != "").values(reason="")
    if connection.execute(old).rowcount:
        scrub.request(connection)


def _restart_backfills(connection: Connection, room_id: RoomId) -> None:
    """One that was interrupted would go on from its place, and leave out what was erased before that."""
    for matrix_room in rooms.matrix_rooms_of(connection, room_id):
        history.save_backfill_progress(connection, matrix_room.id, [])


def _empty(
    connection: Connection,
    room_id: RoomId,
    positions: Collection[Position],
    **masks: str | ColumnElement[str],
) -> None:
    rooms.lock(connection, room_id)
    changed: set[ThreadNumber] = set()
    nothing = {"erased": True, "text": "", "name": "", "mentions": [], "addressees": []}
    for some in chunks(sorted(positions)):
        scrub.request(connection, _words_of(connection, room_id, some))
        emptying = update(messages).where(_m.position.in_(some)).values(**nothing, **masks)
        changed.update(connection.scalars(emptying.returning(_m.thread)))
        for table in (edits, sentences):
            connection.execute(delete(table).where(table.c.position.in_(some)))
    threads.recount(connection, room_id, changed)
    analyses.forget(connection, room_id, changed)
    given_words.forget_quoting(connection, room_id, positions)
    corrections.drop_reopened(connection, room_id, positions)
    rooms.revise(connection, room_id)


def _words_of(connection: Connection, room_id: RoomId, positions: Sequence[Position]) -> list[str | bytes]:
    """Every version of these messages, and what search made of the exchanges that they are part of."""
    these, entry = _m.position.in_(positions), search_entries.c
    texts = select(_m.text).where(these).union(select(edits.c.text).where(edits.c.position.in_(positions)))
    indexed = select(entry.terms, entry.vector, entry.problem).where(
        entry.room_id == room_id, these, entry.thread == _m.thread
    )
    indexed = indexed.where(_m.time.between(entry.first_time, entry.last_time))
    return [
        *connection.scalars(texts),
        *(each for row in connection.execute(indexed) for each in row if each),
    ]
