"""The candidates of a message and their features: the one definition, for serving and training.

A feature is a signal read at an anchor ("thread_last.age"), or summed over a scope ("in_thread.mine").
Weights name their features, so one may be added anywhere, but none may be renamed or removed.
"""

from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.link.encoder import Floats, cues_of
from models.link.signals import DISTANCES, SIGNAL_NAMES, log_of_one_plus, relate
from models.link.traits import Traits
from models.link.window import SLOTS, WINDOW, EncodedMessage, Window

CANDIDATES = 32
"""At most this many, the message itself among them."""

Rows = NDArray[np.intp]

_ANCHORS = {
    "candidate": " ".join(name for name in SIGNAL_NAMES if not name.endswith(("_near", "_fresh", "earlier"))),
    "thread_first": "distance age starts mine by_addressee cosine rare_overlap length asks question_mark",
    "thread_last": "distance age mine by_addressee names_me cosine length gives asks acknowledges thanks"
    " starts ends_asking",
    "my_last_in_thread": "itself replies distance age cosine gives asks thanks acknowledges starts length",
    "speaker_last": "distance age names_me addressed replies",
    "starter_last": "distance age starts cosine asks acknowledges thanks",
}
_SCOPES = {
    "in_thread": "earlier near fresh today mine mine_near mine_fresh by_addressee by_addressee_near names_me "
    "names_me_near names_addressee by_partner exchange_near alike overlap rare_overlap gives asks thanks",
    "by_speaker": "earlier fresh starts names_me names_me_near names_addressee exchange exchange_near asks",
    "since": "starts mine by_addressee names_me exchange",
    "in_thread_since": "earlier mine by_addressee names_me gives",
    "by_speaker_since": "earlier names_me addressed",
}
_PATTERNS = (
    "direct_answer",
    "clarifying_question",
    "further_detail",
    "follow_up_question",
    "asks_after_thanks",
)
_ROOM_MEANS = "age addressed length asks cosine"
_MY_MEANS = "starts addressed length asks link cosine"
_START_MEANS = "length asks"
_TOTALS = "earlier fresh today mine mine_near mine_fresh names_me names_me_near by_addressee exchange_near"
_PEAKS = "cosine overlap rare_overlap"
_PREVIOUS = "age mine names_me length asks thanks"
_MY_LAST = "itself replies distance age starts cosine addressed asks thanks acknowledges length"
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
_TOTALLED = _rows("earlier mine starts")
_MEANS = (_ROOM_MEANS, _MY_MEANS, _START_MEANS)
_MEAN_OVER = np.array([place for place, names in enumerate(_MEANS) for _ in names.split()])
_MEAN_SUMS = _MEAN_OVER * len(SIGNAL_NAMES) + _rows(" ".join(_MEANS))
_MEAN_COUNTS = _MEAN_OVER * len(SIGNAL_NAMES) + _SIGNAL["earlier"]
_PREVIOUS_ROWS, _MY_LAST_ROWS, _TOTAL_ROWS = map(_rows, (_PREVIOUS, _MY_LAST, _TOTALS))
_PEAK_ROWS = _rows(_PEAKS).tolist()
_AFTER = np.triu(np.ones((WINDOW + 1, WINDOW + 1), bool), 1)
_ROW_NUMBERS = np.arange(WINDOW + 1)
_ONE, _TENTH = np.array(1, np.float32), np.array(0.1, np.float32)

# How many times nearer a message seems, in the choice of candidates, for each of these signals.
_PULL = np.zeros(len(SIGNAL_NAMES), np.float32)
_PULL[_rows("itself earlier mine by_addressee names_me rare_overlap alike starts")] = 1, 1, 2, 5, 3, 3, 1, 2
_THREAD_END_PULL = np.array(3, np.float32)


class Features(NamedTuple):
    rows: Rows
    """The candidates' rows in the window, oldest first. The last is the message itself."""
    pairs: Floats
    """`PAIR_NAMES` by candidates."""
    context: Floats
    """`CONTEXT_NAMES`, the same for every candidate."""
    cues: list[int]


