"""Writes an export's records into a database that may hold other rooms, and keeps count of them."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Column, Table, delete, exists, func, insert, select, union, update
from sqlalchemy.exc import DBAPIError

from models.errors import UnbraidError
from storage import exclusions, messages, people, rooms, tables, threads
from storage.database import Connection, insert_new, rows_among, upsert, values_among
from storage.ids import Position, RoomId
from storage.rooms import Room
from storage.tables import corrections, optins, optouts, restores, votes
from storage.transfer import kinds
from storage.transfer.kinds import Record, RecordKind


@dataclass(frozen=True, slots=True)
class RestoreProgress:
    """A row of `restores`."""

    digest: str
    added: dict[str, Any]
    """`rooms` and `chapters` give the ids here of new rooms and Matrix rooms, and `accounts` their bots."""
    done: int
    """How many of the export's records have been dealt with."""
    finished: bool


def progress_of(connection: Connection, digest: str) -> RestoreProgress | None:
    row = connection.execute(select(restores).where(restores.c.digest == digest)).first()
    return RestoreProgress(*row) if row else None


def unfinished(connection: Connection) -> list[RestoreProgress]:
    return [RestoreProgress(*row) for row in connection.execute(select(restores).where(~restores.c.finished))]


def refuse_unfinished(connection: Connection, account: str) -> None:
    """A bot that started now would store the missing messages again, in other threads."""
    if any(account in each.added["accounts"] for each in unfinished(connection)):
        raise UnbraidError(
            f"The rooms of {account} are only partly restored from an export."
            " Run the same `unbraid import` again, or let it finish, and then start the bot."
        )


@contextmanager
def contradictions(file: str, what: str, advice: str) -> Iterator[None]:
    """Goes around a transaction, which has turned outages into `Unavailable` by then."""
    try:
        yield
    except DBAPIError as error:
        # Its first line quotes none of the rows.
        cause = str(error.orig).partition("\n")[0]
        raise UnbraidError(f"{file}: the database refuses {what} ({cause}). {advice}") from None


def begin(
    connection: Connection,
    digest: str,
    new_rooms: Sequence[Record],
    earlier: Sequence[Record],
    matrix_rooms: Sequence[Record],
) -> RestoreProgress:
    """Add the rooms, whose counters keep free the positions and numbers that are yet to come."""
    ids = _free_ids(connection, tables.rooms, [room["id"] for room in new_rooms])
    added: dict[str, Any] = {
        "rooms": {room["room"]: id for room, id in zip(new_rooms, ids, strict=True)},
        "chapters": {},
        "accounts": sorted({matrix_room["account"] for matrix_room in matrix_rooms if matrix_room["joined"]}),
    }
    writer = Writer(connection, added, {})
    for room, id in zip(new_rooms, ids, strict=True):
        connection.execute(insert(tables.rooms), writer.row(kinds.ROOM, room, RoomId(id)) | {"id": id})
    # Each earlier room goes in front of those that its room has so far.
    for kind, records in ((kinds.MATRIX_ROOM, matrix_rooms), (kinds.EARLIER, earlier[::-1])):
        for record in records:
            row = writer.row(kind, record, RoomId(0))
            added["chapters"][record["matrix_id"]] = rooms.add_matrix_room(connection, **row).id
    connection.execute(insert(restores).values(digest=digest, added=added, done=0, finished=False))
    return RestoreProgress(digest, added, 0, finished=False)


def advance(connection: Connection, digest: str, done: int, count: int) -> None:
    this = restores.c.digest == digest, restores.c.done == done
    if connection.execute(update(restores).where(*this).values(done=done + count)).rowcount != 1:
        raise UnbraidError("Another import is restoring this export. Let that one finish.")


def recount_if_changed(connection: Connection, room_id: RoomId) -> None:
    """An erasure or a correction that came while the room was half here counted only that half."""
    if rooms.lock(connection, room_id).revision:
        listed = select(tables.threads.c.number).where(tables.threads.c.room_id == room_id)
        used = select(tables.messages.c.thread).where(rooms.within(room_id))
        if numbers := connection.scalars(union(listed, used)).all():
            threads.recount(connection, room_id, numbers)


