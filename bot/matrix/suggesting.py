"""The loop that looks at each new question, in the rooms that have turned suggestions on."""

import time
from functools import partial

from cachetools import TTLCache

from bot.commands.suggesting import FRESH_SECONDS, post, prepare
from bot.core.services import Services
from bot.matrix.signals import Signals
from storage import suggestions

_REST_SECONDS = 1


class Suggester:
    def __init__(self, services: Services, signals: Signals) -> None:
        self._services, self._signals = services, signals
        self._seen: TTLCache[tuple[int, int, int], None] = TTLCache(10_000, FRESH_SECONDS)
        """Each revision of a thread is looked at once, also if that fails."""

    async def step(self) -> float:
        services = self._services
        asked = partial(
            suggestions.active_threads, account=services.account, after=time.time() - FRESH_SECONDS
        )
        for thread in await services.read(asked):
            if (key := (thread.room_id, thread.number, thread.revision)) in self._seen:
                continue
            self._seen[key] = None
            offer = await services.read(partial(prepare, services=services, thread=thread))
            if offer is not None:
                await services.write(partial(post, services=services, offer=offer))
                self._signals.outbox.set()
        return _REST_SECONDS
