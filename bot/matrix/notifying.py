"""The loops that make digests and followers' notifications. They read beside the worker thread."""

import time
from functools import partial
from itertools import groupby

from cachetools import TTLCache

from bot.commands import digests, following
from bot.core.faults import log_fault
from bot.core.services import Services
from bot.matrix.signals import Signals
from models.errors import UnbraidError
from storage import posts, subscriptions
from storage.database import Connection
from storage.posts import Priority

GATHER_SECONDS = 45
"""After a notification, the same person's next one about that room waits this long."""
_REST_SECONDS = 1
_DIGEST_GAP_SECONDS = 0.2
_MAX_WAITING, _STUCK_SECONDS = 2, 30
"""Digests are made only as fast as they are sent, so each is fresh. One that is stuck holds up no other."""
_MAX_REMEMBERED = 100_000


class Notifier:
    def __init__(self, services: Services, signals: Signals) -> None:
        self._services, self._signals = services, signals
        self._told: TTLCache[tuple[str, int], None] = TTLCache(_MAX_REMEMBERED, GATHER_SECONDS)

    async def send_digest(self) -> float:
        """One at a time, with a rest of several times the work."""
        await self._signals.synced.wait()
        services, began = self._services, time.monotonic()
        if (digest := await services.read(self._next_digest)) is None:
            return _REST_SECONDS
        try:
            draft = await services.read(partial(digests.prepare, services=services, digest=digest))
        except UnbraidError:
            raise
        except Exception as error:
            log_fault(f"Cannot make a digest of room {digest.room_id}, so it is skipped", error)
            await services.write(partial(digests.skip, services=services, digest=digest, now=time.time()))
            return _DIGEST_GAP_SECONDS
        await services.write(partial(digests.finish, services=services, draft=draft, now=time.time()))
        if draft.reply:
            self._signals.outbox.set()
        return max(_DIGEST_GAP_SECONDS if draft.reply else 0, 4 * (time.monotonic() - began))

    def _next_digest(self, connection: Connection) -> subscriptions.Digest | None:
        services, now = self._services, time.time()
        digest = subscriptions.next_due(connection, services.account, now)
        waiting = posts.count_recent(connection, services.account, Priority.DIGEST, now - _STUCK_SECONDS)
        return digest if waiting < _MAX_WAITING else None

    async def notify_followers(self) -> float:
        await self._signals.synced.wait()
        services = self._services
        changed = await services.read(
            partial(subscriptions.changed_follows, account=services.account, now=time.time())
        )
        for key, some in groupby(changed, lambda follow: (follow.user_id, follow.room_id)):
            if key in self._told:
                continue
            try:
                draft = await services.read(
                    partial(following.prepare, services=services, changed=list(some), now=time.time())
                )
            except UnbraidError:
                raise
            except Exception as error:
                log_fault(f"Cannot look at someone's followed threads in room {key[1]}", error)
                self._told[key] = None
                continue
            if await services.write(partial(following.finish, services=services, draft=draft)):
                self._told[key] = None
                self._signals.outbox.set()
        return _REST_SECONDS
