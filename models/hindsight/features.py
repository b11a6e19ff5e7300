"""What the second pass knows of a message and its choices: the one definition, for serving and training.

A message's branch is the message with all that hangs on it. The choices are to keep the branch in a thread
that began earlier, or to make it a thread of its own.
"""

from math import log, log1p
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.link.encoder import MAX_WORDS, WORD_CODES, Floats
from models.link.features import Rows
from models.link.traits import Traits
from models.link.window import WINDOW, Window

THREADS = 4
"""So many earlier threads are weighed against a new one."""
_EARLIER = 8
"""Of each thread, its first message and so many before the one in question are read."""
ROWS = 45

_NEARNESS = (1 / (np.arange(WINDOW, 0, -1) + 2)).astype(np.float32)
_NUMBERS = np.arange(WINDOW)
_BUCKETS = 1021
"""Words are counted in so many buckets, which is quicker than telling them all apart."""
_SUBSTANCE = Traits._fields.index("substance")


Signal = NDArray[Any]


class Relations(NamedTuple):
    """How each message of the window relates to the branch. "I" wrote the branch's first message."""

    my_chance: Signal
    """The first pass's probability that I answer it."""
    branch_chance: Signal
    chance_of_branch: Signal
    """The first pass's probability that it answers the branch."""
    chance_of_start: Signal
    cosine: Signal
    branch_cosine: Signal
    overlap: Signal
    speaks: Signal
    """How many messages its speaker has in the window."""
    distance: Signal
    gap: Signal
    pause: Signal
    itself: Signal
    in_branch: Signal
    later: Signal
    mine: Signal
    by_branch: Signal
    by_replier: Signal
    names_me: Signal
    names_replier: Signal
    named_by_me: Signal
    answers_me: Signal
    starts: Signal
    replies: Signal


class Choices(NamedTuple):
    """The first choice is a new thread. Any thread that holds the branch now is the second."""

    window: Window
    rows: Rows
    """The window's rows that are read."""
    signals: Floats
    """The `Relations` and the `Traits` of each of those rows."""
    pools: Floats
    """For each choice, which of the rows are its earlier messages, its later ones, its first and its latest.

    For a new thread, these are the branch instead: the message, the others, the first reply and the last.
    """
    facts: Floats
    current: int
    """The choice that changes nothing."""


POOLS, FACTS = 4, 16
SIGNALS = len(Relations._fields) + len(Traits._fields)
_SCALES = np.array([1e-2, 1e-2, 1e-2, 1e-2, 1, 1, 1, 1, 1, 10, 10], np.float32)[:, None]
_WEIGHTS = np.array([1, 1, 1, 1, 9, 9, 3, 1.5, 1.5, 0.7, 0.7], np.float32)[:, None] / 3
"""The first signals are amounts. Each is read as the logarithm of one plus so many scales, times a weight."""


def choices_of(window: Window, branch: list[int], start: int) -> Choices | None:
    """`branch` holds rows of the window, and none before `start` is read. None if there is no choice."""
    own = np.array(branch) - start
    at, threads = branch[0] - start, window.threads[start : window.end]
    speakers = window.speakers[start : window.end]
    replier = next((row for row in own.tolist() if speakers[row] != speakers[at]), at)
    related = _relate(window, own, replier, start)
    slots = _likeliest(threads, related, at)
    current = 0 if related.starts[at] else 1
    # A start must begin its thread, and a reply must have its thread in sight.
    if not len(slots) or (slots[0] == threads[at]) != current:
        return None

    members = (slots[:, None] == threads) > related.in_branch
    counts = members.cumsum(1)
    before = counts[:, at, None]
    pools = np.empty((len(slots) + 1, POOLS, len(threads)), bool)
    pools[0] = related.itself, related.in_branch & related.later, related.itself, related.itself
    pools[0, 2:, at], pools[0, 2, replier], pools[0, 3, own[-1]] = False, True, True
    pools[1:, 0], pools[1:, 1] = (counts > before - _EARLIER) > related.later, related.later
    pools[1:, 2], pools[1:, 3] = counts == 1, counts == before
    pools[1:] &= members[:, None]
    rows = np.flatnonzero(pools.any((0, 1)))[-ROWS:]
    read = pools.take(rows, 2).astype(np.float32)

    signals = np.empty((SIGNALS, len(rows)), np.float32)
    signals[: len(related)] = np.array(related, np.float32).take(rows, 1)
    signals[len(related) :] = window.traits.take(rows + start, 0).T
    held, amounts = read[:, 0] + read[:, 1], signals[: len(_SCALES)]
    totals = held.dot(amounts[:3].T)
    totals[0] = related.chance_of_start[at], 0, 0
    amounts[:] = np.log(np.maximum(amounts, 0) / _SCALES + 1) * _WEIGHTS

    facts = np.zeros((len(pools), FACTS), np.float32)
    facts[0, 0] = facts[current, 1] = 1
    facts[:, 2:5] = np.log(totals + 0.005) / 3 + 1
    facts[1:, 5:8] = (held[1:, None] * amounts[4:7]).max(2)
    facts[1:, 8], facts[1:, 9] = np.log(before[:, 0]) / 2, np.log1p(counts[:, -1] - before[:, 0])
    centres = held.dot(window.vectors.take(rows + start, 0))
    lengths = np.sqrt((centres * centres).sum(1)) + 1e-3
    facts[:, 10] = centres.dot(centres[0]) / lengths * (2 / lengths[0])
    facts[:, 11:] = (
        log(len(branch)),
        log(len(threads) - at) / 2,
        related.branch_cosine.sum() / len(threads) * 2,
        log1p(abs(window.times[window.end - 1] - window.times[start]) / len(threads) / 10) / 3,
        len(set(speakers[-30:].tobytes())) / 10,
    )
    return Choices(window, rows + start, signals.T, read, facts, current)


