"""Limits the rate of requests, of reads and of sent events."""

import time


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
