"""The sync loop, and the work that it leaves for later: the inbox, its gaps, and keys that come late."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from bot.core.faults import wait_for
from bot.core.json_fields import Json, list_at, object_at, seconds_at, text_at
from bot.core.services import Services
from bot.ingest.timeline import RECOVERED, SENT_AT
from bot.matrix.batch import RoomUpdate, SyncBatch, SyncProcessor, process
from bot.matrix.crypto import Crypto
from bot.matrix.fetching import Fetcher
from bot.matrix.gaps import Gap
from bot.matrix.homeserver import PAGE, Homeserver
from bot.matrix.transport import Refused, Unreachable
from storage import accounts, gaps, inbox
from storage.database import Connection
from storage.rooms import MatrixRoom

_POLL_SECONDS = 30
_FIRST_SYNC_SECONDS = 600
_CLOCK_SLACK = 300
"""A timestamp further ahead than this comes from a wrong clock, and would pin its thread to "now"."""
_NOTHING = {"not_types": ["*"]}
_FILTER = {
    "presence": _NOTHING,
    "account_data": _NOTHING,
    "room": {"timeline": {"limit": PAGE}, "ephemeral": _NOTHING, "account_data": _NOTHING},
}


class Receiver:
    def __init__(self, services: Services, homeserver: Homeserver, crypto: Crypto | None) -> None:
        self._services = services
        self._homeserver = homeserver
        self._crypto = crypto
        self._signals = services.signals
        self._first_run = 0.0
        self._filter = ""
        self._since: str | None = None
        self._synced_at = 0.0
        self._fetcher = Fetcher(services, homeserver, self._received, self._process)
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
        account = await self._services.write(accounts.get, self._services.account)
        assert account
        self._since, self._first_run = account.sync_token, account.first_run
        self._synced_at = account.synced_at or account.first_run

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
        invited = object_at(response, "rooms", "invite").items()
        invitations = {room: _events(each, "invite_state") for room, each in invited}
        batch = SyncBatch(self._since, token, updates, invitations, self._synced_at)
        with self._services.metrics.batch_seconds.time():
            await self._process(lambda processor: processor.store(batch))
        self._since, self._synced_at = token, time.time()

    async def process_backlog(self) -> None:
        """Give each room that is behind one turn."""
        services = self._services
        await self._signals.synced.wait()
        for hole in await services.read(gaps.due_holes, services.account):
            await self._process(partial(SyncProcessor.search_again, hole=hole))
        # Tasks that end from here on are dealt with in the next round, which sees what they stored.
        for key in [key for key, task in self._fetching.items() if task.done()]:
            self._fetching.pop(key).result()
        took_turns = False
        for matrix_room, has_gap in await services.write(self._rooms_behind):
            if matrix_room.backfill_from or has_gap:
                fetch = self._fetcher.fetch_history if matrix_room.backfill_from else self._fetcher.fill_gap
                task = self._fetching[matrix_room.id] = asyncio.create_task(fetch(matrix_room))
                task.add_done_callback(lambda _: self._signals.backlog.set())
            else:
                await self._process(partial(SyncProcessor.take_turn, matrix_room_id=matrix_room.id))
                took_turns = True
        await self._read_late()
        if not took_turns:
            await wait_for(self._signals.backlog, 5)

    def stop(self) -> None:
        for task in self._fetching.values():
            task.cancel()

    def _rooms_behind(self, connection: Connection) -> list[tuple[MatrixRoom, bool]]:
        """Those that no task is fetching for, and whether a gap comes next in each."""
        return [
            (matrix_room, any(map(Gap.from_item, inbox.peek(connection, matrix_room.id, 1))))
            for matrix_room in inbox.behind(connection, self._services.account)
            if matrix_room.id not in self._fetching
        ]

    async def _process(self, work: Callable[[SyncProcessor], None]) -> None:
        made_work = await self._services.on_worker(process, self._services, work)
        self._signals.outbox.set()
        if made_work:
            self._signals.membership_tasks.set()
            self._signals.backlog.set()

    def _update(self, matrix_id: str, room: Any, *, left: bool) -> RoomUpdate:
        limited = object_at(room, "timeline").get("limited") is True
        timeline = self._received(matrix_id, _events(room, "timeline"))
        before = text_at(room, "timeline", "prev_batch") if limited else ""
        return RoomUpdate(matrix_id, _events(room, "state"), timeline, before, left)

    def _received(self, matrix_id: str, events: list[Json]) -> list[Json]:
        """The events decrypted where that is possible, and dated by this machine's clock."""
        now, received = time.time(), []
        for event in events:
            claimed, age = seconds_at(event, "origin_server_ts"), seconds_at(event, "unsigned", "age")
            sent = min(now, claimed or 0) if age is None else now - age
            # Whatever was asked before this database existed may have been answered from another.
            event[SENT_AT] = sent if sent >= self._first_run else 0
            event.pop(RECOVERED, None)
            if claimed and claimed > now + _CLOCK_SLACK:
                event["origin_server_ts"] = int(now * 1000)
            received.append((self._crypto and self._crypto.decrypt(matrix_id, event)) or event)
        return received

    async def _read_late(self) -> None:
        services, crypto = self._services, self._crypto
        if crypto is None:
            return
        awaited = await services.read(inbox.awaited_sessions, services.account)
        if not (sessions := set(awaited) - crypto.missing_sessions):
            return
        for matrix_id, each in await services.read(inbox.undecrypted_in, services.account, sessions):
            if raw := crypto.decrypt(matrix_id, each.event):
                await self._process(partial(SyncProcessor.read_late, waiting=each, raw=raw))
            else:
                crypto.missing_sessions.add(each.session_id)


def _events(room: Any, section: str) -> list[Json]:
    return [event for event in list_at(room, section, "events") if isinstance(event, dict)]
