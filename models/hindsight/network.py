"""The second pass's network in NumPy. `models.research.training` has the same in torch."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from models.hindsight.features import FACTS, SIGNALS, Choices
from models.link.encoder import Floats
from models.link.network import softmax


class HindsightNetwork:
    """Encodes each message that is read, sums those of each choice, and scores that beside the branch."""

    def __init__(self, arrays: Mapping[str, Floats]) -> None:
        self.arrays = arrays

    @classmethod
    def load(cls, path: Path) -> "HindsightNetwork":
        """Traits that were added after the training come last, and weigh zero."""
        arrays = load_file(path)
        added = SIGNALS - len(arrays["signals"])
        if added < 0 or len(arrays["facts"]) != FACTS:
            raise ValueError(f"{path.name} was trained on other features")
        return cls(arrays | {"signals": np.pad(arrays["signals"], ((0, added), (0, 0)))})

    def save(self, path: Path) -> None:
        save_file(dict(self.arrays), path)

    def probabilities(self, choices: Choices) -> Floats:
        weights, pools = self.arrays, choices.pools
        encoded = np.maximum(choices.signals.dot(weights["signals"]) + weights["signals_bias"], 0)
        pooled = np.log(pools.reshape(-1, len(encoded)).dot(encoded) + 1).reshape(len(pools), -1)
        first = pooled.dot(weights["threads"])
        first[0] = 0
        first += pooled[0].dot(weights["branch"]) + weights["branch_bias"]
        first += choices.facts.dot(weights["facts"])
        second = np.maximum(first, 0).dot(weights["second"]) + weights["second_bias"]
        return softmax(np.maximum(second, 0).dot(weights["score"]))
