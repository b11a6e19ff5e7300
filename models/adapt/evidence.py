"""What people's own acts say about a room's threads."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from models.message import Message

FEWEST_PEOPLE = 3
"""Nobody's labels weigh more than one part in this many."""
_AROUND = 200
_NEARLY_ALL = 0.8


class Source(StrEnum):
    """From the weakest word to the strongest."""

    RATING = "rating"
    REPLY = "reply"
    NATIVE = "native"
    CORRECTION = "correction"


class Label(NamedTuple):
    """Someone's word that a message goes with an earlier one."""

    message: str
    earlier: str | None
    """None where the message starts a thread."""
    source: Source
    by: str
    """Who says so: the sender, the moderator or the rater."""


class Evidence:
    """The strongest label of each message, by its place in the log, and the groups that they make."""

    def __init__(
        self, messages: Sequence[Message], given: Iterable[Label], accounts: Mapping[str, str]
    ) -> None:
        self._messages = messages
        self.places = {message.id: place for place, message in enumerate(messages)}
        roots = {message.root for message in messages}
        self._native = [m.native_thread or (m.id if m.id in roots else None) for m in messages]
        self._complete = _mostly([thread is not None for thread in self._native])
        strength = {source: rank for rank, source in enumerate(Source)}
        labels: dict[int, Label] = {}
        for label in sorted((*self._own_labels(accounts), *given), key=lambda label: strength[label.source]):
            place = self.places.get(label.message)
            if place is not None and (label.earlier is None or self.places.get(label.earlier, place) < place):
                labels[place] = label
        self.labels = dict(sorted(labels.items()))
        self._groups = list(range(len(messages)))
        for place, label in self.labels.items():
            if label.earlier is not None:
                self._groups[place] = self._groups[self.places[label.earlier]]

    def hidden(self) -> Iterator[Message]:
        """The messages as if nobody had used a reply or a thread."""
        for message in self._messages:
            replied = self.places.get(message.reply_to or "")
            # A client mentions the author of what is replied to, which would give the answer away.
            author = None if replied is None else self._messages[replied].sender
            mentions = tuple(sender for sender in message.mentions if sender != author)
            yield replace(message, reply_to=None, root=None, thread=None, mentions=mentions)

    def is_selective(self, place: int) -> bool:
        """Whether the label is there because of where the message belongs.

        People reach for a reply when the link is far or unclear, and never to start a thread.
        """
        source = self.labels[place].source
        return source is Source.REPLY or (source is Source.NATIVE and not self._complete[place])

    def agrees(self, place: int, parent: int | None, threads: Sequence[int]) -> bool:
        """Whether a parent fits the label. Where the labels are silent, the model's `threads` fill in."""
        earlier = self.labels[place].earlier
        if parent is None or earlier is None:
            return parent is None and earlier is None
        if self._groups[parent] == self._groups[place]:
            return True
        return not self._apart(place, parent) and threads[parent] == threads[self.places[earlier]]

    def _apart(self, place: int, other: int) -> bool:
        """Whether two groups are known to be two threads, and not pieces of one."""
        if self._native[place] is not None and self._native[other] is not None:
            return True
        # A group is named by its first message, which has a label only if it starts a thread.
        mine, theirs = self._groups[place], self._groups[other]
        return max(mine, theirs) in self.labels

    def _own_labels(self, accounts: Mapping[str, str]) -> Iterator[Label]:
        latest: dict[str, str] = {}
        for place, (message, thread) in enumerate(zip(self._messages, self._native, strict=True)):
            by = accounts.get(message.sender, message.sender)
            if message.reply_to is not None:
                yield Label(message.id, message.reply_to, Source.REPLY, by)
            if thread is None:
                continue
            # Among unlabelled messages, a thread's first labelled one need not be its beginning.
            if thread in latest or (self._complete[place] and message.root is None):
                yield Label(message.id, latest.get(thread), Source.NATIVE, by)
            latest[thread] = message.id


def fair_weights(people: Sequence[str]) -> list[float]:
    """A weight for each label, given who gave it. All are zero where too few people did."""
    counts = Counter(people)
    if len(counts) < FEWEST_PEOPLE:
        return [0.0] * len(people)
    ranked = sorted(counts.values(), reverse=True)
    # If the busiest `capped` people each hold a full part, the others hold the remaining parts.
    limit = min(sum(ranked[capped:]) / (FEWEST_PEOPLE - capped) for capped in range(FEWEST_PEOPLE))
    return [min(1.0, limit / counts[person]) for person in people]


def _mostly(labelled: Sequence[bool]) -> list[bool]:
    """For each place, whether nearly all of the messages just before it, or just after it, are labelled."""
    count, span = len(labelled), min(_AROUND, len(labelled))
    sums = np.concatenate(([0], np.cumsum(labelled)))
    shares = (sums[span:] - sums[: count - span + 1]) / max(span, 1)
    places = np.arange(count)
    best = np.maximum(shares.take(places, mode="clip"), shares.take(places - span + 1, mode="clip"))
    mostly: list[bool] = (best >= _NEARLY_ALL).tolist()
    return mostly