def features_of(window: Window, incoming: EncodedMessage) -> Features:
    """The features of the message that was written into the window's last row."""
    signals = relate(window, incoming)
    size = signals.shape[1]
    rows = _ROW_NUMBERS[:size]
    threads = window.threads[window.start : window.end + 1]
    speakers = window.speakers[window.start : window.end + 1]
    thread_slots = threads.astype(np.intp)
    thread_ends = _last_rows(thread_slots, rows, size).take(thread_slots)
    chosen = _candidates(signals, thread_ends)
    their_threads, their_speakers = threads.take(chosen), speakers.take(chosen)
    pairs = np.empty((len(PAIR_NAMES), len(chosen)), np.float32)

    in_thread, by_speaker = their_threads[:, None] == threads, their_speakers[:, None] == speakers
    since = _AFTER.take(chosen, 0)[:, :size]
    scopes = in_thread, by_speaker, since, in_thread & since, by_speaker & since
    summed = signals.take(_SUMMED, 0)
    summed[:, -1] = 0
    sums = pairs[len(_ANCHORED) : -len(_PATTERNS)]
    for scope, part in zip(scopes, _SCOPE_PARTS, strict=True):
        summed[part].dot(scope.astype(np.float32).T, out=sums[part])
    log_of_one_plus(sums, sums)

    my_rows = by_speaker[-1, :-1].nonzero()[0]
    speaker_last = _last_rows(speakers[:-1], rows, size).take(their_speakers)
    thread_starts = _last_rows(thread_slots[::-1], rows[::-1], size).take(thread_slots)
    by_starter = (speakers == speakers.take(thread_starts)).nonzero()[0]
    anchors = (
        chosen,
        thread_starts.take(chosen),
        thread_ends.take(chosen),
        _last_rows(thread_slots.take(my_rows), my_rows, size).take(their_threads),
        speaker_last,
        _last_rows(thread_slots.take(by_starter), by_starter, size).take(their_threads),
    )
    indices = np.concatenate(anchors).reshape(len(_ANCHORS), -1).take(_ANCHOR_OF, 0)
    indices += _anchored_offsets(size)
    signals.take(indices, out=pairs[: len(_ANCHORED)], mode="wrap")

    _write_patterns(pairs, incoming.traits)
    context = _context(window, signals, int(speaker_last[-1]))
    return Features(chosen + window.start, pairs, context, cues_of(incoming.text.ranks))


@lru_cache(maxsize=WINDOW + 1)
def _anchored_offsets(size: int) -> Rows:
    """Where each anchored signal's row begins in the flattened matrix, for each candidate."""
    return (_ANCHORED * size).repeat(CANDIDATES if size > WINDOW else 1, 1)


def _last_rows(slots: NDArray[np.integer], rows: Rows, size: int) -> Rows:
    """For each slot the last of `rows` that has it, or else the message itself."""
    lasts = np.empty(SLOTS, np.intp)
    lasts.fill(size - 1)
    lasts.put(slots, rows)
    return lasts


def _candidates(signals: Floats, thread_ends: Rows) -> Rows:
    """The nearest messages, where a thread's ends and related messages count as nearer than they are."""
    size = len(thread_ends)
    if size <= CANDIDATES:
        return _ROW_NUMBERS[:size]
    pull = _PULL.dot(signals)
    pull.put(thread_ends, pull.take(thread_ends) + _THREAD_END_PULL)
    chosen: Rows = (DISTANCES[-size:] / pull).argpartition(CANDIDATES)[:CANDIDATES]
    chosen.sort()
    return chosen


def _write_patterns(pairs: Floats, message: Traits) -> None:
    """How well the message would continue each of the interaction patterns of Jiang et al. (2021, §5.1)."""
    asked, asks = pairs[_PAIR["thread_first.asks"]], pairs[_PAIR["candidate.asks"]]
    i_asked = asked * pairs[_PAIR["thread_first.mine"]]
    could_help = (asked - i_asked) * asks
    said_to_me = i_asked - i_asked * pairs[_PAIR["candidate.mine"]]
    i_give, i_ask = np.array(message.gives, np.float32), np.array(message.asks, np.float32)
    np.multiply(could_help, i_give, out=pairs[_PAIR["pattern.direct_answer"]])
    np.multiply(could_help, i_ask, out=pairs[_PAIR["pattern.clarifying_question"]])
    np.multiply(said_to_me * asks, i_give, out=pairs[_PAIR["pattern.further_detail"]])
    told = said_to_me * pairs[_PAIR["candidate.gives"]]
    np.multiply(told, i_ask, out=pairs[_PAIR["pattern.follow_up_question"]])
    np.multiply(
        pairs[_PAIR["my_last_in_thread.thanks"]], i_ask, out=pairs[_PAIR["pattern.asks_after_thanks"]]
    )


def _context(window: Window, signals: Floats, my_last: int) -> Floats:
    """The message, its speaker's habits, and the kind of room."""
    size = signals.shape[1]
    totals = signals.take(_TOTALLED, 0).dot(signals.T)
    times = window.times[window.start : window.end + 1]
    gaps = log_of_one_plus(np.abs(times[1:] - times[:-1]).astype(np.float32) * _TENTH)
    lately = slice(max(window.start, window.end - 20), window.end)
    peaks_and_room = (
        *[(row := signals[peak])[row.argmax()] for peak in _PEAK_ROWS],
        np.add.reduce(gaps) / size,
        sum(gaps[-10:].tolist()) / min(size, 10),
        1 - np.count_nonzero(times[1:] != times[:-1]) / size,
        len(set(window.speakers[lately].tobytes())),
        len(set(window.threads[lately].tobytes())),
    )
    parts = (
        window.traits[window.end],
        signals[:, max(size - 2, 0)][_PREVIOUS_ROWS],
        signals[:, my_last][_MY_LAST_ROWS],
        totals.take(_MEAN_SUMS) / (totals.take(_MEAN_COUNTS) + _ONE),
        np.log1p(totals.take(_TOTAL_ROWS)),
        np.array(peaks_and_room, np.float32),
    )
    return np.concatenate(parts)
