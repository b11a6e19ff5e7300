"""The loop that sends all that is due. It reads beside the worker thread."""

import time
from collections.abc import Hashable

from cachetools import TLRUCache

from bot.core.faults import log_fault
from bot.core.services import Services
from bot.notify import digests, following, suggestions
from bot.notify.jobs import Job, finish
from models.errors import UnbraidError

_REST_SECONDS = 1
_DIGEST_GAP_SECONDS = 0.2
_MAX_RESTING = 100_000


class Notifier:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._resting: TLRUCache[Hashable, float] = TLRUCache(_MAX_RESTING, lambda _, rest, now: now + rest)

    async def step(self) -> float:
        """Digests come one at a time, with a rest of several times the work."""
        services = self._services
        await services.signals.synced.wait()
        for source in (suggestions, following):
            for job in await services.read(source.due, services, time.time()):
                await self._run(job)
        began = time.monotonic()
        for job in await services.read(digests.due, services, time.time()):
            gap = _DIGEST_GAP_SECONDS if await self._run(job) else 0
            return max(gap, 4 * (time.monotonic() - began))
        return _REST_SECONDS

    async def _run(self, job: Job) -> bool:
        """Returns whether it posted."""
        if job.key in self._resting:
            return False
        services, draft = self._services, None
        try:
            draft = await services.read(job.prepare)
        except UnbraidError:
            raise
        except Exception as error:
            log_fault(f"Cannot prepare a post about room {job.room.id}, so it is skipped", error)
            await services.write(job.skip)
        has_posted = draft is not None and await services.write(finish, job, draft)
        if has_posted or draft is None:
            self._resting[job.key] = job.rest_seconds
            services.signals.outbox.set()
        return has_posted
