"""Turns the tagger's scores into probabilities that hold in rooms it was not trained on."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from models.sentence_encoder import Floats
from models.summary.values import Category


class AnswerEvidence(NamedTuple):
    """What tells whether the best answer is right. Both are log odds."""

    is_answer: float
    thread_is_answered: float


@dataclass(frozen=True)
class Calibration:
    category_scale: float = 1.0
    category_offsets: Sequence[float] = (0.0,) * len(Category)
    answer_weights: Sequence[float] = (1.0, 0.0)
    answer_offset: float = 0.0

    def __post_init__(self) -> None:
        sizes = len(self.category_offsets), len(self.answer_weights)
        if sizes != (len(Category), len(AnswerEvidence._fields)):
            raise ValueError("it has the wrong number of weights")

    @classmethod
    def load(cls, path: Path) -> "Calibration":
        return cls(**json.loads(path.read_bytes()))

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=2) + "\n")

    def categories(self, scores: Floats) -> dict[Category, float]:
        logits = self.category_scale * scores.astype(np.float64) + self.category_offsets
        return dict(zip(Category, np.exp(logits - np.logaddexp.reduce(logits)).tolist(), strict=True))

    def confidence(self, evidence: AnswerEvidence) -> float:
        """Below 1, which stands for a person's choice."""
        logit = np.dot(self.answer_weights, evidence) + self.answer_offset
        return min(round(float(np.exp(-np.logaddexp(0, -logit))), 3), 0.99)
