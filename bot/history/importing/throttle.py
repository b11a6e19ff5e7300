"""Short transactions, spaced so that a running bot gets SQLite's one write lock whenever it asks."""

import multiprocessing
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import Concatenate, ParamSpec, TypeVar

from bot.core.services import Services
from bot.threads.refresh import refresh_all
from storage import accounts, scrub
from storage.database import Connection, expect_bulk

T = TypeVar("T")
P = ParamSpec("P")

FORK = multiprocessing.get_context("fork")
"""Workers share the model's memory and the logs' unnamed files with their parent."""


class WriteThrottle:
    """Shared by all of an import's processes, which together hold the lock at most half the time."""

    def __init__(self, services: Services) -> None:
        self._services = services
        with services.database.read() as connection:
            self.beside_a_bot = bool(accounts.every(connection))
        self._lock = FORK.Lock() if services.database.file else nullcontext()
        self._pauses = self.beside_a_bot and bool(services.database.file)
        self._free_at = FORK.RawValue("d", 0)

    def write(self, job: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        began = 0.0

        def timed(connection: Connection) -> T:
            nonlocal began
            began = time.monotonic()
            if not self.beside_a_bot:
                expect_bulk(connection)
            return job(connection, *args, **kwargs)

        with self._lock:
            if self._pauses:
                time.sleep(max(0, self._free_at.value - time.monotonic()))
            result = self._services.transact(timed, replayable=True)
            self._free_at.value = 2 * time.monotonic() - began
        return result

    def finish(self) -> None:
        """Work out the states that are still missing, and clear from the disk what a log has redacted."""
        refresh_all(self._services, self.write)
        scrub.scrub(self._services.database)
