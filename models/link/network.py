"""The feed-forward scorer's arithmetic in NumPy. `models.research.training` has the same in torch."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from models.errors import UnbraidError
from models.link.encoder import MAX_CUES, Encoded, Floats
from models.link.features import CANDIDATES, CONTEXT_NAMES, PAIR_NAMES, Features

_ONES = np.ones(max(MAX_CUES, CANDIDATES), np.float32)
_ZEROS = np.zeros(CANDIDATES * 1024, np.float32)
_HEADER = "{{'format': 'unbraid-link-1', 'features': '{}'}}"
"""The file's metadata, which names the features that its weights are for."""
_FEATURES_IN_HEADER = re.compile(r"\{'format': 'unbraid-link-1', 'features': '([^']*)'\}")


class Network:
    """Scores each candidate from its features, both messages' projected text, and their product."""

    def __init__(self, arrays: Mapping[str, Floats]) -> None:
        self.arrays = arrays
        self.projection_width = len(arrays["projections"])

    @classmethod
    def load(cls, path: Path) -> "Network":
        """Weights from an earlier version work as they did: a feature that they do not name weighs zero."""
        try:
            with safe_open(path, "np") as file:
                header = _FEATURES_IN_HEADER.fullmatch((file.metadata() or {}).get("unbraid", ""))
            if header is None or not set(header[1].split()) <= {*PAIR_NAMES, *CONTEXT_NAMES}:
                raise ValueError("it was trained on other features")
            arrays = load_file(path)
            return cls(arrays | _widened(arrays, header[1].split()))
        except (SafetensorError, KeyError, ValueError) as error:
            raise UnbraidError(f"Cannot use {path}: {error}. Run `unbraid train` again.") from error

    def save(self, path: Path) -> None:
        header = _HEADER.format(" ".join(PAIR_NAMES + CONTEXT_NAMES))
        path.write_bytes(save(dict(self.arrays), {"unbraid": header}))

    def project(self, text: Encoded) -> Floats:
        """Done once for each message."""
        projection: Floats = np.tanh(
            text.vector.dot(self.arrays["text"]) + self.arrays["openers"][text.ranks[0]]
        )
        return projection

    def probabilities(self, features: Features, projections: Floats) -> Floats:
        """One for each candidate. The last candidate is the message itself."""
        weights, own = self.arrays, projections[-1]
        wording = _ONES[: len(features.cues)].dot(weights["cues"].take(features.cues, 0))
        shared = np.concatenate((features.context, own, wording))
        bias = shared.dot(weights["context"])
        bias += weights["bias_1"]
        # Weighing the product with my projection, and adding the weights, saves a third of the arithmetic.
        of_text = weights["products"] * own[:, None]
        of_text += weights["projections"]
        first = features.pairs.T.dot(weights["pairs"])
        first += projections.dot(of_text)
        first += bias
        second = _rectified(first).dot(weights["layer_2"])
        second += weights["bias_2"]
        return softmax(_rectified(second).dot(weights["score"]))


def _widened(arrays: Mapping[str, Floats], names: Sequence[str]) -> dict[str, Floats]:
    """The first layer's weights with a row for each of today's features, in today's order."""
    widened = {}
    for key, today in (("pairs", PAIR_NAMES), ("context", CONTEXT_NAMES)):
        places = [today.index(name) for name in names if name in today]
        stored = arrays[key]
        weights = np.zeros((len(today), stored.shape[1]), stored.dtype)
        weights[places] = stored[: len(places)]
        # In the context's weights, the rows for the message's text follow those for its features.
        widened[key] = np.concatenate((weights, stored[len(places) :]))
    return widened


def softmax(scores: Floats) -> Floats:
    odds: Floats = np.exp(scores - scores[scores.argmax()])
    odds /= odds.dot(_ONES[: len(odds)])
    return odds


def _rectified(layer: Floats) -> Floats:
    """In place. Against an array, since NumPy has no vectorised maximum against a number."""
    flat = layer.reshape(-1)
    np.maximum(flat, _ZEROS[: len(flat)], out=flat)
    return layer
