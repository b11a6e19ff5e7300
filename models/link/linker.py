"""Links each new message of one room to an earlier one, or to none."""

from typing import NamedTuple

from models.link.encoder import Encoder, Floats
from models.link.features import Features, features_of
from models.link.names import Names
from models.link.network import Network
from models.link.traits import describe
from models.link.window import NOBODY, WINDOW, Arrival, Window
from models.message import Addressee, Message, Placed


class Link(NamedTuple):
    """Parent and thread are None where the message starts a thread."""

    parent: str | None
    thread: int | None
    confidence: float


class Linker:
    """Call `receive`, then `choose` unless people gave the link, then `append`."""

    def __init__(self, encoder: Encoder, network: Network) -> None:
        self._encoder = encoder
        self._network = network
        self._names = Names(encoder)
        self.window = Window(encoder.width, network.projection_width)

    def receive(self, message: Message, moves: Floats) -> Arrival:
        addressees = self._names.addressees(message, self.window.start + self.window.dropped)
        return self._write(self.window.end, message, addressees, moves)

    def choose(self, arrival: Arrival) -> Link:
        return self.decode(features_of(self.window, arrival))

    def decode(self, features: Features) -> Link:
        """The thread whose candidates are likeliest together, and the likeliest of them."""
        window, rows = self.window, features.rows
        probabilities = self._network.probabilities(features, window.projections.take(rows, 0))
        threads = window.threads[rows]
        together = (threads[:, None] == threads).dot(probabilities)
        best = together.argmax()
        thread, confidence = int(threads[best]), min(float(together[best]), 1.0)
        if thread == NOBODY:
            return Link(None, None, confidence)
        parent = rows[(probabilities * (threads == thread)).argmax()]
        return Link(window.placed[parent].message.id, thread, confidence)

    def append(self, placed: Placed) -> None:
        position = self.window.end + self.window.dropped
        self._names.note(placed.message, position)
        if position % WINDOW == 0:
            self._names.forget_before(position - WINDOW)
        self.window.append(placed)

    def restore(self, placed: Placed, moves: Floats) -> None:
        """Append a message that was placed before."""
        self._write(self.window.end, placed.message, placed.addressees, moves)
        self.append(placed)

    def replace(self, placed: Placed, moves: Floats) -> None:
        """Rewrite a message's row, if it still has one."""
        window = self.window
        row = window.row_of(placed.message.id)
        if row is None:
            return
        before = window.placed[row].message
        self._write(row, placed.message, placed.addressees, moves)
        window.settle(row, placed)
        if (before.sender, before.name) != (placed.message.sender, placed.message.name):
            self._names = Names(self._encoder)
            for position, kept in enumerate(window.placed, window.dropped):
                self._names.note(kept.message, position)

    def _write(self, row: int, message: Message, addressees: tuple[Addressee, ...], moves: Floats) -> Arrival:
        traits, text = describe(self._encoder, message.text, addressees, moves)
        arrival = Arrival(message, addressees, traits, text, self._network.project(text))
        self.window.write(row, arrival)
        return arrival
