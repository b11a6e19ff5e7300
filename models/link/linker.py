"""Links each new message of one room to an earlier one, or to none."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from models.link.encoder import Encoder, Floats
from models.link.features import Features, features_of
from models.link.names import Names
from models.link.network import Network
from models.link.traits import Traits, describe
from models.link.window import CHANCES, NO_SLOT, EncodedMessage, Window, WindowEntry
from models.message import Addressee, Chances, Message, ThreadedMessage

_BURST_SECONDS = 60
_BURST_CONFIDENCE = 0.97
"""The network's mean confidence in such messages."""
_THANKS = Traits._fields.index("thanks")
_LEAST_CHANCE = 0.002
_CALIBRATION_POWER = 0.7
"""The network is too sure of itself in rooms unlike those it learned from. This power softens its odds."""


def _calibrated(probability: float) -> float:
    right, wrong = math.pow(probability, _CALIBRATION_POWER), math.pow(1 - probability, _CALIBRATION_POWER)
    return right / (right + wrong)


class Link(NamedTuple):
    """Parent and thread are None where the message starts a thread."""

    parent: str | None
    thread: int | None
    confidence: float
    chances: Chances = ()


class Linker:
    """Each message is `receive`d, in order, and then `append`ed, in order. Receiving may run ahead."""

    def __init__(self, encoder: Encoder, network: Network) -> None:
        self._encoder = encoder
        self._network = network
        self._names = Names(encoder)
        self._received = 0
        self._written: EncodedMessage | None = None
        self.window = Window(encoder.width, network.projection_width)

    def receive(
        self, message: Message, moves: Floats, addressees: tuple[Addressee, ...] | None = None
    ) -> EncodedMessage:
        """Read a message. One that was placed before brings its addressees along."""
        addressees = self._names.read(message, self._received, addressees)
        self._received += 1
        return self._encode(message, moves, addressees)

    def burst(self, incoming: EncodedMessage) -> Link | None:
        """A quick afterthought to one's own message goes with it, which spares the network.

        Equal times are no burst: they come from logs that count in minutes.
        """
        if not self.window.entries:
            return None
        (previous, thread), message, traits = self.window.entries[-1], incoming.message, incoming.traits
        follows = previous.sender == message.sender and 0 < message.time - previous.time < _BURST_SECONDS
        turns_away = (
            traits.addressed or traits.quote or traits.question_mark or traits.to_anyone or traits.greets
        )
        if not follows or turns_away:
            return None
        # After thanks, the speaker's next line may well be a new request, with or without a question mark.
        thanked = self.window.traits[self.window.end - 1, _THANKS]
        return None if thanked else Link(previous.id, thread, _BURST_CONFIDENCE)

    def features(self, incoming: EncodedMessage) -> Features:
        self._write(incoming)
        return features_of(self.window, incoming)

    def choose(self, features: Features) -> Link:
        """The thread whose candidates are likeliest together, and the likeliest of them."""
        window, rows = self.window, features.rows
        probabilities = self._network.probabilities(features, window.projections.take(rows, 0))
        likeliest = probabilities.argsort()[: -CHANCES - 1 : -1]
        chances = tuple(
            (window.end - row, int(1000 * chance))
            for row, chance in zip(
                rows.take(likeliest).tolist(), probabilities.take(likeliest).tolist(), strict=True
            )
            if chance > _LEAST_CHANCE
        )
        threads = window.threads.take(rows)
        together = np.bincount(threads, probabilities)
        best = int(together.argmax())
        confidence = _calibrated(min(float(together[best]), 1.0))
        if best == NO_SLOT:
            return Link(None, None, confidence, chances)
        probabilities[threads != best] = 0
        parent = window.entries[rows[probabilities.argmax()]]
        return Link(parent.message.id, parent.thread, confidence, chances)

    def append(
        self, incoming: EncodedMessage, thread: int, parent: str | None, chances: Chances = ()
    ) -> None:
        self._write(incoming)
        self.window.append(WindowEntry(incoming.message, thread), parent, chances)
        self._written = None

    def replace(self, placed: ThreadedMessage, moves: Floats) -> None:
        """Rewrite a message's row, if it still has one."""
        window, message = self.window, placed.message
        row = window.row_of(message.id)
        if row is None:
            return
        before = window.entries[row].message
        window.rewrite(row, self._encode(message, moves, placed.addressees), placed.thread, placed.parent)
        if (before.sender, before.name) != (message.sender, message.name):
            self._names = Names(self._encoder)
            for position, entry in enumerate(window.entries, window.dropped):
                self._names.note(entry.message, position)

    def relink(self, moved: Iterable[ThreadedMessage]) -> None:
        """Take in the new threads and parents of those of these messages that still have rows."""
        rows = ((self.window.row_of(each.message.id), each.thread, each.parent) for each in moved)
        self.window.relink((row, thread, parent) for row, thread, parent in rows if row is not None)

    def _encode(self, message: Message, moves: Floats, addressees: tuple[Addressee, ...]) -> EncodedMessage:
        traits, text = describe(self._encoder, message.text, addressees, moves)
        return EncodedMessage(message, addressees, traits, text, self._network.project(text))

    def _write(self, incoming: EncodedMessage) -> None:
        if self._written is not incoming:
            self.window.write(self.window.end, incoming)
            self._written = incoming
