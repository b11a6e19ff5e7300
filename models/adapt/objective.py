"""What a room's network is asked for: to fit the labels, and to stay with the base where there are none."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from models.adapt.evidence import Evidence, fair_weights
from models.adapt.replay import REACHES, Choice
from models.link.encoder import Floats
from models.link.network import Network, softmax

_MIN_ANCHOR = 0.2
_TINY = np.float32(1e-7)
_NEVER = -1e4
_MAX_LOSS = 3.0


class Example(NamedTuple):
    choice: Choice
    weight: float
    """Of its label; zero where it has none."""
    offset: Floats | None
    """For a selective label, each candidate's log odds of getting one, were it the right candidate."""

    @property
    def anchor(self) -> float:
        """The weight of the base network's opinion. A selective label says nothing of how threads start."""
        return 1 if self.offset is not None else 1 - self.weight

    def loss(self, scores: Floats) -> float:
        """The log-loss of the label, plus the divergence from the base network."""
        base = self.choice.base
        loss = self.anchor * base.dot(np.log((base + _TINY) / (softmax(scores) + _TINY)))
        if self.weight:
            loss -= self.weight * np.log(self._as_labelled(scores)[self.choice.right].sum() + _TINY)
        return float(loss)

    def gradient(self, scores: Floats) -> Floats:
        """The gradient of `loss`, with a little more of the base, since a room has few labels."""
        gradient: Floats = (softmax(scores) - self.choice.base) * max(self.anchor, _MIN_ANCHOR)
        if self.weight:
            chances = self._as_labelled(scores)
            gradient += self.weight * (chances - _among_right(self.choice, chances))
        return gradient

    def _as_labelled(self, scores: Floats) -> Floats:
        return softmax(scores if self.offset is None else scores + self.offset)


def losses(network: Network, examples: Sequence[Example]) -> Floats:
    """For comparing networks. They are capped, or a few links that none can find would decide."""
    passes = (network.layers(example.choice.features, example.choice.projections) for example in examples)
    found = [example.loss(layers.scores) for example, layers in zip(examples, passes, strict=True)]
    return np.array(found, np.float32).clip(max=_MAX_LOSS)


def examples_of(choices: Sequence[Choice], evidence: Evidence, offsets: Floats) -> list[Example]:
    labelled = [choice.place for choice in choices if choice.right is not None]
    weights = dict(
        zip(labelled, fair_weights([evidence.labels[place].by for place in labelled]), strict=True)
    )
    return [
        Example(
            choice,
            weights.get(choice.place, 0),
            _offset(choice, offsets) if _is_selective(choice, evidence) else None,
        )
        for choice in choices
    ]


def label_bias(choices: Iterable[Choice], evidence: Evidence) -> Floats:
    """How much likelier a link of each reach is to be labelled, as log odds, by iterative scaling.

    These offsets absorb the labels' bias towards far links, so that the network does not learn it.
    """
    selective = [choice for choice in choices if _is_selective(choice, evidence)]
    offsets = np.zeros(REACHES, np.float32)
    for _ in range(8):
        found, expected = np.ones(REACHES), np.ones(REACHES)
        for choice in selective:
            chances = softmax(np.log(choice.base + _TINY) + _offset(choice, offsets))
            found += np.bincount(choice.reaches, _among_right(choice, chances)[:-1], REACHES)
            expected += np.bincount(choice.reaches, chances[:-1], REACHES)
        offsets += np.log(found / expected).astype(np.float32)
    return offsets


def _is_selective(choice: Choice, evidence: Evidence) -> bool:
    return choice.right is not None and not choice.right[-1] and evidence.is_selective(choice.place)


def _offset(choice: Choice, offsets: Floats) -> Floats:
    return np.append(offsets[choice.reaches], np.float32(_NEVER))


def _among_right(choice: Choice, chances: Floats) -> Floats:
    assert choice.right is not None
    among: Floats = np.where(choice.right, chances + _TINY**2, 0)
    among /= among.sum()
    return among
