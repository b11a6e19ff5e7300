"""Runs Jiang's two experiments for one method, and keeps what it decided."""

import time
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel, ValidationError

from models.research.comparison import TITLES
from models.research.comparison.methods import Setup, Trained, trained
from models.research.comparison.study import Study
from models.research.labels.threads import LabelledLog
from models.research.progress import Step, Track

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
