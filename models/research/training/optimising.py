"""Seeds torch, and runs the training loop that the link network and its rivals share."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

HALVED = torch.cpu._is_avx512_bf16_supported()
"""Whether to train in bfloat16: quicker where the processor has it, and far slower where it has not."""


def seed_torch(seed: int) -> None:
    """Makes torch give the same weights on every run."""
    torch.manual_seed(seed)
    # How sums are shared among threads changes their rounding.
    torch.set_num_threads(1)


def one_cycle(network: nn.Module, optimiser: torch.optim.AdamW, steps: int, losses: Iterable[Tensor]) -> None:
    """A step for each loss, which must be computed only when asked for. Rates peak at the optimiser's."""
    rates = [group["lr"] for group in optimiser.param_groups]
    # At least 20 steps, since the warming up must last more than one.
    cycle = torch.optim.lr_scheduler.OneCycleLR(optimiser, rates, max(steps, 20), pct_start=0.1)
    network.train()
    for loss in losses:
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        cycle.step()
    network.eval()
