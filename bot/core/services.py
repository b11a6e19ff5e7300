"""What the bot and the console share: the config, the database, the model, and the thread that uses them."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from bot.core.analyser import Analyser
from bot.core.config import Config
from bot.core.json_fields import Json
from bot.core.metrics import Metrics
from bot.core.search_index import SearchIndex
from bot.core.threaders import Threaders
from models.llm import Generated
from models.message import ThreadedMessage
from models.model import Model
from models.search.encoder import shipped_encoder
from models.summary import Summariser, Summary
from storage.database import Connection, Database
from storage.threads import Thread

T = TypeVar("T")


class PendingSummary(NamedTuple):
    """A summary that waits in the outbox, until a deadline, for words that a model is to generate."""

    transaction_id: str
    deadline: float
    thread: Thread
    messages: Sequence[ThreadedMessage]
    """Those that the asker may see."""
    render: Callable[[Summary, Generated], Json]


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
        self.pending_summaries: deque[PendingSummary] = deque(maxlen=100)
        self._worker = ThreadPoolExecutor(1, "unbraid-worker")

    @property
    def account(self) -> str:
        return self.config.matrix.user_id

    def __enter__(self) -> "Services":
        return self

    def __exit__(self, *_error: object) -> None:
        self._worker.shutdown(cancel_futures=True)
        self.database.close()

    async def write(self, job: Callable[[Connection], T], *, replayable: bool = False) -> T:
        """Run `job(connection)` in one transaction on the worker thread. Keep jobs short."""
        return await self.on_worker(lambda: self.transact(job, replayable=replayable))

    async def read(self, job: Callable[[Connection], T]) -> T:
        """Run `job(connection)` beside the worker, without waiting for it."""

        def run() -> T:
            with self.database.read() as connection:
                return job(connection)

        return await asyncio.to_thread(run)

    async def on_worker(self, job: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._worker, job)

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
