"""How each message in the window relates to the one being placed. "I" is the new message's speaker.

On arrays this short, the cost is in the calls. So operands share a type, constants are arrays, and sums
are dot products.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.link.encoder import MAX_WORDS, WORD_CODES, Floats
from models.link.traits import Traits
from models.link.window import NOBODY, WINDOW, EncodedMessage, Window

Flags = NDArray[np.bool_]


class Ties(NamedTuple):
    """What ties a row to me and to the people whom I talk with."""

    mine: Flags
    by_addressee: Flags
    names_me: Flags
    exchange: Flags
    names_addressee: Flags
    answers_me: Flags
    i_answered: Flags
    by_partner: Flags
    names_partner: Flags


class Amounts(NamedTuple):
    itself: Floats
    earlier: Floats
    distance: Floats
    near: Floats
    age: Floats
    fresh: Floats
    today: Floats
    starts: Floats
    replies: Floats
    cosine: Floats
    overlap: Floats
    rare_overlap: Floats
    alike: Floats
    mine_near: Floats
    mine_fresh: Floats
    by_addressee_near: Floats
    names_me_near: Floats
    exchange_near: Floats


SIGNAL_NAMES = Ties._fields + Amounts._fields + Traits._fields
"""The rows of the matrix that `relate` returns. Its columns are the window's rows, the new message last."""

DISTANCES = np.arange(WINDOW, -1, -1, dtype=np.float32)
_LOG_DISTANCES = np.log1p(DISTANCES)
_ITSELF = (DISTANCES == 0).astype(np.float32)
_EARLIER = 1 - _ITSELF
_NEAR = _EARLIER * 8 / (DISTANCES + 3)
_FRESH, _TODAY = _EARLIER * 24, _EARLIER * 720
_NONE = np.zeros(WINDOW + 1, bool)
_ORDINALS = np.arange(1, MAX_WORDS + 1, dtype=np.uint8)
_ROW_OF_WORD = np.arange(WINDOW).repeat(MAX_WORDS)
_ZERO, _TENTH, _ONE, _THREE, _TWO_MINUTES, _TWO_HOURS, _YEAR = (
    np.array(value, np.float32) for value in (0, 0.1, 1, 3, 12, 720, 3e6)
)
"""Times are in tens of seconds."""
_OUT_OF_SIGHT = np.array(NOBODY)
_TIES, _TRAITS = len(Ties._fields), len(Ties._fields) + len(Amounts._fields)


def log_of_one_plus(values: Floats, out: Floats | None = None) -> Floats:
    """NumPy's own log1p is vectorised only for AVX-512, and is four times slower elsewhere."""
    logs: Floats = np.log(values + _ONE, out=out)
    return logs


def relate(window: Window, incoming: EncodedMessage) -> Floats:
    rows, size = slice(window.start, window.end + 1), window.end + 1 - window.start
    last = slice(-size, None)
    matrix = np.empty((len(SIGNAL_NAMES), size), np.float32)
    matrix[:_TIES] = np.concatenate(_ties(window, incoming, rows)).reshape(_TIES, size)
    ties = Ties(*matrix[:_TIES])
    earlier, near = _EARLIER[last], _NEAR[last]
    waited = (incoming.message.time - window.times[rows]).astype(np.float32)
    waited = np.minimum(np.maximum(waited * _TENTH, _ZERO), _YEAR)
    fresh = _FRESH[last] / (waited + _TWO_MINUTES)
    cosine = window.vectors[rows].dot(incoming.text.vector)
    cosine[-1] = 0
    # Against the room's own level, since everything in a room about one product looks alike.
    alike = np.maximum(cosine - cosine.dot(earlier) / size, _ZERO) * _THREE
    overlap, rare_overlap = _shared_words(window, incoming, size)
    amounts = Amounts(
        itself=_ITSELF[last],
        earlier=earlier,
        distance=_LOG_DISTANCES[last],
        near=near,
        age=log_of_one_plus(waited),
        fresh=fresh,
        today=_TODAY[last] / (waited + _TWO_HOURS),
        starts=window.starts[rows],
        replies=np.minimum(window.replies[rows], _THREE),
        cosine=cosine,
        overlap=overlap,
        rare_overlap=rare_overlap,
        alike=alike * alike,
        mine_near=ties.mine * near,
        mine_fresh=ties.mine * fresh,
        by_addressee_near=ties.by_addressee * near,
        names_me_near=ties.names_me * near,
        exchange_near=ties.exchange * near,
    )
    np.concatenate(amounts, out=matrix[_TIES:_TRAITS].reshape(-1))
    matrix[_TRAITS:] = window.traits[rows].T
    return matrix


def _ties(window: Window, incoming: EncodedMessage, rows: slice) -> Ties:
    people, first_named = window.people[rows], window.first_named[rows]
    me = people[-1:]
    mine = people == me
    mine[-1] = False
    names_me = (first_named == me) | (window.last_named[rows] == me)
    by_addressee = names_addressee = by_partner = names_partner = _NONE[: len(mine)]
    for named in incoming.addressees:
        by_addressee = by_addressee | (people == hash(named.sender))
        names_addressee = names_addressee | (first_named == hash(named.sender))
    my_rows = mine.nonzero()[0]
    # My partner is whom I named last.
    for partner in reversed(first_named.take(my_rows).tolist()):
        if partner != NOBODY:
            by_partner, names_partner = people == partner, first_named == partner
            break

    # A parent that is out of sight is taken for the new message itself, which is nobody's.
    parents = np.maximum(window.parents[rows] - window.start, _OUT_OF_SIGHT)
    answers_me = mine.take(parents) > mine
    i_answered = np.zeros(len(mine), bool)
    i_answered.put(parents.take(my_rows), True)
    i_answered[-1] = False
    i_answered = i_answered > mine
    return Ties(
        mine=mine,
        by_addressee=by_addressee,
        names_me=names_me,
        exchange=names_me | answers_me | i_answered,
        names_addressee=names_addressee,
        answers_me=answers_me,
        i_answered=i_answered,
        by_partner=by_partner,
        names_partner=names_partner,
    )


def _shared_words(window: Window, incoming: EncodedMessage, size: int) -> tuple[Floats, Floats]:
    """Words in common, weighed by their rarity in chat at large, and by their rarity in this room."""
    rarities = incoming.text.rarities
    if not rarities:
        return (np.zeros(size, np.float32),) * 2
    ordinal_of = np.zeros(WORD_CODES, np.uint8)
    ordinal_of.put(list(rarities), _ORDINALS)
    ordinals = ordinal_of.take(window.words[window.start : window.end].reshape(-1), mode="wrap")
    hits = ordinals.astype(bool).nonzero()[0]
    words, rows = ordinals.take(hits).astype(np.intp), _ROW_OF_WORD.take(hits)
    uses = np.bincount(words).tolist()
    general = [0.0, *[0.1 * rarity for rarity in rarities.values()]]
    local = [3 * weight * weight / (count + 1) for weight, count in zip(general, uses, strict=False)]
    overlap = np.bincount(rows, np.array(general).take(words), size).astype(np.float32)
    rare_overlap = np.bincount(rows, np.array(local).take(words), size).astype(np.float32)
    return log_of_one_plus(overlap), log_of_one_plus(rare_overlap)
