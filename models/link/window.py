"""A room's latest messages, as arrays that features are read from."""

from typing import NamedTuple

import numpy as np

from models.link.encoder import MOST_WORDS, Encoded, Floats
from models.link.traits import Traits
from models.message import Addressee, Message, Placed

WINDOW = 200
"""How far back the model looks. Explicit replies and native threads reach any distance."""
NOBODY = -1
"""No string hashes to this, and no thread or row has this number."""
_CAPACITY = WINDOW + 24


class Arrival(NamedTuple):
    """A message that has been read but not placed yet."""

    message: Message
    addressees: tuple[Addressee, ...]
    traits: Traits
    text: Encoded
    projection: Floats


class Window:
    """Rows `start` to `end` hold placed messages, oldest first; row `end` holds the one being placed.

    A row is a function of its own `Placed` alone. That is what makes a rebuilt window equal the
    original, and lets an erased message leave no trace in it.
    """

    def __init__(self, vector_width: int, projection_width: int) -> None:
        self.start = self.end = 0
        self.dropped = 0
        """Rows shifted out so far: a message's position in the room is its row plus this."""
        self.placed: list[Placed] = []
        self._positions: dict[str, int] = {}
        self.times = np.zeros(_CAPACITY)
        self.speakers = np.zeros(_CAPACITY, np.int64)
        self.first_named = np.zeros(_CAPACITY, np.int64)
        self.last_named = np.zeros(_CAPACITY, np.int64)
        self.threads = np.zeros(_CAPACITY, np.int64)
        self.parents = np.zeros(_CAPACITY, np.int64)
        """Rows; below `start` where the parent is out of sight."""
        self.starts = np.zeros(_CAPACITY, np.float32)
        self.traits = np.zeros((_CAPACITY, len(Traits._fields)), np.float32)
        self.words = np.zeros((_CAPACITY, MOST_WORDS), np.uint16)
        self.vectors = np.zeros((_CAPACITY, vector_width), np.float32)
        self.projections = np.zeros((_CAPACITY, projection_width), np.float32)

    def write(self, row: int, arrival: Arrival) -> None:
        """Fill a row with what is known before the message is placed."""
        named = arrival.addressees
        self.times[row] = arrival.message.time
        self.speakers[row] = hash(arrival.message.sender)
        self.first_named[row] = hash(named[0].sender) if named else NOBODY
        self.last_named[row] = hash(named[-1].sender) if named else NOBODY
        self.threads[row] = self.parents[row] = NOBODY
        self.starts[row] = 0
        self.traits[row] = arrival.traits
        self.words[row] = 0
        self.words[row, : len(arrival.text.rarities)] = list(arrival.text.rarities)
        self.vectors[row] = arrival.text.vector
        self.projections[row] = arrival.projection

    def settle(self, row: int, placed: Placed) -> None:
        """Add the placement to a written row."""
        self.placed[row : row + 1] = [placed]
        parent = None if placed.parent is None else self.row_of(placed.parent)
        self.threads[row] = placed.thread
        self.parents[row] = NOBODY if parent is None else parent
        self.starts[row] = placed.parent is None

    def append(self, placed: Placed) -> None:
        """Settle the row that was written last, and move on."""
        self.settle(self.end, placed)
        self._positions[placed.message.id] = self.end + self.dropped
        self.end += 1
        self.start = max(0, self.end - WINDOW)
        if self.end == _CAPACITY:
            self._shift()

    def row_of(self, message_id: str) -> int | None:
        row = self._positions.get(message_id, NOBODY) - self.dropped
        return row if row >= self.start else None

    def latest_of(self, thread: int, most: int) -> list[Placed]:
        """A thread's latest messages in the window, oldest first."""
        rows = (self.threads[self.start : self.end] == thread).nonzero()[0][-most:]
        return [self.placed[self.start + row] for row in rows.tolist()]

    def _shift(self) -> None:
        gone = self.start
        for array in vars(self).values():
            if isinstance(array, np.ndarray):
                array[:WINDOW] = array[gone:]
        self.parents -= gone
        for placed in self.placed[:gone]:
            if self.row_of(placed.message.id) is None:
                self._positions.pop(placed.message.id, None)
        del self.placed[:gone]
        self.dropped += gone
        self.start, self.end = 0, WINDOW
