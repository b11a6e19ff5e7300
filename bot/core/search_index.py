"""Keeps the search index of each room that was searched lately in memory, in step with the database."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from cachetools import TTLCache

from models.message import ThreadedMessage
from models.search.encoder import SearchEncoder
from models.search.entry import Entry
from models.search.indexing import entries_of
from models.search.segment import Mask, Segment
from storage import search
from storage.database import Connection
from storage.ids import RoomId, ThreadNumber
from storage.search import StoredThread
from storage.threads import Sight
from storage.visibility import OPERATOR, Readership

TIDY_SECONDS = 20
"""What was erased is found no more at once, and leaves memory within this time."""
_IDLE_SECONDS = 3600
_KEPT_VECTORS = 5000
_SEGMENT_THREADS = 20_000
_SLOW_TO_LOAD = 10_000
_RECENT_THREADS = 500
_SPARE_SEGMENTS = 10
"""Changes add small segments. Once they slow a search, the room is loaded afresh."""


class StoredSegment(Segment):
    """A segment that knows the state of each row's thread, and who may see it."""

    def __init__(self, threads: Sequence[StoredThread], audiences: dict[Readership, int]) -> None:
        super().__init__([entry for thread in threads for entry in thread.entries])
        owners = [thread for thread in threads for _ in thread.entries]
        self.states = np.array([each.state or "" for each in owners], "S10")
        self.first_positions = np.array([each.first_position for each in owners], np.int64)
        self.last_positions = np.array([each.last_position for each in owners], np.int64)
        codes = [audiences.setdefault(each.audience, len(audiences)) for each in owners]
        self.audiences = np.array(codes, np.int32)


class VisibleIndex(NamedTuple):
    """A room's index as one person may see it."""

    segments: list[tuple[StoredSegment, Mask]]
    """With the rows that are up to date, and whose whole thread the person may see."""
    unindexed: list[ThreadNumber]
    """The latest comes first."""


class SearchIndex:
    """It is safe to share between threads."""

    def __init__(self, encoder: SearchEncoder) -> None:
        self.encoder = encoder
        self._rooms: dict[RoomId, _RoomIndex] = {}
        self._next_tidying = 0.0
        self._vectors: TTLCache[str, bytes] = TTLCache(_KEPT_VECTORS, _IDLE_SECONDS)
        self._vectors_lock = threading.Lock()

    def entries_of(self, thread: Sequence[ThreadedMessage], title: str | None, answer: str) -> list[Entry]:
        """For a part of a thread, whose vectors are stored nowhere. The key is a digest of their text."""
        with self._vectors_lock:
            entries = entries_of(thread, title, self.encoder, self._vectors, answer)
            self._vectors.update((each.digest, each.vector) for each in entries)
        return list(entries)

    @contextmanager
    def open(self, connection: Connection, sight: Sight) -> Iterator[VisibleIndex]:
        """The segments do not change until the block ends."""
        room = self._rooms.setdefault(sight.room_id, _RoomIndex(sight.room_id))
        with room.lock:
            room.last_used = time.monotonic()
            room.catch_up(connection)
            yield room.visible_to(connection, sight)

    def load_large_rooms(self, connection: Connection) -> None:
        """They take seconds to load, which no search should wait for, so they also stay loaded."""
        for room_id in search.large_rooms(connection, _SLOW_TO_LOAD):
            room = self._rooms.setdefault(room_id, _RoomIndex(room_id))
            with room.lock:
                room.last_used = time.monotonic()
                room.catch_up(connection)

    def tidy(self, connection: Connection) -> None:
        """Call this often. It drops idle rooms and what was erased."""
        if (now := time.monotonic()) < self._next_tidying:
            return
        self._next_tidying = now + TIDY_SECONDS
        self.load_large_rooms(connection)
        for room_id, room in list(self._rooms.items()):
            with room.lock:
                if now - room.last_used > _IDLE_SECONDS:
                    del self._rooms[room_id]
                else:
                    room.tidy(connection)


