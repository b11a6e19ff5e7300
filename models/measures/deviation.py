"""How far each measure is from people's ratings: Table 4 of Jiang et al. (2021)."""

import math
import warnings
from collections.abc import Iterable, Sequence, Set
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import stats

from models.measures.agreement import ratios

MEASURES = ("NMI", "ARI", "Shen-F", "F1", "DLD")
_SIGNIFICANT = 0.05
_BYSTANDERS = 50
"""NMI and ARI compare two groupings of a chat, so they also need messages that are in neither thread."""


class Deviation(NamedTuple):
    """One row. The last three are p-values. None stands where nothing varies, so a figure is undefined."""

    measure: str
    mean: float
    rmse: float
    mae: float
    pearson: float | None
    independent_t: float | None
    paired_t: float | None
    anova: float | None


def measures_of(rated: Set[int], corrected: Set[int]) -> tuple[float, ...]:
    """`MEASURES` for two threads that overlap."""
    return _measures(len(rated & corrected), len(rated - corrected), len(corrected - rated))


def deviations(reviews: Iterable[tuple[int, Set[int], Set[int]]]) -> list[Deviation]:
    """From at least two ratings of 1 to 5, each with the rated and the corrected thread."""
    rows = np.array([(0.25 * (value - 1), *measures_of(*pair)) for value, *pair in reviews])
    measured, satisfied = np.broadcast_arrays(rows[:, 1:], rows[:, :1])
    errors = measured - satisfied
    # SciPy warns of a sample that does not vary, and answers NaN.
    with warnings.catch_warnings(action="ignore"):
        tests = (
            stats.pearsonr(measured, satisfied, axis=0).statistic,
            *(
                test(measured, satisfied).pvalue
                for test in (stats.ttest_ind, stats.ttest_rel, stats.f_oneway)
            ),
        )
    figures = np.array(
        [measured.mean(0), np.sqrt((errors**2).mean(0)), abs(errors).mean(0), *tests]
    ).T.tolist()
    return [
        Deviation._make([name, *(None if math.isnan(figure) else figure for figure in row)])
        for name, row in zip(MEASURES, figures, strict=True)
    ]


def closest(table: Sequence[Deviation], threads: int) -> list[str]:
    """The measures that track the ratings best, which may be none or a tie.

    A measure tracks the ratings if its correlation with them is positive and significant. Ratings of one
    thread are not independent, so the test counts threads. The lowest RMSE wins, to two decimals as shown.
    """
    t = stats.t.ppf(1 - _SIGNIFICANT / 2, threads - 2)
    needed = t / math.sqrt(threads - 2 + t**2)
    errors = {row.measure: round(row.rmse, 2) for row in table if (row.pearson or 0) > needed}
    return [measure for measure, error in errors.items() if error == min(errors.values())]


@lru_cache(maxsize=10_000)
def _measures(both: int, extra: int, missed: int) -> tuple[float, ...]:
    sizes = both, extra, missed, _BYSTANDERS
    found = ratios(np.repeat([1, 0, 1, 0], sizes).tolist(), np.repeat([1, 1, 0, 0], sizes).tolist())
    # The first message is in both threads, so its share of a measure is the pair's. Their F-score is DLRt.
    shen_f, dld = (float(found[name].top[0]) for name in ("dlrt", "dld"))
    return found["nmi"].value, found["ari"].value, shen_f, float(not extra and not missed), dld
