"""Work that nobody waits for: the retention time, and what is left of erased text."""

import asyncio
import time

from bot.core.services import Services
from models.text import DAY
from storage import erasure, inbox, rooms, scrub
from storage.database import Connection

SCRUB_SECONDS = 35
"""With the time that a scrub takes, erased text is off the disk within a minute."""
_TICK_SECONDS = 1
_TIDY_SECONDS = 3600
_IDLE_SECONDS = 3600
_AT_ONCE = 200


async def scrub_disk(services: Services) -> float:
    """A scrub reads the whole file, so erasures that come close together share one."""
    scrubbed = await asyncio.to_thread(scrub.scrub, services.database)
    return SCRUB_SECONDS if scrubbed else _TICK_SECONDS


async def tidy(services: Services) -> float:
    now = time.time()

    def forget(connection: Connection) -> None:
        inbox.give_up_on_keys(connection, now - 7 * DAY)
        services.threaders.drop_idle(_IDLE_SECONDS)

    await services.write(forget)
    if days := services.config.storage.retention_days:
        before = now - days * DAY
        await services.write(erasure.expire_reasons, before)
        for room in await services.read(rooms.every):
            while await services.write(erasure.expire, room.id, before, _AT_ONCE):
                pass
    # A short retention time is kept to within a tenth of itself.
    return max(_TICK_SECONDS, min(_TIDY_SECONDS, (days or 1) * DAY / 10))
