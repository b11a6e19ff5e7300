"""The first pass over an export, which changes nothing: what it holds, and whether it fits the database."""

from collections import Counter, defaultdict
from itertools import groupby

from bot.history.exporting.lines import latest_votes
from bot.history.exporting.parser import Batch, ExportParser
from bot.history.readers.sources import Source
from models.errors import UnbraidError
from models.text import printable_line
from storage.database import Connection, Database
from storage.rooms import Room
from storage.transfer import comparing, kinds, restoring


class Preflight:
    def __init__(self, database: Database, source: Source) -> None:
        self.export = ExportParser(source)
        self.tally: Counter[tuple[str | None, str]] = Counter()
        """How many messages, corrections and ratings each room has."""
        self.erased: dict[str, set[int]] = defaultdict(set)
        self._here: dict[str, Room | None] = {}
        self._conflict: tuple[Room, str] | None = None
        for batch in self.export.batches():
            if batch.kind in (kinds.MESSAGE, kinds.CORRECTION, kinds.POST):
                self._count(batch)
                with database.read() as connection:
                    self._conflict = self._conflict or self._compare(connection, batch)

    def counterparts(self, connection: Connection) -> dict[str, Room | None]:
        """For each of the export's rooms, the one that the database has already."""
        if not self._here:
            matrix_ids = defaultdict(list)
            for matrix_id, matrix_room in self.export.matrix_rooms.items():
                matrix_ids[matrix_room.get("room")].append(matrix_id)
            for key, room in self.export.rooms.items():
                self._here[key] = comparing.counterpart(connection, room, matrix_ids[key])
        return self._here

    def refuse_conflicts(self, connection: Connection) -> None:
        name = self.export.source.name
        half = {id for each in restoring.unfinished(connection) for id in each.added["rooms"].values()}
        for room in self.counterparts(connection).values():
            if room and room.id in half:
                raise UnbraidError(
                    f"{printable_line(room.label)} is partly restored from another export. Import that one"
                    f" again to finish it, or import {name} into an empty database."
                )
        if self._conflict:
            room, what = self._conflict
            raise UnbraidError(
                f"{printable_line(room.label)} is in this database already, with another history than in"
                f" {name}: it lacks {what}. Nothing was changed. Import into an empty database; or,"
                f" to add only the messages, export that room alone and import it with --room {room.id}."
            )

    def _count(self, batch: Batch) -> None:
        for record in batch.records:
            room = record.get("room")
            if batch.kind is kinds.POST:
                self.tally[room, "rating"] += len(latest_votes(record))
            elif record.get("text") == "":
                self.erased[record["room"]].add(record["position"])
            else:
                self.tally[room, batch.kind.name] += 1

    def _compare(self, connection: Connection, batch: Batch) -> tuple[Room, str] | None:
        for key, records in groupby(batch.records, lambda record: record.get("room")):
            room = self.counterparts(connection).get(key or "")
            if room and (what := comparing.missing(connection, room.id, batch.kind, list(records))):
                return room, what
        return None
