"""Brings an export back: checks all of it, then writes it a short transaction at a time."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import TypeVar

from bot.core.progress import ProgressBar
from bot.core.services import Services
from bot.history.exporting.opt_outs import OptOutFilter
from bot.history.exporting.parser import Batch, ExportParser, header_of
from bot.history.exporting.preflight import Preflight
from bot.history.importing.throttle import WriteThrottle
from bot.history.readers.sources import Source
from models.errors import UnbraidError
from models.text import DAY, counted, printable_line
from storage import accounts, erasure, rooms, scrub
from storage.database import Connection, Unavailable
from storage.ids import RoomId
from storage.transfer import kinds, restoring
from storage.transfer.kinds import Record
from storage.transfer.restoring import Progress

T = TypeVar("T")

_WRITTEN_APART = (kinds.ROOM, kinds.EARLIER, kinds.MATRIX_ROOM, kinds.OPTOUT, kinds.OPTIN)
"""Rooms go in first, all at once. Opt-outs go in last, so that until then the database's own can be told."""


def is_export(source: Source, room: str | None = None) -> bool:
    """Whether to restore a file. One that is meant for another `room` than its own is read as a log."""
    header = header_of(source)
    if header is None or room is None:
        return header is not None
    names = header.get("names")
    return isinstance(names, list) and room.casefold() in [str(name).casefold() for name in names]


def restore(services: Services, source: Source) -> list[str]:
    """Returns what to tell the operator. A repeat changes nothing, or goes on where it was interrupted."""
    preflight = Preflight(services.database, source)
    with services.database.read() as connection:
        progress = restoring.progress_of(connection, preflight.export.digest)
        if progress is None:
            preflight.refuse_conflicts(connection)
        here = preflight.counterparts(connection)
    if progress.finished if progress else here and all(here.values()):
        return [f"{source.name} is in the database already. Nothing was changed."]
    return _Restore(services, preflight).run(progress)


