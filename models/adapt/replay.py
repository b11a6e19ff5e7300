"""Threads a room again with its labels hidden, and keeps the choices that the network was given."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.adapt.evidence import Evidence
from models.link.encoder import Floats
from models.link.features import Features
from models.link.linker import Linker
from models.link.network import Network
from models.link.window import WINDOW
from models.model import Model

_DISTANCES = (1.5, 2.5, 4.5, 9.5, 24.5)
REACHES = 2 * (len(_DISTANCES) + 1)


@dataclass(frozen=True, slots=True)
class Choice:
    """One message and its candidates, of which it is itself the last."""

    place: int
    features: Features
    projections: Floats
    base: Floats
    """The base network's probabilities."""
    right: NDArray[np.bool_] | None
    """The candidates that fit the label. None where there is no label, or no such candidate."""
    reaches: NDArray[np.intp]
    """For each earlier candidate a number below `REACHES`: how far back it is, and if it is one's own."""


class Hit(NamedTuple):
    """Who placed a message as its label says."""

    network: bool
    guess: bool
    """The guess that it goes with the message before it."""


class _Step(NamedTuple):
    place: int
    parent: int | None
    features: Features | None
    """None where a rule placed the message."""


class Replay:
    def __init__(self, base: Model, evidence: Evidence) -> None:
        self._base, self._evidence = base, evidence
        reader = Linker(base.encoder, base.network)
        # Tuning leaves the text's arrays alone, so one reading serves every network.
        self._encoded = [
            reader.receive(message, base.negotiator.read(message.text).probabilities)
            for message in evidence.hidden()
        ]

    def choices(self) -> Iterator[Choice]:
        """As the base network meets them, among the threads that it made itself."""
        network, evidence, encoded = self._base.network, self._evidence, self._encoded
        projections = np.array([each.projection for each in encoded])
        senders = np.array([hash(each.message.sender) for each in encoded])
        threads = list(range(len(encoded)))
        for place, _, features in self._steps(network, 0, threads):
            if features is None or len(features.rows) == 1:
                continue
            candidates = features.rows + (place - features.rows[-1])
            earlier, right = candidates[:-1], None
            if place in evidence.labels:
                fits = [evidence.agrees(place, parent, threads) for parent in (*earlier.tolist(), None)]
                right = np.array(fits) if any(fits) else None
            reaches = 2 * np.digitize(place - earlier, _DISTANCES) + (senders[earlier] == senders[place])
            theirs = projections[candidates]
            yield Choice(place, features, theirs, network.probabilities(features, theirs), right, reaches)

    def placed_right(self, network: Network, start: int) -> dict[int, Hit]:
        """For each labelled message from `start` on, among the threads that this network makes."""
        evidence, threads = self._evidence, list(range(len(self._encoded)))
        return {
            place: Hit(evidence.agrees(place, parent, threads), evidence.agrees(place, place - 1, threads))
            for place, parent, _ in self._steps(network, max(0, start - 2 * WINDOW), threads)
            if place >= start and place in evidence.labels
        }

    def _steps(self, network: Network, start: int, threads: list[int]) -> Iterator[_Step]:
        """Fills in `threads` as it goes. A thread is named by the place of its first message."""
        linker = Linker(self._base.encoder, network)
        for place, incoming in enumerate(self._encoded[start:], start):
            features = None
            if (link := linker.burst(incoming)) is None:
                features = linker.features(incoming)
                link = linker.choose(features)
            threads[place] = place if link.thread is None else link.thread
            linker.append(incoming, threads[place], link.parent)
            yield _Step(place, None if link.parent is None else self._evidence.places[link.parent], features)
