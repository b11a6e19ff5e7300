"""How each message in the window relates to the one being placed. "I" is the new message's speaker."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.link.encoder import MOST_WORDS, WORD_CODES, Floats
from models.link.traits import Traits
from models.link.window import WINDOW, Arrival, Window

Row = NDArray[Any]


class Signals(NamedTuple):
    """Each has a value for every row of the window, the new message's own last."""

    itself: Row
    distance: Row
    near: Row
    age: Row
    fresh: Row
    today: Row
    earlier: Row
    starts: Row
    mine: Row
    mine_near: Row
    mine_fresh: Row
    by_addressee: Row
    by_addressee_near: Row
    names_me: Row
    names_me_near: Row
    names_addressee: Row
    answers_me: Row
    i_answered: Row
    by_partner: Row
    names_partner: Row
    exchange: Row
    exchange_near: Row
    cosine: Row
    alike: Row
    overlap: Row
    rare_overlap: Row


SIGNAL_NAMES = Signals._fields + Traits._fields
"""The rows of the matrix that `relate` returns."""

DISTANCES = np.arange(WINDOW, -1, -1, dtype=np.float32)
_LOG_DISTANCES = np.log1p(DISTANCES)
_ITSELF = (DISTANCES == 0).astype(np.float32)
_EARLIER = 1 - _ITSELF
_NEAR = _EARLIER * 8 / (DISTANCES + 3)
_ORDINALS = np.arange(1, MOST_WORDS + 1, dtype=np.uint8)
_YEAR = 3e7


def relate(window: Window, arrival: Arrival) -> Floats:
    """A matrix of `SIGNAL_NAMES` by rows of the window."""
    rows = slice(window.start, window.end + 1)
    last = slice(window.start - window.end - 1, None)
    earlier, near = _EARLIER[last], _NEAR[last]
    speakers, first_named, last_named = (
        window.speakers[rows],
        window.first_named[rows],
        window.last_named[rows],
    )
    seconds = np.minimum(np.maximum(arrival.message.time - window.times[rows], 0), _YEAR).astype(np.float32)
    fresh = earlier * 240 / (seconds + 120)

    me = speakers[-1]
    mine = speakers == me
    mine[-1] = False
    names_me = (first_named == me) | (last_named == me)
    by_addressee = names_addressee = np.zeros(len(mine), bool)
    for named in arrival.addressees:
        by_addressee = by_addressee | (speakers == hash(named.sender))
        names_addressee = names_addressee | (first_named == hash(named.sender))

    # A parent that is out of sight is taken for the new message itself, which is nobody's.
    parents = window.parents[rows] - window.start
    parents[parents < 0] = -1
    others = ~mine
    answers_me = mine[parents] & others
    i_answered = np.zeros(len(mine), bool)
    i_answered[parents[mine]] = True
    i_answered &= others
    i_answered[-1] = False
    exchange = names_me | answers_me | i_answered
    named_by_me = first_named[mine & (first_named != -1)]
    partner = named_by_me[-1] if len(named_by_me) else me

    cosine = window.vectors[rows].dot(arrival.text.vector) * earlier
    # Against the room's own level, since everything in a room about one product looks alike.
    alike = np.maximum(cosine - float(cosine.sum()) / len(cosine), 0) * 3
    alike *= alike
    overlap, rare_overlap = _shared_words(window, arrival)
    signals = Signals(
        itself=_ITSELF[last],
        distance=_LOG_DISTANCES[last],
        near=near,
        age=np.log1p(seconds * 0.1),
        fresh=fresh,
        today=earlier * 7200 / (seconds + 7200),
        earlier=earlier,
        starts=window.starts[rows],
        mine=mine,
        mine_near=mine * near,
        mine_fresh=mine * fresh,
        by_addressee=by_addressee,
        by_addressee_near=by_addressee * near,
        names_me=names_me,
        names_me_near=names_me * near,
        names_addressee=names_addressee,
        answers_me=answers_me,
        i_answered=i_answered,
        by_partner=(speakers == partner) & others,
        names_partner=first_named == partner,
        exchange=exchange,
        exchange_near=exchange * near,
        cosine=cosine,
        alike=alike,
        overlap=overlap,
        rare_overlap=rare_overlap,
    )
    matrix = np.empty((len(SIGNAL_NAMES), len(mine)), np.float32)
    np.concatenate(signals, out=matrix[: len(signals)].reshape(-1))
    matrix[len(signals) :] = window.traits[rows].T
    return matrix


def _shared_words(window: Window, arrival: Arrival) -> tuple[Row, Row]:
    """Words in common, weighed by their rarity in chat at large, and by their rarity in this room."""
    rarities, size = arrival.text.rarities, window.end + 1 - window.start
    ordinal_of = np.zeros(WORD_CODES, np.uint8)
    ordinal_of[window.words[window.end, : len(rarities)]] = _ORDINALS[: len(rarities)]
    ordinals = ordinal_of.take(window.words[window.start : window.end].reshape(-1))
    hits = (ordinals != 0).nonzero()[0]
    words, rows = ordinals[hits].astype(np.intp), hits // MOST_WORDS
    weights = np.array([0, *rarities.values()])[words] * 0.1
    uses = np.bincount(words)[words]
    overlap = np.bincount(rows, weights, size)
    rare_overlap = np.bincount(rows, weights * weights * 3 / (uses + 1), size)
    return np.log1p(overlap), np.log1p(rare_overlap)
