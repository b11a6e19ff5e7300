"""What the bot and the console share: the config, the database, the model, and the thread that uses them."""

import asyncio
from asyncio import Event
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from cachetools import TTLCache

from bot.core.analyser import Analyser
from bot.core.config import Config
from bot.core.metrics import Metrics
from bot.core.rates import TokenBucket
from bot.core.search_index import SearchIndex
from bot.core.threaders import Threaders
from models.model import Model
from models.search.encoder import shipped_encoder
from models.summary import Summariser
from storage.database import Connection, Database
from storage.ids import RoomId


@dataclass(frozen=True)
class Signals:
    synced: Event = field(default_factory=Event)
    """Set while the last sync was stored. Nothing is sent on a view of the rooms that may be out of date."""
    outbox: Event = field(default_factory=Event)
    membership_tasks: Event = field(default_factory=Event)
    backlog: Event = field(default_factory=Event)


T = TypeVar("T")
P = ParamSpec("P")

LIST_SECONDS = 6 * 3600
_MAX_LISTS = 2000


class KeptList(NamedTuple):
    """The rest of a list, for `!more`."""

    room_ids: list[RoomId]
    more: Callable[..., Any]


def open_database(config: Config) -> Database:
    database = Database(config.storage.url, config.folder)
    database.migrate()
    return database


class Services:
    """Use it as a context manager. The model and all writes stay on one thread, off the event loop."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.model = Model.load(config.bot.model)
        self.analyser = Analyser(Summariser.load(config.bot.model))
        self.search_index = SearchIndex(shipped_encoder())
        self.database = open_database(config)
        self.threaders = Threaders(self.model, config.bot.rooms_in_memory)
        self.metrics = Metrics()
        self.problems: dict[str, str] = {}
        """What keeps each part of the bot from working. /healthz fails while there is any."""
        self.pending_summaries: deque[Callable[[], Awaitable[None]]] = deque(maxlen=100)
        """Each has the language model work on one summary that waits in the outbox."""
        self.slow_requests: set[asyncio.Task[Any]] = set()
        """To the language model, for a summary that went out without it."""
        self.allowances: dict[RoomId, TokenBucket] = {}
        """For each room, how many messages of long threads its commands may still read."""
        self.lists: TTLCache[tuple[str, RoomId | None], KeptList] = TTLCache(_MAX_LISTS, LIST_SECONDS)
        """Each person's last list in each room. None stands for their direct chat."""
        self.signals = Signals()
        self._worker = ThreadPoolExecutor(1, "unbraid-worker")

    @property
    def account(self) -> str:
        return self.config.matrix.user_id

    def __enter__(self) -> "Services":
        return self

    def __exit__(self, *_error: object) -> None:
        self._worker.shutdown(cancel_futures=True)
        self.database.close()

    async def write(
        self, job: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `job(connection, ...)` in one transaction on the worker thread. Keep jobs short."""
        return await self.on_worker(self.transact, lambda connection: job(connection, *args, **kwargs))

    async def read(
        self, job: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `job(connection, ...)` beside the worker, without waiting for it."""

        def run() -> T:
            with self.database.read() as connection:
                return job(connection, *args, **kwargs)

        return await asyncio.to_thread(run)

    async def on_worker(self, job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.wrap_future(self._worker.submit(job, *args, **kwargs))

    def transact(self, job: Callable[[Connection], T], *, replayable: bool = False) -> T:
        """`write`, for code that is on the worker thread already or has no event loop."""
        try:
            with self.database.write(replayable=replayable) as connection:
                result = job(connection)
        except BaseException:
            self.threaders.roll_back()
            raise
        self.threaders.commit()
        return result
