"""Single placements: whether they are right, whether their confidence says so, and the far ones."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from models.research.evaluation.scores import Decisions
from models.research.labels.threads import LabelledLog

NEAR = 49
"""A link is far if the nearest earlier message of its true thread is more than this many back."""
BINS = 10


class Judged(NamedTuple):
    id: str
    right: bool
    confidence: float | None
    far: bool


class PlacementScores(NamedTuple):
    judged: int
    right: int
    calibration_error: float | None
    """None where no placement has a confidence."""
    far: int
    far_found: int


def placement_scores(logs: Sequence[LabelledLog], decided: Sequence[Decisions]) -> PlacementScores:
    judged = [each for log, said in zip(logs, decided, strict=True) for each in judge(log, said)]
    rated = [(each.confidence, each.right) for each in judged if each.confidence is not None]
    return PlacementScores(
        judged=len(judged),
        right=sum(each.right for each in judged),
        calibration_error=calibration_error(*zip(*rated, strict=True)) if rated else None,
        far=sum(each.far for each in judged),
        far_found=sum(each.far and each.right for each in judged),
    )


def calibration_error(confidences: Sequence[float], right: Sequence[bool]) -> float:
    """The expected gap between confidence and the share that is right, over bins of equal width."""
    confidence = np.asarray(confidences, np.float64)
    bins = np.minimum((confidence * BINS).astype(np.intp), BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - np.asarray(right))).sum() / len(confidence))


def judge(log: LabelledLog, said: Decisions) -> Iterator[Judged]:
    """A placement is right if it starts a thread where the truth does, or else its parent is in its thread.

    Where links are not labelled, a thread's first labelled message may go on from an unlabelled one.
    Nobody knows whether such a placement is right, so it is left out.
    """
    thread_of = log.threads_with_parents()
    latest: dict[str, int] = {}
    for place, message in enumerate(log.messages):
        thread = thread_of.get(message.id)
        if thread is None:
            continue
        before = latest.get(thread)
        latest[thread] = place
        if message.id not in log.threads or message.id not in said:
            continue
        _, parent, confidence = said[message.id]
        if before is None and parent is not None and parent not in thread_of and not log.links:
            continue
        right = before is None if parent is None else thread_of.get(parent) == thread
        yield Judged(message.id, right, confidence, before is not None and place - before > NEAR)
