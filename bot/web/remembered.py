"""Keeps the threads that were shown lately, since a live page is drawn again after every message."""

import threading
from collections import OrderedDict
from collections.abc import Iterable

from storage import browsing, threads
from storage.database import Connection
from storage.rooms import Room
from storage.threads import View
from storage.visibility import Viewer

MOST_MESSAGES = 10_000
_Key = tuple[int, int, Viewer, int, int]
"""A room, its revision, a viewer, a thread and its size."""


class Remembered:
    """Any edit, erasure or correction changes a room's revision, and a new message its thread's size."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._views: OrderedDict[_Key, View] = OrderedDict()
        self._revisions: dict[int, int] = {}
        self._messages = 0

    def views(
        self, connection: Connection, room: Room, viewer: Viewer, numbers: Iterable[int]
    ) -> dict[int, View]:
        """Like `threads.views`. The room must have been read before anything else."""
        sizes = browsing.sizes(connection, room.id, wanted := list(dict.fromkeys(numbers)))
        keys = {number: (room.id, room.revision, viewer, number, size) for number, size in sizes.items()}
        with self._lock:
            if self._revisions.setdefault(room.id, room.revision) != room.revision:
                self._revisions[room.id] = room.revision
                for key in [key for key in self._views if key[0] == room.id]:
                    self._forget(key)
            found = {number: self._views[key] for number, key in keys.items() if key in self._views}
        if missing := keys.keys() - found.keys():
            found |= threads.views(connection, room.id, missing, viewer)
        with self._lock:
            for number, view in found.items():
                self._forget(keys[number])
                self._views[keys[number]] = view
                self._messages += len(view.messages)
            while self._messages > MOST_MESSAGES:
                self._forget(next(iter(self._views)))
        return {number: found[number] for number in wanted if number in found}

    def _forget(self, key: _Key) -> None:
        if view := self._views.pop(key, None):
            self._messages -= len(view.messages)
