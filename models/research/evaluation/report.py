"""All that `unbraid eval` finds for one labelled set."""

from collections.abc import Sequence
from dataclasses import dataclass

from models.research.evaluation.baselines import BASELINES, tune
from models.research.evaluation.placements import PlacementScores, placement_scores
from models.research.evaluation.scores import Decisions, Scores
from models.research.labels.threads import LabelledLog


@dataclass(frozen=True)
class Result:
    """One method's figures, from 0 to 1."""

    method: str
    values: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    rooms: dict[str, dict[str, float]]
    placements: PlacementScores


@dataclass(frozen=True)
class Evaluation:
    name: str
    messages: int
    threads: int
    by_sample: bool
    results: list[Result]
    """The model's first, then the baselines'."""


def report(
    name: str, logs: Sequence[LabelledLog], method: str, decided: Sequence[Decisions], *, baselines: bool
) -> Evaluation:
    """Measure a method's decisions, one mapping for each log."""
    results = [_result(method, logs, decided)]
    for rule in BASELINES if baselines else ():
        setting = tune(rule, logs)
        results.append(
            _result(rule.title(setting), logs, [rule.decide(log.messages, setting) for log in logs])
        )
    return Evaluation(
        name,
        messages=sum(len(log.threads) for log in logs),
        threads=sum(len(set(log.threads.values())) for log in logs),
        by_sample=any(log.samples for log in logs),
        results=results,
    )


def _result(method: str, logs: Sequence[LabelledLog], decided: Sequence[Decisions]) -> Result:
    scores = Scores(logs, decided)
    rooms = {log.name: Scores([log], [said]).values for log, said in zip(logs, decided, strict=True)}
    return Result(method, scores.values, scores.intervals(), rooms, placement_scores(logs, decided))
