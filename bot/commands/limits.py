"""Limits the work that commands about long threads can cause, since every room waits for that work."""

import time
from collections.abc import Hashable
from weakref import WeakKeyDictionary

from cachetools import TTLCache

from bot.core.services import Services
from storage.ids import RoomId
from storage.posts import Post

LONG_THREAD = 200
"""A thread with more messages than this counts against its room's allowance. Shorter ones are free."""
BURST = 10_000
MESSAGES_PER_SECOND = 250
REPEAT_SECONDS = 30
"""For this long, a reply about a long thread also serves those who send the same command."""
_MAX_ENTRIES = 10_000


class TokenBucket:
    """An allowance that refills at a steady rate, up to its capacity. It can be overdrawn."""

    def __init__(self, capacity: float, per_second: float) -> None:
        self._capacity, self._per_second = capacity, per_second
        self._level, self._time = capacity, time.monotonic()

    @property
    def level(self) -> float:
        return min(self._capacity, self._level + (time.monotonic() - self._time) * self._per_second)

    @level.setter
    def level(self, level: float) -> None:
        self._level, self._time = level, time.monotonic()

    def seconds_until(self, level: float) -> float:
        return max(0.0, (level - self.level) / self._per_second)


class CommandLimiter:
    """It holds no text of any message, and is used only on the worker thread."""

    def __init__(self) -> None:
        self._allowances: dict[RoomId, TokenBucket] = {}
        self.recent_replies: TTLCache[Hashable, Post] = TTLCache(_MAX_ENTRIES, REPEAT_SECONDS)

    def allowance(self, room_id: RoomId) -> TokenBucket:
        """How many messages of long threads may be read for a room's commands."""
        return self._allowances.setdefault(room_id, TokenBucket(BURST, MESSAGES_PER_SECOND))


_LIMITERS: WeakKeyDictionary[Services, CommandLimiter] = WeakKeyDictionary()


def limiter_of(services: Services) -> CommandLimiter:
    if services not in _LIMITERS:
        _LIMITERS[services] = CommandLimiter()
    return _LIMITERS[services]
