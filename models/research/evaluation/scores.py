"""The measures of a whole labelled set, with bootstrap intervals."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from models.measures.agreement import Floats, Indices, Ratio, numbered, ratios
from models.message import Origin, ThreadedMessage
from models.research.labels.threads import LabelledLog

BLOCK = 50
"""Threads that start within the same run of this many labelled messages are resampled together."""
RESAMPLES = 1000
_FEWEST_BLOCKS = 4
_COUNTED_BY_ROOM = ("exact_p", "exact_r", "exact_f", "f1")


class Decision(NamedTuple):
    """Where a method put a message."""

    thread: Hashable
    parent: str | None
    confidence: float | None = None
    """None where the method gives none, or where people gave the link."""


Decisions = Mapping[str, Decision]
"""By message id. A labelled id that is missing, such as an IRC join, is a thread of its own."""


def decisions(placements: Iterable[ThreadedMessage]) -> dict[str, Decision]:
    return {
        placed.message.id: Decision(
            placed.thread, placed.parent, placed.confidence if placed.origin is Origin.MODEL else None
        )
        for placed in placements
    }


class Scores:
    """Logs are pooled (Kummerfeld et al. 2019), unless they are made of samples (Jiang et al. 2021).

    Then a room's figure is the mean over its samples, and the set's is the mean over its rooms.
    """

    def __init__(self, logs: Sequence[LabelledLog], decided: Sequence[Decisions]) -> None:
        self.by_sample = any(log.samples for log in logs)
        if self.by_sample:
            self._parts = [_by_sample(log, said) for log, said in zip(logs, decided, strict=True)]
        else:
            self._parts = [_pooled(logs, decided)]
        self.values = {
            name: float(np.mean([part[name].value for part in self._parts])) for name in self._parts[0]
        }
        """From 0 to 1: the keys of `agreement.ratios`, and link_p, link_r and link_f for labelled links."""

    def intervals(self) -> dict[str, tuple[float, float]]:
        """95% percentile intervals. There are none for a set too small to resample."""
        sizes = [len(part["vi"].top) for part in self._parts]
        if sum(size - 1 for size in sizes) + 1 < _FEWEST_BLOCKS:
            return {}
        random = np.random.default_rng(0)
        draws = [random.multinomial(size, np.full(size, 1 / size), RESAMPLES).astype(float) for size in sizes]
        intervals = {}
        for name in self.values:
            resampled = [_resample(part[name], times) for part, times in zip(self._parts, draws, strict=True)]
            low, high = np.percentile(np.mean(resampled, axis=0), [2.5, 97.5])
            intervals[name] = (float(low), float(high))
        return intervals


def _resample(ratio: Ratio, times: Floats) -> Floats:
    top, bottom = times @ ratio.top, times @ ratio.bottom
    values: Floats = np.divide(top, bottom, out=np.zeros_like(top), where=bottom != 0)
    return values


def _guessed(said: Decisions, message_id: str) -> Hashable:
    return (said[message_id].thread,) if message_id in said else message_id


def _pooled(logs: Sequence[LabelledLog], decided: Sequence[Decisions]) -> dict[str, Ratio]:
    true = [(room, thread) for room, log in enumerate(logs) for thread in log.threads.values()]
    guess = [(room, _guessed(decided[room], id_)) for room, log in enumerate(logs) for id_ in log.threads]
    by_message = ratios(true, guess)
    if any(log.links for log in logs):
        by_message |= _links(logs, decided)
    block = _blocks(numbered(true))
    return {
        name: Ratio(np.bincount(block, top).astype(float), np.bincount(block, bottom).astype(float))
        for name, (top, bottom) in by_message.items()
    }


def _blocks(threads: Indices) -> Indices:
    """Neighbouring threads are confused with each other, so they are not independent draws."""
    first_message = np.unique(threads, return_index=True)[1]
    return np.unique(first_message // BLOCK, return_inverse=True)[1][threads]


def _links(logs: Sequence[LabelledLog], decided: Sequence[Decisions]) -> dict[str, Ratio]:
    """A message that starts a thread links to itself."""
    rows = []
    for log, said in zip(logs, decided, strict=True):
        for message_id in log.threads:
            true = log.links.get(message_id, frozenset())
            parent = said[message_id].parent if message_id in said else None
            rows.append(((message_id if parent is None else parent) in true, bool(true), len(true)))
    hits, guessed, labelled = np.array(rows, np.float64).T
    return {
        "link_p": Ratio(hits, guessed),
        "link_r": Ratio(hits, labelled),
        "link_f": Ratio(2 * hits, guessed + labelled),
    }


def _by_sample(log: LabelledLog, said: Decisions) -> dict[str, Ratio]:
    samples: dict[str | None, list[str]] = {}
    for message_id in log.threads:
        samples.setdefault(log.samples.get(message_id), []).append(message_id)
    sums: dict[str, list[tuple[float, float]]] = {}
    for ids in samples.values():
        true, guess = [log.threads[id_] for id_ in ids], [_guessed(said, id_) for id_ in ids]
        for name, ratio in ratios(true, guess).items():
            counted = name in _COUNTED_BY_ROOM
            sums.setdefault(name, []).append(
                (ratio.top.sum(), ratio.bottom.sum()) if counted else (ratio.value, 1)
            )
    return {name: Ratio(*np.array(pairs, np.float64).T) for name, pairs in sums.items()}
