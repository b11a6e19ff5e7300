"""The candidates of a message and their features: the one definition, for serving and training.

A feature is a signal read at an anchor ("thread_last.age"), or summed over a scope ("in_thread.mine").
"""

from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.link.encoder import Floats, cues_of
from models.link.signals import DISTANCES, SIGNAL_NAMES, relate
from models.link.traits import Traits
from models.link.window import WINDOW, Arrival, Window

CANDIDATES = 32
"""At most this many, the message itself among them."""

Rows = NDArray[np.intp]

_ANCHORS = {
    "candidate": " ".join(name for name in SIGNAL_NAMES if not name.endswith(("_near", "_fresh", "earlier"))),
    "thread_first": "distance age starts mine by_addressee cosine rare_overlap length asks",
    "thread_last": "distance age mine by_addressee names_me cosine length gives asks acknowledges thanks",
    "my_last_in_thread": "itself distance age cosine gives asks thanks",
    "speaker_last": "distance age names_me",
}
_SCOPES = {
    "in_thread": "earlier near fresh today mine mine_near mine_fresh by_addressee by_addressee_near names_me "
    "names_me_near names_addressee by_partner exchange_near alike overlap rare_overlap gives asks thanks",
    "by_speaker": "earlier fresh starts names_me names_me_near names_addressee exchange exchange_near asks",
    "since": "starts mine by_addressee names_me exchange",
    "in_thread_since": "earlier mine by_addressee names_me gives",
    "by_speaker_since": "earlier names_me addressed",
}
_PATTERNS = ("direct_answer", "clarifying_question", "further_detail", "follow_up_question")
_ROOM_MEANS = "age addressed length asks cosine"
_MY_MEANS = "starts addressed length asks link cosine"
_START_MEANS = "length asks"
_TOTALS = "earlier fresh today mine mine_near mine_fresh names_me names_me_near by_addressee exchange_near"
_PEAKS = "cosine overlap rare_overlap"
_PREVIOUS = "age mine names_me length asks thanks"
_MY_LAST = "itself distance age starts cosine addressed asks thanks"
_ROOM = ("gap", "gap_lately", "same_minute", "crowd", "threads")


def _named(groups: dict[str, str]) -> tuple[str, ...]:
    return tuple(f"{group}.{name}" for group, names in groups.items() for name in names.split())


def _rows(names: str) -> Rows:
    return np.array([SIGNAL_NAMES.index(name) for name in names.split()])


PAIR_NAMES = _named(_ANCHORS) + _named(_SCOPES) + _named({"pattern": " ".join(_PATTERNS)})
CONTEXT_NAMES = _named(
    {
        "message": " ".join(Traits._fields),
        "previous": _PREVIOUS,
        "my_last": _MY_LAST,
        "room_mean": _ROOM_MEANS,
        "my_mean": _MY_MEANS,
        "start_mean": _START_MEANS,
        "total": _TOTALS,
        "peak": _PEAKS,
        "room": " ".join(_ROOM),
    }
)

_SIGNAL = {name: row for row, name in enumerate(SIGNAL_NAMES)}
_PAIR = {name: row for row, name in enumerate(PAIR_NAMES)}
_ANCHOR_OF = np.array([place for place, names in enumerate(_ANCHORS.values()) for _ in names.split()])
_ANCHORED = _rows(" ".join(_ANCHORS.values()))[:, None]
_SUMMED = _rows(" ".join(_SCOPES.values()))
_SCOPE_ENDS = accumulate((len(names.split()) for names in _SCOPES.values()), initial=0)
_SCOPE_PARTS = [slice(*ends) for ends in pairwise(_SCOPE_ENDS)]
_CONTEXT_ROWS = [
    _rows(names) for names in (_PREVIOUS, _MY_LAST, _ROOM_MEANS, _MY_MEANS, _START_MEANS, _TOTALS, _PEAKS)
]
_AFTER = np.triu(np.ones((WINDOW + 1, WINDOW + 1), bool), 1)
_ROW_NUMBERS = np.arange(WINDOW + 1)
_ORDINALS = np.array(range(1, WINDOW + 2), np.uint8)
_ROW_BEFORE = np.arange(-1, WINDOW + 1)

# How many times nearer a message seems, in the choice of candidates, for each of these signals.
_PULL = np.zeros(len(SIGNAL_NAMES), np.float32)
_PULL[_rows("mine by_addressee names_me rare_overlap alike starts")] = 2, 5, 3, 3, 1, 2
_THREAD_END_PULL = 3


class Features(NamedTuple):
    rows: Rows
    """The candidates' rows in the window, oldest first. The last is the message itself."""
    pairs: Floats
    """`PAIR_NAMES` by candidates."""
    context: Floats
    """`CONTEXT_NAMES`, the same for every candidate."""
    cues: list[int]


