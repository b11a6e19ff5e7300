"""The link scorer in torch, and its fitting. A test holds it equal to `models.link.network`."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from models.link.encoder import CUE_CODES, FREQUENT
from models.link.features import CONTEXT_NAMES, PAIR_NAMES
from models.link.network import Network
from models.research.progress import Track
from models.research.training.link_examples import Examples, Truth
from models.research.training.optimising import HALVED, one_cycle

_WORDING = 12
_TEXT_DROPOUT, _CUE_DROPOUT = 0.15, 0.5
_LINK_WEIGHT = 2.0
"""Of the parent's loss against the thread's."""
_IMPOSSIBLE = -1e4


class Standardise(nn.Module):
    """Centres and scales features by a sample of them."""

    def __init__(self, sample: NDArray[np.float16]) -> None:
        super().__init__()
        rows = torch.from_numpy(sample).float().flatten(end_dim=-2)
        self.mean, self.scale = rows.mean(0), 1 / (rows.std(0) + 0.1)

    def forward(self, features: Tensor) -> Tensor:
        return torch.addcmul(
            (-self.mean * self.scale).to(features.dtype), features, self.scale.to(features.dtype)
        )


class LinkNetwork(nn.Module):
    def __init__(self, examples: Examples, widths: tuple[int, int, int]) -> None:
        super().__init__()
        projection, first, second = widths
        some = np.linspace(0, len(examples.pairs) - 1, 3000).astype(int)
        self.standardise_pairs = Standardise(examples.pairs[some])
        self.standardise_context = Standardise(examples.context[some])
        self.text = nn.Linear(examples.vectors.shape[1], projection, bias=False)
        nn.init.normal_(self.text.weight, std=0.3)
        self.openers = nn.Embedding(FREQUENT, projection)
        nn.init.zeros_(self.openers.weight)
        self.cues = nn.EmbeddingBag(CUE_CODES, _WORDING, mode="sum")
        nn.init.normal_(self.cues.weight, std=0.01)
        self.pairs = nn.Linear(len(PAIR_NAMES), first, bias=False)
        self.projections = nn.Linear(2 * projection, first, bias=False)
        self.context = nn.Linear(len(CONTEXT_NAMES) + projection + _WORDING, first)
        self.layer_2 = nn.Linear(first, second)
        self.score = nn.Linear(second, 1, bias=False)

    def forward(
        self, pairs: Tensor, context: Tensor, vectors: Tensor, openers: Tensor, cues: Tensor
    ) -> Tensor:
        """Scores by example and candidate. The last candidate of each example is the message itself."""
        projections = torch.tanh(self.text(vectors) + self.openers(openers).to(vectors.dtype))
        present = (cues >= 0).float()
        if self.training:
            # Whole examples lose their text, so that the network also learns to thread by structure alone.
            kept = torch.rand(len(pairs), 1) >= _TEXT_DROPOUT
            projections = projections * kept[:, None]
            present = nn.functional.dropout(present, _CUE_DROPOUT) * kept
        own = projections[:, -1]
        wording = self.cues(cues.clamp(min=0), per_sample_weights=present).to(own.dtype)
        shared = self.context(torch.cat((self.standardise_context(context), own, wording), -1))
        hidden = self.pairs(self.standardise_pairs(pairs)) + shared[:, None]
        hidden += self.projections(torch.cat((projections, projections * own[:, None]), -1))
        scores: Tensor = self.score(self.layer_2(hidden.relu_()).relu_())
        return scores.squeeze(-1).float()

    @torch.no_grad()
    def served(self) -> Network:
        """The same function in NumPy, with the standardising folded into the first layer."""
        for_pairs, for_context = self.standardise_pairs, self.standardise_context
        pairs = self.pairs.weight * for_pairs.scale
        context = self.context.weight.clone()
        features = context[:, : len(CONTEXT_NAMES)]
        features *= for_context.scale
        of_projections, of_products = self.projections.weight.T.chunk(2)
        arrays = {
            "text": self.text.weight.T,
            "openers": self.openers.weight,
            "cues": self.cues.weight,
            "pairs": pairs.T,
            "projections": of_projections,
            "products": of_products,
            "context": context.T,
            "bias_1": self.context.bias - pairs @ for_pairs.mean - features @ for_context.mean,
            "layer_2": self.layer_2.weight.T,
            "bias_2": self.layer_2.bias,
            "score": self.score.weight[0],
        }
        return Network({name: array.detach().contiguous().numpy().copy() for name, array in arrays.items()})


@dataclass(frozen=True)
class Settings:
    widths: tuple[int, int, int] = (32, 192, 64)
    """Of the projection and the two hidden layers."""
    rate: float = 3e-3
    decay: float = 0.7
    batch: int = 128


def fit(
    network: LinkNetwork, examples: Examples, order: NDArray[np.int64], settings: Settings, track: Track
) -> None:
    """One cycle of AdamW over the examples at `order`."""
    pairs, context, cues, truths, messages, vectors, openers, _ = map(
        torch.from_numpy, vars(examples).values()
    )
    precision = torch.bfloat16 if HALVED else torch.float32

    def loss(batch: Tensor) -> Tensor:
        texts = messages[batch]
        inputs = pairs.index_select(0, batch), context[batch], nn.functional.embedding(texts, vectors)
        with torch.autocast("cpu", enabled=HALVED):
            scores = network(*(part.to(precision) for part in inputs), openers[texts], cues[batch])
        return _loss(scores, truths[batch])

    batches = torch.split(torch.from_numpy(order), settings.batch)
    optimiser = torch.optim.AdamW(
        network.parameters(), settings.rate, weight_decay=settings.decay, fused=True
    )
    one_cycle(network, optimiser, len(batches) + 1, map(loss, track(batches, "Fitting the link network")))


def _loss(scores: Tensor, truths: Tensor) -> Tensor:
    """Log-loss of the true thread, plus that of the true parents where they are known."""

    def mass(least: Truth) -> Tensor:
        return scores.masked_fill(truths < least, _IMPOSSIBLE).logsumexp(1)

    everything = mass(Truth.OTHER_THREAD)
    thread = everything - mass(Truth.SAME_THREAD)
    link = torch.where((truths == Truth.PARENT).any(1), everything - mass(Truth.PARENT), thread)
    linked = (truths[:, :-1] == Truth.PARENT).any(1)
    return (thread + link * torch.where(linked, _LINK_WEIGHT, 1)).mean()
