"""Agreement between two groupings of the same items.

Every measure is written as a ratio of two sums over the items. That gives the bootstrap something
to resample without grouping anything again.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.special import expit

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

ETA = 5
"""The number of wrong messages at which DLRv is a half (Jiang et al. 2021, equation 4)."""
LAMBDA = 0.8
"""The weight of DLRt in DLD (equation 7)."""


class Ratio(NamedTuple):
    """What each item adds to a measure's numerator and to its denominator."""

    top: Floats
    bottom: Floats

    @property
    def value(self) -> float:
        """Zero where there is nothing to count."""
        bottom = self.bottom.sum()
        return float(self.top.sum() / bottom) if bottom else 0.0


def compare(true: Sequence[Hashable], guess: Sequence[Hashable]) -> dict[str, float]:
    """Every measure, from 0 to 1, given each item's true and guessed group in the order of the chat.

    The keys are vi, one_to_one, exact_p, exact_r, exact_f, f1, nmi, ari, shen_f, shen_p, shen_r, dld, dlrv,
    dlrt, and harmonic_maf, which is MAF as Table 2 of Mayfield et al. (2012) computes it.
    """
    values = {name: ratio.value for name, ratio in ratios(true, guess).items()}
    precision, recall = values["shen_p"], values["shen_r"]
    return values | {"harmonic_maf": 2 * precision * recall / (precision + recall)}


def ratios(true: Sequence[Hashable], guess: Sequence[Hashable]) -> dict[str, Ratio]:
    if len(true) != len(guess) or not len(true):
        raise ValueError("Both groupings must label the same items, and at least one.")
    table = _Table(numbered(true), numbered(guess))
    return _information(table) | _pairs(table) | _exact(table) | _best_match(table) | _levenshtein(table)


def numbered(labels: Sequence[Hashable]) -> Indices:
    """The labels as 0, 1, 2 and so on, in the order in which they first appear."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.intp)


class _Table:
    """The contingency table, seen from each item, so that its size follows the items and not the groups."""

    def __init__(self, true: Indices, guess: Indices) -> None:
        self.true, self.guess = true, guess
        self.ones = np.ones(len(true))
        self.true_size = np.bincount(true)[true].astype(np.float64)
        self.guess_size = np.bincount(guess)[guess].astype(np.float64)
        _, self.cell_firsts, cell, sizes = np.unique(
            true * len(true) + guess, return_index=True, return_inverse=True, return_counts=True
        )
        self.shared = sizes[cell].astype(np.float64)
        """How many items are in both of this item's groups."""
        self.starts_true, self.starts_guess = _starts(true), _starts(guess)

    def mean(self, values: Floats) -> Ratio:
        return Ratio(values, self.ones)


def _starts(groups: Indices) -> Floats:
    starts = np.zeros(len(groups))
    starts[np.unique(groups, return_index=True)[1]] = 1
    return starts


def _information(table: _Table) -> dict[str, Ratio]:
    count = len(table.ones)
    variation = np.log(table.true_size * table.guess_size / table.shared**2)
    entropies = np.log(count**2 / (table.true_size * table.guess_size))
    return {
        "vi": table.mean(1 - variation / np.log(max(count, 2))),
        "nmi": Ratio(entropies - variation, entropies) if entropies.any() else table.mean(table.ones),
    }


def _pairs(table: _Table) -> dict[str, Ratio]:
    together, in_true, in_guess = table.shared - 1, table.true_size - 1, table.guess_size - 1
    if (together == in_true).all() and (together == in_guess).all():
        return {"ari": table.mean(table.ones)}
    by_chance = in_true.mean() * in_guess.mean() / (len(table.ones) - 1)
    return {"ari": Ratio(together - by_chance, (in_true + in_guess) / 2 - by_chance)}


def _exact(table: _Table) -> dict[str, Ratio]:
    """Jiang's F1 counts every thread. Kummerfeld et al. (2019) leave out those of one message."""
    matched = table.starts_true * (table.shared == table.true_size) * (table.shared == table.guess_size)
    true, guessed = table.starts_true * (table.true_size > 1), table.starts_guess * (table.guess_size > 1)
    return {
        "exact_p": Ratio(matched * true, guessed),
        "exact_r": Ratio(matched * true, true),
        "exact_f": Ratio(2 * matched * true, true + guessed),
        "f1": Ratio(2 * matched, table.starts_true + table.starts_guess),
    }


def _best_match(table: _Table) -> dict[str, Ratio]:
    """Shen-F gives each true group its best guess. One-to-one may use each guess only once."""
    f_score = 2 * table.shared / (table.true_size + table.guess_size)
    ranked = np.lexsort((-f_score, table.true))
    best = ranked[np.unique(table.true[ranked], return_index=True)[1]][table.true]
    return {
        "one_to_one": table.mean((_partners(table)[table.true] == table.guess).astype(np.float64)),
        "shen_f": table.mean(f_score[best]),
        "shen_p": table.mean((table.shared / table.guess_size)[best]),
        "shen_r": table.mean((table.shared / table.true_size)[best]),
    }


def _partners(table: _Table) -> Indices:
    """The guessed group of each true one in the best matching. A spare column lets a group go without."""
    cells, spare, guesses = table.cell_firsts, np.arange(table.true.max() + 1), table.guess.max() + 1
    weights = np.concatenate([table.shared[cells] + 1, np.ones(len(spare))])
    rows = np.concatenate([table.true[cells], spare]).astype(np.int32)
    columns = np.concatenate([table.guess[cells], guesses + spare]).astype(np.int32)
    partners: Indices = min_weight_full_bipartite_matching(csr_array((weights, (rows, columns))), True)[1]
    return partners


def _levenshtein(table: _Table) -> dict[str, Ratio]:
    """Jiang's equations 3 to 7. A true thread is paired with the guess that holds its first message."""
    sizes = table.true_size + table.guess_size
    revisions = sizes - 2 * table.shared
    absolute, relative = expit(ETA - revisions), 1 - revisions / sizes
    values = {"dld": LAMBDA * relative + (1 - LAMBDA) * absolute, "dlrv": absolute, "dlrt": relative}
    return {name: Ratio(value * table.starts_true, table.starts_true) for name, value in values.items()}
