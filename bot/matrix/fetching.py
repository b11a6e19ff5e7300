"""Fetches what a room's inbox waits for: the history before a join, and the events of a gap."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import partial

from bot.commands.dispatch import parser_for
from bot.core.faults import log, retrying
from bot.core.json_fields import Json, id_at, list_at, seconds_at, text_at
from bot.core.services import Services
from bot.ingest import state
from bot.matrix.absence import may_take_back, redactions_of
from bot.matrix.batch import JOINED_EARLIER, LEFT_JUST_BEFORE, SyncProcessor
from bot.matrix.gaps import Gap, HoleSearch
from bot.matrix.homeserver import PAGE, Homeserver
from bot.matrix.transport import Refused, Unreachable
from storage import gaps, inbox, people
from storage.rooms import MatrixRoom

_ATTEMPTS = 5
_MAX_REQUESTS = 16
"""How many pages of all rooms are fetched at the same time."""
_LONG_PAGE = 5 * PAGE
_SYNC_SECONDS = 10
"""An event that a sync did not bring may have been sent this long before that sync was stored."""
_TIMEOUT_SECONDS = 120
"""A server may first have to fetch the events from others."""


@dataclass
class Fetcher:
    """Each call serves one room, in a task of its own, so that no room waits for another."""

    _services: Services
    _homeserver: Homeserver
    _received: Callable[[str, list[Json]], list[Json]]
    """Decrypts and dates a room's events."""
    _process: Callable[[Callable[[SyncProcessor], None]], Awaitable[None]]
    """Runs a transaction."""
    _requests: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_MAX_REQUESTS))

    async def fetch_history(self, matrix_room: MatrixRoom) -> None:
        history: list[Json] = []
        try:
            await self._collect_history(matrix_room, history)
        except (Unreachable, Refused) as error:
            log.warning(
                "Cannot read the history of %s (%s). Try `unbraid backfill`.", matrix_room.matrix_id, error
            )
        oldest_first = self._received(matrix_room.matrix_id, history[::-1])
        await self._process(lambda processor: processor.add_history(matrix_room.id, oldest_first))

    async def fill_gap(self, matrix_room: MatrixRoom) -> None:
        """Fill the gap at the front of the room's inbox. Each page is stored with the progress made."""
        items = await self._services.read(inbox.peek, matrix_room.id)
        waiting, gap = {id_at(item, "event_id") for item in items}, Gap.from_item(items[0]) if items else None
        while gap:
            if gap.search:
                search, events = await self._search(matrix_room, gap.search, waiting)
                work = partial(SyncProcessor.add_searched, gap=gap, search=search, events=events)
            else:
                token, events = await self._next_page(matrix_room, gap, waiting)
                work = partial(SyncProcessor.add_missed, gap=gap, token=token, events=events)
            await self._process(partial(work, matrix_room_id=matrix_room.id))
            waiting.update(id_at(raw, "event_id") for raw in events)
            gap = await self._read_up_to_gap(matrix_room, gap)

    async def _read_up_to_gap(self, matrix_room: MatrixRoom, gap: Gap) -> Gap | None:
        """What is left of a gap, once the events before it have been read."""
        while front := await self._services.read(inbox.peek, matrix_room.id, 1):
            if rest := Gap.from_item(front[0]):
                return rest if (rest.until, rest.read_until) == (gap.until, gap.read_until) else None
            await self._process(partial(SyncProcessor.take_turn, matrix_room_id=matrix_room.id))
        return None

    async def _next_page(
        self, matrix_room: MatrixRoom, gap: Gap, waiting: set[str]
    ) -> tuple[str, list[Json]]:
        try:
            page, end = await self._page(matrix_room, "f", gap.since, gap.until, _LONG_PAGE, math.inf)
        except Refused as refusal:
            log.warning(
                "The homeserver withholds some missed events of %s (%s).", matrix_room.matrix_id, refusal
            )
            return "", []
        left_out = [] if gap.is_begun else await self._left_out(matrix_room, gap, page)
        new = [raw for raw in (*left_out, *page) if id_at(raw, "event_id") not in waiting]
        return end, self._received(matrix_room.matrix_id, new)

    async def _left_out(self, matrix_room: MatrixRoom, gap: Gap, page: list[Json]) -> list[Json]:
        """The event before a gap's first page, if it is new. Dendrite leaves it out after a sync's token."""
        try:
            if page:
                path = "rooms", matrix_room.matrix_id, "context", id_at(page[0], "event_id")
                context: Json = await retrying(_ATTEMPTS)(
                    self._homeserver.request, "GET", *path, query={"limit": 2}
                )
                before = [each for each in list_at(context, "events_before") if isinstance(each, dict)][:1]
            else:
                before = (await self._page(matrix_room, "b", gap.until, None, 1))[0][:1]
        except (Refused, Unreachable):
            return []
        known = await self._services.read(gaps.known, matrix_room, [id_at(raw, "event_id") for raw in before])
        age = time.time() - gap.read_until + _SYNC_SECONDS
        return [
            raw
            for raw in before
            if id_at(raw, "event_id") not in known.read and (seconds_at(raw, "unsigned", "age") or 0) <= age
        ]

    async def _search(
        self, matrix_room: MatrixRoom, search: HoleSearch, waiting: set[str]
    ) -> tuple[HoleSearch, list[Json]]:
        """Search one page. Synapse fetches 100 events for a request, so a longer page would skip the rest."""
        earlier: list[str] | None = None
        try:
            while True:
                page, end = await self._page(matrix_room, "b", search.token, None, PAGE)
                page, ids = self._received(matrix_room.matrix_id, page), [id_at(e, "event_id") for e in page]
                known = await self._services.read(gaps.known, matrix_room, [*ids, *state.redacted_by(page)])
                after, missed = search.after(page, end, known, waiting, matrix_room.account)
                # Synapse cannot see a hole that lies between two pages.
                is_doubtful = search.is_likely or not known.read.isdisjoint(ids[:1])
                if not (after.is_over and is_doubtful) or ids == earlier:
                    return after, missed
                # Synapse may fetch in the background for a full page, and waits for that at an empty one.
                await self._page(matrix_room, "b", search.token, search.token, PAGE)
                earlier = ids
        except (Unreachable, Refused) as error:
            log.warning(
                "Cannot search %s for events that its server lacks (%s).", matrix_room.matrix_id, error
            )
            return replace(search, is_over=True, is_likely=isinstance(error, Unreachable)), []

    async def _collect_history(self, matrix_room: MatrixRoom, history: list[Json]) -> None:
        """Newest first: all since the bot joined, then back to the limit, and on to when it last left."""
        services, account, token = self._services, matrix_room.account, matrix_room.backfill_from
        items = await services.read(inbox.peek, matrix_room.id)
        room_id = matrix_room.room_id if await services.read(people.any_recorded, matrix_room.id) else None
        commands = await services.read(parser_for, services.config, room_id) if room_id else None
        limit = 0 if matrix_room.peer else services.config.bot.backfill
        remaining = math.inf if JOINED_EARLIER in items else limit - len(items) + 1
        has_passed_departure = LEFT_JUST_BEFORE in items
        is_hidden = any(map(state.hides_history, state.singly(items))) or matrix_room.history in state.HIDING
        while token and (remaining > 0 or commands) and (is_hidden or not has_passed_departure):
            attempts = math.inf if remaining == math.inf or commands else _ATTEMPTS
            page, token = await self._page(matrix_room, "b", token, None, _LONG_PAGE, attempts)
            for raw in page:
                has_passed_departure |= bool(commands) and state.is_departure(raw, account)
                if has_passed_departure:
                    history += redactions_of([raw])
                elif remaining > 0 or (commands and may_take_back(raw, commands)):
                    history.append(raw)
                    is_hidden |= state.hides_history(raw)
                remaining = limit if remaining == math.inf and state.is_join(raw, account) else remaining - 1
            # Pages of hidden events come back empty, and must count towards the limit too.
            remaining -= 0 if page else PAGE

    async def _page(
        self,
        matrix_room: MatrixRoom,
        direction: str,
        start: str,
        stop: str | None,
        limit: int,
        attempts: float = _ATTEMPTS,
    ) -> tuple[list[Json], str]:
        """Some events and the token after them, which is empty at the end. Rate limits are waited out."""
        path = ("rooms", matrix_room.matrix_id, "messages")
        query = {"dir": direction, "from": start, "to": stop, "limit": limit}

        async def request() -> Json:
            # An outage of the whole homeserver must not use up the attempts.
            await self._services.signals.synced.wait()
            async with self._requests:
                try:
                    return await self._homeserver.request("GET", *path, query=query, seconds=_TIMEOUT_SECONDS)
                except Unreachable as error:
                    if not error.retry_after:
                        log.warning("Cannot fetch events of %s yet. %s", matrix_room.matrix_id, error)
                    raise

        answer: Json = await retrying(attempts)(request)
        end = text_at(answer, "end")
        events = [event for event in list_at(answer, "chunk") if isinstance(event, dict)]
        return events, "" if end in (start, stop) else end
