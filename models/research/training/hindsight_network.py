"""The second pass in torch, and its fitting. A test holds it equal to `models.hindsight.network`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from models.hindsight.features import FACTS, POOLS, ROWS, SIGNALS, THREADS, Choices
from models.hindsight.network import HindsightNetwork
from models.research.progress import Track
from models.research.training.optimising import HALVED, one_cycle

_ENCODED, _FIRST, _SECOND = 64, 128, 48
_RATE, _DECAY, _BATCH = 4e-3, 0.1, 128
_IMPOSSIBLE = -1e4
_DROPOUT = 0.2


class Example(NamedTuple):
    """`Choices`, padded to one size."""

    signals: NDArray[np.float16]
    pools: NDArray[np.bool_]
    facts: NDArray[np.float16]
    truths: NDArray[np.int8]
    """For each choice, 2 if it is right, 1 if it is wrong, and 0 for padding."""

    @classmethod
    def of(cls, choices: Choices, right: Sequence[bool]) -> "Example":
        count, rows = len(right), len(choices.rows)
        made = cls(
            np.zeros((ROWS, SIGNALS), np.float16),
            np.zeros((THREADS + 1, POOLS, ROWS), np.bool_),
            np.zeros((THREADS + 1, FACTS), np.float16),
            np.zeros(THREADS + 1, np.int8),
        )
        made.signals[:rows], made.pools[:count, :, :rows] = choices.signals, choices.pools
        made.facts[:count], made.truths[:count] = choices.facts, np.add(right, 1)
        return made


class Scorer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.signals = nn.Linear(SIGNALS, _ENCODED)
        self.threads = nn.Linear(POOLS * _ENCODED, _FIRST, bias=False)
        self.branch = nn.Linear(POOLS * _ENCODED, _FIRST)
        self.facts = nn.Linear(FACTS, _FIRST, bias=False)
        self.second = nn.Linear(_FIRST, _SECOND)
        self.score = nn.Linear(_SECOND, 1, bias=False)

    def forward(self, signals: Tensor, pools: Tensor, facts: Tensor) -> Tensor:
        sums = pools.flatten(1, 2) @ self.signals(signals).relu()
        pooled = sums.log1p().reshape(*facts.shape[:2], -1)
        if self.training:
            # Every choice loses the same units, so that they stay comparable.
            pooled = pooled * nn.functional.dropout(torch.ones_like(pooled[:, :1]), _DROPOUT)
        first = nn.functional.pad(self.threads(pooled[:, 1:]), (0, 0, 1, 0))
        first = first + self.branch(pooled[:, :1]) + self.facts(facts)
        scores: Tensor = self.score(
            self.second(nn.functional.dropout(first.relu(), _DROPOUT, self.training)).relu()
        )
        return scores.squeeze(-1).float()

    def served(self) -> HindsightNetwork:
        return HindsightNetwork(
            {
                name.removesuffix(".weight").replace(".", "_"): array.squeeze().numpy().T.copy()
                for name, array in self.state_dict().items()
            }
        )


def fit(examples: Sequence[Example], order: NDArray[np.int64], track: Track) -> Scorer:
    """One cycle of AdamW over the examples at `order`."""
    network, precision = Scorer(), torch.bfloat16 if HALVED else torch.float32

    def loss(batch: Tensor) -> Tensor:
        parts = zip(*(examples[place] for place in batch.tolist()), strict=True)
        *inputs, truths = (torch.from_numpy(np.stack(each)) for each in parts)
        with torch.autocast("cpu", enabled=HALVED):
            scores = network(*(each.to(precision) for each in inputs))
        everything, right = (scores.masked_fill(truths < least, _IMPOSSIBLE).logsumexp(1) for least in (1, 2))
        mean: Tensor = (everything - right).mean()
        return mean

    batches = torch.split(torch.from_numpy(order), _BATCH)
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=_DECAY, fused=True)
    one_cycle(network, optimiser, len(batches) + 1, map(loss, track(batches, "Fitting the second pass")))
    return network
