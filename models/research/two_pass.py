"""Mayfield's two passes (§4.1, §4.2) as a way to thread a log, in place of the link model.

The second pass groups whole sequences into threads, so it needs the whole log and is not for live rooms.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import log, log1p, sqrt
from typing import Any

import numpy as np

from models.message import Message, Move, Origin, ThreadedMessage
from models.model import Model
from models.negotiation.context import names
from models.negotiation.linear import Feature, Floats, Linear, sigmoid
from models.negotiation.negotiator import Negotiator
from models.negotiation.sentences import Span
from models.negotiation.wording import tokens_of

MAX_THREADS = 12
"""How many of the latest threads a unit may join."""
_RECENT = 8
"""How many of a thread's latest messages say who is in it."""


@dataclass
class Unit:
    """Sequences that must share a thread, because they share a message or people linked them."""

    placed: list[ThreadedMessage] = field(default_factory=list)
    centroid: dict[str, float] = field(default_factory=dict)
    """The sum of its messages' TF-IDF unigram vectors."""
    square: float = 0.0
    """Of the centroid's length, kept up so that a long thread is no slower to compare with."""

    def add(self, placed: Iterable[ThreadedMessage], words: dict[str, float]) -> None:
        self.placed += placed
        for word, weight in words.items():
            old = self.centroid.get(word, 0.0)
            self.centroid[word] = old + weight
            self.square += weight * (2 * old + weight)

    def opening_features(self) -> list[Feature]:
        """What the New Cluster classifier sees: the first message's unigrams and moves."""
        first = self.placed[0]
        return ["Bias", *_words(first.message), *(("Move", s.move) for s in first.sentences)]


def _words(message: Message) -> list[str]:
    return tokens_of(message.text, Span(0, len(message.text)))


def units_of(room: Sequence[ThreadedMessage]) -> list[Unit]:
    """In the order in which they start."""
    leaders = list(range(len(room)))

    def leader(at: int) -> int:
        while leaders[at] != at:
            leaders[at] = leaders[leaders[at]]
            at = leaders[at]
        return at

    first_with: dict[tuple[str, object], int] = {}
    for at, placed in enumerate(room):
        message = placed.message
        keys: list[tuple[str, object]] = [("sequence", s.sequence) for s in placed.sentences]
        if message.native_thread is not None:
            keys.append(("native", message.native_thread))
        if (given := ("id", message.root if message.native_thread else message.reply_to)) in first_with:
            keys.append(given)
        for key in keys:
            low, high = sorted((leader(at), leader(first_with.setdefault(key, at))))
            leaders[high] = low
        first_with["id", message.id] = at

    words = [set(_words(placed.message)) for placed in room]
    spread = Counter(word for found in words for word in found)
    units: dict[int, Unit] = {}
    for at, placed in enumerate(room):
        weights = {word: log(len(room) / spread[word]) for word in sorted(words[at])}
        units.setdefault(leader(at), Unit()).add([placed], weights)
    return list(units.values())


def pair_features(unit: Unit, thread: Unit) -> dict[str, float]:
    """What the Previous Cluster classifier sees. Time and coherence are the paper's."""
    first, recent = unit.placed[0], [placed.message for placed in thread.placed[-_RECENT:]]
    product = sum(weight * thread.centroid.get(word, 0.0) for word, weight in unit.centroid.items())
    speakers = {placed.message.sender for placed in unit.placed}
    known = {message.sender for message in recent}
    continues = first.message.sender in known
    return {
        "bias": 1.0,
        "time": log1p(silence(unit, thread)) / 5,
        "coherence": product / (sqrt(unit.square * thread.square) or 1.0),
        "shared_speakers": len(speakers & known) / len(speakers),
        "continues": continues,
        "continues_to_ask": continues and any(s.move is Move.K2 for s in first.sentences),
        "started_it": first.message.sender == thread.placed[0].message.sender,
        "names": any(names(first.message, message) for message in recent),
        "names_last": names(first.message, recent[-1]),
        "is_named": any(names(message, first.message) for message in recent),
    }