def _likeliest(threads: NDArray[np.uint8], related: Relations, at: int) -> Rows:
    """The slots of the threads that began before the branch, with its own first."""
    pull = (related.my_chance + related.branch_chance + related.chance_of_branch) * 20
    pull += np.square(np.square(related.branch_cosine)) * 2
    pull[:at] += _NEARNESS[WINDOW - at :] * (1 + 4 * related.by_branch[:at])
    pull[at] = 1e6
    pulls = np.bincount(threads, pull)
    earlier = np.bincount(threads[:at]).nonzero()[0]
    likeliest: Rows = earlier.take(pulls.take(earlier).argsort()[: -THREADS - 1 : -1])
    return likeliest


def _relate(window: Window, own: Rows, replier: int, start: int) -> Relations:
    """`own` and `replier` count from the row `start`."""
    rows, size, at = slice(start, window.end), window.end - start, int(own[0])
    numbers, vectors, times = _NUMBERS[:size], window.vectors[rows], window.times[rows]
    people, named, speakers = (
        window.people[rows],
        window.first_named[rows],
        window.speakers[rows].astype(np.intp),
    )
    in_branch, mine = np.bincount(own, minlength=size) > 0, people == people[at]
    topic = (window.traits[rows, _SUBSTANCE].take(own) + 0.1).dot(vectors.take(own, 0))
    topic /= float(topic.dot(topic)) ** 0.5 + 1e-6

    # The first pass's chances, from this message on. A candidate out of sight is counted in a spare place.
    distances, chances = window.distances[rows][at:], window.chances[rows][at:] / 1000
    targets = np.maximum(numbers[at:, None] - distances + 1, 0)
    to_others = chances * (distances > 0)
    from_later = np.zeros((2, size), np.float32)
    from_later[:, at:] = (
        (to_others * in_branch.take(targets - 1, mode="clip")).sum(1),
        (chances - to_others).sum(1),
    )
    below = own[1:] - at
    pause = np.zeros(size)
    np.subtract(times[1:], times[:-1], out=pause[1:])
    return Relations(
        my_chance=np.bincount(targets[0], to_others[0], size + 1)[1:],
        branch_chance=np.bincount(targets.take(below, 0).ravel(), to_others.take(below, 0).ravel(), size + 1)[
            1:
        ],
        chance_of_branch=from_later[0],
        chance_of_start=from_later[1],
        cosine=vectors.dot(vectors[at]),
        branch_cosine=vectors.dot(topic),
        overlap=_overlap(window, rows, own, in_branch),
        speaks=np.bincount(speakers).take(speakers),
        distance=np.abs(numbers - at),
        gap=np.abs(times - times[at]),
        pause=pause,
        itself=numbers == at,
        in_branch=in_branch,
        later=numbers > at,
        mine=mine,
        by_branch=np.bincount(speakers, in_branch).take(speakers) > 0,
        by_replier=people == people[replier],
        names_me=named == people[at],
        names_replier=named == people[replier],
        named_by_me=people == named[at],
        answers_me=mine.take(window.parents[rows] - start, mode="clip") & (window.parents[rows] >= start),
        starts=window.starts[rows],
        replies=np.minimum(window.replies[rows], 3),
    )


def _overlap(window: Window, rows: slice, own: Rows, in_branch: Signal) -> Signal:
    """The words that each other message shares with the branch, weighed by their rarity here and at large."""
    words = window.words[rows]
    is_used = np.zeros(WORD_CODES, bool)
    is_used.put(words.take(own, 0), True)
    is_used[0] = False
    hits = is_used.take(words, mode="wrap")
    hits[own] = False
    places = hits.ravel().nonzero()[0]
    codes = words.take(places) % _BUCKETS
    weights = np.square(window.rarities[rows].take(places) / 5) / (np.bincount(codes).take(codes) + 1)
    return np.bincount(places // MAX_WORDS, weights, len(in_branch))
