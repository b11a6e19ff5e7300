"""Makes torch give the same weights on every run."""

import torch


def seed_torch(seed: int) -> None:
    torch.manual_seed(seed)
    # How sums are shared among threads changes their rounding.
    torch.set_num_threads(1)
