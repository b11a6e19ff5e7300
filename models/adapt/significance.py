"""Tells a real gain on held-out labels from noise."""

from collections.abc import Sequence

import numpy as np

SIGNIFICANCE = 0.01
"""Stricter than the usual 0.05, since a room is tried again and again as its labels grow."""
_BLOCKS = 16


def p_value(gains: Sequence[float]) -> float:
    """The chance of so large a total gain, if the new model were no better than the old one.

    `gains` has one value for each label, in the order of the log. This is an exact, one-sided, paired
    permutation test. Neighbouring messages are right or wrong together, so it flips the signs of whole
    blocks of consecutive labels, not of single ones.
    """
    totals = np.zeros(1)
    for block in np.array_split(np.asarray(gains, float), _BLOCKS):
        totals = np.concatenate((totals + block.sum(), totals - block.sum()))
    # The first total is the one that was observed. Ties must not be lost to rounding.
    return float(np.mean(totals >= totals[0] - 1e-9))
