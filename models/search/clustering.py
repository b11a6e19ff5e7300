"""Groups questions that mean the same."""

import numpy as np

from models.search.encoder import Vector, normalised

_LEAST_SIMILARITY = 0.66
_BLOCK = 500


def repeated(vectors: Vector, limit: int) -> list[list[int]]:
    """The largest groups of rows, each around one row and in order of closeness to it. No row is in two."""
    floats = normalised(vectors)
    near = np.zeros((len(floats), (len(floats) + 7) // 8), np.uint8)
    for start in range(0, len(floats), _BLOCK):
        near[start : start + _BLOCK] = np.packbits(
            floats[start : start + _BLOCK] @ floats.T >= _LEAST_SIMILARITY, 1
        )
    sizes, free = np.bitwise_count(near).sum(1, np.int64), np.ones(len(floats), bool)
    groups: list[list[int]] = []
    while len(groups) < limit and (sizes * free).max(initial=0) > 1:
        centre = int((sizes * free).argmax())
        rows = np.flatnonzero(np.unpackbits(near[centre], count=len(floats)) & free)
        groups.append(rows[np.argsort(-floats[rows] @ floats[centre], kind="stable")].tolist())
        free[rows] = False
        sizes -= np.unpackbits(near[rows], 1, len(floats)).sum(0, np.int64)
    return groups
