"""Pulls all that the homeserver shows the bot of a room, and of the rooms that it replaced."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from functools import partial

from bot.core.json_fields import Json, id_at, list_at, object_at
from bot.core.progress import ProgressBar
from bot.core.services import Services
from bot.history.importing import paging, targets
from bot.history.importing.log import ImportCounts, Log, outcome
from bot.history.importing.paging import Checkpoint, Page, request_with_retries
from bot.history.importing.storing import Import
from bot.history.importing.throttle import WriteThrottle
from bot.ingest import state
from bot.ingest.events import MemberEvent, StateEvent, read_event
from bot.ingest.folding import Edits
from bot.matrix.homeserver import Homeserver
from bot.matrix.transport import Refused
from storage import exclusions, history, people, rooms
from storage.database import Connection
from storage.people import Presence
from storage.room_values import MatrixRoomValues
from storage.rooms import MatrixRoom, Mode, Room
from storage.visibility import Readership

CLOSED = "The homeserver does not show {room} to the bot ({refusal}). Invite the bot to it."
EARLIER_CLOSED = (
    "The room was upgraded from {room}, which the homeserver does not show to the bot ({refusal})."
    " To read that too, give --join, or invite the bot to it."
)
PAUSED = "{room} is paused, and so left alone. A moderator can change its mode."
DIRECT = "{room} is a direct chat with the bot, of which nothing is stored."
DISOWNED = "The room claims to be upgraded from {room}, which does not say so itself and is left alone."
_SETTINGS = (
    *("m.room.create", "m.room.tombstone", "m.room.history_visibility", "m.room.encryption"),
    *("m.room.name", "m.room.canonical_alias"),
)


@dataclass
class Backfill:
    """It never syncs and sends no event, so it can share a login with the running bot."""

    services: Services
    throttle: WriteThrottle
    homeserver: Homeserver
    tell: Callable[[str], None]
    join: bool
    lifts_assumed_pause: bool = False

    async def adopt(self, matrix_id: str) -> MatrixRoom:
        """The record of a Matrix room, which is made if the bot has yet to run there. Raises `Refused`."""
        events = map(read_event, await self._state(matrix_id))
        settings = [each for each in events if isinstance(each, StateEvent)]

        def add(connection: Connection) -> MatrixRoom:
            if known := rooms.find_matrix_room(connection, matrix_id):
                return known
            earlier = rooms.predecessor_of(connection, matrix_id)
            room_id = (earlier and earlier.room_id) or rooms.create(connection).id
            values: MatrixRoomValues = {"room_id": room_id, "joined": False}
            for each in settings:
                values |= state.matrix_room_values(each) if each.type != "m.room.create" else {}
            for named in filter(None, map(state.room_values, settings)):
                rooms.change(connection, room_id, **named)
            return rooms.add_matrix_room(connection, matrix_id, self.services.account, **values)

        return self.throttle.write(add)

    async def run(self, latest: MatrixRoom) -> bool:
        """Import a room, and tell what came of it. False if the homeserver refused."""
        totals: dict[Room, ImportCounts] = defaultdict(ImportCounts)
        if latest.room_id is None:
            self.tell(DIRECT.format(room=latest.matrix_id))
            return False
        room = await self._room(latest)
        if room.mode == Mode.PAUSED:
            self.tell(PAUSED.format(room=room.label))
            return True
        try:
            # An old room that the bot was invited to separately is a room of its own.
            for matrix_room in await self._lineage(latest):
                its = room if matrix_room.room_id == room.id else await self._room(matrix_room)
                if its.mode != Mode.PAUSED:
                    if self.lifts_assumed_pause:
                        self.throttle.write(exclusions.lift_assumed_pause, its.id)
                    counts = await self._pull(matrix_room, its.label)
                    totals[its] += counts
        except Refused as refusal:
            self.tell(CLOSED.format(room=room.label, refusal=refusal))
            return False
        finally:
            for each, counts in totals.items():
                self.tell(outcome(each, counts))
        self.throttle.finish()
        return True

    async def _room(self, matrix_room: MatrixRoom) -> Room:
        assert matrix_room.room_id
        room = await self.services.read(rooms.get, matrix_room.room_id)
        assert room
        return room

    async def _lineage(self, latest: MatrixRoom) -> list[MatrixRoom]:
        """The Matrix room and those before it that the bot may read, oldest first. Raises `Refused`."""
        found, now = [latest], await self._state(latest.matrix_id)
        while earlier_id := id_at(_content(now, "m.room.create"), "predecessor", "room_id"):
            later = found[-1]
            if earlier_id in (each.matrix_id for each in found):
                break
            try:
                now = await self._state_of_earlier(earlier_id, now)
            except Refused as refusal:
                self.tell(EARLIER_CLOSED.format(room=earlier_id, refusal=refusal))
                break
            # Anyone can name a predecessor. Only that room's tombstone proves it.
            if id_at(_content(now, "m.room.tombstone"), "replacement_room") != later.matrix_id:
                self.tell(DISOWNED.format(room=earlier_id))
                break
            members = await self._get("rooms", earlier_id, "members", membership="join")
            matrix_room = self.throttle.write(_enrol, earlier_id, later, list_at(members, "chunk"))
            if matrix_room.room_id is None:
                break
            found.append(matrix_room)
        return found[::-1]

    async def _pull(self, matrix_room: MatrixRoom, label: str) -> ImportCounts:
        """List the pages from the newest back, then store them from the oldest on."""
        saved = await self.services.read(history.backfill_progress, matrix_room.id)
        marks = [Checkpoint(*mark) for mark in saved]
        # The last of the marks is the oldest. Once they are all listed, `_LISTED` follows it.
        if not marks or marks[-1] != _LISTED:
            await self._list(matrix_room, marks, label)
        counts, total, awaited = ImportCounts(), len(marks) - 2, await self._awaited(matrix_room)

        def fetch() -> asyncio.Task[Page]:
            room, account = matrix_room.matrix_id, self.services.account
            return asyncio.create_task(paging.read_page(self.homeserver, room, marks[-2], marks[-3], account))

        upcoming = fetch()
        try:
            with ProgressBar(f"Importing {label}", total, "pages") as bar:
                for done in range(1, total + 1):
                    page = await upcoming
                    del marks[-2]
                    if done < total:
                        upcoming = fetch()
                    counts += await self.services.on_worker(self._store, matrix_room, page, awaited)
                    self._save(matrix_room, marks if done < total else [])
                    bar.show(done)
        finally:
            upcoming.cancel()
        return counts

    async def _list(self, matrix_room: MatrixRoom, marks: list[Checkpoint], label: str) -> None:
        account = self.services.account
        step_back = partial(paging.step_back, self.homeserver, matrix_room.matrix_id, account=account)
        if not marks:
            now = paging.followed(await self._state(matrix_room.matrix_id), account)
            start, before = await step_back(Checkpoint(None, now))
            marks += [Checkpoint(start, now), before]
        with ProgressBar(f"Finding the start of {label}", unit="pages") as bar:
            while marks[-1].token:
                self._save(matrix_room, marks)
                marks.append((await step_back(marks[-1]))[1])
                bar.show(len(marks) - 1)
        marks.append(_LISTED)
        self._save(matrix_room, marks)

    async def _awaited(self, matrix_room: MatrixRoom) -> set[str]:
        """The events that the bot has yet to read, by the order in which the homeserver received them."""
        pending = await self.services.read(targets.unread, matrix_room)
        if not pending.token:
            return pending.ids
        return pending.ids | await paging.ids_after(self.homeserver, matrix_room.matrix_id, pending.token)

    def _save(self, matrix_room: MatrixRoom, marks: list[Checkpoint]) -> None:
        self.throttle.write(history.save_backfill_progress, matrix_room.id, marks)

    def _store(self, matrix_room: MatrixRoom, page: Page, awaited: Container[str] = ()) -> ImportCounts:
        assert matrix_room.room_id
        times = [event.message.time for event in page.events] or [0]
        log = Log(
            matrix_room.room_id,
            page.events,
            (min(times), max(times)),
            # An edit that is only bundled with its message was sent later, perhaps just now.
            Edits(replace(edit, visibility=edit.visibility or matrix_room.history) for edit in page.edits),
            page.redacted,
            lambda event: Readership(matrix_room.id, event.visibility or "joined"),
            is_live_room=True,
            has_commands=True,
            awaited=awaited,
            deleted=page.deleted,
            while_away=page.while_away,
        )
        return sum(Import(self.services, self.throttle, log).run(), ImportCounts(0, page.unread))

    async def _state_of_earlier(self, matrix_id: str, later: list[Json]) -> list[Json]:
        try:
            return await self._state(matrix_id)
        except Refused:
            if not self.join:
                raise
        # Whoever upgraded the room was in the old one, and so was their server.
        via = [id_at(raw, "sender").partition(":")[2] for raw in later if state.is_create(raw)]
        await request_with_retries(
            self.homeserver, "POST", "join", matrix_id, query={"via": via, "server_name": via}, body={}
        )
        return await self._state(matrix_id)

    async def _state(self, matrix_id: str) -> list[Json]:
        """The settings and the bot's membership, one by one: a large room's whole state is megabytes."""
        found = []
        for kind, key in (*((kind, "") for kind in _SETTINGS), ("m.room.member", self.services.account)):
            try:
                answer = await self._get("rooms", matrix_id, "state", kind, key, format="event")
            except Refused as refusal:
                if refusal.status == 404 and kind != "m.room.create":
                    continue
                raise
            # Before version 1.16 of the specification, a server gives only the content.
            whole = answer.get("type") == kind and answer.get("state_key") == key
            bare = {"type": kind, "state_key": key, "sender": "@unknown", "content": answer}
            found.append(answer if whole else bare)
        return found

    async def _get(self, *path: str, **query: str) -> Json:
        return await request_with_retries(self.homeserver, "GET", *path, query=query)


_LISTED = Checkpoint("", [])


def _content(events: list[Json], kind: str) -> Json:
    return next((object_at(raw, "content") for raw in events if raw["type"] == kind), {})


def _enrol(connection: Connection, matrix_id: str, later: MatrixRoom, members: list[Json]) -> MatrixRoom:
    """An earlier room's shared history is for those who have joined that room."""
    matrix_room = rooms.find_matrix_room(connection, matrix_id) or rooms.add_matrix_room(
        connection,
        matrix_id,
        later.account,
        room_id=later.room_id,
        successor=later.matrix_id,
        joined=False,
        backfill_only=True,
    )
    if matrix_room.backfill_only and matrix_room.room_id:
        events = map(read_event, members)
        joined = {each.user: Presence("join") for each in events if isinstance(each, MemberEvent)}
        people.record(connection, matrix_room.id, joined, rooms.first_live_position(matrix_room.room_id))
    return matrix_room
