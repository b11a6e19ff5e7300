"""Brings an export back: checks all of it, then writes it a short transaction at a time."""

import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

from bot.core.config import Config
from bot.core.progress import ProgressBar
from bot.core.services import Services
from bot.history.exporting.lines import latest_votes, speakers_waiting
from bot.history.exporting.parser import ExportParser, RecordBatch, header_of
from bot.history.importing.throttle import WriteThrottle
from bot.history.readers.sources import Source
from bot.ingest.policy import IngestPolicy
from models.errors import UnbraidError
from models.text import DAY, counted, printable_line
from storage import accounts, erasure, given_words, people, rooms, scrub, threads
from storage.database import Connection, Database, Unavailable
from storage.ids import RoomId
from storage.people import MASK
from storage.rooms import Room
from storage.transfer import kinds, restoring
from storage.transfer.kinds import Record, RecordKind
from storage.transfer.restoring import RestoreProgress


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
                self._here[key] = restoring.counterpart(connection, room, matrix_ids[key])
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

    def _count(self, batch: RecordBatch) -> None:
        for record in batch.records:
            room = record.get("room")
            if batch.kind is kinds.POST:
                self.tally[room, "rating"] += len(latest_votes(record))
            elif record.get("text") == "":
                self.erased[record["room"]].add(record["position"])
            else:
                self.tally[room, batch.kind.name] += 1

    def _compare(self, connection: Connection, batch: RecordBatch) -> tuple[Room, str] | None:
        for key, records in groupby(batch.records, lambda record: record.get("room")):
            room = self.counterparts(connection).get(key or "")
            if room and (what := restoring.missing(connection, room.id, batch.kind, list(records))):
                return room, what
        return None


_OPTING_OUT_SECONDS = 0.05
_ACTORS = ("user_id", "undone_by")


