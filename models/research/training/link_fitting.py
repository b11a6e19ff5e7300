"""Fits the link network to examples."""

import re
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.link.features import CONTEXT_NAMES, PAIR_NAMES
from models.research.progress import Track
from models.research.training.link_examples import Examples, Truth
from models.research.training.link_network import LinkNetwork, Standardise

_IMPOSSIBLE = -1e4


@dataclass(frozen=True)
class Settings:
    widths: tuple[int, int, int] = (32, 192, 64)
    """Of the projection and the two hidden layers."""
    rate: float = 3e-3
    decay: float = 0.7
    batch: int = 128
    text_dropout: float = 0.15
    link_weight: float = 2.0
    """Of the parent's loss against the thread's."""
    without: str = "$^"
    """For ablations: a pattern of the feature names to leave out."""


def untrained(examples: Examples, settings: Settings) -> LinkNetwork:
    some = np.linspace(0, len(examples.pairs) - 1, 3000).astype(int)

    def standardise(sample: NDArray[np.float16], names: tuple[str, ...]) -> Standardise:
        kept = torch.tensor([not re.search(settings.without, name) for name in names])
        return Standardise(torch.from_numpy(sample).float().reshape(-1, len(names)), kept)

    pairs = standardise(examples.pairs[some], PAIR_NAMES)
    context = standardise(examples.context[some], CONTEXT_NAMES)
    return LinkNetwork(pairs, context, examples.vectors.shape[1], settings.widths, settings.text_dropout)


def fit(
    network: LinkNetwork, examples: Examples, order: NDArray[np.int64], settings: Settings, track: Track
) -> None:
    """One cycle of AdamW over the examples at `order`."""
    pairs, context, cues, truths, messages, vectors, openers, _ = map(
        torch.from_numpy, vars(examples).values()
    )
    batches = torch.split(torch.from_numpy(order), settings.batch)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=settings.decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, settings.rate, len(batches) + 1, pct_start=0.1)
    # Quicker where the processor has it, and far slower where it has not.
    halved = torch.cpu._is_avx512_bf16_supported()
    precision = torch.bfloat16 if halved else torch.float32
    network.train()
    for batch in track(batches, "Fitting the link network"):
        texts = messages[batch]
        inputs = pairs.index_select(0, batch), context[batch], torch.nn.functional.embedding(texts, vectors)
        with torch.autocast("cpu", enabled=halved):
            scores = network(*(part.to(precision) for part in inputs), openers[texts], cues[batch])
        optimiser.zero_grad()
        torch.autograd.backward(_loss(scores, truths[batch], settings.link_weight))
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        schedule.step()
    network.eval()


def _loss(scores: Tensor, truths: Tensor, link_weight: float) -> Tensor:
    """Log-loss of the true thread, plus that of the true parents where they are known."""

    def mass(least: Truth) -> Tensor:
        return scores.masked_fill(truths < least, _IMPOSSIBLE).logsumexp(1)

    everything = mass(Truth.OTHER_THREAD)
    thread = everything - mass(Truth.SAME_THREAD)
    link = torch.where((truths == Truth.PARENT).any(1), everything - mass(Truth.PARENT), thread)
    linked = (truths[:, :-1] == Truth.PARENT).any(1)
    return (thread + link * torch.where(linked, link_weight, 1)).mean()
