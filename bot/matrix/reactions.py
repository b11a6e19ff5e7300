"""Reactions that the bot adds to its own posts, so that answering a question takes one tap."""

import time
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from bot.core.rates import TokenBucket

_BURST, _PER_SECOND = 10, 0.2
"""Synapse's default limit on sending. A homeserver does not tell its limit, so the bot assumes this one."""
_KEPT_FOR_REPLIES = 4
_LIFETIME_SECONDS = 60
_MAX_WAITING = 100


class ReactionSet(NamedTuple):
    matrix_id: str
    event_id: str
    keys: list[str]
    """Those that are yet to be sent."""
    size: int
    deadline: float


class ReactionQueue:
    """It is kept in memory only: a set that is lost costs people one more tap."""

    def __init__(self) -> None:
        self._allowance = TokenBucket(_BURST, _PER_SECOND)
        self._waiting: deque[ReactionSet] = deque(maxlen=_MAX_WAITING)
        self._is_limit_higher = False

    def add(self, matrix_id: str, event_id: str, keys: Sequence[str]) -> None:
        if keys:
            deadline = time.monotonic() + _LIFETIME_SECONDS
            self._waiting.append(ReactionSet(matrix_id, event_id, list(keys), len(keys), deadline))

    def due(self) -> ReactionSet | None:
        """A set is begun only if there is room for all of it, and is then finished: 👍 alone would bias."""
        while self._waiting:
            waiting = self._waiting[0]
            if waiting.keys and len(waiting.keys) < waiting.size:
                return waiting if self._allowance.level >= 1 else None
            if waiting.keys and waiting.deadline > time.monotonic():
                return waiting if self._allowance.level >= waiting.size + _KEPT_FOR_REPLIES else None
            self._waiting.popleft()
        return None

    def has_room(self, events: int) -> bool:
        """Whether so many events could be sent now, with enough of the limit left for replies."""
        return self._is_limit_higher or self._allowance.level >= events + _KEPT_FOR_REPLIES

    def note_sent(self) -> None:
        """The homeserver took an event. If the assumed limit is well overdrawn, the real one is higher."""
        self._allowance.level -= 1
        if self._allowance.level < -3:
            self._allowance.level, self._is_limit_higher = _BURST, True

    def note_limited(self) -> None:
        self._allowance.level, self._is_limit_higher = 0, False
