"""The first pass: a move and a sequence for each sentence of a message."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from models.message import Message, Sentence, ThreadedMessage
from models.negotiation.constraints import EMPTY, MOVES, NEXT, Choice, SequencingProblem
from models.negotiation.context import Context, context_of
from models.negotiation.cues import ScoredText
from models.negotiation.linear import Floats, Linear, sigmoid, softmax
from models.negotiation.search import search

BLOCK = 12
"""How many sentences are decided together."""
MAX_JOINT = 3 * BLOCK
"""Sentences after these are decided one by one, so that no message needs more than three solves."""

_FIRST = [0.0] * 4

Decoder = Callable[[SequencingProblem], list[Choice]]


def constrained(problem: SequencingProblem) -> list[Choice]:
    """The optimum of the ILP: from the search where that is quick, else from the solver."""
    if chosen := search(problem):
        return chosen
    from models.negotiation.program import solve  # PuLP is slow to import and seldom needed.

    return solve(problem)


def pair_cues(moves: Sequence[list[float]]) -> Floats:
    """What the Previous Cluster classifier sees of each sentence."""
    return np.array([row + (row if at else _FIRST) for at, row in enumerate(moves)], np.float32)


@dataclass(frozen=True)
class Sequencer:
    sentence: Linear
    """Features × cues × (four moves, New Cluster, staying with the sentence before)."""
    pair: Linear
    """Previous Cluster: features × pair cues."""
    new_weight: float
    """The paper's λ."""
    horizon: float

    def problem(self, scored: ScoredText, context: Context) -> SequencingProblem:
        scores = scored.cues.dot(self.sentence.total(context.features)).tolist()
        moves = [softmax(*score[:4]) for score in scores]
        joins: list[list[float]] = [[]] * len(moves)
        if count := len(context.sequences):
            weights = self.pair.totals(context.pairs, count)
            joins = [list(map(sigmoid, row)) for row in pair_cues(moves).dot(weights.T).tolist()]
        stays = [sigmoid(score[5]) if at else 0.0 for at, score in enumerate(scores)]
        opens = [self.new_weight * sigmoid(score[4]) for score in scores]
        return SequencingProblem(moves, stays, joins, opens, context.states)

    def decide(
        self,
        message: Message,
        scored: ScoredText,
        earlier: Sequence[ThreadedMessage],
        next_sequence: int,
        decode: Decoder = constrained,
    ) -> tuple[Sentence, ...]:
        if not scored.spans:
            return ()
        context = context_of(message, earlier, self.horizon)
        problem = self.problem(scored, context)
        chosen = decode(problem) if len(scored.spans) <= BLOCK else _decode_in_blocks(problem, decode)
        numbers = dict(enumerate(context.sequences))
        sentences = []
        for (start, end), (column, sequence) in zip(scored.spans, chosen, strict=True):
            if opens := sequence not in numbers:
                numbers[sequence] = next_sequence
                next_sequence += 1
            sentences.append(Sentence(start, end, MOVES[column], numbers[sequence], opens))
        return tuple(sentences)


def _decode_in_blocks(whole: SequencingProblem, decode: Decoder) -> list[Choice]:
    """Each block is decided jointly, given the blocks before it."""
    known, count = len(whole.states), len(whole.moves)
    states = [*whole.states, *[EMPTY] * count]
    chosen: list[Choice] = []
    while (start := len(chosen)) < count:
        block = slice(start, min(count, start + (BLOCK if start < MAX_JOINT else 1)))
        numbers, current = list(range(known)), None
        if chosen:
            current = min(chosen[-1][1], known)
            numbers += [chosen[-1][1]] if current == known else []
        part = SequencingProblem(
            whole.moves[block],
            whole.stays[block],
            whole.joins[block],
            whole.opens[block],
            tuple(states[number] for number in numbers),
            current,
        )
        numbers += range(known + start, known + block.stop)
        for column, sequence in decode(part):
            number = numbers[sequence]
            states[number] = NEXT[states[number]][True][MOVES[column]]
            chosen.append((column, number))
    return chosen
