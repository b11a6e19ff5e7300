"""Imports rooms side by side, one process for each core."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress

from bot.core.services import Services
from bot.history.importing.log import ImportCounts, Log
from bot.history.importing.storing import Import
from bot.history.importing.throttle import FORK, WriteThrottle
from models.errors import UnbraidError
from storage.ids import RoomId

_NICENESS = 10
_LOOK_SECONDS = 0.2
_import_room: Callable[[RoomId], ImportCounts]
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

    # The collector then leaves the model alone, which saves time and keeps its pages shared.
    gc.freeze()
    try:
        if (jobs := min(jobs, len(by_room))) < 2:
            yield from ((room_id, import_room(room_id)) for room_id in by_room)
        else:
            # No connection may cross a fork.
            services.database.close()
            largest_first = sorted(by_room, key=lambda id: -sum(len(log.events) for log in by_room[id]))
            yield from _side_by_side(import_room, largest_first, jobs, lambda: show(done.get_obj().value))
    finally:
        gc.unfreeze()


def _side_by_side(
    import_room: Callable[[RoomId], ImportCounts],
    room_ids: Sequence[RoomId],
    jobs: int,
    look: Callable[[], None],
) -> Iterator[tuple[RoomId, ImportCounts]]:
    others = multiprocessing.active_children()
    pool = ProcessPoolExecutor(jobs, FORK, _start, (import_room,))
    try:
        waiting = {pool.submit(_work, room_id): room_id for room_id in room_ids}
        while waiting:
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


def _start(import_room: Callable[[RoomId], ImportCounts]) -> None:
    global _import_room
    _import_room = import_room
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _work(room_id: RoomId) -> ImportCounts:
    return _import_room(room_id)
