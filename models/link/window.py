"""A room's latest messages, as arrays that features are read from."""

from collections import OrderedDict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from models.link.encoder import MAX_WORDS, Encoded, Floats
from models.link.traits import Traits
from models.message import Addressee, Chances, Message

WINDOW = 200
"""How far back the model looks. Explicit replies and native threads reach any distance."""
NOBODY = -1
"""No string hashes to this, and no row has this number."""
_CAPACITY = WINDOW + 24
CHANCES = 6
"""So many of a message's candidates are remembered."""
_NO_CHANCES = ((0, 0),) * CHANCES
SLOTS = 256
NO_SLOT = SLOTS - 1


class Slots:
    """Small numbers for the threads or the speakers of a window, so that arrays can be indexed by them.

    A key keeps its number until 255 other keys have been used since: more than a window has rows.
    """

    def __init__(self) -> None:
        self._numbers: OrderedDict[Hashable, int] = OrderedDict()

    def of(self, key: Hashable) -> int:
        numbers = self._numbers
        if key in numbers:
            numbers.move_to_end(key)
        else:
            numbers[key] = len(numbers) if len(numbers) < NO_SLOT else numbers.popitem(last=False)[1]
        return numbers[key]


class EncodedMessage(NamedTuple):
    """A message whose text has been encoded, but which is not placed yet."""

    message: Message
    addressees: tuple[Addressee, ...]
    traits: Traits
    text: Encoded
    projection: Floats


class WindowEntry(NamedTuple):
    message: Message
    thread: int


class Window:
    """Rows `start` to `end` hold placed messages, oldest first; row `end` holds the one being placed.

    A row is a function of its own `ThreadedMessage` alone. That is what makes a rebuilt window equal the
    original, and lets an erased message leave no trace in it.
    """

    def __init__(self, vector_width: int, projection_width: int) -> None:
        self.start = self.end = 0
        self.dropped = 0
        """Rows shifted out so far: a message's position in the room is its row plus this."""
        self.entries: list[WindowEntry] = []
        self._positions: dict[str, int] = {}
        self.times = np.zeros(_CAPACITY)
        self._speaker_slots, self._thread_slots = Slots(), Slots()
        self.speakers = np.zeros(_CAPACITY, np.uint8)
        self.threads = np.zeros(_CAPACITY, np.uint8)
        self.people = np.zeros(_CAPACITY, np.int64)
        """The speakers again, hashed as those who are named are: these need not have a row."""
        self.first_named = np.zeros(_CAPACITY, np.int64)
        self.last_named = np.zeros(_CAPACITY, np.int64)
        self.parents = np.zeros(_CAPACITY, np.int64)
        """Rows; below `start` where the parent is out of sight."""
        self.starts = np.zeros(_CAPACITY, np.float32)
        self.replies = np.zeros(_CAPACITY, np.float32)
        self.distances = np.zeros((_CAPACITY, CHANCES), np.uint8)
        self.chances = np.zeros((_CAPACITY, CHANCES), np.uint16)
        self.traits = np.zeros((_CAPACITY, len(Traits._fields)), np.float32)
        self.words = np.zeros((_CAPACITY, MAX_WORDS), np.uint16)
        self.rarities = np.zeros((_CAPACITY, MAX_WORDS), np.uint8)
        self.vectors = np.zeros((_CAPACITY, vector_width), np.float32)
        self.projections = np.zeros((_CAPACITY, projection_width), np.float32)

    def write(self, row: int, incoming: EncodedMessage) -> None:
        """Fill a row with what is known before the message is placed."""
        named = incoming.addressees
        self.times[row] = incoming.message.time
        self.speakers[row] = self._speaker_slots.of(incoming.message.sender)
        self.people[row] = hash(incoming.message.sender)
        self.first_named[row] = hash(named[0].sender) if named else NOBODY
        self.last_named[row] = hash(named[-1].sender) if named else NOBODY
        self.threads[row], self.parents[row] = NO_SLOT, NOBODY
        self.starts[row] = self.replies[row] = 0
        self.traits[row] = incoming.traits
        self.words[row] = 0
        self.words[row, : len(incoming.text.rarities)] = list(incoming.text.rarities)
        self.rarities[row, : len(incoming.text.rarities)] = list(incoming.text.rarities.values())
        self.vectors[row] = incoming.text.vector
        self.projections[row] = incoming.projection

    def append(self, entry: WindowEntry, parent: str | None, chances: Chances = ()) -> None:
        """Add the placement to the row that was written last, and move on."""
        self.entries.append(entry)
        self._link_row(self.end, parent)
        self.distances[self.end], self.chances[self.end] = zip(
            *(chances + _NO_CHANCES)[:CHANCES], strict=True
        )
        self._positions[entry.message.id] = self.end + self.dropped
        self.end += 1
        self.start = max(0, self.end - WINDOW)
        if self.end == _CAPACITY:
            self._shift()

    def rewrite(self, row: int, incoming: EncodedMessage, thread: int, parent: str | None) -> None:
        self.write(row, incoming)
        self.entries[row] = WindowEntry(incoming.message, thread)
        self._speaker_slots = Slots()
        senders = (entry.message.sender for entry in self.entries[self.start :])
        self.speakers[self.start : self.end] = list(map(self._speaker_slots.of, senders))
        self.relink([(row, thread, parent)])

    def relink(self, placements: Iterable[tuple[int, int, str | None]]) -> None:
        """Give each of these rows another thread and parent."""
        for row, thread, parent in placements:
            self.entries[row] = WindowEntry(self.entries[row].message, thread)
            self.parents[row], self.starts[row] = NOBODY, 0
            self._link_row(row, parent)
        self._thread_slots, rows = Slots(), slice(self.start, self.end)
        threads = [entry.thread for entry in self.entries[self.start :]]
        slots = {
            thread: self._thread_slots.of(thread) for thread in reversed(dict.fromkeys(reversed(threads)))
        }
        self.threads[rows] = [slots[thread] for thread in threads]
        parents = self.parents[rows]
        self.replies[:] = np.bincount(parents[parents >= 0], minlength=_CAPACITY)

    def row_of(self, message_id: str) -> int | None:
        row = self._positions.get(message_id, NOBODY) - self.dropped
        return row if row >= self.start else None

    def _link_row(self, row: int, parent: str | None) -> None:
        self.threads[row] = self._thread_slots.of(self.entries[row].thread)
        if parent is None:
            self.starts[row] = 1
        elif (above := self.row_of(parent)) is not None and above < row:
            self.parents[row] = above
            self.replies[above] += 1

    def _shift(self) -> None:
        gone = self.start
        for array in vars(self).values():
            if isinstance(array, np.ndarray):
                array[:WINDOW] = array[gone:]
        self.parents -= gone
        for message, _ in self.entries[:gone]:
            if self.row_of(message.id) is None:
                self._positions.pop(message.id, None)
        del self.entries[:gone]
        self.dropped += gone
        self.start, self.end = 0, WINDOW
