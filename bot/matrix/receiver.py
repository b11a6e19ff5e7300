"""The sync loop, and the work that it leaves for later: history, the inbox, and keys that come late."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import aclosing
from functools import partial
from typing import Any

from bot.faults import pause_after, wait_for
from bot.matrix import state
from bot.matrix.batch import Arrival, Batch, Intake, take_in
from bot.matrix.crypto import Crypto
from bot.matrix.errors import Refused, Unreachable
from bot.matrix.events import Json, list_at, object_at, seconds_at, text_at
from bot.matrix.homeserver import PAGE, Homeserver
from bot.matrix.signals import Signals
from bot.matrix.timeline import SENT_AT
from bot.services import Services
from storage import accounts, inbox, people, rooms
from storage.inbox import Undecrypted
from storage.rooms import Chapter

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
            if not signals.in_step.is_set():
                await self.resume()
                # By id, since Synapse would validate an inline filter anew at every sync.
                path = ("user", services.account, "filter")
                self._filter = text_at(
                    await self._homeserver.request("POST", *path, body=_FILTER), "filter_id"
                )
            wait = _POLL_SECONDS if signals.in_step.is_set() else 0
            query = {
                "since": self._since,
                "filter": self._filter,
                "timeout": wait * 1000,
                "set_presence": "offline",
            }
            patience = wait + 30 if wait else _FIRST_SYNC_SECONDS
            await self.store(await self._homeserver.request("GET", "sync", query=query, seconds=patience))
        except BaseException as error:
            signals.in_step.clear()
            if isinstance(error, Refused):
                raise Unreachable(f"The homeserver refused to sync ({error}).") from None
            raise
        services.metrics.last_sync.set_to_current_time()
        signals.in_step.set()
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
        arrivals = [
            self._arrival(matrix_id, room, left=section == "leave")
            for section in ("join", "leave")
            for matrix_id, room in object_at(response, "rooms", section).items()
        ]
        arrivals = [each for each in arrivals if each.state or each.timeline or each.left or each.prev_batch]
        await self._fill_gaps(arrivals, token)
        invited = object_at(response, "rooms", "invite").items()
        batch = Batch(
            self._since, token, arrivals, {room: _events(each, "invite_state") for room, each in invited}
        )
        with self._services.metrics.batch_seconds.time():
            await self._take_in(lambda intake: intake.store(batch))
        self._since = token

    async def work_off_backlog(self) -> None:
        """Give each room that is behind one turn."""
        services = self._services
        await self._signals.in_step.wait()
        behind = await services.write(partial(inbox.behind, account=services.account))
        ready = [chapter for chapter in behind if chapter.backfill_from is None]
        for chapter in behind:
            if chapter.backfill_from and chapter.id not in self._fetching and len(self._fetching) < _AT_ONCE:
                self._fetching[chapter.id] = asyncio.create_task(self._backfill(chapter))
        for chapter in ready:
            await self._take_in(partial(Intake.take_turn, chapter_id=chapter.id))
        await self._read_late()
        for chapter_id in [chapter_id for chapter_id, task in self._fetching.items() if task.done()]:
            self._signals.backlog.set()
            self._fetching.pop(chapter_id).result()
        if not ready:
            await wait_for(self._signals.backlog, 5)

    def stop(self) -> None:
        for task in self._fetching.values():
            task.cancel()

    async def _take_in(self, work: Callable[[Intake], None]) -> None:
        made_work = await self._services.on_worker(partial(take_in, self._services, work))
        self._signals.outbox.set()
        if made_work:
            self._signals.errands.set()
            self._signals.backlog.set()

    def _arrival(self, matrix_id: str, room: Any, *, left: bool) -> Arrival:
        limited = object_at(room, "timeline").get("limited") is True
        timeline = self._received(matrix_id, _events(room, "timeline"))
        before = text_at(room, "timeline", "prev_batch") if limited else ""
        return Arrival(matrix_id, [], _events(room, "state"), timeline, before, left)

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

    async def _fill_gaps(self, arrivals: list[Arrival], token: str) -> None:
        """Page in what a timeline left out, in the rooms that the bot was in already."""
        suspect = {each.matrix_id: each for each in arrivals if each.prev_batch or each.is_whole_room}
        if not suspect or self._since is None:
            return
        known = await self._services.read(partial(rooms.find_chapters, matrix_ids=list(suspect)))
        for matrix_id, chapter in known.items():
            if not chapter.joined or chapter.account != self._services.account:
                continue
            arrival, until = suspect[matrix_id], suspect[matrix_id].prev_batch
            if arrival.is_whole_room:
                # The bot left and came back since the last sync, so the timeline repeats what it has read.
                arrival.skip(len(arrival.timeline))
                until = token
            try:
                async for page in self._homeserver.pages(matrix_id, "f", self._since, until):
                    arrival.gap.extend(self._received(matrix_id, page))
            except Refused as refusal:
                log.warning("The homeserver withholds some missed events of %s (%s).", matrix_id, refusal)

    async def _backfill(self, chapter: Chapter) -> None:
        history: list[Json] = []
        try:
            for attempt in range(_HISTORY_ATTEMPTS):
                try:
                    history = await self._history(chapter)
                    break
                except Unreachable as error:
                    await asyncio.sleep(error.retry_after or pause_after(attempt + 1))
                    await self._signals.in_step.wait()
                except Refused:
                    break
            await self._take_in(partial(Intake.add_history, chapter_id=chapter.id, history=history))
        finally:
            self._signals.backlog.set()

    async def _history(self, chapter: Chapter) -> list[Json]:
        """The events before the bot joined, oldest first, back to the limit or to when it last left."""
        assert chapter.backfill_from
        waiting = await self._services.read(partial(inbox.count, chapter_id=chapter.id))
        was_here = await self._services.read(partial(people.any_recorded, chapter_id=chapter.id))
        most, history = self._services.config.bot.backfill - waiting + 1, list[Json]()
        async with aclosing(self._homeserver.pages(chapter.matrix_id, "b", chapter.backfill_from)) as pages:
            # Pages of hidden events come back empty, and must count towards the limit too.
            for _ in range(most // PAGE + 2):
                for raw in await anext(pages, []):
                    if len(history) >= most or (was_here and state.is_departure(raw, chapter.account)):
                        return self._received(chapter.matrix_id, history[::-1])
                    history.append(raw)
        return self._received(chapter.matrix_id, history[::-1])

    async def _read_late(self) -> None:
        services, crypto = self._services, self._crypto
        if crypto is None:
            return
        awaited = await services.read(partial(inbox.awaited_sessions, account=services.account))
        if not (sessions := set(awaited) - crypto.hopeless):
            return
        waiting: list[tuple[str, Undecrypted]] = await services.read(
            partial(inbox.undecrypted_in, account=services.account, sessions=sessions)
        )
        for matrix_id, each in waiting:
            if raw := crypto.decrypt(matrix_id, each.event):
                await self._take_in(partial(Intake.read_late, waiting=each, raw=raw))
            else:
                crypto.hopeless.add(each.session_id)


def _events(room: Any, section: str) -> list[Json]:
    return [event for event in list_at(room, section, "events") if isinstance(event, dict)]
