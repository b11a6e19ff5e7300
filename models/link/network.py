"""The feed-forward scorer's arithmetic in NumPy. Its torch twin is `models.training.link_network`."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from models.errors import UnbraidError
from models.link.encoder import MOST_CUES, Encoded, Floats
from models.link.features import CONTEXT_NAMES, PAIR_NAMES, Features

_ONES = np.ones(MOST_CUES, np.float32)
_METADATA = {"format": "unbraid-link-1", "features": " ".join(PAIR_NAMES + CONTEXT_NAMES)}


class Network:
    """Scores each candidate from its features, both messages' projected text, and their product."""

    def __init__(self, arrays: Mapping[str, Floats]) -> None:
        self.arrays = arrays
        self.projection_width = len(arrays["openers"][0])

    @classmethod
    def load(cls, path: Path) -> "Network":
        with safe_open(path, "numpy") as file:  # type: ignore[no-untyped-call,unused-ignore]
            if file.metadata() != {"unbraid": str(_METADATA)}:
                raise UnbraidError(f"{path} was trained on other features. Run `unbraid train` again.")
            return cls({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118

    def save(self, path: Path) -> None:
        save_file(dict(self.arrays), path, {"unbraid": str(_METADATA)})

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
        shared = np.concatenate((features.context, own, wording)).dot(weights["context"])
        shared += weights["bias_1"]
        inputs = np.concatenate((features.pairs.T, projections, projections * own), axis=1)
        hidden = inputs.dot(weights["layer_1"])
        hidden += shared
        hidden = np.maximum(hidden, 0, out=hidden).dot(weights["layer_2"])
        hidden += weights["bias_2"]
        scores = np.maximum(hidden, 0, out=hidden).dot(weights["score"])
        odds: Floats = np.exp(scores - scores.max())
        odds /= odds.sum()
        return odds