def silence(unit: Unit, thread: Unit) -> float:
    return max(0.0, unit.placed[0].message.time - thread.placed[-1].message.time)


class Threads:
    """The latest threads, by number."""

    def __init__(self) -> None:
        self.latest: dict[int, Unit] = {}

    def add(self, number: int, unit: Unit) -> None:
        thread = self.latest[number] = self.latest.pop(number, Unit())
        thread.add(unit.placed, unit.centroid)
        if len(self.latest) > MAX_THREADS:
            del self.latest[next(iter(self.latest))]


@dataclass(frozen=True)
class Grouper:
    opening: Linear
    """New Cluster."""
    pair: Floats
    """Previous Cluster, in the order of `pair_features`."""
    new_weight: float
    """The paper's λ."""
    horizon: float

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Any]) -> "Grouper":
        opening = Linear.from_tensors(tensors, "grouper.opening")
        return cls(opening, tensors["grouper.pair"], *tensors["grouper.settings"].tolist())

    def tensors(self) -> dict[str, Any]:
        own = {"grouper.pair": self.pair, "grouper.settings": np.array([self.new_weight, self.horizon])}
        return self.opening.tensors("grouper.opening") | own

    def group(self, units: Sequence[Unit]) -> list[tuple[int, float]]:
        """Each unit's thread, counted from 1, and the share of the probability that it had."""
        threads, decided, new = Threads(), [], 1
        for unit in units:
            chances = {new: 1.0}
            if unit.placed[0].message.native_thread is None:
                chances[new] = self.new_weight * sigmoid(self.opening.total(unit.opening_features()).item())
                for number, thread in threads.latest.items():
                    if silence(unit, thread) <= self.horizon:
                        chances[number] = sigmoid(np.dot(self.pair, [*pair_features(unit, thread).values()]))
            best = max(chances, key=chances.__getitem__)
            decided.append((best, chances[best] / (sum(chances.values()) or 1.0)))
            threads.add(best, unit)
            new += best == new
        return decided


def thread_log(model: Model, messages: Iterable[Message]) -> Iterator[ThreadedMessage]:
    """Find the room's sequences, then group them into threads."""
    return second_pass(Grouper.from_tensors(model.negotiator.grouper), first_pass(model.negotiator, messages))


def first_pass(negotiator: Negotiator, messages: Iterable[Message]) -> list[ThreadedMessage]:
    """Moves and sequences. Threads are left at 0."""
    room, next_sequence = [], 1
    timelines: dict[str | None, list[ThreadedMessage]] = defaultdict(list)
    for message in messages:
        earlier = timelines[message.native_thread]
        sequencer = negotiator.in_room if message.native_thread is None else negotiator.in_thread
        scored = negotiator.read(message.text)
        sentences = sequencer.decide(message, scored, earlier, next_sequence, negotiator.decode)
        next_sequence += sum(sentence.opens for sentence in sentences)
        room.append(ThreadedMessage(message, 0, None, 1.0, Origin.MODEL, (), sentences))
        earlier.append(room[-1])
    return room


def second_pass(grouper: Grouper, room: Sequence[ThreadedMessage]) -> Iterator[ThreadedMessage]:
    """A message's parent is the one it replies to, or else the one before it in its thread."""
    units = units_of(room)
    decided = {
        id(placed): choice
        for unit, choice in zip(units, grouper.group(units), strict=True)
        for placed in unit.placed
    }
    latest: dict[int, str] = {}
    thread_of: dict[str | None, int] = {}
    for placed in room:
        message, (thread, confidence) = placed.message, decided[id(placed)]
        parent, origin = latest.get(thread), Origin.MODEL
        if thread_of.get(message.reply_to) == thread:
            parent, origin, confidence = message.reply_to, Origin.REPLY, 1.0
        if message.native_thread is not None:
            origin, confidence = Origin.NATIVE, 1.0
        latest[thread], thread_of[message.id] = message.id, thread
        yield replace(placed, thread=thread, parent=parent, confidence=confidence, origin=origin)