class _RoomIndex:
    """Threads that changed lately share one small segment, which is built again whenever they change."""

    def __init__(self, room_id: RoomId) -> None:
        self.lock = threading.Lock()
        self.last_used = time.monotonic()
        self._room_id = room_id
        self._clear()

    def _clear(self) -> None:
        self._stamp = self._loaded_segments = 0
        self._unindexed: set[ThreadNumber] = set()
        self._audiences = {search.MIXED: 0}
        self._older: list[StoredSegment] = []
        self._recent: list[StoredThread] = []
        self._newest = StoredSegment([], self._audiences)

    def catch_up(self, connection: Connection) -> None:
        unindexed = set(search.unindexed(connection, self._room_id))
        last = search.last_stamp(connection, self._room_id)
        scattered = len(self._older) > 2 * self._loaded_segments + _SPARE_SEGMENTS
        # Erasing a room deletes its threads, and so leaves no stamp to tell of it.
        if self._stamp and (scattered or not search.any_stamped(connection, self._room_id, self._stamp)):
            self._clear()
        loading, restored = not self._stamp, self._unindexed - unindexed
        while self._stamp < last:
            end = min(self._stamp + _SEGMENT_THREADS, last)
            changed = search.stamped(connection, self._room_id, self._stamp + 1, end)
            self._replace([thread.number for thread in changed], changed)
            restored.difference_update(thread.number for thread in changed)
            self._stamp = end
        if loading:
            self._loaded_segments = len(self._older)
        # A thread gets its old stamp back if the transaction that changed it is rolled back.
        self._replace(list(restored), search.numbered(connection, self._room_id, list(restored)))
        self._replace(list(unindexed), [])
        self._unindexed = unindexed

    def tidy(self, connection: Connection) -> None:
        self.catch_up(connection)
        for segment in self._older:
            segment.compact()

    def visible_to(self, connection: Connection, sight: Sight) -> VisibleIndex:
        segments, own = [*self._older, self._newest], np.array(list(sight.own), np.int32)
        masks = [segment.alive & ~np.isin(segment.threads, own) for segment in segments]
        if sight.viewer is not OPERATOR:
            self._hide(connection, sight.viewer, segments, masks)
        return VisibleIndex(
            list(zip(segments, masks, strict=True)), sorted(self._unindexed - sight.own.keys(), reverse=True)
        )

    def _hide(
        self, connection: Connection, user: str, segments: Sequence[StoredSegment], masks: Sequence[Mask]
    ) -> None:
        """Clears the masks for hidden threads. Those that are hidden in part are cleared already.

        Messages with the same audience are all visible or all hidden, unless the user's membership changed
        between them. So the database is asked about one message of each such group.
        """
        matrix_rooms = {each.matrix_room_id for each in self._audiences if each.matrix_room_id is not None}
        changes = np.array(search.membership_changes(connection, user, matrix_rooms), np.int64)
        periods = len(changes) + 1
        samples = np.zeros(len(self._audiences) * periods, np.int64)
        groups, uneven = [], set[ThreadNumber]()
        for segment, mask in zip(segments, masks, strict=True):
            period = changes.searchsorted(segment.first_positions, "right")
            even = period == changes.searchsorted(segment.last_positions, "right")
            even &= segment.audiences != self._audiences[search.MIXED]
            group = segment.audiences * periods + period
            samples[group[mask & even]] = segment.first_positions[mask & even]
            uneven.update(segment.threads[mask & ~even].tolist())
            groups.append((group, even))
        seen = np.isin(samples, list(search.visible_among(connection, user, samples[samples > 0].tolist())))
        whole = list(search.visible_among_threads(connection, self._room_id, user, uneven))
        for segment, mask, (group, even) in zip(segments, masks, groups, strict=True):
            visible = seen[group]
            visible[~even] = np.isin(segment.threads[~even], whole)
            mask &= visible

    def _replace(self, numbers: Sequence[ThreadNumber], changed: Sequence[StoredThread]) -> None:
        if not numbers:
            return
        for segment in self._older:
            segment.erase(np.array(numbers, np.int32))
        gone = set(numbers)
        if not changed and gone.isdisjoint(each.number for each in self._recent):
            return
        self._recent = [*(each for each in self._recent if each.number not in gone), *changed]
        self._older = [segment for segment in self._older if segment.alive.any()]
        if len(self._recent) > _RECENT_THREADS:
            self._older.append(StoredSegment(self._recent, self._audiences))
            self._recent = []
        self._newest = StoredSegment(self._recent, self._audiences)
