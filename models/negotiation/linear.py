"""Linear classifiers over named features, as they are served and stored."""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import repeat
from math import exp
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Feature = Hashable
"""A string, or a flat tuple of strings, integers and truth values."""

_UNKNOWN = repeat(0)
_sum = np.add.reduce


class Linear:
    """A row of weights for each feature. Unknown features weigh nothing."""

    def __init__(self, features: Sequence[Feature], weights: Floats) -> None:
        if len(features) != len(weights):
            raise ValueError("a classifier's features do not match its weights")
        self.features = features
        self._weights = np.zeros((1 + len(weights), *weights.shape[1:]), np.float32)
        self._weights[1:] = weights
        self._row = {feature: row for row, feature in enumerate(features, 1)}.get

    def total(self, features: Iterable[Feature]) -> Floats:
        """The sum of the features' rows, each counted once."""
        total: Floats = _sum(self._weights.take([*{*map(self._row, features, _UNKNOWN)}], 0))
        return total

    def totals(self, features: Iterable[Feature], count: int) -> Floats:
        """The sums for `count` examples, whose equally many features follow each other."""
        rows = self._weights.take([*map(self._row, features, _UNKNOWN)], 0)
        totals: Floats = _sum(rows.reshape(count, -1, rows.shape[1]), 1)
        return totals

    def tensors(self, name: str) -> dict[str, NDArray[Any]]:
        features = np.frombuffer(json.dumps(self.features, separators=(",", ":")).encode(), np.uint8)
        return {f"{name}.features": features, f"{name}.weights": self._weights[1:]}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, NDArray[Any]], name: str) -> "Linear":
        features = json.loads(tensors[f"{name}.features"].tobytes())
        return cls([f if isinstance(f, str) else tuple(f) for f in features], tensors[f"{name}.weights"])


def sigmoid(score: float) -> float:
    return 1 / (1 + exp(-score)) if score > -50 else 0.0


def softmax(a: float, b: float, c: float, d: float) -> list[float]:
    """Over the four moves. For so few numbers, plain Python is several times as quick as NumPy."""
    top = max(a, b, c, d)
    a, b, c, d = exp(a - top), exp(b - top), exp(c - top), exp(d - top)
    total = a + b + c + d
    return [a / total, b / total, c / total, d / total]
