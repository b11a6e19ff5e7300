"""Limits the requests of people who are not logged in, so that they cannot slow the bot."""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network
from typing import TypeVar

from aiohttp import web
from cachetools import TTLCache

from bot.core.rates import TokenBucket

T = TypeVar("T")

BURST, REQUESTS_PER_SECOND = 120, 4
OWN_SECONDS, OWN_SHARE_OF_TIME, OWN_WAITING = 2, 0.06, 8
"""For each client. They are well below the limits for all, so that no one client closes the archive."""
BURST_SECONDS, SHARE_OF_TIME = 5, 0.15
"""For all clients together. Time is counted, since one page may run the summary model and another none."""
MAX_WAITING = 32
REFUSAL_SECONDS = 1
"""A refusal is held back, or a client that tries again at once would keep the event loop busy."""
_MAX_CLIENTS = 10_000
_LEAST_SECONDS = 0.001


class TooManyRequests(Exception):
    def __init__(self, seconds: float) -> None:
        self.seconds = max(1, math.ceil(seconds))


@dataclass
class _Client:
    requests: TokenBucket = field(default_factory=lambda: TokenBucket(BURST, REQUESTS_PER_SECOND))
    time: TokenBucket = field(default_factory=lambda: TokenBucket(OWN_SECONDS, OWN_SHARE_OF_TIME))
    waiting: int = 0


class Throttle:
    """Runs one job at a time, on a thread that the bot and the console do not use."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "unbraid-public")
        self._clients: TTLCache[str, _Client] = TTLCache(_MAX_CLIENTS, 2 * OWN_SECONDS / OWN_SHARE_OF_TIME)
        self._time = TokenBucket(BURST_SECONDS, SHARE_OF_TIME)
        self._waiting = 0

    async def run(self, client: str, job: Callable[[], T]) -> T:
        try:
            own = self._admit(client)
            self._waiting, own.waiting = self._waiting + 1, own.waiting + 1
            try:
                return await asyncio.get_running_loop().run_in_executor(self._thread, self._timed, own, job)
            finally:
                self._waiting, own.waiting = self._waiting - 1, own.waiting - 1
        except TooManyRequests:
            await asyncio.sleep(REFUSAL_SECONDS)
            raise

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _admit(self, client: str) -> _Client:
        own = self._clients[client] = self._clients.get(client) or _Client()
        if own.requests.level < 1 or own.waiting >= OWN_WAITING or self._waiting >= MAX_WAITING:
            raise TooManyRequests(own.requests.seconds_until(1))
        own.requests.level -= 1
        return own

    def _timed(self, own: _Client, job: Callable[[], T]) -> T:
        for bucket in (own.time, self._time):
            if bucket.level < _LEAST_SECONDS:
                raise TooManyRequests(bucket.seconds_until(_LEAST_SECONDS))
        started = time.monotonic()
        try:
            return job()
        finally:
            # Loading a large room's search index must not close the archive for minutes.
            for bucket in (own.time, self._time):
                bucket.level -= min(time.monotonic() - started, OWN_SECONDS)


def client_of(request: web.Request) -> str:
    """The client's address, or its /64 for IPv6. A proxy on a private network may say whom it acts for."""
    try:
        address = ip_address(request.remote or "")
        if address.is_private and (forwarded := request.headers.getall("X-Forwarded-For", [])):
            address = ip_address(forwarded[-1].rpartition(",")[2].strip())
    except ValueError:
        return request.remote or ""
    if address.version == 4:
        return str(address)
    return str(address.ipv4_mapped or ip_network((int(address), 64), strict=False))
