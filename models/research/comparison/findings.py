"""The measures of each method's outcome, and the paired t-tests."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from models.research.comparison.experiments import Outcome, Placements
from models.research.comparison.study import Study
from models.research.evaluation.scores import Decision, Scores
from models.research.labels.threads import LabelledLog

MEASURES = {"nmi": "NMI", "ari": "ARI", "shen_f": "Shen-F", "f1": "F1", "dld": "DLD"}
"""The four of Jiang's Figure 1, and the one that the paper proposes."""

ByRoom = dict[str, list[float]]
"""For each measure, its value in each room."""


@dataclass(frozen=True)
class Finding:
    """One method's figures. Measures run to 1."""

    home: dict[str, float]
    original: ByRoom
    retrained: ByRoom
    p_values: dict[str, float | None]
    message_seconds: float
    training_seconds: float


def finding_of(study: Study, outcome: Outcome) -> Finding:
    original, retrained = _by_room(study.rooms, outcome.original), _by_room(study.rooms, outcome.retrained)
    return Finding(
        _values(study.home, outcome.home),
        original,
        retrained,
        {measure: paired_p_value(original[measure], retrained[measure]) for measure in MEASURES},
        outcome.message_seconds,
        outcome.training_seconds,
    )


def paired_p_value(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Two-sided. None where the difference is the same in every pair, since t is then undefined."""
    if np.ptp(np.subtract(first, second)) < 1e-12:
        return None
    return float(stats.ttest_rel(first, second).pvalue)


def _by_room(rooms: Sequence[LabelledLog], placed: Sequence[Placements]) -> ByRoom:
    values = [_values([room], [placements]) for room, placements in zip(rooms, placed, strict=True)]
    return {measure: [room[measure] for room in values] for measure in MEASURES}


def _values(logs: Sequence[LabelledLog], placed: Sequence[Placements]) -> dict[str, float]:
    return Scores(logs, [{id_: Decision(*place) for id_, place in log.items()} for log in placed]).values
