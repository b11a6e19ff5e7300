"""Ranks exchanges by BM25 and by the cosine of their vectors together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.search.encoder import SearchEncoder, Vector
from models.search.segment import Mask, Rows, Segment
from models.search.terms import query_words, term_of
from models.sentence_encoder import Floats

_K1, _B = 2.0, 0.75
_WORDS_WEIGHT = 0.5
_LATER_QUESTION_WEIGHT = 0.85
_CANDIDATES = 1000
"""In each segment, this many of the best by words and this many by meaning are scored in full."""
_LEAST_COVERAGE = 0.55
"""An exchange with this share of the query's words is found, whatever its score."""
_LEAST_SCORE, _LEAST_WITHOUT_WORDS, _LEAST_FOR_ONE_WORD = 0.33, 0.35, 0.6
"""The score needed with some of the words, with none, and with none of a query that is a single word."""
_STRONG_SCORE, _STRONG_WITH_WORDS, _STRONG_COVERAGE = 0.63, 0.45, 0.9
_SHARE_OF_BEST = 0.4


@dataclass(frozen=True, slots=True)
class Query:
    terms: tuple[int, ...]
    vector: Vector | None
    """None where only the words can be compared."""
    completions: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    """For a term that is only the start of a word, the terms that stand in for it."""

    @classmethod
    def of(cls, text: str, encoder: SearchEncoder) -> "Query":
        words = query_words(text)
        vector = encoder.encode(text) if encoder.understands(words) else None
        return cls(tuple(dict.fromkeys(map(term_of, words))), vector)


class Scope(NamedTuple):
    """The rows of a segment that take part in a search."""

    segment: Segment
    visible: Mask
    """Only these count for how rare a word is, so that hidden words change no result."""
    wanted: Mask
    """Those of the visible rows that may be found."""


class Match(NamedTuple):
    thread: int
    place: int
    """The place of the thread's best exchange."""
    score: float
    """It does not depend on the size of the room, so the matches of several rooms can be merged."""
    weak: bool
    pasted_from: int | None = None
    """The position of a message that holds the whole query, word for word."""


def holding_all(terms: Sequence[int], scopes: Sequence[Scope], limit: int) -> list[int]:
    """The wanted threads with an exchange that holds all the terms, the shortest exchanges first."""
    found = []
    for segment, _, wanted in scopes:
        held = np.zeros(len(segment), np.uint8)
        for term in terms:
            held[segment.postings(term)[0]] += 1
        rows = np.flatnonzero(wanted & (held == len(terms)))
        found.append(np.stack([-segment.threads[rows], segment.lengths[rows].astype(np.int32)]))
    keys = np.concatenate(found, 1)
    return list(dict.fromkeys((-keys[0, np.lexsort(keys)[:limit]]).tolist()))


def rank(query: Query, scopes: Sequence[Scope], limit: int) -> list[Match]:
    """The best exchange of each thread, the best first. What hardly matches is left out."""
    if not (total := sum(int(scope.visible.sum()) for scope in scopes)):
        return []
    mean_length = max(sum(each.segment.lengths[each.visible].sum(dtype=float) for each in scopes) / total, 1)
    alternatives = [query.completions.get(term, (term,)) for term in query.terms]
    postings = [[scope.segment.postings(*terms) for terms in alternatives] for scope in scopes]
    frequencies = np.sum(
        [[scope.visible[rows].sum() for rows, _ in own] for scope, own in zip(scopes, postings, strict=True)],
        0,
    )
    rarities = np.log(1 + (total - frequencies + 0.5) / (frequencies + 0.5))
    by_meaning_alone = _LEAST_WITHOUT_WORDS if len(query.terms) > 1 else _LEAST_FOR_ONE_WORD
    weights, parts = (rarities / rarities.sum()).tolist(), []
    for (segment, _, wanted), own in zip(scopes, postings, strict=True):
        bm25, coverage = _by_words(segment, weights, own, float(mean_length))
        rows, scores = _scored(query, segment, wanted, bm25)
        columns = segment.threads[rows], segment.places[rows], scores, coverage[rows]
        enough = scores >= np.where(coverage[rows] > 0, _LEAST_SCORE, by_meaning_alone)
        parts.append(np.stack(columns, 1)[enough | (coverage[rows] >= _LEAST_COVERAGE)])
    found = np.concatenate(parts)
    # Of equal matches the latest comes first.
    found = found[np.lexsort((found[:, 1], -found[:, 0], -found[:, 2]))]
    best = found[np.sort(np.unique(found[:, 0], return_index=True)[1])][:limit]
    # A long exchange holds a few everyday words by chance, so they count only if its meaning is near too.
    with_all_words = _STRONG_WITH_WORDS if query.vector is not None and len(query.terms) > 1 else 0
    return near_the_best(
        [
            Match(
                int(thread),
                int(place),
                score,
                score < (with_all_words if share >= _STRONG_COVERAGE else _STRONG_SCORE),
            )
            for thread, place, score, share in best.tolist()
        ]
    )


def near_the_best(matches: Sequence[Match]) -> list[Match]:
    """Leaves out weak matches that are far behind the first one."""
    return [each for each in matches if not each.weak or each.score >= _SHARE_OF_BEST * matches[0].score]


def _by_words(
    segment: Segment,
    weights: Sequence[float],
    postings: Sequence[tuple[Rows, NDArray[np.uint8]]],
    mean_length: float,
) -> tuple[Floats, Floats]:
    """Each row's BM25 score, and the share of the query's words that it holds, weighted by their rarity."""
    bm25, coverage = np.zeros((2, len(segment)), np.float32)
    saturation = _K1 * (1 - _B + _B * segment.lengths / mean_length)
    for weight, (rows, counts) in zip(weights, postings, strict=True):
        bm25[rows] += weight * (counts / (counts + saturation[rows]))
        coverage[rows] += weight
    return bm25, coverage


def _scored(query: Query, segment: Segment, wanted: Mask, bm25: Floats) -> tuple[Rows, Floats]:
    rows = np.flatnonzero(wanted & (bm25 > 0))
    if len(rows) > _CANDIDATES:
        rows = rows[np.argpartition(-bm25[rows], _CANDIDATES)[:_CANDIDATES]]
    # Without a vector, the words stand in for the meaning.
    meaning = bm25[rows]
    if query.vector is not None:
        rows = np.union1d(rows, segment.nearest(query.vector, wanted, _CANDIDATES))
        meaning = np.where(segment.has_vector[rows], segment.cosines(query.vector, rows), bm25[rows])
    scores = meaning + _WORDS_WEIGHT * bm25[rows]
    return rows, scores * np.where(segment.places[rows] > 0, _LATER_QUESTION_WEIGHT, 1)