def assume_pause(connection: Connection, room_id: RoomId) -> None:
    """Format 1 records no pauses, so all the time since the bot's greeting counts as one."""
    greeted = connection.scalar(
        select(func.min(tables.posts.c.time)).where(tables.posts.c.room_id == room_id)
    )
    if rooms.latest_matrix_room(connection, room_id):
        is_paused = rooms.lock(connection, room_id).mode == rooms.Mode.PAUSED
        if greeted or is_paused:
            exclusions.add_pause(connection, room_id, greeted or 0, None if is_paused else time.time())


def erased_in(connection: Connection, room_id: RoomId) -> list[Position]:
    return messages.positions_where(connection, rooms.within(room_id), tables.messages.c.erased)


def finish(
    connection: Connection, digest: str, opted_out: Mapping[str, float], came_back: Mapping[str, float]
) -> list[str]:
    """Take over people's wishes, unless they said otherwise here since. Returns who is newly opted out."""
    returns = dict(connection.execute(select(optins.c.user_id, optins.c.time)).all())
    known = people.opted_out(connection, opted_out)
    absent = [user for user, since in opted_out.items() if user not in known and since > returns.get(user, 0)]
    for user in absent:
        people.opt_out(connection, user)
        connection.execute(update(optouts).where(optouts.c.user_id == user).values(time=opted_out[user]))
    for user, moment in came_back.items():
        if moment > returns.get(user, 0):
            connection.execute(delete(optins).where(optins.c.user_id == user))
            connection.execute(insert(optins).values(user_id=user, time=moment))
    connection.execute(update(restores).where(restores.c.digest == digest).values(finished=True))
    return absent


def has_messages(connection: Connection, user: str) -> bool:
    columns = tables.messages.c
    return bool(connection.scalar(select(exists().where(columns.user_id == user, ~columns.erased))))


@dataclass
class Writer:
    """Adds records inside the caller's transaction. Those of rooms that were here before are passed over."""

    connection: Connection
    added: Mapping[str, Any]
    homes: Mapping[str, str | None]
    """The room of each Matrix room."""

    def write(self, kind: RecordKind, records: Sequence[Record]) -> None:
        records = [record for record in records if self._is_new(kind, record)]
        if kind is kinds.POST:
            known = self._taken(tables.posts.c.transaction_id, [post["transaction_id"] for post in records])
            records = [post for post in records if post["transaction_id"] not in known]
        placed = [(record, self._room_id(record)) for record in records]
        rows = [self.row(kind, record, room) for record, room in placed]
        if "id" in kind.fields:
            ids = _free_ids(self.connection, kind.table, [row["id"] for row in rows])
            rows = [row | {"id": id} for row, id in zip(rows, ids, strict=True)]
        stored = {row[kind.key] for row in self._insert(kind, rows) if kind.parts}
        for part in kind.parts:
            held = [
                self.row(part, each, room) | {kind.owner: row[kind.key]}
                for (record, room), row in zip(placed, rows, strict=True)
                if record.get(part.name) and row[kind.key] in stored
                for each in ([record[part.name]] if part.single else record[part.name])
            ]
            self._insert(part, held)

    def row(self, kind: RecordKind, record: Record, room_id: RoomId) -> Record:
        row = {field: record.get(field) for field in kind.fields} | kind.implied
        if kind is kinds.MESSAGE:
            row["erased"] = not row["text"]
        if "room" in row:
            row["room_id"] = (key := row.pop("room")) and self.added["rooms"][key]
        if "chapter" in row:
            row["matrix_room_id"] = (key := row.pop("chapter")) and self._matrix_room_id(key)
        for field in kind.positions:
            if (position := row[field]) is not None:
                row[field] = kinds.absolute(position, room_id)
        return row

    def _matrix_room_id(self, matrix_id: str) -> int | None:
        """A new room's post may have been sent to a direct chat that was here before."""
        if matrix_id in self.added["chapters"]:
            return int(self.added["chapters"][matrix_id])
        matrix_room = rooms.find_matrix_room(self.connection, matrix_id)
        return matrix_room.id if matrix_room else None

    def _room_id(self, record: Record) -> RoomId:
        key = record.get("room") or self.homes.get(record.get("chapter", ""))
        return RoomId(self.added["rooms"][key] if key else 0)

    def _is_new(self, kind: RecordKind, record: Record) -> bool:
        if room := record.get("room"):
            return room in self.added["rooms"]
        if not (matrix_id := record.get("chapter")) or matrix_id in self.added["chapters"]:
            return True
        return kind is kinds.POST and not self.homes[matrix_id]

    def _insert(self, kind: RecordKind, rows: list[Record]) -> list[Record]:
        """Returns the rows that went in."""
        connection, table = self.connection, kind.table
        if table in (tables.corrections, tables.corrected_messages, tables.post_messages):
            # A running bot may have deleted a message for its age meanwhile, as it would have these rows.
            kept = self._taken(tables.messages.c.position, [row["position"] for row in rows])
            rows = [row for row in rows if row["position"] in kept]
        if not rows:
            return rows
        if kind is kinds.ACCOUNT:
            # An account that has synced here keeps its own place.
            statement, account = upsert(connection, table), table.c
            values = {name: statement.excluded[name] for name in ("first_run", "device_id", "sync_token")}
            unused = account.sync_token.is_(None)
            replacing = statement.on_conflict_do_update(index_elements=["user_id"], set_=values, where=unused)
            connection.execute(replacing, rows)
        else:
            connection.execute(insert_new(connection, table) if kind.may_exist else insert(table), rows)
        return rows

    def _taken(self, column: Column[Any], values: Sequence[Any]) -> set[Any]:
        return values_among(self.connection, select(column), column, values)


