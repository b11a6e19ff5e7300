"""Mayfield's Table 2, for coded stretches of chat."""

from bisect import bisect
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from statistics import correlation

import numpy as np
from sklearn.metrics import accuracy_score, cohen_kappa_score

from models import threader
from models.measures.agreement import compare
from models.message import Message, Move, ThreadedMessage
from models.model import Model
from models.negotiation.authority import authorities
from models.negotiation.search import unconstrained
from models.research import two_pass
from models.research.evaluation.baselines import PAUSE_LENGTH, SPEAKER_SHIFT, TURN_WINDOWS, Baseline
from models.research.labels.moves import Stretch

Figures = dict[str, float]
Decided = Sequence[Sequence[ThreadedMessage]]
"""For each stretch, its messages as some method placed them."""
Level = Callable[[ThreadedMessage], list[int]]

_METHODS: dict[str, Callable[[Model, list[Message]], Iterator[ThreadedMessage]]] = {
    "Two passes": two_pass.thread_log,
    "Links": threader.thread_log,
}


def sequences(placed: ThreadedMessage) -> list[int]:
    return [sentence.sequence for sentence in placed.sentences]


def threads(placed: ThreadedMessage) -> list[int]:
    return [placed.thread] * len(placed.sentences)


def table_two(model: Model, stretches: Sequence[Stretch]) -> dict[str, dict[str, Figures]]:
    """By section and method. Every method sees the messages alone: no true thread, sentence or move."""
    free = replace(model, negotiator=replace(model.negotiator, decode=unconstrained))
    decided = {
        f"{method}, {kind}": [
            aligned(stretch, list(thread_log(variant, [placed.message for placed in stretch.placed])))
            for stretch in stretches
        ]
        for method, thread_log in _METHODS.items()
        for kind, variant in (("unconstrained", free), ("constrained", model))
    }
    by_rule = [[_by_question_mark(placed) for placed in stretch.placed] for stretch in stretches]
    moves = {
        name: move_figures(stretches, said) for name, said in ({"Question mark": by_rule} | decided).items()
    }
    sections = {"Sentence level": moves}
    for title, level in (("Sequence level", sequences), ("Thread level", threads)):
        rows = dict(_tuned(rule, stretches, level) for rule in (SPEAKER_SHIFT, TURN_WINDOWS, PAUSE_LENGTH))
        sections[title] = rows | {
            name: group_figures(stretches, said, level) for name, said in decided.items()
        }
    return sections


def aligned(stretch: Stretch, guessed: Sequence[ThreadedMessage]) -> list[ThreadedMessage]:
    """The guesses, with one sentence for each coded one: that in which it starts."""
    result = []
    for true, guess in zip(stretch.placed, guessed, strict=True):
        later_starts = [sentence.start for sentence in guess.sentences[1:]]
        sentences = tuple(guess.sentences[bisect(later_starts, coded.start)] for coded in true.sentences)
        result.append(replace(guess, sentences=sentences))
    return result


def move_figures(stretches: Sequence[Stretch], decided: Decided) -> Figures:
    """For r², a point is one person in one stretch. Who is guessed to say nothing counts as a half."""
    true = [s.move.value for stretch in stretches for placed in stretch.placed for s in placed.sentences]
    guess = [s.move.value for said in decided for placed in said for s in placed.sentences]
    points = []
    for stretch, said in zip(stretches, decided, strict=True):
        guessed = {sender: found.authoritativeness for sender, found in authorities(said).items()}
        for sender, found in authorities(stretch.placed).items():
            points.append((found.authoritativeness, guessed.get(sender, 0.5)))
    varies = len(points) > 1 and np.ptp(points, axis=0).all()
    return {
        "Accuracy": float(accuracy_score(true, guess)),
        "κ": float(cohen_kappa_score(true, guess)),
        "Auth r²": correlation(*zip(*points, strict=True)) ** 2 if varies else 0.0,
    }


def group_figures(stretches: Sequence[Stretch], decided: Decided, level: Level) -> Figures:
    return _agreement(stretches, [[group for p in said for group in level(p)] for said in decided], level)


def _agreement(stretches: Sequence[Stretch], groups: Sequence[Sequence[Hashable]], level: Level) -> Figures:
    """The paper's equation for MAF is Shen-F, but its table holds the harmonic mean. Both are given."""
    true = [(at, group) for at, stretch in enumerate(stretches) for p in stretch.placed for group in level(p)]
    found = compare(true, [(at, group) for at, guessed in enumerate(groups) for group in guessed])
    return {
        "Precision": found["shen_p"],
        "Recall": found["shen_r"],
        "MAF (Shen-F)": found["shen_f"],
        "MAF (harmonic)": found["harmonic_maf"],
    }


def _tuned(rule: Baseline, stretches: Sequence[Stretch], level: Level) -> tuple[str, Figures]:
    """The rule at the setting that suits these very stretches best, which flatters it."""
    tried = {}
    for setting in rule.settings:
        groups = []
        for stretch in stretches:
            runs = rule.runs([placed.message for placed in stretch.placed], setting)
            groups.append([run for run, p in zip(runs, stretch.placed, strict=True) for _ in p.sentences])
        tried[rule.title(setting)] = _agreement(stretches, groups, level)
    return max(tried.items(), key=lambda row: row[1]["MAF (Shen-F)"])


def _by_question_mark(placed: ThreadedMessage) -> ThreadedMessage:
    text = placed.message.text
    moves = (s._replace(move=Move.K2 if "?" in text[s.start : s.end] else Move.K1) for s in placed.sentences)
    return replace(placed, sentences=tuple(moves))
