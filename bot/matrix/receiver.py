"""The sync loop, and the work that it leaves for later: history, the inbox, and keys that come late."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import aclosing
from functools import partial
from typing import Any

from bot.core.faults import retrying, wait_for
from bot.core.json_fields import Json, list_at, object_at, seconds_at, text_at
from bot.core.services import Services
from bot.ingest import state
from bot.matrix.batch import RoomUpdate, SyncBatch, SyncProcessor, process
from bot.matrix.crypto import Crypto
from bot.matrix.errors import Refused, Unreachable
from bot.matrix.homeserver import PAGE, Homeserver
from bot.matrix.signals import Signals
from bot.matrix.timeline import SENT_AT
from storage import accounts, inbox, people, rooms
from storage.inbox import Undecrypted
from storage.rooms import MatrixRoom

log = logging.getLogger("unbraid")

_POLL_SECONDS = 30
_FIRST_SYNC_SECONDS = 600
_CLOCK_SLACK = 300
"""A timestamp further ahead than this comes from a wrong clock, and would pin its thread to "now"."""
_HISTORY_ATTEMPTS = 5
_AT_ONCE = 8
"""How many rooms fetch their history at the same time."""
_NOTHING = {"not_types": ["*"]}
_FILTER = {
    "presence": _NOTHING,
    "account_data": _NOTHING,
    "room": {"timeline": {"limit": PAGE}, "ephemeral": _NOTHING, "account_data": _NOTHING},
}


class Receiver:
    def __init__(
        self, services: Services, homeserver: Homeserver, crypto: Crypto | None, signals: Signals
    ) -> None:
        self._services = services
        self._homeserver = homeserver
        self._crypto = crypto
        self._signals = signals
        self._first_run = 0.0
        self._filter = ""
        self._since: str | None = None
        self._fetching: dict[int, asyncio.Task[None]] = {}

    async def sync(self) -> None:
        """One sync, stored. After any failure the token is read again, since the commit may have happened."""
        services, signals = self._services, self._signals
        try:
            if not signals.synced.is_set():
                await self.resume()
                # By id, since Synapse would validate an inline filter anew at every sync.
                path = ("user", services.account, "filter")
                self._filter = text_at(
                    await self._homeserver.request("POST", *path, body=_FILTER), "filter_id"
                )
            wait = _POLL_SECONDS if signals.synced.is_set() else 0
            query = {
                "since": self._since,
                "filter": self._filter,
                "timeout": wait * 1000,
                "set_presence": "offline",
            }
            timeout = wait + 30 if wait else _FIRST_SYNC_SECONDS
            await self.store(await self._homeserver.request("GET", "sync", query=query, seconds=timeout))
        except BaseException as error:
            signals.synced.clear()
            if isinstance(error, Refused):
                raise Unreachable(f"The homeserver refused to sync ({error}).") from None
            raise
        services.metrics.last_sync.set_to_current_time()
        signals.synced.set()
        if self._crypto:
            await self._crypto.keep_up()

    async def resume(self) -> None:
        """Go on from the token in the database."""
        account = await self._services.write(partial(accounts.get, user_id=self._services.account))
        assert account
        self._since, self._first_run = account.sync_token, account.first_run

    async def store(self, response: Json) -> None:
        token = text_at(response, "next_batch")
        if not token:
            raise Unreachable("The homeserver's sync has no token.")
        if self._crypto and self._crypto.receive(response):
            self._signals.backlog.set()
        updates = [
            self._update(matrix_id, room, left=section == "leave")
            for section in ("join", "leave")
            for matrix_id, room in object_at(response, "rooms", section).items()
        ]
        updates = [each for each in updates if each.state or each.timeline or each.left or each.prev_batch]
        await self._fill_gaps(updates, token)
        invited = object_at(response, "rooms", "invite").items()
        batch = SyncBatch(
            self._since, token, updates, {room: _events(each, "invite_state") for room, each in invited}
        )
        with self._services.metrics.batch_seconds.time():
            await self._process(lambda processor: processor.store(batch))
        self._since = token

    async def process_backlog(self) -> None:
        """Give each room that is behind one turn."""
        services = self._services
        await self._signals.synced.wait()
        behind = await services.write(partial(inbox.behind, account=services.account))
        ready = [matrix_room for matrix_room in behind if matrix_room.backfill_from is None]
        for matrix_room in behind:
            if (
                matrix_room.backfill_from
                and matrix_room.id not in self._fetching
                and len(self._fetching) < _AT_ONCE
            ):
                self._fetching[matrix_room.id] = asyncio.create_task(self._backfill(matrix_room))
        for matrix_room in ready:
            await self._process(partial(SyncProcessor.take_turn, matrix_room_id=matrix_room.id))
        await self._read_late()
        for matrix_room_id in [
            matrix_room_id for matrix_room_id, task in self._fetching.items() if task.done()
        ]:
            self._signals.backlog.set()
            self._fetching.pop(matrix_room_id).result()
        if not ready:
            await wait_for(self._signals.backlog, 5)

    def stop(self) -> None:
        for task in self._fetching.values():
            task.cancel()

    async def _process(self, work: Callable[[SyncProcessor], None]) -> None:
        made_work = await self._services.on_worker(partial(process, self._services, work))
        self._signals.outbox.set()
        if made_work:
            self._signals.membership_tasks.set()
            self._signals.backlog.set()

    def _update(self, matrix_id: str, room: Any, *, left: bool) -> RoomUpdate:
        limited = object_at(room, "timeline").get("limited") is True
        timeline = self._received(matrix_id, _events(room, "timeline"))
        before = text_at(room, "timeline", "prev_batch") if limited else ""
        return RoomUpdate(matrix_id, [], _events(room, "state"), timeline, before, left)

    def _received(self, matrix_id: str, events: list[Json]) -> list[Json]:
        """The events decrypted where that is possible, and dated by this machine's clock."""
        now, received = time.time(), []
        for event in events:
            claimed, age = seconds_at(event, "origin_server_ts"), seconds_at(event, "unsigned", "age")
            sent = min(now, claimed or 0) if age is None else now - age
            # Whatever was asked before this database existed may have been answered from another.
            event[SENT_AT] = sent if sent >= self._first_run else 0
            if claimed and claimed > now + _CLOCK_SLACK:
                event["origin_server_ts"] = int(now * 1000)
            received.append((self._crypto and self._crypto.decrypt(matrix_id, event)) or event)
        return received

    async def _fill_gaps(self, updates: list[RoomUpdate], token: str) -> None:
        """Page in what a timeline left out, in the rooms that the bot was in already."""
        suspect = {each.matrix_id: each for each in updates if each.prev_batch or each.is_whole_room}
        if not suspect or self._since is None:
            return
        known = await self._services.read(partial(rooms.find_matrix_rooms, matrix_ids=list(suspect)))
        for matrix_id, matrix_room in known.items():
            if not matrix_room.joined or matrix_room.account != self._services.account:
                continue
            update, until = suspect[matrix_id], suspect[matrix_id].prev_batch
            if update.is_whole_room:
                # The bot left and came back since the last sync, so the timeline repeats what it has read.
                update.skip(len(update.timeline))
                until = token
            try:
                async for page in self._homeserver.pages(matrix_id, "f", self._since, until):
                    update.gap.extend(self._received(matrix_id, page))
            except Refused as refusal:
                log.warning("The homeserver withholds some missed events of %s (%s).", matrix_id, refusal)

    async def _backfill(self, matrix_room: MatrixRoom) -> None:
        history: list[Json] = []
        try:
            try:
                history = await retrying(_HISTORY_ATTEMPTS)(self._history, matrix_room)
            except (Unreachable, Refused) as error:
                log.warning(
                    "Cannot read the history of %s (%s). Try `unbraid backfill`.",
                    matrix_room.matrix_id,
                    error,
                )
            await self._process(
                partial(SyncProcessor.add_history, matrix_room_id=matrix_room.id, history=history)
            )
        finally:
            self._signals.backlog.set()

    async def _history(self, matrix_room: MatrixRoom) -> list[Json]:
        """The events before the bot joined, oldest first, back to the limit or to when it last left."""
        assert matrix_room.backfill_from
        await self._signals.synced.wait()
        waiting = await self._services.read(partial(inbox.count, matrix_room_id=matrix_room.id))
        was_here = await self._services.read(partial(people.any_recorded, matrix_room_id=matrix_room.id))
        limit, history = self._services.config.bot.backfill - waiting + 1, list[Json]()
        async with aclosing(
            self._homeserver.pages(matrix_room.matrix_id, "b", matrix_room.backfill_from)
        ) as pages:
            # Pages of hidden events come back empty, and must count towards the limit too.
            for _ in range(limit // PAGE + 2):
                for raw in await anext(pages, []):
                    if len(history) >= limit or (was_here and state.is_departure(raw, matrix_room.account)):
                        return self._received(matrix_room.matrix_id, history[::-1])
                    history.append(raw)
        return self._received(matrix_room.matrix_id, history[::-1])

    async def _read_late(self) -> None:
        services, crypto = self._services, self._crypto
        if crypto is None:
            return
        awaited = await services.read(partial(inbox.awaited_sessions, account=services.account))
        if not (sessions := set(awaited) - crypto.missing_sessions):
            return
        waiting: list[tuple[str, Undecrypted]] = await services.read(
            partial(inbox.undecrypted_in, account=services.account, sessions=sessions)
        )
        for matrix_id, each in waiting:
            if raw := crypto.decrypt(matrix_id, each.event):
                await self._process(partial(SyncProcessor.read_late, waiting=each, raw=raw))
            else:
                crypto.missing_sessions.add(each.session_id)


def _events(room: Any, section: str) -> list[Json]:
    return [event for event in list_at(room, section, "events") if isinstance(event, dict)]
