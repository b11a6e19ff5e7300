"""Trains the Negotiation model: fit on the train part, tune on the dev part, fit again on both."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from models.errors import UnbraidError
from models.message import ThreadedMessage
from models.negotiation.coded import Stretch
from models.negotiation.evaluation import group_figures, sequences, threads
from models.negotiation.grouper import Grouper
from models.negotiation.negotiator import Negotiator
from models.negotiation.second_pass import second_pass
from models.negotiation.sequencer import Sequencer
from models.training.negotiation_fitting import (
    Readings,
    fit_grouper,
    fit_sequencer,
    fit_wording,
    held_out_readings,
)
from models.training.progress import Track, silently

NEW_WEIGHTS = (1.0, 0.8, 1.25, 0.6, 1.6, 0.4, 2.5)
HORIZONS = (7 * 86400.0, 86400.0, 6 * 3600.0, 3600.0, 600.0, 120.0)
"""Of settings that tie, the earlier wins."""

Tunable = TypeVar("Tunable", Sequencer, Grouper)


def train_negotiation(stretches: Sequence[Stretch], out: Path, track: Track = silently) -> Negotiator:
    """Write negotiation.safetensors. The test part is left unread, and the same labels give the same file."""
    train, dev = ([stretch for stretch in stretches if stretch.part == part] for part in ("train", "dev"))
    if not (train and dev):
        raise UnbraidError("The Negotiation labels need both a train part and a dev part.")
    both = train + dev
    readings = held_out_readings(both)

    def tuned_sequencer(by_thread: bool) -> Sequencer:
        def merit(sequencer: Sequencer) -> float:
            decided = [_sequenced(sequencer, stretch, readings, by_thread) for stretch in dev]
            return group_figures(dev, decided, sequences)["MAF (Shen-F)"]

        return _tuned(
            fit_sequencer(train, readings, by_thread), fit_sequencer(both, readings, by_thread), merit
        )

    in_thread, in_room = map(tuned_sequencer, track([True, False], "Sequences"))
    rooms = [_sequenced(in_room, stretch, readings, by_thread=False) for stretch in both]

    def merit(grouper: Grouper) -> float:
        decided = [list(second_pass(grouper, room)) for room in rooms[len(train) :]]
        return group_figures(dev, decided, threads)["MAF (Shen-F)"]

    grouper = _tuned(fit_grouper(rooms[: len(train)]), fit_grouper(rooms), merit)
    negotiator = Negotiator(fit_wording(both), in_thread, in_room, grouper)
    negotiator.save(out)
    return negotiator


def _tuned(trial: Tunable, final: Tunable, merit: Callable[[Tunable], float]) -> Tunable:
    """`final`, with the λ and then the horizon at which `trial` does best."""
    trial = max((replace(trial, new_weight=weight) for weight in NEW_WEIGHTS), key=merit)
    trial = max((replace(trial, horizon=horizon) for horizon in HORIZONS), key=merit)
    return replace(final, new_weight=trial.new_weight, horizon=trial.horizon)


def _sequenced(
    sequencer: Sequencer, stretch: Stretch, readings: Readings, by_thread: bool
) -> list[ThreadedMessage]:
    """The stretch with its true threads, and the sequencer's moves and sequences."""
    decided: list[ThreadedMessage] = []
    next_sequence = 1
    for placed in stretch.placed:
        earlier = [other for other in decided if other.thread == placed.thread or not by_thread]
        sentences = sequencer.decide(placed.message, readings[placed], earlier, next_sequence)
        next_sequence += sum(sentence.opens for sentence in sentences)
        decided.append(replace(placed, sentences=sentences))
    return decided