def features_of(window: Window, arrival: Arrival) -> Features:
    """The features of the message that was written into the window's last row."""
    signals = relate(window, arrival)
    size = signals.shape[1]
    threads = window.threads[window.start : window.end + 1]
    speakers = window.speakers[window.start : window.end + 1]
    chosen = _candidates(signals, threads)

    in_thread = threads[chosen, None] == threads
    by_speaker = speakers[chosen, None] == speakers
    by_speaker[:, -1] = False
    since = _AFTER.take(chosen, 0)[:, :size]
    scopes = in_thread, by_speaker, since, in_thread & since, by_speaker & since
    pairs = np.empty((len(PAIR_NAMES), len(chosen)), np.float32)
    summed = signals.take(_SUMMED, 0)
    summed[:, -1] = 0
    sums = pairs[len(_ANCHORED) : -len(_PATTERNS)]
    for scope, part in zip(scopes, _SCOPE_PARTS, strict=True):
        summed[part].dot(scope.astype(np.float32).T, out=sums[part])
    np.log1p(sums, out=sums)

    # Where a scope is empty, its last row wraps round to the message itself.
    members = np.concatenate((in_thread, in_thread & by_speaker[-1], by_speaker)).view(np.uint8)
    lasts = _ROW_BEFORE.take((members * _ORDINALS[:size]).max(1)) % size
    anchors = np.concatenate((chosen, in_thread.argmax(1), lasts)).reshape(len(_ANCHORS), -1)
    indices = anchors.take(_ANCHOR_OF, 0)
    indices += _ANCHORED * size
    signals.take(indices, out=pairs[: len(_ANCHORED)], mode="clip")

    pairs[-len(_PATTERNS) :] = _patterns(pairs, arrival.traits)
    context = _context(window, signals, int(lasts[-1]))
    return Features(chosen + window.start, pairs, context, cues_of(arrival.text.ranks))


def _candidates(signals: Floats, threads: NDArray[np.int64]) -> Rows:
    """The nearest messages, where a thread's ends and related messages count as nearer than they are."""
    rows = _ROW_NUMBERS[: len(threads)]
    if len(rows) <= CANDIDATES:
        return rows
    pull = _PULL.dot(signals) + 1
    # Threads whose numbers collide here only lose a little pull.
    slots, ends = threads & 1023, np.empty(1024, np.intp)
    ends[slots] = rows
    pull[ends.take(slots)] += _THREAD_END_PULL
    chosen: Rows = (DISTANCES[-len(rows) :] / pull).argpartition(CANDIDATES)[:CANDIDATES]
    chosen.sort()
    return chosen


def _patterns(pairs: Floats, message: Traits) -> tuple[Floats, ...]:
    """How well the message would continue each of the interaction patterns of Jiang et al. (2021, §5.1)."""
    asked = pairs[_PAIR["thread_first.asks"]]
    i_asked = asked * pairs[_PAIR["thread_first.mine"]]
    could_help = (asked - i_asked) * pairs[_PAIR["candidate.asks"]]
    addressed_to_asker = i_asked * (1 - pairs[_PAIR["candidate.mine"]])
    return (
        could_help * message.gives,
        could_help * message.asks,
        addressed_to_asker * pairs[_PAIR["candidate.asks"]] * message.gives,
        addressed_to_asker * pairs[_PAIR["candidate.gives"]] * message.asks,
    )


def _context(window: Window, signals: Floats, my_last: int) -> Floats:
    """The message, its speaker's habits, and the kind of room."""
    previous, last, room_means, my_means, start_means, totals, peaks = _CONTEXT_ROWS
    size = signals.shape[1]
    total = signals.dot(signals[_SIGNAL["earlier"]])
    my_total = signals.dot(signals[_SIGNAL["mine"]])
    start_total = signals.dot(signals[_SIGNAL["starts"]])
    times = window.times[window.start : window.end + 1]
    gaps = np.log1p(np.abs(times[1:] - times[:-1]) * 0.1)
    lately = slice(max(window.start, window.end - 20), window.end)
    room = (
        gaps.sum() / size,
        gaps[-10:].sum() / min(size, 10),
        1 - np.count_nonzero(gaps) / size,
        len(set(window.speakers[lately].tolist())),
        len(set(window.threads[lately].tolist())),
    )
    parts = (
        window.traits[window.end],
        signals[:, max(size - 2, 0)][previous],
        signals[:, my_last][last],
        total[room_means] / size,
        my_total[my_means] / (total[_SIGNAL["mine"]] + 1),
        start_total[start_means] / (total[_SIGNAL["starts"]] + 1),
        np.log1p(total[totals]),
        signals[peaks].max(1),
        room,
    )
    return np.concatenate(parts, dtype=np.float32)
