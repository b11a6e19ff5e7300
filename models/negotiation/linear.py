"""Linear classifiers over named features, as they are served and stored."""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from math import exp
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Feature = Hashable
"""A string, or a flat tuple of strings, integers and truth values."""


class Linear:
    """A row of weights for each feature. Unknown features weigh nothing."""

    def __init__(self, features: Sequence[Feature], weights: Floats) -> None:
        if len(features) != len(weights):
            raise ValueError("a classifier's features do not match its weights")
        self.features = features
        self.weights = np.zeros((len(weights) + 1, *weights.shape[1:]), np.float32)
        self.weights[:-1] = weights
        self._row = {feature: row for row, feature in enumerate(features)}.get

    def rows(self, features: Iterable[Feature]) -> list[int]:
        row = self._row
        return [row(feature, -1) for feature in features]

    def total(self, features: Iterable[Feature]) -> Floats:
        total: Floats = np.add.reduce(self.weights.take(self.rows(features), 0))
        return total

    def tensors(self, name: str) -> dict[str, NDArray[Any]]:
        features = np.frombuffer(json.dumps(self.features, separators=(",", ":")).encode(), np.uint8)
        return {f"{name}.features": features, f"{name}.weights": self.weights[:-1]}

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
