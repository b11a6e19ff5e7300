"""The threaders that the bot keeps in memory, one for each room that spoke lately."""

import time
from collections import OrderedDict
from dataclasses import dataclass, replace

from models.model import Model
from models.threader import Threader
from storage.rooms import Room


@dataclass(slots=True)
class KeptRoom:
    """What is known of a room at one revision and position. None stands for what has yet to be read."""

    as_of: tuple[int, int]
    threader: Threader | None = None
    has_imported: bool | None = None
    used: float = 0


class Threaders:
    """Each can be rebuilt from SQL, so any may be dropped."""

    def __init__(self, model: Model, limit: int) -> None:
        self.model = model
        self._limit = limit
        self._kept: OrderedDict[int, KeptRoom] = OrderedDict()
        self._uncommitted: set[int] = set()

    def __len__(self) -> int:
        return len(self._kept)

    def take(self, room: Room) -> KeptRoom:
        """It is empty if the room has changed without it."""
        kept, as_of = self._kept.pop(room.id, None), (room.revision, room.next_position)
        return kept if kept and kept.as_of == as_of else KeptRoom(as_of)

    def keep(self, room: Room, kept: KeptRoom) -> None:
        self._kept[room.id] = replace(kept, as_of=(room.revision, room.next_position), used=time.monotonic())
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
