"""Runs Jiang's two experiments for one method, keeps what it decided, and measures that."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError
from scipy import stats

from models.research.comparison import TITLES
from models.research.comparison.methods import Setup, Trained, trained
from models.research.comparison.study import Study
from models.research.evaluation.scores import Decision, Scores
from models.research.labels.threads import LabelledLog
from models.research.progress import Step, Track

MEASURES = {"nmi": "NMI", "ari": "ARI", "shen_f": "Shen-F", "f1": "F1", "dld": "DLD"}
"""The four of Jiang's Figure 1, and the one that the paper proposes."""
ByRoom = dict[str, list[float]]
"""For each measure, its value in each room."""
Placements = dict[str, tuple[int, str | None]]
"""Thread and parent, by message id."""


class Outcome(BaseModel):
    """One method's placements, log by log. It holds no text."""

    key: str
    """The version, data and settings that it came from."""
    home: list[Placements]
    original: list[Placements]
    retrained: list[Placements]
    message_seconds: float
    """CPU time to place one message of the rooms."""
    training_seconds: float
    """CPU time to train the original."""


def outcome_of(name: str, study: Study, setup: Setup, folder: Path, track: Track) -> Outcome:
    """The outcome that `folder` holds for this very study, or else a new one, which is then kept there."""
    file, key = folder / f"{name}.json", f"{version('unbraid')} {study.digest} {setup.seed}"
    if name == "bert":
        key += f" {setup.bert}"
    try:
        kept = Outcome.model_validate_json(file.read_bytes())
        if kept.key == key:
            return kept
    except (FileNotFoundError, ValidationError):
        pass

    def tracked(part: str) -> Track:
        def within(steps: Sequence[Step], stage: str, /) -> Iterable[Step]:
            return track(steps, f"{TITLES[name]}{part}: {stage.lower()}")

        return within

    began = time.process_time()
    original = trained(name, study, setup, tracked(""))
    training_seconds = time.process_time() - began
    home = [_placements(original, log) for log in tracked("")(study.home, "threading its own channel")]

    began = time.process_time()
    placements = [_placements(original, room) for room in tracked("")(study.rooms, "threading the rooms")]
    message_seconds = (time.process_time() - began) / sum(len(room.messages) for room in study.rooms)

    retrained = []
    for number, room in enumerate(study.rooms, 1):
        others = [other for other in study.rooms if other is not room]
        model = original.retrained(others, tracked(f", fold {number} of {len(study.rooms)}"))
        retrained.append(_placements(model, room))
    outcome = Outcome(
        key=key,
        home=home,
        original=placements,
        retrained=retrained,
        message_seconds=message_seconds,
        training_seconds=training_seconds,
    )
    file.write_text(outcome.model_dump_json(), encoding="utf-8")
    return outcome


def _placements(model: Trained, log: LabelledLog) -> Placements:
    numbers: dict[object, int] = {}
    return {
        message.id: (numbers.setdefault(decision.thread, len(numbers)), decision.parent)
        for message, decision in zip(log.messages, model.thread(log.messages), strict=True)
    }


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
