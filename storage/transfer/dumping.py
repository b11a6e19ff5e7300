"""Reads a community, or one room of it, as records."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import ColumnElement, false, select, true

from storage import rooms
from storage.database import Connection, Database
from storage.ids import RoomId
from storage.tables import matrix_rooms, posts
from storage.transfer import kinds
from storage.transfer.kinds import Record, RecordKind

_PAGE = 500


@contextmanager
def snapshot(database: Database) -> Iterator[Connection]:
    """A transaction that sees the database as it was at one moment, and makes no writer wait."""
    with database.read() as connection:
        if not database.file:
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield connection


class Dump:
    def __init__(self, connection: Connection, room_id: RoomId | None = None) -> None:
        self._connection = connection
        self._room_id = room_id
        self._keys = _keys(connection)
        self._matrix_ids = dict(connection.execute(select(matrix_rooms.c.id, matrix_rooms.c.matrix_id)).all())

    def records(self) -> Iterator[tuple[RecordKind, Record]]:
        for kind in kinds.KINDS:
            query = select(*kind.columns).where(self._scope(kind), *kind.conditions)
            order = [matrix_rooms.c.ordinal] if kind.table is matrix_rooms else []
            query = query.order_by(*order, *kind.table.primary_key)
            # An item of the inbox can take megabytes.
            streamed = query.execution_options(yield_per=1 if kind is kinds.INBOX else _PAGE)
            with self._connection.execute(streamed) as result:
                for rows in result.partitions():
                    yield from ((kind, record) for record in self._with_parts(kind, rows))

    def _with_parts(self, kind: RecordKind, rows: Sequence[Any]) -> list[Record]:
        records = [self._record(kind, row) for row in rows]
        if kind is kinds.ROOM:
            return [{"room": self._keys[record["id"]], **record} for record in records]
        keys = [getattr(row, kind.key) for row in rows] if kind.parts else []
        for part in kind.parts:
            owner, held = part.table.c[kind.owner], defaultdict(list)
            query = select(*part.columns, owner).where(owner.in_(keys), *part.conditions)
            for row in self._connection.execute(query.order_by(*part.table.primary_key)).all():
                held[row[-1]].append(self._record(part, row))
            for key, record in zip(keys, records, strict=True):
                if key in held:
                    record[part.name] = held[key][0] if part.single else held[key]
        return records

    def _record(self, kind: RecordKind, row: Sequence[Any]) -> Record:
        record = {field: value for field, value in zip(kind.fields, row, strict=False) if value is not None}
        if "room" in record:
            record["room"] = self._keys[record["room"]]
        if "chapter" in record:
            record["chapter"] = self._matrix_ids[record["chapter"]]
        for field in kind.positions:
            if field in record:
                record[field] = kinds.relative(record[field])
        return record

    def _scope(self, kind: RecordKind) -> ColumnElement[bool]:
        """A room takes along the direct chats in which the bot quoted it, for later redactions there."""
        room_id, columns = self._room_id, kind.table.c
        if room_id is None or kind in (kinds.OPTOUT, kinds.OPTIN, kinds.COMMAND):
            return true()
        own = select(matrix_rooms.c.id).where(matrix_rooms.c.room_id == room_id).correlate(None)
        quoted_in = select(posts.c.matrix_room_id).where(posts.c.room_id == room_id).correlate(None)
        match kind:
            case kinds.ROOM:
                return columns.id == room_id
            case kinds.MESSAGE:
                return rooms.within(room_id)
            case kinds.MATRIX_ROOM | kinds.EARLIER:
                return columns.id.in_(own) | (columns.id.in_(quoted_in) & columns.room_id.is_(None))
            case kinds.MEMBER | kinds.MEMBERSHIP:
                taken = select(matrix_rooms.c.id).where(self._scope(kinds.MATRIX_ROOM))
                return columns.matrix_room_id.in_(taken)
            case kinds.POST:
                unplaced = columns.room_id.is_(None) & columns.matrix_room_id.in_(own)
                return (columns.room_id == room_id) | unplaced
        if "room" in kind.fields:
            return columns.room_id == room_id
        # The rest is the account's. With its sync token, a bot would never learn of its other rooms.
        return columns.matrix_room_id.in_(own) if "chapter" in kind.fields else false()


def _keys(connection: Connection) -> dict[int, str]:
    """What an export calls each room: its Matrix id, or the name of an archive."""
    latest = dict(
        connection.execute(select(matrix_rooms.c.room_id, matrix_rooms.c.matrix_id).order_by("ordinal")).all()
    )
    owners: dict[str, int] = {}
    for room in rooms.every(connection):
        key = latest.get(room.id, room.label)
        while key in owners:
            key += f" ({room.id})"
        owners[key] = room.id
    return {room_id: key for key, room_id in owners.items()}
