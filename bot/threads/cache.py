"""Keeps the threads that were shown lately, since a live page is drawn again after every message."""

import threading
from collections.abc import Iterable

from cachetools import TTLCache

from bot.core.analyser import Analyser
from bot.threads.views import ThreadView, views_of
from storage import threads
from storage.database import Connection
from storage.ids import RoomId, ThreadNumber
from storage.visibility import Viewer

MAX_MESSAGES = 10_000
SECONDS = 30


class ViewCache:
    """Every change to a thread raises its revision, so no view that is out of date is ever found."""

    def __init__(self, analyser: Analyser) -> None:
        self._analyser = analyser
        self._lock = threading.Lock()
        self._views: TTLCache[tuple[object, ...], ThreadView] = TTLCache(
            MAX_MESSAGES, SECONDS, getsizeof=lambda view: min(len(view.messages), MAX_MESSAGES)
        )

    def views(
        self, connection: Connection, room_id: RoomId, viewer: Viewer, numbers: Iterable[ThreadNumber]
    ) -> dict[ThreadNumber, ThreadView]:
        rows = threads.numbered(connection, room_id, dict.fromkeys(numbers))
        keys = {row.number: (room_id, row.number, row.revision, viewer) for row in rows}
        with self._lock:
            found = {number: view for number, key in keys.items() if (view := self._views.get(key))}
        if missing := keys.keys() - found.keys():
            made = views_of(connection, self._analyser, room_id, missing, viewer)
            with self._lock:
                # An answer in another thread can change while this thread's revision stays the same.
                self._views.update((keys[n], view) for n, view in made.items() if not view.earlier_answer)
            found |= made
        return {number: found[number] for number in keys if number in found}

    def expire(self) -> None:
        """Call this now and then, so that erased text leaves memory even if no page is shown."""
        with self._lock:
            self._views.expire()