class _Restore:
    def __init__(self, services: Services, preflight: Preflight) -> None:
        self._services = services
        self._preflight = preflight
        self._export = preflight.export
        self._name = preflight.export.source.name
        self._throttle = WriteThrottle(services)
        self._opt_outs = OptOutFilter(services.config)

    def run(self, progress: Progress | None) -> list[str]:
        export = self._export
        progress = progress or self._write(self._begin, "its rooms", "Nothing was changed.")
        with ProgressBar("Restoring", export.counts.total(), "records") as bar:
            for done in self._store(progress):
                bar.show(done)
        erased = sum(
            self._throttle.write(partial(self._complete, key=key, room_id=room_id))
            for key, room_id in progress.added["rooms"].items()
        )
        if days := self._services.config.storage.retention_days:
            for room_id in progress.added["rooms"].values():
                expire = partial(erasure.expire, room_id=room_id, before=time.time() - days * DAY, limit=2000)
                while self._throttle.write(expire):
                    pass
        # This commit waits for the disk, and so do all before it.
        with self._services.database.write() as connection:
            absent = restoring.finish(connection, progress.digest, export.optouts, export.optins)
            kept = [user for user in absent if restoring.has_messages(connection, user)]
        if erased:
            # If a reader is in the way, the request stays for the bot.
            with suppress(Unavailable):
                scrub.scrub(self._services.database)
        return [*self._report(progress), *self._cautions(progress, erased, kept)]

    def _write(self, job: Callable[[Connection], T], what: str, advice: str) -> T:
        try:
            with restoring.contradictions():
                return self._throttle.write(job)
        except restoring.Contradiction as error:
            raise UnbraidError(f"{self._name}: the database refuses {what} ({error}). {advice}") from None

    def _begin(self, connection: Connection) -> Progress:
        export, here = self._export, self._preflight.counterparts(connection)
        new = {key: room for key, room in export.rooms.items() if not here[key]}
        known = rooms.find_matrix_rooms(connection, list(export.matrix_rooms))
        bots = {self._services.account, *accounts.every(connection)}

        def added(matrix_rooms: list[Record]) -> list[Record]:
            return [
                # A room that goes to another bot's database waits for that bot to be invited.
                matrix_room | {"joined": False, "listening": False, "backfill_from": None}
                if export.scope == "room" and matrix_room["account"] not in bots
                else matrix_room
                for matrix_room in matrix_rooms
                if (
                    matrix_room["room"] in new
                    if matrix_room.get("room")
                    else matrix_room["matrix_id"] not in known
                )
            ]

        matrix_rooms, earlier = list(export.matrix_rooms.values()), export.counts[kinds.EARLIER]
        return restoring.begin(
            connection,
            export.digest,
            list(new.values()),
            added(matrix_rooms[:earlier]),
            added(matrix_rooms[earlier:]),
        )

    def _store(self, progress: Progress) -> Iterator[int]:
        """Yields the count of the records that are stored, after each batch."""
        homes = {
            matrix_id: matrix_room.get("room") for matrix_id, matrix_room in self._export.matrix_rooms.items()
        }

        def store(connection: Connection, batch: Batch, done: int) -> None:
            restoring.advance(connection, progress.digest, done, len(batch.records))
            if batch.kind not in _WRITTEN_APART:
                records = self._opt_outs.apply(connection, batch.kind, batch.records)
                restoring.Writer(connection, progress.added, homes).write(batch.kind, records)

        again, met = ExportParser(self._export.source), 0
        for batch in again.batches():
            stored = max(progress.done - met, 0)
            if rest := batch.records[stored:]:
                self._write(
                    partial(store, batch=batch._replace(records=rest), done=met + stored),
                    f"a {batch.kind.name} at line {batch.line} or soon after",
                    "The restore is unfinished; import a new export into an empty database.",
                )
            met += len(batch.records)
            yield met
        if again.digest != self._export.digest:
            raise UnbraidError(f"{self._name} changed while it was read. Import it into an empty database.")

    def _complete(self, connection: Connection, key: str, room_id: RoomId) -> int:
        """Let erasures that the export knew nothing of reach titles and posts. Returns how many."""
        restoring.recount_if_changed(connection, room_id)
        if self._export.version == 1:
            restoring.assume_pause(connection, room_id)
        known = self._preflight.erased[key]
        erased = [at for at in restoring.erased_in(connection, room_id) if kinds.relative(at) not in known]
        if erased:
            erasure.erase_messages(connection, room_id, erased)
        return len(erased)

    def _report(self, progress: Progress) -> Iterator[str]:
        for key, room in self._export.rooms.items():
            label = printable_line(room["name"] or room["alias"] or key)
            if room_id := progress.added["rooms"].get(key):
                tally, counts = self._preflight.tally, ("message", "correction", "rating")
                held = ", ".join(counted(tally[key, what], what) for what in counts)
                yield f"Restored {label} (room {room_id}): {held}."
            else:
                yield f"{label} is in the database already."
        if not self._export.rooms:
            yield f"Restored {self._name}, which has no rooms."

    def _cautions(self, progress: Progress, erased: int, kept: list[str]) -> Iterator[str]:
        if erased or self._opt_outs.has_filtered:
            count = counted(erased, "message")
            yield f"Of these, what came from people who opted out here stays erased, with {count}."
        for person in kept:
            yield (
                f"{printable_line(person)} opted out where the export was made, so nothing new of theirs is"
                " kept. Their messages in the other rooms here stay until `unbraid erase --person`."
            )
        served_by = progress.added["accounts"]
        if served_by and self._services.account not in served_by:
            yield f"These rooms are served by {printable_line(', '.join(served_by))}, not by this bot."
        if self._export.counts[kinds.ACCOUNT]:
            yield (
                "Console logins, API tokens and encryption keys are in no export. Before you start the bot,"
                " point storage.keys at its old key folder."
            )
