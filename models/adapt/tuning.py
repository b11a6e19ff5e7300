"""Tunes the link network's layers in NumPy. The word tables stay, so it learns no word or name."""

from collections.abc import Sequence

import numpy as np

from models.adapt.objective import Example, losses
from models.link.encoder import Floats
from models.link.network import Network

TUNED = ("pairs", "projections", "products", "context", "bias_1", "layer_2", "bias_2", "score")
_RATES = (4e-4, 1.2e-3, 3.6e-3, 1e-2)
_REQUIRED_LOSS_RATIO = 0.95
_EPOCHS = 4
_BATCH = 48
_MAX_GRADIENT_NORM = 2.0
_BETA_1, _BETA_2 = 0.9, 0.99


def tuned(base: Network, examples: Sequence[Example]) -> Network:
    """The result holds only the `TUNED` arrays.

    A room unlike the base's needs long steps, and one like it is harmed by them. So the rate is raised
    while that helps on the newest quarter of the examples, having learned from the others.
    """
    cut = len(examples) - len(examples) // 4
    older, newer = examples[:cut], examples[cut:]
    best, least = _RATES[0], np.inf
    for rate in _RATES:
        loss = losses(base.with_layers(_train(base, older, rate)), newer).sum()
        if loss >= _REQUIRED_LOSS_RATIO * least:
            break
        best, least = rate, loss
    return _train(base, examples, best)


def _train(base: Network, examples: Sequence[Example], top_rate: float) -> Network:
    """Adam, with a rate that rises and then falls to nothing."""
    own = {name: base.arrays[name].copy() for name in TUNED}
    network = base.with_layers(Network(own))
    scales = _Standardiser(base, examples)
    chance = np.random.default_rng(0)
    order = np.concatenate([chance.permutation(len(examples)) for _ in range(_EPOCHS)])
    batches = np.array_split(order, max(1, len(order) // _BATCH))
    means = {name: np.zeros_like(array) for name, array in own.items()}
    squares = {name: np.zeros_like(array) for name, array in own.items()}
    for step, batch in enumerate(batches, 1):
        gradients = scales.gradients(loss_gradients(network, [examples[place] for place in batch]))
        length = sum(float(np.square(gradient).sum()) for gradient in gradients.values()) ** 0.5
        done = step / (len(batches) + 1)
        rate = top_rate * min(10 * done, 1 - done) * (1 - _BETA_2**step) ** 0.5 / (1 - _BETA_1**step)
        for name, gradient in gradients.items():
            gradient *= _MAX_GRADIENT_NORM / max(length, _MAX_GRADIENT_NORM)
            means[name] += (1 - _BETA_1) * (gradient - means[name])
            squares[name] += (1 - _BETA_2) * (np.square(gradient) - squares[name])
        steps = {name: -rate * means[name] / (np.sqrt(squares[name]) + 1e-8) for name in own}
        for name, change in scales.steps(steps).items():
            own[name] += change
    return Network(own)


def loss_gradients(network: Network, examples: Sequence[Example]) -> dict[str, Floats]:
    """Of the examples' mean loss, by backpropagation. A test holds them equal to finite differences."""
    choices = [example.choice for example in examples]
    passes = [network.layers(choice.features, choice.projections) for choice in choices]
    at_scores = np.concatenate(
        [example.gradient(each.scores) for example, each in zip(examples, passes, strict=True)]
    )
    at_scores /= len(examples)
    first = np.concatenate([each.first for each in passes])
    second = np.concatenate([each.second for each in passes])
    at_second = at_scores[:, None] * network.arrays["score"] * (second > 0)
    at_first = at_second.dot(network.arrays["layer_2"].T) * (first > 0)
    starts = np.cumsum([0, *(len(choice.base) for choice in choices[:-1])])
    at_shared = np.add.reduceat(at_first, starts)
    products = np.concatenate([choice.projections * choice.projections[-1] for choice in choices])
    return {
        "pairs": np.concatenate([choice.features.pairs for choice in choices], 1).dot(at_first),
        "projections": np.concatenate([choice.projections for choice in choices]).T.dot(at_first),
        "products": products.T.dot(at_first),
        "context": np.array([each.shared for each in passes]).T.dot(at_shared),
        "bias_1": at_shared.sum(0),
        "layer_2": first.T.dot(at_second),
        "bias_2": at_second.sum(0),
        "score": at_scores.dot(second),
    }


class _Standardiser:
    """Takes the steps as if the features were centred and scaled, as they were in training."""

    def __init__(self, network: Network, examples: Sequence[Example]) -> None:
        some = [example.choice for example in examples[:: max(1, len(examples) // 500)]]
        samples = {
            "pairs": np.concatenate([choice.features.pairs.T for choice in some]),
            "context": np.array([network.layers(c.features, c.projections).shared for c in some]),
        }
        self._centres = {name: sample.mean(0) for name, sample in samples.items()}
        self._scales = {name: 1 / (sample.std(0)[:, None] + 0.1) for name, sample in samples.items()}

    def gradients(self, gradients: dict[str, Floats]) -> dict[str, Floats]:
        for name, centre in self._centres.items():
            gradients[name] = (gradients[name] - np.outer(centre, gradients["bias_1"])) * self._scales[name]
        return gradients

    def steps(self, steps: dict[str, Floats]) -> dict[str, Floats]:
        for name, centre in self._centres.items():
            steps[name] *= self._scales[name]
            steps["bias_1"] -= centre.dot(steps[name])
        return steps
