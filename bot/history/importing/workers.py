"""Imports rooms side by side, and then reads their threads side by side, with one process for each core."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from itertools import groupby, islice
from multiprocessing.process import BaseProcess
from operator import itemgetter
from typing import Any, TypeVar

from bot.core.progress import ProgressBar
from bot.core.services import Services
from bot.history.importing.log import ImportCounts, Log
from bot.history.importing.storing import Import
from bot.history.importing.throttle import FORK, WriteThrottle
from bot.threads.refresh import read_threads, save_refreshed
from models.errors import UnbraidError
from storage import analyses, threads
from storage.analyses import Refreshed
from storage.database import chunks
from storage.ids import RoomId, ThreadNumber

Task = TypeVar("Task")
Result = TypeVar("Result")

_NICENESS = 10
_LOOK_SECONDS = 0.2
_THREADS_AT_ONCE = 40
_work: Callable[[Any], Any]
"""Set in each worker."""


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def lower_priority(throttle: WriteThrottle) -> None:
    """A bot on the same machine gets the processor first."""
    if throttle.beside_a_bot:
        with suppress(OSError):
            os.nice(_NICENESS)


def import_all(
    services: Services, throttle: WriteThrottle, logs: Sequence[Log], jobs: int, show: Callable[[int], None]
) -> Iterator[tuple[RoomId, ImportCounts]]:
    """Yields each room's id and counts when it is done. `show` is told how many messages are dealt with."""
    by_room: dict[RoomId, list[Log]] = {}
    for log in sorted(logs, key=lambda log: log.span):
        by_room.setdefault(log.room_id, []).append(log)
    done, parent = FORK.Value("q", 0), os.getpid()

    def import_room(room_id: RoomId) -> ImportCounts:
        total = ImportCounts()
        for log in by_room[room_id]:
            for counts in Import(services, throttle, log).run():
                total += counts
                with done.get_lock():
                    done.value += counts.stored + counts.skipped.total()
                if os.getpid() == parent:
                    show(done.value)
        return total

    largest_first = sorted(by_room, key=lambda id: -sum(len(log.events) for log in by_room[id]))
    room_ids = largest_first if jobs > 1 else list(by_room)
    return _run_all(services, import_room, room_ids, jobs, lambda: show(done.get_obj().value))


def index_all(services: Services, throttle: WriteThrottle, jobs: int) -> None:
    """Summarise and index the stale threads. This is most of an import's work, so all cores share it."""
    with services.database.read() as connection:
        stale = analyses.stale_sizes(connection)
    batches = [
        some
        for _, of_room in groupby(stale, itemgetter(0))
        for some in chunks(list(of_room), _THREADS_AT_ONCE)
    ]

    def read(batch: Sequence[tuple[RoomId, ThreadNumber, int]]) -> list[Refreshed]:
        with services.database.read() as connection:
            rows = threads.numbered(connection, batch[0][0], [number for _, number, _ in batch])
            # A bot that runs beside the import may have read some already.
            return read_threads(connection, services, [row for row in rows if row.stale])

    done = 0
    with ProgressBar("Summarising and indexing", sum(size for _, _, size in stale)) as bar:
        for batch, results in _run_all(services, read, batches, jobs, lambda: None):
            throttle.write(save_refreshed, results)
            bar.show(done := done + sum(size for _, _, size in batch))


def _run_all(
    services: Services,
    work: Callable[[Task], Result],
    tasks: Sequence[Task],
    jobs: int,
    look: Callable[[], None],
) -> Iterator[tuple[Task, Result]]:
    """Yields each task with its result when it is done. `look` is called now and then while workers run."""
    # The collector then leaves the model alone, which saves time and keeps its pages shared.
    gc.freeze()
    try:
        if (jobs := min(jobs, len(tasks))) < 2:
            yield from ((task, work(task)) for task in tasks)
        else:
            # No connection may cross a fork.
            services.database.close()
            yield from _side_by_side(work, iter(tasks), jobs, look)
    finally:
        gc.unfreeze()


def _side_by_side(
    work: Callable[[Task], Result], tasks: Iterator[Task], jobs: int, look: Callable[[], None]
) -> Iterator[tuple[Task, Result]]:
    others = multiprocessing.active_children()
    pool = ProcessPoolExecutor(jobs, FORK, _start, (work,))
    waiting: dict[Future[Result], Task] = {}
    try:
        # Only a few tasks are handed out ahead, so that results cannot pile up in memory.
        while waiting := waiting | {
            pool.submit(_do, each): each for each in islice(tasks, 2 * jobs - len(waiting))
        }:
            finished = wait(waiting, _LOOK_SECONDS, FIRST_COMPLETED).done
            look()
            for future in finished:
                yield waiting.pop(future), future.result()
    except BaseException as error:
        # As safe as any other moment: the database drops an unfinished batch.
        for worker in set(multiprocessing.active_children()).difference(others):
            worker.kill()
        if isinstance(error, BrokenProcessPool):
            raise UnbraidError("A worker was killed, perhaps for memory. Go on with fewer --jobs.") from None
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _start(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=[multiprocessing.parent_process()], daemon=True).start()


def _end_with(parent: BaseProcess) -> None:
    parent.join()
    os._exit(1)


def _do(task: Any) -> Any:
    return _work(task)
