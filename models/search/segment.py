"""Entries as arrays in memory: an inverted index of their terms, and their vectors."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from models.search.encoder import WIDTH, Vector, normalised
from models.search.entry import Entry
from models.sentence_encoder import Floats

Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]
_NO_VECTOR = bytes(WIDTH)


class Segment:
    """Each entry is a row. Rows can be erased, but none can be added."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.threads = np.array([each.thread for each in entries], np.int32)
        self.places = np.array([each.place for each in entries], np.int32)
        self.first_times = np.array([each.first_time for each in entries])
        self.last_times = np.array([each.last_time for each in entries])
        self.alive = np.ones(len(entries), bool)
        self.has_vector = np.array([bool(each.vector) for each in entries], bool)
        packed = bytearray().join(each.vector or _NO_VECTOR for each in entries)
        self.vectors = np.frombuffer(packed, np.int8).reshape(-1, WIDTH)
        self._signs = _signs_of(self.vectors).T.copy()
        terms = np.frombuffer(b"".join(each.terms for each in entries), "<u4")
        counts = np.frombuffer(b"".join(each.counts for each in entries), np.uint8)
        numbers = np.arange(len(entries), dtype=np.min_scalar_type(len(entries)))
        rows = np.repeat(numbers, [len(each.counts) for each in entries])
        self.lengths = np.bincount(rows, counts, len(entries)).astype(np.float32)
        order = np.argsort(terms)
        self._rows, self._counts = rows[order], counts[order]
        self._index(terms[order])
        self._holds_erased_terms = False

    def __len__(self) -> int:
        return len(self.alive)

    def postings(self, *terms: int) -> tuple[Rows, NDArray[np.uint8]]:
        """The rows that hold a term, and how often each does."""
        spans = []
        for term in terms:
            at = int(self._terms.searchsorted(np.uint32(term)))
            found = at < len(self._terms) and self._terms[at] == term
            spans.append(slice(*self._starts[at : at + 2]) if found else slice(0))
        rows = np.concatenate([self._rows[span] for span in spans], dtype=np.intp)
        return rows, np.concatenate([self._counts[span] for span in spans])

    def nearest(self, vector: Vector, among: Mask, limit: int) -> Rows:
        """The rows whose signs agree most with the vector's. That is far quicker to count than a cosine."""
        rows = np.flatnonzero(among & self.has_vector)
        if len(rows) <= limit:
            return rows
        distances = np.bitwise_count(self._signs ^ _signs_of(vector)[:, None]).sum(0, np.int16)[rows]
        return rows[np.argpartition(distances, limit)[:limit]]

    def cosines(self, vector: Vector, rows: Rows) -> Floats:
        # Unlike a matrix product, this rounds each row alike wherever it lies, so equal texts tie.
        cosines: Floats = np.einsum("ij,j", normalised(self.vectors[rows]), normalised(vector))
        return cosines

    def erase(self, threads: NDArray[np.int32]) -> None:
        """No search finds these threads any more. Their terms stay in memory until `compact`."""
        if len(rows := np.flatnonzero(self.alive & np.isin(self.threads, threads))):
            self.alive[rows], self.vectors[rows], self._signs[:, rows] = False, 0, 0
            self._holds_erased_terms = True

    def compact(self) -> None:
        if self._holds_erased_terms:
            kept = self.alive[self._rows]
            self._rows, self._counts = self._rows[kept], self._counts[kept]
            self._index(np.repeat(self._terms, np.diff(self._starts))[kept])
            self._holds_erased_terms = False

    def _index(self, terms: NDArray[np.uint32]) -> None:
        """`terms` is sorted, and has the term of each posting."""
        starts = np.flatnonzero(np.append(len(terms) > 0, terms[1:] != terms[:-1]))
        self._terms, self._starts = terms[starts], np.append(starts, len(terms)).astype(np.int32)


def _signs_of(vectors: Vector) -> NDArray[np.uint64]:
    return np.packbits(vectors > 0, axis=-1).view(np.uint64)
