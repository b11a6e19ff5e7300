"""Tells whether the database holds an export's room already, and all that the export says of it."""

from collections.abc import Sequence

from sqlalchemy import select

from storage import people, rooms
from storage.database import Connection, chunks
from storage.ids import RoomId
from storage.rooms import Room
from storage.tables import corrections, messages, votes
from storage.transfer import kinds
from storage.transfer.kinds import Record, RecordKind


def counterpart(connection: Connection, room: Record, matrix_ids: Sequence[str]) -> Room | None:
    """The room here that has one of these Matrix rooms or, without any, the archive of the same name."""
    if matrix_ids:
        matrix_rooms = rooms.find_matrix_rooms(connection, matrix_ids).values()
        return next((rooms.get(connection, each.room_id) for each in matrix_rooms if each.room_id), None)
    namesakes = (each for each in rooms.every(connection) if each.name == room["name"])
    return next((each for each in namesakes if not rooms.matrix_rooms_of(connection, each.id)), None)


def missing(
    connection: Connection, room_id: RoomId, kind: RecordKind, records: Sequence[Record]
) -> str | None:
    """The first thing in these records that the room lacks. What was erased or undone here is not lacking."""
    match kind:
        case kinds.MESSAGE:
            return _missing_message(connection, room_id, records)
        case kinds.CORRECTION:
            return _missing_correction(connection, room_id, records)
        case kinds.POST:
            return _missing_vote(connection, [vote for post in records for vote in post.get("votes", ())])
    return None


def _missing_message(connection: Connection, room_id: RoomId, records: Sequence[Record]) -> str | None:
    wanted = {kinds.absolute(record["position"], room_id): record for record in records}
    query = select(messages.c.position, messages.c.event_id, messages.c.time, ~messages.c.erased)
    found = (connection.execute(query.where(messages.c.position.in_(some))) for some in chunks(list(wanted)))
    here = {position: rest for rows in found for position, *rest in rows}
    for position, record in wanted.items():
        event_id, time, kept = here.get(position, (None, None, False))
        if (event_id, time) != (record["event_id"], record["time"]):
            return f"message {record['event_id']!r:.60}"
        if kept and not record["text"]:
            return f"the erasure of message {event_id!r:.60}"
    return None


def _missing_correction(connection: Connection, room_id: RoomId, records: Sequence[Record]) -> str | None:
    columns, times = corrections.c, [record["time"] for record in records]
    query = select(columns.time, columns.action, columns.thread, columns.undone_at)
    query = query.where(columns.room_id == room_id, columns.time.between(min(times), max(times)))
    undone = {row[:3]: row.undone_at for row in connection.execute(query)}
    for record in records:
        same = record["time"], record["action"], record["thread"]
        if same not in undone:
            return f"correction {record['id']}"
        if record.get("undone_at") and not undone[same]:
            return f"the undoing of correction {record['id']}"
    return None


def _missing_vote(connection: Connection, cast: Sequence[Record]) -> str | None:
    absent = people.opted_out(connection, {vote["user_id"] for vote in cast})
    wanted = [vote["event_id"] for vote in cast if vote["user_id"] not in absent]
    for some in chunks(wanted):
        here = connection.scalars(select(votes.c.event_id).where(votes.c.event_id.in_(some)))
        if lacking := set(some).difference(here):
            return f"the rating {min(lacking)!r:.60}"
    return None
