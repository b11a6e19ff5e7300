"""What the bot keeps in memory for a room: its model and its threader."""

import logging
import time
from collections import OrderedDict
from typing import NamedTuple

from models.errors import UnbraidError
from models.link.network import Network
from models.model import Model
from models.threader import Threader
from storage import attempts, room_models
from storage.database import Connection
from storage.ids import RoomId
from storage.rooms import Room

log = logging.getLogger("unbraid")


class _Kept(NamedTuple):
    threader: Threader
    model: Model
    as_of: tuple[int, int]
    used: float


class Threaders:
    """The threaders of the rooms that spoke last. Each can be rebuilt from SQL, so any may be dropped."""

    def __init__(self, base: Model, limit: int) -> None:
        self.base = base
        self._limit = limit
        self._kept: OrderedDict[int, _Kept] = OrderedDict()
        self._uncommitted: set[int] = set()

    def __len__(self) -> int:
        return len(self._kept)

    def take(self, connection: Connection, room: Room) -> tuple[Model, Threader | None]:
        """The room's model, and its threader unless the room has changed without it.

        A change of model is a revision of the room, so a threader that is current has the right one.
        """
        kept = self._kept.pop(room.id, None)
        if kept and kept.as_of == (room.revision, room.next_position):
            return kept.model, kept.threader
        return model_of(connection, self.base, room.id, kept.model if kept else None), None

    def keep(self, room: Room, model: Model, threader: Threader) -> None:
        self._kept[room.id] = _Kept(threader, model, (room.revision, room.next_position), time.monotonic())
        self._uncommitted.add(room.id)
        if len(self._kept) > self._limit:
            self._kept.popitem(last=False)

    def commit(self) -> None:
        self._uncommitted.clear()

    def roll_back(self) -> None:
        for room_id in self._uncommitted:
            self._kept.pop(room_id, None)

    def drop_idle(self, seconds: float) -> None:
        while self._kept and next(iter(self._kept.values())).used < time.monotonic() - seconds:
            self._kept.popitem(last=False)


def model_of(connection: Connection, base: Model, room_id: RoomId, loaded: Model | None = None) -> Model:
    """The model that threads a room now, which may be one that is `loaded` already."""
    own = room_models.in_use(connection, room_id, base.version)
    if own and loaded and loaded.version == own.version:
        return loaded
    if own and (data := attempts.network(connection, own.attempt_id)):
        try:
            return base.with_network(Network.from_bytes(data))
        except UnbraidError as error:
            log.warning("Room %s is threaded by the base model: %s", room_id, error)
    return base