def _free_ids(connection: Connection, table: Table, wanted: Sequence[int]) -> list[int]:
    """Rising ids that no row has had: the wanted ones where possible, since people see and link to them."""
    if not wanted:
        return []
    sequence = func.pg_get_serial_sequence(table.name, "id")
    if connection.dialect.name == "sqlite":
        used = connection.exec_driver_sql("SELECT seq FROM sqlite_sequence WHERE name = ?", (table.name,))
        first = (used.scalar() or 0) + 1
        fresh: Sequence[int] = range(first, first + len(wanted))
    else:
        drawn = select(func.nextval(sequence)).select_from(func.generate_series(1, len(wanted)))
        fresh = sorted(connection.scalars(drawn))
    ids = list(map(max, wanted, fresh))
    if connection.dialect.name != "sqlite" and ids[-1] > fresh[-1]:
        connection.execute(select(func.setval(sequence, ids[-1])))
    return ids


def counterpart(connection: Connection, room: Record, matrix_ids: Sequence[str]) -> Room | None:
    """The room here that has one of these Matrix rooms or, without any, the archive of the same name."""
    if matrix_ids:
        matrix_rooms = rooms.find_matrix_rooms(connection, matrix_ids).values()
        return next((rooms.get(connection, each.room_id) for each in matrix_rooms if each.room_id), None)
    return next((each for each in rooms.archives(connection) if each.name == room["name"]), None)


def missing(
    connection: Connection, room_id: RoomId, kind: RecordKind, records: Sequence[Record]
) -> str | None:
    """The first of these messages, corrections or votes that the room lacks, and has not erased or undone."""
    if kind is kinds.POST:
        return _missing_vote(connection, [vote for post in records for vote in post.get("votes", ())])
    return (_missing_message if kind is kinds.MESSAGE else _missing_correction)(connection, room_id, records)


def _missing_message(connection: Connection, room_id: RoomId, records: Sequence[Record]) -> str | None:
    wanted = {kinds.absolute(record["position"], room_id): record for record in records}
    columns = tables.messages.c
    query = select(columns.position, columns.event_id, columns.time, ~columns.erased)
    here = {position: rest for position, *rest in rows_among(connection, query, columns.position, wanted)}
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
    wanted = {vote["event_id"] for vote in cast if vote["user_id"] not in absent}
    lacking = wanted - values_among(connection, select(votes.c.event_id), votes.c.event_id, wanted)
    return f"the rating {min(lacking)!r:.60}" if lacking else None