class OptOutFilter:
    """Their words never reach the disk, and what stays of their messages is what an erasure leaves."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.masks: dict[str, str] = defaultdict(lambda: MASK + secrets.token_hex(4))

    def apply(self, connection: Connection, kind: RecordKind, records: Sequence[Record]) -> Sequence[Record]:
        while not people.hold_off_opt_outs(connection):
            time.sleep(_OPTING_OUT_SECONDS)
        policy, now = IngestPolicy.load(connection, self._config, None), time.time()
        if not policy.opted_out_until:
            return records
        if kind in (kinds.DIGEST, kinds.FOLLOW):
            # An opt-out deletes them, and an export does not tell when they were made.
            return [record for record in records if record["user_id"] not in policy.opted_out_until]
        return [
            self._without(policy, kind, record)
            for record in records
            if not any(policy.has_opted_out(speaker, now) for speaker in speakers_waiting(record))
        ]

    def _without(self, policy: IngestPolicy, kind: RecordKind, record: Record) -> Record:
        def mask_of(person: str | None, at: Record) -> str | None:
            return self.masks[person] if person and policy.has_opted_out(person, at["time"]) else None

        match kind:
            case kinds.MESSAGE:
                if mask := mask_of(record["user_id"], record) or mask_of(record["sender"], record):
                    lists = {key: list[object]() for key in ("mentions", "addressees", "sentences", "edits")}
                    return record | lists | {"text": "", "name": "", "user_id": mask, "sender": mask}
            case kinds.CORRECTION:
                return record | {key: mask for key in _ACTORS if (mask := mask_of(record.get(key), record))}
            case kinds.POST:
                for part in ("askers", "votes"):
                    kept = [
                        each for each in record.get(part, ()) if not mask_of(each["user_id"], record | each)
                    ]
                    record = record | {part: kept}
            case kinds.MEMBER if policy.has_opted_out(record["user_id"], time.time()):
                return record | {"name": ""}
        return record


_UNFINISHED = "The restore is unfinished; import a new export into an empty database."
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
    return _Restore(services, source).run()


class _Restore:
    def __init__(self, services: Services, source: Source) -> None:
        self._services = services
        self._preflight = Preflight(services.database, source)
        self._export = self._preflight.export
        self._name = source.name
        self._throttle = WriteThrottle(services)
        self._opt_outs = OptOutFilter(services.config)

    def run(self) -> list[str]:
        export = self._export
        with self._services.database.read() as connection:
            if (progress := restoring.progress_of(connection, export.digest)) is None:
                self._preflight.refuse_conflicts(connection)
            here = self._preflight.counterparts(connection)
        if progress.finished if progress else here and all(here.values()):
            return [f"{self._name} is in the database already. Nothing was changed."]
        with restoring.contradictions(self._name, "its rooms", "Nothing was changed."):
            progress = progress or self._throttle.write(self._begin)
        self._store(progress)
        added = progress.added["rooms"]
        erased = sum(self._throttle.write(self._complete, key, room_id) for key, room_id in added.items())
        if days := self._services.config.storage.retention_days:
            for room_id in added.values():
                while self._throttle.write(erasure.expire, room_id, time.time() - days * DAY, limit=2000):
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

    def _begin(self, connection: Connection) -> RestoreProgress:
        export, here = self._export, self._preflight.counterparts(connection)
        new = {key: room for key, room in export.rooms.items() if not here[key]}
        known = rooms.find_matrix_rooms(connection, list(export.matrix_rooms))
        bots = {self._services.account, *accounts.every(connection)}
        earlier, current = list[Record](), list[Record]()
        for place, (matrix_id, record) in enumerate(export.matrix_rooms.items()):
            if export.scope == "room" and record["account"] not in bots:
                # A room that goes to another bot's database waits for that bot to be invited.
                record = record | {"joined": False, "listening": False, "backfill_from": None}
            if record["room"] in new if record.get("room") else matrix_id not in known:
                (earlier if place < export.counts[kinds.EARLIER] else current).append(record)
        return restoring.begin(connection, export.digest, list(new.values()), earlier, current)

    def _store(self, progress: RestoreProgress) -> None:
        homes = {matrix_id: each.get("room") for matrix_id, each in self._export.matrix_rooms.items()}

        def store(connection: Connection, batch: RecordBatch, done: int) -> None:
            restoring.advance(connection, progress.digest, done, len(batch.records))
            if batch.kind not in _WRITTEN_APART:
                records = self._opt_outs.apply(connection, batch.kind, batch.records)
                restoring.Writer(connection, progress.added, homes).write(batch.kind, records)

        again, met = ExportParser(self._export.source), 0
        with ProgressBar("Restoring", self._export.counts.total(), "records") as bar:
            for batch in again.batches():
                stored = max(progress.done - met, 0)
                if rest := batch.records[stored:]:
                    what = f"a {batch.kind.name} at line {batch.line} or soon after"
                    with restoring.contradictions(self._name, what, _UNFINISHED):
                        self._throttle.write(store, batch._replace(records=rest), met + stored)
                bar.show(met := met + len(batch.records))
        if again.digest != self._export.digest:
            raise UnbraidError(f"{self._name} changed while it was read. Import it into an empty database.")

    def _complete(self, connection: Connection, key: str, room_id: RoomId) -> int:
        """Let erasures that the export knew nothing of reach titles and posts. Returns how many."""
        restoring.recount_if_changed(connection, room_id)
        threads.note_readerships(connection, room_id)
        given_words.forget_masked(connection, room_id)
        if self._export.version == 1:
            restoring.assume_pause(connection, room_id)
        known = self._preflight.erased[key]
        erased = [at for at in restoring.erased_in(connection, room_id) if kinds.relative(at) not in known]
        if erased:
            erasure.erase_messages(connection, room_id, erased)
        return len(erased)

    def _report(self, progress: RestoreProgress) -> Iterator[str]:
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

    def _cautions(self, progress: RestoreProgress, erased: int, kept: list[str]) -> Iterator[str]:
        if erased or self._opt_outs.masks:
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
