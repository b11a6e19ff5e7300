"""Work that nobody waits for: thread states, the retention time, and scrubbing erased text from disk."""

import asyncio
import time

from bot.faults import log_fault
from bot.services import Services
from models.summary import State
from storage import accounts, erasure, inbox, rooms, scrub, threads
from storage.database import Connection, is_outage

SCRUB_SECONDS = 40
"""With the time that a scrub takes, erased text is off the disk within a minute."""
_TICK_SECONDS = 1
_SLICE_SECONDS = 0.01
"""A command waits for the worker at most about this long."""
_TIDY_SECONDS = 600
_IDLE_SECONDS = 3600
_DAY = 86_400
_EXPIRED_AT_ONCE = 200


def settle_some(connection: Connection, services: Services) -> bool:
    """Settle threads of one room, since locks on several could deadlock. False if none was left."""
    deadline, waiting = time.monotonic() + _SLICE_SECONDS, threads.unsettled(connection, None, 20)
    for room_id, number in waiting:
        if room_id != waiting[0][0] or time.monotonic() > deadline:
            break
        try:
            with connection.begin_nested():
                threads.settle(connection, services.model.negotiator, room_id, number)
        except Exception as error:
            if is_outage(error):
                raise
            log_fault(f"Cannot summarise thread {number} of room {room_id}", error)
            threads.change(connection, room_id, number, state=State.DISCUSSION.value, resequence_from=None)
    return bool(waiting)


def settle_all(services: Services) -> None:
    """For a command that ends, and so cannot leave it to later."""
    while services.transact(lambda connection: settle_some(connection, services)):
        pass


class Housekeeping:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._next_tidy = self._next_scrub = 0.0

    async def tick(self) -> None:
        services = self._services
        if time.monotonic() >= self._next_tidy:
            await self._tidy()
            self._next_tidy = time.monotonic() + _TIDY_SECONDS
        started = time.monotonic()
        if started >= self._next_scrub and await services.on_worker(lambda: scrub.scrub(services.database)):
            self._next_scrub = started + SCRUB_SECONDS
        # At most half the time, so that a busy bot does not summarise each thread after every message.
        until = time.monotonic() + _TICK_SECONDS
        while time.monotonic() < until and await services.write(lambda c: settle_some(c, services)):
            pass
        await asyncio.sleep(_TICK_SECONDS)

    async def _tidy(self) -> None:
        services, now = self._services, time.time()

        def forget(connection: Connection) -> None:
            accounts.forget_commands(connection, now - 7 * _DAY)
            inbox.give_up_on_keys(connection, now - 7 * _DAY)
            services.threaders.drop_idle(_IDLE_SECONDS)

        await services.write(forget)
        if days := services.config.storage.retention_days:
            await self._expire(now - days * _DAY)

    async def _expire(self, before: float) -> None:
        write = self._services.write

        async def expire_some(room_id: int) -> int:
            return await write(
                lambda connection: erasure.expire(connection, room_id, before, _EXPIRED_AT_ONCE)
            )

        await write(lambda connection: erasure.expire_reasons(connection, before))
        for room in await self._services.read(rooms.every):
            while await expire_some(room.id):
                pass
