"""Trains the Negotiation model: fit on the train part, tune on the dev part, fit again on both."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from models.errors import UnbraidError
from models.message import ThreadedMessage
from models.negotiation.cues import score_spans
from models.negotiation.linear import Linear
from models.negotiation.negotiator import Negotiator
from models.negotiation.sentences import split_sentences
from models.negotiation.sequencer import Sequencer
from models.research.evaluation.negotiation import group_figures, sequences, threads
from models.research.labels.moves import MOVES_ONLY, Stretch
from models.research.progress import Track, silently
from models.research.training.negotiation_fitting import (
    ScoredTexts,
    fit_grouper,
    fit_sequencer,
    fit_wording,
    held_out_scores,
)
from models.research.two_pass import Grouper, second_pass

NEW_WEIGHTS = (1.0, 0.8, 1.25, 0.6, 1.6, 0.4, 2.5)
HORIZONS = (7 * 86400.0, 86400.0, 6 * 3600.0, 3600.0, 600.0, 120.0)
"""The earliest setting wins that is within `_NOISE` of the best."""
_NOISE = 0.005

Tunable = TypeVar("Tunable", Sequencer, Grouper)


def train_negotiation(stretches: Sequence[Stretch], out: Path, track: Track = silently) -> Negotiator:
    """Write negotiation.safetensors. The test part is left unread, and the same labels give the same file."""
    train, dev = ([stretch for stretch in stretches if stretch.part == part] for part in ("train", "dev"))
    if not (train and dev):
        raise UnbraidError("The Negotiation labels need both a train part and a dev part.")
    both = train + dev
    singles = [stretch for stretch in stretches if stretch.part == MOVES_ONLY]
    scored_texts = held_out_scores(both + singles)
    wording = fit_wording(both + singles)
    # Nobody coded the context of a single message, so a first sequencer does.
    first = fit_sequencer(train, scored_texts, by_thread=True)
    singles = [_with_coded_context(stretch, first, wording) for stretch in singles]

    def tuned_sequencer(by_thread: bool) -> Sequencer:
        def score(sequencer: Sequencer) -> float:
            decided = [_sequenced(sequencer, stretch, scored_texts, by_thread) for stretch in dev]
            return group_figures(dev, decided, sequences)["MAF (Shen-F)"]

        trial, final = (
            fit_sequencer(part, scored_texts, by_thread, singles if by_thread else ())
            for part in (train, both)
        )
        return _tuned(trial, final, score)

    in_thread, in_room = map(tuned_sequencer, track([True, False], "Sequences"))
    rooms = [_sequenced(in_room, stretch, scored_texts, by_thread=False) for stretch in both]

    def score(grouper: Grouper) -> float:
        decided = [list(second_pass(grouper, room)) for room in rooms[len(train) :]]
        return group_figures(dev, decided, threads)["MAF (Shen-F)"]

    grouper = _tuned(fit_grouper(rooms[: len(train)]), fit_grouper(rooms), score)
    negotiator = Negotiator(wording, in_thread, in_room, grouper.tensors())
    negotiator.save(out)
    return negotiator


def _tuned(trial: Tunable, final: Tunable, score: Callable[[Tunable], float]) -> Tunable:
    """`final`, with the λ and then the horizon at which `trial` does best."""

    def best(trials: list[Tunable]) -> Tunable:
        merits = list(map(score, trials))
        return next(each for each, found in zip(trials, merits, strict=True) if found >= max(merits) - _NOISE)

    trial = best([replace(trial, new_weight=weight) for weight in NEW_WEIGHTS])
    trial = best([replace(trial, horizon=horizon) for horizon in HORIZONS])
    return replace(final, new_weight=trial.new_weight, horizon=trial.horizon)


def _with_coded_context(stretch: Stretch, sequencer: Sequencer, wording: Linear) -> Stretch:
    context = replace(stretch, placed=stretch.placed[:-1])
    texts = {placed: placed.message.text for placed in context.placed}
    scored_texts = {
        placed: score_spans(wording, text, split_sentences(text)) for placed, text in texts.items()
    }
    return replace(stretch, placed=[*_sequenced(sequencer, context, scored_texts, True), stretch.placed[-1]])


def _sequenced(
    sequencer: Sequencer, stretch: Stretch, scored_texts: ScoredTexts, by_thread: bool
) -> list[ThreadedMessage]:
    """The stretch with its true threads, and the sequencer's moves and sequences."""
    decided: list[ThreadedMessage] = []
    next_sequence = 1
    for placed in stretch.placed:
        earlier = [other for other in decided if other.thread == placed.thread or not by_thread]
        sentences = sequencer.decide(placed.message, scored_texts[placed], earlier, next_sequence)
        next_sequence += sum(sentence.opens for sentence in sentences)
        decided.append(replace(placed, sentences=sentences))
    return decided
